"""One agent with all the tools, to compare with the team."""

from typing import ClassVar, Self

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
        parts.append(self._executor.label_for(code, execution))
        return "\n".join(str(part) for part in parts if part) or "(no output)"


class Solo(Researcher):
    """At a limit it gives its own report if it `reports`. Otherwise the writer answers from its notes."""

    role = "manager"

    def __init__(self, context: Context, max_steps: int, *, reports: bool = False) -> None:
        self._reports, self.calls_in_reserve = reports, 1 + reports
        self._executor = SandboxExecutor(context)
        self._executor.start()
        super().__init__(context, max_steps)
        self.tools[_PythonTool.name] = _PythonTool(self._executor)

    def _opening(self, task: str) -> str:
        return "\n\n".join([*briefing(self.context), task])

    def _wrap_up(self) -> str:
        return super()._wrap_up() if self._reports else ""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._executor.cleanup()
