"""OpenAI's chat completions."""

import json
from typing import ClassVar

from tests.support.wire.base import KEY, Format, event, pieces, require, text_of

REFUSAL = "I cannot help with that request."
_MESSAGE_FIELDS = {"role", "content", "name", "tool_calls", "tool_call_id", "refusal"}


class OpenAIChat(Format):
    model_id = "openai/gpt-4.1"
    api_base = "/v1"
    path = "/v1/chat/completions"
    environment: ClassVar = {"OPENAI_API_KEY": KEY}

    def check(self, body):
        check_chat(body)
        for number, message in enumerate(body["messages"]):
            for name in message:
                require(name in _MESSAGE_FIELDS, f"Unknown parameter: 'messages[{number}].{name}'.")

    def error(self, message):
        return {"error": {"message": message, "type": "invalid_request_error", "param": None, "code": None}}

    def overloaded(self):
        return event({"error": {"message": "Overloaded", "type": "server_error", "param": None, "code": None}})

    def texts(self, body):
        return [text_of(message.get("content")) for message in body["messages"]]

    def reply(self, body, turn, tokens):
        message = {"role": "assistant", "content": turn.text or None, "refusal": None}
        if turn.ending == "refused":
            message |= {"content": None, "refusal": REFUSAL}
        if turn.calls:
            message["tool_calls"] = [
                {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": json.dumps(c.arguments)}}
                for c in turn.calls
            ]
        ending = "length" if turn.ending == "cut off" else "tool_calls" if turn.calls else "stop"
        return {
            "id": "chatcmpl-1",
            "object": "chat.completion",
            "created": 1,
            "model": body["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": ending}],
            "usage": {
                "prompt_tokens": tokens.input,
                "completion_tokens": tokens.output,
                "total_tokens": tokens.input + tokens.output,
                "prompt_tokens_details": {"cached_tokens": tokens.cached},
                "completion_tokens_details": {"reasoning_tokens": tokens.thinking},
            },
        }

    def stream(self, body, reply):
        [choice] = reply["choices"]
        chunk = reply | {"object": "chat.completion.chunk", "usage": None}
        for delta in self.deltas(choice["message"]):
            yield event(chunk | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]})
        yield event(chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]})
        yield from map(event, self.last_chunks(body, chunk | {"usage": reply["usage"]}))
        yield b"data: [DONE]\n\n"

    def deltas(self, message):
        yield {"role": "assistant", "content": ""}
        for name in ("content", "refusal"):
            yield from ({name: piece} for piece in pieces(message[name] or ""))
        for index, call in enumerate(message.get("tool_calls", ())):
            yield {"tool_calls": [call | {"index": index, "function": call["function"] | {"arguments": ""}}]}
            for piece in pieces(call["function"]["arguments"]):
                yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}

    def last_chunks(self, body, counted):
        return [counted | {"choices": []}] if body.get("stream_options", {}).get("include_usage") else []


def check_chat(body):
    """Apply the rules that all servers of this format share."""
    require(
        body.get("stream") or "stream_options" not in body,
        "The 'stream_options' parameter is only allowed when 'stream' is enabled.",
    )
    require(body.get("tools") != [], "Invalid 'tools': empty array.")
    unanswered = "An assistant message with 'tool_calls' must be followed by tool messages responding to each call."
    waiting = set()
    for number, message in enumerate(body["messages"]):
        calls = message.get("tool_calls")
        require(calls != [], f"Invalid 'messages[{number}].tool_calls': empty array.")
        require(calls or message.get("content") is not None, "Invalid value for 'content': expected a string.")
        if message["role"] == "tool":
            require(
                message["tool_call_id"] in waiting,
                "Messages with role 'tool' must be a response to a preceding message with 'tool_calls'.",
            )
            waiting.remove(message["tool_call_id"])
        else:
            require(not waiting, unanswered)
            waiting = {call["id"] for call in calls or ()}
    require(not waiting, unanswered)
