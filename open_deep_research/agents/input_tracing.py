"""Finds where a model got the figures and names that it typed into its code."""

from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import TypedDict

from open_deep_research.agents.code_literals import is_constant, significant_digits
from open_deep_research.core.evidence import Passage, without_links
from open_deep_research.retrieval.figures import is_rounding, values_in
from open_deep_research.retrieval.terms import fold, keywords
from open_deep_research.runs.evidence import Evidence

Literal = Decimal | str
# With fewer digits, two numbers that differ in scale are more likely two numbers.
_FEWEST_TELLING_DIGITS = 3


class Trace(TypedDict):
    labels: list[str]
    untraced: list[str]


class _Contents:
    """What a text could have given to a model."""

    def __init__(self, text: str, *, may_be_rounded: bool = False) -> None:
        self._text, self._values, self._may_be_rounded = fold(text), values_in(text), may_be_rounded
        self._digits = set(map(significant_digits, self._values))
        self.words = {word for word in keywords(text) if not word[0].isdigit()}

    def has(self, literal: Literal) -> bool:
        if isinstance(literal, str):
            return fold(literal) in self._text
        digits = significant_digits(literal)
        if literal in self._values or (len(digits) >= _FEWEST_TELLING_DIGITS and digits in self._digits):
            return True
        return self._may_be_rounded and len(digits) > 1 and any(is_rounding(literal, each) for each in self._values)


class Tracer:
    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        self._question = ""
        self._topic: set[str] = set()
        self._preferred: set[Passage] = set()
        self._contents: dict[Passage, _Contents] = {}

    def add_task(self, task: str) -> None:
        """Take a task's figures as given, unless it cites passages: then a model wrote it, and only those count."""
        self._topic |= keywords(task)
        if cited := self._evidence.cited_in(task):
            self.prefer(cited)
        else:
            self._question += f"\n{task}"

    def prefer(self, passages: Iterable[Passage]) -> None:
        """Note passages that were cited to this agent, and so are the likeliest origin of what it types."""
        self._preferred.update(passages)

    def trace(self, literals: Sequence[Literal], code: str) -> Trace:
        """Return few passages that between them hold the literals, and the literals that none holds."""
        question, topic = _Contents(self._question), self._topic | keywords(code)
        left = [literal for literal in literals if not question.has(literal)]
        shown = sorted(self._evidence.shown, key=lambda passage: passage.label) if left else []
        holds = {passage: held for passage in shown if (held := self._held(passage, left, topic))}

        def likelihood(passage: Passage) -> tuple[bool, int, int]:
            return passage in self._preferred, len(holds[passage]), len(self._contents[passage].words & topic)

        labels = []
        while holds:
            best = max(holds, key=likelihood)
            labels.append(best.label)
            found = holds[best]
            left = [literal for literal in left if literal not in found]
            holds = {passage: rest for passage, held in holds.items() if (rest := held - found)}
        return Trace(labels=labels, untraced=list(map(str, left)))

    def _held(self, passage: Passage, literals: Sequence[Literal], topic: set[str]) -> set[Literal]:
        if passage not in self._contents:
            is_computed = passage.source.is_computed
            text = passage.text if is_computed else without_links(passage.in_context)
            self._contents[passage] = _Contents(text, may_be_rounded=is_computed)
        contents = self._contents[passage]
        # Almost any page has a 5 or a 300 somewhere.
        is_relevant = passage in self._preferred or passage.source.is_computed or bool(contents.words & topic)
        return {
            literal
            for literal in literals
            if contents.has(literal) and (is_relevant or isinstance(literal, str) or not is_constant(literal))
        }
