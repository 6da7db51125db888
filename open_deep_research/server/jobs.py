"""The runs that this process executes: a limited number at once, and the rest in the order that they came."""

import logging
import threading
import traceback
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import islice

from fastapi import HTTPException

from open_deep_research.core.budget import Budget
from open_deep_research.core.errors import Cancelled, Paused, ResearchError
from open_deep_research.core.result import Result, Usage
from open_deep_research.core.secrets import redact
from open_deep_research.runs.folder import RunFolder
from open_deep_research.runs.log import Listener
from open_deep_research.runs.steering import Steering, proposed_plan
from open_deep_research.server.shapes import State

MOST_QUEUED = 100
ACTIVE = ("queued", "running")
Work = Callable[[], Result]


@dataclass
class _Job:
    budget: Budget
    steering: Steering | None
    turn: threading.Event = field(default_factory=threading.Event)
    news: threading.Event = field(default_factory=threading.Event)


class Jobs:
    def __init__(self, concurrency: int) -> None:
        self.concurrency = concurrency
        self.errors: dict[str, str] = {}
        """Why a run stopped, where its folder may not say."""
        self.ended: Counter[str] = Counter()
        self._total = Budget()
        self._jobs: dict[str, _Job] = {}
        self._changed = threading.Condition()
        self._probing = threading.Lock()
        self.admitting = threading.Lock()
        """While this is held, no run is started or resumed."""

    def __contains__(self, run_id: str) -> bool:
        return run_id in self._jobs

    @property
    def usage(self) -> Usage:
        return self._total.usage

    def submit(self, prepare: Callable[[Budget, Listener], tuple[str, Work]], steering: Steering | None = None) -> str:
        """Queue a run. `prepare` gives its id and work, and is called only if there is room, one run at a time."""
        job = _Job(Budget(parent=self._total), steering)
        with self.admitting:
            if len(self._jobs) >= self.concurrency + MOST_QUEUED:
                raise HTTPException(429, "The queue is full: try again when a run has ended", {"Retry-After": "30"})
            run_id, work = prepare(job.budget, lambda event: job.news.set())
            with self._changed:
                self.errors.pop(run_id, None)
                self._jobs[run_id] = job
                self._give_turns()
        threading.Thread(target=self._execute, args=(run_id, job, work), name=run_id, daemon=True).start()
        return run_id

    def news_of(self, run_id: str) -> threading.Event | None:
        """Return an event that is set whenever the run writes to its log or ends. None if it is not one of ours."""
        return job.news if (job := self._jobs.get(run_id)) else None

    def is_queued(self, run_id: str) -> bool:
        return (job := self._jobs.get(run_id)) is not None and not job.turn.is_set()

    def steering_of(self, run_id: str) -> Steering | None:
        return job.steering if (job := self._jobs.get(run_id)) else None

    def cancel(self, run_id: str) -> bool:
        if job := self._jobs.get(run_id):
            job.budget.cancel()
            # A queued run need not wait for its turn to stop.
            job.turn.set()
        return job is not None

    def close(self) -> None:
        """Interrupt every run, and give each a moment to end its sandbox."""
        self._total.cancel()
        with self._changed:
            self._changed.wait_for(lambda: not self._jobs, 5)

    def counts(self) -> Counter[str]:
        with self._changed:
            return Counter("running" if job.turn.is_set() else "queued" for job in self._jobs.values())

    def state_of(self, folder: RunFolder) -> tuple[State, Result | None]:
        """Return the state of any run, whichever process has it."""
        if job := self._jobs.get(folder.id):
            return "running" if job.turn.is_set() else "queued", None
        # A probe takes the lock, so two at once would take each other for the run.
        with self._probing:
            if folder.is_locked():
                return "running", None
        if result := folder.load_result():
            return result.status, result
        return "waiting" if proposed_plan(folder) else "interrupted", None

    def is_active(self, folder: RunFolder) -> bool:
        with self._probing:
            return folder.id in self._jobs or folder.is_locked()

    def _give_turns(self) -> None:
        for job in islice(self._jobs.values(), self.concurrency):
            job.turn.set()

    def _execute(self, run_id: str, job: _Job, work: Work) -> None:
        job.turn.wait()
        state = "failed"
        try:
            state = work().status
        except Paused:
            state = "waiting"
        except Cancelled:
            state = "interrupted"
        except ResearchError as error:
            self.errors[run_id] = str(error)
        except Exception as error:
            self.errors[run_id] = f"An unexpected {type(error).__name__} stopped the run: the server's log has more"
            logging.getLogger(__name__).error("Run %s crashed\n%s", run_id, redact(traceback.format_exc()))
        finally:
            with self._changed:
                self.ended[state] += 1
                del self._jobs[run_id]
                self._give_turns()
                self._changed.notify_all()
            job.news.set()
