"""The one way to call a model: within the budget, with retries, and on the record."""

import math
import re
import time
from collections.abc import Callable
from dataclasses import asdict, replace
from typing import TypeVar

from open_deep_research.core.budget import Price
from open_deep_research.core.errors import BudgetExceededError, Cancelled, Limit, ModelError
from open_deep_research.core.events import ModelCalled
from open_deep_research.core.rate_limit import RateLimiter
from open_deep_research.core.result import Usage
from open_deep_research.core.retry import RetryPolicy, TransientError, retry
from open_deep_research.core.settings import SMALLEST_WINDOW, Role
from open_deep_research.core.text import clip
from open_deep_research.models.base import (
    ContextOverflowError,
    ForbiddenError,
    Message,
    ModelInfo,
    Reply,
    Request,
    ToolCall,
    UnansweredError,
    size_of,
)
from open_deep_research.models.cleaning import clean_reply
from open_deep_research.models.registry import ModelRegistry, ServedModel
from open_deep_research.models.slots import slot
from open_deep_research.models.text_tools import parse_text_tool_calls
from open_deep_research.runs.span import Span

T = TypeVar("T")
# The waits of eight attempts outlast a limit per minute.
_RETRIES = RetryPolicy(attempts=6, first_wait=0.5, longest_backoff=30, jitter=0.2, attempts_when_rate_limited=8)
_ATTEMPTS_BEFORE_FALLBACK = 3
_ATTEMPTS_WHEN_EMPTY = 3
_ATTEMPTS_WHEN_TOO_LONG = 8
_LONGEST_WAIT = 120
_LONGEST_REPLY = 128_000
_rate_limiter = RateLimiter()
_IN_USAGE = ("input_tokens", "output_tokens", "cached_tokens", "cost")
_MOST_CONTINUATIONS = 4
_CONTINUE = "Your reply was cut off. Go on from the very next character, and repeat nothing."
_STATED_WINDOW = re.compile(r"(?:maximum context length is|context (?:length|window|size) (?:of|is)|tokens >) \(?(\d+)")


class Model:
    """A role's model, as one span uses it."""

    def __init__(self, registry: ModelRegistry, role: Role, span: Span) -> None:
        self._registry, self._role, self.span = registry, role, span

    @property
    def model_id(self) -> str:
        registry = self._registry
        return (
            registry.serving(self._role).backend.model_id if registry.live else registry.model_id(self._role) or "model"
        )

    @property
    def info(self) -> ModelInfo:
        return self._registry.info(self._role)

    def is_guided(self) -> bool:
        """Return whether the model gets short prompts and replies that are bound to a schema."""
        if (mode := self._registry.settings.guided) != "auto":
            return mode == "on"
        registry = self._registry
        return self.span.observe(
            "guided", self._role, lambda: registry.starts_guided(self._role) or self.model_id in registry.unreliable
        )

    def start_guiding(self) -> bool:
        """Guide this model from now on, unless the settings forbid it. Return whether it will be."""
        if self._registry.settings.guided != "auto":
            return False
        # Logged, so that a resume with another model does not blame that one.
        culprit = self.span.observe("unreliable", None, lambda: self.model_id)
        self._registry.unreliable.add(culprit)
        self.span.warn(f"{culprit} twice failed to act, so the run went on in guided steps (--guided).")
        return True

    def room(self) -> int:
        """Return how many bytes of prompt leave enough of the window for a reply."""
        info = self.info
        return int((info.window - min(info.most_output, info.window // 5)) / info.tokens_per_byte)

    def affordable(self) -> int:
        """Return how many bytes of prompt the window and the budget allow, with a third of the budget for the reply."""
        left, info = self.span.budget.left(), self.info
        by_cost = left.cost / info.price.input if info.price and info.price.input else math.inf
        return int(min(self.room(), min(left.tokens, by_cost) * 2 / 3 / info.tokens_per_byte))

    def limit_in_reach(self, request: Request, calls: int) -> Limit | None:
        estimate = self.info.estimate(request)
        return self.span.budget.affords(estimate, self.info.price_at(estimate), calls)

    def ask(self, request: Request, purpose: str = "", *, may_be_empty: bool = False) -> Reply:
        """Call the model. In the log, `purpose` tells apart the calls that one span makes in no fixed order."""
        for _ in range(_ATTEMPTS_WHEN_EMPTY):
            reply = self._recorded(request, purpose)
            if reply.refusal and self._registry.settings.fallback_model:
                self.span.warn(f"The {self._role}'s model refused, so the fallback model was used: {reply.refusal}")
                reply = self._recorded(request, f"{purpose} after a refusal", use_fallback=True)
            for warning in reply.warnings:
                self.span.warn(warning)
            if reply.refusal:
                raise ModelError(f"The {self._role}'s model refused: {clip(reply.refusal, 300)}")
            reply = parse_text_tool_calls(reply, request, is_legacy=self.span.log.is_legacy)
            if reply.text.strip() or reply.tool_calls or may_be_empty:
                return reply
            self.span.repairs += 1
            if reply.cut_off and not self._registry.settings.max_reply_tokens:
                # Its thinking used up the whole reply.
                self.info.set_reply_limit(max(self.info.most_output, min(4 * self.info.most_output, _LONGEST_REPLY)))
        cause = ", because its thinking used up the limit on a reply (--max-reply-tokens)" if reply.cut_off else ""
        raise ModelError(f"The {self._role}'s model gave {_ATTEMPTS_WHEN_EMPTY} empty replies in a row{cause}")

    def write(self, messages: list[Message], purpose: str = "") -> str:
        """Return a whole text, asking the model to go on if its reply is cut off."""
        reply = self.ask(Request(messages), purpose)
        text = reply.text
        for _ in range(_MOST_CONTINUATIONS):
            if not reply.cut_off:
                return text
            so_far = [{"role": "assistant", "content": text}, {"role": "user", "content": _CONTINUE}]
            try:
                reply = self.ask(Request([*messages, *so_far]), purpose, may_be_empty=True)
            except (BudgetExceededError, ContextOverflowError):
                break
            text += reply.text
        if reply.cut_off:
            self.span.warn(f"The {self._role}'s text was cut off before its end.")
        return text

    def until_it_fits(self, attempt: Callable[[], T]) -> T:
        """Repeat `attempt`, which fits its prompt to `room` and calls the model. Each overflow lowers the room."""
        for _ in range(_ATTEMPTS_WHEN_TOO_LONG - 1):
            try:
                return attempt()
            except ContextOverflowError:
                self.span.inform("The prompt was too long for the model; shortening it")
        return attempt()

    def _recorded(self, request: Request, purpose: str, *, use_fallback: bool = False) -> Reply:
        key = self.span.key("model", [self._role, purpose])
        if isinstance(record := self.span.recall("model", key), ModelCalled):
            self.span.budget.charge(record.usage)
            self._registry.answered.add(record.model)
            calls = tuple(ToolCall(**call) for call in record.reply.get("tool_calls", ()))
            return replace(Reply(**record.reply), tool_calls=calls)
        with self.span.recording_failure("model", key):
            served, fallback = self._registry.serving(self._role), self._registry.fallback()
            if use_fallback and fallback:
                served, fallback = fallback, None
            try:
                return self._retrying(served, request, key, has_fallback=fallback is not None)
            except ModelError as error:
                if fallback is None or isinstance(error, ContextOverflowError):
                    raise
                self.span.warn(f"{fallback.backend.model_id} was used as a fallback for {served.backend.model_id}.")
                return self._retrying(fallback, request, key, has_fallback=False)

    def _retrying(self, served: ServedModel, request: Request, key: str, *, has_fallback: bool) -> Reply:
        settings, budget = self._registry.settings, self.span.budget
        endpoint = (served.backend.model_id, settings.api_base)
        interval = 60 / settings.requests_per_minute if settings.requests_per_minute else 0

        def attempt() -> Reply:
            _rate_limiter.wait_turn(endpoint, interval, budget.sleep)
            with slot(endpoint, settings.calls_at_once or served.info.calls_at_once, budget):
                return self._call(served, request, key)

        def before_wait(error: TransientError, seconds: float) -> None:
            if seconds > _LONGEST_WAIT:
                raise ModelError(f"{error}, and asks for a wait of {seconds:,.0f} s") from None
            if seconds > budget.left().seconds:
                raise BudgetExceededError(f"the time limit leaves no room to wait ({error})", "time") from None
            if error.rate_limited:
                _rate_limiter.pause(endpoint, seconds)
            self.span.inform(f"{error}; waiting {seconds:.1f} s to try again")

        policy = _RETRIES
        if has_fallback:
            policy = replace(policy, attempts=_ATTEMPTS_BEFORE_FALLBACK, attempts_when_rate_limited=None)
        try:
            return retry(attempt, policy, budget.sleep, before_wait)
        except TransientError as error:
            raise ModelError(f"{error} (tried {error.attempts} times)") from None

    def _call(self, served: ServedModel, request: Request, key: str) -> Reply:
        budget, info = self.span.budget, served.info
        estimate, left = info.estimate(request), budget.left()
        most_output = min(info.most_output, max(info.window - estimate, info.window // 5))
        with budget.hold(estimate, most_output, info.price_at(estimate)) as hold:
            capped = any(map(math.isfinite, (left.tokens, left.cost, budget.allowance.dollars)))
            timeout = left.seconds + 1 if math.isfinite(left.seconds) else None
            most = hold.output_tokens if capped or info.sends_reply_limit else None
            sent = replace(request, max_tokens=most, timeout=timeout, check=budget.check, inform=self.span.inform)
            started = time.monotonic()
            try:
                reply = clean_reply(budget.wait_for(lambda: served.backend.complete(sent)))
            except (UnansweredError, BudgetExceededError, Cancelled, KeyboardInterrupt):
                hold.forfeited = True
                raise
            except ForbiddenError as error:
                if served.backend.model_id not in self._registry.answered:
                    raise
                raise ModelError(f"One prompt was refused ({error})") from None
            except ContextOverflowError as error:
                stated = _STATED_WINDOW.search(str(error))
                window = min(int(stated[1]), estimate) if stated else estimate
                info.window = min(info.window, max(window, SMALLEST_WINDOW))
                raise
            self._registry.answered.add(served.backend.model_id)
            if not reply.input_tokens:
                # A provider that counts nothing must not make the limits void.
                output = size_of([reply.as_message()]) // 4
                cost = info.price.of(estimate, output) if info.price else None
                reply = replace(reply, input_tokens=estimate, output_tokens=output, cost=cost)
            if estimate > 500:
                counted = reply.input_tokens / size_of(request.messages, request.tools)
                info.tokens_per_byte = min(max(info.tokens_per_byte, counted), 1)
            if info.price == Price():
                reply = replace(reply, cost=0.0)
            hold.billed, hold.billed_tokens = reply.cost or 0, reply.input_tokens + reply.output_tokens
            if reply.cut_off and hold.is_shortened:
                # In the log, it would spoil the answer that a resume with more money gives.
                budget.allowance.has_run_out = True
                raise Cancelled
            self._log(served, request, key, reply, time.monotonic() - started)
        return reply

    def _log(self, served: ServedModel, request: Request, key: str, reply: Reply, seconds: float) -> None:
        usage = Usage(
            model_calls=1,
            input_tokens=reply.input_tokens,
            output_tokens=reply.output_tokens,
            cached_tokens=reply.cached_tokens,
            cost_usd=reply.cost,
            seconds=round(seconds, 3),
        )
        self.span.budget.charge(usage)
        request, reply = reply.sent or request, replace(reply, sent=None)
        self.span.log_call(
            ModelCalled(
                key=key,
                role=self._role,
                model=served.backend.model_id,
                kept=0,
                messages=[_without_pictures(message) for message in request.messages],
                tools=request.tools,
                reply={name: value for name, value in asdict(reply).items() if value and name not in _IN_USAGE},
                usage=usage,
            )
        )


def _without_pictures(message: Message) -> Message:
    if not isinstance(message.get("content"), list):
        return message
    return message | {"content": "\n".join(part.get("text", "[a picture]") for part in message["content"])}
