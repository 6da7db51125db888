"""The cookie that holds a session's secret."""

from datetime import datetime
from typing import Any

from fastapi import Request, Response

from open_deep_research.accounts.sealing import digest_of
from open_deep_research.accounts.tables import utc_now


def session_secret(request: Request) -> str:
    """Return the secret in the request's cookie, or "" if it has none."""
    return request.cookies.get(_name(request), "")


def set_session(request: Request, response: Response, secret: str, expires: datetime, secure: bool = False) -> None:
    seconds = int((expires - utc_now()).total_seconds())
    response.set_cookie(_name(request), secret, seconds, **_rules(request, secure))


def clear_session(request: Request, response: Response) -> None:
    response.delete_cookie(_name(request), **_rules(request))


def _name(request: Request) -> str:
    # Browsers share cookies among a host's ports, so each server has a name of its own.
    return f"odr_{digest_of(request.headers.get('host', '').lower())[:8]}"


def _rules(request: Request, secure: bool = False) -> dict[str, Any]:
    # Behind a proxy that ends TLS, only the page's origin tells.
    secure = secure or request.headers.get("origin", str(request.base_url)).startswith("https:")
    return {"secure": secure, "httponly": True, "samesite": "strict"}
