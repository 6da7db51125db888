"""The writer: from what research gathered to a short answer in the form that the question asks for."""

import datetime
import re
from collections.abc import Sequence
from contextlib import suppress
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
from open_deep_research.core.evidence import Passage, without_links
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
    material = notes_within(notes, min(writer.room() - 3000, _MOST_MATERIAL))
    system = prompt("writer", today=datetime.date.today().isoformat(), may_search=False)
    return split_reply(writer.write(_messages(system, f"{material}\n\nQuestion: {task}")))[1]


def write_reply(
    context: Context, question: str, notes: Sequence[str], passages: Sequence[Passage], *, may_search: bool = False
) -> str:
    system = prompt("writer", today=context.today, may_search=may_search)
    return write_from(context, system, f"Question: {question}", notes, passages)


def write_from(
    context: Context,
    system: str,
    request: str,
    notes: Sequence[str],
    passages: Sequence[Passage],
    most: int = _MOST_MATERIAL,
) -> str:
    """The writer's reply. The material is cut to what the window and the budget allow."""
    writer = context.model("writer")

    def attempt() -> str:
        room = max(min(writer.affordable() - len(system) - len(request) - 200, most), 600)
        written = notes_within(notes, max(room // 2, room - sum(len(p.text) + 100 for p in passages)))
        unseen = [p for p in passages if f"[@{p.label}]" not in written or without_links(p.text).strip() not in written]
        shown = within(unseen, (room - len(written.encode(errors="replace"))) * 4 // 5)
        parts = [written and f"The team's work:\n{written}", shown and f"Passages:\n{context.views.excerpts(shown)}"]
        material = "\n\n".join(part for part in parts if part) or "Nothing was found."
        return writer.write(_messages(system, f"{material}\n\n{request}"))

    for _ in range(_OVERFLOW_ATTEMPTS - 1):
        # Each overflow lowers the window that the next attempt fits.
        with suppress(ContextOverflowError):
            return attempt()
    return attempt()


def result_of(context: Context, question: str, reply: str, otherwise_cite: str = "") -> Result:
    """A reply with its citations checked. If it cites nothing, the labels in `otherwise_cite` stand behind it."""
    explanation, answer = labelled_parts(context, question, reply, otherwise_cite)
    explanation, citations = numbered(context.evidence, explanation, answer)
    return Result(
        status="answered" if answer else "unanswered", answer=answer, explanation=explanation, citations=citations
    )


def labelled_parts(context: Context, question: str, reply: str, otherwise_cite: str = "") -> tuple[str, str]:
    """The explanation with all the real labels, and the bare answer, which is empty if the writer found none."""
    evidence = context.evidence
    reply = without_invented_labels(context, reply)
    explanation, cited_answer = split_reply(reply)
    if not (answer := without_labels(evidence, cited_answer)):
        raise ModelError("The writer's reply holds no answer")
    answer = "" if _NO_ANSWER.fullmatch(answer) else answer
    cited = evidence.cited_in(reply) or (evidence.cited_in(otherwise_cite) if answer else [])
    elsewhere = "".join(f"[@{p.label}]" for p in cited if p not in evidence.cited_in(explanation))
    return f"{without_invented_addresses(context, explanation, question)} {elsewhere}".strip(), answer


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


def _messages(system: str, request: str) -> list[Message]:
    return [{"role": "system", "content": system}, {"role": "user", "content": request}]


def notes_within(notes: Sequence[str], size: int) -> str:
    """The longest notes give way first, so that every step is still there."""
    longest = max(map(len, notes), default=0)
    while True:
        text = "\n".join(cut_middle(note, longest) for note in notes if note)
        if (actual := len(text.encode(errors="replace"))) <= size:
            return text
        if longest <= 300:
            return cut_middle(text, max(size, 0) * len(text) // actual)
        longest = longest * 3 // 4
