"""What is left to do in a batch, from what its files hold."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, get_args

import open_deep_research
from open_deep_research.core.errors import SetupError
from open_deep_research.core.settings import Role, Settings
from open_deep_research.core.text import digest
from open_deep_research.evals.attempt import folder_of
from open_deep_research.evals.ledger import Ledger
from open_deep_research.evals.marking import Marking
from open_deep_research.evals.results import Row, read_manifest, scan
from open_deep_research.evals.rows import cost_of
from open_deep_research.evals.task import Task, TaskSet


@dataclass
class Tally:
    """How the selected tasks stand. `cost_usd` is all that was spent under the batch's name, on any attempt."""

    tasks: int
    finished: int = 0
    failed: int = 0
    scored: int = 0
    correct: int = 0
    cost_usd: float = 0.0
    stopped_by: str | None = None

    def count(self, row: Row) -> None:
        self.finished += 1
        self.failed += row["status"] == "failed"
        self.scored += row["is_correct"] is not None
        self.correct += bool(row["is_correct"])


class Pending(NamedTuple):
    task: Task
    run_id: str = ""
    paid: float = 0.0
    """What that run has cost so far."""


@dataclass
class Plan:
    tally: Tally
    pending: list[Pending] = field(default_factory=list)


def select(tasks: TaskSet, levels: Sequence[str], task_ids: Sequence[str], limit: int | None) -> TaskSet:
    if unknown := sorted(set(task_ids) - {task.task_id for task in tasks.tasks}):
        raise SetupError(f"There is no task with the id {', '.join(unknown)}")
    chosen = [task for task in tasks.tasks if not levels or task.level in levels]
    chosen = [task for task in chosen if not task_ids or task.task_id in task_ids]
    if not chosen:
        raise SetupError("No task is selected" + (f" at level {', '.join(levels)}" if levels else ""))
    return replace(tasks, tasks=tuple(chosen[:limit]))


def request_of(task: Task, settings: Settings) -> str:
    """Hash what was asked. A run can be resumed only while this stays the same."""
    return digest(task.question, [path.name for path in task.files], _method(settings))


def plan_batch(ledger: Ledger, tasks: TaskSet, split: str, settings: Settings, *, allow_changes: bool) -> Plan:
    """Plan what is left, and clear the rows to be made again. Refuse a batch that would mix unlike answers."""
    manifest, selected = read_manifest(ledger.path), {task.task_id: task for task in tasks.tasks}

    def is_stale(row: Row) -> bool:
        return row["task_id"] in selected and row.get("question") != selected[row["task_id"]].question

    failed, models = set[str](), set[str]()
    for _, row in scan(ledger.path):
        if row["status"] == "failed":
            failed.add(row["task_id"])
            continue
        models.add(str(row.get("agent_name")))
        if is_stale(row) and not allow_changes:
            raise _refusal(ledger, f"another question as task {row['task_id']}")
    if models and not allow_changes:
        _check_method(ledger, manifest, models, settings)
    for row in list(_with_corrected_keys(ledger, tasks)):
        ledger.add(row)
    ledger.keep_only(lambda row: row["task_id"] not in selected or not (row["status"] == "failed" or is_stale(row)))
    ledger.write_manifest(
        {
            "version": open_deep_research.__version__,
            "benchmark": tasks.benchmark,
            "split": split,
            "model": settings.model_for("manager"),
            "settings": settings.model_dump(mode="json"),
            "task_ids": list(dict.fromkeys([*manifest.get("task_ids", []), *selected])),
            "levels": manifest.get("levels", {}) | {name: task.level for name, task in selected.items() if task.level},
        }
    )
    plan = _plan(ledger, selected, settings)
    # Tasks that keep failing must not hold up those that were never tried.
    plan.pending.sort(key=lambda each: (each.task.task_id in failed, not each.run_id))
    return plan


def _with_corrected_keys(ledger: Ledger, tasks: TaskSet) -> Iterator[Row]:
    """Mark again the rows whose gold answers have changed. `odr score` gets a judge's new verdict."""
    selected = {task.task_id: task for task in tasks.tasks}
    for _, row in scan(ledger.path):
        if (task := selected.get(row["task_id"])) and (accepted := task.accepted_answers):
            key = {"true_answer": task.true_answer, "other_answers": list(task.other_answers)}
            if (str(row.get("true_answer")), *(row.get("other_answers") or ())) != accepted:
                yield row | key | {"is_correct": Marking.of(row).verdict(tasks.benchmark, row, accepted)}


def _plan(ledger: Ledger, selected: dict[str, Task], settings: Settings) -> Plan:
    tally, counted = Tally(len(selected)), set[str]()
    pending = {name: Pending(task) for name, task in selected.items()}
    for _, row in scan(ledger.path):
        tally.cost_usd += (row["cost_usd"] or 0) + (row.get("judge_cost_usd") or 0)
        counted.add(row["run_id"])
        if pending.pop(row["task_id"], None):
            tally.count(row)
    for task_id, run_id, request in ledger.runs():
        if run_id not in counted and (paid := cost_of(folder_of(settings, run_id))) is not None:
            tally.cost_usd += paid
            if task_id in pending and request == request_of(selected[task_id], settings):
                pending[task_id] = Pending(selected[task_id], run_id, paid)
    return Plan(tally, list(pending.values()))


def _method(settings: Settings) -> dict[str, Any]:
    models = {f"{role} model": settings.model_for(role) for role in get_args(Role)}
    effort = settings.effort or ("standard" if settings.model_for("manager") != "embedded" else "quick")
    # Only if there is one, so that the hashes of earlier batches stay the same.
    models |= {"schema": digest(settings.answer_schema)} if settings.answer_schema else {}
    models |= {"profile": settings.profile} if settings.profile else {}
    return models | {"effort": effort, "solo": settings.solo, "reasoning effort": settings.reasoning_effort}


def _check_method(ledger: Ledger, manifest: dict[str, Any], models: set[str], settings: Settings) -> None:
    now = _method(settings)
    if "settings" in manifest:
        before = _method(Settings.from_stored(manifest["settings"], settings))
    else:
        before = now | {"manager model": ", ".join(sorted(models))}
    for name in now | before:
        if (old := before.get(name)) != (new := now.get(name)):
            raise _refusal(ledger, f"answers with {name.removeprefix('manager ')} {old}, not {new}")


def _refusal(ledger: Ledger, holds: str) -> SetupError:
    return SetupError(f"{ledger.path} holds {holds}: choose another --run-name, or go on with --allow-changes")
