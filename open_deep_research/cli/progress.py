"""A run's events as progress on stderr: a live panel in a terminal, plain lines elsewhere."""

import argparse
import shlex
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Self

from open_deep_research.cli.indexing import IndexingLines, indexing_bar
from open_deep_research.cli.output import check_output, harmless, show_result, spent, tell
from open_deep_research.core import events
from open_deep_research.core.errors import Cancelled
from open_deep_research.core.result import Result, Usage
from open_deep_research.core.storage import Storage
from open_deep_research.core.text import count
from open_deep_research.runs.narration import NUMBERED_AGENTS, agent_name, describe

if TYPE_CHECKING:
    from rich.console import RenderableType
    from rich.live import Live


class Progress:
    def __init__(self, *, quiet: bool = False) -> None:
        self.run_id, self.folder = "", Path()
        self._quiet = quiet
        self._usage = Usage()
        self._sources = 0
        self._doing: dict[str, str] = {}
        self._started = time.monotonic()
        self._live: Live | None = None
        self._indexing: events.Indexing | None = None
        self._indexing_lines = IndexingLines()

    def __enter__(self) -> Self:
        if sys.stderr.isatty() and not self._quiet:
            from rich.console import Console
            from rich.live import Live

            self._live = Live(console=Console(stderr=True), get_renderable=self._panel, transient=True)
            self._live.start()
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        if self._live:
            self._live.stop()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Leave the terminal to another program."""
        if self._live:
            self._live.stop()
        try:
            yield
        finally:
            if self._live:
                self._live.start()

    def __call__(self, event: events.Event) -> None:
        line = describe(event)
        match event:
            case events.RunStarted():
                self.run_id = event.run_id
                self.folder = Storage(Path(event.settings["output_dir"])).runs / event.run_id
            case events.Indexing():
                self._indexing = event if event.done < event.total else None
                line = None if self._live and self._indexing else self._indexing_lines.line_if_due(event)
            case events.ModelCalled():
                self._usage += event.usage
            case events.SourceStored():
                self._sources += 1
            case events.SpanStarted():
                self._doing[event.span] = "is thinking"
            case events.SpanEnded():
                self._doing.pop(event.span, None)
                if event.span.rpartition("/")[2].startswith(NUMBERED_AGENTS) and not event.error:
                    line = f"is done. The run so far: {self.totals()}"
        if line and not self._quiet:
            if event.span in self._doing:
                self._doing[event.span] = line
            self._print(agent_name(event.span), harmless(line))

    def totals(self) -> str:
        usage = self._usage.model_copy(update={"seconds": time.monotonic() - self._started})
        return f"{count(self._sources, 'source')}, {spent(usage)}"

    def _print(self, who: str, line: str) -> None:
        if self._live is None:
            tell(f"{who}: {line}" if who else line)
            return
        from rich.text import Text

        self._live.console.print(Text.assemble((f"{who} " if who else "", "cyan"), (line, "dim")))

    def _panel(self) -> "RenderableType":
        from rich.console import Group
        from rich.text import Text

        if (indexing := self._indexing) and not self._doing:
            return indexing_bar(indexing)
        frame = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"[int(time.monotonic() * 8) % 10]
        lanes = [
            Text.assemble(
                (f"{frame} {agent_name(span)} ", "bold cyan"), harmless(doing), no_wrap=True, overflow="ellipsis"
            )
            for span, doing in list(self._doing.items())
        ]
        return Group(*lanes or [Text(f"{frame} starting", "cyan")], Text(self.totals(), "dim"))


def run_with_progress(arguments: argparse.Namespace, work: Callable[[Progress], Result]) -> int:
    """Show a run and its result, and how to go on if it does not finish."""
    check_output(arguments)
    progress = Progress(quiet=arguments.quiet)
    elsewhere = f" --output-dir {shlex.quote(arguments.output_dir)}" if arguments.output_dir else ""
    try:
        with progress:
            result = work(progress)
    except (KeyboardInterrupt, Cancelled):
        if progress.run_id:
            tell(f"Nothing is lost: `odr runs resume {progress.run_id}{elsewhere}` goes on from here.")
        raise
    if not arguments.quiet and progress.run_id:
        tell(f"{progress.totals()}. Saved in {progress.folder}\n")
    code = show_result(result, arguments)
    if result.table and result.table.estimate:
        if arguments.output or arguments.json:
            tell(result.explanation)
        tell(f"`odr runs resume {result.run_id}{elsewhere}` does the other rows, and pays for none twice.")
    if result.status == "failed":
        tell(f"`odr runs resume {result.run_id}{elsewhere}` tries again from where it stopped.")
    return code
