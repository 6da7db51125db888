"""Traces from a teacher: any model runs the real agent, and its right and well-cited runs become rows."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from pydantic import BaseModel

from open_deep_research.core.budget import Budget
from open_deep_research.core.errors import SetupError
from open_deep_research.core.lines import append_line
from open_deep_research.core.settings import Settings
from open_deep_research.core.text import digest
from open_deep_research.evals.attempt import folder_of
from open_deep_research.runs.log import read_events
from open_deep_research.runs.trajectories import trajectories
from open_deep_research.training.data_folder import DataFolder
from open_deep_research.training.questions import FORMAT_VERSION, Question
from open_deep_research.training.rollouts import run_and_score, settings_for_rollouts
from open_deep_research.training.rows import Trace, read_log, write_rows

_FAILURES_IN_A_ROW = 5


class _Attempt(BaseModel):
    """A line is added when a run starts and when it ends, so that a second call pays for nothing twice."""

    format_version: int = FORMAT_VERSION
    key: str
    """Stands for the teacher and the question."""
    task_id: str
    question: str
    """Stands for the question with its answer and evidence."""
    run_id: str
    reason: str = ""
    traces: list[Trace] = []


def distill(
    data: DataFolder, settings: Settings, limit: int | None, at_once: int, tell: Callable[[str], None]
) -> tuple[Path, Counter[str]]:
    """Let the teacher try each question once. Return the file of traces, and how the runs ended."""
    every_question, settings = data.load_questions(), settings_for_rollouts(settings, data)
    questions = every_question[:limit]
    file = data.teacher_traces(settings.profile or "compact")
    teacher = _Teacher(settings, file.with_suffix(".log"), len(questions), tell)
    try:
        jobs = [partial(teacher.answer, question) for question in questions]
        reasons = Counter(teacher.budget.in_parallel(jobs, at_once))
    finally:
        teacher.budget.cancel()
        write_rows(file, teacher.traces(every_question))
    return file, reasons


def _digest_of(question: Question) -> str:
    return digest(question.question, question.answer, [(hop.document, hop.quote) for hop in question.evidence])


class _Teacher:
    def __init__(self, settings: Settings, log: Path, total: int, tell: Callable[[str], None]) -> None:
        self.budget = Budget()
        self._settings, self._log, self._total, self._tell = settings, log, total, tell
        self._attempts = {each.key: each for each in read_log(log, _Attempt)}
        self._lock, self._done, self._failures = threading.Lock(), 0, 0

    def answer(self, question: Question) -> str:
        settings, asked = self._settings, _digest_of(question)
        key = digest(settings.model_for("manager"), settings.model_for("researcher"), settings.solo, asked)
        attempt = partial(_Attempt, key=key, task_id=question.task_id, question=asked)
        earlier, error = self._attempts.get(key), None
        if earlier is None or earlier.reason in ("", "failed"):

            def started(run_id: str) -> None:
                self._keep(attempt(run_id=run_id))

            can_resume = earlier and folder_of(settings, earlier.run_id).events.exists()
            run = run_and_score(
                question, settings, self.budget, earlier.run_id if earlier and can_resume else "", started
            )
            rows = trajectories(read_events(folder_of(settings, run.run_id).events)) if run.reason == "right" else ()
            # Only a researcher's prompts are compact.
            kept = [row for row in rows if row["role"] == "researcher" or not settings.is_compact]
            traces = [Trace.model_validate(row | {"task_id": question.task_id}) for row in kept]
            self._keep(attempt(run_id=run.run_id, reason=run.reason, traces=traces))
            error = run.error
        reason = self._attempts[key].reason
        with self._lock:
            self._done, self._failures = self._done + 1, self._failures + 1 if reason == "failed" else 0
            self._tell(f"{self._done} of {self._total}: {question.task_id} {reason}" + (f" ({error})" if error else ""))
            if self._failures >= _FAILURES_IN_A_ROW:
                raise SetupError(f"{self._failures} runs in a row failed ({error}): mend that, and run this again")
        return reason

    def traces(self, questions: list[Question]) -> Iterator[Trace]:
        """Return the traces of these questions. One that was since corrected or removed has none."""
        asked = set(map(_digest_of, questions))
        with self._lock:
            attempts = sorted(self._attempts.values(), key=lambda each: (each.task_id, each.key))
        return (trace for each in attempts if each.question in asked for trace in each.traces)

    def _keep(self, attempt: _Attempt) -> None:
        with self._lock:
            append_line(self._log, attempt.model_dump_json().encode())
            self._attempts[attempt.key] = attempt
