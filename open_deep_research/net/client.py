"""The one HTTP client: address policy, redirects, deadlines, size caps and retries."""

import io
import re
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus
from importlib.metadata import PackageNotFoundError, version
from typing import Any
from urllib.parse import quote, urljoin, urlsplit

import requests
from requests.cookies import RequestsCookieJar
from urllib3.util.request import ACCEPT_ENCODING

from open_deep_research.core.errors import FetchError
from open_deep_research.core.secrets import redact
from open_deep_research.net import transport
from open_deep_research.net.deadline import Deadline
from open_deep_research.net.failures import NETWORK_ERRORS, explain, failure_of
from open_deep_research.net.policy import AllowList
from open_deep_research.net.response import Response, header_text

__all__ = ["HttpClient", "Limits", "Response"]

_RETRY_STATUSES = frozenset({408, 429, 500, 502, 503, 504})
_CHUNK_BYTES = 256 * 1024
_PAGE_HEADERS = {"Accept": "text/html,application/xhtml+xml,*/*;q=0.8", "Accept-Language": "en,*;q=0.5"}


@dataclass(frozen=True)
class Limits:
    """`timeout` covers redirects and retries too. A body that comes at `min_rate` may go on until `max_seconds`."""

    timeout: float = 25.0
    min_rate: int = 10_000  # bytes a second
    max_seconds: float = 600.0
    max_bytes: int = 100_000_000  # after decompression
    max_redirects: int = 10
    retries: int = 2
    backoff: float = 0.4  # the first pause; it doubles


class HttpClient:
    def __init__(self, allow_hosts: Sequence[str] = (), contact: str = "", *, limits: Limits | None = None) -> None:
        self.limits = limits or Limits()
        self._allowed = AllowList(allow_hosts)
        self._headers = {"User-Agent": _user_agent(contact), "Accept-Encoding": ACCEPT_ENCODING}

    def fetch(self, url: str) -> Response:
        """Get an address that a model or a page chose. Raises FetchError if it is refused, fails or gives 4xx/5xx."""
        request = requests.Request("GET", url.strip(), headers=self._headers | _PAGE_HEADERS)
        return self._within_deadline(url, lambda deadline: self._fetch_with_retries(request, deadline))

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
        return self._within_deadline(url, lambda deadline: self._follow(request, deadline, configured=True))

    def _within_deadline(self, url: str, job: Callable[[Deadline], Response]) -> Response:
        deadline = Deadline(self.limits.timeout, self.limits.max_seconds)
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

    def _fetch_with_retries(self, request: requests.Request, deadline: Deadline) -> Response:
        attempt = 0
        while True:
            pause = self.limits.backoff * 2**attempt
            try:
                response = self._follow(request, deadline, configured=False)
            except NETWORK_ERRORS as error:
                failure, transient = failure_of(error), explain(error)[1]
            else:
                if response.status < 300:
                    return response
                failure = FetchError(_describe_status(response), response.status)
                transient = response.status in _RETRY_STATUSES
                pause = max(pause, response.retry_after or 0)
            # The next try needs time too; without it the real cause would be reported as a timeout.
            if not transient or attempt >= self.limits.retries or pause > deadline.remaining / 2:
                raise failure
            time.sleep(pause)
            attempt += 1

    def _follow(self, request: requests.Request, deadline: Deadline, *, configured: bool) -> Response:
        # Many sites set a cookie, redirect, and loop without it. It is forgotten afterwards.
        cookies = RequestsCookieJar()
        for _ in range(self.limits.max_redirects + 1):
            prepared = _prepare(request, cookies)
            url = str(prepared.url)
            public_only = not configured and (urlsplit(url).hostname or "") not in self._allowed
            with transport.send(prepared, public_only=public_only, timeout=self.limits.timeout) as reply:
                target = _redirect_target(url, reply)
                if target is None or (configured and not _same_service(url, target)):
                    body = self._read(reply, deadline) if configured or reply.ok else b""
                    return Response(_without_credentials(url), reply.status_code, reply.headers, body)
                for cookie in reply.cookies:
                    cookies.set_cookie(cookie)
            if not _is_web_address(target):
                raise FetchError("it redirects to an address that is not http:// or https://")
            if reply.status_code == HTTPStatus.SEE_OTHER:
                request = requests.Request("GET", target, headers=request.headers)
            else:
                request = requests.Request(request.method, target, headers=request.headers, json=request.json)
        raise FetchError(f"more than {self.limits.max_redirects} redirects, probably a loop")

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


def _describe_status(response: Response) -> str:
    text = f"HTTP {response.status}"
    with suppress(ValueError):
        text += f" {HTTPStatus(response.status).phrase}"
    if response.retry_after:
        text += f"; the site asks to wait {response.retry_after:.0f} s"
    return text


def _user_agent(contact: str) -> str:
    try:
        product = f"OpenDeepResearch/{version('open-deep-research')}"
    except PackageNotFoundError:
        product = "OpenDeepResearch"
    comment = quote(" ".join(contact.split()), safe=" @:/+,;=?&#%<>") or "research agent"
    return f"{product} ({comment}) requests/{requests.__version__}"
