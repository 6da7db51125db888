"""Reads providers' replies, in which any field may be missing."""

import html
import json
import re
from contextlib import suppress
from typing import Any

from open_deep_research.core.errors import SearchError
from open_deep_research.core.retry import TransientError
from open_deep_research.core.secrets import redact
from open_deep_research.net.client import Response
from open_deep_research.search.base import Hit, RateLimitError

_BLOCK_TAG = re.compile(r"</?(?:jats:)?(?:p|title|sec|br)\b[^<>]*>")
_TAG = re.compile(r"</?(?:\w+:[\w-]+|span|strong|em|b|i|u|sub|sup|scp|mark)(?:\s[^<>]*)?/?>")


def json_object(response: Response) -> dict[str, Any]:
    """Parse the body as a JSON object. Anything else, such as a gateway's HTML, gives an empty one."""
    with suppress(ValueError, RecursionError):
        if isinstance(data := json.loads(response.body), dict):
            return data
    return {}


def failure(response: Response, message: object = None) -> SearchError | TransientError:
    """Return the error for a reply that has no meaning special to its service."""
    detail = f": {' '.join(redact(message).split())[:200]}" if isinstance(message, str) and message else ""
    if response.status == 429:
        return RateLimitError(f"too many requests (HTTP 429){detail}", response.retry_after)
    if response.status == 408 or response.status >= 500:
        return TransientError(f"the service failed (HTTP {response.status}){detail}", response.retry_after)
    if response.status == 200:
        return SearchError(f"the reply holds no search results{detail or ': is the address right?'}")
    return SearchError(f"HTTP {response.status}{detail}")


def read_hits(items: object, *, url: str, snippet: str, date: str = "date") -> list[Hit]:
    """Read hits from a list of objects, given the names of their fields."""
    return [
        Hit(text_at(item, url), text_at(item, "title"), text_at(item, snippet), text_at(item, date))
        for item in list_at(items)
        if text_at(item, url)
    ]


def value_at(data: Any, *path: str | int) -> Any:
    """Return the value at a path of keys and indexes, or None if there is none."""
    for step in path:
        if isinstance(data, dict):
            data = data.get(step)
        elif isinstance(data, list) and isinstance(step, int) and step < len(data):
            data = data[step]
        else:
            return None
    return data


def text_at(data: Any, *path: str | int) -> str:
    return value if isinstance(value := value_at(data, *path), str) else ""


def list_at(data: Any, *path: str | int) -> list[Any]:
    return value if isinstance(value := value_at(data, *path), list) else []


def without_markup(text: str) -> str:
    """Remove highlighting and the tags of abstracts. Anything else in angle brackets may be the subject."""
    return " ".join(html.unescape(_TAG.sub("", _BLOCK_TAG.sub(" ", text))).split())


def window_values(response: Response, header: str) -> list[float]:
    """Return the numbers of a rate-limit header, which may have one for each window."""
    return [float(number) for number in re.findall(r"[0-9]+(?:\.[0-9]+)?", response.headers.get(header, ""))]
