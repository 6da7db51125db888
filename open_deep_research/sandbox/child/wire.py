"""The form in which values cross between the parent and the code: lines of JSON, of bounded size."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

MAX_MESSAGE_BYTES = 16 * 2**20
_MAX_ITEMS = 1_000_000
_MAX_DEPTH = 50
# Python refuses to parse an integer of more than 4,300 digits.
_MAX_INT_BITS = 14_000
_TOO_LARGE = "the value is too large to pass on; write it to a file instead"


def encode(message: Mapping[str, Any]) -> bytes:
    line = json.dumps(message, ensure_ascii=False).encode(errors="replace")
    if len(line) > MAX_MESSAGE_BYTES:
        raise ValueError(_TOO_LARGE)
    return line + b"\n"


def to_json(value: Any) -> Any:
    """Convert any value to the nearest JSON data. Raise ValueError if it is endless, huge or contains itself."""
    items = chars = 0

    def convert(value: Any, depth: int) -> Any:
        nonlocal items, chars
        items += 1
        if items > _MAX_ITEMS:
            raise ValueError(_TOO_LARGE)
        if depth > _MAX_DEPTH:
            raise ValueError("the value contains itself, or is nested too deeply to pass on")
        value = _unwrap(value)
        if value is None or isinstance(value, bool):
            return value
        if isinstance(value, int):
            return int(value) if value.bit_length() <= _MAX_INT_BITS else str(value)
        if isinstance(value, float):
            return float(value)
        if isinstance(value, Mapping):
            return {str(convert(key, depth + 1)): convert(item, depth + 1) for key, item in value.items()}
        if isinstance(value, Iterable) and not isinstance(value, str):
            converted = [convert(item, depth + 1) for item in value]
            return _in_order(converted) if isinstance(value, set | frozenset) else converted
        text = str(value)
        chars += len(text)
        if chars > MAX_MESSAGE_BYTES:
            raise ValueError(_TOO_LARGE)
        # A lone surrogate would break whatever stores the text later.
        return text.encode(errors="replace").decode()

    return convert(value, 0)


def _unwrap(value: Any) -> Any:
    """Convert a library's value to plain Python, without importing the library."""
    kind = type(value)
    library = kind.__module__.partition(".")[0]
    if library == "pandas":
        if kind.__name__ in ("NAType", "NaTType"):
            return None
        if kind.__name__ in ("DataFrame", "Series"):
            labelled = any(value.index.names) or value.index.dtype.kind != "i"
            if kind.__name__ == "Series":
                return value.to_dict() if labelled else value.tolist()
            return (value.reset_index(allow_duplicates=True) if labelled else value).to_dict("records")
    if library == "numpy" and hasattr(value, "tolist"):
        # As numbers, dates and durations would be counts of nanoseconds.
        return (value.astype(str) if value.dtype.kind in "mM" else value).tolist()
    if isinstance(value, bytes | bytearray):
        return value.decode(errors="replace")
    if hasattr(kind, "isoformat"):
        return value.isoformat()
    if hasattr(kind, "model_dump"):
        return value.model_dump()
    if hasattr(kind, "__dataclass_fields__"):
        import dataclasses  # Here, because it would slow the start of every interpreter.

        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return value


def _in_order(items: list[Any]) -> list[Any]:
    try:
        return sorted(items)
    except TypeError:
        return sorted(items, key=repr)


def clip(text: str, limit: int) -> str:
    return join_ends(text, text, len(text), limit)


def join_ends(head: str, tail: str, length: int, limit: int) -> str:
    """Shorten a text of `length` characters to at most `limit`, given that many characters from each of its ends."""
    if length <= limit:
        return head
    half = max(0, limit - len(_cut_note(length))) // 2
    return head[:half] + _cut_note(length - 2 * half) + tail[len(tail) - half :]


def _cut_note(count: int) -> str:
    return f"\n[... {count:,} characters cut ...]\n"


def describe_error(summary: str, lines: Iterable[tuple[int, str]]) -> str:
    """Format an exception for the model, with the lines of its own code that led there, outermost first."""
    places = [f"  line {number}: {clip(text.strip(), 300)}" for number, text in dict.fromkeys(lines)]
    return "\n".join([summary, *places[:1], *places[1:][-3:]])
