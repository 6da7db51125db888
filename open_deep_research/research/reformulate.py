"""The writer: from what research gathered to a short answer in the form that the question asks for."""

import datetime
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from open_deep_research.agents.context import Context
from open_deep_research.agents.invented import (
    warn_of_invented_addresses,
    without_invented_addresses,
    without_invented_labels,
    without_labels,
)
from open_deep_research.agents.prompts import prompt
from open_deep_research.browser.views import within
from open_deep_research.citations.numbering import as_labels, numbered
from open_deep_research.citations.segments import Marker, Segment, rewrite, unlabelled
from open_deep_research.core.errors import BudgetExceededError, ModelError
from open_deep_research.core.evidence import Passage, without_links
from open_deep_research.core.result import Result, Status
from open_deep_research.core.settings import load_settings
from open_deep_research.core.text import byte_size, cut_middle, cut_to_bytes
from open_deep_research.models.metered import Model
from open_deep_research.models.roster import Roster
from open_deep_research.research.attribution import attribute
from open_deep_research.research.bare_answer import without_sentence
from open_deep_research.research.final_answer import Draft, bare, has_marker, parse_draft, says_no_answer, split_reply
from open_deep_research.research.guided_writer import guided_answer
from open_deep_research.runs.span import Span

_SUBSCRIPTED = re.compile(r"[\w\])]")
_SEARCH_LINE = re.compile(r"^[^\w\n]*SEARCH:\s*(.+)", re.MULTILINE)
_MOST_MATERIAL = 60_000
_MOST_BARE_WORDS = 12


def prepare_response(task: str, messages: Sequence[Any], model: Any) -> str:
    """The short answer to `task`, from an agent's messages. `model` is a smolagents model or a model id."""
    from open_deep_research.models.smol import role_of, text_of

    roster = Roster(load_settings(writer_model=model)) if isinstance(model, str) else Roster(load_settings(), model)
    writer = Model(roster, "writer", Span())
    notes = [text_of(message) for message in messages if role_of(message) != "system"]
    system = prompt("writer", today=datetime.date.today().isoformat(), may_search=False)
    return unlabelled(split_reply(_write(writer, system, f"Question: {task}", partial(notes_within, notes)))[1]).strip()


def write_draft(
    context: Context,
    question: str,
    notes: Sequence[str],
    passages: Sequence[Passage],
    *,
    may_search: bool = False,
) -> Draft:
    if context.model("writer").is_guided():
        return guided_answer(context, question, notes, passages)
    system = prompt("writer", today=context.today, may_search=may_search)
    reply = write_from(context, system, f"Question: {question}", notes, passages)
    if has_marker(reply):
        return parse_draft(reply)
    if (searches := _SEARCH_LINE.findall(reply)) and (may_search or _SEARCH_LINE.match(reply)):
        return Draft(searches=tuple(searches))
    if len(reply.split()) > _MOST_BARE_WORDS:
        # An explanation is no answer, and the last line can be had without paying for the material again.
        request = f"Your explanation:\n{reply}\n\nQuestion: {question}\nWrite only the last line now."
        with suppress(ModelError, BudgetExceededError):
            if has_marker(ending := _write(context.model("writer"), system, request, lambda room: "")):
                return Draft(reply.strip(), split_reply(ending)[1])
    return parse_draft(reply)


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


def checked(context: Context, question: str, draft: Draft, otherwise_cite: str = "") -> Draft:
    """Return the draft with only real labels, all in its explanation, and a bare answer, empty if it found none.

    If it cites nothing, the labels in `otherwise_cite` stand behind it, or else passages that the host finds.

    Raises:
        ModelError: The draft holds no answer, and does not say that there is none.
    """
    evidence = context.evidence
    explanation, cited_answer = (without_invented_labels(context, part) for part in (draft.explanation, draft.answer))
    if not (answer := bare(without_labels(evidence, cited_answer))):
        raise ModelError("The writer's reply holds no answer")
    if says_no_answer(answer):
        answer = ""
    elif not context.is_legacy and (core := without_sentence(context, question, answer)) != answer:
        explanation, answer = explanation or cited_answer, core
    warn_of_invented_addresses(context, answer, question)
    cited = evidence.cited_in(f"{explanation}\n{cited_answer}") or (evidence.cited_in(otherwise_cite) if answer else [])
    attributed = _attributed(context, question, answer, explanation) if answer and not cited else []
    explanation = _without_own_markers(explanation)
    explained = set(evidence.cited_in(explanation))
    elsewhere = as_labels(passage for passage in cited or attributed if passage not in explained)
    explanation = f"{without_invented_addresses(context, explanation, question)} {elsewhere}".strip()
    return Draft(explanation, answer, is_attributed=bool(attributed))


def result_of(context: Context, draft: Draft) -> Result:
    """Return a checked draft as a result, with its citations numbered."""
    explanation, citations, _ = numbered(context.evidence, draft.explanation, draft.answer)
    for citation in citations:
        citation.attributed = draft.is_attributed
    status: Status = "answered" if draft.answer else "unanswered"
    return Result(status=status, answer=draft.answer, explanation=explanation, citations=citations)


def _without_own_markers(text: str) -> str:
    """Turn the model's own [1], or a page's footnote, into (1), lest it pass for a checked citation."""

    def disarmed(segment: Segment) -> str:
        is_subscript = _SUBSCRIPTED.fullmatch(text[segment.start - 1 : segment.start])
        if isinstance(segment, Marker) and segment.number and segment.number < 100 and not is_subscript:
            return f"({segment.number})"
        return segment.text

    return rewrite(text, disarmed)


def _attributed(context: Context, question: str, answer: str, explanation: str) -> list[Passage]:
    if context.is_legacy or not any(not passage.source.is_computed for passage in context.evidence.shown):
        return []
    passages = attribute(context, question, answer, explanation)
    if passages:
        context.span.warn("The model cited nothing, so the run attributed its answer to what it had been shown.")
    else:
        context.span.warn("No passage that the model was shown was found to support this answer.")
    return passages


def notes_within(notes: Sequence[str], size: int) -> str:
    """The longest notes give way first, so that every step is still there."""
    longest = max(map(len, notes), default=0)
    while True:
        text = "\n".join(cut_middle(note, longest) for note in notes if note)
        if byte_size(text) <= size or longest <= 300:
            return cut_to_bytes(text, size)
        longest = longest * 3 // 4
