import json
import threading
import time
from pathlib import Path

import pytest
import requests

import open_deep_research as odr
from open_deep_research import Settings
from open_deep_research.core import events
from open_deep_research.core.evidence import Document, Source
from open_deep_research.core.result import Citation, Claim, Result
from open_deep_research.exports.files import FORMATS
from open_deep_research.runs.folder import RunFolder
from open_deep_research.runs.log import EventLog
from tests.support.dashboard import dashboard
from tests.support.model_server import error
from tests.support.scenes import FACT, QUESTION, script_code, script_lookup


def messages(response):
    """Each server-sent message as its fields, with `data` decoded. A comment's field is the empty name."""
    assert response.headers["Content-Type"].startswith("text/event-stream")
    fields = {}
    for line in response.iter_lines(chunk_size=None):
        if line:
            name, _, value = line.decode().partition(": ")
            fields[name] = json.loads(value) if name == "data" else value
        elif fields:
            yield fields
            fields = {}


def listen(run, **options):
    return messages(requests.get(f"{run}/stream", stream=True, timeout=60, **options))


def logged(stream):
    return [message["data"] for message in stream if "id" in message]


def ended(run):
    *_, last = listen(run)
    view = requests.get(run).json()
    assert last == {"event": "end", "data": {"state": view["state"]}}
    return view


def start(url, **request):
    response = requests.post(f"{url}/api/research", json={"question": QUESTION, **request})
    assert response.status_code == 202, response.text
    return f"{url}/api/research/{response.json()['run_id']}"


def stored_run(question="Why?", **opening):
    folder = RunFolder.create(Settings().storage)
    log = EventLog(folder.events)
    log.append(events.RunStarted(version="0", run_id=folder.id, kind="ask", question=question, settings={}, **opening))
    return folder, log


class Gate:
    """Holds back the model's replies to one role."""

    def __init__(self, server, role):
        self.reached, self.opened, self._role = threading.Event(), threading.Event(), role
        server.before = self

    def __call__(self, prompt):
        if prompt.role == self._role:
            self.reached.set()
            self.opened.wait(60)


def test_a_question_is_streamed_answered_cited_exported_and_followed_up(server, site):
    page = script_lookup(server, site)
    with dashboard(**server.settings()) as url:
        response = requests.post(f"{url}/api/research/stream", json={"question": QUESTION}, stream=True)
        run_id, seen = response.headers["X-Run-Id"], logged(messages(response))
        run = f"{url}/api/research/{run_id}"
        last = {event["type"]: event for event in seen}
        assert (seen[0]["question"], seen[-1]["type"], seen[-1]["answer"]) == (QUESTION, "run_ended", "41")
        assert (last["source_stored"]["url"], last["source_stored"]["host"]) == (page, "127.0.0.1")
        assert last["source_stored"]["quality"]["score"] == 0.45
        assert {"url": page} in [event.get("arguments") for event in seen]
        assert last["code_output"]["value"].startswith("41")
        assert sum(e["usage"]["input_tokens"] for e in seen if e["type"] == "model_called") == server.input_tokens
        assert "You lead" not in json.dumps(seen) and server.url not in json.dumps(seen)

        view = ended(run)
        assert (view["state"], view["result"]["answer"], view["can_resume"]) == ("answered", "41", False)
        assert 'data-citation="1"' in view["html"]
        assert FACT in requests.get(f"{run}/citations/1").json()["quote"]
        assert requests.get(f"{run}/citations/0").status_code == 404
        for format, media_type in FORMATS.items():
            download = requests.get(f"{run}/export", params={"format": format})
            assert download.ok and download.content and download.headers["Content-Type"].startswith(media_type)
        for action in ("cancel", "resume"):
            assert requests.post(f"{run}/{action}").status_code == 409
        metrics = requests.get(f"{url}/metrics").text
        assert 'odr_runs_ended_total{state="answered"} 1.0' in metrics
        assert f'odr_tokens_total{{kind="input"}} {server.input_tokens}.0' in metrics

        script_code(server)
        assert ended(start(url, question="And in feet?", follows=run_id))["follows"] == run_id
        assert FACT in server.seen_by("manager")[-1].text


def test_runs_queue_can_be_cancelled_and_resume_after_a_restart(server, site):
    script_lookup(server, site)
    gate = Gate(server, "writer")
    with dashboard(concurrency=1, **server.settings()) as url:
        first, second, third = (start(url) for _ in range(3))
        assert gate.reached.wait(60)
        assert [requests.get(run).json()["state"] for run in (first, second, third)] == ["running", "queued", "queued"]
        assert requests.post(f"{first}/resume").status_code == 409
        assert requests.post(f"{second}/cancel").status_code == 202
        assert ended(second)["state"] == "interrupted"
        assert requests.get(third).json()["state"] == "queued"
        watching = listen(first)
        assert next(watching) == {"event": "state", "data": {"state": "running"}}
    before = logged(watching)
    gate.opened.set()
    with dashboard(max_tokens=900_000, **server.settings()) as again:
        assert [row["state"] for row in requests.get(f"{again}/api/history").json()["runs"]] == ["interrupted"] * 3
        first, third = (run.replace(url, again) for run in (first, third))
        paid = len(server.seen_by("researcher"))
        assert requests.post(f"{first}/resume").status_code == 202
        after = logged(listen(first, headers={"Last-Event-ID": str(before[-1]["seq"])}))
        assert before + after == logged(listen(first))
        assert (after[-1]["answer"], len(server.seen_by("researcher"))) == ("41", paid)
        assert requests.post(f"{third}/resume").status_code == 202
        view = ended(third)
        assert (view["state"], view["limits"]["max_tokens"]) == ("answered", 900_000)


def test_time_in_the_queue_does_not_count_and_a_cancelled_run_makes_room(server):
    script_code(server)
    gate = Gate(server, "manager")
    with dashboard(concurrency=1, **server.settings()) as url:
        first, second = start(url), start(url)
        assert gate.reached.wait(60)
        time.sleep(0.5)
        server.before, released = lambda prompt: None, time.monotonic()
        requests.post(f"{first}/cancel")
        assert ended(second)["result"]["usage"]["seconds"] <= time.monotonic() - released
        assert ended(first)["can_resume"]
    gate.opened.set()


def test_a_refused_key_fails_the_run_with_its_reason(server):
    server.script(manager=error(401, "Bad key"))
    with dashboard(**server.settings()) as url:
        view = ended(start(url))
        assert (view["state"], view["can_resume"], view["html"]) == ("failed", True, None)
        assert "key" in view["error"]


def test_another_process_run_is_followed_live_through_torn_lines(monkeypatch):
    monkeypatch.setattr("open_deep_research.server.feeds.HEARTBEAT_SECONDS", 0.05)
    folder, log = stored_run()
    lock = folder.lock()
    with dashboard() as url:
        run = f"{url}/api/research/{folder.id}"
        streams = [listen(run) for _ in range(3)]
        for stream in streams:
            assert next(message for message in stream if "id" in message)["id"] == "1"
            assert next(stream) == {"": "heartbeat"}
        assert (requests.get(run).json()["state"], requests.post(f"{run}/cancel").status_code) == ("running", 409)
        log.append(events.Observed(key="a", kind="brief", value={"title": "T", "assumptions": [], "subtopics": []}))
        log.append(events.Observed(key="b", kind="search", value="bulky"))
        with folder.events.open("ab", buffering=0) as file:
            file.write(b'{"seq": 4, "type": "notice", "mes')
            assert next(message for message in streams[0] if "id" in message)["data"]["type"] == "brief"
            file.write(b'sage": "one\\n\\nid: 9"}\n{"seq": 5, "ty')
        lock.release()
        assert [event["message"] for event in logged(streams[0])] == ["one\n\nid: 9"]
        assert [[event["seq"] for event in logged(stream)] for stream in streams[1:]] == [[2, 4]] * 2
        assert [event["seq"] for event in logged(listen(run, params={"after": 2}))] == [4]
        assert ended(run)["state"] == "interrupted"


def test_a_citation_comes_split_bounded_and_with_its_verdict(monkeypatch):
    folder, _ = stored_run()
    before, secret = "🙂" * 30_000, "hunter2-hunter2"
    source = Source("https://example.org/a", Document(f"{before}It is so. {secret} end", "<script>"))
    folder.save_source(source)
    span = {"source_id": source.id, "start": len(before), "end": len(before) + 9, "quote": "It is so."}
    citation = Citation(url=source.url, title="", locator="", retrieved_at="", **span)
    claims = [Claim(text="So.", status="disputed", reason="No.", citations=numbers) for numbers in ([1], [])]
    explanation = "<img src=x onerror=alert(1)> ![a](https://example.org/a.png) [b](javascript:alert(1)) [1]"
    folder.save_result(Result(status="answered", explanation=explanation, citations=[citation], claims=claims))
    monkeypatch.setenv("SOME_API_KEY", secret)
    with dashboard() as url:
        run = f"{url}/api/research/{folder.id}"
        view = requests.get(f"{run}/citations/1").json()
        assert (view["before"], view["quote"], view["after"]) == ("🙂" * 20_000, "It is so.", " REDACTED end")
        assert (view["omitted_before"], [claim["status"] for claim in view["claims"]]) == (10_000, ["disputed"])
        assert "hunter" not in requests.get(f"{run}/sources/{source.id}", params={"start": len(before) + 17}).text
        html = requests.get(run).json()["html"]
        assert "<img" not in html and 'href="javascript' not in html


def test_an_upload_is_attached_under_a_plain_name(server):
    script_code(server, "print(open('cat é.txt').read())")
    with dashboard(**server.settings()) as url:
        upload = requests.post(f"{url}/api/uploads", files={"file": ("../../cat é.txt", b"Biscuit")}).json()
        run = start(url, uploads=[upload["upload_id"]])
        assert ended(run)["files"] == ["cat é.txt"]
        assert "Biscuit" in next(event["output"] for event in logged(listen(run)) if event["type"] == "code_output")
        assert requests.post(f"{url}/api/research", json={"question": "?", "uploads": ["0" * 32]}).status_code == 404


def test_history_is_paged_and_survives_unreadable_folders():
    ids = sorted((stored_run(f"Question {number}")[0].id for number in range(4)), reverse=True)
    newer, _ = stored_run(format_version=99)
    with dashboard() as url:
        rows, page = [], {"next": ""}
        while page["next"] is not None:
            page = requests.get(f"{url}/api/history", params={"limit": 2, "before": page["next"]}).json()
            rows += page["runs"]
        assert [row["run_id"] for row in rows if row["state"] == "interrupted"] == ids
        assert (page["total"], [row["run_id"] for row in rows if row["state"] == "unreadable"]) == (5, [newer.id])
        assert "newer release" in requests.get(f"{url}/api/research/{newer.id}/stream").json()["detail"]


def test_a_batch_leads_from_a_wrong_answer_to_its_run():
    folder, _ = stored_run()
    rows = [
        {"task_id": "a", "question": "Q\ud800", "prediction": "1", "true_answer": "2", "run_id": folder.id},
        {"task_id": "b", "question": "R", "prediction": "2", "true_answer": "2", "run_id": "gone"},
    ]
    Path("output/validation").mkdir()
    Path("output/validation/mine.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    Path("output/validation/other.jsonl").write_text("not JSON\n")
    with dashboard() as url:
        listed = {batch["name"]: batch for batch in requests.get(f"{url}/api/batches").json()}
        assert (set(listed), listed["mine"]["score"]["accuracy"]) == ({"mine", "other"}, 0.5)
        assert "not JSON" in listed["other"]["error"]
        rows = requests.get(f"{url}/api/batches/{listed['mine']['batch_id']}").json()["rows"]
        assert [(row["outcome"], row["run_id"]) for row in rows] == [("wrong_answer", folder.id), ("correct", None)]


@pytest.fixture
def keywords_only(monkeypatch):
    monkeypatch.setattr("open_deep_research.library.store.embedder_for", lambda settings: None)


def test_the_library_is_searched_drawn_and_suggests_questions(keywords_only):
    fact = "Marrow Point was built by Ada Quill."
    note = odr.Library().add(fact, topics="lights", sources={"url": "https://example.org/", "quote": fact})
    odr.Library().add("Bread costs two coins.", topics="food", confidence="disputed")
    with dashboard() as url:

        def get(path, **params):
            return requests.get(f"{url}/api/{path}", params).json()

        [found] = get("library/search", q="Quill")
        assert found == get(f"library/notes/{note.id}") and found["sources"][0]["quote"] == fact
        assert (len(get("library/search")), get("library/search", topic="lights")) == (2, [found])
        assert get("library/topics") == [{"name": "food", "notes": 1}, {"name": "lights", "notes": 1}]
        graph = get("library/graph")
        assert {node["label"] for node in graph["nodes"]} == {"Marrow Point", "Ada Quill"}
        assert graph["edges"][0]["passages"][0]["note_id"] == note.id
        assert "Bread costs" in get("suggestions")[0]["question"]
        assert requests.get(f"{url}/api/library/notes/none").status_code == 404


def test_a_question_takes_a_schema(server, site):
    script_lookup(server, site)
    server.script(form='{"metres": 41}', check="1: supported")
    with dashboard(**server.settings()) as url:
        result = ended(start(url, schema={"properties": {"metres": {"type": "integer"}}}))["result"]
        assert (result["data"], result["fields"]["/metres"]["status"]) == ({"metres": 41}, "supported")
        assert requests.post(f"{url}/api/research", json={"question": "Why?", "schema": {"type": 5}}).status_code == 400


def test_a_downloaded_json_export_names_no_folder(server, tmp_path):
    (docs := tmp_path / "private-folder").mkdir()
    (docs / "log.txt").write_text(FACT)
    server.script(writer=lambda prompt: f"{FACT} [@{prompt.last.partition('[@')[2][:7]}]\nFINAL ANSWER: 41")
    with dashboard(**server.settings(docs=docs, rerank=False, effort="quick")) as url:
        run = f"{url}/api/research/{requests.post(f'{url}/api/research', json={'question': QUESTION}).json()['run_id']}"
        ended(run)
        download = requests.get(f"{run}/export", params={"format": "json"})
    assert [citation["url"] for citation in download.json()["citations"]] == ["log.txt"]
    assert "private-folder" not in download.text
