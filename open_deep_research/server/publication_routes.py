"""Publishing a result, reading what is published, and withdrawing it."""

from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Query, Response
from fastapi.responses import HTMLResponse
from pydantic import BaseModel, ConfigDict, Field

from open_deep_research.accounts.errors import NotFoundError
from open_deep_research.accounts.principal import Principal, Right
from open_deep_research.accounts.publications import Audience, Publication, Publications
from open_deep_research.core.result import Result
from open_deep_research.exports.frozen import frozen
from open_deep_research.exports.html import body_html
from open_deep_research.runs.folder import RunFolder
from open_deep_research.runs.published import Kind
from open_deep_research.server.downloads import ANY_FORMAT, Format, download
from open_deep_research.server.publication_page import UNLISTED, missing_page, page_of
from open_deep_research.server.rights import PUBLIC, Caller, needs
from open_deep_research.server.service import Organisation, Served, Service
from open_deep_research.server.shapes import PUBLISHABLE

router = APIRouter(tags=["Publications"])
_READS, _PUBLISHES = [needs(Right.ASK)], [needs(Right.PUBLISH)]
_ID = r"^[\w.-]{1,100}$"
_NO_PAGE: dict[int | str, dict[str, Any]] = {404: {"description": "Withdrawn", "content": {"text/html": {}}}}


class PublishRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    run_id: str = Field(max_length=100)
    audience: Audience = Field("group", description="Every member of the group, or whoever has the link")


class PublicationView(BaseModel):
    publication_id: str
    run_id: str | None = Field(description="Null for a requester")
    title: str
    kind: Kind
    audience: Audience
    published: datetime
    published_by: str | None
    can_revoke: bool
    link: str | None = Field(description="A path on this server. It is given only once, when the publication is made")


class WholePublication(PublicationView):
    result: Result
    html: str


class PublicationList(BaseModel):
    publications: list[PublicationView]
    next: str | None


async def _publications(services: Organisation) -> Publications:
    return Publications(services.database, services.settings.storage)


Shelf = Annotated[Publications, Depends(_publications)]


def _readable(publication_id: str, publications: Shelf, caller: Caller) -> Publication:
    return publications.get(caller, publication_id)


Readable = Annotated[Publication, Depends(_readable)]


@router.post("/api/publications", status_code=201, dependencies=_PUBLISHES)
def publish_result(request: PublishRequest, service: Served, publications: Shelf, caller: Caller) -> PublicationView:
    """Freeze a run's result with its quotes. What later becomes of the run does not change it, short of deletion."""
    folder = service.folder(request.run_id, caller)
    state, result = service.jobs.state_of(folder)
    if result is None or state not in PUBLISHABLE:
        raise HTTPException(409, f"This run is {state}: only one that has an answer can be published")
    publication, secret = publications.add(caller, folder, frozen(result, _folders(service, folder)), request.audience)
    return _view(publication, caller, secret and f"/p/{secret}")


@router.get("/api/publications", dependencies=_READS)
def list_publications(
    publications: Shelf,
    caller: Caller,
    run_id: Annotated[str | None, Query(pattern=_ID)] = None,
    limit: Annotated[int, Query(ge=1, le=200)] = 50,
    before: Annotated[str | None, Query(pattern=_ID)] = None,
) -> PublicationList:
    """List what the group has published, the newest first."""
    found = list(islice(publications.seen_by(caller, run_id, before), limit + 1))
    views = [_view(each, caller) for each in found[:limit]]
    return PublicationList(publications=views, next=views[-1].publication_id if len(found) > limit else None)


@router.get("/api/publications/{publication_id}", dependencies=_READS)
def get_publication(publication: Readable, caller: Caller) -> WholePublication:
    """Return a publication with its frozen result."""
    result = publication.result()
    return WholePublication(**dict(_view(publication, caller)), result=result, html=body_html(result))


@router.get("/api/publications/{publication_id}/page", response_class=HTMLResponse, dependencies=_READS)
def show_publication(publication: Readable, caller: Caller) -> HTMLResponse:
    """Return a publication as a page to read."""
    return page_of(publication, lambda format: f"export?format={format}&group={caller.group_id}")


@router.get(
    "/api/publications/{publication_id}/export", response_class=Response, responses=ANY_FORMAT, dependencies=_READS
)
def export_publication(publication: Readable, format: Format = "md") -> Response:
    """Return a publication as a file."""
    response = download(publication.result(), format, publication.heading.kind)
    response.headers.update(UNLISTED)
    return response


@router.delete("/api/publications/{publication_id}", status_code=204, dependencies=_PUBLISHES)
def revoke_publication(publication_id: str, publications: Shelf, caller: Caller) -> None:
    """Withdraw a publication and delete its copy. Its link stops working at once."""
    publications.revoke(caller, publication_id)


@router.get("/p/{link}", response_class=HTMLResponse, responses=_NO_PAGE, dependencies=[PUBLIC])
def show_link(link: str, publications: Shelf) -> HTMLResponse:
    """Return the page behind a link. It needs no sign-in."""
    try:
        return page_of(publications.behind(link), lambda format: f"{link}/export?format={format}")
    except NotFoundError:
        return missing_page()


@router.get("/p/{link}/export", response_class=Response, responses=ANY_FORMAT, dependencies=[PUBLIC])
def export_link(link: str, publications: Shelf, format: Format = "md") -> Response:
    """Return what is behind a link as a file."""
    return export_publication(publications.behind(link), format)


def _folders(service: Service, folder: RunFolder) -> list[Path]:
    """List the folders on this machine whose names may have found their way into a run's result."""
    stored, storage = folder.settings(), service.settings.storage
    given = [Path(path) for name in ("docs", "files") for path in stored.get(name) or ()]
    return [folder.work, folder.path, storage.runs.parent, storage.data, *(path.parent for path in given)]


def _view(publication: Publication, caller: Principal, link: str | None = None) -> PublicationView:
    return PublicationView(
        publication_id=publication.id,
        run_id=publication.run_id if caller.may(Right.SEE_ALL) else None,
        title=publication.heading.title,
        kind=publication.heading.kind,
        audience=publication.audience,
        published=publication.created,
        published_by=publication.publisher,
        can_revoke=publication.may_be_revoked_by(caller),
        link=link,
    )
