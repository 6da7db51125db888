"""Compares a claim with another claim or with a question, by their words and with no model."""

import re
from typing import NamedTuple

from open_deep_research.retrieval import names
from open_deep_research.retrieval.numbers import numbers_in
from open_deep_research.retrieval.terms import fold, keywords, stems
from open_deep_research.verification.literals import bare_claim

# Only words that cannot change the meaning are ignored. "From" and "to", "is" and "was", or a sign can change it.
_FILLER = frozenset({"a", "an", "the"})
_TOKEN = re.compile(r"[^\W_]+|[-−](?=#)|[#<>≤≥=+%$€£¥°/]")
_YEAR = re.compile(r"(?:1\d|20)\d\d")
_ENOUGH_SHARED = 4


class Wording(NamedTuple):
    """The normal form of a claim, which is equal for two spellings of it."""

    words: tuple[str, ...]
    """The words in order, with # in place of each figure."""
    figures: tuple[str, ...]

    @property
    def subject(self) -> frozenset[str]:
        """The stems of the words. They are equal for claims that differ only in figures and word order."""
        return frozenset(stems(" ".join(self.words)))


def wording(claim: str) -> Wording:
    """Reduce a claim to its normal form."""
    text, figures = bare_claim(claim).replace("#", " sharp "), []
    for number in reversed(numbers_in(text)):
        # 3.1 and 3.10 may be versions.
        as_written = not number.values or ("." in number.digits and not number.is_measure)
        figures.append(number.digits if as_written else f"{number.values[0].normalize():f}")
        placeholder = "# %" if number.text.endswith("%") else "# "
        text = text[: number.start] + placeholder + text[number.end :]
    words = tuple(word for word in _TOKEN.findall(fold(text)) if word not in _FILLER)
    return Wording(words, tuple(reversed(figures)))


def in_conflict(one: Wording, other: Wording) -> bool:
    """Return whether two claims have nearly the same words, and each has a figure that the other lacks."""
    mine, theirs = set(one.figures) - set(other.figures), set(other.figures) - set(one.figures)
    # A different amount for a different year is a time series, not a conflict.
    if all(len({bool(_YEAR.fullmatch(figure)) for figure in own}) == 2 for own in (mine, theirs)):
        return False
    shared = one.subject & other.subject
    # One extra word on one side may be a hedge. If each side has its own, they may be about different things.
    same_subject = len(shared) >= 2 and shared in (one.subject, other.subject) and len(one.subject ^ other.subject) <= 1
    return same_subject and bool(mine) and bool(theirs)


def names_in(text: str) -> list[str]:
    """List the names in a question or claim. The first word of a sentence does not count."""
    return names.names_in(text, skip_first_words=True)


def bears_on(question: str, text: str) -> bool:
    """Return whether a text is relevant to a question.

    It must share a third of the question's keywords (at least two; four are always enough) and, if the question has
    names, one of them.
    """
    wanted, found = keywords(question), keywords(text)
    named = stems(" ".join(names_in(question)))
    enough = min(len(wanted), max(2, min(len(wanted) / 3, _ENOUGH_SHARED)))
    return bool(wanted) and len(wanted & found) >= enough and (not named or bool(named & stems(text)))
