"""From a report and an instruction to the report's next version."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from open_deep_research.agents.context import Context
from open_deep_research.agents.investigation import Investigation, investigate
from open_deep_research.core.errors import BudgetExceededError, ModelError
from open_deep_research.core.result import Figure, Report, Result, Status
from open_deep_research.core.revision import Revision
from open_deep_research.core.text import byte_size, count, cut_middle
from open_deep_research.research.strategies.report.analysis import Analysis, analyse
from open_deep_research.research.strategies.report.finishing import checked_title, with_figures
from open_deep_research.research.strategies.report.revision.auditing import AuditedSection, audit_section
from open_deep_research.research.strategies.report.revision.bibliography import Bibliography, renumbered
from open_deep_research.research.strategies.report.revision.difference import change_of, summary_of
from open_deep_research.research.strategies.report.revision.drafting import (
    LEAST_KEPT,
    Assignment,
    draft_section,
    fault_of,
)
from open_deep_research.research.strategies.report.revision.guided import guided_section
from open_deep_research.research.strategies.report.revision.planning import Edit, Plan, plan_revision
from open_deep_research.research.strategies.report.revision.sections import (
    Section,
    bare,
    joined,
    level_of,
    split,
    with_claims,
)
from open_deep_research.verification.audit import tally

_RESEARCH_SHARE = 0.6
_NONE = Section("")


@dataclass
class _Work:
    """One edit, and what has been done for it."""

    edit: Edit
    old: Section
    findings: list[Investigation] = field(default_factory=list)
    analysis: Analysis = field(default_factory=Analysis)
    audited: AuditedSection | None = None
    fault: str = ""
    error: ModelError | BudgetExceededError | None = None

    @property
    def name(self) -> str:
        return f"section “{self.edit.heading}”" if self.edit.heading else "opening"


class Reviser:
    def __init__(self, context: Context, earlier: Result, instruction: str) -> None:
        assert earlier.report is not None
        self._context, self._earlier, self._report, self._instruction = context, earlier, earlier.report, instruction
        self._topic = earlier.revision.topic if earlier.revision else earlier.question
        self._version = earlier.revision.version + 1 if earlier.revision else 2
        self._sections = with_claims(split(earlier.report.body) or [_NONE], earlier.claims)
        self._bibliography = Bibliography(context, earlier.citations)

    def revise(self) -> Result:
        """Return the next version. An edit that fails leaves its section as it was, with a warning."""
        context = self._context
        planning = context.child("planner", self._instruction, context.span.budget.share(_RESEARCH_SHARE))
        with planning.span:
            plan = plan_revision(planning, self._report.title, self._sections, self._instruction)
            works = [_Work(edit, _NONE if edit.action == "add" else self._sections[edit.index]) for edit in plan.edits]
            self._research(planning, works)
        written = [work for work in works if work.edit.action != "remove"]
        at_once = context.settings.researchers
        shares = context.span.budget.shares(1, len(written), at_once) if written else []
        jobs = [
            partial(self._write, context.child("writer", f"Revise the {work.name}", share), work, plan)
            for work, share in zip(written, shares, strict=True)
        ]
        context.span.budget.in_parallel(jobs, at_once)
        if errors := [work.error for work in works if work.error]:
            if len(errors) == len(works):
                raise errors[0]
            context.span.note_early_stop(errors[0])
        return self._result(plan, works)

    def _research(self, context: Context, works: Sequence[_Work]) -> None:
        setting = f"This is one part of a report on: {self._topic}\nsearch_sources finds all that was read for it."
        asked = [(work, f"{question}\n\n{setting}") for work in works for question in work.edit.questions]
        if asked:
            for (work, _), found in zip(asked, investigate(context, [task for _, task in asked]), strict=True):
                work.findings.append(found)
        for number, work in enumerate(works, 1):
            if work.edit.analysis and work.edit.action != "remove":
                # A new section has no figures of its own to work on.
                cited = self._bibliography.passages_in(work.old.text or self._report.body)
                known = cut_middle(context.views.excerpts(cited), 15_000)
                done = analyse(context, work.edit.analysis, "\n\n".join([known, *map(str, work.findings)]))
                # The earlier versions' charts keep their names.
                figures = [Figure(name=f"v{self._version}-{number}-{each.name}", png=each.png) for each in done.figures]
                work.analysis = Analysis(done.conclusion, figures)

    def _write(self, context: Context, work: _Work, plan: Plan) -> None:
        with context.span:
            try:
                task = self._assignment(context, work, plan)
                draft = (guided_section if context.model("writer").is_guided() else draft_section)(context, task)
                work.fault = fault_of(task, draft, is_cited=bool(context.evidence.cited_in(draft)))
                if not work.fault:
                    self._audit(context.child("audit"), work, task, draft)
            except (ModelError, BudgetExceededError) as error:
                work.fault, work.error = str(error).rstrip("."), error

    def _assignment(self, context: Context, work: _Work, plan: Plan) -> Assignment:
        notes = [f"Task: {each.task.splitlines()[0]}\n{each.outcome.report}" for each in work.findings]
        notes += [f"Analysis: {work.analysis.conclusion}"] if work.analysis.conclusion else []
        cited = self._bibliography.passages_in(work.old.text)
        if not work.old.heading_line:
            # An opening or a new section may draw on all that the report says.
            notes.append(f"The report so far:\n{self._bibliography.labelled(self._report.body)}")
            cited += self._bibliography.passages_in(self._report.body)
        context.evidence.show(context.span, cited)
        headings = [section.heading for section in self._sections] + [edit.heading for edit in plan.edits]
        return Assignment(
            instruction=self._instruction,
            title=self._report.title,
            edit=work.edit,
            old=Section(self._bibliography.labelled(work.old.text)),
            others=[heading for heading in dict.fromkeys(headings) if heading not in ("", work.edit.heading)],
            level=level_of(self._report.body),
            notes=notes,
            passages=list(dict.fromkeys([*context.evidence.cited_in("\n".join(notes)), *cited])),
            charts=[figure.name for figure in work.analysis.figures],
        )

    def _audit(self, context: Context, work: _Work, task: Assignment, draft: str) -> None:
        had = [figure for figure in self._report.figures if _shows(work.old.text, figure)]
        if work.edit.action == "shorten" or work.analysis.figures:
            had = [figure for figure in had if _shows(draft, figure)]
        with context.span:
            draft = with_figures(draft, [*had, *work.analysis.figures])
            audited = audit_section(context, self._topic, draft, work.old, self._bibliography, task.passages)
        # The audit's repair may have deleted much of it.
        work.fault = fault_of(task, audited.new.text, is_cited=bool(audited.new.citations))
        work.audited = None if work.fault else audited

    def _paired(self, works: Sequence[_Work]) -> list[tuple[Section, Section]]:
        """Return each section as it was and as it is, in reading order."""
        pairs = [[(section, section)] for section in self._sections]
        for work in works:
            old, action, place = work.old, work.edit.action, pairs[work.edit.index]
            if work.fault:
                outcome = "was not added" if action == "add" else "is as it was"
                self._context.span.warn(f"The {work.name} {outcome}: {work.fault}.")
            elif action == "remove":
                place[0] = old, _NONE
            elif work.audited and action == "add":
                place.append((old, work.audited.merged(self._bibliography)))
            elif work.audited:
                place[0] = old, (new := work.audited.merged(self._bibliography))
                if action == "change" and (lost := len(old.claims) - len(new.claims)) > 0:
                    self._context.span.warn(f"The {work.name} has {count(lost, 'claim')} fewer than before.")
        return [pair for place in pairs for pair in place]

    def _result(self, plan: Plan, works: Sequence[_Work]) -> Result:
        warn, earlier, pairs = self._context.span.warn, self._earlier, self._paired(works)
        if not any(new.text for _, new in pairs):
            warn("The plan would have removed every section, so none was removed.")
            pairs = [(section, section) for section in self._sections]
        numbers, citations = self._bibliography.numbering_for([new for _, new in pairs])
        sections = [renumbered(new, numbers) for _, new in pairs if new.text]
        changes = [change_of(old, new, numbers) for old, new in pairs]
        body, claims = joined(sections), [claim for section in sections for claim in section.claims]
        title = self._title(plan.title, body)
        is_same = title == self._report.title and all(each.change == "kept" for each in changes)
        if is_same:
            warn("The report is unchanged: say which section to change, and how.")
        if (share := byte_size(bare(body)) / max(byte_size(bare(self._report.body)), 1)) < LEAST_KEPT:
            warn(f"This version has {share:.0%} of the length of the one before, in run {earlier.run_id}.")
        # Only a model has judged that the instruction asks for this, so it is always said.
        for work in works:
            if work.edit.action == "remove" and any(old is work.old and not new.text for old, new in pairs):
                warn(f"The {work.name} was removed. If you did not mean that, run {earlier.run_id} still has it.")
        revision = Revision(
            of=earlier.run_id,
            version=self._version,
            topic=self._topic,
            earlier_title=self._report.title,
            summary=summary_of(changes),
            sections=changes,
            first_warnings=earlier.revision.first_warnings if earlier.revision else earlier.warnings,
        )
        for warning in revision.first_warnings:
            warn(f"From version 1: {warning}")
        audits = [work.audited.new for work in works if work.audited]
        removed = self._report.removed_claims + sum(each.removed for each in audits)
        checked = count(sum(len(each.claims) for each in audits), "new sentence")
        audit = (
            f"{tally(claims, removed)} This is version {self._version}: {revision.summary[0].lower()}"
            f"{revision.summary[1:]} Its audit checked {checked}, and the others keep their verdicts. "
            "Every quote is taken from the stored copy of its source."
        )
        drawn = [*self._report.figures, *(figure for work in works for figure in work.analysis.figures)]
        figures = [figure for figure in drawn if _shows(body, figure)]
        language = self._context.settings.language or self._report.language
        report = Report(title=title, body=body, figures=figures, audit=audit, removed_claims=removed, language=language)
        has_gaps = is_same or any(work.fault or any(each.gap for each in work.findings) for work in works)
        status: Status = "partial" if has_gaps else "answered"
        return Result(status=status, report=report, citations=citations, claims=claims, revision=revision)

    def _title(self, wanted: str, body: str) -> str:
        known = [self._topic, self._instruction, self._report.title, bare(body)]
        return (
            wanted if wanted == self._report.title else checked_title(self._context, wanted, known, self._report.title)
        )


def _shows(text: str, figure: Figure) -> bool:
    return f"]({figure.name})" in text
