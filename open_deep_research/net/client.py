"""The one HTTP client: address policy, redirects, deadlines, size caps and retries."""

import io
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial
from http import HTTPStatus
from typing import Any
from urllib.parse import quote, urljoin, urlsplit

import requests
from requests.cookies import RequestsCookieJar
from urllib3.util.request import ACCEPT_ENCODING

from open_deep_research import __version__
from open_deep_research.core.addresses import host_of, refusal
from open_deep_research.core.budget import Budget
from open_deep_research.core.errors import BlockedError, FetchError, RefusedError
from open_deep_research.core.rate_limit import RateLimiter
from open_deep_research.core.retry import RetryPolicy, TransientError, retry
from open_deep_research.core.secrets import redact
from open_deep_research.net import block_pages, transport
from open_deep_research.net.deadline import Deadline
from open_deep_research.net.failures import NETWORK_ERRORS, explain, failure_of
from open_deep_research.net.policy import AllowList, check_name
from open_deep_research.net.response import Response, header_text
from open_deep_research.net.robots import MAX_BYTES as ROBOTS_BYTES
from open_deep_research.net.robots import PRODUCT, Robots
from open_deep_research.net.services import contact_advice

__all__ = ["HttpClient", "HttpLimits", "Response"]

_RETRY_STATUSES = frozenset({408, 429, 500, 502, 503, 504})
_BLOCK_PAGE_STATUSES = frozenset({401, 402, 403, 405, 429, 503})
_OUR_HEADERS = frozenset({"host", "content-length", "connection", "user-agent", "accept-encoding"})
_CHUNK_BYTES = 256 * 1024
_PAGE_HEADERS = {"Accept": "text/html,application/xhtml+xml,*/*;q=0.8", "Accept-Language": "en,*;q=0.5"}

_limiter = RateLimiter()


@dataclass(frozen=True)
class HttpLimits:
    """`timeout` covers redirects and retries too. A body that comes at `min_rate` may go on until `max_seconds`."""

    timeout: float = 25.0
    min_rate: int = 10_000  # bytes a second
    max_seconds: float = 600.0
    max_bytes: int = 100_000_000  # after decompression
    max_redirects: int = 10
    retries: int = 2
    backoff: float = 0.4  # the first pause; it doubles
    host_interval: float = 0.5  # between requests for pages of one host
    longest_crawl_wait: float = 120.0  # in the queue of a host with a Crawl-delay; `timeout` does not count it

    @property
    def retry_policy(self) -> RetryPolicy:
        return RetryPolicy(attempts=self.retries + 1, first_wait=self.backoff)


class _RedirectLoopError(FetchError):
    pass


class _RetryableError(TransientError):
    """Carries the error to raise if no retry succeeds."""

    def __init__(self, failure: FetchError, retry_after: float | None = None) -> None:
        super().__init__(str(failure), retry_after)
        self.failure = failure


class _Purpose(Enum):
    PAGE = auto()  # every rule applies
    PART = auto()  # of a page that is being rendered: no rate limit and no robots.txt
    ROBOTS = auto()
    SERVICE = auto()  # configured by the operator, so no rule applies


class HttpClient:
    """Makes requests under one set of address rules. It is safe to share between threads."""

    def __init__(
        self,
        allow_hosts: Sequence[str] = (),
        contact: str = "",
        *,
        limits: HttpLimits | None = None,
        deny: Sequence[str] = (),
        only: Sequence[str] = (),
        robots: Robots | None = None,
    ) -> None:
        self.limits = limits or HttpLimits()
        self.contact, self.user_agent = contact, _user_agent(contact)
        self.scope = repr([sorted(allow_hosts), sorted(deny), sorted(only), robots is not None])
        """Equal for clients that may open the same addresses."""
        self._allowed = AllowList(allow_hosts)
        self._deny, self._only, self._robots = deny, only, robots
        self._headers = {"User-Agent": self.user_agent, "Accept-Encoding": ACCEPT_ENCODING}
        self._given_headers: dict[str, str] = {}

    def add_headers(self, headers: Mapping[str, str]) -> None:
        """Send these with each request for a page. Only the User-Agent follows a redirect to another site."""
        self._given_headers = {name.title(): value for name, value in headers.items()}
        self.user_agent = self._headers["User-Agent"] = self._given_headers.get("User-Agent", self.user_agent)

    def fetch(self, url: str, budget: Budget | None = None) -> Response:
        """Get an address that a model or a page chose. No request is begun once `budget` is cancelled or out of time.

        Raises:
            FetchError: The address is refused, cannot be reached, or answers 4xx or 5xx.
        """
        request = requests.Request("GET", url.strip(), headers=self._headers | _PAGE_HEADERS | self._given_headers)
        return self._within_deadline(url, partial(self._with_retries, request, purpose=_Purpose.PAGE), budget)

    def fetch_for_page(
        self,
        page: str,
        method: str,
        url: str,
        headers: Mapping[str, str],
        body: bytes | None,
        *,
        navigation: bool,
        budget: Budget | None = None,
    ) -> Response:
        """Make a request for the script of `page`. Only a page on one of the operator's hosts may reach those."""
        client = self
        if not self.is_own(page):
            client = copy(self)
            client._allowed = AllowList(())
        passed_on = {name: value for name, value in headers.items() if name.lower() not in _OUR_HEADERS}
        request = requests.Request(method, url, headers=passed_on | self._headers, data=body)

        def job(deadline: Deadline) -> Response:
            if method not in ("GET", "POST"):
                raise RefusedError(f"a page may not make a {method} request")
            if not navigation:
                return client._follow(request, deadline, _Purpose.PART)
            if method == "GET":
                return client._with_retries(request, deadline, _Purpose.PAGE)
            # A form must not be posted twice.
            response = client._follow(request, deadline, _Purpose.PAGE)
            if response.status >= 300:
                raise _failure_from(response, self.contact)
            return response

        return self._within_deadline(url, job, budget)

    def check_not_denied(self, url: str) -> None:
        """Refuse a service's address if it is on the deny list. The `only` list is for pages."""
        if error := refusal(_without_credentials(url), self._deny, ()):
            raise type(error)(f"Refused: {redact(str(error))}")

    def is_own(self, url: str) -> bool:
        """Return whether the operator has allowed its host."""
        return (urlsplit(url).hostname or "") in self._allowed

    def check(self, url: str) -> None:
        """Refuse an address by the lists and by its spelling, for a page that comes by some other way than `fetch`."""
        if not host_of(url):
            raise RefusedError("the address is not a valid http:// or https:// address")
        self._check_lists(url)
        if not self.is_own(url):
            check_name(host_of(url))

    def call(
        self,
        method: str,
        url: str,
        *,
        params: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
        json: Any = None,
    ) -> Response:
        """Ask a service that the operator configured, once: the caller knows what is worth a retry.

        The service may be private, and any status is returned. So is a redirect to another host or port, unfollowed,
        because a key could travel in its headers, body or address.
        """
        all_headers = {**self._headers, "Accept": "application/json, */*;q=0.5", **(headers or {})}
        request = requests.Request(method, url, params=params, headers=all_headers, json=json)
        return self._within_deadline(url, lambda deadline: self._follow(request, deadline, _Purpose.SERVICE))

    def _within_deadline(self, url: str, job: Callable[[Deadline], Response], budget: Budget | None = None) -> Response:
        deadline = Deadline(self.limits.timeout, self.limits.max_seconds, budget)
        try:
            return deadline.run(lambda: job(deadline))
        except FetchError as error:
            failure = error
        except TimeoutError:
            failure = FetchError(f"timed out after {deadline.elapsed:.0f} s without a complete reply")
        except NETWORK_ERRORS as error:
            failure = failure_of(error)
        # Raised out here so that it has no cause: a traceback would print that, with the keys in its address.
        shown = "".join(char if char.isprintable() else " " for char in redact(url)[:200])
        raise type(failure)(f"Could not fetch {shown}: {redact(str(failure))}", failure.status)

    def _with_retries(self, request: requests.Request, deadline: Deadline, purpose: _Purpose) -> Response:
        def attempt() -> Response:
            try:
                response = self._follow(request, deadline, purpose)
            except NETWORK_ERRORS as error:
                if explain(error)[1]:
                    raise _RetryableError(failure_of(error)) from None
                raise failure_of(error) from None
            if response.status < 300:
                return response
            failure = _failure_from(response, self.contact)
            if response.status not in _RETRY_STATUSES or isinstance(failure, BlockedError):
                raise failure
            if response.retry_after:
                _limiter.pause(host_of(response.url), min(response.retry_after, self.limits.timeout / 2))
            raise _RetryableError(failure, response.retry_after)

        def leave_time(error: TransientError, seconds: float) -> None:
            # The next attempt needs time too; without it the real cause would be reported as a timeout.
            if seconds > deadline.remaining / 2:
                raise error

        try:
            return retry(attempt, self.limits.retry_policy, deadline.budget.sleep, leave_time)
        except _RetryableError as error:
            raise error.failure from None

    def _follow(self, request: requests.Request, deadline: Deadline, purpose: _Purpose) -> Response:
        configured = purpose is _Purpose.SERVICE
        # Many sites set a cookie, redirect, and loop without it. It is forgotten afterwards.
        cookies = RequestsCookieJar()
        visited: set[str] = set()
        for _ in range(self.limits.max_redirects + 1):
            prepared = _prepare(request, cookies)
            url = str(prepared.url)
            if not configured:
                self._admit(url, deadline, purpose, visited)
            deadline.budget.check()
            visited.add(host_of(url))
            public_only = not configured and not self.is_own(url)
            with transport.send(prepared, public_only=public_only, timeout=self.limits.timeout) as reply:
                target = _redirect_target(url, reply)
                if target is None or (configured and not _same_service(url, target)):
                    body = self._body(reply, deadline, purpose)
                    return Response(_without_credentials(url), reply.status_code, reply.headers, body)
                for cookie in reply.cookies:
                    cookies.set_cookie(cookie)
            if not _is_web_address(target):
                raise FetchError("it redirects to an address that is not http:// or https://")
            headers = request.headers
            if not configured and not _same_service(url, target):
                headers = self._headers | _PAGE_HEADERS
            if reply.status_code == HTTPStatus.SEE_OTHER or (not configured and reply.status_code < 303):
                request = requests.Request("GET", target, headers=headers)
            else:
                request = requests.Request(
                    request.method, target, headers=headers, json=request.json, data=request.data
                )
        raise _RedirectLoopError(f"more than {self.limits.max_redirects} redirects, probably a loop")

    def _admit(self, url: str, deadline: Deadline, purpose: _Purpose, visited: set[str]) -> None:
        """Apply the lists and robots.txt to one hop, and wait for the host's turn. `transport` checks the address."""
        host = host_of(url)
        # Lists that admit only a part of a site must not hide its robots.txt.
        if purpose is not _Purpose.ROBOTS or urlsplit(url).path != "/robots.txt" or visited - {host}:
            self._check_lists(url)
        if purpose is not _Purpose.PAGE:
            return
        delay = 0.0
        if self._robots:
            delay = self._robots.check(url, lambda address: self._robots_file(address, deadline), self.scope)
        if host not in visited and not self.is_own(url):
            check_name(host)
            self._wait_turn(host, delay, deadline)

    def _wait_turn(self, host: str, crawl_delay: float, deadline: Deadline) -> None:
        interval = self.limits.host_interval
        if crawl_delay > interval:
            longest = min(self.limits.longest_crawl_wait, deadline.budget.left().seconds)
            if not _limiter.wait_turn(host, crawl_delay, deadline.sleep_uncounted, longest):
                raise FetchError(
                    f"the robots.txt of {host} asks for {crawl_delay:g} s between requests, and the next turn is too "
                    f"far off; come back later, or {block_pages.ADVICE}"
                )
        elif not _limiter.wait_turn(host, interval, deadline.budget.sleep, deadline.remaining * 0.8):
            raise FetchError(f"too many requests are waiting for {host}; try again later")

    def _check_lists(self, url: str) -> None:
        if error := refusal(_without_credentials(url), self._deny, self._only):
            raise type(error)(redact(str(error)))

    def _robots_file(self, url: str, deadline: Deadline) -> bytes:
        """Fetch robots.txt. A site without the file is open; one that fails to serve it is closed until it can."""
        try:
            request = requests.Request("GET", url, headers=self._headers)
            return self._with_retries(request, deadline, _Purpose.ROBOTS).body
        except (RefusedError, _RedirectLoopError):
            return b""
        except FetchError as error:
            if error.status is None or (isinstance(error, BlockedError) and error.status >= 500):
                raise
            if error.status < 500:
                return b""
            raise FetchError(f"its robots.txt gives {error}, so the site counts as closed", error.status) from None

    def _body(self, reply: requests.Response, deadline: Deadline, purpose: _Purpose) -> bytes:
        if purpose is _Purpose.ROBOTS and reply.ok:
            return reply.raw.read(ROBOTS_BYTES, decode_content=True)
        if reply.ok or purpose is _Purpose.SERVICE:
            return self._read(reply, deadline)
        if reply.status_code in _BLOCK_PAGE_STATUSES:
            with suppress(*NETWORK_ERRORS):
                return reply.raw.read(_CHUNK_BYTES, decode_content=True)
        return b""

    def _read(self, reply: requests.Response, deadline: Deadline) -> bytes:
        too_large = FetchError(f"it is larger than the limit of {self.limits.max_bytes / 1e6:g} MB", reply.status_code)
        if (reply.raw.length_remaining or 0) > self.limits.max_bytes:
            raise too_large
        body = io.BytesIO()
        while chunk := reply.raw.read1(_CHUNK_BYTES, decode_content=True):
            if body.tell() + len(chunk) > self.limits.max_bytes:
                body.close()  # The traceback would keep it alive.
                raise too_large
            body.write(chunk)
            deadline.extend(len(chunk) / self.limits.min_rate)
        return body.getvalue()


def _is_web_address(url: str) -> bool:
    return url.lower().startswith(("http://", "https://"))


def _prepare(request: requests.Request, cookies: RequestsCookieJar) -> requests.PreparedRequest:
    if not _is_web_address(str(request.url)):
        raise FetchError("only addresses that start with http:// or https:// can be opened")
    request.cookies = cookies
    try:
        return request.prepare()
    except requests.exceptions.InvalidURL:
        raise FetchError("the address is not valid") from None


def _redirect_target(url: str, reply: requests.Response) -> str | None:
    if not reply.is_redirect:
        return None
    target = urljoin(url, header_text(reply.headers["Location"]).strip())
    fragment = urlsplit(url).fragment
    return f"{target}#{fragment}" if fragment and "#" not in target else target


def _same_service(url: str, target: str) -> bool:
    # Compared as it will be sent, since parsers disagree about the host in odd addresses.
    old, new = urlsplit(url), urlsplit(str(requests.Request("GET", target).prepare().url))
    ports = {"http": 80, "https": 443}
    before, after = ((part.scheme, part.port or ports.get(part.scheme)) for part in (old, new))
    return old.hostname == new.hostname and (before == after or (before, after) == (("http", 80), ("https", 443)))


def _without_credentials(url: str) -> str:
    return re.sub(r"^(https?://)[^/?#]*@", r"\1", url)


def _failure_from(response: Response, contact: str) -> FetchError:
    text = f"HTTP {response.status}"
    with suppress(ValueError):
        text += f" {HTTPStatus(response.status).phrase}"
    if advice := contact_advice(response.url, response.status, contact):
        return FetchError(text + advice, response.status)
    if block := block_pages.detect(response) or {401: block_pages.LOGIN, 402: block_pages.PAYWALL}.get(response.status):
        return BlockedError(f"{text}: {block} came in place of the page; {block_pages.ADVICE}", response.status)
    if response.retry_after:
        text += f"; the site asks to wait {response.retry_after:.0f} s"
    return FetchError(text, response.status)


def _user_agent(contact: str) -> str:
    comment = quote(" ".join(contact.split()), safe=" @:/+,;=?&#%<>") or "research agent"
    return f"{PRODUCT}/{__version__} ({comment}) requests/{requests.__version__}"
