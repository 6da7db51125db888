"""The index of a collection on disk: its documents, their passages and the full-text table."""

import json
import sqlite3
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from open_deep_research.core.clock import now
from open_deep_research.core.evidence import Document, Mark, Passage, Source
from open_deep_research.retrieval import fulltext
from open_deep_research.retrieval.passages import cut
from open_deep_research.search.collection_cards import DocumentCard, card_of
from open_deep_research.search.collection_files import Entry, Skipped

_SCHEMA = f"""
BEGIN;
CREATE TABLE files (url TEXT PRIMARY KEY, version TEXT, skipped TEXT, retry_at REAL) WITHOUT ROWID;
CREATE TABLE documents (
    id INTEGER PRIMARY KEY, file TEXT, url TEXT UNIQUE, name TEXT, indexed_at TEXT, card TEXT, content TEXT
);
CREATE INDEX documents_by_file ON documents (file);
CREATE TABLE passages (id INTEGER PRIMARY KEY, document INTEGER, start INTEGER, stop INTEGER);
CREATE INDEX passages_by_document ON passages (document);
{fulltext.SCHEMA};
COMMIT;
"""
# Enough that a tie at the cut-off is settled by address, not by when a file was indexed.
_SPARE_FOR_TIES = 200


@dataclass(frozen=True)
class CollectionPassage(Passage):
    document_id: str
    """A record's id, or a file's path within the folder."""


class Prepared(NamedTuple):
    """A document that is ready to be written. It can be pickled."""

    name: str
    url: str
    card: str
    content: str
    passages: list[tuple[int, int, tuple[str, ...]]]


def prepare(entry: Entry) -> Prepared:
    """Do the part of indexing a document that needs no database, so that any process can."""
    name, url, document = entry
    source = Source(url, document)
    card = card_of(name, source)
    content = [document.text_content, document.title, document.marks, dict(document.anchors), document.notes]
    return Prepared(
        name,
        url,
        json.dumps([card.title, card.pages, card.outline, card.details]),
        json.dumps([*content, card.details]),
        [(passage.start, passage.end, fulltext.columns(passage)) for passage in cut(source)],
    )


class Store:
    """One connection's view of an index. Writers must hold the collection's lock, and commit."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def create(self) -> None:
        if not self._db.execute("SELECT 1 FROM sqlite_master").fetchone():
            # Searches go on while another process updates the index.
            self._db.execute("PRAGMA journal_mode = WAL")
            self._db.executescript(_SCHEMA)

    def commit(self) -> None:
        self._db.commit()

    def versions(self) -> dict[str, str]:
        """Return the version of each file that is indexed, in whole or in part."""
        return dict(self._db.execute("SELECT url, version FROM files"))

    def unfinished(self) -> set[str]:
        return {url for (url,) in self._db.execute("SELECT url FROM files WHERE skipped IS NULL")}

    def due_for_retry(self, time: float) -> set[str]:
        return {url for (url,) in self._db.execute("SELECT url FROM files WHERE retry_at <= ?", (time,))}

    def skipped(self) -> list[Skipped]:
        rows = self._db.execute("SELECT skipped FROM files WHERE skipped != '[]' ORDER BY url")
        return [Skipped(*each) for (entries,) in rows for each in json.loads(entries)]

    def awaiting_ocr(self, only: str | None = None) -> dict[str, str]:
        """Return the version of each file whose pictures are still to be read, or of the one at `only`."""
        where, values = ("url = ?", [only]) if only else ("skipped != '[]'", [])
        rows = self._db.execute(f"SELECT url, version, coalesce(skipped, '[]') FROM files WHERE {where}", values)
        return {url: version for url, version, lines in rows if any(Skipped(*x).awaits_ocr for x in json.loads(lines))}

    def is_empty(self) -> bool:
        return not self._db.execute("SELECT 1 FROM passages").fetchone()

    def begin_file(self, file: str, version: str) -> int:
        """Mark a file as unfinished. Return how many of its documents are indexed already."""
        self._db.execute("REPLACE INTO files VALUES (?, ?, NULL, NULL)", (file, version))
        return int(self._db.execute("SELECT count(*) FROM documents WHERE file = ?", (file,)).fetchone()[0])

    def add_document(self, file: str, entry: Entry) -> None:
        self.add_prepared(file, prepare(entry))

    def add_prepared(self, file: str, prepared: Prepared) -> None:
        document_row = self._db.execute(
            "INSERT INTO documents VALUES (NULL, ?, ?, ?, ?, ?, ?)",
            (file, prepared.url, prepared.name, now(), prepared.card, prepared.content),
        ).lastrowid
        for start, end, texts in prepared.passages:
            row = self._db.execute("INSERT INTO passages VALUES (NULL, ?, ?, ?)", (document_row, start, end)).lastrowid
            assert row is not None
            fulltext.insert(self._db, row, texts)

    def finish_file(self, file: str, skipped: list[Skipped], retry_at: float | None) -> None:
        self._db.execute(
            "UPDATE files SET skipped = ?, retry_at = ? WHERE url = ?", (json.dumps(skipped), retry_at, file)
        )

    def remove_file(self, file: str, check: Callable[[], None]) -> None:
        """Remove a file's documents. If `check` raises between two, the rest are left under a version of no file."""
        self._db.execute("UPDATE files SET version = '' WHERE url = ?", (file,))
        for document, url in self._db.execute("SELECT id, url FROM documents WHERE file = ?", (file,)).fetchall():
            check()
            source = self.source(url)
            assert source is not None
            spans = self._db.execute("SELECT id, start, stop FROM passages WHERE document = ?", (document,))
            for row, start, end in spans.fetchall():
                fulltext.remove(self._db, row, Passage(source, start, end))
            self._db.execute("DELETE FROM passages WHERE document = ?", (document,))
            self._db.execute("DELETE FROM documents WHERE id = ?", (document,))
        self._db.execute("DELETE FROM files WHERE url = ?", (file,))

    def source(self, url: str) -> Source | None:
        row = self._db.execute("SELECT indexed_at, content FROM documents WHERE url = ?", (url,)).fetchone()
        if row is None:
            return None
        text, title, marks, anchors, notes, details = json.loads(row[1])
        document = Document(text, title, tuple(Mark(*mark) for mark in marks), anchors, tuple(notes), **details)
        return Source(url, document, row[0])

    def cards(self) -> list[DocumentCard]:
        cards = []
        for name, url, card in self._db.execute("SELECT name, url, card FROM documents ORDER BY file, id"):
            title, pages, outline, details = json.loads(card)
            cards.append(DocumentCard(name, url, title, pages, tuple(outline), details))
        return cards

    def search(self, query: str, top: int, documents: Sequence[str] | None = None) -> list[CollectionPassage]:
        self._db.execute("BEGIN")  # One snapshot for the ranking and the documents.
        subquery, expression = fulltext.matches(self._db, query)
        if documents is not None:
            subquery += """ AND +rowid IN (SELECT passages.id FROM documents JOIN passages ON document = documents.id
                WHERE name IN (SELECT value FROM json_each(?)))"""
        within = [] if documents is None else [json.dumps(list(documents))]
        rows = self._db.execute(
            f"""SELECT url, name, start, stop FROM ({subquery} ORDER BY cost LIMIT ?) AS hits
                JOIN passages ON passages.id = hits.row JOIN documents ON documents.id = passages.document
                ORDER BY cost, url, start LIMIT ?""",
            (expression, *within, top + _SPARE_FOR_TIES, top),
        ).fetchall()
        sources = {url: source for url in {row[0] for row in rows} if (source := self.source(url))}
        return [CollectionPassage(sources[url], start, end, name) for url, name, start, end in rows]
