"""What a member has left, and what a group has used."""

import math
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import select

from open_deep_research.accounts import ledger
from open_deep_research.accounts.database import Database
from open_deep_research.accounts.ledger import MICRO, Amounts, UsageLine
from open_deep_research.accounts.plans import PlanLimits
from open_deep_research.accounts.principal import Principal
from open_deep_research.accounts.quota_tables import JobRow
from open_deep_research.accounts.quotas import Payer, Terms, least
from open_deep_research.accounts.standing import Standing
from open_deep_research.accounts.tables import GroupRow, utc_now
from open_deep_research.core.settings import Effort

MONTH = r"^[0-9]{4}-(0[1-9]|1[0-2])$"


@dataclass(frozen=True)
class Total:
    dollars: float
    tokens: int


@dataclass(frozen=True)
class MemberQuota:
    """The tightest of the plans that bind the caller in this group. Null means no limit."""

    efforts: list[Effort] | None
    researchers: int | None
    runs_at_once: int | None
    run_dollars: float | None
    run_tokens: int | None
    left_dollars: float | None
    left_tokens: int | None
    spent: Total
    """By the caller, this month."""
    reserved: Total
    """For the caller's runs that have not ended."""
    renews: datetime


@dataclass(frozen=True)
class GroupUsage:
    """A month of a group and of those below it."""

    month: str
    monthly_dollars: float | None
    monthly_tokens: int | None
    spent: Total
    reserved: Total
    lines: list[UsageLine]


@dataclass(frozen=True)
class OpenJob:
    job_id: str
    created: datetime
    group: str
    run_id: str | None
    is_running: bool
    reserved: Total


def member_quota(database: Database, caller: Principal) -> MemberQuota:
    now, scope = utc_now(), (caller.group_id, caller.user_id or "")
    with database.read() as session:
        terms = Terms.of(session, Payer(caller.group_id, caller.user_id))
        left = terms.left(session)
        return MemberQuota(
            terms.efforts,
            terms.researchers,
            least(terms.runs_at_once.values()),
            terms.run_dollars,
            terms.run_tokens,
            left.dollars if math.isfinite(left.dollars) else None,
            int(left.tokens) if math.isfinite(left.tokens) else None,
            _total(ledger.spent(session, ledger.month_of(now), *scope)),
            _total(ledger.reserved(session, *scope)),
            ledger.next_month(now),
        )


def group_usage(database: Database, by: Principal, group_id: str, month: str | None = None) -> GroupUsage:
    this_month = ledger.month_of(utc_now())
    month = month or this_month
    with database.read() as session:
        Standing.of(session, by).owned(group_id)
        plan = Terms.of(session, Payer(group_id, None)).plans.get((group_id, ""), PlanLimits())
        return GroupUsage(
            month,
            plan.monthly_dollars,
            plan.monthly_tokens,
            _total(ledger.spent(session, month, group_id)),
            _total(ledger.reserved(session, group_id) if month == this_month else Amounts()),
            ledger.usage_lines(session, month, group_id),
        )


def open_jobs(database: Database) -> list[OpenJob]:
    """List the jobs of every server that uses this database, the oldest first. This checks no rights."""
    with database.read() as session:
        rows = session.execute(select(JobRow, GroupRow.name).join(GroupRow).order_by(JobRow.created))
        return [
            OpenJob(
                job.id,
                job.created,
                group,
                job.run_id,
                job.is_running,
                _total(Amounts(job.reserved_microdollars, job.reserved_tokens)),
            )
            for job, group in rows
        ]


def _total(amounts: Amounts) -> Total:
    return Total(amounts.microdollars / MICRO, amounts.tokens)
