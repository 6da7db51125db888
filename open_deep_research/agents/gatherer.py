"""Searches and reads with no model: search, open the best hits, rank their passages."""

from collections.abc import Callable
from functools import partial

from open_deep_research.agents.context import Context
from open_deep_research.browser.opener import is_web
from open_deep_research.citations.segments import addresses_in
from open_deep_research.core.errors import BudgetExceededError, DocumentError, FetchError, SearchError
from open_deep_research.core.evidence import Passage, Source
from open_deep_research.retrieval.index import PassageIndex, rerank
from open_deep_research.retrieval.ranking import in_turn
from open_deep_research.retrieval.reranker import local_reranker
from open_deep_research.runs.span import Span

_PAGES_PER_SEARCH = 5
_PASSAGES_PER_SEARCH = 10


class Gatherer:
    """Ranked passages for a query, from the attachments, the user's documents and the pages that a search leads to."""

    def __init__(self, context: Context, question: str) -> None:
        self._context = context
        self._reranker = local_reranker() if context.settings.rerank else None
        self._index = PassageIndex()
        self._opened: set[str] = set()
        self.failure: SearchError | BudgetExceededError | None = None
        linked = [url for url in addresses_in(question) if context.settings.uses_web and is_web(url)]
        self._inherited = context.evidence.sources if context.background else []
        for source in self._inherited:
            self._index.add(source)
        self.given = self._open([*context.attachments, *linked], report=context.span.warn)

    def report_failure(self, span: Span, *, has_answer: bool) -> None:
        """Warn that a search failed, if one did. With no answer, raise its error instead."""
        if self.failure is None:
            return
        if not has_answer:
            raise self.failure
        span.note_early_stop(self.failure)
        span.warn(f"The search was incomplete: {self.failure}")

    def __call__(self, query: str) -> list[Passage]:
        context, span = self._context, self._context.span
        local: list[Passage] = []
        try:
            if context.can_search:
                with span.calling("web_search", {"query": query}):
                    found = context.searcher.search(span, query, top=_PASSAGES_PER_SEARCH)
                for note in found.notes:
                    span.inform(note)
                local = found.passages
                self._open([hit.url for hit in found.hits[:_PAGES_PER_SEARCH]], report=span.inform)
        except (SearchError, BudgetExceededError) as error:
            self.failure = error
        if not self._opened and not self._inherited:
            return local

        def rank() -> list[tuple[str, int, int]]:
            merged = in_turn([self._index.search(query, 2 * _PASSAGES_PER_SEARCH), local])
            return [(p.source.id, p.start, p.end) for p in rerank(query, merged, self._reranker)[:_PASSAGES_PER_SEARCH]]

        ranked = span.observe("rank", query, rank)
        return [Passage(context.evidence.source(source), start, end) for source, start, end in ranked]

    def _open(self, addresses: list[str], report: Callable[[str], None]) -> list[Source]:
        span = self._context.span

        def open_one(address: str) -> Source | None:
            try:
                with span.calling("visit_page", {"url": address}):
                    return self._context.opener.open(span, address)
            except (FetchError, DocumentError, BudgetExceededError) as error:
                report(str(error))
                return None

        new = [address for address in dict.fromkeys(addresses) if address not in self._opened]
        self._opened.update(new)
        opened = span.budget.in_parallel([partial(open_one, address) for address in new], _PAGES_PER_SEARCH)
        sources = [source for source in opened if source]
        for source in sources:
            self._index.add(source)
        return sources
