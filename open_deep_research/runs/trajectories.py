"""A run's model calls as chat-format rows for fine-tuning."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from open_deep_research.core.events import Diverged, Event, ModelCalled, RunStarted
from open_deep_research.core.settings import EMBEDDED
from open_deep_research.core.text import digest

Message = dict[str, Any]
FORMAT_VERSION = 1
"""Of a row. A row that has none is in format 1."""


class Prompts:
    """Rebuilds whole prompts from the log, which stores only new messages. Pass it every call of a span, in order."""

    def __init__(self) -> None:
        self._last: dict[str, ModelCalled] = {}

    def whole(self, call: ModelCalled) -> ModelCalled:
        last = self._last.get(call.span)
        messages = (last.messages[: call.kept] if last else []) + call.messages
        tools = last.tools if last and call.tools is None else call.tools
        self._last[call.span] = call.model_copy(update={"kept": 0, "messages": messages, "tools": tools or []})
        return self._last[call.span]


@dataclass(frozen=True)
class _Conversation:
    prompt_messages: int
    last: ModelCalled

    def is_continued_by(self, call: ModelCalled) -> bool:
        """Return whether the call's prompt is the last prompt, then its reply as written, then a response to that.

        An agent may keep a reply in another form: without its thinking, or without a result that it made up.
        """
        before = self.last.messages
        roles = [message["role"] for message in call.messages[len(before) :]]
        return (
            (call.model, call.tools) == (self.last.model, self.last.tools)
            and roles[:1] == ["assistant"]
            and "assistant" not in roles[1:]
            and call.messages[: len(before)] == before
            and _without_ids(plain_message(call.messages[len(before)])) == _without_ids(reply_of(self.last))
        )

    def row(self, run_id: str) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "messages": [*map(plain_message, self.last.messages), reply_of(self.last)],
            "tools": self.last.tools,
            "prompt_messages": self.prompt_messages,
            "run_id": run_id,
            "agent": self.last.span,
            "role": self.last.role,
            "model": self.last.model,
        }


def trajectories(events: Iterable[Event]) -> Iterator[dict[str, Any]]:
    """Yield one row for each unbroken conversation of a run, in the order in which they began."""
    events = list(events)
    run_id = next((event.run_id for event in events if isinstance(event, RunStarted)), "")
    conversations: list[_Conversation] = []
    latest: dict[str, int] = {}
    for call in filter(_is_trainable, _valid_calls(events)):
        # A side question, such as one to the planner, has its own first message and so its own conversation.
        thread = digest(call.span, call.role, call.messages[:1])
        if (index := latest.get(thread)) is not None and conversations[index].is_continued_by(call):
            conversations[index] = replace(conversations[index], last=call)
        else:
            latest[thread] = len(conversations)
            conversations.append(_Conversation(len(call.messages), call))
    for conversation in conversations:
        yield conversation.row(run_id)


def plain_message(message: Message) -> Message:
    """Convert a message for chat templates: text content, arguments as objects, and no opaque fields."""
    plain = {"role": message["role"], "content": message.get("content") or ""}
    if reasoning := message.get("reasoning_content"):
        plain["reasoning_content"] = reasoning
    if calls := message.get("tool_calls"):
        plain["tool_calls"] = [_plain_call(call["id"], call["function"]) for call in calls]
    if "tool_call_id" in message:
        plain["tool_call_id"] = message["tool_call_id"]
    return plain


def reply_of(call: ModelCalled) -> Message:
    calls = [{"id": each["id"], "function": each} for each in call.reply.get("tool_calls", ())]
    said = {"role": "assistant", "content": call.reply.get("text"), "tool_calls": calls}
    return plain_message(call.reply.get("reasoning", {}) | said)


def _without_ids(message: Message) -> Message:
    """Drop the ids of a message's calls, which a server or the agent makes up."""
    return message | {"tool_calls": [call["function"] for call in message.get("tool_calls", ())]}


def _plain_call(call_id: str, function: dict[str, Any]) -> dict[str, Any]:
    try:
        arguments = json.loads(function["arguments"].strip() or "{}", strict=False)
    except (ValueError, RecursionError):
        arguments = function["arguments"]
    return {"id": call_id, "type": "function", "function": {"name": function["name"], "arguments": arguments}}


def _valid_calls(events: list[Event]) -> Iterator[ModelCalled]:
    """Yield the calls with their whole prompts, except those that a resume discarded."""
    divergences = [event for event in events if isinstance(event, Diverged)]
    prompts = Prompts()
    for event in events:
        if isinstance(event, ModelCalled):
            call = prompts.whole(event)
            if not any(turn.span == call.span and turn.since <= call.seq < turn.seq for turn in divergences):
                yield call


def _is_trainable(call: ModelCalled) -> bool:
    # The log keeps no pictures, and a description without its picture would teach a model to make things up.
    if call.model == EMBEDDED or call.role == "vision":
        return False
    # A chat template would end it as if it were complete.
    if call.reply.get("cut_off"):
        return False
    reply = reply_of(call)
    calls = reply.get("tool_calls", ())
    well_formed = all(isinstance(each["function"]["arguments"], dict) for each in calls)
    return well_formed and bool(calls or reply["content"].strip())
