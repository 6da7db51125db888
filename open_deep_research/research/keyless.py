"""Answers a question with a reader too small to drive an agent."""

from collections.abc import Callable
from dataclasses import dataclass

from open_deep_research.core.evidence import Passage
from open_deep_research.models.base import Reply
from open_deep_research.retrieval.hops import Gather, search_with_hop
from open_deep_research.retrieval.index import in_context


@dataclass(frozen=True)
class Reading:
    answer: str
    passages: tuple[Passage, ...]
    confidence: float


def read_answer(question: str, gather: Gather, read: Callable[[str], Reply]) -> Reading:
    passages = search_with_hop(question, gather, 4)
    if not passages:
        return Reading("", (), 0.0)
    context = "\n".join(map(in_context, passages))
    reply = read(f"{context}\n\nAnswer from the text above: {question}")
    holders = [passage for passage in passages if reply.text.lower() in in_context(passage).lower()]
    return Reading(reply.text, tuple(holders[:1] or passages[:2]), reply.confidence or 0.0)
