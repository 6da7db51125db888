"""Scores of one or more batches, as plain data."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations
from pathlib import Path
from statistics import fmean, median
from typing import get_args

from pydantic import BaseModel

from open_deep_research.core.answers import same_answer
from open_deep_research.core.errors import SetupError
from open_deep_research.core.text import clip, count
from open_deep_research.evals.ledger import is_running
from open_deep_research.evals.marking import Marking
from open_deep_research.evals.marks import MarkedAnswer, MarkedRun, Outcome, mark_run
from open_deep_research.evals.statistics import mcnemar_p, pass_at, wilson_interval

NO_LEVEL = "unknown"


class Accuracy(BaseModel):
    """`low` and `high` bound the 95% Wilson interval. All three shares are None if no task has a key."""

    correct: int
    total: int
    accuracy: float | None = None
    low: float | None = None
    high: float | None = None


class RunScore(Accuracy):
    name: str
    path: str
    benchmark: str
    model: str
    tasks: int
    levels: dict[str, Accuracy]
    outcomes: dict[Outcome, int]
    errors: dict[str, int]
    """The commonest messages."""
    cost_usd: float | None
    seconds: float | None
    """Summed over tasks, so more than the clock showed if they ran side by side."""
    median_seconds: float | None
    leak_flags: dict[str, list[str]]
    warnings: list[str]


class Comparison(BaseModel):
    first: str
    second: str
    tasks: int
    only_first: int
    only_second: int
    p_value: float


class Combined(BaseModel):
    tasks: int
    pass_at_k: dict[int, float]
    majority_vote: float


class Scores(BaseModel):
    format_version: int = 1
    runs: list[RunScore]
    comparisons: list[Comparison]
    combined: Combined | None


def score(paths: Sequence[Path], marking: Marking | None = None) -> Scores:
    """Read result files and what lies beside them. This calls no model and writes nothing."""
    if len({path.resolve() for path in paths}) < len(paths):
        raise SetupError("A file is given twice, which would count as two attempts: give each once")
    stems = [path.name.removesuffix(".jsonl") for path in paths]
    runs = {
        stem if stems.count(stem) == 1 else str(path): mark_run(path, marking)
        for stem, path in zip(stems, paths, strict=True)
    }
    pairs = (compared(a, b, _shared([runs[a], runs[b]])) for a, b in combinations(runs, 2))
    return Scores(
        runs=[run_score(name, run) for name, run in runs.items()],
        comparisons=[pair for pair in pairs if pair.tasks],
        combined=_combined(_shared(list(runs.values()))) if len(runs) > 1 else None,
    )


def most_voted(attempts: Iterable[MarkedAnswer]) -> list[list[MarkedAnswer]]:
    """Group the attempts that gave the commonest answer: several groups in a tie, none if none answered."""
    groups: dict[str, list[MarkedAnswer]] = defaultdict(list)
    for mark in attempts:
        if mark.answer.strip():
            groups[next((first for first in groups if same_answer(first, mark.answer)), mark.answer)].append(mark)
    most = max(map(len, groups.values()), default=0)
    return [group for group in groups.values() if len(group) == most]


def levels_in_order(levels: Iterable[str]) -> list[str]:
    """Sort the levels, 2 before 10. Return none if no task has one."""
    order = sorted(levels, key=lambda level: re.sub(r"\d+", lambda digits: digits[0].zfill(9), level))
    return [] if order == [NO_LEVEL] else order


def are_comparable(attempts: Sequence[MarkedAnswer]) -> bool:
    """Return whether all are scored attempts at one question. Two files may use one id for different questions."""
    questions = {" ".join(mark.question.split()) for mark in attempts} - {""}
    return len(questions) < 2 and all(mark.is_scored for mark in attempts)


def accuracy_of(marks: Iterable[MarkedAnswer]) -> Accuracy:
    verdicts = [mark.is_correct for mark in marks if mark.is_scored]
    correct, total = sum(verdicts), len(verdicts)
    if not total:
        return Accuracy(correct=0, total=0)
    low, high = wilson_interval(correct, total)
    return Accuracy(correct=correct, total=total, accuracy=correct / total, low=low, high=high)


def run_score(name: str, run: MarkedRun) -> RunScore:
    marks = list(run.marks.values())
    levels = defaultdict(list)
    for mark in marks:
        if mark.is_scored:
            levels[mark.level or NO_LEVEL].append(mark)
    outcomes = Counter(mark.outcome for mark in marks)
    costs = [mark.cost_usd for mark in marks if mark.cost_usd is not None]
    times = [mark.seconds for mark in marks if mark.seconds is not None]
    return RunScore(
        **accuracy_of(marks).model_dump(),
        name=name,
        path=str(run.path),
        benchmark=run.benchmark,
        model=run.model,
        tasks=len(marks),
        levels={level: accuracy_of(levels[level]) for level in levels_in_order(levels)},
        outcomes={outcome: outcomes[outcome] for outcome in get_args(Outcome) if outcomes[outcome]},
        errors=dict(Counter(clip(mark.error, 120) for mark in marks if mark.error).most_common(5)),
        cost_usd=round(sum(costs), 6) if costs else None,
        seconds=round(sum(times), 3) if times else None,
        median_seconds=median(times) if times else None,
        leak_flags={task_id: list(mark.leak_flags) for task_id, mark in run.marks.items() if mark.leak_flags},
        warnings=list(_warnings(run.path, marks, outcomes)),
    )


def _warnings(path: Path, marks: list[MarkedAnswer], outcomes: Counter[Outcome]) -> Iterator[str]:
    if unjudged := outcomes["unjudged"]:
        yield f"Accuracy is a lower bound: no verdict on {count(unjudged, 'answer')}. Name a judge with --model-id."
    if missing := outcomes["missing"]:
        advice = "The batch is still running." if is_running(path) else "Run the batch again to finish it."
        yield f"No result for {count(missing, 'task')}, counted as wrong. {advice}"
    if no_key := outcomes["no_key"]:
        yield f"No true answer for {count(no_key, 'task')}, left out of the accuracy."
    unpriced = sum(mark.cost_usd is None and bool(mark.answer) for mark in marks)
    if unpriced and any(mark.cost_usd is not None for mark in marks):
        yield f"Cost is a lower bound: it is unknown for {count(unpriced, 'task')}."
    if flagged := [mark for mark in marks if mark.leak_flags]:
        right = sum(mark.is_correct for mark in flagged)
        yield f"Leak flags on {count(len(flagged), 'task')}, {right:,} of them counted as correct."


def _shared(runs: list[MarkedRun]) -> list[list[MarkedAnswer]]:
    """Return each run's attempt at the tasks that all have."""
    ids = (task_id for task_id in runs[0].marks if all(task_id in run.marks for run in runs))
    attempts = ([run.marks[task_id] for run in runs] for task_id in ids)
    return list(filter(are_comparable, attempts))


def compared(first: str, second: str, tasks: list[list[MarkedAnswer]]) -> Comparison:
    pairs = Counter((a.is_correct, b.is_correct) for a, b in tasks)
    wins, losses = pairs[True, False], pairs[False, True]
    p_value = mcnemar_p(wins, losses)
    return Comparison(
        first=first, second=second, tasks=len(tasks), only_first=wins, only_second=losses, p_value=p_value
    )


def _combined(tasks: list[list[MarkedAnswer]]) -> Combined | None:
    if not tasks:
        return None
    attempts, right = len(tasks[0]), [sum(mark.is_correct for mark in marks) for marks in tasks]
    # A tie earns what a random pick would, so that neither the key nor the files' order decides it.
    winners = ([mark.is_correct for group in most_voted(marks) for mark in group] for marks in tasks)
    return Combined(
        tasks=len(tasks),
        pass_at_k={k: fmean(pass_at(k, each, attempts) for each in right) for k in range(1, attempts + 1)},
        majority_vote=fmean(fmean(verdicts or [0]) for verdicts in winners),
    )
