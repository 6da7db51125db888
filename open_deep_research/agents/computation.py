"""Tells a pure computation, which needs no source, from arithmetic on figures that the model recalled or made up."""

import re
from dataclasses import dataclass, field

_TOKEN = re.compile(r"\d+(?:\.\d+)?|[^\W\d]+")
_DIGIT_GROUP = re.compile(r"(?<=\d)[,_](?=\d{3})")
_COMMENT = re.compile(r"#.*")
_ROUND = re.compile(r"[0.]*\d0*(?:\.0+)?")
_LARGEST_COUNTER = 12
# Of the clock, the calendar, the circle and the alphabet.
_CONSTANTS = {24, 26, 28, 29, 31, 52, 180, 360, 365, 366, 1440, 3600, 86400}


@dataclass
class Computations:
    """The words and numbers that went into a model's code, and those that only came out of it."""

    _written: set[str] = field(default_factory=set)
    _derived: set[str] = field(default_factory=set)

    def add(self, code: str, result: str) -> None:
        self._written |= _tokens(_COMMENT.sub("", code))
        self._derived |= _tokens(result) - self._written

    def explain(self, question: str, answer: str) -> bool:
        """Return whether the code worked the answer out from what the question states."""
        given = _tokens(question)
        numbers = {token for token in self._written if token[0].isdigit()}
        if not self._derived or not all(number in given or _is_constant(number) for number in numbers):
            return False
        # An answer may round or reword the result.
        return bool(self._derived & _tokens(answer) or (numbers & given and self._has_value()))

    def _has_value(self) -> bool:
        return any(token[0].isdigit() or token in ("true", "false") for token in self._derived)


def numbers_in(text: str) -> set[str]:
    return {token for token in _tokens(text) if token[0].isdigit()}


def _tokens(text: str) -> set[str]:
    return set(_TOKEN.findall(_DIGIT_GROUP.sub("", text).casefold()))


def _is_constant(number: str) -> bool:
    """Return whether a number is of the kind that code needs whatever the facts: a counter, a bound or a base."""
    if _ROUND.fullmatch(number):
        return True
    if "." in number or len(number) > 20:
        return False
    return int(number) <= _LARGEST_COUNTER or int(number) in _CONSTANTS or int(number).bit_count() == 1
