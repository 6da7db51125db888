"""Finds the passage that a question does not name, through the one that it does.

"When did the band that sang X form?" leads to a passage on X. That passage names the band, and the band's name with
the rest of the question leads to the answer. The best evidence is then a pair that is linked and covers the question.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import permutations

from open_deep_research.core.evidence import Passage, without_links
from open_deep_research.retrieval.long_document import is_long
from open_deep_research.retrieval.names import names_in
from open_deep_research.retrieval.passages import sentences
from open_deep_research.retrieval.terms import keywords, name_key, name_keys, plain_words, subject_of

Gather = Callable[[str], list[Passage]]
"""One query to ranked passages, best first."""

_TOKEN = re.compile(r"[^\W_]+(?:['’._-][^\W_]+)*|[^\w\s]")
_ENOUGH_COVERAGE = 0.85
_MAX_NAMES = 6
_MAX_PAIRED = 20
_PASSAGES_PER_SOURCE = 2


def search_with_hop(question: str, gather: Gather, top: int = 5, *, from_pages: bool = True) -> list[Passage]:
    """Find up to `top` passages that together answer the question, best first. Call `gather` once or twice.

    Without `from_pages`, make no hop if the best matches are all in one long document with pages. The names there
    seldom have a document of their own, and the hop would give most places to other documents.
    """
    first = gather(question)
    if not first or top < 2 or stands_alone(question, first[0]) or (not from_pages and _in_one_paged_document(first)):
        return first[: max(top, 0)]
    anchor = anchor_of(question, first)
    query = _second_query(question, anchor)
    second = gather(query) if query else []
    paired = _rank_in_pairs(question, anchor, first[:_MAX_PAIRED], second[:_MAX_PAIRED])
    # The question may have needed no hop after all, so its own best match keeps a place.
    ranked = list(dict.fromkeys(paired[:2] + first[:1] + paired + first + second))
    return _diversified(ranked)[:top]


def coverage(question: str, passages: Iterable[Passage]) -> float:
    """Return the share of the question's keywords that the passages hold."""
    wanted = keywords(question)
    return len(wanted & set().union(*map(_keywords_of, passages))) / len(wanted) if wanted else 0.0


def stands_alone(question: str, passage: Passage) -> bool:
    """Tell whether the passage covers nearly all of the question's keywords."""
    return coverage(question, [passage]) >= _ENOUGH_COVERAGE


def anchor_of(question: str, ranking: list[Passage]) -> Passage:
    """Choose where the second hop starts: a good match whose subject the question names, else the best match."""
    names = name_keys(question)
    return next((passage for passage in ranking[:4] if name_key(subject_of(passage.title)) in names), ranking[0])


def _in_one_paged_document(ranking: list[Passage]) -> bool:
    source = ranking[0].source
    return bool(source.document.marks) and is_long(source) and all(each.source == source for each in ranking[:3])


def _second_query(question: str, anchor: Passage) -> str:
    """Build the second query from the question's words that the anchor lacks, and the anchor's new names."""
    in_anchor, seen = _keywords_of(anchor), keywords(question)
    rest = [word for word in _TOKEN.findall(question) if keywords(word) - in_anchor]
    clues = seen - keywords(anchor.title)
    parts = sorted(sentences(anchor), key=lambda part: -len(keywords(part.text) & clues))
    names = []
    for name in (subject_of(anchor.title), *(name for part in parts for name in names_in(without_links(part.text)))):
        if keywords(name) - seen:
            names.append(name)
            seen |= keywords(name)
    return " ".join([*rest, ", ".join(names[:_MAX_NAMES])]).strip()


@dataclass(frozen=True)
class _Candidate:
    passage: Passage
    words: str
    subject: str
    covers: set[str]
    relevance: float

    def mentions(self, other: "_Candidate") -> bool:
        return bool(other.subject.strip()) and other.subject != self.subject and other.subject in self.words


def _rank_in_pairs(question: str, anchor: Passage, first: list[Passage], second: list[Passage]) -> list[Passage]:
    """Rank passages in pairs. Ranked alone, the second hop's lose to those that merely repeat the question."""
    wanted, names = keywords(question), name_keys(question)
    pool = [
        _Candidate(
            passage,
            words=plain_words(f"{passage.title} {passage.text}"),
            subject=plain_words(subject_of(passage.title)),
            covers=_keywords_of(passage) & wanted,
            relevance=_reciprocal_rank(passage, first) + 0.5 * (name_key(subject_of(passage.title)) in names),
        )
        for passage in dict.fromkeys(first + second)
    ]
    holders = Counter(word for candidate in pool for word in candidate.covers)
    rarity: dict[str, float] = {word: holders[word] ** -0.5 for word in sorted(holders)}
    whole = sum(rarity.values()) or 1.0

    def strength(pair: tuple[_Candidate, _Candidate]) -> float:
        start, end = pair
        reached = _reciprocal_rank(end.passage, second) if start.passage == anchor else 0.0
        link = 1.0 if start.mentions(end) else 0.4 if end.mentions(start) else 0.0
        covered = sum(rarity[word] for word in sorted(start.covers | end.covers)) / whole
        return start.relevance + 0.5 * end.relevance + 0.6 * reached + link + 2 * covered

    pairs = sorted(permutations(pool, 2), key=strength, reverse=True)
    return list(dict.fromkeys(candidate.passage for pair in pairs for candidate in pair))


def _reciprocal_rank(passage: Passage, ranking: list[Passage]) -> float:
    return 2 / (2 + ranking.index(passage)) if passage in ranking else 0.0


def _diversified(ranking: list[Passage]) -> list[Passage]:
    """Move a source's surplus passages to the end, so that one long document cannot take every place."""
    taken: Counter[str] = Counter()
    surplus = {}
    for passage in ranking:
        taken[passage.source.id] += 1
        surplus[passage] = taken[passage.source.id] > _PASSAGES_PER_SOURCE
    return sorted(ranking, key=surplus.__getitem__)


def _keywords_of(passage: Passage) -> set[str]:
    return keywords(f"{passage.title} {passage.source.heading_at(passage.start)} {passage.text}")
