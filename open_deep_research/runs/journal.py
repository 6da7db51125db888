"""An earlier attempt's events, as answers to the same requests. Resume is replay that goes on live."""

import threading
from collections import Counter
from collections.abc import Sequence

from open_deep_research.core import errors
from open_deep_research.core.events import Diverged, Event, Failed, ModelCalled, Observed, Record
from open_deep_research.core.text import digest

# These depend on failures and on the clock, so they are worked out again unless a model has seen them.
_DERIVED = ("budget", "code")


class Journal:
    """`live` allows what is not on the record. `Journal()` is that of a new run."""

    def __init__(self, events: Sequence[Event] = (), *, live: bool = True) -> None:
        self.live = live
        self._records: dict[tuple[str, str], Record] = {}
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

    def forget(self, span: str, since: int) -> None:
        """Drops what a span did from this event on, because it has taken another way."""
        with self._lock:
            self._records = {key: r for key, r in self._records.items() if r.span != span or r.seq < since}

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
                del self._records[key]


def error_of(record: Failed) -> errors.ResearchError:
    kinds = [errors.ResearchError]
    for kind in kinds:
        kinds += kind.__subclasses__()
    return next((kind for kind in kinds if kind.__name__ == record.error), errors.ResearchError)(record.message)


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
