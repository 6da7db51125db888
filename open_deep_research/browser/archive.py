"""Old copies of web pages as sources: from Wikipedia's history for its articles, else from the Wayback Machine."""

import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import TypeVar
from urllib.parse import urlsplit

from open_deep_research.browser.archive_service import ArchiveClient, Version
from open_deep_research.browser.archive_wayback import Wayback
from open_deep_research.browser.archive_wikipedia import UnknownArticleError, WikipediaHistory
from open_deep_research.browser.web_pages import WebPages
from open_deep_research.core.addresses import host_of, refusal
from open_deep_research.core.budget import Budget, Limits
from open_deep_research.core.clock import now
from open_deep_research.core.errors import (
    BlockedError,
    BudgetExceededError,
    DocumentError,
    FetchError,
    RefusedError,
    UnreachableError,
)
from open_deep_research.core.evidence import Source
from open_deep_research.core.secrets import redact
from open_deep_research.core.settings import Settings
from open_deep_research.net import block_pages, policy
from open_deep_research.net.client import Response
from open_deep_research.net.services import contact_advice
from open_deep_research.runs.span import Span

T = TypeVar("T")
_FALLBACK_SECONDS = 12.0


class Archive:
    """`private_hosts` are never named to the public archive, even if they have public addresses."""

    def __init__(self, settings: Settings, pages: WebPages, private_hosts: Sequence[str]) -> None:
        self._settings, self._pages = settings, pages
        self._private_hosts = policy.AllowList(private_hosts)
        self._wayback = Wayback(settings.credentials)
        self._wikipedia = WikipediaHistory(settings.credentials, settings.contact)
        self._copies: dict[str, Source] = {}
        self._copying: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)

    def original_of(self, address: str) -> str | None:
        """Return the page that an address shows an old copy of; None for an ordinary address."""
        if not host_of(address):
            return None
        return self._wayback.original_of(address) or self._wikipedia.original_of(address)

    def check(self, address: str) -> None:
        """Raise RefusedError if the lists rule out a copy's page, or the deny list rules out the archive itself."""
        original = self.original_of(address) or address
        deny, only = self._settings.deny, self._settings.only
        if error := refusal(original, deny, only) or refusal(address, deny, ()):
            raise type(error)(f"Refused: {redact(str(error))}")

    def copy(self, span: Span, address: str) -> Source:
        """Fetch the copy at an archive's address."""
        return self._copy(self._caller(span), address)

    def as_of(self, span: Span, url: str, moment: datetime) -> Source:
        """Return the page's last copy up to the moment, or else its first."""
        caller = self._caller(span)
        return self._copy(caller, self._ask(url, lambda archive, page: archive.find(caller, page, moment)).address)

    def history(self, span: Span, url: str, start: datetime | None, end: datetime) -> tuple[list[Version], str]:
        """Return the page's copies, oldest first, and a caveat."""
        return self._ask(url, lambda archive, page: archive.history(self._caller(span), page, start, end))

    def replace_dead_link(self, span: Span, url: str, error: FetchError) -> Source | None:
        """Return the latest copy of a dead link, if one can be had at once."""
        status = error.status or 0
        is_dead = isinstance(error, UnreachableError) or status in (404, 410) or status >= 500
        if not is_dead or isinstance(error, RefusedError):
            return None
        try:
            source = self._latest(span, url)
        except (FetchError, DocumentError, BudgetExceededError):
            return None
        note = f"The link is dead ({f'HTTP {status}' if status else 'its host cannot be reached'})."
        return replace(source, document=replace(source.document, notes=(note, *source.document.notes)))

    def replace_blocked_page(self, span: Span, url: str, error: FetchError) -> Source:
        """Return the latest copy of a page that its site refused. Raises the error again if none can be had at once."""
        try:
            source = self._latest(span, url)
        except (RefusedError, BudgetExceededError):
            raise error from None
        except (FetchError, DocumentError) as failure:
            raise type(error)(f"{error}. Its latest copy was tried: {failure}", error.status) from None
        cause = f"HTTP {error.status}" if error.status else "a paywall, login form or bot check"
        advice = contact_advice(url, error.status, self._settings.contact)
        note = f"The live page is blocked ({cause}{advice}). This is an archived copy, which may be out of date."
        # In the title, the reason reaches the citation.
        title = f"{source.title} (archived copy; the live page is blocked)"
        return replace(source, document=replace(source.document, title=title, notes=(note, *source.document.notes)))

    def _latest(self, span: Span, url: str) -> Source:
        budget = Budget(Limits(seconds=_FALLBACK_SECONDS), span.budget)
        caller = ArchiveClient(self._pages.client, span, budget, may_wait=False)

        def latest() -> Source:
            self._check_wayback_may_know(url)
            return self._copy(caller, self._wayback.find(caller, url, datetime.now(UTC)).address)

        return budget.wait_for(latest)

    def _caller(self, span: Span) -> ArchiveClient:
        return ArchiveClient(self._pages.client, span, span.budget)

    def _ask(self, url: str, question: Callable[[Wayback | WikipediaHistory, str], T]) -> T:
        if not host_of(url):
            raise FetchError(f"Only web pages have old copies, and {redact(url)} is not a valid web address")
        page = self.original_of(url) or url
        self.check(page)
        if self._wikipedia.keeps(page):
            with suppress(UnknownArticleError):
                return question(self._wikipedia, page)
        self._check_wayback_may_know(page)
        return question(self._wayback, page)

    def _check_wayback_may_know(self, url: str) -> None:
        self.check(self._wayback.address_of(url))
        if urlsplit(url).username is not None or redact(url) != url:
            raise RefusedError("Refused: an address that holds a password or key is not sent to the archive")
        if not self._wayback.is_own and self._is_private(host_of(url)):
            raise RefusedError(f"Refused: {host_of(url)} is a private host, so it is not named to the public archive")

    def _is_private(self, host: str) -> bool:
        if host in self._private_hosts:
            return True
        try:
            policy.check_name(host)
            # A name that no longer resolves is what an archive is for.
            with suppress(OSError, UnicodeError):
                policy.public_addresses(host, None)
        except RefusedError:
            return True
        return False

    def _copy(self, caller: ArchiveClient, address: str) -> Source:
        self.check(address)
        with self._copying[address]:
            if address not in self._copies:
                self._copies[address] = self._fetch(caller, address)
            return self._copies[address]

    def _fetch(self, caller: ArchiveClient, address: str) -> Source:
        if not self.original_of(address):
            raise FetchError(f"The archive gave {address}, which is not the address of a copy")
        copy = (self._wayback if self._wayback.original_of(address) else self._wikipedia).fetch(caller, address)
        # A redirect may have led to another page.
        self.check(copy.address)
        reply = Response(copy.original_url, 200, {"Content-Type": copy.content_type}, copy.body)
        document = self._pages.convert(reply, copy.name, caller.budget)
        if block := block_pages.detect(reply, document):
            raise BlockedError(f"The copy from {copy.time[:10]} shows {block} in place of the page: try another date")
        # In the title, the date goes wherever the source is named.
        title = f"{copy.title or document.title or copy.original_url} (as of {copy.time[:10]})"
        document = replace(document, title=title, notes=(copy.note, *document.notes))
        return Source(copy.address, document, now(), copy.time, copy.original_url)
