"""Personal tokens and sessions. Both are random secrets, of which only a hash is stored.

Neither holds rights of its own: it names a person, and may confine them to a group and a role. Whatever is made with a
token is confined at least as much, and ends when the token does.
"""

import hmac
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from open_deep_research.accounts.audit import record
from open_deep_research.accounts.database import Database
from open_deep_research.accounts.errors import ConflictError, ForbiddenError, NotFoundError
from open_deep_research.accounts.names import checked_label
from open_deep_research.accounts.principal import ADMIN, Principal, Role, rank
from open_deep_research.accounts.sealing import digest_of, new_secret
from open_deep_research.accounts.standing import Standing
from open_deep_research.accounts.tables import CredentialRow, UserRow, utc_now
from open_deep_research.accounts.tree import Tree
from open_deep_research.core.errors import SetupError

USUAL_DAYS, MOST_DAYS = 90, 366
MOST_TOKENS = 100
SESSION_LIFE = timedelta(days=7)
SHARED_SESSION_LIFE = timedelta(days=30)


@dataclass(frozen=True)
class Token:
    token_id: str
    user_id: str | None
    label: str
    group_id: str | None
    """The group that it is confined to, with those below. None stands for all of the person's groups."""
    role: Role
    """The highest role that it can act in."""
    created: datetime
    expires: datetime
    last_used: datetime | None


class Tokens:
    def __init__(self, database: Database) -> None:
        self._database = database

    def make(
        self,
        by: Principal,
        label: str = "",
        group_id: str | None = None,
        role: Role | None = None,
        days: int = USUAL_DAYS,
    ) -> tuple[str, Token]:
        """Make a token for the caller, by default for their present group and role. Return it with its secret."""
        if by.user_id is None:
            raise ForbiddenError("Only a user can have personal tokens: `odr admin add-user` makes one")
        with self._database.transaction() as session:
            standing = Standing.of(session, by)
            group = standing.seen(group_id or by.group_id)
            row = _new_token(session, by.user_id, label, group.id, _within(standing, group.id, role), days)
            _tie(session, row, standing.credential)
            record(session, by, "token.make", row.label, f"as {row.role}, until {row.expires:%Y-%m-%d}", group.id)
            return _store(session, row)

    def make_for(
        self,
        user_id: str,
        label: str = "",
        group_id: str | None = None,
        role: Role | None = None,
        days: int = USUAL_DAYS,
    ) -> tuple[str, Token]:
        """Make a token for any user, as `odr admin` does. By default it can do all that they can."""
        with self._database.transaction() as session:
            user = session.get_one(UserRow, user_id)
            standing = Standing.of_user(session, user_id, Tree.load(session))
            first = standing.first_group()
            if first is None or (group_id and not standing.role_in(group_id)):
                where = "not in that group" if first else "in no group"
                raise ConflictError(f"{user.name} is {where}: `odr admin add-user` gives them a role")
            highest = _within(standing, group_id, role) if group_id else role or "owner"
            row = _new_token(session, user_id, label, group_id, highest, days)
            detail = f"for {user.name}, until {row.expires:%Y-%m-%d}"
            record(session, ADMIN, "token.make", row.label, detail, group_id or first.id)
            return _store(session, row)

    def of(self, by: Principal) -> list[Token]:
        """List the caller's tokens that still work, the newest first. `odr admin` gets everyone's."""
        with self._database.read() as session:
            return [_token(row) for row in _reachable(session, by)]

    def revoke(self, by: Principal, token_id: str) -> None:
        """End a token, and the sessions and tokens that were made with it."""
        with self._database.transaction() as session:
            row = next((row for row in _reachable(session, by) if row.id == token_id), None)
            if row is None:
                raise NotFoundError("There is no token with this id")
            holder = session.get_one(UserRow, row.user_id)
            record(session, by, "token.revoke", row.label, f"of {holder.name}", row.group_id)
            session.delete(row)


class Sessions:
    def __init__(self, database: Database, shared_token: str | None) -> None:
        self._database, self._shared_token = database, shared_token

    def open(self, by: Principal) -> tuple[str, datetime]:
        """Start a session with the rights of what the caller showed. Return its secret and its end."""
        with self._database.transaction() as session:
            standing = Standing.of(session, by)
            standing.seen(by.group_id)
            return self.start(session, by, standing.credential)

    def start(self, session: Session, by: Principal, shown: CredentialRow | None = None) -> tuple[str, datetime]:
        """Do what `open` does, in a transaction that has established who the caller is."""
        now, secret = utc_now(), new_secret()
        session.execute(delete(CredentialRow).where(CredentialRow.expires <= now))
        row = CredentialRow(kind="session", user_id=by.user_id, digest=digest_of(secret), expires=now + SESSION_LIFE)
        if by.user_id is None:
            row.digest, row.expires = self.shared_digest(secret), now + SHARED_SESSION_LIFE
        if shown:
            row.group_id, row.role, row.expires = shown.group_id, shown.role, min(row.expires, shown.expires)
            row.parent_id = shown.id
        session.add(row)
        record(session, by, "session.open")
        return secret, row.expires

    def close(self, secret: str) -> None:
        """End the session that has this secret, if there is one."""
        with self._database.transaction() as session:
            if (row := self.find(session, secret)) and row.kind == "session":
                session.delete(row)

    def close_all(self, by: Principal, user_id: str | None) -> None:
        """End a user's sessions in every browser, or with None those of the shared token."""
        with self._database.transaction() as session:
            sessions = CredentialRow.kind == "session", CredentialRow.user_id == user_id
            session.execute(delete(CredentialRow).where(*sessions))
            record(session, by, "session.close_all", session.get_one(UserRow, user_id).name if user_id else "")

    def find(self, session: Session, secret: str) -> CredentialRow | None:
        """Return the session or the personal token that has this secret, unless it has ended."""
        digests = [digest_of(secret), self.shared_digest(secret)]
        query = select(CredentialRow).where(CredentialRow.digest.in_(digests), CredentialRow.expires > utc_now())
        return session.scalar(query)

    def shared_digest(self, secret: str) -> str:
        # It depends on the shared token, so that a new token ends the sessions of the old.
        return hmac.new(digest_of(self._shared_token or "").encode(), digest_of(secret).encode(), "sha256").hexdigest()


def _within(standing: Standing, group_id: str, role: Role | None) -> Role:
    held = standing.role_in(group_id) or "requester"
    if rank(role) > rank(held):
        raise ForbiddenError(f"A token cannot have a higher role than its holder, which is {held} in this group")
    return role or held


def _new_token(
    session: Session, user_id: str, label: str, group_id: str | None, role: Role, days: int
) -> CredentialRow:
    if not 0 < days <= MOST_DAYS:
        raise SetupError(f"A token lasts 1 to {MOST_DAYS} days")
    now = utc_now()
    held = select(func.count()).where(CredentialRow.user_id == user_id, CredentialRow.kind == "token")
    if (session.scalar(held.where(CredentialRow.expires > now)) or 0) >= MOST_TOKENS:
        raise ConflictError(f"A user can have at most {MOST_TOKENS} tokens: revoke some first")
    label, expires = checked_label(label), now + timedelta(days=days)
    return CredentialRow(kind="token", user_id=user_id, label=label, group_id=group_id, role=role, expires=expires)


def _tie(session: Session, row: CredentialRow, shown: CredentialRow | None) -> None:
    """Make a new token end with the one that its maker showed, or that the maker's session came from."""
    while shown and shown.kind == "session":
        shown = session.get(CredentialRow, shown.parent_id) if shown.parent_id else None
    if shown:
        row.parent_id, row.expires = shown.id, min(row.expires, shown.expires)


def _store(session: Session, row: CredentialRow) -> tuple[str, Token]:
    secret = new_secret("odr_")
    row.digest = digest_of(secret)
    session.add(row)
    session.flush()
    return secret, _token(row)


def _reachable(session: Session, by: Principal) -> list[CredentialRow]:
    """List the tokens that a caller may see and revoke. A confined token does not reach those that can do more."""
    query = select(CredentialRow).where(CredentialRow.kind == "token", CredentialRow.expires > utc_now())
    query = query.order_by(CredentialRow.created.desc())
    if by.is_admin:
        return list(session.scalars(query))
    standing = Standing.of(session, by)
    shown, tree = standing.credential, standing.tree
    if by.user_id is None or not standing.roles:
        return []
    scope, highest = (shown.group_id, rank(shown.role)) if shown else (None, rank("owner"))
    return [
        row
        for row in session.scalars(query.where(CredentialRow.user_id == by.user_id))
        if rank(row.role) <= highest and (scope is None or (row.group_id and tree.is_within(row.group_id, scope)))
    ]


def _token(row: CredentialRow) -> Token:
    return Token(row.id, row.user_id, row.label, row.group_id, row.role, row.created, row.expires, row.last_used)
