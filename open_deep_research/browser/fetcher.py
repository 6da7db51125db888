"""Fetches and converts what lies outside a work folder: web pages, archived copies and the user's collections."""

import threading
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Literal
from urllib.parse import urldefrag

from open_deep_research.browser.archive import Archive
from open_deep_research.browser.archive_dates import parse_date
from open_deep_research.browser.sites.reader import SiteApis
from open_deep_research.browser.web_pages import WebPages
from open_deep_research.core.addresses import refusal
from open_deep_research.core.budget import Budget
from open_deep_research.core.errors import BlockedError, FetchError, RobotsError
from open_deep_research.core.evidence import Source
from open_deep_research.core.lazy import lazy_property
from open_deep_research.core.settings import Settings
from open_deep_research.documents.backends import LocalSpeech, MediaBackends
from open_deep_research.documents.isolated import IsolatedConverter
from open_deep_research.net.response import Response
from open_deep_research.runs.span import Span
from open_deep_research.search.catalogue import Catalogue
from open_deep_research.search.collection import Collection
from open_deep_research.search.collection_progress import OnProgress


class Fetcher:
    """Shared by all agents of a run, so that each page is fetched once.

    Args:
        settings: The address rules, the cache, the collections and the credentials.
        whole_page: Whether to keep the menus and footers of web pages.
        private_hosts: Hosts that are never named to the public archive. By default, those in `allow_host`.
        archive_if_blocked: Whether a page that its site refuses gives way to its latest archived copy.
    """

    def __init__(
        self,
        settings: Settings,
        *,
        whole_page: bool = False,
        private_hosts: Sequence[str] | None = None,
        archive_if_blocked: bool = True,
    ) -> None:
        self._archive_if_blocked = archive_if_blocked
        self.settings, self.whole_page = settings, whole_page
        self._private_hosts = settings.allow_host if private_hosts is None else private_hosts
        self._hosted_speech = None
        if settings.transcription_model:
            from open_deep_research.models.transcription import HostedSpeech

            self._hosted_speech = HostedSpeech.from_settings(settings.transcription_model, settings)
        self.pages = WebPages(settings, self.converter, whole_page=whole_page)
        self.client = self.pages.client
        self._fetched: dict[str, Source] = {}
        self._fetching: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        self._collections: list[Collection] = []
        self._catalogue = Catalogue(self._collections, settings.deny)
        self._indexing = threading.Lock()

    @lazy_property
    def archive(self) -> Archive:
        return Archive(self.settings, self.pages, self._private_hosts)

    @lazy_property
    def _apis(self) -> SiteApis:
        return SiteApis(self.settings, self.pages)

    @property
    def collections(self) -> list[Collection]:
        """Those in `docs`. The first use brings their indexes up to date."""
        return self.index(Budget())

    def index(
        self, budget: Budget, on_progress: OnProgress | None = None, *, wait_for_ocr: bool = False
    ) -> list[Collection]:
        """Return the collections, and index within the budget those that are not open yet."""
        reranker: Literal["auto"] | None = "auto" if self.settings.rerank else None
        with self._indexing:
            for path in self.settings.docs[len(self._collections) :]:
                collection = Collection(
                    path,
                    reranker=reranker,
                    storage=self.settings.storage,
                    budget=budget,
                    wait_for_ocr=wait_for_ocr,
                    on_progress=on_progress,
                )
                self._collections.append(collection)
        return self._collections

    def catalogue(self, budget: Budget) -> Catalogue:
        """Return the list of the collections' documents."""
        self.index(budget)
        return self._catalogue

    def converter(self, budget: Budget) -> IsolatedConverter:
        """Return a converter whose calls to a transcription service end with the budget."""
        if self._hosted_speech:
            return IsolatedConverter(senses=MediaBackends(speech=partial(self._hosted_speech, budget=budget)))
        return IsolatedConverter(senses=MediaBackends(speech=LocalSpeech(self.settings.speech_model)))

    def page(self, span: Span, address: str, at: str | None = None) -> Source:
        """Return a web page as it is now, or as it was at a date. Raises FetchError or DocumentError."""
        url = address.partition("#")[0]
        self.require_web(url)
        if at is not None:
            return self.archive.as_of(span, url, parse_date(at).last)
        with self._fetching[url]:
            if url not in self._fetched:
                self._fetched[url] = self._fetch(span, url)
            return self._fetched[url]

    def response(self, url: str, budget: Budget) -> Response:
        """Return a site's own bytes, or raise FetchError."""
        self.require_web(url)
        if self.archive.original_of(url):
            self.archive.check(url)
        try:
            return self.pages.response(url, budget)
        except RobotsError as error:
            return self._apis.response(urldefrag(url).url, budget, error)

    def document(self, address: str) -> Source | None:
        """Return the document at that address in one of the collections, unless the deny list hides it."""
        found = (source for collection in self.collections if (source := collection.open(address)))
        return next(
            (self._catalogue.titled(each) for each in found if not refusal(each.url, self.settings.deny, ())), None
        )

    def remember(self, source: Source, address: str = "") -> None:
        """Serve this source from now on for the address, which by default is its own."""
        self._fetched.setdefault(urldefrag(address or source.url).url, source)

    def require_web(self, url: str) -> None:
        """Raise FetchError if the web is off."""
        if not self.settings.uses_web:
            raise FetchError(f"Cannot open {url}: the web is off, so use only the local documents")

    def _fetch(self, span: Span, url: str) -> Source:
        if self.archive.original_of(url):
            return self.archive.copy(span, url)
        try:
            return self.pages.load(url, span.budget)
        except RobotsError as error:
            return self._apis.load(span, url, error)
        except FetchError as error:
            if isinstance(error, BlockedError) or error.status == 403:
                if not self._archive_if_blocked:
                    raise
                return self.archive.replace_blocked_page(span, url, error)
            if copy := self.archive.replace_dead_link(span, url, error):
                return copy
            raise
