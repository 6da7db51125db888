"""The fixed way: search, open the best hits, rank their passages, read. No model steers it."""

import re
from collections.abc import Callable
from functools import partial

from open_deep_research.agents.citations import citation_of
from open_deep_research.agents.context import Context
from open_deep_research.core.errors import BudgetExceededError, DocumentError, FetchError, SearchError
from open_deep_research.core.evidence import Passage, Source
from open_deep_research.core.result import Result
from open_deep_research.models.base import Reply, Request
from open_deep_research.research.keyless import read_answer
from open_deep_research.research.reformulate import result_of, write_reply
from open_deep_research.research.run import RESERVE
from open_deep_research.retrieval.hops import search_with_hop
from open_deep_research.retrieval.index import PassageIndex, rerank
from open_deep_research.retrieval.passages import best_quote, cut
from open_deep_research.retrieval.ranking import in_turn
from open_deep_research.retrieval.reranker import local_reranker

_PAGES_PER_SEARCH = 5
_PASSAGES_PER_SEARCH = 10
_PASSAGES_FOR_WRITER = 12
_SMALL_ATTACHMENTS = 20_000
_LOW_CONFIDENCE = 0.35
_ADDRESS = re.compile(r"https?://[^\s<>\"]*[^\s<>\".,;:!?)]")
_SEARCH_LINE = re.compile(r"^[^\w\n]*SEARCH:\s*(.+)", re.MULTILINE)


class Gatherer:
    """Ranked passages for a query, from the attachments, the user's documents and the pages that a search leads to."""

    def __init__(self, context: Context, question: str) -> None:
        self._context = context
        self._reranker = local_reranker() if context.settings.rerank else None
        self._index = PassageIndex()
        self._opened: set[str] = set()
        self.failure: SearchError | BudgetExceededError | None = None
        linked = _ADDRESS.findall(question) if context.settings.uses_web else []
        self._inherited = context.evidence.sources if context.background else []
        for source in self._inherited:
            self._index.add(source)
        self.given = self._open([*context.attachments, *linked], report=context.span.warn)

    def __call__(self, query: str) -> list[Passage]:
        context, span = self._context, self._context.span
        local: list[Passage] = []
        try:
            if context.settings.docs or context.settings.uses_web:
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


def research_quickly(context: Context, question: str) -> Result:
    searching = context.child("researcher", question, context.span.budget.share(1 - RESERVE))
    writing = context.child("writer")
    with searching.span, writing.span:
        gather = Gatherer(searching, question)
        answer = _with_embedded_reader if context.roster.is_embedded("writer") else _with_writer
        result = answer(writing, question, gather)
    if gather.failure is None:
        return result
    if not result.answer:
        raise gather.failure
    context.span.note_setback(gather.failure)
    context.span.warn(f"The search was incomplete: {gather.failure}")
    return result.model_copy(update={"status": "partial"}) if not gather.given else result


def _with_embedded_reader(context: Context, question: str, gather: Gatherer) -> Result:
    reader = context.model("writer")

    def read(text: str) -> Reply:
        return reader.ask(Request([{"role": "user", "content": text}]), may_be_empty=True)

    reading = read_answer(question, gather, read)
    if not reading.answer:
        return Result(status="unanswered", explanation="No passage that was found answers the question.")
    context.evidence.show(context.span, reading.passages)
    quotes = [best_quote(passage, f"{reading.answer} {question}") for passage in reading.passages]
    if reading.confidence < _LOW_CONFIDENCE:
        context.span.warn("The embedded model is unsure of this answer: check the quote.")
    marks = "".join(f"[{number}]" for number in range(1, len(quotes) + 1))
    return Result(
        status="answered",
        answer=reading.answer,
        explanation=f"Read from {marks} by the embedded model, with {reading.confidence:.0%} confidence.",
        citations=[citation_of(quote) for quote in quotes],
        confidence=round(reading.confidence, 3),
    )


def _with_writer(context: Context, question: str, gather: Gatherer) -> Result:
    """One call, and a second only if the writer asks for more searches."""
    passages = search_with_hop(question, gather, _PASSAGES_FOR_WRITER)
    if sum(len(source.text) for source in gather.given) <= _SMALL_ATTACHMENTS:
        passages = list(dict.fromkeys([*passages, *(passage for source in gather.given for passage in cut(source))]))
    if not passages and gather.failure:
        raise gather.failure
    reply = write_reply(context, question, [context.background], passages, may_search=gather.failure is None)
    if (queries := _SEARCH_LINE.findall(reply)[:3]) and "FINAL ANSWER" not in reply:
        passages = in_turn([passages, *(gather(query)[:5] for query in queries)])
        reply = write_reply(context, question, [context.background], passages)
        if _SEARCH_LINE.search(reply) and "FINAL ANSWER" not in reply:
            return Result(
                status="unanswered", explanation="Two rounds of search did not find it: try --effort standard."
            )
    return result_of(context, question, reply)
