"""Named plans, and who is on which."""

from dataclasses import dataclass
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator
from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from open_deep_research.accounts.audit import record
from open_deep_research.accounts.database import Database
from open_deep_research.accounts.errors import ConflictError, ForbiddenError, NotFoundError
from open_deep_research.accounts.names import checked_name, name_key
from open_deep_research.accounts.principal import DEFAULT_GROUP, Principal
from open_deep_research.accounts.quota_tables import AssignmentRow, PlanRow
from open_deep_research.accounts.standing import Standing
from open_deep_research.accounts.tables import UserRow
from open_deep_research.core.settings import Effort

MOST_PLANS = 100
_NO_SUCH_PLAN = "There is no such plan"
Dollars = Annotated[float, Field(ge=0.0001, le=1e9, allow_inf_nan=False)]
Tokens = Annotated[int, Field(ge=10, le=10**12)]


class PlanLimits(BaseModel):
    """What a plan allows. A field that is left out sets no limit."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    efforts: Annotated[list[Effort], Field(min_length=1, max_length=4)] | None = None
    researchers: Annotated[int, Field(ge=1, le=8)] | None = Field(default=None, description="At once, in one run")
    runs_at_once: Annotated[int, Field(ge=1, le=10_000)] | None = None
    run_dollars: Dollars | None = Field(default=None, description="By default a tenth of `monthly_dollars`")
    run_tokens: Tokens | None = Field(default=None, description="By default a tenth of `monthly_tokens`")
    monthly_dollars: Dollars | None = None
    monthly_tokens: Tokens | None = None

    @model_validator(mode="after")
    def _check_that_a_run_fits(self) -> Self:
        for run, month in ((self.run_dollars, self.monthly_dollars), (self.run_tokens, self.monthly_tokens)):
            if run and month and run > month:
                raise ValueError("the cap of one run cannot be more than the quota of a month")
        return self

    def in_words(self) -> str:
        values = self.model_dump(exclude_none=True) | ({"efforts": "/".join(self.efforts)} if self.efforts else {})
        return ", ".join(f"{name.replace('_', ' ')} {value}" for name, value in values.items()) or "no limits"


@dataclass(frozen=True)
class NamedPlan:
    plan_id: str
    name: str
    group_id: str | None
    """The group whose owners may change it. None for a plan of `odr admin`."""
    limits: PlanLimits


@dataclass(frozen=True)
class GroupPlans:
    plans: list[NamedPlan]
    """Those that the caller can give out here."""
    group: NamedPlan | None
    members: dict[str, NamedPlan]
    """By user id."""
    can_set_group_plan: bool


class Plans:
    """A plan binds a group only if it was made above that group, so nobody can edit the plan that binds them."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def of(self, by: Principal, group_id: str) -> GroupPlans:
        with self._database.read() as session:
            standing = Standing.of(session, by)
            standing.owned(group_id)
            query = select(AssignmentRow.member, PlanRow).join(PlanRow).where(AssignmentRow.group_id == group_id)
            given = {member: _plan(row) for member, row in session.execute(query)}
            plans = [_plan(row) for row in _usable(session, standing, group_id)]
            return GroupPlans(plans, given.pop("", None), given, standing.oversees(group_id))

    def add(self, by: Principal, group_id: str | None, name: str, limits: PlanLimits) -> NamedPlan:
        """Make a plan of a group or, with no group, of `odr admin`."""
        with self._database.transaction() as session:
            _check_keeper(Standing.of(session, by), group_id)
            others = _kept_by(session, group_id)
            if len(others) >= MOST_PLANS:
                raise ConflictError(f"There can be at most {MOST_PLANS} plans here: remove one first")
            row = PlanRow(group_id=group_id, name=_free_name(name, others), limits=limits.model_dump())
            session.add(row)
            session.flush()
            record(session, by, "plan.add", row.name, limits.in_words(), group_id)
            return _plan(row)

    def change(self, by: Principal, group_id: str | None, plan_id: str, name: str, limits: PlanLimits) -> NamedPlan:
        """Replace a plan's name and limits, for all who are on it."""
        with self._database.transaction() as session:
            standing = Standing.of(session, by)
            row = _own_plan(session, standing, group_id, plan_id)
            for assignment in _assignments(session, standing, plan_id):
                _check_not_own(by, standing, assignment.group_id, assignment.member)
            row.name = _free_name(name, [other for other in _kept_by(session, group_id) if other is not row])
            row.limits = limits.model_dump()
            record(session, by, "plan.change", row.name, limits.in_words(), group_id)
            return _plan(row)

    def remove(self, by: Principal, group_id: str | None, plan_id: str) -> None:
        with self._database.transaction() as session:
            standing = Standing.of(session, by)
            row = _own_plan(session, standing, group_id, plan_id)
            for assignment in _assignments(session, standing, plan_id):
                if not assignment.member or _acts_in(session, standing, assignment.member, assignment.group_id):
                    where = standing.tree[assignment.group_id].name
                    raise ConflictError(f"{row.name} is in use in {where}: choose another plan there first")
            session.execute(delete(AssignmentRow).where(AssignmentRow.plan_id == plan_id))
            session.delete(row)
            record(session, by, "plan.remove", row.name, group_id=group_id)

    def assign(self, by: Principal, group_id: str, user_id: str | None, plan_id: str | None) -> None:
        """Put a group, or one member of it, on a plan or on none."""
        with self._database.transaction() as session:
            standing = Standing.of(session, by)
            if user_id is None:
                target = standing.overseen(group_id).name
            else:
                standing.owned(group_id)
                if not _acts_in(session, standing, user_id, group_id):
                    raise NotFoundError("There is no such member")
                _check_not_own(by, standing, group_id, user_id)
                target = session.get_one(UserRow, user_id).name
            plan = next((row for row in _usable(session, standing, group_id) if row.id == plan_id), None)
            if plan_id is not None and plan is None:
                raise NotFoundError(_NO_SUCH_PLAN)
            if plan and user_id is None and plan.group_id == group_id:
                raise ConflictError(f"The owners of {target} could edit that plan: choose one from a group above")
            session.execute(delete(AssignmentRow).filter_by(group_id=group_id, member=user_id or ""))
            if plan:
                session.add(AssignmentRow(group_id=group_id, member=user_id or "", plan_id=plan.id))
            record(session, by, "plan.assign", target, plan.name if plan else "no plan", group_id)


def _plan(row: PlanRow) -> NamedPlan:
    return NamedPlan(row.id, row.name, row.group_id, PlanLimits(**row.limits))


def _kept_by(session: Session, group_id: str | None) -> list[PlanRow]:
    return sorted(session.scalars(select(PlanRow).filter_by(group_id=group_id)), key=lambda row: name_key(row.name))


def _usable(session: Session, standing: Standing, group_id: str) -> list[PlanRow]:
    owned = [group.id for group in standing.tree.lineage(group_id) if standing.role_in(group.id) == "owner"]
    return [row for keeper in (None, *reversed(owned)) for row in _kept_by(session, keeper)]


def _check_keeper(standing: Standing, group_id: str | None) -> None:
    if group_id is None:
        standing.overseen(DEFAULT_GROUP)
    else:
        standing.owned(group_id)


def _own_plan(session: Session, standing: Standing, group_id: str | None, plan_id: str) -> PlanRow:
    _check_keeper(standing, group_id)
    if row := next((row for row in _kept_by(session, group_id) if row.id == plan_id), None):
        return row
    raise NotFoundError(_NO_SUCH_PLAN)


def _assignments(session: Session, standing: Standing, plan_id: str) -> list[AssignmentRow]:
    rows = session.scalars(select(AssignmentRow).filter_by(plan_id=plan_id))
    return [row for row in rows if row.group_id in standing.tree]


def _acts_in(session: Session, standing: Standing, user_id: str, group_id: str) -> bool:
    """Return whether a user has a role in the group or in one below it."""
    theirs = Standing.of_user(session, user_id, standing.tree)
    return bool(theirs.role_in(group_id)) or any(standing.tree.is_within(each, group_id) for each in theirs.roles)


def _check_not_own(by: Principal, standing: Standing, group_id: str, member: str) -> None:
    if member == by.user_id and not standing.oversees(group_id):
        raise ForbiddenError("Nobody can change the plan that they are on: ask another owner")


def _free_name(text: str, others: list[PlanRow]) -> str:
    name = checked_name(text, "A plan's name")
    if any(name_key(name) == name_key(other.name) for other in others):
        raise ConflictError(f"There is already a plan called {name}")
    return name
