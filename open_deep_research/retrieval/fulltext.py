"""BM25 over passages in an SQLite FTS5 table, wherever that table lives."""

import re
import sqlite3

from open_deep_research.core.evidence import Passage
from open_deep_research.retrieval.terms import indexable, is_unspaced, query_terms

SCHEMA = "CREATE VIRTUAL TABLE words USING fts5(title, heading, body, menu, content='', tokenize='porter unicode61')"
_WEIGHTS = "3, 2, 1, 0.15"
_LINK_WORDS = re.compile(r"\[([^\[\]]*)\]\(")
# Scoring costs time for each matching row, and a word that is everywhere says little.
_MAX_ROWS_SCORED = 30_000


def add(db: sqlite3.Connection, row: int, passage: Passage) -> None:
    db.execute("INSERT INTO words(rowid, title, heading, body, menu) VALUES (?, ?, ?, ?, ?)", (row, *_columns(passage)))


def remove(db: sqlite3.Connection, row: int, passage: Passage) -> None:
    """The table keeps no text, so it must be told again what the row held."""
    db.execute(
        "INSERT INTO words(words, rowid, title, heading, body, menu) VALUES ('delete', ?, ?, ?, ?, ?)",
        (row, *_columns(passage)),
    )


def matches(db: sqlite3.Connection, query: str) -> tuple[str, str]:
    """A subquery that gives `row` and `cost` (lower is better) for any query text, and its one parameter."""
    counted = sorted(_spelling_in_index(db, term) for term in query_terms(query))
    chosen, rows = [], 0
    for count, expression in counted:
        rows += count
        if count and (not chosen or rows <= _MAX_ROWS_SCORED):
            chosen.append(expression)
    subquery = f"SELECT rowid AS row, bm25(words, {_WEIGHTS}) AS cost FROM words WHERE words MATCH ?"
    return subquery, " OR ".join(chosen) or '""'


def _spelling_in_index(db: sqlite3.Connection, term: str) -> tuple[int, str]:
    """The number of rows that hold the term, and the expression that finds them."""
    spellings = [f'"{term}"*' if len(term) == 1 and is_unspaced(term) else f'"{term}"']
    if len(term) >= 5 and term.isalpha():
        # The stemmer knows only English; other languages' endings and compounds are met by prefix.
        spellings += [f'"{term[:length]}"*' for length in range(len(term), max(4, len(term) - 3), -1)]
    for expression in spellings:
        (count,) = db.execute("SELECT count(*) FROM words WHERE words MATCH ?", (expression,)).fetchone()
        if count:
            return count, expression
    return 0, ""


def _columns(passage: Passage) -> tuple[str, str, str, str]:
    text = indexable(passage.text)
    links = _LINK_WORDS.findall(passage.text)
    # A table of contents or an index names everything and explains nothing.
    is_menu = len(links) >= 5 and sum(map(len, links)) > 0.5 * len(text)
    heading = passage.source.heading_at(passage.start)
    return indexable(passage.title), indexable(heading), "" if is_menu else text, text if is_menu else ""
