"""A web address as a source: from the cache or the site, drawn by a browser if need be, and never a wall."""

from dataclasses import replace
from urllib.parse import urldefrag

from open_deep_research.browser import chromium, firecrawl
from open_deep_research.browser.page_cache import Page, PageCache, may_store
from open_deep_research.browser.youtube import read_transcript, video_id
from open_deep_research.core.clock import now
from open_deep_research.core.errors import BlockedError, DocumentError, FetchError, RefusedError
from open_deep_research.core.evidence import Document, Source
from open_deep_research.core.secrets import redact
from open_deep_research.core.settings import Settings
from open_deep_research.core.text import clip
from open_deep_research.documents.charset import looks_like_text
from open_deep_research.documents.converter import MarkdownConverter
from open_deep_research.documents.html.reader import DRAWN_BY_SCRIPT, MAYBE_DRAWN_BY_SCRIPT
from open_deep_research.net import walls
from open_deep_research.net.cache import cache_for
from open_deep_research.net.client import HttpClient, Response
from open_deep_research.net.robots import Robots

# Text takes many times its size in memory while it is converted, the more so the finer it is divided.
_LARGEST_TEXT = 8_000_000
_MOST_TAGS = 150_000
_MOST_FIELDS = 1_200_000
_NO_BROWSER = 'drawing it needs Chromium with the "render" extra, or FIRECRAWL_API_KEY'


class WebPages:
    def __init__(self, settings: Settings, converter: MarkdownConverter) -> None:
        robots = Robots(cache_for(settings), settings.cache_hours * 3600) if settings.robots else None
        self.client = HttpClient(
            settings.allow_host, settings.contact, deny=settings.deny, only=settings.only, robots=robots
        )
        self._cache = PageCache(settings, self.client.scope)
        self._browser = settings.browser
        self._converter = converter

    def load(self, url: str, *, whole_page: bool = False) -> Source:
        """Its `retrieved_at` is when the site was asked, also if the cache answers."""
        if video := video_id(url):
            self.client.check(url)
            self.client.check(f"https://www.youtube.com/watch?v={video}")
            return Source(url, read_transcript(video, self.client), now())
        converted: list[Document] = []

        def fetch() -> tuple[Page, bool]:
            page, document = self._fetch(url, whole_page)
            converted.append(document)
            return page, bool(page.drawn_by) or MAYBE_DRAWN_BY_SCRIPT not in document.notes

        page = self._cache.get_or_fetch(urldefrag(url).url, whole_page, fetch)
        document = converted[0] if converted else self._convert(page, whole_page)
        if page.drawn_by:
            notes = [note for note in document.notes if note != MAYBE_DRAWN_BY_SCRIPT]
            document = replace(document, notes=(*notes, f"The page is drawn by script; {page.drawn_by} drew it."))
        return Source(urldefrag(page.response.url).url, document, page.fetched_at)

    def response(self, url: str) -> Response:
        """The site's own bytes."""

        def fetch() -> tuple[Page, bool]:
            response = self.client.fetch(url)
            # Whether HTML is a wall or an empty shell shows only when it is converted.
            return Page(response), bool(response.body) and not (walls.is_markup(response) or walls.wall_in(response))

        page = self._cache.get_or_fetch(urldefrag(url).url, False, fetch)
        return self.client.fetch(url) if page.drawn_by else page.response

    def _fetch(self, url: str, whole_page: bool) -> tuple[Page, Document]:
        page = Page(self.client.fetch(url))
        try:
            document = self._convert(page, whole_page)
        except DocumentError as error:
            if DRAWN_BY_SCRIPT not in str(error):
                raise
            drawn = self._draw(page.response, whole_page)
            if isinstance(drawn, str):
                raise DocumentError(f"{error}: {drawn}; {walls.OTHER_WAYS}") from None
            return drawn
        if MAYBE_DRAWN_BY_SCRIPT not in document.notes:
            return page, document
        drawn = self._draw(page.response, whole_page)
        if isinstance(drawn, str):
            return page, replace(document, notes=(*document.notes, f"It was not drawn: {drawn}; {walls.OTHER_WAYS}."))
        return drawn if len(drawn[1].text_content) >= len(document.text_content) else (page, document)

    def _draw(self, shell: Response, whole_page: bool) -> tuple[Page, Document] | str:
        """The drawn page, or why there is none."""
        reasons = []
        for way in (self._by_chromium, self._by_firecrawl):
            try:
                if page := way(shell, whole_page):
                    if not may_store(shell):
                        headers = {**page.response.headers, "Cache-Control": "no-store"}
                        page = replace(page, response=replace(page.response, headers=headers))
                    return page, self._convert(page, whole_page)
            except (BlockedError, RefusedError):
                raise
            except FetchError as error:
                reasons.append(str(error))
            except DocumentError as error:
                reasons.append("a browser showed no text either" if DRAWN_BY_SCRIPT in str(error) else str(error))
        return "; ".join(reasons) or _NO_BROWSER

    def _by_chromium(self, shell: Response, whole_page: bool) -> Page | None:
        program = chromium.find_browser(self._browser)
        return Page(chromium.draw(shell, self.client, program), drawn_by="Chromium") if program else None

    def _by_firecrawl(self, shell: Response, whole_page: bool) -> Page | None:
        if not firecrawl.can_scrape(shell.url, self.client):
            return None
        url, document = firecrawl.scrape(shell.url, self.client, whole_page=whole_page)
        return Page(Response(url, 200, {}, document.text_content.encode()), drawn_by="Firecrawl", title=document.title)

    def _convert(self, page: Page, whole_page: bool) -> Document:
        response = page.response
        if limit := _limit_passed(response.body):
            remedy = "download it and work on the file"
            raise DocumentError(f"Cannot read {response.filename}: it is over the limit of {limit}; {remedy}")
        if page.title is not None:
            document = Document(response.body.decode(), page.title)
            _refuse(walls.wall_in_text(document), response)
            return document
        try:
            document = self._converter.convert_bytes(
                response.body,
                name=response.filename,
                content_type=response.content_type,
                url=response.url,
                whole_page=whole_page,
            )
        except DocumentError:
            _refuse(walls.wall_in(response), response)
            raise
        _refuse(walls.wall_in(response, document), response)
        return document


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


def _refuse(wall: str | None, response: Response) -> None:
    if wall:
        address = clip(redact(response.url), 200)
        raise BlockedError(f"Could not read {address}: {wall} stands in its place; {walls.OTHER_WAYS}") from None
