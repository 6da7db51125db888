"""Scores the converter on a folder of labelled files: python -m scripts.bench_documents FOLDER

FOLDER/cases.jsonl has a line for each file. tests/quality/data/documents is a small example.

    file       its name in the folder
    contains   strings that the Markdown should have
    rows       table rows that it should have, each a list of cells
    absent     strings that it should not have, such as menus and cookie notices
    kind       "scan" leaves the file out of the time, since the converter that is compared does no OCR

Strings are compared without link targets, emphasis, escapes and differences of white space.
The time is one cold pass with imports, so use a quiet machine.
"""

import argparse
import json
import re
import time
import unicodedata
from collections.abc import Callable
from pathlib import Path
from typing import Any

from scripts.scoring import Tally, read_rows

Convert = Callable[[str], Any]
_TARGET = r"""\((?:<[^<>\n]*>|(?:\\.|[^()\\\n]|\([^()\n]*\))*)\)"""
_LINK = re.compile(rf"!?(?<!\\)\[((?:\\.|[^\[\]\\]|\[[^\[\]]*\](?!\())*)\]{_TARGET}")
_MARKS = re.compile(r"\\(?=[^\w\s]|_)|[*_]|~~")


def visible_lines(markdown: str) -> list[str]:
    """Reduce Markdown to what a reader sees, keeping the bars between cells."""
    text = unicodedata.normalize("NFKC", markdown)
    # The first pass takes a picture out of the link that holds it.
    text = _LINK.sub(r"\1", _LINK.sub(r"\1", text))
    return [" ".join(line.split()) for line in _MARKS.sub("", text).splitlines() if line.strip()]


def visible(markdown: str) -> str:
    return " ".join(visible_lines(markdown))


def score_text(markdown: str, case: dict[str, Any], tally: Tally) -> None:
    """Count one file's wanted strings, rows and junk."""
    lines, text = visible_lines(markdown), visible(markdown)
    for wanted in case.get("contains", []):
        tally.count(visible(wanted) in text, "content found", about=f"{case['file']}: {wanted}")
    for row in case.get("rows", []):
        cells = [re.escape(visible(cell)) for cell in row]
        on_one_line, in_own_cells = re.compile(".*".join(cells)), re.compile(r".*\|.*".join(cells))
        about = f"{case['file']}: {row}"
        tally.count(any(map(on_one_line.search, lines)), "content found", about=about)
        measures = ["rows with cells", "PDF rows with cells"] if case["file"].endswith(".pdf") else ["rows with cells"]
        tally.count(any(map(in_own_cells.search, lines)), *measures, about=about)
    for junk in case.get("absent", []):
        # An empty text has no junk, and must not gain by that.
        tally.count(bool(text) and visible(junk) not in text, "junk avoided", about=f"{case['file']}: {junk}")


def this_project() -> Convert:
    from open_deep_research import MarkdownConverter

    return MarkdownConverter().convert


def markitdown() -> Convert:
    from markitdown import MarkItDown

    return MarkItDown().convert_local


def score_documents(folder: Path, load: Callable[[], Convert] = this_project) -> tuple[Tally, dict[str, float]]:
    """Return the tally, and the totals of seconds, characters and errors."""
    tally, started = Tally(), time.perf_counter()
    convert = load()
    seconds, characters, errors = time.perf_counter() - started, 0, 0
    for case in read_rows(folder / "cases.jsonl"):
        started = time.perf_counter()
        try:
            markdown = convert(str(folder / case["file"])).text_content
        except Exception as error:  # Another converter may raise anything.
            markdown, errors = "", errors + 1
            tally.misses.append(f"error: {case['file']}: {error}")
        if case.get("kind") != "scan":
            seconds += time.perf_counter() - started
        characters += len(markdown)
        score_text(markdown, case, tally)
    return tally, {"seconds": round(seconds, 2), "characters": characters, "errors": errors}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--markitdown", action="store_true", help="score markitdown, which you install yourself")
    parser.add_argument("--misses", action="store_true", help="list what was wrong")
    arguments = parser.parse_args()
    tally, totals = score_documents(arguments.folder, markitdown if arguments.markitdown else this_project)
    if arguments.misses:
        print("\n".join(tally.misses))
    print(json.dumps(tally.percentages() | totals))


if __name__ == "__main__":
    main()
