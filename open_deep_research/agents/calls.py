"""Turns what a model wrote into a call of a tool, forgiving the slips that leave the meaning clear."""

import ast
import inspect
import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from smolagents import Tool
from smolagents import tool as tool_from_function
from smolagents.tools import get_json_schema

from open_deep_research.agents.context import Context
from open_deep_research.core.errors import ResearchError, SetupError
from open_deep_research.core.evidence import Document, Source
from open_deep_research.core.secrets import redact
from open_deep_research.core.text import clip


class ToolError(ResearchError):
    """A call that is wrong, or a user's tool that failed."""


@dataclass(frozen=True)
class Call:
    """A tool call with its arguments parsed."""

    id: str
    name: str
    arguments: dict[str, Any]

    def __str__(self) -> str:
        return f"{self.name}({clip(', '.join(map(str, self.arguments.values())), 200)})"


class RecordedTool(Tool):
    """A program's tool during a replay, where all its results come from the log."""

    output_type = "any"
    skip_forward_signature_validation = True

    def __init__(self, name: str, description: str, inputs: dict[str, Any]) -> None:
        super().__init__()
        self.name, self.description, self.inputs = name, description, inputs


class AsyncFunctionTool(Tool):
    """An `async def`, which smolagents' own decorator refuses. Calling it gives a coroutine."""

    output_type = "any"
    skip_forward_signature_validation = True

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        schema = get_json_schema(function)["function"]
        self.name, self.description = schema["name"], schema["description"]
        self.inputs, self.forward = schema["parameters"]["properties"], function


def schema_of(tool: Tool) -> dict[str, Any]:
    properties = {
        name: {key: value for key, value in spec.items() if value and key != "nullable"}
        | ({"type": "string"} if spec["type"] == "any" else {})
        for name, spec in tool.inputs.items()
    }
    parameters = {"type": "object", "properties": properties} | ({"required": r} if (r := _required(tool)) else {})
    return {
        "type": "function",
        "function": {"name": tool.name, "description": tool.description, "parameters": parameters},
    }


def signature_of(tool: Tool) -> str:
    names = (name if name in _required(tool) else f"{name}=None" for name in tool.inputs)
    return f"{tool.name}({', '.join(names)})"


def parse_arguments(written: str, tool: Tool | None) -> dict[str, Any]:
    """Parse JSON, JSON inside a JSON string, a Python literal, or the bare value of the first argument."""
    value: Any = written.strip() or {}
    for _ in range(2):
        if isinstance(value, str):
            value = _literal(value)
    if isinstance(value, dict):
        return value
    if value is None or tool is None or not tool.inputs or written.lstrip().startswith("{"):
        return {}
    return {next(iter(tool.inputs)): value}


def checked_arguments(tool: Tool, arguments: dict[str, Any]) -> dict[str, Any]:
    given = {name: value for name, value in arguments.items() if value is not None}
    unknown, missing = (
        [name for name in given if name not in tool.inputs],
        [n for n in _required(tool) if n not in given],
    )
    if len(unknown) == len(missing) == 1:
        given[missing.pop()] = given.pop(unknown.pop())
    if missing or (unknown and tool.inputs):
        problem = f"{missing[0]} is missing" if missing else f"there is no argument {unknown[0]}"
        raise ToolError(f"Call it as {signature_of(tool)}, with valid JSON: {problem}.")
    return {name: _as_kind(name, given[name], spec["type"]) for name, spec in tool.inputs.items() if name in given}


def as_tool(given: Tool | Callable[..., Any]) -> Tool:
    """Make a tool of a function with type hints and a docstring that describes its arguments."""
    if isinstance(given, Tool):
        return given
    try:
        return AsyncFunctionTool(given) if inspect.iscoroutinefunction(given) else tool_from_function(given)
    except Exception as error:
        raise SetupError(f"{given!r} cannot be used as a tool: {error}") from None


def call_users_tool(context: Context, tool: Tool, arguments: dict[str, Any]) -> Any:
    """Call a program's own tool, and log and return its result as JSON data."""
    budget = context.span.budget

    def call() -> Any:
        try:
            return json.loads(json.dumps(context.caller.resolve(tool(**arguments), budget.check), default=str))
        except Exception as error:
            budget.check()  # Being cut short is no failure of the tool's.
            raise ToolError(redact(f"{tool.name} failed: {type(error).__name__}: {error}")) from error

    return context.span.observe("tool", [tool.name, arguments], lambda: budget.wait_for(call))


def tool_source(context: Context, call: Call, value: Any) -> Source:
    """Return the result of a user's tool as a source."""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return Source(f"tool:{call.name}", Document(text, str(call)), context.today)


def _required(tool: Tool) -> list[str]:
    return [name for name, spec in tool.inputs.items() if not spec.get("nullable")]


def _literal(text: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(text, strict=False)
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        if text.startswith("{"):
            return ast.literal_eval(text)
    return text


def _as_kind(name: str, value: Any, kind: Any) -> Any:
    if kind == "string" and not isinstance(value, str):
        return json.dumps(value, ensure_ascii=False)
    if kind in ("integer", "number") and isinstance(value, str):
        try:
            return (int if kind == "integer" else float)(value) if value.strip() else None
        except ValueError:
            raise ToolError(f"{name} must be a number, not {value!r}.") from None
    return value
