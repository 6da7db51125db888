"""An earlier attempt's events, as answers to the same requests. Resume is replay that goes on live."""

import threading
from collections import Counter
from collections.abc import Sequence
from typing import Literal

from open_deep_research.core import errors
from open_deep_research.core.events import Diverged, Event, Failed, ModelCalled, Observed, Record
from open_deep_research.core.text import digest

# These depend on failures and on the clock, so they are worked out again unless a model has seen them.
_DERIVED = ("budget", "code")

Rewind = Literal["if stuck", "to the limit"]
"""When to take back setbacks that later replies rest on: if the run would only fail again, or for a higher limit."""


class Journal:
    """`live` allows what is not on the record. `Journal()` is that of a new run."""

    def __init__(self, events: Sequence[Event] = (), *, live: bool = True) -> None:
        self.live = live
        self._records: dict[tuple[str, str], Record] = {}
        self.void_calls: list[ModelCalled] = []
        self._tries_again = False
        self._written: Counter[str] = Counter()
        self._lock = threading.Lock()
        for event in events:
            if isinstance(event, Record):
                self._records[event.span, event.key] = event
            else:
                self._written[_fingerprint(event)] += 1
            if isinstance(event, Diverged):
                self.forget(event.span, event.since)
        if live:
            self._drop_unseen_setbacks()

    def recall(self, span: str, kind: str, key: str) -> Record | None:
        with self._lock:
            record = self._records.pop((span, key), None)
            if record is None and not self.live:
                # Another release may word a task differently, which changes keys but not the order of things.
                alike = (place for place, each in self._records.items() if place[0] == span and _kind(each) == kind)
                if (place := next(alike, None)) is None:
                    raise errors.SetupError("The record ends before the run does: `odr runs resume` goes on from there")
                record = self._records.pop(place)
        return record

    def may_run_under(self, path: str) -> bool:
        """Return whether spans that start with this path can run: live, or from the record."""
        with self._lock:
            return self.live or any(span.startswith(path) for span, _ in self._records)

    def take(self, span: str, key: str) -> Record | None:
        """Remove and return exactly this record, if there is one."""
        with self._lock:
            return self._records.pop((span, key), None)

    def forget(self, span: str, since: int) -> None:
        """Drops what a span did from this event on, because it has taken another way."""
        with self._lock:
            void = [key for key, record in self._records.items() if record.span == span and record.seq >= since]
            self.void_calls += [record for record in map(self._records.pop, void) if isinstance(record, ModelCalled)]

    def rewind(self, why: Rewind) -> list[Diverged]:
        """Drops the setbacks and all that may rest on them, and gives the events that say so in the log."""
        records = sorted(self._records.values(), key=lambda record: record.seq)
        setbacks = [record for record in records if _is_setback(record, why)]
        if not setbacks or (why == "if stuck" and self._tries_again):
            return []
        first, since, is_known = setbacks[0], dict[str, int](), False
        for record in records[records.index(first) :]:
            # Those who work beside it go on unaware, until an agent of another role has had its say.
            is_beside = _role(record.span) == _role(first.span)
            is_known = is_known or (not is_beside and isinstance(record, ModelCalled))
            if is_known or not is_beside or _is_setback(record, why):
                since.setdefault(record.span, record.seq)
        for span, seq in since.items():
            self.forget(span, seq)
        self._drop_unseen_setbacks()
        return [Diverged(span=span, since=seq) for span, seq in since.items()]

    def has_written(self, event: Event) -> bool:
        """Whether the log holds this event already. Each one there answers for one."""
        if not self._written or isinstance(event, Record):
            return False
        fingerprint = _fingerprint(event)
        with self._lock:
            self._written[fingerprint] -= 1
            return self._written[fingerprint] >= 0

    def _drop_unseen_setbacks(self) -> None:
        """A failure that nobody has acted on is tried again. One that shaped later replies must happen again."""
        calling_spans: set[str] = set()
        calling_roles: set[str] = set()
        for key, record in sorted(self._records.items(), key=lambda item: -item[1].seq):
            if isinstance(record, ModelCalled):
                calling_spans.add(record.span)
                calling_roles.add(_role(record.span))
            elif record.span not in calling_spans and not _seen_by_others(record, calling_roles):
                self._tries_again |= isinstance(record, Failed)
                del self._records[key]


def error_of(record: Failed) -> errors.ResearchError:
    if record.error == errors.BudgetExceededError.__name__:
        return errors.BudgetExceededError(record.message, record.limit)
    kinds = [errors.ResearchError]
    for kind in kinds:
        kinds += kind.__subclasses__()
    return next((kind for kind in kinds if kind.__name__ == record.error), errors.ResearchError)(record.message)


def _is_setback(record: Record, why: Rewind) -> bool:
    if isinstance(record, Failed) and record.error == errors.BudgetExceededError.__name__:
        return True
    if why == "to the limit" or isinstance(record, Observed):
        return False
    if isinstance(record, Failed):
        return record.kind == "model" and record.error != "ContextOverflowError"
    return not (record.reply.get("text", "").strip() or record.reply.get("tool_calls"))


def _seen_by_others(record: Observed | Failed, later_roles: set[str]) -> bool:
    if isinstance(record, Observed) and record.kind not in _DERIVED:
        return True
    # Agents of one role work side by side and learn nothing of each other.
    return bool(later_roles - {_role(record.span)})


def _kind(record: Record) -> str:
    return "model" if isinstance(record, ModelCalled) else record.kind


def _role(span: str) -> str:
    return span.rpartition("/")[2].rpartition("-")[0]


def _fingerprint(event: Event) -> str:
    return digest(event.model_dump(exclude={"seq", "time"}))
