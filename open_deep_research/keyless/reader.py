"""Answers a question with a reader too small to drive an agent.

The reader is good at one thing: copying a few words out of a short text. So it is shown several small selections of
the evidence, and its answers vote. Questions that need two steps or a comparison are taken apart in code.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import permutations

from open_deep_research.core.evidence import Passage
from open_deep_research.keyless import questions
from open_deep_research.keyless.spelling import as_written
from open_deep_research.models.base import Reply
from open_deep_research.retrieval.hops import Gather, anchor_of, coverage, search_with_hop, stands_alone
from open_deep_research.retrieval.index import in_context
from open_deep_research.retrieval.terms import keywords, name_key, name_keys, plain_words, subject_of

_PROMPT = "{context}\n\nAnswer from the text above: {question}"
_MAX_QUESTION_CHARACTERS = 1000
_YEAR = re.compile(r"\b\d{4}\b")
_MIN_COVERAGE = 0.34


@dataclass(frozen=True)
class Reading:
    answer: str
    """Empty if the passages do not answer the question."""
    passages: tuple[Passage, ...]
    """The passage that holds the answer, then those that lead to it."""
    confidence: float
    """From 0 to 1. It ranks answers; it is not a calibrated probability."""


_NO_ANSWER = Reading("", (), 0.0)


def read_answer(question: str, gather: Gather, read: Callable[[str], Reply]) -> Reading:
    """Answer a question from passages.

    `gather` searches, three times at most, and `read` sends one prompt to the model.
    """
    return _Reader(cache(gather), cache(read)).answer(question[:_MAX_QUESTION_CHARACTERS])


def read_passage(question: str, passage: Passage, read: Callable[[str], Reply]) -> Reading:
    """Answer a question from one passage, with one prompt."""
    return _Reader(lambda _: [], read).ask(question, [passage])


@dataclass(frozen=True)
class _Reader:
    gather: Gather
    read: Callable[[str], Reply]

    def answer(self, question: str) -> Reading:
        passages = search_with_hop(question, self.gather, 5)
        if coverage(question, passages[:3]) < _MIN_COVERAGE:
            return _NO_ANSWER
        named = _named_in(question, passages)
        if len(named) == 2 and (compared := self._compare(question, named)).answer:
            return compared
        if questions.is_yes_or_no(question) or (questions.offers_choice(question) and len(named) == 2):
            alone = stands_alone(question, passages[0])
            return self.ask(question, named if len(named) == 2 else passages[: 1 if alone else 2])
        first = self.gather(question)
        if stands_alone(question, first[0]):
            return _vote([self.ask(question, first[:1]), self.ask(question, first[:3])])
        if (stepwise := self._in_two_steps(question)).answer:
            return stepwise
        # A longer selection holds the answer more often but also misleads more, so its vote counts half.
        wide = self.ask(question, passages[:4])
        return _vote(
            [
                self.ask(question, passages[:2]),
                self.ask(question, first[:1]),
                self.ask(question, passages[1:2], known=passages[:1]) if are_linked(passages[:2]) else _NO_ANSWER,
                replace(wide, confidence=wide.confidence / 2),
            ]
        )

    def ask(self, question: str, shown: Sequence[Passage], known: Sequence[Passage] = ()) -> Reading:
        """Ask the model about `shown`.

        `known` are the passages that led to those: they are cited, but not read again.
        """
        if not shown:
            return _NO_ANSWER
        context = "\n".join(map(in_context, shown))
        reply = self.read(_PROMPT.format(context=context, question=questions.as_question(question)))
        answer = reply.text.strip()
        # The model is just as confident on irrelevant text, so scale its confidence by the text's relevance.
        confidence = (reply.confidence or 0.0) * coverage(question, [*shown, *known])
        if questions.is_yes_or_no(question):
            verdict = answer.lower().rstrip(".")
            return Reading(verdict, tuple(shown), confidence) if verdict in ("yes", "no") else _NO_ANSWER
        echoes = bool(keywords(answer)) and keywords(answer) <= keywords(question)
        if echoes and not questions.offers_choice(question):
            return _NO_ANSWER
        holders = [(passage, written) for passage in shown if (written := as_written(answer, in_context(passage)))]
        if not holders:
            return _NO_ANSWER
        holder, written = max(holders, key=lambda found: coverage(question, [found[0]]))
        return Reading(_unquoted(written), _evidence(question, holder, [*known, *shown]), confidence)

    def _in_two_steps(self, question: str) -> Reading:
        anchor = anchor_of(question, self.gather(question))
        split = questions.nested(question, subject_of(anchor.title))
        # If the passage also covers the outer question, no second step is needed.
        if split is None or coverage(split.outer(""), [anchor]) >= 0.5:
            return _NO_ANSWER
        if not (bridge := self.ask(split.inner, [anchor])).answer:
            return _NO_ANSWER
        outer = split.outer(bridge.answer)
        found = [passage for passage in self.gather(outer) if passage != anchor]
        end = _vote([self.ask(outer, found[:1]), self.ask(outer, found[:3])])
        return Reading(end.answer, (*end.passages, anchor), min(end.confidence, bridge.confidence))

    def _compare(self, question: str, pair: Sequence[Passage]) -> Reading:
        """Ask about each of two things separately, and compare the answers in code."""
        names = [subject_of(passage.title) for passage in pair]

        def ask_each(asked: Sequence[str]) -> tuple[list[str], float]:
            readings = [self.ask(text, [passage]) for text, passage in zip(asked, pair, strict=True)]
            return [reading.answer for reading in readings], min(reading.confidence for reading in readings)

        if questions.is_yes_or_no(question):
            if attribute := questions.shared_attribute(question):
                answers, confidence = ask_each([f"What is the {attribute} of {name}?" for name in names])
                agree = bool(keywords(answers[0]) & keywords(answers[1]))
            elif each := questions.about_each(question, *names):
                answers, confidence = ask_each(each)
                agree = answers == ["yes", "yes"]
            else:
                return _NO_ANSWER
            return Reading("yes" if agree else "no", tuple(pair), confidence) if all(answers) else _NO_ANSWER
        if questions.offers_choice(question) and (order := questions.order_in_time(question)):
            answers, confidence = ask_each([questions.year_question(question, name) for name in names])
            years = [order * int(year[0]) for answer in answers if (year := _YEAR.search(answer))]
            if len(set(years)) == 2:
                chosen = years.index(max(years))
                return Reading(names[chosen], (pair[chosen], pair[1 - chosen]), confidence)
        return _NO_ANSWER


def _named_in(question: str, passages: Sequence[Passage]) -> list[Passage]:
    """Return the best passage on each of the first two subjects that the question names."""
    names, best = name_keys(question), dict[str, Passage]()
    for passage in passages:
        if (key := name_key(subject_of(passage.title))) in names:
            best.setdefault(key, passage)
    return [passage for key, passage in best.items() if not any(key in other for other in best.keys() - {key})][:2]


def _evidence(question: str, holder: Passage, others: Sequence[Passage]) -> tuple[Passage, ...]:
    """Return the passage with the answer, and a second one if that covers the rest of the question."""
    bridge = max(others, key=lambda passage: coverage(question, [holder, passage]))
    words_added = round((coverage(question, [holder, bridge]) - coverage(question, [holder])) * len(keywords(question)))
    needed = words_added >= (1 if are_linked([holder, bridge]) else 2) and not stands_alone(question, holder)
    return (holder, bridge) if needed else (holder,)


def are_linked(passages: Sequence[Passage]) -> bool:
    """Return whether one of the passages names the subject of another."""
    return any(
        (subject := plain_words(subject_of(named.title))).strip() and subject in plain_words(naming.text)
        for naming, named in permutations(passages, 2)
    )


def _unquoted(answer: str) -> str:
    return answer.strip('"“”*` ') or answer


def _vote(readings: Sequence[Reading]) -> Reading:
    agreeing = defaultdict(list)
    for reading in readings:
        if reading.answer:
            agreeing[name_key(reading.answer)].append(reading)
    if not agreeing:
        return _NO_ANSWER
    winners = max(agreeing.values(), key=lambda group: sum(reading.confidence for reading in group))
    return max(winners, key=lambda reading: reading.confidence)
