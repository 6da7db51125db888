"""One agent's part of a run: where it writes events, what it may spend, and how its records are keyed."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import takewhile
from types import TracebackType
from typing import Any, Self, TypeVar, cast

from open_deep_research.core.budget import Budget
from open_deep_research.core.errors import BudgetExceededError, ResearchError, SetupError
from open_deep_research.core.events import (
    Diverged,
    Event,
    Failed,
    ModelCalled,
    Notice,
    Observed,
    SpanEnded,
    SpanStarted,
    ToolCalled,
    ToolEnded,
)
from open_deep_research.core.outcome import Outcome
from open_deep_research.core.result import stop_reason_of
from open_deep_research.core.text import digest
from open_deep_research.runs.journal import error_of
from open_deep_research.runs.log import EventLog

T = TypeVar("T")


class Span:
    """The log, budget and record keys of one agent.

    `Span()` is for parts that are used outside a run: it has no limits and stores nothing.
    """

    def __init__(self, log: EventLog | None = None, budget: Budget | None = None) -> None:
        self.log = log or EventLog()
        self.budget = budget or Budget()
        self.path = ""
        self.outcome: Outcome | None = None
        self.repairs = 0
        """How often a reply has been mended or asked for again. A reward must not count that as the model's work."""
        self._role = self._task = self._scope = ""
        self._counts: Counter[str] = Counter()
        self._lock, self._call_lock = threading.Lock(), threading.Lock()
        self._last_call: ModelCalled | None = None
        self._remarks_read = 0

    def child(self, role: str, task: str = "", budget: Budget | None = None) -> "Span":
        """Create a child span. Children are numbered in order, so create them before handing them to threads."""
        child = Span(self.log, budget or Budget(parent=self.budget))
        child.path = f"{self.path}/{role}-{self._count(role)}".lstrip("/")
        child._role, child._task = role, task
        child._scope = digest(self._scope, role, task)
        return child

    def __enter__(self) -> Self:
        self.emit(SpanStarted(role=self._role, task=self._task))
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        cause = (str(error) or type(error).__name__) if error else None
        self.emit(SpanEnded(error=cause, outcome=self.outcome, repairs=self.repairs))

    def emit(self, event: Event) -> None:
        event.span = self.path
        self.log.append(event)

    def log_call(self, call: ModelCalled) -> None:
        """Log a model call.

        Only the messages added since the span's last call are written, so the log grows linearly.
        """
        with self._call_lock:
            last, self._last_call = self._last_call, call
            pairs = zip(last.messages if last else (), call.messages, strict=False)
            kept = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
            tools = None if last and last.tools == call.tools else call.tools
            self.emit(call.model_copy(update={"kept": kept, "messages": call.messages[kept:], "tools": tools}))

    def inform(self, message: str) -> None:
        self.emit(Notice(message=message))

    def warn(self, message: str) -> None:
        self.emit(Notice(level="warning", message=message))

    def note_early_stop(self, error: ResearchError) -> None:
        """Remember an error that cut some work short, although the run goes on."""
        self.log.early_stops.setdefault(stop_reason_of(error), str(error))

    def key(self, kind: str, request: Any) -> str:
        """Return the record key for the nth such request of this span. It depends on the task, not on thread order."""
        name = digest(self._scope, kind, request)
        return f"{name}-{self._count(name)}"

    def observe(self, kind: str, request: Any, look: Callable[[], T]) -> T:
        """Return the recorded result of a request. If there is none, call `look` and record its JSON result."""
        key = self.key(kind, request)
        if isinstance(record := self.recall(kind, key), Observed):
            return cast(T, record.value)
        with self.recording_failure(kind, key):
            value = look()
        self.emit(Observed(key=key, kind=kind, value=value))
        return value

    def recall(self, kind: str, key: str) -> Observed | ModelCalled | None:
        """Return an earlier attempt's record of a request, or None. A recorded failure is raised again.

        Every request starts here, so none is made while the log is behind.
        """
        self.budget.check_cancelled()
        self.log.flush()
        record = self.log.journal.recall(self.path, kind, key)
        if record:
            self.log.show_again(record)
        if isinstance(record, Failed):
            raise error_of(record)
        return record

    def diverge(self, since: int) -> None:
        """Discard this span's records from sequence number `since` on, and log that."""
        self.log.journal.forget(self.path, since)
        self.emit(Diverged(since=since))

    @contextmanager
    def calling(self, tool: str, arguments: dict[str, Any]) -> Iterator[None]:
        """Log the start and the end of a tool call."""
        call = self.key("call", [tool, arguments])
        self.emit(ToolCalled(name=tool, arguments=arguments, call=call))
        try:
            yield
        except Exception as error:
            self.emit(ToolEnded(name=tool, call=call, error=str(error)))
            raise
        self.emit(ToolEnded(name=tool, call=call))

    @contextmanager
    def recording_failure(self, kind: str, key: str) -> Iterator[None]:
        """Record an expected error and raise it again. A `SetupError` is not recorded, so a resume retries it."""
        try:
            yield
        except SetupError:
            raise
        except ResearchError as error:
            self.emit(_failure(kind, key, error))
            raise

    def record_step_limit(self, error: BudgetExceededError) -> None:
        """Log where the agent ran out of steps, so that a resume with more steps knows where to go on."""
        self.log.has_step_limit = True
        key = self.key("steps", None)
        if not self.log.journal.take(self.path, key):
            self.emit(_failure("steps", key, error))

    def read_remarks(self) -> list[str]:
        """Return the user's remarks, for the prompt that is about to be sent.

        Only a change is logged. A call that is answered from the log gets the remarks that it had at the time.
        """
        log, key = self.log, self.key("remarks", None)
        if isinstance(record := log.journal.take(self.path, key), Observed):
            log.show_again(record)
            self._remarks_read = record.value
        elif len(log.remarks) > self._remarks_read and log.journal.live and not log.journal.has_replies_for(self.path):
            self._remarks_read = len(log.remarks)
            self.emit(Observed(key=key, kind="remarks", value=self._remarks_read))
        log.remarks_read = max(log.remarks_read, self._remarks_read)
        return log.remarks[: self._remarks_read]

    def _count(self, name: str) -> int:
        with self._lock:
            self._counts[name] += 1
            return self._counts[name]


def _failure(kind: str, key: str, error: ResearchError) -> Failed:
    limit = error.limit if isinstance(error, BudgetExceededError) else None
    return Failed(key=key, kind=kind, error=type(error).__name__, message=str(error), limit=limit)
