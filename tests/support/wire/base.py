"""What all the formats share: a turn of the model, its token counts, and a broken rule."""

import base64
import hashlib
import json
from dataclasses import dataclass
from typing import ClassVar

KEY = "made-up-key"


@dataclass(frozen=True)
class Call:
    name: str
    arguments: dict
    id: str = ""
    """Given by the server."""


@dataclass(frozen=True)
class Turn:
    text: str = ""
    calls: tuple = ()
    thoughts: tuple = ("Let me think about the next step.",)
    """An empty one is thinking that the provider signs but does not show."""
    redacted: bool = False
    """Whether Claude's thinking has a further, encrypted block."""
    ending: str = "done"
    """Or "cut off", or "refused"."""

    @property
    def thinking(self):
        return "".join(self.thoughts)


@dataclass(frozen=True)
class Tokens:
    input: int
    cached: int
    """Part of `input`."""
    output: int
    thinking: int
    """Part of `output`."""


class BrokenRuleError(Exception):
    """The provider would answer 400 with these words."""


def require(condition, message):
    if not condition:
        raise BrokenRuleError(message)


class Format:
    """One provider's side of a conversation.

    A subclass gives `check(body)`, which raises `BrokenRuleError`; `error(message)`, the body of a 400; `texts(body)`,
    the system prompt and then the text of each message; `reply(body, turn, tokens)`, the whole reply;
    `stream(body, reply)`, the same reply in pieces of bytes; and `overloaded()`, the piece that ends a failing stream.
    """

    model_id: str
    api_base = ""
    path: str
    stream_path = None
    """For a provider that tells by the address, not the body, whether to stream."""
    stream_type = "text/event-stream"
    environment: ClassVar[dict] = {}
    other_pages: ClassVar[dict] = {}
    has_cache = True

    def __init__(self):
        self.issued = {}
        """What has to come back with a turn, by the id of its first call."""


def signature_of(*values):
    return base64.b64encode(hashlib.sha256(json.dumps(values, sort_keys=True).encode()).digest()).decode()


def pieces(text):
    """Cut a text with no regard for words or JSON, as a stream does."""
    size = len(text) // 3 + 1
    return [text[start : start + size] for start in range(0, len(text), size)]


def event(data, name=None):
    """Encode a server-sent event."""
    heading = f"event: {name}\n" if name else ""
    return f"{heading}data: {json.dumps(data, ensure_ascii=False)}\n\n".encode()


def text_of(content):
    """Return the text of a string or of a list of parts."""
    if isinstance(content, list):
        return "\n".join(text_of(part.get("text") or part.get("content")) for part in content)
    return content or ""
