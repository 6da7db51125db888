"""The runs of all groups that this server has to execute. Only those that are running have a thread."""

import logging
import threading
import time
import traceback
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, field

from fastapi import HTTPException

from open_deep_research.accounts.accounts import Accounts
from open_deep_research.accounts.errors import NotFoundError
from open_deep_research.accounts.principal import DEFAULT_GROUP
from open_deep_research.accounts.quota_tables import JobRow
from open_deep_research.accounts.quotas import Payer, Terms
from open_deep_research.core.budget import Budget
from open_deep_research.core.errors import Cancelled, Paused, ResearchError
from open_deep_research.core.result import Result, Usage
from open_deep_research.core.secrets import redact
from open_deep_research.core.settings import Settings
from open_deep_research.core.tab import Tab
from open_deep_research.runs.folder import RunFolder
from open_deep_research.runs.steering import Steering
from open_deep_research.server.queue.execution import Executor, Recheck
from open_deep_research.server.queue.fair_share import Claim, FairShare
from open_deep_research.server.queue.job import Ending, Job, RunCaps
from open_deep_research.server.queue.spending import Spending
from open_deep_research.server.queue.store import RETRY_SECONDS, DatabaseDownError, JobStore, reaching_database
from open_deep_research.server.queue.workers import Workers

MOST_CRASHES = 3
_CLOSING_SECONDS = 5
_log = logging.getLogger(__name__)


@dataclass
class GroupState:
    """A group's part of the queue."""

    total: Budget
    jobs: dict[str, Job] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)
    ended: Counter[str] = field(default_factory=Counter)
    admitting: threading.Lock = field(default_factory=threading.Lock)
    probing: threading.Lock = field(default_factory=threading.Lock)


class JobQueue:
    """Routes use it through `GroupJobs`. Nothing runs from the database until `open` is called."""

    def __init__(
        self, accounts: Accounts, settings: Settings, concurrency: int, recheck: Recheck, scheduler: str | None = None
    ) -> None:
        self.concurrency, self._accounts, self._storage = concurrency, accounts, settings.storage
        self.store = JobStore(accounts.database, settings.storage)
        self.is_closed = False
        self._workers = Workers(scheduler, settings) if scheduler else None
        self._executor = Executor(accounts, settings, self.store, recheck, self._workers)
        self._total = Budget()
        self._groups: defaultdict[str, GroupState] = defaultdict(lambda: GroupState(Budget(parent=self._total)))
        self._share = FairShare[Job](concurrency)
        self._changed = threading.Condition()
        self._keeps_jobs = True
        if self._workers:
            self._workers.connect()

    @property
    def usage(self) -> Usage:
        return self._total.usage

    @property
    def ended(self) -> Counter[str]:
        with self._changed:
            return sum((group.ended for group in self._groups.values()), Counter())

    def counts(self, group_id: str | None = None) -> Counter[str]:
        return Counter("running" if job.is_running else "queued" for job in self.jobs(group_id))

    def jobs(self, group_id: str | None = None) -> list[Job]:
        with self._changed:
            groups = [self._groups[group_id]] if group_id else self._groups.values()
            return [job for group in groups for job in group.jobs.values()]

    def group(self, group_id: str) -> GroupState:
        with self._changed:
            return self._groups[group_id]

    def open(self) -> None:
        """Settle the jobs that earlier servers left, and queue those that are to go on."""
        jobs = [job for row in self.store.take_over() if (job := self._recovered(row))]
        self.add(*jobs)

    def close(self, keep: bool = False) -> None:
        """Interrupt every run, and give each a moment to end its sandbox.

        The next server goes on with them if `keep` is set or there are accounts. A single user's Ctrl-C is for good.
        """
        with suppress(DatabaseDownError), reaching_database():
            if self.jobs() and not (keep or self._accounts.has_users()):
                self._keeps_jobs = False
                self.store.end_with_server()
        with self._changed:
            self.is_closed = True
            waiting = [job for job in self.jobs() if self._share.withdraw(job, job.claim)]
        self._total.cancel()
        for job in waiting:
            self._end(job, Cancelled())
        with self._changed:
            self._changed.wait_for(lambda: not self.jobs(), _CLOSING_SECONDS)
        self.store.close()
        if self._workers:
            self._workers.close()

    def new_job(self, job_id: str, terms: Terms, steering: Steering, caps: RunCaps, is_durable: bool) -> Job:
        claim = Claim.of(terms.lineage, terms.payer.user_id, terms.runs_at_once)
        budget = Budget(parent=self.group(terms.payer.group_id).total, tab=Tab())
        return Job(job_id, terms.payer, claim, budget, steering, caps, is_durable)

    def add(self, *jobs: Job) -> None:
        with self._changed:
            for job in jobs:
                group = self._groups[job.group_id]
                group.errors.pop(job.folder.id, None)
                group.jobs[job.folder.id] = job
                self._share.add(job, job.claim)
            self._give_turns()
            for job in jobs:
                job.has_waited = not job.is_running
            too_late = [job for job in jobs if self.is_closed and self._share.withdraw(job, job.claim)]
        for job in too_late:
            self._end(job, Cancelled())

    def cancel(self, job: Job) -> None:
        was_durable, job.is_durable = job.is_durable, False
        job.budget.cancel()
        with self._changed:
            # A queued run need not wait for its turn to stop.
            if self._share.withdraw(job, job.claim):
                threading.Thread(target=self._end, args=(job, Cancelled()), daemon=True).start()
        if was_durable:
            with suppress(DatabaseDownError):
                self.store.end_with_server(job.id)

    def _recovered(self, row: JobRow) -> Job | None:
        if row.run_id is None:
            self.store.remove(row.id)
            return None
        storage = self._storage if row.group_id == DEFAULT_GROUP else self._storage.of_group(row.group_id)
        folder, terms = RunFolder(storage.runs / row.run_id), None
        spending = Spending.in_log_of(folder)
        has_ended = spending.last_seq > row.settled_seq and (folder.path / "result.json").exists()
        if row.crashes >= MOST_CRASHES:
            why = f"The server died {row.crashes} times while this ran, so it was not resumed again"
            self.group(row.group_id).errors[folder.id] = why
        elif row.is_durable and spending.last_seq and not has_ended:
            with suppress(NotFoundError):
                terms = self.store.terms(Payer(row.group_id, row.user_id))
        self.store.settle(row.id, spending, keep=terms is not None)
        if terms is None:
            return None
        job = self.new_job(row.id, terms, Steering(folder.load_edited_plan()), row.caps, is_durable=True)
        job.folder = folder
        return job

    def _give_turns(self) -> None:
        while not self.is_closed and (job := self._share.take()):
            job.is_running = True
            job.news.set()
            threading.Thread(target=self._execute, args=(job,), name=job.folder.id, daemon=True).start()

    def _execute(self, job: Job) -> None:
        ending: Ending
        try:
            ending = self._executor.execute(job)
        except HTTPException as refusal:
            ending = ResearchError(refusal.detail)
        except (Cancelled, ResearchError) as error:
            ending = error
        except Exception as error:
            _log.error("Run %s crashed\n%s", job.folder.id, redact(traceback.format_exc()))
            ending = error
        self._end(job, ending)

    def _end(self, job: Job, ending: Ending) -> None:
        try:
            job.drop_prepared()
            self._settle(job, ending)
        finally:
            with self._changed:
                group = self._groups[job.group_id]
                if isinstance(ending, Exception):
                    group.errors[job.folder.id] = _reason(ending)
                group.ended[_state(ending)] += 1
                del group.jobs[job.folder.id]
                self._share.finish(job)
                self._give_turns()
                self._changed.notify_all()
            job.news.set()
            if job.on_end:
                job.on_end(ending)

    def _settle(self, job: Job, ending: Ending) -> None:
        keep = self.is_closed and self._keeps_jobs and job.is_durable and _state(ending) == "interrupted"
        if keep and not job.is_running:
            return
        spending = Spending.in_log_of(job.folder)
        while True:
            try:
                self.store.settle(job.id, spending, keep=keep)
                return
            except DatabaseDownError as error:
                # The job keeps its place meanwhile, so the queue does not drain into failures.
                _log.warning("Run %s is not settled yet. %s", job.folder.id, redact(str(error)))
                if self.is_closed:
                    return
                time.sleep(RETRY_SECONDS)


def _state(ending: Ending) -> str:
    if isinstance(ending, Result):
        return ending.status
    if isinstance(ending, Cancelled):
        return "waiting" if isinstance(ending, Paused) else "interrupted"
    return "failed"


def _reason(error: Exception) -> str:
    if isinstance(error, ResearchError):
        return str(error)
    return f"An unexpected {type(error).__name__} stopped the run: the server's log has more"
