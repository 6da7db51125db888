"""Google's Gemini API. It takes a field's name in camel case or with underscores."""

from typing import ClassVar

from tests.support.wire.base import KEY, Format, event, pieces, require, signature_of

_MODEL = "gemini-3.8-flash"
_ENDINGS = {"done": "STOP", "cut off": "MAX_TOKENS", "refused": "PROHIBITED_CONTENT"}


class Gemini(Format):
    model_id = f"gemini/{_MODEL}"
    api_base = "/v1beta"
    path = f"/v1beta/models/{_MODEL}:generateContent"
    stream_path = f"/v1beta/models/{_MODEL}:streamGenerateContent"
    environment: ClassVar = {"GEMINI_API_KEY": KEY}

    def check(self, body):
        unpaired = "Please ensure that the number of function response parts is equal to the number of function calls."
        waiting = []
        for content in body["contents"]:
            parts = content["parts"]
            require(parts, "contents.parts must not be empty.")
            for part in parts:
                require(part != {"text": ""}, "Unable to submit request because it must have a text parameter.")
            require([result["name"] for result in _all(parts, "function_response")] == waiting, unpaired)
            calls = _all(parts, "function_call")
            waiting = [call["name"] for call in calls]
            if calls:
                first = next(part for part in parts if _field(part, "function_call"))
                signature = _field(first, "thought_signature")
                require(signature, "Function call is missing a thought_signature in functionCall parts.")
                require(signature == signature_of(calls[0]["name"], calls[0]["args"]), "Corrupted thought signature.")
        require(not waiting, unpaired)

    def error(self, message):
        return {"error": {"code": 400, "message": message, "status": "INVALID_ARGUMENT"}}

    def overloaded(self):
        return event({"error": {"code": 503, "message": "Overloaded", "status": "UNAVAILABLE"}})

    def texts(self, body):
        contents = [_field(body, "system_instruction") or {"parts": []}, *body["contents"]]
        return ["\n".join(map(_text, content["parts"])) for content in contents]

    def reply(self, body, turn, tokens):
        parts = [{"text": thought, "thought": True} for thought in turn.thoughts if thought]
        if turn.text:
            parts.append({"text": turn.text})
        calls = [{"functionCall": {"name": call.name, "args": call.arguments}} for call in turn.calls]
        # Of calls that are made together only the first is signed. With no call, the last part is.
        if calls:
            calls[0]["thoughtSignature"] = signature_of(turn.calls[0].name, turn.calls[0].arguments)
        elif turn.text:
            parts[-1]["thoughtSignature"] = signature_of(turn.text)
        content = {"role": "model", "parts": parts + calls}
        return {
            "candidates": [{"content": content, "finishReason": _ENDINGS[turn.ending], "index": 0}],
            "usageMetadata": {
                "promptTokenCount": tokens.input,
                "cachedContentTokenCount": tokens.cached,
                "candidatesTokenCount": tokens.output - tokens.thinking,
                "thoughtsTokenCount": tokens.thinking,
                "totalTokenCount": tokens.input + tokens.output,
            },
            "modelVersion": _MODEL,
            "responseId": "reply-1",
        }

    def stream(self, body, reply):
        [candidate] = reply["candidates"]
        read = reply["usageMetadata"]["promptTokenCount"]
        so_far, last = {"promptTokenCount": read, "totalTokenCount": read}, {"text": ""}
        for part in candidate["content"]["parts"]:
            sent = [part]
            if "text" in part:
                sent = [part | {"text": piece} for piece in pieces(part["text"])]
                # A text's signature comes after it, in a part of its own.
                for piece in sent:
                    if signature := piece.pop("thoughtSignature", None):
                        last["thoughtSignature"] = signature
            for piece in sent:
                content = {"role": "model", "parts": [piece]}
                yield event(reply | {"candidates": [{"content": content, "index": 0}], "usageMetadata": so_far})
        yield event(reply | {"candidates": [candidate | {"content": {"role": "model", "parts": [last]}}]})


def _field(value, name):
    first, second = name.split("_")
    return value.get(name) or value.get(first + second.title())


def _all(parts, name):
    return [found for part in parts if (found := _field(part, name))]


def _text(part):
    if result := _field(part, "function_response"):
        return "\n".join(map(str, result["response"].values()))
    return "" if part.get("thought") else part.get("text", "")
