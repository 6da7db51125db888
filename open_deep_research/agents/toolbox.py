"""A researcher's tools, with a browser of its own, and the running of one turn's calls."""

import copy
from functools import partial
from typing import Any, ClassVar

from smolagents import FinalAnswerTool, Tool

from open_deep_research.agents.archive_tools import researchers_archive_tools
from open_deep_research.agents.calls import Call, ToolError, call_users_tool, checked_arguments, tool_source
from open_deep_research.agents.context import Context
from open_deep_research.agents.executor import SandboxExecutor
from open_deep_research.agents.inspector import TextInspectorTool
from open_deep_research.agents.source_tools import SearchSourcesTool, collection_tools
from open_deep_research.agents.tools import BrowserTool, Inputs, VisitTool, browser_tools, parameter
from open_deep_research.agents.visualizer import VisualQATool
from open_deep_research.browser.reading import read_within
from open_deep_research.browser.text_browser import VIEWPORT_SIZE, SimpleTextBrowser
from open_deep_research.core.errors import ResearchError, SetupError

_CALLS_AT_ONCE = 6
_LONGEST_FILE_VIEW = 12_000


class _PythonTool(Tool):
    name = "run_python"
    inputs: ClassVar[Inputs] = {"code": parameter()}
    output_type = "string"

    def __init__(self, executor: SandboxExecutor) -> None:
        super().__init__()
        self._executor = executor
        self.description = f"Run Python and see what it prints. Variables last. {executor.sandbox.abilities}"

    def forward(self, code: str) -> str:
        execution = self._executor.execute(code)
        parts = [execution.output.rstrip(), execution.value, execution.error and f"Error: {execution.error}"]
        parts.append(self._executor.label_for(code, execution))
        return "\n".join(str(part) for part in parts if part) or "(no output)"


class Toolbox:
    """`room` is the bytes of prompt that the model takes. With an `executor`, the tools include Python."""

    def __init__(self, context: Context, room: int, executor: SandboxExecutor | None = None) -> None:
        self._context, self.executor = context, executor
        self._browser = context.browser(min(VIEWPORT_SIZE, room // 4))
        finish = FinalAnswerTool()
        finish.description, finish.inputs = "Give your report.", {"answer": parameter()}
        tools = [
            *browser_tools(self._browser),
            *researchers_archive_tools(context, self._browser),
            TextInspectorTool(None, min(_LONGEST_FILE_VIEW, room // 4), opener=context.opener, span=context.span),
            VisualQATool(context=context),
            SearchSourcesTool(context, self._browser.viewport_size),
            *collection_tools(context, self._browser.viewport_size),
            *context.tools,
            finish,
        ]
        if executor:
            tools.append(_PythonTool(executor))
        self.tools: dict[str, Tool] = {tool.name: tool for tool in tools}
        self.has_looked = False
        """Whether a tool has been asked for something from outside."""

    def execute(self, calls: list[Call], goal: str) -> list[str]:
        """Run a turn's calls together. A visit and the finds that follow it run in order, in a tab of their own."""
        tabs: list[list[Call]] = []
        others: list[list[Call]] = []
        code: list[Call] = []
        for call in calls:
            tool = self.tools.get(call.name)
            if isinstance(tool, _PythonTool):
                code.append(call)
            elif not getattr(tool, "uses_open_page", False):
                others.append([call])
            elif isinstance(tool, VisitTool) or not tabs:
                tabs.append([call])
            else:
                tabs[-1].append(call)

        def in_order(chain: list[Call], browser: SimpleTextBrowser) -> dict[str, str]:
            return {call.id: self._result_of(call, browser, goal) for call in chain}

        # The page that stays open is the last one that the model asked for.
        jobs = [partial(in_order, chain, copy.copy(self._browser)) for chain in [*others, *tabs[:-1]]]
        jobs += [partial(in_order, chain, self._browser) for chain in tabs[-1:]]
        done = self._context.span.budget.in_parallel(jobs, _CALLS_AT_ONCE)
        # Code comes last, since it may read what this turn downloads.
        done.append(in_order(code, self._browser))
        results = {call_id: text for chain in done for call_id, text in chain.items()}
        return [results[call.id] for call in calls]

    def _result_of(self, call: Call, browser: SimpleTextBrowser, goal: str) -> str:
        """Return a failure as a result too, so that it costs no other call's work."""
        if call.name == "final_answer":
            return "Not taken: call final_answer by itself, with your report, once you have read the other results."
        span = self._context.span
        try:
            with span.calling(call.name, call.arguments):
                return self._use_tool(call, browser, goal)
        except SetupError:
            raise
        except ResearchError as error:
            return f"Error: {error}"
        except Exception as error:
            span.warn(f"{call.name} failed unexpectedly: {type(error).__name__}: {error}")
            return f"Error: {type(error).__name__}: {error}"

    def _use_tool(self, call: Call, browser: SimpleTextBrowser, goal: str) -> str:
        tool = self.tools.get(call.name)
        if tool is None:
            raise ToolError(f"There is no tool {call.name!r}. The tools: {', '.join(self.tools)}.")
        arguments = checked_arguments(tool, call.arguments)
        self.has_looked |= not isinstance(tool, _PythonTool)
        if tool in self._context.tools:
            value = call_users_tool(self._context, tool, arguments)
            return as_evidence(self._context, call, value, goal, _LONGEST_FILE_VIEW)
        if isinstance(tool, BrowserTool):
            tool = copy.copy(tool)
            tool.browser = browser
        return str(tool(**arguments))


def as_evidence(context: Context, call: Call, value: Any, goal: str, characters: int) -> str:
    """Store the result of a user's tool as a source, and return the view of it."""
    source = tool_source(context, call, value)
    if not source.text.strip():
        return "The tool returned nothing."
    return "\n".join(read_within(context.views, source, characters, goal)).lstrip()
