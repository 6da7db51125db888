"""Tells a listener how far the indexing of a collection is."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal

from open_deep_research.core.events import Indexing

OnProgress = Callable[[Indexing], object]

_SECONDS_BETWEEN_EVENTS = 0.5


class Meter:
    """Counts files and their bytes. Work that ends within half a second is not reported."""

    def __init__(
        self, listener: OnProgress | None, root: Path, stage: Literal["text", "ocr"], sizes: Sequence[int]
    ) -> None:
        self._listener, self._name, self._stage = listener, root.name, stage
        self._total, self._total_bytes = len(sizes), sum(sizes) or 1
        self._done = self._done_bytes = 0
        self._told: Indexing | None = None
        self._told_at = time.monotonic()
        self.pictures = 0

    def finish_file(self, size: int) -> None:
        self._done += 1
        self._done_bytes += size
        self.tick()

    def tick(self, bytes_under_way: int = 0) -> None:
        is_last = self._told is not None and self._done == self._total
        if not self._listener or not (is_last or time.monotonic() - self._told_at >= _SECONDS_BETWEEN_EVENTS):
            return
        percent = min(100 * (self._done_bytes + bytes_under_way) // self._total_bytes, 99)
        event = Indexing(
            collection=self._name,
            stage=self._stage,
            done=self._done,
            total=self._total,
            percent=100 if self._done == self._total else percent,
            pictures=self.pictures,
        )
        if event != self._told:
            self._told, self._told_at = event, time.monotonic()
            self._listener(event.model_copy())
