"""Records what programs may rely on, so that tests/surface can hold later versions to it.

Run it from the checkout of a release: python -m scripts.freeze_surface tests/surface/VERSION.json

A surface maps each part (a function, class, command, route or tool) to its members (arguments, fields or flags), and
each member to its facts: `required`, `position`, `default`, `choices`. Annotations and module paths are left out.
"""

import argparse
import asyncio
import dataclasses
import inspect
import json
import os
import re
import sys
import tempfile
import typing
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path
from typing import Any
from unittest.mock import patch

from pydantic import BaseModel

import open_deep_research as odr
from open_deep_research.cli.arguments import build_parser
from open_deep_research.server.app import create_app
from open_deep_research.server.mcp import create_server
from tests.support.model_server import ModelServer, call, code

Members = dict[str, dict[str, Any]]
Surface = dict[str, Members]
Parts = Iterator[tuple[str, Members]]
# These wire a public class into a run. Only a program that imports submodules could use them.
_WIRING = {"opener", "searcher", "span", "context", "uses_open_page"}


def breaking_changes(released: Surface, current: Surface) -> list[str]:
    """List each difference that could break a program written against `released`."""
    changes = []
    for part, members in released.items():
        if part not in current:
            changes.append(f"{part} is gone")
            continue
        for name in members:
            if name not in current[part]:
                changes.append(f"{part}: {name} is gone")
        for name, facts in current[part].items():
            changes += [f"{part}: {name} {change}" for change in _member_changes(members.get(name, {}), facts)]
    return changes


def _member_changes(old: dict[str, Any], new: dict[str, Any]) -> Iterator[str]:
    if new.get("required") and not old.get("required"):
        yield "is now required"
    for fact in ("position", "default", "takes_value", "repeats", "positional_only"):
        if fact in old and old[fact] != new.get(fact):
            yield f"changed its {fact} from {old[fact]!r} to {new.get(fact)!r}"
    if "choices" in new:
        for choice in old.get("choices", []):
            if choice not in new["choices"]:
                yield f"lost the choice {choice!r}"


def current_surface() -> Surface:
    """Read the surface of the code that is imported, in an empty folder and with no user's settings."""
    variables = {name: value for name, value in os.environ.items() if not name.startswith("ODR_")}
    with tempfile.TemporaryDirectory() as folder, chdir(folder), patch.dict(os.environ, variables, clear=True):
        os.environ.update(ODR_HOME=folder, ODR_EMBEDDING_MODEL="none")
        readers = (_python(), command_parts(build_parser(), "odr"), _routes(), _mcp_tools(), _seen_in_runs())
        return {part: members for reader in readers for part, members in reader}


def _python() -> Parts:
    for name in odr.__all__:
        value = getattr(odr, name)
        yield from (_class if inspect.isclass(value) else function_parts)(f"python {name}", value)
    yield "settings", schema_fields(odr.Settings.model_json_schema(), is_input=True)


def function_parts(part: str, function: Any) -> Parts:
    """Describe a function's arguments, and the record that it returns."""
    signature = inspect.signature(function)
    members: Members = {}
    parameters = [each for each in signature.parameters.values() if each.name not in {"self", *_WIRING}]
    for position, parameter in enumerate(parameters):
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            members["*" if parameter.kind == parameter.VAR_POSITIONAL else "**"] = {}
            continue
        facts = members[parameter.name] = {}
        if parameter.default is parameter.empty:
            facts["required"] = True
        elif isinstance(parameter.default, str | int | float | tuple | None):
            facts["default"] = json.loads(json.dumps(parameter.default))
        if parameter.kind != parameter.KEYWORD_ONLY:
            facts["position"] = position
        facts["positional_only"] = parameter.kind == parameter.POSITIONAL_ONLY
    yield f"{part}()", members
    yield from _records(f"{part}() result", signature.return_annotation)


def _class(part: str, cls: type) -> Parts:
    members: Members = {name: {} for name in _fields(cls)}
    if issubclass(cls, odr.ResearchError):
        members["caught as ResearchError"] = {}
    for name in sorted({name for base in cls.__mro__ if _is_ours(base) for name in vars(base)}):
        if name.startswith("_") or name in _WIRING or hasattr(BaseModel, name):
            continue
        members[name] = {}
        if inspect.isroutine(getattr(cls, name, None)):
            yield from function_parts(f"{part}.{name}", getattr(cls, name))
    yield part, members
    if issubclass(cls, BaseModel) or inspect.isfunction(cls.__init__) or hasattr(cls, "_fields"):
        yield f"{part}()", _constructor(cls)
    for name, annotation in _fields(cls).items():
        yield from _records(f"{part}.{name}", annotation)


def _constructor(cls: type) -> Members:
    """Read a constructor's arguments, with those that it passes on to a base class of ours."""
    _, members = next(function_parts("", cls.__init__ if cls is odr.Settings else cls))
    if "**" in members and _is_ours(cls.__base__):
        del members["**"]
        return _constructor(cls.__base__) | members
    return members


def _records(part: str, annotation: Any) -> Parts:
    """Describe the records that a public name hands out. They go by the way to them, since their names are private."""
    for inner in typing.get_args(annotation):
        yield from _records(part, inner)
    if inspect.isclass(annotation) and _is_ours(annotation) and (fields := _fields(annotation)):
        properties = [name for name, value in vars(annotation).items() if isinstance(value, property)]
        yield part, {name: {} for name in [*fields, *properties] if not name.startswith("_")}


def _is_ours(cls: type) -> bool:
    return cls.__module__.startswith(odr.__name__)


def _fields(cls: type) -> dict[str, Any]:
    if issubclass(cls, BaseModel):
        return {name: field.annotation for name, field in cls.model_fields.items()}
    if dataclasses.is_dataclass(cls):
        return {field.name: field.type for field in dataclasses.fields(cls) if not field.name.startswith("_")}
    return {name: cls.__annotations__[name] for name in getattr(cls, "_fields", ())}


def command_parts(parser: argparse.ArgumentParser, command: str) -> Parts:
    """Describe a command and those under it."""
    members: Members = {}
    position = 0
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, child in action.choices.items():
                yield from command_parts(child, f"{command} {name}")
            continue
        facts: dict[str, Any] = {"takes_value": action.nargs != 0}
        if action.nargs in ("*", "+") or isinstance(action, argparse._AppendAction):
            facts["repeats"] = True
        if action.required and action.nargs != "*":
            facts["required"] = True
        if action.choices:
            facts["choices"] = list(action.choices)
        if action.nargs != 0 and isinstance(action.default, str | int | float):
            facts["default"] = action.default
        members |= dict.fromkeys(action.option_strings, facts)
        if not action.option_strings:
            position += 1
            members[f"argument {position}"] = facts
    yield f"command {command}", members


def _routes() -> Parts:
    document = create_app(odr.Settings()).openapi()
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            part = f"route {method.upper()} {path}"
            parameters = operation.get("parameters", [])
            query = {
                "properties": {each["name"]: each["schema"] for each in parameters},
                "required": [each["name"] for each in parameters if each.get("required")],
            }
            members = schema_fields(query, document, is_input=True)
            for content in operation.get("requestBody", {}).get("content", {}).values():
                members |= schema_fields(content["schema"], document, is_input=True, prefix="body.")
            yield part, members
            for status, response in operation["responses"].items():
                if status.startswith("2"):
                    schema = response.get("content", {}).get("application/json", {}).get("schema", {})
                    yield f"{part} reply {status}", schema_fields(schema, document, is_input=False)


def _mcp_tools() -> Parts:
    for tool in asyncio.run(create_server(odr.Settings(), lambda event: None).list_tools()):
        yield f"mcp {tool.name}", schema_fields(tool.input_schema, is_input=True)
        yield f"mcp {tool.name} result", schema_fields(tool.output_schema or {}, is_input=False)


def schema_fields(schema: dict[str, Any], root: Any = None, *, is_input: bool, prefix: str = "") -> Members:
    """Flatten a JSON Schema into dotted field names."""
    root = root or schema
    members: Members = {}
    for form in _forms(schema, root):
        for name, field in form.get("properties", {}).items():
            facts = members[prefix + name] = {}
            if is_input and not prefix.removeprefix("body.") and name in form.get("required", ()):
                facts["required"] = True
            if is_input and field.get("default") is not None:
                facts["default"] = field["default"]
            if choices := [choice for each in _forms(field, root) for choice in each.get("enum", ())]:
                facts["choices"] = choices
            # The limit ends schemas that contain themselves.
            if prefix.count(".") < 3:
                members |= schema_fields(field, root, is_input=is_input, prefix=f"{prefix}{name}.")
    return members


def _forms(schema: dict[str, Any], root: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Look through references, unions and arrays."""
    if "$ref" in schema:
        target = root
        for key in schema["$ref"].split("/")[1:]:
            target = target[key]
        schema = target
    yield schema
    for inner in [*schema.get("anyOf", ()), *schema.get("oneOf", ()), schema.get("items")]:
        if inner:
            yield from _forms(inner, root)


def _seen_in_runs() -> Parts:
    """Read the tools from the requests that a scripted model receives, and the events from `on_event`."""
    # The knowledge graph is offered only when it has something in it.
    fact = "Marrow Point was built by Ada Quill."
    odr.Library().add(fact, confidence="checked", sources=[{"url": "https://example.org/light", "quote": fact}])
    events: list[Any] = []
    for agent in ("researcher", "solo"):
        with ModelServer() as server:
            server.script(
                manager=[code("search_agent('Look')"), code("final_answer('done')")],
                researcher=call("final_answer", answer="done"),
                writer="FINAL ANSWER: done",
            )
            settings = server.settings(solo=agent == "solo", library=True, search="searxng")
            with patch.dict(os.environ, SEARXNG_URL=server.url):
                odr.ask("Who built Marrow Point?", on_event=events.append, **settings)
        for tool in server.seen_by("researcher")[0].body["tools"]:
            function = tool["function"]
            yield f"tool of {agent} {function['name']}", schema_fields(function["parameters"], is_input=True)
        for prompt in server.seen_by("manager")[:1]:
            for name, arguments in re.findall(r"^\W*(\w+)\(([^)]*)\):", prompt.texts[0], re.MULTILINE):
                yield f"tool of manager {name}", _written_arguments(arguments)
    for event in events:
        yield f"event {event.type}", {name: {} for name in _fields(type(event))}


def _written_arguments(arguments: str) -> Members:
    found = enumerate(re.findall(r"(\w+)(=[^,]*)?", arguments))
    return {name: {"position": position, "required": not default} for position, (name, default) in found}


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    lines = [f"{json.dumps(part)}: {json.dumps(members)}" for part, members in sorted(current_surface().items())]
    Path(sys.argv[1]).write_text("{\n" + ",\n".join(lines) + "\n}\n")
