"""The environment of the manager, whose actions are Python."""

import json
from collections.abc import Mapping
from dataclasses import dataclass

from smolagents import Tool

from open_deep_research.agents.calls import parse_arguments, schema_of
from open_deep_research.agents.code_blocks import Action, call_in_thought, find_action, find_mended_action
from open_deep_research.agents.context import Context
from open_deep_research.agents.environment import Environment, Step, assistant, user
from open_deep_research.agents.executor import SandboxExecutor
from open_deep_research.agents.prompts import prompt
from open_deep_research.agents.team import Team
from open_deep_research.agents.tool_names import redefined_tool, without_tool_imports
from open_deep_research.browser.listing import overview
from open_deep_research.core.effort import preset_for
from open_deep_research.core.errors import ModelError
from open_deep_research.core.events import CodeEnded, CodeStarted
from open_deep_research.core.outcome import Outcome, Stop
from open_deep_research.core.text import clip, cut_middle
from open_deep_research.models.base import Reply, ToolCall
from open_deep_research.models.text_tools import with_written_calls
from open_deep_research.sandbox.base import Execution

_REMINDER = "Write your next action as Python between <code> and </code>. To finish, call final_answer there."
_REDEFINED = "Nothing was run. {0} exists already, so do not define it: just call {0}(...) and read what it returns."
_DELEGATED_FOR_YOU = "Not taken: no source was consulted for that answer. A researcher has now been given the question."
_LOOK_FURTHER = "That answer cites no evidence, and there is budget left to look further."
_DELEGATES = [
    {"function": {"name": "search_agent", "parameters": {"properties": {"task": {"type": "string"}}}}},
    {"function": {"name": "search_agents", "parameters": {"properties": {"tasks": {"type": "array"}}}}},
]


@dataclass(frozen=True)
class ManagerSetup:
    """What a program can change on the smolagents agent."""

    system_prompt: str
    tools: Mapping[str, Tool]


class CodeEnvironment(Environment):
    def __init__(self, context: Context, setup: ManagerSetup, executor: SandboxExecutor, team: Team) -> None:
        super().__init__(context, leads=True)
        self._setup, self._executor, self._team = setup, executor, team
        self._replans_left = preset_for(context.settings).replans
        self._was_sent_back = False

    def system_prompt(self) -> str:
        return self._setup.system_prompt

    def _opening(self) -> str:
        context = self.context
        held = overview(context.opener, context.span) if context.settings.docs and not context.is_legacy else ""
        return "\n\n".join(filter(None, [held, super()._opening()]))

    def step(self, reply: Reply) -> Step:
        action = self._action_in(reply)
        if action is None:
            if self._prose_is_answer(reply):
                return self._finish(Action(reply.text, ""), "", reply.text)
            return self._remind(reply, _REMINDER)
        code = action.code
        if not self.context.is_legacy:
            names = self._executor.function_names
            if name := redefined_tool(code, names):
                return self._remind(Reply(_as_written(action)), _REDEFINED.format(name))
            code = without_tool_imports(code, names)
        self.context.span.repairs += code != action.code or action != find_action(reply.text)
        self.context.span.emit(CodeStarted(thought=action.thought, code=code))
        execution = self._executor.execute(code)
        self.context.span.emit(CodeEnded(error=execution.error))
        self.has_consulted |= self._executor.has_looked
        if execution.is_final and (execution.value is None or not str(execution.value).strip()):
            execution = Execution(execution.output, error="final_answer needs the answer as its argument.")
        observation = f"{self._observation(execution)}\n{self._executor.label_for(code, execution)}".strip()
        if execution.is_final:
            return self._finish(action, observation, execution.value)
        self._prose_turns = 0
        if self.has_consulted:
            self._note_action()
        return self._go_on(action, observation)

    def prepare_to_stop(self, stop: Stop) -> bool:
        """Put every report into the transcript, from which the writer will answer."""
        if self.needs_sources and stop.kind in ("step", "repetition"):
            self._delegate_question()
        for report in self._team.unread_reports():
            self.conversation.add_message(user(report))
        return False

    def _finish(self, action: Action, observation: str, value: object) -> Step:
        answer = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        if self.needs_sources and not self._executor.has_computed(self.task, answer):
            self.lapses += 1
            self._delegate_question()
            return self._go_on(
                action, "\n".join([observation, _DELEGATED_FOR_YOU, *self._team.unread_reports()]).strip()
            )
        if action.code and self._gives_up_early(answer):
            return self._go_on(action, f"{observation}\n{_LOOK_FURTHER}")
        results = [user(f"Output:\n{observation}")] if observation else []
        self.conversation.add(assistant(_as_written(action)), results, "")
        return Step(code=action.code or None, observation=observation, outcome=Outcome(report=answer), value=value)

    def _go_on(self, action: Action, observation: str) -> Step:
        [shown] = self._without_repeats([action.code], [f"Output:\n{observation or '(none)'}"])
        note = f"{clip(action.thought, 400)}\n{cut_middle(action.code, 500)}\n→ {cut_middle(observation, 1500)}"
        self.conversation.add(assistant(_as_written(action)), [user(shown)], note)
        if self._team.is_at_dead_end and self._replans_left:
            self._replan()
        return Step(code=action.code or None, observation=observation)

    def _delegate_question(self) -> None:
        self.context.span.inform("The manager consulted no source, so the run delegates the question for it")
        self.context.span.repairs += 1
        self.has_consulted = True
        self._team.search_agent(self.task)

    def _action_in(self, reply: Reply) -> Action | None:
        if self.context.is_legacy:
            return find_action(reply.text, complete=not reply.cut_off) or self._called_as_tools(reply)
        action = find_mended_action(reply.text, complete=not reply.cut_off)
        action = self._written_as_calls(reply, action) or action or self._called_as_tools(reply)
        if action is None and reply.cut_off:
            return None
        tools = self._executor.function_names - {"final_answer"}
        return call_in_thought(action or Action(reply.text, ""), tools) or action

    def _written_as_calls(self, reply: Reply, action: Action | None) -> Action | None:
        """Turn calls that are written as XML or JSON into code, unless they follow the reply's code or are in it."""
        if reply.tool_calls:
            return None
        written = with_written_calls(reply, [*_DELEGATES, *map(schema_of, self._setup.tools.values())])
        thought = written.text.removesuffix("<code>").strip()
        is_in_tags = thought != written.text
        if action is None and "<code>" in thought and reply.cut_off:
            return None
        if action and len(action.thought) < len(thought) and not is_in_tags:
            return None
        # An answer that comes with other calls was written without their results.
        calls = [call for call in written.tool_calls if call.name != "final_answer"] or written.tool_calls[:1]
        lines = [self._as_code(call, is_printed=len(calls) > 1) for call in calls]
        return Action(thought, "\n".join(lines)) if lines else None

    def _called_as_tools(self, reply: Reply) -> Action | None:
        """Turn tool calls into code. Models that are trained on them make them even when none is offered."""
        names = self._executor.function_names
        lines = [self._as_code(call) for call in reply.tool_calls if call.name in names or _code_in(call) is not None]
        return Action(reply.text.strip(), "\n".join(lines)) if lines else None

    def _as_code(self, call: ToolCall, *, is_printed: bool = False) -> str:
        if call.name not in self._executor.function_names and (code := _code_in(call)) is not None:
            return code
        arguments = parse_arguments(call.arguments, self._setup.tools.get(call.name))
        code = f"{call.name}({', '.join(f'{name}={value!r}' for name, value in arguments.items())})"
        return f"print({code})" if is_printed else code

    def _gives_up_early(self, answer: str) -> bool:
        """Return whether to send an uncited answer back. That is done once, and only while replans are left."""
        if not self._replans_left or self._was_sent_back or not self._team.investigations:
            return False
        self._was_sent_back = self._team.is_at_dead_end = not self.context.evidence.cited_in(answer)
        return self._was_sent_back

    def _replan(self) -> None:
        """Ask the planner for advice, and add it at the end, so that the prompt's cache holds."""
        self._team.is_at_dead_end = False
        self._replans_left -= 1
        context, planner = self.context, self.context.model("planner")
        work = self.conversation.findings(min(planner.room() // 2, 20_000))
        messages = [
            {"role": "system", "content": prompt("replan", today=context.today, reach=context.reach)},
            user(f"Question: {self.task}\n\nThe work so far:\n{work}"),
        ]
        context.span.inform("A dead end; making a new plan")
        try:
            self.conversation.remark(f"\nThat was a dead end. A planner advises:\n{planner.write(messages)}")
        except ModelError as error:
            context.span.warn(f"No new plan could be made: {error}.")

    def _observation(self, execution: Execution) -> str:
        value = None if execution.is_final else execution.value
        printed = "\n".join(filter(None, [execution.output.rstrip(), value]))
        error = execution.error and f"Error: {execution.error}"
        return "\n".join(filter(None, [printed, *self._team.unread_reports(printed), error]))


def _code_in(call: ToolCall) -> str | None:
    code = parse_arguments(call.arguments, None).get("code")
    return code if isinstance(code, str) else None


def _as_written(action: Action) -> str:
    """Return the reply up to the end of its code. What followed was written without the code's result."""
    return f"{action.thought}\n<code>\n{action.code}\n</code>".lstrip() if action.code else action.thought
