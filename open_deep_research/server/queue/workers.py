"""Gives a server's runs to the Dask cluster that batches use."""

import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from open_deep_research.core.budget import Budget
from open_deep_research.core.errors import SetupError
from open_deep_research.core.events import ModelCalled, Observed, Remarked
from open_deep_research.core.result import Result
from open_deep_research.core.settings import Settings
from open_deep_research.core.tab import Spend
from open_deep_research.evals.cluster import Cluster, ClusterLostError, task_name
from open_deep_research.evals.cluster_worker import Attachment, WorkerTask
from open_deep_research.evals.transfer import RunUpdate, Sender, receive
from open_deep_research.research.ask import registry_for
from open_deep_research.research.run import uses_library
from open_deep_research.runs.folder import RunFolder
from open_deep_research.runs.log import EventLog, event_in, read_events
from open_deep_research.server.queue.errand import ServerErrand
from open_deep_research.server.queue.job import Job

_RECONNECT_SECONDS = 2


class Workers:
    def __init__(self, address: str, server_settings: Settings) -> None:
        self._address, self._server_settings = address, server_settings
        self._cluster: Cluster | None = None
        self._is_file = Path(address).is_file()
        self._stack, self._connecting = ExitStack(), threading.Lock()

    def connect(self) -> Cluster:
        """Return the cluster, or raise SetupError if its scheduler does not answer."""
        with self._connecting:
            if not (self._cluster and self._cluster.is_connected):
                self._stack.close()
                if self._is_file and not Path(self._address).is_file():
                    raise SetupError(f"The scheduler's file {self._address} is gone")
                self._cluster = self._stack.enter_context(Cluster(self._address))
            return self._cluster

    def close(self) -> None:
        self._stack.close()

    def can_take(self, folder: RunFolder, settings: Settings) -> bool:
        """Return False for a run that needs what only the server has: a library, a group's keys or MCP servers."""
        if settings.mcp_servers or settings.credentials is not self._server_settings.credentials:
            return False
        return not uses_library(registry_for(settings, None), folder.started().kind)

    def attempt(self, job: Job, settings: Settings, limit: Spend, record: Callable[[Spend], None]) -> Result | None:
        """Go on with a run on a worker. Return None if the worker or the scheduler was lost."""
        folder = job.folder
        with ExitStack() as stack:
            # So that the run shows as going on.
            stack.callback(folder.lock().release)
            new_remarks = _relay_remarks(job)
            stack.callback(job.steering.disconnect)
            cluster = self._wait_for_scheduler(job.budget)
            earlier = RunFolder.with_id(settings.storage, folder.started().follows or "")
            errand = ServerErrand(
                Sender(folder).next_update(),
                Sender(earlier).next_update() if earlier else None,
                _attachments(folder, settings),
                settings.model_dump(mode="json"),
                job.steering.plan,
                "" if settings.storage == self._server_settings.storage else job.group_id,
                limit,
            )
            task = WorkerTask(task_name(), errand, is_live=True)
            try:
                outcome = cluster.deliver(task, job.budget, lambda update: _keep(update, job), record, new_remarks)
            except ClusterLostError:
                return None
        return outcome.unwrap() if outcome else None

    def _wait_for_scheduler(self, budget: Budget) -> Cluster:
        while True:
            with suppress(SetupError):
                return self.connect()
            budget.sleep(_RECONNECT_SECONDS)


def _keep(update: RunUpdate, job: Job) -> None:
    receive(update, job.folder)
    for event in filter(None, map(event_in, update.lines.splitlines())):
        if isinstance(event, ModelCalled):
            job.budget.charge(event.usage)
        job.on_event(event)


def _relay_remarks(job: Job) -> Callable[[], list[str]]:
    """Take the user's remarks here, since only the worker may write to the log. Give those that it has not had."""
    logged = [event.text for event in read_events(job.folder.events) if isinstance(event, Remarked)]
    relay, sent = EventLog(), len(logged)
    # The last worker may have died before it logged some.
    relay.remarks = job.remarks = logged + job.remarks[sent:]
    job.steering.connect(relay)

    def new_remarks() -> list[str]:
        nonlocal sent
        new = relay.remarks[sent:]
        sent += len(new)
        return new

    return new_remarks


def _attachments(folder: RunFolder, settings: Settings) -> list[Attachment]:
    """Read the files that the run has not kept yet. An upload that it has kept may be gone by now."""
    records = (event for event in read_events(folder.events) if isinstance(event, Observed) and event.kind == "attach")
    kept = len(list(records))
    try:
        return [(path.name, path.read_bytes() if n >= kept else b"") for n, path in enumerate(settings.files)]
    except OSError as error:
        raise SetupError(f"An attachment can no longer be read ({error.strerror}): ask anew") from None
