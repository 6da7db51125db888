"""What runs have found: results, sources and exports."""

from datetime import UTC, datetime
from pathlib import PurePath
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query, Response

from open_deep_research.accounts.principal import Right
from open_deep_research.core.addresses import host_of
from open_deep_research.core.errors import Limit, SetupError
from open_deep_research.core.events import Failed, RunResumed, RunStarted
from open_deep_research.core.result import Result
from open_deep_research.core.secrets import redact
from open_deep_research.core.settings import EMBEDDED
from open_deep_research.exports.grid import claims_on
from open_deep_research.exports.html import body_html
from open_deep_research.runs.folder import RunFolder
from open_deep_research.runs.log import read_events
from open_deep_research.runs.steering import proposed_plan
from open_deep_research.search.quality import source_quality
from open_deep_research.server.downloads import ANY_FORMAT, Format, download
from open_deep_research.server.request_policy import CAPS
from open_deep_research.server.rights import Caller, needs
from open_deep_research.server.service import Folder, Served
from open_deep_research.server.shapes import PUBLISHABLE, RunView, SourceView

router = APIRouter(prefix="/api", tags=["Runs"], dependencies=[needs(Right.ASK)])
_LONGEST_PART = 20_000
_CAP_OF: dict[Limit | None, str] = {"cost": "max_cost", "token": "max_tokens", "time": "max_time"}
Offset = Annotated[int, Query(ge=0)]


@router.get("/research/{run_id}")
def get_run(folder: Folder, service: Served, caller: Caller) -> RunView:
    """Return a run's state, and its result once it has one."""
    (state, result), started, settings = service.jobs.state_of(folder), folder.started(), folder.settings()
    named = settings.get("model_id") or settings.get("manager_model")
    error = service.jobs.errors.get(folder.id) or (result.error if result else None)
    can_change = service.authors.may_change(caller, folder.id)
    return RunView(
        run_id=folder.id,
        state=state,
        kind=started.kind,
        question=started.question,
        started=_when(started),
        effort=settings.get("effort"),
        model=named or ("a program's own" if started.own_model else EMBEDDED),
        follows=started.follows,
        files=[PurePath(path).name for path in settings.get("files", ())],
        limits={name: settings.get(name) for name in CAPS},
        author=service.authors.names([folder.id]).get(folder.id),
        can_change=can_change,
        can_publish=caller.may(Right.PUBLISH) and state in PUBLISHABLE,
        can_cancel=can_change and folder.id in service.jobs,
        can_resume=can_change and service.policy.can_resume(started, state, result),
        can_remark=can_change and service.jobs.steering_of(folder.id) is not None and (named or EMBEDDED) != EMBEDDED,
        can_repeat=service.policy.can_repeat(started),
        limit_reached=_limit_reached(folder, settings) if result and result.stopped_by == "limit" else None,
        missing_documents=service.policy.documents_missing_for(folder),
        plan=proposed_plan(folder) if state == "waiting" else None,
        error=error if state in ("interrupted", "failed") else None,
        result=result,
        html=body_html(result) if result and state != "failed" else None,
    )


@router.get("/research/{run_id}/citations/{number}")
def get_citation(folder: Folder, number: int) -> SourceView:
    """Return the stored source around a citation, with the verdicts on the claims that rest on it."""
    result = _result(folder)
    if not 1 <= number <= len(result.citations):
        raise HTTPException(404, "The result has no citation with this number")
    citation = result.citations[number - 1]
    claims = [claim for claim in result.claims if number in claim.citations] + claims_on(result, number)
    view = get_source(folder, citation.source_id, citation.start, citation.end)
    return view.model_copy(update={"claims": claims, "locator": citation.locator, "inputs": citation.inputs})


@router.get("/research/{run_id}/sources/{source_id}")
def get_source(folder: Folder, source_id: str, start: Offset = 0, end: Offset = 0) -> SourceView:
    """Return a stored source, split around a span. Offsets count code points, as in a citation."""
    missing = HTTPException(404, "The run has stored no source with this id")
    if not source_id.isalnum():
        raise missing
    try:
        source = folder.load_source(source_id)
    except SetupError:
        raise missing from None
    start = min(start, len(source.text))
    end = min(max(start, end), len(source.text), start + _LONGEST_PART)
    locator = source.locate(start, end) if end > start else ""
    # Before it is split, or a secret could be had in two halves.
    if (text := redact(source.text)) != source.text:
        start, end = (min(len(redact(source.text[:offset])), len(text)) for offset in (start, end))
    first, last = max(0, start - _LONGEST_PART), min(len(text), end + _LONGEST_PART)
    return SourceView(
        source_id=source_id,
        url=source.url,
        title=source.title,
        host=host_of(source.url),
        quality=source_quality(source.url),
        retrieved_at=source.retrieved_at,
        archived_at=source.archived_at or None,
        locator=locator,
        before=text[first:start],
        quote=text[start:end],
        after=text[end:last],
        omitted_before=first,
        omitted_after=len(text) - last,
    )


@router.get("/research/{run_id}/export", response_class=Response, responses=ANY_FORMAT)
def export_result(folder: Folder, format: Format = "md") -> Response:
    """Return the result as a file, named by its title."""
    return download(_result(folder), format, folder.id)


def _limit_reached(folder: RunFolder, settings: dict[str, Any]) -> str | None:
    """Return the name of the last cap that stopped some work and has not been raised since. Steps have no cap."""
    caps, reached = folder.started().settings, None
    for event in read_events(folder.events):
        if isinstance(event, RunResumed):
            caps = event.settings
        elif isinstance(event, Failed) and (name := _CAP_OF.get(event.limit)) and caps.get(name) == settings.get(name):
            reached = name
    return reached if reached and settings.get(reached) else None


def _result(folder: RunFolder) -> Result:
    if result := folder.load_result():
        return result
    raise HTTPException(409, "The run has no result yet")


def _when(started: RunStarted) -> str:
    return datetime.fromtimestamp(started.time, UTC).isoformat(timespec="seconds")
