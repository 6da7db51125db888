"""OpenRouter: chat completions with `reasoning_details`, and with what each call cost."""

import json
from typing import ClassVar

from tests.support.wire.base import KEY, event, pieces, require, signature_of
from tests.support.wire.openai_chat import OpenAIChat, check_chat


def cost_of(tokens):
    return (tokens.input + 7 * tokens.output) / 1e6


class OpenRouter(OpenAIChat):
    model_id = "openrouter/google/gemini-3.1-pro-preview"
    api_base = "/api/v1"
    path = "/api/v1/chat/completions"
    environment: ClassVar = {"OPENROUTER_API_KEY": KEY}

    def check(self, body):
        check_chat(body)
        for message in body["messages"]:
            if calls := message.get("tool_calls"):
                require(
                    message.get("reasoning_details") == self.issued.get(calls[0]["id"], []),
                    "Gemini models require OpenRouter reasoning details to be preserved in each request.",
                )

    def error(self, message):
        upstream = json.dumps({"error": {"code": 400, "message": message, "status": "INVALID_ARGUMENT"}})
        metadata = {"raw": upstream, "provider_name": "Google"}
        return {"error": {"message": "Provider returned error", "code": 400, "metadata": metadata}}

    def overloaded(self):
        choice = {"index": 0, "delta": {"content": ""}, "finish_reason": "error"}
        chunk = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "choices": [choice]}
        return event(chunk | {"error": {"code": 502, "message": "Overloaded"}})

    def reply(self, body, turn, tokens):
        reply = super().reply(body, turn, tokens)
        details = [
            {"type": "reasoning.text", "text": thought, "signature": signature_of(thought), "index": index}
            for index, thought in enumerate(filter(None, turn.thoughts))
        ]
        if turn.calls:
            first = turn.calls[0].id
            # Its index starts again, so only the type tells it from the first text.
            details.append({"type": "reasoning.encrypted", "data": signature_of(first), "id": first, "index": 0})
        details = [detail | {"format": "google-gemini-v1"} for detail in details]
        if turn.calls:
            self.issued[turn.calls[0].id] = details
        reply["choices"][0]["message"] |= {"reasoning": turn.thinking or None, "reasoning_details": details}
        reply["usage"]["cost"] = cost_of(tokens)
        return reply

    def stream(self, body, reply):
        yield b": OPENROUTER PROCESSING\n\n"
        yield from super().stream(body, reply)

    def deltas(self, message):
        blank = {"role": "assistant", "content": ""}
        for detail in message["reasoning_details"]:
            if "text" in detail:
                kind = {name: detail[name] for name in ("type", "index", "format")}
                for piece in pieces(detail["text"]):
                    yield blank | {"reasoning": piece, "reasoning_details": [kind | {"text": piece}]}
                yield blank | {"reasoning_details": [kind | {"signature": detail["signature"]}]}
        yield from super().deltas(message)
        for detail in message["reasoning_details"]:
            if "data" in detail:
                yield blank | {"reasoning_details": [detail]}

    def last_chunks(self, body, counted):
        choice = {"index": 0, "delta": {"role": "assistant", "content": ""}, "finish_reason": None}
        return [counted | {"choices": [choice]}]
