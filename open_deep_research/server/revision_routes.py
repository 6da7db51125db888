"""Revising a report, and finding its other versions."""

from fastapi import APIRouter, HTTPException
from pydantic import BaseModel, ConfigDict, Field

from open_deep_research.accounts.principal import Right
from open_deep_research.core.settings import Effort
from open_deep_research.research.revise import revising
from open_deep_research.research.strategies.report.revision.earlier import report_in
from open_deep_research.runs.versions import revisions_of
from open_deep_research.server.rights import Caller, needs
from open_deep_research.server.service import Folder, Served
from open_deep_research.server.shapes import Accepted, Caps, ResearchRequest

router = APIRouter(prefix="/api", tags=["Revisions"], dependencies=[needs(Right.ASK)])


class RevisionRequest(Caps):
    model_config = ConfigDict(extra="forbid", json_schema_extra={"examples": [{"instruction": "Add the costs."}]})

    instruction: str = Field(min_length=1, max_length=20_000)
    effort: Effort | None = None
    model: str | None = Field(None, max_length=200, description="One of those that /api/config lists")


class LaterVersion(BaseModel):
    run_id: str
    version: int
    instruction: str


class Versions(BaseModel):
    earlier: str | None = Field(description="The run that this one revises, unless it has been deleted")
    later: list[LaterVersion]


@router.post("/research/{run_id}/revise", status_code=202)
def revise_report(folder: Folder, request: RevisionRequest, service: Served, caller: Caller) -> Accepted:
    """Start a run that makes the next version of a report. This run is not changed."""
    if not report_in(folder):
        raise HTTPException(409, "Only a finished report can be revised")
    choices = ResearchRequest(question=request.instruction, **request.model_dump(exclude={"instruction"}))
    settings = revising(folder, request.instruction, service.policy_for(caller).settings_for(choices, [], folder))
    return service.start("report", request.instruction, settings, caller)


@router.get("/research/{run_id}/versions")
def list_versions(folder: Folder, service: Served, caller: Caller) -> Versions:
    """Return the version that a report revises, and the finished revisions of it."""
    storage, result = service.settings.storage, folder.load_result()
    earlier = service.find(result.revision.of, caller) if result and result.revision else None
    later = [
        LaterVersion(run_id=each.run_id, version=each.revision.version, instruction=each.question)
        for each in revisions_of(storage, folder.id)
        if each.revision and service.authors.may_see(caller, each.run_id)
    ]
    return Versions(earlier=earlier.id if earlier else None, later=later)
