"""What every request must pass, and the headers that every response gets."""

import hmac
import ipaddress
import re

from fastapi import HTTPException, Request
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from open_deep_research.core.credentials import Credentials
from open_deep_research.core.errors import SetupError
from open_deep_research.server.shapes import refusal
from open_deep_research.server.uploads import LARGEST_UPLOAD

TOKEN_VARIABLE = "ODR_SERVER_TOKEN"
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; font-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)
_HEADERS = {
    "Content-Security-Policy": POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
}
_LARGEST_BODY = 2**20
_OPEN = re.compile(r"/|/static/.*|/docs|/docs/assets/.*|/openapi\.json|/api/health")
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([^:\[\]]+))(?::\d+)?")


def server_token(credentials: Credentials) -> str | None:
    """Return the token that callers must show, if one is set. It is not a setting, since those go into run logs."""
    token = credentials.get(TOKEN_VARIABLE)
    if not token:
        return None
    if not re.fullmatch(r"[!-~]{16,}", token):
        raise SetupError(f"{TOKEN_VARIABLE} needs 16 or more ASCII characters, and no spaces")
    return token


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def session_cookie(token: str) -> tuple[str, str]:
    """Name and value. Browsers share cookies among a host's ports, so each token has a name of its own."""
    name, value = (hmac.new(token.encode(), purpose, "sha256").hexdigest() for purpose in (b"name", b"value"))
    return f"odr_{name[:8]}", value


class Guard:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        path, received = scope["path"], 0
        is_upload = path in ("/api/uploads", "/v1/chat/completions")
        largest = LARGEST_UPLOAD if is_upload else _LARGEST_BODY

        def check_size(size: int) -> None:
            # An upload comes wrapped in a form or a message.
            if size > largest + is_upload * _LARGEST_BODY:
                raise HTTPException(413, f"This request may have at most {largest >> 20} MB")

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            check_size(received)
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
                headers.setdefault("Cache-Control", "no-cache" if _OPEN.fullmatch(path) else "no-store")
            await send(message)

        try:
            request = Request(scope)
            self._check(request, is_open=bool(_OPEN.fullmatch(path)))
            check_size(int(request.headers.get("content-length", 0)))
        except HTTPException as error:
            response = refusal(path, error.status_code, error.detail, error.headers)
            return await response(scope, receive, send_with_headers)
        return await self._app(scope, receive_within_limit, send_with_headers)

    def _check(self, request: Request, *, is_open: bool) -> None:
        host = request.headers.get("host", "").lower()
        # A foreign name that resolves to this machine makes its pages same-origin. With a token, they lack the cookie.
        if not self._token and not ((parts := _HOST.fullmatch(host)) and is_loopback(parts[1] or parts[2])):
            raise HTTPException(403, f"This server answers to other names than localhost only with {TOKEN_VARIABLE}")
        if is_open:
            return
        origin = request.headers.get("origin", f"http://{host}").lower()
        site = request.headers.get("sec-fetch-site", "none")
        if origin not in (f"http://{host}", f"https://{host}") or site not in ("same-origin", "none"):
            raise HTTPException(403, "Requests from other sites' pages are refused")
        if self._token and not _knows(request, self._token):
            problem = "That token is wrong" if "authorization" in request.headers else "This server needs its token"
            raise HTTPException(401, problem, {"WWW-Authenticate": "Bearer"})


def _knows(request: Request, token: str) -> bool:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return hmac.compare_digest(given.strip().encode(), token.encode())
    name, value = session_cookie(token)
    return hmac.compare_digest(request.cookies.get(name, "").encode(), value.encode())
