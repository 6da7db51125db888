"""Hands over the files that a run's code made, by copying them out of the code's reach."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from open_deep_research.browser.work_folder import WorkFolder
from open_deep_research.core.disk import NO_ROOM, write_or_wait
from open_deep_research.core.errors import FetchError, StorageError
from open_deep_research.core.files import write_atomic
from open_deep_research.core.result import MadeFile
from open_deep_research.core.secrets import holds_secret
from open_deep_research.core.text import clip, count
from open_deep_research.runs.folder import RunFolder
from open_deep_research.runs.sharing import pieces_of
from open_deep_research.runs.span import Span

MOST_FILES = 1000
MOST_BYTES = 10**9
_LONGEST_SECRET = 4096


def hand_over(span: Span, work: WorkFolder, folder: RunFolder) -> tuple[list[MadeFile], int]:
    """Copy what the code wrote or changed to the run's `made/`. Return the copies, and how many were left out."""
    files: dict[str, MadeFile] = {}
    left_out: list[str] = []
    room = MOST_BYTES
    for path in work.written():
        name = _free_name(path.relative_to(folder.work.resolve()), files)
        try:
            with work.open(str(path)) as file:
                size = os.fstat(file.fileno()).st_size
                if len(files) == MOST_FILES or size > room or _holds_secret(file):
                    left_out.append(name)
                    continue
                write_or_wait(folder.made / name, partial(_copy, file, folder.made / name))
        except (FetchError, OSError) as error:
            if isinstance(error, StorageError) and error.errno in NO_ROOM:
                raise
            left_out.append(name)
            continue
        room -= size
        files[name.casefold()] = MadeFile(name=name, size=size, path=str((folder.made / name).absolute()))
    if left_out:
        span.warn(
            f"The code made {count(len(left_out), 'file')} that the result does not list "
            f"({clip(', '.join(left_out), 120)}): see the run's work folder. A listed file must be readable and hold "
            f"no key, and the limits are {MOST_FILES:,} files and {MOST_BYTES // 10**6:,} MB."
        )
    return list(files.values()), len(left_out)


def _free_name(path: Path, taken: dict[str, MadeFile]) -> str:
    """Return a name that is safe on any system. An agent's own folder, such as `.attempt-2`, loses its dot."""
    parts = ("".join(c if c.isprintable() and c not in '\\:*?"<>|' else "_" for c in part) for part in path.parts)
    wanted = PurePosixPath(*(part.lstrip(".") for part in parts))
    name, number = wanted, 1
    while str(name).casefold() in taken:
        number += 1
        name = wanted.with_name(f"{wanted.stem}-{number}{wanted.suffix}")
    return str(name)


def _holds_secret(file: BinaryIO) -> bool:
    def overlapping() -> Iterator[bytes]:
        before = b""
        for piece in pieces_of(file):
            yield before + piece
            before = piece[-_LONGEST_SECRET:]

    return any(map(holds_secret, overlapping()))


def _copy(file: BinaryIO, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    write_atomic(target, pieces_of(file))
