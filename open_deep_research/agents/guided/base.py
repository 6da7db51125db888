"""What the guided manager and researcher share: one action a turn, as JSON that can name only what exists."""

import json
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, Field

from open_deep_research.agents.calls import Call, call_users_tool, checked_arguments, schema_of, signature_of
from open_deep_research.agents.context import Context
from open_deep_research.agents.environment import Environment, Step, assistant, user
from open_deep_research.agents.executor import SandboxExecutor
from open_deep_research.agents.guided.facts import Fact, cited_facts, needed_facts
from open_deep_research.agents.guided.python import Calculator
from open_deep_research.agents.prompts import prompt
from open_deep_research.agents.tables import records_around
from open_deep_research.agents.toolbox import as_evidence
from open_deep_research.citations.numbering import as_labels
from open_deep_research.core.errors import BudgetExceededError, ResearchError, SetupError
from open_deep_research.core.evidence import Passage
from open_deep_research.core.outcome import Outcome
from open_deep_research.models.base import Reply, Request
from open_deep_research.models.schemas import Schema, choice, one_of, record, text
from open_deep_research.models.structured_output import parse_as
from open_deep_research.retrieval.figures import figures_in

_REMINDER = "Reply with one JSON object, in the form that you were shown."
_LONGEST_TOOL_VIEW = 3000
_MOST_USES = 3
_MOST_CODE_RUNS = 4


@dataclass(frozen=True)
class GuidedTool:
    """An action with one argument. `run` returns what the model is shown."""

    argument: Schema
    run: Callable[[Any], str]


class _Decision(BaseModel):
    facts: list[Fact] = []
    next: dict[str, Any] = Field(min_length=1)


class _Triage(BaseModel):
    needs: str


class GuidedEnvironment(Environment):
    """The host makes the first search. A question with figures may be a pure calculation, so there it asks first."""

    is_guided = True

    def __init__(self, context: Context, executor: SandboxExecutor | None, choices: tuple[str, ...] = ()) -> None:
        super().__init__(context, leads=executor is not None)
        self._calculator = Calculator(context, executor) if executor else None
        self._choices = choices
        self._passages: list[Passage] = []
        """Those that this agent has been shown."""
        self._facts: list[str] = []
        self._used: list[str] = []
        self._answer = ""
        self._is_triaging = self._must_compute = self._has_demanded_python = self._must_finish = False

    @abstractmethod
    def _first_search(self) -> str: ...

    @abstractmethod
    def _own_tools(self) -> dict[str, GuidedTool]: ...

    def system_prompt(self) -> str:
        """Return the prompt that all guided roles share, so that a local server always has it in its cache."""
        return prompt("guided/system", today=self.context.today)

    def reset(self, task: str) -> Request:
        self._passages, self._facts, self._used = [], [], []
        self._must_compute = self._has_demanded_python = self._must_finish = False
        if self._calculator:
            self._calculator.results.clear()
        super().reset(task)
        self._note_shown("\n".join([*self.briefing, task]))
        # A question that states no figure has nothing to calculate with.
        self._is_triaging = self.leads and self.needs_sources and bool(figures_in(task))
        if self._is_triaging:
            self.conversation.remark(prompt("guided/triage", question=self.query))
        else:
            found = self._first_search() if self.needs_sources or not self.leads or self._has_long_file() else ""
            self.conversation.remark(self._present(found))
        return self.request()

    def step(self, reply: Reply) -> Step:
        if self._is_triaging:
            return self._triage(reply)
        decision = parse_as(_Decision, reply.text)
        if decision is None:
            if self._prose_is_answer(reply):
                return self._finish(reply, reply.text)
            return self._remind(reply, _REMINDER)
        facts = cited_facts(self.context.span, decision.facts, self._passages, self.query)
        self._facts += [fact for fact in facts if fact not in self._facts]
        name, argument = next(iter(decision.next.items()))
        if name == "final_answer":
            return self._finish(reply, str(argument))
        tools = self._tools()
        if name not in tools:
            return self._remind(reply, f"You can use only {', '.join([*tools, 'final_answer'])}.")
        self._note_action()
        self._used.append(name)
        self._must_compute = False
        [result] = self._without_repeats([[name, argument]], [self._run(tools[name], argument)])
        self._must_finish = self._repeated_turns > 0
        if name == "run_python":
            return self._go_on(reply, result, Step(code=str(argument), observation=result))
        return self._go_on(reply, result, Step((Call("", name, {"argument": argument}),), observation=result))

    def follow_up(self, task: str) -> None:
        """Start afresh, since a small model would answer from the old passages. Only the last exchange is kept."""
        self.reset(f"{task}\n\nThis follows the question: {self.query}\nIts answer was: {self._answer}")

    def transcript(self) -> list[str]:
        return self.briefing

    def outcome_so_far(self) -> Outcome:
        return self._outcome("")

    def _has_long_file(self) -> bool:
        """Return whether the briefing shows only the start of an attachment."""
        ends = {passage.source: passage.end for passage in self._passages}
        return bool(self.context.attachments) and any(source.text[end:].strip() for source, end in ends.items())

    def _triage(self, reply: Reply) -> Step:
        triage, self._is_triaging = parse_as(_Triage, reply.text), False
        self._must_compute = triage is not None and triage.needs == "calculation"
        found = "" if self._must_compute else self._first_search()
        return self._go_on(reply, found, Step(observation=found))

    def _finish(self, reply: Reply, answer: str) -> Step:
        calculator = self._calculator
        if self.needs_sources and not (calculator and calculator.has_computed(self.task, answer)):
            self.context.span.repairs += 1
            found = self._first_search()
            return self._go_on(reply, found, Step(observation=found))
        if self._demands_python(answer):
            return self._go_on(reply, "", Step())
        self.conversation.add(assistant(reply.text), [], "")
        self._answer, outcome = answer, self._outcome(answer)
        return Step((Call("", "final_answer", {"answer": answer}),), outcome=outcome, value=answer)

    def _outcome(self, answer: str) -> Outcome:
        if self._calculator and self._calculator.results:
            lines = [*self._facts, *self._calculator.results]
        elif self.leads and answer:
            lines = needed_facts(self._facts, self.task, answer)
        else:
            lines = list(self._facts)
        if not self.leads and self._has_number_from_nowhere(answer):
            # Its manager will have to work that number out, and can load only the tables that are cited.
            tables = [passage for passage in self._passages if records_around(passage)][:1]
            if tables and tables[0] not in self.context.evidence.cited_in("\n".join(lines)):
                lines.append(f"The figures are in a table {as_labels(tables)}.")
        return Outcome(report="\n".join(lines), answer=answer)

    def _demands_python(self, answer: str) -> bool:
        """Make Python the only next step if the answer was worked out in a model's head. This is done once."""
        if self._calculator is None or self._must_finish or self._has_demanded_python or "run_python" in self._used:
            return False
        self._must_compute = self._has_demanded_python = self._has_number_from_nowhere(answer)
        return self._must_compute

    def _has_number_from_nowhere(self, answer: str) -> bool:
        known = "\n".join([self.task, *(passage.in_context for passage in self._passages)])
        return bool(figures_in(answer) - figures_in(known))

    def _go_on(self, reply: Reply, result: str, step: Step) -> Step:
        self.conversation.add(assistant(reply.text), [user(self._present(result))], "\n".join(self._facts[-4:]))
        return step

    def _present(self, result: str) -> str:
        """Return a result with what the model must do next. A small model attends best to what it read last."""
        self._note_shown(result)
        tables = self._calculator.load_tables(self._passages) if self._calculator else ""
        tools = [f"{signature_of(tool)}: {tool.description}" for tool in self.context.tools if not self._used]
        ask = prompt(
            "guided/next",
            tools=tools,
            has_files=self._has_files,
            question=self.query,
            must_compute=self._must_compute,
            choices=self._choices,
        )
        return "\n\n".join(filter(None, [result, tables, ask]))

    @property
    def _has_files(self) -> bool:
        """Whether it may list and open the files of a collection."""
        return False

    def _note_shown(self, shown: str) -> None:
        self._passages = list(dict.fromkeys([*self._passages, *self.context.evidence.cited_in(shown)]))

    def _tools(self) -> dict[str, GuidedTool]:
        """Return those that may be used now. Each runs out, so that a small model cannot go round in circles."""
        tools = self._own_tools() | {tool.name: self._users_tool(tool) for tool in self.context.tools}
        tools = {name: tool for name, tool in tools.items() if self._used.count(name) < _MOST_USES}
        if self._calculator and self._used.count("run_python") < _MOST_CODE_RUNS:
            tools["run_python"] = GuidedTool(text(1200), self._calculator.run)
        return {} if self._must_finish else tools

    def _users_tool(self, tool: Any) -> GuidedTool:
        def run(arguments: Any) -> str:
            call = Call("", tool.name, checked_arguments(tool, arguments if isinstance(arguments, dict) else {}))
            with self.context.span.calling(call.name, call.arguments):
                value = call_users_tool(self.context, tool, call.arguments)
            self.has_consulted = True
            return as_evidence(self.context, call, value, self.task, _LONGEST_TOOL_VIEW)

        return GuidedTool(schema_of(tool)["function"]["parameters"], run)

    def _run(self, tool: GuidedTool, argument: Any) -> str:
        if tool.argument["type"] == "string" and not isinstance(argument, str):
            argument = json.dumps(argument, ensure_ascii=False)
        try:
            return tool.run(argument)
        except (SetupError, BudgetExceededError):
            raise
        except ResearchError as error:
            return f"Error: {error}"

    def _reply_schema(self) -> Schema:
        if self._is_triaging:
            return record(needs=choice(["facts", "calculation"]))
        actions = {name: tool.argument for name, tool in self._tools().items()}
        if self._must_compute:
            return record(next=record(run_python=actions["run_python"]))
        actions["final_answer"] = choice(self._choices) if self._choices else text(300)
        return record(**self._leading_fields(), next=one_of(actions))

    def _leading_fields(self) -> dict[str, Schema]:
        return {}

    def _opening(self) -> str:
        # The question itself follows the passages. Only what the task says besides comes before them.
        return "\n\n".join([*self.briefing, self.task if self.task.strip() != self.query else ""]).strip()
