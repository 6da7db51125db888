"""Turns what an identity provider says of a person into a user and a session.

A person is an issuer and a subject. A name or an e-mail address never finds an account, since people can choose them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy.orm import Session

from open_deep_research.accounts.audit import record
from open_deep_research.accounts.claims import follow_claims
from open_deep_research.accounts.database import Database
from open_deep_research.accounts.errors import ConflictError, ForbiddenError
from open_deep_research.accounts.invitations import find_invitation, redeem
from open_deep_research.accounts.principal import DEFAULT_GROUP, Principal
from open_deep_research.accounts.standing import Standing
from open_deep_research.accounts.tables import IdentityRow, InvitationRow, UserRow
from open_deep_research.accounts.tokens import Sessions
from open_deep_research.accounts.tree import Tree

_NO_GROUP = "You are in none of this server's groups: ask a group's owner for an invitation"


@dataclass(frozen=True)
class Identity:
    issuer: str
    subject: str
    name: str
    verified_email: str | None = None
    groups: Sequence[str] = ()


class Identities:
    def __init__(self, database: Database, sessions: Sessions) -> None:
        self._database, self._sessions = database, sessions

    def sign_in(self, identity: Identity, invitation_secret: str = "") -> tuple[str, datetime]:
        """Return a new session's secret and its end.

        Raises:
            ForbiddenError: The person is in no group. No account is made for them.
            NotFoundError: The invitation is not open.
            ConflictError: The link is for one account, and the person has another.
        """
        with self._database.transaction() as session:
            invitation = find_invitation(session, invitation_secret) if invitation_secret else None
            known = session.get(IdentityRow, (identity.issuer, identity.subject))
            user = _user_for(session, identity, known, invitation)
            follow_claims(session, user, identity.groups)
            if invitation:
                redeem(session, invitation, user)
            standing = Standing.of_user(session, user.id, Tree.load(session))
            if group := standing.first_group():
                return self._sessions.start(session, Principal(user.id, user.name, group.id, standing.roles[group.id]))
            if known is None:
                raise ForbiddenError(_NO_GROUP)
        # Only now, so that the loss of the last claim is committed.
        raise ForbiddenError(_NO_GROUP)


def _user_for(
    session: Session, identity: Identity, known: IdentityRow | None, invitation: InvitationRow | None
) -> UserRow:
    if invitation and invitation.user_id:
        user = session.get_one(UserRow, invitation.user_id)
        if known and known.user_id != user.id:
            raise ConflictError(
                f"You have another account here, so you cannot become {user.name}. "
                f"The operator can remove it with `odr admin remove-user {known.user_id}`"
            )
        session.delete(invitation)
        by = Principal(user.id, user.name, DEFAULT_GROUP, "requester")
        record(session, by, "link.use", user.name, f"{identity.name}, subject {identity.subject} of {identity.issuer}")
    elif known:
        user = session.get_one(UserRow, known.user_id)
    else:
        session.add(user := UserRow(name=identity.name))
        session.flush()
    if known is None:
        session.add(IdentityRow(issuer=identity.issuer, subject=identity.subject, user_id=user.id))
    user.name, user.email = user.name if user.handle else identity.name, identity.verified_email
    return user
