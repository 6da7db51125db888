"""Takes NULs and lone surrogates out of a model's reply."""

import re
from dataclasses import replace

from open_deep_research.core.text import clean_text
from open_deep_research.models.base import Reply, ToolCall

# An escaped backslash and a whole pair match first, so that no part of them is taken for a bad escape.
_ESCAPE = re.compile(
    r"\\(?:\\|u(?i:d[89ab][0-9a-f]{2})\\u(?i:d[c-f][0-9a-f]{2})|(?P<nul>u0000|x00)|(?P<half>u(?i:d[89a-f][0-9a-f]{2})))"
)


def clean_reply(reply: Reply) -> Reply:
    """Clean all that is read as text. Opaque fields may be signed, so they stay as they are."""
    calls = tuple(map(clean_call, reply.tool_calls))
    return replace(reply, text=clean_text(reply.text), tool_calls=calls, refusal=clean_text(reply.refusal))


def clean_call(call: ToolCall) -> ToolCall:
    """Clean a call, whose arguments may also spell those characters as escapes."""
    arguments = _ESCAPE.sub(
        lambda escape: "" if escape["nul"] else "\ufffd" if escape["half"] else escape[0], clean_text(call.arguments)
    )
    return replace(call, id=clean_text(call.id), name=clean_text(call.name), arguments=arguments)
