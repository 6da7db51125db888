"""What the API says of batches. docs/api.md explains each field."""

from typing import Literal

from pydantic import BaseModel

from open_deep_research.evals.comparison import Difference, Right
from open_deep_research.evals.marks import Outcome
from open_deep_research.evals.scores import RunScore


class Batch(BaseModel):
    batch_id: str
    name: str
    split: str
    modified: str
    state: Literal["running", "stopped", "finished"]
    done: int = 0
    tasks: int = 0
    score: RunScore | None = None
    so_far: RunScore | None = None
    error: str | None = None


class BatchRow(BaseModel):
    task_id: str
    run_id: str | None
    state: Literal["done", "running", "waiting"]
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


class ComparedRow(BaseModel):
    task_id: str
    right: Right | None
    first: BatchRow | None
    second: BatchRow | None


class BatchComparison(BaseModel):
    first: Batch
    second: Batch
    overall: Difference
    levels: dict[str, Difference]
    rows: list[ComparedRow]
