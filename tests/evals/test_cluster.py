import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from open_deep_research.cli.main import main
from tests.support.batches import (
    CALLS,
    RESULTS,
    assert_all_right,
    lines,
    number_in,
    script_sums,
    wait_until,
    write_questions,
)
from tests.support.cluster import cluster
from tests.support.scenes import odr_command


@pytest.fixture
def workers(tmp_path):
    with cluster(tmp_path) as started:
        yield started


def test_a_batch_outlives_a_worker_a_stop_and_its_driver(workers, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "key-of-the-driver")
    # The workers have no address for the search service that comes with `server`.
    monkeypatch.delenv("ODR_SEARCH")
    Path("notes.txt").write_text("The tide turns at noon.")
    write_questions(8, t1={"file": "notes.txt"}, t7={"file": "notes.txt"})
    script_sums(server)
    command = ["batch", "sums.jsonl", "--scheduler", "scheduler.json", *server.flags()]
    killed, released = threading.Event(), threading.Event()

    server.before = lambda prompt: prompt.turn == 1 and not killed.wait(100)
    with ThreadPoolExecutor() as pool:

        def kill():
            wait_until(lambda: any(p.turn and "key-of-one" in p.headers["authorization"] for p in server.prompts))
            workers["one"].kill()
            killed.set()

        killing = pool.submit(kill)
        assert main([*command, "--limit", "7"]) == 0
        killing.result()
    assert_all_right(7)
    # The first step of the tasks that died with the worker was not paid for again.
    assert sorted(number_in(prompt) for prompt in server.seen_by("manager") if not prompt.turn) == list(range(7))
    assert {prompt.headers["authorization"] for prompt in server.prompts} == {"Bearer key-of-one", "Bearer key-of-two"}
    assert any("tide turns" in prompt.text for prompt in server.prompts if number_in(prompt) == 1)
    for row in lines():
        assert main(["runs", "show", row["run_id"]]) == 0

    # A task that is stopped on a worker sends its log home, and goes on from it.
    server.before = lambda prompt: prompt.turn == 1 and not released.wait(100)
    assert main([*command, "--max-batch-time", "3"]) == 1
    released.set()
    assert len(lines()) == 7
    assert main(command) == 0
    assert_all_right(8)
    last = [prompt for prompt in server.prompts if number_in(prompt) == 7 and prompt.turn == 0]
    assert len(last) == CALLS - 1
    assert len(list(Path("output/runs").iterdir())) == 8

    # So does one whose driver is killed.
    write_questions(9, t1={"file": "notes.txt"}, t7={"file": "notes.txt"})
    released.clear()
    with subprocess.Popen(odr_command(*command)) as driver:
        wait_until(lambda: "t8" in RESULTS.with_suffix(".runs").read_text())
        driver.kill()
    released.set()
    assert main(command) == 0
    assert_all_right(9)
    assert len([prompt for prompt in server.seen_by("manager") if number_in(prompt) == 8 and not prompt.turn]) == 1


def test_a_cost_limit_buys_whole_answers_on_a_cluster(workers, server, monkeypatch):
    monkeypatch.delenv("ODR_SEARCH")
    write_questions(20)
    script_sums(server)
    command = ["batch", "sums.jsonl", "--scheduler", "scheduler.json", *server.flags(), "--price", "10,0"]
    main([*command, "--limit", "1", "--run-name", "trial"])
    tokens, server.input_tokens, server.replies = server.input_tokens, 0, 0
    command += ["--max-cost", str(tokens * 6.9 / 1e5)]
    for tasks in (0.7, 6.9):
        assert main([*command, "--max-batch-cost", str(tokens * tasks / 1e5)]) == 1
        assert 0 < server.input_tokens <= tokens * tasks
        assert_all_right(int(tasks))
    assert server.replies == 6 * CALLS
