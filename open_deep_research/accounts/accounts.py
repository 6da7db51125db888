"""The one way into the package: it says who a caller is, and holds the parts that change things."""

import hmac
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta

from sqlalchemy import select, update
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session

from open_deep_research.accounts.audit import Audit
from open_deep_research.accounts.claims import ClaimRules
from open_deep_research.accounts.database import Database
from open_deep_research.accounts.errors import NotFoundError
from open_deep_research.accounts.groups import Groups
from open_deep_research.accounts.identities import Identities
from open_deep_research.accounts.invitations import Invitations
from open_deep_research.accounts.members import Members
from open_deep_research.accounts.plans import Plans
from open_deep_research.accounts.policy import Policies
from open_deep_research.accounts.principal import DEFAULT_GROUP, Principal
from open_deep_research.accounts.sealing import digest_of
from open_deep_research.accounts.standing import Standing
from open_deep_research.accounts.tables import CredentialRow, UserRow, utc_now
from open_deep_research.accounts.tokens import Sessions, Tokens
from open_deep_research.accounts.tree import NO_SUCH_GROUP, Tree, find_group
from open_deep_research.accounts.users import Users
from open_deep_research.accounts.workspace import Workspace, load_lineage, make_workspace
from open_deep_research.core.settings import Settings

_OPERATOR = "operator"
_USE_NOTED_EVERY = timedelta(hours=1)


class Accounts:
    """Nothing is cached, so what another process changes holds at once.

    Args:
        database: Where the accounts are.
        shared_token: `ODR_SERVER_TOKEN`, whose holders own the default group.
    """

    def __init__(self, database: Database, shared_token: str | None = None) -> None:
        self.database, self._shared_token = database, shared_token
        self.groups, self.users, self.members = Groups(database), Users(database), Members(database)
        self.tokens, self.sessions = Tokens(database), Sessions(database, shared_token)
        self.policies, self.audit = Policies(database), Audit(database)
        self.invitations, self.claim_rules = Invitations(database), ClaimRules(database)
        self.identities = Identities(database, self.sessions)
        self.plans = Plans(database)
        self._had_users = False

    def has_users(self) -> bool:
        """Return whether there has ever been a user. Removing the last one must not open the server to all."""
        if not self._had_users:
            with self.database.read() as session:
                self._had_users = session.scalar(select(UserRow.id).limit(1)) is not None
        return self._had_users

    def authenticate(self, secret: str, group: str | None = None) -> Principal | None:
        """Return who shows this shared token, personal token or session, or None if it gives no access.

        Args:
            secret: What the caller showed.
            group: The id, path or name of the group to act in. By default it is the token's, or the person's first.

        Raises:
            NotFoundError: The secret is good, but not for that group.
            ConflictError: Several of the caller's groups have that name.
        """
        if self._shared_token and hmac.compare_digest(digest_of(secret), digest_of(self._shared_token)):
            return self.operator(group)
        with self.database.read() as session:
            if (credential := self.sessions.find(session, secret)) is None:
                return None
            caller = _principal(session, credential.user_id, group, credential)
        if credential.kind == "token":
            self._note_use(credential)
        return caller

    def operator(self, group: str | None = None) -> Principal:
        """Return the default group's owner, which is who a single user and the holders of the shared token are."""
        if not group:
            return Principal(None, _OPERATOR, DEFAULT_GROUP, "owner")
        return self.acting(None, group)

    def acting(self, user_id: str | None, group: str) -> Principal:
        """Return a user with the role that they have in a group now, or raise NotFoundError if they have none."""
        with self.database.read() as session:
            if caller := _principal(session, user_id, group, None):
                return caller
        raise NotFoundError(NO_SUCH_GROUP)

    def standing(self, caller: Principal) -> Standing:
        """Return a caller's present role in every group."""
        with self.database.read() as session:
            return Standing.of(session, caller)

    def workspace_for(self, group_id: str, server_settings: Settings, models: Sequence[str] = ()) -> Workspace:
        """Return a group's workspace on a server with these settings, which offers these models besides its own.

        Raises:
            NotFoundError: There is no such group, or it has been removed.
        """
        with self.database.read() as session:
            return make_workspace(load_lineage(session, group_id), self.database.sealer, server_settings, models)

    def _note_use(self, token: CredentialRow) -> None:
        now = utc_now()
        if token.last_used is None or token.last_used < now - _USE_NOTED_EVERY:
            # A full disk must not keep people from reading, or from deleting runs.
            with suppress(DBAPIError), self.database.transaction() as session:
                session.execute(update(CredentialRow).where(CredentialRow.id == token.id).values(last_used=now))


def _principal(
    session: Session, user_id: str | None, wanted: str | None, credential: CredentialRow | None
) -> Principal | None:
    standing = Standing.of_user(session, user_id, Tree.load(session), credential)
    if (group := standing.first_group()) is None:
        return None
    if wanted:
        is_id = standing.role_in(wanted) is not None
        group = standing.tree[wanted] if is_id else find_group(wanted, standing.groups(), standing.tree)
    name = session.get_one(UserRow, user_id).name if user_id else _OPERATOR
    role = standing.role_in(group.id)
    return Principal(user_id, name, group.id, role, credential.id if credential else None) if role else None
