"""The role that a caller has in each group now. Every decision about rights rests on this."""

from dataclasses import dataclass
from datetime import datetime
from typing import Self

from sqlalchemy import ColumnElement, or_, select
from sqlalchemy.orm import Session

from open_deep_research.accounts.errors import ForbiddenError, NotFoundError
from open_deep_research.accounts.principal import DEFAULT_GROUP, Principal, Role, rank
from open_deep_research.accounts.tables import CredentialRow, MembershipRow, utc_now
from open_deep_research.accounts.tree import NO_SUCH_GROUP, Group, Tree


def is_in_force(now: datetime) -> ColumnElement[bool]:
    return or_(MembershipRow.expires.is_(None), MembershipRow.expires > now)


@dataclass(frozen=True)
class Standing:
    tree: Tree
    roles: dict[str, Role]
    """The groups that the person is a member of, in the order of joining."""
    credential: CredentialRow | None = None
    is_admin: bool = False

    @classmethod
    def of(cls, session: Session, caller: Principal) -> Self:
        """Read a caller's standing again, since it may have changed after the request was let in."""
        tree = Tree.load(session)
        if caller.is_admin:
            return cls(tree, {DEFAULT_GROUP: "owner"}, is_admin=True)
        credential = session.get(CredentialRow, caller.credential_id) if caller.credential_id else None
        if caller.credential_id and (credential is None or credential.expires <= utc_now()):
            return cls(tree, {})
        return cls.of_user(session, caller.user_id, tree, credential)

    @classmethod
    def of_user(
        cls, session: Session, user_id: str | None, tree: Tree, credential: CredentialRow | None = None
    ) -> Self:
        if user_id is None:
            return cls(tree, {DEFAULT_GROUP: "owner"}, credential)
        roles: dict[str, Role] = {}
        memberships = select(MembershipRow.group_id, MembershipRow.role).order_by(MembershipRow.created)
        for group_id, role in session.execute(
            memberships.where(MembershipRow.user_id == user_id, is_in_force(utc_now()))
        ):
            roles[group_id] = max(role, roles.get(group_id, role), key=rank)
        return cls(tree, roles, credential)

    def role_in(self, group_id: str) -> Role | None:
        scope = self.credential.group_id if self.credential else None
        if not self.tree.is_within(group_id, scope or DEFAULT_GROUP):
            return None
        is_owner = any(self.roles.get(group.id) == "owner" for group in self.tree.lineage(group_id))
        role: Role | None = "owner" if is_owner else self.roles.get(group_id)
        return min(role, self.credential.role, key=rank) if role and self.credential else role

    def groups(self) -> list[Group]:
        """List the groups that the caller can act in, each before its children."""
        return [group for group in self.tree if self.role_in(group.id)]

    def first_group(self) -> Group | None:
        """Return the group of a request that names none: the token's, else the one that the person joined first."""
        scope = [self.credential.group_id] if self.credential and self.credential.group_id else []
        return next((self.tree[each] for each in (*scope, *self.roles) if self.role_in(each)), None)

    def oversees(self, group_id: str) -> bool:
        """Return whether the caller stands above a group's owners, and so may set its limits."""
        parent_id = self.tree[group_id].parent_id
        return self.is_admin or (parent_id is not None and self.role_in(parent_id) == "owner")

    def seen(self, group_id: str) -> Group:
        """Return a group that the caller can act in, or raise NotFoundError."""
        if self.role_in(group_id) is None:
            raise NotFoundError(NO_SUCH_GROUP)
        return self.tree[group_id]

    def owned(self, group_id: str) -> Group:
        """Return a group that the caller owns, or raise NotFoundError or ForbiddenError."""
        group = self.seen(group_id)
        if self.role_in(group_id) != "owner":
            raise ForbiddenError(f"Only an owner of {group.name} can do this")
        return group

    def overseen(self, group_id: str) -> Group:
        """Return a group below one that the caller owns, or raise NotFoundError or ForbiddenError."""
        group = self.owned(group_id)
        if not self.oversees(group_id):
            raise ForbiddenError(f"Only an owner of a group above {group.name}, or `odr admin`, can do this")
        return group
