"""JavaScript rendering in headless Chromium, which has no network of its own: our client makes each request for it."""

import json
import os
import re
import shutil
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from importlib.util import find_spec
from typing import TYPE_CHECKING
from urllib.parse import urldefrag

from open_deep_research.browser.actions import Action
from open_deep_research.browser.interaction import Interaction
from open_deep_research.core.addresses import host_of
from open_deep_research.core.budget import Budget
from open_deep_research.core.errors import FetchError
from open_deep_research.core.text import clip
from open_deep_research.net.client import HttpClient, Response
from open_deep_research.net.deadline import Deadline

if TYPE_CHECKING:
    from playwright.sync_api import Page, Route

_NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome", "msedge")
_FLAGS = (
    # What Playwright cannot intercept (WebSockets, prefetching) goes to a proxy whose name never resolves.
    "--proxy-server=http://nowhere.invalid:1",
    "--proxy-bypass-list=<-loopback>",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    # WebRTC would go round the proxy. The full browser and the headless shell spell the flag differently.
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-quic",
    "--disable-gpu",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
    "--js-flags=--max-old-space-size=512",
)
_ENVIRONMENT = ("PATH", "HOME", "LANG", "TMPDIR", "TEMP", "SYSTEMROOT", "LOCALAPPDATA", "LD_LIBRARY_PATH")
_NEEDED = frozenset({"document", "script", "stylesheet", "xhr", "fetch"})
_PASSED_ON = ("content-type", "access-control-allow-origin", "access-control-allow-credentials")
_MAX_REQUESTS = 200
_REQUESTS_PER_ACTION = 20
_ACTION_SECONDS = 60  # for all of a visit's clicks and fields together
_NEXT_COOKIE = re.compile(r",\s*(?=[^;,=\s]+=)")
_MAX_BYTES = 50_000_000
_LONGEST_MARKUP = 10_000_000
_QUIET_SECONDS = 0.6
_EMPTY_PAGE_SECONDS = 4.0  # for a page that is quiet but has not yet shown anything
_GRACE_SECONDS = 15  # for starting and closing the browser
_TEXT_LENGTH = "() => String(document.body?.innerText.trim().length ?? 0)"
_MARKUP = f"() => document.documentElement.outerHTML.slice(0, {_LONGEST_MARKUP + 1}).toWellFormed()"

_slots = threading.BoundedSemaphore(2)


def find_browser(setting: str | None) -> str | None:
    if setting == "none" or not find_spec("playwright"):
        return None
    if setting and not shutil.which(setting):
        raise FetchError(f"the browser setting (ODR_BROWSER) names no program: {setting}")
    return next(filter(None, map(shutil.which, [setting] if setting else _NAMES)), None)


def render(shell: Response, client: HttpClient, program: str, budget: Budget) -> Response:
    """Run the scripts of `shell` until they come to rest or the client's timeout is up, and return the HTML."""
    return interact(shell, (), client, program, budget)[0]


def interact(
    shell: Response, actions: Sequence[Action], client: HttpClient, program: str, budget: Budget
) -> tuple[Response, list[str]]:
    """Render `shell` and do the actions on it. Return the HTML, and notes on what was done."""
    seconds = client.limits.timeout + _GRACE_SECONDS + (_ACTION_SECONDS if actions else 0)
    with _slots:
        try:
            return Deadline(seconds).run(lambda: _render(shell, actions, client, program, budget))
        except TimeoutError:
            raise FetchError("Chromium did not answer") from None


def _render(
    shell: Response, actions: Sequence[Action], client: HttpClient, program: str, budget: Budget
) -> tuple[Response, list[str]]:
    from playwright import sync_api

    try:
        with sync_api.sync_playwright() as playwright:
            browser = playwright.chromium.launch(
                executable_path=program,
                args=_FLAGS,
                # Chromium's sandbox does not start as root.
                chromium_sandbox=not (hasattr(os, "geteuid") and os.geteuid() == 0),
                env={name: os.environ[name] for name in _ENVIRONMENT if name in os.environ},
                timeout=_GRACE_SECONDS * 1000,
            )
            with closing(browser):
                context = browser.new_context(
                    service_workers="block", accept_downloads=False, user_agent=client.user_agent
                )
                with closing(_Visit(context.new_page(), shell, client, budget)) as visit:
                    context.route("**/*", visit.take)
                    return visit.run(actions)
    except sync_api.TimeoutError:
        raise FetchError("Chromium ran out of time") from None
    except sync_api.Error as error:
        raise FetchError(f"Chromium failed ({clip(error.message.partition(chr(10))[0], 200)})") from None


class _Visit:
    """One page and its requests. Playwright is used from one thread; only the fetching is spread over others."""

    def __init__(self, page: "Page", shell: Response, client: HttpClient, budget: Budget) -> None:
        self._page = page
        self._client, self._budget = client, budget
        self._shown = shell
        self._prefetched = {urldefrag(shell.url).url: shell}
        self._end = time.monotonic() + client.limits.timeout
        self._pool = ThreadPoolExecutor(6, "odr-render")
        self._waiting: dict[Future[Response], Route] = {}
        self._requests = self._bytes = 0
        self._failure: FetchError | None = None
        self._keeps_cookies = False

    def run(self, actions: Sequence[Action]) -> tuple[Response, list[str]]:
        # Most POST forms are refused without the cookie that came with them. It ends with this visit.
        self._keeps_cookies = bool(actions)
        self._page.goto(self._shown.url, wait_until="commit", timeout=self._milliseconds_left())
        self._settle(_EMPTY_PAGE_SECONDS)
        notes = []
        if actions:
            self._end = time.monotonic() + _ACTION_SECONDS
            notes = Interaction(self._page, self._settle_after_action).perform(actions)
        return self._markup(), notes

    def _settle_after_action(self) -> bool:
        if time.monotonic() >= self._end:
            raise FetchError(f"The actions took more than {_ACTION_SECONDS} s; ask for fewer")
        self._requests -= _REQUESTS_PER_ACTION
        self._settle(_QUIET_SECONDS)
        return time.monotonic() < self._end

    def _settle(self, seconds_if_empty: float) -> None:
        """Answer the page's requests until it is at rest, or time is up."""
        length, changed = 0, time.monotonic()
        while time.monotonic() < self._end and not self._failure:
            self._budget.check()
            self._page.wait_for_timeout(50)
            for done in [each for each in self._waiting if each.done()]:
                self._answer(self._waiting.pop(done), done)
                changed = time.monotonic()
            if self._waiting or self._failure or (latest := self._text_length()) is None:
                continue
            if latest != length:
                length, changed = latest, time.monotonic()
            elif not self._waiting and time.monotonic() - changed > (
                _QUIET_SECONDS if length > 100 else seconds_if_empty
            ):
                break
        if self._failure:
            raise self._failure

    def _markup(self) -> Response:
        markup = self._ask(_MARKUP, self._milliseconds_left())
        if len(markup) > _LONGEST_MARKUP:
            raise FetchError(f"its scripts made more than {_LONGEST_MARKUP:,} characters of HTML")
        headers = {**self._shown.headers, "Content-Type": "text/html; charset=utf-8"}
        return Response(self._shown.url, 200, headers, markup.encode("utf-8-sig", "replace"))

    def take(self, route: "Route") -> None:
        from playwright.sync_api import Error

        request = route.request
        self._requests += 1
        # The text of frames and pop-ups is not read, so they are not loaded. One that is just opening has no frame.
        with suppress(Error):
            wanted = request.resource_type in _NEEDED and request.frame == self._page.main_frame
            if wanted and self._requests <= _MAX_REQUESTS and self._bytes <= _MAX_BYTES:
                if request.is_navigation_request() and (page := self._prefetched.pop(request.url, None)):
                    self._show(route, page)
                    return
                job = self._pool.submit(
                    self._client.fetch_for_page,
                    self._shown.url,
                    request.method,
                    request.url,
                    request.headers | self._cookies_for(request.url),
                    request.post_data_buffer,
                    navigation=request.is_navigation_request(),
                    budget=self._budget,
                )
                self._waiting[job] = route
                return
        with suppress(Error):
            route.abort("aborted")

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)

    def _answer(self, route: "Route", job: "Future[Response]") -> None:
        navigation = route.request.is_navigation_request()
        try:
            response = job.result()
        except FetchError as error:
            self._failure = error if navigation else self._failure
            route.abort("aborted")
            return
        self._bytes += len(response.body)
        address = urldefrag(response.url).url
        if not navigation:
            headers = {name: response.headers[name] for name in _PASSED_ON if name in response.headers}
            headers |= self._cookies_from(response, route)
            route.fulfill(status=response.status, headers=headers, body=response.body)
        elif address == route.request.url:
            self._show(route, response)
        else:
            # Chromium would follow a real redirect without asking us.
            self._prefetched[address] = response
            target = json.dumps(response.url).replace("<", "\\u003c")
            route.fulfill(content_type="text/html", body=f"<script>location.replace({target})</script>")

    def _show(self, route: "Route", page: Response) -> None:
        self._shown = page
        headers = self._cookies_from(page, route)
        route.fulfill(content_type=page.content_type or "text/html", headers=headers, body=page.body)

    def _cookies_for(self, url: str) -> dict[str, str]:
        cookies = self._page.context.cookies(url) if self._keeps_cookies else []
        return {"cookie": "; ".join(f"{each['name']}={each['value']}" for each in cookies)} if cookies else {}

    def _cookies_from(self, response: Response, route: "Route") -> dict[str, str]:
        cookies = response.headers.get("Set-Cookie")
        if not cookies or not self._keeps_cookies or host_of(response.url) != host_of(route.request.url):
            return {}
        # The client joins repeated headers with commas, and Playwright wants them on separate lines.
        return {"set-cookie": _NEXT_COOKIE.sub("\n", cookies)}

    def _text_length(self) -> int | None:
        """Measure the page's text. None if it is busy, perhaps with a navigation that waits for our answer."""
        from playwright.sync_api import Error

        with suppress(Error, ValueError):
            return int(self._ask(_TEXT_LENGTH, 500))
        return None

    def _ask(self, function: str, milliseconds: float) -> str:
        # Unlike `evaluate`, this gives up on a page that is stuck in a loop.
        return str(self._page.wait_for_function(function, timeout=milliseconds).json_value())

    def _milliseconds_left(self) -> float:
        return max(self._end - time.monotonic(), 2) * 1000
