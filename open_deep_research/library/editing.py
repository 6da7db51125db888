"""Validates, merges and saves changes to notes."""

import re
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from open_deep_research.core.secrets import redact
from open_deep_research.core.text import clean_value
from open_deep_research.library import files
from open_deep_research.library.claims import VERDICT_KEYS, hashes_of, in_step
from open_deep_research.library.index import ids_for, name_of, row_for, wording_of
from open_deep_research.library.markdown import FORMAT, FORMAT_KEY, HASHES_KEY, KEYS, NoteFile, link_target, trimmed
from open_deep_research.library.notes import Note, NoteError, validated

_CREDENTIAL = re.compile(
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY"
    r"|(?<![\w/.-])(?:sk-(?=[\w-]{0,200}[A-Z])(?=[\w-]{0,200}\d)[\w-]{20}|sk-(?:[a-z]+-(?:[a-z]+\d+-)?)?[a-z\d]{24}"
    r"|sk_live_\w{16}|gh[pousr]_\w{30}|github_pat_\w{30}|glpat-[\w-]{20}|hf_[A-Za-z\d]{30}|xox[abpr]-\d[\w-]{16}"
    r"|AKIA(?!\w{9}EXAMPLE)[A-Z\d]{16}|AIza[\w-]{35})",
    re.ASCII,
)
_CONFIDENCE_ORDER = ("unverified", "checked", "verified", "disputed")
_FIXED = ("id", "path")


def revised(note: Note, changes: dict[str, Any]) -> Note:
    """Return the note with these changes, validated.

    None leaves a field as it is. `extra` is merged key by key, and there None removes a key.

    Raises:
        NoteError: A field is unknown or invalid, or holds a key or password.
    """
    changes = {name: clean_value(value) for name, value in changes.items() if value is not None}
    if wrong := [name for name in changes if name not in Note.model_fields or name in _FIXED]:
        raise NoteError(f"A note has no field {wrong[0]} that can be set: other keys go in `extra`")
    if taken := [key for key in changes.get("extra", ()) if key in (*KEYS, FORMAT_KEY, HASHES_KEY)]:
        raise NoteError(f"`extra` cannot hold {taken[0]}, which is a field of every note")
    _refuse_credentials(changes)
    extra = note.extra | changes.get("extra", {})
    extra = {key: value for key, value in extra.items() if changes.get("extra", {}).get(key, 0) is not None}
    new = validated(dict(note) | changes | {"extra": extra})
    new.body, new.links = trimmed(new.body), [link_target(link) for link in new.links]
    return new


def updated(note: Note, changes: dict[str, Any]) -> Note:
    """Revise a saved note. A new text replaces the old one's copies, and ends the verdict on it unless one is given."""
    verdict = {name: changes.get(name) for name in ("confidence", "checked_at", "extra")}
    rest = {name: value for name, value in changes.items() if name not in verdict}
    return revised(in_step(revised(note, rest), hashes_of(note)), verdict)


def merged(old: Note, new: Note) -> Note:
    """Merge `new` into `old`, which has the same key or the same text."""
    shared = {"topics": old.topics + new.topics, "links": old.links + new.links, "extra": old.extra | new.extra}
    if wording_of(old) != wording_of(new):
        # New text under the same key: the old text's sources and confidence do not carry over.
        shared["extra"] = {key: value for key, value in old.extra.items() if key not in VERDICT_KEYS} | new.extra
        return validated(dict(new) | shared | {"id": old.id, "path": old.path, "created_at": old.created_at})
    sources = {(source.url, source.quote): source for source in old.sources}
    for source in new.sources:
        known = sources.setdefault((source.url, source.quote), source)
        if source.retrieved_at > known.retrieved_at:
            sources[source.url, source.quote] = known.model_copy(update=source.model_dump(exclude_defaults=True))
    combined = {
        "sources": list(sources.values()),
        "confidence": max(old.confidence, new.confidence, key=_CONFIDENCE_ORDER.index),
        "checked_at": max(old.checked_at or "", new.checked_at or "") or None,
        "volatility": new.volatility if old.volatility == "stable" else old.volatility,
    }
    # The user's own note does not become a run's, or it would be deleted with that run.
    fillable = ("key",) if new.run and not old.run else ("summary", "key")
    gaps = {name: getattr(old, name) or getattr(new, name) for name in fillable}
    return validated(dict(old) | shared | combined | gaps)


def save(db: sqlite3.Connection, folder: Path, note: Note, old: Note | None) -> Note:
    """Write the fields that differ from `old`, and return the note as its file now reads."""
    note = note.model_copy(update={"links": ids_for(db, note.links)})
    if note == old:
        return note
    file, stated, before = NoteFile(), None, {}
    if old:
        file = files.read(folder, note.path)[0]
        # After an edit by hand, the file still has the old text's copies and confidence.
        stated, hashes = file.as_stated(old.path, old.created_at)
        before = _front_matter(stated.model_copy(update={"id": old.id, "links": old.links})) | {HASHES_KEY: hashes}
    after = _front_matter(note) | {HASHES_KEY: hashes_of(note) or None}
    values = {key: after.get(key) for key in after | before if before.get(key) != after.get(key)}
    if values.get("links"):
        values["links"] = [f"[[{_link_name(db, link)}]]" for link in note.links]
    # A file written by hand takes these from its name and time, which this save or a later rename would change.
    for key, value in {"id": note.id, "created_at": note.created_at, FORMAT_KEY: FORMAT}.items():
        if not file.has(key) or (stated and key == "id" and stated.id != note.id):
            values[key] = value
    data = file.changed(values, None if old and old.body == note.body else note.body).encode()
    try:
        saved = NoteFile.decode(data).note(note.path, note.created_at)
    except NoteError as error:
        raise NoteError(f"The note was not saved: {error}") from None
    files.write(folder / note.path, data)
    return saved.model_copy(update={"links": note.links})


def _front_matter(note: Note) -> dict[str, Any]:
    values = note.model_dump(include=set(KEYS))
    values["sources"] = [source.model_dump(exclude_defaults=True) for source in note.sources]
    return {key: value for key, value in values.items() if value} | note.extra


def _link_name(db: sqlite3.Connection, link: str) -> str:
    found = db.execute("SELECT path FROM notes WHERE row = ?", (row_for(db, link),)).fetchone()
    return name_of(found[0]) if found else link


def holds_credential(value: Any) -> bool:
    """Tell whether any text within `value` looks like a key or password."""
    text = "\n".join(_strings(value))
    return bool(_CREDENTIAL.search(text)) or redact(text) != text


def _refuse_credentials(changes: dict[str, Any]) -> None:
    if holds_credential(changes):
        name = next((name for name, value in changes.items() if holds_credential(value)), "text")
        raise NoteError(f"The note was not saved: there is a key or password in its {name}. Take it out")


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif hasattr(value, "__iter__"):
        for item in value.items() if isinstance(value, dict) else value:
            yield from _strings(item)
