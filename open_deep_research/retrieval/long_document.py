"""Ranks the passages of one long document.

A word's weight comes from this document alone, so the name of its subject, which is on every page, counts for little.
"""

import math
import re
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import TypeVar

from open_deep_research.core.evidence import Passage, Source
from open_deep_research.retrieval import fulltext
from open_deep_research.retrieval.context import labels_atop, page_start
from open_deep_research.retrieval.question import Term
from open_deep_research.retrieval.terms import STOP_WORDS, plain_words

P = TypeVar("P", bound=Passage)

_LONG_CHARACTERS = 10_000
_PHRASE = 0.5
_ASIDE = 0.6
# What a document is about shows in its headings and captions. "Please" and "explain" are in none.
_IN_NO_HEADING = 0.5
_CROSS_REFERENCE = 0.3
_REFERRERS_READ = 40
_REFERRERS_COUNTED = 3
# A heading that tops more pages than this is a running head.
_MOST_PAGES_WITH_A_HEADING = 3
_EACH_FURTHER_ON_A_PAGE = 0.7


def is_long(source: Source) -> bool:
    """Tell whether a document has enough pages for statistics of its own."""
    return len(source.text) >= _LONG_CHARACTERS


def rank_within(
    db: sqlite3.Connection, terms: Sequence[Term], passages: Sequence[P], first_row: int
) -> list[tuple[float, P]]:
    """Return the passages that match, best first, each with its score as a share of the best.

    `passages` are all those of one document, which `db` has indexed in order from `first_row` on.
    """
    scores = _keyword_scores(db, terms, range(first_row, first_row + len(passages)))
    if not scores:
        return []
    _follow_references(scores, passages)
    taken: Counter[int] = Counter()
    for place in _best_first(scores):
        # The rest of a page is one step away from its best passage, so other pages come first.
        if passages[place].source.document.marks:
            page = page_start(passages[place])
            scores[place] *= _EACH_FURTHER_ON_A_PAGE ** min(taken[page], 2)
            taken[page] += 1
    best = max(scores.values())
    return [(scores[place] / best, passages[place]) for place in _best_first(scores)]


def _keyword_scores(db: sqlite3.Connection, terms: Sequence[Term], rows: range) -> dict[int, float]:
    """Return BM25 scores by each passage's place in the document."""
    scores: dict[int, float] = defaultdict(float)
    times, indexed = Counter(terms), fulltext.size(db)
    for term in times:
        frequencies = fulltext.frequencies(db, term.text, rows, indexed)
        if not frequencies:
            continue
        weight = math.log((len(rows) + 1) / (len(frequencies) + 0.5)) * times[term]
        if term.is_aside:
            weight *= _ASIDE
        if " " in term.text:
            weight *= _PHRASE if times[term] == 1 else 1
        elif not term.is_name and not fulltext.is_in_a_heading(db, term.text, rows):
            weight *= _IN_NO_HEADING
        for row, frequency in frequencies.items():
            scores[row - rows.start] += weight * frequency
    return scores


def _follow_references(scores: dict[int, float], passages: Sequence[Passage]) -> None:
    """Raise the pages that the best passages name by their heading, as in "see the Schedule of Fees"."""
    targets = _pages_by_heading(passages)
    referrers: dict[int, list[float]] = defaultdict(list)
    for place in _best_first(scores)[:_REFERRERS_READ]:
        named = {target for phrase in _phrases(passages[place].text) for target in targets.get(phrase, ())}
        for target in named - {place}:
            referrers[target].append(scores[place])
    for target, votes in referrers.items():
        scores[target] += _CROSS_REFERENCE * sum(votes[:_REFERRERS_COUNTED]) / _REFERRERS_COUNTED


def _pages_by_heading(passages: Sequence[Passage]) -> dict[tuple[str, ...], set[int]]:
    """Map each phrase of a page's heading to the first passage of the pages that it tops."""
    source = passages[0].source
    openings = {page_start(passages[place]): place for place in reversed(range(len(passages)))}
    pages: dict[tuple[str, ...], set[int]] = defaultdict(set)
    for offset, place in openings.items():
        for label in labels_atop(source, offset):
            for phrase in _phrases(label):
                pages[phrase].add(place)
    return {phrase: places for phrase, places in pages.items() if len(places) <= _MOST_PAGES_WITH_A_HEADING}


def _phrases(text: str) -> set[tuple[str, ...]]:
    """Return each run of three words, stop words aside. Figures and cell borders end a run."""
    runs = (plain_words(part).split() for part in re.split(r"[\d|\n]+", text) if len(part) > 8)
    kept = ([word.removesuffix("s") for word in run if word not in STOP_WORDS] for run in runs)
    return {phrase for words in kept for phrase in zip(words, words[1:], words[2:], strict=False)}


def _best_first(scores: dict[int, float]) -> list[int]:
    return sorted(scores, key=lambda place: (-round(scores[place], 9), place))
