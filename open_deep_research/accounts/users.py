"""The people who have an account. Only `odr admin` and a first sign-in add one."""

from dataclasses import dataclass

from sqlalchemy import delete, or_, select
from sqlalchemy.orm import Session

from open_deep_research.accounts.audit import record
from open_deep_research.accounts.database import Database
from open_deep_research.accounts.errors import NotFoundError
from open_deep_research.accounts.members import grant
from open_deep_research.accounts.names import checked_name, name_key, printable
from open_deep_research.accounts.principal import ADMIN, DEFAULT_GROUP, Role
from open_deep_research.accounts.standing import Standing
from open_deep_research.accounts.tables import (
    CredentialRow,
    IdentityRow,
    InvitationRow,
    MembershipRow,
    UserRow,
    utc_now,
)
from open_deep_research.accounts.tree import Tree


@dataclass(frozen=True)
class User:
    id: str
    name: str
    email: str | None
    is_linked: bool
    """Whether they can sign in through the identity provider."""
    roles: dict[str, Role]
    """By group id."""


class Users:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, name: str, group_id: str, role: Role) -> User:
        """Give a user a role in a group, and make the user first if there is none of that name or id."""
        name = checked_name(name, "A user's name")
        with self._database.transaction() as session:
            tree = Tree.load(session)
            group = tree[group_id]
            if (row := _named(session, name)) is None:
                session.add(row := UserRow(name=name, handle=name_key(name)))
                session.flush()
            grant(session, ADMIN, row, group.id, role)
            return _user(session, row, tree)

    def find(self, name: str) -> User:
        """Find a user by id, or by the name that `add` was given."""
        with self._database.read() as session:
            if row := _named(session, name):
                return _user(session, row, Tree.load(session))
        raise NotFoundError(
            f"There is no user called {name}: `odr admin users` lists them, and whoever came by signing in goes by id"
        )

    def all(self) -> list[User]:
        with self._database.read() as session:
            tree, rows = Tree.load(session), session.scalars(select(UserRow).where(UserRow.removed.is_(None))).all()
            return [_user(session, row, tree) for row in sorted(rows, key=lambda row: name_key(row.name))]

    def remove(self, user_id: str) -> None:
        """End a user's memberships, tokens and sessions. Their runs stay with their groups."""
        with self._database.transaction() as session:
            row = session.get_one(UserRow, user_id)
            groups = session.scalars(select(MembershipRow.group_id).where(MembershipRow.user_id == user_id))
            for group_id in sorted(set(groups)) or [DEFAULT_GROUP]:
                record(session, ADMIN, "user.remove", row.name, group_id=group_id)
            for table in (MembershipRow, CredentialRow, IdentityRow, InvitationRow):
                session.execute(delete(table).where(table.user_id == user_id))
            session.execute(delete(InvitationRow).where(InvitationRow.maker_id == user_id))
            row.removed, row.handle, row.email, row.claims = utc_now(), None, None, []


def _named(session: Session, name: str) -> UserRow | None:
    key = name_key(printable(name))
    return session.scalar(
        select(UserRow).where(or_(UserRow.id == key, UserRow.handle == key), UserRow.removed.is_(None))
    )


def _user(session: Session, row: UserRow, tree: Tree) -> User:
    is_linked = session.scalar(select(IdentityRow.subject).where(IdentityRow.user_id == row.id)) is not None
    return User(row.id, row.name, row.email, is_linked, Standing.of_user(session, row.id, tree).roles)
