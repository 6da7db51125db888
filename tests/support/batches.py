"""Question files and a scripted model for batches. Question n asks for twice n."""

import json
import re
import time
from pathlib import Path

from tests.support.model_server import code

RESULTS = Path("output/batch/sums.jsonl")
CALLS = 3
"""For each task: two of the manager's and one of the writer's."""


def write_questions(count, **changes):
    rows = [{"id": f"t{n}", "question": f"What is twice #{n}#?", "answer": str(2 * n)} for n in range(count)]
    Path("sums.jsonl").write_text("".join(json.dumps(row | changes.get(row["id"], {})) + "\n" for row in rows))


def number_in(prompt):
    return int(re.search(r"#(\d+)#", prompt.text)[1])


def script_sums(server):
    """Every reply follows from its prompt alone."""
    server.script(
        manager=lambda p: code("final_answer(f'Sum={total}')" if p.turn else f"total = 2 * {number_in(p)}"),
        writer=lambda p: "FINAL ANSWER: " + (re.findall(r"Sum=(\d+)", p.last) or ["a guess"])[-1],
    )


def lines(path=RESULTS):
    """As a notebook reads them."""
    return [json.loads(line) for line in path.read_text().splitlines()]


def assert_all_right(count):
    found = sorted((row["task_id"], row["prediction"], row["is_correct"]) for row in lines())
    assert found == sorted((f"t{n}", str(2 * n), True) for n in range(count))


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
