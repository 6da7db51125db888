"""Time and peak memory of indexing a JSONL corpus, and the time of a keyword search in it.

python scripts/bench_collection.py [--documents 100000]

The text is made up: documents of 60 to 200 words, drawn from 200,000 by Zipf's law, as in real prose. A query is two to
eight words of one document. Indexing runs in a fresh process, imports included. Exits with 1 if a goal is missed.
"""

import argparse
import json
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import accumulate
from pathlib import Path

from open_deep_research.retrieval.terms import STOP_WORDS
from open_deep_research.search.collection import Collection

GOAL_SECONDS, GOAL_MEGABYTES, GOAL_MILLISECONDS = 60, 1000, 100
VOCABULARY, QUERIES = 200_000, 200
SYLLABLES = [first + second for first in "bdfghklmnprstvz" for second in "aeiou"]


def write_corpus(path: Path, documents: int) -> list[tuple[str, str]]:
    """Gives queries, each with the id of the document that it was taken from."""
    chance = random.Random(0)
    made_up = ("".join(chance.choices(SYLLABLES, k=chance.randint(2, 4))) for _ in range(VOCABULARY))
    words = [*sorted(STOP_WORDS), *made_up]
    weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))
    asked, queries = set(chance.sample(range(documents), min(QUERIES, documents))), []
    with path.open("w", encoding="utf-8") as file:
        for number in range(documents):
            drawn = chance.choices(words, cum_weights=weights, k=chance.randint(60, 200))
            text = " ".join(" ".join(drawn[at : at + 16]).capitalize() + "." for at in range(0, len(drawn), 16))
            title = " ".join(chance.choices(words, k=2)).title()
            print(json.dumps({"id": str(number), "title": title, "text": text}), file=file)
            if number in asked:
                telling = [word for word in drawn if word not in STOP_WORDS]
                queries.append((" ".join(chance.sample(telling, chance.randint(2, 8))), str(number)))
    return queries


def measure(folder: Path, documents: int) -> bool:
    corpus = folder / "corpus.jsonl"
    queries = write_corpus(corpus, documents)
    start = time.perf_counter()
    subprocess.run([sys.executable, __file__, "--index", corpus], check=True)
    seconds, usage = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    on_disk = sum(file.stat().st_size for file in folder.rglob("*.sqlite")) / 1e6
    print(f"{documents:,} documents, {corpus.stat().st_size / 1e6:.0f} MB; the index takes {on_disk:.0f} MB on disk")
    print(
        f"Indexing: {seconds:.1f} s (goal {GOAL_SECONDS}), of which {usage.ru_utime + usage.ru_stime:.1f} s on the CPU"
    )
    print(f"Peak memory: {megabytes:.0f} MB (goal {GOAL_MEGABYTES})")

    collection, times, found = open_collection(corpus), [], 0
    for query, wanted in queries:
        start = time.perf_counter()
        passages = collection.search(query, hop=False)
        times.append(1000 * (time.perf_counter() - start))
        found += any(passage.document_id == wanted for passage in passages)
    slow = sorted(times)[int(0.95 * len(times))]
    print(f"Search: median {statistics.median(times):.0f} ms, 95th percentile {slow:.0f} ms (goal {GOAL_MILLISECONDS})")
    print(f"The query's own document is in the top ten for {found} of {len(queries)}")
    # A search that finds nothing would be quick too.
    works = found > len(queries) / 2
    return works and seconds <= GOAL_SECONDS and megabytes <= GOAL_MEGABYTES and slow <= GOAL_MILLISECONDS


def open_collection(corpus: Path) -> Collection:
    return Collection(corpus, reranker=None, home=corpus.parent / "home")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--documents", type=int, default=100_000)
    parser.add_argument("--index", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.index:
        open_collection(arguments.index)
        return 0
    with tempfile.TemporaryDirectory() as folder:
        return 0 if measure(Path(folder), arguments.documents) else 1


if __name__ == "__main__":
    sys.exit(main())
