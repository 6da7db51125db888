"""A question in the making, and the checks on it that need no model."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

from open_deep_research.core.evidence import Passage
from open_deep_research.retrieval.names import names_in
from open_deep_research.retrieval.passages import best_quote
from open_deep_research.retrieval.terms import STOP_WORDS, fold, is_unspaced, plain_words
from open_deep_research.search.collection import CollectionPassage
from open_deep_research.training.questions import Hop
from open_deep_research.training.synthesis.links import Links
from open_deep_research.training.synthesis.matching import gives_away, mentions, spelling_in

_FOUND_WITHIN = 2
# What a model puts round an answer. The last stop of "D.C." belongs to it.
_WRAPPING = re.compile(r'^["“*]+|(?:[,;:"”*]|(?<!\.\w)\.)+$')
_FIGURE = re.compile(r"\b\d+\b")
_WORD = re.compile(r"[^\W_]+(?:(?:[-.]|['’](?!s\b))[^\W_]+)*")


class Reason(StrEnum):
    """Why a candidate is dropped."""

    NOTHING_TO_ASK = "the model found nothing to ask"
    MODEL_FAILED = "the model gave no usable reply"
    NO_LINK = "no other passage links to it"
    UNSUPPORTED = "the passage does not hold the answer"
    MALFORMED = "the question was not written as asked"
    LEAK = "the question gives an answer away"
    NOT_FOUND = "a search does not find the evidence"
    KNOWN = "the model answers it with no search"
    SHORTCUT = "one passage answers it"
    ONE_SEARCH = "one search answers it"
    SECOND_ANSWER = "it has a second right answer"
    UNANSWERED = "its evidence does not answer it"
    UNCLEAR = "it cannot be understood alone"
    DUPLICATE = "it repeats another question"


class Flaw(Exception):
    """A fault in a draft. The message tells the model what to put right."""

    def __init__(self, reason: Reason, advice: str = "") -> None:
        super().__init__(advice or reason.value)
        self.reason = reason


@dataclass(frozen=True)
class Lookup:
    passage: CollectionPassage
    subject: str
    """The name that it starts from: the previous look-up's answer, if there is one."""
    question: str
    answer: str
    quote: Passage


@dataclass(frozen=True)
class Draft:
    question: str
    lookups: tuple[Lookup, ...]
    """In the order in which a researcher makes them."""
    is_blurred: bool = False

    @property
    def answer(self) -> str:
        return self.lookups[-1].answer

    @property
    def difficulty(self) -> int:
        return len(self.lookups) + self.is_blurred

    @property
    def passages(self) -> list[CollectionPassage]:
        return [lookup.passage for lookup in self.lookups]


def lookup_in(passage: CollectionPassage, subject: str, question: str, answer: str, said: str) -> Lookup:
    """Make a look-up whose quote and answer are the passage's own words, since models copy badly.

    Raises:
        Flaw: The sentences nearest to what the model `said` do not hold the answer.
    """
    quote = best_quote(passage, f"{said or answer} {question}")
    if spelled := spelling_in(quote.text, _WRAPPING.sub("", answer)):
        return Lookup(passage, subject, question, spelled, quote)
    raise Flaw(Reason.UNSUPPORTED, f"The quote must be copied from the passage, and hold “{answer}” word for word")


def gold_path(draft: Draft, links: Links) -> list[Hop]:
    """Check a draft, and find a query for each of its look-ups.

    Raises:
        Flaw: It gives an answer away, has a shortcut, or has evidence that no query finds.
    """
    first = draft.lookups[0]
    for lookup in draft.lookups:
        if gives_away(draft.question, lookup.answer) or gives_away(first.question, lookup.answer):
            raise Flaw(Reason.LEAK, f"No question may hold “{lookup.answer}”, or a part of that name")
    check_no_shortcut(draft, draft.passages)
    if len(draft.lookups) > 1 and links.is_large and _finds(links, draft.question, draft.lookups[-1]):
        advice = "A search for the whole question finds its answer at once: say its last step in other, plainer words"
        raise Flaw(Reason.ONE_SEARCH, advice)
    hops: list[Hop] = []
    for lookup in draft.lookups:
        known = " ".join([draft.question, *(hop.answer for hop in hops)])
        queries = _queries(lookup, known, hops[-1].answer if hops else "")
        if not (query := next((each for each in queries if _finds(links, each, lookup)), None)):
            advice = "A keyword search for the question does not find its passage: use more of the passage's own words"
            raise Flaw(Reason.NOT_FOUND, advice)
        document, quote = lookup.passage.document_id, lookup.quote.text
        hops.append(Hop(question=lookup.question, answer=lookup.answer, query=query, document=document, quote=quote))
    return hops


def check_no_shortcut(draft: Draft, passages: list[CollectionPassage]) -> None:
    """Raise a `Flaw` if a passage has both the name that a chain starts from and an answer from further along it."""
    start = draft.lookups[0].subject
    for passage in passages:
        if mentions(passage.in_context, start):
            for later in draft.lookups[1:]:
                if mentions(passage.text, later.answer):
                    raise Flaw(Reason.SHORTCUT, f"One passage has both “{start}” and “{later.answer}”: choose another")


def check_subject_is_needed(lookup: Lookup, links: Links) -> None:
    """Raise a `Flaw` if the other names and figures in a look-up's question find its quote.

    Hiding its subject would then add a step that nobody has to take.
    """
    constants = [*names_in(lookup.question, skip_first_words=True), *_FIGURE.findall(lookup.question)]
    words = [word for word in _WORD.findall(" ".join(constants)) if not mentions(lookup.subject, word)]
    if words and _finds(links, others := " ".join(dict.fromkeys(words)), lookup):
        advice = f"A search for “{others}” finds the passage without “{lookup.subject}”: ask without those words"
        raise Flaw(Reason.SHORTCUT, advice)


def _queries(lookup: Lookup, known: str, bridge: str) -> Iterator[str]:
    """Yield searches made of `known` words, starting with the one that a researcher would try first."""
    allowed = set(plain_words(known).split())

    def usable(text: str) -> list[str]:
        words = (word for word in _WORD.findall(text) if fold(word) not in STOP_WORDS)
        return [
            word for word in words if {*plain_words(word).split()} <= allowed or (is_unspaced(word) and word in known)
        ]

    asked = usable(lookup.question)
    in_passage = [word for word in asked + usable(known) if mentions(lookup.passage.in_context, word)]
    for words in (usable(bridge) + asked, usable(bridge or lookup.subject), usable(bridge) + in_passage):
        if words:
            yield " ".join({fold(word): word for word in words}.values())


def _finds(links: Links, query: str, lookup: Lookup) -> bool:
    hits = links.search(query, _FOUND_WITHIN)
    return any(hit.document_id == lookup.passage.document_id and lookup.quote.text in hit.text for hit in hits)
