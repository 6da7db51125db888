"""Tells a pure computation, which needs no source, from arithmetic on figures that the model recalled or made up."""

import ast
import re
from dataclasses import dataclass, field
from decimal import Decimal

from open_deep_research.agents.code_blocks import parse_python
from open_deep_research.agents.code_literals import is_constant, significant_digits

_TOKEN = re.compile(r"\d+(?:\.\d+)?|[^\W\d]+")
_DIGIT_GROUP = re.compile(r"(?<=\d)[,_](?=\d{3})")
_COMMENT = re.compile(r"#.*")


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
        numbers, stated = _numbers(self._written), set(map(significant_digits, _numbers(given)))
        if not self._has_operated or not all(
            significant_digits(each) in stated or is_constant(each) for each in numbers
        ):
            return False
        is_new = bool((self._results - self._written) & answered)
        is_rearranged = bool(answered) and answered <= given & self._results
        # An answer may round the result, or say "yes" for True.
        has_value = bool(self._results & {"true", "false"} or (_numbers(self._results) and _numbers(answered)))
        return is_new or is_rearranged or (any(significant_digits(each) in stated for each in numbers) and has_value)


def _numbers(tokens: set[str]) -> set[Decimal]:
    return {Decimal(token) for token in tokens if token[0].isdecimal()}


def _is_operation(node: ast.AST) -> bool:
    if isinstance(node, ast.Call):
        return getattr(node.func, "id", None) not in ("print", "final_answer", "str")
    return isinstance(node, ast.BinOp | ast.AugAssign | ast.Compare | ast.Slice)


def _tokens(text: str) -> set[str]:
    return set(_TOKEN.findall(_DIGIT_GROUP.sub("", text).casefold()))
