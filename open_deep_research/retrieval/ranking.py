"""Ranks, deduplicates and merges short lists of passages."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing
from itertools import chain, zip_longest

from open_deep_research.core.evidence import Passage
from open_deep_research.retrieval import fulltext
from open_deep_research.retrieval.terms import keywords


def rank(query: str, passages: Sequence[Passage]) -> list[Passage]:
    """Return the passages that match the query, best first."""
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute(fulltext.SCHEMA)
        for row, passage in enumerate(passages):
            fulltext.add(db, row, passage)
        subquery, expression = fulltext.matches(db, query)
        return [passages[row] for row, _ in db.execute(f"{subquery} ORDER BY cost, row", (expression,))]


def distinct(query: str, passages: Sequence[Passage]) -> list[Passage]:
    """Drop the passages that repeat a better one from another source, as a mirror does."""
    asked, kept = keywords(query), dict[Passage, set[str]]()
    for passage in passages:
        words = keywords(f"{passage.title} {passage.text}")
        additions = (words - theirs for other, theirs in kept.items() if other.source != passage.source)
        # A near copy with another figure is a disagreement, which must be seen.
        if all(len(new) > len(words) / 8 or new & asked or any(map(str.isdigit, new)) for new in additions):
            kept[passage] = words
    return list(kept)


def independent_sources(passages: Sequence[Passage]) -> int:
    """Count the sources of these passages. Copies of one text count once."""
    kept: list[Passage] = []
    for passage in passages:
        words = keywords(passage.text)
        if all(other.source != passage.source and len(words - keywords(other.text)) > len(words) / 8 for other in kept):
            kept.append(passage)
    return len(kept)


def in_turn(rankings: Sequence[Sequence[Passage]]) -> list[Passage]:
    """Interleave rankings: the best of each, then the second best of each, and so on."""
    return list(dict.fromkeys(passage for passage in chain(*zip_longest(*rankings)) if passage))
