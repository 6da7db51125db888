"""Rate and memory of `odr batch` against a scripted model on loopback. It measures the machinery, not accuracy.

.venv/bin/python -m scripts.bench_batch [--tasks 320] [--concurrency 32] [--seconds-a-call 1]

A task is six model calls (manager 2, researcher 3, writer 1), a page of its own, and code in the sandbox.
"""

import argparse
import json
import math
import os
import subprocess
import tempfile
import time
from collections import deque
from contextlib import suppress
from pathlib import Path

import psutil

from tests.support.model_server import ModelServer, call, code
from tests.support.scenes import FACT, PROJECT, filler, final, odr_command, page, report
from tests.support.site import Site

CALLS = 6


def script(server, site, seconds):
    url = site.add("/light", lambda request: page(*filler(10, f"quay {request.query['n']}"), FACT))

    def manager(prompt):
        if prompt.turn:
            return code(f"final_answer('41 {prompt.label('41 metres')}')")
        return code(f"print(search_agent('{prompt.task.split('#')[1]} is the tower to measure'))")

    def researcher(prompt):
        if prompt.turn == 0:
            return call("visit_page", url=f"{url}?n={prompt.task.split()[0]}")
        return call("find_on_page_ctrl_f", search_string="metres tall") if prompt.turn == 1 else report(prompt)

    server.script(manager=manager, researcher=researcher, writer=final)
    first_call = []

    def think(prompt):
        if not first_call:
            first_call.append(time.monotonic())
        time.sleep(seconds)

    server.before = think
    server.prompts = server.requests = site.requests = deque(maxlen=0)
    return first_call


def megabytes(process):
    """Of the runner alone, then with all its children: shared pages counted once (PSS) and each time (RSS)."""
    sizes = []
    for each in [process, *process.children(recursive=True)]:
        with suppress(psutil.Error):
            sizes.append(each.memory_full_info())
    return [sizes[0].rss / 1e6, sum(size.pss for size in sizes) / 1e6, sum(size.rss for size in sizes) / 1e6]


def measure(tasks, concurrency, seconds, folder):
    questions = [{"id": n, "question": f"How tall is tower #{n}#, in metres?", "answer": "41"} for n in range(tasks)]
    (folder / "towers.jsonl").write_text("".join(json.dumps(question) + "\n" for question in questions))
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder), "PYTHONPATH": str(PROJECT / "tests/support/child")}
    with ModelServer() as server, Site() as site:
        first_call = script(server, site, seconds)
        command = odr_command("batch", "towers.jsonl", "--concurrency", concurrency, "--quiet", "--json")
        started, samples, load = time.monotonic(), [], psutil.cpu_times()
        runner = psutil.Popen([*command, *server.flags()], cwd=folder, env=environment, stdout=subprocess.PIPE)
        while True:
            with suppress(psutil.Error, IndexError):
                samples.append((server.replies / CALLS, *megabytes(runner)))
            with suppress(psutil.TimeoutExpired):
                runner.wait(2)
                break
        took, tally, calls = time.monotonic() - started, json.load(runner.stdout), server.replies
    assert (tally["correct"], calls) == (tasks, tasks * CALLS), (tally, calls)
    ideal = math.ceil(tasks / concurrency) * CALLS * seconds
    print(f"{tasks} tasks in {took:.1f} s with start-up: {ideal / took:.0%} of the ideal rate")
    rows = [json.loads(line) for line in (folder / "output/batch/towers.jsonl").read_text().splitlines()]
    latency = sorted(row["seconds"] for row in rows)[len(rows) // 2]
    start_up = first_call[0] - started
    print(f"The first model call came after {start_up:.1f} s. From then on: {ideal / (took - start_up):.0%}")
    print(f"A task takes {latency:.2f} s (median)")
    own = sum(os.times()[:4])
    others = took * os.cpu_count() - (psutil.cpu_times().idle - load.idle) - own
    print(f"CPU: {own / tasks * 1000:.0f} ms a task, servers included. Other work took {others / took:.2f} cores")
    print("Peak MB   tasks  runner  all (PSS)  all (RSS)")
    for fifth in range(1, 6):
        if part := [sizes for done, *sizes in samples if fifth - 1 < done * 5 / tasks <= fifth]:
            own, pss, rss = map(max, zip(*part, strict=True))
            print(f"{tasks * fifth // 5:>15}{own:>8.0f}{pss:>11.0f}{rss:>11.0f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=320)
    parser.add_argument("--concurrency", type=int, default=32)
    parser.add_argument("--seconds-a-call", type=float, default=1)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        measure(arguments.tasks, arguments.concurrency, arguments.seconds_a_call, Path(folder))


if __name__ == "__main__":
    main()
