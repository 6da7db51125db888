"""The writer: from what research gathered to a short answer in the form that the question asks for."""

import datetime
import re
from collections.abc import Sequence
from typing import Any

from open_deep_research.agents.citations import (
    numbered,
    without_invented_addresses,
    without_invented_labels,
    without_labels,
)
from open_deep_research.agents.context import Context
from open_deep_research.agents.prompts import prompt
from open_deep_research.browser.views import within
from open_deep_research.core.errors import ModelError
from open_deep_research.core.evidence import Passage
from open_deep_research.core.result import Result
from open_deep_research.core.settings import load_settings
from open_deep_research.core.text import cut_middle
from open_deep_research.models.base import ContextOverflowError, Message
from open_deep_research.models.metered import Model
from open_deep_research.models.roster import Roster
from open_deep_research.runs.span import Span

_MARKER = re.compile(r"[#*_ ]*FINAL[ _]ANSWER[*_ ]*[:：](?:[*_]+(?=\s))?", re.IGNORECASE)
_NO_ANSWER = re.compile(r"(?:I am |I was )?(?:unable to determine|cannot be determined)\b.*", re.IGNORECASE | re.DOTALL)
_MOST_MATERIAL = 60_000
_OVERFLOW_ATTEMPTS = 5


def prepare_response(task: str, messages: Sequence[Any], model: Any) -> str:
    """The short answer to `task`, from an agent's messages. `model` is a smolagents model or a model id."""
    from open_deep_research.models.smol import text_of

    roster = Roster(load_settings(writer_model=model)) if isinstance(model, str) else Roster(load_settings(), model)
    writer = Model(roster, "writer", Span())
    roles = (message.get("role") if isinstance(message, dict) else getattr(message, "role", "") for message in messages)
    notes = [text_of(message) for role, message in zip(roles, messages, strict=True) if role != "system"]
    material = _notes_within(notes, min(writer.room() - 3000, _MOST_MATERIAL))
    return split_reply(writer.write(_messages(task, material, datetime.date.today().isoformat())))[1]


def write_reply(
    context: Context, question: str, notes: Sequence[str], passages: Sequence[Passage], *, may_search: bool = False
) -> str:
    """The writer's reply. The material is cut to what the window and the budget allow, cited passages last."""
    writer = context.model("writer")
    for attempt in range(1, _OVERFLOW_ATTEMPTS + 1):
        frame = len(prompt("writer", today=context.today, may_search=may_search)) + len(question) + 200
        room = max(min(writer.affordable() - frame, _MOST_MATERIAL), 600)
        written = _notes_within(notes, max(room // 2, room - sum(len(p.text) + 100 for p in passages)))
        shown = within(passages, (room - len(written.encode(errors="replace"))) * 4 // 5)
        parts = [written and f"The team's work:\n{written}", shown and f"Passages:\n{context.views.excerpts(shown)}"]
        material = "\n\n".join(part for part in parts if part) or "Nothing was found."
        try:
            return writer.write(_messages(question, material, context.today, may_search))
        except ContextOverflowError:
            if attempt == _OVERFLOW_ATTEMPTS:
                raise
    raise AssertionError("unreachable")


def result_of(context: Context, question: str, reply: str, otherwise_cite: str = "") -> Result:
    """A reply with its citations checked. If it cites nothing, the labels in `otherwise_cite` stand behind it."""
    evidence = context.evidence
    reply = without_invented_labels(context, reply)
    explanation, cited_answer = split_reply(reply)
    answer = without_labels(evidence, cited_answer)
    if not answer:
        raise ModelError("The writer's reply holds no answer")
    explanation = without_invented_addresses(context, explanation, question)
    only_there = [p for p in evidence.cited_in(reply) if p not in evidence.cited_in(explanation)]
    explanation = f"{explanation} {''.join(f'[@{p.label}]' for p in only_there)}".strip()
    explanation, citations = numbered(evidence, explanation, answer)
    if _NO_ANSWER.fullmatch(answer):
        return Result(status="unanswered", explanation=explanation, citations=citations)
    citations = citations or numbered(evidence, otherwise_cite, answer)[1]
    return Result(status="answered", answer=answer, explanation=explanation, citations=citations)


def split_reply(reply: str) -> tuple[str, str]:
    """The explanation and the answer. A reply without the marker is all answer."""
    *before, after = _MARKER.split(reply)
    if not before:
        return "", reply.strip()
    answer, _, afterword = after.strip().partition("\n\n")
    answer = answer.strip()
    if wrapped := re.fullmatch(r"(?:\*\*)?([^*]+)\*\*|`([^`]+)`", answer):
        answer = wrapped[1] or wrapped[2]
    return f"{' '.join(before).strip()}\n\n{afterword}".strip(), answer.strip()


def _messages(question: str, material: str, today: str, may_search: bool = False) -> list[Message]:
    return [
        {"role": "system", "content": prompt("writer", today=today, may_search=may_search)},
        {"role": "user", "content": f"{material}\n\nQuestion: {question}"},
    ]


def _notes_within(notes: Sequence[str], size: int) -> str:
    """The longest notes give way first, so that every step is still there."""
    longest = max(map(len, notes), default=0)
    while True:
        text = "\n".join(cut_middle(note, longest) for note in notes)
        if (actual := len(text.encode(errors="replace"))) <= size:
            return text
        if longest <= 300:
            return cut_middle(text, max(size, 0) * len(text) // actual)
        longest = longest * 3 // 4
