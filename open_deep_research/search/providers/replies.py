"""What the providers share: their addresses, and reading replies in which any field may be missing."""

import json
import os
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from open_deep_research.core.errors import SearchError, SetupError
from open_deep_research.core.secrets import redact
from open_deep_research.net.client import Response
from open_deep_research.search.base import Hit, RateLimitError, TransientError


def base_address(variable: str, default: str) -> str:
    """The service's address, without the /search that people often paste with it."""
    address = os.environ.get(variable, "").strip() or default
    with suppress(ValueError):
        parts = urlsplit(address)
        if parts.scheme in ("http", "https") and parts.hostname:
            return f"{parts.scheme}://{parts.netloc}{parts.path.rstrip('/').removesuffix('/search')}"
    raise SetupError(f"{variable} must be an address that starts with http:// or https://")


def json_object(response: Response) -> dict[str, Any]:
    """Empty when the body is something else, such as a gateway's HTML."""
    with suppress(ValueError, RecursionError):
        if isinstance(data := json.loads(response.body), dict):
            return data
    return {}


def failure(response: Response, message: object = None) -> SearchError:
    """The error for a reply that has no meaning special to its service."""
    detail = f": {' '.join(redact(message).split())[:200]}" if isinstance(message, str) and message else ""
    if response.status == 429:
        return RateLimitError(f"too many requests (HTTP 429){detail}", response.retry_after)
    if response.status == 408 or response.status >= 500:
        return TransientError(f"the service failed (HTTP {response.status}){detail}", response.retry_after)
    if response.status == 200:
        return SearchError(f"the reply holds no search results{detail or ': is the address right?'}")
    return SearchError(f"HTTP {response.status}{detail}")


def read_hits(items: object, *, url: str, snippet: str, date: str = "date") -> list[Hit]:
    """Hits from a list of objects, given the names of their fields."""
    if not isinstance(items, list):
        return []
    return [
        Hit(_text(item, url), _text(item, "title"), _text(item, snippet), _text(item, date))
        for item in items
        if isinstance(item, dict) and _text(item, url)
    ]


def _text(item: dict[str, Any], name: str) -> str:
    value = item.get(name)
    return value if isinstance(value, str) else ""
