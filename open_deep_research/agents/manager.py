"""The manager: a code agent that plans, computes and delegates."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from smolagents import ActionStep, CodeAgent, Tool
from smolagents.agents import ActionOutput
from smolagents.memory import ToolCall

from open_deep_research.agents.archive_tools import managers_archive_tools
from open_deep_research.agents.briefing import briefing
from open_deep_research.agents.calls import ToolError, call_users_tool, checked_arguments, parse_arguments, signature_of
from open_deep_research.agents.code_blocks import Action, find_action
from open_deep_research.agents.context import Context
from open_deep_research.agents.executor import SandboxExecutor
from open_deep_research.agents.graph_tool import managers_graph_tools
from open_deep_research.agents.inspector import TextInspectorTool
from open_deep_research.agents.investigation import Findings, investigate
from open_deep_research.agents.member import Member
from open_deep_research.agents.prompts import prompt
from open_deep_research.agents.source_tools import ReadSourceTool, SearchSourcesTool
from open_deep_research.agents.visualizer import VisualQATool
from open_deep_research.core.effort import preset_for
from open_deep_research.core.errors import ModelError
from open_deep_research.core.events import CodeEnded, CodeStarted
from open_deep_research.core.evidence import Passage
from open_deep_research.core.text import clip, cut_middle
from open_deep_research.models.base import Reply
from open_deep_research.sandbox.base import Execution

_REMINDER = "Write your next action as Python between <code> and </code>. To finish, call final_answer there."
_MOST_TASKS = 32


@dataclass
class _Delegate:
    """What smolagents takes for a managed agent."""

    name: str
    description: str
    function: Callable[..., Any]

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)


class Manager(Member, CodeAgent):
    role = "manager"

    def __init__(self, context: Context) -> None:
        self.python_executor = SandboxExecutor(context)
        self.transcript: list[str] = []
        """What it thought, did and saw in the last run, for the writer."""
        self._unread: list[Findings] = []
        delegates = [
            _Delegate("search_agent", "(task): a fresh researcher searches and reads; returns its report.", self._one),
            _Delegate("search_agents", "(tasks): the same for a list of tasks at once; returns a list.", self._many),
        ]
        steps = preset_for(context.settings).manager_steps
        tools = self._tools_for(context)
        super().__init__(context, tools=tools, managed_agents=delegates, executor=self.python_executor, max_steps=steps)

    def rejoin(self, context: Context) -> None:
        """Moves to another run."""
        self.cleanup()
        self._join(context)
        self.python_executor = SandboxExecutor(context)
        self.tools.update({tool.name: tool for tool in self._tools_for(context)})

    def _tools_for(self, context: Context) -> list[Tool]:
        self._own_tools: list[Tool] = [
            TextInspectorTool(opener=context.opener, span=context.span),
            VisualQATool(context=context),
            SearchSourcesTool(context),
            ReadSourceTool(context),
            *managers_archive_tools(context),
            *managers_graph_tools(context),
        ]
        return list({tool.name: tool for tool in [*self._own_tools, *context.tools]}.values())

    def initialize_system_prompt(self) -> str:
        functions = [
            delegate.name + delegate.description
            for delegate in self.managed_agents.values()
            if isinstance(delegate, _Delegate)
        ]
        functions += [f"{signature_of(t)}: {t.description}" for t in self.tools.values() if t.name != "final_answer"]
        abilities = self.python_executor.sandbox.abilities
        today = self.context.today
        return prompt(
            "manager",
            today=today,
            reach=self.context.reach,
            abilities=abilities,
            functions=functions,
            instructions=self.instructions,
        )

    def _opening(self, task: str) -> str:
        shown = briefing(self.context)
        self.transcript, self._unread = list(shown), []
        self._established: set[Passage] = set()
        self._dead_end = self._sent_back = self._has_delegated = False
        self._replans_left = preset_for(self.context.settings).replans
        return "\n\n".join([*shown, task])

    def _run_stream(self, task: str, max_steps: int, images: Any = None) -> Iterator[Any]:
        functions = {name: partial(self._call_tool, tool) for name, tool in self.tools.items()}
        self.python_executor.send_tools(functions | self.managed_agents)
        self.python_executor.start()
        yield from super()._run_stream(task, max_steps, images)

    def _act(self, reply: Reply, step: ActionStep) -> ActionOutput:
        action = find_action(reply.text, complete=not reply.cut_off) or self._called_as_tools(reply)
        if action is None:
            return self._without_action(reply, _REMINDER)
        self._turns_without_action = 0
        said = step.model_output = f"{action.thought}\n<code>\n{action.code}\n</code>".lstrip()
        step.code_action = action.code
        step.tool_calls = [ToolCall("python_interpreter", action.code, f"call_{step.step_number}")]
        self.context.span.emit(CodeStarted(thought=action.thought, code=action.code))
        self.transcript.append(said)
        execution = self.python_executor.execute(action.code)
        self.context.span.emit(CodeEnded(error=execution.error))
        answer = execution.value if execution.is_final else None
        if execution.is_final and (answer is None or not str(answer).strip()):
            execution = Execution(execution.output, error="final_answer needs the answer as its argument.")
        label = self.python_executor.label_for(action.code, execution)
        step.observations = f"{self._observation(execution)}\n{label}".strip()
        self.transcript += [f"Output:\n{step.observations}"] * bool(step.observations)
        if execution.is_final:
            if not self._gives_up_early(str(answer)):
                return ActionOutput(self._answer(answer), is_final_answer=True)
            step.observations += "\nThat answer cites no evidence, and there is budget left to look further."
        [shown] = self._without_repeats([action.code], [f"Output:\n{step.observations or '(none)'}"])
        note = f"{clip(action.thought, 400)}\n{cut_middle(action.code, 500)}\n→ {cut_middle(step.observations, 1500)}"
        self._conversation.add({"role": "assistant", "content": said}, [{"role": "user", "content": shown}], note)
        if self._dead_end and self._replans_left:
            self._replan()
        return ActionOutput(None, is_final_answer=False)

    def _called_as_tools(self, reply: Reply) -> Action | None:
        """Models that are trained on tool calls make them even when none is offered."""
        lines = []
        for call in reply.tool_calls:
            arguments = parse_arguments(call.arguments, self.tools.get(call.name))
            if call.name in self.tools or call.name in self.managed_agents:
                lines.append(f"{call.name}({', '.join(f'{name}={value!r}' for name, value in arguments.items())})")
            elif isinstance(arguments.get("code"), str):
                lines.append(arguments["code"])
        return Action(reply.text.strip(), "\n".join(lines)) if lines else None

    def _gives_up_early(self, answer: str) -> bool:
        """With replans to spend, the first answer that research has left without evidence is sent back."""
        if not self._replans_left or self._sent_back or not self._has_delegated:
            return False
        self._sent_back = self._dead_end = not self.context.evidence.cited_in(answer)
        return self._sent_back

    def _replan(self) -> None:
        """A planner looks at the work with fresh eyes. Its advice goes at the end, so the prompt's cache holds."""
        self._dead_end, self._replans_left = False, self._replans_left - 1
        context, planner = self.context, self.context.model("planner")
        work = self._conversation.findings(min(planner.room() // 2, 20_000))
        messages = [
            {"role": "system", "content": prompt("replan", today=context.today, reach=context.reach)},
            {"role": "user", "content": f"Question: {self.task}\n\nThe work so far:\n{work}"},
        ]
        context.span.inform("A dead end; making a new plan")
        try:
            self._conversation.remark(f"\nThat was a dead end. A planner advises:\n{planner.write(messages)}")
        except ModelError as error:
            context.span.warn(f"No new plan could be made: {error}.")

    def _observation(self, execution: Execution) -> str:
        value = None if execution.is_final else execution.value
        printed = "\n".join(filter(None, [execution.output.rstrip(), value]))
        error = execution.error and f"Error: {execution.error}"
        return "\n".join(filter(None, [printed, *self._unprinted_reports(printed), error]))

    def _unprinted_reports(self, printed: str) -> list[str]:
        """Research is too dear to lose to a forgotten `print` or a later error."""
        reports, self._unread = self._unread, []
        return [
            f"Report on “{clip(findings.task, 100)}”:\n{findings}"
            for findings in reports
            if not any(form in printed for form in _printed_forms(str(findings)))
        ]

    def _wrap_up(self) -> Any:
        """The writer answers from the transcript, out of the reserve."""
        self.transcript += self._unprinted_reports("")
        return ""

    def _call_tool(self, tool: Tool, /, *args: Any, **kwargs: Any) -> Any:
        if len(args) > len(tool.inputs):
            raise ToolError(f"Call it as {signature_of(tool)}.")
        arguments = checked_arguments(tool, dict(zip(tool.inputs, args, strict=False)) | kwargs)
        with self.context.span.calling(tool.name, arguments):
            return tool(**arguments) if tool in self._own_tools else call_users_tool(self.context, tool, arguments)

    def _one(self, task: str, additional_args: Any = None) -> str:
        return self._many([f"{task}\n\n{additional_args}" if additional_args else task])[0]

    def _many(self, tasks: list[str]) -> list[str]:
        if not (isinstance(tasks, list) and all(isinstance(task, str) and task.strip() for task in tasks)):
            raise ToolError("search_agent takes one task as text, and search_agents a list of them.")
        if len(tasks) > _MOST_TASKS:
            raise ToolError(f"Send at most {_MOST_TASKS} tasks at a time.")
        findings = investigate(self.context, tasks)
        self._unread += findings
        cited = {
            passage for each in findings if not each.gap for passage in self.context.evidence.cited_in(each.report)
        }
        self._dead_end, self._has_delegated = cited <= self._established, True
        self._established |= cited
        return [str(each) for each in findings]


def _printed_forms(text: str) -> tuple[str, ...]:
    return text, repr(text)[1:-1], json.dumps(text)[1:-1]
