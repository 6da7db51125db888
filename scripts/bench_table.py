"""Measures a large table against a scripted model with a fixed delay. It shows the machinery's cost, never accuracy.

    python -m scripts.bench_table [--rows 200] [--concurrency 8] [--delay 1]

The table is made by `odr table` in a process of its own, so the memory and CPU time are the product's alone.
"""

import argparse
import json
import math
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import psutil

from tests.support import tables
from tests.support.model_server import ModelServer
from tests.support.scenes import odr_command

CALLS_A_ROW = 2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=200)
    parser.add_argument("--concurrency", type=int, default=8)
    parser.add_argument("--delay", type=float, default=1.0, help="seconds for each reply")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, ModelServer() as server:
        measure(Path(scratch), server, arguments.rows, arguments.concurrency, arguments.delay)


def measure(folder: Path, server: ModelServer, rows: int, concurrency: int, delay: float) -> None:
    names, cpu_at_first_call = tables.names(rows), []
    (folder / "rows.csv").write_text("\n".join(["name", *names]))
    command = odr_command(
        *("table", "lighthouses", "--rows", "rows.csv", "--docs", tables.write_register(folder / "register", rows)),
        *(f"--column={column}" for column in tables.COLUMNS),
        *("--concurrency", concurrency, "--json", "--quiet", *server.flags()),
    )

    def wait(prompt: object) -> None:
        if not cpu_at_first_call:
            cpu_at_first_call.append(sum(psutil.Process(process.pid).cpu_times()[:4]))
        time.sleep(delay)

    tables.script_table(server)
    server.before = wait
    environment = {"PATH": os.environ["PATH"], "ODR_HOME": str(folder / "home"), "OPENAI_API_KEY": "none"}
    with subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE) as process:
        result = json.loads(process.stdout.read())
        usage = os.wait4(process.pid, 0)[2]
    [log] = folder.glob("output/runs/*/events.jsonl")
    times = [e["time"] for e in map(json.loads, log.read_text().splitlines()) if e["span"].startswith("row-")]
    ideal, seconds = math.ceil(rows / concurrency) * CALLS_A_ROW * delay, times[-1] - times[0]
    right = sum(row == tables.row_of(number, row["name"]) for number, row in enumerate(result["data"]))
    sizes, tenth = [len(prompt.text) for prompt in server.seen_by("form")], max(rows // 10, 1)
    cpu = usage.ru_utime + usage.ru_stime - cpu_at_first_call[0]
    print(f"{right} of {rows} rows right, in {result['usage']['model_calls']} model calls")
    print(f"Rows took {seconds:.1f} s, and the model's delay alone {ideal:.1f} s: {ideal / seconds:.0%} of the ideal")
    print(f"CPU after start-up: {cpu / rows:.3f} s a row. Peak memory: {usage.ru_maxrss / 1024:.0f} MB")
    first, last = (statistics.mean(part) for part in (sizes[:tenth], sizes[-tenth:]))
    print(f"A row's prompt: {first:,.0f} characters in the first tenth of the rows, {last:,.0f} in the last")


if __name__ == "__main__":
    main()
