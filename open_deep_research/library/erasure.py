"""Removes notes for good, where `forget` only moves them to the trash."""

import re
import sqlite3
from collections.abc import Container, Iterable
from contextlib import suppress
from pathlib import Path

from open_deep_research.library import files, upkeep
from open_deep_research.library.index import Index

_RUN = re.compile(rb"^run:[ \t'\"]*([\w.-]+)", re.MULTILINE)


def stray_files(library: Path, runs: Container[str]) -> list[Path]:
    """Find the notes of these runs that the index lacks: those in the trash, and those that cannot be read."""
    trash, found = library / "trash", []
    unreadable = [library / "notes" / file.path for file in _index(library).use(upkeep.skipped)]
    for path in (*unreadable, *(trash / name for name in files.stamps(trash))):
        with suppress(OSError):
            if (run := _RUN.search(path.read_bytes())) and run[1].decode() in runs:
                found.append(path)
    return found


def erase(library: Path, paths: Iterable[Path]) -> None:
    """Delete these files, and rewrite the index so that it holds nothing of any note that is gone."""

    def unlink(db: sqlite3.Connection) -> None:
        for path in paths:
            path.unlink(missing_ok=True)

    index = _index(library)
    index.use(unlink, scan=False)
    index.use(_compact)


def _index(library: Path) -> Index:
    return Index(library, lambda message: None)


def _compact(db: sqlite3.Connection) -> None:
    db.execute("DELETE FROM vectors WHERE gist NOT IN (SELECT gist FROM notes)")
    db.execute("UPDATE state SET token = hex(randomblob(8))")
    # A full-text index only marks a row's words as deleted, and SQLite only marks a page as free.
    db.execute("INSERT INTO words (words) VALUES ('rebuild')")
    db.commit()
    db.execute("VACUUM")
