"""Writes a question of one look-up, then makes it harder: each step hides the name that it starts from."""

import re
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import NamedTuple

from pydantic import BaseModel

from open_deep_research.browser.views import framed
from open_deep_research.models.schemas import Schema, choice, record, text
from open_deep_research.search.collection import CollectionPassage
from open_deep_research.training.synthesis.asking import Asker, Shape, Text, numbered, shown
from open_deep_research.training.synthesis.draft import (
    Draft,
    Flaw,
    Reason,
    check_subject_is_needed,
    gold_path,
    lookup_in,
)
from open_deep_research.training.synthesis.links import Links
from open_deep_research.training.synthesis.matching import mentions, spelling_in

_LINKS_OFFERED = 3
_LONGEST_ANSWER = 80
_YEAR = re.compile(r"\b[12]\d{3}\b")
_NAME, _QUESTION, _QUOTE = text(_LONGEST_ANSWER), text(500), text(700)


class Plan(NamedTuple):
    """The question to aim for."""

    hops: int
    is_blurred: bool

    @property
    def difficulty(self) -> int:
        return self.hops + self.is_blurred


class _First(BaseModel):
    subject: Text = ""
    quote: Text = ""
    question: Text
    answer: Text = ""


class _Longer(BaseModel):
    passage: Text = ""
    subject: Text = ""
    quote: Text = ""
    first_question: Text = ""
    question: Text


class _Blurred(BaseModel):
    quote: Text = ""
    first_question: Text = ""
    question: Text


class Writer:
    def __init__(self, asker: Asker, links: Links) -> None:
        self._asker, self._links = asker, links

    def write(self, passage: CollectionPassage, plan: Plan, allowed: Collection[int]) -> Draft:
        """Grow a question as planned. If a step fails, return the question before it, where its difficulty is allowed.

        Raises:
            Flaw: No question of an allowed difficulty came about.
        """
        drafts = [self._first(passage, will_grow=plan.hops > 1)]
        failure = None
        try:
            while len(drafts) < plan.hops:
                drafts.append(self._longer(drafts[-1], will_grow=len(drafts) + 1 < plan.hops))
        except Flaw as flaw:
            failure = flaw
        last = drafts[-1]
        if (plan.is_blurred or last.difficulty not in allowed) and last.difficulty + 1 in allowed:
            try:
                drafts.append(self._blurred(last))
            except Flaw as flaw:
                failure = failure or flaw
        if fitting := [draft for draft in drafts if draft.difficulty in allowed]:
            return fitting[-1]
        assert failure is not None
        raise failure

    def _first(self, passage: CollectionPassage, *, will_grow: bool) -> Draft:
        material = framed(shown(passage) + (_offer(self._links.bridges_in(passage)) if will_grow else ""))

        def build(reply: _First) -> Draft:
            if not reply.answer or len(reply.answer) > _LONGEST_ANSWER:
                raise Flaw(Reason.MALFORMED, "The answer must be a name, a number, a date or a few words")
            subject = _subject(reply.subject, passage, reply.question)
            lookup = lookup_in(passage, subject, reply.question, reply.answer, reply.quote)
            if will_grow:
                check_subject_is_needed(lookup, self._links)
            return Draft(reply.question, (lookup,))

        schema = record(subject=_NAME, quote=_QUOTE, question=_QUESTION, answer=_NAME)
        return self._attempt("first", material, _First, schema, build)

    def _longer(self, draft: Draft, *, will_grow: bool) -> Draft:
        """Replace the name that the question starts from by a look-up in a passage that links to it."""
        bridge = draft.lookups[0].subject
        offered = [
            passage
            for passage in self._links.naming(bridge, draft.passages)
            if not any(mentions(passage.text, lookup.answer) for lookup in draft.lookups)
        ][:_LINKS_OFFERED]
        if not offered:
            raise Flaw(Reason.NO_LINK)
        offered = offered[: self._asker.fitting(offered)]
        texts = [
            shown(passage) + (_offer(self._links.bridges_in(passage, draft.passages)) if will_grow else "")
            for passage in offered
        ]
        about = f"Question: {draft.question}\nName to hide: {bridge}\nIt is known from: {shown(draft.lookups[0].quote)}"

        def build(reply: _Longer) -> Draft:
            passage = _chosen(offered, reply.passage)
            subject = _subject(reply.subject, passage, reply.first_question, reply.question)
            lookup = lookup_in(passage, subject, reply.first_question, bridge, reply.quote)
            if will_grow:
                check_subject_is_needed(lookup, self._links)
            return Draft(reply.question, (lookup, *draft.lookups))

        numbers = choice(str(number) for number in range(1, len(offered) + 1))
        schema = record(passage=numbers, subject=_NAME, quote=_QUOTE, first_question=_QUESTION, question=_QUESTION)
        return self._attempt("longer", f"{framed(about)}\nPassages:\n{numbered(texts)}", _Longer, schema, build)

    def _blurred(self, draft: Draft) -> Draft:
        """Replace the name that the question starts from by a description, with no exact year."""
        first, *rest = draft.lookups
        hidden = "; ".join(lookup.answer for lookup in draft.lookups)
        about = (
            f"Question: {draft.question}\nIts first step: {first.question}\nName to blur: {first.subject}\n"
            f"Do not mention: {hidden}\n\nPassage:\n{shown(first.passage)}"
        )

        def build(reply: _Blurred) -> Draft:
            asked = reply.first_question if rest else reply.question
            if not asked:
                raise Flaw(Reason.MALFORMED, "Give first_question too")
            for exact in [first.subject, *_YEAR.findall(first.passage.text)]:
                if mentions(f"{asked}\n{reply.question}", exact):
                    raise Flaw(Reason.MALFORMED, f"Blur “{exact}” too")
            lookup = lookup_in(first.passage, first.subject, asked, first.answer, f"{reply.quote} {first.quote.text}")
            # The description may draw on other sentences than the answer does.
            start, end = min(lookup.quote.start, first.quote.start), max(lookup.quote.end, first.quote.end)
            lookup = replace(lookup, quote=replace(lookup.quote, start=start, end=end))
            return Draft(reply.question, (lookup, *rest), is_blurred=True)

        schema = record(quote=_QUOTE, first_question=_QUESTION, question=_QUESTION)
        return self._attempt("blurred", framed(about), _Blurred, schema, build)

    def _attempt(
        self, step: str, material: str, shape: type[Shape], schema: Schema, build: Callable[[Shape], Draft]
    ) -> Draft:
        """Ask for a draft and check it. The model is told of one flaw, and the second is raised."""

        def checked(reply: Shape) -> Draft:
            if not reply.model_dump()["question"]:
                raise Flaw(Reason.NOTHING_TO_ASK)
            draft = build(reply)
            gold_path(draft, self._links)
            return draft

        reply = self._asker.ask(step, material, shape, schema)
        try:
            return checked(reply)
        except Flaw as flaw:
            if flaw.reason is Reason.NOTHING_TO_ASK:
                raise
            refusal = f"That cannot be used. {flaw}. Reply with the whole JSON object again."
        earlier = [{"role": "assistant", "content": reply.model_dump_json()}, {"role": "user", "content": refusal}]
        return checked(self._asker.ask(step, material, shape, schema, earlier))


def _offer(names: list[str]) -> str:
    return f"\nSubjects to choose from: {'; '.join(names)}" if names else ""


def _chosen(offered: list[CollectionPassage], said: str) -> CollectionPassage:
    number = re.search(r"\d{1,3}", said)
    if number and 1 <= int(number[0]) <= len(offered):
        return offered[int(number[0]) - 1]
    if len(offered) == 1:
        return offered[0]
    raise Flaw(Reason.MALFORMED, f"The passage must be a number from 1 to {len(offered)}")


def _subject(said: str, passage: CollectionPassage, *questions: str) -> str:
    """Return the subject as the passage spells it. The next step can hide it only if the questions name it."""
    subject = spelling_in(passage.in_context, said)
    if not subject or not all(mentions(question, subject) for question in questions):
        raise Flaw(Reason.MALFORMED, "The subject must be a name from the passage, and each question must hold it")
    return subject
