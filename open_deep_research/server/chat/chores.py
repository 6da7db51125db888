"""What chat clients ask the chosen model for themselves: a title, tags, suggestions. No model is called for these.

The protocol does not mark such a request, so it can only be told by the client's template.
"""

import json
import re

from open_deep_research.core.text import clip
from open_deep_research.server.chat.protocol import ChatRequest

_TITLE_LENGTH = 60
_OPENING_LENGTH = 300
# Open WebUI shows the JSON that it wants, and then the chat between these tags.
_HISTORY_START, _HISTORY_END = "<chat_history>", "</chat_history>"
_WANTED_KEY = re.compile(r'\{\s*"(title|tags|follow_ups|queries|text|prompt)"\s*:')
_TOOL_CHOICE = "Available Tools:"
_EMOJI = "Your task is to reflect the speaker's likely facial expression"
# LibreChat and others give an order in prose: "Provide a concise … title for the conversation".
_ORDER = re.compile(r"[\W\d]*(?:task\W+)?(?:please )?(?:analy[sz]e|create|generate|provide|suggest|write)\b", re.I)
_A_TITLE = re.compile(r"\b[Aa] [^.?\n]{0,50}\btitle\b")
_THE_CHAT = re.compile(r"\b(?:this|the|our|a|following) (?:conversation|chat)\b(?! (?:about|around|on|over)\b)")
_FIRST_QUESTION = re.compile(r'\b(?:user|human):\s*+"?(\S.*?)"?$', re.IGNORECASE | re.MULTILINE)


def reply_to_chore(request: ChatRequest) -> str | None:
    """Return what the client expects, or None if the request is a person's question."""
    first, prompt = request.messages[0], request.messages[-1].text
    if first.role == "system" and first.text.startswith(_TOOL_CHOICE) and prompt.startswith(("History:", "Query:")):
        return json.dumps({"tool_calls": []})
    if prompt.startswith(_EMOJI):
        return "🔎"
    instructions, _, history = prompt.partition(_HISTORY_START)
    if _HISTORY_END in history and (wanted := _WANTED_KEY.search(instructions)):
        title = _title(request, history.partition(_HISTORY_END)[0])
        texts = {"title": title, "prompt": title, "text": ""}
        return json.dumps({wanted[1]: texts.get(wanted[1], [])}, ensure_ascii=False)
    has_a_chat = _FIRST_QUESTION.search(prompt) or any(message.role == "user" for message in request.messages[:-1])
    if has_a_chat and _orders_a_title(prompt):
        title = _title(request, prompt)
        return json.dumps({"title": title, "language": ""}, ensure_ascii=False) if request.wants_json else title
    return None


def _orders_a_title(prompt: str) -> bool:
    opening = _FIRST_QUESTION.split(prompt[:_OPENING_LENGTH])[0]
    return "?" not in opening and bool(_ORDER.match(opening) and _A_TITLE.search(opening) and _THE_CHAT.search(opening))


def _title(request: ChatRequest, transcript: str) -> str:
    """Name a chat after its first question, whether that is in the prompt or an earlier message."""
    if quoted := _FIRST_QUESTION.search(transcript):
        return clip(quoted[1], _TITLE_LENGTH)
    asked = (message.text for message in request.messages[:-1] if message.role == "user")
    return clip(next(filter(None, asked), "Research"), _TITLE_LENGTH)
