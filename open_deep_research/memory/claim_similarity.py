"""How two claims, or a claim and a question, relate. Judged by their words, with no model."""

import re
from typing import NamedTuple

from open_deep_research.retrieval import names
from open_deep_research.retrieval.terms import fold, keywords, stems
from open_deep_research.verification.literals import bare_claim
from open_deep_research.verification.numbers import numbers_in

# Only what cannot change a meaning. "From" and "to", "is" and "was", or a sign can.
_FILLER = frozenset({"a", "an", "the"})
_TOKEN = re.compile(r"[^\W_]+|[-−](?=#)|[#<>≤≥=+%$€£¥°/]")
_YEAR = re.compile(r"(?:1\d|20)\d\d")
_ENOUGH_SHARED = 4


class Wording(NamedTuple):
    """Equal for two spellings of one claim."""

    words: tuple[str, ...]
    """In order, with # for each figure."""
    figures: tuple[str, ...]

    @property
    def subject(self) -> frozenset[str]:
        """Equal for claims that say the same but for their figures, in any order of words."""
        return frozenset(stems(" ".join(self.words)))


def wording(claim: str) -> Wording:
    text, figures = bare_claim(claim).replace("#", " sharp "), []
    for number in reversed(numbers_in(text)):
        # 3.1 and 3.10 may be versions.
        as_written = not number.values or ("." in number.digits and not number.is_measure)
        figures.append(number.digits if as_written else f"{number.values[0].normalize():f}")
        text = f"{text[: number.start]}# {'%' * number.text.endswith('%')}{text[number.end :]}"
    words = tuple(word for word in _TOKEN.findall(fold(text)) if word not in _FILLER)
    return Wording(words, tuple(reversed(figures)))


def in_conflict(one: Wording, other: Wording) -> bool:
    """Near twins, each with a figure that the other lacks."""
    mine, theirs = set(one.figures) - set(other.figures), set(other.figures) - set(one.figures)
    # Another amount for another year is a series.
    if all(len({bool(_YEAR.fullmatch(figure)) for figure in own}) == 2 for own in (mine, theirs)):
        return False
    shared = one.subject & other.subject
    # A word that only one has may be a hedge. If each has its own, they may speak of different things.
    is_twin = len(shared) >= 2 and shared in (one.subject, other.subject) and len(one.subject ^ other.subject) <= 1
    return is_twin and bool(mine) and bool(theirs)


def names_in(text: str) -> list[str]:
    """List the names in a question or claim. The first word of a sentence does not count."""
    return names.names_in(text, skip_first_words=True)


def bears_on(question: str, text: str) -> bool:
    """Whether the text shares a fair part of the question's words, and one of its names if it has any."""
    wanted, found = keywords(question), keywords(text)
    named = stems(" ".join(names_in(question)))
    enough = min(len(wanted), max(2, min(len(wanted) / 3, _ENOUGH_SHARED)))
    return bool(wanted) and len(wanted & found) >= enough and (not named or bool(named & stems(text)))
