"""Puts a streamed reply together."""

import json
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from open_deep_research.core.retry import TransientError
from open_deep_research.models.catalog import load_litellm


class NotStreamedError(Exception):
    """The server ignored `stream`, and its whole reply could not be used."""


def read_stream(stream: Any, check: Callable[[], None]) -> Any:
    """Return LiteLLM's response for a whole stream, calling `check` after each chunk."""
    events = getattr(stream.completion_stream, "streaming_response", None)
    with stream, ExitStack() as cleanup:
        if events is not None and hasattr(events, "completed_response"):
            # LiteLLM leaves a stream of the Responses API open. If the garbage collector closes it while another
            # call holds the connection pool's lock, that call hangs for ever.
            cleanup.callback(events.response.close)
        if "application/json" in _content_type(stream):
            return _whole_response(stream)
        chunks, refusal = [], _collect_refusal(stream)
        for chunk in stream:
            check()
            chunks.append(chunk)
    refusal += _responses_refusal(events)
    response = load_litellm().stream_chunk_builder(chunks, logging_obj=stream.logging_obj)
    deltas = [chunk.choices[0].delta for chunk in chunks if chunk.choices]
    _restore_signatures(response.choices[0].message, deltas)
    choice = response.choices[0]
    has_ended = stream.received_finish_reason or stream.intermittent_finish_reason
    if not (has_ended or choice.message.content or choice.message.tool_calls):
        raise TransientError("The model's stream ended before its reply began")
    if refusal:
        choice.message["refusal"] = "".join(refusal)
    fields = getattr(choice, "provider_specific_fields", None) or {}
    choice.provider_specific_fields = {"native_finish_reason": stream.received_finish_reason} | fields
    return response


def _content_type(stream: Any) -> str:
    return str(stream._hidden_params.get("additional_headers", {}).get("llm_provider-content-type", ""))


def _whole_response(stream: Any) -> Any:
    """Use the reply of an OpenAI-style server that does not stream, since it has been paid for."""
    source = stream.completion_stream
    lines = source.response.iter_lines() if hasattr(source, "response") else getattr(source, "streaming_response", ())
    body = json.loads("\n".join(lines) or "{}")
    if "choices" not in body:
        raise NotStreamedError
    return load_litellm().ModelResponse(**body)


def _collect_refusal(stream: Any) -> list[str]:
    """Return a list that fills with the pieces of a refusal, since LiteLLM drops a chunk that holds nothing else."""
    pieces: list[str] = []
    convert = stream.chunk_creator

    def note_and_convert(chunk: Any) -> Any:
        for choice in getattr(chunk, "choices", None) or ():
            if piece := getattr(choice.delta, "refusal", None):
                pieces.append(piece)
        return convert(chunk=chunk)

    stream.chunk_creator = note_and_convert
    return pieces


def _responses_refusal(events: Any) -> list[str]:
    """Return what a finished stream of the Responses API marks as a refusal, which LiteLLM passes on as text."""
    if not (last := getattr(events, "completed_response", None)):
        return []
    parts = (part for item in last.response.output for part in getattr(item, "content", None) or ())
    return [part.refusal for part in parts if getattr(part, "refusal", None)]


def _restore_signatures(message: Any, deltas: list[Any]) -> None:
    """Add what the provider wants back with this turn, and LiteLLM leaves out of a streamed one."""
    details: list[dict[str, Any]] = []
    for piece in (piece for delta in deltas for piece in getattr(delta, "reasoning_details", None) or ()):
        last = details[-1] if details else {}
        field = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(piece.get("type", ""))
        if field and (last.get("type"), last.get("index")) == (piece["type"], piece.get("index")):
            text = (last.get(field) or "") + (piece.get(field) or "")
            last.update({name: value for name, value in piece.items() if value}, **{field: text})
        else:
            details.append(dict(piece))
    if details:
        message["reasoning_details"] = details
    calls = {call.id: call for call in message.tool_calls or ()}
    for piece in (piece for delta in deltas for piece in delta.tool_calls or ()):
        if piece.id in calls and (extra := getattr(piece, "extra_content", None)):
            calls[piece.id]["extra_content"] = extra
