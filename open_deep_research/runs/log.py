"""The append-only event log of one run."""

import json
import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from open_deep_research.core.disk import write_or_wait
from open_deep_research.core.errors import SetupError, StorageError
from open_deep_research.core.events import EVENT, FORMAT_VERSION, Event, Notice, Remarked, SpanEnded
from open_deep_research.core.lines import after_tear, append_line
from open_deep_research.core.result import StopReason
from open_deep_research.core.secrets import redact
from open_deep_research.runs.journal import Journal

Listener = Callable[[Event], object]
_OPENING = b'{"seq": '


class EventLog:
    """Writes events to a file and passes them to listeners.

    Without a path, events only reach the listeners. `written` is the number of the file's last event.

    An event that cannot be written waits in memory, in order, so a reply that was paid for outlasts a full disk.
    `flush` comes before each new request, and so nothing more is spent meanwhile.
    """

    def __init__(
        self,
        path: Path | None = None,
        listeners: Sequence[Listener | None] = (),
        journal: Journal | None = None,
        written: int = 0,
    ) -> None:
        self.journal = journal or Journal()
        self.warnings: list[str] = []
        self.early_stops: dict[StopReason, str] = {}
        """The first reason of each kind for which an agent could not finish."""
        self.is_legacy = False
        """Whether the run began under the first `agent_version`, and so keeps that version's rules."""
        self.has_step_limit = False
        """Whether an agent used up its own steps. That alone does not make a run partial."""
        self.remarks: list[str] = []
        """What the user has said to the run, in order."""
        self.remarks_read = 0
        """How many of them a model has been shown."""
        self._path = path
        self._spans_with_news: set[str] = set()
        self._listeners = [listener for listener in listeners if listener]
        self._seq = written
        self._unwritten: deque[bytes] = deque()
        self._failure: StorageError | None = None
        self._lock = threading.RLock()

    def append(self, event: Event) -> None:
        """Mask the event's secrets, write it unless an earlier attempt did, and notify the listeners."""
        # Use `json`, because a reply or a file name can hold lone surrogates, which pydantic will not write.
        line = json.dumps(event.model_dump(exclude={"seq", "time"}), ensure_ascii=False, default=str)
        safe = redact(line).encode(errors="replace")
        event = EVENT.validate_json(safe)
        with self._lock:
            event.time = round(time.time(), 3)
            # A span that has done something new must be seen to end after it, even if it ends as it did before.
            ends_anew = isinstance(event, SpanEnded) and event.span in self._spans_with_news
            if self.journal.has_written(event) and not ends_anew:
                return self.show_again(event)
            self._spans_with_news.add(event.span)
            event.seq = self._seq + 1
            if self._path:
                self._unwritten.append(b'%s%d, "time": %.3f, %s' % (_OPENING, event.seq, event.time, safe[1:]))
                self.try_to_flush()
            self._seq += 1
            return self._notify(event)

    def flush(self) -> None:
        """Wait until every event is written.

        Raises:
            StorageError: That took too long. Later calls raise it at once, so all the run's agents stop.
        """
        if self._path and self._unwritten and not self._failure:
            try:
                write_or_wait(self._path, self._write)
            except StorageError as error:
                self._failure = error
        if self._failure:
            raise self._failure

    def try_to_flush(self) -> None:
        """Write the events that fit now."""
        with suppress(OSError):
            self._write()

    def _write(self) -> None:
        with self._lock:
            while self._path and self._unwritten:
                append_line(self._path, self._unwritten[0])
                self._unwritten.popleft()

    def show_again(self, event: Event) -> None:
        """Pass an already logged event to the listeners, marked as replayed."""
        with self._lock:
            self._notify(event.model_copy(update={"replayed": True}))

    def _notify(self, event: Event) -> None:
        if isinstance(event, Notice) and event.level == "warning" and event.message not in self.warnings:
            self.warnings.append(event.message)
        if isinstance(event, Remarked):
            self.remarks.append(event.text)
        for listener in self._listeners:
            try:
                listener(event)
            except Exception:
                logging.getLogger(__name__).exception("on_event failed; the run goes on")


def check_version(stored: object, path: Path) -> None:
    version = stored.get("format_version") if isinstance(stored, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise SetupError(f"{path} has format {version}, from a newer release: upgrade to open it")


def event_in(line: bytes) -> Event | None:
    """Parse a line of a log. A torn one gives the whole event that it ends with, if any. Raises ValueError."""
    try:
        return EVENT.validate_json(line)
    except ValueError:
        if (whole := after_tear(line, _OPENING)) is None:
            raise
        return EVENT.validate_json(whole) if whole else None


def read_events(path: Path) -> Iterator[Event]:
    """Yield a log's events. One that a crash or a full disk left incomplete is skipped.

    Raises:
        SetupError: A line is damaged in another way, or the log is from a newer release.
    """
    with path.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            if not line.endswith(b"\n"):
                return
            try:
                if number == 1:
                    check_version(json.loads(line), path)
                if event := event_in(line):
                    yield event
            except ValueError:
                raise SetupError(f"Line {number} of {path} is damaged") from None
