"""A group's view of the server's queue. Every run is admitted by `submit`."""

import math
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from fastapi import HTTPException

from open_deep_research.accounts.principal import Principal
from open_deep_research.accounts.quotas import Payer, QuotaError, Terms
from open_deep_research.accounts.tables import utc_now
from open_deep_research.core.budget import Budget
from open_deep_research.core.errors import SetupError
from open_deep_research.core.result import Result, Usage
from open_deep_research.core.settings import Settings
from open_deep_research.models.registry import UnknownPriceError
from open_deep_research.research.ask import queue_run
from open_deep_research.runs.folder import RunFolder
from open_deep_research.runs.log import Listener
from open_deep_research.runs.steering import Steering, proposed_plan
from open_deep_research.server.queue import limits
from open_deep_research.server.queue.job import Ending, Job, Prepared
from open_deep_research.server.queue.job_queue import JobQueue
from open_deep_research.server.queue.orders import NewRun, Resumption
from open_deep_research.server.queue.spending import Spending
from open_deep_research.server.queue.store import QueueFullError
from open_deep_research.server.shapes import State

MOST_QUEUED = 100
"""For each person, so that nobody can fill the queue for another."""
ACTIVE = ("queued", "running")
_RETRY_SECONDS = 30


class GroupJobs:
    def __init__(self, queue: JobQueue, group_id: str) -> None:
        self._queue, self._group_id, self._group = queue, group_id, queue.group(group_id)
        self.concurrency = queue.concurrency
        self.errors = self._group.errors
        """Why a run stopped, where its folder may not say."""
        self.ended = self._group.ended
        self.admitting = self._group.admitting
        """While this is held, none of the group's runs is started or resumed."""

    def __contains__(self, run_id: str) -> bool:
        return run_id in self._group.jobs

    @property
    def usage(self) -> Usage:
        return self._group.total.usage

    def counts(self) -> Counter[str]:
        return self._queue.counts(self._group_id)

    def terms(self, by: Principal) -> Terms:
        return self._queue.store.terms(Payer(self._group_id, by.user_id))

    def submit(
        self,
        by: Principal,
        order: NewRun | Resumption,
        *,
        on_logged: Callable[[str], None] | None = None,
        on_event: Listener | None = None,
        on_end: Callable[[Ending], None] | None = None,
        durable: bool = True,
    ) -> str:
        """Reserve a run's cap under the caller's plans, queue it, and return its id.

        Args:
            by: Who pays.
            order: What to run.
            on_logged: Is given the run's id before the run can start.
            on_event: Is called with each of its events.
            on_end: Is given its result, or what stopped it, once it is settled.
            durable: Whether the next server goes on with it.

        Raises:
            HTTPException: A quota or the caller's room in the queue is used up (429), or the server stops (503).
            DatabaseDownError: The database did not answer.
            SetupError: The settings are wrong, or a limit on money cannot be kept with them.
        """
        store = self._queue.store
        with _as_statuses(), self.admitting:
            if self._queue.is_closed:
                raise HTTPException(503, "The server is stopping: try again in a moment")
            terms = self.terms(by)
            if isinstance(order, NewRun):
                settings, past = limits.within(terms, order.settings), Spending()
            else:
                settings, past = limits.within(terms, order.settings()), Spending.in_log_of(order.folder)
            caps, wanted = limits.caps_of(settings), limits.still_allowed(settings, past.total)
            job_id = store.add(terms, caps, wanted, past.last_seq, durable, self.concurrency + MOST_QUEUED)
            job = self._queue.new_job(job_id, terms, Steering(), caps, durable)
            job.settings, job.listener, job.on_end = settings, on_event, on_end
            try:
                if isinstance(order, NewRun):
                    with _needing_prices(terms):
                        _log_new_run(job, order, settings)
                else:
                    job.folder, job.steering.plan = order.folder, order.plan
                    if order.plan:
                        # The log has it only once the run's turn comes, and the server may stop before that.
                        order.folder.save_edited_plan(order.plan)
                if on_logged:
                    on_logged(job.folder.id)
                store.name_run(job_id, job.folder.id)
            except BaseException:
                if job.prepared:
                    job.drop_prepared()
                    job.folder.remove()
                store.remove(job_id)
                raise
            self._queue.add(job)
        return job.folder.id

    def news_of(self, run_id: str) -> threading.Event | None:
        """Return an event that is set whenever the run writes to its log or ends. None if it is not one of ours."""
        return job.news if (job := self._group.jobs.get(run_id)) else None

    def is_queued(self, run_id: str) -> bool:
        return (job := self._group.jobs.get(run_id)) is not None and not job.is_running

    def steering_of(self, run_id: str) -> Steering | None:
        return job.steering if (job := self._group.jobs.get(run_id)) else None

    def cancel(self, run_id: str) -> bool:
        if job := self._group.jobs.get(run_id):
            self._queue.cancel(job)
        return job is not None

    def state_of(self, folder: RunFolder) -> tuple[State, Result | None]:
        """Return the state of any of the group's runs, whichever process has it."""
        if job := self._group.jobs.get(folder.id):
            return "running" if job.is_running else "queued", None
        # A probe takes the lock, so two at once would take each other for the run.
        with self._group.probing:
            if folder.is_locked():
                return "running", None
        if result := folder.load_result():
            return result.status, result
        return "waiting" if proposed_plan(folder) else "interrupted", None

    def is_active(self, folder: RunFolder) -> bool:
        with self._group.probing:
            return folder.id in self or folder.is_locked()


def _log_new_run(job: Job, order: NewRun, settings: Settings) -> None:
    budget = Budget(parent=job.budget)
    run_id, work = queue_run(
        order.kind,
        order.question,
        settings,
        budget,
        job.on_event,
        order.notes,
        job.steering,
        order.pauses_at_plan,
        str(order.rows_file) if order.rows_file else None,
    )
    job.folder, job.prepared = RunFolder(settings.storage.runs / run_id), Prepared(work, budget)
    # The log has the choices that depend on the models too.
    job.settings = Settings.from_stored(job.folder.started().settings, settings)


@contextmanager
def _needing_prices(terms: Terms) -> Iterator[None]:
    try:
        yield
    except UnknownPriceError as error:
        if not terms.run_dollars:
            raise
        raise SetupError(f"Your plan limits money, and the operator must see to this first. {error}") from None


@contextmanager
def _as_statuses() -> Iterator[None]:
    try:
        yield
    except (QuotaError, QueueFullError) as error:
        renews = error.renews if isinstance(error, QuotaError) else None
        seconds = math.ceil((renews - utc_now()).total_seconds()) if renews else _RETRY_SECONDS
        raise HTTPException(429, str(error), {"Retry-After": str(seconds)}) from None
