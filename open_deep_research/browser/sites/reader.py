"""Finds the site whose API has a route for an address, and makes a source of its answer."""

from dataclasses import replace

from open_deep_research.browser.archive_service import ArchiveClient
from open_deep_research.browser.page_cache import FetchedPage, PageCache
from open_deep_research.browser.sites.arxiv import Arxiv
from open_deep_research.browser.sites.base import Address, Page, Site
from open_deep_research.browser.sites.github import GitHub
from open_deep_research.browser.sites.mediawiki import MediaWiki
from open_deep_research.browser.web_pages import WebPages
from open_deep_research.core.addresses import host_of
from open_deep_research.core.budget import Budget
from open_deep_research.core.errors import DocumentError, FetchError, RobotsError
from open_deep_research.core.evidence import Source
from open_deep_research.core.settings import Settings
from open_deep_research.net.response import Response
from open_deep_research.runs.span import Span


class SiteApis:
    """Each method takes the `refusal` that robots.txt gave, and raises it again if no API has a route."""

    def __init__(self, settings: Settings, pages: WebPages) -> None:
        self._pages = pages
        self._cache = PageCache(settings, f"api {pages.client.scope}")
        self._sites: list[Site] = [MediaWiki(settings), GitHub(settings.credentials), Arxiv(settings.credentials)]

    def load(self, span: Span, url: str, refusal: RobotsError) -> Source:
        """Return what the address shows, as a source under that address. Raises FetchError or DocumentError."""
        page = self._fetch(span, span.budget, url, refusal)
        document = self._pages.document_of(page, span.budget)
        note = f"robots.txt closes this page, so its content was read through the API that {host_of(url)} offers."
        return Source(url, replace(document, notes=(note, *document.notes)), page.fetched_at)

    def response(self, url: str, budget: Budget, refusal: RobotsError) -> Response:
        """Return the file at the address, or a list as Markdown. Raises FetchError."""
        return self._fetch(Span(), budget, url, refusal).response

    def _fetch(self, span: Span, budget: Budget, url: str, refusal: RobotsError) -> FetchedPage:
        caller = ArchiveClient(self._pages.client, span, budget)
        return self._cache.get_or_fetch(url, False, lambda: (self._read(caller, Address.parse(url), refusal), True))

    def _read(self, caller: ArchiveClient, address: Address, refusal: RobotsError) -> FetchedPage:
        # Such a step would lead to another part of the API than the route means.
        if {".", ".."} & set(address.path.split("/")):
            raise refusal
        for site in self._sites:
            try:
                answer = site.read(caller, address)
            except (LookupError, TypeError, ValueError, AttributeError, DocumentError):
                raise FetchError(f"{site.name} gave a reply that cannot be read") from None
            if isinstance(answer, Page):
                headers = {"Content-Type": "text/markdown; charset=utf-8"}
                body = answer.markdown.encode(errors="replace")
                return FetchedPage(Response(address.url, 200, headers, body), title=answer.title)
            if answer:
                return FetchedPage(replace(answer, url=address.url))
        raise refusal
