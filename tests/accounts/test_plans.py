import json
import math
from datetime import UTC, datetime

import pytest

from open_deep_research.accounts import ledger
from open_deep_research.accounts.errors import ConflictError, ForbiddenError, NotFoundError
from open_deep_research.accounts.plans import PlanLimits
from open_deep_research.accounts.principal import ADMIN
from open_deep_research.accounts.quota_reports import group_usage, member_quota
from open_deep_research.accounts.quota_tables import JobRow
from open_deep_research.accounts.quotas import Payer, QuotaError, Terms
from open_deep_research.cli.main import main
from open_deep_research.core.budget import Budget, Price
from open_deep_research.core.errors import BudgetExceededError, SetupError
from open_deep_research.core.events import ModelCalled
from open_deep_research.core.result import Usage
from open_deep_research.core.tab import Spend, Tab
from tests.support.job_queue import put_on_plan
from tests.support.organisation import Organisation

NEW_YEAR = datetime(2031, 1, 1, tzinfo=UTC)


@pytest.fixture
def organisation():
    with Organisation() as made:
        yield made


def reserve(organisation, person, group, dollars):
    with organisation.database.transaction() as session:
        job = JobRow(id=f"job-{datetime.now(UTC)}", server_id="s", group_id=group, user_id=person.id, run_id="r")
        job.caps, job.is_durable, job.settled_seq = {}, True, 0
        Terms.of(session, Payer(group, person.id)).reserve(session, job, Spend(dollars, math.inf))
        session.add(job)
    return job.id


def settle(organisation, job_id, *calls):
    """Each call is its time and its cost."""
    fields = {"key": "k", "role": "writer", "model": "m", "kept": 0, "messages": [], "reply": {}}
    events = [
        ModelCalled(seq=seq, time=time, usage=Usage(model_calls=1, input_tokens=10, cost_usd=cost), **fields)
        for seq, (time, cost) in enumerate(calls, 1)
    ]
    with organisation.database.transaction() as session:
        job = session.get_one(JobRow, job_id)
        for _ in range(2):  # As after a crash.
            ledger.settle(session, job, events, len(events))
        session.delete(job)


def test_a_reservation_counts_in_both_months_and_each_call_in_its_own(organisation, monkeypatch):
    ada, group, midnight = organisation.user("ada", "optics"), organisation.group("optics"), NEW_YEAR.timestamp()
    put_on_plan(organisation, group, monthly_dollars=1, run_dollars=1)
    monkeypatch.setattr("open_deep_research.accounts.quotas.utc_now", lambda: NEW_YEAR.replace(2030, 12, 31))
    settle(organisation, reserve(organisation, ada, group, 0.5), (midnight - 99, 0.4))
    job = reserve(organisation, ada, group, 0.6)
    with pytest.raises(QuotaError, match="renews on 2031-01-01") as refusal:
        reserve(organisation, ada, group, 0.7)
    assert refusal.value.renews == NEW_YEAR

    monkeypatch.setattr("open_deep_research.accounts.quotas.utc_now", lambda: NEW_YEAR)
    with pytest.raises(QuotaError, match=r"\$0.40 free") as refusal:
        reserve(organisation, ada, group, 0.7)
    assert refusal.value.renews is None
    settle(organisation, job, (midnight - 1, 0.2), (midnight, 0.3))
    months = [group_usage(organisation.database, ADMIN, group, month) for month in ("2030-12", "2031-01")]
    assert [month.spent.dollars for month in months] == [0.6, 0.3]
    reserve(organisation, ada, group, 0.7)


def test_a_child_group_is_no_way_round_a_plan_even_once_it_is_removed(organisation):
    olga, group = organisation.user("olga", "optics", "owner"), organisation.group("optics")
    put_on_plan(organisation, group, olga, monthly_dollars=1)
    caller = organisation.principal(olga)
    child = organisation.accounts.groups.add(caller, "side", group).id
    settle(organisation, reserve(organisation, olga, child, 1), (datetime.now(UTC).timestamp(), 0.75))
    organisation.accounts.groups.remove(caller, child)
    quota = member_quota(organisation.database, caller)
    assert (quota.left_dollars, quota.run_dollars) == (0.25, 0.1)
    reserve(organisation, organisation.user("ada", group), group, 5)


def test_nobody_loosens_the_plan_that_binds_them(organisation):
    plans, tight, loose = organisation.accounts.plans, PlanLimits(monthly_dollars=1), PlanLimits()
    science, optics = organisation.group("science"), organisation.group("optics", parent="science")
    head, olga, stranger = (
        organisation.principal(organisation.user(name, group, "owner"))
        for name, group in (("head", science), ("olga", optics), ("stranger", "arts"))
    )
    above, own = plans.add(head, science, "Teams", tight).plan_id, plans.add(olga, optics, "Own", tight).plan_id
    plans.assign(head, optics, None, above)
    plans.assign(head, optics, olga.user_id, own)
    for refusal, attempt in [
        (ForbiddenError, lambda: plans.assign(olga, optics, None, None)),
        (ForbiddenError, lambda: plans.assign(head, science, None, None)),
        (ForbiddenError, lambda: plans.assign(olga, optics, olga.user_id, None)),
        (ForbiddenError, lambda: plans.change(olga, optics, own, "Own", loose)),
        (ConflictError, lambda: plans.remove(olga, optics, own)),
        (ConflictError, lambda: plans.assign(head, optics, None, own)),
        (NotFoundError, lambda: plans.change(olga, optics, above, "Teams", loose)),
        (NotFoundError, lambda: plans.change(olga, science, above, "Teams", loose)),
        (NotFoundError, lambda: plans.assign(head, optics, stranger.user_id, above)),
        (
            NotFoundError,
            lambda: plans.assign(head, optics, None, plans.add(stranger, stranger.group_id, "A", loose).plan_id),
        ),
    ]:
        with pytest.raises(refusal):
            attempt()
    seen = plans.of(olga, optics)
    assert ([plan.name for plan in seen.plans], seen.group.name, seen.can_set_group_plan) == (["Own"], "Teams", False)
    assert member_quota(organisation.database, olga).left_dollars == 1
    entries = organisation.accounts.audit.entries(head, optics)
    assert [(each.actor, each.target, each.detail) for each in entries if each.action == "plan.assign"] == [
        ("head", "olga", "Own"),
        ("head", "optics", "Teams"),
    ]


def test_the_operator_manages_plans_from_the_terminal(organisation, capsys):
    def admin(*arguments):
        return main(["admin", *arguments]), "".join(capsys.readouterr())

    ada, group = organisation.user("ada", "optics"), organisation.group("optics")
    assert admin("add-plan", "Students", "--monthly-dollars", "20", "--effort", "quick")[0] == 0
    assert admin("set-plan", "students", "--group", "optics", "--user", "ada")[0] == 0
    assert admin("change-plan", "Students", "--monthly-dollars", "30")[0] == 0
    for arguments, words in [
        (("add-plan", "Odd", "--monthly-dollars", "nan"), "--monthly-dollars is not valid"),
        (("add-plan", "Odd", "--monthly-tokens", "50", "--run-tokens", "60"), "more than the quota"),
        (("add-plan", "students"), "already"),
        (("remove-plan", "Students"), "in use in optics"),
        (("set-plan", "Staff", "--group", "optics"), "odr admin plans"),
        (("usage", "--month", "2026-13"), "such as 2026-12"),
    ]:
        status, said = admin(*arguments)
        assert status == 2
        assert words in said
    job = reserve(organisation, ada, group, 3)
    assert "$3.0000" in admin("jobs")[1]
    settle(organisation, job, (datetime.now(UTC).timestamp(), 1.5))
    assert admin("usage")[1].split() == ["optics", "ada", "m", "10", "tokens", "$1.5000"]
    assert member_quota(organisation.database, organisation.principal(ada)).left_dollars == 28.5
    assert admin("unset-plan", "--group", "optics", "--user", "ada")[0] == 0
    assert admin("remove-plan", "Students")[0] == 0
    assert json.loads(admin("plans", "--json")[1]) == []


def test_no_call_is_made_that_the_tab_cannot_hold_or_cannot_write_down():
    tab, written = Tab(), []
    tab.open(Spend(math.inf, 1000), written.append)
    budget = Budget(parent=Budget(tab=tab))
    with budget.hold(100, 500, Price()) as hold:
        hold.billed_tokens = 150
    with budget.hold(100, 500, Price()) as hold:
        hold.forfeited = True
    with pytest.raises(BudgetExceededError), budget.hold(100, 500, Price()):
        pytest.fail("the call was made")
    assert [total.tokens for total in written] == [600, 150, 750]

    def refuse(drawn):
        raise SetupError("The database is down")

    tab.open(Spend(math.inf, 1000), refuse)
    with pytest.raises(SetupError), budget.hold(100, 500, Price()):
        pytest.fail("the call was made")
