"""A run's use of the library. Every access is recorded in the run's log, and no library error fails the run."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from open_deep_research.agents.context import Context
from open_deep_research.browser.views import framed
from open_deep_research.citations.numbering import as_labels
from open_deep_research.citations.segments import unlabelled
from open_deep_research.core.budget import Budget, Limits
from open_deep_research.core.errors import BudgetExceededError, SetupError
from open_deep_research.core.evidence import Passage
from open_deep_research.core.lazy import lazy_property
from open_deep_research.core.result import Result
from open_deep_research.core.text import clip, count
from open_deep_research.library.notes import Note, NoteError, NoteSource
from open_deep_research.library.store import NoteStore
from open_deep_research.memory.claim_similarity import bears_on
from open_deep_research.memory.findings import cited_sentences
from open_deep_research.memory.learning import RECALLED, Learner, excerpt
from open_deep_research.memory.refresh import check_again, claim_of, quoted_sources
from open_deep_research.runs.folder import RunFolder
from open_deep_research.runs.span import Span

T = TypeVar("T")

_TIMEOUT_SECONDS = 20
_CANDIDATES, _MOST_FINDINGS, _MOST_SOURCES, _MOST_CHARACTERS = 150, 30, 3, 20_000
_MOST_SKIPPED = 5
_RECHECK_SHARE = 0.15
_INTRODUCTION = (
    "From the library: findings that earlier research checked. Cite their labels, and research only the rest."
)


class Memory:
    def __init__(self, context: Context, folder: RunFolder) -> None:
        self._context, self._folder, self._started = context, folder, folder.started()
        self._recalled: list[dict[str, Any]] = []
        self._has_timed_out = False

    def recall(self) -> Context:
        """Return the run's context with the library's relevant findings, and a callback that saves new ones."""
        context = self._context
        record = self._observe(context.span, RECALLED, None, self._look_up)
        self._recalled = record.get("notes", [])
        if self._recalled:
            context.span.inform(f"The library has {count(len(self._recalled), 'finding')} on this")
        if passed_over := record.get("passed_over"):
            context.span.inform(f"Not used, since the sources did not confirm it: {count(passed_over, 'stale note')}")
        for file in record.get("skipped", ()):
            context.span.inform(f"The library skipped {file}")
        return replace(context, known=self._briefing(), on_report=self._save_report)

    def save_result(self, result: Result) -> None:
        if result.claims or result.report:
            self._save(self._context.span, None, lambda learner: learner.save_result(result))

    def _save_report(self, context: Context, task: str, report: str) -> None:
        if findings := cited_sentences(context.evidence, task, report):
            self._save(context.span, report, lambda learner: learner.save_findings(findings))

    def _save(self, span: Span, request: str | None, work: Callable[[Learner], list[Any]]) -> None:
        def save() -> dict[str, Any]:
            saved = self._with_timeout(lambda: work(Learner(self._library, self._folder, self._recalled)))
            return {"saved": [note.id for note in saved]}

        self._observe(span, "library-save", request, save)

    def _observe(self, span: Span, kind: str, request: Any, look: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        def guarded() -> dict[str, Any]:
            try:
                return look()
            except Exception as error:
                return {"problem": clip(str(error) or type(error).__name__, 300)}

        record: dict[str, Any] = {}
        # Raised when the replay of a run that had no library finds no record.
        with suppress(SetupError):
            record = span.observe(kind, request, guarded)
        if problem := record.get("problem"):
            span.warn(f"The library could not be used: {problem}.")
        return record

    def _with_timeout(self, work: Callable[[], T]) -> T:
        """Run library work with a timeout, since another process may hold the lock. After one timeout, fail at once."""
        if not self._has_timed_out:
            with suppress(BudgetExceededError):
                return Budget(Limits(seconds=_TIMEOUT_SECONDS)).wait_for(work)
        self._has_timed_out = True
        raise NoteError("it is locked or too slow. `odr library learn` saves this run's findings later")

    @lazy_property
    def _library(self) -> NoteStore:
        return NoteStore(settings=self._context.settings)

    def _look_up(self) -> dict[str, Any]:
        notes = self._with_timeout(self._relevant)
        stale, record = [note for note in notes if note.stale], dict[str, Any]()
        usable = {note.id: note for note in notes if not note.stale}
        if stale:
            budget = self._context.span.budget.share(_RECHECK_SHARE)
            try:
                outcomes = budget.wait_for(lambda: check_again(stale, self._context.settings))
                for note, outcome in zip(stale, outcomes, strict=True):
                    if outcome.changes:
                        changed = self._with_timeout(partial(self._library.update, note.id, **outcome.changes))
                        if outcome.status == "refreshed":
                            usable[note.id] = changed
            except (BudgetExceededError, NoteError, OSError) as error:
                record["problem"] = f"its stale notes were not checked again ({error})"
        taken = [_as_record(usable[note.id]) for note in notes if note.id in usable]
        if skipped := self._with_timeout(self._library.skipped):
            record["skipped"] = [f"{file.path}: {file.problem}" for file in skipped[:_MOST_SKIPPED]]
        return record | {"notes": taken, "passed_over": len(notes) - len(taken)}

    def _relevant(self) -> list[Note]:
        question, library = self._started.question, self._library
        cards = library.search(
            question, _CANDIDATES, budget=10**6, keywords_only=True, kind="finding", confidence=("checked", "verified")
        )
        if not cards:
            return []
        chosen: list[Note] = []
        room = min(self._context.model("planner").room() // 4, _MOST_CHARACTERS)
        for note in library.find(card.id for card in cards if card.run != self._started.run_id).values():
            sources = quoted_sources(note)
            size = len(claim_of(note)) + sum(len(source.quote) + 250 for source in sources[:_MOST_SOURCES])
            about = " ".join([claim_of(note), note.summary, *note.topics])
            if (
                sources
                and size <= room
                and bears_on(question, about)
                and all(self._context.may_cite(source.url) for source in sources)
            ):
                chosen.append(note)
                room -= size
            if len(chosen) == _MOST_FINDINGS:
                break
        return chosen

    def _briefing(self) -> str:
        context, claims, quotes = self._context, [], list[Passage]()
        for note in self._recalled:
            sources = [context.evidence.store(context.span, excerpt(NoteSource(**each))) for each in note["sources"]]
            passages = [Passage(source, 0, len(source.text)) for source in sources]
            claims.append(f"- {unlabelled(note['claim'])} {as_labels(passages)}")
            quotes += passages
        if not claims:
            return ""
        return "\n".join(
            [_INTRODUCTION, framed("\n".join(claims)), context.views.excerpts(list(dict.fromkeys(quotes)))]
        )


def _as_record(note: Note) -> dict[str, Any]:
    sources = [source.model_dump(include=set(NoteSource.model_fields)) for source in quoted_sources(note)]
    return {"id": note.id, "claim": claim_of(note), "sources": sources[:_MOST_SOURCES]}
