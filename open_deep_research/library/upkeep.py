"""Counts and audits the library's notes, and formats their references."""

import sqlite3
from pathlib import Path

from pydantic import BaseModel

from open_deep_research.core import clock
from open_deep_research.library.editing import holds_credential
from open_deep_research.library.index import note_at, row_for
from open_deep_research.library.notes import Note, Problem


class Stats(BaseModel):
    """What the library holds, as `Library.stats` returns it."""

    folder: str
    notes: int
    kinds: dict[str, int]
    confidence: dict[str, int]
    topics: int
    sources: int
    stale: int
    skipped: list[Problem]
    embedding_model: str | None
    embedded: int


class Reindexed(BaseModel):
    """What `Library.reindex` did."""

    notes: int
    read: int
    """Files that were new or had changed."""
    embedded: int
    skipped: list[Problem]
    warnings: list[str]


def size(db: sqlite3.Connection) -> int:
    """Count the notes."""
    return int(db.execute("SELECT count(*) FROM notes").fetchone()[0])


def skipped(db: sqlite3.Connection) -> list[Problem]:
    """List the files that could not be read as notes."""
    broken = db.execute("SELECT path, problem FROM files INDEXED BY skipped WHERE problem IS NOT NULL ORDER BY path")
    return [Problem(path=path, problem=problem) for path, problem in broken]


def stats(db: sqlite3.Connection, folder: Path, model: str | None) -> Stats:
    """Count what the index holds. `embedded` counts the vectors of this model only."""

    def number(query: str, *values: str | None) -> int:
        return int(db.execute(query, values).fetchone()[0])

    return Stats(
        folder=str(folder),
        notes=size(db),
        kinds=dict(db.execute("SELECT kind, count(*) FROM notes GROUP BY 1").fetchall()),
        confidence=dict(db.execute("SELECT confidence, count(*) FROM notes GROUP BY 1").fetchall()),
        topics=number("SELECT count(DISTINCT value) FROM facets WHERE facet = 'topic'"),
        sources=number("SELECT count(DISTINCT value) FROM facets WHERE facet = 'source'"),
        stale=number("SELECT count(*) FROM notes WHERE stale_at <= ?", clock.now()),
        skipped=skipped(db),
        embedding_model=model,
        embedded=number("SELECT count(*) FROM notes JOIN vectors USING (gist) WHERE model = ?", model),
    )


def audit(db: sqlite3.Connection) -> list[Problem]:
    """List the problems of every file and note."""
    problems, first_with = skipped(db), dict[str, str]()
    for row, stated_id, wording in db.execute("SELECT row, stated_id, wording FROM notes ORDER BY path").fetchall():
        note = note_at(db, row)
        links = db.execute("SELECT value FROM facets WHERE row = ? AND facet = 'link'", (row,)).fetchall()
        original = first_with.setdefault(wording, note.id)
        faults = {
            "it is a finding with no source": note.kind == "finding" and not note.sources,
            "none of its sources has a quote": note.kind == "finding"
            and bool(note.sources)
            and not any(source.quote for source in note.sources),
            "it is disputed": note.confidence == "disputed",
            f"it has been stale since {(note.stale_at or '')[:10]}": note.stale,
            f"another file has its id, {stated_id}": stated_id != note.id,
            f"it says the same as {original}": original != note.id,
            "it holds a key or password": holds_credential(note),
        } | {f"its link to {link} leads to no note": row_for(db, link) is None for (link,) in links}
        problems += [Problem(path=note.path, id=note.id, problem=fault) for fault, found in faults.items() if found]
    return problems


def references(notes: list[Note]) -> list[str]:
    """Format a line for each of the notes' sources, with its quote."""
    lines = []
    for source in (source for note in notes for source in note.sources):
        dates = {"Archived": source.archived_at, "Accessed": source.retrieved_at}
        parts = [", ".join(filter(None, [source.title, source.locator])), source.url]
        parts += [f"{name} {when[:10]}" for name, when in dates.items() if when]
        if source.quote:
            parts.append(f"“{source.quote}”")
        lines.append(" ".join(". ".join(filter(None, parts)).split()))
    return list(dict.fromkeys(lines))
