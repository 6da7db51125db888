"""Two batches side by side. Only the tasks that both have finished count, so either may still be running."""

from collections import defaultdict
from collections.abc import Collection
from typing import Literal

from pydantic import BaseModel

from open_deep_research.evals.marks import MarkedAnswer, MarkedRun
from open_deep_research.evals.scores import NO_LEVEL, Accuracy, accuracy_of, are_comparable, compared, levels_in_order

Pair = list[MarkedAnswer]
Right = Literal["both", "first", "second", "neither"]


class Difference(BaseModel):
    """`p_value` is that of the exact McNemar test."""

    first: Accuracy
    second: Accuracy
    only_first: int
    only_second: int
    p_value: float


def paired(first: MarkedRun, second: MarkedRun) -> dict[str, Pair]:
    """Return both attempts at each task that can be compared, by its id."""
    others = second.so_far().marks
    pairs = {task_id: [mark, others[task_id]] for task_id, mark in first.so_far().marks.items() if task_id in others}
    return {task_id: pair for task_id, pair in pairs.items() if are_comparable(pair)}


def who_was_right(pair: Pair) -> Right:
    first, second = pair
    if first.is_correct:
        return "both" if second.is_correct else "first"
    return "second" if second.is_correct else "neither"


def difference(pairs: Collection[Pair]) -> Difference:
    test = compared("first", "second", list(pairs))
    return Difference(
        first=accuracy_of(first for first, _ in pairs),
        second=accuracy_of(second for _, second in pairs),
        only_first=test.only_first,
        only_second=test.only_second,
        p_value=test.p_value,
    )


def differences_by_level(pairs: Collection[Pair]) -> dict[str, Difference]:
    levels = defaultdict(list)
    for first, second in pairs:
        levels[first.level or second.level or NO_LEVEL].append([first, second])
    return {level: difference(levels[level]) for level in levels_in_order(levels)}
