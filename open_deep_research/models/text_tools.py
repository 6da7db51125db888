"""Tool calling in plain text, for models that have no other and for replies that ignore the one they have."""

import ast
import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from open_deep_research.models.base import Message, Reply, Request, ToolCall

_HOW_TO_CALL = (
    "\n\nTo call a tool, write one JSON object on a line of its own, then stop: "
    '{"name": "tool_name", "arguments": {"argument": "value"}}\nThe tools:\n'
)
_THINKING = re.compile(r"\A\s*<(think|thinking)>.*?(?:</\1>|\Z)\s*|\A[^<]*</think>\s*", re.DOTALL)
_END_OF_THINKING = re.compile(r"^</think>\s*|</think>[ \t]*\n\s*", re.MULTILINE)
_WRAPPING = re.compile(r"</?tool_call>|```(?:json)?|^[ \t]*(?:Action:|[\[\],]+)\s*$", re.MULTILINE)
_OBJECT_START = re.compile(r"""\{\s*"|^(?=(?P<line>\{'.*\}))\{""", re.MULTILINE)
_LONGEST_ASIDE = 60


def in_plain_text(request: Request) -> Request:
    """Rewrite the conversation with only system, user and assistant turns, and no `tools`."""
    messages: list[Message] = []
    for message in request.messages:
        role, content = message["role"], message.get("content") or ""
        if role == "tool":
            role, content = "user", f"Result of the call:\n{content}"
        for call in message.get("tool_calls", ()):
            function = call["function"]
            content += f'\n{{"name": {json.dumps(function["name"])}, "arguments": {function["arguments"]}}}'
        if role == "system" and request.tools:
            content += _HOW_TO_CALL + "\n".join(json.dumps(tool["function"]) for tool in request.tools)
        if messages and messages[-1]["role"] == role and isinstance(content, str):
            messages[-1]["content"] += f"\n\n{content}"
        else:
            messages.append({"role": role, "content": content})
    return replace(request, messages=messages, tools=[])


def parse_text_tool_calls(reply: Reply, request: Request, *, is_legacy: bool = False) -> Reply:
    """Remove inline thinking from the reply, and turn tool calls that it wrote as text into real ones.

    It is cut where it goes on to invent a call's result. An `is_legacy` run reads it as the first release did.
    """
    text = _THINKING.sub("", reply.text)
    if not is_legacy and (closing := _END_OF_THINKING.search(text)):
        # A chat template may open the thinking itself, so that the reply only closes it.
        text = text[closing.end() :]
    names = {tool["function"]["name"] for tool in request.tools}
    if reply.tool_calls or not names:
        return replace(reply, text=text)
    calls: list[ToolCall] = []
    thought, position = text, 0
    for start, end, value in json_objects(text):
        found = list(_calls_in(value, names))
        if not found or (is_legacy and text.startswith("{'", start)):
            continue
        between = _WRAPPING.sub("", text[position:start]).strip()
        if not calls:
            thought = between
        elif not is_legacy and _is_invented_result(between, found):
            break
        calls, position = calls + found, end
    return replace(reply, text=thought, tool_calls=tuple(calls))


def json_objects(text: str) -> Iterator[tuple[int, int, Any]]:
    """Yield each JSON object in the text, with its start and end. One in Python's spelling counts too."""
    decoder, position = json.JSONDecoder(strict=False), 0
    while opening := _OBJECT_START.search(text, position):
        try:
            value, position = decoder.raw_decode(text, opening.start())
        except (ValueError, RecursionError):
            position = opening.end()
            if not opening["line"] or (value := _python_object(opening["line"])) is None:
                continue
            position = opening.end("line")
        yield opening.start(), position, value


def _python_object(line: str) -> Any:
    try:
        return ast.literal_eval(line)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None


def _is_invented_result(between: str, following: list[ToolCall]) -> bool:
    """Return whether the text between two calls is more than a word on the next, or leads to an answer."""
    is_brief = len(between) <= _LONGEST_ASIDE and "\n" not in between and "{" not in between
    return bool(between) and (not is_brief or any(call.name == "final_answer" for call in following))


def _calls_in(value: Any, names: set[str]) -> Iterator[ToolCall]:
    if not isinstance(value, dict):
        return
    name = next((value[key] for key in ("name", "tool", "action") if isinstance(value.get(key), str)), None)
    if name is not None and name in names:
        keys = ("arguments", "parameters", "args", "input", "action_input")
        arguments: Any = next((value[key] for key in keys if key in value), {})
        yield ToolCall("", name, arguments if isinstance(arguments, str) else json.dumps(arguments))
    else:
        inner = value.get("tool_calls")
        for item in inner if isinstance(inner, list) else [value.get("function")]:
            yield from _calls_in(item, names)
