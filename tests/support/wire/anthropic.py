"""Anthropic's Messages API."""

import json
from typing import ClassVar

from tests.support.wire import claude
from tests.support.wire.base import KEY, Format, event, pieces, require, text_of

_FIELDS = {"model", "messages", "system", "tools", "tool_choice", "max_tokens", "temperature", "top_p", "top_k"}
_FIELDS |= {"stream", "stop_sequences", "thinking", "output_config", "metadata", "cache_control"}
_ENDINGS = {"done": "end_turn", "cut off": "max_tokens", "refused": "refusal"}


class Anthropic(Format):
    model_id = "anthropic/claude-sonnet-5-5"
    path = "/v1/messages"
    environment: ClassVar = {"ANTHROPIC_API_KEY": KEY}

    def check(self, body):
        for name in body:
            require(name in _FIELDS, f"{name}: Extra inputs are not permitted")
        require("max_tokens" in body, "max_tokens: Field required")
        markers = json.dumps(body).count('"cache_control":')
        require(markers <= 4, "A maximum of 4 blocks with cache_control may be provided.")
        claude.check_conversation(body, self.issued)

    def error(self, message):
        return {"type": "error", "error": {"type": "invalid_request_error", "message": message}}

    def overloaded(self):
        return _event("error", error={"type": "overloaded_error", "message": "Overloaded"})

    def texts(self, body):
        return [text_of(body.get("system")), *(text_of(message["content"]) for message in body["messages"])]

    def reply(self, body, turn, tokens):
        return {
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "model": body["model"],
            "content": claude.content_of(body, turn, self.issued),
            "stop_reason": "tool_use" if turn.calls and turn.ending == "done" else _ENDINGS[turn.ending],
            "stop_sequence": None,
            "usage": {
                "input_tokens": tokens.input - tokens.cached,
                "cache_read_input_tokens": tokens.cached,
                "cache_creation_input_tokens": 0,
                "output_tokens": tokens.output,
            },
        }

    def stream(self, body, reply):
        opening = reply | {"content": [], "stop_reason": None, "usage": reply["usage"] | {"output_tokens": 1}}
        yield _event("message_start", message=opening)
        yield _event("ping")
        for index, block in enumerate(reply["content"]):
            empty, deltas = _taken_apart(block)
            yield _event("content_block_start", index=index, content_block=block | empty)
            yield from (_event("content_block_delta", index=index, delta=delta) for delta in deltas)
            yield _event("content_block_stop", index=index)
        ending = {"stop_reason": reply["stop_reason"], "stop_sequence": None}
        yield _event("message_delta", delta=ending, usage={"output_tokens": reply["usage"]["output_tokens"]})
        yield _event("message_stop")


def _event(name, **fields):
    return event({"type": name, **fields}, name)


def _taken_apart(block):
    """Return the fields that a block starts with, and the deltas that fill them."""
    if block["type"] == "redacted_thinking":
        return {}, []
    if block["type"] == "text":
        return {"text": ""}, [{"type": "text_delta", "text": piece} for piece in pieces(block["text"])]
    if block["type"] == "thinking":
        deltas = [{"type": "thinking_delta", "thinking": piece} for piece in pieces(block["thinking"])]
        deltas.append({"type": "signature_delta", "signature": block["signature"]})
        return {"thinking": "", "signature": ""}, deltas
    arguments = pieces(json.dumps(block["input"])) if block["input"] else []
    return {"input": {}}, [{"type": "input_json_delta", "partial_json": piece} for piece in ["", *arguments]]
