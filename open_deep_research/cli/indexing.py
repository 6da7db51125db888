"""The progress of indexing on stderr: a bar in a terminal, a line now and then elsewhere."""

import math
import sys
import time
from typing import TYPE_CHECKING, Self

from open_deep_research.cli.output import harmless, tell
from open_deep_research.core.events import Indexing
from open_deep_research.runs.narration import indexing_line

if TYPE_CHECKING:
    from rich.console import RenderableType
    from rich.live import Live

_SECONDS_BETWEEN_LINES = 10
_BAR_WIDTH = 24


def indexing_bar(event: Indexing) -> "RenderableType":
    from rich.progress_bar import ProgressBar
    from rich.table import Table
    from rich.text import Text

    row = Table.grid(padding=(0, 1))
    words = Text(harmless(indexing_line(event)), no_wrap=True, overflow="ellipsis")
    row.add_row(ProgressBar(completed=event.percent, width=_BAR_WIDTH), words)
    return row


class IndexingLines:
    """Thins the events out to what a log file can bear."""

    def __init__(self) -> None:
        self._told_at = -math.inf

    def line_if_due(self, event: Indexing) -> str | None:
        if event.done < event.total and time.monotonic() - self._told_at < _SECONDS_BETWEEN_LINES:
            return None
        self._told_at = time.monotonic()
        return indexing_line(event)


class IndexingProgress:
    """Shows indexing outside a run. An index that is up to date shows nothing."""

    def __init__(self) -> None:
        self._lines = IndexingLines()
        self._live: Live | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._live.stop()

    def __call__(self, event: Indexing) -> None:
        if sys.stderr.isatty():
            self._draw(event)
        elif line := self._lines.line_if_due(event):
            tell(line)

    def _draw(self, event: Indexing) -> None:
        if self._live is None:
            from rich.console import Console
            from rich.live import Live

            self._live = Live(console=Console(stderr=True), transient=True, auto_refresh=False)
            self._live.start()
        self._live.update(indexing_bar(event), refresh=True)
