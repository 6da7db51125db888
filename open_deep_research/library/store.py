"""Provides `Library`, the entry point to the notes."""

import secrets
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from open_deep_research.core import clock
from open_deep_research.core.errors import ResearchError, SetupError
from open_deep_research.core.settings import Settings, load_settings
from open_deep_research.core.text import clip, count
from open_deep_research.library import editing, files, queries, upkeep
from open_deep_research.library.claims import title_for
from open_deep_research.library.index import Index, name_of, note_at, row_for, wording_of
from open_deep_research.library.notes import Card, Found, NoSuchNoteError, Note, NoteError, Problem, Saved, tokens_in
from open_deep_research.library.queries import Filters
from open_deep_research.models.embedding import Embedder, embedder_for

if TYPE_CHECKING:
    from open_deep_research.library.vectors import Vectors

_EMBED_SECONDS = 5
_CANDIDATES = 100
_PAGE = 500
_NO_EMBEDDER = "Searched by keywords only: no embedding model is in use (ODR_EMBEDDING_MODEL, `local` extra)"


class NoteStore:
    """A folder of notes. Each call sees the files as they are then, and is safe across threads and processes.

    Wherever a method takes a note's id, its file name works too. Any method raises `NoteError` if the index cannot
    be used.

    Args:
        home: The folder that holds `library/`. The default is the `home` setting.
        settings: Settings to use in place of the environment's.
        embedding_model: The model for search by meaning, or "none" for keywords only.
        embedder: Your own embedder, in place of a named model.
        on_progress: Called with a line of text during a long indexing.
    """

    def __init__(
        self,
        home: str | Path | None = None,
        *,
        settings: Settings | None = None,
        embedding_model: str | None = None,
        embedder: Embedder | None = None,
        on_progress: Callable[[str], None] | None = None,
    ) -> None:
        settings = load_settings(settings, home=home, embedding_model=embedding_model)
        self.folder = settings.storage.library
        self._notes, self._trash = self.folder / "notes", self.folder / "trash"
        self._on_progress = on_progress or (lambda message: None)
        self._index = Index(self.folder, self._on_progress)
        self._embedder = embedder or embedder_for(settings)
        self._vectors: Vectors | None = None

    def add(self, body: str = "", **fields: Any) -> Saved:
        """Save a note. It is on the disk when this returns.

        A note with the same `key`, or of the same kind and text, is not saved twice. The existing note gains the new
        sources, topics, links and date of check.

        Args:
            body: The note's Markdown.
            **fields: Other fields of `Note`, such as `kind`, `topics` and `sources`.

        Raises:
            NoteError: The note is empty, has an unknown or invalid field, or holds a key or password.
        """
        note = editing.revised(Note(id=secrets.token_hex(5), created_at=clock.now()), fields | {"body": body})
        note.title = " ".join(note.title.split()) or clip(note.summary, 100) or title_for(note.body)
        if not note.title:
            raise NoteError("The note was not saved: it is empty")
        if note.confidence != "unverified":
            note.checked_at = note.checked_at or note.created_at
        note.path = files.name_for(note.title, note.id)
        if not self._notes.is_dir():
            self._notes.mkdir(parents=True, exist_ok=True)
            with suppress(FileExistsError), (self.folder / ".gitignore").open("x") as ignored:
                ignored.write("index.sqlite*\n.lock\n.saving\n")

        def work(db: sqlite3.Connection) -> Saved:
            same = db.execute(
                "SELECT row FROM notes WHERE key = ?1 OR wording = ?2 ORDER BY coalesce(key = ?1, 0) DESC, id",
                (note.key, wording_of(note)),
            ).fetchone()
            old = note_at(db, same[0]) if same else None
            new = editing.merged(old, note) if old else note
            duplicates = queries.duplicates(db, new)
            return Saved(**dict(editing.save(db, self._notes, new, old)), is_new=not old, duplicates=duplicates)

        return self._index.use(work)

    def update(self, note_id: str, **changes: Any) -> Note:
        """Change some fields of a note, keep the rest of its file, and return it.

        A new `body` also replaces a title or summary that was a copy of the old one. The note becomes `unverified`,
        unless `confidence` is given too.

        Args:
            note_id: The note to change.
            **changes: Fields of `Note`. `extra` is merged key by key, and None removes a key there.

        Raises:
            NoteError: There is no such note, or a field is unknown or invalid, or holds a key or password.
        """

        def work(db: sqlite3.Connection) -> Note:
            old = note_at(db, _row(db, note_id))
            return editing.save(db, self._notes, editing.updated(old, changes), old)

        return self._index.use(work)

    def show(self, note_id: str) -> Note:
        """Return the note with this id, or raise `NoteError` if it is missing or unreadable."""
        return self._index.use(lambda db: note_at(db, _row(db, note_id)))

    def find(self, note_ids: Iterable[str]) -> dict[str, Note]:
        """Return the notes with these ids, by the id as given. An id that no note has is left out."""
        wanted = list(note_ids)

        def work(db: sqlite3.Connection) -> dict[str, Note]:
            return {each: note_at(db, row) for each in wanted if (row := row_for(db, each)) is not None}

        return self._index.use(work) if wanted else {}

    def skipped(self) -> list[Problem]:
        """List the files that cannot be read as notes, each with its cause."""
        return self._index.use(upkeep.skipped)

    def notes(self, **filters: Unpack[Filters]) -> Iterator[Note]:
        """Iterate over the notes, newest first. Changing notes meanwhile is safe, but may not show.

        Args:
            **filters: `topic`, `kind`, `run` and `confidence` take a value or a list; `since` and `until` a date;
                `stale` a boolean.

        Raises:
            SetupError: A filter is unknown or invalid.
        """
        allowed = queries.where(filters)
        listing = f"SELECT id FROM notes WHERE {allowed.sql} ORDER BY created_at DESC, id"
        ids = self._index.use(lambda db: [note_id for (note_id,) in db.execute(listing, allowed.values)])

        def page(db: sqlite3.Connection, start: int) -> list[Note]:
            rows = (row_for(db, note_id) for note_id in ids[start : start + _PAGE])
            return [note_at(db, row) for row in rows if row is not None]

        pages = (self._index.use(partial(page, start=start), scan=False) for start in range(0, len(ids), _PAGE))
        return chain.from_iterable(pages)

    def search(
        self, query: str, top: int = 10, *, budget: int = 2000, keywords_only: bool = False, **filters: Unpack[Filters]
    ) -> Found:
        """Find notes by keywords and, with an embedding model, by meaning. Return their cards, best first.

        Args:
            query: What to look for.
            top: The most cards to return.
            budget: About the most tokens that the cards may take as JSON.
            keywords_only: Do not use the embedding model.
            **filters: As for `notes`.

        Raises:
            SetupError: The query is empty, `top` or `budget` is below 1, or a filter is unknown or invalid.
        """
        allowed, found = queries.where(filters), Found()
        query = query.encode(errors="replace").decode()[:2000]
        if not query.strip():
            raise SetupError("The query is empty")
        if top < 1 or budget < 1:
            raise SetupError("top and budget must be above zero")
        vectors, meaning = None, None
        has_notes = self._index.use(upkeep.size) > 0
        if self._embedder and not keywords_only and has_notes:
            try:
                vectors = self._loaded_vectors(self._embedder)
                meaning = vectors.embed([query])[0]
                self._index.use(lambda db: vectors.check_size(db, len(meaning)), scan=False)
                vectors.embed_missing(_EMBED_SECONDS)
            except ResearchError as error:
                found.warnings.append(f"Searched by keywords only: {error}" if meaning is None else str(error))
        elif not self._embedder and not keywords_only:
            found.warnings.append(_NO_EMBEDDER)

        def work(db: sqlite3.Connection) -> tuple[list[Card], list[Problem], int]:
            most, missing = max(top, _CANDIDATES), 0
            scores = queries.by_keywords(db, query, allowed, most, prefixes=True)
            if vectors and meaning is not None:
                scores, missing = vectors.fuse(db, meaning, scores, allowed, most), vectors.missing(db)
            return queries.cards_for(db, scores, top), upkeep.skipped(db), missing

        cards, skipped, missing = self._index.use(work, scan=False)
        found.method = "keywords" if meaning is None else "hybrid"
        if missing:
            found.warnings.append(f"{count(missing, 'note')} matched by keywords only, until `odr library reindex`")
        found.warnings += [f"Skipped {file.path}: {file.problem}" for file in skipped[:5]]
        if skipped[5:]:
            found.warnings.append(f"Skipped {count(len(skipped) - 5, 'more file')}: see `odr library audit`")
        for card in cards:
            budget -= tokens_in(card.model_dump_json())
            if budget < 0:
                found.warnings.append(f"The token budget left out {count(len(cards) - len(found), 'card')}")
                break
            found.append(card)
        return found

    def related(self, note_id: str, top: int = 10) -> list[Card]:
        """Return up to `top` cards of notes that share links, sources, words or topics with this one.

        Raises:
            NoteError: There is no such note.
        """
        return self._index.use(lambda db: queries.related(db, _row(db, note_id), top))

    def topics(self) -> dict[str, int]:
        """Count the notes in each topic, the largest first."""
        listing = "SELECT value, count(*) FROM facets WHERE facet = 'topic' GROUP BY 1 ORDER BY 2 DESC, 1"
        return self._index.use(lambda db: dict(db.execute(listing).fetchall()))

    def stale(self, **filters: Unpack[Filters]) -> list[Card]:
        """List the notes that are due for a check, the longest overdue first. It takes the filters of `notes`."""
        filters["stale"] = True
        due = [(note.stale_at or "", note.card()) for note in self.notes(**filters)]
        return [card for _, card in sorted(due, key=lambda pair: pair[0])]

    def cite(self, note_ids: str | Sequence[str]) -> list[str]:
        """Format a reference to each original source of one note or several.

        Raises:
            NoteError: A note does not exist.
        """
        wanted = [note_ids] if isinstance(note_ids, str) else note_ids
        return upkeep.references([self.show(note_id) for note_id in wanted])

    def audit(self) -> list[Problem]:
        """List problems: unreadable files, dead links, findings with no quote, stale notes, credentials."""
        return self._index.use(upkeep.audit)

    def forget(self, note_id: str) -> Note:
        """Move a note to the trash folder and return it, or raise `NoteError` if there is no such note."""

        def work(db: sqlite3.Connection) -> Note:
            note = note_at(db, _row(db, note_id))
            files.move(self._notes / note.path, self._trash / note.path)
            return note

        return self._index.use(work)

    def restore(self, note_id: str) -> Note:
        """Move a note back from the trash folder and return it, or raise `NoteError` if it is not there."""

        def work(db: sqlite3.Connection) -> str:
            paths = sorted(files.stamps(self._trash), key=lambda path: note_id not in path)
            for path in paths:
                with suppress(NoteError):
                    if note_id in (name_of(path), Path(path).name) or note_id == files.read(self._trash, path)[1].id:
                        return files.move(self._trash / path, self._notes / path).relative_to(self._notes).as_posix()
            raise NoSuchNoteError(f"There is no note {clip(note_id, 80)!r} in {self._trash}")

        path = self._index.use(work)

        def restored(db: sqlite3.Connection) -> Note:
            found = db.execute("SELECT row FROM notes WHERE path = ?", (path,)).fetchone()
            return note_at(db, found[0] if found else _row(db, name_of(path)))

        return self._index.use(restored)

    def reindex(self, *, full: bool = False) -> upkeep.Reindexed:
        """Index the changed files, and embed all notes that lack a vector. Return the counts and warnings.

        Args:
            full: Read the unchanged files too. Their vectors are kept.
        """
        before, embedded, warnings = self._index.files_read, 0, []
        notes, skipped = self._index.use(lambda db: (upkeep.size(db), upkeep.skipped(db)), rebuild=full)
        read = self._index.files_read - before
        if self._embedder and notes:
            try:
                embedded = self._loaded_vectors(self._embedder).embed_missing()
            except ResearchError as error:
                warnings.append(f"Not every note was embedded: {error}")
        return upkeep.Reindexed(notes=notes, read=read, embedded=embedded, skipped=skipped, warnings=warnings)

    def stats(self) -> upkeep.Stats:
        """Count the notes by kind and confidence, and their topics, sources and vectors."""
        model = self._embedder.name if self._embedder else None
        return self._index.use(lambda db: upkeep.stats(db, self._notes, model))

    def _loaded_vectors(self, embedder: Embedder) -> "Vectors":
        from open_deep_research.library.vectors import Vectors

        self._vectors = self._vectors or Vectors(self._index, embedder, self._on_progress)
        return self._vectors


def _row(db: sqlite3.Connection, note_id: str) -> int:
    if (row := row_for(db, note_id)) is not None:
        return row
    for file in upkeep.skipped(db):
        if note_id and (note_id == file.path or f"-{name_of(file.path)}".endswith(f"-{note_id}")):
            raise NoteError(f"Skipped {file.path}: {file.problem}")
    raise NoSuchNoteError(f"There is no note {clip(note_id, 80)!r}: `odr library search` gives ids")
