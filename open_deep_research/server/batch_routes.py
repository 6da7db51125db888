"""The batches in the output folder, with their scores."""

from datetime import UTC, datetime
from pathlib import Path

from fastapi import APIRouter, HTTPException
from pydantic import BaseModel

from open_deep_research.core.errors import SetupError
from open_deep_research.core.storage import Storage
from open_deep_research.core.text import cut_middle, digest
from open_deep_research.evals.marks import Outcome, mark_run
from open_deep_research.evals.results import scan
from open_deep_research.evals.scores import RunScore, score
from open_deep_research.runs.folder import RunFolder
from open_deep_research.server.service import Served

router = APIRouter(prefix="/api/batches", tags=["Batches"])
_LONGEST_TEXT = 2000


class Batch(BaseModel):
    batch_id: str
    name: str
    split: str
    modified: str
    score: RunScore | None = None
    error: str | None = None


class BatchRow(BaseModel):
    task_id: str
    run_id: str | None
    outcome: Outcome
    level: str
    question: str
    answer: str
    accepted: list[str]
    error: str
    cost_usd: float | None
    seconds: float | None
    leak_flags: list[str]


class BatchWithRows(Batch):
    rows: list[BatchRow]


@router.get("")
def list_batches(service: Served) -> list[Batch]:
    """List the batches, the newest first. No model is called to score them."""
    batches = [_batch(batch_id, path) for batch_id, path in _files(service.settings.storage).items()]
    return sorted(batches, key=lambda batch: batch.modified, reverse=True)


@router.get("/{batch_id}")
def get_batch(batch_id: str, service: Served) -> BatchWithRows:
    """Return each task's outcome, with the id of the run that led to it."""
    storage = service.settings.storage
    if (path := _files(storage).get(batch_id)) is None:
        raise HTTPException(404, "There is no batch with this id")
    batch = _batch(batch_id, path)
    return BatchWithRows(**dict(batch), rows=_rows(path, set(RunFolder.ids_in(storage))) if batch.score else [])


def _files(storage: Storage) -> dict[str, Path]:
    return {digest(path.parent.name, path.name): path for path in storage.batch_files()}


def _batch(batch_id: str, path: Path) -> Batch:
    modified = datetime.fromtimestamp(path.stat().st_mtime, UTC).isoformat(timespec="seconds")
    batch = Batch(batch_id=batch_id, name=path.stem, split=path.parent.name, modified=modified)
    try:
        batch.score = score([path]).runs[0].model_copy(update={"path": f"{batch.split}/{path.name}"})
    except SetupError as error:
        batch.error = str(error)
    return batch


def _rows(path: Path, known_runs: set[str]) -> list[BatchRow]:
    run_ids = {row["task_id"]: str(row["run_id"]) for _, row in scan(path)}
    rows = []
    for task_id, mark in mark_run(path).marks.items():
        row = BatchRow(**vars(mark), task_id=task_id, run_id=run_ids.get(task_id))
        row.run_id = row.run_id if row.run_id in known_runs else None
        row.question, row.answer = cut_middle(row.question, _LONGEST_TEXT), cut_middle(row.answer, _LONGEST_TEXT)
        rows.append(row)
    return rows
