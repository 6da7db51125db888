"""Carries attempts to the workers of a Dask cluster. Files travel with them, so no disk is shared; keys do not."""

import threading
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Self

from open_deep_research.core.budget import Budget
from open_deep_research.core.errors import Cancelled, MissingExtraError, ResearchError, SetupError
from open_deep_research.core.result import Result
from open_deep_research.evals.attempt import Job, folder_of
from open_deep_research.evals.cluster_worker import POLL_SECONDS, WorkerResult, WorkerTask, work
from open_deep_research.evals.rows import cost_of
from open_deep_research.evals.transfer import RunUpdate, Sender, receive
from open_deep_research.runs.log import Listener

_CONNECT_SECONDS = 10
_MOST_DEATHS = 3


class ClusterLostError(ResearchError):
    """The scheduler went away."""


class Cluster:
    def __init__(self, address: str) -> None:
        self._address, self._stop = address, f"odr-stop-{uuid.uuid4().hex}"

    def __enter__(self) -> Self:
        try:
            import distributed
        except ImportError:
            raise MissingExtraError("--scheduler", "cluster") from None
        # A scheduler on SLURM leaves its address in a file.
        where = "scheduler_file" if Path(self._address).is_file() else "address"
        try:
            self._client = distributed.Client(**{where: self._address}, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise SetupError(f"No Dask scheduler answers at {self._address}: {error}") from None
        self._stopping = distributed.Event(self._stop, self._client)
        return self

    def __exit__(self, *exception: object) -> None:
        with suppress(OSError):
            self._client.close(timeout=2)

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

            for _ in range(_MOST_DEATHS):
                so_far = Sender(folder_of(job.settings, run_id)).next_update() if run_id else None
                name, before = f"odr-{uuid.uuid4().hex}", logged_cost()
                task = WorkerTask(name, job.question, files, settings, so_far, self._stop, allowance.left)
                outcome = self._deliver(task, within, keep)
                allowance.billed += outcome.billed if outcome else logged_cost() - before
                if outcome:
                    allowance.has_run_out = outcome.has_run_out
                    if outcome.result is None:
                        raise outcome.error or Cancelled
                    return outcome.result
        raise ResearchError("Each worker that took this task died")

    def _deliver(self, task: WorkerTask, within: Budget, keep: Callable[[RunUpdate], None]) -> WorkerResult | None:
        """Send a task to a worker and wait for its outcome. Return None if the worker died."""
        from distributed import Event, KilledWorker, Queue

        with ExitStack() as stack:
            with self._reaching(within):
                updates = stack.enter_context(closing(Queue(task.name, self._client)))
                future = self._client.submit(work, task, key=task.name)
            stack.callback(future.release)
            done = threading.Event()
            future.add_done_callback(lambda _: done.set())
            is_over = False
            while not is_over:
                is_over = done.wait(POLL_SECONDS) or future.done()
                with self._reaching(within):
                    if within.is_cancelled:
                        self._stopping.set()
                    arrived = updates.get(batch=True)
                for update in arrived:
                    keep(RunUpdate(*update))
            with self._reaching(within), suppress(KilledWorker):
                Event(task.name, self._client).clear()
                outcome: WorkerResult | None = future.result()
                return outcome
        return None

    @contextmanager
    def _reaching(self, within: Budget) -> Iterator[None]:
        """Tell trouble with the scheduler from trouble with this machine's disk."""
        try:
            if self._client.status != "running":
                raise ConnectionError("the connection is closed")
            yield
        except (CancelledError, OSError, RuntimeError) as error:
            within.check_cancelled()
            raise ClusterLostError(f"The scheduler at {self._address} was lost ({error})") from None
