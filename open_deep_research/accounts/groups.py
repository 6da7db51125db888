"""Adding, renaming and removing groups."""

from sqlalchemy import delete
from sqlalchemy.orm import Session

from open_deep_research.accounts.audit import record
from open_deep_research.accounts.database import Database
from open_deep_research.accounts.errors import ConflictError
from open_deep_research.accounts.names import checked_name, name_key
from open_deep_research.accounts.principal import DEFAULT_GROUP, Principal
from open_deep_research.accounts.standing import Standing
from open_deep_research.accounts.tables import (
    ClaimRuleRow,
    CredentialRow,
    GroupRow,
    InvitationRow,
    MembershipRow,
    utc_now,
)
from open_deep_research.accounts.tree import Group, Tree, find_group
from open_deep_research.core.errors import SetupError

MOST_GROUPS = 2000
MOST_LEVELS = 10


class Groups:
    def __init__(self, database: Database) -> None:
        self._database = database

    def tree(self) -> Tree:
        with self._database.read() as session:
            return Tree.load(session)

    def find(self, name: str) -> Group:
        """Find any group by its id, path or name. This checks no rights."""
        tree = self.tree()
        return find_group(name, tree, tree)

    def add(self, by: Principal, name: str, parent_id: str = DEFAULT_GROUP) -> Group:
        with self._database.transaction() as session:
            standing = Standing.of(session, by)
            parent, tree = standing.owned(parent_id), standing.tree
            if len(tree) >= MOST_GROUPS or len(tree.lineage(parent_id)) >= MOST_LEVELS:
                raise ConflictError(f"There can be at most {MOST_GROUPS:,} groups, on {MOST_LEVELS} levels")
            row = GroupRow(parent_id=parent_id, name=_free_name(name, tree.children(parent_id)))
            session.add(row)
            session.flush()
            record(session, by, "group.add", row.name, f"in {parent.name}", row.id)
            return Group(row.id, row.name, parent_id)

    def rename(self, by: Principal, group_id: str, name: str) -> Group:
        with self._database.transaction() as session:
            standing = Standing.of(session, by)
            # A name that is taken would tell the group's own owners of its siblings.
            group = standing.overseen(group_id)
            if group.parent_id is None:
                raise ConflictError("The default group cannot be renamed")
            siblings = [other for other in standing.tree.children(group.parent_id) if other != group]
            row = session.get_one(GroupRow, group_id)
            row.name = _free_name(name, siblings)
            record(session, by, "group.rename", row.name, f"was {group.name}", group_id)
            return Group(group_id, row.name, group.parent_id)

    def remove(self, by: Principal, group_id: str) -> None:
        """End every way into a group, and forget its keys. Its folders stay on the disk."""
        with self._database.transaction() as session:
            standing = Standing.of(session, by)
            group = standing.overseen(group_id)
            if group.parent_id is None:
                raise ConflictError("The default group cannot be removed")
            if standing.tree.children(group_id):
                raise ConflictError(f"There are groups in {group.name}: remove them first")
            _close(session, group_id)
            record(session, by, "group.remove", group.name, group_id=group_id)


def _close(session: Session, group_id: str) -> None:
    for table in (MembershipRow, InvitationRow, ClaimRuleRow, CredentialRow):
        session.execute(delete(table).where(table.group_id == group_id))
    row = session.get_one(GroupRow, group_id)
    row.removed, row.settings, row.given_keys, row.keys = utc_now(), {}, {}, {}


def _free_name(text: str, siblings: list[Group]) -> str:
    name = checked_name(text, "A group's name")
    if "/" in name_key(name):
        raise SetupError("A group's name cannot have a slash, which stands between a parent and its child")
    if name_key(name) in (DEFAULT_GROUP, *(name_key(group.name) for group in siblings)):
        raise ConflictError(f"There is already a group called {name}")
    return name
