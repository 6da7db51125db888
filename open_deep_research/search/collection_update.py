"""Brings a collection's index up to date, on all cores and in steps from which an interrupted update goes on."""

import time
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from open_deep_research.core.budget import Budget
from open_deep_research.core.errors import BudgetExceededError, Cancelled
from open_deep_research.documents.isolated import CORES
from open_deep_research.search.collection_files import (
    Converter,
    Entry,
    File,
    FileReader,
    Skipped,
    is_media,
    list_files,
    may_hold_records,
)
from open_deep_research.search.collection_progress import Meter, OnProgress
from open_deep_research.search.collection_store import Store
from open_deep_research.search.collection_text_first import OcrQuota, TextFirstConverter

_SECONDS_BETWEEN_COMMITS = 2
_POLL_SECONDS = 0.1
# The files that are being converted or wait to be written. A larger one is read alone.
_MOST_BYTES_UNDER_WAY = 128 * 2**20

_Converted = tuple[FileReader, list[Entry]]


class Update:
    """One update of the index of the files at `root`. The caller holds the collection's lock.

    Attributes:
        postponed: After `run`, the files whose pictures are still to be read.
    """

    def __init__(
        self, store: Store, root: Path, converter: Converter | None, budget: Budget, on_progress: OnProgress | None
    ) -> None:
        self._store, self._root, self._converter, self._budget = store, root, converter, budget
        self._on_progress = on_progress
        self._committed = time.monotonic()
        self._outdated: set[str] = set()
        self._quota = OcrQuota()
        self.postponed: list[File] = []

    def run(self, leave_out: Path, *, retry: bool = True) -> list[Skipped]:
        """Index what is new, changed or unfinished, but for the folder `leave_out`. Return what is not in the index.

        With `retry`, files that failed for a cause that may pass are read again too.
        """
        store = self._store
        store.create()
        listing, indexed = list_files(self._root, self._budget), store.versions()
        hidden = leave_out.as_uri() + "/"
        current = {url: version for url, version in listing.versions.items() if not url.startswith(hidden)}
        self._outdated = {url for url, _ in indexed.items() - current.items()}
        if retry:
            self._outdated |= store.due_for_retry(time.time())
        wanted = (current.keys() - indexed.keys()) | self._outdated | store.unfinished()
        try:
            for url in sorted(wanted - current.keys()):
                self._budget.check()
                store.remove_file(url, self._budget.check)
                self._commit_if_due()
            self._index([listing.file(url, self._root) for url in sorted(wanted & current.keys())])
        except (Cancelled, BudgetExceededError):
            # These come only between two documents.
            store.commit()
            raise
        store.commit()
        self.postponed = [listing.file(url, self._root) for url in store.awaiting_ocr()]
        return sorted(listing.skipped) + store.skipped()

    def _index(self, files: list[File]) -> None:
        meter = Meter(self._on_progress, self._root, "text", [file.size for file in files])
        pooled = []
        for file in files:
            # Records are streamed, and a caller's converter need not be safe for threads.
            if self._converter or may_hold_records(file.path):
                self._budget.check()
                reader = FileReader(file.path, file.name, self._converter, self._budget)
                self._write(file, reader, reader.entries(), meter)
            else:
                pooled.append(file)
        # The largest go first, so that no core is left with one of them at the end.
        self._index_in_parallel(deque(sorted(pooled, key=lambda file: -file.size)), meter)

    def _index_in_parallel(self, waiting: deque[File], meter: Meter) -> None:
        """Convert in worker processes, each driven by a thread, and write in this thread."""
        under_way: dict[Future[_Converted], File] = {}
        budget = Budget(parent=self._budget)
        with ThreadPoolExecutor(CORES) as pool:
            try:
                while waiting or under_way:
                    self._budget.check()
                    while waiting and _has_room(list(under_way.values()), waiting[0]):
                        file = waiting.popleft()
                        under_way[pool.submit(self._convert, file, budget)] = file
                    for future in wait(under_way, _POLL_SECONDS, FIRST_COMPLETED).done:
                        self._write(under_way.pop(future), *future.result(), meter)
                    self._commit_if_due()
                    meter.tick()
            finally:
                budget.cancel()
                pool.shutdown(cancel_futures=True)

    def _convert(self, file: File, budget: Budget) -> _Converted:
        converter = TextFirstConverter(self._quota, budget)
        reader = FileReader(file.path, file.name, converter, budget)
        entries = list(reader.entries())
        if converter.has_postponed:
            reader.skipped = [Skipped(file.name, awaits_ocr=True)]
            # A picture's size in pixels is no text to search.
            entries = [] if is_media(file.path) else entries
        return reader, entries

    def _write(self, file: File, reader: FileReader, entries: Iterable[Entry], meter: Meter) -> None:
        is_replacement = file.url in self._outdated
        if is_replacement:
            self._store.remove_file(file.url, self._budget.check)
        done, characters = self._store.begin_file(file.url, file.version), 0
        for number, entry in enumerate(entries):
            if number:
                self._budget.check()
                meter.tick(min(characters, file.size))
            characters += len(entry.document.text_content)
            if number >= done:
                self._store.add_document(file.url, entry)
                # If the new version does not fit on the disk, the old one must still be there.
                if number and not is_replacement:
                    self._commit_if_due()
        self._store.finish_file(file.url, reader.skipped, reader.retry_at)
        self._commit_if_due()
        meter.finish_file(file.size)

    def _commit_if_due(self) -> None:
        if time.monotonic() - self._committed > _SECONDS_BETWEEN_COMMITS:
            self._store.commit()
            self._committed = time.monotonic()


def _has_room(under_way: list[File], file: File) -> bool:
    # Twice the cores, so that no worker idles while a document is written.
    fits = len(under_way) < 2 * CORES and sum(each.size for each in under_way) + file.size <= _MOST_BYTES_UNDER_WAY
    return fits or not under_way


@contextmanager
def holding(path: Path, budget: Budget) -> Iterator[None]:
    """Hold a file lock. The wait for another run's indexing ends with the budget."""
    lock = FileLock(path)
    while not lock.is_locked:
        budget.check()
        with suppress(Timeout):
            lock.acquire(timeout=_POLL_SECONDS)
    try:
        yield
    finally:
        lock.release()
