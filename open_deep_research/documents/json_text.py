"""Write JSON in one compact layout. Numbers, repeated keys and the order of keys stay as written."""

import json
import re
from json.encoder import encode_basestring

from open_deep_research.core.evidence import Document
from open_deep_research.documents.payload import Payload
from open_deep_research.documents.text import read_text

_WIDTH = 160
_LONGEST_LAID_OUT = 20_000_000
_ESCAPES = re.compile(r"\\\\|(?:\\u(?!00[0-7])[0-9a-fA-F]{4})+")
_SPACE = re.compile(r"\s*")
_LITERALS = {True: "true", False: "false", None: "null"}


def read_json(payload: Payload) -> Document:
    text = payload.text
    if len(text) > _LONGEST_LAID_OUT:
        return Document(_unescaped(text if "\n" in text[:100_000] else text.replace('},{"', '},\n{"')))
    try:
        return Document("\n".join(_lay_out(value) for value in _values(text)))
    except (ValueError, RecursionError) as error:
        if payload.suffix in (".json", ".jsonl", ".jsonld", ".ipynb") or payload.media_type.endswith("json"):
            return Document(_unescaped(text), notes=(f"This is not valid JSON ({error}), so it is given as written.",))
        return read_text(payload)


def _values(text: str) -> list[object]:
    """Parse JSON or JSON Lines. An object comes as a tuple of pairs, and a number as the bytes that spell it."""
    decoder = json.JSONDecoder(
        object_pairs_hook=tuple, parse_float=str.encode, parse_int=str.encode, parse_constant=str.encode, strict=False
    )
    values, text, position = [], text.strip(), 0
    while position < len(text):
        value, end = decoder.raw_decode(text, position)
        values.append(value)
        gap = _SPACE.match(text, end)
        position = gap.end() if gap else end
        if position < len(text) and "\n" not in text[end:position]:
            raise json.JSONDecodeError("Extra data", text, position)
    return values


def _lay_out(value: object, margin: str = "\n") -> str:
    if isinstance(value, str):
        return encode_basestring(value)
    if isinstance(value, bytes):
        return value.decode()
    inner = margin + " "
    if isinstance(value, tuple):
        opening, closing = "{}"
        items = [f"{encode_basestring(key)}: {_lay_out(item, inner)}" for key, item in value]
    elif isinstance(value, list):
        opening, closing = "[]"
        items = [_lay_out(item, inner) for item in value]
    else:
        return _LITERALS[None if value is None else bool(value)]
    if sum(map(len, items)) + 2 * len(items) <= _WIDTH:
        return f"{opening}{', '.join(items)}{closing}"
    if (per_line := _WIDTH // (max(map(len, items)) + 2)) > 4 and opening == "[":
        items = [", ".join(items[start : start + per_line]) for start in range(0, len(items), per_line)]
    return f"{opening}{inner}{f',{inner}'.join(items)}{margin}{closing}"


def _unescaped(text: str) -> str:
    return _ESCAPES.sub(lambda escape: escape[0] if escape[0] == "\\\\" else json.loads(f'"{escape[0]}"'), text)
