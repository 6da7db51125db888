"""How a route says who may call it. A route that does not say keeps the server from starting."""

import re
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, FastAPI, Request
from fastapi.routing import iter_route_contexts

from open_deep_research.accounts.errors import ForbiddenError
from open_deep_research.accounts.principal import Principal, Right

_OPEN = re.compile(r"/|/static/.*|/docs|/docs/assets/.*|/openapi\.json|/api/health|/auth/.*|/p/.*")


def is_open(path: str) -> bool:
    """Return whether anyone may ask for this path. Its request then has no caller."""
    return bool(_OPEN.fullmatch(path))


def require(caller: Principal, right: Right) -> None:
    if not caller.may(right):
        raise ForbiddenError(f"As a {caller.role} in this group, you cannot {right.value}")


async def _caller(request: Request) -> Principal:
    caller: Principal = request.state.caller
    return caller


Caller = Annotated[Principal, Depends(_caller)]


@dataclass(frozen=True)
class _Need:
    right: Right | None

    async def __call__(self, caller: Caller) -> None:
        if self.right:
            require(caller, self.right)


async def _anyone() -> None:
    pass


def needs(right: Right) -> Any:
    """Return the dependency of a route or router that takes this right in the request's group."""
    return Depends(_Need(right))


SIGNED_IN = Depends(_Need(None))
"""For a route about the caller, or one that checks the caller's role in a group that it names."""
PUBLIC = Depends(_anyone)


def check_declared(app: FastAPI) -> None:
    """Raise RuntimeError unless each route declares its right, and is `PUBLIC` exactly if its path is open."""
    for route in iter_route_contexts(app.routes):
        declared = [each.dependency for each in getattr(route, "dependencies", ())]
        is_public = _anyone in declared or not hasattr(route, "dependencies")
        is_guarded = any(isinstance(each, _Need) for each in declared)
        # A mount's path stands for what is below it.
        path = f"{route.path}{'' if route.methods else '/'}"
        if (is_public, is_guarded) != (is_open(path), not is_open(path)):
            wanted = "PUBLIC" if is_open(path) else "needs(...) or SIGNED_IN"
            raise RuntimeError(f"The route {route.path} must declare who may call it: give it {wanted}")
