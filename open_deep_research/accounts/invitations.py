"""Links that work once: to join a group, or to tie an account of `odr admin` to whoever signs in with the link."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from open_deep_research.accounts.audit import record
from open_deep_research.accounts.database import Database
from open_deep_research.accounts.errors import ConflictError, ForbiddenError, NotFoundError
from open_deep_research.accounts.members import grant, granted_role
from open_deep_research.accounts.names import checked_label
from open_deep_research.accounts.principal import ADMIN, Principal, Role, rank
from open_deep_research.accounts.sealing import digest_of, new_secret
from open_deep_research.accounts.standing import Standing
from open_deep_research.accounts.tables import InvitationRow, UserRow, utc_now
from open_deep_research.accounts.tree import Tree
from open_deep_research.core.errors import SetupError

USUAL_DAYS, MOST_DAYS = 7, 30
MOST_OPEN = 500


@dataclass(frozen=True)
class Invitation:
    invitation_id: str
    group_id: str | None
    group: str | None
    role: Role | None
    account: str | None
    """In place of a group and a role: the name of the user whom the link signs in as."""
    label: str
    invited_by: str | None
    expires: datetime


class Invitations:
    def __init__(self, database: Database) -> None:
        self._database = database

    def make(
        self, by: Principal, group_id: str, role: Role, label: str = "", days: int = USUAL_DAYS
    ) -> tuple[str, Invitation]:
        """Invite one person. Return the link's secret, of which only a hash is kept."""
        with self._database.transaction() as session:
            standing = Standing.of(session, by)
            standing.owned(group_id)
            if len(_open_in(session, group_id)) >= MOST_OPEN:
                raise ConflictError(f"A group can have at most {MOST_OPEN} open invitations: revoke some first")
            row = InvitationRow(group_id=group_id, role=role, label=checked_label(label), maker_id=by.user_id)
            record(session, by, "invitation.make", row.label, f"as {role}", group_id)
            return _store(session, row, days), _invitation(session, row, standing.tree)

    def make_for_account(self, user_id: str, days: int = USUAL_DAYS) -> str:
        """Make a link whose holder becomes this user at their sign-in. An earlier one ends."""
        with self._database.transaction() as session:
            session.execute(delete(InvitationRow).where(InvitationRow.user_id == user_id))
            record(session, ADMIN, "link.make", session.get_one(UserRow, user_id).name)
            return _store(session, InvitationRow(user_id=user_id), days)

    def of(self, by: Principal, group_id: str) -> list[Invitation]:
        with self._database.read() as session:
            standing = Standing.of(session, by)
            standing.owned(group_id)
            return [_invitation(session, row, standing.tree) for row in _open_in(session, group_id)]

    def revoke(self, by: Principal, group_id: str, invitation_id: str) -> None:
        with self._database.transaction() as session:
            Standing.of(session, by).owned(group_id)
            row = next((row for row in _open_in(session, group_id) if row.id == invitation_id), None)
            if row is None:
                raise NotFoundError("There is no invitation with this id")
            session.delete(row)
            record(session, by, "invitation.revoke", row.label, f"as {row.role}", group_id)

    def preview(self, secret: str) -> Invitation:
        """Say what a link would give, and leave it unused."""
        with self._database.read() as session:
            return _invitation(session, find_invitation(session, secret), Tree.load(session))

    def accept(self, by: Principal, secret: str) -> Invitation:
        """Let a user who is signed in join the group."""
        with self._database.transaction() as session:
            standing = Standing.of(session, by)
            standing.seen(by.group_id)
            row = find_invitation(session, secret)
            if by.user_id is None or row.user_id:
                raise ForbiddenError("To use this link, sign in through the identity provider")
            invitation = _invitation(session, row, standing.tree)
            if not redeem(session, row, session.get_one(UserRow, by.user_id)):
                raise ConflictError("This invitation would give you nothing, so it stays open for someone else")
            return invitation


def find_invitation(session: Session, secret: str) -> InvitationRow:
    """Return an invitation that is open, and whose maker still owns the group."""
    query = select(InvitationRow).where(InvitationRow.digest == digest_of(secret), InvitationRow.expires > utc_now())
    if row := session.scalar(query):
        maker = Standing.of_user(session, row.maker_id, Tree.load(session))
        if row.group_id is None or maker.role_in(row.group_id) == "owner":
            return row
    raise NotFoundError("This link has been used, has expired or was revoked: ask for a new one")


def redeem(session: Session, row: InvitationRow, user: UserRow) -> bool:
    """Give an invitation's role and use it up, unless the user made it or has that role already."""
    if row.group_id is None or row.role is None or row.maker_id == user.id:
        return False
    if rank(granted_role(session, row.group_id, user.id)) >= rank(row.role):
        return False
    inviter = session.get_one(UserRow, row.maker_id).name if row.maker_id else "the operator"
    joiner = Principal(user.id, user.name, row.group_id, row.role)
    session.delete(row)
    grant(session, joiner, user, row.group_id, row.role, f"(invited by {inviter})")
    return True


def _open_in(session: Session, group_id: str) -> list[InvitationRow]:
    query = select(InvitationRow).where(InvitationRow.group_id == group_id, InvitationRow.expires > utc_now())
    return list(session.scalars(query.order_by(InvitationRow.created.desc())))


def _store(session: Session, row: InvitationRow, days: int) -> str:
    if not 0 < days <= MOST_DAYS:
        raise SetupError(f"A link lasts 1 to {MOST_DAYS} days")
    secret, now = new_secret(), utc_now()
    session.execute(delete(InvitationRow).where(InvitationRow.expires <= now))
    row.digest, row.expires = digest_of(secret), now + timedelta(days=days)
    session.add(row)
    session.flush()
    return secret


def _invitation(session: Session, row: InvitationRow, tree: Tree) -> Invitation:
    account, maker = (session.get_one(UserRow, each).name if each else None for each in (row.user_id, row.maker_id))
    group = tree.path(row.group_id) if row.group_id else None
    return Invitation(row.id, row.group_id, group, row.role, account, row.label, maker, row.expires)
