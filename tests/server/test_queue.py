import random
import re
import shutil
import signal
import threading
from collections import Counter
from contextlib import contextmanager

import pytest
from sqlalchemy import text, update

from open_deep_research.accounts.principal import ADMIN
from open_deep_research.accounts.quota_reports import open_jobs
from open_deep_research.accounts.quota_tables import JobRow
from open_deep_research.cli.main import main
from open_deep_research.runs.folder import RunFolder
from open_deep_research.server.queue.fair_share import Claim, FairShare
from tests.support.batches import wait_until
from tests.support.dashboard import dashboard
from tests.support.job_queue import QUICK, Client, Turnstile, answer, documents, put_on_plan, served
from tests.support.organisation import Organisation
from tests.support.scenes import QUESTION


@pytest.fixture
def turnstile(server):
    server.script(writer=answer)
    server.before = Turnstile()
    yield server.before
    server.before.open()


@pytest.fixture
def organisation():
    with Organisation() as made:
        yield made


def member(organisation, name, group, parent="default"):
    return organisation.user(name, organisation.group(group, parent=parent, docs=documents()))


def askers(server):
    return [re.search(r"Asked by (\w+)", prompt.text)[1] for prompt in server.prompts]


def test_many_child_groups_and_a_full_queue_starve_nobody(server, turnstile, organisation, monkeypatch):
    monkeypatch.setattr("open_deep_research.server.jobs.MOST_QUEUED", 5)
    greedy = organisation.user("greedy", "big", "owner")
    children = [organisation.group(f"child{number}", parent="big", docs=documents()) for number in range(7)]
    modest = member(organisation, "modest", "small")
    with dashboard(concurrency=1, **server.settings(**QUICK)) as url:
        flood = [Client(url, greedy.headers_in(child)).ask(f"{QUESTION} Asked by big") for child in children]
        assert [response.status_code for response in flood] == [202] * 6 + [429]
        client = Client(url, modest.headers)
        runs = [client.start(f"{QUESTION} Asked by small") for _ in range(2)]
        assert not {thread.name for thread in threading.enumerate()} & set(runs)
        for _ in range(4):
            turnstile.wait_for()
            turnstile.let_one_through()
        assert client.ended(runs[1])["state"] == "answered"
        assert askers(server)[:4] == ["big", "small", "big", "small"]


def test_runs_at_once_makes_a_group_wait_and_leaves_the_place_to_others(server, turnstile, organisation):
    ada, bob = member(organisation, "ada", "optics", "science"), member(organisation, "bob", "fluids", "science")
    eve = member(organisation, "eve", "arts")
    put_on_plan(organisation, "science", runs_at_once=1)
    with dashboard(concurrency=3, **server.settings(**QUICK)) as url:
        clients = [Client(url, person.headers) for person in (ada, bob, eve)]
        runs = [client.start() for client in clients]
        assert list(map(Client.state, clients, runs)) == ["running", "queued", "running"]
        turnstile.open()
        assert clients[1].ended(runs[1])["state"] == "answered"


@pytest.mark.parametrize("seed", range(20))
def test_no_limit_is_passed_no_place_idles_and_a_free_place_goes_to_the_least_busy(seed):
    chance, limits = random.Random(seed), {("a", ""): 2, ("b", "u1"): 1}
    lineages = [["root"], ["root", "a"], ["root", "a", "x"], ["root", "a", "y"], ["root", "b"], ["root", "b", "z"]]
    share, waiting, running = FairShare(4), {}, {}

    def fits(claim):
        counts = Counter(scope for other in running.values() for scope in other.scopes)
        return all(counts[scope] < most for scope, most in limits.items() if scope in claim.scopes)

    for item in range(1, 300):
        if running and chance.random() < 0.45:
            share.finish(done := chance.choice(list(running)))
            del running[done]
        else:
            waiting[item] = Claim.of(chance.choice(lineages), chance.choice([None, "u1", "u2"]), limits)
            share.add(item, waiting[item])
        while started := share.take():
            busy = Counter(claim.branch[1] for claim in running.values())
            least = min(busy[claim.branch[1]] for claim in waiting.values() if fits(claim))
            claim = waiting.pop(started)
            assert fits(claim)
            assert busy[claim.branch[1]] == least
            assert all(other > started for other in waiting if waiting[other].branch == claim.branch)
            running[started] = claim
        assert len(running) == 4 or not any(map(fits, waiting.values()))


def test_a_restart_goes_on_with_what_is_still_wanted_and_allowed(server, turnstile, organisation):
    ada, gone = member(organisation, "ada", "optics"), member(organisation, "gone", "optics")
    with dashboard(concurrency=1, **server.settings(**QUICK)) as url:
        client = Client(url, ada.headers)
        running, waiting, cancelled, deleted = (client.start() for _ in range(4))
        orphan = Client(url, gone.headers).start()
        turnstile.wait_for()
        client("POST", f"research/{cancelled}/cancel")
        # Neither one with other runs nor one with the same takes a live server's queue.
        for output_dir in ("elsewhere", "output"):
            with dashboard(output_dir=output_dir, **server.settings(**QUICK)):
                pass
        assert [client.state(run) for run in (running, waiting)] == ["running", "queued"]
    turnstile.open()
    organisation.accounts.members.remove(ADMIN, organisation.group("optics"), gone.id)
    shutil.rmtree(organisation.workspace("optics").settings.storage.runs / deleted)
    with dashboard(output_dir="elsewhere", **server.settings(**QUICK)):
        assert len(open_jobs(organisation.database)) == 4
    with dashboard(**server.settings(**QUICK)) as client.url:
        views = [client.ended(run) for run in (running, waiting, cancelled, orphan)]
    assert [view["state"] for view in views] == ["answered", "answered", "interrupted", "interrupted"]
    assert "no longer in the group" in views[3]["error"]
    assert len(server.prompts) == 3
    assert open_jobs(organisation.database) == []


def test_a_waiting_run_gets_the_key_and_the_plan_that_hold_at_its_turn(server, turnstile, organisation):
    ada, group = member(organisation, "ada", "optics"), organisation.group("optics")
    with dashboard(concurrency=1, **server.settings(**QUICK)) as url:
        client = Client(url, ada.headers)
        _, waiting = client.start(), client.start()
        turnstile.wait_for()
        organisation.accounts.policies.set_key(ADMIN, group, "OPENAI_API_KEY", "key-of-optics")
        put_on_plan(organisation, group, run_tokens=5000)
        turnstile.open()
        view = client.ended(waiting)
    assert (view["state"], view["limits"]["max_tokens"]) == ("answered", 5000)
    assert server.prompts[-1].headers["authorization"] == "Bearer key-of-optics"


def test_a_waiting_run_keeps_off_the_sites_that_are_denied_at_its_turn(server, turnstile, organisation):
    ada = member(organisation, "ada", "optics")
    with dashboard(concurrency=1, **server.settings(**QUICK)) as url:
        client = Client(url, ada.headers)
        _, waiting = client.start(), client.start()
        turnstile.wait_for()
        organisation.group("optics", deny=["example.org"])
        turnstile.open()
        assert client.ended(waiting)["state"] == "answered"
    folder = RunFolder.with_id(organisation.workspace("optics").settings.storage, waiting)
    assert folder.settings()["deny"] == ["example.org"]


@contextmanager
def failing(organisation, *changes):
    """Make the database refuse these changes to the queue, such as `UPDATE OF is_running`."""

    def execute(statement):
        with organisation.database.transaction() as session:
            for number, change in enumerate(changes):
                session.execute(text(statement.format(name=f"outage{number}", change=change)))

    execute("CREATE TRIGGER {name} BEFORE {change} ON jobs BEGIN SELECT RAISE(ABORT, 'away'); END")
    yield
    execute("DROP TRIGGER {name}")


@pytest.mark.parametrize("column", ["is_running", "drawn_tokens"])
def test_a_run_waits_for_the_database_before_it_begins_and_before_a_call(server, organisation, caplog, column):
    server.script(writer=answer)
    ada = member(organisation, "ada", "optics")
    put_on_plan(organisation, "optics", monthly_tokens=100_000)
    with dashboard(**server.settings(**QUICK)) as url:
        client = Client(url, ada.headers)
        with failing(organisation, f"UPDATE OF {column}"):
            run_id = client.start()
            wait_until(lambda: "away" in caplog.text or client.state(run_id) != "running")
            assert server.prompts == []
        assert client.ended(run_id)["state"] == "answered"
        assert client.get("quota")["spent"]["tokens"] == server.input_tokens + server.output_tokens


def test_a_run_that_an_outage_refused_keeps_nothing_reserved(server, organisation):
    server.script(writer=answer)
    ada = member(organisation, "ada", "optics")
    put_on_plan(organisation, "optics", monthly_tokens=100_000, run_tokens=100_000)
    with dashboard(**server.settings(**QUICK)) as url:
        client = Client(url, ada.headers)
        with failing(organisation, "UPDATE", "DELETE"):
            assert client.ask().status_code == 503
        assert client.ended(client.start())["state"] == "answered"
        assert client.get("history")["total"] == 1


def test_a_run_that_was_there_at_three_crashes_is_left_alone(server, turnstile, organisation):
    ada = member(organisation, "ada", "optics")
    with dashboard(**server.settings(**QUICK)) as url:
        client = Client(url, ada.headers)
        runs = [client.start(), client.start()]
        turnstile.wait_for(2)
    turnstile.open()
    with organisation.database.transaction() as session:
        for crashes, run_id in enumerate(runs, 1):
            session.execute(update(JobRow).filter_by(run_id=run_id).values(is_running=True, crashes=crashes))
    with dashboard(**server.settings(**QUICK)) as client.url:
        twice, thrice = map(client.ended, runs)
        assert (twice["state"], thrice["state"]) == ("answered", "interrupted")
        assert "died 3 times" in thrice["error"]
        assert client("POST", f"research/{runs[1]}/resume").status_code == 202
        assert client.ended(runs[1])["state"] == "answered"


def test_the_operator_frees_what_a_lost_server_reserved(server, turnstile, organisation):
    ada = member(organisation, "ada", "optics")
    put_on_plan(organisation, "optics", monthly_tokens=100_000, run_tokens=100_000)
    with dashboard(**server.settings(**QUICK)) as url:
        client = Client(url, ada.headers)
        client.start()
        turnstile.wait_for()
    shutil.rmtree("output")
    with dashboard(**server.settings(**QUICK)) as client.url:
        assert client.get("quota")["left_tokens"] == 0
        [job] = open_jobs(organisation.database)
        assert main(["admin", "release-job", job.job_id]) == 0
        quota = client.get("quota")
    assert 0 < quota["spent"]["tokens"] == 100_000 - quota["left_tokens"]


def test_a_single_users_runs_go_on_after_a_service_manager_restarts_the_server(server, turnstile, monkeypatch):
    monkeypatch.setenv("ODR_RERANK", "false")
    with served("--concurrency", 1, "--effort", "quick", "--docs", *documents(), *server.flags()) as (process, url):
        client = Client(url)
        runs = [client.start(), client.start()]
        turnstile.wait_for()
        process.send_signal(signal.SIGTERM)
        process.wait(60)
    turnstile.open()
    with dashboard(**server.settings(docs=documents())) as client.url:
        assert [client.ended(run)["state"] for run in runs] == ["answered"] * 2
