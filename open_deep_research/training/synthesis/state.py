"""The event log of a synthesis, from which a later call takes every reply that was paid for."""

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

import open_deep_research
from open_deep_research.core.budget import Budget
from open_deep_research.core.caller import Caller
from open_deep_research.core.effort import limits_for
from open_deep_research.core.errors import SetupError
from open_deep_research.core.events import AGENT_VERSION, Event, ModelCalled, Notice, RunStarted
from open_deep_research.core.result import Usage
from open_deep_research.core.settings import Settings
from open_deep_research.runs.journal import Journal
from open_deep_research.runs.log import EventLog, read_events
from open_deep_research.runs.span import Span


@contextmanager
def resumed_span(folder: Path, settings: Settings, on_progress: Callable[[str], None]) -> Iterator[Span]:
    """Lock the folder, and yield a span whose budget has been charged for all earlier calls.

    Raises:
        SetupError: The folder cannot be written or is in use, or its log is damaged or from a newer release.
    """
    with ExitStack() as cleanup:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            cleanup.enter_context(FileLock(folder / ".lock", timeout=0))
        except Timeout:
            raise SetupError(f"Another synthesis is still working in {folder.parent}") from None
        except OSError as error:
            raise SetupError(f"Cannot write {folder} ({error.strerror}): choose another folder") from None
        span = _span(folder / "events.jsonl", settings, on_progress)
        cleanup.callback(span.log.try_to_flush)
        yield span


def _span(path: Path, settings: Settings, on_progress: Callable[[str], None]) -> Span:
    budget = Budget(limits_for(settings)._replace(steps=math.inf), Caller.current().budget)
    written, replies = 0, []
    for event in read_events(path) if path.exists() else ():
        written = event.seq
        # Only replies are kept, so a call that failed is tried again.
        if isinstance(event, ModelCalled):
            # Charged now, or new calls could spend the same money before this one is looked up.
            budget.charge(event.usage)
            replies.append(event.model_copy(update={"messages": [], "usage": Usage(cost_usd=0.0)}))

    def listen(event: Event) -> None:
        if isinstance(event, Notice):
            on_progress(event.message)

    span = Span(EventLog(path, [listen], Journal(replies), written), budget)
    if not written:
        span.emit(
            RunStarted(
                version=open_deep_research.__version__,
                agent_version=AGENT_VERSION,
                run_id=path.parent.name,
                kind="agent",
                question="Make questions from the documents.",
                settings=settings.model_dump(mode="json"),
            )
        )
    return span
