"""A reply of a given shape, from any model: it is asked for as JSON text, so structured output is not needed."""

from typing import TypeVar

from pydantic import BaseModel, ValidationError

from open_deep_research.core.errors import ModelError
from open_deep_research.models.base import Message
from open_deep_research.models.metered import Model
from open_deep_research.models.text_tools import json_objects

Shape = TypeVar("Shape", bound=BaseModel)


def ask_for(shape: type[Shape], model: Model, messages: list[Message]) -> Shape:
    """A reply that does not fit is sent back once."""
    for _ in range(2):
        reply, problem = model.write(messages, shape.__name__), "it holds no JSON object"
        for _start, value in json_objects(reply):
            try:
                return shape.model_validate(value)
            except ValidationError as error:
                first = error.errors()[0]
                problem = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
        retry = f"That cannot be used ({problem}). Reply with the JSON object alone."
        messages = [*messages, {"role": "assistant", "content": reply}, {"role": "user", "content": retry}]
    raise ModelError(f"The model's reply was not in the form asked for ({problem})")
