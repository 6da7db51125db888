"""A fact with the label of its passage, as a guided model writes it."""

from collections.abc import Sequence

from pydantic import BaseModel

from open_deep_research.core.evidence import Passage
from open_deep_research.models.schemas import Schema, choice, items, record, text
from open_deep_research.retrieval.hops import coverage

_CLEARLY_BETTER = 0.25


class Fact(BaseModel):
    fact: str
    label: str


def facts_schema(passages: Sequence[Passage], most: int) -> Schema:
    # The fact comes first. A small model that must pick a label first picks any, and then retells that passage.
    return items(record(fact=text(300), label=choice(passage.label for passage in passages)), 1, most)


def cited_facts(facts: Sequence[Fact], passages: Sequence[Passage]) -> list[str]:
    """Return each fact as a sentence that ends in its label. One whose label is not of `passages` is dropped."""
    by_label, sentences = {passage.label: passage for passage in passages}, []
    for fact in facts:
        words = " ".join(fact.fact.split()).rstrip(".")
        if words and (passage := by_label.get(fact.label.strip("[@] "))):
            # A small model often takes a fact from one passage and the label from its neighbour.
            best = max(passages, key=lambda each: coverage(words, [each]))
            if coverage(words, [best]) >= coverage(words, [passage]) + _CLEARLY_BETTER:
                passage = best
            sentences.append(f"{words} [@{passage.label}].")
    return list(dict.fromkeys(sentences))
