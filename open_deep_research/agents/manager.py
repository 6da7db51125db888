"""The manager: a code agent that plans, computes and delegates."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from smolagents import CodeAgent, Tool

from open_deep_research.agents.archive_tools import managers_archive_tools
from open_deep_research.agents.base import BaseAgent
from open_deep_research.agents.calls import (
    Call,
    ToolError,
    call_users_tool,
    checked_arguments,
    signature_of,
    tool_source,
)
from open_deep_research.agents.code_environment import CodeEnvironment, ManagerSetup
from open_deep_research.agents.context import Context
from open_deep_research.agents.environment import Environment
from open_deep_research.agents.executor import SandboxExecutor
from open_deep_research.agents.graph_tool import managers_graph_tools
from open_deep_research.agents.guided.manager import GuidedManagerEnvironment
from open_deep_research.agents.inspector import TextInspectorTool
from open_deep_research.agents.prompts import render, template_source
from open_deep_research.agents.source_tools import ReadSourceTool, SearchSourcesTool, collection_tools
from open_deep_research.agents.team import Team
from open_deep_research.agents.visualizer import VisualQATool
from open_deep_research.core.effort import preset_for


@dataclass
class _Delegate:
    """What smolagents takes for a managed agent."""

    name: str
    description: str
    function: Callable[..., Any]

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)


class Manager(BaseAgent, CodeAgent):
    role = "manager"

    def __init__(self, context: Context) -> None:
        tools, delegates = self._equip(context)
        super().__init__(
            context,
            template_source("manager"),
            tools=tools,
            managed_agents=delegates,
            executor=self.python_executor,
            max_steps=preset_for(context.settings).manager_steps,
        )

    def move_to(self, context: Context) -> None:
        """Join another run, with a new sandbox and team."""
        self.cleanup()
        self.context = context
        tools, delegates = self._equip(context)
        self.tools.update({tool.name: tool for tool in tools})
        self.managed_agents.update({delegate.name: delegate for delegate in delegates})

    @property
    def transcript(self) -> list[str]:
        """What it was shown, thought, did and saw, for the writer."""
        return self.environment.transcript()

    def initialize_system_prompt(self) -> str:
        delegates = (each for each in self.managed_agents.values() if isinstance(each, _Delegate))
        functions = [delegate.name + delegate.description for delegate in delegates]
        functions += [f"{signature_of(t)}: {t.description}" for t in self.tools.values() if t.name != "final_answer"]
        return render(
            self.prompt_templates["system_prompt"],
            today=self.context.today,
            reach=self.context.reach,
            abilities=self.python_executor.sandbox.abilities,
            functions=functions,
            instructions=self.instructions,
        )

    def _equip(self, context: Context) -> tuple[list[Tool], list[_Delegate]]:
        self.python_executor = SandboxExecutor(context)
        self._team = Team(context)
        self._own_tools: list[Tool] = [
            TextInspectorTool(opener=context.opener, span=context.span),
            VisualQATool(context=context),
            SearchSourcesTool(context),
            ReadSourceTool(context, self.python_executor.note_read),
            *collection_tools(context),
            *managers_archive_tools(context),
            *managers_graph_tools(context),
        ]
        one = "(task): a fresh researcher searches and reads; returns its report."
        several = "(tasks): the same for a list of tasks at once; returns a list."
        delegates = [
            _Delegate("search_agent", one, self._team.search_agent),
            _Delegate("search_agents", several, self._team.search_agents),
        ]
        return list({tool.name: tool for tool in [*self._own_tools, *context.tools]}.values()), delegates

    def _new_environment(self, *, guided: bool) -> Environment:
        if guided:
            return GuidedManagerEnvironment(self.context, self.python_executor, self._team, self.instructions)
        setup = ManagerSetup(self.system_prompt, self.tools)
        return CodeEnvironment(self.context, setup, self.python_executor, self._team)

    def _run_stream(self, task: str, max_steps: int, images: Any = None) -> Iterator[Any]:
        functions = {name: partial(self._call_tool, tool) for name, tool in self.tools.items()}
        self.python_executor.send_tools(functions | self.managed_agents)
        self.python_executor.provenance.add_task(task)
        self.python_executor.start()
        yield from super()._run_stream(task, max_steps, images)

    def _call_tool(self, tool: Tool, /, *args: Any, **kwargs: Any) -> Any:
        if len(args) > len(tool.inputs):
            raise ToolError(f"Call it as {signature_of(tool)}.")
        arguments = checked_arguments(tool, dict(zip(tool.inputs, args, strict=False)) | kwargs)
        with self.context.span.calling(tool.name, arguments):
            if tool in self._own_tools:
                return tool(**arguments)
            value = call_users_tool(self.context, tool, arguments)
        self.python_executor.note_read(tool_source(self.context, Call("", tool.name, arguments), value))
        return value
