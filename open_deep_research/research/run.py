"""The frame of every run: its folder, log and budget, and a result whatever happens."""

import datetime
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import open_deep_research
from open_deep_research.agents.context import Context
from open_deep_research.browser.opener import Opener
from open_deep_research.browser.searcher import Searcher
from open_deep_research.browser.workspace import Workspace
from open_deep_research.core.budget import Budget
from open_deep_research.core.effort import limits_for
from open_deep_research.core.errors import ResearchError, SetupError
from open_deep_research.core.events import RunEnded, RunStarted
from open_deep_research.core.result import Result
from open_deep_research.core.secrets import redact
from open_deep_research.core.settings import Settings
from open_deep_research.models.roster import Roster
from open_deep_research.runs.folder import RunFolder
from open_deep_research.runs.log import EventLog, Listener
from open_deep_research.runs.span import Span

RESERVE = 0.15
"""The part of every limit that research may not touch, so that there is always an answer."""
_UNSUPPORTED = "No source is cited for this answer: treat it as unsupported."


class Run:
    def __init__(self, question: str, roster: Roster, on_event: Listener | None, tools: Sequence[Any]) -> None:
        self.question, settings = question, roster.settings
        self.folder = RunFolder.create(settings.output_dir)
        self._started = time.monotonic()
        span = Span(EventLog(self.folder.events, on_event), Budget(limits_for(settings)))
        span.emit(
            RunStarted(
                version=open_deep_research.__version__,
                run_id=self.folder.id,
                question=question,
                settings=settings.model_dump(mode="json", exclude_defaults=True),
            )
        )
        opener = Opener(settings, Workspace(self.folder.work), self.folder)
        today = span.observe("date", None, lambda: datetime.date.today().isoformat())
        self.context = Context(settings, span, roster, opener, Searcher(opener), self.folder.work, today, tools=tools)

    def prepare(self) -> Context:
        context = self.context
        context.searcher.check(context.span)
        names = [context.opener.attach(context.span, path) for path in context.settings.files]
        self.context = replace(context, attachments=list(dict.fromkeys(names)))
        return self.context

    def carry_out(self, research: Callable[[Context, str], Result]) -> Result:
        """A mistake in the set-up and Ctrl-C are raised. Any other expected failure is a result."""
        try:
            return self.finish(research(self.prepare(), self.question))
        except SetupError as error:
            self.fail(error)
            raise
        except ResearchError as error:
            return self.fail(error)
        finally:
            self.context.span.budget.cancel()

    def fail(self, error: Exception) -> Result:
        return self.finish(Result(status="failed", error=redact(str(error))))

    def finish(self, result: Result) -> Result:
        span = self.context.span
        if result.answer and not result.citations:
            span.warn(_UNSUPPORTED)
        usage = span.budget.usage.model_copy(update={"seconds": round(time.monotonic() - self._started, 3)})
        result = result.model_copy(
            update={"run_id": self.folder.id, "question": self.question, "warnings": span.log.warnings, "usage": usage}
        )
        self.folder.save_result(result)
        span.emit(RunEnded(result=result))
        return result


def check_request(question: str, settings: Settings) -> None:
    """Mistakes that can be named before a slow import or a run folder."""
    if not isinstance(question, str) or not question.strip():
        raise SetupError("The question is empty")
    for path in settings.files:
        if not path.is_file():
            raise SetupError(f"{path} is a folder: search it with --docs" if path.is_dir() else f"No such file: {path}")
    for path in settings.docs:
        if not path.exists():
            raise SetupError(f"No such file or folder to search: {path}")
