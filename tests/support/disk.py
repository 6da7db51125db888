"""A disk that is full when a test says so. It takes half of a write and refuses the rest, as a real one does."""

import errno
import os
import threading
from dataclasses import replace
from pathlib import Path

from open_deep_research.core import disk


class Disk:
    """Stands between this process and the files under `output`. `refuses(path, size)` is asked about each write."""

    def __init__(self, monkeypatch):
        self.refuses = lambda path, size: False
        self.writes, self.refused = 0, []
        self._monkeypatch, self._lock, root = monkeypatch, threading.Lock(), Path("output").absolute()
        real_open, real_mkdir = Path.open, Path.mkdir

        def open_(path, mode="r", *arguments, **options):
            file = real_open(path, mode, *arguments, **options)
            return _File(file, path, self) if set(mode) & set("wax") and path.absolute().is_relative_to(root) else file

        def mkdir(path, *arguments, **options):
            if path.absolute().is_relative_to(root) and not path.exists() and self.is_full(path, 0):
                raise _no_room()
            real_mkdir(path, *arguments, **options)

        monkeypatch.setattr(Path, "open", open_)
        monkeypatch.setattr(Path, "mkdir", mkdir)

    def is_full(self, path, size):
        with self._lock:
            self.writes += 1
            if is_full := self.refuses(path, size):
                self.refused.append(path)
            return is_full

    def fail_write(self, number, times=1):
        """Refuse the write with this number from now, and as many more to the same folder as make `times`."""
        self.writes, self.refused = 0, []
        self.refuses = lambda path, size: (
            path.parent == self.refused[0].parent and len(self.refused) < times
            if self.refused
            else self.writes == number
        )

    def make_room(self):
        self.refuses = lambda path, size: False

    def wait_briefly(self, attempts=2):
        """Have the product give up after so many attempts, and not after ten seconds."""
        self._monkeypatch.setattr(disk, "_RETRIES", replace(disk._RETRIES, attempts=attempts, first_wait=0.001))


class _File:
    def __init__(self, file, path, disk):
        self._file, self._path, self._disk = file, path, disk

    def write(self, data):
        if self._disk.is_full(self._path, len(data)):
            self._file.write(data[: len(data) // 2])
            self._file.flush()
            raise _no_room()
        return self._file.write(data)

    def writelines(self, pieces):
        for piece in pieces:
            self.write(piece)

    def __getattr__(self, name):
        return getattr(self._file, name)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._file.close()


def _no_room():
    return OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def bytes_kept(folder):
    """Count each file once, however many names it has."""
    return sum({(s := path.stat()).st_ino: s.st_size for path in Path(folder).rglob("*") if path.is_file()}.values())
