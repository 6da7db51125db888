"""The planner's reading of an instruction: which sections it touches, and what must be found out for them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

from pydantic import BaseModel, field_validator

from open_deep_research.agents.context import Context
from open_deep_research.agents.prompts import prompt
from open_deep_research.agents.writing import notes_within
from open_deep_research.browser.views import framed
from open_deep_research.core.effort import preset_for
from open_deep_research.core.text import clip
from open_deep_research.models.schemas import choice, items, record, text
from open_deep_research.models.structured_output import ask_for
from open_deep_research.research.strategies.report.revision.sections import Section, letters

Action = Literal["change", "shorten", "add", "remove"]
_OPENING = "Opening"
_MOST_MATERIAL, _GUIDED_MATERIAL = 100_000, 5000


class _Wish(BaseModel):
    action: Action
    section: int | str | None = None
    heading: str | None = None
    how: str | None = None
    research: list[str] = []
    analysis: str | None = None

    @field_validator("research", mode="before")
    @classmethod
    def _as_list(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value or []


class _Reply(BaseModel):
    edits: list[_Wish]
    title: str | None = None


@dataclass(frozen=True)
class Edit:
    action: Action
    index: int
    """The section's position. A new section goes after this one."""
    heading: str
    how: str = ""
    questions: tuple[str, ...] = ()
    analysis: str = ""


@dataclass(frozen=True)
class Plan:
    edits: list[Edit]
    title: str


def plan_revision(context: Context, title: str, sections: Sequence[Section], instruction: str) -> Plan:
    """Ask the planner for the edits, and keep those that can be made."""
    planner, most = context.model("planner"), preset_for(context.settings).subtopics
    names = [f"{number}. {section.heading or _OPENING}" for number, section in enumerate(sections, 1)]
    system = prompt("revise_plan", today=context.today, reach=context.reach, most=most, files=context.attachments)
    room, schema = _MOST_MATERIAL, None
    if planner.is_guided():
        system, room = prompt("guided/revise_plan"), _GUIDED_MATERIAL
        questions = items(text(200), 0, 1)
        edit = record(action=choice(get_args(Action)), section=choice(names), heading=text(60), research=questions)
        schema = record(edits=items(edit, 1, 2))
    notes = [f"Section {name}\n{section.content}\n" for name, section in zip(names, sections, strict=True)]
    material = framed(f"Title: {title}\n\n{notes_within(notes, min(planner.affordable() - 3000, room))}")
    request = f"{material}\n\nInstruction: {instruction}"
    reply = ask_for(
        _Reply, planner, [{"role": "system", "content": system}, {"role": "user", "content": request}], schema
    )
    return Plan(_usable(context, reply.edits, sections, most), (reply.title or "").strip() or title)


def _usable(context: Context, wishes: Sequence[_Wish], sections: Sequence[Section], most: int) -> list[Edit]:
    edits: dict[int | str, Edit] = {}
    for wish in wishes:
        index, action = _index_of(wish.section, sections), wish.action
        if action == "add" and (existing := _index_of(wish.heading, sections, by_number=False)) is not None:
            index, action = existing, "change"
        questions = tuple(filter(str.strip, wish.research))[:most] if action != "remove" else ()
        how, analysis = wish.how or "", wish.analysis or ""
        if action == "add":
            heading = " ".join((wish.heading or "").strip("# ").split())
            edit = Edit(action, len(sections) - 1 if index is None else index, heading, how, questions, analysis)
            edits.setdefault(heading, edit)
        elif index is None:
            context.span.warn(
                f"An edit was left out, because the report has no section “{clip(str(wish.section), 60)}”."
            )
        elif before := edits.get(index):
            # A section is written once. If the planner contradicts itself, the text stays rather than goes.
            action = min(before.action, action, key=("shorten", "change", "remove").index)
            how, analysis = f"{before.how} {how}".strip(), before.analysis or analysis
            edits[index] = Edit(action, index, before.heading, how, before.questions + questions, analysis)
        else:
            edits[index] = Edit(action, index, sections[index].heading, how, questions, analysis)
        most -= len(questions)
    return list(edits.values())


def _index_of(name: int | str | None, sections: Sequence[Section], *, by_number: bool = True) -> int | None:
    """Find a section by its number, its heading or both, since models give any of them."""
    wanted = letters(str(name or "")).removeprefix("section")
    for index, section in enumerate(sections):
        number, heading = str(index + 1), letters(section.heading or _OPENING)
        if wanted and wanted in ((number, heading, number + heading) if by_number else (heading,)):
            return index
    return None
