"""Reads, writes and scans the files in the notes folder."""

import os
import re
import time
import unicodedata
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from stat import S_ISREG

from open_deep_research.core.files import write_atomic
from open_deep_research.library.markdown import MAX_BYTES, NoteFile
from open_deep_research.library.notes import Note, NoteError, utc_timestamp

_CLOCK_TICK_NS = 50_000_000
UNSETTLED = 0
_PARSER_VERSION = 2
"""Raising it has every file read again. Unlike a new version of the index, that keeps the vectors."""


def read(folder: Path, path: str) -> tuple[NoteFile, Note]:
    """Read the note at `path` within `folder`, or raise `NoteError`."""
    try:
        with (folder / path).open("rb") as stream:
            status = os.fstat(stream.fileno())
            file = NoteFile.decode(stream.read(min(status.st_size, MAX_BYTES) + 1))
    except OSError as error:
        raise NoteError(f"it cannot be read: {error.strerror}") from None
    return file, file.note(path, utc_timestamp(datetime.fromtimestamp(status.st_mtime, UTC)))


def write(target: Path, data: bytes) -> None:
    """Write a note atomically and durably. The caller holds the library's lock."""
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    # With one name, the next save clears away what a killed one left.
    write_atomic(target, data, durable=True, draft=target.with_name(".saving"))


def move(source: Path, target: Path) -> Path:
    """Move a file and return its new path. If the target exists, the name gets a number."""
    target.parent.mkdir(parents=True, exist_ok=True)
    free, number = target, 1
    while free.exists():
        number += 1
        free = target.with_stem(f"{target.stem} {number}")
    return source.rename(free)


def name_for(title: str, note_id: str) -> str:
    """Make a file name from a note's title and id."""
    words = re.findall(r"[^\W_]+", unicodedata.normalize("NFC", title[:200]).lower())
    return f"{'-'.join(words)[:50].rstrip('-') or 'note'}-{note_id}.md"


def is_note(name: str) -> bool:
    """Tell whether a file name is that of a visible Markdown file."""
    return name[0] != "." and name[-3:].lower() == ".md"


def stamp(status: os.stat_result) -> int:
    """Compute a number that changes whenever the file does."""
    return hash((_PARSER_VERSION, status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino))


def settled_stamp(file: Path) -> int | None:
    """Return the file's stamp, or None if there is no such file.

    A file that was written just now could change again and keep its times, so it gets `UNSETTLED`.
    """
    try:
        status = file.stat()
    except OSError:
        return None
    if not S_ISREG(status.st_mode):
        return None
    return UNSETTLED if abs(time.time_ns() - status.st_ctime_ns) < _CLOCK_TICK_NS else stamp(status)


def stamps(folder: Path, prefix: str = "") -> dict[str, int]:
    """Return the stamp of every note, by its path. Hidden folders, such as .git and .obsidian, are skipped."""
    found: dict[str, int] = {}
    with suppress(FileNotFoundError, PermissionError), os.scandir(folder) as entries:
        for entry in entries:
            name = entry.name
            if entry.is_dir(follow_symlinks=False):
                found |= {} if name[0] == "." else stamps(folder / name, f"{prefix}{name}/")
            elif is_note(name):
                try:
                    found[prefix + name] = stamp(entry.stat())
                except OSError:
                    continue
    return found
