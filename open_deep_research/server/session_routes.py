"""Signing in and out."""

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel

from open_deep_research.server.rights import SIGNED_IN, Caller
from open_deep_research.server.service import Organisation
from open_deep_research.server.sign_in_cookie import clear_session, session_secret, set_session

router = APIRouter(prefix="/api/session", tags=["Server"], dependencies=[SIGNED_IN])


class Session(BaseModel):
    signed_in: bool
    """False on a server that has no token."""


@router.get("")
def get_session(organisation: Organisation) -> Session:
    return Session(signed_in=organisation.needs_sign_in())


@router.post("", status_code=204)
def open_session(request: Request, response: Response, organisation: Organisation, caller: Caller) -> None:
    """Trade the token for a cookie, since `EventSource` and links cannot send a header."""
    if organisation.needs_sign_in():
        set_session(request, response, *organisation.accounts.sessions.open(caller))


@router.delete("", status_code=204)
def close_session(request: Request, response: Response, organisation: Organisation) -> None:
    """End this browser's session."""
    organisation.accounts.sessions.close(session_secret(request))
    clear_session(request, response)
