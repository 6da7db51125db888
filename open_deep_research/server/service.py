"""The parts that the routes share. A route reaches runs, uploads and notes only through its caller's group."""

import threading
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Annotated

from fastapi import Depends, HTTPException, Request

from open_deep_research.accounts.accounts import Accounts
from open_deep_research.accounts.authors import Authors
from open_deep_research.accounts.errors import ForbiddenError, NotFoundError
from open_deep_research.accounts.oidc import ISSUER_VARIABLE
from open_deep_research.accounts.principal import DEFAULT_GROUP, Principal, Right
from open_deep_research.accounts.workspace import Workspace
from open_deep_research.core.events import RunKind
from open_deep_research.core.lazy import lazy_property
from open_deep_research.core.settings import Settings
from open_deep_research.library.store import NoteStore
from open_deep_research.runs.folder import RunFolder
from open_deep_research.server.feeds import Feeds
from open_deep_research.server.history_index import HistoryIndex
from open_deep_research.server.jobs import GroupJobs
from open_deep_research.server.private_folders import exposing
from open_deep_research.server.queue import limits
from open_deep_research.server.queue.job_queue import JobQueue
from open_deep_research.server.queue.orders import NewRun
from open_deep_research.server.request_policy import RequestPolicy
from open_deep_research.server.rights import Caller
from open_deep_research.server.scratch_database import open_or_copy
from open_deep_research.server.shapes import Accepted, NewCaps
from open_deep_research.server.uploads import Uploads

NO_SUCH_RUN = "There is no run with this id"


class Service:
    """One group's part of the server, under one policy.

    Args:
        services: The whole server.
        workspace: The group's folders and policy.
        withheld: Those of its documents that it may not search.
        before: The group's service under its last policy, whose open streams and caches go on.
    """

    def __init__(
        self, services: "Services", workspace: Workspace, withheld: list[Path], before: "Service | None"
    ) -> None:
        self.workspace, self.withheld, settings = workspace, withheld, workspace.settings
        if withheld:
            settings = settings.changed(docs=[], web=settings.uses_web)
        self.settings = settings
        self.jobs = GroupJobs(services.jobs, workspace.group.id)
        self.audit = services.accounts.audit
        self.authors = Authors(services.database, workspace.group.id)
        self.feeds: Feeds = before.feeds if before else Feeds(self.jobs)
        self.history: HistoryIndex = before.history if before else HistoryIndex(settings.storage, self.jobs)
        self.uploads: Uploads = before.uploads if before else Uploads(settings.storage.uploads)
        self.policy = RequestPolicy(settings, workspace.models, workspace.efforts, withheld)
        """What the group is offered. A run's settings come from `policy_for`."""

    @lazy_property
    def library(self) -> NoteStore:
        return NoteStore(settings=self.settings)

    def policy_for(self, caller: Principal) -> RequestPolicy:
        """Return what a member may choose. The library holds the work of others, so not everyone's runs use it."""
        workspace, terms = self.workspace, self.jobs.terms(caller)
        efforts = [effort for effort in workspace.efforts if terms.efforts is None or effort in terms.efforts]
        uses_library = caller.may(Right.SEE_ALL) and caller.may(Right.EDIT_LIBRARY)
        return RequestPolicy(
            limits.within(terms, self.settings), workspace.models, efforts, self.withheld, uses_library
        )

    def find(self, run_id: str, caller: Principal) -> RunFolder | None:
        """Return a run, unless it is missing or the caller may not see it."""
        folder = RunFolder.with_id(self.settings.storage, run_id)
        return folder if folder and self.authors.may_see(caller, run_id) else None

    def folder(self, run_id: str, caller: Principal) -> RunFolder:
        folder = self.find(run_id, caller)
        if folder is None:
            raise HTTPException(404, NO_SUCH_RUN)
        # Refuses a log that a newer release wrote.
        folder.started()
        return folder

    def run_ids(self, caller: Principal) -> list[str]:
        """List the runs that the caller may see, the newest first."""
        return self.authors.visible(caller, self.history.ids())

    def check_may_change(self, run_id: str, caller: Principal) -> None:
        if not self.authors.may_change(caller, run_id):
            raise HTTPException(403, "Only the person who started this run, or an owner of the group, can do this")

    def start(
        self,
        kind: RunKind,
        question: str,
        settings: Settings,
        by: Principal,
        notes: Sequence[str] = (),
        pauses_at_plan: bool = False,
        rows_file: Path | None = None,
    ) -> Accepted:
        """Queue a run that takes remarks."""
        order = NewRun(kind, question, settings, notes, pauses_at_plan, rows_file)
        return self.accepted(self.jobs.submit(by, order, on_logged=partial(self.authors.record, by=by)))

    def accepted(self, run_id: str) -> Accepted:
        return Accepted(run_id=run_id, state=self.jobs.state_of(RunFolder(self.settings.storage.runs / run_id))[0])


class Services:
    """The whole server: its accounts, its queue, and a service for each group that has been used."""

    def __init__(
        self,
        settings: Settings,
        models: Sequence[str],
        concurrency: int,
        token: str | None,
        scheduler: str | None = None,
    ) -> None:
        self.settings, self.models, self.token = settings, models, token
        self.database = open_or_copy(settings)
        self.accounts = Accounts(self.database, token)
        self.jobs = JobQueue(self.accounts, settings, concurrency, self._settings_to_go_on_with, scheduler)
        self._services: dict[str, Service] = {}
        self._lock = threading.Lock()

    @property
    def default(self) -> Service:
        return self.service_for(DEFAULT_GROUP)

    @property
    def listeners(self) -> int:
        return sum(service.feeds.listeners for service in list(self._services.values()))

    def needs_sign_in(self) -> bool:
        return bool(self.token or self.settings.credentials.get(ISSUER_VARIABLE)) or self.accounts.has_users()

    def service_for(self, group_id: str) -> Service:
        """Return a group's service under its present policy, or raise NotFoundError. This checks no rights."""
        workspace = self.accounts.workspace_for(group_id, self.settings, self.models)
        docs = workspace.settings.docs
        # A single user may well search a folder that their own runs are in.
        withheld = exposing(docs, self.settings.storage) if docs and self.accounts.has_users() else []
        with self._lock:
            service = self._services.get(group_id)
            if service is None or (service.workspace, service.withheld) != (workspace, withheld):
                service = self._services[group_id] = Service(self, workspace, withheld, service)
            return service

    def close(self) -> None:
        """End every group's streams. Call it in the event loop's thread."""
        for service in list(self._services.values()):
            service.feeds.close()

    def _settings_to_go_on_with(self, user_id: str | None, group_id: str, folder: RunFolder) -> Settings:
        try:
            caller = self.accounts.acting(user_id, group_id)
        except NotFoundError:
            raise ForbiddenError("The person who asked for this run is no longer in the group") from None
        return self.service_for(group_id).policy_for(caller).settings_to_resume(folder, NewCaps())


async def _organisation(request: Request) -> Services:
    services: Services = request.app.state.organisation
    return services


Organisation = Annotated[Services, Depends(_organisation)]


def _service(caller: Caller, services: Organisation) -> Service:
    return services.service_for(caller.group_id)


Served = Annotated[Service, Depends(_service)]


def _folder(run_id: str, service: Served, caller: Caller) -> RunFolder:
    return service.folder(run_id, caller)


Folder = Annotated[RunFolder, Depends(_folder)]
"""The run in the path, if the caller may see it."""


def _own_folder(folder: Folder, service: Served, caller: Caller) -> RunFolder:
    service.check_may_change(folder.id, caller)
    return folder


OwnFolder = Annotated[RunFolder, Depends(_own_folder)]
"""The same, if they may also change it."""
