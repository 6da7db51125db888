"""Reads a provider's rejection of a request for the part that it would not take."""

import re
from typing import Any

from open_deep_research.models.base import Request
from open_deep_research.models.failures import is_bad_sample, is_overflow

_UNSUPPORTED = re.compile(
    r"support|unknown|unrecognized|not (allowed|permitted|enabled)|deprecated|requires|extra input"
    r"|invalid (temperature|schema|`signature`)|may only be|must be verified"
)
_OPTIONAL = ("temperature", "reasoning_effort", "max_tokens", "num_ctx", "response_format", "stream_options", "stream")
_SHORTEST_USEFUL_REPLY = 1024


def _status(error: Exception) -> int | None:
    return getattr(error, "status_code", None)


def stated_reply_limit(error: Exception, asked: int | None) -> int | None:
    """Return the longest reply that the model or the account allows, if the error says that more was asked for."""
    text = str(error)
    if _status(error) == 402 and (affordable := re.search(r"can only afford (\d+)", text)):
        most = int(affordable[1])
        return most if most >= _SHORTEST_USEFUL_REPLY and (asked is None or most < asked) else None
    if asked and _status(error) in (400, 422) and re.search(r"max_\w*tokens", text) and not is_overflow(error):
        return max((number for number in map(int, re.findall(r"\b\d{4,6}\b", text)) if number < asked), default=None)
    return None


def leaves_no_room_to_think(error: Exception) -> bool:
    return _status(error) == 400 and "budget_tokens" in str(error)


def wants_responses_api(error: Exception) -> bool:
    return _status(error) in (400, 404) and "v1/responses" in str(error)


def rejects_pictures(error: Exception, request: Request) -> bool:
    has_picture = any(isinstance(message.get("content"), list) for message in request.messages)
    return has_picture and _status(error) in (400, 404) and "image input" in str(error).lower()


def rejected_parameter(error: Exception, options: dict[str, Any]) -> str | None:
    """Return the name of an option or a message's field that was sent, and that the call can do without."""
    text = str(error).lower()
    if _status(error) not in (400, 404, 422, 500) or not _UNSUPPORTED.search(text):
        return None
    if is_bad_sample(error):
        # It quotes the model's own words, which may be anything.
        return None
    fields = {name for message in options["messages"] for name in message}
    if "thinking_blocks" in fields and "signature" in text:
        # A resumed run may shorten its history otherwise than it did when the thinking was signed.
        return "thinking_blocks"
    sent = [name for name in _OPTIONAL if name in options] + sorted(fields & {"cache_control", "reasoning_content"})
    if named := re.search(rf"\b({'|'.join(sent) or '(?!)'})(?:ing)?\b", text):
        return named[1]
    if "tools" in options and re.search(r"\btools\b|tool[ _](choice|use|call)|function.call", text):
        return "tools"
    return None
