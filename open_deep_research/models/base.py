"""What passes between the agents and a model, whoever serves it."""

from dataclasses import dataclass, field
from typing import Any, Protocol

Message = dict[str, Any]
"""A chat message in OpenAI's shape, which every provider can be given."""


@dataclass(frozen=True)
class Request:
    messages: list[Message]
    tools: list[dict[str, Any]] = field(default_factory=list)
    max_tokens: int | None = None
    timeout: float | None = None


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: str
    """JSON, as the model wrote it."""


@dataclass(frozen=True)
class Reply:
    text: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    input_tokens: int = 0
    output_tokens: int = 0
    confidence: float | None = None
    """The probability of the reply, from models that tell it."""


class Backend(Protocol):
    model_id: str

    def complete(self, request: Request) -> Reply: ...
