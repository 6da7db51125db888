"""What has been spent, by month, member and model. Deleting a run does not touch it."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, and_, func, select, true
from sqlalchemy.orm import Session

from open_deep_research.accounts.quota_tables import JobRow, LedgerRow
from open_deep_research.accounts.tables import GroupRow, UserRow, utc_now
from open_deep_research.core.events import ModelCalled

MICRO = 1_000_000


class Amounts(NamedTuple):
    microdollars: int = 0
    tokens: int = 0


@dataclass(frozen=True)
class UsageLine:
    group_id: str
    group: str
    user_id: str | None
    member: str | None
    """None for a single user and for the shared token."""
    model: str | None
    """None for abandoned calls, which count as the most that they can cost."""
    runs: int
    calls: int
    unpriced_calls: int
    """The calls that `dollars` leaves out, because their price is unknown."""
    tokens: int
    dollars: float


def month_of(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m}"


def next_month(time: datetime) -> datetime:
    """Return the moment at which the quotas of this time renew."""
    time = time.astimezone(UTC)
    return datetime(time.year + time.month // 12, time.month % 12 + 1, 1, tzinfo=UTC)


def settle(session: Session, job: JobRow, calls: Iterable[ModelCalled], last_seq: int) -> None:
    """Enter what a job has spent since it was last settled, and take that off its reservation.

    Args:
        session: A transaction.
        job: The job.
        calls: The calls in its run's log. Each counts in the month in which it was answered.
        last_seq: The number of that log's last event.
    """
    payer = {"group_id": job.group_id, "user_id": job.user_id, "run_id": job.run_id}
    batches: dict[tuple[str, str], list[ModelCalled]] = {}
    for call in calls:
        if call.seq > job.settled_seq:
            batches.setdefault((month_of(datetime.fromtimestamp(call.time, UTC)), call.model), []).append(call)
    rows = [LedgerRow(**payer, month=month, model=model, **_sums(batch)) for (month, model), batch in batches.items()]
    logged = Amounts(sum(row.microdollars for row in rows), sum(row.tokens for row in rows))
    # Whatever was drawn and is not in the log was in flight when the run stopped, and the provider may bill it.
    if (tokens := job.drawn_tokens - logged.tokens) > 0:
        money = max(0, job.drawn_microdollars - logged.microdollars)
        rows.append(LedgerRow(**payer, month=month_of(utc_now()), tokens=tokens, microdollars=money))
    session.add_all(rows)
    job.reserved_microdollars = max(0, job.reserved_microdollars - sum(row.microdollars for row in rows))
    job.reserved_tokens = max(0, job.reserved_tokens - sum(row.tokens for row in rows))
    job.drawn_microdollars = job.drawn_tokens = 0
    job.settled_seq = max(job.settled_seq, last_seq)


def spent(session: Session, month: str, group_id: str, member: str = "") -> Amounts:
    """Add up a month of a group and those below it, or of one member in them."""
    sums = select(func.sum(LedgerRow.microdollars), func.sum(LedgerRow.tokens))
    return _amounts(session, sums.where(LedgerRow.month == month, _within(LedgerRow, group_id, member)))


def reserved(session: Session, group_id: str, member: str = "", except_for: str = "") -> Amounts:
    """Add up what is set aside for runs that have not ended. It counts whichever month they began in."""
    sums = select(func.sum(JobRow.reserved_microdollars), func.sum(JobRow.reserved_tokens))
    return _amounts(session, sums.where(JobRow.id != except_for, _within(JobRow, group_id, member)))


def usage_lines(session: Session, month: str, group_id: str) -> list[UsageLine]:
    """List a month of a group and those below it, the dearest first."""
    keys = (GroupRow.id, GroupRow.name, UserRow.id, UserRow.name, LedgerRow.model)
    added = (LedgerRow.calls, LedgerRow.unpriced_calls, LedgerRow.tokens, LedgerRow.microdollars)
    query = select(*keys, func.count(LedgerRow.run_id.distinct()), *map(func.sum, added)).select_from(LedgerRow)
    query = query.join(GroupRow).outerjoin(UserRow).where(LedgerRow.month == month, _within(LedgerRow, group_id))
    lines = [
        UsageLine(group, name, user, member, model, runs, int(calls), int(unpriced), int(tokens), int(money) / MICRO)
        for group, name, user, member, model, runs, calls, unpriced, tokens, money in session.execute(
            query.group_by(*keys)
        )
    ]
    return sorted(lines, key=lambda line: (-line.dollars, -line.tokens, line.group, line.member or ""))


def _sums(calls: list[ModelCalled]) -> dict[str, int]:
    return {
        "calls": len(calls),
        "unpriced_calls": sum(call.usage.cost_usd is None for call in calls),
        "tokens": sum(call.usage.tokens for call in calls),
        "microdollars": round(sum(call.usage.cost_usd or 0 for call in calls) * MICRO),
    }


def _within(table: type[LedgerRow | JobRow], group_id: str, member: str = "") -> ColumnElement[bool]:
    # Removed groups too, or removing a child would give its parent the money back.
    subtree = select(GroupRow.id).where(GroupRow.id == group_id).cte(recursive=True)
    subtree = subtree.union_all(select(GroupRow.id).where(GroupRow.parent_id == subtree.c.id))
    return and_(table.group_id.in_(select(subtree.c.id)), table.user_id == member if member else true())


def _amounts(session: Session, sums: Any) -> Amounts:
    return Amounts(*(int(amount or 0) for amount in session.execute(sums).one()))
