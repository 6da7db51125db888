"""What archives and sites' APIs share: how a copy is described, and requests with rate limits and retries."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from open_deep_research.core.budget import Budget
from open_deep_research.core.errors import FetchError
from open_deep_research.core.retry import RetryPolicy, TransientError, retry
from open_deep_research.net.client import HttpClient, Response
from open_deep_research.net.services import is_wikimedia
from open_deep_research.net.services import limiter as _limiter
from open_deep_research.runs.span import Span

_PAUSE_AFTER_429 = 60.0
_LONGEST_PAUSE = 180.0
_BACKOFF = 1.0
_ATTEMPTS = 3


class ArchiveBusyError(FetchError):
    """The archive asks for a longer wait than there is time for."""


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


@dataclass(frozen=True)
class ArchiveClient:
    """Makes the requests of one job. Unless it `may_wait`, it tries each only once and waits out no pause."""

    client: HttpClient
    span: Span
    budget: Budget
    may_wait: bool = True

    def get(
        self,
        archive: str,
        url: str,
        params: Mapping[str, Any],
        *,
        rate_limit: tuple[str, float],
        retry_failures: bool,
        headers: Mapping[str, str] | None = None,
    ) -> Response:
        """Ask an archive. A 429 pauses every thread's requests to that host.

        Args:
            archive: Its name, for messages.
            url: The address to get.
            params: The query.
            rate_limit: The limit's key and its interval in seconds.
            retry_failures: Whether to try again after a 5xx or a lost connection. A 429 is always retried.
            headers: More headers to send.

        Raises:
            FetchError: No attempt succeeded. It is an ArchiveBusyError if a rate limit was the cause.
        """
        self.client.check_not_denied(url)
        # Wikimedia counts the requests to all its sites together.
        host = "wikimedia.org" if is_wikimedia(url) else urlsplit(url).netloc

        def attempt() -> Response:
            self._wait_turn(archive, host, *rate_limit)
            try:
                response = self.client.call("GET", url, params=params, headers={"Accept": "*/*", **(headers or {})})
            except FetchError as error:
                if retry_failures and not error.status:
                    raise TransientError(str(error)) from None
                raise
            # What a page itself once answered is content, whatever its status.
            if "Memento-Datetime" in response.headers:
                return response
            if response.status == 429:
                _limiter.pause(host, _PAUSE_AFTER_429 if response.retry_after is None else response.retry_after)
                message = f"{archive} keeps answering HTTP 429 (too many requests): try later"
                raise TransientError(message, rate_limited=True)
            if response.status >= 500 and retry_failures and not is_exclusion(response):
                raise TransientError(f"{archive} failed (HTTP {response.status})")
            return response

        try:
            return retry(attempt, RetryPolicy(_ATTEMPTS if self.may_wait else 1, _BACKOFF), self.budget.sleep)
        except TransientError as error:
            raise (ArchiveBusyError if error.rate_limited else FetchError)(str(error)) from None

    def _wait_turn(self, archive: str, host: str, key: str, interval: float) -> None:
        while seconds := _limiter.paused_for(host):
            if not self.may_wait or seconds > min(_LONGEST_PAUSE, self.budget.left().seconds):
                raise ArchiveBusyError(f"{archive} asks to wait {seconds:.0f} s (HTTP 429), which is too long")
            self.budget.check()
            self.span.inform(f"{archive} asks to slow down; waiting {seconds:.0f} s")
            self.budget.sleep(seconds)
        if not _limiter.wait_turn(key, interval, self.budget.sleep, self.budget.left().seconds):
            raise ArchiveBusyError(f"{archive} allows no more requests in the time that is left")
        self.budget.check()


def is_exclusion(response: Response) -> bool:
    said = response.headers.get("X-Archive-Wayback-Runtime-Error", "").encode(errors="replace") + response.body[:2000]
    return response.status >= 400 and b"AccessControlException" in said


def json_of(archive: str, response: Response) -> Any:
    if response.status != 200:
        raise FetchError(f"{archive} failed (HTTP {response.status})")
    try:
        return json.loads(response.body)
    except (ValueError, RecursionError):
        raise FetchError(f"{archive} gave a reply that is not JSON") from None
