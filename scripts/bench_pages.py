"""How often a search of long PDFs shows the page with the evidence in its first 10,000 characters.

python -m scripts.bench_pages FOLDER [--set NAME] [--no-rerank] [--anonymous] [--alone]

FOLDER holds a folder of PDFs for each set, and questions.jsonl, whose lines have `set`, `kind`, `question`, `document`
(a file's name) and `pages` (counted from 1). Questions of the kinds "picture" and "unanswerable" are left out.
"""

import argparse
import json
import random
import re
import shutil
import statistics
import tempfile
import time
from collections import Counter
from itertools import accumulate
from pathlib import Path
from typing import Any

from open_deep_research.search.collection import Collection, CollectionPassage

CHARACTERS = 10_000
PAGE = re.compile(r"(\d+)\)?$")


def anonymous_copy(folder: Path, target: Path) -> dict[str, str]:
    """Copy the files under names that say nothing. Return the new name of each."""
    files = sorted(folder.iterdir())
    random.Random(0).shuffle(files)
    names = {file.name: f"scan_{number:04}.pdf" for number, file in enumerate(files)}
    for file in files:
        shutil.copy(file, target / names[file.name])
    return names


def pages_shown(found: list[CollectionPassage], document: str) -> set[int]:
    ends = accumulate(len(passage.text) for passage in found)
    shown = (passage for passage, end in zip(found, ends, strict=True) if end <= CHARACTERS)
    return {int(page[1]) for each in shown if each.document_id == document and (page := PAGE.search(each.locator))}


def measure(collection: Collection, questions: list[dict[str, Any]], names: dict[str, str], *, alone: bool) -> None:
    right, seconds = Counter[str](), []
    for row in questions:
        document, start = names.get(row["document"], row["document"]), time.process_time()
        found = collection.search(row["question"], top=20, documents=[document] if alone else None)
        seconds.append(time.process_time() - start)
        right["The evidence page is shown"] += bool(pages_shown(found, document).intersection(row["pages"]))
        right["The first hit is in the right document"] += bool(found) and found[0].document_id == document
    for name, count in right.items():
        print(f"{name}: {count} of {len(questions)} ({count / len(questions):.0%})")
    print(f"Median CPU time a search: {statistics.median(seconds):.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--set", default="filings", help="the folder of PDFs to search")
    parser.add_argument("--no-rerank", action="store_true", help="rank by keywords alone")
    parser.add_argument("--anonymous", action="store_true", help="rename the files to scan_0001.pdf and so on")
    parser.add_argument("--alone", action="store_true", help="search only each question's own document")
    arguments = parser.parse_args()
    rows = map(json.loads, (arguments.folder / "questions.jsonl").read_text(encoding="utf-8").splitlines())
    questions = [
        row
        for row in rows
        if row["set"] == arguments.set and row["pages"] and row["kind"] not in ("picture", "unanswerable")
    ]
    if not questions:
        parser.error(f"no question is in the set {arguments.set!r}")
    with tempfile.TemporaryDirectory() as copies, tempfile.TemporaryDirectory() as home:
        folder = arguments.folder / arguments.set
        names = anonymous_copy(folder, Path(copies)) if arguments.anonymous else {}
        collection = Collection(
            copies if names else folder,
            reranker=None if arguments.no_rerank else "auto",
            home=Path(home) if names else None,
        )
        measure(collection, questions, names, alone=arguments.alone)


if __name__ == "__main__":
    main()
