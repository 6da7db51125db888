"""Decides what to say with no key: a table's cell, the reader's words, a passage, or why there is no answer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache

from open_deep_research.core.evidence import Passage, without_links
from open_deep_research.core.pictures import PICTURE_MARKER
from open_deep_research.keyless import questions
from open_deep_research.keyless.conditions import unmet
from open_deep_research.keyless.reader import Reading, are_linked, read_answer, read_passage
from open_deep_research.keyless.tables import is_in_table, look_up
from open_deep_research.models.base import Reply
from open_deep_research.models.embedded import Extract
from open_deep_research.retrieval.hops import Gather, search_with_hop
from open_deep_research.retrieval.index import in_context
from open_deep_research.retrieval.long_document import is_long
from open_deep_research.retrieval.names import names_in
from open_deep_research.retrieval.passages import best_quote
from open_deep_research.retrieval.terms import stems

SURE = 0.5
"""The least confidence of an answer with no warning. `scripts/bench_reader.py` fits it."""
LEGACY_SURE = 0.35
_MAX_QUESTION_CHARACTERS = 1000
_LEAST_FIT = 0.75
_PASSAGES_SCANNED = 4
# Below this the second reader itself finds "no answer" likelier.
_ANSWERABLE = 0.5


@dataclass(frozen=True)
class Models:
    read: Callable[[str], Reply]
    """Sends one prompt to the reader."""
    extract: Callable[[str, str], Extract]
    """Gives a question and a text to the second reader."""


@dataclass(frozen=True)
class Answer:
    text: str
    passages: tuple[Passage, ...]
    """The passage that holds the answer, then those that lead to it."""
    quotes: tuple[Passage, ...]
    """The part of each passage to cite."""
    confidence: float
    """From 0 to 1. It ranks answers; it is not a calibrated probability."""
    is_confirmed: bool
    """Whether the second reader read the same, or a table's row and column account for the whole question."""
    is_from_table: bool = False

    def is_sure(self, least_confidence: float = SURE) -> bool:
        """Tell whether the answer can be given without a warning."""
        return self.is_confirmed and self.confidence >= least_confidence


@dataclass(frozen=True)
class Declined:
    reason: str = "No passage that was found answers the question."


def find_answer(question: str, gather: Gather, models: Models) -> Answer | Declined:
    """Answer from evidence that is about the question's subject, or say what the evidence lacks."""
    question = " ".join(questions.without_instructions(question)[:_MAX_QUESTION_CHARACTERS].split())
    gather, models = cache(gather), Models(cache(models.read), cache(models.extract))
    best = gather(question)
    found = list(dict.fromkeys([*best, *search_with_hop(question, gather, 5, from_pages=False)]))
    if not found:
        return Declined()
    if missing := unmet(question, found):
        return _lacking(missing)
    on_subject = [passage for passage in found if not unmet(question, [passage])]
    if from_table := _from_table(question, on_subject):
        return from_table
    if _needs_no_hop(best, found):
        reading, missing = _read_likeliest(question, on_subject, models), unmet(question, best[:1])
    else:
        reading = read_answer(question, gather, models.read)
        if reading.answer and (missing := unmet(question, _with_bridges(question, reading.passages, found))):
            reading = _read_likeliest(question, on_subject, models)
    if not reading.answer:
        return _lacking(missing) if missing else Declined()
    quotes = _quotes(question, reading)
    if questions.asks_for_explanation(question):
        reading = replace(reading, answer=" ".join(without_links(quotes[0].text).split()))
    is_confirmed = _is_confirmed(question, reading, quotes, models)
    return Answer(reading.answer, reading.passages, quotes, reading.confidence, is_confirmed)


def unchecked_answer(question: str, gather: Gather, read: Callable[[str], Reply]) -> Answer | Declined:
    """Answer as the first release did, with the reader alone, so that its runs replay."""
    reading = read_answer(question, gather, read)
    if not reading.answer:
        return Declined()
    return Answer(reading.answer, reading.passages, _quotes(question, reading), reading.confidence, is_confirmed=True)


def _quotes(question: str, reading: Reading) -> tuple[Passage, ...]:
    return tuple(best_quote(passage, f"{reading.answer} {question}") for passage in reading.passages)


def _lacking(missing: Sequence[str]) -> Declined:
    return Declined(f"No passage that was found is about this part of the question: {', '.join(missing)}.")


def _from_table(question: str, passages: Sequence[Passage]) -> Answer | None:
    if questions.is_yes_or_no(question) or questions.asks_for_explanation(question):
        return None
    cell = look_up(question, passages)
    if not cell or cell.fit < _LEAST_FIT or unmet(question, [cell.row]):
        return None
    confidence = cell.fit / 2 if cell.has_rival else cell.fit
    text, is_confirmed = cell.scale.onto(cell.text), confidence == 1 and not cell.scale.is_in_doubt
    return Answer(text, (cell.row,), (cell.row,), confidence, is_confirmed, is_from_table=True)


def _needs_no_hop(best: Sequence[Passage], found: Sequence[Passage]) -> bool:
    """Tell whether the best passages are all of one document, which leads to no other."""
    if len(best) < 3 or len({passage.source for passage in best[:3]}) > 1:
        return False
    return not any(other.title != best[0].title and are_linked([best[0], other]) for other in found)


def _read_likeliest(question: str, passages: Sequence[Passage], models: Models) -> Reading:
    """Read the first passage in which the second reader sees an answer. The reader finds one in any text."""
    for passage in passages[:_PASSAGES_SCANNED]:
        if questions.is_yes_or_no(question) or _second(question, [passage], models).probability >= _ANSWERABLE:
            return read_passage(question, passage, models.read)
    return Reading("", (), 0.0)


def _with_bridges(question: str, cited: Sequence[Passage], found: Sequence[Passage]) -> list[Passage]:
    """Add the short documents that may have led to the cited passages, or be compared with them."""
    names, sources = names_in(question, skip_first_words=True), {passage.source for passage in cited}
    is_partly_met = any(not unmet(f"Is it {name}?", cited) for name in names)
    others = (passage for passage in found if passage.source not in sources and not is_long(passage.source))
    return [*cited, *(other for other in others if is_partly_met or any(are_linked([other, one]) for one in cited))]


def _second(question: str, passages: Sequence[Passage], models: Models) -> Extract:
    return models.extract(questions.as_question(question), PICTURE_MARKER.sub("", "\n".join(map(in_context, passages))))


def _is_confirmed(question: str, reading: Reading, quotes: Sequence[Passage], models: Models) -> bool:
    if questions.is_yes_or_no(question) or is_in_table(reading.answer, reading.passages[0]):
        return False
    if questions.operations(question) - questions.operations(" ".join(quote.in_context for quote in quotes)):
        return False
    if unmet(question, reading.passages):
        return False
    second = _second(question, reading.passages, models)
    ours, theirs = stems(reading.answer), stems(second.text)
    return second.probability >= _ANSWERABLE and bool(ours and theirs) and (ours <= theirs or theirs <= ours)
