"""A question to train on, with its answer and the path of searches that leads there."""

from dataclasses import dataclass

from pydantic import BaseModel, Field

FORMAT_VERSION = 1
"""Of `questions.jsonl`, the training rows and the card."""


class Hop(BaseModel):
    """One look-up on a gold path."""

    question: str
    """What it finds out, as a question that can be understood alone."""
    answer: str
    query: str
    """A search that finds the quote. It uses only words from the whole question and from earlier hops' answers."""
    document: str
    """The id of the record in `corpus.jsonl`."""
    quote: str = Field(min_length=1)
    """The words that give the answer, exactly as that record has them."""


class Question(BaseModel):
    """A line of `questions.jsonl`, which `odr batch` reads too."""

    format_version: int = FORMAT_VERSION
    task_id: str
    question: str = Field(min_length=1)
    answer: str = Field(min_length=1)
    other_answers: list[str] = Field(default=[], exclude=True)
    """Those that a user's file accepts as well."""
    difficulty: int = 1
    """The number of look-ups, plus one if a name or date is blurred."""
    kind: str = ""
    evidence: list[Hop] = []


class Record(BaseModel):
    """A line of `corpus.jsonl`, which `--docs` reads."""

    id: str
    title: str
    text: str


@dataclass(frozen=True)
class Synthesized:
    questions: list[Question]
    corpus: list[Record]
