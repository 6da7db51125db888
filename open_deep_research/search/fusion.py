"""Makes one varied list from several rankings."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Sequence
from dataclasses import replace

from open_deep_research.core.addresses import canonical, host_of
from open_deep_research.search.base import Hit
from open_deep_research.search.quality import PERSONAL_HOSTS, source_quality

_SECOND_LEVELS = {"ac", "co", "com", "edu", "go", "gob", "gouv", "gov", "ne", "net", "or", "org"}


def identity(hit: Hit) -> str:
    return canonical(f"https://doi.org/{hit.doi}" if hit.doi else hit.url)


def fuse(rankings: Iterable[Sequence[Hit]]) -> list[Hit]:
    """Merge by reciprocal rank fusion, with the better source first in a tie.

    The usual constant of 60 suits rewordings of one question. Queries may also ask for different things, and with 1
    the best hit of each stays ahead of middling hits that two of them share.
    """
    scores: defaultdict[str, float] = defaultdict(float)
    merged: dict[str, Hit] = {}
    for ranking in rankings:
        counted = set()
        for rank, hit in enumerate(ranking, 1):
            key = identity(hit)
            merged[key] = _completed(merged.get(key, hit), hit)
            scores[key] += 0 if key in counted else 1 / (1 + rank)
            counted.add(key)
    order = sorted(merged, key=lambda key: (-scores[key], -source_quality(merged[key].url).score))
    return [merged[key] for key in order]


def capped(hits: Iterable[Hit], most: int, exempt: Container[str] = ()) -> list[Hit]:
    """Keep at most `most` from each domain, apart from those whose identity is exempt."""
    kept, seen = [], Counter[str]()
    for hit in hits:
        if identity(hit) not in exempt:
            seen[domain := domain_of(hit.url)] += 1
            if seen[domain] > most:
                continue
        kept.append(hit)
    return kept


def domain_of(url: str) -> str:
    """Return the part of the host that one owner holds, judged without a list of public suffixes."""
    labels = (host := host_of(url)).split(".")
    if len(labels) < 3 or labels[-1].isdigit():
        return host
    shared = (len(labels[-1]) == 2 and labels[-2] in _SECOND_LEVELS) or ".".join(labels[-2:]) in PERSONAL_HOSTS
    return ".".join(labels[-3 if shared else -2 :])


def _completed(hit: Hit, other: Hit) -> Hit:
    return replace(
        hit,
        snippet=max(hit.snippet, other.snippet, key=len),
        date=hit.date or other.date,
        doi=hit.doi or other.doi,
        open_url=hit.open_url or other.open_url,
    )
