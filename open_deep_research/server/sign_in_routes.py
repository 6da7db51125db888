"""Signing in through the identity provider. These routes are open to everyone."""

import html
import logging
import re
from dataclasses import asdict
from typing import Annotated

from fastapi import APIRouter, FastAPI, HTTPException, Query, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from pydantic import BaseModel, ValidationError

from open_deep_research.accounts.accounts import Accounts
from open_deep_research.accounts.errors import ConflictError, ForbiddenError, NotFoundError
from open_deep_research.accounts.links import public_url
from open_deep_research.accounts.oidc import Attempt, Provider, ProviderError
from open_deep_research.accounts.sealing import digest_of
from open_deep_research.core.credentials import Credentials
from open_deep_research.core.secrets import redact
from open_deep_research.core.text import clip
from open_deep_research.server.group_shapes import InvitationOffer, InvitationSecret, SignInMethods
from open_deep_research.server.rights import PUBLIC
from open_deep_research.server.service import Organisation
from open_deep_research.server.sign_in_cookie import set_session

router = APIRouter(prefix="/auth", tags=["Accounts"], dependencies=[PUBLIC])
_log = logging.getLogger(__name__)
_CALLBACK = "/auth/callback"
_ATTEMPT_SECONDS = 15 * 60
# To a browser, //host and /\host are other sites, and it drops tabs and line breaks before it looks.
_OWN_PATH = re.compile(r"/(?!/)[!-\[\]-~]{0,1000}")
_PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark"><title>You are not signed in</title>
<main><h1>You are not signed in</h1><p role="alert">{}.</p>
<p><a href="/">Back to Open Deep Research</a></p></main></html>
"""


class _Pending(BaseModel):
    """A sign-in that has begun. The browser keeps it, encrypted, so that strangers cannot fill the database."""

    attempt: Attempt
    after: str
    invitation: str


def set_up_sign_in(app: FastAPI, credentials: Credentials) -> None:
    """Read the provider's settings, or raise SetupError if they are wrong."""
    app.state.provider, app.state.public_url = Provider.configured(credentials), public_url(credentials)


def own_address(request: Request) -> str:
    """Return the address at which browsers reach this server."""
    address: str = request.app.state.public_url or str(request.base_url).rstrip("/")
    return address


def has_accounts(request: Request, accounts: Accounts) -> bool:
    """Return whether the server is more than a single user's."""
    return request.app.state.provider is not None or accounts.has_users() or len(accounts.groups.tree()) > 1


@router.get("/methods")
def get_sign_in_methods(request: Request, organisation: Organisation) -> SignInMethods:
    """Say whether there is a provider. A token always works, at `POST /api/session`."""
    provider = request.app.state.provider
    return SignInMethods(
        provider=provider.name if provider else None, has_accounts=has_accounts(request, organisation.accounts)
    )


@router.post("/invitation")
def preview_invitation(body: InvitationSecret, organisation: Organisation) -> InvitationOffer:
    """Say what an invitation would give, without using it."""
    return InvitationOffer(**asdict(organisation.accounts.invitations.preview(body.secret)))


@router.get("/login", status_code=303, response_class=RedirectResponse)
def begin_sign_in(
    request: Request,
    organisation: Organisation,
    after: Annotated[str, Query(alias="next", description="A path on this server to go to afterwards")] = "/",
    invitation: Annotated[str, Query(max_length=100, description="The last part of an invitation's link")] = "",
) -> Response:
    """Send the browser to the identity provider."""
    provider, address = _provider(request), own_address(request)
    try:
        if invitation:
            organisation.accounts.invitations.preview(invitation)
        target, attempt = provider.begin(address + _CALLBACK)
    except NotFoundError as error:
        return _failure(404, str(error))
    except ProviderError as error:
        return _failure(502, str(error))
    kept = _Pending(attempt=attempt, after=after if _OWN_PATH.fullmatch(after) else "/", invitation=invitation)
    response = RedirectResponse(target, 303)
    # The cookie ties the state to this browser. It is lax, since the way back starts on the provider's site.
    response.set_cookie(
        _attempt_cookie(attempt.state),
        organisation.database.sealer.seal(kept.model_dump_json()),
        _ATTEMPT_SECONDS,
        path=_CALLBACK,
        secure=address.startswith("https:"),
        httponly=True,
        samesite="lax",
    )
    return response


@router.get("/callback", status_code=303, response_class=RedirectResponse)
def finish_sign_in(
    request: Request, organisation: Organisation, state: str = "", code: str = "", error: str = ""
) -> Response:
    """Take the browser back from the identity provider, and start its session."""
    provider, cookie = _provider(request), _attempt_cookie(state)
    opened = organisation.database.sealer.open(request.cookies.get(cookie, ""), _ATTEMPT_SECONDS)
    try:
        kept = _Pending.model_validate_json(opened or "")
    except ValidationError:
        kept = None
    if kept is None or kept.attempt.state != state:
        return _failure(400, f"This sign-in took too long, or did not begin in this browser at {own_address(request)}")
    try:
        if error or not code:
            raise ForbiddenError(f"The identity provider did not let you in ({clip(error, 100) or 'it sent no code'})")
        secret, expires = organisation.accounts.identities.sign_in(provider.finish(kept.attempt, code), kept.invitation)
    except (ForbiddenError, NotFoundError, ConflictError) as refusal:
        response = _failure(403, str(refusal))
    except ProviderError as failure:
        response = _failure(502, str(failure))
    else:
        response = RedirectResponse(kept.after, 303)
        set_session(request, response, secret, expires, secure=kept.attempt.redirect_uri.startswith("https:"))
    response.delete_cookie(cookie, _CALLBACK)
    return response


def _provider(request: Request) -> Provider:
    provider: Provider | None = request.app.state.provider
    if provider is None:
        raise HTTPException(404, "This server has no identity provider: sign in with a token")
    return provider


def _attempt_cookie(state: str) -> str:
    # One for each attempt, so that two tabs do not spoil each other's.
    return f"odr_attempt_{digest_of(state)[:8]}"


def _failure(status: int, message: str) -> Response:
    if status >= 500:
        _log.warning("%s", redact(message))
    return HTMLResponse(_PAGE.format(html.escape(redact(message).rstrip("."))), status)
