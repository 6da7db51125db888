"""Signing in and out."""

from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel

from open_deep_research.server.guard import session_cookie
from open_deep_research.server.service import Served

router = APIRouter(prefix="/api/session", tags=["Server"])
_SESSION_SECONDS = 30 * 24 * 3600


class Session(BaseModel):
    signed_in: bool
    """False on a server that has no token."""


@router.get("")
async def get_session(service: Served) -> Session:
    return Session(signed_in=service.token is not None)


@router.post("", status_code=204)
async def open_session(request: Request, response: Response, service: Served) -> None:
    """Trade the token for a cookie, since `EventSource` and links cannot send a header."""
    if service.token:
        response.set_cookie(*session_cookie(service.token), _SESSION_SECONDS, **_cookie_rules(request))


@router.delete("", status_code=204)
async def close_session(request: Request, response: Response, service: Served) -> None:
    """Take the cookie from this browser."""
    if service.token:
        response.delete_cookie(session_cookie(service.token)[0], **_cookie_rules(request))


def _cookie_rules(request: Request) -> dict[str, Any]:
    secure = request.headers.get("origin", str(request.base_url)).startswith("https:")
    return {"secure": secure, "httponly": True, "samesite": "strict"}
