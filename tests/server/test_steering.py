"""Approving a report's plan, and remarks to a running run."""

import threading

import pytest
import requests

import open_deep_research as odr
from tests.server.test_api import ended, listen, logged, start
from tests.support.dashboard import dashboard
from tests.support.model_server import error
from tests.support.reports import TOPIC, TOWERS, script_report
from tests.support.scenes import script_long_browse, script_lookup

REMARK = "Give the height in feet too."
EDITED = {"title": "Towers", "subtopics": [{"title": "east", "question": "east tower: what is known?"}]}


class Hold:
    """For `server.before`: keeps the chosen calls waiting until `released` is set."""

    def __init__(self, chosen):
        self.chosen, self.reached, self.released = chosen, threading.Event(), threading.Event()

    def __call__(self, prompt):
        if self.chosen(prompt):
            self.reached.set()
            self.released.wait(60)

    def remark(self, run):
        assert self.reached.wait(60)
        requests.post(f"{run}/remarks", json={"text": REMARK}).raise_for_status()
        self.released.set()


def test_a_report_waits_at_its_plan_through_a_restart_and_follows_the_edit(server, site):
    script_report(server, site)
    with dashboard(concurrency=1, **server.settings(library=False)) as url:
        view = ended(start(url, question=TOPIC, report=True, review_plan=True))
    assert view["state"] == "waiting"
    assert [each["title"] for each in view["plan"]["subtopics"]] == ["north", "south"]
    assert [prompt.role for prompt in server.prompts] == ["scope"]
    with dashboard(**server.settings()) as url:
        run = f"{url}/api/research/{view['run_id']}"
        assert requests.post(f"{run}/resume").status_code == 409
        assert requests.post(f"{run}/plan", json=EDITED | {"subtopics": []}).status_code == 422
        assert requests.post(f"{run}/plan", json=EDITED).status_code == 202
        result = ended(run)["result"]
        assert requests.post(f"{run}/plan").status_code == 409
    assert TOWERS["east"][:-1] in result["answer"]
    assert "north" not in result["answer"]
    assert len(server.seen_by("scope")) == 1
    assert odr.replay(view["run_id"]).answer == result["answer"]


@pytest.mark.parametrize("from_the_terminal", [False, True])
def test_an_edit_outlasts_a_server_that_stops_while_the_approval_is_queued(server, site, from_the_terminal):
    script_report(server, site)
    with dashboard(concurrency=1, **server.settings(library=False)) as url:
        run_id = ended(start(url, question=TOPIC, report=True, review_plan=True))["run_id"]
        server.before = hold = Hold(lambda prompt: True)
        start(url, question=TOPIC, report=True)
        assert hold.reached.wait(60)
        assert requests.post(f"{url}/api/research/{run_id}/plan", json=EDITED).json()["state"] == "queued"
    hold.released.set()
    if from_the_terminal:
        answer = odr.resume(run_id).answer
    else:
        with dashboard(**server.settings()) as url:
            run = f"{url}/api/research/{run_id}"
            assert requests.get(run).json()["plan"]["subtopics"] == EDITED["subtopics"]
            requests.post(f"{run}/plan").raise_for_status()
            answer = ended(run)["result"]["answer"]
    assert TOWERS["east"][:-1] in answer
    assert "north" not in answer


def test_a_report_that_was_stopped_before_its_plan_still_waits_for_approval(server, site):
    script_report(server, site)
    server.before = hold = Hold(lambda prompt: prompt.role == "scope")
    with dashboard(**server.settings(library=False)) as url:
        run = start(url, question=TOPIC, report=True, review_plan=True)
        assert hold.reached.wait(60)
        requests.post(f"{run}/cancel")
        assert ended(run)["state"] == "interrupted"
        hold.released.set()
        requests.post(f"{run}/resume")
        assert ended(run)["state"] == "waiting"
        requests.post(f"{run}/plan")
        assert TOWERS["south"][:-1] in ended(run)["result"]["answer"]


def test_a_remark_reaches_each_agent_once_and_outlasts_a_resume(server, site):
    script_lookup(server, site)
    hold, failures = Hold(lambda prompt: prompt.role == "researcher"), [error(400, "No.")]
    server.before = lambda prompt: (
        failures.pop() if failures and prompt.role == "manager" and prompt.turn else hold(prompt)
    )
    with dashboard(**server.settings()) as url:
        run = start(url)
        hold.remark(run)
        assert ended(run)["state"] == "failed"
        assert requests.post(f"{run}/remarks", json={"text": REMARK}).status_code == 409
        requests.post(f"{run}/resume")
        view, events = ended(run), logged(listen(run))
    heard = [(prompt.role, prompt.text.count(REMARK)) for prompt in server.prompts]
    assert heard == [
        ("manager", 0),
        ("researcher", 0),
        ("researcher", 1),
        ("manager", 1),
        ("manager", 1),
        ("writer", 1),
    ]
    failed, retried = server.seen_by("manager")[1:]
    assert failed.texts[:2] == retried.texts[:2]
    assert [event["text"] for event in events if event["type"] == "remarked"] == [REMARK]
    assert view["result"]["warnings"] == []
    assert odr.replay(view["run_id"]).warnings == []
    last_of_span = {event["span"]: event["type"] for event in events if event["span"]}
    assert set(last_of_span.values()) == {"span_ended"}


def test_a_remark_is_not_lost_when_the_prompt_is_shortened(server, site):
    script_long_browse(server, site, 16)
    server.before = hold = Hold(lambda prompt: prompt.role == "researcher" and prompt.turn == 1)
    with dashboard(**server.settings(context_window=8000, guided="off")) as url:
        run = start(url)
        hold.remark(run)
        ended(run)
    prompts = server.seen_by("researcher")
    assert "condensed" in prompts[-1].text
    assert all(REMARK in prompt.text for prompt in prompts[2:])


def test_a_remark_that_comes_too_late_says_so(server, site):
    script_lookup(server, site)
    server.before = hold = Hold(lambda prompt: prompt.role == "writer")
    with dashboard(**server.settings()) as url:
        run = start(url)
        assert requests.post(f"{run}/remarks", json={"text": " "}).json()["detail"] == "The text cannot be empty"
        hold.remark(run)
        view = ended(run)
    [warning] = view["result"]["warnings"]
    assert REMARK in warning
    assert odr.replay(view["run_id"]).warnings == [warning]
