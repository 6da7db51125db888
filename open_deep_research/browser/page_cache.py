"""Fetched pages in the disk cache. They are kept as they came, so a better converter applies to them at once."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from open_deep_research.core.clock import now
from open_deep_research.core.settings import Settings
from open_deep_research.net.cache import cache_for
from open_deep_research.net.response import Response

_FORMAT = 1
_LARGEST = 25_000_000
_KEPT_HEADERS = ("Content-Type", "Content-Disposition")


@dataclass(frozen=True)
class FetchedPage:
    response: Response
    fetched_at: str = field(default_factory=now)
    rendered_by: str = ""
    """Empty if the body is the site's own."""
    title: str | None = None
    """Given if the body is Markdown that needs no converting."""


class PageCache:
    """Only clients of one `scope` share pages. So all that went into a page, every hop, passed the reader's rules."""

    def __init__(self, settings: Settings, scope: str) -> None:
        self._disk = cache_for(settings)
        self._max_age = settings.cache_hours * 3600
        self._scope = scope

    def get_or_fetch(self, url: str, whole_page: bool, fetch: Callable[[], tuple[FetchedPage, bool]]) -> FetchedPage:
        """Return the cached page, or call `fetch`, which gives the page and whether it may be cached."""
        if self._disk is None:
            return fetch()[0]
        fresh: list[FetchedPage] = []

        def make() -> bytes:
            page, fit = fetch()
            fresh.append(page)
            return _pack(page) if fit and len(page.response.body) <= _LARGEST and may_store(page.response) else b""

        stored = self._disk.get_or_make(f"page {_FORMAT} {self._scope} {whole_page} {url}", make, self._max_age)
        return fresh[0] if fresh else _unpack(stored)


def may_store(response: Response) -> bool:
    return "no-store" not in response.headers.get("Cache-Control", "").lower()


def address_in(first_line: bytes) -> str | None:
    """Return the address of a cached page, or None for another kind of entry."""
    with suppress(ValueError):
        match json.loads(first_line):
            case [str(url), int(), dict(), *_]:
                return url
    return None


def _pack(page: FetchedPage) -> bytes:
    response = page.response
    headers = {name: response.headers[name] for name in _KEPT_HEADERS if name in response.headers}
    facts = [response.url, response.status, headers, page.fetched_at, page.rendered_by, page.title]
    return json.dumps(facts).encode() + b"\n" + response.body


def _unpack(stored: bytes) -> FetchedPage:
    facts, _, body = stored.partition(b"\n")
    url, status, headers, *others = json.loads(facts)
    return FetchedPage(Response(url, status, headers, body), *others)
