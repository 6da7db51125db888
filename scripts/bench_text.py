"""Processor time for a writer's text that repeats itself, on its way from the reply to the library and the exports.

.venv/bin/python -m scripts.bench_text [--size 100000] [--only SHAPE ...] [--profile]

Each shape is written as an answer and as an audited report, at a quarter of the size and at the whole. Linear time
grows about four times. Exits with 1 if a shape grows faster than the goal.
"""

import argparse
import cProfile
import os
import pstats
import sys
import tempfile
import time
from pathlib import Path

import open_deep_research as odr
from open_deep_research.exports.html import body_html
from tests.support import offline
from tests.support.model_server import ModelServer
from tests.support.reports import TOPIC, TOWERS, approve, script_report
from tests.support.scenes import QUESTION, script_lookup
from tests.support.site import Site

GOAL_GROWTH, TOO_SHORT_TO_JUDGE = 8, 1.5
# What stands before the repeated part, that part, and what stands after it. LABEL is a real label.
SHAPES = {
    "padded cell": ("| Tower | Height |\n|---|---|\n| north", " ", "| 41 LABEL |"),
    "padded header": ("| Tower", " ", "| Height |\n|---|---|\n| north | 41 LABEL |"),
    "long rule": ("| Tower | Height |\n|", "-", "\n| north | 41 LABEL |"),
    "indent": ("It is tall LABEL.\n\n", " ", "\nSo it is."),
    "blank lines": ("It is tall LABEL.", "\n", "So it is."),
    "bars": ("It is tall LABEL ", "|", ""),
    "ones": ("It is tall ", "1, ", "LABEL."),
    "measures": ("It is tall ", "7 km, two ", "LABEL."),
    "open list": ("It is tall LABEL [", "1, ", ""),
    "digits": ("It is 1", "0", " tall LABEL."),
    "markers": ("It is tall LABEL", " [1]", "."),
    "labels": ("It is tall", " LABEL", "."),
    "brackets": ("It is tall LABEL ", "![", ""),
    "fences": ("It is tall LABEL.\n", "```a\n", ""),
    "stars": ("It is tall LABEL ", "*", ""),
    "one word": ("It is tall LABEL ", "a", ""),
    "sentences": ("", "The north tower is 41 metres tall LABEL. ", ""),
}


def seconds(shape, size, folder):
    before, part, after = SHAPES[shape]
    text = before + part * (size // len(part)) + after
    os.environ["ODR_HOME"] = tempfile.mkdtemp(dir=folder)
    start = time.process_time()
    with ModelServer() as server, Site() as site:
        options = server.settings(output_dir=folder, library=True)
        script_lookup(server, site)
        server.script(check=approve)
        server.script(writer=lambda prompt: text.replace("LABEL", prompt.label("41 metres")) + "\nFINAL ANSWER: 41")
        results = [odr.ask(QUESTION, **options)]
        script_report(server, site, ["north"])
        server.script(report=lambda prompt: text.replace("LABEL", prompt.label(TOWERS["north"])))
        results.append(odr.write_report(TOPIC, **options))
    for result in results:
        assert result.answer, result.error
        body_html(result)
    for suffix in ("md", "html", "docx", "pdf"):
        odr.export(results[-1], Path(folder, f"out.{suffix}"))
    return time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=100_000, help="characters of the repeated part")
    parser.add_argument("--only", nargs="+", choices=SHAPES, default=SHAPES, metavar="SHAPE")
    parser.add_argument("--profile", action="store_true", help="show where the main thread spends its time")
    arguments = parser.parse_args()
    offline.install()
    missed = False
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(ODR_ROBOTS="false", ODR_BROWSER="none", HF_HUB_OFFLINE="1")
        seconds("sentences", 100, folder)
        for shape in arguments.only:
            if arguments.profile:
                with cProfile.Profile() as profile:
                    seconds(shape, arguments.size, folder)
                pstats.Stats(profile).sort_stats("cumulative").print_stats("open_deep_research/", 25)
                continue
            small, large = (seconds(shape, size, folder) for size in (arguments.size // 4, arguments.size))
            is_slow = large > max(GOAL_GROWTH * small, TOO_SHORT_TO_JUDGE)
            print(f"{shape:15}{small:7.2f} s{large:7.2f} s{'  grows too fast' if is_slow else ''}", flush=True)
            missed |= is_slow
    sys.exit(missed)


if __name__ == "__main__":
    main()
