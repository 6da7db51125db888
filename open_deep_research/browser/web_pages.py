"""A web page as a source: from the cache or the site, with JavaScript rendering, and never a paywall or bot check."""

from collections.abc import Callable
from dataclasses import replace
from urllib.parse import urldefrag

from open_deep_research.browser import chromium, firecrawl
from open_deep_research.browser.page_cache import FetchedPage, PageCache, may_store
from open_deep_research.browser.youtube import read_transcript, video_id
from open_deep_research.core.budget import Budget
from open_deep_research.core.clock import now
from open_deep_research.core.errors import BlockedError, DocumentError, FetchError, RefusedError
from open_deep_research.core.evidence import Document, Source
from open_deep_research.core.secrets import redact
from open_deep_research.core.settings import Settings
from open_deep_research.core.text import clip
from open_deep_research.documents.charset import looks_like_text
from open_deep_research.documents.converter import MarkdownConverter
from open_deep_research.documents.html.reader import MAY_NEED_RENDERING, NeedsJavaScriptError
from open_deep_research.net import block_pages
from open_deep_research.net.cache import cache_for
from open_deep_research.net.client import HttpClient, Response
from open_deep_research.net.robots import Robots

# Text takes many times its size in memory while it is converted, the more so the finer it is divided.
_LARGEST_TEXT = 8_000_000
_MOST_TAGS = 150_000
_MOST_FIELDS = 1_200_000
_NO_BROWSER = 'rendering it needs Chromium with the "render" extra, or FIRECRAWL_API_KEY'


class WebPages:
    """Loads pages under the settings' rules. `converter` gives the converter for a job with that budget."""

    def __init__(
        self, settings: Settings, converter: Callable[[Budget], MarkdownConverter], *, whole_page: bool = False
    ) -> None:
        robots = Robots(cache_for(settings), settings.cache_hours * 3600) if settings.robots else None
        self.client = HttpClient(
            settings.allow_host, settings.contact, deny=settings.deny, only=settings.only, robots=robots
        )
        self._cache = PageCache(settings, self.client.scope)
        self._browser, self._credentials = settings.browser, settings.credentials
        self._converter, self._whole_page = converter, whole_page

    def load(self, url: str, budget: Budget | None = None) -> Source:
        """Fetch and convert a page. Its `retrieved_at` is when the site was asked, also if the cache answers."""
        budget = budget or Budget()
        if video := video_id(url):
            self.client.check(url)
            self.client.check(f"https://www.youtube.com/watch?v={video}")
            return Source(url, read_transcript(video, self.client, budget), now())
        converted: list[Document] = []

        def fetch() -> tuple[FetchedPage, bool]:
            page, document = self._fetch(url, budget)
            converted.append(document)
            return page, bool(page.rendered_by) or MAY_NEED_RENDERING not in document.notes

        page = self._cache.get_or_fetch(urldefrag(url).url, self._whole_page, fetch)
        document = converted[0] if converted else self._convert(page, budget)
        if page.rendered_by:
            notes = [note for note in document.notes if note != MAY_NEED_RENDERING]
            document = replace(document, notes=(*notes, f"The page needs JavaScript; {page.rendered_by} rendered it."))
        return Source(urldefrag(page.response.url).url, document, page.fetched_at)

    def response(self, url: str, budget: Budget | None = None) -> Response:
        """Return the site's own bytes."""

        def fetch() -> tuple[FetchedPage, bool]:
            response = self.client.fetch(url, budget)
            # Whether HTML is a paywall, a bot check or an empty shell shows only when it is converted.
            is_doubtful = not response.body or block_pages.is_markup(response) or block_pages.detect(response)
            return FetchedPage(response), not is_doubtful

        page = self._cache.get_or_fetch(urldefrag(url).url, False, fetch)
        return self.client.fetch(url, budget) if page.rendered_by else page.response

    def convert(self, response: Response, name: str, budget: Budget) -> Document:
        """Convert a reply as it is, or raise DocumentError."""
        return self._converter(budget).convert_bytes(
            response.body, name=name, content_type=response.content_type, url=response.url, whole_page=self._whole_page
        )

    def _fetch(self, url: str, budget: Budget) -> tuple[FetchedPage, Document]:
        page = FetchedPage(self.client.fetch(url, budget))
        try:
            document = self._convert(page, budget)
        except NeedsJavaScriptError as error:
            rendered = self._render(page.response, budget)
            if isinstance(rendered, str):
                raise DocumentError(f"{error}: {rendered}; {block_pages.ADVICE}") from None
            return rendered
        if MAY_NEED_RENDERING not in document.notes:
            return page, document
        rendered = self._render(page.response, budget)
        if isinstance(rendered, str):
            note = f"It was not rendered: {rendered}; {block_pages.ADVICE}."
            return page, replace(document, notes=(*document.notes, note))
        # A figure may take the place of a longer "Loading…".
        return rendered if len(rendered[1].text_content) >= 0.9 * len(document.text_content) else (page, document)

    def _render(self, shell: Response, budget: Budget) -> tuple[FetchedPage, Document] | str:
        """Return the rendered page, or why there is none."""
        reasons = []
        for renderer in (self._by_chromium, self._by_firecrawl):
            budget.check()
            try:
                if page := renderer(shell, budget):
                    if not may_store(shell):
                        headers = {**page.response.headers, "Cache-Control": "no-store"}
                        page = replace(page, response=replace(page.response, headers=headers))
                    return page, self._convert(page, budget)
            except (BlockedError, RefusedError):
                raise
            except NeedsJavaScriptError:
                reasons.append("a browser showed no text either")
            except (FetchError, DocumentError) as error:
                reasons.append(str(error))
        return "; ".join(reasons) or _NO_BROWSER

    def _by_chromium(self, shell: Response, budget: Budget) -> FetchedPage | None:
        if not (program := chromium.find_browser(self._browser)):
            return None
        return FetchedPage(chromium.render(shell, self.client, program, budget), rendered_by="Chromium")

    def _by_firecrawl(self, shell: Response, budget: Budget) -> FetchedPage | None:
        if not firecrawl.can_scrape(shell.url, self.client, self._credentials):
            return None
        url, document = firecrawl.scrape(shell.url, self.client, self._credentials, whole_page=self._whole_page)
        response = Response(url, 200, {}, document.text_content.encode())
        return FetchedPage(response, rendered_by="Firecrawl", title=document.title)

    def render(self, url: str, budget: Budget) -> Document:
        """Fetch a page anew and run its scripts, whether it seems to need them or not."""
        rendered = self._render(self.client.fetch(url, budget), budget)
        if isinstance(rendered, str):
            raise DocumentError(f"Cannot render {clip(redact(url), 200)}: {rendered}")
        return rendered[1]

    def read(self, response: Response, budget: Budget) -> Document:
        """Convert a reply under the size limits, and refuse it if it is a paywall, login form or bot check."""
        return self._convert(FetchedPage(response), budget)

    def document_of(self, page: FetchedPage, budget: Budget) -> Document:
        """Convert what came from a site's API, which is never a block page. Raises DocumentError."""
        if page.title is not None:
            return Document(page.response.body.decode(), page.title)
        _check_size(page.response)
        return self.convert(page.response, page.response.filename, budget)

    def _convert(self, page: FetchedPage, budget: Budget) -> Document:
        response = page.response
        _check_size(response)
        if page.title is not None:
            document = Document(response.body.decode(), page.title)
            _refuse(block_pages.detect_in_text(document), response)
            return document
        try:
            document = self.convert(response, response.filename, budget)
        except DocumentError:
            _refuse(block_pages.detect(response), response)
            raise
        _refuse(block_pages.detect(response, document), response)
        return document


def _check_size(response: Response) -> None:
    if limit := _limit_passed(response.body):
        remedy = "download it and work on the file"
        raise DocumentError(f"Cannot read {response.filename}: it is over the limit of {limit}; {remedy}")


def _limit_passed(body: bytes) -> str:
    if b"%PDF-" in body[:1024] or not looks_like_text(body):
        return ""
    if len(body) > _LARGEST_TEXT:
        return f"{_LARGEST_TEXT / 1e6:g} MB for text or HTML"
    if body.count(b"<") - body.count(b"</") > _MOST_TAGS:
        return f"{_MOST_TAGS:,} elements"
    if sum(map(body.count, b",;|\t\n")) > _MOST_FIELDS:
        return f"{_MOST_FIELDS:,} lines and fields"
    return ""


def _refuse(block: str | None, response: Response) -> None:
    if block:
        address = clip(redact(response.url), 200)
        raise BlockedError(
            f"Could not read {address}: {block} came in place of the page; {block_pages.ADVICE}"
        ) from None
