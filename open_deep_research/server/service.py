"""The parts that the routes share."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Annotated

from fastapi import Depends, HTTPException, Request

from open_deep_research.core.events import RunKind
from open_deep_research.core.settings import Settings
from open_deep_research.library.store import NoteStore
from open_deep_research.research.ask import queue_run
from open_deep_research.runs.folder import RunFolder
from open_deep_research.runs.steering import Steering
from open_deep_research.server.feeds import Feeds
from open_deep_research.server.history_index import HistoryIndex
from open_deep_research.server.jobs import Jobs
from open_deep_research.server.request_policy import RequestPolicy
from open_deep_research.server.shapes import Accepted
from open_deep_research.server.uploads import Uploads


class Service:
    def __init__(self, settings: Settings, models: Sequence[str], concurrency: int, token: str | None) -> None:
        self.settings, self.token = settings, token
        self.policy = RequestPolicy(settings, models)
        self.jobs = Jobs(concurrency)
        self.feeds = Feeds(self.jobs)
        self.history = HistoryIndex(settings.storage, self.jobs)
        self.uploads = Uploads(settings.storage.uploads)
        self.library = NoteStore(settings=settings)

    def folder(self, run_id: str) -> RunFolder:
        folder = RunFolder.with_id(self.settings.storage, run_id)
        if folder is None:
            raise HTTPException(404, "There is no run with this id")
        # Refuses a log that a newer release wrote.
        folder.started()
        return folder

    def start(
        self,
        kind: RunKind,
        question: str,
        settings: Settings,
        notes: Sequence[str] = (),
        pauses_at_plan: bool = False,
        rows_file: Path | None = None,
    ) -> Accepted:
        """Queue a run that takes remarks."""
        steering = Steering()
        prepare = partial(
            queue_run,
            kind,
            question,
            settings,
            notes=notes,
            steering=steering,
            pauses_at_plan=pauses_at_plan,
            rows_file=str(rows_file) if rows_file else None,
        )
        return self.accepted(self.jobs.submit(prepare, steering))

    def accepted(self, run_id: str) -> Accepted:
        return Accepted(run_id=run_id, state=self.jobs.state_of(self.folder(run_id))[0])


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


Served = Annotated[Service, Depends(_service)]


def _folder(run_id: str, service: Served) -> RunFolder:
    return service.folder(run_id)


Folder = Annotated[RunFolder, Depends(_folder)]
