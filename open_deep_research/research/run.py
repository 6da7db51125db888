"""A run's folder, log and budget, from its start to its stored result."""

import datetime
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import open_deep_research
from open_deep_research.agents.context import Context
from open_deep_research.browser.opener import Opener
from open_deep_research.browser.searcher import Searcher
from open_deep_research.browser.work_folder import WorkFolder
from open_deep_research.citations.computed import unsourced_warnings, with_inputs
from open_deep_research.core.budget import Budget, Limits
from open_deep_research.core.caller import Caller
from open_deep_research.core.effort import limits_for
from open_deep_research.core.errors import ModelError, ResearchError, SetupError, StorageError
from open_deep_research.core.events import (
    AGENT_VERSION,
    Event,
    Record,
    Remarked,
    RunEnded,
    RunKind,
    RunResumed,
    RunStarted,
)
from open_deep_research.core.result import MadeFile, Result, stop_reason_of
from open_deep_research.core.secrets import redact
from open_deep_research.core.settings import Settings
from open_deep_research.core.text import clip
from open_deep_research.models.registry import ModelRegistry
from open_deep_research.research.follow_up import inherit
from open_deep_research.research.made_files import hand_over
from open_deep_research.research.own_tools import descriptions_of
from open_deep_research.runs.duration import seconds_worked
from open_deep_research.runs.evidence import Evidence
from open_deep_research.runs.folder import RunFolder
from open_deep_research.runs.journal import Journal, Rewind
from open_deep_research.runs.log import EventLog, Listener, read_events
from open_deep_research.runs.span import Span
from open_deep_research.runs.steering import Steering
from open_deep_research.runs.tracing import Tracer, tracer_for_run

if TYPE_CHECKING:
    from open_deep_research.memory.run_memory import Memory

RESERVE = 0.15
"""The part of every limit that research may not touch, so that there is always an answer."""
_UNSUPPORTED = "No source is cited for this answer: treat it as unsupported."


class Run:
    _memory: "Memory | None" = None

    @classmethod
    def start(
        cls,
        kind: RunKind,
        question: str,
        registry: ModelRegistry,
        on_event: Listener | None,
        tools: Sequence[Any],
        within: Budget | None = None,
        pauses_at_plan: bool = False,
        rows_file: str | None = None,
    ) -> "Run":
        tracer = tracer_for_run()
        registry.unreliable.clear()
        folder = RunFolder.create(registry.settings.storage)
        opening = RunStarted(
            version=open_deep_research.__version__,
            agent_version=AGENT_VERSION,
            run_id=folder.id,
            kind=kind,
            question=question,
            settings=registry.settings.model_dump(mode="json"),
            own_model=registry.has_own_model,
            tools=descriptions_of(tools),
            pauses_at_plan=pauses_at_plan,
            rows_file=rows_file,
        )
        try:
            run = cls(folder, question, registry, on_event, tools, tracer, within)
            run.context.span.emit(opening)
            run.context.span.log.flush()
        except StorageError:
            # Without its first event it could be neither shown nor resumed.
            folder.remove()
            if tracer:
                tracer.close()
            raise
        return run

    def __init__(
        self,
        folder: RunFolder,
        question: str,
        registry: ModelRegistry,
        on_event: Listener | None,
        tools: Sequence[Any],
        tracer: Tracer | None = None,
        within: Budget | None = None,
        rewind: Rewind | None = None,
        home_settings: dict[str, Any] | None = None,
    ) -> None:
        """Lock the folder. If it has a log, the run starts over and takes every logged result from there.

        A worker gives `home_settings`, so that the log names the folders of the machine that keeps it.
        """
        self.folder, self.question, settings = folder, question, registry.settings
        self._lock, self._tracer, self._started = folder.lock(), tracer, time.monotonic()
        # Only under the lock, since another process may have been writing until now.
        past = list(read_events(folder.events)) if folder.events.exists() else []
        written = past[-1].seq if past else 0
        self._earlier_seconds = seconds_worked(past) if registry.live else 0.0
        self._steering = Steering()
        caller = Caller.current()
        log = EventLog(
            folder.events, [on_event and caller.listener(on_event), tracer], Journal(past, live=registry.live), written
        )
        # A replay has no limits of its own: where one stopped the run, that is in the log.
        span = Span(log, Budget(limits_for(settings) if registry.live else Limits(), within or caller.budget))
        self._work = WorkFolder(folder.work)
        self.files: list[MadeFile] = []
        """What earlier attempts handed over."""
        opener = Opener(settings, self._work, folder, evidence=Evidence(folder))
        log.is_legacy = bool(past) and folder.started().agent_version < AGENT_VERSION
        self.context = Context(
            settings, span, registry, opener, Searcher(opener), folder.work, "", tools=tools, caller=caller
        )
        if past:
            try:
                self._take_up(past, rewind, home_settings)
            except BaseException:
                self.close()
                raise

    def _take_up(self, past: list[Event], rewind: Rewind | None, home_settings: dict[str, Any] | None) -> None:
        span, log = self.context.span, self.context.span.log
        if earlier := self.folder.load_result() or self.folder.load_earlier_result():
            self.files = earlier.files
        self.folder.clear_for_another_attempt()
        log.show_again(past[0])
        for remark in (event for event in past if isinstance(event, Remarked)):
            log.show_again(remark)
        # A run that has only waited for a worker is not seen to resume.
        if any(isinstance(event, Record) for event in past) or home_settings != self.folder.started().settings:
            span.emit(RunResumed(settings=home_settings or self.context.settings.model_dump(mode="json")))
        for turn in log.journal.rewind(rewind) if rewind else ():
            log.append(turn)
        self.context.evidence.restore(span, past)
        # They will not be asked for again, but they were paid for.
        for call in log.journal.void_calls:
            log.show_again(call)
            span.budget.charge(call.usage)

    def steer_with(self, steering: Steering | None) -> None:
        """Take the user's remarks until the run ends. The embedded model could not act on them."""
        if steering and not self.context.registry.is_embedded("writer"):
            self._steering = steering
            steering.connect(self.context.span.log)

    def restart_clock(self, within: Budget) -> None:
        """Start the time limit now, for a run that has waited in a queue."""
        span = self.context.span
        self._started, span.budget = time.monotonic(), Budget(span.budget.limits, within)

    def prepare(self) -> Context:
        context, span = self.context, self.context.span
        today = span.observe("date", None, lambda: datetime.date.today().isoformat())
        context.searcher.check(span)
        if context.settings.follows or context.settings.conversation:
            context = inherit(context, self.folder)
        names = [*context.attachments, *(context.opener.attach(span, path) for path in context.settings.files)]
        self.context = replace(context, today=today, attachments=list(dict.fromkeys(names)))
        if self._uses_library():
            from open_deep_research.memory.run_memory import Memory

            self._memory = Memory(self.context, self.folder)
            self.context = self._memory.recall()
        return self.context

    def _uses_library(self) -> bool:
        is_used = uses_library(self.context.registry, self.folder.started().kind)
        if self.context.settings.library and not is_used:
            self.context.span.inform("The library is not used: it takes a named model and an effort above quick.")
        return is_used

    def execute(self, research: Callable[[Context, str], Result]) -> Result:
        """Run a strategy. A `ResearchError` becomes a failed result, but `SetupError`, Ctrl-C and bugs are raised."""
        try:
            result = research(self.prepare(), self.question)
            # "Nothing found" after an outage is a failure, so that a resume tries again.
            if not (result.answer or result.report) and (cause := self.context.span.log.early_stops.get("failure")):
                raise ModelError(f"No answer was found, and some of the research failed: {cause}")
            return self.finish(result)
        except StorageError:
            # As after a crash, the run has no result, and a resume goes on from its log.
            raise
        except SetupError as error:
            self.fail(error)
            raise
        except ResearchError as error:
            return self.fail(error)
        finally:
            self.context.span.budget.cancel()
            self.folder.remove_scratch()
            self.close()

    def fail(self, error: Exception) -> Result:
        return self.finish(Result(status="failed", error=redact(str(error)), stopped_by=stop_reason_of(error)))

    def finish(self, result: Result) -> Result:
        span = self.context.span
        self._steering.disconnect()
        for remark in span.log.remarks[span.log.remarks_read :] if result.status != "failed" else ():
            span.warn(f"No model read your remark “{clip(remark, 80)}”: ask it as a follow-up.")
        result = with_inputs(result, self.context.evidence.source)
        for warning in unsourced_warnings(result, self.question, self.context.evidence.unsourced):
            span.warn(warning)
        if (result.answer or result.report) and not result.citations:
            span.warn(_UNSUPPORTED)
        early_stop = next((kind for kind in ("limit", "failure") if kind in span.log.early_stops), None)
        status = "partial" if result.status == "answered" and early_stop == "limit" else result.status
        stopped_by = result.stopped_by or early_stop or ("limit" if span.log.has_step_limit else None)
        result = result.model_copy(update={"status": status, "stopped_by": stopped_by})
        if self._memory:
            self._memory.save_result(result.model_copy(update={"question": self.question}))
        earlier = None if result.answer or result.report else self.folder.load_earlier_result()
        if not earlier:  # That one comes back with its own files, so they must not be overwritten.
            made, result.unlisted_files = hand_over(span, self._work, self.folder)
            result.files = self._with_earlier_files(made)
        seconds = self._earlier_seconds + time.monotonic() - self._started
        usage = span.budget.usage.model_copy(update={"seconds": round(seconds, 3)})
        warnings = list(span.log.warnings)
        result = result.model_copy(
            update={"run_id": self.folder.id, "question": self.question, "warnings": warnings, "usage": usage}
        )
        if result.report:
            from open_deep_research.exports.markdown import as_markdown

            result.answer = as_markdown(result)
        if earlier:
            why = result.error or "it found no answer"
            kept = [*earlier.warnings, f"This is the answer from before the run was resumed: {why}."]
            result = earlier.model_copy(update={"warnings": kept, "usage": usage, "error": result.error})
        span.log.flush()
        self.folder.save_result(result)
        span.emit(RunEnded(result=result))
        with suppress(StorageError):  # The result is safe, and a replay does not need this event.
            span.log.flush()
        return result

    def _with_earlier_files(self, made: list[MadeFile]) -> list[MadeFile]:
        if not self.context.registry.live:
            # A replay's folder is thrown away, and a file such as a workbook holds the time at which it was written.
            return self.files
        # A resume does not run a step again if a limit ended it, so what that step wrote is not made again.
        return list({file.name: file for file in [*self.files, *made]}.values())

    def close(self) -> None:
        self._steering.disconnect()
        self.context.span.log.try_to_flush()
        self._lock.release()
        if self._tracer:
            self._tracer.close()


def uses_library(registry: ModelRegistry, kind: RunKind) -> bool:
    """Return whether a run reads and writes the library."""
    settings, is_report = registry.settings, kind == "report"
    if registry.is_embedded("writer") or (settings.effort == "quick" and not is_report):
        return False
    return (is_report or settings.effort in ("deep", "heavy")) if settings.library is None else settings.library


def check_request(question: str, settings: Settings) -> None:
    """Raise for mistakes that can be found before a slow import or a run folder."""
    if not isinstance(question, str) or not question.strip():
        raise SetupError("The question is empty")
    for path in settings.files:
        if not path.is_file():
            raise SetupError(f"{path} is a folder: search it with --docs" if path.is_dir() else f"No such file: {path}")
    for path in settings.docs:
        if not path.exists():
            raise SetupError(f"No such file or folder to search: {path}")
