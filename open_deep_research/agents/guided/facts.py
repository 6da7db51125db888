"""A fact with the label of its passage, as a guided model writes it."""

from collections.abc import Sequence

from pydantic import BaseModel

from open_deep_research.citations.segments import unlabelled
from open_deep_research.core.evidence import Passage
from open_deep_research.models.schemas import Schema, choice, items, record, text
from open_deep_research.retrieval.figures import figures_in
from open_deep_research.retrieval.hops import coverage
from open_deep_research.retrieval.names import names_in
from open_deep_research.retrieval.terms import keywords
from open_deep_research.runs.span import Span

# Shares of a fact's keywords.
_BENEFIT_OF_THE_DOUBT = 0.2
_LEAST_SUPPORT = 0.4


class Fact(BaseModel):
    fact: str
    label: str


def facts_schema(passages: Sequence[Passage], most: int) -> Schema:
    # The fact comes first. A small model that must pick a label first picks any, and then retells that passage.
    return items(record(fact=text(300), label=choice(passage.label for passage in passages)), 1, most)


def cited_facts(span: Span, facts: Sequence[Fact], passages: Sequence[Passage], question: str) -> list[str]:
    """Return each fact as a sentence that ends in a label, without those that no passage could be the source of."""
    sentences = []
    for fact in facts:
        words, label = " ".join(unlabelled(fact.fact).split()).rstrip("."), fact.label.strip("[@] ")
        if source := _source_of(words, label, passages, question):
            sentences.append(f"{words} [@{source.label}].")
        span.repairs += source is None or source.label != label
    return list(dict.fromkeys(sentences))


def needed_facts(facts: Sequence[str], question: str, answer: str) -> list[str]:
    """Return the facts that each bring in a word of the answer or the question. The others only fill the reply."""
    wanted, in_answer, needed = keywords(f"{question} {answer}"), keywords(answer), set()
    words = {fact: keywords(unlabelled(fact)) for fact in facts}
    for fact in sorted(facts, key=lambda fact: (-len(words[fact] & in_answer), -len(words[fact] & wanted))):
        if words[fact] & wanted:
            needed.add(fact)
            wanted -= words[fact]
    return [fact for fact in facts if fact in needed or not needed]


def _source_of(words: str, label: str, passages: Sequence[Passage], question: str) -> Passage | None:
    """Prefer the passage that the model named, but a small one often gives the label of a neighbour."""
    figures, asked = figures_in(words) - figures_in(question), keywords(question)
    names = [name for name in map(keywords, names_in(words)) if name and not name & asked]

    def could_state_it(passage: Passage) -> bool:
        has_names = all(name & keywords(passage.in_context) for name in names)
        return has_names and figures <= figures_in(passage.in_context) and coverage(words, [passage]) >= _LEAST_SUPPORT

    def support(passage: Passage) -> float:
        return coverage(words, [passage]) + (_BENEFIT_OF_THE_DOUBT if passage.label == label else 0)

    return max(filter(could_state_it, passages), key=support, default=None)
