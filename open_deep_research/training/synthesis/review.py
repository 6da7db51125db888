"""The checks on a finished question that need a model. No prompt but the judge's holds the expected answer."""

from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator

from open_deep_research.browser.views import framed
from open_deep_research.core.answers import same_answer
from open_deep_research.core.text import digest
from open_deep_research.models.schemas import choice, items, record, text
from open_deep_research.search.collection import CollectionPassage
from open_deep_research.training.questions import Hop
from open_deep_research.training.synthesis.asking import Asker, Text, as_list, numbered, shown
from open_deep_research.training.synthesis.draft import Draft, Flaw, Reason, check_no_shortcut
from open_deep_research.training.synthesis.links import Links
from open_deep_research.training.synthesis.matching import mentions

_HITS_FOR_THE_QUESTION = 4
_HITS_FOR_A_HOP = 3
_MOST_PASSAGES = 10
_MOST_ANSWERS = 3
_ANSWER, _REASONING = text(100), text(500)
_VERDICTS = ("same", "also right", "wrong")


def _as_verdict(value: object) -> str:
    return str(value).lower().replace("_", " ").strip(" .")


class _Recalled(BaseModel):
    answer: Text


class _Read(BaseModel):
    answer: Text
    stands_alone: bool = True


class _Solved(BaseModel):
    answers: Annotated[list[Text], BeforeValidator(as_list)]
    one_passage_is_enough: bool = False


class _Judged(BaseModel):
    verdict: Annotated[Literal["same", "also right", "wrong"], BeforeValidator(_as_verdict)]


class Reviewer:
    """`student` is the model that must not know the answer by heart. `asker` makes the other checks."""

    def __init__(self, asker: Asker, student: Asker, links: Links) -> None:
        self._asker, self._student, self._links = asker, student, links

    def review(self, draft: Draft, hops: list[Hop]) -> None:
        """Raise a `Flaw` unless the question needs a search, needs all its hops, and has just the expected answer."""
        retrieved = self._retrieved(draft, hops)
        check_no_shortcut(draft, retrieved)
        question = f"Question: {draft.question}"

        recalled = self._student.ask("recall", framed(question), _Recalled, record(answer=_ANSWER)).answer
        if _agrees(recalled, draft.answer) or mentions(recalled, draft.answer):
            raise Flaw(Reason.KNOWN)

        quotes = numbered([shown(lookup.quote) for lookup in draft.lookups])
        schema = record(reasoning=_REASONING, answer=_ANSWER, stands_alone={"type": "boolean"})
        read = self._asker.ask("read", f"{quotes}\n{framed(question)}", _Read, schema)
        if not read.stands_alone:
            raise Flaw(Reason.UNCLEAR)
        if not read.answer or self._verdict(draft, read.answer, quotes) == "wrong":
            raise Flaw(Reason.UNANSWERED)

        # Their order must not tell which are the evidence.
        passages = numbered(sorted(map(shown, retrieved), key=digest))
        answers = items(_ANSWER, 0, _MOST_ANSWERS)
        schema = record(reasoning=_REASONING, answers=answers, one_passage_is_enough={"type": "boolean"})
        solved = self._asker.ask("solve", f"{passages}\n{framed(question)}", _Solved, schema)
        if len(hops) > 1 and solved.one_passage_is_enough and any(_agrees(a, draft.answer) for a in solved.answers):
            raise Flaw(Reason.SHORTCUT)
        # Whoever answered otherwise may be right too.
        for other in list(dict.fromkeys(filter(None, solved.answers)))[:_MOST_ANSWERS]:
            if other != read.answer:
                self._verdict(draft, other, passages)
        if recalled and self._verdict(draft, recalled, passages) == "same":
            raise Flaw(Reason.KNOWN)

    def _verdict(self, draft: Draft, other: str, passages: str) -> str:
        """Return whether another answer is the "same" as the draft's or "wrong". Raise a `Flaw` if it is right too."""
        if _agrees(other, draft.answer):
            return "same"
        about = framed(f"Question: {draft.question}\nExpected answer: {draft.answer}\nOther answer: {other}")
        schema = record(reasoning=_REASONING, verdict=choice(_VERDICTS))
        verdict = self._asker.ask("judge", f"{passages}\n{about}", _Judged, schema).verdict
        if verdict == "also right":
            raise Flaw(Reason.SECOND_ANSWER)
        return verdict

    def _retrieved(self, draft: Draft, hops: list[Hop]) -> list[CollectionPassage]:
        """Return the evidence, and what else a researcher would come across."""
        found = [*draft.passages, *self._links.search(draft.question, _HITS_FOR_THE_QUESTION)]
        for hop in hops:
            found += self._links.search(hop.query, _HITS_FOR_A_HOP)
        passages = list({(passage.document_id, passage.start): passage for passage in found}.values())[:_MOST_PASSAGES]
        return passages[: self._asker.fitting(passages, least=len(hops))]


def _agrees(given: str, expected: str) -> bool:
    """Return whether an answer is the expected one or a part of it, such as a surname."""
    return same_answer(given, expected) or mentions(expected, given)
