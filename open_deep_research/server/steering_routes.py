"""What a user can do about a run: remark on it, approve its plan, resume it or ask it again."""

from pathlib import Path
from typing import Any

from fastapi import APIRouter, HTTPException
from starlette.concurrency import run_in_threadpool

from open_deep_research.accounts.principal import Principal, Right
from open_deep_research.core.events import Observed
from open_deep_research.core.settings import Settings
from open_deep_research.runs.folder import RunFolder
from open_deep_research.runs.log import read_events
from open_deep_research.runs.steering import proposed_plan
from open_deep_research.server.queue.orders import Resumption
from open_deep_research.server.request_policy import CAPS
from open_deep_research.server.rights import Caller, needs
from open_deep_research.server.service import Folder, OwnFolder, Served, Service
from open_deep_research.server.shapes import Accepted, NewCaps, Plan, RemarkRequest

router = APIRouter(prefix="/api", tags=["Research"], dependencies=[needs(Right.ASK)])


@router.post("/research/{run_id}/remarks", status_code=202)
def send_remark(folder: OwnFolder, request: RemarkRequest, service: Served) -> Accepted:
    """Add a remark to a running run. Each agent reads it before its next step, and so does the writer."""
    steering = service.jobs.steering_of(folder.id)
    if not (steering and steering.remark(request.text)):
        raise HTTPException(409, "This run takes no remarks now: ask a follow-up when it has ended")
    return service.accepted(folder.id)


@router.post("/research/{run_id}/plan", status_code=202)
async def approve_plan(folder: OwnFolder, service: Served, caller: Caller, plan: Plan | None = None) -> Accepted:
    """Research a waiting report by the plan in the body or, with no body, by the plan that it proposed."""
    if not (proposed := await run_in_threadpool(proposed_plan, folder)):
        raise HTTPException(409, "This run has no plan that awaits approval")
    return await _go_on(service, caller, folder, NewCaps(), plan.model_dump() if plan else proposed)


@router.post("/research/{run_id}/resume", status_code=202)
async def resume_run(folder: OwnFolder, service: Served, caller: Caller, caps: NewCaps | None = None) -> Accepted:
    """Resume an interrupted or failed run, a table that has rows left, or a run whose limit the body raises."""
    return await _go_on(service, caller, folder, caps or NewCaps())


@router.post("/research/{run_id}/again", status_code=202)
def ask_again(folder: Folder, service: Served, caller: Caller, caps: NewCaps | None = None) -> Accepted:
    """Start a new run with the same question, files and options. This run is not changed."""
    started = folder.started()
    if not service.policy.can_repeat(started):
        raise HTTPException(409, "This run can only be repeated by the command or program that started it")
    files = _attachments(service, caller, folder)
    settings = service.policy_for(caller).settings_to_repeat(folder, caps or NewCaps(), files)
    return service.start(started.kind, started.question, settings, caller, pauses_at_plan=started.pauses_at_plan)


async def _go_on(
    service: Service, caller: Principal, folder: RunFolder, caps: NewCaps, plan: dict[str, Any] | None = None
) -> Accepted:
    def checked_settings() -> Settings:
        (state, result), before = service.jobs.state_of(folder), folder.settings()
        raises_a_cap = any(before.get(name) and (getattr(caps, name) or 0) > before[name] for name in CAPS)
        if plan:
            may_go_on = state == "waiting"
        else:
            may_go_on = service.policy.can_resume(folder.started(), state, result, raises_a_cap)
        if not may_go_on:
            why = "Approve its plan instead" if state == "waiting" else "It cannot be resumed from here"
            raise HTTPException(409, f"This run is {state}. {why}")
        return service.policy_for(caller).settings_to_resume(folder, caps)

    await run_in_threadpool(service.jobs.submit, caller, Resumption(folder, checked_settings, plan))
    service.feeds.forget(folder.id)
    return await run_in_threadpool(service.accepted, folder.id)


def _attachments(service: Service, caller: Principal, folder: RunFolder) -> list[Path]:
    """Return uploads of the files that a run was given. A path outside the uploads is never read again."""
    records = (event for event in read_events(folder.events) if isinstance(event, Observed) and event.kind == "attach")
    kept = {origin: folder.kept_file(name) for name, _, origin in (record.value for record in records)}
    paths = []
    for path in map(Path, folder.settings().get("files", ())):
        if path.resolve().is_relative_to(service.settings.storage.uploads.resolve()) and path.is_file():
            paths.append(path)
        elif (copy := kept.get(path.as_uri())) and copy.is_file():
            with copy.open("rb") as file:
                upload = service.uploads.keep(path.name, file, copy.stat().st_size, caller)
            paths.append(service.uploads.path(upload.upload_id, caller))
        else:
            raise HTTPException(409, f"The run has kept no copy of {path.name}: ask anew, and attach it")
    return paths
