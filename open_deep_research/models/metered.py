"""The one way to call a model: within the budget, with retries, and on the record."""

import math
import random
import re
import time
from collections.abc import Callable
from dataclasses import asdict, replace
from typing import TypeVar

from tenacity import RetryCallState, Retrying, retry_if_exception_type

from open_deep_research.core.budget import Price
from open_deep_research.core.errors import BudgetExceededError, ModelError
from open_deep_research.core.events import ModelCalled
from open_deep_research.core.result import Usage
from open_deep_research.core.settings import SMALLEST_WINDOW, Role
from open_deep_research.models.base import (
    ContextOverflowError,
    ForbiddenError,
    Message,
    Reply,
    Request,
    ToolCall,
    Traits,
    TransientError,
    UnansweredError,
    size_of,
)
from open_deep_research.models.pace import pace_of
from open_deep_research.models.roster import Roster, Served
from open_deep_research.models.text_tools import understood
from open_deep_research.runs.span import Span

T = TypeVar("T")
_ATTEMPTS = 6
_ATTEMPTS_WHEN_RATE_LIMITED = 8  # Their waits outlast a limit per minute.
_ATTEMPTS_BEFORE_FALLBACK = 3
_ATTEMPTS_WHEN_EMPTY = 3
_ATTEMPTS_WHEN_TOO_LONG = 8
_FIRST_WAIT, _LONGEST_BACKOFF, _LONGEST_WAIT = 0.5, 30, 120
_IN_USAGE = ("input_tokens", "output_tokens", "cached_tokens", "cost")
_MOST_CONTINUATIONS = 4
_CONTINUE = "Your reply was cut off. Go on from the very next character, and repeat nothing."
_STATED_WINDOW = re.compile(r"(?:maximum context length is|context (?:length|window|size) (?:of|is)|tokens >) \(?(\d+)")


class Model:
    """A role's model, as one span uses it."""

    def __init__(self, roster: Roster, role: Role, span: Span) -> None:
        self._roster, self._role, self.span = roster, role, span

    @property
    def model_id(self) -> str:
        roster = self._roster
        return roster.serving(self._role).backend.model_id if roster.live else roster.model_id(self._role) or "model"

    @property
    def traits(self) -> Traits:
        return self._roster.traits(self._role)

    def room(self) -> int:
        """How many bytes of prompt leave enough of the window for a reply."""
        traits = self.traits
        return int((traits.window - min(traits.most_output, traits.window // 5)) / traits.tokens_per_byte)

    def affordable(self) -> int:
        """How many bytes of prompt the window and the budget allow, if a third of the budget goes to the reply."""
        left, traits = self.span.budget.left(), self.traits
        by_cost = left.cost / traits.price.input if traits.price and traits.price.input else math.inf
        return int(min(self.room(), min(left.tokens, by_cost) * 2 / 3 / traits.tokens_per_byte))

    def limit_in_reach(self, request: Request, calls: int) -> str | None:
        return self.span.budget.affords(self.traits.estimate(request), self.traits.price or Price(), calls)

    def ask(self, request: Request, purpose: str = "", *, may_be_empty: bool = False) -> Reply:
        """`purpose` tells apart the calls that one span makes in no fixed order."""
        for _ in range(_ATTEMPTS_WHEN_EMPTY):
            reply = understood(self._recorded(request, purpose), request)
            if reply.text.strip() or reply.tool_calls or may_be_empty:
                return reply
        raise ModelError(f"The {self._role}'s model gave {_ATTEMPTS_WHEN_EMPTY} empty replies in a row")

    def write(self, messages: list[Message], purpose: str = "") -> str:
        """The whole of a text, even if it takes more than one reply."""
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
        """`attempt` fits its prompt to `room` and calls the model. Each overflow lowers the room for the next."""
        for _ in range(_ATTEMPTS_WHEN_TOO_LONG - 1):
            try:
                return attempt()
            except ContextOverflowError:
                self.span.inform("The prompt was too long for the model; shortening it")
        return attempt()

    def _recorded(self, request: Request, purpose: str) -> Reply:
        key = self.span.key("model", [self._role, purpose])
        if isinstance(record := self.span.recall("model", key), ModelCalled):
            self.span.budget.charge(record.usage)
            self._roster.answered.add(record.model)
            calls = tuple(ToolCall(**call) for call in record.reply.get("tool_calls", ()))
            return replace(Reply(**record.reply), tool_calls=calls)
        with self.span.recording_failure("model", key):
            served, fallback = self._roster.serving(self._role), self._roster.fallback()
            try:
                return self._retrying(served, request, key, has_fallback=fallback is not None)
            except ModelError as error:
                if fallback is None or isinstance(error, ContextOverflowError):
                    raise
                self.span.warn(f"{fallback.backend.model_id} stood in for {served.backend.model_id}.")
                return self._retrying(fallback, request, key, has_fallback=False)

    def _retrying(self, served: Served, request: Request, key: str, *, has_fallback: bool) -> Reply:
        settings, budget = self._roster.settings, self.span.budget
        pace = pace_of(served.backend.model_id, settings.api_base)

        def attempt() -> Reply:
            pace.wait_turn(budget, settings.requests_per_minute)
            return self._call(served, request, key)

        def wait(state: RetryCallState) -> float:
            error = state.outcome.exception() if state.outcome else None
            assert isinstance(error, TransientError)
            attempts = _ATTEMPTS_WHEN_RATE_LIMITED if error.rate_limited else _ATTEMPTS
            if state.attempt_number >= (_ATTEMPTS_BEFORE_FALLBACK if has_fallback else attempts):
                raise ModelError(f"{error} (tried {state.attempt_number} times)") from None
            backoff = min(_FIRST_WAIT * 2.0 ** (state.attempt_number - 1), _LONGEST_BACKOFF) * random.uniform(1, 1.2)
            seconds = max(error.retry_after or 0, backoff)
            if seconds > _LONGEST_WAIT:
                raise ModelError(f"{error}, and asks for a wait of {seconds:,.0f} s") from None
            if seconds > budget.left().seconds:
                raise BudgetExceededError(f"the time limit leaves no room to wait ({error})") from None
            if error.rate_limited:
                pace.pause(seconds)
            self.span.inform(f"{error}; waiting {seconds:.1f} s to try again")
            return seconds

        return Retrying(retry=retry_if_exception_type(TransientError), wait=wait, sleep=budget.sleep)(attempt)

    def _call(self, served: Served, request: Request, key: str) -> Reply:
        budget, traits = self.span.budget, served.traits
        estimate, left = traits.estimate(request), budget.left()
        most_output = min(traits.most_output, max(traits.window - estimate, traits.window // 5))
        with budget.hold(estimate, most_output, traits.price or Price()) as hold:
            capped = math.isfinite(left.tokens) or math.isfinite(left.cost)
            timeout = left.seconds + 1 if math.isfinite(left.seconds) else None
            sent = replace(request, max_tokens=hold.output_tokens if capped else None, timeout=timeout)
            started = time.monotonic()
            try:
                reply = budget.wait_for(lambda: served.backend.complete(sent))
            except (UnansweredError, BudgetExceededError):
                hold.forfeited = True
                raise
            except ForbiddenError as error:
                if served.backend.model_id not in self._roster.answered:
                    raise
                raise ModelError(f"One prompt was refused ({error})") from None
            except ContextOverflowError as error:
                stated = _STATED_WINDOW.search(str(error))
                window = min(int(stated[1]), estimate) if stated else estimate
                traits.window = min(traits.window, max(window, SMALLEST_WINDOW))
                raise
            self._roster.answered.add(served.backend.model_id)
            if not reply.input_tokens:
                # A provider that counts nothing must not make the limits void.
                output = size_of([reply.as_message()]) // 4
                cost = traits.price.of(estimate, output) if traits.price else None
                reply = replace(reply, input_tokens=estimate, output_tokens=output, cost=cost)
            if estimate > 500:
                counted = reply.input_tokens / size_of(request.messages, request.tools)
                traits.tokens_per_byte = min(max(traits.tokens_per_byte, counted), 1)
            self._log(served, request, key, reply, time.monotonic() - started)
        return reply

    def _log(self, served: Served, request: Request, key: str, reply: Reply, seconds: float) -> None:
        usage = Usage(
            model_calls=1,
            input_tokens=reply.input_tokens,
            output_tokens=reply.output_tokens,
            cached_tokens=reply.cached_tokens,
            cost_usd=0.0 if served.traits.price == Price() else reply.cost,
            seconds=round(seconds, 3),
        )
        self.span.budget.charge(usage)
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
