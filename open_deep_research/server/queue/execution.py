"""What happens when a job's turn comes: its rights and quota are checked again, and it runs here or on a worker."""

import logging
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from open_deep_research.accounts.accounts import Accounts
from open_deep_research.accounts.quotas import Terms, least
from open_deep_research.core.errors import ResearchError
from open_deep_research.core.result import Result
from open_deep_research.core.secrets import redact
from open_deep_research.core.settings import Settings
from open_deep_research.core.tab import UNLIMITED, Spend
from open_deep_research.evals.cluster import MOST_DEATHS
from open_deep_research.research.resume import resume_with
from open_deep_research.runs.folder import RunFolder
from open_deep_research.server.queue import limits
from open_deep_research.server.queue.job import Job
from open_deep_research.server.queue.spending import Spending
from open_deep_research.server.queue.store import RETRY_SECONDS, DatabaseDownError, JobStore, reaching_database
from open_deep_research.server.queue.workers import Workers

Recheck = Callable[[str | None, str, RunFolder], Settings]
"""Gives the settings with which a user may go on with a group's run now, or raises if they may not."""
T = TypeVar("T")
_POLICY = (
    *("model_id", "fallback_model", "api_base", "price", "context_window", "credentials"),
    *("docs", "uses_web", "search", "deny", "only", "allow_host", "library", "mcp_servers"),
)


class Executor:
    def __init__(
        self, accounts: Accounts, settings: Settings, store: JobStore, recheck: Recheck, workers: Workers | None
    ) -> None:
        self._server_caps = limits.caps_of(settings)
        self._accounts, self._store, self._recheck, self._workers = accounts, store, recheck, workers

    def execute(self, job: Job) -> Result:
        for _ in range(MOST_DEATHS):
            if result := self._attempt(job):
                return result
            spending = Spending.in_log_of(job.folder)
            has_grown = _outlasting_outage(job, partial(self._store.settle, job.id, spending, keep=True))
            if has_grown and (result := job.folder.load_result()):
                return result
            job.has_waited = True
        raise ResearchError("Each worker that took this run died")

    def _attempt(self, job: Job) -> Result | None:
        """Return None if a worker died with the run."""
        job.budget.check_cancelled()
        terms, settings, granted = _outlasting_outage(job, partial(self._begin, job))
        # Without a quota, no call has to wait for the database.
        limit, record = granted if terms.has_quota else UNLIMITED, partial(self._record, job)

        if self._workers and self._workers.can_take(job.folder, settings):
            job.drop_prepared()
            return self._workers.attempt(job, settings, limit, record)
        if terms.has_quota and job.budget.tab:
            job.budget.tab.open(limit, record)
        if settings == job.settings and settings.credentials is job.settings.credentials and job.prepared:
            prepared, job.prepared = job.prepared, None
            return prepared.work()
        job.drop_prepared()
        return resume_with(job.folder, settings, job.budget, job.on_event, steering=job.steering)

    def _begin(self, job: Job) -> tuple[Terms, Settings, Spend]:
        """Return what binds the job now, and what it may spend."""
        terms, logged = self._store.terms(job.payer), Spending.in_log_of(job.folder).total
        settings = limits.within(terms, self._present_settings(job))
        granted = self._store.begin(job.id, terms, limits.still_allowed(settings, logged))
        return terms, limits.allowing(settings, logged, granted), granted

    def _record(self, job: Job, drawn: Spend) -> None:
        _outlasting_outage(job, partial(self._store.record, job.id, drawn))

    def _present_settings(self, job: Job) -> Settings:
        """Return the settings that the job was admitted with, unless the policy behind them has changed since."""
        if job.settings and not (job.has_waited and self._accounts.has_users()):
            return job.settings
        now = self._recheck(job.payer.user_id, job.group_id, job.folder)
        if job.settings and all(getattr(now, name) == getattr(job.settings, name) for name in _POLICY):
            return job.settings
        # A resume's raised caps are in the log only once it has begun.
        return now.changed(**{name: least([cap, self._server_caps[name]]) for name, cap in job.caps.items()})


def _outlasting_outage(job: Job, step: Callable[[], T]) -> T:
    """Try a step until the database is back or the job is cancelled, so that a restart of it fails no run."""
    while True:
        try:
            with reaching_database():
                return step()
        except DatabaseDownError as error:
            logging.getLogger(__name__).warning("Run %s waits. %s", job.folder.id, redact(str(error)))
        job.has_waited = True
        job.budget.sleep(RETRY_SECONDS)
