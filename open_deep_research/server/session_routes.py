"""Who the caller is, and signing in with a token and out."""

from fastapi import APIRouter, Request, Response

from open_deep_research.server.group_shapes import GroupView, Session, UserView
from open_deep_research.server.rights import SIGNED_IN, Caller
from open_deep_research.server.service import Organisation
from open_deep_research.server.sign_in_cookie import clear_session, session_secret, set_session
from open_deep_research.server.sign_in_routes import has_accounts

router = APIRouter(prefix="/api/session", tags=["Server"], dependencies=[SIGNED_IN])


@router.get("")
def get_session(request: Request, caller: Caller, organisation: Organisation) -> Session:
    standing = organisation.accounts.standing(caller)
    return Session(
        signed_in=organisation.needs_sign_in(),
        has_accounts=has_accounts(request, organisation.accounts),
        user=UserView(user_id=caller.user_id, name=caller.name) if caller.user_id else None,
        group=GroupView.of(standing, caller.group_id),
        groups=GroupView.all_of(standing),
    )


@router.post("", status_code=204)
def open_session(request: Request, response: Response, caller: Caller, organisation: Organisation) -> None:
    """Trade a token for a cookie, since `EventSource` and links cannot send a header."""
    shows_token = request.headers.get("authorization", "").lower().startswith("bearer")
    if shows_token and organisation.needs_sign_in():
        organisation.accounts.sessions.close(session_secret(request))
        set_session(request, response, *organisation.accounts.sessions.open(caller))


@router.delete("", status_code=204)
def close_session(
    request: Request, response: Response, caller: Caller, organisation: Organisation, everywhere: bool = False
) -> None:
    """End this browser's session, so that a copy of its cookie is of no use. `everywhere` ends all of the caller's."""
    if everywhere:
        organisation.accounts.sessions.close_all(caller, caller.user_id)
    if secret := session_secret(request):
        organisation.accounts.sessions.close(secret)
        clear_session(request, response)
