"""GAIA's rule for a right answer. It must agree with the leaderboard, oddities included."""

import math
import re
import string
from collections.abc import Iterable

_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_NO_UNITS = str.maketrans("", "", "$%,")


def question_scorer(answer: object, truth: object) -> bool:
    """Whether `answer` is right. The form of `truth` picks the rule: a number, a list, or text."""
    given, gold = str(answer), str(truth)
    if _number(gold) is not None:
        return _same_item(given, gold)
    if len(gold_items := _items(gold)) > 1:
        items = _items(given)
        return len(items) == len(gold_items) and all(map(_same_item, items, gold_items))
    return _squeezed(given).translate(_NO_PUNCTUATION) == _squeezed(gold).translate(_NO_PUNCTUATION)


def is_accepted(answer: str, accepted: Iterable[str]) -> bool:
    return bool(answer) and any(question_scorer(answer, truth) for truth in accepted)


def needs_judge(benchmark: str) -> bool:
    """Whether the benchmark's own scores come from a model's verdicts."""
    return benchmark in ("frames", "simpleqa", "browsecomp")


def _same_item(given: str, gold: str) -> bool:
    if (wanted := _number(gold)) is None:
        return _squeezed(given) == _squeezed(gold)
    number = _number(given.translate(_NO_UNITS))
    return wanted == (math.inf if number is None else number)


def _items(text: str) -> list[str]:
    return re.split("[,;]", text)


def _number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None


def _squeezed(text: str) -> str:
    return re.sub(r"\s", "", text).lower()
