"""Starting, watching and stopping runs."""

from typing import Annotated, Any

from fastapi import APIRouter, Header, HTTPException, Query, UploadFile
from fastapi.responses import StreamingResponse

from open_deep_research.accounts.principal import Right
from open_deep_research.core.errors import SetupError
from open_deep_research.core.events import RunKind
from open_deep_research.research.strategies.table.names import Names, names_from
from open_deep_research.runs.folder import RunFolder
from open_deep_research.server.request_policy import CAPS
from open_deep_research.server.rights import Caller, needs
from open_deep_research.server.service import Folder, OwnFolder, Served, Service
from open_deep_research.server.shapes import Accepted, ResearchRequest, TableRequest, Upload

router = APIRouter(prefix="/api", tags=["Research"], dependencies=[needs(Right.ASK)])
_MESSAGE = {"type": "object", "properties": {name: {"type": "string"} for name in ("id", "event", "data")}}
_EVENTS: dict[int | str, dict[str, Any]] = {
    200: {
        "description": "Server-sent events, until the run stops",
        "content": {"text/event-stream": {"schema": _MESSAGE}},
    }
}


class EventStream(StreamingResponse):
    media_type = "text/event-stream"


@router.post("/research", status_code=202)
def start_run(request: ResearchRequest, service: Served, caller: Caller) -> Accepted:
    """Start a run, or queue it. It goes on whether or not anyone listens."""
    earlier = service.folder(request.follows, caller) if request.follows else None
    if earlier and service.jobs.state_of(earlier)[0] not in ("answered", "partial", "unanswered"):
        raise HTTPException(409, "Only a finished run can be followed up")
    files = [service.uploads.path(each, caller) for each in request.uploads]
    settings = service.policy_for(caller).settings_for(request, files, earlier)
    kind: RunKind = "report" if request.report else "ask"
    return service.start(kind, request.question, settings, caller, pauses_at_plan=request.review_plan)


@router.post("/tables", status_code=202)
def start_table(request: TableRequest, service: Served, caller: Caller) -> Accepted:
    """Start a table, or queue it. It is a run like any other, under `/research/{run_id}`."""
    common = ResearchRequest(question=request.topic, **request.model_dump(include={*CAPS, "effort", "model"}))
    files = [service.uploads.path(each, caller) for each in request.uploads]
    settings = service.policy_for(caller).settings_for(common, files, None)
    rows = Names([], [])
    file = service.uploads.path(request.rows_upload, caller) if request.rows_upload else None
    if request.rows or file:
        try:
            rows = names_from(request.topic, file or [], request.rows)
        except SetupError as error:
            raise SetupError(str(error).replace(str(file), file.name) if file else str(error)) from None
    settings = settings.changed(columns=request.columns, rows=rows.names, pilot=request.pilot)
    return service.start("table", request.topic, settings, caller, rows.notes, rows_file=file)


@router.post("/research/stream", response_class=EventStream, responses=_EVENTS)
def start_and_stream(request: ResearchRequest, service: Served, caller: Caller) -> EventStream:
    """Start a run and answer with its events. Hanging up does not stop it."""
    return _stream(service, service.folder(start_run(request, service, caller).run_id, caller), 0)


@router.get("/research/{run_id}/stream", response_class=EventStream, responses=_EVENTS)
async def stream_events(
    folder: Folder,
    service: Served,
    after: Annotated[int, Query(ge=0)] = 0,
    last_event_id: Annotated[int, Header(ge=0)] = 0,
) -> EventStream:
    """Stream the events so far, then each new one as it happens."""
    return _stream(service, folder, max(after, last_event_id))


@router.post("/research/{run_id}/cancel", status_code=202)
def cancel_run(folder: OwnFolder, service: Served) -> Accepted:
    """Interrupt a run. It can be resumed."""
    if not service.jobs.cancel(folder.id):
        elsewhere = service.jobs.state_of(folder)[0] == "running"
        raise HTTPException(409, "Another process has this run: stop it there" if elsewhere else "The run has stopped")
    return service.accepted(folder.id)


@router.post("/uploads", status_code=201)
def upload_file(file: UploadFile, service: Served, caller: Caller) -> Upload:
    """Keep a file, for the `uploads` of a question."""
    return service.uploads.keep(file.filename or "", file.file, file.size or 0, caller)


def _stream(service: Service, folder: RunFolder, after: int) -> EventStream:
    return EventStream(service.feeds.stream(folder, after), headers={"X-Run-Id": folder.id, "X-Accel-Buffering": "no"})
