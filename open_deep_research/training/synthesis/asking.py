"""Puts one step of the synthesis to a model, and reads replies as sloppy as small models write them."""

from collections.abc import Sequence
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator

from open_deep_research.agents.prompts import prompt
from open_deep_research.browser.views import framed
from open_deep_research.core.evidence import Passage, without_links
from open_deep_research.core.settings import Role
from open_deep_research.core.text import byte_size, digest
from open_deep_research.models.base import Message
from open_deep_research.models.metered import Model
from open_deep_research.models.registry import ModelRegistry
from open_deep_research.models.schemas import Schema
from open_deep_research.models.structured_output import ask_for
from open_deep_research.runs.span import Span

Shape = TypeVar("Shape", bound=BaseModel)
# For the instructions, the question, and a reply that is sent back.
_RESERVED_BYTES = 2500


def _as_text(value: Any) -> Any:
    if isinstance(value, list) and len(value) <= 1:
        value = next(iter(value), None)
    if isinstance(value, dict | list):
        return value
    text = " ".join(str(value).split())
    return "" if text.lower().rstrip(".") in ("none", "null", "unknown") else text


def as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


Text = Annotated[str, BeforeValidator(_as_text)]
"""A string on one line. It is empty where the model declined."""


class Asker:
    """A role's model, for one candidate."""

    def __init__(self, registry: ModelRegistry, role: Role, span: Span) -> None:
        self._model = Model(registry, role, span)
        self._binds_replies = registry.starts_guided(role)

    def ask(
        self, step: str, material: str, shape: type[Shape], schema: Schema, earlier: Sequence[Message] = ()
    ) -> Shape:
        """Return the reply to a step's prompt. `earlier` is a reply that was refused, and why."""
        messages = [{"role": "system", "content": prompt(f"synthesis/{step}")}, {"role": "user", "content": material}]
        messages += earlier
        # The log finds a reply by its purpose. With the prompt in that, changed documents never get an old reply.
        purpose = f"{step} {digest(self._model.model_id, messages)}"
        return ask_for(shape, self._model, messages, schema if self._binds_replies else None, purpose)

    def fitting(self, passages: Sequence[Passage], least: int = 1) -> int:
        """Return how many of the leading passages fit in a prompt, and at least `least`."""
        room = self._model.room() - _RESERVED_BYTES
        for number, passage in enumerate(passages):
            room -= byte_size(shown(passage))
            if room < 0:
                return max(number, least)
        return len(passages)


def shown(passage: Passage) -> str:
    return without_links(passage.in_context)


def numbered(texts: Sequence[str]) -> str:
    return framed("\n\n".join(f"[{number}] {text}" for number, text in enumerate(texts, 1)))
