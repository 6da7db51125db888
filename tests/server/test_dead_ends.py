"""What the API offers when a run has not ended well, and what a later run takes from an earlier one."""

from pathlib import Path

import pytest
import requests

import open_deep_research as odr
from open_deep_research import Settings
from open_deep_research.core import events
from open_deep_research.runs.duration import seconds_worked
from open_deep_research.runs.folder import RunFolder
from tests.server.test_api import ended, start
from tests.support.dashboard import dashboard
from tests.support.model_server import ModelServer, error
from tests.support.scenes import FACT, QUESTION, final, script_lookup


def settings_of(run):
    return RunFolder.find(Settings().storage, run.rpartition("/")[2]).settings()


def upload(url, name, content):
    return requests.post(f"{url}/api/uploads", files={"file": (name, content)}).json()["upload_id"]


def script_lookup_or_nothing(server, site):
    script_lookup(server, site)
    server.script(writer=lambda prompt: final(prompt) if FACT in prompt.text else "FINAL ANSWER: Unable to determine")


def private_folder():
    Path("private").mkdir()
    Path("private/tower.txt").write_text(FACT)
    return "private"


def test_a_run_goes_on_with_a_higher_cap_but_not_past_the_servers(server, site):
    script_lookup_or_nothing(server, site)
    with dashboard(**server.settings(price="2,8", max_cost=5)) as url:
        run = start(url, max_cost=0.003)
        view = ended(run)
        assert view["limit_reached"] == "max_cost"
        assert view["result"]["answer"] != "41"
        refused = requests.post(f"{run}/resume", json={"max_cost": 6})
        assert refused.status_code == 400
        assert "at most 5" in refused.json()["detail"]
        assert requests.post(f"{run}/resume", json={"max_cost": 1}).status_code == 202
        view = ended(run)
        assert view["result"]["answer"] == "41"
        assert view["limits"]["max_cost"] == 1
        assert view["limit_reached"] is None
        assert requests.post(f"{run}/resume", json={"max_cost": 2}).status_code == 409


def test_a_dead_model_server_is_named_and_a_resume_uses_the_present_one(server, site, monkeypatch):
    monkeypatch.setattr("open_deep_research.core.budget.Budget.sleep", lambda self, seconds: None)
    script_lookup(server, site)
    with ModelServer() as gone:
        dead = f"{gone.url}/v1"
    with dashboard(**server.settings(api_base=dead)) as url:
        view = ended(start(url))
    assert dead in view["error"]
    with dashboard(**server.settings()) as url:
        run = f"{url}/api/research/{view['run_id']}"
        assert requests.post(f"{run}/resume").status_code == 202
        assert ended(run)["result"]["answer"] == "41"


def test_a_follow_up_keeps_the_users_limits_and_none_of_the_earlier_rights(server):
    server.script(writer=final)
    rights = {"robots": False, "writer_model": "openai/other", "fallback_model": "openai/dear", "interactive": True}
    own = server.settings(docs=private_folder(), effort="quick", max_cost=0.02, price="2,8", deny="a.example")
    earlier = odr.ask(QUESTION, **own, **rights)
    with dashboard(**server.settings(price="2,8", max_cost=5, max_time=600)) as url:
        assert requests.get(f"{url}/api/research/{earlier.run_id}").json()["missing_documents"] == ["private"]
        run = start(url, follows=earlier.run_id)
        assert ended(run)["limits"] == {"max_cost": 0.02, "max_tokens": None, "max_time": 600}
        stored = settings_of(run)
        assert stored["docs"] == []
        assert stored["web"] is False
        assert stored["deny"] == ["a.example"]
        assert stored["effort"] == "quick"
        assert {name: stored[name] for name in rights} == Settings().model_dump(include=set(rights))
        assert ended(start(url, follows=earlier.run_id, max_cost=1))["limits"]["max_cost"] == 1


def test_a_resume_needs_the_server_to_have_the_runs_documents(server):
    server.script(writer=[error(400, "No."), final])
    failed = odr.ask(QUESTION, **server.settings(docs=private_folder(), effort="quick", robots=False))
    with dashboard(**server.settings()) as url:
        refused = requests.post(f"{url}/api/research/{failed.run_id}/resume")
        assert refused.status_code == 400
        assert "--docs" in refused.json()["detail"]
    with dashboard(**server.settings(docs="private", web=True)) as url:
        run = f"{url}/api/research/{failed.run_id}"
        requests.post(f"{run}/resume").raise_for_status()
        assert ended(run)["result"]["answer"] == "41"
        assert settings_of(run)["robots"] == Settings().robots
        assert settings_of(run)["web"] is False


def test_asking_again_attaches_the_kept_copy_and_not_what_is_now_at_the_path(server):
    server.script(writer=[error(400, "No."), final])
    Path("notes.txt").write_text(FACT)
    failed = odr.ask(QUESTION, **server.settings(files="notes.txt", effort="quick", web=False, max_tokens=90_000))
    Path("notes.txt").write_text("Something else entirely.")
    with dashboard(**server.settings()) as url:
        again = requests.post(f"{url}/api/research/{failed.run_id}/again").json()["run_id"]
        view = ended(f"{url}/api/research/{again}")
    assert again != failed.run_id
    assert view["result"]["answer"] == "41"
    assert view["files"] == ["notes.txt"]
    assert view["limits"]["max_tokens"] == 90_000


def test_an_attachment_that_cannot_be_read_gives_a_warning(server, site):
    script_lookup(server, site)
    with dashboard(**server.settings()) as url:
        view = ended(start(url, uploads=[upload(url, "survey.pdf", b"%PDF-1.7\nnot really")]))
    [warning] = view["result"]["warnings"]
    assert "survey.pdf" in warning


def test_the_time_of_a_run_leaves_out_the_queue_and_the_pauses():
    log = [
        events.Notice(message="Queued", time=0),
        events.Observed(kind="date", key="", time=100),
        events.Notice(message="Working", time=107),
        events.RunResumed(settings={}, time=900),
        events.Notice(message="Working", time=903),
    ]
    assert seconds_worked(log) == 10


def test_refusals_are_in_plain_words(server):
    refusals = [
        ("research", {}, "The question is missing"),
        ("research", {"question": "x" * 20_001}, "The question is too long: it can have at most 20,000 characters"),
        ("research", {"question": "Why?", "max_cost": 0}, "The budget (max_cost) must be more than 0"),
        ("research", {"question": "Why?", "max_tokens": 1.5}, "The token limit (max_tokens) must be a whole number"),
        ("research", {"question": "Why?", "docs": "/"}, "This request takes no field called “docs”"),
        ("research", [], "The request's body must be a JSON object"),
        ("tables", {"topic": "Hills", "columns": ["Height", 2]}, "Entry 2 of the list of columns must be text"),
    ]
    with dashboard(**server.settings()) as url:
        for route, body, words in refusals:
            assert requests.post(f"{url}/api/{route}", json=body).json()["detail"] == words
        detail = requests.post(f"{url}/api/tables", json={"topic": "Hills", "columns": ["A", "A"]}).json()["detail"]
    assert detail.startswith("The list of columns cannot be used: ")


@pytest.mark.parametrize(
    ("question", "ending"),
    [
        ('What\'s "the" tower/height?\r\nSay.', "''Whats-the-tower-height-Say.md"),
        ("塔の高さ?", "''%E5%A1%94%E3%81%AE%E9%AB%98%E3%81%95.md"),
        ("tall " * 40, "''" + "-".join(["tall"] * 12) + ".md"),
    ],
)
def test_a_download_is_named_by_its_title(server, question, ending):
    server.script(writer="FINAL ANSWER: 41")
    result = odr.ask(question, **server.settings(effort="quick", web=False))
    with dashboard(**server.settings()) as url:
        response = requests.get(f"{url}/api/research/{result.run_id}/export")
    assert response.headers["Content-Disposition"].endswith(ending)
