"""Copies a run's folder to another machine, in updates as it grows."""

import io
import zipfile
from pathlib import Path
from typing import NamedTuple

from open_deep_research.core.disk import write_or_wait
from open_deep_research.core.errors import ResearchError
from open_deep_research.core.files import write_atomic
from open_deep_research.runs import sharing
from open_deep_research.runs.folder import RunFolder

_RESULT = "result.json"
_SET_ASIDE = ("earlier_result.json", "edited_plan.json")


class RunUpdate(NamedTuple):
    run_id: str
    files: bytes
    """Zipped."""
    offset: int
    """Where in the log `lines` belong."""
    lines: bytes


class Sender:
    """Leaves out the work folder, which a resume makes again and where code may have left links to anything."""

    def __init__(self, folder: RunFolder) -> None:
        self._folder, self._offset, self._sent = folder, 0, set[Path]()

    def next_update(self) -> RunUpdate:
        """Pack all that is new since the last call."""
        root, offset = self._folder.path, self._offset
        # The log first, so that every file that it names is there.
        with self._folder.events.open("rb") as log:
            log.seek(offset)
            lines = log.read()
        lines = lines[: lines.rfind(b"\n") + 1]
        patterns = ("sources/[!.]*", "files/[!.]*", *_SET_ASIDE)
        new = {path for pattern in patterns for path in root.glob(pattern)} - self._sent
        # A resume may write these again under the same names, so they go with each result.
        made = (
            [path for path in self._folder.made.rglob("[!.]*") if path.is_file()] if (root / _RESULT).exists() else []
        )
        with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for path in (*new, *made, *root.glob(_RESULT)):
                archive.write(path, path.relative_to(root))
        self._offset += len(lines)
        self._sent |= new
        return RunUpdate(self._folder.id, packed.getvalue(), offset, lines)


def receive(update: RunUpdate, folder: RunFolder) -> None:
    """Unpack in an order that leaves a run that can be resumed, wherever this is cut short."""
    write_or_wait(folder.path, lambda: _unpack(update, folder))


def _unpack(update: RunUpdate, folder: RunFolder) -> None:
    folder.work.mkdir(parents=True, exist_ok=True)
    (folder.path / _RESULT).unlink(missing_ok=True)
    with zipfile.ZipFile(io.BytesIO(update.files)) as archive:

        def place(name: str) -> None:
            if not (folder.path / name).resolve().is_relative_to(folder.path.resolve()):
                raise ResearchError(f"Another machine sent {name!r}, which lies outside the run's folder")
            if name.startswith(f"{folder.made.name}/") or name in _SET_ASIDE:
                # Never shared with another run, since it may change.
                (folder.path / name).parent.mkdir(parents=True, exist_ok=True)
                write_atomic(folder.path / name, archive.read(name))
            else:
                sharing.store(folder.path, name, archive.read(name))

        for name in set(archive.namelist()) - {_RESULT}:
            place(name)
        with folder.events.open("ab") as log:
            log.truncate(update.offset)
            log.write(update.lines)
        if _RESULT in archive.namelist():
            place(_RESULT)
