"""A loopback server that plays a script in one wire format."""

import uuid
from dataclasses import dataclass, replace

from tests.support.site import Response, Site
from tests.support.wire.base import BrokenRuleError, Tokens, Turn


@dataclass(frozen=True)
class Exchange:
    body: dict
    texts: list
    turn: Turn
    tokens: Tokens
    streamed: bool


class WireServer(Site):
    """`script` is a function from a prompt's texts to a `Turn`, or to None to drop the connection."""

    def __init__(self, wire_format, script):
        super().__init__()
        self.format, self.script = wire_format(), script
        self.exchanges, self.broken_rules = [], []
        self.streams = True
        """False for a gateway or an account that refuses to stream."""
        self.alter_stream = lambda chunks: chunks
        self.pages |= self.format.other_pages
        self.add(self.format.path, self._answer)
        if self.format.stream_path:
            self.add(self.format.stream_path, self._answer)

    def install(self, monkeypatch):
        """Put the provider's made-up credentials in the environment."""
        for name, value in self.format.environment.items():
            monkeypatch.setenv(name, value)
        # LiteLLM asks this address about an Ollama model, whichever one the call goes to.
        monkeypatch.setenv("OLLAMA_API_BASE", self.url)
        return self

    def settings(self):
        return {
            "model_id": self.format.model_id,
            "api_base": self.url + self.format.api_base,
            "allow_host": ["127.0.0.1"],
        }

    def flags(self):
        address = self.url + self.format.api_base
        return ["--model-id", self.format.model_id, "--api-base", address, "--allow-host", "127.0.0.1"]

    def _answer(self, request):
        body = request.json()
        streamed = request.path == self.format.stream_path or bool(body.get("stream"))
        if streamed and not self.streams:
            return Response(self.format.error("Unsupported value: 'stream' does not support true."), 400)
        try:
            self.format.check(body)
        except BrokenRuleError as broken:
            self.broken_rules.append(str(broken))
            return Response(self.format.error(str(broken)), 400)
        texts = self.format.texts(body)
        if (turn := self.script(texts)) is None:
            return Response(None)
        turn = replace(turn, calls=tuple(replace(call, id=f"call_{uuid.uuid4().hex[:24]}") for call in turn.calls))
        tokens = self._count(request, turn)
        reply = self.format.reply(body, turn, tokens)
        self.exchanges.append(Exchange(body, texts, turn, tokens, streamed))
        if not streamed:
            return Response(reply)
        return Response(self.alter_stream(self.format.stream(body, reply)), content_type=self.format.stream_type)

    def _count(self, request, turn):
        # No tokenizer gives these figures, so a client that estimates its own is found out.
        read, thinking = len(request.body) // 4, 100 + len(turn.thinking) // 4
        cached = read // 3 if self.format.has_cache else 0
        return Tokens(read, cached, thinking + len(turn.text) // 4 + 20 * len(turn.calls), thinking)
