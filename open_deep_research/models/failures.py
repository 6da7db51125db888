"""Tells what a provider's exception means, by its type and status rather than by numbers in its text."""

import json
import re
import time
from email.utils import parsedate_to_datetime
from typing import Any

from open_deep_research.core.errors import CredentialsError, ModelError, ResearchError, SetupError
from open_deep_research.core.retry import TransientError
from open_deep_research.core.secrets import redact
from open_deep_research.core.text import clip
from open_deep_research.models.base import ContextOverflowError, ForbiddenError, UnansweredError

_OVERFLOW = re.compile(
    r"context[ _](length|window|size|limit)|prompt is too long|input is too long|too many (input )?tokens"
    r"|maximum (model |prompt |input )?length|exceeds the maximum number of tokens|request[ _]too[ _]large"
    r"|reduce the length of the (messages|prompt)|exceed\w* (the )?model('s)? token limit|range of input length",
    re.IGNORECASE,
)
_NO_CREDIT = re.compile(
    r"insufficient_quota|exceeded your current quota, please check your plan|credit balance|API usage limits", re.I
)
# Gemini words a limit per minute like one per day, and tells them apart only in the details.
_STATED_WAIT = re.compile(r"retryDelay\W+(\d+(?:\.\d+)?)s|retry in (\d+(?:\.\d+)?)s")
_LASTING_QUOTA = re.compile(r"PerDay|limit: 0\b")
_ABOVE_RATE_LIMIT = re.compile(r"request too large", re.IGNORECASE)
_BAD_SAMPLE = re.compile(r"tool_use_failed|error parsing tool call")
_MOST_WRAPPERS = 3
_BAD_KEY = re.compile(r"api[ _-]key (is )?(not valid|invalid)|(invalid|incorrect) (x-)?api[ _-]key", re.IGNORECASE)
_LIBRARY_PREFIX = re.compile(r"^(?:(?:litellm\.)?\w*(?:Error|Exception|Timeout)\s*[:-]\s*)+")
_KEY_VARIABLES = {
    "huggingface": "HF_TOKEN",
    "together_ai": "TOGETHERAI_API_KEY",
    "bedrock": "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
    "vertex_ai": "GOOGLE_APPLICATION_CREDENTIALS",
    "ollama_chat": "OLLAMA_API_KEY",
    "": "the model's key",
}


def key_variable(provider: str) -> str:
    return _KEY_VARIABLES.get(provider, f"{provider.upper()}_API_KEY")


def is_overflow(error: Exception) -> bool:
    kinds = (kind.__name__ for kind in type(error).__mro__)
    return (
        getattr(error, "status_code", None) == 413
        or any("ContextWindowExceeded" in kind for kind in kinds)
        or bool(_OVERFLOW.search(provider_message(error)))
    )


def is_bad_sample(error: Exception) -> bool:
    """Return whether the server rejected what its own model wrote, so that another sample may do."""
    return bool(_BAD_SAMPLE.search(_whole_body(error)))


def classify(error: Exception, model_id: str, provider: str = "", address: str | None = None) -> ResearchError:
    """Return the error to raise. `address` is that of the model's server, if the user has named one."""
    if isinstance(error, ResearchError):
        return error
    status, said = getattr(error, "status_code", None), provider_message(error)
    kinds = " ".join(kind.__name__ for kind in type(error).__mro__)
    server = f"{model_id} at {redact(address)}" if address else model_id
    if status == 401 or _BAD_KEY.search(said):
        return CredentialsError(f"The key for {model_id} was refused: check {key_variable(provider)} ({said})")
    # `said` is cut short, so the whole body decides.
    body = _whole_body(error)
    passes = _STATED_WAIT.search(body) and not _LASTING_QUOTA.search(body)
    if status == 402 or (_NO_CREDIT.search(body) and not passes):
        return CredentialsError(f"The account behind {key_variable(provider)} has no credit left: {said}")
    # A request that is larger than the limit per minute can never pass, however long one waits.
    if status == 429 and not _ABOVE_RATE_LIMIT.search(body):
        return TransientError(f"{model_id} is rate limited: {said}", _retry_after(error), rate_limited=True)
    if is_bad_sample(error):
        return TransientError(f"{model_id} wrote a tool call that its server could not read")
    if is_overflow(error):
        return ContextOverflowError(f"The prompt is too long for {model_id}: {said}")
    if status == 403:
        return ForbiddenError(f"{key_variable(provider)} gives no access to {model_id}: {said}")
    if status == 404:
        return SetupError(f"{server} was not found: check --model-id and --api-base ({said})")
    if status == 408 or "Timeout" in kinds:
        return UnansweredError(f"{server} did not answer in time")
    if "Connection" in kinds or (isinstance(status, int) and (status >= 500 or status == 409)):
        return TransientError(f"{server} is unavailable: {said}", _retry_after(error))
    if "unexpected response from Ollama" in body:
        # An error in the middle of its stream, which has no status.
        return TransientError(f"{server} is unavailable: {said}")
    return ModelError(f"{model_id} failed: {said}")


def _whole_body(error: BaseException | None) -> str:
    """Return the error's text with the provider's fields, which LiteLLM leaves on the exception that it wraps."""
    parts: list[str] = []
    while error is not None and len(parts) < _MOST_WRAPPERS:
        parts.append(f"{error} {getattr(error, 'body', None) or ''}")
        error = error.__context__
    return " ".join(parts)


def provider_message(error: Exception) -> str:
    """Return the provider's own words, short and without secrets."""
    text = _LIBRARY_PREFIX.sub("", str(error))
    if quoted := re.search(r'"message":\s*("(?:[^"\\]|\\.)*")', text):
        try:
            text = json.loads(quoted[1], strict=False)
        except ValueError:
            text = quoted[1]
    return clip(redact(text), 300) or type(error).__name__


def _retry_after(error: Exception) -> float | None:
    places: list[Any] = [
        getattr(error, "litellm_response_headers", None),
        getattr(getattr(error, "response", None), "headers", None),
        getattr(error, "headers", None),
    ]
    value = next((headers.get("retry-after") for headers in places if headers and headers.get("retry-after")), None)
    if value is None:
        stated = _STATED_WAIT.search(_whole_body(error))
        return float(stated[1] or stated[2]) if stated else None
    try:
        return max(0.0, float(value))
    except ValueError:
        try:
            return max(0.0, float(parsedate_to_datetime(value).timestamp()) - time.time())
        except ValueError:
            return None
