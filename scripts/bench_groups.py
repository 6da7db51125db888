"""Measures `odr serve` for a large organisation: pages of history, and live delivery. Exits 1 if a target is missed.

A fifth of the stored runs are in one group. Every group has a quota, so each model call is written to the database.
The live runs are real ones, with sandboxes and pages, but their model is scripted.
"""

import argparse
import os
import statistics
import sys
import tempfile
import time
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import requests
from sqlalchemy import insert

sys.path.insert(0, str(Path(__file__).parents[1]))

from open_deep_research.accounts.ledger import month_of
from open_deep_research.accounts.principal import DEFAULT_GROUP
from open_deep_research.accounts.quota_tables import LedgerRow
from open_deep_research.accounts.run_tables import AuthorRow
from open_deep_research.accounts.sealing import digest_of, new_secret
from open_deep_research.accounts.tables import CredentialRow, MembershipRow, UserRow, new_id, utc_now
from open_deep_research.core.credentials import Credentials
from open_deep_research.core.events import RunStarted
from open_deep_research.core.result import Result, Usage
from scripts.bench_server import Headers, delivery, report, serving
from tests.support.job_queue import put_on_plan
from tests.support.organisation import Organisation

TARGETS_MS = {"history_p95_ms": 100, "largest_history_median_ms": 100, "delivery_p95_ms": 200}
_DEPARTMENTS = 10


@dataclass(frozen=True)
class Member:
    id: str
    group: str
    role: str
    token: str

    @property
    def headers(self) -> Headers:
        return {"Authorization": f"Bearer {self.token}"}


def add_groups(organisation: Organisation, count: int) -> list[str]:
    """The first few are departments, and the others are their teams."""
    groups: list[str] = []
    for number in range(count):
        parent = groups[number % _DEPARTMENTS] if number >= _DEPARTMENTS else DEFAULT_GROUP
        groups.append(organisation.group(f"group {number}", parent, allow_host=["127.0.0.1"]))
        put_on_plan(organisation, groups[-1], monthly_tokens=10**10, run_tokens=10**6)
    return groups


def add_members(organisation: Organisation, groups: list[str], count: int) -> list[Member]:
    """Member n is in group n % len(groups). Each group's first is its owner, and its second a requester."""
    roles = {0: "owner", 1: "requester"}
    members = [
        Member(new_id(), groups[n % len(groups)], roles.get(n // len(groups), "researcher"), new_secret("odr_"))
        for n in range(count)
    ]
    token = {"kind": "token", "expires": utc_now() + timedelta(days=1), "last_used": utc_now()}
    rows = {
        UserRow: [{"id": each.id, "name": f"user {n}"} for n, each in enumerate(members)],
        MembershipRow: [{"user_id": each.id, "group_id": each.group, "role": each.role} for each in members],
        CredentialRow: [token | {"user_id": each.id, "digest": digest_of(each.token)} for each in members],
    }
    with organisation.database.transaction() as session:
        for table, values in rows.items():
            session.execute(insert(table), values)
    return members


def add_runs(organisation: Organisation, members: list[Member], count: int) -> None:
    largest = [member for member in members if member.group == members[0].group]
    usage, now, rows = Usage(model_calls=9, input_tokens=40_000, cost_usd=0.12), time.time(), []
    result = Result(status="answered", answer="41", explanation="The tower is tall. " * 200, usage=usage)
    stored = result.model_dump_json()
    for number in range(count):
        author, at = members[number % len(members)] if number % 5 else largest[number // 5 % len(largest)], now - number
        run_id = f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime(at))}-{number:06x}"
        (folder := organisation.settings.storage.of_group(author.group).runs / run_id).mkdir(parents=True)
        started = RunStarted(seq=1, time=at, version="0", run_id=run_id, kind="ask", question="How tall?", settings={})
        (folder / "events.jsonl").write_text(f"{started.model_dump_json()}\n")
        (folder / "result.json").write_text(stored)
        (folder / ".lock").touch()
        rows.append({"group_id": author.group, "user_id": author.id, "run_id": run_id})
    spent = {"month": month_of(utc_now()), "model": "m", "calls": 9, "tokens": usage.tokens, "microdollars": 120_000}
    with organisation.database.transaction() as session:
        session.execute(insert(AuthorRow), rows)
        session.execute(insert(LedgerRow), [row | spent for row in rows])


def timed(address: str, headers: Headers) -> tuple[float, dict]:
    began = time.perf_counter()
    response = requests.get(address, headers=headers)
    milliseconds = 1000 * (time.perf_counter() - began)
    response.raise_for_status()
    return milliseconds, response.json()


def pages(members: list[Member], groups: int, runs: int, operator: Headers) -> dict[str, float]:
    with serving(operator=operator) as url:
        history = f"{url}/api/history?fold=true"
        # An owner's page is the group's first, for which nothing is cached.
        seen = [timed(history, member.headers) for member in members[: 3 * groups]]
        assert sum(page["total"] for _, page in seen[:groups]) == runs
        times = sorted(milliseconds for milliseconds, _ in seen)
        largest = [timed(history, members[0].headers)[0] for _ in range(7)]
        usage = [timed(f"{url}/api/groups/{DEFAULT_GROUP}/usage", operator) for _ in range(3)]
        assert sum(line["runs"] for line in usage[0][1]["lines"]) == runs
        quota = [timed(f"{url}/api/quota", members[0].headers)[0] for _ in range(7)]
    return {
        "history_median_ms": statistics.median(times),
        "history_p95_ms": times[int(len(times) * 0.95)],
        "history_slowest_ms": times[-1],
        "largest_group_runs": seen[0][1]["total"],
        "largest_history_median_ms": statistics.median(largest),
        "whole_usage_median_ms": statistics.median(milliseconds for milliseconds, _ in usage),
        "quota_median_ms": statistics.median(quota),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--groups", type=int, default=100)
    parser.add_argument("--users", type=int, default=1000)
    parser.add_argument("--history", type=int, default=10_000)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--listeners", type=int, default=200, help="in all")
    parser.add_argument("--think", type=float, default=2, help="the mean seconds that the model takes to reply")
    arguments = parser.parse_args()
    if arguments.users < arguments.groups:
        parser.error("Each group needs a user")
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        began = time.perf_counter()
        # With no credentials, so that the user's own ODR_DATABASE_URL is not written to.
        with Organisation(home=Path("home").absolute(), output_dir="output", credentials=Credentials({})) as made:
            groups = add_groups(made, arguments.groups)
            members = add_members(made, groups, arguments.users)
            operator = made.user("operator", role="owner").headers
            add_runs(made, members, arguments.history)
        figures = {"set_up_seconds": time.perf_counter() - began}
        figures |= pages(members, len(groups), arguments.history, operator)
        teams = [[each for each in members if each.group == group and each.role != "requester"] for group in groups]
        people = []
        for number in range(max(arguments.runs, arguments.listeners)):
            team = teams[number % arguments.runs % len(teams)]
            people.append(team[number // arguments.runs % len(team)].headers)
        figures |= delivery(arguments.runs, arguments.listeners, arguments.think, people, operator)
        os.chdir(Path(scratch).parent)
    return report(figures, TARGETS_MS)


if __name__ == "__main__":
    sys.exit(main())
