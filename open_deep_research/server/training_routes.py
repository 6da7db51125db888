"""A group's runs as rows for fine-tuning."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import StreamingResponse

from open_deep_research.accounts.principal import Right
from open_deep_research.core.errors import SetupError
from open_deep_research.core.text import count
from open_deep_research.runs.folder import RunFolder
from open_deep_research.runs.log import read_events
from open_deep_research.runs.trajectories import trajectories
from open_deep_research.server.rights import Caller, needs
from open_deep_research.server.service import Served
from open_deep_research.server.shapes import as_json

router = APIRouter(prefix="/api", tags=["History"], dependencies=[needs(Right.MANAGE)])


class JsonLines(StreamingResponse):
    media_type = "application/jsonl"


@router.get("/training-rows", response_class=JsonLines)
def export_training_rows(
    service: Served,
    caller: Caller,
    run_id: Annotated[list[str] | None, Query(description="Only these runs", max_length=1000)] = None,
) -> JsonLines:
    """Return the conversations of the group's runs, as `odr runs export` writes them."""
    named = [service.folder(each, caller) for each in dict.fromkeys(run_id or ())]
    folders = named or RunFolder.all_in(service.settings.storage)
    service.audit.record(caller, "run.export", count(len(folders), "run"))
    return JsonLines(_lines(folders), headers={"Content-Disposition": 'attachment; filename="training-rows.jsonl"'})


def _lines(folders: list[RunFolder]) -> Iterator[bytes]:
    for folder in folders:
        # A run may be deleted meanwhile, or be one that the history lists as unreadable.
        with suppress(FileNotFoundError, NotADirectoryError, SetupError):
            yield b"".join(as_json(row) + b"\n" for row in trajectories(read_events(folder.events)))
