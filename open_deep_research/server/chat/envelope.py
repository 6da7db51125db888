"""A reply in the protocol's two forms: one object, or server-sent chunks."""

import time
from collections.abc import Iterator
from typing import Any

from open_deep_research.core.secrets import redact
from open_deep_research.exports.markdown import plain
from open_deep_research.server.chat.protocol import ChatRequest, Choice, Completion, TokenUsage
from open_deep_research.server.chat.replies import Reply
from open_deep_research.server.shapes import ChatErrorBody, as_json

KEEP_ALIVE = b": keep-alive\n\n"
# Some clients, Open WebUI among them, read a stream with a limit on the length of a line.
_PIECE_LENGTH = 2000


class Envelope:
    def __init__(self, request: ChatRequest, reply_id: str) -> None:
        self._head: dict[str, Any] = {"id": f"chatcmpl-{reply_id}", "created": int(time.time()), "model": request.model}
        self._ends_with_usage = bool(request.stream_options and request.stream_options.include_usage)

    def whole(self, reply: Reply) -> Completion:
        choices = [Choice(message=reply.message)]
        return Completion(**self._head, choices=choices, usage=TokenUsage.of(reply.usage), research=reply.research)

    def opening(self) -> bytes:
        return self._delta({"role": "assistant"})

    def progress(self, line: str) -> bytes:
        """Send a line where clients expect a model's thoughts. It may quote a page, and they render Markdown."""
        return self._delta({"reasoning_content": f"- {plain(redact(line))}\n"})

    def ending(self, reply: Reply) -> Iterator[bytes]:
        for name, text in (("content", reply.message.content or ""), ("refusal", reply.message.refusal or "")):
            for start in range(0, len(text), _PIECE_LENGTH):
                yield self._delta({name: text[start : start + _PIECE_LENGTH]})
        yield self._delta({}, "stop")
        if self._ends_with_usage:
            yield self._chunk(choices=[], usage=TokenUsage.of(reply.usage).model_dump())
        yield b"data: [DONE]\n\n"

    def failure(self, status: int, message: str) -> bytes:
        return _event(ChatErrorBody.of(status, message).model_dump())

    def _delta(self, delta: dict[str, str], finish_reason: str | None = None) -> bytes:
        return self._chunk(choices=[{"index": 0, "delta": delta, "finish_reason": finish_reason}])

    def _chunk(self, **fields: Any) -> bytes:
        return _event(self._head | {"object": "chat.completion.chunk"} | fields)


def _event(data: dict[str, Any]) -> bytes:
    return b"data: %s\n\n" % as_json(data)
