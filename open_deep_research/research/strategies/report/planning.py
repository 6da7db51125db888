"""The planner's two jobs: the brief before the research, and the search for gaps and conflicts after it."""

from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel, model_validator

from open_deep_research.agents.briefing import briefing
from open_deep_research.agents.context import Context
from open_deep_research.agents.investigation import Investigation
from open_deep_research.agents.prompts import prompt
from open_deep_research.agents.remarks import told
from open_deep_research.agents.writing import notes_within
from open_deep_research.core.effort import preset_for
from open_deep_research.core.errors import BudgetExceededError, ModelError
from open_deep_research.core.text import clip
from open_deep_research.models.schemas import items, record, text
from open_deep_research.models.structured_output import ask_for

_MOST_GAPS = 4
_GUIDED_SUBTOPICS = 3
_GUIDED_MATERIAL = 6000


class Subtopic(BaseModel):
    title: str
    question: str

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: Any) -> Any:
        return {"title": clip(value, 60), "question": value} if isinstance(value, str) else value


class Brief(BaseModel):
    """The plan of a report. Each subtopic goes to a researcher of its own."""

    title: str
    assumptions: list[str] = []
    subtopics: list[Subtopic]


class _FollowUpBrief(Brief):
    is_revision: bool = False

    @model_validator(mode="before")
    @classmethod
    def _needs_no_plan(cls, value: Any) -> Any:
        return {"title": "", "subtopics": [], "is_revision": True} if value.get("is_revision") is True else value


class Reflection(BaseModel):
    gaps: list[str]
    conflicts: list[str] = []
    analysis: str | None = None


def language_of(context: Context) -> str:
    return context.settings.language or "the topic's language"


def scope(context: Context, topic: str, known: str = "", *, follows_report: bool = False) -> Brief | None:
    """Plan a report. Return None if it `follows_report` and the topic asks for a change to that one."""
    most, planner = preset_for(context.settings).subtopics, context.model("planner")
    system = prompt(
        "scope", today=context.today, reach=context.reach, most=most, known=known, language=language_of(context)
    )
    room, schema = planner.affordable() - 2000, None
    if planner.is_guided():
        most, room = min(most, _GUIDED_SUBTOPICS), min(room, _GUIDED_MATERIAL)
        system = prompt("guided/scope", most=most, language=language_of(context))
        schema = record(title=text(100), subtopics=items(text(200), 1, most))
        if follows_report:
            schema = record(is_revision={"type": "boolean"}, **schema["properties"])
    if follows_report:
        system += f"\n\n{prompt('revise_or_not')}"
    material = notes_within(list(dict.fromkeys([*briefing(context), known])), room)
    messages = [
        {"role": "system", "content": system},
        {"role": "user", "content": f"{material}\n\nTopic: {topic}".strip()},
    ]
    whole = [Subtopic(title=clip(topic, 60), question=topic)]
    try:
        brief = ask_for(_FollowUpBrief if follows_report else Brief, planner, messages, schema, "Brief")
    except (ModelError, BudgetExceededError) as error:
        context.span.warn(f"The topic was researched as a whole, because no plan could be made: {error}.")
        return Brief(title=clip(topic, 120), subtopics=whole)
    if isinstance(brief, _FollowUpBrief) and brief.is_revision:
        return None
    subtopics = brief.subtopics[:most] or ([] if known else whole)
    return Brief(title=brief.title, assumptions=brief.assumptions, subtopics=subtopics)


def reflect(context: Context, topic: str, findings: Sequence[Investigation], known: str = "") -> Reflection:
    planner = context.model("planner")
    system = prompt("reflect", today=context.today, most=_MOST_GAPS, language=language_of(context))
    notes = [known, *(f"Task: {each.task}\n{each}" for each in findings)]
    most, schema = 100_000, None
    if planner.is_guided():
        system, most, schema = prompt("guided/reflect"), _GUIDED_MATERIAL, record(gaps=items(text(200), 0, 1))
        notes = [known, *(each.outcome.report for each in findings)]
    material = notes_within(notes, min(planner.affordable() - 2000, most))
    messages = [
        {"role": "system", "content": system},
        {"role": "user", "content": f"{material}\n\nTopic: {topic}{told(context.span.read_remarks())}".strip()},
    ]
    try:
        reflection = ask_for(Reflection, planner, messages, schema)
    except (ModelError, BudgetExceededError) as error:
        context.span.warn(f"The findings were not reviewed for gaps and conflicts: {error}.")
        return Reflection(gaps=[])
    tried = {each.task.partition("\n\n")[0] for each in findings if not each.gap}
    gaps = [gap for gap in dict.fromkeys(reflection.gaps) if gap.strip() and gap not in tried]
    return reflection.model_copy(update={"gaps": gaps[:_MOST_GAPS]})
