"""Delegation: a task goes to a fresh researcher, and its words and evidence come back, never its transcript."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from open_deep_research.agents.context import Context
from open_deep_research.agents.invented import without_invented_labels
from open_deep_research.agents.researcher import Researcher, Verifier
from open_deep_research.browser.views import framed
from open_deep_research.citations.numbering import quotes_for
from open_deep_research.core.effort import preset_for
from open_deep_research.core.evidence import Passage, without_links
from open_deep_research.core.outcome import Outcome
from open_deep_research.core.text import clip, cut_middle

# The rest stays with the caller, to read the reports and go on.
_SHARE = 0.8
_VERIFIER_STEPS = 15
_QUOTES_PER_REPORT = 20


@dataclass(frozen=True)
class Investigation:
    task: str
    outcome: Outcome
    quotes: str = ""
    """What the cited passages really say."""

    @property
    def gap(self) -> str:
        """Why the work is incomplete, in words; empty if it is not."""
        stop = self.outcome.stop
        return f"the researcher failed ({stop})" if self.outcome.failed else str(stop or "")

    def __str__(self) -> str:
        return "\n".join(filter(None, [self.gap and f"[Incomplete: {self.gap}.]", str(self.outcome), self.quotes]))


def investigate(
    context: Context, tasks: Sequence[str], role: str = "researcher", choices: tuple[str, ...] = ()
) -> list[Investigation]:
    """Research the tasks at once. One that fails leaves a gap, and costs no other's result.

    `choices` are the conclusions that the tasks allow, if they allow only some.
    """
    budget, at_once = context.span.budget, context.settings.researchers
    shares = budget.shares(_SHARE, len(tasks), at_once)
    jobs = [
        partial(_research, context.child(role, task, share), task.strip(), role, choices)
        for task, share in zip(tasks, shares, strict=True)
    ]
    return budget.in_parallel(jobs, at_once)


def _research(context: Context, task: str, role: str, choices: tuple[str, ...]) -> Investigation:
    with context.span:
        steps = preset_for(context.settings).researcher_steps
        if role == "verifier":
            outcome = Verifier(context, min(steps, _VERIFIER_STEPS), choices).execute(task)
        else:
            outcome = Researcher(context, steps, choices).execute(task)
        if gap := Investigation(task, outcome).gap:
            context.span.warn(f"The research on “{clip(task.splitlines()[0], 80)}” is incomplete: {gap}.")
        outcome.report = without_invented_labels(context, outcome.report)
        if context.on_report and role != "verifier":
            context.on_report(context, task, outcome.report)
        return Investigation(task, outcome, _quotes(context, outcome.report))


def _quotes(context: Context, report: str) -> str:
    if "<data>" in report:
        return ""
    quotes = quotes_for(context.evidence, report)
    lines = [_quoted(passage.label, quote) for passage, quote in quotes.items()]
    if len(lines) > _QUOTES_PER_REPORT:
        lines[_QUOTES_PER_REPORT:] = [f"({len(lines) - _QUOTES_PER_REPORT} more are cited.)"]
    return framed("\n".join(lines)) if lines else ""


def _quoted(label: str, quote: Passage) -> str:
    source = quote.source
    notes = "".join(f" ({clip(note, 100)})" for note in source.document.notes_on([quote])[:1])
    text = without_links(f"{source.header_at(quote.start)[:400]}\n{quote.text}").strip()
    return f"[@{label}] {source.caption(100) or clip(source.url, 80)}{notes}: {cut_middle(text, 1400)}"
