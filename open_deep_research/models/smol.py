"""Any smolagents model that a program hands in."""

import base64
import io
import json
from contextlib import suppress
from typing import Any

from smolagents import ApiModel, ChatMessage, LiteLLMModel, MessageRole, TransformersModel

from open_deep_research.core.budget import Price
from open_deep_research.core.errors import SetupError
from open_deep_research.core.settings import Settings
from open_deep_research.models.base import Message, Reply, Request, ToolCall, Traits
from open_deep_research.models.failures import classify
from open_deep_research.models.hosted import listed_price, route
from open_deep_research.models.text_tools import in_plain_text


class SmolagentsModel:
    """Tools are described in the prompt: that works with every model class, local ones included."""

    def __init__(self, model: Any, settings: Settings) -> None:
        self._model = model
        self.model_id: str = getattr(model, "model_id", None) or type(model).__name__
        self.traits = Traits(
            window=settings.context_window or Traits.window,
            price=Price.per_million(*settings.price) if settings.price else _listed_price(model),
        )
        self._limit_name = "max_tokens"

    def complete(self, request: Request) -> Reply:
        messages = [_chat_message(message) for message in in_plain_text(request).messages]
        try:
            message = self._generate(messages, request.max_tokens)
        except Exception as error:
            raise classify(error, self.model_id) from error
        usage = getattr(message, "token_usage", None)
        tokens = (usage.input_tokens, usage.output_tokens) if usage else (0, 0)
        choices = getattr(getattr(message, "raw", None), "choices", None)
        return Reply(
            text=text_of(message),
            tool_calls=tuple(_tool_call(call) for call in getattr(message, "tool_calls", None) or ()),
            input_tokens=tokens[0],
            output_tokens=tokens[1],
            cost=self.traits.price.of(*tokens) if self.traits.price else None,
            cut_off=bool(choices and getattr(choices[0], "finish_reason", None) == "length"),
        )

    def _generate(self, messages: list[ChatMessage], most: int | None) -> Any:
        generate = getattr(self._model, "generate", self._model)
        # A program's own class may take no such argument.
        if most is None or not isinstance(self._model, ApiModel | TransformersModel):
            return generate(messages)
        try:
            return generate(messages, **{self._limit_name: most})
        except Exception as error:
            if self._limit_name != "max_tokens" or "max_completion_tokens" not in str(error):
                raise
        self._limit_name = "max_completion_tokens"
        return self._generate(messages, most)


def _listed_price(model: Any) -> Price | None:
    if isinstance(model, LiteLLMModel):
        with suppress(SetupError):
            return listed_price(*route(model.model_id, model.api_base))
    return None


def text_of(message: Any) -> str:
    """The text of a `ChatMessage`, of a message as a dict, or of a string."""
    content = message.get("content") if isinstance(message, dict) else getattr(message, "content", message)
    if isinstance(content, list):
        return "\n".join(part.get("text", "") for part in content)
    return "" if content is None else str(content)


def _chat_message(message: Message) -> ChatMessage:
    content = message["content"]
    parts = [{"type": "text", "text": content}] if isinstance(content, str) else [_part(part) for part in content]
    return ChatMessage(role=MessageRole(message["role"]), content=parts)


def _part(part: dict[str, Any]) -> dict[str, Any]:
    if part["type"] != "image_url":
        return part
    from PIL import Image

    encoded = part["image_url"]["url"].partition(",")[2]
    return {"type": "image", "image": Image.open(io.BytesIO(base64.b64decode(encoded)))}


def _tool_call(call: Any) -> ToolCall:
    arguments = call.function.arguments
    return ToolCall(
        call.id or "", call.function.name, arguments if isinstance(arguments, str) else json.dumps(arguments)
    )
