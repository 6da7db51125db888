"""Cuts an answer that came as a whole sentence down to what the question asks for."""

import re
from contextlib import suppress

from pydantic import BaseModel

from open_deep_research.agents.context import Context
from open_deep_research.agents.prompts import prompt
from open_deep_research.core.errors import BudgetExceededError, ModelError
from open_deep_research.models.base import Request
from open_deep_research.models.schemas import record, text
from open_deep_research.models.structured_output import parse_as
from open_deep_research.retrieval.terms import keywords, plain_words

_FEWEST_WORDS = 5
_YES_OR_NO = re.compile(r"(yes|no)[,.;:!] ", re.IGNORECASE)


class _Shortened(BaseModel):
    answer: str


def without_sentence(context: Context, question: str, answer: str) -> str:
    """Return the answer, or its core if it restates the question. No word is added to it but "yes" or "no"."""
    words, asked = answer.split(), keywords(question)
    restated = len(keywords(answer) & asked)
    is_sentence = restated >= 2 and (answer.endswith(".") or 2 * restated > len(asked))
    if len(words) < _FEWEST_WORDS or "\n" in answer:
        return answer
    if verdict := _YES_OR_NO.match(answer):
        return verdict[1]
    if not is_sentence:
        return answer
    writer = context.model("writer")
    messages = [
        {"role": "system", "content": prompt("bare_answer")},
        {"role": "user", "content": f"Question: {question}\nAnswer: {answer}"},
    ]
    schema = record(answer=text(min(len(answer), 1000))) if writer.is_guided() else None
    with suppress(ModelError, BudgetExceededError):
        shortened = parse_as(_Shortened, writer.ask(Request(messages, schema=schema), "bare answer").text)
        if shortened and (core := shortened.answer.strip()) and _is_part_of(core, answer):
            return core
    # Where the question lists the alternatives, its own words are the answer.
    return answer if " or " in question else _trimmed(answer, asked)


def _is_part_of(core: str, answer: str) -> bool:
    words = set(plain_words(core).split())
    return bool(words) and (words <= set(plain_words(answer).split()) or words in ({"yes"}, {"no"}))


def _trimmed(answer: str, asked: set[str]) -> str:
    """Drop the question's words from both ends, but never from within a name."""
    words = answer.removesuffix(".").split()
    news = [index for index, word in enumerate(words) if keywords(word) - asked]
    if not news:
        return answer
    first, last = news[0], news[-1]
    while first > 1 and words[first][0].isupper() and words[first - 1][0].isupper():
        first -= 1
    while last + 1 < len(words) and words[last][0].isupper() and words[last + 1][0].isupper():
        last += 1
    return " ".join(words[first : last + 1]).strip(",;")
