"""What the roles mean inside one group, beyond who may call which route."""

import json
import shutil
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest
from fastapi import APIRouter

from open_deep_research.accounts.principal import ADMIN
from open_deep_research.core.settings import Settings
from open_deep_research.deletion.runs import delete_runs
from open_deep_research.library.store import NoteStore
from open_deep_research.server import file_routes
from open_deep_research.server.app import create_app
from open_deep_research.server.rights import PUBLIC
from tests.server.test_steering import Hold
from tests.support.batches import wait_until
from tests.support.dashboard import dashboard
from tests.support.members import Member, store_report
from tests.support.organisation import Organisation
from tests.support.reports import TOPIC, TOWERS, script_report
from tests.support.scenes import PROJECT, script_code

FIRST_FORMAT = PROJECT / "tests/formats/1"


@pytest.fixture(autouse=True)
def no_embeddings(monkeypatch):
    monkeypatch.setenv("ODR_EMBEDDING_MODEL", "none")


@pytest.fixture
def lab(server):
    script_code(server)
    with Organisation() as organisation, dashboard(models=["openai/other"], **server.settings()) as url:
        organisation.group("lab", allow_host=["127.0.0.1"])
        people = {role: organisation.user(role, "lab", role) for role in ("owner", "researcher", "requester")}
        members = {role: Member(url, person) for role, person in people.items()}
        yield SimpleNamespace(organisation=organisation, url=url, **members)


@pytest.mark.parametrize("declared", [[], [PUBLIC]])
def test_a_route_that_declares_no_right_keeps_the_server_from_starting(monkeypatch, declared):
    router = APIRouter(dependencies=declared)
    router.get("/api/forgotten")(lambda: "secret")
    monkeypatch.setattr(file_routes, "router", router)
    with pytest.raises(RuntimeError, match="/api/forgotten must declare"):
        create_app(Settings())


def test_a_requester_finds_no_trace_of_what_others_built_on_their_run(lab):
    own = store_report(lab.organisation, "lab", lab.requester.person)
    again = store_report(lab.organisation, "lab", lab.requester.person, follows=own.id)
    others = store_report(lab.organisation, "lab", lab.researcher.person, "Quokka towers", follows=own.id)
    rows = lab.researcher.json("/api/history")["runs"]
    assert {row["author"]: row["can_change"] for row in rows} == {"requester": False, "researcher": True}
    assert lab.requester.json("/api/history", q="towers")["total"] == 2
    assert [row["run_id"] for row in lab.requester.json(f"/api/research/{own.id}/thread")["follow_ups"]] == [again.id]
    deleted = lab.requester.delete(f"/api/research/{own.id}?with_follow_ups=true")
    assert set(deleted.json()["runs"]) == {own.id, again.id}
    assert "Quokka" not in deleted.text
    assert others.id not in deleted.text
    assert [row["run_id"] for row in lab.owner.json("/api/history")["runs"]] == [others.id]


def test_deleting_a_groups_run_with_another_home_says_that_its_notes_stay(lab):
    run, own = store_report(lab.organisation, "lab"), lab.organisation.workspace("lab").settings
    NoteStore(settings=own).add("A note.", run=run.id)
    assert delete_runs(own, [run.id], dry_run=True).stays == []
    [line] = delete_runs(Settings(output_dir=own.output_dir), [run.id], dry_run=True).stays
    assert "ODR_HOME" in line


def test_a_requesters_runs_neither_read_nor_write_the_library(lab, server, site):
    script_report(server, site, ["north"])
    library = NoteStore(settings=lab.organisation.workspace("lab").settings)
    assert lab.researcher.ask(TOPIC, report=True)["state"] == "answered"
    notes = {note.id for note in library.notes()}
    script_report(server, site, ["south"])

    def prompts_for(member):
        server.prompts.clear()
        assert member.ask(TOPIC, report=True)["state"] == "answered"
        return "".join(prompt.text for prompt in server.prompts)

    assert TOWERS["north"][:-1] not in prompts_for(lab.requester)
    assert {note.id for note in library.notes()} == notes
    assert TOWERS["north"][:-1] in prompts_for(lab.researcher)


def test_a_groups_models_and_efforts_hold_at_once_at_every_door(lab):
    earlier = lab.researcher.ask("Why?")["run_id"]
    lab.organisation.group("lab", models=["openai/other"], efforts=["quick"])
    config = lab.researcher.json("/api/config")
    assert [(each["id"], each["efforts"]) for each in config["models"]] == [("openai/other", ["quick"])]
    assert [each["id"] for each in lab.researcher.json("/v1/models")["data"]] == ["odr-quick", "odr-report"]
    assert lab.researcher.post("/api/research", json={"question": "Why?", "effort": "deep"}).status_code == 403
    repeated = lab.researcher.post(f"/api/research/{earlier}/again").json()["run_id"]
    for run in (lab.researcher.json(f"/api/research/{repeated}"), lab.researcher.ask("And?", follows=earlier)):
        assert (run["model"], run["effort"]) == ("openai/other", "quick")


def test_each_groups_key_goes_only_with_its_own_runs(lab, server):
    keys = {name: f"sk-{name}-0123456789abcdefghij" for name in ("lab", "shop")}
    for name, key in keys.items():
        lab.organisation.accounts.policies.set_key(ADMIN, lab.organisation.group(name), "OPENAI_API_KEY", key)
    for name in ("lab", "shop", "default", "lab"):
        server.prompts.clear()
        Member(lab.url, lab.organisation.user(f"in {name}", name)).ask("Why?")
        sent = {prompt.headers["authorization"] for prompt in server.prompts}
        assert sent == {f"Bearer {keys.get(name, 'unused')}"}


def test_metrics_and_training_rows_cover_only_what_the_caller_owns(lab):
    run_id = lab.requester.ask("Why?")["run_id"]
    shop, root = (Member(lab.url, lab.organisation.user(name, name, "owner")) for name in ("shop", "default"))
    counted = 'odr_runs_ended_total{state="answered"} 1.0'
    wait_until(lambda: counted in lab.owner.get("/metrics").text)
    assert counted in root.get("/metrics").text
    assert counted not in shop.get("/metrics").text
    rows = [json.loads(line) for line in lab.owner.get("/api/training-rows").text.splitlines()]
    assert {row["run_id"] for row in rows} == {run_id}
    assert shop.get("/api/training-rows").text == ""


@pytest.mark.parametrize("from_another_process", [False, True])
def test_losing_access_ends_an_open_stream_and_a_waiting_chat(lab, server, monkeypatch, from_another_process):
    monkeypatch.setattr("open_deep_research.server.callers.RECHECK_SECONDS", 0.1 if from_another_process else 600)
    server.before = hold = Hold(lambda prompt: True)
    replies, chat = [], {"model": "odr-standard", "messages": [{"role": "user", "content": "Why?"}]}
    chatting = threading.Thread(target=lambda: replies.append(lab.requester.post("/v1/chat/completions", json=chat)))
    chatting.start()
    try:
        assert hold.reached.wait(60)
        [run] = lab.owner.json("/api/history")["runs"]
        stream = Member(lab.url, lab.requester.person).get(f"/api/research/{run['run_id']}/stream", stream=True)
        group, user = lab.organisation.group("lab"), lab.requester.person.id
        if from_another_process:
            lab.organisation.accounts.members.remove(ADMIN, group, user)
        else:
            assert lab.owner.delete(f"/api/groups/{group}/members/{user}").ok
        chatting.join(30)
        assert replies[0].status_code == 401
        assert stream.text.startswith("event: state")
        wait_until(lambda: lab.owner.json("/api/history")["runs"][0]["state"] == "interrupted")
    finally:
        hold.released.set()


@pytest.mark.parametrize("docs", [".", "output", "output/groups", "home", "home/library/notes"])
def test_documents_that_hold_the_servers_own_data_are_refused_once_there_are_users(server, docs):
    Path(docs).mkdir(parents=True, exist_ok=True)
    with Organisation() as organisation, dashboard(docs=docs, **server.settings()) as url:
        assert Member(url).json("/api/config")["models"][0]["ready"]
        ada = Member(url, organisation.user("ada"))
        assert "overlap" in ada.json("/api/config")["models"][0]["problem"]
        assert "overlap" in ada.post("/api/research", json={"question": "Why?"}).json()["detail"]
        if docs == ".":
            private = store_report(organisation, "lab").path / "result.json"
            [refused] = ada.call_tools(("read", {"address": str(private)}))
            assert "overlap" in refused.content[0].text
            source = {"url": private.as_uri(), "quote": "x", "retrieved_at": "2026-01-02T00:00:00Z"}
            note = NoteStore().add("A note that names a file.", sources=[source])
            assert ada.json(f"/api/library/notes/{note.id}/sources/1")["origin"] == "note"


def test_what_the_first_release_stored_opens_whole_as_the_default_group():
    stored = json.loads((FIRST_FORMAT / "report-run/result.json").read_text())
    run = f"/api/research/{stored['run_id']}"
    shutil.copytree(FIRST_FORMAT / "report-run", Path("output/runs", stored["run_id"]))
    shutil.copytree(FIRST_FORMAT / "batch", "output/batch")
    shutil.copytree(FIRST_FORMAT / "home", "home")
    files = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    token = SimpleNamespace(headers={"Authorization": "Bearer the-token-of-before"})
    with Organisation() as organisation, dashboard(token="the-token-of-before", web=False) as url:
        stranger = Member(url, organisation.user("sam", "lab", "owner"))
        for member in (Member(url, token), Member(url, organisation.user("ada"))):
            assert [row["run_id"] for row in member.json("/api/history")["runs"]] == [stored["run_id"]]
            result = member.json(run)["result"]
            assert (result["answer"], result["usage"]) == (stored["answer"], stored["usage"])
            for number, citation in enumerate(stored["citations"], 1):
                assert member.json(f"{run}/citations/{number}")["quote"] == citation["quote"]
            assert '"run_ended"' in member.get(f"{run}/stream").text
            assert member.json("/api/library") == {"notes": 4, "skipped": []}
            assert [batch["score"]["accuracy"] for batch in member.json("/api/batches")] == [0.5]
            assert (
                stored["citations"][0]["quote"]
                in Member(url).get(member.publish(stored["run_id"], "link")["link"]).text
            )
        assert stranger.get(run).status_code == 404
        assert stranger.json("/api/library")["notes"] == 0
        assert stranger.json("/api/batches") == []
    assert {path: path.read_bytes() for path in files} == files
