"""Filters and ranks notes with SQL over the index."""

import sqlite3
from collections.abc import Iterable, Sequence
from datetime import date
from typing import Any, NamedTuple, TypedDict, get_args

from open_deep_research.core import clock
from open_deep_research.core.errors import SetupError
from open_deep_research.library.index import embedded_text, name_of, note_at, row_for
from open_deep_research.library.notes import Card, Confidence, Kind, Note, utc_timestamp
from open_deep_research.retrieval import fulltext
from open_deep_research.retrieval.terms import query_terms, stems

_WEIGHTS = "2, 1.5, 1, 0.4"
_CHOICES = {"kind": get_args(Kind), "confidence": get_args(Confidence)}
_LIKELY_DUPLICATE = 0.6


class Filters(TypedDict, total=False):
    """The filters of a search. A note must pass each one, and a list means any of its values."""

    topic: str | Sequence[str] | None
    kind: str | Sequence[str] | None
    run: str | Sequence[str] | None
    confidence: str | Sequence[str] | None
    since: str | date | None
    until: str | date | None
    stale: bool | None


class Where(NamedTuple):
    """An SQL condition and its parameters."""

    sql: str = "1"
    values: tuple[Any, ...] = ()


def where(filters: Filters) -> Where:
    """Turn filters into an SQL condition, or raise `SetupError` for an unknown filter or an invalid value."""
    tests, values = ["1"], list[Any]()
    given: dict[str, Any] = dict(filters)
    for name, value in given.items():
        if name not in Filters.__annotations__:
            raise SetupError(f"There is no filter called {name}: use {', '.join(Filters.__annotations__)}")
        if value in (None, "", [], ()):
            continue
        if name == "stale":
            tests.append(f"coalesce(notes.stale_at <= ?, 0) = {int(bool(value))}")
            values.append(clock.now())
        elif name in ("since", "until"):
            try:
                values.append(utc_timestamp(value))
            except ValueError as error:
                raise SetupError(f"{name} cannot be {value!r}: {error}") from None
            if name == "until" and len(str(value)) <= len("YYYY-MM-DD"):
                values[-1] = values[-1].replace("00:00:00", "23:59:59")
            tests.append(f"notes.created_at {'>=' if name == 'since' else '<='} ?")
        else:
            chosen = _texts(name, value)
            if name in _CHOICES and (wrong := [item for item in chosen if item not in _CHOICES[name]]):
                raise SetupError(f"{name} cannot be {wrong[0]!r}: use {', '.join(_CHOICES[name])}")
            marks = ", ".join("?" * len(chosen))
            if name == "topic":
                chosen = [" ".join(topic.split()).lstrip("#").lower() for topic in chosen]
                tests.append(f"+notes.row IN (SELECT row FROM facets WHERE facet = 'topic' AND value IN ({marks}))")
            else:
                tests.append(f"notes.{name} IN ({marks})")
            values += chosen
    return Where(" AND ".join(tests), tuple(values))


def _texts(name: str, value: object) -> list[str]:
    values: list[Any] = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    if not all(isinstance(each, str) for each in values):
        raise SetupError(f"{name} cannot be {value!r}: give text, or a list of texts")
    return values


def by_keywords(
    db: sqlite3.Connection, query: str, allowed: Where, most: int, *, prefixes: bool = False
) -> dict[int, float]:
    """Return the BM25 scores of the best matching rows, best first. `prefixes` allows for unfinished words."""
    expressions = [fulltext.matches(db, query)[1], *(_prefixes(db, query) if prefixes else ())]
    found = db.execute(
        f"""SELECT notes.row, -bm25(words, {_WEIGHTS}) AS score FROM words CROSS JOIN notes ON notes.row = words.rowid
            WHERE words MATCH ? AND {allowed.sql} ORDER BY score DESC, notes.id LIMIT ?""",
        (" OR ".join(expressions), *allowed.values, most),
    )
    return dict(found.fetchall())


def _prefixes(db: sqlite3.Connection, query: str) -> list[str]:
    """Make a prefix of a word that stands alone or is in no note. Numbers stay whole: 41 is not 412."""

    def is_known(term: str) -> bool:
        return bool(db.execute("SELECT 1 FROM words WHERE words MATCH ?", (f'"{term}"',)).fetchone())

    terms = query_terms(query)
    words = [term for term in terms if len(term) > 1 and term.isalpha()]
    return [f'"{word}"*' for word in words if len(terms) == 1 or not is_known(word)]


def duplicates(db: sqlite3.Connection, note: Note) -> list[Card]:
    """Find the notes of the same kind that share most of their words with this one."""
    gist = embedded_text(note)
    ours, cards = stems(gist), []
    for row in by_keywords(db, gist[:300], where({"kind": note.kind}), 8):
        other = note_at(db, row)
        theirs = stems(embedded_text(other))
        overlap = len(ours & theirs) / (len(ours | theirs) or 1)
        if other.id != note.id and overlap >= _LIKELY_DUPLICATE:
            cards.append(other.card(round(overlap, 3)))
    return sorted(cards, key=lambda card: -(card.score or 0))


def related(db: sqlite3.Connection, row: int, most: int) -> list[Card]:
    """Rank the notes related to this row's. Links count most, then a shared source, then shared words and topics."""
    note, scores = note_at(db, row), dict[int, float]()
    links = db.execute("SELECT value FROM facets WHERE row = ? AND facet = 'link'", (row,)).fetchall()
    linked = {row_for(db, link) for (link,) in links}
    incoming = db.execute(
        "SELECT row, value FROM facets WHERE facet = 'link' AND (value LIKE ? OR value LIKE ?)",
        (f"%{note.id}", name_of(note.path)),
    )
    linked |= {other for other, link in incoming.fetchall() if row_for(db, link) == row}
    scores |= {other: 4 for other in linked if other is not None}
    for facet, weight in (("source", 1.5), ("topic", 0.5)):
        sharing = db.execute(
            """SELECT notes.row FROM facets AS ours JOIN facets AS theirs USING (facet, value)
                JOIN notes ON notes.row = theirs.row WHERE ours.row = ? AND facet = ?
                GROUP BY notes.row ORDER BY count(*) DESC, notes.id LIMIT ?""",
            (row, facet, most * 20),
        )
        for (other,) in sharing:
            scores[other] = scores.get(other, 0) + weight
    alike = by_keywords(db, embedded_text(note)[:300], Where(), most * 5)
    for other, score in alike.items():
        scores[other] = scores.get(other, 0) + score / max(alike.values())
    scores.pop(row, None)
    return cards_for(db, scores, most)


def cards_for(db: sqlite3.Connection, scores: dict[int, float], most: int) -> list[Card]:
    """Make cards for the best rows. Ties go by id, not by row, so that a rebuilt index gives the same order."""
    ids = {row: db.execute("SELECT id FROM notes WHERE row = ?", (row,)).fetchone() for row in scores}
    best = sorted((row for row in scores if ids[row]), key=lambda row: (-round(scores[row], 6), ids[row]))
    return [note_at(db, row).card(round(scores[row], 3)) for row in best[:most]]
