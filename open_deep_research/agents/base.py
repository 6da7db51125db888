"""Drives an environment with a model, inside smolagents' loop and within the budget."""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from smolagents import ActionStep, AgentLogger, LogLevel, MultiStepAgent, TokenUsage
from smolagents.agents import EMPTY_PROMPT_TEMPLATES, ActionOutput
from smolagents.memory import ToolCall as MemoryToolCall

from open_deep_research.agents.context import Context
from open_deep_research.agents.environment import Environment, Step
from open_deep_research.agents.remarks import told
from open_deep_research.core.errors import BudgetExceededError, ModelError
from open_deep_research.core.outcome import Outcome, Stop
from open_deep_research.core.settings import Role
from open_deep_research.core.text import count
from open_deep_research.models.base import Reply
from open_deep_research.models.metered import Model
from open_deep_research.models.smol import ModelView

_LAPSES_BEFORE_GUIDING = 2


class BaseAgent(MultiStepAgent):
    """The environment's conversation is the one history. smolagents' memory only mirrors it, for callbacks."""

    role: Role
    reports_at_limit = False
    """Whether it keeps one call in reserve for a report. Otherwise the writer answers from its transcript."""
    reads_remarks = True

    def __init__(self, context: Context, system_template: str = "", **options: Any) -> None:
        self.context = context
        self.outcome = Outcome()
        """How the last run ended."""
        self.environment: Environment
        self._steps_allowed = 0
        templates = EMPTY_PROMPT_TEMPLATES | {"system_prompt": system_template}
        model = ModelView(lambda: self._model)
        super().__init__(model=model, prompt_templates=templates, logger=AgentLogger(LogLevel.OFF), **options)

    def execute(self, task: str, max_steps: int | None = None) -> Outcome:
        """Run the agent and record how it ended. A model that fails is an outcome too, with the notes so far."""
        span = self.context.span
        try:
            self.run(task, max_steps=max_steps)
        except ModelError as error:
            span.note_early_stop(error)
            self.outcome = Outcome(report=self.environment.notes(), stop=Stop(kind="model error", message=str(error)))
        span.outcome = self.outcome
        return self.outcome

    @property
    def _model(self) -> Model:
        return self.context.model(self.role)

    def _new_environment(self, *, guided: bool) -> Environment:
        raise NotImplementedError

    def _final_output(self, step: Step) -> Any:
        """Return what `run` gives. It is text, because smolagents imports torch to look at any other kind."""
        return self.outcome.report

    @property
    def _continues(self) -> bool:
        """Whether `run` was called with `reset=False` after a run that reached its end."""
        return len(self.memory.steps) > 1 and bool(getattr(self.memory.steps[-2], "is_final_answer", False))

    def _run_stream(self, task: str, max_steps: int, images: Any = None) -> Iterator[Any]:
        self.outcome, self._steps_allowed = Outcome(), max_steps
        if self._continues:
            self.environment.follow_up(task)
        else:
            self._start(task, guided=self._model.is_guided())
        yield from super()._run_stream(task, max_steps, images)

    def _start(self, task: str, *, guided: bool) -> None:
        self.environment = self._new_environment(guided=guided)
        self.environment.reset(task)

    def _step_stream(self, memory_step: ActionStep) -> Iterator[ActionOutput]:
        before = self.context.span.budget.usage
        step = self._take_step(memory_step)
        after = self.context.span.budget.usage
        memory_step.token_usage = TokenUsage(
            after.input_tokens - before.input_tokens, after.output_tokens - before.output_tokens
        )
        memory_step.observations, memory_step.code_action = step.observation, step.code
        calls = [MemoryToolCall(call.name, call.arguments, call.id) for call in step.calls]
        if step.code:
            calls = [MemoryToolCall("python_interpreter", step.code, f"call_{memory_step.step_number}")]
        memory_step.tool_calls = calls or None
        if step.outcome:
            self.outcome = step.outcome
            memory_step.action_output = self._final_output(step)
        yield ActionOutput(memory_step.action_output, is_final_answer=step.outcome is not None)

    def _take_step(self, memory_step: ActionStep) -> Step:
        if self.environment.is_looping:
            return self._stop(Stop(kind="repetition", message="it kept repeating itself"))
        is_stuck = self.environment.lapses >= _LAPSES_BEFORE_GUIDING and not self.environment.is_guided
        if is_stuck and self._model.start_guiding():
            self._start(self.environment.task, guided=True)
        try:
            budget_line = self._budget_line()
            if not self.environment.is_guided:
                self.environment.conversation.remark(budget_line)
            if self.reads_remarks:
                self.environment.conversation.instruct(told(self.context.span.read_remarks()))
            reply = self._ask()
            memory_step.model_output = reply.text
            return self.environment.step(reply)
        except BudgetExceededError as limit:
            self.context.span.note_early_stop(limit)
            return self._stop(Stop.at_limit(limit))

    def _handle_max_steps_reached(self, task: str) -> Any:
        limit = BudgetExceededError.reached("step")
        self.context.span.record_step_limit(limit)
        return self._final_output(self._stop(Stop.at_limit(limit)))

    def _stop(self, stop: Stop) -> Step:
        self.context.span.inform(f"Stopping early: {stop}")
        outcome = self.environment.outcome_so_far()
        if self.environment.prepare_to_stop(stop) and self.reports_at_limit:
            with suppress(BudgetExceededError, ModelError):
                outcome = self.environment.last_report(self._ask())
            outcome.report = outcome.report or self.environment.notes()
        self.outcome = outcome.model_copy(update={"stop": stop})
        return Step(outcome=self.outcome)

    def _budget_line(self) -> str:
        """Return the line that tells the model what is left, or raise if that is too little to go on."""
        budget, model = self.context.span.budget, self._model

        def look() -> str:
            budget.check()
            calls = 2 if self.reports_at_limit else 1
            if limit := model.limit_in_reach(self.environment.request(model.room()), calls):
                raise BudgetExceededError.reached(limit)
            left = budget.left()
            parts = [count(int(min(self._steps_allowed - self.step_number + 1, left.steps)), "step")]
            shapes = ((left.tokens, "{:,.0f} tokens"), (left.cost, "${:.2f}"), (left.seconds, "{:.0f} s"))
            parts += [shape.format(amount) for amount, shape in shapes if math.isfinite(amount)]
            return f"[Left: {', '.join(parts)}]"

        return self.context.span.observe("budget", None, look)

    def _ask(self) -> Reply:
        model, purpose = self._model, "guided" if self.environment.is_guided else ""
        return model.until_it_fits(lambda: model.ask(self.environment.request(model.room()), purpose))
