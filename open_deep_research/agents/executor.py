"""The sandbox as a smolagents executor."""

from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import Any

from smolagents.local_python_executor import CodeOutput, PythonExecutor

from open_deep_research.agents.context import Context
from open_deep_research.core.errors import ResearchError
from open_deep_research.sandbox.base import CodeLimits, Execution
from open_deep_research.sandbox.choose import open_sandbox


class SandboxExecutor(PythonExecutor):
    def __init__(self, context: Context) -> None:
        settings = context.settings
        limits = CodeLimits(seconds=settings.code_seconds, memory_mb=settings.code_memory_mb)
        self.sandbox = open_sandbox(settings.sandbox, context.work_folder, limits)
        self._span = context.span
        self._functions: dict[str, Callable[..., Any]] = {}
        self._variables: dict[str, Any] = {}

    def send_tools(self, tools: dict[str, Callable[..., Any]]) -> None:
        self._functions = {name: function for name, function in tools.items() if name != "final_answer"}

    def send_variables(self, variables: dict[str, Any]) -> None:
        self._variables = dict(variables)

    def __call__(self, code_action: str) -> CodeOutput:
        execution = self.execute(code_action)
        if execution.error:
            raise ResearchError(execution.error)
        return CodeOutput(execution.value, execution.output, execution.is_final)

    def execute(self, code: str) -> Execution:
        calls: list[Any] = []

        def call(name: str, /, *args: Any, **kwargs: Any) -> Any:
            calls.append([name, list(args), kwargs])
            return self._functions[name](*args, **kwargs)

        def run() -> dict[str, Any]:
            functions = {name: partial(call, name) for name in self._functions}
            variables, self._variables = self._variables, {}
            execution = self.sandbox.run(code, functions, variables=variables, check=self._span.budget.check)
            return asdict(execution) | {"calls": calls}

        record = self._span.observe("code", None, run)
        return Execution(**{name: value for name, value in record.items() if name != "calls"})

    def cleanup(self) -> None:
        self.sandbox.close()
