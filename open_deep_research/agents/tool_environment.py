"""The environment of an agent that calls tools: a researcher, a verifier or the solo agent."""

import json
from dataclasses import replace
from typing import Any

from open_deep_research.agents.calls import Call, parse_arguments, schema_of
from open_deep_research.agents.context import Context
from open_deep_research.agents.environment import Environment, Step, user, without_calls
from open_deep_research.agents.prompts import prompt
from open_deep_research.agents.toolbox import Toolbox
from open_deep_research.citations.segments import has_labels
from open_deep_research.core.effort import preset_for
from open_deep_research.core.outcome import Outcome, Stop
from open_deep_research.core.text import clip
from open_deep_research.models.base import Reply, ToolCall
from open_deep_research.models.schemas import choice

_REMINDER = "Call a tool, or call final_answer if you are done."
_SEARCHED_FOR_YOU = "Not taken: you have consulted no source. Here is a search for your task. Work from sources."


class ToolEnvironment(Environment):
    def __init__(
        self, context: Context, toolbox: Toolbox, *, leads: bool = False, choices: tuple[str, ...] = ()
    ) -> None:
        super().__init__(context, leads=leads)
        self.kept_characters = preset_for(context.settings).kept_characters
        self._toolbox = toolbox
        self._choices = choices
        self._schemas = [_with_verdict(schema_of(tool), choices) for tool in toolbox.tools.values()]
        self._call_ids: set[str] = set()

    def system_prompt(self) -> str:
        context = self.context
        web, docs = context.settings.uses_web, bool(context.settings.docs)
        return prompt("researcher", today=context.today, reach=context.reach, web=web, docs=docs)

    def step(self, reply: Reply) -> Step:
        calls = self._parse(reply)
        if not calls:
            if self._prose_is_answer(reply):
                return self._finish(reply, [])
            return self._remind(reply, _REMINDER)
        if all(call.name == "final_answer" for call in calls) and str(self._outcome(reply, calls)):
            return self._finish(reply, calls)
        self.context.span.repairs += sum(map(self._is_mended, reply.tool_calls, calls))
        results = self._toolbox.execute(calls, self.task)
        self.has_consulted |= self._toolbox.has_looked
        if any(call.name in self._toolbox.tools for call in calls):
            self._note_action()
        else:
            self.lapses += 1
        results = self._without_repeats([[call.name, call.arguments] for call in calls], results)
        written = tuple(
            replace(original, id=call.id, arguments=json.dumps(call.arguments, ensure_ascii=False))
            for original, call in zip(reply.tool_calls, calls, strict=True)
        )
        self.conversation.add(
            replace(reply, tool_calls=written).as_message(),
            [{"role": "tool", "tool_call_id": c.id, "content": text} for c, text in zip(calls, results, strict=True)],
            f"{clip(reply.text, 800)} → {'; '.join(map(str, calls))}".lstrip(),
        )
        return Step(tuple(calls), observation="\n".join(results))

    def prepare_to_stop(self, stop: Stop) -> bool:
        if self._call_ids:
            self.conversation.add_message(
                user(f"You must stop now: {stop}. Call final_answer with what you have found, and what is missing.")
            )
        return bool(self._call_ids)

    def last_report(self, reply: Reply) -> Outcome:
        calls = self._parse(reply)
        finals = [call for call in calls if call.name == "final_answer"]
        return self._outcome(reply, finals) if finals or not calls else Outcome()

    def transcript(self) -> list[str]:
        # Its results are whole pages, so the writer gets their best passages.
        return [self.context.background, self.context.known, self.notes(12_000)]

    def _opening(self) -> str:
        if self.leads or not self.context.attachments:
            return super()._opening()
        return f"{self.task}\n\nFiles at hand: {', '.join(self.context.attachments)}"

    def _tool_schemas(self) -> list[dict[str, Any]]:
        return self._schemas

    def _finish(self, reply: Reply, finals: list[Call]) -> Step:
        outcome, executor = self._outcome(reply, finals), self._toolbox.executor
        is_grounded = self.context.evidence.cited_in(outcome.report) and not executor
        if not self.needs_sources or is_grounded or (executor and executor.has_computed(self.task, outcome.report)):
            return Step(tuple(finals), outcome=outcome)
        self.lapses += 1
        self.context.span.repairs += 1
        self.has_consulted = True
        self.context.span.inform("The model answered without consulting a source, so the run searches for it")
        search = Call("", "web_search", {"query": self.query})
        [found] = self._toolbox.execute([search], self.task)
        self.conversation.add(
            without_calls(reply, outcome.report), [user(f"{_SEARCHED_FOR_YOU}\n{found}")], str(search)
        )
        return Step((search,), observation=found)

    def _outcome(self, reply: Reply, finals: list[Call]) -> Outcome:
        if not self._choices:
            return _outcome_of(reply, finals)
        verdicts = [str(call.arguments.get("verdict") or "") for call in finals]
        rest = [replace(call, arguments=call.arguments | {"verdict": None}) for call in finals]
        # The verdict or its reason may be in the message alone.
        report = f"{reply.text}\n{_outcome_of(replace(reply, text=''), rest).report}"
        return Outcome(report=report.strip(), answer="\n".join(verdicts).strip())

    def _is_mended(self, written: ToolCall, call: Call) -> bool:
        """Return whether the arguments were not JSON, or not under the tool's own names."""
        tool = self._toolbox.tools.get(call.name)
        try:
            is_json = json.loads(written.arguments.strip() or "{}") == call.arguments
        except (ValueError, RecursionError):
            return True
        return not is_json or (tool is not None and not set(call.arguments) <= set(tool.inputs))

    def _parse(self, reply: Reply) -> list[Call]:
        calls = []
        for call in reply.tool_calls:
            # Providers reject a history in which an id comes twice, and some want nine letters and digits.
            call_id = call.id if call.id and call.id not in self._call_ids else f"call{len(self._call_ids):05}"
            self._call_ids.add(call_id)
            calls.append(Call(call_id, call.name, parse_arguments(call.arguments, self._toolbox.tools.get(call.name))))
        return calls


def _with_verdict(schema: dict[str, Any], choices: tuple[str, ...]) -> dict[str, Any]:
    """Give `final_answer` an argument that takes only the choices, if there are any."""
    if choices and schema["function"]["name"] == "final_answer":
        parameters = schema["function"]["parameters"]
        parameters["properties"]["verdict"] = choice(choices)
        parameters["required"].append("verdict")
    return schema


def _outcome_of(reply: Reply, finals: list[Call]) -> Outcome:
    values = (value for call in finals for value in call.arguments.values() if value is not None)
    answer = "\n".join(v if isinstance(v, str) else json.dumps(v, ensure_ascii=False) for v in values).strip()
    # Some models explain in the message, with their labels, and give the tool only the bare answer.
    if not answer or (has_labels(reply.text) and not has_labels(answer)):
        return Outcome(report=f"{reply.text}\n{answer}".strip(), answer=answer)
    return Outcome(report=answer)
