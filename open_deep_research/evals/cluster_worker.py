"""What a Dask worker does with a task."""

import math
import tempfile
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from open_deep_research.core.budget import Allowance, Budget
from open_deep_research.core.errors import Cancelled, CredentialsError, Paused, ResearchError, SetupError
from open_deep_research.core.result import Result
from open_deep_research.core.secrets import redact
from open_deep_research.core.settings import Settings, load_settings
from open_deep_research.core.tab import Tab
from open_deep_research.evals.attempt import Job, attempt, folder_of
from open_deep_research.evals.cluster_link import Channels, Link
from open_deep_research.evals.transfer import RunUpdate, receive

Attachment = tuple[str, bytes]
_POLL_SECONDS, _LIVE_POLL_SECONDS = 0.5, 0.1


class Errand(Protocol):
    def execute(self, scratch: Path, budget: Budget, link: Link) -> Result: ...


class WorkerTask:
    """No tuple or dataclass, since Dask searches those for the keys of other tasks."""

    def __init__(self, name: str, errand: Errand, dollars: float = math.inf, *, is_live: bool = False) -> None:
        self.name, self.errand = name, errand
        self.dollars = dollars
        """The task's allowance."""
        self.is_live = is_live
        """Whether someone watches the run's events."""
        self.poll_seconds = _LIVE_POLL_SECONDS if is_live else _POLL_SECONDS


class WorkerResult(NamedTuple):
    result: Result | None
    """None if there was an error, the task was stopped or the allowance ran out."""
    error: BaseException | None = None
    billed: float = 0.0
    has_run_out: bool = False

    def unwrap(self) -> Result:
        if self.result is None:
            raise self.error or Cancelled
        return self.result


@dataclass(frozen=True)
class BatchErrand:
    question: str
    files: list[Attachment]
    settings: dict[str, Any]
    so_far: RunUpdate | None
    """A run to go on with."""

    def execute(self, scratch: Path, budget: Budget, link: Link) -> Result:
        settings = Settings.from_stored(self.settings, load_settings(), output_dir=scratch)
        if self.so_far:
            receive(self.so_far, folder := folder_of(settings, self.so_far.run_id))
            link.follow(folder, is_known=True)
        job = Job(self.question, unpack(self.files, scratch), settings, self.so_far.run_id if self.so_far else "")
        return attempt(job, budget, lambda run_id: link.follow(folder_of(settings, run_id)), link.on_event)


def unpack(files: Sequence[Attachment], scratch: Path) -> tuple[Path, ...]:
    paths = tuple(scratch / str(n) / Path(name).name for n, (name, _) in enumerate(files))
    for path, (_, content) in zip(paths, files, strict=True):
        path.parent.mkdir()
        path.write_bytes(content)
    return paths


def work(task: WorkerTask) -> WorkerResult | None:
    """Run a task. Return None if a worker died with it: the driver has more of the run, and sends it anew."""
    import distributed

    allowance = Allowance(task.dollars)
    with closing(Channels(task.name, distributed.get_client())) as channels:
        if channels.taken.is_set():
            return None
        channels.taken.set()
        outcome = _work(task, channels, Budget(allowance=allowance, tab=Tab()))
    return outcome._replace(billed=allowance.billed, has_run_out=allowance.has_run_out)


def _work(task: WorkerTask, channels: Channels, budget: Budget) -> WorkerResult:
    import distributed

    worker = distributed.get_worker()
    state = worker.state.tasks[worker.get_current_task()]
    try:
        with (
            tempfile.TemporaryDirectory(prefix="odr-", ignore_cleanup_errors=True) as scratch,
            closing(Link(channels, budget, task.poll_seconds, task.is_live)) as link,
        ):
            link.watch(lambda: state.state != "cancelled")
            return WorkerResult(task.errand.execute(Path(scratch), budget, link))
    except Paused:
        return WorkerResult(None, Paused())
    except Cancelled:
        return WorkerResult(None)
    except SetupError as failure:
        kind = CredentialsError if isinstance(failure, CredentialsError) else SetupError
        return WorkerResult(None, kind(redact(str(failure))))
    except Exception as failure:
        return WorkerResult(None, ResearchError(redact(f"{type(failure).__name__}: {failure}")))
