"""The manager by itself, for programs that are built on smolagents."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from open_deep_research.agents.context import Context
from open_deep_research.agents.environment import Step
from open_deep_research.agents.invented import without_invented_labels, without_inventions, without_labels
from open_deep_research.agents.manager import Manager
from open_deep_research.browser.opener import Opener
from open_deep_research.browser.searcher import Searcher
from open_deep_research.citations.numbering import numbered
from open_deep_research.core.errors import ResearchError, SetupError
from open_deep_research.core.result import Result
from open_deep_research.core.settings import Settings, load_settings
from open_deep_research.models.registry import ModelRegistry
from open_deep_research.models.smol import ModelView
from open_deep_research.research.ask import as_tools, refuse_compact_model, registry_for
from open_deep_research.research.run import Run, check_request
from open_deep_research.research.strategies.standard import conclude, manager_context
from open_deep_research.runs.log import Listener
from open_deep_research.runs.span import Span
from open_deep_research.verification.screening import screened


class StandaloneManager(Manager):
    """Each `run` is a run of its own, with its folder and limits. `result` holds the last one's citations and usage."""

    result: Result | None = None
    _run: Run | None = None

    def __init__(self, registry: ModelRegistry, tools: Sequence[Any], on_event: Listener | None) -> None:
        self._on_event = on_event
        settings, opener = registry.settings, Opener(registry.settings)
        # Until it is run it belongs to no run, and its work folder is never used.
        super().__init__(Context(settings, Span(), registry, opener, Searcher(opener), Path(), "", tools=tools))

    @property
    def model(self) -> Any:
        return self._given_model

    @model.setter
    def model(self, model: Any) -> None:
        self._given_model = model
        if not isinstance(model, ModelView):
            self.context.registry.assign(self.role, model)

    def _run_stream(self, task: str, max_steps: int, images: Any = None) -> Iterator[Any]:
        check_request(task, self.context.settings)
        if images:
            raise SetupError("Attach pictures with create_agent(files=[...])")
        starts = self._run is None or not self._continues
        if self._run is None or starts:
            self._run = Run.start("agent", task, self.context.registry, self._on_event, self.context.tools)
        run, self.result = self._run, None
        try:
            if starts:
                self.move_to(manager_context(run.prepare(), task))
                self.python_executor.send_variables(self.state)
            with self.context.span:
                yield from super()._run_stream(task, max_steps, images)
                self.context.span.outcome = self.outcome
        except BaseException as error:
            self._run = None
            run.context.span.budget.cancel()
            if isinstance(error, ResearchError):
                self.result = run.fail(error)
            raise
        else:
            self.result = run.finish(self.result or Result(status="unanswered"))
        finally:
            run.close()

    def _final_output(self, step: Step) -> Any:
        assert self._run is not None
        if self.outcome.stop:
            self.result = conclude(self._run.context, self.task, self.transcript, self.outcome)
            return self.result.answer or self.result.explanation
        evidence = self.context.evidence
        text = without_invented_labels(self.context, str(self.outcome))
        cleaned = without_inventions(self.context, text, self.task, self.outcome.answer)
        cleaned = screened(self._run.context, self.task, without_labels(evidence, self.outcome.answer), cleaned)
        explanation, citations, _ = numbered(evidence, cleaned)
        answer = without_labels(evidence, self.outcome.answer or text)
        self.result = Result(status="answered", answer=answer, explanation=explanation, citations=citations)
        return answer if isinstance(step.value, str) else step.value


def create_agent(
    model_id: str | None = None,
    *,
    model: Any = None,
    tools: Sequence[Any] = (),
    on_event: Listener | None = None,
    settings: Settings | None = None,
    **options: Any,
) -> StandaloneManager:
    """Return the manager, a smolagents `CodeAgent` with its team.

    Args:
        model_id: Any model id that `ask` takes, but not the embedded one.
        model: Any smolagents model, for each role that names none of its own.
        tools: smolagents tools, or functions with type hints and an `Args:` docstring.
        on_event: Is called with each event of the run.
        settings: Settings to use in place of the environment's.
        **options: Any fields of `Settings`. They override `settings`.

    Raises:
        SetupError: A setting or key is wrong.
    """
    chosen = load_settings(settings, model_id=model_id, **options)
    if chosen.effort in (None, "quick"):
        chosen = chosen.changed(effort="standard")
    registry = registry_for(chosen, model)
    refuse_compact_model(registry, "manager", "lead a team")
    return StandaloneManager(registry, as_tools(tools), on_event)
