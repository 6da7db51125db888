"""Ranks the passages of sources that are held in memory."""

import re
import sqlite3
import threading
import weakref
from collections.abc import Sequence
from typing import Protocol

from open_deep_research.core.evidence import Passage, Source, without_links
from open_deep_research.retrieval import fulltext
from open_deep_research.retrieval.context import context_of
from open_deep_research.retrieval.long_document import P, is_long, rank_within
from open_deep_research.retrieval.passages import cut
from open_deep_research.retrieval.question import terms_of

RERANKED = 20
"""How many of the best keyword matches a reranker is shown."""
_FUSION = 5
_CELL_BORDERS = re.compile(r"\|[-|: ]*\|")


class Reranker(Protocol):
    """A model that scores texts against a query."""

    def scores(self, query: str, texts: Sequence[str]) -> list[float]:
        """Return one score for each text. Higher is more relevant."""


class PassageIndex:
    """A thread-safe keyword index in memory. A `reranker` reorders its best matches."""

    def __init__(self, reranker: Reranker | None = None) -> None:
        self._reranker = reranker
        self._lock = threading.Lock()
        self._sources: set[str] = set()
        self._passages: list[Passage] = []
        self._db = sqlite3.connect(":memory:", check_same_thread=False, isolation_level="DEFERRED")
        self._db.execute(fulltext.SCHEMA)
        weakref.finalize(self, self._db.close)

    @classmethod
    def of(cls, source: Source) -> "PassageIndex":
        """Index one source by itself."""
        index = cls()
        index.add(source)
        return index

    def add(self, source: Source) -> None:
        """Cut a source into passages and index them, unless it was added before."""
        with self._lock, self._db:
            if source.id in self._sources:
                return
            for passage in cut(source):
                self._passages.append(passage)
                fulltext.add(self._db, len(self._passages) - 1, passage)
            self._sources.add(source.id)

    def search(self, query: str, top: int = 10) -> list[Passage]:
        """Return the `top` passages, best first. The order in which sources were added makes no difference."""
        with self._lock:
            subquery, expression = fulltext.matches(self._db, query)
            found = [(cost, self._passages[row]) for row, cost in self._db.execute(subquery, (expression,))]
        found.sort(key=lambda hit: (hit[0], hit[1].source.id, hit[1].start))
        return rerank(query, [passage for _, passage in found], self._reranker)[: max(top, 0)]


class DocumentIndex:
    """A keyword index of one source, for one thread. It ranks a long one as a collection does.

    A run of the first release (`is_legacy`) cites passages from plain BM25, so it gets that.
    """

    def __init__(self, source: Source, *, is_legacy: bool = False) -> None:
        self._passages, self._is_long = cut(source), is_long(source) and not is_legacy
        self._db = sqlite3.connect(":memory:", check_same_thread=False)
        self._db.execute(fulltext.SCHEMA)
        weakref.finalize(self, self._db.close)
        for row, passage in enumerate(self._passages):
            fulltext.insert(self._db, row, fulltext.columns(passage, with_context=self._is_long))

    def search(self, query: str, top: int = 10) -> list[Passage]:
        """Return the `top` passages, best first."""
        if self._is_long and (found := rank_within(self._db, terms_of(query), self._passages, 0)):
            return [passage for _, passage in found[:top]]
        subquery, expression = fulltext.matches(self._db, query)
        rows = self._db.execute(f"{subquery} ORDER BY cost, row LIMIT ?", (expression, top))
        return [self._passages[row] for row, _ in rows]


def rerank(query: str, passages: list[P], reranker: Reranker | None) -> list[P]:
    """Reorder the first `RERANKED` passages of a keyword ranking."""
    head = passages[:RERANKED]
    if reranker is None or len(head) < 2:
        return passages
    scores = reranker.scores(query, [in_context(passage) for passage in head])
    order = sorted(range(len(head)), key=lambda place: -scores[place])
    return [head[place] for place in order] + passages[RERANKED:]


def rerank_within_documents(query: str, passages: list[P], reranker: Reranker | None) -> list[P]:
    """Reorder the first `RERANKED` passages by both rankings. Each document keeps its places.

    A reranker sees one passage, which does not tell it whether the document is the one that is meant.
    """
    head = passages[:RERANKED]
    if reranker is None or len(head) < 2:
        return passages
    texts = (without_links(f"{context_of(passage)} {passage.text}") for passage in head)
    scores = reranker.scores(query, [" ".join(_CELL_BORDERS.sub("|", text).split()) for text in texts])
    result = list(passages)
    for source in {passage.source for passage in head}:
        places = [place for place, passage in enumerate(head) if passage.source == source]
        by_model = sorted(places, key=lambda place: -scores[place])
        fused = {
            place: 1 / (_FUSION + rank) + 1 / (_FUSION + by_model.index(place)) for rank, place in enumerate(places)
        }
        for place, taken in zip(places, sorted(places, key=fused.__getitem__, reverse=True), strict=True):
            result[place] = head[taken]
    return result


def in_context(passage: Passage) -> str:
    """Format a passage for a small model: plain text after its title, since it may not name its subject."""
    text = " ".join(without_links(passage.text).split())
    return f"{passage.title[:200]}: {text}" if passage.title else text
