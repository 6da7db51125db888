"""OpenAI's Responses API, with no state on the server: reasoning travels encrypted."""

import json
from typing import ClassVar

from tests.support.wire.base import KEY, Format, event, pieces, require, signature_of, text_of
from tests.support.wire.openai_chat import REFUSAL, OpenAIChat


class OpenAIResponses(Format):
    model_id = "openai/responses/gpt-6-sol"
    api_base = "/v1"
    path = "/v1/responses"
    environment: ClassVar = {"OPENAI_API_KEY": KEY}
    error = OpenAIChat.error

    def check(self, body):
        for name in ("messages", "max_tokens", "max_completion_tokens", "reasoning_effort"):
            require(name not in body, f"Unsupported parameter: '{name}'.")
        require("include_usage" not in body.get("stream_options", {}), "Unknown parameter: 'include_usage'.")
        require(body.get("max_output_tokens", 16) >= 16, "Invalid 'max_output_tokens': integer below minimum value.")
        waiting, reasoning = set(), set()
        for item in body["input"]:
            if item.get("type") == "reasoning":
                require(item["id"] not in reasoning, f"Duplicate item found with id {item['id']}.")
                require("summary" in item, "Missing required parameter: 'summary'.")
                require(
                    item.get("encrypted_content") == signature_of(item["id"]),
                    f"The encrypted content for item {item['id']} could not be verified.",
                )
                reasoning.add(item["id"])
            elif item.get("type") == "function_call":
                require(
                    reasoning.issuperset(self.issued.get(item["call_id"], ())),
                    "Item of type 'function_call' was provided without its required 'reasoning' item.",
                )
                waiting.add(item["call_id"])
            elif item.get("type") == "function_call_output":
                require(item["call_id"] in waiting, f"No tool call found for function call output {item['call_id']}.")
                waiting.remove(item["call_id"])
        require(not waiting, f"No tool output found for function call {min(waiting, default='')}.")

    def overloaded(self):
        failed = {"id": "resp_1", "object": "response", "created_at": 1, "status": "failed", "output": []}
        failed["error"] = {"code": "server_error", "message": "Overloaded"}
        return event({"type": "response.failed", "sequence_number": 99, "response": failed}, "response.failed")

    def texts(self, body):
        texts = [text_of(item.get("content") or item.get("output")) for item in body["input"]]
        return [body["instructions"], *texts] if body.get("instructions") else texts

    def reply(self, body, turn, tokens):
        name = signature_of(body).encode().hex()[:16]
        output = [_reasoning(f"rs_{name}{number}", thought) for number, thought in enumerate(turn.thoughts)]
        if turn.calls:
            self.issued[turn.calls[0].id] = [item["id"] for item in output]
        message = {"type": "message", "id": f"msg_{name}", "role": "assistant", "status": "completed"}
        if turn.ending == "refused":
            output.append(message | {"content": [{"type": "refusal", "refusal": REFUSAL}]})
        elif turn.text:
            output.append(message | {"content": [{"type": "output_text", "text": turn.text, "annotations": []}]})
        output += map(_function_call, turn.calls)
        is_cut_off = turn.ending == "cut off"
        return {
            "id": f"resp_{name}",
            "object": "response",
            "created_at": 1,
            "model": body["model"],
            "status": "incomplete" if is_cut_off else "completed",
            "incomplete_details": {"reason": "max_output_tokens"} if is_cut_off else None,
            "output": output,
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "usage": {
                "input_tokens": tokens.input,
                "input_tokens_details": {"cached_tokens": tokens.cached},
                "output_tokens": tokens.output,
                "output_tokens_details": {"reasoning_tokens": tokens.thinking},
                "total_tokens": tokens.input + tokens.output,
            },
        }

    def stream(self, body, reply):
        for number, (kind, fields) in enumerate(_events(reply)):
            yield event({"type": f"response.{kind}", "sequence_number": number, **fields}, f"response.{kind}")


def _reasoning(name, thought):
    summary = [{"type": "summary_text", "text": thought}] if thought else []
    return {"type": "reasoning", "id": name, "summary": summary, "encrypted_content": signature_of(name)}


def _function_call(call):
    named = {"type": "function_call", "id": f"fc_{call.id}", "call_id": call.id, "name": call.name}
    return named | {"arguments": json.dumps(call.arguments), "status": "completed"}


def _events(reply):
    opening = reply | {"status": "in_progress", "output": [], "usage": None, "incomplete_details": None}
    yield "created", {"response": opening}
    yield "in_progress", {"response": opening}
    for index, item in enumerate(reply["output"]):
        empty = {"summary": [], "encrypted_content": None, "content": [], "arguments": "", "status": "in_progress"}
        opened = {name: empty.get(name, value) for name, value in item.items()}
        yield "output_item.added", {"output_index": index, "item": opened}
        for kind, fields in _item_events(item):
            yield kind, {"output_index": index, "item_id": item["id"], **fields}
        yield "output_item.done", {"output_index": index, "item": item}
    yield reply["status"], {"response": reply}


def _item_events(item):
    if "arguments" in item:
        yield from _written("function_call_arguments", "arguments", item["arguments"], {})
    for index, part in enumerate(item.get("summary", ())):
        place = {"summary_index": index}
        yield "reasoning_summary_part.added", place | {"part": part | {"text": ""}}
        yield from _written("reasoning_summary_text", "text", part["text"], place)
        yield "reasoning_summary_part.done", place | {"part": part}
    for index, part in enumerate(item.get("content", ())):
        place, field = {"content_index": index}, "text" if "text" in part else "refusal"
        yield "content_part.added", place | {"part": part | {field: ""}}
        yield from _written(part["type"], field, part[field], place)
        yield "content_part.done", place | {"part": part}


def _written(kind, field, text, place):
    yield from ((f"{kind}.delta", place | {"delta": piece}) for piece in pieces(text))
    yield f"{kind}.done", place | {field: text}
