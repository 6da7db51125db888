"""The writer: from what research gathered to a short answer in the form that the question asks for."""

import datetime
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from open_deep_research.agents.citations import (
    numbered,
    warn_of_invented_addresses,
    without_invented_addresses,
    without_invented_labels,
    without_labels,
)
from open_deep_research.agents.context import Context
from open_deep_research.agents.prompts import prompt
from open_deep_research.browser.views import within
from open_deep_research.core.errors import BudgetExceededError, ModelError
from open_deep_research.core.evidence import Passage, without_links
from open_deep_research.core.result import Result
from open_deep_research.core.settings import load_settings
from open_deep_research.core.text import byte_size, cut_middle, cut_to_bytes
from open_deep_research.models.metered import Model
from open_deep_research.models.roster import Roster
from open_deep_research.research.final_answer import bare, has_marker, is_refusal, says_no_answer, split_reply
from open_deep_research.runs.evidence import unlabelled
from open_deep_research.runs.span import Span

_OWN_MARKER = re.compile(r"(?<![\w\])])\[(\d{1,2})\](?!\()")
_MOST_MATERIAL = 60_000
_MOST_BARE_WORDS = 12


def prepare_response(task: str, messages: Sequence[Any], model: Any) -> str:
    """The short answer to `task`, from an agent's messages. `model` is a smolagents model or a model id."""
    from open_deep_research.models.smol import text_of

    roster = Roster(load_settings(writer_model=model)) if isinstance(model, str) else Roster(load_settings(), model)
    writer = Model(roster, "writer", Span())
    roles = (message.get("role") if isinstance(message, dict) else getattr(message, "role", "") for message in messages)
    notes = [text_of(message) for role, message in zip(roles, messages, strict=True) if role != "system"]
    system = prompt("writer", today=datetime.date.today().isoformat(), may_search=False)
    return unlabelled(split_reply(_write(writer, system, f"Question: {task}", partial(notes_within, notes)))[1]).strip()


def write_reply(
    context: Context, question: str, notes: Sequence[str], passages: Sequence[Passage], *, may_search: bool = False
) -> str:
    system = prompt("writer", today=context.today, may_search=may_search)
    reply = write_from(context, system, f"Question: {question}", notes, passages)
    if has_marker(reply) or len(reply.split()) <= _MOST_BARE_WORDS or (may_search and "SEARCH:" in reply):
        return reply
    # An explanation is no answer, and the last line can be had without paying for the material again.
    request = f"Your explanation:\n{reply}\n\nQuestion: {question}\nWrite only the last line now."
    with suppress(ModelError, BudgetExceededError):
        if has_marker(ending := _write(context.model("writer"), system, request, lambda room: "")):
            return f"{reply}\nFINAL ANSWER: {split_reply(ending)[1]}"
    return reply


def write_from(
    context: Context,
    system: str,
    request: str,
    notes: Sequence[str],
    passages: Sequence[Passage],
    most: int = _MOST_MATERIAL,
) -> str:
    """The writer's reply. The material is cut to what the window and the budget allow: the last passages go first."""

    def material(room: int) -> str:
        written = notes_within(notes, max(room // 2, room - sum(byte_size(p.text) + 100 for p in passages)))
        quoted = "".join(part.partition("</data>")[0] for part in written.split("<data>")[1:])
        unseen = [p for p in passages if f"[@{p.label}]" not in quoted or without_links(p.text).strip() not in quoted]
        shown = within(unseen, (room - byte_size(written)) * 4 // 5, byte_size)
        sources = list(dict.fromkeys(passage.source for passage in shown))
        shown.sort(key=lambda passage: (sources.index(passage.source), passage.start))
        parts = [written and f"The team's work:\n{written}", shown and f"Passages:\n{context.views.excerpts(shown)}"]
        return "\n\n".join(part for part in parts if part) or "Nothing was found."

    return _write(context.model("writer"), system, request, material, most)


def _write(writer: Model, system: str, request: str, material: Callable[[int], str], most: int = _MOST_MATERIAL) -> str:
    """`material` is given the bytes that it may fill."""

    def attempt() -> str:
        asked = cut_to_bytes(request, max((writer.room() - byte_size(system)) * 3 // 4, 1000))
        if asked != request:
            writer.span.warn("The request is too long for the model's window, so its middle was left out.")
        room = max(min(writer.affordable() - byte_size(system + asked) - 200, most), 600)
        content = f"{material(room)}\n\n{asked}"
        return writer.write([{"role": "system", "content": system}, {"role": "user", "content": content}])

    return writer.until_it_fits(attempt)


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
    if is_refusal(reply) or not (answer := bare(without_labels(evidence, cited_answer))):
        raise ModelError("The writer's reply holds no answer")
    answer = "" if says_no_answer(answer) else answer
    warn_of_invented_addresses(context, answer, question)
    cited = evidence.cited_in(reply) or (evidence.cited_in(otherwise_cite) if answer else [])
    # The model's own [1], or a page's footnote, would pass for one of the checked citations.
    explanation = _OWN_MARKER.sub(r"(\1)", explanation)
    explained = set(evidence.cited_in(explanation))
    elsewhere = "".join(f"[@{p.label}]" for p in cited if p not in explained)
    return f"{without_invented_addresses(context, explanation, question)} {elsewhere}".strip(), answer


def notes_within(notes: Sequence[str], size: int) -> str:
    """The longest notes give way first, so that every step is still there."""
    longest = max(map(len, notes), default=0)
    while True:
        text = "\n".join(cut_middle(note, longest) for note in notes if note)
        if byte_size(text) <= size or longest <= 300:
            return cut_to_bytes(text, size)
        longest = longest * 3 // 4
