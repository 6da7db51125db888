"""One query to the user's documents and to the web, whichever are on."""

from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import chain, zip_longest
from typing import TYPE_CHECKING, Any

from open_deep_research.browser.opener import Opener
from open_deep_research.core.errors import SearchError
from open_deep_research.core.evidence import Passage
from open_deep_research.retrieval.index import PassageIndex
from open_deep_research.retrieval.ranking import distinct
from open_deep_research.runs.span import Span
from open_deep_research.search.base import Hit

if TYPE_CHECKING:
    from open_deep_research.search.web import WebSearch


@dataclass(frozen=True)
class Found:
    passages: list[Passage]
    """From the user's documents. They are stored text, so they are evidence."""
    hits: list[Hit]
    """From the web. They are only leads until their page is opened."""
    notes: list[str]


class Searcher:
    def __init__(self, opener: Opener) -> None:
        self._opener = opener
        self._read = PassageIndex()

    @cached_property
    def web(self) -> "WebSearch":
        from open_deep_research.search.web import WebSearch

        return WebSearch(self._opener.client, self._opener.settings.search)

    def check(self, span: Span) -> None:
        """Indexes the documents and finds mistakes in the set-up, before anything is spent."""

        def look() -> list[str]:
            if self._opener.settings.uses_web:
                _ = self.web
            if self._opener.settings.docs:
                span.inform("Checking the index of the documents (the first time, this builds it)")
            return [line for collection in self._opener.collections for line in collection.skipped]

        skipped = span.observe("skipped", None, look)
        if skipped:
            more = f" (and {len(skipped) - 3} more; `odr search` lists them)" if len(skipped) > 3 else ""
            span.warn(f"Not searched: {'; '.join(skipped[:3])}{more}")

    def search(self, span: Span, query: str, year: int | None = None, top: int = 6) -> Found:
        evidence = self._opener.evidence

        def look() -> dict[str, Any]:
            found = span.budget.wait_for(lambda: self._search(query, year, top))
            return {
                "passages": [[evidence.store(span, p.source).id, p.start, p.end] for p in found.passages],
                "hits": [asdict(hit) for hit in found.hits],
                "notes": found.notes,
            }

        record = span.observe("search", [query, year], look)
        hits = [Hit(**hit) for hit in record["hits"]]
        evidence.note_leads(hit.url for hit in hits)
        passages = [Passage(evidence.source(source), start, end) for source, start, end in record["passages"]]
        return Found(passages, hits, record["notes"])

    def search_read(self, span: Span, query: str, top: int = 10) -> list[Passage]:
        """Searches every source that the run has stored."""
        evidence = self._opener.evidence

        def look() -> list[tuple[str, int, int]]:
            for source in evidence.sources:
                self._read.add(source)
            return [(p.source.id, p.start, p.end) for p in distinct(query, self._read.search(query, 2 * top))[:top]]

        return [
            Passage(evidence.source(source), start, end) for source, start, end in span.observe("read", query, look)
        ]

    def _search(self, query: str, year: int | None, top: int) -> Found:
        rankings = [
            distinct(query, collection.search(query, 2 * top, hop=False)) for collection in self._opener.collections
        ]
        passages: list[Passage] = [passage for passage in chain(*zip_longest(*rankings)) if passage][:top]
        notes = ["Local documents cannot be filtered by year."] if year and rankings else []
        if not self._opener.settings.uses_web:
            return Found(passages, [], notes)
        try:
            results = self.web.search(query, year)
        except SearchError as error:
            if not passages:
                raise
            return Found(passages, [], [*notes, str(error)])
        return Found(passages, list(results.hits), [*notes, *results.notes])
