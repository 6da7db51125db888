"""Any smolagents model that a program hands in."""

import base64
import io
import json
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from smolagents import ApiModel, ChatMessage, LiteLLMModel, MessageRole, OpenAIModel, TransformersModel
from smolagents import Model as BaseModel

from open_deep_research.core.budget import Price
from open_deep_research.core.errors import SetupError
from open_deep_research.core.settings import Settings
from open_deep_research.models.base import Message, ModelInfo, Reply, Request, ToolCall
from open_deep_research.models.catalog import listed_prices, route
from open_deep_research.models.failures import classify
from open_deep_research.models.hosted import response_format
from open_deep_research.models.text_tools import in_plain_text

if TYPE_CHECKING:
    from open_deep_research.models.metered import Model


class ModelView(BaseModel):
    """One of our models as smolagents sees it: `agent.model`, for programs that call it themselves."""

    def __init__(self, model: "Callable[[], Model]") -> None:
        super().__init__(model_id=model().model_id)
        self._model = model

    def generate(self, messages: list[Any], *args: Any, **kwargs: Any) -> ChatMessage:
        plain = [
            {"role": role if (role := role_of(each)) in ("system", "assistant") else "user", "content": text_of(each)}
            for each in messages
        ]
        return ChatMessage(role=MessageRole.ASSISTANT, content=self._model().write(plain, "program"))


class SmolagentsModel:
    """Tools are described in the prompt: that works with every model class, local ones included."""

    def __init__(self, model: Any, settings: Settings) -> None:
        self._model = model
        self.model_id: str = getattr(model, "model_id", None) or type(model).__name__
        self.info = ModelInfo(
            window=settings.context_window or ModelInfo.window,
            price=Price.per_million(*settings.price) if settings.price else _listed_price(model),
        )
        self._limit_name = "max_tokens"

    def complete(self, request: Request) -> Reply:
        sent = in_plain_text(request)
        messages = [_chat_message(message) for message in sent.messages]
        try:
            message = self._generate(messages, request)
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
            cost=self.info.price.of(*tokens) if self.info.price else None,
            cut_off=bool(choices and getattr(choices[0], "finish_reason", None) == "length"),
            sent=sent,
        )

    def _generate(self, messages: list[ChatMessage], request: Request) -> Any:
        generate, most = getattr(self._model, "generate", self._model), request.max_tokens
        if request.schema and isinstance(self._model, LiteLLMModel | OpenAIModel):
            generate = partial(generate, response_format=response_format(request.schema))
        # A program's own class may take no such argument.
        if most is None or not isinstance(self._model, ApiModel | TransformersModel):
            return generate(messages)
        try:
            return generate(messages, **{self._limit_name: most})
        except Exception as error:
            if self._limit_name != "max_tokens" or "max_completion_tokens" not in str(error):
                raise
        self._limit_name = "max_completion_tokens"
        return self._generate(messages, request)


def _listed_price(model: Any) -> Price | None:
    if isinstance(model, LiteLLMModel):
        with suppress(SetupError):
            return listed_prices(*route(model.model_id, model.api_base)).get(0)
    return None


def role_of(message: Any) -> str:
    role = message.get("role") if isinstance(message, dict) else getattr(message, "role", "")
    return str(getattr(role, "value", role))


def text_of(message: Any) -> str:
    """Return the text of a `ChatMessage`, of a message as a dict, or of a string."""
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
