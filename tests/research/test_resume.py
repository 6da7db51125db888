import json
import re
import shutil
import subprocess
import threading
from pathlib import Path

import pytest

import open_deep_research as odr
from tests.support import scenes
from tests.support.model_server import call, code, error
from tests.support.scenes import (
    FACT,
    PROJECT,
    QUESTION,
    final,
    odr_command,
    script_calls,
    script_code,
    script_lookup,
    script_survey,
)


def folder_of(result):
    return Path("output/runs", result.run_id)


def events_in(folder):
    return [json.loads(line) for line in (folder / "events.jsonl").read_text().splitlines()]


def prompts_seen(server):
    return {re.sub(r"call_\w+", "", prompt.text) for prompt in server.prompts}


def cut_short(result, events):
    """A copy of the run as a crash would have left it, in the middle of writing the next event."""
    copy = shutil.copytree(folder_of(result), Path("output/runs", f"cut-{events}"))
    lines = (copy / "events.jsonl").read_bytes().splitlines(keepends=True)
    (copy / "events.jsonl").write_bytes(b"".join(lines[:events]) + lines[events][:20])
    (copy / "result.json").unlink()
    return copy


def cut_before_last(result, role):
    events = events_in(folder_of(result))
    return cut_short(result, max(n for n, e in enumerate(events) if e["type"] == "model_called" and e["role"] == role))


def test_after_any_event_a_run_resumes_to_the_same_answer_and_repeats_no_call(server, site):
    script_survey(server, site)
    whole = odr.ask(QUESTION, **server.settings())
    events, prompts = events_in(folder_of(whole)), prompts_seen(server)
    assert (whole.answer, len(whole.citations)) == ("60", 3)
    for number in range(1, len(events)):
        calls, fetches = server.replies, len(site.requests)
        copy = cut_short(whole, number)
        resumed = odr.resume(copy.name)
        assert (resumed.answer, [c.quote for c in resumed.citations]) == ("60", [c.quote for c in whole.citations])
        assert server.replies - calls == sum(event["type"] == "model_called" for event in events[number:])
        assert len(site.requests) - fetches == sum(event.get("kind") == "open" for event in events[number:])
        assert resumed.usage.tokens == whole.usage.tokens
        assert [event["seq"] for event in events_in(copy)] == list(range(1, len(events_in(copy)) + 1))
    assert prompts_seen(server) == prompts


def test_a_killed_process_is_listed_resumed_shown_and_replayed(server, site):
    script_survey(server, site)
    reached, release = threading.Event(), threading.Event()

    def hold_last_step(prompt):
        if prompt.role == "manager" and prompt.turn == 2 and not release.is_set():
            reached.set()
            release.wait(120)
            return error(500, "Nobody is listening")
        return None

    server.before = hold_last_step
    with subprocess.Popen(odr_command("ask", QUESTION, "--quiet", *server.flags())) as process:
        assert reached.wait(120)
        [run] = json.loads(scenes.odr("runs", "list", "--json").stdout)
        refused = scenes.odr("runs", "resume", run["run_id"])
        process.kill()
    release.set()
    assert (run["status"], refused.returncode, "still going on" in refused.stderr) == ("running", 2, True)
    assert "interrupted" in scenes.odr("runs", "list").stdout
    assert "runs resume" in scenes.odr("runs", "replay", run["run_id"]).stderr
    resumed = json.loads(scenes.odr("runs", "resume", run["run_id"][-6:], "--json").stdout)
    assert (resumed["answer"], resumed["usage"]["model_calls"], server.replies) == ("60", 13, 13)
    shown = scenes.odr("runs", "show", run["run_id"]).stdout
    assert "manager (12 model calls" in shown
    assert "└─ researcher 3 (3 model calls" in shown
    assert "2. find_on_page_ctrl_f('rises')" in shown
    rows = [json.loads(line) for line in scenes.odr("runs", "export").stdout.splitlines()]
    assert {row["role"] for row in rows} == {"manager", "researcher", "writer"}


def test_a_replay_needs_no_network_key_or_original_file_and_changes_nothing(server, site, tmp_path, monkeypatch):
    def double(number: int) -> int:
        """Doubles.

        Args:
            number: Any.
        """
        return number * 2

    script_lookup(server, site)
    (file := tmp_path / "n.txt").write_text("21")
    steps = [
        "search_agent('Go')\nn = double(int(open('n.txt').read()))",
        "import time\nprint(time.time())",
        "final_answer(n)",
    ]
    server.script(manager=list(map(code, steps)))
    result = odr.ask(QUESTION, file=file, tools=[double], max_tokens=90_000, **server.settings("anthropic"))
    before = {path: path.read_bytes() for path in folder_of(result).rglob("*") if path.is_file()}
    file.unlink()
    server.requests.clear()
    site.requests.clear()
    replayed = json.loads(scenes.odr("runs", "replay", folder_of(result), "--json").stdout)
    replayed["usage"]["seconds"] = result.usage.seconds
    assert replayed == result.model_dump()
    assert server.requests == site.requests == []
    assert before == {path: path.read_bytes() for path in folder_of(result).rglob("*") if path.is_file()}


def test_a_keyless_run_replays(tmp_path):
    docs = shutil.copytree(PROJECT / "data/sample", tmp_path / "docs")
    result = odr.ask(QUESTION, docs=docs)
    shutil.rmtree(docs)
    replayed = odr.replay(result.run_id)
    assert (replayed.answer, replayed.citations, replayed.warnings) == (result.answer, result.citations, [])


def test_failures_and_limits_replay_as_they_happened(server, site, quick_retries):
    script_survey(server, site)
    server.before = lambda prompt: prompt.task.startswith("east") and error(500, "Oops")
    result = odr.ask(QUESTION, max_tokens=22_000, **server.settings())
    replayed = odr.replay(result.run_id)
    assert len(result.warnings) > 1
    assert (replayed.status, replayed.answer, set(replayed.warnings)) == (
        result.status,
        result.answer,
        set(result.warnings),
    )


def test_a_step_that_was_killed_is_not_run_again_nor_its_research_paid_for_twice(server, site):
    script_lookup(server, site)
    steps = [
        "kept = 1",
        "search_agent('Go')\nimport os\nos._exit(3)",
        "search_agent('Again')",
        "final_answer(str('kept' in dir()))",
    ]
    server.script(
        manager=lambda prompt: code(steps[prompt.turn]),
        writer=lambda p: f"FINAL ANSWER: {'Conclusion: False' in p.last}",
    )
    result = odr.ask(QUESTION, **server.settings())
    calls = server.replies
    assert odr.resume(cut_before_last(result, "manager")).answer == result.answer == "True"
    assert server.replies - calls == 2


def test_code_that_takes_another_way_goes_on_live_with_a_warning(server, site):
    script_lookup(server, site)
    steps = ["import uuid\nsearch_agent(uuid.uuid4().hex)", "print(2)", "final_answer(41)"]
    server.script(manager=lambda prompt: code(steps[prompt.turn]))
    result = odr.ask(QUESTION, **server.settings())
    assert odr.replay(result.run_id).citations == result.citations
    copy = cut_before_last(result, "manager")
    calls = server.replies
    resumed = odr.resume(copy)
    assert (resumed.answer, server.replies - calls) == ("41", 5)
    assert "another way" in resumed.warnings[0]


def test_resuming_a_finished_run_costs_nothing(server):
    script_code(server)
    result = odr.ask(QUESTION, **server.settings(web=False))
    assert odr.resume(result.run_id) == result
    assert server.replies == 2


def test_a_run_of_a_newer_format_is_refused(server):
    script_code(server)
    log = folder_of(odr.ask(QUESTION, **server.settings())) / "events.jsonl"
    log.write_text(log.read_text().replace('"format_version": 1', '"format_version": 99'))
    with pytest.raises(odr.SetupError, match="newer release"):
        odr.replay(log.parent)


def test_a_follow_up_has_the_earlier_models_answer_sources_and_files(server, site, tmp_path):
    url = script_lookup(server, site)
    (file := tmp_path / "n.txt").write_text("attached words")
    first = odr.ask(QUESTION, file=file, **server.settings())
    file.unlink()
    server.prompts.clear()
    script_calls(server, [call("search_sources", query="ships"), call("visit_page", url=url)])
    server.script(
        manager=[code("print(search_agent('Go'), open('n.txt').read())"), code("final_answer(1)")], writer=final
    )
    second = odr.ask("And in feet?", follows=first.run_id)
    assert f"Question: {QUESTION}\nAnswer: 41" in server.prompts[0].task
    assert "Ships pass" in server.seen_by("researcher")[1].texts[-2]
    assert "attached words" in server.seen_by("manager")[1].last
    assert (second.citations[0].url, len(site.requests)) == (url, 1)
    shutil.rmtree(folder_of(first))
    assert odr.replay(second.run_id).citations == second.citations


def test_one_agent_can_do_it_all(server, site):
    url = script_lookup(server, site)
    server.script(
        researcher=[
            [call("run_python", code="x = 40"), call("visit_page", url=url), call("run_python", code="print(x + 1)")],
            scenes.report,
        ]
    )
    result = odr.ask(QUESTION, solo=True, **server.settings())
    assert [prompt.role for prompt in server.prompts] == ["researcher", "researcher", "writer"]
    assert server.prompts[1].last.startswith("41\n")
    assert FACT in result.citations[0].quote
    assert odr.replay(result.run_id).warnings == []


@pytest.mark.parametrize(("effort", "plans"), [("standard", 0), ("deep", 2)])
def test_deep_research_replans_after_a_dead_end(server, effort, plans):
    script_calls(server)
    server.script(other="Try the harbour board's archive.")
    assert odr.ask(QUESTION, effort=effort, **server.settings()).answer == "done"
    assert server.seen_by("manager")[-1].text.count("harbour board") == len(server.seen_by("other")) == plans
