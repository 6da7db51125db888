"""The batches in the output folder, with their scores."""

from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path

from fastapi import APIRouter, HTTPException

from open_deep_research.accounts.principal import Right
from open_deep_research.core.errors import SetupError
from open_deep_research.core.text import cut_middle
from open_deep_research.evals.comparison import difference, differences_by_level, paired, who_was_right
from open_deep_research.evals.ledger import Ledger, is_running
from open_deep_research.evals.marks import MarkedRun, files_of, mark_run
from open_deep_research.evals.membership import batch_id_of
from open_deep_research.evals.scores import RunScore, run_score
from open_deep_research.runs.folder import RunFolder
from open_deep_research.server.batch_shapes import Batch, BatchComparison, BatchRow, BatchWithRows, ComparedRow
from open_deep_research.server.rights import needs
from open_deep_research.server.service import Served, Service

router = APIRouter(prefix="/api/batches", tags=["Batches"], dependencies=[needs(Right.SEE_ALL)])
_LONGEST_TEXT = 2000
_BATCHES_KEPT = 128


@router.get("")
def list_batches(service: Served) -> list[Batch]:
    """List the batches, the newest first. No model is called to score them."""
    batches = [_read(batch_id, path)[0] for batch_id, path in _files(service).items()]
    return sorted(batches, key=lambda batch: batch.modified, reverse=True)


@router.get("/{batch_id}")
def get_batch(batch_id: str, service: Served) -> BatchWithRows:
    """Return each task's outcome, with the id of the run that led to it."""
    batch, marked = _find(batch_id, service)
    return BatchWithRows(**dict(batch), rows=list(_rows(batch, marked, service).values()) if marked else [])


@router.get("/{batch_id}/compare/{other_id}")
def compare_batches(batch_id: str, other_id: str, service: Served) -> BatchComparison:
    """Compare two batches on the tasks that both have finished: overall, by level and task by task."""
    (first, first_marked), (second, second_marked) = _find(batch_id, service), _find(other_id, service)
    if not (first_marked and second_marked):
        raise SetupError(first.error or second.error or "A batch is only starting: try again in a moment")
    pairs = paired(first_marked, second_marked)
    first_rows, second_rows = _rows(first, first_marked, service), _rows(second, second_marked, service)
    rows = [
        ComparedRow(
            task_id=task_id,
            right=who_was_right(pairs[task_id]) if task_id in pairs else None,
            first=first_rows.get(task_id),
            second=second_rows.get(task_id),
        )
        for task_id in first_rows | second_rows
    ]
    overall, levels = difference(pairs.values()), differences_by_level(pairs.values())
    return BatchComparison(first=first, second=second, overall=overall, levels=levels, rows=rows)


def _files(service: Service) -> dict[str, Path]:
    return {batch_id_of(path): path for path in service.settings.storage.batch_files()}


def _find(batch_id: str, service: Service) -> tuple[Batch, MarkedRun | None]:
    if (path := _files(service).get(batch_id)) is None:
        raise HTTPException(404, "There is no batch with this id")
    return _read(batch_id, path)


def _read(batch_id: str, path: Path) -> tuple[Batch, MarkedRun | None]:
    # The lock first: if it is free, the results that are read next are all that the batch wrote.
    running, status = is_running(path), path.stat()
    batch = Batch(
        batch_id=batch_id,
        name=path.stem,
        split=path.parent.name,
        modified=datetime.fromtimestamp(status.st_mtime, UTC).isoformat(timespec="seconds"),
        state="running" if running else "stopped",
    )
    try:
        marked = _marked(path, tuple(map(_version, files_of(path))))
    except SetupError as error:
        # A new batch has its file a moment before it has its list of tasks.
        batch.error = None if running and not status.st_size else str(error)
        return batch, None
    batch.so_far = _score(batch, marked.so_far())
    batch.done, batch.tasks = batch.so_far.tasks, len(marked.marks)
    if not running and batch.done == batch.tasks:
        batch.state = "finished"
    batch.score = _score(batch, marked) if batch.state == "stopped" else batch.so_far
    return batch, marked


@lru_cache(_BATCHES_KEPT)
def _marked(path: Path, versions: object) -> MarkedRun:
    """Mark a batch again only when its files have changed, since an open page asks every few seconds."""
    return mark_run(path)


def _version(path: Path) -> tuple[int, int] | None:
    with suppress(FileNotFoundError):
        status = path.stat()
        return status.st_mtime_ns, status.st_size
    return None


def _score(batch: Batch, marked: MarkedRun) -> RunScore:
    return run_score(batch.name, marked).model_copy(update={"path": f"{batch.split}/{marked.path.name}"})


def _rows(batch: Batch, marked: MarkedRun, service: Service) -> dict[str, BatchRow]:
    known_runs = set(RunFolder.ids_in(service.settings.storage))
    begun = {started.task_id: started.run_id for started in Ledger(marked.path).runs()}
    rows = {}
    for task_id, mark in marked.marks.items():
        run_id = mark.run_id if mark.is_finished else begun.get(task_id)
        row = BatchRow(**vars(mark), task_id=task_id, state="done" if mark.is_finished else "waiting")
        row.run_id = run_id if run_id in known_runs else None
        if row.run_id and not mark.is_finished:
            # The results do not have the question yet. The run may be deleted or damaged.
            with suppress(SetupError):
                folder = RunFolder(service.settings.storage.runs / row.run_id)
                row.question = folder.started().question
                if batch.state == "running" and service.jobs.state_of(folder)[0] == "running":
                    row.state = "running"
        row.question, row.answer = cut_middle(row.question, _LONGEST_TEXT), cut_middle(row.answer, _LONGEST_TEXT)
        rows[task_id] = row
    return rows
