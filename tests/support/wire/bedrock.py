"""Amazon Bedrock's Converse API, serving Claude. It streams in AWS's binary event frames."""

import base64
import json
import struct
import zlib
from typing import ClassVar

from tests.support.wire import claude
from tests.support.wire.base import KEY, Format, pieces, require, text_of

_MODEL = "us.anthropic.claude-sonnet-5-5"
_ENDINGS = {"done": "end_turn", "cut off": "max_tokens", "refused": "content_filtered"}
_STRING_HEADER = 7


class Bedrock(Format):
    model_id = f"bedrock/{_MODEL}"
    path = f"/model/{_MODEL}/converse"
    stream_path = f"{path}-stream"
    stream_type = "application/vnd.amazon.eventstream"
    environment: ClassVar = {
        "AWS_ACCESS_KEY_ID": "made-up-id",
        "AWS_SECRET_ACCESS_KEY": KEY,
        "AWS_REGION_NAME": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }

    def check(self, body):
        roles = [message["role"] for message in body["messages"]]
        require(
            all(role == ("user", "assistant")[number % 2] for number, role in enumerate(roles)),
            "A conversation must alternate between user and assistant roles.",
        )
        uses_tools = any("toolUse" in block for message in body["messages"] for block in message["content"])
        require(
            "toolConfig" in body or not uses_tools,
            "The toolConfig field must be defined when using toolUse and toolResult content blocks.",
        )
        require(json.dumps(body).count('"cachePoint":') <= 4, "A maximum of 4 cache points may be provided.")
        for name in ("stream_options", "max_retries"):
            require(name not in body.get("additionalModelRequestFields", {}), f"{name}: Extra inputs are not permitted")
        claude.check_conversation(_for_claude(body), self.issued)

    def error(self, message):
        return {"message": f"The model returned the following errors: {message}"}

    def overloaded(self):
        named = {":exception-type": "serviceUnavailableException", ":message-type": "exception"}
        return _encoded(named, {"message": "Overloaded"})

    def texts(self, body):
        request = _for_claude(body)
        return [text_of(request["system"]), *(text_of(message["content"]) for message in request["messages"])]

    def reply(self, body, turn, tokens):
        content = [_from_claude(block) for block in claude.content_of(_for_claude(body), turn, self.issued)]
        return {
            "output": {"message": {"role": "assistant", "content": content}},
            "stopReason": "tool_use" if turn.calls and turn.ending == "done" else _ENDINGS[turn.ending],
            "usage": {
                "inputTokens": tokens.input - tokens.cached,
                "cacheReadInputTokens": tokens.cached,
                "cacheWriteInputTokens": 0,
                "outputTokens": tokens.output,
                "totalTokens": tokens.input + tokens.output,
            },
            "metrics": {"latencyMs": 1},
        }

    def stream(self, body, reply):
        yield _frame("messageStart", role="assistant")
        for index, block in enumerate(reply["output"]["message"]["content"]):
            if call := block.get("toolUse"):
                start = {"toolUse": {"toolUseId": call["toolUseId"], "name": call["name"]}}
                yield _frame("contentBlockStart", contentBlockIndex=index, start=start)
            yield from (_frame("contentBlockDelta", contentBlockIndex=index, delta=delta) for delta in _deltas(block))
            yield _frame("contentBlockStop", contentBlockIndex=index)
        yield _frame("messageStop", stopReason=reply["stopReason"])
        yield _frame("metadata", usage=reply["usage"], metrics=reply["metrics"])


def _for_claude(body):
    config = body.get("inferenceConfig", {})
    return {
        "system": _blocks_for_claude(body.get("system", [])),
        "tools": [tool for tool in body.get("toolConfig", {}).get("tools", []) if "cachePoint" not in tool],
        "messages": [each | {"content": _blocks_for_claude(each["content"])} for each in body["messages"]],
        "max_tokens": config.get("maxTokens", 64_000),
        "temperature": config.get("temperature", 1),
        "thinking": body.get("additionalModelRequestFields", {}).get("thinking"),
    }


def _blocks_for_claude(blocks):
    return [_block_for_claude(block) for block in blocks if "cachePoint" not in block]


def _block_for_claude(block):
    if call := block.get("toolUse"):
        return {"type": "tool_use", "id": call["toolUseId"], "name": call["name"], "input": call["input"]}
    if result := block.get("toolResult"):
        return {"type": "tool_result", "tool_use_id": result["toolUseId"], "content": result["content"]}
    if reasoning := block.get("reasoningContent"):
        if "redactedContent" in reasoning:
            return {"type": "redacted_thinking", "data": base64.b64decode(reasoning["redactedContent"]).decode()}
        thought = reasoning["reasoningText"]
        return {"type": "thinking", "thinking": thought["text"], "signature": thought.get("signature")}
    return {"type": "text", "text": block["text"]}


def _from_claude(block):
    if block["type"] == "tool_use":
        return {"toolUse": {"toolUseId": block["id"], "name": block["name"], "input": block["input"]}}
    if block["type"] == "redacted_thinking":
        return {"reasoningContent": {"redactedContent": base64.b64encode(block["data"].encode()).decode()}}
    if block["type"] == "thinking":
        return {"reasoningContent": {"reasoningText": {"text": block["thinking"], "signature": block["signature"]}}}
    return {"text": block["text"]}


def _deltas(block):
    if call := block.get("toolUse"):
        arguments = pieces(json.dumps(call["input"])) if call["input"] else []
        return [{"toolUse": {"input": piece}} for piece in ["", *arguments]]
    if reasoning := block.get("reasoningContent"):
        if "redactedContent" in reasoning:
            return [block]
        thought = reasoning["reasoningText"]
        parts = [*({"text": piece} for piece in pieces(thought["text"])), {"signature": thought["signature"]}]
        return [{"reasoningContent": part} for part in parts]
    return [{"text": piece} for piece in pieces(block["text"])]


def _frame(kind, **fields):
    return _encoded({":event-type": kind, ":message-type": "event"}, fields)


def _encoded(named, fields):
    """Encode an event: two lengths and their checksum, the headers, the JSON, and a checksum of it all."""
    named = named | {":content-type": "application/json"}
    headers = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", _STRING_HEADER, len(value)) + value.encode()
        for name, value in named.items()
    )
    payload = json.dumps(fields).encode()
    return _with_checksum(
        _with_checksum(struct.pack(">II", 16 + len(headers) + len(payload), len(headers))) + headers + payload
    )


def _with_checksum(data):
    return data + struct.pack(">I", zlib.crc32(data))
