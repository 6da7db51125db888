"""Has the writer write one section anew, and refuses a reply that would lose what the section has."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from open_deep_research.agents.context import Context
from open_deep_research.agents.prompts import prompt
from open_deep_research.agents.writing import write_from
from open_deep_research.browser.views import framed
from open_deep_research.citations.segments import Flag, has_labels, rewrite
from open_deep_research.core.evidence import Passage
from open_deep_research.core.text import byte_size
from open_deep_research.exports.markdown import plain
from open_deep_research.research.strategies.report.revision.planning import Edit
from open_deep_research.research.strategies.report.revision.sections import Section, bare, letters, split

LEAST_KEPT = 2 / 3
"""The share of its length below which a text counts as lost, unless it was meant to shrink."""
_MOST_MATERIAL = 80_000


@dataclass(frozen=True)
class Assignment:
    """All that the writer gets for one section."""

    instruction: str
    title: str
    edit: Edit
    old: Section
    """With labels for its markers. It is empty if the section is new."""
    others: Collection[str]
    """The headings of the other sections."""
    level: int
    notes: Sequence[str]
    passages: Sequence[Passage]
    charts: Sequence[str]

    @property
    def heading_line(self) -> str:
        if self.edit.action != "add":
            return self.old.heading_line
        return f"{'#' * self.level} {plain(self.edit.heading or self.instruction[:60])}"


def draft_section(context: Context, task: Assignment) -> str:
    """Return the section with labels. A reply that has a fault is sent back once, and may have one still."""
    language = context.settings.language or "the report's language"
    system = prompt("revise_section", today=context.today, language=language, figures=task.charts)
    subject = f"The section:\n{framed(task.old.text.strip())}" if task.old.text else f"Write: {task.heading_line}"
    parts = [
        f"The report: {task.title}\nIts other sections, which are not yours: {'; '.join(task.others) or 'none'}",
        subject,
        f"Instruction: {task.instruction}",
        task.edit.how and f"For this section that means: {task.edit.how}",
    ]

    def attempt(complaint: str = "") -> str:
        request = "\n\n".join(filter(None, [*parts, complaint]))
        return _own_part(write_from(context, system, request, task.notes, task.passages, _MOST_MATERIAL), task)

    draft = attempt()
    if fault := fault_of(task, draft, is_cited=has_labels(draft)):
        return attempt(f"Your last reply could not be used: {fault}. Write the whole section, with its labels.")
    return draft


def fault_of(task: Assignment, text: str, *, is_cited: bool) -> str:
    """Say why a text cannot take the section's place. Return nothing if it can."""
    size, before = (byte_size(" ".join(bare(each.content).split())) for each in (Section(text), task.old))
    if not size:
        return "the new text was empty"
    if not is_cited and (task.edit.action == "add" or has_labels(task.old.text)):
        return "the new text cited no source"
    if size < before * LEAST_KEPT and task.edit.action != "shorten":
        return f"the new text had only {size / before:.0%} of the section's length"
    return ""


def without_flags(text: str) -> str:
    return rewrite(text, lambda segment: "" if isinstance(segment, Flag) else segment.text)


def _own_part(reply: str, task: Assignment) -> str:
    """Take the section out of a reply that may have a preface, the title or the whole report round it."""
    if fenced := re.search(r"^```(?:markdown|md)\n(.*)^```", reply, re.DOTALL | re.MULTILINE):
        before = reply[: fenced.start()]
        reply = reply if has_labels(before) or before.lstrip().startswith("#") else fenced[1]
    reply = without_flags(re.sub(r"</?data>", "", reply)).strip()
    own = letters(Section(task.heading_line).heading)
    foreign = {letters(heading) for heading in (task.title, *task.others)} - {own}
    parts = split(reply, task.level)
    if parts and parts[0].heading and letters(parts[0].heading) == letters(task.title) != own:
        parts[0] = Section(parts[0].content)
    lead = parts[0].text.strip() if parts and not parts[0].heading_line else ""
    headed = [part for part in parts if part.heading_line and letters(part.heading) not in foreign]
    if not task.heading_line:
        return lead or next((part.content for part in headed), "")
    if not headed:
        # Beside the other sections, the text without a heading is the report's opening.
        return f"{task.heading_line}\n\n{lead if len(parts) == 1 else ''}".strip()
    first, *later = headed
    heading = task.heading_line if letters(first.heading) == own else f"{'#' * task.level} {first.heading}"
    return (heading + first.text.removeprefix(first.heading_line) + "".join(part.text for part in later)).strip()
