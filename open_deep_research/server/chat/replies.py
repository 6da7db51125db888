"""A result as the assistant's message, and what can be read from that message when the client sends it back."""

import json
import re
from dataclasses import dataclass, field
from urllib.parse import quote

from open_deep_research.core.result import Result, Usage
from open_deep_research.core.secrets import redact
from open_deep_research.exports.folders import without_folders
from open_deep_research.exports.markdown import as_message
from open_deep_research.server.chat.protocol import AssistantMessage, ChatRequest, Research

_RUN_LINK = re.compile(r"^\[Run ([\w-]{1,100})\]\(\S*\)$", re.MULTILINE | re.ASCII)
_SOURCES = "\n## Sources\n"
_ANSWER_LABEL = re.compile(r"\A\*\*Answer:\*\* ")
_THOUGHTS = re.compile(r'\A(?:<think>.*?</think>|<details type="reasoning".*?</details>)', re.DOTALL)


@dataclass(frozen=True)
class Reply:
    message: AssistantMessage
    usage: Usage = field(default_factory=Usage)
    research: Research | None = None


def reply_with(result: Result, request: ChatRequest, dashboard: str) -> Reply:
    """Write a result in the form that the request asks for. `dashboard` is the address of the group's dashboard."""
    # Now, since a secret would not be recognised once Markdown has escaped a part of it.
    result = Result.model_validate_json(redact(result.model_dump_json()))
    research = Research(**dict(without_folders(result)))
    if not request.wants_json:
        link = f"[Run {result.run_id}]({quote(dashboard, safe=':/[]?=')}#/runs/{result.run_id})"
        message = AssistantMessage(content=f"{as_message(result)}\n\n{link}")
    elif request.answer_schema is None:
        message = AssistantMessage(content=research.model_dump_json())
    elif result.data is None:
        message = AssistantMessage(content=None, refusal=" ".join(["No answer fits the schema.", *research.warnings]))
    else:
        message = AssistantMessage(content=json.dumps(result.data, ensure_ascii=False))
    return Reply(message, result.usage, research)


def run_id_in(reply: str) -> str | None:
    return next(reversed(_RUN_LINK.findall(reply)), None)


def answer_in(reply: str) -> str:
    """Return an earlier reply without the progress that some clients send back, and without its list of sources."""
    reply = _THOUGHTS.sub("", reply).strip()
    if run_id_in(reply):
        return _ANSWER_LABEL.sub("", _RUN_LINK.sub("", reply).partition(_SOURCES)[0]).strip()
    return reply
