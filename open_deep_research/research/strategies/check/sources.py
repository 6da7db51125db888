"""Opens what a checked text cites, and finds the passages that bear on a claim."""

import re
from collections.abc import Callable, Sequence
from functools import cache, partial
from urllib.parse import unquote, urljoin, urlsplit

from open_deep_research.agents.context import Context
from open_deep_research.browser.opener import Opener, is_web
from open_deep_research.core.errors import BudgetExceededError, DocumentError, FetchError, SearchError
from open_deep_research.core.evidence import Passage, Source
from open_deep_research.core.text import clip
from open_deep_research.research.strategies.check.bibliography import Reference
from open_deep_research.research.strategies.check.subject import Subject
from open_deep_research.retrieval.index import RERANKED, PassageIndex, rerank
from open_deep_research.retrieval.passages import cut
from open_deep_research.retrieval.ranking import in_turn, rank
from open_deep_research.retrieval.reranker import local_reranker
from open_deep_research.retrieval.terms import keywords, plain_words, subject_of

_OPENED_AT_ONCE = 6
_PAGES_PER_SEARCH = 3
_PASSAGES_PER_SEARCH = 12
_PASSAGES_PER_CLAIM = 4
_LONGEST_QUERY = 300
_FEWEST_TITLE_KEYWORDS = 2
_TELLING_TITLE_KEYWORDS = 4
_ENTRY_PARTS = re.compile(r"[.,:;?!](?:\s|$)|[\"“”*()]")


class Sources:
    """The evidence for one text. No source that it returns is that text, or a copy of it."""

    def __init__(self, context: Context, subject: Subject) -> None:
        self._context, self._subject, settings = context, subject, context.settings
        self._reranker = local_reranker() if settings.rerank else None
        # `docs` keeps the claims away from search engines. Only `web=False` also keeps the text's links shut.
        self.follows_links = settings.web is not False
        self._web = context.opener
        if self.follows_links and not settings.uses_web:
            self._web = Opener(settings.changed(web=True), evidence=context.evidence)
        self.opened: dict[Reference, Source] = {}
        self.missing: dict[Reference, str] = {}
        """Why each could not be opened."""
        self.unfinished: dict[Reference, SearchError | BudgetExceededError] = {}
        """Those of which it is unknown whether they are there."""
        self._index = cache(PassageIndex.of)
        self._is_subject = cache(lambda source: subject.is_at(source.url) or subject.is_copied_in(source))
        self.given = [source for name in context.attachments if (source := self._try_to_open(name))]

    def open_all(self, references: Sequence[Reference]) -> None:
        def open_one(reference: Reference) -> None:
            try:
                self.opened[reference] = self._resolve(reference)
            except (FetchError, DocumentError) as error:
                self.missing[reference] = str(error)
            except (SearchError, BudgetExceededError) as error:
                self.unfinished[reference] = error

        self._context.span.budget.in_parallel([partial(open_one, each) for each in references], _OPENED_AT_ONCE)

    def cited_passages(self, query: str, references: Sequence[Reference]) -> list[Passage]:
        """Return the best passages of each cited source, with the one that a link's #fragment points to."""
        cited = [(each, self.opened[each]) for each in references if each in self.opened]

        def choose() -> list[Passage]:
            # A source that shares no word with the claim may be in another language, so its start is shown.
            rankings = [self._ranked(query, [source]) or cut(source) for _, source in cited]
            pointed = [passage for each, source in cited for passage in _pointed_at(each, source)]
            return [*in_turn(rankings)[: _PASSAGES_PER_CLAIM + len(cited) - 1], *pointed]

        return self._recorded(["cited", query, [source.id for _, source in cited]], choose) if cited else []

    def passages(self, query: str, sources: Sequence[Source], found: Sequence[Passage] = ()) -> list[Passage]:
        """Return the best passages among some sources and some passages that a search has found."""
        sources = list(dict.fromkeys(sources))
        if not sources and not found:
            return []
        request = ["among", query, [source.id for source in sources], len(found)]
        return self._recorded(request, lambda: self._ranked(query, sources, found)[:_PASSAGES_PER_CLAIM])

    def search(self, query: str) -> list[Passage]:
        """Search the user's documents and the web, whichever are on. Raises SearchError or BudgetExceededError."""
        passages, urls = self._search(query)
        jobs = [partial(self._try_to_open, url) for _, url in urls[:_PAGES_PER_SEARCH]]
        pages = self._context.span.budget.in_parallel(jobs, _PAGES_PER_SEARCH)
        return self.passages(query, [*self.given, *filter(None, pages)], passages)

    def _search(self, query: str) -> tuple[list[Passage], list[tuple[str, str]]]:
        """Return passages of the user's documents, and the title and address of each hit on the web."""
        span, query = self._context.span, clip(query, _LONGEST_QUERY)
        if not self._context.can_search:
            return [], []
        with span.calling("web_search", {"query": query}):
            found = self._context.searcher.search(span, query, top=_PASSAGES_PER_SEARCH)
        passages = [passage for passage in found.passages if not self._is_subject(passage.source)]
        return passages, [(hit.title, hit.open_url or hit.url) for hit in found.hits]

    def _ranked(self, query: str, sources: Sequence[Source], found: Sequence[Passage] = ()) -> list[Passage]:
        candidates = in_turn([found, *(self._index(source).search(query, RERANKED) for source in sources)])
        if len(sources) + bool(found) > 1:
            # The scores of different indexes cannot be compared.
            candidates = rank(query, candidates)
        return rerank(query, candidates, self._reranker)

    def _recorded(self, request: object, choose: Callable[[], list[Passage]]) -> list[Passage]:
        def look() -> list[tuple[str, int, int]]:
            self._context.span.budget.check()
            return [(passage.source.id, passage.start, passage.end) for passage in dict.fromkeys(choose())]

        ranges = self._context.span.observe("rank", request, look)
        return [Passage(self._context.evidence.source(source), start, end) for source, start, end in ranges]

    def _resolve(self, reference: Reference) -> Source:
        failures: list[FetchError | DocumentError] = []
        for address in reference.addresses:
            try:
                return self._open(address)
            except (FetchError, DocumentError) as error:
                failures.append(error)
        # A dead address is a finding, so the title is looked up only where no address may be tried.
        if reference.description and not (failures and self.follows_links):
            if source := self._look_up(reference.description):
                return source
            failures.append(FetchError(f"No work with the title in “{clip(reference.description, 150)}” was found"))
        raise failures[0] if failures else FetchError(f"The text cites {reference.name} and does not say what that is")

    def _look_up(self, entry: str) -> Source | None:
        """Find a work that is cited without an address. Only one whose title stands in the entry counts."""
        passages, hits = self._search(f"scholar: {entry}")
        for source in dict.fromkeys([*self.given, *(passage.source for passage in passages)]):
            if _is_named_in(source.title, entry) or _is_named_in(_file_name(source.url), entry):
                return source
        return next(filter(None, (self._try_to_open(url) for title, url in hits if _is_named_in(title, entry))), None)

    def _try_to_open(self, address: str) -> Source | None:
        try:
            return self._read(self._context.opener, address)
        except (FetchError, DocumentError) as error:
            if not is_web(address):
                self._context.span.warn(str(error))
            return None

    def _open(self, written: str) -> Source:
        try:
            address = urljoin(self._subject.url, f"https://{written}" if written.startswith("www.") else written)
        except ValueError:
            raise FetchError(f"{clip(written, 100)} is not a valid address") from None
        if is_web(address):
            # A fragment can ask for clicks and forms, which a stranger's text may not.
            return self._read(self._web, address.partition("#")[0])
        if not address.startswith("file:"):
            raise FetchError(f"{written} is not a web address")
        if attached := [source for source in self.given if _file_name(source.url) == _file_name(address)]:
            return attached[0]
        if not self._subject.is_at(address) and not self._context.may_cite(address):
            raise FetchError(f"{written} is a local file that was not given: name it with --docs or --file")
        return self._read(self._context.opener, address)

    def _read(self, opener: Opener, address: str) -> Source:
        span = self._context.span
        if not self._subject.is_at(address):
            with span.calling("visit_page", {"url": address}):
                source = opener.open(span, address)
            if not self._is_subject(source):
                return source
        raise FetchError(f"{address} is the checked text itself, which is no evidence")


def _pointed_at(reference: Reference, source: Source) -> list[Passage]:
    fragments = (unquote(address.partition("#")[2]) for address in reference.addresses)
    offsets = [source.document.anchors[each] for each in fragments if each in source.document.anchors]
    return [passage for passage in cut(source) if passage.end > offsets[0]][:1] if offsets else []


def _file_name(url: str) -> str:
    return unquote(urlsplit(url).path).rpartition("/")[2]


def _is_named_in(title: str, entry: str) -> bool:
    names = (name for name in (title, subject_of(title)) if len(keywords(name)) >= _FEWEST_TITLE_KEYWORDS)
    # A short title also turns up inside longer ones, so it must be a whole part of the entry.
    parts = [plain_words(part) for part in _ENTRY_PARTS.split(entry)]
    return any(
        plain_words(name) in (plain_words(entry) if len(keywords(name)) >= _TELLING_TITLE_KEYWORDS else parts)
        for name in names
    )
