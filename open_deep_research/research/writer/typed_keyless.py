"""Fills in single values with no key: each becomes a plain English question for the embedded reader."""

import re
from typing import Any

from open_deep_research.agents.context import Context
from open_deep_research.core.answer_schema import AnswerSchema
from open_deep_research.keyless.answer import Declined
from open_deep_research.research.strategies.quick import embedded_answer
from open_deep_research.research.writer.typed_values import Value, tree_of
from open_deep_research.retrieval.hops import Gather
from open_deep_research.retrieval.terms import plain_words

_PLACEHOLDER = re.compile(r"\{(?:name|row)?\}")
_PRONOUN = re.compile(r"\b(?:(its|their|his|her)|it|they|he|she|(?:this|each) (?!year\b)\w+)\b", re.IGNORECASE)
_SURE = "The embedded reader read it there, and a second reading agrees."
_UNSURE = "The embedded reader is unsure of it: check the quote."


def with_subject(question: str, subject: str) -> str:
    """Put the subject where the question has `{name}`."""
    return _PLACEHOLDER.sub(lambda _: subject, question)


def question_about(subject: str, name: str, question: str = "") -> str:
    """Return a question that stands alone, from a value's name and any question or description."""
    question = with_subject(question, subject).strip() or name.replace("_", " ")
    if plain_words(subject) in plain_words(question):
        return question
    named, found = _PRONOUN.subn(lambda match: f"{subject}'s" if match[1] else subject, question, count=1)
    if found:
        return named
    if question.endswith("?"):
        return f"{question[:-1]} of {subject}?"
    return f"What is the {re.sub('^the ', '', question.rstrip('.'), flags=re.IGNORECASE)} of {subject}?"


def read_value(context: Context, question: str, gather: Gather, schema: AnswerSchema, node: Any) -> Value:
    answer = embedded_answer(context, question, gather)
    if isinstance(answer, Declined):
        return Value(reason=answer.reason)
    value = tree_of(schema, answer.text, node)
    assert isinstance(value, Value)
    if value.value is not None:
        context.evidence.show(context.span, answer.passages)
        value.quotes = answer.quotes
        value.status, value.reason = ("supported", _SURE) if answer.is_sure() else ("unchecked", _UNSURE)
    return value
