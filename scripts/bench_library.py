"""Measures the library: `scale` for time and memory, `quality` for hybrid search against keywords.

`scale` gives its notes random vectors of the default model's size, since embedding them for real takes long.
Queries go through the real model. The notes and queries of `quality` are model-written.
"""

import argparse
import itertools
import json
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from open_deep_research import Library
from open_deep_research.models.embedding import DEFAULT_MODEL

QUESTIONS = Path(__file__).parents[1] / "tests" / "library" / "paraphrases.tsv"
SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aiou"]
VOCABULARY = ["".join(parts) for parts in itertools.islice(itertools.product(SYLLABLES, repeat=3), 0, None, 4)]
ZIPF = list(itertools.accumulate(1 / rank for rank in range(1, len(VOCABULARY) + 1)))


class RandomVectors:
    """Each leans toward one direction, as real ones do, so that a search has thousands of near notes to rank."""

    name = DEFAULT_MODEL

    def __init__(self) -> None:
        from open_deep_research.models.embedding import LocalEmbedder

        self._random = np.random.default_rng(0)
        centre = np.mean(LocalEmbedder(self.name).embed([words(random.Random(n), 5) for n in range(20)]), axis=0)
        self._centre = centre / np.linalg.norm(centre)

    def embed(self, texts: Sequence[str]) -> list[list[float]]:
        return (self._random.normal(size=(len(texts), len(self._centre))) + 7 * self._centre).tolist()


def words(rng: random.Random, number: int) -> str:
    return " ".join(rng.choices(VOCABULARY, cum_weights=ZIPF, k=number))


def milliseconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return round((time.perf_counter() - start) * 1000, 1)


def build(home: Path, size: int) -> None:
    rng, folder = random.Random(0), home / "library" / "notes"
    folder.mkdir(parents=True)
    for n in range(size):
        (folder / f"note-{n}.md").write_text(
            f"---\nid: n{n}\nkind: finding\ntitle: {words(rng, 8)}\ntopics: [t{n % 200}]\ncreated_at: 2026-01-01\n"
            f"sources:\n- url: https://example.org/{n // 3}\n  quote: {words(rng, 30)}\n---\n{words(rng, 50)}\n"
        )
    library = Library(home, embedding_model="none")
    print(f"first index of {size:,} notes: {milliseconds(library.reindex) / 1000:.1f} s", flush=True)
    Library(home, embedder=RandomVectors()).reindex()


def measure(home: Path, model: str) -> None:
    rng, library = random.Random(1), Library(home, embedding_model=model)
    figures: dict[str, object] = {"model": model}
    figures["first search, with loading, ms"] = milliseconds(partial(library.search, words(rng, 5)))
    for name, filters in {"search": {}, "search in a topic": {"topic": "t7"}}.items():
        start = time.process_time()
        times = sorted(milliseconds(partial(library.search, words(rng, 5), **filters)) for _ in range(40))
        figures[f"{name}, mean processor ms"] = round((time.process_time() - start) * 1000 / len(times))
        figures[f"{name}, ms"] = {"median": statistics.median(times), "p95": times[37], "most": times[-1]}
    figures["peak MB"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> (20 if sys.platform == "darwin" else 10)
    file = library.folder / "notes" / "note-1.md"
    file.write_text(f"{file.read_text()}{time.time()}\n")
    start = time.process_time()
    figures["reindex after one edit, ms"] = milliseconds(library.reindex)
    figures["reindex, processor ms"] = round((time.process_time() - start) * 1000)
    adds = [milliseconds(partial(library.add, f"{words(rng, 30)} {time.time()}", kind="finding")) for _ in range(9)]
    figures["add, median ms"] = statistics.median(adds)
    print(json.dumps(figures), flush=True)


def quality(home: Path) -> None:
    rows = [line.split("\t") for line in QUESTIONS.read_text("utf-8").splitlines() if not line.startswith("#")]
    library = Library(home, embedding_model=DEFAULT_MODEL)
    ids = [library.add(note, kind="finding").id for note, _, _ in rows]
    for (name, column), keywords_only in itertools.product({"paraphrased": 1, "exact": 2}.items(), (True, False)):
        lists = [[card.id for card in library.search(row[column], keywords_only=keywords_only)] for row in rows]
        ranks = [found.index(wanted) + 1 for wanted, found in zip(ids, lists, strict=True) if wanted in found]
        print(
            f"{name} queries, {'keywords' if keywords_only else 'hybrid'}: first {ranks.count(1)}/{len(rows)}, "
            f"in top 5 {sum(rank <= 5 for rank in ranks)}, MRR {sum(1 / rank for rank in ranks) / len(rows):.2f}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["scale", "quality", "build", "measure"])
    parser.add_argument("--notes", type=int, default=50_000)
    parser.add_argument("--home", type=Path, help="keep the library here, to measure it again")
    parser.add_argument("--model", default=DEFAULT_MODEL, help="for `measure`, a step of `scale`")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        home = arguments.home or Path(scratch)
        if arguments.what == "quality":
            quality(Path(scratch))
        elif arguments.what == "build":
            build(home, arguments.notes)
        elif arguments.what == "measure":
            measure(home, arguments.model)
        else:
            # A process for each step, so that each peak of memory is its own.
            steps = [] if (home / "library").exists() else [["build", "--notes", str(arguments.notes)]]
            for step in (*steps, ["measure"], ["measure", "--model", "none"]):
                subprocess.run([sys.executable, __file__, *step, "--home", str(home)], check=True)


if __name__ == "__main__":
    main()
