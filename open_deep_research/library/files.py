"""The folder of notes: atomic writes, file names, and what has changed in it."""

import ctypes
import os
import re
import struct
import sys
import time
import unicodedata
import weakref
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from stat import S_ISREG

from open_deep_research.library.markdown import MAX_BYTES, NoteFile
from open_deep_research.library.notes import Note, NoteError, moment

_CLOCK_TICK_NS = 50_000_000
UNSETTLED = 0


def read(folder: Path, path: str) -> tuple[NoteFile, Note]:
    try:
        with (folder / path).open("rb") as stream:
            status = os.fstat(stream.fileno())
            file = NoteFile.decode(stream.read(min(status.st_size, MAX_BYTES) + 1))
    except OSError as error:
        raise NoteError(f"it cannot be read: {error.strerror}") from None
    return file, file.note(path, moment(datetime.fromtimestamp(status.st_mtime, UTC)))


def write(target: Path, data: bytes) -> None:
    """All or nothing, and on the disk when this returns. The caller holds the library's lock."""
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    # With one name, the next save clears away what a killed one left.
    draft = target.with_name(".saving")
    draft.unlink(missing_ok=True)
    with draft.open("xb") as stream:
        stream.write(data)
        stream.flush()
        os.fsync(stream.fileno())
    with suppress(FileNotFoundError):
        draft.chmod(target.stat().st_mode)
    draft.replace(target)
    with suppress(OSError):  # Windows cannot open a folder.
        descriptor = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def move(source: Path, target: Path) -> Path:
    """Never over another file: the name gets a number."""
    target.parent.mkdir(parents=True, exist_ok=True)
    free, number = target, 1
    while free.exists():
        number += 1
        free = target.with_stem(f"{target.stem} {number}")
    return source.rename(free)


def name_for(title: str, note_id: str) -> str:
    words = re.findall(r"[^\W_]+", unicodedata.normalize("NFC", title[:200]).lower())
    return f"{'-'.join(words)[:50].rstrip('-') or 'note'}-{note_id}.md"


def is_note(name: str) -> bool:
    return name[0] != "." and name[-3:].lower() == ".md"


def stamp(status: os.stat_result) -> int:
    return hash((status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino))


def settled_stamp(file: Path) -> int | None:
    """None for no file. One that was written just now could change again and keep its times."""
    try:
        status = file.stat()
    except OSError:
        return None
    if not S_ISREG(status.st_mode):
        return None
    return UNSETTLED if abs(time.time_ns() - status.st_ctime_ns) < _CLOCK_TICK_NS else stamp(status)


def stamps(folder: Path, watcher: "Watcher | None" = None, prefix: str = "") -> dict[str, int]:
    """Of every note, by its path. Hidden folders, such as .git and .obsidian, are passed over."""
    found: dict[str, int] = {}
    if watcher:
        watcher.watch(folder, prefix)
    with suppress(FileNotFoundError, PermissionError), os.scandir(folder) as entries:
        for entry in entries:
            name = entry.name
            if entry.is_dir(follow_symlinks=False):
                found |= {} if name[0] == "." else stamps(folder / name, watcher, f"{prefix}{name}/")
            elif is_note(name):
                try:
                    found[prefix + name] = stamp(entry.stat())
                except OSError:
                    continue
    return found


class Watcher:
    """Asks Linux which files changed, which spares a look at each. Its answer is current: no thread lies between."""

    # Of inotify(7): modify, attrib, moved from and to, create, delete, and the folder's own deletion or move.
    _CHANGES = 0x2 | 0x4 | 0x40 | 0x80 | 0x100 | 0x200 | 0x400 | 0x800
    # A folder's deletion or move, unmount, overflow, a watch's end, and any event of a subfolder.
    _LOST_TRACK = 0x400 | 0x800 | 0x2000 | 0x4000 | 0x8000 | 0x40000000
    _EVENT = struct.Struct("iIII")
    # A network drive does not report what other machines write.
    _TRUSTED_SECONDS = 60

    def __init__(self) -> None:
        self._prefixes: dict[int, str] = {}
        self._process, self._until = os.getpid(), time.monotonic() + self._TRUSTED_SECONDS
        self._working = False
        if sys.platform == "linux":
            self._libc = ctypes.CDLL(None)
            self._descriptor = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
            self._working = self._descriptor >= 0
            if self._working:
                weakref.finalize(self, os.close, self._descriptor)

    def watch(self, folder: Path, prefix: str) -> None:
        if self._working:
            number = self._libc.inotify_add_watch(self._descriptor, os.fsencode(folder), self._CHANGES)
            self._prefixes[number] = prefix
            self._working = number >= 0

    def changes(self) -> set[str] | None:
        """The paths touched since the last call, or None if that is not known."""
        if not self._working or os.getpid() != self._process or time.monotonic() > self._until:
            return None
        paths: set[str] = set()
        with suppress(BlockingIOError):
            while events := os.read(self._descriptor, 65_536):
                at = 0
                while at < len(events):
                    number, mask, _, length = self._EVENT.unpack_from(events, at)
                    at += self._EVENT.size + length
                    if mask & self._LOST_TRACK:
                        return None
                    if length and is_note(name := os.fsdecode(events[at - length : at].rstrip(b"\0"))):
                        paths.add(self._prefixes[number] + name)
        return paths
