"""`odr admin`: plans, usage and the queue."""

import argparse
import re
from typing import TYPE_CHECKING

from pydantic import ValidationError

from open_deep_research.accounts.errors import NotFoundError
from open_deep_research.accounts.names import name_key
from open_deep_research.accounts.principal import ADMIN, DEFAULT_GROUP
from open_deep_research.cli.admin import done, group_named, opened, show_list
from open_deep_research.core.errors import SetupError

if TYPE_CHECKING:
    from open_deep_research.accounts.accounts import Accounts
    from open_deep_research.accounts.plans import NamedPlan, PlanLimits


def add(arguments: argparse.Namespace) -> int:
    with opened() as accounts:
        plan = accounts.plans.add(ADMIN, None, arguments.name, _limits(arguments))
    return done(arguments, f"Added the plan {plan.name}: {plan.limits.in_words()}.", plan_id=plan.plan_id)


def change(arguments: argparse.Namespace) -> int:
    with opened() as accounts:
        plan = _named(accounts, arguments.name)
        plan = accounts.plans.change(ADMIN, None, plan.plan_id, plan.name, _limits(arguments))
    return done(arguments, f"The plan {plan.name} now has {plan.limits.in_words()}.", plan_id=plan.plan_id)


def list_all(arguments: argparse.Namespace) -> int:
    with opened() as accounts:
        plans = _own_plans(accounts)
    rows = [(plan.name, plan.limits.in_words()) for plan in plans]
    return show_list(arguments, plans, rows, "There are no plans: `odr admin add-plan` makes one.")


def remove(arguments: argparse.Namespace) -> int:
    with opened() as accounts:
        plan = _named(accounts, arguments.name)
        accounts.plans.remove(ADMIN, None, plan.plan_id)
    return done(arguments, f"Removed the plan {plan.name}.", plan_id=plan.plan_id)


def assign(arguments: argparse.Namespace) -> int:
    with opened() as accounts:
        group = group_named(accounts, arguments.group)
        user_id = None if arguments.user is None else accounts.users.find(arguments.user).id
        plan = None if arguments.name is None else _named(accounts, arguments.name)
        plan_id = plan.plan_id if plan else None
        accounts.plans.assign(ADMIN, group.id, user_id, plan_id)
    who = f"In {group.name}, {arguments.user}" if user_id else f"The group {group.name}"
    message = f"{who} is now on {f'the plan {plan.name}' if plan else 'no plan'}."
    return done(arguments, message, group_id=group.id, user_id=user_id, plan_id=plan_id)


def usage(arguments: argparse.Namespace) -> int:
    with opened() as accounts:
        from open_deep_research.accounts.quota_reports import MONTH, group_usage

        if arguments.month and not re.fullmatch(MONTH, arguments.month):
            raise SetupError("Give --month as the year and the month, such as 2026-12")
        used = group_usage(accounts.database, ADMIN, group_named(accounts, arguments.group).id, arguments.month)
    rows = [
        (
            line.group,
            line.member or "operator",
            line.model or "abandoned calls",
            f"{line.tokens:,} tokens",
            f"${line.dollars:,.4f}" + (f" and {line.unpriced_calls:,} unpriced calls" if line.unpriced_calls else ""),
        )
        for line in used.lines
    ]
    return show_list(arguments, used.lines, rows, f"Nothing was spent in {used.month}.")


def jobs(arguments: argparse.Namespace) -> int:
    with opened() as accounts:
        from open_deep_research.accounts.quota_reports import open_jobs

        found = open_jobs(accounts.database)
    rows = [
        (
            job.job_id,
            f"{job.created:%Y-%m-%d %H:%M}",
            job.group,
            job.run_id or "",
            "running" if job.is_running else "queued",
            f"${job.reserved.dollars:,.4f}",
            f"{job.reserved.tokens:,} tokens",
        )
        for job in found
    ]
    return show_list(arguments, found, rows, "The queue is empty.")


def release(arguments: argparse.Namespace) -> int:
    with opened() as accounts:
        from open_deep_research.accounts.quotas import release_job

        release_job(accounts.database, arguments.job_id)
    return done(arguments, "The run is out of the queue, and its reservation is free.", job_id=arguments.job_id)


def _own_plans(accounts: "Accounts") -> list["NamedPlan"]:
    return [plan for plan in accounts.plans.of(ADMIN, DEFAULT_GROUP).plans if plan.group_id is None]


def _named(accounts: "Accounts", name: str) -> "NamedPlan":
    if plan := next((plan for plan in _own_plans(accounts) if name_key(plan.name) == name_key(name)), None):
        return plan
    raise NotFoundError(f"There is no plan called {name}: `odr admin plans` lists them")


def _limits(arguments: argparse.Namespace) -> "PlanLimits":
    from open_deep_research.accounts.plans import PlanLimits

    values = {name: getattr(arguments, name) for name in PlanLimits.model_fields}
    efforts = arguments.efforts and list(dict.fromkeys(arguments.efforts))
    try:
        return PlanLimits.model_validate(values | {"efforts": efforts})
    except ValidationError as error:
        problem = error.errors()[0]
        what = f"--{problem['loc'][0]}".replace("_", "-") if problem["loc"] else "The plan"
        raise SetupError(f"{what} is not valid: {problem['msg'].removeprefix('Value error, ')}") from None
