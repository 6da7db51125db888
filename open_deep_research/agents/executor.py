"""The sandbox as a smolagents executor."""

import json
import re
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import Any

from smolagents.local_python_executor import CodeOutput, PythonExecutor

from open_deep_research.agents.computation import Computations
from open_deep_research.agents.context import Context
from open_deep_research.agents.provenance import COMPUTED_TITLE, Handed, Provenance, Worked
from open_deep_research.citations.segments import has_labels
from open_deep_research.core.errors import BudgetExceededError, ResearchError, SetupError
from open_deep_research.core.events import Observed
from open_deep_research.core.evidence import Document, Passage, Source
from open_deep_research.core.secrets import redact
from open_deep_research.core.text import clip, digest
from open_deep_research.sandbox.base import CodeLimits, Execution
from open_deep_research.sandbox.choose import open_sandbox

_NUMBER = re.compile(r"(?<![\w.])\d+(?:[.,]\d+)*")
_LONGEST_RELEASED_OUTPUT = 2000
_UNTRACED = "(This result cannot be cited. These inputs are in no source and not in the question: {}. Look them up.)"


class SandboxExecutor(PythonExecutor):
    def __init__(self, context: Context) -> None:
        settings = context.settings
        limits = CodeLimits(seconds=settings.code_seconds, memory_mb=settings.code_memory_mb)
        self.sandbox = open_sandbox(settings.sandbox, context.work_folder, limits)
        self._given: set[str] = set()
        self._context, self._views = context, context.views
        self._span = context.span
        self._functions: dict[str, Callable[..., Any]] = {}
        self._variables: dict[str, Any] = {}
        self._computations = Computations()
        self.provenance = Provenance(context)
        self._handed: list[Handed] = []
        self._source_read: Source | None = None
        self.has_looked = False
        """Whether the code has had something from outside: a function's result, or a program's variables."""

    @property
    def function_names(self) -> set[str]:
        return {*self._functions, "final_answer"}

    def has_computed(self, question: str, answer: str) -> bool:
        """Return whether the code so far worked the answer out from the question alone."""
        return self._computations.explain(question, answer)

    def send_tools(self, tools: dict[str, Callable[..., Any]]) -> None:
        self._functions = {name: function for name, function in tools.items() if name != "final_answer"}

    def send_variables(self, variables: dict[str, Any]) -> None:
        self._variables = dict(variables)
        self.has_looked |= bool(variables)

    def add_variables(self, variables: dict[str, Any]) -> None:
        self._variables |= variables

    def note_read(self, source: Source) -> None:
        """Note that the function which is being called returns the whole of a source."""
        self._source_read = source

    def __call__(self, code_action: str) -> CodeOutput:
        execution = self.execute(code_action)
        if execution.error:
            raise ResearchError(execution.error)
        return CodeOutput(execution.value, execution.output, execution.is_final)

    def start(self) -> None:
        self.sandbox.warm_up()
        self._span.inform(f"Code runs in the sandbox: {self.sandbox.name}")
        if self.sandbox.name == "none":
            self._span.warn("The model's code ran unconfined (--sandbox none).")

    def execute(self, code: str) -> Execution:
        """Run the code. On resume it runs again for its variables and files, but the logged output is returned."""
        key, self._handed = self._span.key("code", None), []
        record = self._span.recall("code", key)
        step = self._again(code, record) if isinstance(record, Observed) else self._run(code)
        if step is not getattr(record, "value", None):
            self._span.emit(Observed(key=key, kind="code", value=step))
        _raise_limit(step)
        execution = Execution(**step["execution"])
        self._computations.add(code, "" if execution.error else execution.result_text)
        if not self._context.is_legacy:
            self.provenance.add_step(code, execution, self._handed, self.function_names)
        return execution

    def label_for(self, code: str, execution: Execution) -> str:
        """Return a line that lets the model cite what its code worked out, or tells it why it cannot."""
        worked = self.result_of(code, execution)
        if worked.untraced:
            return _UNTRACED.format(clip(", ".join(worked.untraced), 200))
        labels = [self._views.label(passage) for passage in worked.passages]
        if len(labels) > 1:
            labels = [f"{label} from “{clip(p.text, 40)}”" for label, p in zip(labels, worked.passages, strict=True)]
        return f"(To cite this result: {', '.join(labels)})" if labels else ""

    def result_of(self, code: str, execution: Execution) -> Worked:
        """Return what the output of the latest step is good for."""
        return (
            self._released_result(code, execution) if self._context.is_legacy else self.provenance.result_of(execution)
        )

    def _released_result(self, code: str, execution: Execution) -> Worked:
        """Follow the first release, whose recorded replies cite these labels: any short output with a new figure."""
        self._given.update(_NUMBER.findall(code))
        text = execution.result_text
        numbers = set(_NUMBER.findall(text))
        if execution.error or has_labels(text) or len(text) > _LONGEST_RELEASED_OUTPUT or numbers <= self._given:
            return Worked()
        document = Document(f"{text}\n\n```python\n{code}\n```", COMPUTED_TITLE)
        return Worked([Passage(Source(f"code:{digest(code)[:6]}", document, self._context.today), 0, len(text))])

    def _again(self, code: str, record: Observed) -> dict[str, Any]:
        recorded: dict[str, Any] = record.value
        if recorded["limit"] or recorded["execution"]["killed"]:
            # It left no variables, so only its calls matter.
            self.sandbox.close()
            self._repeat(recorded["calls"])
            return recorded
        step = self._run(code)
        _raise_limit(step)
        if redact(json.dumps(step["calls"])) == json.dumps(recorded["calls"]):
            return recorded
        if not self._span.log.journal.live:
            self._span.warn("The code took another way this time. The replay follows the record.")
            return recorded
        self._span.warn("The code took another way this time, so the run went on afresh from that step.")
        self._span.diverge(record.seq)
        return step

    def _repeat(self, calls: list[Any]) -> None:
        for name, args, kwargs in calls:
            try:
                self._functions[name](*args, **kwargs)
            except SetupError:
                raise
            except (ResearchError, TypeError):
                continue

    def _run(self, code: str) -> dict[str, Any]:
        calls: list[Any] = []

        def call(name: str, /, *args: Any, **kwargs: Any) -> Any:
            calls.append([name, list(args), kwargs])
            self._source_read = None
            value = self._functions[name](*args, **kwargs)
            self._handed.append(self._as_handed(name, [*args, *kwargs.values()], value))
            # Searching what has been read finds nothing until something has been.
            self.has_looked |= name != "search_sources"
            if name.startswith("search_agent"):
                self._given.update(_NUMBER.findall(str(value)))
            return value

        functions = {name: partial(call, name) for name in self._functions}
        variables, self._variables = self._variables, {}
        try:
            execution = self.sandbox.run(code, functions, variables=variables, check=self._span.budget.check)
        except BudgetExceededError as limit:
            return {"execution": None, "calls": calls, "limit": str(limit), "limit_kind": limit.limit}
        return {"execution": asdict(execution), "calls": calls, "limit": None}

    def _as_handed(self, function: str, arguments: list[Any], value: Any) -> Handed:
        key = arguments[0] if arguments and isinstance(arguments[0], str) else ""
        if self._source_read:
            return Handed(function, key, whole=self._source_read)
        text = "\n".join(map(str, value)) if isinstance(value, list) else str(value)
        return Handed(function, key, passages=tuple(self._context.evidence.cited_in(text)), text=text)

    def cleanup(self) -> None:
        self.sandbox.close()


def _raise_limit(step: dict[str, Any]) -> None:
    if step["limit"]:
        raise BudgetExceededError(step["limit"], step.get("limit_kind"))
