"""Time the first indexing of a folder, with an empty cache.

    python scripts/bench_indexing.py FOLDER [--wait-for-ocr]

The wall time counts only on an idle machine. The CPU time includes that of the converting processes.
"""

import argparse
import resource
import sys
import tempfile
import time
from pathlib import Path

from open_deep_research.documents.isolated import CORES, stop_idle_workers
from open_deep_research.search.collection import Collection
from open_deep_research.search.collection_ocr import background


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--wait-for-ocr", action="store_true", help="as a program does by default, and a run does not")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        started = time.perf_counter()
        collection = Collection(arguments.folder, reranker=None, home=Path(home), wait_for_ocr=arguments.wait_for_ocr)
        seconds = time.perf_counter() - started
        background.stop()
        stop_idle_workers()  # A process's time is counted once it has ended.
        cards, awaited = collection.documents(), collection.awaiting_ocr()
        own, workers = resource.getrusage(resource.RUSAGE_SELF), resource.getrusage(resource.RUSAGE_CHILDREN)
        started = time.perf_counter()
        Collection(arguments.folder, reranker=None, home=Path(home), wait_for_ocr=False)
        again = time.perf_counter() - started
        background.stop()
    own_cpu, workers_cpu = (usage.ru_utime + usage.ru_stime for usage in (own, workers))
    megabytes = own.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print(f"{len(cards)} documents, {sum(card.pages for card in cards)} pages")
    print(f"{len(collection.skipped)} skipped, {len(awaited)} awaiting OCR")
    print(f"Searchable after {seconds:.1f} s on {CORES} cores. Opening the index again: {again:.2f} s")
    print(f"CPU: {own_cpu + workers_cpu:.1f} s, of which {own_cpu:.1f} s in the main process")
    print(f"Peak memory of the main process: {megabytes:.0f} MB")


if __name__ == "__main__":
    main()
