"""One agent with all the tools, to compare with the team."""

from typing import ClassVar

from smolagents import Tool

from open_deep_research.agents.briefing import briefing
from open_deep_research.agents.context import Context
from open_deep_research.agents.executor import SandboxExecutor
from open_deep_research.agents.researcher import Researcher
from open_deep_research.agents.tools import Inputs, parameter


class _PythonTool(Tool):
    name = "run_python"
    inputs: ClassVar[Inputs] = {"code": parameter()}
    output_type = "string"
    keeps_state = True

    def __init__(self, executor: SandboxExecutor) -> None:
        super().__init__()
        self._executor = executor
        self.description = f"Run Python and see what it prints. Variables last. {executor.sandbox.abilities}"

    def forward(self, code: str) -> str:
        execution = self._executor.execute(code)
        parts = [execution.output.rstrip(), execution.value, execution.error and f"Error: {execution.error}"]
        return "\n".join(str(part) for part in parts if part) or "(no output)"


class Solo(Researcher):
    role = "manager"
    calls_in_reserve = 1

    def __init__(self, context: Context, max_steps: int) -> None:
        self._executor = SandboxExecutor(context)
        self._executor.announce()
        super().__init__(context, max_steps)
        self.tools[_PythonTool.name] = _PythonTool(self._executor)

    def _opening(self, task: str) -> str:
        return "\n\n".join([*briefing(self.context), task])

    def _wrap_up(self) -> str:
        """The writer answers from its notes, out of the reserve."""
        return ""

    def cleanup(self) -> None:
        self._executor.cleanup()
