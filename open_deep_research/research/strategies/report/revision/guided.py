"""A section's revision in guided steps. The model gives facts and names sentences, and the host edits the text."""

from pydantic import BaseModel

from open_deep_research.agents.context import Context
from open_deep_research.agents.guided.facts import Fact, cited_facts, facts_schema
from open_deep_research.agents.prompts import prompt
from open_deep_research.browser.views import framed, within
from open_deep_research.citations.statements import Statement, statements
from open_deep_research.core.text import byte_size, clip
from open_deep_research.models.schemas import choice, items, record
from open_deep_research.models.structured_output import ask_for
from open_deep_research.research.strategies.report.revision.drafting import Assignment, without_flags
from open_deep_research.research.strategies.report.revision.sections import letters
from open_deep_research.verification.audit import without_statement

_MOST_FACTS = 3
_MATERIAL = 5000


class _Reply(BaseModel):
    facts: list[Fact] = []
    delete: list[int] = []


def guided_section(context: Context, task: Assignment) -> str:
    """Return the section with labels."""
    writer, text = context.model("writer"), without_flags(task.old.text).strip() or task.heading_line
    old = [each for each in statements(text) if each.kind != "heading"]
    room = context.span.observe("room", None, writer.affordable)
    shortens = task.edit.action == "shorten"
    passages = [] if shortens else within(task.passages, min(room // 2, _MATERIAL), byte_size)
    fields = {"facts": facts_schema(passages, _MOST_FACTS)} if passages else {}
    if old:
        numbers = choice(str(number) for number in range(1, len(old) + 1))
        fields["delete"] = items(numbers, int(shortens), len(old) if shortens else _MOST_FACTS)
    if not fields:
        return text
    listing = "\n".join(f"{number}. {clip(each.words, 300)}" for number, each in enumerate(old, 1))
    parts = [
        context.views.brief(passages) if passages else "",
        f"The section “{task.edit.heading or task.title}”" + (f" says:\n{framed(listing)}" if old else " is new."),
        f"Instruction: {task.instruction}",
    ]
    system = prompt("guided/revise_section", language=context.settings.language or "the section's language")
    messages = [{"role": "system", "content": system}, {"role": "user", "content": "\n\n".join(filter(None, parts))}]
    reply = ask_for(_Reply, writer, messages, record(**fields))
    said = {letters(each.words) for each in old}
    facts = [
        fact
        for fact in cited_facts(context.span, reply.facts, passages, task.instruction)
        if not any(letters(each.words) in said for each in statements(fact))
    ]
    doomed = [old[number - 1] for number in dict.fromkeys(reply.delete) if 1 <= number <= len(old)]
    # A small model names sentences only because it may. Unless asked to shorten, one goes only for a new one.
    return _edited(text, doomed[: len(old) - 1 if shortens else len(facts)], facts)


def _edited(text: str, doomed: list[Statement], facts: list[str]) -> str:
    replaced = dict(zip((each for each in doomed if each.kind == "sentence"), facts, strict=False))
    for each in sorted(doomed, key=lambda each: -each.start):
        if each in replaced:
            text = text[: each.start] + replaced[each] + text[each.end :]
        else:
            text = without_statement(text, each.start, each.end)
    return "\n\n".join(filter(None, [text.strip(), " ".join(facts[len(replaced) :])]))
