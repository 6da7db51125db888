"""Finds the tool calls that a model wrote as XML. No XML parser reads them: values are raw and tags go missing."""

import ast
import html
import json
import re
import textwrap
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

Properties = Mapping[str, Mapping[str, Any]]
"""The JSON Schema of each of a tool's arguments."""

_NAME = r"[A-Za-z_][\w.-]{0,80}"
# Such as `minimax:`, or DeepSeek's marker between wide bars.
_PREFIX = r"(?:\w{1,20}:|[｜|]\w{1,20}[｜|])?"
_CALL_TAG = rf"{_PREFIX}(?:function_calls?|function|invoke|tool_calls?|tool_use|use_tool|tool)"
_NAMED = rf"""(?:\s*=|\s+name\s*=)\s*["']?({_NAME})["']?[^<>\n]{{0,80}}>"""
_MARKED_CALL = (
    rf"<{_CALL_TAG}(?:{_NAMED}"
    rf"|>\s*<(?:tool_name|name)>\s*({_NAME})\s*</(?:tool_name|name)>"
    rf"|>\s*({_NAME})(?=\s*(?:<arg_key>|</tool_call>|\Z)))"
)
_ATTRIBUTE = rf"""\s+({_NAME})\s*=\s*(?:"([^"]*)"|'([^']*)')"""
_CALL = re.compile(rf"(?<!`)(?:{_MARKED_CALL}|<(?P<bare>{_NAME})(?P<attributes>(?:{_ATTRIBUTE})*)\s*(?P<empty>/)?>)")
_MARKED_ARGUMENT = re.compile(
    rf"<{_PREFIX}(?:parameter|param|argument|arg){_NAMED}|<arg_key>\s*({_NAME})\s*(?:</arg_key>\s*)?<arg_value>"
)
_MARKED_ARGUMENT_END = re.compile(rf"</{_PREFIX}(?:parameter|param|argument|arg|arg_value)>")
_ELEMENT = re.compile(rf"<({_NAME})>")
_ELEMENT_END = re.compile(rf"</({_NAME})>")
_FILLER = re.compile(r"(?:\s|</?(?:parameters|arguments|args)>)*")
_CUT_TAG = re.compile(r"<(?:/[\w:｜|]*)?\s*\Z")
_UNESCAPED = re.compile(r"<|&(?!(?:amp|lt|gt|quot|apos|#\d+);)")
_DEEPEST = 5

WRAPPING = re.compile(rf"</?{_CALL_TAG}>|```xml")
"""What models put round their calls."""


class XmlCall(NamedTuple):
    """A call and its place in the text. One that `is_closed` cannot have lost anything at its end."""

    start: int
    end: int
    name: str
    arguments: dict[str, Any]
    is_closed: bool


def xml_calls(text: str, tools: Mapping[str, Properties]) -> Iterator[XmlCall]:
    """Yield each call in the text, with its values typed by the schemas in `tools`.

    Markup that is only used for calls may name any tool, so that the model is told of a wrong name.
    """
    position = 0
    while opening := _CALL.search(text, position):
        position = opening.end()
        if opening["bare"] and opening["bare"] not in tools:
            continue
        name = (opening["bare"] or opening[1] or opening[2] or opening[3]).removeprefix("functions.")
        if call := _read_call(text, opening, name, tools):
            position = call.end
            yield call


def _read_call(text: str, opening: re.Match[str], name: str, tools: Mapping[str, Properties]) -> XmlCall | None:
    properties = tools.get(name, {})
    written = {key: double or single for key, double, single in re.findall(_ATTRIBUTE, opening["attributes"] or "")}
    end, is_closed, given = opening.end(), True, {}
    if not opening["empty"]:
        closing = re.compile(rf"</(?:{_CALL_TAG}|{re.escape(name)})>")
        names = "|".join(re.escape(each) for each in {name, *tools} if each == name or each not in properties)
        boundary = re.compile(rf"{closing.pattern}|<{_CALL_TAG}>|{_MARKED_CALL}|(?<=\n)<(?:{names})\s*/?>|\Z")
        while argument := _read_argument(text, end, properties, boundary):
            key, written[key], end = argument
        end = _past_filler(text, end)
        if not written:
            stop = _first(boundary, text, end, len(text))
            body = _CUT_TAG.sub("", text[end:stop]).strip()
            starts_line = not text[text.rfind("\n", 0, opening.start()) + 1 : opening.start()].strip()
            if not closing.match(text, stop) and opening["bare"] and not (starts_line and text[end:stop].strip()):
                # A sentence only mentions the tool.
                return None
            if body.startswith("{") and isinstance(value := _literal(body.partition("</arg")[0]), dict):
                given, end = value, stop
            elif body and properties:
                written, end = {next(iter(properties)): body}, stop
        closed = closing.match(text, end)
        end, is_closed = closed.end() if closed else end, bool(closed)
    arguments = given | {key: _typed(value, properties.get(key, {})) for key, value in written.items()}
    return XmlCall(opening.start(), end, name, arguments, is_closed)


def _read_argument(
    text: str, position: int, properties: Properties, boundary: re.Pattern[str]
) -> tuple[str, str, int] | None:
    """Return the name, text and end of the argument at `position`. `boundary` matches where its call must end."""
    position = _past_filler(text, position)
    if opening := _MARKED_ARGUMENT.match(text, position):
        key = opening[1] or opening[2]
        closing, following = re.compile(rf"{_MARKED_ARGUMENT_END.pattern}|</{re.escape(key)}>"), _MARKED_ARGUMENT
    elif (opening := _ELEMENT.match(text, position)) and not boundary.match(text, position):
        key = opening[1]
        closing = re.compile(f"</{re.escape(key)}>")
        following = re.compile("|".join(f"<{re.escape(each)}>" for each in {key, *properties}))
    else:
        return None
    start = opening.end()
    limit = _first(following, text, start, len(text))
    if closed := closing.search(text, start, limit):
        return key, text[start : closed.start()], closed.end()
    end = _first(boundary, text, start, limit)
    return key, _CUT_TAG.sub("", text[start:end]), end


def _first(pattern: re.Pattern[str], text: str, start: int, limit: int) -> int:
    found = pattern.search(text, start, limit)
    return found.start() if found else limit


def _past_filler(text: str, position: int) -> int:
    filler = _FILLER.match(text, position)
    return filler.end() if filler else position


def _typed(written: str, schema: Mapping[str, Any], depth: int = 0) -> Any:
    """Convert a value to its schema's type. What does not fit stays text, for the tool to refuse."""
    text, kind = _plain(written), schema.get("type")
    if kind not in ("integer", "number", "boolean", "array", "object") or depth > _DEEPEST:
        return text
    if text.lower() in ("", "null", "none"):
        return None
    if kind == "boolean":
        return {"true": True, "false": False}.get(text.lower(), text)
    children = list(_children(text)) if text.startswith("<") else []
    if kind == "object" and children:
        return {key: _typed(value, schema.get("properties", {}).get(key, {}), depth + 1) for key, value in children}
    value = _literal(text)
    if kind == "array" and not isinstance(value, list):
        items = [item for _, item in children] or [written]
        return [_typed(item, schema.get("items", {}), depth + 1) for item in items]
    return value


def _children(text: str) -> Iterator[tuple[str, str]]:
    """Yield the name and text of each outermost element that is closed."""
    last_ends = {closing[1]: closing.start() for closing in _ELEMENT_END.finditer(text)}
    position = 0
    while opening := _ELEMENT.search(text, position):
        name, position = opening[1], opening.end()
        # Otherwise each unclosed tag would cost a search to the end of the text.
        if last_ends.get(name, -1) >= position:
            position = text.index(f"</{name}>", position)
            yield name, text[opening.end() : position]


def _plain(written: str) -> str:
    text = textwrap.dedent(written).strip()
    if text.startswith("<![CDATA[") and text.endswith("]]>"):
        return text.removeprefix("<![CDATA[").removesuffix("]]>")
    # Most models escape nothing, so entities count only in a value that is escaped throughout.
    return text if _UNESCAPED.search(text) else html.unescape(text)


def _literal(text: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(text, strict=False)
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        # Through JSON, since Python has values, such as sets, that no call can hold.
        return json.loads(json.dumps(ast.literal_eval(text)))
    return text
