"""Memberships that follow the identity provider's groups."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

from open_deep_research.accounts.audit import record
from open_deep_research.accounts.database import Database
from open_deep_research.accounts.errors import NotFoundError
from open_deep_research.accounts.members import revoke_lost
from open_deep_research.accounts.principal import ADMIN, DEFAULT_GROUP, Principal, Role, rank
from open_deep_research.accounts.standing import Standing
from open_deep_research.accounts.tables import ClaimRuleRow, MembershipRow, UserRow, utc_now
from open_deep_research.core.errors import SetupError

# The provider is asked only at a sign-in. Without an end, the tokens of someone who has left would go on working.
CLAIM_LIFE = timedelta(days=30)


@dataclass(frozen=True)
class ClaimRule:
    value: str
    group_id: str
    role: Role


class ClaimRules:
    """Only `odr admin` changes these."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def all(self) -> list[ClaimRule]:
        with self._database.read() as session:
            rows = session.scalars(select(ClaimRuleRow).order_by(ClaimRuleRow.value))
            return [ClaimRule(row.value, row.group_id, row.role) for row in rows]

    def add(self, value: str, group_id: str, role: Role) -> None:
        """Give a role to whoever signs in with this value in their groups claim."""
        with self._database.transaction() as session:
            Standing.of(session, ADMIN).owned(group_id)
            session.merge(ClaimRuleRow(value=_checked(value), group_id=group_id, role=role))
            record(session, ADMIN, "claim.add", value, f"as {role}", group_id)
            _apply_again(session, group_id)

    def remove(self, value: str, group_id: str) -> None:
        """Remove a rule, and at once the memberships that it gave."""
        with self._database.transaction() as session:
            if (row := session.get(ClaimRuleRow, (_checked(value), group_id))) is None:
                raise NotFoundError("There is no such rule: `odr admin claims` lists them")
            session.delete(row)
            record(session, ADMIN, "claim.remove", value, group_id=group_id)
            _apply_again(session, group_id)


def follow_claims(session: Session, user: UserRow, values: Iterable[str]) -> None:
    """Make a user's memberships agree with what the provider has just said."""
    user.claims = sorted(set(values).intersection(session.scalars(select(ClaimRuleRow.value))))
    _apply(session, Principal(user.id, user.name, DEFAULT_GROUP, "requester"), user, utc_now() + CLAIM_LIFE)


def _apply_again(session: Session, group_id: str) -> None:
    for row in session.scalars(select(MembershipRow).filter_by(group_id=group_id, source="claim")).all():
        _apply(session, ADMIN, session.get_one(UserRow, row.user_id), row.expires)


def _apply(session: Session, by: Principal, user: UserRow, expires: datetime | None) -> None:
    rules = session.scalars(select(ClaimRuleRow).where(ClaimRuleRow.value.in_(user.claims)))
    due = {rule.group_id: rule.role for rule in sorted(rules, key=lambda rule: rank(rule.role))}
    for row in session.scalars(select(MembershipRow).filter_by(user_id=user.id, source="claim")).all():
        if (role := due.pop(row.group_id, None)) is None:
            session.delete(row)
            record(session, by, "member.remove", user.name, "the claim is gone", row.group_id)
            continue
        if role != row.role:
            record(session, by, "member.change", user.name, f"from {row.role} to {role} (by a claim)", row.group_id)
        row.role, row.expires = role, expires
    for group_id, role in due.items():
        session.add(MembershipRow(user_id=user.id, group_id=group_id, source="claim", role=role, expires=expires))
        record(session, by, "member.add", user.name, f"{role} (by a claim)", group_id)
    revoke_lost(session, user.id)


def _checked(value: str) -> str:
    if not (0 < len(value) <= 500 and value.isprintable()):
        raise SetupError("A claim's value needs 1 to 500 printable characters")
    return value
