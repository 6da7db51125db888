import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from open_deep_research.cli.main import main
from tests.support.batches import CALLS, assert_all_right, lines, number_in, script_sums, wait_until, write_questions

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture
def workers(tmp_path):
    """A scheduler and two workers, each with a folder and a key of its own."""
    address, processes = Path("scheduler.json").absolute(), []

    def start(name, *arguments):
        (folder := tmp_path / name).mkdir()
        environment = os.environ | {"OPENAI_API_KEY": f"key-of-{name}", "TMPDIR": str(folder)}
        command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK, "--scheduler-file", address]
        processes.append(subprocess.Popen(command, cwd=folder, env=environment))
        return processes[-1]

    try:
        start("scheduler", "scheduler", "--port", "0")
        started = {name: start(name, "worker", "--no-nanny", "--nthreads", "2") for name in ("one", "two")}
        wait_until(lambda: address.exists() and address.stat().st_size)
        from distributed import Client

        with Client(scheduler_file=str(address), set_as_default=False) as client:
            client.wait_for_workers(2, timeout=90)
        yield started
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_batch_outlives_a_worker_and_a_stop(workers, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "key-of-the-driver")
    Path("notes.txt").write_text("The tide turns at noon.")
    write_questions(8, t1={"file": "notes.txt"}, t7={"file": "notes.txt"})
    script_sums(server)
    command = ["batch", "sums.jsonl", "--scheduler", "scheduler.json", *server.flags()]
    killed, released = threading.Event(), threading.Event()

    server.before = lambda prompt: not killed.wait(100)
    with ThreadPoolExecutor() as pool:

        def kill():
            wait_until(lambda: any("key-of-one" in prompt.headers["authorization"] for prompt in server.prompts))
            workers["one"].kill()
            killed.set()

        killing = pool.submit(kill)
        assert main([*command, "--limit", "7"]) == 0
        killing.result()
    assert_all_right(7)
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
