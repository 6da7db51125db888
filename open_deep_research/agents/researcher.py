"""A researcher: a tool-calling agent with a browser of its own, made afresh for each task."""

import copy
import json
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from smolagents import ActionStep, FinalAnswerTool, Tool, ToolCallingAgent
from smolagents.agents import ActionOutput
from smolagents.memory import ToolCall as MemoryToolCall

from open_deep_research.agents.archive_tools import researchers_archive_tools
from open_deep_research.agents.calls import ToolError, call_users_tool, checked_arguments, parse_arguments, schema_of
from open_deep_research.agents.context import Context
from open_deep_research.agents.inspector import TextInspectorTool
from open_deep_research.agents.member import Member
from open_deep_research.agents.prompts import prompt
from open_deep_research.agents.source_tools import SearchSourcesTool
from open_deep_research.agents.tools import BrowserTool, VisitTool, browser_tools, parameter
from open_deep_research.agents.visualizer import VisualQATool
from open_deep_research.browser.reading import read_within
from open_deep_research.browser.text_browser import VIEWPORT_SIZE, SimpleTextBrowser
from open_deep_research.core.effort import preset_for
from open_deep_research.core.errors import BudgetExceededError, ModelError, ResearchError, SetupError
from open_deep_research.core.evidence import Document, Source
from open_deep_research.core.settings import Role
from open_deep_research.core.text import clip
from open_deep_research.models.base import Reply, ToolCall

_CALLS_AT_ONCE = 6
_REMINDER = "Call a tool, or call final_answer if you are done."


@dataclass(frozen=True)
class _Call:
    id: str
    name: str
    arguments: dict[str, Any]

    def __str__(self) -> str:
        return f"{self.name}({clip(', '.join(map(str, self.arguments.values())), 200)})"


class Researcher(Member, ToolCallingAgent):
    role: Role = "researcher"
    calls_in_reserve = 2

    def __init__(self, context: Context, max_steps: int) -> None:
        room = context.span.observe("room", None, context.model(self.role).room)
        self._browser = context.browser(min(VIEWPORT_SIZE, room // 4))
        self.keep = preset_for(context.settings).kept_characters
        self._call_ids: set[str] = set()
        finish = FinalAnswerTool()
        finish.description, finish.inputs = "Give your report.", {"answer": parameter()}
        inspector = TextInspectorTool(None, min(12_000, room // 4), opener=context.opener, span=context.span)
        tools = {
            tool.name: tool
            for tool in [
                *browser_tools(self._browser),
                *researchers_archive_tools(context, self._browser),
                inspector,
                VisualQATool(context=context),
                SearchSourcesTool(context, self._browser.viewport_size),
                *context.tools,
                finish,
            ]
        }
        super().__init__(context, tools=list(tools.values()), max_steps=max_steps, name="search_agent")

    def initialize_system_prompt(self) -> str:
        context = self.context
        return prompt("researcher", today=context.today, reach=context.reach, web=context.settings.uses_web)

    def _opening(self, task: str) -> str:
        names = self.context.attachments
        return f"{task}\n\nFiles at hand: {', '.join(names)}" if names else task

    def _schemas(self) -> list[dict[str, Any]]:
        return [schema_of(tool) for tool in self.tools.values()]

    def _act(self, reply: Reply, step: ActionStep) -> ActionOutput:
        calls = self._parse(reply)
        if not calls:
            return self._without_action(reply, _REMINDER)
        self._turns_without_action = 0
        step.tool_calls = [MemoryToolCall(call.name, call.arguments, call.id) for call in calls]
        if all(call.name == "final_answer" for call in calls) and (report := _report_in(reply, calls)):
            return ActionOutput(report, is_final_answer=True)
        results = self._without_repeats([[call.name, call.arguments] for call in calls], self._carry_out(calls))
        step.observations = "\n".join(results)
        written = tuple(ToolCall(call.id, call.name, json.dumps(call.arguments, ensure_ascii=False)) for call in calls)
        self._conversation.add(
            replace(reply, tool_calls=written).as_message(),
            [{"role": "tool", "tool_call_id": c.id, "content": text} for c, text in zip(calls, results, strict=True)],
            f"{clip(reply.text, 800)} → {'; '.join(map(str, calls))}".lstrip(),
        )
        return ActionOutput(None, is_final_answer=False)

    def _wrap_up(self) -> str:
        if not self._call_ids:
            return ""
        closing = (
            f"You must stop now: {self.stopped_by}. Call final_answer with what you have found, and what is missing."
        )
        try:
            reply = self._ask({"role": "user", "content": closing})
        except (BudgetExceededError, ModelError):
            return self.notes()
        calls = self._parse(reply)
        finals = [call for call in calls if call.name == "final_answer"]
        return (_report_in(reply, finals) if finals or not calls else "") or self.notes()

    def notes(self, characters: int = 4000) -> str:
        """What it had found, for when its model cannot report. It costs no call."""
        findings = self._conversation.findings(characters)
        return f"My notes, and the passages that seemed to matter:\n{findings}" if findings else ""

    def _parse(self, reply: Reply) -> list[_Call]:
        calls = []
        for call in reply.tool_calls:
            # Providers reject a history in which an id comes twice, and some want nine letters and digits.
            call_id = call.id if call.id and call.id not in self._call_ids else f"call{len(self._call_ids):05}"
            self._call_ids.add(call_id)
            calls.append(_Call(call_id, call.name, parse_arguments(call.arguments, self.tools.get(call.name))))
        return calls

    def _carry_out(self, calls: list[_Call]) -> list[str]:
        """Runs a turn's calls together. A visit and the finds that follow it run in order, in a tab of their own."""
        tabs: list[list[_Call]] = []
        others: list[list[_Call]] = []
        in_turn: list[_Call] = []
        for call in calls:
            tool = self.tools.get(call.name)
            if getattr(tool, "keeps_state", False):
                in_turn.append(call)
            elif not getattr(tool, "uses_open_page", False):
                others.append([call])
            elif isinstance(tool, VisitTool) or not tabs:
                tabs.append([call])
            else:
                tabs[-1].append(call)

        def in_order(chain: list[_Call], browser: SimpleTextBrowser) -> dict[str, str]:
            return {call.id: self._result_of(call, browser) for call in chain}

        # The page that stays open is the last one that the model asked for.
        jobs = [partial(in_order, chain, copy.copy(self._browser)) for chain in [*others, *tabs[:-1]]]
        jobs += [partial(in_order, chain, self._browser) for chain in tabs[-1:]]
        done = self.context.span.budget.in_parallel(jobs, _CALLS_AT_ONCE)
        # Code comes last, since it may read what this turn downloads.
        done.append(in_order(in_turn, self._browser))
        results = {call_id: text for chain in done for call_id, text in chain.items()}
        return [results[call.id] for call in calls]

    def _result_of(self, call: _Call, browser: SimpleTextBrowser) -> str:
        """A failure is a result too, so that it costs no other call's work."""
        if call.name == "final_answer":
            return "Not taken: call final_answer by itself, with your report, once you have read the other results."
        try:
            with self.context.span.calling(call.name, call.arguments):
                return self._use_tool(call, browser)
        except SetupError:
            raise
        except ResearchError as error:
            return f"Error: {error}"
        except Exception as error:
            self.context.span.warn(f"{call.name} failed unexpectedly: {type(error).__name__}: {error}")
            return f"Error: {type(error).__name__}: {error}"

    def _use_tool(self, call: _Call, browser: SimpleTextBrowser) -> str:
        tool: Tool | None = self.tools.get(call.name)
        if tool is None:
            raise ToolError(f"There is no tool {call.name!r}. The tools: {', '.join(self.tools)}.")
        arguments = checked_arguments(tool, call.arguments)
        if tool in self.context.tools:
            return self._as_evidence(call, call_users_tool(self.context, tool, arguments))
        if isinstance(tool, BrowserTool):
            tool = copy.copy(tool)
            tool.browser = browser
        return str(tool(**arguments))

    def _as_evidence(self, call: _Call, value: Any) -> str:
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        if not text.strip():
            return "The tool returned nothing."
        source = Source(f"tool:{call.name}", Document(text, str(call)), self.context.today)
        return "\n".join(read_within(self.context.views, source, 12_000, self.task)).lstrip()


def _report_in(reply: Reply, finals: list[_Call]) -> str:
    values = (value for call in finals for value in call.arguments.values() if value is not None)
    answer = "\n".join(v if isinstance(v, str) else json.dumps(v, ensure_ascii=False) for v in values).strip()
    # Some models explain in the message, with their labels, and give the tool only the bare answer.
    return f"{reply.text}\n{answer}".strip() if not answer or ("[@" in reply.text and "[@" not in answer) else answer
