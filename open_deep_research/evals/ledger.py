"""Writes a batch's files, so that a crash at any moment loses nothing that was finished.

Beside the results and the manifest, `NAME.runs` notes which run each task was given, as soon as that run starts.
It also notes what may have been billed for calls that are in no run's log.
"""

import json
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

from filelock import FileLock, Timeout

from open_deep_research.core.disk import write_or_wait
from open_deep_research.core.errors import SetupError
from open_deep_research.core.files import is_locked, write_atomic
from open_deep_research.core.lines import append_line
from open_deep_research.core.secrets import redact
from open_deep_research.evals.results import FORMAT_VERSION, Row, manifest_path, scan

# A probe takes the lock, so two at once would take each other for the batch.
_PROBING = threading.Lock()


class Started(NamedTuple):
    task_id: str
    run_id: str
    request: str
    """A digest of what was asked, and of which models."""


class Ledger:
    """Only one process at a time can enter it. The system frees the lock if that dies."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._runs = path.with_suffix(".runs")
        self._owner = FileLock(_lock_path(path), thread_local=False)
        self._writing = threading.Lock()

    def __enter__(self) -> Self:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            # `is_running` holds it for a moment.
            self._owner.acquire(timeout=1)
            self.path.touch()
        except Timeout:
            raise SetupError(f"Another process is writing {self.path}: stop it, or choose another --run-name") from None
        except OSError as error:
            raise SetupError(f"Cannot write {self.path} ({error.strerror}): choose another --output-dir") from None
        return self

    def __exit__(self, *exception: object) -> None:
        with self._writing:
            self._owner.release()

    def keep_only(self, wanted: Callable[[Row], bool]) -> None:
        """Leave one whole line for each task whose last row is wanted."""
        last = {
            row["task_id"]: (n, len(line)) if wanted(row) else None for n, (line, row) in enumerate(scan(self.path))
        }
        kept = dict(place for place in last.values() if place)
        if sum(kept.values()) != self.path.stat().st_size or not _ends_a_line(self.path):
            _replace(self.path, (line.strip() + b"\n" for n, (line, _) in enumerate(scan(self.path)) if n in kept))

    def write_manifest(self, manifest: dict[str, Any]) -> None:
        text = json.dumps({"format_version": FORMAT_VERSION} | manifest, indent=2)
        _replace(manifest_path(self.path), [redact(text).encode(), b"\n"])

    def add(self, row: Row) -> None:
        self._append(self.path, row)

    def note(self, started: Started) -> None:
        self._append(self._runs, {"format_version": FORMAT_VERSION} | started._asdict())

    def note_unlogged(self, task_id: str, dollars: float) -> None:
        self._append(self._runs, {"format_version": FORMAT_VERSION, "task_id": task_id, "unlogged_usd": dollars})

    def runs(self) -> Iterator[Started]:
        """Yield the runs, the oldest first. A torn note is skipped: its run had not yet called a model."""
        return (Started(*values) for values in self._notes_with(*Started._fields))

    def unlogged_cost(self) -> float:
        return float(sum(dollars for (dollars,) in self._notes_with("unlogged_usd")))

    def _notes_with(self, *fields: str) -> Iterator[list[Any]]:
        with suppress(FileNotFoundError), self._runs.open("rb") as lines:
            for line in lines:
                with suppress(ValueError, KeyError, TypeError):
                    note = json.loads(line)
                    yield [note[name] for name in fields]

    def _append(self, path: Path, record: dict[str, Any]) -> None:
        # ASCII, so that no reader's encoding or idea of a line break can split a row.
        line = redact(json.dumps(record)).encode()

        def write() -> None:
            with self._writing:
                if self._owner.is_locked:
                    append_line(path, line, durable=True)

        write_or_wait(path, write)


def is_running(path: Path) -> bool:
    """Return whether a process is working on the batch whose results are in `path`."""
    with _PROBING:
        return is_locked(_lock_path(path))


def _lock_path(path: Path) -> Path:
    return path.with_name(f".{path.stem}.lock")


def _ends_a_line(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - 1, 0))
        return file.read() in (b"", b"\n")


def _replace(path: Path, content: Iterable[bytes]) -> None:
    write_atomic(path, content, durable=True, draft=path.with_name(f".{path.name}.draft"))
