"""Reads the pictures that an update has postponed, while the caller waits or in the background."""

import atexit
import hashlib
import logging
import sqlite3
import threading
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from open_deep_research.core.budget import Budget
from open_deep_research.core.errors import Cancelled
from open_deep_research.documents.backends import MediaBackends, Ocr
from open_deep_research.documents.isolated import IsolatedConverter, low_priority_backends
from open_deep_research.search.collection_files import Entry, File, FileReader
from open_deep_research.search.collection_progress import Meter, OnProgress
from open_deep_research.search.collection_store import Store
from open_deep_research.search.collection_update import holding

if TYPE_CHECKING:
    from PIL.Image import Image

_SECONDS_TO_STOP = 2


@dataclass(frozen=True)
class OcrBacklog:
    """The files of one collection that await OCR. The index is locked only while one of them is written."""

    root: Path
    index: Path
    lock: Path
    files: list[File]

    def read(self, budget: Budget, senses: MediaBackends | None = None, on_progress: OnProgress | None = None) -> None:
        """Read the files, the smallest first, and put each in place of its typed text."""
        senses = senses or IsolatedConverter().senses
        assert senses.ocr
        meter = Meter(on_progress, self.root, "ocr", [file.size for file in self.files])
        for file in sorted(self.files, key=lambda file: file.size):
            # Another process may be at the same work.
            with holding(self.lock.with_suffix(".ocr.lock"), budget):
                if self._is_awaited(file):
                    ocr = _RememberingOcr(senses.ocr, self._cache_of(file), meter, budget)
                    converter = IsolatedConverter(senses=replace(senses, ocr=ocr), budget=budget)
                    reader = FileReader(file.path, file.name, converter, budget)
                    self._write(file, reader, list(reader.entries()), budget)
            meter.finish_file(file.size)

    def _cache_of(self, file: File) -> Path:
        return self.index.with_suffix(f".{hashlib.sha256(file.url.encode()).hexdigest()[:16]}.ocr")

    def _is_awaited(self, file: File) -> bool:
        with closing(sqlite3.connect(self.index, timeout=60)) as db:
            return Store(db).awaiting_ocr(file.url).get(file.url) == file.version

    def _write(self, file: File, reader: FileReader, entries: list[Entry], budget: Budget) -> None:
        with holding(self.lock, budget), closing(sqlite3.connect(self.index, timeout=60)) as db:
            if not self._is_awaited(file):
                return
            store = Store(db)
            # If this reading has failed, the typed text stays.
            if entries:
                store.remove_file(file.url, lambda: None)
                store.begin_file(file.url, file.version)
                for entry in entries:
                    store.add_document(file.url, entry)
            store.finish_file(file.url, reader.skipped, reader.retry_at)
            store.commit()
        self._cache_of(file).unlink(missing_ok=True)

    def forget_others(self) -> None:
        """Delete what was kept for files that have since been removed."""
        for path in {*self.index.parent.glob(f"{self.index.stem}.*.ocr")} - {*map(self._cache_of, self.files)}:
            path.unlink(missing_ok=True)


class _RememberingOcr:
    """Keeps each picture's text on disk, so that a long scan goes on from the page at which it was stopped."""

    def __init__(self, ocr: Ocr, path: Path, meter: Meter, budget: Budget) -> None:
        self._ocr, self._path, self._meter, self._budget = ocr, path, meter, budget

    def __call__(self, picture: "Image") -> str:
        key = f"{picture.size} {hashlib.sha256(picture.tobytes()).hexdigest()}"
        known = self._execute("SELECT text FROM pictures WHERE key = ?", key)
        text = known[0] if known else self._ocr(picture)
        if not known:
            self._execute("REPLACE INTO pictures VALUES (?, ?)", key, text)
        self._budget.check()
        self._meter.pictures += 1
        self._meter.tick()
        return text

    def _execute(self, statement: str, *values: str) -> tuple[str] | None:
        # Without this file, a picture is only read again.
        with suppress(sqlite3.Error), closing(sqlite3.connect(self._path, isolation_level=None)) as db:
            db.execute("CREATE TABLE IF NOT EXISTS pictures (key TEXT PRIMARY KEY, text TEXT)")
            row: tuple[str] | None = db.execute(statement, values).fetchone()
            return row
        return None


class BackgroundOcr:
    """One thread that works through backlogs until none is left or the program ends."""

    def __init__(self) -> None:
        self._backlogs: dict[Path, OcrBacklog] = {}
        self._thread: threading.Thread | None = None
        self._budget = Budget()
        self._lock = threading.Lock()

    def add(self, backlog: OcrBacklog) -> None:
        with self._lock:
            self._backlogs[backlog.index] = backlog
            if self._thread is None:
                self._budget = Budget()
                self._thread = threading.Thread(target=self._work, args=(self._budget,), name="ocr", daemon=True)
                self._thread.start()

    def stop(self) -> None:
        """Drop the picture that is being read. The next update goes on from it."""
        with self._lock:
            self._backlogs.clear()
            self._budget.cancel()
            thread, self._thread = self._thread, None
        if thread:
            thread.join(_SECONDS_TO_STOP)

    def _next(self, budget: Budget) -> OcrBacklog | None:
        with self._lock:
            budget.check()
            if self._backlogs:
                return self._backlogs.pop(next(iter(self._backlogs)))
            self._thread = None
            return None

    def _work(self, budget: Budget) -> None:
        with suppress(Cancelled), low_priority_backends() as senses:
            while backlog := self._next(budget):
                try:
                    backlog.read(budget, senses)
                except Exception:
                    # Such as a full disk. The files still await OCR, so the next update meets the cause again.
                    logging.getLogger(__name__).info("OCR of %s stopped", backlog.root, exc_info=True)


background = BackgroundOcr()
atexit.register(background.stop)
