"""The `request_kwargs` and `serpapi_key` that programs written for Hugging Face's browser pass to ours."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from open_deep_research.core.credentials import Credentials, read_env_file
from open_deep_research.core.errors import SetupError
from open_deep_research.net.client import HttpClient


def credentials_with(serpapi_key: str) -> Credentials:
    """Return the environment's credentials with this key, which leaves the environment as it is."""
    return Credentials({**read_env_file(), **os.environ, "SERPAPI_API_KEY": serpapi_key})


def has_own_headers(request_kwargs: Mapping[str, Any]) -> bool:
    """Tell whether a header other than User-Agent is given. Pages that depend on it must stay out of the cache."""
    return any(str(name).lower() != "user-agent" for name in request_kwargs.get("headers") or ())


def apply_request_kwargs(client: HttpClient, request_kwargs: Mapping[str, Any]) -> None:
    """Give the client these `headers` and this `timeout`. Raises SetupError for anything else."""
    if others := sorted(request_kwargs.keys() - {"headers", "timeout"}):
        raise SetupError(f"request_kwargs takes only headers and timeout; leave out {', '.join(others)}")
    headers, timeout = request_kwargs.get("headers") or {}, request_kwargs.get("timeout")
    if not isinstance(headers, Mapping) or not all(isinstance(each, str) for each in (*headers, *headers.values())):
        raise SetupError("The headers in request_kwargs must be a dict of strings")
    client.add_headers(headers)
    if timeout is None:
        return
    # requests also takes a pair: the time to connect, and the time to read.
    parts = timeout if isinstance(timeout, tuple) else (timeout,)
    if not parts or not all(isinstance(part, int | float) and part > 0 for part in parts):
        raise SetupError(f"The timeout in request_kwargs must be a number of seconds above 0, not {timeout!r}")
    client.limits = replace(client.limits, timeout=sum(parts), max_seconds=max(client.limits.max_seconds, sum(parts)))
