"""Plans, what a member has left, and what a group has used."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, ConfigDict, Field

from open_deep_research.accounts.plans import GroupPlans, NamedPlan, PlanLimits
from open_deep_research.accounts.quota_reports import MONTH, GroupUsage, MemberQuota, group_usage, member_quota
from open_deep_research.server.group_member_routes import UserId
from open_deep_research.server.rights import SIGNED_IN, Caller
from open_deep_research.server.service import Organisation

router = APIRouter(prefix="/api", tags=["Quotas"], dependencies=[SIGNED_IN])


class PlanRequest(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        json_schema_extra={"examples": [{"name": "Students", "limits": {"monthly_dollars": 20, "run_dollars": 1}}]},
    )

    name: str = Field(max_length=200)
    limits: PlanLimits


class PlanChoice(BaseModel):
    model_config = ConfigDict(extra="forbid")

    plan_id: str | None = Field(max_length=64, description="Null for no plan")


@router.get("/quota")
def get_quota(caller: Caller, organisation: Organisation) -> MemberQuota:
    """Return what the caller's plans allow in this group, and what is left of this month."""
    return member_quota(organisation.database, caller)


@router.get("/groups/{group_id}/usage")
def get_usage(
    group_id: str,
    caller: Caller,
    organisation: Organisation,
    month: Annotated[str | None, Query(pattern=MONTH, description="Such as 2026-12. By default this month")] = None,
) -> GroupUsage:
    """Return what a group and those below it have spent in a month, by member and model."""
    return group_usage(organisation.database, caller, group_id, month)


@router.get("/groups/{group_id}/plans")
def list_plans(group_id: str, caller: Caller, organisation: Organisation) -> GroupPlans:
    """List the plans that an owner can give out in a group, and those that it and its members are on."""
    return organisation.accounts.plans.of(caller, group_id)


@router.post("/groups/{group_id}/plans", status_code=201)
def add_plan(group_id: str, request: PlanRequest, caller: Caller, organisation: Organisation) -> NamedPlan:
    """Make a plan, for the group's members and the groups below it."""
    return organisation.accounts.plans.add(caller, group_id, request.name, request.limits)


@router.put("/groups/{group_id}/plans/{plan_id}")
def change_plan(
    group_id: str, plan_id: str, request: PlanRequest, caller: Caller, organisation: Organisation
) -> NamedPlan:
    """Replace one of the group's own plans, for all who are on it."""
    return organisation.accounts.plans.change(caller, group_id, plan_id, request.name, request.limits)


@router.delete("/groups/{group_id}/plans/{plan_id}", status_code=204)
def remove_plan(group_id: str, plan_id: str, caller: Caller, organisation: Organisation) -> None:
    """Remove one of the group's own plans that nobody is on."""
    organisation.accounts.plans.remove(caller, group_id, plan_id)


@router.put("/groups/{group_id}/plan", status_code=204)
def set_group_plan(group_id: str, choice: PlanChoice, caller: Caller, organisation: Organisation) -> None:
    """Put a group on a plan. Only an owner of a group above it can."""
    organisation.accounts.plans.assign(caller, group_id, None, choice.plan_id)


@router.put("/groups/{group_id}/members/{user_id}/plan", status_code=204)
def set_member_plan(
    group_id: str, user_id: UserId, choice: PlanChoice, caller: Caller, organisation: Organisation
) -> None:
    """Put a member on a plan, which binds them in this group and those below it."""
    organisation.accounts.plans.assign(caller, group_id, user_id, choice.plan_id)
