"""Time, prompt size and CPU of scripted research on loopback. It measures the machinery, not accuracy.

.venv/bin/python -m scripts.bench_agents PYTHON_DOCS_HTML [--storm RUNS]
"""

import argparse
import multiprocessing
import os
import tempfile
import time
from bisect import bisect_left
from collections import Counter
from pathlib import Path

import open_deep_research as odr
from open_deep_research.search.base import Hit
from tests.support import offline
from tests.support.model_server import ModelServer, call, code
from tests.support.reports import TOPIC, script_report
from tests.support.scenes import page, script_code, script_long_browse
from tests.support.search_fakes import FakeSearxng
from tests.support.site import Site
from tests.support.storm import run_in_storm

TOPICS = {"zlib": "Z_BEST_SPEED", "gzip": "compresslevel", "pickle": "DEFAULT_PROTOCOL", "sqlite3": "cached_statements"}
SECONDS_A_CALL = 0.5


def shared_start(one, other):
    return bisect_left(range(len(other)), True, key=lambda length: not one.startswith(other[: length + 1]))


def weighted(prompts):
    """A character counts 0.1 if it lies in a prefix of an earlier prompt."""
    texts = [prompt.text for prompt in prompts]
    cached = [max((shared_start(text, old) for old in texts[:n]), default=0) for n, text in enumerate(texts)]
    return round(sum(map(len, texts)) - 0.9 * sum(cached))


def serve(site, docs, module):
    return site.add(f"/library/{module}.html", (docs / f"library/{module}.html").read_bytes())


def four_questions(docs):
    with ModelServer() as server, Site() as site:
        urls = {module: serve(site, docs, module) for module in TOPICS}
        hits = [
            Hit(f"{site.url}/library/page{n}.html", f"Result {n}: Python documentation", "word " * 32)
            for n in range(10)
        ]
        os.environ.update(FakeSearxng(site, hits).environment)

        def researcher(prompt):
            module = next(module for module in TOPICS if module in prompt.task)
            word = TOPICS[module]
            steps = [
                call("web_search", query=f"python {module} {word}"),
                call("visit_page", url=urls[module]),
                call("find_on_page_ctrl_f", search_string=word),
            ]
            return (
                steps[prompt.turn]
                if prompt.turn < 3
                else call("final_answer", answer=f"{word} is described {prompt.label(word)}.")
            )

        tasks = [f"What does the page on {module} say of {word}?" for module, word in TOPICS.items()]
        server.script(
            manager=[code(f"for report in search_agents({tasks}): print(report)"), code("final_answer('All four.')")],
            researcher=researcher,
            writer="FINAL ANSWER: all four",
        )
        server.before = lambda prompt: time.sleep(SECONDS_A_CALL)
        result = odr.ask(" ".join(tasks), search="searxng", researchers=4, **server.settings())
    assert result.status == "answered", result
    chain = 7 * SECONDS_A_CALL
    print(
        f"Four sub-questions: {result.usage.seconds:.2f} s, {result.usage.seconds / chain - 1:.0%} over the longest "
        f"chain of calls ({chain} s); {len(server.prompts)} calls, "
        f"{sum(len(p.text) for p in server.prompts):,} characters"
    )


def browse(docs):
    with ModelServer() as server, Site() as site:
        script_code(server, "print(search_agent('Read the page on os, and say what it has on file descriptors.'))")
        turns = [call("visit_page", url=serve(site, docs, "os")), *[call("page_down")] * 19]
        server.script(researcher=[*turns, call("final_answer", answer="Read.")])
        # The scripted answer cites nothing, so the run has a verifier look at the likeliest passage.
        server.script(check="1: disputed | it does not say so")
        odr.ask("What does os offer for file descriptors?", **server.settings())
    shortest = min(len(prompt.last) for prompt in server.seen_by("researcher")[1:])
    print(
        f"20-step browse, at least {shortest:,} characters a page: {len(server.prompts)} calls, "
        f"{sum(len(p.text) for p in server.prompts):,} characters, {weighted(server.prompts):,} weighted"
    )


def report_seconds(subtopics):
    with ModelServer() as server, Site() as site:
        names = [f"tower{number}" for number in range(subtopics)]
        script_report(server, site, names)
        for number, name in enumerate(names):
            site.add(f"/{name}", page(f"The {name} is {20 + number} metres tall.", title=name))
        server.script(report=lambda p: "\n\n".join(f"The {name} is tall {p.label(f'{name} is')}." for name in names))
        server.before = lambda prompt: time.sleep(SECONDS_A_CALL)
        result = odr.write_report(TOPIC, researchers=6, **server.settings())
    assert len(result.claims) == subtopics, result
    return result.usage.seconds


def reports():
    _start_up, one, six = map(report_seconds, (1, 1, 6))
    print(f"A report: {one:.2f} s with one subtopic, {six:.2f} s with six at once ({six / one:.2f} times as long)")


def long_browse_server(pipe):
    with ModelServer() as server, Site() as site:
        script_long_browse(server, site, 220)
        pipe.send(server.settings())
        pipe.recv()


def cpu_per_call():
    """The servers run in another process. LiteLLM's share is the CPU of the threads in which it is called or logs."""
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("spawn").Process(target=long_browse_server, args=(theirs,))
    process.start()
    clocks = []

    def note(event):
        if event.type == "model_called" and event.role == "researcher":
            clocks.append((time.process_time(), time.thread_time()))

    odr.ask("How tall is the lighthouse?", max_steps=220, on_event=note, **ours.recv())
    ours.send(None)
    process.join()
    for first, last in ((1, 41), (170, 210)):
        whole, own = (
            1000 * (end - start) / (last - first) for start, end in zip(clocks[first], clocks[last], strict=True)
        )
        print(f"CPU per model call, steps {first + 1} to {last}: {own:.1f} ms ours, {whole:.1f} ms with LiteLLM's")


def storm(runs, folder):
    outcomes = [run_in_storm(seed, folder) for seed in range(runs)]
    print(
        f"{runs} runs with one request in five failing: {dict(Counter(each.result.status for each in outcomes))}, "
        f"slowest {max(each.seconds for each in outcomes):.1f} s of 60, "
        f"faults: {[(seed, each.faults) for seed, each in enumerate(outcomes) if each.faults]}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("docs", type=Path, help="the html folder of Debian's python3.11-doc")
    parser.add_argument("--storm", type=int, metavar="RUNS", help="run only this many seeded runs with failures")
    arguments = parser.parse_args()
    offline.install()
    os.environ.update(OPENAI_API_KEY="unused", ANTHROPIC_API_KEY="unused")
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(ODR_OUTPUT_DIR=folder, ODR_HOME=folder, ODR_CACHE_HOURS="0")
        if arguments.storm:
            return storm(arguments.storm, folder)
        # The first one also pays for start-up.
        browse(arguments.docs)
        four_questions(arguments.docs)
        reports()
        return cpu_per_call()


if __name__ == "__main__":
    main()
