"""Finds out what a model can do, with a few tokens."""

import time
from contextlib import suppress
from dataclasses import dataclass

from open_deep_research.core.errors import ModelError
from open_deep_research.core.retry import TransientError
from open_deep_research.core.settings import Role, Settings
from open_deep_research.models.base import Reply, Request
from open_deep_research.models.registry import ModelRegistry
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
    calls_tools: bool
    obeys_schema: bool
    is_guided: bool


def try_model(settings: Settings, role: Role) -> Trial:
    """Offer the role's model a tool, and then a schema. Nothing is retried.

    Raises:
        ResearchError: The model cannot be set up or reached.
    """
    registry = ModelRegistry(settings)
    backend = registry.serving(role).backend

    def ask(request: Request) -> Reply:
        return parse_text_tool_calls(backend.complete(request), request)

    question = [
        {"role": "system", "content": "You answer by calling a tool."},
        {"role": "user", "content": "How deep is Lake Oru?"},
    ]
    started = time.monotonic()
    calls = ask(Request(question, [_TOOL], max_tokens=_MOST_TOKENS)).tool_calls
    seconds, objects = time.monotonic() - started, []
    with suppress(ModelError, TransientError):
        greeting = [{"role": "user", "content": "Reply with one word, as JSON."}]
        reply = ask(Request(greeting, max_tokens=_MOST_TOKENS, schema=record(word=choice([_PASSWORD]))))
        objects = [value for _, _, value in json_objects(reply.text)]
    return Trial(seconds, bool(calls), objects == [{"word": _PASSWORD}], registry.starts_guided(role))
