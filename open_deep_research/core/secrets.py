"""Keeps keys and passwords out of messages, logs and saved files."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from urllib.parse import quote, quote_plus

MASK = "REDACTED"

# Anything shorter is a placeholder such as "x" or "ollama", and hiding it would damage ordinary text.
_SHORTEST_SECRET = 8
_PLACEHOLDERS = frozenset({"anything", "changeme", "password", "placeholder", "postgres", "required", "whatever"})
_SECRET_SUFFIXES = ("_KEY", "_TOKEN", "_SECRET", "_PASSWORD")
_VALUE = r"[\w%.~+/=-]"
# Each pattern keeps group 1 and hides the rest. Each starts with a literal, which makes the scan fast.
_SECRET_SHAPES = (
    re.compile(r"""(://)(?:[^\s/?#@:"\\<>]*:[^\s/?#"\\<>]+|[\w-]{16,})(?=@)"""),
    *(
        re.compile(
            rf"({separator}(?:amp;)?(?i:"
            rf"[\w-]{{0,24}}(?:api[_-]?key|(?:access|auth|refresh|security)[_-]?(?:token|key)|secret|password)"
            rf"=(?={_VALUE}{{{_SHORTEST_SECRET}}})"
            # These names also have innocent uses, as in ?key=population.
            rf"|(?:key|token|sig|[\w-]{{0,24}}signature)=(?={_VALUE}{{16}})(?={_VALUE}*\d)"
            rf")){_VALUE}+",
            re.ASCII,
        )
        for separator in (r"\?", "&")
    ),
    re.compile(rf"(earer(?<=[Bb]earer) +)(?:(?={_VALUE}*[\d_]){_VALUE}{{8,}}|{_VALUE}{{24,}})", re.ASCII),
)
_JSON_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')

# Only ever added to: a message can outlive the credentials whose key it quotes.
_registered: set[str] = set()


def register_secrets(variables: Mapping[str, str]) -> None:
    """Hide from now on the values of those variables that are named like secrets."""
    _registered.update(_secrets_in(variables))


def redact(text: str, extra: Iterable[str] = ()) -> str:
    """Hide the known secrets, those in `extra`, and whatever has the shape of one. JSON stays valid."""
    spellings = _known(extra)
    hidden = _hide(text, spellings)
    if hidden == text or not _is_json(text):
        return hidden

    # A secret can look like a number or start inside an escape, so in JSON only decoded strings are changed.
    def hide_in_string(literal: re.Match[str]) -> str:
        value = json.loads(literal[0])
        clean = _hide(value, spellings)
        return literal[0] if clean == value else json.dumps(clean, ensure_ascii=literal[0].isascii())

    return _JSON_STRING.sub(hide_in_string, text)


def blank_out(text: str) -> str:
    """Hide only the known secrets, and keep every offset. This is for stored sources, which citations point into."""
    for spelling in _known():
        text = text.replace(spelling, MASK.ljust(len(spelling), "_"))
    return text


def holds_secret(content: bytes) -> bool:
    """Return whether a known secret occurs in the bytes."""
    return any(spelling.encode(errors="replace") in content for spelling in _known())


def _known(extra: Iterable[str] = ()) -> tuple[str, ...]:
    # Client libraries take keys from the environment by themselves, so what it holds now counts too.
    return _spellings(frozenset(_registered.union(_secrets_in(os.environ), extra)))


def _secrets_in(variables: Mapping[str, str]) -> list[str]:
    return [variables.get(name, "") for name in variables if name.upper().endswith(_SECRET_SUFFIXES)]


@lru_cache(maxsize=16)
def _spellings(values: frozenset[str]) -> tuple[str, ...]:
    """List every way in which the values may be written, longest first, since one may contain another."""
    found: set[str] = set()
    for value in map(str.strip, values):
        if len(value) >= _SHORTEST_SECRET and value.lower() not in _PLACEHOLDERS:
            raw = value.encode(errors="replace")
            found |= {value, quote(raw), quote(raw, safe=""), quote_plus(raw), repr(value)[1:-1]}
            found |= {json.dumps(value, ensure_ascii=escaped)[1:-1] for escaped in (True, False)}
    return tuple(sorted(found, key=len, reverse=True))


def _hide(text: str, spellings: tuple[str, ...]) -> str:
    for spelling in spellings:
        text = text.replace(spelling, MASK)
    for shape in _SECRET_SHAPES:
        text = shape.sub(rf"\1{MASK}", text)
    return text


def _is_json(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict | list | str)
    except (ValueError, RecursionError):
        return False
