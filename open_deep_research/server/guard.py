"""What every request must pass, and the headers that every response gets."""

import ipaddress
import re

from fastapi import HTTPException, Request
from sqlalchemy.exc import DBAPIError
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from open_deep_research.accounts.principal import Principal
from open_deep_research.core.credentials import Credentials
from open_deep_research.core.errors import SetupError
from open_deep_research.server.callers import Callers
from open_deep_research.server.rights import is_open
from open_deep_research.server.service import Services
from open_deep_research.server.shapes import refusal
from open_deep_research.server.uploads import LARGEST_UPLOAD

TOKEN_VARIABLE = "ODR_SERVER_TOKEN"
NO_DATABASE = "The server cannot use its database: try again in a moment"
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
_MAY_TAKE_RIGHTS = ("DELETE", "PATCH", "PUT")
_SAME_FOR_ALL = re.compile(r"/|/static/.*|/docs|/docs/assets/.*|/openapi\.json|/api/health")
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


class Guard:
    """Puts the caller in `request.state.caller`, unless the path is open to anyone."""

    def __init__(self, app: ASGIApp, services: Services) -> None:
        self._app, self._services, self._callers = app, services, Callers(services)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request, exchange = Request(scope), _Exchange(scope["path"], receive, send)
        try:
            caller = await self._admit(request)
            exchange.check_size(int(request.headers.get("content-length", 0)))
        except HTTPException as error:
            response = refusal(scope["path"], error.status_code, error.detail, error.headers)
            return await response(scope, receive, exchange.send)
        if caller is None:
            return await self._app(scope, exchange.receive, exchange.send)
        request.state.caller = caller
        with self._callers.while_allowed(request, caller) as allowed:
            await self._app(scope, exchange.receive, exchange.send)
        if allowed.cancelled_caught:
            await exchange.cut_short(scope)
        elif request.method in _MAY_TAKE_RIGHTS and exchange.status < 300:
            self._callers.recheck()
        return None

    async def _admit(self, request: Request) -> Principal | None:
        host = request.headers.get("host", "").lower()
        is_local = (parts := _HOST.fullmatch(host)) and is_loopback(parts[1] or parts[2])
        try:
            # A foreign name that resolves to this machine makes its pages same-origin. They lack a sign-in's cookie.
            if not is_local and not await run_in_threadpool(self._services.needs_sign_in):
                problem = f"This server answers to other names than localhost only with {TOKEN_VARIABLE} or accounts"
                raise HTTPException(403, problem)
            if is_open(request.scope["path"]):
                return None
            origin = request.headers.get("origin", f"http://{host}").lower()
            site = request.headers.get("sec-fetch-site", "none")
            if origin not in (f"http://{host}", f"https://{host}") or site not in ("same-origin", "none"):
                raise HTTPException(403, "Requests from other sites' pages are refused")
            return await run_in_threadpool(self._callers.identify, request)
        except DBAPIError:
            raise HTTPException(503, NO_DATABASE) from None


class _Exchange:
    """One request's messages, with a limit on what comes in and headers on what goes out."""

    def __init__(self, path: str, receive: Receive, send: Send) -> None:
        self._path, self._receive, self._send = path, receive, send
        self._received, self._is_complete, self._is_stream = 0, False, False
        self.status = 0

    def check_size(self, size: int) -> None:
        is_upload = self._path in ("/api/uploads", "/v1/chat/completions")
        largest = LARGEST_UPLOAD if is_upload else _LARGEST_BODY
        # An upload comes wrapped in a form or a message.
        if size > largest + is_upload * _LARGEST_BODY:
            raise HTTPException(413, f"This request may have at most {largest >> 20} MB")

    async def receive(self) -> Message:
        message = await self._receive()
        self._received += len(message.get("body", b""))
        self.check_size(self._received)
        return message

    async def send(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self.status, headers = message["status"], MutableHeaders(scope=message)
            self._is_stream = headers.get("content-type", "").startswith("text/event-stream")
            for name, value in _HEADERS.items():
                headers.setdefault(name, value)
            headers.setdefault("Cache-Control", "no-cache" if _SAME_FOR_ALL.fullmatch(self._path) else "no-store")
        else:
            self._is_complete = not message.get("more_body")
        await self._send(message)

    async def cut_short(self, scope: Scope) -> None:
        """End the response. A download is left broken, so that nobody takes a part of it for the whole."""
        if not self.status:
            response = refusal(self._path, 401, "Your access ended during this request", {"WWW-Authenticate": "Bearer"})
            await response(scope, self._receive, self.send)
        elif self._is_stream and not self._is_complete:
            await self._send({"type": "http.response.body"})
