"""Atomic file writes."""

import os
import secrets
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path


def write_atomic(
    path: Path, content: bytes | Iterable[bytes], *, durable: bool = False, draft: Path | None = None
) -> None:
    """Write a file so that a reader sees either all of the old content or all of the new.

    A file that is replaced keeps its permissions. A symbolic link is replaced, not followed.

    Args:
        path: The file. Its folder must exist.
        content: The bytes, whole or in pieces.
        durable: Whether to wait until the file is on the disk, so that it survives a power failure.
        draft: The temporary file, on the same file system. By default it is a new hidden `.part` file beside `path`.
            A caller that holds a lock can give a fixed name, so that the next write clears what a crash left.

    Raises:
        OSError: The file could not be written. The old one is untouched, and the draft is removed.
    """
    draft = draft or path.with_name(f".{secrets.token_hex(8)}.part")
    draft.unlink(missing_ok=True)
    try:
        with draft.open("xb") as file:
            _copy_permissions(path, draft)
            file.writelines([content] if isinstance(content, bytes) else content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    except BaseException:
        with suppress(OSError):
            draft.unlink()
        raise
    if durable:
        _sync_folder(path.parent)


def is_locked(path: Path) -> bool:
    """Return whether someone holds a lock file. To find out, this takes the lock for a moment."""
    # Only now, since it loads asyncio, and every command imports this module.
    from filelock import FileLock, Timeout

    if not path.exists():
        return False
    try:
        with FileLock(path, timeout=0):
            return False
    except OSError as error:
        return isinstance(error, Timeout)


def _copy_permissions(source: Path, target: Path) -> None:
    with suppress(OSError):  # There may be no source, and some file systems have no permissions.
        mode = source.lstat().st_mode
        if stat.S_ISREG(mode):
            target.chmod(mode & 0o777)


def _sync_folder(folder: Path) -> None:
    with suppress(OSError):  # Windows and some network file systems cannot sync a folder.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
