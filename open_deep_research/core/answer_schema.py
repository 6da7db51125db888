"""The JSON Schema of a typed answer: reads one from what a user gives, and says what it allows where."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from pydantic import BaseModel, PydanticUserError

from open_deep_research.core.text import clean_value, clip

Schema = dict[str, Any]
Steps = tuple[str | int, ...]
MOST_CHARACTERS = 30_000
MOST_DEPTH = 8
_MOST_FORMS = 64
_SHAPING = ("type", "properties", "items", "enum", "const", "anyOf", "oneOf", "allOf", "$ref")
_DATA_KEYWORDS = ("const", "enum", "default", "examples")
_JSON_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string", type(None): "null"}


def load_schema(given: Any) -> Schema | None:
    """Return the checked JSON Schema of a pydantic model, a dict, a JSON text or a file. Raises ValueError."""
    if given is None:
        return None
    if isinstance(given, type) and issubclass(given, BaseModel):
        try:
            given = given.model_json_schema()
        except PydanticUserError as error:
            raise ValueError(error.message) from None
    elif isinstance(given, str | os.PathLike):
        given = _parsed(given)
    if not isinstance(given, dict) or not any(keyword in given for keyword in _SHAPING):
        raise ValueError('give a pydantic model, or a JSON Schema such as {"type": "object", "properties": {…}}')
    try:
        if (length := len(json.dumps(given))) > MOST_CHARACTERS:
            raise ValueError(f"it has {length:,} characters, and the limit is {MOST_CHARACTERS:,}")
        if clean_value(given) != given:
            raise ValueError("it holds a NUL or half of a surrogate pair")
        AnswerSchema(given).check()
    except (TypeError, RecursionError):
        raise ValueError("it is not plain JSON, or it refers to itself without end") from None
    return given


def _parsed(given: str | os.PathLike[str]) -> Any:
    try:
        is_text = isinstance(given, str) and given.lstrip().startswith("{")
        return json.loads(str(given) if is_text else Path(given).expanduser().read_bytes())
    except OSError as error:
        raise ValueError(f"the file cannot be read ({error.strerror})") from None
    except (ValueError, RecursionError) as error:
        raise ValueError(f"it is not valid JSON ({error})") from None


class AnswerSchema:
    """A schema, with its references and unions worked out on demand. A `node` is any schema within `root`."""

    def __init__(self, root: Schema) -> None:
        from jsonschema import Draft202012Validator, FormatChecker, validators
        from referencing import Registry

        self.root = root
        self._class = validators.validator_for(root, Draft202012Validator)
        # With a registry of its own, the validator fetches no address.
        self._validator = self._class(root, registry=Registry(), format_checker=FormatChecker())

    def check(self) -> None:
        """Raise ValueError unless the schema is well formed, and refers only to its own parts."""
        from jsonschema import SchemaError

        try:
            self._class.check_schema(self.root)
        except SchemaError as error:
            raise ValueError(f"at {error.json_path}, {clip(error.message, 200)}") from None
        for reference in _references(self.root):
            self.forms(self._target(reference))

    def problem(self, value: Any, node: Any = None) -> str:
        """Return why a value is not valid, or "" if it is."""
        from jsonschema.exceptions import best_match

        validator = self._validator if node is None else self._validator.evolve(schema=node)
        error = best_match(validator.iter_errors(value))
        return clip(error.message, 200) if error else ""

    def forms(self, node: Any) -> list[Schema]:
        """Return what a node may be, apart from null: each form has one `type` or none, and no reference or union."""
        return [form for form in self._forms(node) if form.get("type") != "null"] or [{}]

    def description(self, node: Any) -> str:
        return str(self.forms(node)[0].get("description", ""))

    def leaves(self, node: Any = None, steps: Steps = ()) -> Iterator[tuple[Steps, Any]]:
        """Yield the place and node of each single value, with 0 for a list's items. A recursive schema is cut short."""
        node = self.root if node is None else node
        form = self.forms(node)[0]
        if len(steps) > MOST_DEPTH // 2:
            yield steps, node
        elif form.get("properties"):
            for name, child in form["properties"].items():
                yield from self.leaves(child, (*steps, name))
        elif form.get("type") == "array":
            yield from self.leaves(item_of(form, 0), (*steps, 0))
        else:
            yield steps, node

    def _forms(self, node: Any) -> list[Schema]:
        if not isinstance(node, dict):
            return [{}]
        parts = [self._forms(part) for part in node.get("allOf", ())]
        parts += [self._forms(self._target(node["$ref"]))] if "$ref" in node else []
        for union in filter(None, map(node.get, ("anyOf", "oneOf"))):
            parts.append([form for option in union for form in self._forms(option)])
        own = {key: value for key, value in node.items() if key not in ("allOf", "anyOf", "oneOf", "$ref")}
        forms = [own | {"type": kind} for kind in _types(own)] or [own]
        for options in parts:
            forms = [_merged(option, form) for form in forms for option in options][:_MOST_FORMS]
        return forms

    def _target(self, reference: str) -> Any:
        if reference != "#" and not reference.startswith("#/"):
            raise ValueError(f"it refers to {clip(reference, 80)}: put that part under $defs, and refer to #/$defs/…")
        node: Any = self.root
        try:
            for step in unquote(reference).split("/")[1:]:
                node = node[int(step) if isinstance(node, list) else step.replace("~1", "/").replace("~0", "~")]
        except (LookupError, TypeError, ValueError):
            raise ValueError(f"it refers to {clip(reference, 80)}, which it does not have") from None
        return node


def item_of(form: Schema, index: int) -> Any:
    """Return the node for an item of a list."""
    items = form.get("items", {})
    by_position = items if isinstance(items, list) else form.get("prefixItems", [])
    return by_position[index] if index < len(by_position) else {} if isinstance(items, list) else items


def _types(node: Schema) -> list[str]:
    if kind := node.get("type"):
        return [kind] if isinstance(kind, str) else list(kind)
    if "enum" in node:
        return list(dict.fromkeys(_JSON_TYPES[type(each)] for each in node["enum"] if type(each) in _JSON_TYPES))
    return ["object"] if "properties" in node else ["array"] if "items" in node else []


def _merged(inner: Schema, outer: Schema) -> Schema:
    merged = inner | outer
    if "properties" in inner and "properties" in outer:
        merged["properties"] = inner["properties"] | outer["properties"]
    if "required" in inner and "required" in outer:
        merged["required"] = [*inner["required"], *outer["required"]]
    return merged


def _references(node: Any, *, holds_names: bool = False) -> Iterator[str]:
    if isinstance(node, list):
        for each in node:
            yield from _references(each)
    elif isinstance(node, dict):
        for key, value in node.items():
            if holds_names or (key not in _DATA_KEYWORDS and not isinstance(value, str)):
                yield from _references(value, holds_names=not holds_names and key in ("properties", "$defs"))
            elif key in ("$ref", "$dynamicRef"):
                yield value
