"""Ranks passages by BM25 in an SQLite FTS5 table, in memory or on disk."""

import math
import re
import sqlite3
from bisect import bisect_left
from collections.abc import Sequence

from open_deep_research.core.evidence import Passage
from open_deep_research.retrieval.context import context_of, labels_in
from open_deep_research.retrieval.terms import indexable, is_unspaced, name_key, name_keys, query_terms, subject_of

_COLUMNS = "title, heading, body, menu, subject"
SCHEMA = f"CREATE VIRTUAL TABLE words USING fts5({_COLUMNS}, content='', tokenize='porter unicode61')"
_WEIGHTS = "3, 2, 1, 0.15, 0.5"
# Every passage of a document has its title.
_WEIGHTS_WITHIN = "0, 2, 1, 0.15, 0"
_LINK_WORDS = re.compile(r"\[([^\[\]]*)\]\(")
# Scoring costs time for each matching row, and a word that is everywhere says little.
_MAX_ROWS_SCORED = 30_000


def add(db: sqlite3.Connection, row: int, passage: Passage) -> None:
    """Index a passage under this row number."""
    insert(db, row, columns(passage))


def insert(db: sqlite3.Connection, row: int, texts: tuple[str, ...]) -> None:
    """Index what `columns` made of a passage."""
    db.execute(f"INSERT INTO words(rowid, {_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?)", (row, *texts))


def remove(db: sqlite3.Connection, row: int, texts: tuple[str, ...]) -> None:
    """Remove a row. The table stores no text, so it needs what the row was given."""
    db.execute(f"INSERT INTO words(words, rowid, {_COLUMNS}) VALUES ('delete', ?, ?, ?, ?, ?, ?)", (row, *texts))


def matches(db: sqlite3.Connection, query: str) -> tuple[str, str]:
    """Build a subquery that selects `row` and `cost` (lower is better). Return it and its one parameter."""
    counted = sorted(_spelling_in_index(db, term) for term in query_terms(query))
    chosen, rows = list[str](), 0
    for count, expression in counted:
        rows += count
        if count and (not chosen or rows <= _MAX_ROWS_SCORED):
            chosen.append(expression)
    # A query that names a document finds its opening, which short pages that merely mention it would outscore.
    chosen += [f'"{_subject_token(key)}"' for key in sorted(name_keys(query))]
    subquery = f"SELECT rowid AS row, bm25(words, {_WEIGHTS}) AS cost FROM words WHERE words MATCH ?"
    return subquery, " OR ".join(chosen) or '""'


def size(db: sqlite3.Connection) -> int:
    """Count the rows."""
    return int(db.execute("SELECT count(*) FROM words_docsize").fetchone()[0])


def frequencies(db: sqlite3.Connection, term: str, rows: range, indexed: int) -> dict[int, float]:
    """Return the term-frequency part of BM25 for those of `rows` that hold the term. `indexed` is the table's size."""
    count, expression = _spelling_in_index(db, term)
    if not count:
        return {}
    # FTS5 multiplies in the term's rarity in the whole table, by this formula.
    rarity = math.log((indexed - count + 0.5) / (count + 0.5))
    found = db.execute(
        f"SELECT rowid, -bm25(words, {_WEIGHTS_WITHIN}) FROM words WHERE words MATCH ? AND rowid BETWEEN ? AND ?",
        (expression, rows.start, rows.stop - 1),
    )
    return {row: score / (rarity if rarity > 0 else 1e-6) for row, score in found if score}


def is_in_a_heading(db: sqlite3.Connection, term: str, rows: range) -> bool:
    """Tell whether any of `rows` has the term in its heading, caption or table header."""
    query = "SELECT 1 FROM words WHERE words MATCH ? AND rowid BETWEEN ? AND ?"
    return bool(db.execute(query, (f'heading: "{term}"', rows.start, rows.stop - 1)).fetchone())


def counts(db: sqlite3.Connection, term: str, ranges: Sequence[range]) -> tuple[int, list[int]]:
    """Count the rows whose own text holds the term: in all, and in each range."""
    rows = [row for (row,) in db.execute("SELECT rowid FROM words(?) ORDER BY rowid", (f'body: "{term}"',))]
    return len(rows), [bisect_left(rows, each.stop) - bisect_left(rows, each.start) for each in ranges]


def _spelling_in_index(db: sqlite3.Connection, term: str) -> tuple[int, str]:
    """Return the number of rows that hold the term, and the expression that finds them."""
    spellings = [f'"{term}"*' if len(term) == 1 and is_unspaced(term) else f'"{term}"']
    if len(term) >= 5 and term.isalpha():
        # The stemmer knows only English; other languages' endings and compounds are matched by prefix.
        spellings += [f'"{term[:length]}"*' for length in range(len(term), max(4, len(term) - 3), -1)]
    for expression in spellings:
        (count,) = db.execute("SELECT count(*) FROM words WHERE words MATCH ?", (expression,)).fetchone()
        if count:
            return count, expression
    return 0, ""


def columns(passage: Passage, *, with_context: bool = False) -> tuple[str, ...]:
    """Return the text of each column for a passage. Its context is its captions and its table's header."""
    text = indexable(passage.text)
    heading = f"{passage.source.heading_at(passage.start)} {passage.source.term_at(passage.start)}"
    body, menu = ("", text) if _is_menu(passage.text, len(text)) else (text, "")
    if with_context and body:
        heading += f"\n{context_of(passage)}\n{labels_in(passage)}"
    subject = _subject_token(name_key(subject_of(passage.title))) if passage.start == 0 else ""
    return indexable(passage.title), indexable(heading), body, menu, subject


def _is_menu(markdown: str, visible: int) -> bool:
    """Detect a table of contents, an index or minified search data, which match any query and answer none."""
    links = _LINK_WORDS.findall(markdown)
    if len(links) >= 5:
        return sum(map(len, links)) > 0.5 * visible
    return visible > 500 and "\n" not in markdown and sum(map(markdown.count, '"[]{}')) > 0.08 * visible


def _subject_token(key: str) -> str:
    """Wrap a key in digits, so that it differs from ordinary words and is not stemmed."""
    return f"0{key}0" if key else ""
