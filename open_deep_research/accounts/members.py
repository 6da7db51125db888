"""Who is in a group, and in which role."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from open_deep_research.accounts.audit import record
from open_deep_research.accounts.database import Database
from open_deep_research.accounts.errors import ConflictError, ForbiddenError, NotFoundError
from open_deep_research.accounts.names import name_key
from open_deep_research.accounts.principal import DEFAULT_GROUP, Principal, Role, rank
from open_deep_research.accounts.standing import Standing, is_in_force
from open_deep_research.accounts.tables import CredentialRow, InvitationRow, MembershipRow, UserRow, utc_now
from open_deep_research.accounts.tree import Tree

_NO_SUCH_MEMBER = "There is no such member"


@dataclass(frozen=True)
class Member:
    user_id: str
    name: str
    email: str | None
    """Only an address that the identity provider has verified."""
    role: Role
    joined: datetime
    claimed_role: Role | None
    """The role that the identity provider's claims give. It can be taken away only there."""


class Members:
    def __init__(self, database: Database) -> None:
        self._database = database

    def of(self, by: Principal, group_id: str) -> list[Member]:
        """List a group's own members. The owners of groups above it are not among them."""
        with self._database.read() as session:
            Standing.of(session, by).owned(group_id)
            return _members(session, group_id)

    def set_role(self, by: Principal, group_id: str, user_id: str, role: Role) -> Member:
        """Change a member's role, or bring in someone from another group that the caller owns."""
        with self._database.transaction() as session:
            standing = Standing.of(session, by)
            standing.owned(group_id)
            theirs = Standing.of_user(session, user_id, standing.tree).roles
            if not any(standing.role_in(other) == "owner" for other in theirs):
                raise NotFoundError(_NO_SUCH_MEMBER)
            # An owner from above would keep such a role after losing the one above.
            if user_id == by.user_id and rank(role) > rank(granted_role(session, group_id, user_id)):
                raise ForbiddenError("Nobody can give themselves a role: ask another owner")
            had_owner = _has_owner(session, standing.tree, group_id)
            grant(session, by, session.get_one(UserRow, user_id), group_id, role)
            (member,) = _members(session, group_id, user_id)
            if member.role != role:
                raise ConflictError(f"The identity provider makes {member.name} {member.role}: change it there")
            _keep_an_owner(session, standing, group_id, had_owner)
            return member

    def remove(self, by: Principal, group_id: str, user_id: str) -> None:
        """Take a member out of a group. Their runs stay in it."""
        with self._database.transaction() as session:
            standing = Standing.of(session, by)
            standing.owned(group_id)
            member = next(iter(_members(session, group_id, user_id)), None)
            if member is None:
                raise NotFoundError(_NO_SUCH_MEMBER)
            granted = session.get(MembershipRow, (user_id, group_id, "granted"))
            if granted is None:
                raise ConflictError(f"The identity provider puts {member.name} in this group: change it there")
            had_owner = _has_owner(session, standing.tree, group_id)
            session.delete(granted)
            _keep_an_owner(session, standing, group_id, had_owner)
            revoke_lost(session, user_id)
            detail = f"stays {member.claimed_role} by a claim" if member.claimed_role else ""
            record(session, by, "member.remove", member.name, detail, group_id)


def grant(session: Session, by: Principal, user: UserRow, group_id: str, role: Role, detail: str = "") -> None:
    """Give a role. The caller has checked the right to."""
    if (row := session.get(MembershipRow, (user.id, group_id, "granted"))) is None:
        session.add(MembershipRow(user_id=user.id, group_id=group_id, role=role))
        record(session, by, "member.add", user.name, f"{role} {detail}", group_id)
    elif row.role != role:
        record(session, by, "member.change", user.name, f"from {row.role} to {role} {detail}", group_id)
        row.role = role
        revoke_lost(session, user.id)


def revoke_lost(session: Session, user_id: str) -> None:
    """Delete the tokens and invitations that rested on a role which is gone, so that they do not return with it."""
    standing = Standing.of_user(session, user_id, Tree.load(session))
    reached = {above.id for group in standing.groups() for above in standing.tree.lineage(group.id)}
    for invitation in session.scalars(select(InvitationRow).where(InvitationRow.maker_id == user_id)).all():
        if standing.role_in(invitation.group_id or "") != "owner":
            session.delete(invitation)
    credentials = session.execute(select(CredentialRow.id, CredentialRow.group_id).filter_by(user_id=user_id))
    lost = [credential_id for credential_id, group_id in credentials if (group_id or DEFAULT_GROUP) not in reached]
    session.execute(delete(CredentialRow).where(CredentialRow.id.in_(lost)))


def _members(session: Session, group_id: str, user_id: str | None = None) -> list[Member]:
    query = select(UserRow, MembershipRow).join(MembershipRow)
    query = query.where(MembershipRow.group_id == group_id, is_in_force(utc_now()))
    found: dict[UserRow, list[MembershipRow]] = {}
    for user, membership in session.execute(query if user_id is None else query.where(UserRow.id == user_id)):
        found.setdefault(user, []).append(membership)
    return sorted((_member(user, rows) for user, rows in found.items()), key=lambda member: name_key(member.name))


def _member(user: UserRow, rows: list[MembershipRow]) -> Member:
    role = max(rows, key=lambda row: rank(row.role)).role
    claimed = next((row.role for row in rows if row.source == "claim"), None)
    return Member(user.id, user.name, user.email, role, min(row.created for row in rows), claimed)


def granted_role(session: Session, group_id: str, user_id: str) -> Role | None:
    row = session.get(MembershipRow, (user_id, group_id, "granted"))
    return row.role if row else None


def _has_owner(session: Session, tree: Tree, group_id: str) -> bool:
    groups = [group.id for group in tree.lineage(group_id)]
    owners = select(MembershipRow.user_id).where(MembershipRow.role == "owner", MembershipRow.group_id.in_(groups))
    return session.scalar(owners.where(is_in_force(utc_now())).limit(1)) is not None


def _keep_an_owner(session: Session, standing: Standing, group_id: str, had_owner: bool) -> None:
    if had_owner and not standing.is_admin and not _has_owner(session, standing.tree, group_id):
        raise ConflictError(f"{standing.tree[group_id].name} would have no owner left: make someone else one first")
