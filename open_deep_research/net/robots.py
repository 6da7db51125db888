"""What a site lets robots read, by RFC 9309."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable
from urllib.parse import urlsplit

from protego import Protego

from open_deep_research.core.errors import RobotsError
from open_deep_research.net.block_pages import ADVICE
from open_deep_research.net.cache import DiskCache

PRODUCT = "OpenDeepResearch"
MAX_BYTES = 500 * 1024
_MAX_AGE = 24 * 3600


class Robots:
    """Keeps each site's rules in memory, and in `cache` for `max_age` seconds."""

    def __init__(self, cache: DiskCache | None = None, max_age: float = _MAX_AGE) -> None:
        self._cache = cache
        self._max_age = min(max_age, _MAX_AGE)
        self._known: dict[str, tuple[float, Protego]] = {}
        self._reading: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)

    def check(self, url: str, get: Callable[[str], bytes], scope: str) -> float:
        """Return the seconds that the site wants between requests, or raise RobotsError.

        `get` fetches a robots.txt. Only clients of one `scope` share what is on disk.
        """
        parts = urlsplit(url)
        rules = self._rules(f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}/robots.txt", get, scope)
        if parts.path != "/robots.txt" and not rules.can_fetch(url, PRODUCT):
            raise RobotsError(
                f"the site's robots.txt forbids it; {ADVICE}. The user can set ODR_ROBOTS=false to ignore robots.txt"
            )
        return rules.crawl_delay(PRODUCT) or 0

    def _rules(self, address: str, get: Callable[[str], bytes], scope: str) -> Protego:
        def read() -> bytes:
            body = get(address)
            # Half a rule could forbid far more than the whole of it.
            whole_lines = body if len(body) < MAX_BYTES else body[:MAX_BYTES].rpartition(b"\n")[0]
            return whole_lines or b"\n"

        with self._reading[address]:
            if address not in self._known or time.monotonic() - self._known[address][0] > _MAX_AGE:
                key = f"robots 1 {scope} {address}"
                body = self._cache.get_or_make(key, read, self._max_age) if self._cache else read()
                self._known[address] = time.monotonic(), Protego.parse(body.decode("utf-8-sig", "replace"))
            return self._known[address][1]
