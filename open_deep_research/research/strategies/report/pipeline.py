"""From a topic to an audited report."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from open_deep_research.agents.context import Context
from open_deep_research.agents.invented import without_inventions, without_labels
from open_deep_research.agents.investigation import Investigation, investigate
from open_deep_research.agents.prompts import prompt
from open_deep_research.agents.remarks import told
from open_deep_research.agents.writing import write_from
from open_deep_research.core.effort import preset_for, words_for
from open_deep_research.core.errors import BudgetExceededError, ModelError
from open_deep_research.core.result import Report, Result
from open_deep_research.core.text import clip
from open_deep_research.exports.markdown import plain
from open_deep_research.research.strategies.report.analysis import Analysis, analyse
from open_deep_research.research.strategies.report.finishing import checked_title, with_figures
from open_deep_research.research.strategies.report.planning import Brief, language_of, reflect, scope
from open_deep_research.research.strategies.report.revision.earlier import apart_from, earlier_report
from open_deep_research.research.strategies.report.revision.pipeline import Reviser
from open_deep_research.research.writer.guided import guided_report
from open_deep_research.verification.audit import Auditor

Review = Callable[[Brief], Brief | None]

# A report and its audit take more of the budget than a short answer does.
_RESEARCH_SHARE = 0.65
_MOST_MATERIAL = 160_000


@dataclass
class _Material:
    brief: Brief
    known: str
    findings: list[Investigation] = field(default_factory=list)
    conflicts: list[str] = field(default_factory=list)
    analysis: Analysis = field(default_factory=Analysis)
    unwritten: bool = False

    def notes(self) -> list[str]:
        notes = [f"Assumed: {assumption}" for assumption in self.brief.assumptions]
        if self.known:
            notes.append(self.known)
        for each in self.findings:
            gap = f"\n[Incomplete: {each.gap}.]" if each.gap else ""
            notes.append(f"Task: {each.task.splitlines()[0]}{gap}\n{each.outcome.report}")
        notes += [f"Sources disagree: {conflict}" for conflict in self.conflicts]
        if self.analysis.conclusion:
            notes.append(f"Analysis: {self.analysis.conclusion}")
        return notes


def research_report(context: Context, topic: str, review: Review | None = None) -> Result:
    """Write a report. If it follows one and asks for a change to it, return that report's next version."""
    earlier = earlier_report(context)
    if earlier and context.settings.revises:
        return Reviser(context, earlier, topic).revise()
    planning = context.child("planner", topic, context.span.budget.share(_RESEARCH_SHARE))
    with planning.span:
        planned = scope(planning, topic, context.known, follows_report=bool(earlier))
        material = _gather(planning, topic, planned, review) if planned else None
    if material:
        return apart_from(context, earlier, topic, _written(context, topic, material))
    assert earlier is not None
    context.span.inform(f"This asks for a change to the report of run {earlier.run_id}, so that report is revised.")
    return Reviser(context, earlier, topic).revise()


def _written(context: Context, topic: str, material: _Material) -> Result:
    passages = context.evidence.cited_in("\n".join(material.notes()))
    failures = [each.gap for each in material.findings if each.gap]
    if not passages:
        if failures and len(failures) == len(material.findings):
            kind = BudgetExceededError if "limit" in context.span.log.early_stops else ModelError
            raise kind(f"No research could be done: {failures[0]}")
        return Result(status="unanswered", explanation="The research found nothing that can be cited on this topic.")

    writing = context.child("writer", topic, context.span.budget.share(0.6))
    figures = material.analysis.figures
    with writing.span:
        draft = _draft(writing, topic, material)
    auditing = context.child("audit")
    with auditing.span:
        body = with_figures(_with_conflicts(context, draft, material.conflicts), figures)
        audited = Auditor(auditing, topic).audit(body, repair_from=passages)
    brief = material.brief
    # The planner wrote it before anything was known.
    title = checked_title(context, brief.title, [topic, *(passage.text for passage in passages)], clip(topic, 120))
    assumptions = [
        without_labels(context.evidence, without_inventions(context, text, topic)) for text in brief.assumptions
    ]
    assumed = "".join(f"\n- {plain(assumption)}" for assumption in assumptions)
    report = Report(
        title=title,
        body=audited.text + (f"\n\n## Assumptions\n{assumed}" if assumed else ""),
        figures=figures,
        audit=audited.summary,
        removed_claims=audited.removed,
        language=context.settings.language or "",
    )
    complete = not failures and not material.unwritten
    return Result(
        status="answered" if complete else "partial", report=report, citations=audited.citations, claims=audited.claims
    )


def _gather(context: Context, topic: str, planned: Brief, review: Review | None) -> _Material:
    reviewed = context.span.observe("brief", None, lambda: ((review and review(planned)) or planned).model_dump())
    material = _Material(Brief.model_validate(reviewed), context.known)
    setting = "".join(f"\nAssume: {assumption}" for assumption in material.brief.assumptions)

    def research(questions: Sequence[str], role: str) -> None:
        tasks = [f"{question}\n\nThis is one part of a report on: {topic}{setting}" for question in questions]
        material.findings += investigate(context, tasks, role)

    research([subtopic.question for subtopic in material.brief.subtopics], "researcher")
    rounds, analysis = preset_for(context.settings).gap_rounds, None
    # The last review sends nobody out, but finds the conflicts in what the last round brought.
    for round_number in range(rounds + 1 if rounds else 0):
        reflection = reflect(context, topic, material.findings, context.known)
        material.conflicts = reflection.conflicts or material.conflicts
        analysis = reflection.analysis or analysis
        if not reflection.gaps or round_number == rounds:
            break
        research(reflection.gaps, "gap-filler")
    if analysis:
        material.analysis = analyse(
            context, analysis, "\n\n".join([context.known, *map(str, material.findings)]).strip()
        )
    return material


def _draft(context: Context, topic: str, material: _Material) -> str:
    names = [figure.name for figure in material.analysis.figures]
    words = words_for(context.settings)
    system = prompt("report", today=context.today, words=words, language=language_of(context), figures=names)
    notes = material.notes()
    passages = context.evidence.cited_in("\n".join(notes))
    try:
        if context.model("writer").is_guided():
            return guided_report(context, topic, passages, words, language_of(context))
        request = f"Topic: {topic}{told(context.span.read_remarks())}"
        draft = write_from(context, system, request, notes, passages, _MOST_MATERIAL)
    except BudgetExceededError as error:
        context.span.warn(f"These are the researchers' own notes, because {error} before they could be written up.")
        context.span.note_early_stop(error)
        material.unwritten = True
        known = re.findall(r"<data>\n(.*?)\n</data>", material.known, re.DOTALL)[:1]
        return "\n\n".join([*known, *(re.sub(r"</?data>", "", each.outcome.report) for each in material.findings)])
    if fenced := re.fullmatch(r"\s*```(?:markdown|md)\n(.*)```\s*", draft, re.DOTALL):
        draft = fenced[1]
    return re.sub(r"\A\s*# .*\n", "", draft).strip()


def _with_conflicts(context: Context, body: str, conflicts: Sequence[str]) -> str:
    """Add the disagreements that the writer left out."""
    cited = {passage.source for passage in context.evidence.cited_in(body)}
    sides = ((conflict, {passage.source for passage in context.evidence.cited_in(conflict)}) for conflict in conflicts)
    omitted = "".join(f"\n- {' '.join(conflict.split())}" for conflict, sources in sides if sources - cited)
    return f"{body}\n\n## Where sources disagree\n{omitted}" if omitted else body
