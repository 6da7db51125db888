"""The agents that call tools. Each is made afresh for one task."""

from collections.abc import Iterator
from typing import Any, Self

from smolagents import ToolCallingAgent

from open_deep_research.agents.base import BaseAgent
from open_deep_research.agents.compact import CompactEnvironment
from open_deep_research.agents.context import Context
from open_deep_research.agents.environment import Environment
from open_deep_research.agents.executor import SandboxExecutor
from open_deep_research.agents.guided.researcher import GuidedResearcherEnvironment
from open_deep_research.agents.tool_environment import ToolEnvironment
from open_deep_research.agents.toolbox import Toolbox
from open_deep_research.core.settings import Role


class Researcher(BaseAgent, ToolCallingAgent):
    """Searches and reads. If it has `choices`, its conclusion must be one of them."""

    role: Role = "researcher"
    reports_at_limit = True
    executor: SandboxExecutor | None = None

    def __init__(self, context: Context, max_steps: int, choices: tuple[str, ...] = ()) -> None:
        room = context.span.observe("room", None, context.model(self.role).room)
        self._toolbox, self._choices = Toolbox(context, room, self.executor), choices
        super().__init__(context, tools=list(self._toolbox.tools.values()), max_steps=max_steps, name="search_agent")

    def _new_environment(self, *, guided: bool) -> Environment:
        if self.role == "researcher" and self.context.settings.is_compact and not self._choices:
            return CompactEnvironment(self.context, leads=False)
        if guided:
            return GuidedResearcherEnvironment(self.context, self.executor, self._choices)
        choices = () if self.context.is_legacy else self._choices
        return ToolEnvironment(self.context, self._toolbox, leads=self.executor is not None, choices=choices)


class Verifier(Researcher):
    """A researcher with the verifier's model."""

    role = "verifier"
    # What the user wishes has no bearing on whether a claim holds.
    reads_remarks = False


class CompactSolo(Researcher):
    """A researcher in a compact profile that is given the question itself."""

    reports_at_limit = False

    def _new_environment(self, *, guided: bool) -> Environment:
        return CompactEnvironment(self.context, leads=True)


class Solo(Researcher):
    """One agent with all the tools and Python, in place of the team. Use it in a `with` block, for its sandbox."""

    role = "manager"
    executor: SandboxExecutor

    def __init__(self, context: Context, max_steps: int, *, reports_at_limit: bool = False) -> None:
        self.reports_at_limit = reports_at_limit
        self.executor = SandboxExecutor(context)
        self.executor.start()
        super().__init__(context, max_steps)

    def _run_stream(self, task: str, max_steps: int, images: Any = None) -> Iterator[Any]:
        self.executor.provenance.add_task(task)
        yield from super()._run_stream(task, max_steps, images)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.executor.cleanup()
