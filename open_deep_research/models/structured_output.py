"""A reply of a given shape, from any model. It is read from JSON text, so a server need not enforce a schema."""

from typing import TypeVar

from pydantic import BaseModel, ValidationError

from open_deep_research.core.errors import ModelError
from open_deep_research.models.base import Message, Request
from open_deep_research.models.metered import Model
from open_deep_research.models.schemas import Schema
from open_deep_research.models.text_tools import json_objects

Shape = TypeVar("Shape", bound=BaseModel)


def ask_for(
    shape: type[Shape], model: Model, messages: list[Message], schema: Schema | None = None, purpose: str = ""
) -> Shape:
    """Return the model's reply as a `shape`, bound to any `schema`. One that does not fit is sent back once.

    Raises:
        ModelError: The second reply does not fit either.
    """
    purpose = purpose or shape.__name__
    for _ in range(2):
        reply = model.ask(Request(messages, schema=schema), purpose).text if schema else model.write(messages, purpose)
        try:
            return _validate(shape, reply)
        except ValueError as error:
            problem = str(error)
        model.span.repairs += 1
        retry = f"That cannot be used ({problem}). Reply with the JSON object alone."
        messages = [*messages, {"role": "assistant", "content": reply}, {"role": "user", "content": retry}]
    raise ModelError(f"The model's reply was not in the form asked for ({problem})")


def parse_as(shape: type[Shape], reply: str) -> Shape | None:
    """Return the first JSON object in the reply that has this shape."""
    try:
        return _validate(shape, reply)
    except ValueError:
        return None


def _validate(shape: type[Shape], reply: str) -> Shape:
    problem = "it holds no JSON object"
    for _start, _end, value in json_objects(reply):
        try:
            return shape.model_validate(value)
        except ValidationError as error:
            first = error.errors()[0]
            problem = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    raise ValueError(problem)
