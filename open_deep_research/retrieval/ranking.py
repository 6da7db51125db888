"""Orders a handful of passages by a query."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing

from open_deep_research.core.evidence import Passage
from open_deep_research.retrieval import fulltext


def rank(query: str, passages: Sequence[Passage]) -> list[Passage]:
    """Those that match, best first."""
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute(fulltext.SCHEMA)
        for row, passage in enumerate(passages):
            fulltext.add(db, row, passage)
        subquery, expression = fulltext.matches(db, query)
        return [passages[row] for row, _ in db.execute(f"{subquery} ORDER BY cost, row", (expression,))]
