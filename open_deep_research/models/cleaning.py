"""Takes NULs and lone surrogates out of a model's reply. No file, database or provider accepts both."""

import re
from dataclasses import replace
from typing import Any

from open_deep_research.models.base import Reply, ToolCall

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
# An escaped backslash and a whole pair match first, so that no part of them is taken for a bad escape.
_ESCAPE = re.compile(
    r"\\(?:\\|u(?i:d[89ab][0-9a-f]{2})\\u(?i:d[c-f][0-9a-f]{2})|(?P<nul>u0000|x00)|(?P<half>u(?i:d[89a-f][0-9a-f]{2})))"
)


def clean_reply(reply: Reply) -> Reply:
    """Clean all that is read as text. Opaque fields may be signed, so they stay as they are."""
    calls = tuple(map(clean_call, reply.tool_calls))
    return replace(reply, text=_clean_text(reply.text), tool_calls=calls, refusal=_clean_text(reply.refusal))


def clean_call(call: ToolCall) -> ToolCall:
    """Clean a call, whose arguments may also spell those characters as escapes."""
    arguments = _ESCAPE.sub(
        lambda escape: "" if escape["nul"] else "\ufffd" if escape["half"] else escape[0], _clean_text(call.arguments)
    )
    return replace(call, id=_clean_text(call.id), name=_clean_text(call.name), arguments=arguments)


def clean_value(value: Any) -> Any:
    """Clean what was decoded from a reply's text. Until then an escape may be prose or code, and must stay."""
    if isinstance(value, dict):
        return {clean_value(key): clean_value(item) for key, item in value.items()}
    if isinstance(value, list):
        return [clean_value(item) for item in value]
    return _clean_text(value) if isinstance(value, str) else value


def _clean_text(text: str) -> str:
    if not _UNSTORABLE.search(text):
        return text
    # Through UTF-16, which joins the halves of a pair that a stream sent in two chunks.
    return text.replace("\0", "").encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
