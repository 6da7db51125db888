"""A scripted model behind the OpenAI, Anthropic and Ollama wire formats. It shows the machinery, never accuracy."""

import itertools
import json
import re
import threading
import time
import uuid
from dataclasses import dataclass

from tests.support.site import Response, Site

_ROLES = {
    "You lead": "manager",
    "You are a researcher": "researcher",
    "You give the final answer": "writer",
    "You plan": "scope",
    "You revise the plan": "edits",
    "You revise one section": "section",
    "You review": "reflect",
    "You write a research report": "report",
    "You check claims": "check",
    "You repair": "repair",
    "You shorten": "shorten",
    "You answer a question from passages": "guided",
    "You write a short report": "report",
    "You check a claim": "check",
    "You fill in a form": "form",
    "You choose the form": "columns",
    "You list the rows": "rows",
}


def call(name, /, **arguments):
    return {"name": name, "arguments": arguments}


def code(source, thought="Next step."):
    return f"{thought}\n<code>\n{source}\n</code>"


def error(status, message, **headers):
    body = {"type": "error", "error": {"type": "error", "message": message}}
    return Response(body, status, headers={name.replace("_", "-"): value for name, value in headers.items()})


@dataclass
class Said:
    """A reply with more than text or calls alone."""

    text: str | None = None
    calls: tuple = ()
    cut_off: bool = False
    fields: dict | None = None
    """Further fields of the message, or with Anthropic of the thinking block that opens it."""
    ending: str | None = None
    """A provider's own finish reason."""
    pause: float = 0
    """Seconds before each word, if the reply is streamed."""


def _text(content):
    if isinstance(content, list):
        return "\n".join(_text(part.get("text") or part.get("content") or part.get("input") or "") for part in content)
    return content if isinstance(content, str) else json.dumps(content) if content else ""


def _guided_role(body, last):
    """Guided roles share their system prompt."""
    if "Give the final answer now" in last:
        return "writer"
    conversation = json.dumps(body["messages"][1:])
    return "manager" if "A researcher reports" in conversation or '\\"needs\\"' in conversation else "researcher"


class Prompt:
    def __init__(self, request):
        self.body, self.headers = request.json(), request.headers
        messages = self.body["messages"]
        if "system" in self.body:
            messages = [{"role": "system", "content": self.body["system"]}, *messages]
        self.texts = [_text(m.get("content")) + _text(m.get("tool_calls") and {"": m["tool_calls"]}) for m in messages]
        self.role = next((role for start, role in _ROLES.items() if self.texts[0].startswith(start)), "other")
        self.task = self.texts[1] if len(self.texts) > 1 else ""
        self.last = self.texts[-1]
        if self.role == "guided":
            self.role = _guided_role(self.body, self.last)
        self.turn = sum(message["role"] == "assistant" for message in messages)
        self.text = (json.dumps(self.body["tools"]) if self.body.get("tools") else "") + "".join(self.texts)
        self.tokens = len(self.text) // 4
        self.schema = self.body.get("format") or self.body.get("response_format", {}).get("json_schema", {}).get(
            "schema"
        )

    def label(self, words):
        """The label of the latest passage that holds these words."""
        pieces = re.findall(r"(\[@[a-z2-7]{7}\]) ((?:(?!\[@[a-z2-7]{7}\] ).)*)", "\n".join(self.texts[1:]), re.DOTALL)
        return next(label for label, text in reversed(pieces) if words in text)


class ModelServer(Site):
    """Each role's script is a list that is used up in order, its last entry repeating, or one entry for every call.

    An entry is text, a `call`, a list of calls, `Said`, a `Response`, or a function from the `Prompt` to one of them.
    """

    def __init__(self):
        super().__init__()
        self.prompts, self.input_tokens, self.output_tokens, self.replies = [], 0, 0, 0
        self.scripts, self._lock = {}, threading.Lock()
        # For a manager that consults nothing, since the run then delegates for it.
        self.script(researcher=call("final_answer", answer="Nothing was found."))
        self.before = lambda prompt: None
        """May give an entry in place of the script's, without using it up."""
        self.streams, self.usage = True, {}
        # Its own name, since what a process learns of a model's pace outlives a test.
        self.name = f"scripted-{uuid.uuid4().hex[:6]}"
        self.add("/v1/chat/completions", lambda request: self._answer(request, _openai))
        self.add("/v1/messages", lambda request: self._answer(request, _anthropic))
        self.add("/api/chat", lambda request: self._answer(request, _ollama))

    def script(self, **scripts):
        for role, entries in scripts.items():
            entries = entries if isinstance(entries, list) else [entries]
            self.scripts[role] = itertools.chain(entries, itertools.repeat(entries[-1]))

    def settings(self, wire="openai", **more):
        name = f"claude-{self.name}" if wire == "anthropic" else self.name
        api_base = self.url + ("/v1" if wire == "openai" else "")
        return {"model_id": f"{wire}/{name}", "api_base": api_base, "allow_host": ["127.0.0.1"], **more}

    def pose_as(self, kind, parameters=3e9, slots=1, window=16384):
        """Describe itself as llama.cpp, Ollama or vLLM do, and give the settings that reach it."""
        if kind == "ollama":
            self.add("/api/show", {"model_info": {"general.parameter_count": parameters}, "capabilities": []})
            return self.settings("ollama")
        if kind == "vllm":
            name = f"org/{self.name}-{parameters / 1e9:g}B-Instruct"
            self.add("/v1/models", {"data": [{"id": name, "owned_by": "vllm", "max_model_len": window}]})
            return self.settings(model_id=f"hosted_vllm/{name}")
        self.add("/v1/models", {"data": [{"id": self.name, "owned_by": "llamacpp", "meta": {"n_params": parameters}}]})
        self.add("/props", {"total_slots": slots, "default_generation_settings": {"n_ctx": window}})
        return self.settings()

    def flags(self):
        return ["--model-id", f"openai/{self.name}", "--api-base", f"{self.url}/v1", "--allow-host", "127.0.0.1"]

    def seen_by(self, role):
        return [prompt for prompt in self.prompts if prompt.role == role]

    def _answer(self, request, wire):
        prompt = Prompt(request)
        self.prompts.append(prompt)
        if not (entry := self.before(prompt)):
            if prompt.role not in self.scripts:
                # Not a 500, which would be retried for most of a minute.
                return error(400, f"The test has no script for the role {prompt.role}")
            with self._lock:
                entry = next(self.scripts[prompt.role])
        entry = entry(prompt) if callable(entry) else entry
        if isinstance(entry, Response):
            return entry
        if not isinstance(entry, Said):
            calls = [entry] if isinstance(entry, dict) else entry
            entry = Said(calls=calls) if isinstance(calls, list) else Said(entry)
        written = len((entry.text or "") + json.dumps(entry.calls)) // 4 + 1
        written = min(written, prompt.body.get("max_tokens") or prompt.body.get("max_completion_tokens") or written)
        with self._lock:
            self.input_tokens += prompt.tokens
            self.output_tokens += written
            self.replies += 1
        whole = wire(entry, prompt.tokens, written)
        whole.get("usage", {}).update(self.usage)
        if not (self.streams and prompt.body.get("stream")):
            return whole
        if wire is _ollama:
            return Response(_paced(_ollama_lines(whole), entry.pause), content_type="application/x-ndjson")
        events = _anthropic_events(whole) if wire is _anthropic else _openai_events(whole, not entry.pause)
        return Response(_paced(events, entry.pause), content_type="text/event-stream")


def _paced(chunks, pause):
    for chunk in chunks:
        time.sleep(pause)
        yield chunk.encode()


def _openai_events(whole, whole_text):
    [choice] = whole["choices"]
    deltas = [{name: value for name, value in choice["message"].items() if name not in ("content", "tool_calls")}]
    deltas += [{"content": piece} for piece in _pieces(choice["message"]["content"], whole_text)]
    deltas += [{"tool_calls": [each | {"index": n}]} for n, each in enumerate(choice["message"].get("tool_calls", ()))]
    parts = [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    parts.append({"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]})
    parts.append({"choices": [], "usage": whole["usage"]})
    head = {"id": "reply", "object": "chat.completion.chunk", "created": 1, "model": "scripted"}
    for part in parts:
        yield f"data: {json.dumps(head | part)}\n\n"
    yield "data: [DONE]\n\n"


def _ollama_lines(whole):
    for word in _words(whole["message"]["content"]):
        yield json.dumps({"model": "scripted", "message": {"role": "assistant", "content": word}, "done": False}) + "\n"
    yield json.dumps(whole | {"message": whole["message"] | {"content": ""}, "done_reason": "stop"}) + "\n"


def _anthropic_events(whole):
    events = [{"type": "message_start", "message": whole | {"content": [], "stop_reason": None}}]
    for index, block in enumerate(whole["content"]):
        if block["type"] == "tool_use":
            start, deltas = (
                block | {"input": {}},
                [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}],
            )
        else:
            names = [name for name in block if name != "type"]
            start = block | dict.fromkeys(names, "")
            deltas = [{"type": f"{name}_delta", name: block[name]} for name in names]
        events.append({"type": "content_block_start", "index": index, "content_block": start})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    events.append({"type": "message_delta", "delta": {"stop_reason": whole["stop_reason"]}, "usage": whole["usage"]})
    for event in [*events, {"type": "message_stop"}]:
        yield f"event: {event['type']}\ndata: {json.dumps(event)}\n\n"


def _pieces(text, whole_text):
    return [text] if text and whole_text else _words(text)


def _words(text):
    return re.findall(r"\s*\S+", text or "")


def _call_id(each):
    return each.get("id", f"call_{uuid.uuid4().hex[:12]}")


def _openai(said, read, written):
    message = {"role": "assistant", "content": said.text, **(said.fields or {})}
    if said.calls:
        message["tool_calls"] = [
            {
                "id": _call_id(each),
                "type": "function",
                "function": {"name": each["name"], "arguments": each.get("raw") or json.dumps(each["arguments"])},
                **each.get("fields", {}),
            }
            for each in said.calls
        ]
    finish = "length" if said.cut_off else "tool_calls" if said.calls else "stop"
    return {
        "id": "reply",
        "object": "chat.completion",
        "created": 1,
        "model": "scripted",
        "choices": [{"index": 0, "message": message, "finish_reason": said.ending or finish}],
        "usage": {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written},
    }


def _anthropic(said, read, written):
    content = [{"type": "thinking", **said.fields}] if said.fields else []
    content += [{"type": "text", "text": said.text}] if said.text else []
    content += [{"type": "tool_use", "id": _call_id(c), "name": c["name"], "input": c["arguments"]} for c in said.calls]
    return {
        "id": "reply",
        "type": "message",
        "role": "assistant",
        "model": "scripted",
        "content": content,
        "stop_reason": "max_tokens" if said.cut_off else "tool_use" if said.calls else "end_turn",
        "usage": {"input_tokens": read, "output_tokens": written},
    }


def _ollama(said, read, written):
    message = {"role": "assistant", "content": said.text or ""}
    if said.calls:
        message["tool_calls"] = [{"function": each} for each in said.calls]
    return {"model": "scripted", "message": message, "done": True, "prompt_eval_count": read, "eval_count": written}
