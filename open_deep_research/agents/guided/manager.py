"""The guided manager. The host delegates the question; the model may delegate more, compute, and conclude."""

from dataclasses import replace

from open_deep_research.agents.context import Context
from open_deep_research.agents.executor import SandboxExecutor
from open_deep_research.agents.guided.base import GuidedEnvironment, GuidedTool
from open_deep_research.agents.investigation import Investigation
from open_deep_research.agents.team import Team
from open_deep_research.models.schemas import text


class GuidedManagerEnvironment(GuidedEnvironment):
    def __init__(self, context: Context, executor: SandboxExecutor, team: Team, instructions: str | None) -> None:
        super().__init__(context, executor)
        self._team, self._instructions = team, instructions

    def system_prompt(self) -> str:
        return f"{super().system_prompt()}\n\n{self._instructions or ''}".strip()

    def _first_search(self) -> str:
        # Before it was guided, it may have had the question researched already.
        if done := [each for each in self._team.investigations if each.task == self.task.strip()]:
            self.has_consulted = True
            return "\n".join(map(self._read, done))
        return self._delegate(self.task)

    def _own_tools(self) -> dict[str, GuidedTool]:
        return {"search_agent": GuidedTool(text(300), self._delegate)} if self.context.can_search else {}

    def _delegate(self, task: str) -> str:
        self.has_consulted = True
        self._team.search_agent(task)
        return self._read(self._team.investigations[-1])

    def _read(self, done: Investigation) -> str:
        self._facts += [line for line in done.outcome.report.splitlines() if line not in self._facts]
        self._note_shown(done.outcome.report)
        self._demands_python(done.outcome.answer)
        # The quotes would double what a slow model must read.
        return f"A researcher reports:\n{replace(done, quotes='')}"
