import json
import multiprocessing
import os
import random
import resource
import signal
import threading
import time
from collections import Counter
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
from tests.support.scenes import PROJECT

_RUNNER = """
import os, resource, sys
from open_deep_research.cli.main import main
from open_deep_research.core import disk
disk._RETRIES = disk.RetryPolicy(attempts=2, first_wait=0)
os.chdir(folder)
os.environ.update(environment)
resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
sys.exit(main(arguments))
"""


@pytest.fixture
def start(server):
    """Starts a runner, forked from a process that has done the slow imports."""
    script_sums(server)
    context, started = multiprocessing.get_context("forkserver"), []
    context.set_forkserver_preload(["tests.support.warm"])

    def start(*flags, largest_file=resource.RLIM_INFINITY):
        arguments = ["batch", "sums.jsonl", "--quiet", *server.flags(), *flags]
        given = {"folder": Path.cwd(), "environment": dict(os.environ), "largest_file": largest_file}
        started.append(context.Process(target=exec, args=(_RUNNER, given | {"arguments": arguments})))
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("PYTHONPATH", str(PROJECT), prepend=os.pathsep)
            started[-1].start()
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.join()


def whole_lines():
    return RESULTS.read_bytes().split(b"\n")[:-1] if RESULTS.exists() else []


def logged_calls():
    """How many replies are on the record, for each task's number."""
    calls = Counter()
    for log in Path("output/runs").glob("*/events.jsonl"):
        events = [json.loads(line) for line in log.read_bytes().split(b"\n")[:-1]]
        for event in events:
            if event["type"] == "model_called":
                calls[int(events[0]["question"].split("#")[1])] += 1
    return calls


def test_twenty_kills_lose_and_double_nothing(start, server):
    rng, tasks, written = random.Random(5), 36, []
    write_questions(tasks)
    for _ in range(20):
        logged, asked = logged_calls(), len(server.prompts)
        runner, enough = start("--concurrency", "3"), asked + rng.randrange(7)
        wait_until(lambda: len(server.prompts) >= enough)  # noqa: B023
        time.sleep(rng.uniform(0, 0.03))
        runner.kill()
        runner.join()
        assert runner.exitcode == -signal.SIGKILL
        assert whole_lines()[: len(written)] == written
        assert all(logged[number_in(prompt)] < CALLS for prompt in server.prompts[asked:])
        written = whole_lines()
    assert 0 < len(written) < tasks
    (runner := start()).join()
    assert runner.exitcode == 0
    assert_all_right(tasks)
    assert whole_lines()[: len(written)] == written
    assert logged_calls() == dict.fromkeys(range(tasks), CALLS)


def test_ctrl_c_does_not_wait_for_the_model_and_keeps_what_finished(start, server):
    write_questions(3)
    released = threading.Event()
    server.before = lambda prompt: number_in(prompt) > 0 and prompt.turn == 1 and not released.wait(100)
    runner = start()
    wait_until(lambda: whole_lines() and len(server.prompts) == CALLS + 4)
    os.kill(runner.pid, signal.SIGINT)
    runner.join(20)
    released.set()
    assert runner.exitcode == 130
    assert [row["task_id"] for row in lines()] == ["t0"]
    assert main(["batch", "sums.jsonl", *server.flags()]) == 0
    assert_all_right(3)
    assert len(server.prompts) == 3 * CALLS + 2


def test_a_write_that_fails_part_way_stops_the_batch_and_loses_nothing(start, server):
    """A limit on the size of files stands in for a full disk."""
    write_questions(4, **{f"t{n}": {"level": "x" * 40_000} for n in (0, 1)}, t2={"answer": "x" * 40_000})
    runner = start("--concurrency", "1", largest_file=100_000)
    runner.join()
    assert runner.exitcode == 1
    assert (len(lines()), server.replies) == (2, 3 * CALLS)
    write_questions(4)
    start().join()
    assert_all_right(4)
    assert server.replies == 4 * CALLS
