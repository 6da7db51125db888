"""What a Dask worker does with a task."""

import math
import tempfile
import threading
from concurrent.futures import CancelledError
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

from open_deep_research.core.budget import Allowance, Budget
from open_deep_research.core.errors import Cancelled, CredentialsError, ResearchError, SetupError
from open_deep_research.core.events import Event, ModelCalled
from open_deep_research.core.result import Result
from open_deep_research.core.secrets import redact
from open_deep_research.core.settings import Settings, load_settings
from open_deep_research.evals.attempt import Job, attempt, folder_of
from open_deep_research.evals.transfer import RunUpdate, Sender, receive

POLL_SECONDS = 0.5


class WorkerTask:
    """No tuple or dataclass, since Dask searches those for the keys of other tasks."""

    def __init__(
        self,
        name: str,
        question: str,
        files: list[tuple[str, bytes]],
        settings: dict[str, Any],
        so_far: RunUpdate | None,
        stop: str,
        dollars: float = math.inf,
    ) -> None:
        self.name = name
        """Of the Dask queue for the run's updates, and of the Dask event that says that a worker has taken it."""
        self.question, self.files, self.settings = question, files, settings
        self.so_far = so_far
        """A run to go on with."""
        self.stop = stop
        """The name of the Dask event that stops the batch."""
        self.dollars = dollars
        """The task's allowance."""


class WorkerResult(NamedTuple):
    result: Result | None
    """None if there was an error, the batch was stopped or the allowance ran out."""
    error: Exception | None = None
    billed: float = 0.0
    has_run_out: bool = False


def work(task: WorkerTask) -> WorkerResult | None:
    """Run a task. Return None if a worker died with it: the driver has more of the run, and sends it anew."""
    allowance = Allowance(task.dollars)
    outcome = _work(task, Budget(allowance=allowance))
    return outcome._replace(billed=allowance.billed, has_run_out=allowance.has_run_out) if outcome else None


def _work(task: WorkerTask, budget: Budget) -> WorkerResult | None:
    import distributed

    client, over = distributed.get_client(), threading.Event()
    if (taken := distributed.Event(task.name, client)).is_set():
        return None
    taken.set()
    with (
        closing(distributed.Queue(task.name, client)) as updates,
        tempfile.TemporaryDirectory(prefix="odr-", ignore_cleanup_errors=True) as scratch,
    ):
        try:
            _watch(task.stop, budget, over)
            return WorkerResult(_attempt(_job(task, Path(scratch)), budget, updates))
        except Cancelled:
            return WorkerResult(None)
        except SetupError as failure:
            kind = CredentialsError if isinstance(failure, CredentialsError) else SetupError
            return WorkerResult(None, kind(redact(str(failure))))
        except Exception as failure:
            return WorkerResult(None, ResearchError(redact(f"{type(failure).__name__}: {failure}")))
        finally:
            over.set()


def _job(task: WorkerTask, scratch: Path) -> Job:
    settings = Settings.from_stored(task.settings, load_settings(), output_dir=scratch)
    files = tuple(scratch / str(n) / Path(name).name for n, (name, _) in enumerate(task.files))
    for path, (_, content) in zip(files, task.files, strict=True):
        path.parent.mkdir()
        path.write_bytes(content)
    if task.so_far:
        receive(task.so_far, folder_of(settings, task.so_far.run_id))
    return Job(task.question, files, settings, task.so_far.run_id if task.so_far else "")


def _attempt(job: Job, budget: Budget, updates: Any) -> Result:
    sender, sending, lost = None, threading.Lock(), threading.Event()
    if job.run_id:
        sender = Sender(folder_of(job.settings, job.run_id))
        sender.next_update()  # The driver has this much.

    def send() -> None:
        with sending:
            if sender and not lost.is_set():
                try:
                    updates.put(list(sender.next_update()))
                except (OSError, CancelledError, RuntimeError):
                    # Later updates would not fit, and nobody would get what is paid for from here on.
                    lost.set()
                    budget.cancel()

    def on_run(run_id: str) -> None:
        nonlocal sender
        send()
        sender = Sender(folder_of(job.settings, run_id))

    def on_event(event: Event) -> None:
        if isinstance(event, ModelCalled) and not event.replayed:
            send()

    try:
        return attempt(job, budget, on_run, on_event)
    finally:
        send()
        if lost.is_set():
            raise ResearchError("The worker could not send the run's log to the scheduler")


def _watch(stop: str, budget: Budget, over: threading.Event) -> None:
    """Cancel the budget once the batch is stopped or its driver is gone: Dask itself cannot stop a running task."""
    import distributed

    worker = distributed.get_worker()
    state, stopping = worker.state.tasks[worker.get_current_task()], distributed.Event(stop, distributed.get_client())
    if stopping.is_set():
        raise Cancelled

    def watch() -> None:
        with suppress(OSError, CancelledError, RuntimeError):
            while not over.wait(POLL_SECONDS) and state.state != "cancelled" and not stopping.is_set():
                pass
        budget.cancel()

    threading.Thread(target=watch, daemon=True).start()
