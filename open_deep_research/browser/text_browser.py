"""A browser that shows any document as pages of labelled text."""

import mimetypes
import re
from bisect import bisect_right
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urldefrag, urljoin, urlsplit

from open_deep_research.browser import downloads
from open_deep_research.browser.archive_dates import lateness
from open_deep_research.browser.find import find_all, with_context
from open_deep_research.browser.opener import Opener, is_web
from open_deep_research.browser.page_states import hints
from open_deep_research.browser.reading import best_passages, outline_of
from open_deep_research.browser.request_options import apply_request_kwargs, credentials_with, has_own_headers
from open_deep_research.browser.searcher import Searcher, is_long
from open_deep_research.browser.views import Views, picture_hint, with_short_links, within
from open_deep_research.browser.work_folder import WorkFolder
from open_deep_research.core.addresses import canonical
from open_deep_research.core.errors import DocumentError, FetchError, SetupError
from open_deep_research.core.evidence import Passage, Source
from open_deep_research.core.settings import load_settings
from open_deep_research.core.text import clip, count
from open_deep_research.documents.html.controls import CONTROL_LINE
from open_deep_research.retrieval.passages import cut
from open_deep_research.runs.span import Span

VIEWPORT_SIZE = 5000
_GOAL_VIEW_SIZE = 4400
_PAGE = re.compile(r"#page=(\d{1,9})$")
_BARE_HOST = re.compile(r"([\w-]+\.)+(com|org|net|edu|gov|int|io|info|ai|dev|[a-z]{2}(?=/))(:\d+)?(/|$)")


@dataclass(frozen=True)
class _Tab:
    """Replaced whole and never changed, so that no thread can see one page's text under another's address."""

    address: str = "about:blank"
    pages: tuple[tuple[Passage, ...], ...] = ()
    index: int = 0
    problem: str = "No page is open: call visit_page first."
    wanted: str = ""
    unlisted_hits: tuple[Passage, ...] = ()

    @property
    def source(self) -> Source:
        return self.pages[0][0].source

    def at(self, offset: int) -> "_Tab":
        index = bisect_right(self.pages, offset, key=lambda page: page[-1].end)
        return replace(self, index=min(index, len(self.pages) - 1))


class SimpleTextBrowser:
    """A browser that shows web pages and documents as pages of labelled text.

    Each method returns what a model is shown. A page that cannot be opened gives its reason, and sets `error`.

    Args:
        start_page: An address to visit at once.
        viewport_size: About how many characters one part of a document has.
        downloads_folder: Where `download`, and a visit to a file that is not text, save it. Its files can be visited.
        serpapi_key: A key for SerpApi, in place of `SERPAPI_API_KEY`.
        request_kwargs: The `headers` and the `timeout` in seconds for each request for a page. A header other than
            User-Agent turns the page cache off.
        opener: A run's opener. A run hands in this and the next two; a program leaves them out.
        searcher: A run's searcher.
        span: Where the browser's work is logged, and which budget it uses.
        **settings: Fields of `Settings`, such as `allow_host` and `docs`.

    Raises:
        SetupError: A setting, or something in `request_kwargs`, is unknown or not valid.
    """

    def __init__(
        self,
        start_page: str | None = None,
        viewport_size: int | None = VIEWPORT_SIZE,
        downloads_folder: str | Path | None = None,
        serpapi_key: str | None = None,
        request_kwargs: Mapping[str, Any] | None = None,
        *,
        opener: Opener | None = None,
        searcher: Searcher | None = None,
        span: Span | None = None,
        **settings: Any,
    ) -> None:
        self.viewport_size = viewport_size or VIEWPORT_SIZE
        self.downloads_folder = downloads.make_folder(downloads_folder) if downloads_folder else None
        if serpapi_key:
            if settings.get("credentials"):
                raise SetupError("Give serpapi_key or credentials, not both")
            settings["credentials"] = credentials_with(serpapi_key)
        if request_kwargs and has_own_headers(request_kwargs):
            settings["cache_hours"] = 0
        work_folder = WorkFolder(self.downloads_folder) if self.downloads_folder else None
        self.opener = opener or Opener(load_settings(**settings), work_folder)
        if request_kwargs:
            apply_request_kwargs(self.opener.fetcher.client, request_kwargs)
        self.searcher = searcher or Searcher(self.opener)
        self.span = span or Span()
        self.views = Views(self.opener.evidence, self.span)
        self._tab = _Tab()
        self._visited: dict[Source, str | None] = {}
        """In order, each with the date at which its links open; None for today."""
        if start_page and start_page != "about:blank":
            self.visit_page(start_page)

    @property
    def address(self) -> str:
        """The address in view."""
        return self._tab.address

    @property
    def error(self) -> str | None:
        """Why no page is open, or None if one is."""
        return self._tab.problem or None

    @property
    def page_title(self) -> str:
        """The title of the open page, or ""."""
        tab = self._tab
        return tab.source.title if tab.pages else ""

    @property
    def page_content(self) -> str:
        """The whole text of the open page, or the error."""
        tab = self._tab
        return tab.source.text if tab.pages else tab.problem

    @property
    def viewport(self) -> str:
        """The plain text of the part in view."""
        tab = self._tab
        if not tab.pages:
            return tab.problem
        page = tab.pages[tab.index]
        return tab.source.text[page[0].start : page[-1].end]

    def search(self, query: str, year: int | None = None) -> str:
        """Search the web or `docs`, one query to a line, and return the results. Raises SearchError if all fail."""
        pages = 2 if "\n" in query.strip() else 1
        found = self.searcher.search(self.span, query, year, 6 * pages, several=True, top_if_long=12)
        if found.passages and is_long(found.passages[0].source):
            pages = 2
        return self.views.search(replace(found, passages=within(found.passages, self.viewport_size * pages)))

    def visit_page(self, url: str, goal: str | None = None, *, at: str | None = None) -> str:
        """Open a page, and return its first part or the reason why it cannot be opened.

        Args:
            url: An address, a link of a visited page, the label of a passage, or the name of a document in `docs`.
                With `#page=12` at its end, a PDF opens at that page.
            goal: What to look for. With it, only the passages that bear on it are shown.
            at: A date. The page is opened as it was then, and its links lead to that date too.
        """
        try:
            source, offset, at = self._open(url.strip(), at)
        except FetchError as error:
            return self._view(_Tab(url, problem=f"Error: {error}"))
        except DocumentError as error:
            saved = self._save_if_file(url.strip()) if at is None else ""
            return self._view(_Tab(url, problem=f"Error: {error}\n{saved}".rstrip()))
        self._visited[source] = at
        # Web pages have no marks, so they are not fetched again to learn their type.
        kind = mimetypes.guess_type(urlsplit(source.url).path)[0] or "text/"
        saved = self._save_if_file(source.url) if source.document.marks or not kind.startswith("text/") else ""
        if (page := _PAGE.search(url.strip())) and "page=1" in source.document.anchors and not self.views.is_legacy:
            view = self._show_page(source, int(page[1]), goal)
        else:
            view = self.show(source, offset, goal)
        return "\n".join(filter(None, [lateness(source, at), saved, view]))

    def download(self, url: str) -> str:
        """Save what is at an address in `downloads_folder` or the run's work folder, and say where.

        Raises:
            FetchError: There is no such folder, or the address cannot be fetched.
        """
        if self.downloads_folder is None:
            return f"Saved in the work folder as {self.opener.download(self.span, self.resolve(url))}"
        data, name, _ = self.opener.load_bytes(self.span, self.resolve(url))
        return downloads.save(self.downloads_folder, name, data)

    def _save_if_file(self, url: str) -> str:
        if self.downloads_folder is None or not is_web(address := self.resolve(url)):
            return ""
        try:
            response = self.opener.fetcher.response(address, self.span.budget)
            if response.content_type.startswith("text/") or "html" in response.content_type:
                return ""
            return downloads.save(self.downloads_folder, response.filename, response.body)
        except FetchError as error:
            return f"It was not saved: {error}"

    def show(self, source: Source, offset: int = 0, goal: str | None = None) -> str:
        """Show a source that is already open, from an offset or for a goal."""
        self._visited[source] = self._visited.pop(source, None)
        tab = _Tab(source.url, self._paginate(source, offset), problem="").at(offset)
        if not goal or len(tab.pages) == 1:
            return self._view(tab)
        return self._view_for_goal(tab, goal)

    def _show_page(self, source: Source, number: int, goal: str | None) -> str:
        """Show a printed page to its end, even if that takes up to twice the usual room."""
        anchors = source.document.anchors
        if (start := anchors.get(f"page={number}")) is None:
            last = sum(name.startswith("page=") for name in anchors)
            return f"There is no such page: the last is {last}.\n{self.show(source, 0, goal)}"
        end = anchors.get(f"page={number + 1}", len(source.text))
        self._visited[source] = self._visited.pop(source, None)
        tab = _Tab(source.url, self._paginate(source, start, end), problem="").at(start)
        is_cut = source.text[tab.pages[tab.index][-1].end : end].strip()
        return self._view(tab) + (f"\nPage {number} goes on in the next part." if is_cut else "")

    def page_down(self) -> str:
        """Move to the next part and return it."""
        return self._turn(1, "This is the end of the document.")

    def page_up(self) -> str:
        """Move to the part before and return it."""
        return self._turn(-1, "This is the start of the document.")

    def find_on_page(self, text: str) -> str | None:
        """List the hits and move to the first, or return None if there is none. `*` stands for a few characters."""
        tab = self._tab
        hits = find_all(tab.source, text) if tab.pages else []
        if not hits:
            return None
        tab = replace(tab.at(hits[0][0]), wanted=text, unlisted_hits=tuple(with_context(tab.source, hits)))
        return self._list_hits(tab, f"{count(len(hits), 'hit')} for {text!r}.")

    def find_next(self) -> str | None:
        """List more hits of the last find, or return None if all have been listed."""
        tab = self._tab
        if not tab.unlisted_hits:
            return None
        return self._list_hits(tab.at(tab.unlisted_hits[0].start), f"More hits for {tab.wanted!r}.")

    def _open(self, link: str, at: str | None) -> tuple[Source, int, str | None]:
        """Return the source, the place in it, and the date at which its links open."""
        if passage := self.opener.evidence.passage(link):
            if at is None:
                return passage.source, passage.start, self._visited.get(passage.source)
            link = passage.source.url
        address = self.resolve(link)
        source = None
        if at is None and (then := self._date_of_link(link, address)):
            # A page that was never archived is better seen as it is today than not at all.
            with suppress(FetchError):
                source, at = self.opener.open(self.span, address, then), then
        source = source or self.opener.open(self.span, address, at)
        # Whoever names an old copy is in the past too. Whoever only met a dead link is not.
        if at is None and source.archived_at and urlsplit(address).netloc == urlsplit(source.url).netloc:
            at = source.archived_at
        return source, source.document.anchors.get(unquote(address.partition("#")[2]), 0), at

    def _date_of_link(self, link: str, address: str) -> str | None:
        """Return the date of the latest page with this link. A past page's own whole address means today."""
        visited, page = list(self._visited.items())[::-1], address.partition("#")[0]
        if not is_web(page) or not any(at for _, at in visited) or self.opener.archive.original_of(page):
            return None
        if "://" in link and any(canonical(source.original_url) == canonical(page) for source, _ in visited):
            return None
        has_link = re.compile(rf"\]\({re.escape(page)}[)#]").search
        return next((at for source, at in visited if has_link(source.text)), None)

    def resolve(self, address: str) -> str:
        """Return the whole address for a link as a page showed it."""
        address = address.removeprefix("<").removesuffix(">")
        work_folder = self.opener.work_folder
        if is_web(address) or "://" in address or (work_folder and work_folder.holds(address)):
            return address
        # Pages may have been visited side by side, so a relative link belongs to the latest one that has it.
        visited = list(self._visited)[::-1]
        try:
            for source in visited:
                for joined in (urljoin(base, address) for base in (source.url, source.original_url) if base):
                    if f"]({urldefrag(joined).url}" in source.text or address[:1] == "#":
                        return joined
            if _BARE_HOST.match(address):
                return f"https://{address}"
            if self._may_name_a_document(address):
                return address
            return urljoin(visited[0].original_url or visited[0].url, address) if visited else address
        except ValueError:
            raise FetchError(f"{address!r} is not a valid address") from None

    def _may_name_a_document(self, address: str) -> bool:
        is_link = address.startswith(("/", "./", "../", "?"))
        return bool(self.opener.settings.docs) and not is_link and not self.span.log.is_legacy

    def _paginate(self, source: Source, opening_at: int, unbroken_to: int = 0) -> tuple[tuple[Passage, ...], ...]:
        pages: list[list[Passage]] = []
        size = end = 0
        for passage in cut(source) or [Passage(source, 0, len(source.text))]:
            room = self.viewport_size * (2 if opening_at <= passage.start < unbroken_to else 1)
            if not pages or size >= room or end <= opening_at < passage.end:
                pages.append([])
                size = 0
            pages[-1].append(passage)
            size, end = size + len(with_short_links(passage.text, source.url)), passage.end
        return tuple(map(tuple, pages))

    def _turn(self, by: int, at_edge: str) -> str:
        tab = self._tab
        if tab.pages and not 0 <= tab.index + by < len(tab.pages):
            return at_edge
        return self._view(replace(tab, index=tab.index + by))

    def _view(self, tab: _Tab) -> str:
        self._tab = tab
        if not tab.pages:
            return tab.problem
        page = tab.pages[tab.index]
        view = f"Part {tab.index + 1} of {len(tab.pages)}.\n{self.views.page(page)}"
        return "\n".join([self._with_hints(view, tab.source, page[0].start, page[-1].end), *picture_hint(page)])

    def _with_hints(self, view: str, source: Source, start: int, end: int) -> str:
        controls = [line[0] for line in CONTROL_LINE.finditer(source.text) if line.end() > start and line.start() < end]
        return "\n".join([view, *hints(source, "\n".join(controls), interactive=self.opener.settings.interactive)])

    def _view_for_goal(self, tab: _Tab, goal: str) -> str:
        ranked = best_passages(tab.source, goal, 12, is_legacy=self.views.is_legacy)
        if not ranked:
            return f"Nothing here has the goal's words. {self._view(tab)}"
        self._tab = tab.at(ranked[0].start)
        # What the goal asks for may lie behind a form that has none of its words.
        forms = [clip(line[0], 600) for line in CONTROL_LINE.finditer(tab.source.text) if line[1] == "Form"]
        outline = "\n".join(filter(None, [outline_of(tab.source, goal), *forms[:2]]))
        room = min(self.viewport_size, _GOAL_VIEW_SIZE) - len(outline) - len(tab.address) - 300
        # Links take room, and a released run must be shown the passages that it cited.
        links = not self.views.is_legacy
        best = sorted(within(ranked, room, links=links), key=lambda passage: passage.start)
        view = (
            f"Only the best passages; the document has {len(tab.pages)} parts. Visit a label to read on from it.\n"
            + self.views.excerpts(best, outline, links=links)
        )
        return "\n".join([self._with_hints(view, tab.source, 0, len(tab.source.text)), *picture_hint(best)])

    def _list_hits(self, tab: _Tab, summary: str) -> str:
        listed = within(tab.unlisted_hits, self.viewport_size * 3 // 5)
        self._tab = replace(tab, unlisted_hits=tab.unlisted_hits[len(listed) :])
        more = " find_next lists more." if len(listed) < len(tab.unlisted_hits) else ""
        return f"{summary}{more}\n{self.views.excerpts(listed)}"
