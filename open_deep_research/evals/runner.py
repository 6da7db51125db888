"""Runs a batch: each task is an ordinary run in a thread of its own, and ends as one line of the results."""

import errno
import math
import re
import threading
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

from open_deep_research.core.budget import Allowance, Budget, Price
from open_deep_research.core.errors import Cancelled, CredentialsError, ResearchError, SetupError
from open_deep_research.core.result import Result
from open_deep_research.core.secrets import redact
from open_deep_research.core.settings import Role, Settings
from open_deep_research.evals.attempt import Attempt, Job, attempt, folder_of
from open_deep_research.evals.cluster import Cluster, ClusterLostError
from open_deep_research.evals.funds import Funds, cost_in
from open_deep_research.evals.judge import judge
from open_deep_research.evals.leaks import LEAK_PATTERNS, flags_in
from open_deep_research.evals.ledger import Ledger, Started
from open_deep_research.evals.marking import Marking, response_in
from open_deep_research.evals.plan import Pending, Plan, Tally, plan_batch, request_of
from open_deep_research.evals.results import Row, scan
from open_deep_research.evals.rows import cost_of, row_of
from open_deep_research.evals.task import Task, TaskSet
from open_deep_research.research.ask import registry_for

_SECONDS_TO_STOP = 4
_REPEATED_SETUP_ERRORS = 3
"""A set-up error that this many tasks meet in a row is the batch's, and not the task's."""
_LONG_TASK_TOKENS = (1_000_000, 50_000)
"""Read and written. Until a task has finished, each is expected to cost this much."""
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
    marking: Marking = field(default_factory=Marking)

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
        first_guess = batch.settings.max_cost or math.inf
        if plan.pending and batch.scheduler:
            execute = stack.enter_context(Cluster(batch.scheduler)).attempt
        elif plan.pending:
            first_guess = max(price.of(*_LONG_TASK_TOKENS) for price in _checked_prices(batch))
        observer(plan.tally, None)
        left = batch.max_cost - plan.tally.cost_usd - ledger.unlogged_cost()
        funds = Funds(left, first_guess, batch.settings.max_cost or math.inf, (row for _, row in scan(ledger.path)))
        return _BatchSession(batch, ledger, plan, funds, execute, observer).run()


def _checked_settings(batch: BatchConfig) -> Settings:
    # A score must not depend on what earlier tasks found.
    settings = batch.settings.changed(library=bool(batch.settings.library))
    if not batch.name.strip(". ") or re.search(r"[/\\\x00-\x1f]", batch.name):
        raise SetupError(f"--run-name must do as the name of a file, and {batch.name!r} does not")
    if batch.scheduler and math.isfinite(batch.max_cost) and not settings.max_cost:
        raise SetupError("On a cluster, --max-batch-cost needs --max-cost: the driver knows no prices")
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


def _checked_prices(batch: BatchConfig) -> list[Price]:
    """Return the prices of the team's models. Find a missing key or price before any task starts."""
    registry = registry_for(batch.settings, None)
    if math.isinf(batch.max_cost):
        return [Price()]
    try:
        registry = registry_for(batch.settings.changed(max_cost=batch.max_cost), None)
    except SetupError as error:
        raise SetupError(str(error).replace("--max-cost", "--max-batch-cost")) from None
    roles: tuple[Role, ...] = ("writer",) if registry.settings.effort == "quick" else ("manager", "researcher")
    return [registry.info(role).price or Price() for role in roles]


class _BatchSession:
    """One pass over the pending tasks. A batch's limit never makes an answer worse: it stops a task, to be resumed."""

    def __init__(
        self, batch: BatchConfig, ledger: Ledger, plan: Plan, funds: Funds, execute: Attempt, observer: Observer
    ) -> None:
        self._batch, self._ledger, self._execute, self._observer = batch, ledger, execute, observer
        self._settings, self._tally, self._pending = batch.settings, plan.tally, deque(plan.pending)
        self._funds, self._budget = funds, Budget()
        self._in_flight: set[str] = set()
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
        started = False
        while places := min(len(self._pending), self._batch.concurrency - len(self._in_flight)):
            if not (allowance := self._funds.allot(self._pending[0], places)):
                self._tally.stopped_by = None if self._in_flight else _COST_CAP
                break
            pending, started = self._pending.popleft(), True
            self._in_flight.add(pending.task.task_id)
            threading.Thread(target=self._run_task, args=(pending, allowance), daemon=True).start()
        return started

    def _run_task(self, pending: Pending, allowance: Allowance) -> None:
        task, run_ids, row = pending.task, [pending.run_id] if pending.run_id else [], None
        budget = Budget(parent=self._budget, allowance=allowance)
        try:
            result = self._research(pending, run_ids, Budget(parent=budget))
            folder = folder_of(self._settings, run_ids[-1]) if run_ids else None
            made = row_of(task, self._settings.model_for("manager"), result, folder)
            if folder and self._batch.tasks.benchmark != "custom":
                made["leak_flags"] = flags_in(folder)
            self._ledger.add(made := made | self._batch.marking.as_fields() | self._verdict(task, made, budget))
            row = made
        except Cancelled:
            pass
        except BaseException as error:
            self._stop(error)
        costs = [cost_of(folder_of(self._settings, each)) or 0 for each in (run_ids[:-1] if row else run_ids)]
        logged = sum(costs) + (cost_in(row) if row else 0) - pending.paid
        if (unlogged := round(allowance.billed - logged, 9)) > 0:
            try:
                self._ledger.note_unlogged(task.task_id, unlogged)
            except OSError as error:
                self._stop(error)
        with self._changed:
            self._in_flight.remove(task.task_id)
            self._changed.notify()
            self._funds.settle(task.task_id)
            self._tally.cost_usd += logged
            if row:
                self._funds.learn(row)
                self._tally.count(row)
                self._observer(self._tally, row)
            elif allowance.has_run_out:
                self._pending.appendleft(Pending(task, run_ids[-1], costs[-1]) if run_ids else pending)

    def _research(self, pending: Pending, run_ids: list[str], budget: Budget) -> Result:
        """Run one task, and add new runs to `run_ids`. A fault of this task alone gives a failed result."""
        task = pending.task

        def on_run(run_id: str) -> None:
            run_ids.append(run_id)
            try:
                self._ledger.note(Started(task.task_id, run_id, request_of(task, self._settings)))
            except OSError as error:
                self._stop(error)

        files = (*self._settings.files, *task.files)
        if not pending.run_id and (problem := _unreadable(files)):
            return Result(status="failed", error=problem)
        try:
            job = Job(task.question, files, self._settings, pending.run_id)
            result = self._execute(job, budget, on_run, lambda event: None)
        except Exception as error:
            if self._stops_the_batch(error):
                raise
            cause = str(error) if isinstance(error, ResearchError) else f"{type(error).__name__}: {error}"
            return Result(status="failed", error=redact(cause))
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

    def _verdict(self, task: Task, row: Row, budget: Budget) -> Row:
        benchmark, accepted = self._batch.tasks.benchmark, task.accepted_answers
        if not accepted:
            return {}
        if (verdict := self._batch.marking.verdict(benchmark, row, accepted)) is not None:
            return {"is_correct": verdict}
        try:
            verdict, usage = judge(
                benchmark, task.question, response_in(benchmark, row), accepted, self._settings, budget
            )
        except ResearchError as error:
            return {"warnings": [*row["warnings"], f"The judge gave no verdict: {error}"]}
        return {"is_correct": verdict, "judge_cost_usd": usage.cost_usd}

    def _stop(self, error: BaseException) -> None:
        self._budget.cancel()
        self._fatal = self._fatal or error


def _unreadable(files: tuple[Path, ...]) -> str | None:
    for path in files:
        try:
            path.open("rb").close()
        except OSError as error:
            return f"Cannot attach {path}: {error.strerror}"
    return None
