"""The manager's researchers: what it has asked of them, and what they have brought back."""

import json
from typing import Any

from open_deep_research.agents.calls import ToolError
from open_deep_research.agents.context import Context
from open_deep_research.agents.investigation import Investigation, investigate
from open_deep_research.core.evidence import Passage
from open_deep_research.core.text import clip

_MOST_TASKS = 32


class Team:
    def __init__(self, context: Context) -> None:
        self._context = context
        self.investigations: list[Investigation] = []
        self.is_at_dead_end = False
        """Whether the latest delegation brought no new evidence."""
        self._read = 0
        self._established: set[Passage] = set()

    def search_agent(self, task: str, additional_args: Any = None) -> str:
        return self.search_agents([f"{task}\n\n{additional_args}" if additional_args else task])[0]

    def search_agents(self, tasks: list[str]) -> list[str]:
        if not (isinstance(tasks, list) and all(isinstance(task, str) and task.strip() for task in tasks)):
            raise ToolError("search_agent takes one task as text, and search_agents a list of them.")
        if len(tasks) > _MOST_TASKS:
            raise ToolError(f"Send at most {_MOST_TASKS} tasks at a time.")
        done = investigate(self._context, tasks)
        self.investigations += done
        reports = (each.outcome.report for each in done if not each.outcome.stop)
        cited = set(self._context.evidence.cited_in("\n".join(reports)))
        self.is_at_dead_end = cited <= self._established
        self._established |= cited
        return [str(each) for each in done]

    def unread_reports(self, printed: str = "") -> list[str]:
        """Return the new reports that are not in `printed`. Research is too dear to lose to a forgotten `print`."""
        unread, self._read = self.investigations[self._read :], len(self.investigations)
        return [
            f"Report on “{clip(each.task, 100)}”:\n{each}"
            for each in unread
            if not any(form in printed for form in _printed_forms(str(each)))
        ]


def _printed_forms(text: str) -> tuple[str, ...]:
    return text, repr(text)[1:-1], json.dumps(text)[1:-1]
