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

from open_deep_research.cli.indexing import IndexingLines, indexing_bar, indexing_line
from open_deep_research.cli.output import check_output, harmless, show_result, spent, tell
from open_deep_research.core import events
from open_deep_research.core.errors import Cancelled
from open_deep_research.core.result import Result, Usage
from open_deep_research.core.storage import Storage
from open_deep_research.core.table import NAME
from open_deep_research.core.text import clip, count

if TYPE_CHECKING:
    from rich.console import RenderableType
    from rich.live import Live

_NEW_PARAGRAPH = "\n\n"
_NUMBERED = ("researcher", "gap-filler", "verifier", "attempt", "row-")
_STAGES = {"writer": "writes", "audit": "checks each claim", "reviewer": "weighs the attempts"}
_VERBS = {
    "web_search": "searches for",
    "visit_page": "opens",
    "page_down": "reads on",
    "page_up": "pages back",
    "find_on_page_ctrl_f": "looks for",
    "find_next": "looks further",
    "download_file": "downloads",
    "inspect_file_as_text": "reads",
    "find_archived_url": "looks in the archive for",
    "page_timeline": "traces the history of",
    "search_sources": "searches what was read for",
    "visualizer": "looks at",
}


def agent_name(span: str) -> str:
    name = span.rpartition("/")[2]
    return " ".join(name.rsplit("-", 1)) if name.startswith(_NUMBERED) else name.removesuffix("-1")


def describe(event: events.Event) -> str | None:
    """Return one line for a person, or None if the event is only bookkeeping."""
    match event:
        case events.SpanStarted(role="researcher" | "gap-filler" | "verifier"):
            return f"takes on: {clip(event.task.partition(_NEW_PARAGRAPH)[0], 160)}"
        case events.SpanStarted(role="writer" | "audit" | "reviewer") if event.role != "writer" or event.task:
            return _STAGES[event.role]
        case events.SpanStarted(role="finder"):
            return "looks for the rows"
        case events.RowEnded() if event.span:
            known = sum(each.status != "unknown" for name, each in event.fields.items() if name != NAME)
            return f"{clip(event.data[NAME], 80)}: {known} of {count(len(event.data) - 1, 'cell')}"
        case events.Observed(kind="brief"):
            return f"plans: {'; '.join(subtopic['title'] for subtopic in event.value['subtopics'])}"
        case events.ToolCalled():
            subject = " | ".join(str(next(iter(event.arguments.values()), "")).splitlines())
            return f"{_VERBS.get(event.name, f'calls {event.name}')} {clip(subject, 140)}".rstrip()
        case events.CodeStarted():
            return clip(event.thought, 200) or f"runs {clip(event.code, 140)}"
        case events.Failed(kind="open" | "search" | "download" | "tool"):
            return clip(event.message, 240)
        case events.Notice(level="info"):
            return event.message
        case events.Indexing():
            return indexing_line(event)
    return None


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
                if event.span.rpartition("/")[2].startswith(_NUMBERED) and not event.error:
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
