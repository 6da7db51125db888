"""One question of a batch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Benchmark = Literal["gaia", "frames", "simpleqa", "browsecomp", "custom"]


@dataclass(frozen=True)
class Task:
    task_id: str
    """Unique in its batch, and the same each time the source is read."""
    question: str
    true_answer: str | None = None
    """For scoring only: it must never reach a model that researches, or the sandbox."""
    files: tuple[Path, ...] = ()
    level: str = ""
    other_answers: tuple[str, ...] = ()
    """Accepted as well as `true_answer`, and as secret."""

    @property
    def accepted_answers(self) -> tuple[str, ...]:
        return () if self.true_answer is None else (self.true_answer, *self.other_answers)


@dataclass(frozen=True)
class TaskSet:
    benchmark: Benchmark
    tasks: tuple[Task, ...]
    origin: Path | None = None
    """The file or folder that holds the gold answers."""
