"""Keeps the SQLite index of the notes. It is derived from the files, so an interrupted save cannot corrupt it."""

import secrets
import sqlite3
import threading
from collections.abc import Callable, Collection
from contextlib import closing
from pathlib import Path, PurePosixPath
from typing import TypeVar

from filelock import FileLock

from open_deep_research.core.text import count, digest
from open_deep_research.library import files
from open_deep_research.library.markdown import id_from_path, links_of
from open_deep_research.library.notes import Note, NoteError
from open_deep_research.retrieval.terms import indexable

T = TypeVar("T")

_VERSION = 1
_SCHEMA = f"""
BEGIN;
CREATE TABLE state (token TEXT, model TEXT);
CREATE TABLE files (path TEXT PRIMARY KEY, stamp INTEGER, problem TEXT) WITHOUT ROWID;
CREATE INDEX skipped ON files (path) WHERE problem IS NOT NULL;
CREATE TABLE notes (
    row INTEGER PRIMARY KEY, path TEXT UNIQUE, id TEXT, stated_id TEXT, name TEXT, kind TEXT, confidence TEXT,
    run TEXT, created_at TEXT, stale_at TEXT, key TEXT, wording TEXT, gist TEXT, vector INTEGER);
CREATE INDEX by_id ON notes (id);
CREATE INDEX by_stated_id ON notes (stated_id);
CREATE INDEX by_name ON notes (name);
CREATE INDEX by_key ON notes (key);
CREATE INDEX by_wording ON notes (wording);
CREATE INDEX by_gist ON notes (gist);
CREATE INDEX by_vector ON notes (vector);
CREATE TABLE contents (row INTEGER PRIMARY KEY, note TEXT);
CREATE TABLE facets (row INTEGER, facet TEXT, value TEXT, PRIMARY KEY (row, facet, value)) WITHOUT ROWID;
CREATE INDEX by_value ON facets (facet, value);
CREATE VIRTUAL TABLE words USING fts5(title, about, body, quotes, tokenize='porter unicode61');
CREATE TABLE vectors (row INTEGER PRIMARY KEY AUTOINCREMENT, model TEXT, gist TEXT, data BLOB, UNIQUE (model, gist));
INSERT INTO state VALUES (hex(randomblob(8)), '');
PRAGMA user_version = {_VERSION};
COMMIT;
"""
_BATCH = 5000
_EMBEDDED_CHARACTERS = 1500


class DamagedIndexError(sqlite3.DatabaseError):
    """The index holds something that this code never writes."""


class Index:
    """The index of the notes in `folder`. `on_progress` is told how a long indexing goes."""

    def __init__(self, folder: Path, on_progress: Callable[[str], None]) -> None:
        self.file = folder / "index.sqlite"
        self._folder, self._notes, self._on_progress = folder, folder / "notes", on_progress
        self._thread_lock = threading.Lock()
        self.files_read = 0

    def use(self, work: Callable[[sqlite3.Connection], T], *, scan: bool = True, rebuild: bool = False) -> T:
        """Run `work` on the index, locked against other threads and processes. A damaged index is rebuilt.

        Args:
            work: Gets the connection, inside a transaction.
            scan: First look for changed files. That takes time for each note, so one call of the library does it once.
            rebuild: Read every file again, keeping the vectors that are in use.

        Raises:
            NoteError: The database failed for another reason than damage.
        """
        with self._thread_lock:
            if not self._notes.is_dir() and not self.file.exists():
                with closing(sqlite3.connect(":memory:")) as db:
                    db.executescript(_SCHEMA)
                    return work(db)
            with FileLock(self._folder / ".lock").acquire(poll_interval=0.005):
                try:
                    return self._attempt(work, scan, rebuild)
                except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
                    # The vectors may have cost money, so no other failure deletes them.
                    if not (_shows_damage(error) or self._fails_check()):
                        raise NoteError(f"{self.file} could not be used, and is left as it was: {error}") from None
                for suffix in ("", "-journal"):
                    Path(f"{self.file}{suffix}").unlink(missing_ok=True)
                try:
                    return self._attempt(work, scan=True, rebuild=False)
                except sqlite3.DatabaseError as error:
                    raise NoteError(f"{self.file} cannot be built: {error}") from None

    def _attempt(self, work: Callable[[sqlite3.Connection], T], scan: bool, rebuild: bool) -> T:
        with closing(sqlite3.connect(self.file)) as db, db:
            # The journal still guards against a killed process; a power cut costs at most a rebuild.
            db.execute("PRAGMA synchronous = OFF")
            is_new = db.execute("PRAGMA user_version").fetchone()[0] != _VERSION
            if is_new:
                db.executescript(_SCHEMA)  # Fails on another release's index, which is then replaced.
            if rebuild:
                _clear(db)
            if scan or is_new or rebuild:
                self._index_changed_files(db)
            return work(db)

    def _fails_check(self) -> bool:
        """Tell whether the file has another schema or fails SQLite's own check."""
        try:
            with closing(sqlite3.connect(self.file)) as db, closing(sqlite3.connect(":memory:")) as fresh:
                fresh.executescript(_SCHEMA)
                return _schema_of(db) != _schema_of(fresh) or not _is_intact(db)
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
            return _shows_damage(error)

    def _index_changed_files(self, db: sqlite3.Connection) -> None:
        present = files.stamps(self._notes)
        known = db.execute("SELECT path, stamp FROM files")
        changed = {path for path, stamp in known if present.pop(path, None) != stamp} | present.keys()
        for done, path in enumerate(sorted(changed)):
            if done % _BATCH == 0 and len(changed) > _BATCH:
                db.commit()
                self._on_progress(f"Indexing notes: {done:,} of {count(len(changed), 'file')}")
            self._record(db, path)
        db.commit()

    def _record(self, db: sqlite3.Connection, path: str) -> None:
        stamp, note, problem = files.settled_stamp(self._notes / path), None, None
        if (printable := path.encode(errors="replace").decode()) != path:
            path, problem = printable, "its name is not UTF-8"
        if db.execute("SELECT stamp FROM files WHERE path = ?", (path,)).fetchone() == (stamp,) != (files.UNSETTLED,):
            return
        if stamp is not None and not problem:
            self.files_read += 1
            try:
                note = files.read(self._notes, path)[1]
            except NoteError as error:
                problem = str(error)
        ids = {note.id} if note else set()
        for row, stated_id in db.execute(
            "DELETE FROM notes WHERE path = ? RETURNING row, stated_id", (path,)
        ).fetchall():
            ids.add(stated_id)
            for table, column in (("contents", "row"), ("facets", "row"), ("words", "rowid")):
                db.execute(f"DELETE FROM {table} WHERE {column} = ?", (row,))
        if stamp is None:
            db.execute("DELETE FROM files WHERE path = ?", (path,))
        else:
            db.execute("REPLACE INTO files VALUES (?, ?, ?)", (path, stamp, problem))
        if note:
            _insert(db, note)
        for stated_id in ids:
            _deduplicate_id(db, stated_id)


def token_of(db: sqlite3.Connection) -> str:
    """Return the index's version token. It changes at each rebuild, which invalidates in-memory caches."""
    if not (state := db.execute("SELECT token FROM state").fetchone()):
        raise DamagedIndexError("the index has no state")
    return str(state[0])


def wording_of(note: Note) -> str:
    """Hash a note's text, to find exact duplicates. Signs and punctuation count, as they can change a figure."""
    # A finding stands on its own; any other text may need its title to say what it is about.
    parts = (note.body or note.summary or note.title, "" if note.kind == "finding" else note.title)
    return digest(note.kind, [" ".join(part.casefold().split()).rstrip(".。") for part in parts])


def embedded_text(note: Note) -> str:
    """Return the text of a note that is embedded."""
    parts = [note.body[:_EMBEDDED_CHARACTERS]]
    for part in (note.summary, note.title):
        if not any(other.startswith(part.rstrip("…")) for other in parts):
            parts.insert(0, part)
    return "\n".join(parts).strip()[:_EMBEDDED_CHARACTERS]


def name_of(path: str) -> str:
    """Return the name by which links refer to the file."""
    return PurePosixPath(path).stem


def row_for(db: sqlite3.Connection, reference: str) -> int | None:
    """Find a note's row by id, by file name, or by the id at the end of a former file name."""
    name = reference.strip().removesuffix(".md").encode(errors="replace").decode()
    for column, value in (("id", name), ("name", name.casefold()), ("id", name.rpartition("-")[2])):
        found = db.execute(f"SELECT row FROM notes WHERE {column} = ? ORDER BY path", (value,)).fetchone()
        if found and "/" not in name and "\\" not in name:
            return int(found[0])
    return None


def note_at(db: sqlite3.Connection, row: int) -> Note:
    """Load the note in this row, with its links resolved to ids."""
    found = db.execute("SELECT id, note FROM notes JOIN contents USING (row) WHERE row = ?", (row,)).fetchone()
    try:
        note = Note.model_validate_json(found[1])
    except (ValueError, TypeError):
        raise DamagedIndexError("a note in the index is damaged") from None
    note.id, note.links = found[0], ids_for(db, note.links)
    return note


def ids_for(db: sqlite3.Connection, links: Collection[str]) -> list[str]:
    """Resolve links to note ids. A link to no note stays as it is written."""

    def id_for(link: str) -> str:
        found = db.execute("SELECT id FROM notes WHERE row = ?", (row_for(db, link),)).fetchone()
        return str(found[0]) if found else link

    return list(dict.fromkeys(map(id_for, links)))


def _insert(db: sqlite3.Connection, note: Note) -> None:
    gist = digest(embedded_text(note))
    row = db.execute(
        """INSERT INTO notes VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?,
            (SELECT row FROM vectors WHERE model = (SELECT model FROM state) AND gist = ?))""",
        (
            *(note.path, note.id, note.id, name_of(note.path).casefold(), note.kind, note.confidence, note.run),
            *(note.created_at, note.stale_at, note.key or None, wording_of(note), gist, gist),
        ),
    ).lastrowid
    db.execute("INSERT INTO contents VALUES (?, ?)", (row, note.model_dump_json(exclude_defaults=True)))
    facets = {("topic", topic) for topic in note.topics} | {("source", source.url) for source in note.sources}
    facets |= {("link", link) for link in links_of(note)}
    db.executemany("INSERT INTO facets VALUES (?, ?, ?)", [(row, *facet) for facet in facets])
    quotes = "\n".join(f"{source.title}\n{source.quote}" for source in note.sources)
    texts = (note.title, "\n".join([note.summary, *note.topics]), note.body, quotes)
    db.execute(
        "INSERT INTO words (rowid, title, about, body, quotes) VALUES (?, ?, ?, ?, ?)", (row, *map(indexable, texts))
    )


def _deduplicate_id(db: sqlite3.Connection, stated_id: str) -> None:
    """Give each file a unique id, since a copy states its original's. Names decide, so that a rebuild agrees."""
    holders = db.execute("SELECT path, id FROM notes WHERE stated_id = ?", (stated_id,)).fetchall()
    holders.sort(key=lambda holder: (not name_of(holder[0]).endswith(stated_id), len(holder[0]), holder[0]))
    for place, (path, current) in enumerate(holders):
        if current != (due := id_from_path(path) if place else stated_id):
            db.execute("UPDATE notes SET id = ? WHERE path = ?", (due, path))


def _shows_damage(error: Exception) -> bool:
    # SQLite quotes a damaged schema in its message, which Python then cannot decode.
    if isinstance(error, DamagedIndexError | UnicodeDecodeError):
        return True
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def _schema_of(db: sqlite3.Connection) -> tuple[object, set[object]]:
    return db.execute("PRAGMA user_version").fetchone(), set(db.execute("SELECT name, sql FROM sqlite_master"))


def _is_intact(db: sqlite3.Connection) -> bool:
    return bool(db.execute("PRAGMA quick_check").fetchone() == ("ok",))


def _clear(db: sqlite3.Connection) -> None:
    """Empty the index but for the vectors in use, which may have cost money."""
    if not _is_intact(db):
        raise DamagedIndexError("the index is damaged")
    db.execute("DELETE FROM vectors WHERE gist NOT IN (SELECT gist FROM notes)")
    for table in ("files", "notes", "contents", "facets", "words"):
        db.execute(f"DELETE FROM {table}")
    db.execute("UPDATE state SET token = ?", (secrets.token_hex(8),))
