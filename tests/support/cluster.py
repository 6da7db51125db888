"""A real Dask cluster on loopback."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from tests.support.batches import wait_until

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@contextmanager
def cluster(tmp_path):
    """A scheduler and two workers, each with a folder and a key of its own. Its file is scheduler.json."""
    address, processes = Path("scheduler.json").absolute(), []

    def start(name, *arguments):
        (folder := tmp_path / name).mkdir()
        environment = os.environ | {
            "OPENAI_API_KEY": f"key-of-{name}",
            "TMPDIR": str(folder),
            "ODR_HOME": str(folder / "home"),
        }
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
