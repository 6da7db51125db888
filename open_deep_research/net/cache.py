"""Bytes on disk by key, shared by threads and processes. Trouble with the disk costs a cache miss and no more."""

import hashlib
import os
import struct
import threading
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from open_deep_research.core.files import write_atomic
from open_deep_research.core.secrets import holds_secret
from open_deep_research.core.settings import Settings
from open_deep_research.core.storage import Storage

_MAX_BYTES = 500_000_000
_FORMAT = b"odr1"
_HEADER = struct.Struct("!4sdI")  # format, time made, checksum
_LONGEST_WAIT = 60  # for whoever is making the same entry
_LEFTOVER_AGE = 3600
_FOLDER = "web"
_LONGEST_LINE = 2**16


class Entry(NamedTuple):
    path: Path
    made: float
    used: float

    def first_line(self) -> bytes:
        with suppress(OSError), self.path.open("rb") as file:
            file.seek(_HEADER.size)
            return file.readline(_LONGEST_LINE)
        return b""

    def remove(self) -> None:
        self.path.unlink(missing_ok=True)


class DiskCache:
    """One file an entry. When the folder is full, the entries that were used longest ago go."""

    def __init__(self, folder: Path, max_bytes: int) -> None:
        self._folder = Path(folder)
        self._max_bytes = max_bytes
        self._room = 0  # what may be written before the folder is measured again
        self._trimming = threading.Lock()

    def get_or_make(self, key: str, make: Callable[[], bytes], max_age: float) -> bytes:
        """Return the entry if it is under `max_age` seconds old, else what `make` returns.

        Callers with the same key wait for the first. Nothing is stored if `make` raises or gives no bytes, or bytes
        with a secret in them.
        """
        path = self._folder / hashlib.sha256(key.encode(errors="surrogatepass")).hexdigest()
        if value := _read(path, max_age):
            return value
        with self._locked(path):
            if value := _read(path, max_age):
                return value
            value = make()
            if 0 < len(value) <= self._max_bytes // 2 and not holds_secret(value):
                with suppress(OSError):
                    write_atomic(path, [_HEADER.pack(_FORMAT, time.time(), zlib.crc32(value)), value])
                    self._trim(_HEADER.size + len(value))
            return value

    @contextmanager
    def _locked(self, path: Path) -> Iterator[None]:
        with ExitStack() as held:
            with suppress(OSError, NotImplementedError):
                self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                held.enter_context(FileLock(path.with_suffix(".lock"), timeout=_LONGEST_WAIT))
            yield

    def _trim(self, written: int) -> None:
        with self._trimming:
            self._room -= written
            if self._room >= 0:
                return
            entries = []
            for path in self._folder.iterdir():
                with suppress(OSError):
                    status = path.stat()
                    if not path.suffix:
                        entries.append((status.st_mtime, status.st_size, path))
                    elif time.time() - status.st_mtime > _LEFTOVER_AGE:
                        path.unlink()
            # Other processes write too, so each takes only a small share of the free space on trust.
            self._room = self._max_bytes // 50
            excess = sum(size for _, size, _ in entries) - self._max_bytes * 0.9
            for _, size, path in sorted(entries):
                if excess <= 0:
                    break
                with suppress(OSError):
                    path.unlink()
                excess -= size


def cache_for(settings: Settings) -> DiskCache | None:
    """Return the cache of pages and searches; None if `cache_hours` is 0."""
    return DiskCache(settings.storage.cache / _FOLDER, _MAX_BYTES) if settings.cache_hours else None


def entries_in(storage: Storage) -> Iterator[Entry]:
    """Yield the entries of the cache of pages and searches, with those that a crash left half written."""
    for path in (storage.cache / _FOLDER).glob("*"):
        with suppress(OSError, struct.error), path.open("rb") as file:
            yield Entry(path, _HEADER.unpack(file.read(_HEADER.size))[1], path.stat().st_mtime)


def _read(path: Path, max_age: float) -> bytes:
    with suppress(OSError, struct.error), path.open("rb") as file:
        form, made, checksum = _HEADER.unpack(file.read(_HEADER.size))
        if form == _FORMAT and 0 <= time.time() - made < max_age and zlib.crc32(value := file.read()) == checksum:
            with suppress(OSError):
                os.utime(path)
            return value
    return b""
