"""The writer in guided steps. The model gives facts with labels from a list, and the host makes the text."""

from collections.abc import Sequence
from typing import TypeVar

from pydantic import BaseModel, ConfigDict

from open_deep_research.agents.context import Context
from open_deep_research.agents.guided.facts import Fact, cited_facts, facts_schema, needed_facts
from open_deep_research.agents.prompts import prompt
from open_deep_research.browser.views import within
from open_deep_research.citations.segments import unlabelled
from open_deep_research.core.evidence import Passage
from open_deep_research.core.outcome import Outcome
from open_deep_research.core.text import byte_size, cut_to_bytes
from open_deep_research.exports.markdown import plain
from open_deep_research.models.schemas import Schema, items, record, text
from open_deep_research.models.structured_output import ask_for
from open_deep_research.research.writer.final_answer import Draft, says_no_answer
from open_deep_research.retrieval.ranking import rank
from open_deep_research.retrieval.terms import keywords

Shape = TypeVar("Shape", bound=BaseModel)
_ANSWER_MATERIAL, _REPORT_MATERIAL = 4000, 7000
_MOST_FACTS, _FACTS_A_SECTION = 2, 3
_FINAL_STEP = record(final_answer=text(200))
_YES_AND_NO = frozenset({"yes", "no"})
_WORDS_A_SECTION, _MOST_SECTIONS = 120, 6


class _Final(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    final_answer: str


class _Answer(BaseModel):
    facts: list[Fact] = []
    next: _Final


class _Section(BaseModel):
    heading: str
    facts: list[Fact]


class _Sections(BaseModel):
    sections: list[_Section]


def guided_answer(
    context: Context, question: str, notes: Sequence[str], passages: Sequence[Passage], conclusion: Outcome
) -> Draft:
    """Return the writer's draft, and warn if its answer is not in what it cites."""
    if conclusion.answer and conclusion.report:
        draft = _reworded(context, question, conclusion)
    else:
        draft = _read_from(context, question, notes, passages)
    if cited := context.evidence.cited_in(draft.explanation):
        words = keywords(draft.answer) - _YES_AND_NO
        stated = keywords(" ".join([question, *(passage.in_context for passage in cited)]))
        if 2 * len(words & stated) < len(words) and not says_no_answer(draft.answer):
            context.span.warn("The answer itself is in none of the passages that are cited for it: check it.")
    return draft


def _reworded(context: Context, question: str, conclusion: Outcome) -> Draft:
    """Ask only for the bare answer. The facts that guided agents have cited stand, since it would only copy them."""
    request = prompt("guided/write", work=cut_to_bytes(str(conclusion), _ANSWER_MATERIAL), question=question)
    system = prompt("guided/system", today=context.today)
    answer = _ask(context, _Answer, record(next=_FINAL_STEP), system, request).next.final_answer
    # It has seen no passage, so a word of its own would come from memory.
    allowed = keywords(unlabelled(str(conclusion)))
    if not keywords(conclusion.answer) & _YES_AND_NO:
        allowed |= _YES_AND_NO
    if not keywords(answer) <= allowed:
        context.span.repairs += 1
        answer = conclusion.answer
    return Draft(" ".join(conclusion.report.splitlines()), answer)


def _read_from(context: Context, question: str, notes: Sequence[str], passages: Sequence[Passage]) -> Draft:
    passages = _within_room(context, passages, _ANSWER_MATERIAL)
    facts = {"facts": facts_schema(passages, _MOST_FACTS)} if passages else {}
    material = context.views.brief(passages) if passages else "Nothing was found."
    request = prompt("guided/write", work=cut_to_bytes("\n".join(filter(None, notes)), 1500), question=question)
    system = prompt("guided/system", today=context.today)
    reply = _ask(context, _Answer, record(**facts, next=_FINAL_STEP), system, f"{material}\n\n{request}")
    answer = reply.next.final_answer
    cited = cited_facts(context.span, reply.facts, passages, question)
    return Draft(" ".join(needed_facts(cited, question, answer)), answer)


def guided_report(context: Context, topic: str, passages: Sequence[Passage], words: int, language: str) -> str:
    """Return the body of a report, as Markdown with labels."""
    # A guided researcher cites only two facts a turn, so the report also draws on what else it was shown.
    shown = context.span.observe("shown", None, lambda: sorted(passage.label for passage in context.evidence.shown))
    unused = [passage for passage in map(context.evidence.passage, shown) if passage and passage not in passages]
    passages = _within_room(context, [*passages, *rank(topic, unused)], _REPORT_MATERIAL)
    most = min(max(words // _WORDS_A_SECTION, 1), _MOST_SECTIONS)
    schema = record(sections=items(record(heading=text(60), facts=facts_schema(passages, _FACTS_A_SECTION)), 1, most))
    system = prompt("guided/report", language=language, sections=most)
    said: list[str] = []
    parts = []
    for section in _ask(
        context, _Sections, schema, system, f"{context.views.brief(passages)}\n\nTopic: {topic}"
    ).sections:
        if new := [fact for fact in cited_facts(context.span, section.facts, passages, topic) if fact not in said]:
            said += new
            parts += [f"## {plain(section.heading)}", " ".join(new)]
    return "\n\n".join(parts)


def _within_room(context: Context, passages: Sequence[Passage], most: int) -> list[Passage]:
    room = context.span.observe("room", None, context.model("writer").affordable)
    return within(passages, min(room // 2, most), byte_size)


def _ask(context: Context, shape: type[Shape], schema: Schema, system: str, request: str) -> Shape:
    writer = context.model("writer")
    content = cut_to_bytes(request, writer.room() - byte_size(system))
    return ask_for(shape, writer, [{"role": "system", "content": system}, {"role": "user", "content": content}], schema)
