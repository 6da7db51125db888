"""What the manager and the researchers share: a step that is metered, fits the window and notices loops."""

import json
import math
from collections import Counter
from collections.abc import Iterator
from typing import Any

from smolagents import ActionStep, AgentLogger, ChatMessage, LogLevel, MessageRole, MultiStepAgent, TokenUsage
from smolagents import Model as SmolagentsModel
from smolagents.agents import EMPTY_PROMPT_TEMPLATES, ActionOutput

from open_deep_research.agents.context import Context
from open_deep_research.agents.conversation import Conversation
from open_deep_research.core.errors import BudgetExceededError
from open_deep_research.core.settings import Role
from open_deep_research.core.text import count, digest
from open_deep_research.models.base import Message, Reply, Request, size_of
from open_deep_research.models.metered import Model
from open_deep_research.models.smol import text_of

_REPEATED_TURNS = 3
_REPEAT = "You have done exactly this before, with the same result. Do something else, or give your final answer."


class _ModelView(SmolagentsModel):
    """`agent.model`, for programs that call it themselves."""

    def __init__(self, model: Model) -> None:
        super().__init__(model_id=model.model_id)
        self._model = model

    def generate(self, messages: list[Any], *args: Any, **kwargs: Any) -> ChatMessage:
        roles = (message["role"] if isinstance(message, dict) else message.role for message in messages)
        plain = [
            {"role": {"system": "system", "assistant": "assistant"}.get(role, "user"), "content": text_of(message)}
            for role, message in zip(roles, messages, strict=True)
        ]
        return ChatMessage(role=MessageRole.ASSISTANT, content=self._model.write(plain, "program"))


class Member(MultiStepAgent):
    """smolagents runs the loop, its memory and its callbacks. The step is ours, since the stock one loses work."""

    role: Role
    keep: int | None = None
    """How many characters of old results stay whole. None keeps all that fit the window."""
    calls_in_reserve = 1
    """It stops when the budget holds fewer calls of the present size than this."""
    stopped_by: str | None = None
    """Why the last run ended early, if it did."""

    def __init__(self, context: Context, **options: Any) -> None:
        self._join(context)
        templates = dict(EMPTY_PROMPT_TEMPLATES)
        logger = AgentLogger(LogLevel.OFF)
        super().__init__(model=_ModelView(self._model), prompt_templates=templates, logger=logger, **options)

    def _join(self, context: Context) -> None:
        self.context = context
        self._model = context.model(self.role)

    def _schemas(self) -> list[dict[str, Any]]:
        return []

    def _act(self, reply: Reply, step: ActionStep) -> ActionOutput:
        """Carries out a reply, and adds it and its results to the conversation."""
        raise NotImplementedError

    def _wrap_up(self) -> Any:
        """The best answer at a limit."""
        raise NotImplementedError

    def _answer(self, value: Any) -> Any:
        # Text, because smolagents imports torch to look at any other kind of answer.
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)

    def _opening(self, task: str) -> str:
        return task

    @property
    def _goes_on(self) -> bool:
        """Whether `run` was called with `reset=False` after a run that reached its end."""
        return len(self.memory.steps) > 1 and bool(getattr(self.memory.steps[-2], "is_final_answer", False))

    def _run_stream(self, task: str, max_steps: int, images: Any = None) -> Iterator[Any]:
        self.stopped_by, self._steps_allowed = None, max_steps
        self._seen: Counter[str] = Counter()
        self._repeated_turns = self._turns_without_action = 0
        self._schemas_sent = self._schemas()
        if self._goes_on:
            said = {"role": "assistant", "content": str(self.memory.steps[-2].model_output or "Done.")}
            self._conversation.add(said, [{"role": "user", "content": f"Next task: {task}"}], f"Next task: {task}")
        else:
            opening = self._opening(task)
            self._conversation: Conversation = Conversation(
                self.system_prompt, opening, self.context.evidence, self.keep
            )
        yield from super()._run_stream(task, max_steps, images)

    def _step_stream(self, memory_step: ActionStep) -> Iterator[ActionOutput]:
        before = self.context.span.budget.usage
        try:
            if self._repeated_turns >= _REPEATED_TURNS:
                raise BudgetExceededError("it kept repeating itself")
            self._conversation.remark(self._take_stock())
            reply = self._ask()
            memory_step.model_output = reply.text
            output = self._act(reply, memory_step)
        except BudgetExceededError as limit:
            if self._repeated_turns < _REPEATED_TURNS:
                self.context.span.note_setback(limit)
            output = ActionOutput(self._stop(str(limit)), is_final_answer=True)
        after = self.context.span.budget.usage
        memory_step.action_output = output.output
        memory_step.token_usage = TokenUsage(
            after.input_tokens - before.input_tokens, after.output_tokens - before.output_tokens
        )
        yield output

    def _handle_max_steps_reached(self, task: str) -> Any:
        return self._stop("the step limit was reached")

    def _stop(self, reason: str) -> Any:
        self.stopped_by = reason
        self.context.span.inform(f"Stopping early: {reason}")
        return self._wrap_up()

    def _take_stock(self) -> str:
        """The line that tells the model what is left. Raises if that is too little to go on."""
        budget = self.context.span.budget

        def look() -> str:
            budget.check()
            self._fit()
            if limit := self._model.limit_in_reach(self._request(), self.calls_in_reserve):
                raise BudgetExceededError(f"the {limit} limit was reached")
            left = budget.left()
            parts = [count(int(min(self._steps_allowed - self.step_number + 1, left.steps)), "step")]
            shapes = ((left.tokens, "{:,.0f} tokens"), (left.cost, "${:.2f}"), (left.seconds, "{:.0f} s"))
            parts += [shape.format(amount) for amount, shape in shapes if math.isfinite(amount)]
            return f"[Left: {', '.join(parts)}]"

        return self.context.span.observe("budget", None, look)

    def _request(self, *closing: Message) -> Request:
        return Request([*self._conversation.messages(), *closing], self._schemas_sent, continued=True)

    def _fit(self) -> None:
        self._conversation.fit(self._model.room() - size_of([], self._schemas_sent))

    def _ask(self, *closing: Message) -> Reply:
        def attempt() -> Reply:
            self._fit()
            return self._model.ask(self._request(*closing))

        return self._model.until_it_fits(attempt)

    def _without_repeats(self, actions: list[Any], results: list[str]) -> list[str]:
        """Results to show. Paging on is no repeat, since its result differs."""
        keys = [digest(action, result) for action, result in zip(actions, results, strict=True)]
        repeats = [self._seen[key] > 0 for key in keys]
        self._seen.update(keys)
        self._repeated_turns = self._repeated_turns + 1 if all(repeats) else 0
        return [
            result if not repeat else _REPEAT if self._conversation.shows(result) else f"{result}\n{_REPEAT}"
            for result, repeat in zip(results, repeats, strict=True)
        ]

    def _without_action(self, reply: Reply, reminder: str) -> ActionOutput:
        """Prose is an answer if it cites evidence or comes twice in a row. Otherwise the model is asked once more."""
        self._turns_without_action += 1
        if not reply.cut_off and (self._turns_without_action > 1 or self.context.evidence.cited_in(reply.text)):
            return ActionOutput(self._answer(reply.text), is_final_answer=True)
        reminder = "Your reply was cut off at its length limit. Be briefer." if reply.cut_off else reminder
        said = {"role": "assistant", "content": reply.text}
        self._conversation.add(said, [{"role": "user", "content": reminder}], reply.text[:600])
        return ActionOutput(None, is_final_answer=False)
