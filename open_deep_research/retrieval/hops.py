"""Finds the passage that a question does not name, through the one that it does."""

from collections.abc import Callable

from open_deep_research.core.evidence import Passage

Gather = Callable[[str], list[Passage]]
"""One query to ranked passages, best first."""


def search_with_hop(question: str, gather: Gather, top: int = 5) -> list[Passage]:
    first = gather(question)
    if not first:
        return []
    second = gather(f"{question} {first[0].title}")
    return list(dict.fromkeys(first[:3] + second + first))[:top]
