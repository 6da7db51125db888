"""What passes between the agents and a model, whoever serves it."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

from open_deep_research.core.budget import Price
from open_deep_research.core.errors import ModelError, SetupError
from open_deep_research.core.retry import TransientError
from open_deep_research.core.settings import EMBEDDED, Profile
from open_deep_research.core.text import byte_size

TRANSFORMERS = "transformers/"
_PICTURE_SIZE = 6000

Message = dict[str, Any]
"""A chat message in OpenAI's shape, which every provider can be given."""


@dataclass(frozen=True)
class Request:
    messages: list[Message]
    tools: list[dict[str, Any]] = field(default_factory=list)
    max_tokens: int | None = None
    timeout: float | None = None
    continued: bool = False
    """Whether later prompts will start with this one, which makes it worth a place in the provider's cache."""
    schema: dict[str, Any] | None = None
    """A JSON Schema that the reply is bound to, where the model's server can do that."""
    check: Callable[[], None] = lambda: None
    """Raises when nobody waits for the reply any more. Backends call it between tokens."""
    inform: Callable[[str], None] = lambda message: None
    """Tells the user how the request had to be changed."""


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: str
    """JSON, as the model wrote it."""
    extra: dict[str, Any] = field(default_factory=dict)
    """Opaque fields that the provider wants back with this call, such as a thought signature."""


@dataclass(frozen=True)
class Reply:
    text: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    input_tokens: int = 0
    output_tokens: int = 0
    confidence: float | None = None
    """The probability of the reply, from models that tell it."""
    cached_tokens: int = 0
    cost: float | None = None
    cut_off: bool = False
    """It ended at the limit on output, not because it was complete."""
    reasoning: dict[str, Any] = field(default_factory=dict)
    """Opaque fields that the provider wants back with this message, such as signed thinking."""
    refusal: str = ""
    """Why the model or its provider's filter would not answer."""
    warnings: tuple[str, ...] = ()
    """What had to be left out of the request, where that may change the result."""
    sent: Request | None = field(default=None, compare=False, repr=False)
    """The request as the model got it, from a backend that changes messages or tools. The log holds this one."""

    def as_message(self) -> Message:
        message: Message = {"role": "assistant", "content": self.text or None, **self.reasoning}
        if self.tool_calls:
            message["tool_calls"] = [
                {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
                | call.extra
                for call in self.tool_calls
            ]
        return message


class Backend(Protocol):
    model_id: str

    def complete(self, request: Request) -> Reply: ...


@dataclass
class ModelInfo:
    """What is known of a model, from its provider's table, the settings or its own errors."""

    window: int = 128_000
    """Tokens of prompt and reply together."""
    most_output: int = 4096
    sends_reply_limit: bool = False
    """Whether `most_output` is sent in a run without caps too, because the provider's default does not suit."""
    price: Price | None = None
    long_prompt_prices: dict[int, Price] = field(default_factory=dict)
    """Higher prices, each under the prompt size in tokens from which it applies."""
    sees: bool = True
    """False only if it is known to take no pictures."""
    tokens_per_byte: float = 1 / 3
    """On the high side for prose, and raised if the provider counts more."""

    parameters: float | None = None
    """The size of a model that runs on the user's own machines, if it is known."""
    calls_at_once: int | None = None
    """How many calls its server works on at a time, if that is limited."""
    profile: Profile | None = None
    """The profile that it was trained in, if its files say so."""

    def set_reply_limit(self, tokens: int) -> None:
        self.most_output, self.sends_reply_limit = tokens, True

    def price_at(self, prompt_tokens: int) -> Price:
        """Return the price of a call with a prompt of this size. An unknown price counts as free."""
        reached = [size for size in self.long_prompt_prices if prompt_tokens >= size]
        return self.long_prompt_prices[max(reached)] if reached else self.price or Price()

    def estimate(self, request: Request) -> int:
        return int(size_of(request.messages, request.tools) * self.tokens_per_byte) + 1


class UnansweredError(TransientError):
    """The call timed out, so the provider may have billed it."""


class ForbiddenError(SetupError):
    """The key gives no access to the model, or the provider will not take this one prompt."""


class ContextOverflowError(ModelError):
    """The prompt does not fit the model's window."""


def runs_in_process(model_id: str) -> bool:
    return model_id == EMBEDDED or model_id.startswith(TRANSFORMERS)


def size_of(messages: list[Message], tools: list[dict[str, Any]] | None = None) -> int:
    """Return a prompt's size in bytes."""
    size = len(json.dumps(tools)) if tools else 0
    for message in messages:
        content = message.get("content") or ""
        if isinstance(content, str):
            size += 16 + byte_size(content)
        else:
            size += sum(size_of([{"content": part["text"]}]) if "text" in part else _PICTURE_SIZE for part in content)
        size += byte_size(message.get("reasoning_content") or "")
        for call in message.get("tool_calls", ()):
            size += 100 + byte_size(call["function"]["arguments"])
    return size
