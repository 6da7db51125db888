"""Stores a large file once for all the runs that have it.

Runs name their files by content, so an earlier copy is found under the same name in another run's folder, and is given
a second name by a hard link. No run owns it and there is no index: the system frees it with its last name. Such a file
is only ever replaced, never written to, and the manager's code gets a real copy.
"""

import io
import os
import secrets
import threading
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import BinaryIO

from open_deep_research.core.files import write_atomic

_SMALLEST_SHARED = 64 * 1024
_RUNS_SEARCHED = 500
_writing = threading.Lock()
"""The tasks of a batch start together, and all but the first must find its copy."""


def store(run: Path, name: str, content: bytes | BinaryIO) -> None:
    """Write the file `name`, such as `files/3fa2`, in a run's folder. Raises OSError."""
    file, target = io.BytesIO(content) if isinstance(content, bytes) else content, run / name
    target.parent.mkdir(exist_ok=True)
    if file.seek(0, os.SEEK_END) < _SMALLEST_SHARED:
        write_atomic(target, pieces_of(file))
        return
    with _writing:
        newest = sorted(os.listdir(run.parent), reverse=True)[:_RUNS_SEARCHED]  # noqa: PTH208
        if not any(_link_if_same(run.parent / other / name, target, file) for other in newest):
            write_atomic(target, pieces_of(file))


def pieces_of(file: BinaryIO) -> Iterator[bytes]:
    """Yield a file's content from its start, a megabyte at a time."""
    file.seek(0)
    yield from iter(partial(file.read, 2**20), b"")


def _link_if_same(earlier: Path, target: Path, content: BinaryIO) -> bool:
    draft = target.with_name(f".{secrets.token_hex(8)}.part")
    # The other run may be deleted meanwhile, and some file systems have no hard links.
    with suppress(OSError):
        if not earlier.is_file() or earlier.is_symlink():
            return False
        try:
            draft.hardlink_to(earlier)
            # The name is no proof: that copy may be damaged, or have other secrets masked.
            with draft.open("rb") as linked:
                is_same = all(ours == theirs for ours, theirs in zip_longest(pieces_of(content), pieces_of(linked)))
            if is_same:
                draft.replace(target)
            return is_same
        finally:
            draft.unlink(missing_ok=True)
    return False
