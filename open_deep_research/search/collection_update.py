"""Brings a collection's index up to date, in steps from which an interrupted update goes on."""

import time
from pathlib import Path

from open_deep_research.core.budget import Budget
from open_deep_research.core.errors import BudgetExceededError, Cancelled
from open_deep_research.search.collection_files import Converter, FileReader, Skipped, list_files, name_of
from open_deep_research.search.collection_store import Store

_SECONDS_BETWEEN_COMMITS = 2
# A file that hangs its parser must not hold up every run, so one that is slow to fail rests before its next try.
_SLOW_FAILURE_SECONDS = 30
_REST_SECONDS = 3600


class Update:
    """One update of the index of the files at `root`. The caller holds the collection's lock."""

    def __init__(self, store: Store, root: Path, converter: Converter | None, budget: Budget) -> None:
        self._store, self._root, self._converter, self._budget = store, root, converter, budget
        self._committed = time.monotonic()

    def run(self, leave_out: Path) -> list[Skipped]:
        """Index what is new, changed or unfinished, but for the folder `leave_out`. Return what is not in the index."""
        store = self._store
        store.create()
        listing, indexed = list_files(self._root, self._budget), store.versions()
        hidden = leave_out.as_uri() + "/"
        current = {url: version for url, version in listing.versions.items() if not url.startswith(hidden)}
        outdated = {url for url, _ in indexed.items() - current.items()} | store.due_for_retry(time.time())
        wanted = (current.keys() - indexed.keys()) | outdated | store.unfinished()
        try:
            for url in sorted(wanted, key=lambda url: (url in current, url)):
                self._budget.check()
                if url in outdated:
                    store.remove_file(url, self._budget.check)
                if url in current:
                    self._add(url, current[url], Path(listing.paths[url]), is_replacement=url in outdated)
                self._commit_if_due()
        except (Cancelled, BudgetExceededError):
            # These come only between two documents.
            store.commit()
            raise
        store.commit()
        return sorted(listing.skipped) + store.skipped()

    def _add(self, url: str, version: str, path: Path, *, is_replacement: bool) -> None:
        started, done = time.monotonic(), self._store.begin_file(url, version)
        reader = FileReader(path, name_of(path, self._root), self._converter, self._budget)
        for number, entry in enumerate(reader.entries()):
            if number:
                self._budget.check()
            if number >= done:
                self._store.add_document(url, entry)
                # If the new version does not fit on the disk, the old one must still be there.
                if not is_replacement:
                    self._commit_if_due()
        rest = _REST_SECONDS if time.monotonic() - started > _SLOW_FAILURE_SECONDS else 0
        self._store.finish_file(url, reader.skipped, time.time() + rest if reader.may_read_more_later else None)

    def _commit_if_due(self) -> None:
        if time.monotonic() - self._committed > _SECONDS_BETWEEN_COMMITS:
            self._store.commit()
            self._committed = time.monotonic()
