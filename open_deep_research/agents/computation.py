"""Tells a pure computation, which needs no source, from arithmetic on figures that the model recalled or made up."""

import ast
import math
import re
from dataclasses import dataclass, field

from open_deep_research.agents.code_blocks import parse_python

_TOKEN = re.compile(r"\d+(?:\.\d+)?|[^\W\d]+")
_DIGIT_GROUP = re.compile(r"(?<=\d)[,_](?=\d{3})")
_COMMENT = re.compile(r"#.*")
_LARGEST_COUNTER = 12
# Of the clock, the calendar, the circle, the alphabet and units of measure.
_CONSTANTS = frozenset("24 26 28 29 31 52 180 360 365 366 1440 3600 86400 365.25 1.8 2.54 273.15 9.8 9.81".split())  # noqa: SIM905
_IRRATIONALS = (str(math.pi), str(math.e))


@dataclass
class Computations:
    """The words and numbers that went into a model's code, and those that came out of it."""

    _written: set[str] = field(default_factory=set)
    _results: set[str] = field(default_factory=set)
    _has_operated: bool = False

    def add(self, code: str, result: str) -> None:
        # A result that the model copies into later code was not recalled.
        self._written |= _tokens(_COMMENT.sub("", code)) - self._results
        self._results |= _tokens(result)
        self._has_operated |= any(map(_is_operation, ast.walk(parse_python(code))))

    def explain(self, question: str, answer: str) -> bool:
        """Return whether the code worked the answer out from what the question states."""
        given, answered = _tokens(question), _tokens(answer)
        numbers, stated = _numbers(self._written), set(map(_digits, _numbers(given)))
        if not self._has_operated or not all(_digits(each) in stated or _is_constant(each) for each in numbers):
            return False
        is_new = bool((self._results - self._written) & answered)
        is_rearranged = bool(answered) and answered <= given & self._results
        # An answer may round the result, or say "yes" for True.
        has_value = bool(self._results & {"true", "false"} or (_numbers(self._results) and _numbers(answered)))
        return is_new or is_rearranged or (any(_digits(each) in stated for each in numbers) and has_value)


def numbers_in(text: str) -> set[str]:
    return _numbers(_tokens(text))


def _numbers(tokens: set[str]) -> set[str]:
    return {token for token in tokens if token[0].isdigit()}


def _is_operation(node: ast.AST) -> bool:
    if isinstance(node, ast.Call):
        return getattr(node.func, "id", None) not in ("print", "final_answer", "str")
    return isinstance(node, ast.BinOp | ast.AugAssign | ast.Compare | ast.Slice)


def _tokens(text: str) -> set[str]:
    return set(_TOKEN.findall(_DIGIT_GROUP.sub("", text).casefold()))


def _digits(number: str) -> str:
    """Return the significant digits, which are the same for 15 percent and 0.15."""
    return number.replace(".", "").strip("0")


def _is_constant(number: str) -> bool:
    """Return whether a number is of the kind that code needs whatever the facts: a counter, a bound or a base."""
    if len(_digits(number)) <= 1 or number in _CONSTANTS:
        return True
    if "." in number:
        return len(number) > 3 and any(known.startswith(number[:-1]) for known in _IRRATIONALS)
    return len(number) < 20 and (int(number) <= _LARGEST_COUNTER or int(number).bit_count() == 1)
