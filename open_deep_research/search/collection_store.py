"""The index of a collection on disk: its documents, their passages and the full-text table."""

import json
import sqlite3
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice
from typing import NamedTuple

from open_deep_research.core.clock import now
from open_deep_research.core.evidence import Document, Mark, NoteScope, Passage, Source
from open_deep_research.retrieval import fulltext
from open_deep_research.retrieval.long_document import is_long
from open_deep_research.retrieval.passages import cut
from open_deep_research.search.collection_cards import DocumentCard, card_of, card_words
from open_deep_research.search.collection_files import Entry, Skipped
from open_deep_research.search.collection_ranking import (
    EXTENT,
    Extent,
    is_among_long_documents,
    rank_by_document,
    with_plain_matches,
)

_SCHEMA = f"""
BEGIN;
CREATE TABLE files (url TEXT PRIMARY KEY, version TEXT, skipped TEXT, retry_at REAL) WITHOUT ROWID;
CREATE TABLE documents (
    id INTEGER PRIMARY KEY, file TEXT, url TEXT UNIQUE, name TEXT, first_row INTEGER, size INTEGER, is_long INTEGER,
    indexed_at TEXT, card TEXT, content TEXT
);
CREATE INDEX documents_by_file ON documents (file);
CREATE INDEX long_documents ON documents (size) WHERE is_long;
CREATE TABLE passages (id INTEGER PRIMARY KEY, document INTEGER, start INTEGER, stop INTEGER);
CREATE INDEX passages_by_document ON passages (document);
CREATE TABLE card_words (word TEXT, document INTEGER, weight REAL, PRIMARY KEY (word, document)) WITHOUT ROWID;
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
    is_long: bool
    card: str
    card_words: dict[str, float]
    content: str
    passages: list[tuple[int, int, tuple[str, ...]]]


class Ranking(NamedTuple):
    passages: list[CollectionPassage]
    by_document: bool = False
    """Whether the documents were chosen first."""


def prepare(entry: Entry) -> Prepared:
    """Do the part of indexing a document that needs no database, so that any process can."""
    name, url, document = entry
    source = Source(url, document)
    card = card_of(name, source)
    content = [document.text_content, document.title, document.marks, dict(document.anchors), document.notes]
    return Prepared(
        name,
        url,
        is_long(source),
        json.dumps([card.title, card.pages, card.outline, card.details]),
        card_words(card, source),
        json.dumps([*content, document.note_scopes, card.details]),
        [(passage.start, passage.end, _indexed_texts(passage)) for passage in cut(source)],
    )


def _indexed_texts(passage: Passage) -> tuple[str, ...]:
    texts = fulltext.columns(passage, with_context=is_long(passage.source))
    # An empty or unread page is only its marker, and would be found first through the document's title.
    is_marker = passage.text.startswith("[") and passage.text == f"[{passage.locator}]"
    return ("",) * len(texts) if is_marker else texts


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
        db = self._db
        (first_row,) = db.execute("SELECT coalesce(max(id), 0) + 1 FROM passages").fetchone()
        extent = first_row, len(prepared.passages), prepared.is_long
        document = db.execute(
            "INSERT INTO documents VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (file, prepared.url, prepared.name, *extent, now(), prepared.card, prepared.content),
        ).lastrowid
        for row, (start, end, texts) in enumerate(prepared.passages, first_row):
            db.execute("INSERT INTO passages VALUES (?, ?, ?, ?)", (row, document, start, end))
            fulltext.insert(db, row, texts)
        words = ((word, document, weight) for word, weight in prepared.card_words.items())
        db.executemany("INSERT INTO card_words VALUES (?, ?, ?)", words)

    def finish_file(self, file: str, skipped: list[Skipped], retry_at: float | None) -> None:
        self._db.execute(
            "UPDATE files SET skipped = ?, retry_at = ? WHERE url = ?", (json.dumps(skipped), retry_at, file)
        )

    def remove_file(self, file: str, check: Callable[[], None]) -> None:
        """Remove a file's documents. If `check` raises between two, the rest are left under a version of no file."""
        self._db.execute("UPDATE files SET version = '' WHERE url = ?", (file,))
        rows = self._db.execute("SELECT id, name, url, first_row FROM documents WHERE file = ?", (file,)).fetchall()
        for document, name, url, first_row in rows:
            check()
            prepared = prepare(Entry(name, url, self._stored_source(url).document))
            for row, (_, _, texts) in enumerate(prepared.passages, first_row):
                fulltext.remove(self._db, row, texts)
            words = ((word, document) for word in prepared.card_words)
            self._db.executemany("DELETE FROM card_words WHERE word = ? AND document = ?", words)
            self._db.execute("DELETE FROM passages WHERE document = ?", (document,))
            self._db.execute("DELETE FROM documents WHERE id = ?", (document,))
        self._db.execute("DELETE FROM files WHERE url = ?", (file,))

    def source(self, url: str) -> Source | None:
        row = self._db.execute("SELECT indexed_at, content FROM documents WHERE url = ?", (url,)).fetchone()
        if row is None:
            return None
        text, title, marks, anchors, notes, scopes, details = json.loads(row[1])
        details["note_scopes"] = tuple(NoteScope(*scope) for scope in scopes)
        document = Document(text, title, tuple(Mark(*mark) for mark in marks), anchors, tuple(notes), **details)
        return Source(url, document, row[0])

    def cards(self) -> list[DocumentCard]:
        cards = []
        for name, url, card in self._db.execute("SELECT name, url, card FROM documents ORDER BY file, id"):
            title, pages, outline, details = json.loads(card)
            cards.append(DocumentCard(name, url, title, pages, tuple(outline), details))
        return cards

    def search(self, query: str, top: int, documents: Sequence[str] | None = None) -> Ranking:
        db = self._db
        db.execute("BEGIN")  # One snapshot for the ranking and the documents.
        subquery, expression = fulltext.matches(db, query)
        allowed = None if documents is None else self._ids_of(documents)
        if allowed is not None:
            subquery += f" AND +rowid IN (SELECT id FROM passages WHERE document IN ({','.join(map(str, allowed))}))"
        rows = db.execute(
            f"""SELECT {EXTENT}, -cost, name, start, stop FROM ({subquery} ORDER BY cost LIMIT ?) AS hits
                JOIN passages ON passages.id = hits.row JOIN documents ON documents.id = passages.document
                ORDER BY cost, url, start""",
            (expression, top + _SPARE_FOR_TIES),
        ).fetchall()
        hits = [(Extent(*row[:-4]), row[-4]) for row in rows]
        sources = cache(self._stored_source)
        plain = (CollectionPassage(sources(url), start, end, name) for _, url, *_, name, start, end in rows)
        if is_among_long_documents(db, hits, is_limited=allowed is not None):
            passages_of = partial(self._passages_of, sources)
            if found := rank_by_document(db, query, hits, passages_of, top, allowed):
                return Ranking(with_plain_matches(query, found, plain)[:top], by_document=True)
        return Ranking(list(islice(plain, top)))

    def _stored_source(self, url: str) -> Source:
        source = self.source(url)
        assert source is not None
        return source

    def _ids_of(self, names: Sequence[str]) -> set[int]:
        query = "SELECT id FROM documents WHERE name IN (SELECT value FROM json_each(?))"
        return {document for (document,) in self._db.execute(query, (json.dumps(list(names)),))}

    def _passages_of(self, sources: Callable[[str], Source], extent: Extent) -> list[CollectionPassage]:
        source = sources(extent.url)
        rows = self._db.execute(
            """SELECT start, stop, name FROM passages JOIN documents ON documents.id = document
                WHERE document = ? ORDER BY passages.id""",
            (extent.id,),
        )
        return [CollectionPassage(source, start, end, name) for start, end, name in rows]
