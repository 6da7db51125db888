"""Tool calling in plain text, for models that have no other and for replies that ignore the one they have."""

import ast
import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from open_deep_research.core.text import clean_value
from open_deep_research.models.base import Message, Reply, Request, ToolCall
from open_deep_research.models.cleaning import clean_call
from open_deep_research.models.xml_calls import WRAPPING, xml_calls

_HOW_TO_CALL = (
    "\n\nTo call a tool, write one JSON object on a line of its own, then stop: "
    '{"name": "tool_name", "arguments": {"argument": "value"}}\nThe tools:\n'
)
_THINKING = re.compile(r"\A\s*<(think|thinking)>.*?(?:</\1>|\Z)\s*|\A[^<]*</think>\s*", re.DOTALL)
_END_OF_THINKING = re.compile(
    r"^</think(?:ing)?>\s*|</think>[ \t]*\n\s*"
    # Within a line it counts only if nothing opened it and it is not quoted, since code or prose may speak of it.
    r"""|\A(?:(?!<think|</think)[\s\S])*+(?<![`'"])</think(?:ing)?>(?=\s*[<A-Z]|\w)\s*""",
    re.MULTILINE,
)
_WRAPPING = re.compile(r"</?tool_call>|```(?:json)?|^[ \t]*(?:Action:|[\[\],]+)\s*$", re.MULTILINE)
_OBJECT_START = re.compile(r"""\{\s*"|^(?=(?P<line>\{'.*\}))\{""", re.MULTILINE)
_LONGEST_ASIDE = 60

_Written = tuple[int, int, list[ToolCall]]
"""Calls, after their start and end in the text."""


def in_plain_text(request: Request) -> Request:
    """Rewrite the conversation with only system, user and assistant turns, and no `tools`."""
    messages: list[Message] = []
    for message in request.messages:
        role, content = message["role"], message.get("content") or ""
        if role == "tool":
            role, content = "user", f"Result of the call:\n{content}"
        for call in message.get("tool_calls", ()):
            function = call["function"]
            line = f'{{"name": {json.dumps(function["name"])}, "arguments": {function["arguments"]}}}'
            content = f"{content}\n{line}" if content else line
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
    reply = replace(reply, text=text)
    if reply.tool_calls or not request.tools:
        return reply
    return with_written_calls(reply, request.tools, is_legacy=is_legacy)


def with_written_calls(reply: Reply, tools: list[dict[str, Any]], *, is_legacy: bool = False) -> Reply:
    """Return the reply with the calls that its text holds as JSON or XML, and only the text that precedes them."""
    text = reply.text
    calls: list[ToolCall] = []
    thought, position = text, 0
    written = list(_json_calls(text, tools, is_legacy=is_legacy))
    if not is_legacy:
        written = sorted([*written, *_xml_calls(reply, tools)], key=lambda each: each[0])
    for start, end, found in written:
        if start < position:
            # It is part of another call's argument.
            continue
        between = text[position:start] if is_legacy else WRAPPING.sub("", text[position:start])
        between = _WRAPPING.sub("", between).strip()
        if not calls:
            thought = between
        elif not is_legacy and _is_invented_result(between, found):
            break
        calls, position = calls + found, end
    return replace(reply, text=thought, tool_calls=tuple(map(clean_call, calls)))


def _json_calls(text: str, tools: list[dict[str, Any]], *, is_legacy: bool) -> Iterator[_Written]:
    names = {tool["function"]["name"] for tool in tools}
    for start, end, value in json_objects(text):
        found = list(_calls_in(value, names))
        if found and not (is_legacy and text.startswith("{'", start)):
            yield start, end, found


def _xml_calls(reply: Reply, tools: list[dict[str, Any]]) -> Iterator[_Written]:
    functions = (tool["function"] for tool in tools)
    properties = {each["name"]: each.get("parameters", {}).get("properties", {}) for each in functions}
    calls = list(xml_calls(reply.text, properties))
    if reply.cut_off and calls and not calls[-1].is_closed:
        # The reply's limit may have taken an argument, or the end of one.
        calls.pop()
    for call in calls:
        yield call.start, call.end, [ToolCall("", call.name, json.dumps(call.arguments))]


def json_objects(text: str) -> Iterator[tuple[int, int, Any]]:
    """Yield each JSON object in the text, with its start and end. One in Python's spelling counts too."""
    decoder, position = json.JSONDecoder(strict=False), 0
    while opening := _OBJECT_START.search(text, position):
        try:
            value, position = decoder.raw_decode(text, opening.start())
            value = clean_value(value)
        except (ValueError, RecursionError):
            position = opening.end()
            if not opening["line"] or (value := _python_object(opening["line"])) is None:
                continue
            position = opening.end("line")
        yield opening.start(), position, value


def _python_object(line: str) -> Any:
    try:
        return clean_value(ast.literal_eval(line))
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
