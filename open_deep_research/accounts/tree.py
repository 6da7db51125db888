"""The tree of groups, as it stood at one moment."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

from sqlalchemy import select
from sqlalchemy.orm import Session

from open_deep_research.accounts.errors import ConflictError, NotFoundError
from open_deep_research.accounts.names import name_key
from open_deep_research.accounts.principal import DEFAULT_GROUP
from open_deep_research.accounts.tables import GroupRow

NO_SUCH_GROUP = "There is no such group"
_GROUPS = select(GroupRow.id, GroupRow.name, GroupRow.parent_id)
_PRESENT_GROUPS = _GROUPS.where(GroupRow.removed.is_(None))


@dataclass(frozen=True)
class Group:
    id: str
    name: str
    parent_id: str | None


class Tree:
    def __init__(self, groups: Iterable[Group]) -> None:
        self._groups = {group.id: group for group in groups}
        self._children: dict[str | None, list[Group]] = {}
        for group in self._groups.values():
            self._children.setdefault(group.parent_id, []).append(group)

    @classmethod
    def load(cls, session: Session, with_removed: bool = False) -> Self:
        return cls(Group(*row) for row in session.execute(_GROUPS if with_removed else _PRESENT_GROUPS))

    def __contains__(self, group_id: object) -> bool:
        return group_id in self._groups

    def __len__(self) -> int:
        return len(self._groups)

    def __getitem__(self, group_id: str) -> Group:
        if group_id not in self:
            raise NotFoundError(NO_SUCH_GROUP)
        return self._groups[group_id]

    def __iter__(self) -> Iterator[Group]:
        return iter(self.subtree(DEFAULT_GROUP))

    def lineage(self, group_id: str) -> list[Group]:
        """List a group, its parent and so on, up to the default group."""
        group = self[group_id]
        return [group, *self.lineage(group.parent_id)] if group.parent_id else [group]

    def children(self, group_id: str) -> list[Group]:
        return sorted(self._children.get(group_id, ()), key=lambda group: name_key(group.name))

    def subtree(self, group_id: str) -> list[Group]:
        """List a group and all below it, each before its children."""
        return [self[group_id], *(group for child in self.children(group_id) for group in self.subtree(child.id))]

    def is_within(self, group_id: str, top_id: str) -> bool:
        return group_id in self and any(group.id == top_id for group in self.lineage(group_id))

    def path(self, group_id: str) -> str:
        """Return the names from the top down, as in `physics/optics`. That of the default group is left out."""
        return "/".join(group.name for group in reversed(self.lineage(group_id)[:-1])) or DEFAULT_GROUP


def find_group(name: str, among: Iterable[Group], tree: Tree) -> Group:
    """Find a group by its id, else by its path, else by a name that only one has."""
    groups, key = list(among), name_key(name)
    found = (
        [group for group in groups if group.id == name]
        or [group for group in groups if name_key(tree.path(group.id)) == key]
        or [group for group in groups if name_key(group.name) == key]
    )
    if not found:
        raise NotFoundError(NO_SUCH_GROUP)
    if len(found) > 1:
        raise ConflictError(f"Several groups have that name: give one of {', '.join(group.id for group in found)}")
    return found[0]
