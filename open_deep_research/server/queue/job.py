"""A run in the queue, as this process holds it."""

import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from open_deep_research.accounts.quotas import Payer
from open_deep_research.core.budget import Budget
from open_deep_research.core.errors import Cancelled, ResearchError
from open_deep_research.core.events import Event
from open_deep_research.core.result import Result
from open_deep_research.core.settings import Settings
from open_deep_research.runs.folder import RunFolder
from open_deep_research.runs.log import Listener
from open_deep_research.runs.steering import Steering
from open_deep_research.server.queue.fair_share import Claim

Ending = Result | BaseException
RunCaps = dict[str, float | None]
"""`max_cost`, `max_tokens` and `max_time`."""


@dataclass(frozen=True)
class Prepared:
    """A new run that is logged, holds its folder's lock and takes remarks."""

    work: Callable[[], Result]
    budget: Budget


@dataclass(eq=False)
class Job:
    id: str
    payer: Payer
    claim: Claim
    budget: Budget
    steering: Steering
    caps: RunCaps
    is_durable: bool
    """Whether the next server goes on with it."""
    settings: Settings | None = None
    """None if an earlier server admitted it."""
    listener: Listener | None = None
    on_end: Callable[[Ending], None] | None = None
    folder: RunFolder = field(init=False)
    prepared: Prepared | None = None
    is_running: bool = False
    has_waited: bool = False
    remarks: list[str] = field(default_factory=list)
    """All that were meant for a worker."""
    news: threading.Event = field(default_factory=threading.Event)

    @property
    def group_id(self) -> str:
        return self.payer.group_id

    def on_event(self, event: Event) -> None:
        self.news.set()
        if self.listener:
            self.listener(event)

    def drop_prepared(self) -> None:
        """Let go of the run's folder. From now on it can only go on as a resume does."""
        prepared, self.prepared = self.prepared, None
        if prepared:
            prepared.budget.cancel()
            with suppress(Cancelled, ResearchError):
                prepared.work()
