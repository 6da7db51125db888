"""Carries attempts to the workers of a Dask cluster. Files travel with them, so no disk is shared; keys do not."""

import io
import tempfile
import threading
import uuid
import zipfile
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

from open_deep_research.core.budget import Budget
from open_deep_research.core.errors import Cancelled, CredentialsError, MissingExtraError, ResearchError, SetupError
from open_deep_research.core.result import Result
from open_deep_research.core.secrets import redact
from open_deep_research.core.settings import Settings
from open_deep_research.evals.attempt import Job, attempt, folder_of
from open_deep_research.runs.folder import RunFolder
from open_deep_research.runs.log import Listener

_CONNECT_SECONDS = 10
_POLL_SECONDS = 0.5


class ClusterLostError(ResearchError):
    """The scheduler went away."""


class _Parcel(NamedTuple):
    question: str
    files: list[tuple[str, bytes]]
    settings: dict[str, Any]
    run_id: str
    run: bytes
    """The folder of `run_id`, zipped."""
    stop: str
    """The name of the Dask event that stops the batch."""


class _Receipt(NamedTuple):
    runs: dict[str, bytes]
    result: Result | None
    """None if there was an error, or the batch was stopped."""
    error: Exception | None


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
        """The run's log comes back when the run ends or is stopped, so `on_event` is never called."""
        from distributed import KilledWorker

        parcel = _Parcel(
            job.question,
            [(path.name, path.read_bytes()) for path in job.files],
            job.settings.model_dump(mode="json", exclude={"files", "output_dir", "home"}),
            job.run_id,
            _packed(folder_of(job.settings, job.run_id)) if job.run_id else b"",
            self._stop,
        )
        try:
            receipt = self._deliver(parcel, within)
        except KilledWorker:
            raise ResearchError("Each worker that took this task died") from None
        except (CancelledError, OSError, RuntimeError) as error:
            within.check_cancelled()
            raise ClusterLostError(f"The scheduler at {self._address} was lost ({error})") from None
        for run_id, packed in receipt.runs.items():
            _unpack(packed, folder_of(job.settings, run_id))
            if run_id != job.run_id:
                on_run(run_id)
        if receipt.result is None:
            raise receipt.error or Cancelled
        return receipt.result

    def _deliver(self, parcel: _Parcel, within: Budget) -> _Receipt:
        if self._client.status != "running":
            raise ConnectionError("the connection is closed")
        # Wrapped, because Dask searches a tuple's items for the keys of other tasks.
        future = self._client.submit(_work, _Sealed(parcel), key=f"odr-{uuid.uuid4().hex}")
        done = threading.Event()
        future.add_done_callback(lambda _: done.set())
        try:
            while not done.wait(0.1) and not future.done():
                within.check_cancelled()
        except Cancelled:
            # The worker still sends its log, from which the task can go on.
            self._stopping.set()
        try:
            receipt: _Receipt = future.result()
            return receipt
        finally:
            future.release()


class _Sealed:
    def __init__(self, parcel: _Parcel) -> None:
        self.parcel = parcel


def _work(sealed: _Sealed) -> _Receipt:
    """Runs on a worker, in a folder that is gone afterwards."""
    parcel, budget, over = sealed.parcel, Budget(), threading.Event()
    run_ids = [parcel.run_id] if parcel.run_id else []
    result: Result | None = None
    error: ResearchError | None = None
    with tempfile.TemporaryDirectory(prefix="odr-", ignore_cleanup_errors=True) as scratch:
        settings = Settings.from_stored(parcel.settings, output_dir=scratch)
        files = tuple(Path(scratch, str(n), Path(name).name) for n, (name, _) in enumerate(parcel.files))
        for path, (_, content) in zip(files, parcel.files, strict=True):
            path.parent.mkdir()
            path.write_bytes(content)
        if parcel.run_id:
            _unpack(parcel.run, folder_of(settings, parcel.run_id))
        try:
            _watch(parcel.stop, budget, over)
            result = attempt(
                Job(parcel.question, files, settings, parcel.run_id), budget, run_ids.append, lambda _: None
            )
        except Cancelled:
            pass
        except SetupError as failure:
            kind = CredentialsError if isinstance(failure, CredentialsError) else SetupError
            error = kind(redact(str(failure)))
        except Exception as failure:
            error = ResearchError(redact(f"{type(failure).__name__}: {failure}"))
        finally:
            over.set()
        return _Receipt({run_id: _packed(folder_of(settings, run_id)) for run_id in run_ids}, result, error)


def _watch(stop: str, budget: Budget, over: threading.Event) -> None:
    """Cancels the budget once the batch is stopped or its driver is gone: Dask itself cannot stop a running task."""
    import distributed

    worker = distributed.get_worker()
    state, stopping = worker.state.tasks[worker.get_current_task()], distributed.Event(stop, distributed.get_client())
    if stopping.is_set():
        raise Cancelled

    def watch() -> None:
        with suppress(OSError, CancelledError, RuntimeError):
            while not over.wait(_POLL_SECONDS) and state.state != "cancelled" and not stopping.is_set():
                pass
        budget.cancel()

    threading.Thread(target=watch, daemon=True).start()


def _packed(folder: RunFolder) -> bytes:
    """Without the work folder, which a resume makes again and where code may have left links to anything."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for pattern in ("events.jsonl", "result.json", "sources/*", "files/*"):
            for path in folder.path.glob(pattern):
                archive.write(path, path.relative_to(folder.path))
    return packed.getvalue()


def _unpack(packed: bytes, folder: RunFolder) -> None:
    folder.work.mkdir(parents=True, exist_ok=True)
    (folder.path / "result.json").unlink(missing_ok=True)
    with zipfile.ZipFile(io.BytesIO(packed)) as archive, tempfile.TemporaryDirectory(dir=folder.work) as draft:
        # File by file, each whole, and the log after what it refers to.
        for name in sorted(archive.namelist(), key=lambda name: ("/" not in name, name)):
            extracted = Path(archive.extract(name, draft))
            target = folder.path / extracted.relative_to(draft)
            target.parent.mkdir(exist_ok=True)
            extracted.replace(target)
