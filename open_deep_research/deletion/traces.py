"""What a run's log says that it used outside its own folder."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from open_deep_research.core.errors import SetupError
from open_deep_research.core.events import Event, Observed, RunEnded, RunResumed, RunStarted, SourceStored
from open_deep_research.core.lazy import lazy_property
from open_deep_research.runs.folder import RunFolder
from open_deep_research.runs.log import event_in

_LATE_SECONDS = 60
"""How long after its run was cut short a request may still end."""
_CLOCK_TICK = 0.02


class Traces:
    """Reads a log only as far as it is asked to. A damaged one gives what its other lines hold."""

    def __init__(self, folder: RunFolder) -> None:
        self.folder, self.id = folder, folder.id
        self.started: RunStarted | None = None
        self._written = 0.0
        with suppress(OSError, SetupError):
            self.started, self._written = folder.started(), folder.events.stat().st_mtime
        self.question = self.started.question if self.started else ""
        self.follows = self.started.follows if self.started else None

    def paths(self, setting: str) -> set[Path]:
        """Return the `files` or the `docs` that the run was given."""
        return set(map(Path, self.started.settings.get(setting) or ())) if self.started else set()

    @property
    def files(self) -> set[Path]:
        """The attachments, and the file of a table's rows."""
        rows = self.started.rows_file if self.started else None
        return self.paths("files") | ({Path(rows)} if rows else set())

    @property
    def messages(self) -> set[str]:
        """The question, and the earlier messages of its chat."""
        conversation = self.started.settings.get("conversation") if self.started else None
        return {self.question, *(message["content"] for message in conversation or ())}

    def was_written_since(self, moment: float) -> bool:
        return moment <= self._written + _LATE_SECONDS

    def was_working_at(self, moment: float) -> bool:
        if not (self.started and self.started.time - _CLOCK_TICK <= moment and self.was_written_since(moment)):
            return False
        return any(start - _CLOCK_TICK <= moment <= end for start, end in self._attempts)

    def has_inherited(self, question: str) -> bool:
        """Tell whether the run was told of an earlier exchange with this question."""
        return f"Question: {question}\n" in self._inherited

    @lazy_property
    def ancestors(self) -> set[str]:
        """The ids of all the runs that this one builds on. The first release did not record them."""
        return {run_id for record in self._records("earlier") for run_id in record.get("runs", ())}

    @lazy_property
    def _inherited(self) -> str:
        return "".join(record["exchanges"] for record in self._records("earlier"))

    @lazy_property
    def addresses(self) -> set[str]:
        return {event.url for event in self._events(b'"source_stored"') if isinstance(event, SourceStored)}

    @lazy_property
    def saved_notes(self) -> set[str]:
        return {note_id for record in self._records("library-save") for note_id in record.get("saved", ())}

    @lazy_property
    def recalled_notes(self) -> set[str]:
        return {note["id"] for record in self._records("library") for note in record.get("notes", ())}

    @lazy_property
    def _attempts(self) -> list[tuple[float, float]]:
        """When the run began and stopped, each time."""
        attempts: list[tuple[float, float]] = []
        for event in self._events():
            start = event.time if isinstance(event, RunResumed) or not attempts else attempts.pop()[0]
            is_whole = isinstance(event, RunEnded) and not event.result.stopped_by
            attempts.append((start, event.time + (_CLOCK_TICK if is_whole else _LATE_SECONDS)))
        return attempts

    def _records(self, kind: str) -> Iterator[dict[str, Any]]:
        events = self._events(f'"{kind}"'.encode())
        return (event.value for event in events if isinstance(event, Observed) and event.kind == kind)

    def _events(self, holding: bytes = b"") -> Iterator[Event]:
        with suppress(OSError), self.folder.events.open("rb") as lines:
            for line in lines:
                with suppress(ValueError):
                    if holding in line and (event := event_in(line)):
                        yield event
