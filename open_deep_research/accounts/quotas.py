"""What the plans up the tree leave to a member, and how much of each monthly quota is free."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Self, TypeVar

from sqlalchemy import select
from sqlalchemy.orm import Session

from open_deep_research.accounts import ledger
from open_deep_research.accounts.audit import record
from open_deep_research.accounts.database import Database
from open_deep_research.accounts.errors import NotFoundError
from open_deep_research.accounts.ledger import MICRO, Amounts
from open_deep_research.accounts.plans import PlanLimits
from open_deep_research.accounts.principal import ADMIN
from open_deep_research.accounts.quota_tables import AssignmentRow, JobRow, PlanRow
from open_deep_research.accounts.tables import utc_now
from open_deep_research.accounts.workspace import EFFORTS, load_lineage
from open_deep_research.core.errors import SetupError
from open_deep_research.core.settings import Effort
from open_deep_research.core.tab import Spend

N = TypeVar("N", int, float)
_RUNS_IN_A_QUOTA = 10


class QuotaError(SetupError):
    """A run that does not fit what is left of a month. `renews` is None if it may fit once other runs have ended."""

    def __init__(self, message: str, renews: datetime | None) -> None:
        super().__init__(message)
        self.renews = renews


@dataclass(frozen=True)
class Payer:
    group_id: str
    user_id: str | None


@dataclass(frozen=True)
class Terms:
    """All the plans that bind a member in a group, each by its group and its member, or "" for a whole group."""

    payer: Payer
    lineage: list[str]
    """The default group first."""
    plans: dict[tuple[str, str], PlanLimits]

    @classmethod
    def of(cls, session: Session, payer: Payer) -> Self:
        """Read the terms, or raise NotFoundError if the group has been removed."""
        lineage = [group.id for group in load_lineage(session, payer.group_id)]
        query = select(AssignmentRow.group_id, AssignmentRow.member, PlanRow.limits).join(PlanRow)
        query = query.where(AssignmentRow.group_id.in_(lineage), AssignmentRow.member.in_(["", payer.user_id or ""]))
        plans = {(group, member): PlanLimits(**limits) for group, member, limits in session.execute(query)}
        return cls(payer, lineage, plans)

    @property
    def efforts(self) -> list[Effort] | None:
        lists = [plan.efforts for plan in self.plans.values() if plan.efforts]
        return [effort for effort in EFFORTS if all(effort in each for each in lists)] if lists else None

    @property
    def researchers(self) -> int | None:
        return least(plan.researchers for plan in self.plans.values())

    @property
    def runs_at_once(self) -> dict[tuple[str, str], int]:
        return {scope: plan.runs_at_once for scope, plan in self.plans.items() if plan.runs_at_once}

    @property
    def run_dollars(self) -> float | None:
        """The cap of one run. Under a monthly quota there always is one, or a run would reserve all that is left."""
        plans = self.plans.values()
        return least(
            plan.run_dollars or math.floor(round((plan.monthly_dollars or 0) * MICRO) / _RUNS_IN_A_QUOTA) / MICRO
            for plan in plans
        )

    @property
    def run_tokens(self) -> int | None:
        return least(plan.run_tokens or (plan.monthly_tokens or 0) // _RUNS_IN_A_QUOTA for plan in self.plans.values())

    @property
    def has_quota(self) -> bool:
        return any(plan.monthly_dollars or plan.monthly_tokens for plan in self.plans.values())

    def left(self, session: Session, except_for: str = "") -> Spend:
        """Return what is neither spent nor reserved under the tightest quotas. It is infinite where there is none."""
        balances = self._balances(session, except_for)
        money, tokens = (min((each.free(unit) for each in balances), default=math.inf) for unit in (0, 1))
        return Spend(money / MICRO, tokens)

    def reserve(self, session: Session, job: JobRow, wanted: Spend, *, or_less: bool = False) -> Spend:
        """Set a job's reservation, against the member and every group up the tree, and return it.

        Args:
            session: A transaction. Since they run one at a time, what is free stays so until it commits.
            job: The job. What it has reserved before is given back.
            wanted: The most that it may still spend. Nothing is reserved for a part that is infinite.
            or_less: Whether to take what is left, if that is not all.

        Raises:
            QuotaError: It does not fit.
        """
        granted = [wanted.dollars if math.isinf(wanted.dollars) else round(wanted.dollars * MICRO), wanted.tokens]
        for balance in self._balances(session, job.id):
            for unit, amount in enumerate(granted):
                if amount > (free := balance.free(unit)) and not (or_less and free > 0):
                    raise self._refusal(balance, unit, amount)
                granted[unit] = min(amount, free)
        job.reserved_microdollars, job.reserved_tokens = (0 if math.isinf(each) else int(each) for each in granted)
        return Spend(granted[0] / MICRO, granted[1])

    def _balances(self, session: Session, except_for: str) -> list["_Balance"]:
        month, balances = ledger.month_of(utc_now()), []
        for (group_id, member), plan in self.plans.items():
            if plan.monthly_dollars or plan.monthly_tokens:
                quota = Amounts(round((plan.monthly_dollars or 0) * MICRO), plan.monthly_tokens or 0)
                reserved = ledger.reserved(session, group_id, member, except_for)
                spent = ledger.spent(session, month, group_id, member)
                balances.append(_Balance(group_id, member, quota, spent, reserved))
        return balances

    def _refusal(self, balance: "_Balance", unit: int, amount: float) -> QuotaError:
        whose = "your group's" if balance.group_id == self.payer.group_id else "a parent group's"
        free, renews = balance.free(unit), ledger.next_month(utc_now())
        may_fit_soon = amount <= balance.quota[unit] - balance.spent[unit]
        steps = [
            *(["wait for runs under way, which give back what they do not use"] if may_fit_soon else []),
            *([f"lower {('max_cost', 'max_tokens')[unit]}"] if free else []),
            "ask an owner for more",
        ]
        return QuotaError(
            f"This run may use {_in_words(unit, amount)}, and {'your' if balance.member else whose} monthly quota has "
            f"{_in_words(unit, free)} free. It renews on {renews:%Y-%m-%d} (UTC). Until then, {', or '.join(steps)}",
            None if may_fit_soon else renews,
        )


@dataclass(frozen=True)
class _Balance:
    group_id: str
    member: str
    quota: Amounts
    """A part that is 0 has no quota."""
    spent: Amounts
    reserved: Amounts

    def free(self, unit: int) -> float:
        """Return what is left, in the unit that has this position in `Amounts`."""
        return max(0, self.quota[unit] - self.spent[unit] - self.reserved[unit]) if self.quota[unit] else math.inf


def release_job(database: Database, job_id: str) -> None:
    """Take out a job whose server and log are lost. It is charged the most that it was known to have cost."""
    with database.transaction() as session:
        if (job := session.get(JobRow, job_id)) is None:
            raise NotFoundError("There is no such job: `odr admin jobs` lists them")
        ledger.settle(session, job, (), 0)
        session.delete(job)
        record(session, ADMIN, "job.release", job.run_id or job.id, group_id=job.group_id)


def least(limits: Iterable[N | None]) -> N | None:
    """Return the tightest of some limits. None and 0 stand for no limit."""
    return min((limit for limit in limits if limit), default=None)


def _in_words(unit: int, amount: float) -> str:
    if unit:
        return f"{amount:,.0f} tokens"
    return f"${amount / MICRO:,.{4 if amount % 10_000 else 2}f}"
