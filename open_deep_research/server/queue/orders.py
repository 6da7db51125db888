"""What can be asked of the queue."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from open_deep_research.core.events import RunKind
from open_deep_research.core.settings import Settings
from open_deep_research.runs.folder import RunFolder


@dataclass(frozen=True)
class NewRun:
    kind: RunKind
    question: str
    settings: Settings
    notes: Sequence[str] = ()
    pauses_at_plan: bool = False
    rows_file: Path | None = None


@dataclass(frozen=True)
class Resumption:
    folder: RunFolder
    settings: Callable[[], Settings]
    """Gives the settings to go on with, or raises if the run cannot. No other run is admitted meanwhile."""
    plan: dict[str, Any] | None = None
    """The plan that the user approves, for a report that has paused at it."""
