"""Delegation: a task goes to a fresh researcher, and its words and evidence come back, never its transcript."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from open_deep_research.agents.citations import claims_in, quotes_for, without_invented_labels
from open_deep_research.agents.context import Context
from open_deep_research.agents.researcher import Researcher
from open_deep_research.browser.views import framed
from open_deep_research.core.effort import preset_for
from open_deep_research.core.errors import ModelError
from open_deep_research.core.evidence import Passage, without_links
from open_deep_research.core.text import clip, cut_middle

# The rest stays with the caller, to read the reports and go on.
_SHARE = 0.8
_VERIFIER_STEPS = 15
_QUOTES_PER_REPORT = 20


class Verifier(Researcher):
    role = "verifier"


@dataclass(frozen=True)
class Findings:
    task: str
    report: str
    """In the researcher's own words, with labels."""
    quotes: str = ""
    """What the cited passages really say."""
    gap: str = ""
    """Why the work is incomplete, if it is."""

    def __str__(self) -> str:
        return "\n".join(filter(None, [self.gap and f"[Incomplete: {self.gap}.]", self.report, self.quotes]))


def investigate(context: Context, tasks: Sequence[str], role: str = "researcher") -> list[Findings]:
    """Researches the tasks at once. One that fails leaves a gap, and costs no other's result."""
    budget, at_once = context.span.budget, context.settings.researchers
    shares = budget.shares(_SHARE, len(tasks), at_once)
    children = [context.child(role, task, share) for task, share in zip(tasks, shares, strict=True)]
    return budget.in_parallel([partial(_research, *pair, role) for pair in zip(children, tasks, strict=True)], at_once)


def _research(context: Context, task: str, role: str) -> Findings:
    task = task.strip()
    with context.span:
        steps = preset_for(context.settings).researcher_steps
        researcher = (
            Verifier(context, min(steps, _VERIFIER_STEPS)) if role == "verifier" else Researcher(context, steps)
        )
        try:
            report, gap = str(researcher.run(task)), researcher.stopped_by or ""
        except ModelError as error:
            context.span.note_setback(error)
            report, gap = researcher.notes(), f"the researcher failed ({error})"
        if gap:
            context.span.warn(f"The research on “{clip(task.splitlines()[0], 80)}” is incomplete: {gap}.")
        report = without_invented_labels(context, report)
        if context.on_report and role != "verifier":
            context.on_report(context, task, report)
        return Findings(task, report, _quotes(context, report), gap)


def _quotes(context: Context, report: str) -> str:
    if "<data>" in report:
        return ""
    quotes = quotes_for(claims_in(context.evidence, report))
    lines = [_quoted(passage.label, quote) for passage, quote in quotes.items()]
    more = [f"({len(lines) - _QUOTES_PER_REPORT} more are cited.)"] * (len(lines) > _QUOTES_PER_REPORT)
    return framed("\n".join(lines[:_QUOTES_PER_REPORT] + more)) if lines else ""


def _quoted(label: str, quote: Passage) -> str:
    source = quote.source
    notes = "".join(f" ({clip(note, 100)})" for note in source.document.notes[:1])
    text = without_links(f"{source.header_at(quote.start)[:400]}\n{quote.text}").strip()
    return f"[@{label}] {clip(source.title or source.url, 80)}{notes}: {cut_middle(text, 1400)}"
