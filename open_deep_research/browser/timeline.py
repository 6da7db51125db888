"""When a page changed, found by bisecting its history rather than reading all of it."""

from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import groupby, pairwise
from typing import NamedTuple

from open_deep_research.browser.archive_dates import parse_date
from open_deep_research.browser.archive_service import ArchiveBusyError, Version
from open_deep_research.browser.opener import Opener
from open_deep_research.browser.timeline_diff import Statements, difference, statements_of
from open_deep_research.core.errors import DocumentError, FetchError
from open_deep_research.core.evidence import Passage, Source
from open_deep_research.core.text import count
from open_deep_research.runs.span import Span

MOST_FETCHES = 20
_SAMPLES = 4
"""A history whose ends agree is still read in this many parts, since a change may have been undone."""


@dataclass(frozen=True)
class PageChange:
    """It happened between the times `after` and `by`. `removed` is in the copy `old`, and `added` in `new`."""

    after: str
    by: str
    old: Source
    new: Source
    removed: list[Passage]
    added: list[Passage]
    unread: int
    """Versions between the two copies. If there are any, this may be several changes."""

    @property
    def when(self) -> str:
        days = f"On {self.by[:10]}" if self.after[:10] == self.by[:10] else ""
        doubt = f" ({count(self.unread, 'version')} in between not read)" if self.unread else ""
        return (days or f"Between {self.after[:10]} and {self.by[:10]}") + doubt


@dataclass(frozen=True)
class Timeline:
    url: str
    changes: list[PageChange]
    versions: int
    read: list[Source]
    notes: list[str]

    @property
    def summary(self) -> str:
        first, last = self.read[0].archived_at[:10], self.read[-1].archived_at[:10]
        return (
            f"{count(len(self.changes), 'significant change')} from {first} to {last}; "
            f"read {len(self.read)} of {count(self.versions, 'version')}."
        )


class _State(NamedTuple):
    """Neighbouring copies with the same content."""

    address: str
    first_seen: str
    last_seen: str


def timeline_of(
    opener: Opener,
    span: Span,
    url: str,
    start: str | None = None,
    end: str | None = None,
    most_fetches: int = MOST_FETCHES,
) -> Timeline:
    first = parse_date(start).first if start else None
    last = parse_date(end).last if end else None
    if first and last and first > last:
        raise FetchError(f"The period starts ({start}) after it ends ({end})")

    def list_states() -> tuple[list[_State], str]:
        opener.fetcher.require_web(url)
        versions, caveat = opener.archive.history(span, url.partition("#")[0], first, last or datetime.now(UTC))
        return _states(versions), caveat

    listed, caveat = span.observe("history", [url, start, end], lambda: span.budget.wait_for(list_states))
    if not listed:
        period = " from that period" if start or end else ""
        raise FetchError(f"The archive has no copy of {url}{period}")
    search = _Bisection(opener, span, [_State(*state) for state in listed])
    search.run(most_fetches)
    read = [search.copies[index] for index in sorted(search.copies)]
    if not read:
        raise FetchError(f"No copy of {url} could be read: {search.problems[-1]}")
    notes = [caveat] if caveat else []
    if search.problems:
        notes.append(f"{count(len(search.problems), 'version')} could not be read: {search.problems[-1]}")
    if len(read) < len(listed):
        notes.append("A change that was made and undone between two of the versions read would not show.")
    return Timeline(url, search.changes(), len(listed), read, notes)


def _states(versions: list[Version]) -> list[_State]:
    runs = (list(run) for _, run in groupby(versions, key=lambda version: version.digest or version.address))
    return [_State(run[0].address, run[0].time, run[-1].time) for run in runs]


class _Bisection:
    def __init__(self, opener: Opener, span: Span, states: list[_State]) -> None:
        self._opener, self._span, self._states = opener, span, states
        self._untried = set(range(len(states)))
        self._statements: dict[int, Statements] = {}
        self.copies: dict[int, Source] = {}
        self.problems: list[str] = []

    def run(self, most_fetches: int) -> None:
        for _ in range(most_fetches):
            if (index := self._next()) is None:
                return
            self._untried.remove(index)
            try:
                self.copies[index] = self._opener.open(self._span, self._states[index].address)
            except (FetchError, DocumentError) as error:
                self.problems.append(str(error))
                if isinstance(error, ArchiveBusyError):
                    return
            else:
                self._statements[index] = statements_of(self.copies[index])

    def changes(self) -> list[PageChange]:
        found = []
        for before, after in pairwise(sorted(self.copies)):
            removed, added = difference(self._statements[before], self._statements[after])
            if removed or added:
                old, new, state = self.copies[before], self.copies[after], self._states[before]
                # The archive may have answered with a copy from another time than it listed.
                since = state.last_seen if old.archived_at == state.first_seen else old.archived_at
                found.append(PageChange(since, new.archived_at, old, new, removed, added, after - before - 1))
        return found

    def _next(self) -> int | None:
        """Pick the next copy to read: the ends first, then the middle of the stretch that differs most."""
        if not self._untried:
            return None
        read = sorted(self.copies)
        if not read or min(self._untried) < read[0]:
            return min(self._untried)
        if max(self._untried) > read[-1]:
            return max(self._untried)
        choices = []
        for before, after in pairwise(read):
            inside = [index for index in range(before + 1, after) if index in self._untried]
            size = difference(self._statements[before], self._statements[after]).size
            if inside and (size or after - before > len(self._states) / _SAMPLES):
                choices.append((size * len(inside), len(inside), inside[len(inside) // 2]))
        return max(choices)[2] if choices else None
