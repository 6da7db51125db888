"""Finds out what a model can do, with a few tokens."""

import io
import time
from base64 import b64encode
from dataclasses import dataclass
from typing import Literal

from open_deep_research.core.budget import Price
from open_deep_research.core.errors import ModelError, SetupError
from open_deep_research.core.retry import TransientError
from open_deep_research.core.settings import Role, Settings
from open_deep_research.models.base import Reply, Request
from open_deep_research.models.registry import ModelRegistry, ServedModel
from open_deep_research.models.schemas import choice, record, text
from open_deep_research.models.text_tools import json_objects, parse_text_tool_calls

_TOOL = {
    "type": "function",
    "function": {"name": "get_depth", "description": "Give a lake's depth.", "parameters": record(lake=text(60))},
}
# The prompt does not name this word, so only a reply that is bound to the schema can hold it.
_PASSWORD = "kestrel"
_MOST_TOKENS = 2000


@dataclass(frozen=True)
class Trial:
    seconds: float
    price: Price | None
    calls_tools: bool
    writes_calls_as_text: bool
    was_cut_off: bool
    obeys_schema: bool
    schema_failure: str
    """Why the call with a schema got no reply, if it got none."""
    is_guided: bool


def try_model(settings: Settings, role: Role | Literal["fallback"], timeout: float) -> Trial:
    """Offer the role's model a tool, and then a schema. Nothing is retried.

    Raises:
        ResearchError: The model cannot be set up or reached, or is silent for `timeout` seconds.
    """
    registry = _registry(settings)
    served = registry.fallback() if role == "fallback" else registry.serving(role)
    if served is None:
        raise SetupError("No fallback model is named: give --fallback-model")
    question = [
        {"role": "system", "content": "You answer by calling a tool."},
        {"role": "user", "content": "How deep is Lake Oru?"},
    ]
    request = Request(question, [_TOOL], max_tokens=_MOST_TOKENS, timeout=timeout)
    reply, seconds = _timed(served, request)
    calls = parse_text_tool_calls(reply, request).tool_calls

    greeting = [{"role": "user", "content": "Reply with one word, as JSON."}]
    request = Request(greeting, max_tokens=_MOST_TOKENS, timeout=timeout, schema=record(word=choice([_PASSWORD])))
    objects, schema_failure = [], ""
    try:
        written = parse_text_tool_calls(_timed(served, request)[0], request).text
        objects = [value for _, _, value in json_objects(written)]
    except (ModelError, TransientError) as error:
        schema_failure = str(error)
    return Trial(
        seconds,
        served.info.price,
        calls_tools=bool(calls),
        writes_calls_as_text=bool(calls) and not reply.tool_calls,
        was_cut_off=reply.cut_off,
        obeys_schema=objects == [{"word": _PASSWORD}],
        schema_failure=schema_failure,
        is_guided=role != "fallback" and registry.starts_guided(role),
    )


def try_vision(settings: Settings, timeout: float) -> tuple[float, Price | None]:
    """Show the vision role's model a small picture. Return the seconds that it took, and its price.

    Raises:
        ResearchError: The model cannot be set up or reached, or takes no pictures.
    """
    from PIL import Image

    file = io.BytesIO()
    Image.new("RGB", (64, 64), "red").save(file, "png")
    content = [
        {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{b64encode(file.getvalue()).decode()}"}},
        {"type": "text", "text": "Name this colour in one word."},
    ]
    served = _registry(settings).serving("vision")
    request = Request([{"role": "user", "content": content}], max_tokens=_MOST_TOKENS, timeout=timeout)
    return _timed(served, request)[1], served.info.price


def _registry(settings: Settings) -> ModelRegistry:
    # Under a cost cap a model of unknown price would be refused untried.
    return ModelRegistry(settings.model_copy(update={"max_cost": None}))


def _timed(served: ServedModel, request: Request) -> tuple[Reply, float]:
    started = time.monotonic()
    reply = served.backend.complete(request)
    if reply.refusal:
        raise ModelError(f"{served.backend.model_id} refused a harmless question: {reply.refusal}")
    return reply, time.monotonic() - started
