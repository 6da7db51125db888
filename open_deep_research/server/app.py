"""The web application: the API, its docs and the dashboard's files."""

import base64
import hashlib
import mimetypes
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response, Security
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, HTMLResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from sqlalchemy.exc import InterfaceError, OperationalError
from starlette.exceptions import HTTPException

from open_deep_research import __version__
from open_deep_research.accounts.errors import ConflictError, ForbiddenError, NotFoundError
from open_deep_research.core.errors import ResearchError, SettingError
from open_deep_research.core.settings import Settings
from open_deep_research.server import (
    batch_routes,
    file_routes,
    group_member_routes,
    group_routes,
    history_routes,
    library_routes,
    mcp_routes,
    publication_routes,
    quota_routes,
    research_routes,
    revision_routes,
    run_routes,
    session_routes,
    sign_in_routes,
    status_routes,
    steering_routes,
    token_routes,
    training_routes,
)
from open_deep_research.server.chat import routes as chat_routes
from open_deep_research.server.guard import NO_DATABASE, POLICY, Guard
from open_deep_research.server.queue.store import DatabaseDownError
from open_deep_research.server.rights import PUBLIC, check_declared
from open_deep_research.server.service import Services
from open_deep_research.server.shapes import ErrorBody, RedactedResponse, refusal
from open_deep_research.server.validation import in_plain_words, setting_in_plain_words

_STATIC = Path(__file__).with_name("static")
_PROBLEMS: dict[int | str, dict[str, Any]] = {
    "4XX": {"description": "Refused", "content": {"application/json": {"schema": ErrorBody.model_json_schema()}}}
}
_STATUSES = {ForbiddenError: 403, NotFoundError: 404, ConflictError: 409}
_DOCS_SCRIPT = 'SwaggerUIBundle({url: "/openapi.json", dom_id: "#docs", validatorUrl: null})'
_DOCS_PAGE = f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><title>Open Deep Research API</title>
<link rel="icon" href="/static/icon.svg"><link rel="stylesheet" href="/docs/assets/swagger-ui.css">
<div id="docs"></div><script src="/docs/assets/swagger-ui-bundle.js"></script><script>{_DOCS_SCRIPT}</script></html>
"""


def create_app(
    settings: Settings,
    *,
    models: Sequence[str] = (),
    concurrency: int = 4,
    token: str | None = None,
    scheduler: str | None = None,
) -> FastAPI:
    app = FastAPI(
        title="Open Deep Research",
        version=__version__,
        docs_url=None,
        redoc_url=None,
        default_response_class=RedactedResponse,
        generate_unique_id_function=lambda route: route.name,
        redirect_slashes=False,
    )
    sign_in_routes.set_up_sign_in(app, settings.credentials)
    services = app.state.organisation = Services(settings, models, concurrency, token, scheduler)
    # The guard checks the token. This only gives the docs their button for it.
    security = [Security(HTTPBearer(auto_error=False))] if services.needs_sign_in() else []
    about_runs = (research_routes, steering_routes, run_routes, revision_routes, file_routes, history_routes)
    for routes in (*about_runs, batch_routes, library_routes, session_routes, status_routes):
        app.include_router(routes.router, responses=_PROBLEMS, dependencies=security)
    for routes in (publication_routes, training_routes, mcp_routes):
        app.include_router(routes.router, responses=_PROBLEMS, dependencies=security)
    for routes in (token_routes, group_routes, group_member_routes, quota_routes):
        app.include_router(routes.router, responses=_PROBLEMS, dependencies=security)
    app.include_router(sign_in_routes.router, responses=_PROBLEMS)
    app.include_router(chat_routes.router, dependencies=security)
    app.exception_handler(HTTPException)(_refused)
    app.exception_handler(RequestValidationError)(_malformed)
    app.exception_handler(ResearchError)(_impossible)
    app.exception_handler(OSError)(_unavailable)
    for outage in (OperationalError, InterfaceError, DatabaseDownError):
        app.exception_handler(outage)(_no_database)

    # Windows may have it as text/plain, which browsers refuse for a module.
    mimetypes.add_type("text/javascript", ".js")
    app.get("/", include_in_schema=False, dependencies=[PUBLIC])(_dashboard)
    app.get("/docs", include_in_schema=False, dependencies=[PUBLIC])(_docs)
    app.mount("/static", StaticFiles(directory=_STATIC))
    app.mount("/docs/assets", StaticFiles(directory=str(files("fastapi_offline") / "static")))
    check_declared(app)
    app.add_middleware(Guard, services=services)
    return app


async def _dashboard() -> Response:
    return FileResponse(_STATIC / "index.html")


async def _docs() -> Response:
    script = base64.b64encode(hashlib.sha256(_DOCS_SCRIPT.encode()).digest()).decode()
    policy = POLICY.replace("script-src", f"script-src 'sha256-{script}'")
    policy = policy.replace("style-src", "style-src 'unsafe-inline'")
    return HTMLResponse(_DOCS_PAGE, headers={"Content-Security-Policy": policy})


async def _refused(request: Request, error: HTTPException) -> Response:
    return refusal(request.scope["path"], error.status_code, error.detail, error.headers)


async def _malformed(request: Request, error: RequestValidationError) -> Response:
    return refusal(request.scope["path"], 422, in_plain_words(error.errors()[0]))


async def _impossible(request: Request, error: ResearchError) -> Response:
    status = next((code for kind, code in _STATUSES.items() if isinstance(error, kind)), 400)
    detail = setting_in_plain_words(error) if isinstance(error, SettingError) else str(error)
    return refusal(request.scope["path"], status, detail)


async def _unavailable(request: Request, error: OSError) -> Response:
    return refusal(request.scope["path"], 503, f"The server cannot use its files: {error.strerror}")


async def _no_database(request: Request, error: Exception) -> Response:
    return refusal(request.scope["path"], 503, NO_DATABASE)
