"""The files that a run's code made."""

from pathlib import Path

from fastapi import APIRouter, HTTPException
from fastapi.responses import FileResponse

from open_deep_research.accounts.principal import Right
from open_deep_research.server.rights import needs
from open_deep_research.server.service import Folder

router = APIRouter(prefix="/api", tags=["Runs"], dependencies=[needs(Right.ASK)])
_BYTES = "application/octet-stream"
# A model wrote the file, perhaps as a page told it to. It must never run with this server's origin and cookie.
_NEVER_A_PAGE = {"Content-Security-Policy": "sandbox; default-src 'none'; frame-ancestors 'none'"}


@router.get(
    "/research/{run_id}/files/{name:path}", response_class=FileResponse, responses={200: {"content": {_BYTES: {}}}}
)
def download_file(folder: Folder, name: str) -> FileResponse:
    """Return one of the result's `files`, by its `name`. It is always a download, whatever its type."""
    result = folder.load_result()
    listed = next((Path(file.path) for file in result.files if file.name == name), None) if result else None
    if listed is None or not listed.is_file():
        raise HTTPException(404, "The run has made no file with this name")
    return FileResponse(listed, headers=_NEVER_A_PAGE, media_type=_BYTES, filename=listed.name)
