"""Says who sends a request, and ends a long one when they lose the rights that it began with."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import anyio
from anyio import to_thread
from fastapi import HTTPException, Request
from sqlalchemy.exc import SQLAlchemyError

from open_deep_research.accounts.errors import ConflictError, NotFoundError
from open_deep_research.accounts.principal import Principal, rank
from open_deep_research.server.service import Services
from open_deep_research.server.sign_in_cookie import session_secret

RECHECK_SECONDS = 5.0
"""How long an open request outlasts an expiry, or a change that another process made."""


class Callers:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._watchers: set[asyncio.Event] = set()
        # Streams that were opened together fall due together, and forty threads would starve the event loop.
        self._one_at_a_time = anyio.CapacityLimiter(1)

    def identify(self, request: Request, group: str | None = None) -> Principal:
        """Return the caller in `group`, by default the one that the request names, or raise HTTPException."""
        accounts = self._services.accounts
        group = group or _group_of(request)
        try:
            if not self._services.needs_sign_in():
                return accounts.operator(group)
            secret = self._secret_of(request)
            if secret and (caller := accounts.authenticate(secret, group)):
                return caller
        except NotFoundError as error:
            raise HTTPException(404, str(error)) from None
        except ConflictError as error:
            raise HTTPException(409, str(error)) from None
        raise HTTPException(401, self._problem(request), {"WWW-Authenticate": "Bearer"})

    @contextmanager
    def while_allowed(self, request: Request, caller: Principal) -> Iterator[anyio.CancelScope]:
        """Cancel the block once the request would be refused, or would have a lower role."""
        changed = asyncio.Event()
        with anyio.CancelScope() as scope:
            self._watchers.add(changed)
            watcher = asyncio.create_task(self._watch(request, caller, changed, scope))
            try:
                yield scope
            finally:
                self._watchers.discard(changed)
                watcher.cancel()

    def recheck(self) -> None:
        """Check every open request now."""
        for changed in self._watchers:
            changed.set()

    async def _watch(
        self, request: Request, caller: Principal, changed: asyncio.Event, scope: anyio.CancelScope
    ) -> None:
        while not scope.cancel_called:
            with suppress(TimeoutError):
                async with asyncio.timeout(RECHECK_SECONDS):
                    await changed.wait()
            changed.clear()
            try:
                now = await to_thread.run_sync(self.identify, request, caller.group_id, limiter=self._one_at_a_time)
            except HTTPException:
                scope.cancel()
            except SQLAlchemyError:
                # Nothing can be revoked while the database is away.
                continue
            else:
                if rank(now.role) < rank(caller.role):
                    scope.cancel()

    def _secret_of(self, request: Request) -> str:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            return given.strip()
        return session_secret(request)

    def _problem(self, request: Request) -> str:
        if not self._services.accounts.has_users():
            return "That token is wrong" if "authorization" in request.headers else "This server needs its token"
        if "authorization" in request.headers:
            return "That token is wrong, or it has expired or been revoked"
        return "Sign in, or send a token"


def _group_of(request: Request) -> str | None:
    if named := request.headers.get("x-group"):
        # Starlette reads a header as Latin-1, but curl sends a name as UTF-8.
        with suppress(UnicodeError):
            return named.encode("latin-1").decode()
        return named
    return request.query_params.get("group")
