"""Measures `odr serve` on loopback: live delivery, a long run, and a long history. Exits 1 if a target is missed.

The live runs are real ones, with sandboxes and pages, but their model is scripted.
"""

import argparse
import asyncio
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context
from pathlib import Path
from urllib.parse import urlsplit

import requests

sys.path.insert(0, str(Path(__file__).parents[1]))

from open_deep_research.core import events
from open_deep_research.core.result import Result, Usage
from open_deep_research.core.settings import Settings
from open_deep_research.runs.folder import RunFolder
from open_deep_research.runs.log import EventLog
from tests.support.model_server import ModelServer
from tests.support.scenes import odr_command, script_survey
from tests.support.site import Site

TARGETS_MS = {"delivery_p95_ms": 200, "long_run_slowest_ms": 1000, "history_slowest_ms": 500, "search_median_ms": 500}
Headers = dict[str, str]


@contextmanager
def serving(*flags: object, operator: Headers | None = None) -> Iterator[str]:
    """In an empty folder and environment, so that none of the user's settings or keys apply."""
    command = odr_command("serve", "--port", 0, "--json", *flags)
    environment = {"PATH": os.environ["PATH"], "ODR_HOME": str(Path("home").absolute()), "HF_HUB_OFFLINE": "1"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as process:
        try:
            url = json.loads(process.stdout.readline())["url"]
            requests.get(f"{url}/api/config", headers=operator).raise_for_status()
            yield url
        finally:
            process.terminate()


async def _listen(stream: str, headers: Headers) -> list[tuple[int, float, float]]:
    address, received = urlsplit(stream), []
    reader, writer = await asyncio.open_connection(address.hostname, address.port)
    # HTTP/1.0 has no chunks to unwrap.
    fields = "".join(f"{name}: {value}\r\n" for name, value in {"Host": address.netloc, **headers}.items())
    writer.write(f"GET {address.path} HTTP/1.0\r\n{fields}\r\n".encode())
    async for line in reader:
        if line.startswith(b'data: {"seq"'):
            event = json.loads(line[6:])
            received.append((event["seq"], event["time"], time.time()))
    writer.close()
    return received


def listen_to(streams: list[str], headers: list[Headers]) -> list[list[tuple[int, float, float]]]:
    """For each listener and event: its number, when it was logged, and when it arrived."""

    async def together() -> list[list[tuple[int, float, float]]]:
        return await asyncio.gather(*map(_listen, streams, headers))

    return asyncio.run(together())


def delivery(
    runs: int, listeners: int, think: float, people: list[Headers] | None = None, operator: Headers | None = None
) -> dict[str, float]:
    """Listener n is person n, and hears run n % `runs`. The first people also ask."""
    people, question = people or [{}] * max(runs, listeners), {"question": "How tall?"}
    with ModelServer() as model, Site() as site, ProcessPoolExecutor(1, get_context("spawn")) as pool:
        answer, go, chance = script_survey(model, site), threading.Event(), random.Random(1)
        with serving("--concurrency", runs, *model.flags(), operator=operator) as url:
            # The first run of a process imports the agents.
            requests.post(f"{url}/api/research/stream", json=question, headers=people[0]).raise_for_status()
            model.before = lambda prompt: go.wait() and time.sleep(think * chance.uniform(0.5, 1.5))
            started = (requests.post(f"{url}/api/research", json=question, headers=person) for person in people[:runs])
            addresses = [f"{url}/api/research/{response.json()['run_id']}" for response in started]
            streams = [f"{addresses[number % runs]}/stream" for number in range(listeners)]
            heard, wanted = pool.submit(listen_to, streams, people[:listeners]), f"odr_listeners {listeners}.0"
            while wanted not in requests.get(f"{url}/metrics", headers=operator).text and not heard.done():
                time.sleep(0.1)
            began = time.time()
            go.set()
            received = heard.result()
            seconds = time.time() - began
            for number, address in enumerate(addresses):
                assert requests.get(address, headers=people[number]).json()["result"]["answer"] == answer
                lines = requests.get(f"{address}/stream", headers=people[number]).iter_lines()
                whole = [int(line[4:]) for line in lines if line[:3] == b"id:"]
                assert all([seq for seq, _, _ in each] == whole for each in received[number::runs]), "lost or doubled"
    delays = sorted(1000 * (arrived - logged) for each in received for _, logged, arrived in each if logged >= began)
    return {
        "deliveries": len(delays),
        "delivery_seconds": seconds,
        "delivery_median_ms": statistics.median(delays),
        "delivery_p95_ms": delays[int(len(delays) * 0.95)],
        "delivery_slowest_ms": delays[-1],
    }


def stored_run(length: int) -> RunFolder:
    """A finished run, of which every event is streamed and every third holds a prompt."""
    folder = RunFolder.create(Settings().storage)
    log, settings = EventLog(folder.events), Settings.model_construct().model_dump(mode="json")
    log.append(events.RunStarted(version="0", run_id=folder.id, kind="ask", question="How tall?", settings=settings))
    prompt = [{"role": "user", "content": "The register notes calm water. " * 200}]
    step = [
        events.ModelCalled(key="k", role="researcher", model="m", kept=0, messages=prompt, reply={}, usage=Usage()),
        events.ToolCalled(name="visit_page", arguments={"url": "https://example.org/a"}),
        events.SourceStored(source_id="a", url="https://example.org/a", title="A page"),
    ]
    for number in range(length - 2):
        log.append(step[number % 3])
    result = Result(status="answered", answer="41", explanation="The tower is tall. " * 200)
    folder.save_result(result)
    log.append(events.RunEnded(result=result))
    (folder.path / ".lock").touch()
    return folder


def timed(name: str, *addresses: str) -> dict[str, float]:
    times = []
    for _ in range(7):
        began = time.perf_counter()
        for address in addresses:
            requests.get(address).raise_for_status()
        times.append(1000 * (time.perf_counter() - began))
    return {f"{name}_median_ms": statistics.median(times), f"{name}_slowest_ms": max(times)}


def stored(length: int, history: int) -> dict[str, float]:
    long = stored_run(length)
    for _ in range(history - len(RunFolder.ids_in(Settings().storage))):
        stored_run(2)
    with serving() as url:
        run = f"{url}/api/research/{long.id}"
        figures = timed("long_run", run, f"{run}/stream") | timed("history", f"{url}/api/history?fold=true")
        # The slowest search is the first, which reads every run.
        figures |= timed("search", f"{url}/api/history?fold=true&q=tall&state=answered")
        assert requests.get(f"{run}/stream").text.count("\nid: ") == length
        assert requests.get(f"{url}/api/history").json()["total"] >= history
        began = time.perf_counter()
        requests.delete(run).raise_for_status()
        figures["delete_ms"] = 1000 * (time.perf_counter() - began)
    return figures


def report(figures: dict[str, float], targets: Mapping[str, float]) -> int:
    """Print the figures and the targets that they miss. Return the exit code."""
    print(json.dumps({name: round(value, 1) for name, value in figures.items()}, indent=2))
    missed = [f"{name} is over {most}" for name, most in targets.items() if figures[name] > most]
    print("\n".join(missed) or "Every target is met.", file=sys.stderr)
    return bool(missed)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--listeners", type=int, default=200, help="in all")
    parser.add_argument("--think", type=float, default=2, help="the mean seconds that the model takes to reply")
    parser.add_argument("--events", type=int, default=5000)
    parser.add_argument("--history", type=int, default=10_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        figures = delivery(arguments.runs, arguments.listeners, arguments.think)
        figures |= stored(arguments.events, arguments.history)
        os.chdir(Path(scratch).parent)
    return report(figures, TARGETS_MS)


if __name__ == "__main__":
    sys.exit(main())
