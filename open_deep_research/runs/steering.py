"""How a user steers a run: by remarks while it works, and by a pause at a report's plan."""

import threading
from contextlib import suppress
from typing import Any

from open_deep_research.core.errors import SetupError
from open_deep_research.core.events import Observed, PlanProposed, Remarked
from open_deep_research.runs.folder import RunFolder
from open_deep_research.runs.log import EventLog, read_events

MOST_REMARKS = 20


class Steering:
    """The user's hold on one attempt of a run, for use from another thread.

    Args:
        plan: The plan that the user has approved, if the run has paused for that.
    """

    def __init__(self, plan: dict[str, Any] | None = None) -> None:
        self.plan = plan
        self._log: EventLog | None = None
        self._lock = threading.Lock()

    def connect(self, log: EventLog) -> None:
        self._log = log

    def disconnect(self) -> None:
        with self._lock:
            self._log = None

    def remark(self, text: str) -> bool:
        """Log a remark, which each agent reads before its next step. Return False if the run takes none now.

        Raises:
            SetupError: The run has had too many.
        """
        with self._lock:
            if self._log is None:
                return False
            if len(self._log.remarks) >= MOST_REMARKS:
                raise SetupError(f"A run takes at most {MOST_REMARKS} remarks: ask a follow-up when it has ended")
            self._log.append(Remarked(number=len(self._log.remarks) + 1, text=text))
        return True


def proposed_plan(folder: RunFolder) -> dict[str, Any] | None:
    """Return the plan that a run has paused at, with any edits, or None if it awaits no approval."""
    plan = None
    with suppress(SetupError):
        for event in read_events(folder.events) if folder.started().pauses_at_plan else ():
            if isinstance(event, PlanProposed):
                plan = event.plan
            elif isinstance(event, Observed) and event.kind == "brief":
                return None
    return plan and (folder.load_edited_plan() or plan)
