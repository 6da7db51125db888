"""What became of each task of a batch. A judge's later verdicts are kept in `NAME.verdicts` beside the results."""

import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from threading import Event, Lock
from typing import Any, Literal

from open_deep_research.core.budget import Budget
from open_deep_research.core.disk import write_or_wait
from open_deep_research.core.errors import SetupError
from open_deep_research.core.lines import after_tear, append_line
from open_deep_research.core.settings import Settings
from open_deep_research.core.text import digest
from open_deep_research.evals.marking import Marking, response_in
from open_deep_research.evals.results import Row, manifest_path, read_manifest, read_rows
from open_deep_research.evals.scoring import needs_judge

_VERDICTS_VERSION = 1
Outcome = Literal["correct", "wrong_answer", "limit_reached", "no_answer", "error", "missing", "unjudged", "no_key"]


@dataclass(frozen=True)
class MarkedAnswer:
    outcome: Outcome
    level: str = ""
    question: str = ""
    answer: str = ""
    accepted: tuple[str, ...] = ()
    error: str = ""
    cost_usd: float | None = None
    seconds: float | None = None
    leak_flags: tuple[str, ...] = ()
    response: str = ""
    """What a judge reads."""
    run_id: str = ""
    is_finished: bool = True

    @property
    def is_correct(self) -> bool:
        return self.outcome == "correct"

    @property
    def is_scored(self) -> bool:
        return self.outcome != "no_key"


@dataclass(frozen=True)
class MarkedRun:
    path: Path
    benchmark: str
    split: str
    model: str
    marks: dict[str, MarkedAnswer]
    """By task id, for each task that was selected or finished."""

    def so_far(self) -> "MarkedRun":
        """Return the batch without the tasks that have no result yet."""
        return replace(self, marks={task_id: mark for task_id, mark in self.marks.items() if mark.is_finished})


def mark_run(path: Path, marking: Marking | None = None) -> MarkedRun:
    """Mark a batch's answers, by default as the batch did. This calls no model and writes nothing."""
    rows, manifest, verdicts = read_rows(path), read_manifest(path), dict(_verdicts_in(_verdicts_path(path)))
    benchmark = manifest.get("benchmark") or "custom"
    marks = {row["task_id"]: _mark(row, benchmark, verdicts, marking) for row in rows}
    # GAIA's test split has no key: its missing tasks must not make a score of zero.
    has_key = any(mark.is_scored for mark in marks.values()) or not marks
    levels = manifest.get("levels") or {}
    for task_id in map(str, manifest.get("task_ids") or ()):
        level = str(levels.get(task_id, ""))
        marks.setdefault(task_id, MarkedAnswer("missing" if has_key else "no_key", level, is_finished=False))
    if not marks:
        raise SetupError(f"{path} holds no results")
    model = manifest.get("model") or next((row["agent_name"] for row in rows if row.get("agent_name")), "")
    return MarkedRun(path, benchmark, manifest.get("split") or "", str(model), marks)


def files_of(path: Path) -> list[Path]:
    """List the files that `mark_run` reads."""
    return [path, manifest_path(path), _verdicts_path(path)]


def _mark(row: Row, benchmark: str, verdicts: dict[str, bool], asked: Marking | None) -> MarkedAnswer:
    failed = row["status"] == "failed"
    answer = "" if failed else _text(row["prediction"])
    question, truth = _text(row.get("question")), _text(row.get("true_answer"))
    accepted = () if truth in ("", "?") else (truth, *map(str, row.get("other_answers") or ()))
    verdict: bool | None = row["is_correct"] if isinstance(row["is_correct"], bool) else None
    marking, response = asked or Marking.of(row), response_in(benchmark, row)
    is_stale = marking != Marking.of(row) or (benchmark == "gaia" and marking.is_exact)
    if verdict is None or (is_stale and not needs_judge(benchmark)):
        verdict = marking.verdict(benchmark, row, accepted)
    if verdict is None:
        verdict = verdicts.get(digest(benchmark, question, response, accepted))
    outcome: Outcome
    if not accepted:
        outcome = "no_key"
    elif failed:
        outcome = "error"
    elif (answer.strip() and verdict is not False) or (verdict and not marking.is_exact):
        outcome = "correct" if verdict else "unjudged"
    elif row.get("iteration_limit_exceeded") or row.get("stopped_by") == "limit":
        outcome = "limit_reached"
    else:
        outcome = "wrong_answer" if answer.strip() else "no_answer"
    level, error, flags = _text(row.get("task")), _text(row.get("agent_error")), tuple(row["leak_flags"] or ())
    cost, run_id = _amount(row["cost_usd"]), _text(row["run_id"])
    return MarkedAnswer(outcome, level, question, answer, accepted, error, cost, _seconds(row), flags, response, run_id)


def _text(value: Any) -> str:
    return "" if value is None else str(value)


def _amount(value: Any) -> float | None:
    return float(value) if isinstance(value, int | float) and 0 <= value < float("inf") else None


def _seconds(row: Row) -> float | None:
    if row["seconds"] is not None:
        return _amount(row["seconds"])
    try:
        return _amount(
            (datetime.fromisoformat(row["end_time"]) - datetime.fromisoformat(row["start_time"])).total_seconds()
        )
    except (KeyError, TypeError, ValueError):
        return None


def judge_unjudged(
    path: Path, settings: Settings, budget: Budget, concurrency: int, marking: Marking | None = None
) -> None:
    """Have the verifier's model judge the rows that lack a verdict, and save each verdict at once."""
    from open_deep_research.evals.judge import judge

    run, lock = mark_run(path, marking), Lock()
    waiting = [mark for mark in run.marks.values() if mark.outcome == "unjudged"]
    if not waiting:
        return
    verdicts, failed = _verdicts_path(path), Event()
    # Opened first, so that nothing is paid for if it cannot be kept.
    verdicts.open("ab").close()
    with ThreadPoolExecutor(concurrency) as pool:

        def settle(mark: MarkedAnswer) -> None:
            if failed.is_set():
                return
            verdict, _ = judge(run.benchmark, mark.question, mark.response, mark.accepted, settings, budget)
            if verdict is not None:
                key = digest(run.benchmark, mark.question, mark.response, mark.accepted)
                model = settings.model_for("verifier")
                line = {"format_version": _VERDICTS_VERSION, "key": key, "is_correct": verdict, "model": model}
                try:
                    write_or_wait(verdicts, lambda: keep(json.dumps(line).encode()))
                except OSError:
                    failed.set()
                    raise

        def keep(line: bytes) -> None:
            with lock:
                append_line(verdicts, line)

        try:
            list(pool.map(settle, waiting))
        except KeyboardInterrupt:
            budget.cancel()
            raise


def _verdicts_path(path: Path) -> Path:
    # Not `.jsonl`, so that `odr score *.jsonl` does not pick it up.
    return path.with_name(f"{path.name.removesuffix('.jsonl')}.verdicts")


def _verdicts_in(path: Path) -> Iterator[tuple[str, bool]]:
    for line in path.read_bytes().splitlines() if path.is_file() else ():
        try:
            kept = json.loads(after_tear(line, b'{"format_version": ') or line)
            if kept["format_version"] > _VERDICTS_VERSION:
                raise SetupError(
                    f"{path} has format {kept['format_version']}, from a newer release: upgrade to read it"
                )
            yield kept["key"], kept["is_correct"] is True
        except (ValueError, KeyError, TypeError):
            continue  # A torn line costs one more call to the judge.
