"""What the keepers of old copies share: how a copy is described, and how a keeper is asked politely."""

import json
import os
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from open_deep_research.core.budget import Budget
from open_deep_research.core.errors import FetchError, SetupError
from open_deep_research.net.client import HttpClient, Response
from open_deep_research.net.rate import wait_turn
from open_deep_research.runs.span import Span

_PAUSE_AFTER_429 = 60.0
_LONGEST_PAUSE = 180.0
_BACKOFF = 1.0
_TRIES = 3

_lock = threading.Lock()
_paused_until: dict[str, float] = {}


class ArchiveBusyError(FetchError):
    """The keeper asks for a longer wait than there is time for."""


class Version(NamedTuple):
    """An entry in a page's history. Entries with the same `digest` have the same content."""

    address: str
    time: str
    digest: str = ""


class Copy(NamedTuple):
    """An old copy, not yet converted. `address` is where a person can see it."""

    address: str
    original_url: str
    time: str
    body: bytes
    content_type: str
    name: str
    note: str
    title: str = ""


def own_address(variable: str) -> str:
    """The address that the operator put in place of the public service's; empty if there is none."""
    address = os.environ.get(variable, "").strip().rstrip("/")
    with suppress(ValueError):
        if not address or (urlsplit(address).scheme in ("http", "https") and urlsplit(address).hostname):
            return address
    raise SetupError(f"{variable} must be an address that starts with http:// or https://")


@dataclass(frozen=True)
class Caller:
    """Makes the requests of one job. Unless `patient`, it tries each only once."""

    client: HttpClient
    span: Span
    budget: Budget
    patient: bool = True

    def get(
        self, keeper: str, url: str, params: Mapping[str, Any] | None = None, *, pace: tuple[str, float], retry: bool
    ) -> Response:
        """`pace` names a rate limit and its interval. A 429 pauses every thread's requests to that host."""
        host = urlsplit(url).netloc
        tries_left = _TRIES if self.patient else 1
        while True:
            tries_left -= 1
            self._sit_out_pause(keeper, host)
            if not wait_turn(*pace, self.budget.left().seconds):
                raise ArchiveBusyError(f"{keeper} allows no more requests in the time that is left")
            self.budget.check()
            try:
                response = self.client.call("GET", url, params=params, headers={"Accept": "*/*"})
            except FetchError as error:
                if error.status or not (retry and tries_left):
                    raise
            else:
                # What a page itself once answered is content, whatever its status.
                if "Memento-Datetime" in response.headers:
                    return response
                if response.status == 429:
                    _pause(host, _PAUSE_AFTER_429 if response.retry_after is None else response.retry_after)
                    if not tries_left:
                        raise ArchiveBusyError(f"{keeper} keeps answering HTTP 429 (too many requests): try later")
                    continue
                if response.status < 500 or not (retry and tries_left) or is_exclusion(response):
                    return response
            self.budget.sleep(_BACKOFF * (_TRIES - tries_left))

    def _sit_out_pause(self, keeper: str, host: str) -> None:
        while (seconds := _paused_until.get(host, 0) - time.monotonic()) > 0:
            if not self.patient or seconds > min(_LONGEST_PAUSE, self.budget.left().seconds):
                raise ArchiveBusyError(f"{keeper} asks to wait {seconds:.0f} s (HTTP 429), which is too long")
            self.budget.check()
            self.span.inform(f"{keeper} asks to slow down; waiting {seconds:.0f} s")
            self.budget.sleep(seconds)


def is_exclusion(response: Response) -> bool:
    said = response.headers.get("X-Archive-Wayback-Runtime-Error", "").encode(errors="replace") + response.body[:2000]
    return response.status >= 400 and b"AccessControlException" in said


def json_of(keeper: str, response: Response) -> Any:
    if response.status != 200:
        raise FetchError(f"{keeper} failed (HTTP {response.status})")
    try:
        return json.loads(response.body)
    except (ValueError, RecursionError):
        raise FetchError(f"{keeper} gave a reply that is not JSON") from None


def _pause(host: str, seconds: float) -> None:
    with _lock:
        _paused_until[host] = max(_paused_until.get(host, 0), time.monotonic() + seconds)
