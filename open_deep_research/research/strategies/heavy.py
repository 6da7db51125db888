"""Heavy mode: isolated attempts, then a review of their evidence. Votes alone would reward a common mistake."""

import re
from dataclasses import dataclass, replace
from functools import partial

from open_deep_research.agents.context import Context
from open_deep_research.agents.invented import without_invented_labels, without_labels
from open_deep_research.agents.investigation import investigate
from open_deep_research.agents.prompts import prompt
from open_deep_research.agents.researcher import Solo
from open_deep_research.citations.segments import has_labels
from open_deep_research.core.answers import same_answer
from open_deep_research.core.errors import ModelError
from open_deep_research.core.outcome import Outcome, Stop
from open_deep_research.core.result import Result
from open_deep_research.core.text import cut_middle
from open_deep_research.research.strategies.standard import conclude
from open_deep_research.verification.audit import Auditor

_ROUNDS, _STEPS_PER_ROUND, _NOTES_SIZE = 5, 25, 8000
_ANSWER = re.compile(r"(?:^[^\w\n]*+(?i:(?:final )?answer)|\bANSWER)[*_]*[:：][*_]*\s*(.+)", re.MULTILINE)
# Attempts that start alike tend to fail alike.
_APPROACHES = (
    "Go for the most direct, primary source.",
    "Start from the rarest clue in the question.",
    "List the candidates first, then test each against every condition.",
    "Assume that the obvious answer is a trap, and check the question's exact wording.",
)


@dataclass(frozen=True)
class _Attempt:
    answer: str
    notes: str
    stop: Stop | None
    support: str = ""
    """What the check of its cited claims found."""
    is_supported: bool = False


def research_heavily(context: Context, question: str) -> Result:
    settings, budget = context.settings, context.span.budget
    shares = budget.shares(0.65, settings.attempts, settings.researchers)
    children = [context.child("attempt", question, share).with_own_work_folder() for share in shares]
    jobs = [partial(_attempt, child, question, _APPROACHES[n % len(_APPROACHES)]) for n, child in enumerate(children)]
    attempts = budget.in_parallel(jobs, settings.researchers)
    if all(not each.notes and each.stop and each.stop.kind == "model error" for each in attempts):
        raise ModelError(f"Every attempt ended early: its model failed ({attempts[0].stop})")

    reviewing = context.child("reviewer", question, budget.share(0.5))
    with reviewing.span:
        attempts = [_weighed(reviewing, question, attempt) for attempt in attempts]
        notes = _review(reviewing, question, attempts)
    answers = [attempt.answer for attempt in attempts]
    stop = attempts[0].stop if all(each.stop and not each.answer for each in attempts) else None
    result = conclude(context, question, notes, Outcome(stop=stop))
    if settings.answer_schema:
        return result.model_copy(update={"attempts": answers})
    agreeing = sum(same_answer(answer, result.answer) for answer in answers)
    explanation = f"{result.explanation}\n\n{agreeing} of {len(answers)} independent attempts gave this answer."
    update = {"attempts": answers, "agreement": round(agreeing / len(answers), 3)}
    return result.model_copy(update=update | ({"explanation": explanation.strip()} if result.answer else {}))


def _attempt(context: Context, question: str, approach: str) -> _Attempt:
    """Work in rounds that each start from the question and the notes alone, without the earlier pages."""
    notes, outcome = "", Outcome()
    with context.span:
        is_guided = context.model("manager").is_guided()
        for number in range(1, _ROUNDS + 1):
            task = prompt("attempt", question=question, round=number, rounds=_ROUNDS, approach=approach, notes=notes)
            with Solo(context, context.settings.max_steps or _STEPS_PER_ROUND, reports_at_limit=True) as agent:
                outcome = agent.execute(f"{question}\n\n{approach}" if is_guided else task)
            if outcome.failed:
                context.span.warn(f"One attempt ended early: its model failed ({outcome.stop}).")
            notes = cut_middle(without_invented_labels(context, outcome.report), _NOTES_SIZE) or notes
            if context.on_report:
                context.on_report(context, question, outcome.report)
            if agent.environment.is_guided:
                return _Attempt(outcome.answer, notes, outcome.stop)
            if answers := _ANSWER.findall(notes):
                return _Attempt(without_labels(context.evidence, answers[-1]).strip("* "), notes, outcome.stop)
            if not outcome.report or outcome.failed:
                break
    return _Attempt("", notes, outcome.stop)


def _weighed(context: Context, question: str, attempt: _Attempt) -> _Attempt:
    cited = "\n\n".join(line for line in attempt.notes.splitlines() if has_labels(line))
    if not attempt.answer or not cited:
        return replace(attempt, support="It cites no evidence.")
    checked = Auditor(context, question).check(cited)
    verdicts = [each.verdict for each in checked if each.passages and each.verdict.code != "caveat"]
    holding = sum(verdict.supported for verdict in verdicts)
    problems = " ".join(verdict.reason for verdict in verdicts if verdict.status == "disputed")
    support = f"{holding} of its {len(verdicts)} cited claims hold. {problems}".strip()
    return replace(attempt, support=support, is_supported=holding > 0 and not problems)


def _review(context: Context, question: str, attempts: list[_Attempt]) -> list[str]:
    """Return the writer's material. An answer without evidence is left out if another has some."""
    standing = [a for a in attempts if a.answer and context.evidence.cited_in(a.notes)]
    standing = standing if any(attempt.is_supported for attempt in standing) else attempts
    notes = [f"An attempt answered {a.answer or 'nothing'}. {a.support} Its notes:\n{a.notes}" for a in standing]
    rivals: list[_Attempt] = []
    for attempt in attempts:
        if attempt.answer and not any(same_answer(attempt.answer, rival.answer) for rival in rivals):
            rivals.append(attempt)
    # An earlier release took some different answers for the same, and its replay has no record of this check.
    if len(rivals) > 1 and context.span.log.journal.may_run_under(f"{context.span.path}/"):
        positions = "\n".join(f"- {a.answer}, from:\n{cut_middle(a.notes, 1500)}" for a in rivals)
        task = f"{question}\n\nEarlier attempts differ. Find on which point, and settle it from sources.\n{positions}"
        notes += [f"A check of where the attempts differ:\n{each}" for each in investigate(context, [task], "verifier")]
    return [*notes, "Weigh the evidence. How many attempts gave an answer does not count."]
