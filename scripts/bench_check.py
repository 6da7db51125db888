"""Measure `odr check` on a text with 30 claims about Python 3.11, ten of them wrong.

The text's links are pointed at a copy of Python's documentation, which is served on loopback. Any other arguments go to
`odr check`, such as `--model-id`. A claim counts as flagged unless it is found supported.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import threading
from collections import Counter
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

DATA = Path(__file__).parents[1] / "data" / "check"
SITE = "https://docs.python.org/3.11/"


class _QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, format: str, *args: Any) -> None:
        pass


def run_check(html: Path, flags: list[str]) -> str:
    """Return the result as JSON. Claims that cite nothing are looked for in the cited pages, never on the web."""
    text = (DATA / "python-notes.md").read_text(encoding="utf-8")
    pages = sorted(set(re.findall(rf"{re.escape(SITE)}(\S+?\.html)", text)))
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(_QuietHandler, directory=str(html)))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with server, tempfile.TemporaryDirectory() as scratch:
        command = [str(Path(sys.executable).with_name("odr")), "check", "-", "--json", "--allow-host", "127.0.0.1"]
        command += ["--output-dir", scratch, *(f"--docs={html / page}" for page in pages), *flags]
        local = text.replace(SITE, f"http://127.0.0.1:{server.server_port}/")
        return subprocess.run(command, input=local, stdout=subprocess.PIPE, encoding="utf-8", check=True).stdout


def score(result: dict[str, Any]) -> str:
    key = [json.loads(line) for line in (DATA / "key.jsonl").read_text(encoding="utf-8").splitlines()]
    findings, lines = {True: Counter[str](), False: Counter[str]()}, []
    for entry in key:
        claim = next((claim for claim in result["claims"] if entry["words"] in claim["text"]), None)
        finding = claim["finding"] if claim else "overlooked"
        findings[entry["is_true"]][finding] += 1
        if (finding == "supported") != entry["is_true"] or not claim:
            lines.append(f"{'true' if entry['is_true'] else 'wrong'}, but {finding}: {entry['words']}")
    for is_true, counts in findings.items():
        flagged = counts.total() - counts["supported"] - counts["overlooked"]
        lines.append(f"{'True' if is_true else 'Wrong'} claims flagged: {flagged} of {counts.total()} {dict(counts)}")
    return "\n".join([*lines, f"Usage: {result['usage']}"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--html", type=Path, default="/usr/share/doc/python3.11/html", help="default: python3.11-doc's")
    parser.add_argument("--save", type=Path, metavar="FILE", help="keep the result")
    parser.add_argument("--score", type=Path, metavar="FILE", help="score a result that was kept, and run nothing")
    arguments, flags = parser.parse_known_args()
    if not arguments.score and not arguments.html.is_dir():
        parser.error(f"{arguments.html} is no folder: install python3.11-doc, or give --html")
    result = arguments.score.read_text(encoding="utf-8") if arguments.score else run_check(arguments.html, flags)
    if arguments.save:
        arguments.save.write_text(result, encoding="utf-8")
    print(score(json.loads(result)))


if __name__ == "__main__":
    main()
