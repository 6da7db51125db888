"""Ollama's chat endpoint. The real one cuts a prompt that is too long without a word; this one refuses it."""

import json
from typing import ClassVar

from tests.support.wire.base import Format, pieces, require

_USUAL_WINDOW = 4096


class Ollama(Format):
    model_id = "ollama/qwen3:235b"
    path = "/api/chat"
    stream_type = "application/x-ndjson"
    other_pages: ClassVar = {
        "/api/show": {"model_info": {"general.parameter_count": 235e9}, "capabilities": ["tools", "thinking"]}
    }
    has_cache = False

    def check(self, body):
        window = body.get("options", {}).get("num_ctx", _USUAL_WINDOW)
        require(len(json.dumps(body)) // 4 <= window, "the input length exceeds the context length")
        waiting = 0
        for message in body["messages"]:
            require(isinstance(message.get("content", ""), str), "json: cannot unmarshal content into a string")
            if message["role"] == "tool":
                require(waiting, "a tool result follows no tool call")
                waiting -= 1
                continue
            require(not waiting, "a tool call has no result")
            for call in message.get("tool_calls") or ():
                require(isinstance(call["function"]["arguments"], dict), "json: cannot unmarshal arguments into a map")
                waiting += 1
        require(not waiting, "a tool call has no result")

    def error(self, message):
        return {"error": message}

    def overloaded(self):
        return _line({"error": "Overloaded"})

    def texts(self, body):
        return [message.get("content", "") for message in body["messages"]]

    def reply(self, body, turn, tokens):
        message = {"role": "assistant", "content": turn.text}
        if turn.thinking:
            message["thinking"] = turn.thinking
        if turn.calls:
            message["tool_calls"] = [
                {"id": call.id, "function": {"index": index, "name": call.name, "arguments": call.arguments}}
                for index, call in enumerate(turn.calls)
            ]
        return {
            "model": body["model"],
            "created_at": "2026-01-01T00:00:00Z",
            "message": message,
            "done": True,
            "done_reason": "length" if turn.ending == "cut off" else "stop",
            "prompt_eval_count": tokens.input,
            "eval_count": tokens.output,
        }

    def stream(self, body, reply):
        message, blank = reply["message"], {"role": "assistant", "content": ""}
        parts = [{name: piece} for name in ("thinking", "content") for piece in pieces(message.get(name, ""))]
        parts += [{"tool_calls": [call]} for call in message.get("tool_calls", ())]
        for part in parts:
            yield _line(
                {"model": reply["model"], "created_at": reply["created_at"], "message": blank | part, "done": False}
            )
        yield _line(reply | {"message": blank})


def _line(data):
    return json.dumps(data).encode() + b"\n"
