"""Runs a batch: each task is an ordinary run in a thread of its own, and ends as one line of the results."""

import errno
import math
import re
import threading
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from open_deep_research.core.budget import Budget, Limits
from open_deep_research.core.errors import Cancelled, CredentialsError, ResearchError, SetupError
from open_deep_research.core.events import Event, Failed, ModelCalled
from open_deep_research.core.result import Result, Usage
from open_deep_research.core.secrets import redact
from open_deep_research.core.settings import Settings
from open_deep_research.evals.attempt import Attempt, Job, attempt, folder_of
from open_deep_research.evals.cluster import Cluster, ClusterLostError
from open_deep_research.evals.judge import judge
from open_deep_research.evals.leaks import LEAK_PATTERNS, flags_in
from open_deep_research.evals.ledger import Ledger, Started
from open_deep_research.evals.plan import Pending, Plan, Tally, plan_batch, request_of
from open_deep_research.evals.results import Row
from open_deep_research.evals.rows import cost_of, row_of
from open_deep_research.evals.scoring import is_accepted, needs_judge
from open_deep_research.evals.task import Task, TaskSet
from open_deep_research.research.ask import registry_for

_SECONDS_TO_STOP = 4
_REPEATED_SETUP_ERRORS = 3
"""A set-up error that this many tasks meet in a row is the batch's, and not the task's."""
_COST_CAP, _TIME_CAP = "the batch's cost limit", "the batch's time limit"

Observer = Callable[[Tally, Row | None], object]
"""Called with no row at the start, then with each row once it is on disk."""


@dataclass(frozen=True)
class BatchConfig:
    tasks: TaskSet
    name: str
    settings: Settings
    split: str = "batch"
    concurrency: int = 8
    max_cost: float = math.inf
    """Over all resumes."""
    max_time: float = math.inf
    """For this invocation of the batch."""
    scheduler: str | None = None
    allow_changes: bool = False

    @property
    def path(self) -> Path:
        return self.settings.storage.batch_file(self.split, self.name)


def run_batch(batch: BatchConfig, observer: Observer = lambda tally, row: None) -> Tally:
    """Run the tasks that have no answer yet. What stops the whole batch, Ctrl-C included, is raised."""
    batch = replace(batch, settings=_checked_settings(batch))
    with ExitStack() as stack:
        ledger = stack.enter_context(Ledger(batch.path))
        plan = plan_batch(ledger, batch.tasks, batch.split, batch.settings, allow_changes=batch.allow_changes)
        execute: Attempt = attempt
        if plan.pending and batch.scheduler:
            execute = stack.enter_context(Cluster(batch.scheduler)).attempt
        elif plan.pending:
            _check_models(batch)
        observer(plan.tally, None)
        return _BatchSession(batch, ledger, plan, execute, observer).run()


def _checked_settings(batch: BatchConfig) -> Settings:
    # A score must not depend on what earlier tasks found.
    settings = batch.settings.changed(library=bool(batch.settings.library))
    if not batch.name.strip(". ") or re.search(r"[/\\\x00-\x1f]", batch.name):
        raise SetupError(f"--run-name must do as the name of a file, and {batch.name!r} does not")
    if batch.scheduler and math.isfinite(batch.max_cost) and not settings.max_cost:
        raise SetupError("On a cluster, --max-batch-cost needs --max-cost: each task takes its allowance with it")
    for path in settings.docs:
        if not batch.scheduler and not path.exists():
            raise SetupError(f"No such file or folder to search: {path}")
    hidden = [*_gold_among_documents(batch), *(() if batch.tasks.benchmark == "custom" else LEAK_PATTERNS)]
    return settings.changed(deny=list(dict.fromkeys([*settings.deny, *hidden]))) if hidden else settings


def _gold_among_documents(batch: BatchConfig) -> list[str]:
    places = (path.resolve() for path in (batch.tasks.origin, batch.path.parent) if path)
    folders = [path.resolve() for path in batch.settings.docs]
    return [
        place.as_uri() if place.is_file() else f"{place.as_uri()}/"
        for place in places
        if any(folder in place.parents for folder in folders)
    ]


def _check_models(batch: BatchConfig) -> None:
    """Find a missing key or price before any task starts."""
    registry_for(batch.settings, None)
    if math.isfinite(batch.max_cost):
        try:
            registry_for(batch.settings.changed(max_cost=batch.max_cost), None)
        except SetupError as error:
            raise SetupError(str(error).replace("--max-cost", "--max-batch-cost")) from None


class _BatchSession:
    """One pass over the pending tasks. A batch's limit never makes an answer worse: it stops a task, to be resumed."""

    def __init__(self, batch: BatchConfig, ledger: Ledger, plan: Plan, execute: Attempt, observer: Observer) -> None:
        self._batch, self._ledger, self._execute, self._observer = batch, ledger, execute, observer
        self._settings, self._tally, self._pending = batch.settings, plan.tally, deque(plan.pending)
        # Tasks with a limit of their own have it set aside whole. Others draw on what is left together.
        self._pooled = math.isfinite(batch.max_cost) and not self._settings.max_cost
        self._budget = Budget(Limits(cost=batch.max_cost - plan.tally.cost_usd) if self._pooled else Limits())
        self._in_flight: dict[str, float] = {}
        """What is set aside for each."""
        self._setup_errors: deque[str | None] = deque(maxlen=_REPEATED_SETUP_ERRORS)
        self._fatal: BaseException | None = None
        self._changed = threading.Condition()

    def run(self) -> Tally:
        with self._changed:
            try:
                while not self._fatal and (self._start_tasks() or self._in_flight):
                    self._changed.wait(0.2)
                    if self._budget.elapsed >= self._batch.max_time:
                        self._tally.stopped_by = _TIME_CAP
                        break
            finally:
                self._budget.cancel()
                self._changed.wait_for(lambda: not self._in_flight, _SECONDS_TO_STOP)
        if self._fatal:
            raise self._fatal
        if self._tally.finished == self._tally.tasks:
            self._tally.stopped_by = None
        return self._tally

    def _start_tasks(self) -> bool:
        tally, started = self._tally, False
        while self._pending and len(self._in_flight) < self._batch.concurrency and not tally.stopped_by:
            usual = tally.cost_usd / tally.finished if tally.finished else 0
            needed = max((self._settings.max_cost or usual) - self._pending[0].paid, 0)
            if tally.cost_usd + sum(self._in_flight.values()) + needed > self._batch.max_cost + 1e-9:
                tally.stopped_by = None if self._in_flight else _COST_CAP
                break
            pending, started = self._pending.popleft(), True
            self._in_flight[pending.task.task_id] = needed
            threading.Thread(target=self._run_task, args=(pending,), daemon=True).start()
        return started

    def _run_task(self, pending: Pending) -> None:
        task, run_ids, row = pending.task, [pending.run_id] if pending.run_id else [], None
        try:
            result = self._research(pending, run_ids)
            folder = folder_of(self._settings, run_ids[-1]) if run_ids else None
            made = row_of(task, self._settings.model_for("manager"), result, folder)
            if folder and self._batch.tasks.benchmark != "custom":
                made["leak_flags"] = flags_in(folder)
            self._ledger.add(made := made | self._verdict(task, result))
            row = made
        except Cancelled:
            pass
        except BaseException as error:
            self._stop(error)
        spent = (row["cost_usd"] or 0) + (row["judge_cost_usd"] or 0) if row else 0
        spent += sum(cost_of(folder_of(self._settings, each)) or 0 for each in (run_ids[:-1] if row else run_ids))
        with self._changed:
            del self._in_flight[task.task_id]
            self._changed.notify()
            self._tally.cost_usd += spent - pending.paid
            if row:
                self._tally.count(row)
                self._observer(self._tally, row)

    def _research(self, pending: Pending, run_ids: list[str]) -> Result:
        """Run one task, and add new runs to `run_ids`. A fault of this task alone gives a failed result."""
        task, budget, cut_short = pending.task, Budget(parent=self._budget), threading.Event()

        def on_run(run_id: str) -> None:
            run_ids.append(run_id)
            try:
                self._ledger.note(Started(task.task_id, run_id, request_of(task, self._settings)))
            except OSError as error:
                self._stop(error)

        def on_event(event: Event) -> None:
            if isinstance(event, ModelCalled) and event.replayed:
                # The run is about to charge again what an earlier session paid.
                self._budget.charge(Usage(cost_usd=-(event.usage.cost_usd or 0)))
            elif self._pooled and _hit_cost_limit(event):
                cut_short.set()
                budget.cancel()

        files = (*self._settings.files, *task.files)
        if not pending.run_id and (problem := _unreadable(files)):
            return Result(status="failed", error=problem)
        try:
            job = Job(task.question, files, self._settings, pending.run_id)
            result = self._execute(job, budget, on_run, on_event)
        except Exception as error:
            if self._stops_the_batch(error):
                raise
            cause = str(error) if isinstance(error, ResearchError) else f"{type(error).__name__}: {error}"
            return Result(status="failed", error=redact(cause))
        finally:
            if cut_short.is_set():
                self._tally.stopped_by = _COST_CAP
                (folder_of(self._settings, run_ids[-1]).path / "result.json").unlink(missing_ok=True)
        if cut_short.is_set():
            raise Cancelled
        with self._changed:
            self._setup_errors.append(None)
        return result

    def _stops_the_batch(self, error: Exception) -> bool:
        if isinstance(error, OSError):
            return error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)
        if not isinstance(error, SetupError):
            return isinstance(error, ClusterLostError)
        with self._changed:
            self._setup_errors.append(str(error))
            return isinstance(error, CredentialsError) or self._setup_errors.count(str(error)) == _REPEATED_SETUP_ERRORS

    def _verdict(self, task: Task, result: Result) -> Row:
        benchmark, accepted = self._batch.tasks.benchmark, task.accepted_answers
        if not accepted:
            return {}
        if not result.answer or not needs_judge(benchmark):
            return {"is_correct": is_accepted(result.answer, accepted)}
        # Under a batch's limit, the judge is paid from what was set aside for the task.
        allowance = self._settings.max_cost if math.isfinite(self._batch.max_cost) else None
        budget = Budget(Limits(cost=(allowance or math.inf) - (result.usage.cost_usd or 0)), self._budget)
        try:
            verdict, usage = judge(benchmark, task.question, result.answer, accepted, self._settings, budget)
        except ResearchError as error:
            return {"warnings": [*result.warnings, f"The judge gave no verdict: {error}"]}
        return {"is_correct": verdict, "judge_cost_usd": usage.cost_usd}

    def _stop(self, error: BaseException) -> None:
        self._budget.cancel()
        self._fatal = self._fatal or error


def _hit_cost_limit(event: Event) -> bool:
    return isinstance(event, Failed) and not event.replayed and event.limit == "cost"


def _unreadable(files: tuple[Path, ...]) -> str | None:
    for path in files:
        try:
            path.open("rb").close()
        except OSError as error:
            return f"Cannot attach {path}: {error.strerror}"
    return None
