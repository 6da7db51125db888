"""Ranks a collection of long documents: first the document, then the passage in it.

Passages alone cannot do it. The page with the answer seldom says whose report it is in, or of which year.
"""

import math
import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from open_deep_research.retrieval import fulltext
from open_deep_research.retrieval.hops import stands_alone
from open_deep_research.retrieval.long_document import P, is_long, rank_within
from open_deep_research.retrieval.question import Term, terms_of

_HITS_THAT_DECIDE = 10
_LEAST_SHARE_IN_LONG = 1 / 3
_PLAIN_MATCHES_KEPT = 5
_MOST_BY_CARD = 50
_MOST_DOCUMENTS = 10
# Names and numbers say which document is meant. Other words mostly say where in it to look.
_ORDINARY_WORD = 0.3
# A word in a smaller share of the passages than this is no subject of the document.
_NEGLIGIBLE_SHARE = 0.01
# A share is reckoned as if the document had this many more passages of the usual kind, so short ones do not stand out.
_PRIOR_PASSAGES = 20
# How many points of a document's score are worth a factor of e in a passage's score.
_BEST_HIT = 4.0
_WITHIN = 3.0
_BEHIND_THE_FIRST = 0.1
_YEAR = re.compile(r"(?:19|20)\d\d")


class Extent(NamedTuple):
    """Where a document's passages lie in the full-text table."""

    id: int
    url: str
    first_row: int
    size: int
    is_long: bool

    @property
    def rows(self) -> range:
        return range(self.first_row, self.first_row + self.size)


EXTENT = "documents.id, url, first_row, size, is_long"
"""The columns of the table of documents that make an `Extent`."""


def is_among_long_documents(db: sqlite3.Connection, hits: Sequence[tuple[Extent, float]], *, is_limited: bool) -> bool:
    """Tell whether long documents hold most of the best matches, and a good part of what is searched.

    Among thousands of short articles, the few long ones would be chosen for their length.
    """
    best = hits[:_HITS_THAT_DECIDE]
    if 2 * sum(extent.is_long for extent, _ in best) <= len(best):
        return False
    (in_long,) = db.execute("SELECT total(size) FROM documents WHERE is_long").fetchone()
    return is_limited or in_long >= _LEAST_SHARE_IN_LONG * fulltext.size(db)


def rank_by_document(
    db: sqlite3.Connection,
    query: str,
    hits: Sequence[tuple[Extent, float]],
    passages_of: Callable[[Extent], list[P]],
    top: int,
    allowed: set[int] | None,
) -> list[P]:
    """Return the `top` passages.

    `hits` gives the document and BM25 score of each plain match, best first.
    `allowed` holds the ids of the only documents that may be chosen.
    """
    terms = terms_of(query)
    best_hits = dict(reversed(hits))
    by_card = _card_scores(db, terms)
    named = [extent for extent in by_card if allowed is None or extent.id in allowed]
    named = sorted(named, key=lambda extent: (-by_card[extent], extent.url))[:_MOST_BY_CARD]
    scores = _subject_scores(db, terms, [*{*best_hits, *named}])
    best, worst = hits[0][1], hits[-1][1]
    for extent in scores:
        scores[extent] += by_card.get(extent, 0) + _BEST_HIT * math.log(best_hits.get(extent, worst) / best)

    chosen = _best_first(scores)
    for other in _other_subjects(db, terms, chosen):
        scores[other] = max(scores[other], scores[chosen[0]] - _BEHIND_THE_FIRST)

    ranked: list[tuple[float, P]] = []
    for extent in _best_first(scores)[: max(top, _MOST_DOCUMENTS)]:
        if len(ranked) >= top and ranked[top - 1][0] >= scores[extent]:
            break
        found = rank_within(db, terms, passages_of(extent), extent.first_row)[:top]
        ranked += [(scores[extent] + _WITHIN * math.log(share), passage) for share, passage in found]
        ranked.sort(key=lambda pair: -round(pair[0], 9))
    return [passage for _, passage in ranked[:top]]


def with_plain_matches(query: str, ranking: list[P], plain: Iterable[P]) -> list[P]:
    """Let the best plain matches keep their places, behind the first, where choosing documents could lose them.

    These are passages that hold nearly the whole query, and those of documents too short to have statistics.
    """
    for rank, passage in enumerate(islice(plain, _PLAIN_MATCHES_KEPT)):
        place = max(rank, 1)
        is_shown = any(other.source == passage.source for other in ranking[:_PLAIN_MATCHES_KEPT])
        if not is_shown and (not is_long(passage.source) or stands_alone(query, passage)):
            ranking = list(dict.fromkeys([*ranking[:place], passage, *ranking[place:]]))
    return ranking


def _card_scores(db: sqlite3.Connection, terms: Sequence[Term]) -> dict[Extent, float]:
    """Score documents by the terms in their name, title, details and opening lines."""
    (documents,) = db.execute("SELECT count(*) FROM documents").fetchone()
    scores: dict[Extent, float] = {}
    # A document can tell of the years before its own, so of several years the last says which one is meant.
    earlier_years = sorted({term.text for term in terms if _YEAR.fullmatch(term.text)})[:-1]
    # A file's name often runs two words together.
    for word, term in {term.text.replace(" ", ""): term for term in terms}.items():
        rows = db.execute(
            f"SELECT weight, {EXTENT} FROM card_words JOIN documents ON documents.id = document WHERE word = ?", (word,)
        ).fetchall()
        rarity = math.log((documents + 1) / (math.fsum(row[0] for row in rows) + 0.5))
        worth = _ORDINARY_WORD if word in earlier_years else _worth(term)
        for weight, *columns in rows:
            extent = Extent(*columns)
            scores[extent] = scores.get(extent, 0) + worth * weight * rarity
    return scores


def _subject_scores(db: sqlite3.Connection, terms: Sequence[Term], extents: list[Extent]) -> dict[Extent, float]:
    """Score documents by how much more often than the others they use each term. This needs no name or title."""
    scores, indexed = dict.fromkeys(extents, 0.0), fulltext.size(db)
    ranges = [extent.rows for extent in extents]
    for term in dict.fromkeys(terms):
        if " " in term.text and not term.is_name:
            continue
        everywhere, counts = fulltext.counts(db, term.text, ranges)
        usual = everywhere / indexed
        for extent, count in zip(extents, counts, strict=True):
            share = (count + _PRIOR_PASSAGES * usual) / (extent.size + _PRIOR_PASSAGES)
            scores[extent] += _worth(term) * math.log((share + _NEGLIGIBLE_SHARE) / (usual + _NEGLIGIBLE_SHARE))
    return scores


def _other_subjects(db: sqlite3.Connection, terms: Sequence[Term], chosen: list[Extent]) -> Iterator[Extent]:
    """Yield the best document for each name that the first says little of, as in a question that compares two."""
    first = chosen[0]
    for term in terms:
        if term.is_name and term.text.replace(" ", "").isalpha():
            query = "SELECT document FROM card_words WHERE weight = 1 AND word IN (?, ?)"
            holders = [
                {document for (document,) in db.execute(query, (word, term.text.replace(" ", "")))}
                for word in term.text.split()
            ]
            other = next((extent for extent in chosen if all(extent.id in each for each in holders)), first)
            if other != first:
                _, (in_first, in_other) = fulltext.counts(db, term.text, [first.rows, other.rows])
                if in_first / first.size < _NEGLIGIBLE_SHARE < in_other / other.size:
                    yield other


def _best_first(scores: dict[Extent, float]) -> list[Extent]:
    return sorted(scores, key=lambda extent: (-round(scores[extent], 9), extent.url))


def _worth(term: Term) -> float:
    return 1.0 if term.is_name else _ORDINARY_WORD
