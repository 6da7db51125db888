"""Queries to the user's documents and to the web, whichever are on."""

import heapq
import re
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any, cast

from open_deep_research.browser.opener import Opener
from open_deep_research.core.addresses import canonical, host_of, refusal
from open_deep_research.core.budget import Budget
from open_deep_research.core.errors import SearchError
from open_deep_research.core.evidence import Passage, Source
from open_deep_research.core.lazy import lazy_property
from open_deep_research.core.text import clip
from open_deep_research.retrieval.hops import coverage
from open_deep_research.retrieval.index import PassageIndex, rerank
from open_deep_research.retrieval.ranking import distinct, in_turn
from open_deep_research.retrieval.reranker import local_reranker
from open_deep_research.runs.span import Span
from open_deep_research.search.base import Hit, Results
from open_deep_research.search.collection_files import Skipped
from open_deep_research.search.fusion import capped, domain_of, fuse, identity
from open_deep_research.search.providers import SCHOLARLY
from open_deep_research.search.quality import source_quality
from open_deep_research.search.query import scholarly, sites, split_documents, split_queries
from open_deep_research.search.scholar import ScholarSearch
from open_deep_research.search.web import WebSearch

_MOST_QUERIES = 5
_PAGES_OF_A_LONG_DOCUMENT = 20
_HITS = 10
_HITS_PER_DOMAIN = 3
_MOST_SITES = 6
_NAME = re.compile(r"(?:\*\.)?[\w.-]*[a-z]")
# Logs of release 0.1.0 hold skipped files as plain lines, in which only these words mark what is no document.
_NO_DOCUMENT_IN_OLD_LOG = re.compile("a link that leads out|binary data of an unknown format")


@dataclass(frozen=True)
class SearchResult:
    passages: list[Passage]
    """From the user's documents. They are stored text, so they are evidence."""
    hits: list[Hit]
    """From the web. They are only leads until their page is opened."""
    notes: list[str]
    marks: dict[str, str] = field(default_factory=dict)
    """By address, one word on a hit: "read", or a caution such as "forum"."""
    denied: list[str] = field(default_factory=list)
    """The addresses that the allow and deny lists hid."""


class Searcher:
    """Searches for the agents of a run, and records each result in its log."""

    def __init__(self, opener: Opener) -> None:
        self._fetcher, self._settings, self._evidence = opener.fetcher, opener.settings, opener.evidence
        self._read = PassageIndex()

    @lazy_property
    def web(self) -> WebSearch:
        return WebSearch(self._fetcher.client, self._settings.search, self._settings)

    @lazy_property
    def _scholar(self) -> ScholarSearch:
        return ScholarSearch(self._fetcher.client, self._settings.search, self._settings)

    def check(self, span: Span) -> None:
        """Index the documents and find mistakes in the set-up, before anything is spent."""

        def look() -> Sequence[Skipped | str]:
            if self._settings.uses_web:
                _ = self.web
            if self._settings.docs:
                span.inform("Checking the index of the documents (the first time, this builds it)")
            collections = self._fetcher.index(span.budget, span.emit)
            awaited = [Skipped(name, awaits_ocr=True) for name in self._awaiting_ocr()]
            return awaited + [entry for collection in collections for entry in collection.skipped_entries]

        skipped = [_recorded_entry(value) for value in span.observe("skipped", None, look)]
        if names := [entry.line for entry in skipped if entry.awaits_ocr]:
            remedy = "OCR goes on in the background and in later runs, and `odr search --wait-for-ocr` finishes it."
            span.warn(f"{_not_yet_searchable(names)} {remedy}")
        for is_document, say in ((True, span.warn), (False, span.inform)):
            lines = [entry.line for entry in skipped if entry.is_document == is_document and not entry.awaits_ocr]
            if lines:
                more = f" (and {len(lines) - 2} more, which `odr search` lists)" if len(lines) > 2 else ""
                say(f"Not searched: {'; '.join(lines[:2])}{more}")

    def search(
        self,
        span: Span,
        query: str,
        year: int | None = None,
        top: int = 6,
        *,
        several: bool = False,
        top_if_long: int = 0,
    ) -> SearchResult:
        """Search the documents and the web. With `several`, each line or JSON list item is a query of its own.

        A query with `doc:NAME` goes only to those documents. If the best passage is in a long document, where many
        pages use the same words, there are up to `top_if_long` passages.
        """
        evidence = self._evidence

        def look() -> dict[str, Any]:
            queries = (split_queries(query) or [""]) if several else [query]
            found = span.budget.wait_for(lambda: self._search(span, queries, year, top, top_if_long))
            return {
                "passages": [[evidence.store(span, p.source).id, p.start, p.end] for p in found.passages],
                "hits": [asdict(hit) for hit in found.hits],
                "notes": found.notes,
                "marks": self._marks(found.hits),
                "denied": found.denied,
            }

        record = span.observe("search", [query, year], look)
        hits = [Hit(**hit) for hit in record["hits"]]
        evidence.note_leads(url for hit in hits for url in (hit.url, hit.open_url) if url)
        passages = [Passage(evidence.source(source), start, end) for source, start, end in record["passages"]]
        return SearchResult(passages, hits, record["notes"], record.get("marks", {}), record.get("denied", []))

    def search_read(self, span: Span, query: str, top: int = 10) -> list[Passage]:
        """Search every source that the run has read. One agent's computations are no evidence for another."""
        evidence = self._evidence

        def look() -> list[tuple[str, int, int]]:
            for source in evidence.sources:
                if not source.is_computed:
                    self._read.add(source)
            return [(p.source.id, p.start, p.end) for p in distinct(query, self._read.search(query, 2 * top))[:top]]

        found = span.observe("read", query, look)
        return [Passage(evidence.source(source), start, end) for source, start, end in found]

    def _search(self, span: Span, queries: list[str], year: int | None, top: int, top_if_long: int) -> SearchResult:
        notes = [f"Only the first {_MOST_QUERIES} queries were run."] if len(queries) > _MOST_QUERIES else []
        queries, collections = queries[:_MOST_QUERIES], self._fetcher.index(span.budget)
        most = top + 2 * (len(queries) - 1)
        wanted = max(2 * most, top_if_long)
        passages = in_turn([self._best_passages(span, scholarly(query) or query, wanted, notes) for query in queries])
        passages = passages[: max(most, top_if_long) if passages and is_long(passages[0].source) else most]
        if names := self._awaiting_ocr():
            notes.append(_not_yet_searchable(names))
        if year and collections:
            notes.append("Local documents cannot be filtered by year.")
        queries = [query for query in queries if not (collections and split_documents(query)[1])]
        if not self._settings.uses_web or not queries:
            return SearchResult(passages, [], notes)
        try:
            found = self._search_web(span, queries, year)
        except SearchError as error:
            if not passages:
                raise
            return SearchResult(passages, [], [*notes, str(error)])
        return replace(found, passages=passages, notes=[*notes, *found.notes])

    def _awaiting_ocr(self) -> list[str]:
        return [name for collection in self._fetcher.collections for name in collection.awaiting_ocr()]

    def _best_passages(self, span: Span, query: str, top: int, notes: list[str]) -> list[Passage]:
        """Search the collections. What a model should know of the names in the query is added to `notes`."""
        settings, collections = self._settings, self._fetcher.collections
        catalogue = self._fetcher.catalogue(span.budget)
        words, names = split_documents(query) if collections else (query, [])
        chosen = []
        for name in names:
            chosen += (named := catalogue.named(name))
            if not named and (note := catalogue.missing(name)) not in notes:
                notes.append(note)
        query = (words or " ".join(names)) if names else query
        rankings = []
        for each in collections:
            hits = each.search(query, top, hop=False, documents=catalogue.ids_in(each, chosen) if names else None)
            rankings.append([hit for hit in hits if not refusal(hit.source.url, settings.deny, ())])
        found = in_turn(rankings)
        if len(collections) > 1:
            # The scores of different indexes cannot be compared, so the words decide whose turn it is. Each keeps its
            # own order, which knows the right document from another that has the same words.
            found.sort(key=lambda passage: -coverage(query, [passage]))
            found = rerank(query, found, local_reranker() if settings.rerank else None)
            place = {passage.label: number for number, passage in enumerate(found)}
            found = list(heapq.merge(*rankings, key=lambda passage: place[passage.label]))
        return [replace(passage, source=catalogue.titled(passage.source)) for passage in distinct(query, found)]

    def _search_web(self, span: Span, queries: list[str], year: int | None) -> SearchResult:
        # Made here, so that the threads share each engine's memory of what is down.
        jobs = [partial(_attempt, *self._route(query), year, span.budget) for query in queries]
        outcomes = span.budget.in_parallel(jobs, len(jobs))
        if all(isinstance(outcome, SearchError) for outcome in outcomes):
            raise cast(SearchError, outcomes[0])
        rankings, notes, denied, uncapped = [], list[str](), list[str](), set[str]()
        for query, outcome in zip(queries, outcomes, strict=True):
            if isinstance(outcome, SearchError):
                notes.append(f"{clip(query, 60)}: {outcome}")
                continue
            ranking = self._allowed(outcome.hits, denied)
            rankings.append(ranking)
            notes += outcome.notes
            if not ranking and len(queries) > 1:
                notes.append(f"No web hits for: {clip(query, 60)}")
            # The cap makes room for other sites, and here none is wanted or none was found.
            if sites(query) or scholarly(query) or len({domain_of(hit.url) for hit in ranking}) == 1:
                uncapped.update(map(identity, ranking))
        further = len(queries) - 1
        hits = capped(fuse(rankings), _HITS_PER_DOMAIN + further, uncapped)[: _HITS + 3 * further]
        if denied and not hits:
            notes.append("The user's lists of sites hide every hit.")
        return SearchResult([], hits, list(dict.fromkeys(notes)), denied=list(dict.fromkeys(denied)))

    def _route(self, query: str) -> tuple[WebSearch | ScholarSearch, str]:
        if (words := scholarly(query)) is not None:
            # Whoever names providers has said where queries may go.
            named = {name.lower() for name in self._settings.search}
            return (self._scholar if not named or named.intersection(SCHOLARLY) else self.web), words
        # Filtering alone would leave few of ten hits, so the engine is told which sites are wanted.
        hosts = dict.fromkeys(host_of(entry if "://" in entry else f"https://{entry}") for entry in self._settings.only)
        if query.strip() and not sites(query) and 0 < len(hosts) <= _MOST_SITES and all(map(_NAME.fullmatch, hosts)):
            query += " " + " OR ".join(f"site:{host.removeprefix('*.')}" for host in hosts)
        return self.web, query

    def _allowed(self, hits: Iterable[Hit], denied: list[str]) -> list[Hit]:
        """Filter hits, and add the hidden addresses to `denied`. A paper stays while one of its addresses does."""
        allowed = []
        for hit in hits:
            addresses = list(filter(None, (hit.url, hit.open_url)))
            kept = [url for url in addresses if not refusal(url, self._settings.deny, self._settings.only)]
            denied += (url for url in addresses if url not in kept)
            if kept:
                allowed.append(replace(hit, url=kept[0], open_url=hit.open_url if hit.open_url in kept else ""))
        return allowed

    def _marks(self, hits: list[Hit]) -> dict[str, str]:
        read = {canonical(source.url) for source in self._evidence.sources} if hits else set()
        marks = {
            hit.url: "read" if read & {canonical(hit.url), canonical(hit.open_url)} else source_quality(hit.url).caution
            for hit in hits
        }
        return {url: mark for url, mark in marks.items() if mark}


def _not_yet_searchable(names: list[str]) -> str:
    more = f" and {len(names) - 3:,} more" if len(names) > 3 else ""
    return f"Not searchable yet: the scanned pages and pictures of {', '.join(names[:3])}{more}."


def is_long(source: Source) -> bool:
    return len(source.document.marks) >= _PAGES_OF_A_LONG_DOCUMENT


def _recorded_entry(value: Sequence[Any]) -> Skipped:
    if isinstance(value, str):
        return Skipped(value, is_document=not _NO_DOCUMENT_IN_OLD_LOG.search(value))
    return Skipped(*value)


def _attempt(engine: WebSearch | ScholarSearch, query: str, year: int | None, budget: Budget) -> Results | SearchError:
    try:
        return engine.search(query, year, budget)
    except SearchError as error:
        return error
