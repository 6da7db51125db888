"""The fakes are strict: each takes a good request from LiteLLM, and refuses the same request with one thing wrong."""

import json
from contextlib import ExitStack

import pytest
import requests

from open_deep_research.models.catalog import load_litellm
from tests.support.wire.base import Call, Turn
from tests.support.wire.formats import FORMATS
from tests.support.wire.server import WireServer

_TURN = Turn("I will look.", (Call("look", {"place": "tower"}),))
_PARAMETERS = {"type": "object", "properties": {"place": {"type": "string"}}}
_TOOLS = [{"type": "function", "function": {"name": "look", "description": "Look.", "parameters": _PARAMETERS}}]
_OPENING = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "How tall is it?"}]
_GONE = object()
_THINKING = {"type": "enabled", "budget_tokens": 10**6}
_REASONING = "messages.1.content.0.reasoningContent.reasoningText"

# The format, the place in a good request, what is put there, and words of the refusal.
_FAULTS = [
    ("anthropic", "messages.0.content.0.text", "Another task", "bound to a different conversation"),
    ("anthropic", "system.0.text", "Be long.", "bound to a different conversation"),
    ("anthropic", "tools.0.description", "See.", "bound to a different conversation"),
    ("anthropic", "messages.1.content.0.thinking", "Edited", "Invalid `signature`"),
    ("anthropic", "messages.1.content.0", _GONE, "cannot be modified"),
    ("anthropic", "messages.1.content.1.text", " ", "must be non-empty"),
    ("anthropic", "messages.2.content", "Go on.", "without `tool_result`"),
    ("anthropic", "messages.2.content.0.tool_use_id", "other", "unexpected `tool_use_id`"),
    ("anthropic", "thinking", _THINKING, "greater than `thinking.budget_tokens`"),
    ("anthropic", "stream_options", {}, "Extra inputs"),
    ("bedrock", "messages.0.content.0.text", "Another task", "bound to a different conversation"),
    ("bedrock", f"{_REASONING}.signature", _GONE, "Invalid `signature`"),
    ("bedrock", "messages.1.content.0", _GONE, "cannot be modified"),
    ("bedrock", "messages.1.content.1.text", "", "must be non-empty"),
    ("bedrock", "messages.2.content", [{"text": "Go on."}], "without `tool_result`"),
    ("bedrock", "messages.1.role", "user", "must alternate"),
    ("bedrock", "toolConfig", _GONE, "toolConfig field must be defined"),
    ("bedrock", "additionalModelRequestFields", {"thinking": _THINKING}, "greater than `thinking.budget_tokens`"),
    ("gemini", "contents.1.parts.-1.thoughtSignature", _GONE, "missing a thought_signature"),
    ("gemini", "contents.1.parts.-1.thoughtSignature", "b3RoZXI=", "Corrupted thought signature"),
    ("gemini", "contents.2", _GONE, "number of function response parts"),
    ("gemini", "contents.0.parts.0.text", "", "must have a text parameter"),
    ("ollama", "options", {"num_ctx": 50}, "exceeds the context length"),
    ("ollama", "messages.1.content", "Long. " * 3000, "exceeds the context length"),
    ("ollama", "messages.2.tool_calls.0.function.arguments", "{}", "cannot unmarshal"),
    ("ollama", "messages.3", _GONE, "has no result"),
    ("openai-chat", "messages.3", _GONE, "must be followed by tool messages"),
    ("openai-chat", "messages.3.tool_call_id", "other", "must be a response to a preceding message"),
    ("openai-chat", "messages.1.content", None, "expected a string"),
    ("openai-chat", "messages.2.thinking_blocks", [], "Unknown parameter"),
    ("openai-chat", "stream_options", {"include_usage": True}, "only allowed when 'stream' is enabled"),
    ("openai-responses", "input.2", _GONE, "without its required 'reasoning' item"),
    ("openai-responses", "input.2.encrypted_content", "other", "could not be verified"),
    ("openai-responses", "input.-1", _GONE, "No tool output found"),
    ("openai-responses", "input.-1.call_id", "other", "No tool call found"),
    ("openai-responses", "max_tokens", 100, "Unsupported parameter"),
    ("openrouter", "messages.2.reasoning_details", _GONE, "reasoning details to be preserved"),
    ("openrouter", "messages.2.reasoning_details.0.signature", _GONE, "reasoning details to be preserved"),
    ("openrouter", "messages.3", _GONE, "must be followed by tool messages"),
]


@pytest.fixture
def start(monkeypatch):
    with ExitStack() as stack:
        yield lambda name: stack.enter_context(WireServer(FORMATS[name], lambda texts: _TURN)).install(monkeypatch)


def complete(wire, messages, **options):
    settings = wire.settings()
    model = settings["model_id"].replace("ollama/", "ollama_chat/")
    return load_litellm().completion(model, messages, tools=_TOOLS, api_base=settings["api_base"], **options)


def good_request(wire):
    """Return the body of a second turn, which the fake took."""
    said = complete(wire, _OPENING).choices[0].message.model_dump(exclude_none=True, warnings=False)
    # LiteLLM sets aside what it has no field for.
    if details := said.pop("provider_specific_fields", {}).get("reasoning_details"):
        said["reasoning_details"] = details
    complete(wire, [*_OPENING, said, {"role": "tool", "tool_call_id": said["tool_calls"][0]["id"], "content": "41"}])
    return wire.exchanges[-1].body


def put(body, place, value):
    *way, last = (int(step) if step.lstrip("-").isdigit() else step for step in place.split("."))
    for step in way:
        body = body[step]
    if value is _GONE:
        del body[last]
    else:
        body[last] = value


@pytest.mark.parametrize(("name", "place", "value", "words"), _FAULTS, ids=[f"{f[0]} {f[1]}" for f in _FAULTS])
def test_a_request_that_breaks_a_rule_is_refused(start, name, place, value, words):
    wire = start(name)
    body = good_request(wire)
    put(body, place, value)
    response = requests.post(wire.url + wire.format.path, json=body, timeout=30)
    assert response.status_code == 400
    assert words in response.text


@pytest.mark.parametrize("name", FORMATS)
def test_litellm_reads_the_same_turn_plain_and_streamed(start, name):
    wire = start(name)
    plain = complete(wire, _OPENING)
    streamed = load_litellm().stream_chunk_builder(list(complete(wire, _OPENING, stream=True)))
    assert [exchange.streamed for exchange in wire.exchanges] == [False, True]
    for response in (plain, streamed):
        message = response.choices[0].message
        assert message.content == _TURN.text
        assert [json.loads(call.function.arguments) for call in message.tool_calls] == [{"place": "tower"}]
    assert plain.usage.prompt_tokens == wire.exchanges[0].tokens.input
    assert plain.usage.completion_tokens == wire.exchanges[0].tokens.output
