"""Running, stopped and compared batches, through the API and in Chromium."""

import json
import subprocess
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
import requests
from playwright.sync_api import expect

from open_deep_research.cli.main import main
from open_deep_research.evals.ledger import Ledger
from tests.server.test_page import MARKUP, browser, serving, tab  # noqa: F401
from tests.support.batches import RESULTS, number_in, script_sums, write_questions
from tests.support.dashboard import dashboard
from tests.support.scenes import odr_command


@contextmanager
def batch_in_another_process(server):
    command = odr_command("batch", "sums.jsonl", "--concurrency", 1, *server.flags())
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


def write_batch(name, answers, left=(), **changes):
    """Task n is at level n % 2 + 1, and its true answer is "yes"."""
    path = Path(f"output/batch/{name}.jsonl")
    path.parent.mkdir(parents=True, exist_ok=True)
    rows = [
        {"task_id": f"t{n}", "question": f"Q{n}?", "task": n % 2 + 1, "prediction": answer, "true_answer": "yes"}
        for n, answer in enumerate(answers)
    ]
    path.write_text("".join(json.dumps(row | changes.get(row["task_id"], {})) + "\n" for row in rows))
    path.with_suffix(".manifest.json").write_text(json.dumps({"task_ids": [row["task_id"] for row in rows] + [*left]}))
    return path


def listed(url):
    return {batch["name"]: batch for batch in requests.get(f"{url}/api/batches").json()}


def test_a_batch_shows_live_then_stopped_then_finished(tab, server, capsys):  # noqa: F811
    script_sums(server)
    write_questions(4, t1={"answer": "3"})
    gates = [threading.Event() for _ in range(4)]
    server.before = lambda prompt: gates[number_in(prompt)].wait(120) and None
    stats, progress = tab.locator(".stats dd"), tab.locator(".batch-progress")
    with serving(tab) as url:
        tab.goto(f"{url}/#/batches")
        expect(tab.get_by_text("No batches yet")).to_be_visible()
        with batch_in_another_process(server):
            expect(tab.locator(".entry")).to_contain_text("Running0 of 4 questions done")
            tab.get_by_role("link", name="sums").click()
            gates[0].set()
            expect(progress).to_have_text("Running1 of 4 questions done")
            expect(stats.first).to_have_text("100%")
            expect(tab.locator(".entry .badge")).to_have_text(["Running", "Correct", "Waiting", "Waiting"])
            expect(tab.locator(".entry a").first).to_have_text("What is twice #1#?")
            expect(tab.locator(".notice")).to_have_count(0)
            assert main(["score", str(RESULTS)]) == 0
            assert "still running" in "".join(capsys.readouterr())

            tab.get_by_label("Correct 1").check()
            tab.get_by_role("link", name="twice #0#").focus()
            gates[1].set()
            expect(stats.first).to_have_text("50%")
            expect(tab.get_by_role("link", name="twice #0#")).to_be_focused()
            expect(tab.locator(".entry")).to_have_count(1)
        expect(progress).to_have_text("Stopped2 of 4 questions done")
        expect(tab.locator(".notice")).to_contain_text("Counting those as wrong, its accuracy is 25%")
        tab.get_by_label("Not done 2").check()
        expect(tab.locator(".entry .badge")).to_have_text(["Not done", "Not done"])

        for gate in gates:
            gate.set()
        assert main(["batch", "sums.jsonl", *server.flags()]) == 0
        expect(stats.first).to_have_text("75%")
        expect(progress).to_have_count(0)


@pytest.mark.parametrize("width", [1400, 390])
def test_two_batches_are_compared_by_level_and_by_question(tab, width):  # noqa: F811
    write_batch("old", ["yes", "yes", "no", MARKUP, "no", "no", "yes", "yes"])
    write_batch("new", ["yes", "no", "yes", "yes", "yes", "no", "no"], left=["t7"], t6={"question": "Another?"})
    tab.set_viewport_size({"width": width, "height": 900})
    with serving(tab) as url:
        tab.goto(f"{url}/#/batches")
        tab.get_by_role("link", name="old").click()
        tab.get_by_text("Compare with").click()
        tab.get_by_role("link", name="new").click()
        expect(tab.locator("tbody tr")).to_have_text(
            ["All33% 2 of 667% 4 of 6+33", "Level 133% 1 of 3100% 3 of 3+67", "Level 233% 1 of 333% 1 of 30"]
        )
        expect(tab.locator(".notice")).to_contain_text("Only old got 1 right, and only new got 3")
        expect(tab.locator(".entry .title")).to_have_text(["Q1?", "Q2?", "Q3?", "Q4?"])
        expect(tab.locator(".entry").nth(2)).to_contain_text(MARKUP)
        assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth")
        tab.get_by_label("Not compared 2").check()
        tab.reload()
        expect(tab.locator(".attempt:last-child")).to_contain_text(["Was asked: Another?", "Not done"])
        tab.get_by_role("link", name="Swap sides").click()
        expect(tab.locator(".change").first).to_have_text("−33")


def test_the_api_scores_a_running_batch_on_what_is_done():
    path = write_batch("half", ["yes"], left=["t1"])
    write_batch("keyless", ["yes"], left=["t1"], t0={"true_answer": "?"})
    with dashboard() as url:
        with Ledger(path), Ledger(path.with_name("starting.jsonl")):
            running = listed(url)
        stopped = listed(url)
    assert (running["half"]["state"], running["half"]["score"]["accuracy"]) == ("running", 1)
    assert (running["starting"]["state"], running["starting"]["error"]) == ("running", None)
    assert (stopped["half"]["state"], stopped["half"]["score"]["accuracy"]) == ("stopped", 0.5)
    assert stopped["half"]["so_far"]["accuracy"] == 1
    assert (stopped["keyless"]["state"], stopped["keyless"]["done"]) == ("stopped", 1)


def test_a_comparison_agrees_with_the_command_and_refuses_what_it_cannot_read(capsys):
    paths = [write_batch("a", ["yes"] * 7 + ["no"]), write_batch("b", ["no"] * 7 + ["yes"])]
    write_batch("apart", ["yes"], t0={"task_id": "other"})
    Path("output/batch/broken.jsonl").write_text("not JSON\n")
    main(["score", *map(str, paths), "--json"])
    [expected] = json.loads(capsys.readouterr().out)["comparisons"]
    with dashboard() as url:
        ids = {name: batch["batch_id"] for name, batch in listed(url).items()} | {"gone": "0"}
        found = {name: requests.get(f"{url}/api/batches/{ids['a']}/compare/{ids[name]}") for name in ids}
    overall = found["b"].json()["overall"]
    assert (overall["only_first"], overall["only_second"], overall["p_value"]) == (7, 1, expected["p_value"])
    assert {row["right"] for row in found["apart"].json()["rows"]} == {None}
    assert (found["broken"].status_code, found["gone"].status_code) == (400, 404)
    assert "not JSON" in found["broken"].json()["detail"]
