"""Carries attempts to the workers of a Dask cluster. Files travel with them, so no disk is shared; keys do not."""

import threading
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Self

from open_deep_research.core.budget import Budget, Limits
from open_deep_research.core.errors import BudgetExceededError, MissingExtraError, ResearchError, SetupError
from open_deep_research.core.result import Result
from open_deep_research.core.tab import Spend
from open_deep_research.evals.attempt import Job, folder_of
from open_deep_research.evals.cluster_link import CONNECTION_ERRORS, UPDATE, Channels
from open_deep_research.evals.cluster_worker import BatchErrand, WorkerResult, WorkerTask, work
from open_deep_research.evals.rows import cost_of
from open_deep_research.evals.transfer import RunUpdate, Sender, receive
from open_deep_research.runs.log import Listener

_CONNECT_SECONDS = 10
MOST_DEATHS = 3


class ClusterLostError(ResearchError):
    """The scheduler went away."""


def task_name() -> str:
    return f"odr-{uuid.uuid4().hex}"


class Cluster:
    def __init__(self, address: str) -> None:
        self._address = address

    def __enter__(self) -> Self:
        try:
            import distributed
        except ImportError:
            raise MissingExtraError("--scheduler", "cluster") from None
        # A scheduler on SLURM leaves its address in a file.
        where = "scheduler_file" if Path(self._address).is_file() else "address"
        connect = partial(distributed.Client, **{where: self._address}, timeout=_CONNECT_SECONDS, set_as_default=False)
        try:
            # Dask's own timeout does not cover a port at which something else listens.
            self._client = Budget(Limits(seconds=3 * _CONNECT_SECONDS)).wait_for(connect)
        except (OSError, ValueError, BudgetExceededError) as error:
            raise SetupError(f"No Dask scheduler answers at {self._address}: {error}") from None
        return self

    def __exit__(self, *exception: object) -> None:
        with suppress(OSError):
            self._client.close(timeout=2)

    @property
    def is_connected(self) -> bool:
        return bool(self._client.status == "running")

    def attempt(self, job: Job, within: Budget, on_run: Callable[[str], None], on_event: Listener) -> Result:
        """Run a task on a worker. Its folder is copied here after each model call; `on_event` is never called."""
        run_id, locked, allowance = job.run_id, set[str](), within.allowance
        files = [(path.name, path.read_bytes()) for path in job.files]
        settings = job.settings.model_dump(mode="json", exclude={"files", "output_dir", "home"})
        with ExitStack() as locks:

            def keep(update: RunUpdate) -> None:
                nonlocal run_id
                receive(update, folder := folder_of(job.settings, update.run_id))
                if folder.id not in locked:
                    # So that the run shows as going on.
                    locks.callback(folder.lock().release)
                    locked.add(folder.id)
                if folder.id != run_id:
                    on_run(run_id := folder.id)

            def logged_cost() -> float:
                return sum(cost_of(folder_of(job.settings, each)) or 0 for each in {job.run_id, *locked} if each)

            for _ in range(MOST_DEATHS):
                so_far = Sender(folder_of(job.settings, run_id)).next_update() if run_id else None
                before = logged_cost()
                task = WorkerTask(task_name(), BatchErrand(job.question, files, settings, so_far), allowance.left)
                outcome = self.deliver(task, within, keep)
                allowance.billed += outcome.billed if outcome else logged_cost() - before
                if outcome:
                    allowance.has_run_out = outcome.has_run_out
                    return outcome.unwrap()
        raise ResearchError("Each worker that took this task died")

    def deliver(
        self,
        task: WorkerTask,
        within: Budget,
        keep: Callable[[RunUpdate], None],
        record: Callable[[Spend], None] = lambda drawn: None,
        new_remarks: Callable[[], Sequence[str]] = tuple,
    ) -> WorkerResult | None:
        """Send a task to a worker and wait for its outcome. Return None if the worker died.

        Args:
            task: What to do.
            within: Cancelling it stops the task.
            keep: Stores what is new in the run's folder.
            record: Stores the run's tab. The worker waits for this before it makes a call.
            new_remarks: Gives what the user has said since it was last called.

        Raises:
            ClusterLostError: The scheduler went away.
        """
        from distributed import KilledWorker

        with ExitStack() as stack:
            with self._reaching(within):
                channels = stack.enter_context(closing(Channels(task.name, self._client)))
                future = self._client.submit(work, task, key=task.name)
            stack.callback(future.release)
            done = threading.Event()
            future.add_done_callback(lambda _: done.set())
            is_over = False
            while not is_over:
                is_over = done.wait(task.poll_seconds) or future.done()
                with self._reaching(within):
                    if within.is_cancelled:
                        channels.stop.set()
                        # A worker that takes it after all sees the stop first.
                        if not channels.taken.is_set():
                            return WorkerResult(None)
                    for remark in new_remarks():
                        channels.remarks.put(remark)
                    arrived = channels.news.get(batch=True)
                for kind, *content in arrived:
                    if kind == UPDATE:
                        keep(RunUpdate(*content))
                        continue
                    receipt, *drawn = content
                    record(Spend(*drawn))
                    if receipt:
                        with self._reaching(within):
                            channels.receipt(receipt).set()
            with self._reaching(within), suppress(KilledWorker):
                channels.taken.clear()
                channels.stop.clear()
                outcome: WorkerResult | None = future.result()
                return outcome
        return None

    @contextmanager
    def _reaching(self, within: Budget) -> Iterator[None]:
        """Tell trouble with the scheduler from trouble with this machine's disk."""
        try:
            if not self.is_connected:
                raise ConnectionError("the connection is closed")
            yield
        except CONNECTION_ERRORS as error:
            within.check_cancelled()
            raise ClusterLostError(f"The scheduler at {self._address} was lost ({error})") from None
