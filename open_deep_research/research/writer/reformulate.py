"""The writer: from what research gathered to a short answer in the form that the question asks for."""

import datetime
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from open_deep_research.agents.context import Context
from open_deep_research.agents.invented import (
    warn_of_invented_addresses,
    without_invented_labels,
    without_inventions,
    without_labels,
)
from open_deep_research.agents.prompts import prompt
from open_deep_research.agents.remarks import told
from open_deep_research.agents.writing import notes_within, write_fitted, write_from
from open_deep_research.citations.numbering import as_labels, numbered
from open_deep_research.citations.segments import unlabelled
from open_deep_research.core.errors import BudgetExceededError, ModelError
from open_deep_research.core.evidence import Passage
from open_deep_research.core.outcome import Outcome
from open_deep_research.core.result import Result, Status
from open_deep_research.core.settings import load_settings
from open_deep_research.models.metered import Model
from open_deep_research.models.registry import ModelRegistry
from open_deep_research.research.writer.bare_answer import without_sentence
from open_deep_research.research.writer.final_answer import (
    Draft,
    bare,
    has_marker,
    parse_draft,
    says_no_answer,
    split_reply,
)
from open_deep_research.research.writer.guided import guided_answer
from open_deep_research.runs.span import Span
from open_deep_research.verification.attribution import attribute

_SEARCH_LINE = re.compile(r"^[^\w\n]*+SEARCH:\s*(.+)", re.MULTILINE)
_MOST_BARE_WORDS = 12


def prepare_response(task: str, messages: Sequence[Any], model: Any = None, *, reformulation_model: Any = None) -> str:
    """Return the bare answer to a task, from the messages of any agent that worked on it.

    Args:
        task: The question.
        messages: smolagents `ChatMessage`s, or dicts with `role` and `content`.
        model: A smolagents model or a model id. Without one, the writer's model of the settings is used.
        reformulation_model: The name that `model` has in Hugging Face's example.

    Raises:
        ResearchError: The model cannot be set up, or gives no reply.
    """
    from open_deep_research.models.smol import role_of, text_of

    model = reformulation_model if model is None else model
    registry = (
        ModelRegistry(load_settings(writer_model=model))
        if isinstance(model, str)
        else ModelRegistry(load_settings(), model)
    )
    writer = Model(registry, "writer", Span())
    notes = [text_of(message) for message in messages if role_of(message) != "system"]
    system = prompt("writer", today=datetime.date.today().isoformat(), may_search=False)
    return unlabelled(
        split_reply(write_fitted(writer, system, f"Question: {task}", partial(notes_within, notes)))[1]
    ).strip()


def write_draft(
    context: Context,
    question: str,
    notes: Sequence[str],
    passages: Sequence[Passage],
    *,
    conclusion: Outcome | None = None,
    may_search: bool = False,
) -> Draft:
    if context.model("writer").is_guided():
        return guided_answer(context, question, notes, passages, conclusion or Outcome())
    system = prompt("writer", today=context.today, may_search=may_search)
    reply = write_from(context, system, f"Question: {question}{told(context.span.read_remarks())}", notes, passages)
    if has_marker(reply):
        return parse_draft(reply)
    if (searches := _SEARCH_LINE.findall(reply)) and (may_search or _SEARCH_LINE.match(reply)):
        return Draft(searches=tuple(searches))
    if len(reply.split()) > _MOST_BARE_WORDS:
        # An explanation is no answer, and the last line can be had without paying for the material again.
        context.span.repairs += 1
        request = f"Your explanation:\n{reply}\n\nQuestion: {question}\nWrite only the last line now."
        with suppress(ModelError, BudgetExceededError):
            if has_marker(ending := write_fitted(context.model("writer"), system, request, lambda room: "")):
                return Draft(reply.strip(), split_reply(ending)[1])
    return parse_draft(reply)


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
        context.span.repairs += 1
        explanation, answer = explanation or cited_answer, core
    warn_of_invented_addresses(context, answer, question)
    cited = evidence.cited_in(f"{explanation}\n{cited_answer}") or (evidence.cited_in(otherwise_cite) if answer else [])
    attributed = _attributed(context, question, answer, explanation) if answer and not cited else []
    explanation = without_inventions(context, explanation, question, answer)
    explained = set(evidence.cited_in(explanation))
    elsewhere = as_labels(passage for passage in cited or attributed if passage not in explained)
    # Anything after a closing fence would keep its block open.
    gap = "\n\n" if explanation.endswith(("```", "~~~")) else " "
    return Draft(f"{explanation}{gap}{elsewhere}".strip(), answer, is_attributed=bool(attributed))


def result_of(context: Context, draft: Draft) -> Result:
    """Return a checked draft as a result, with its citations numbered."""
    explanation, citations, _ = numbered(context.evidence, draft.explanation, draft.answer, is_legacy=context.is_legacy)
    for citation in citations:
        citation.attributed = draft.is_attributed
    status: Status = "answered" if draft.answer else "unanswered"
    return Result(status=status, answer=draft.answer, explanation=explanation, citations=citations)


def _attributed(context: Context, question: str, answer: str, explanation: str) -> list[Passage]:
    if context.is_legacy or not any(not passage.source.is_computed for passage in context.evidence.shown):
        return []
    passages = attribute(context, question, answer, explanation)
    if passages:
        context.span.warn("The model cited nothing, so the run attributed its answer to what it had been shown.")
    else:
        context.span.warn("No passage that the model was shown was found to support this answer.")
    return passages
