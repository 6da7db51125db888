"""The files that tools may read for a model. Tools run outside the sandbox, so they check every path themselves."""

import hashlib
import os
import secrets
import stat
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader
from pathlib import Path, PurePath
from urllib.parse import urlsplit
from urllib.request import url2pathname

from open_deep_research.core.disk import NO_ROOM, write_or_wait
from open_deep_research.core.errors import DocumentError, FetchError, StorageError
from open_deep_research.core.files import write_atomic

_LARGEST_FILE = 500_000_000
_DEEPEST = 20


class WorkFolder:
    """A work folder. With None for it, any file may be read: that is for paths that the user chose."""

    def __init__(self, root: Path | None) -> None:
        self._root = root.resolve() if root else None
        self._origins: dict[str, tuple[str, str]] = {}
        """For each name placed here: its content's hash and the address that it came from."""
        self._inner: list[WorkFolder] = []
        self._lock = threading.Lock()

    def inner(self, path: Path) -> "WorkFolder":
        """Return the work folder of an agent that has a hidden one to itself inside this one."""
        self._inner.append(folder := WorkFolder(path))
        return folder

    def free_name(self, wanted: str, origin: str) -> str:
        """Reserve a plain file name that no file from elsewhere has."""
        path = PurePath(
            "".join(c if c.isprintable() and c not in '/\\:"' else "_" for c in wanted).lstrip(".") or "file"
        )
        stem, suffix = path.stem.encode()[:150].decode(errors="ignore"), path.suffix[:20]
        with self._lock:
            name, number = stem + suffix, 1
            while self._origins.setdefault(name, ("", origin))[1] != origin:
                number += 1
                name = f"{stem}-{number}{suffix}"
        return name

    def place(self, kept: Path, name: str, origin: str) -> None:
        """Copy in a file that the run has kept. It is never linked, since the code may change it and runs share it."""
        assert self._root is not None
        # The model's code may have left a link under that name, and must not be able to reach the draft.
        draft = self._root.parent / f".{secrets.token_hex(8)}"
        target = self._root / Path(name).name

        def copy() -> None:
            with kept.open("rb") as file:
                write_atomic(target, iter(lambda: file.read(2**20), b""), draft=draft)

        try:
            write_or_wait(target, copy)
        except StorageError as error:
            if error.errno in NO_ROOM:
                raise
            # Such as a folder that the code made under that name.
            raise FetchError(f"Could not save {name}: {error.strerror}") from None
        self._origins[name] = (kept.name, origin)

    def placed(self) -> list[tuple[str, str, str]]:
        """List each file that was copied in: the name that it is kept under, its name here and its address."""
        with self._lock:
            return [(kept, name, origin) for name, (kept, origin) in self._origins.items() if kept]

    def written(self) -> list[Path]:
        """List the files that code wrote or changed, those nearest the top first.

        Links, pipes and the like are left out. So are hidden files and folders, where libraries keep their caches.
        """
        assert self._root is not None
        paths: list[Path] = []
        for parent, folders, names in os.walk(self._root):
            is_deepest = len(Path(parent).relative_to(self._root).parts) >= _DEEPEST
            folders[:] = [name for name in folders if not (is_deepest or name.startswith((".", "__pycache__")))]
            paths += [Path(parent, name) for name in names if not name.startswith(".")]
        inner = [path for folder in self._inner for path in folder.written()]
        return sorted({*filter(self._is_written, paths), *inner}, key=lambda path: (len(path.parts), path))

    def _is_written(self, path: Path) -> bool:
        assert self._root is not None
        kept, origin = self._origins.get(path.name, ("", "")) if path.parent == self._root else ("", "")
        try:
            if not stat.S_ISREG(path.lstat().st_mode):
                return False
            if not kept or origin == path.as_uri():
                return True
            with self.open(str(path)) as file:
                return not hashlib.file_digest(file, "sha256").hexdigest().startswith(kept)
        except (FetchError, OSError):
            return False

    def holds(self, address: str) -> bool:
        try:
            return self._resolve(address).is_file()
        except (FetchError, OSError):
            return False

    def read(self, address: str) -> tuple[bytes, str, str]:
        """Return a file's content, name and address. An unchanged copy has the address that it came from."""
        path = self._resolve(address)
        with self.open(address) as file:
            if os.fstat(file.fileno()).st_size > _LARGEST_FILE:
                raise DocumentError(f"Cannot read {path.name}: it is larger than {_LARGEST_FILE // 10**6} MB")
            data = file.read(_LARGEST_FILE)
        kept, origin = self._origins.get(path.name, ("", ""))
        unchanged = kept and hashlib.sha256(data).hexdigest().startswith(kept)
        return data, path.name, origin if unchanged else path.as_uri()

    @contextmanager
    def open(self, address: str) -> Iterator[BufferedReader]:
        """Open a file inside the folder, or raise FetchError."""
        path = self._resolve(address)
        try:
            descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0))
        except OSError as error:
            raise FetchError(f"Cannot open {address}: {error.strerror}{self._listing()}") from None
        try:
            status = os.fstat(descriptor)
            # Code that is still running could have swapped in a link since the path was checked.
            if (opened := Path(f"/proc/self/fd/{descriptor}")).exists():
                self._confine(opened.resolve(), address)
            if (self._root and not stat.S_ISREG(status.st_mode)) or stat.S_ISDIR(status.st_mode):
                raise FetchError(f"Cannot open {address}: it is not a file")
            with os.fdopen(descriptor, "rb", closefd=False) as file:
                yield file
        finally:
            os.close(descriptor)

    def _resolve(self, address: str) -> Path:
        for name, (_, origin) in list(self._origins.items()):
            if address in (origin, _path_in(origin)):
                address = name
        try:
            path = Path(_path_in(address))
            return self._confine((self._root / path if self._root else path.expanduser()).resolve(), address)
        except (ValueError, RuntimeError, OSError):
            raise FetchError(f"{address!r} is not a usable file name") from None

    def _confine(self, path: Path, address: str) -> Path:
        if self._root and not path.is_relative_to(self._root):
            raise FetchError(f"Refused: {address} is outside the work folder{self._listing()}")
        return path

    def _listing(self) -> str:
        names = sorted(path.name for path in self._root.iterdir())[:20] if self._root else []
        return f". The files there: {', '.join(names)}" if names else ""


def _path_in(address: str) -> str:
    return url2pathname(urlsplit(address).path) if address.lower().startswith("file:") else address
