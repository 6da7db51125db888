"""Builds JSON Schemas from the keywords that llama.cpp, Ollama, vLLM, llguidance and OpenAI all enforce."""

from collections.abc import Iterable
from typing import Any

Schema = dict[str, Any]


def record(**fields: Schema) -> Schema:
    """Return an object with exactly these fields. A model writes them in this order."""
    return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}


def text(longest: int) -> Schema:
    return {"type": "string", "minLength": 1, "maxLength": longest}


def choice(values: Iterable[str]) -> Schema:
    return {"type": "string", "enum": list(values)}


def items(item: Schema, least: int, most: int) -> Schema:
    return {"type": "array", "items": item, "minItems": least, "maxItems": most}


def one_of(fields: dict[str, Schema]) -> Schema:
    """Return an object with exactly one of these fields."""
    return {"anyOf": [record(**{name: schema}) for name, schema in fields.items()]}
