"""Answers a run's requests from the log of an earlier attempt. A resume is a replay that then goes on live."""

import threading
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Literal

from open_deep_research.core import errors
from open_deep_research.core.events import ROW, Diverged, Event, Failed, ModelCalled, Observed, Record
from open_deep_research.core.text import digest

# These records depend on failures and on the clock, so they are recomputed unless a model has seen them.
_RECOMPUTED_KINDS = ("budget", "code")

Rewind = Literal["if stuck", "to the limit"]
"""Why a resume discards failures that later replies used: the run would only fail again, or a limit was raised."""


class Journal:
    """The recorded model calls, observations and failures of a run, by span and key.

    If `live` is false, as in a replay, a request with no record is an error. `Journal()` is the empty one of a new run.
    """

    def __init__(self, events: Sequence[Event] = (), *, live: bool = True) -> None:
        self.live = live
        self._records: dict[tuple[str, str], Record] = {}
        self.void_calls: list[ModelCalled] = []
        self._will_retry = False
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
            self._drop_unseen_failures()

    def recall(self, span: str, kind: str, key: str) -> Record | None:
        """Remove and return the record for a request, or None if the request must be made live.

        Raises:
            SetupError: This is a replay, and the span has no record of this kind left.
        """
        with self._lock:
            record = self._records.pop((span, key), None)
            if record is None and not self.live:
                # Another release may word a task differently. That changes the keys, but not the order of requests.
                same_kind = (place for place, each in self._records.items() if place[0] == span and _kind(each) == kind)
                if (place := next(same_kind, None)) is None:
                    raise errors.SetupError("The record ends before the run does: `odr runs resume` goes on from there")
                record = self._records.pop(place)
        return record

    def may_run_under(self, path: str) -> bool:
        """Return whether spans that start with this path can run: live, or from the record."""
        with self._lock:
            return self.live or any(span.startswith(path) for span, _ in self._records)

    def has_replies_for(self, span: str) -> bool:
        """Return whether the span's model has recorded replies that are yet to be used."""
        with self._lock:
            return any(isinstance(each, ModelCalled) and each.span == span for each in self._records.values())

    def take(self, span: str, key: str) -> Record | None:
        """Remove and return exactly this record, if there is one."""
        with self._lock:
            return self._records.pop((span, key), None)

    def forget(self, span: str, since: int) -> None:
        """Discard a span's records from sequence number `since` on, because it now makes other requests."""
        with self._lock:
            void = [key for key, record in self._records.items() if record.span == span and record.seq >= since]
            self.void_calls += [record for record in map(self._records.pop, void) if isinstance(record, ModelCalled)]

    def rewind(self, why: Rewind) -> list[Diverged]:
        """Discard failures and every record that may depend on them. Return the events that log this."""
        by_row: dict[str, list[Record]] = {}
        for record in sorted(self._records.values(), key=lambda record: record.seq):
            by_row.setdefault(_row(record.span), []).append(record)
        # A table's rows keep the list and the columns that they were researched for.
        if by_row.keys() - {""} or (why == "if stuck" and self._will_retry):
            by_row.pop("", None)
        since = {span: seq for records in by_row.values() for span, seq in _dependent(records, why).items()}
        if not since:
            return []
        for span, seq in since.items():
            self.forget(span, seq)
        self._drop_unseen_failures()
        return [Diverged(span=span, since=seq) for span, seq in since.items()]

    def has_written(self, event: Event) -> bool:
        """Return whether the log already holds this event. Each logged event matches only once."""
        if not self._written or isinstance(event, Record):
            return False
        fingerprint = _fingerprint(event)
        with self._lock:
            self._written[fingerprint] -= 1
            return self._written[fingerprint] >= 0

    def _drop_unseen_failures(self) -> None:
        """Discard the failures that no model saw, so that they are retried.

        The others shaped later replies, and stay.
        """
        calling_spans: set[str] = set()
        calling_roles: defaultdict[str, set[str]] = defaultdict(set)
        for key, record in sorted(self._records.items(), key=lambda item: -item[1].seq):
            if isinstance(record, ModelCalled):
                calling_spans.add(record.span)
                calling_roles[_row(record.span)].add(_role(record.span))
                calling_roles[""].add(_role(record.span))
            elif record.span not in calling_spans and not _seen_by_others(record, calling_roles[_row(record.span)]):
                if isinstance(record, Failed):
                    self._will_retry = True
                del self._records[key]


def error_of(record: Failed) -> errors.ResearchError:
    """Rebuild the exception that a record describes."""
    if record.error == errors.BudgetExceededError.__name__:
        return errors.BudgetExceededError(record.message, record.limit)
    kinds = [errors.ResearchError]
    for kind in kinds:
        kinds += kind.__subclasses__()
    return next((kind for kind in kinds if kind.__name__ == record.error), errors.ResearchError)(record.message)


def _dependent(records: list[Record], why: Rewind) -> dict[str, int]:
    """Return, by span, the first record that is a failure or may depend on one."""
    since, has_spread = dict[str, int](), False
    if not (first := next((record for record in records if _is_failure(record, why)), None)):
        return since
    for record in records[records.index(first) :]:
        # Agents with the failed one's role run in parallel and do not see its failure, so their records stay valid.
        # Once a model of another role has replied, every later record may depend on it.
        is_peer = _role(record.span) == _role(first.span)
        has_spread = has_spread or (not is_peer and isinstance(record, ModelCalled))
        if has_spread or not is_peer or _is_failure(record, why):
            since.setdefault(record.span, record.seq)
    return since


def _is_failure(record: Record, why: Rewind) -> bool:
    """Return whether a rewind goes back to this record: a limit or, if stuck, a failed or empty model call."""
    if isinstance(record, Failed) and _row(record.span) and record.kind in ("steps", "search"):
        # A row whose researcher used up its steps is finished. One whose own search failed is not.
        return record.kind == "search" and _role(record.span) == ROW
    if isinstance(record, Failed) and record.error == errors.BudgetExceededError.__name__:
        return True
    if why == "to the limit" or isinstance(record, Observed):
        return False
    if isinstance(record, Failed):
        return record.kind == "model" and record.error != "ContextOverflowError"
    return not (record.reply.get("text", "").strip() or record.reply.get("tool_calls"))


def _seen_by_others(record: Observed | Failed, later_roles: set[str]) -> bool:
    if isinstance(record, Observed) and record.kind not in _RECOMPUTED_KINDS:
        return True
    # Agents with the same role run in parallel, and never see each other's work.
    return bool(later_roles - {_role(record.span)})


def _kind(record: Record) -> str:
    return "model" if isinstance(record, ModelCalled) else record.kind


def _role(span: str) -> str:
    return span.rpartition("/")[2].rpartition("-")[0]


def _row(span: str) -> str:
    """Return the span of the table's row that a span belongs to, or "" if there is none."""
    top = span.partition("/")[0]
    return top if _role(top) == ROW else ""


def _fingerprint(event: Event) -> str:
    return digest(event.model_dump(exclude={"seq", "time"}))
