"""The standard strategy: the manager works, then the writer answers."""

from dataclasses import replace

from open_deep_research.agents.context import Context
from open_deep_research.agents.invented import without_invented_labels, without_labels
from open_deep_research.agents.manager import Manager
from open_deep_research.agents.researcher import Solo
from open_deep_research.core.effort import preset_for
from open_deep_research.core.errors import BudgetExceededError, ModelError
from open_deep_research.core.outcome import Outcome
from open_deep_research.core.result import Result
from open_deep_research.core.text import clip
from open_deep_research.research.run import RESERVE
from open_deep_research.research.strategies.typed import conclude_typed
from open_deep_research.research.writer.final_answer import Draft, parse_draft
from open_deep_research.research.writer.reformulate import checked, result_of, write_draft
from open_deep_research.verification.audit import Auditor
from open_deep_research.verification.literals import missing_literals
from open_deep_research.verification.screening import screened


def manager_context(context: Context, question: str) -> Context:
    return context.child("manager", question, context.span.budget.share(1 - RESERVE))


def research_as_team(context: Context, question: str) -> Result:
    working = manager_context(context, question)
    with working.span, Manager(working) as manager:
        outcome = unless_failed(manager.execute(question))
    return conclude(context, question, manager.transcript, outcome)


def research_alone(context: Context, question: str) -> Result:
    working, preset = manager_context(context, question), preset_for(context.settings)
    steps = context.settings.max_steps or preset.manager_steps + preset.researcher_steps
    with working.span, Solo(working, steps) as agent:
        outcome = unless_failed(agent.execute(question))
    return conclude(context, question, agent.environment.transcript(), outcome)


def conclude(context: Context, question: str, notes: list[str], outcome: Outcome) -> Result:
    """Return the writer's answer from the work, audited if the effort asks for that."""
    if context.settings.answer_schema:
        return conclude_typed(context, question, notes, outcome)
    writing, is_complete = context.child("writer"), outcome.stop is None
    with writing.span:
        conclusion = without_invented_labels(writing, str(outcome))
        passages = context.evidence.cited_in("\n".join([conclusion, *reversed(notes)]))
        if conclusion:
            notes = [*notes, f"Conclusion: {conclusion}"]
        if outcome.stop:
            notes = [*notes, f"The work stopped early: {outcome.stop}."]
            writing.span.warn(
                f"The research was cut short: {outcome.stop}. This is the best answer from what it found."
            )
        try:
            written = write_draft(writing, question, notes, passages, conclusion=outcome)
            draft = checked(writing, question, written, conclusion)
        except (ModelError, BudgetExceededError) as error:
            if not conclusion.strip():
                raise
            writing.span.note_early_stop(error)
            writing.span.warn(f"The answer is in the manager's words, because the writer could not finish: {error}.")
            own = Draft(outcome.report, outcome.answer) if outcome.answer else parse_draft(conclusion)
            draft, is_complete = checked(writing, question, own), False
    if draft.answer and preset_for(context.settings).challenged_claims and context.evidence.cited_in(draft.explanation):
        result = _audited(context, question, draft)
    else:
        result = screened_result(context, question, draft)
    return result if is_complete or not result.answer else result.model_copy(update={"status": "partial"})


def screened_result(context: Context, question: str, draft: Draft) -> Result:
    """Return a checked draft that gets no audit as a result, with any figure from nowhere marked."""
    return result_of(context, replace(draft, explanation=screened(context, question, draft.answer, draft.explanation)))


def unless_failed(outcome: Outcome) -> Outcome:
    """Fail the run if its leader's model did, so that a resume takes it up from there."""
    if outcome.failed:
        raise ModelError(str(outcome.stop))
    return outcome


def _audited(context: Context, question: str, draft: Draft) -> Result:
    context, text = context.child("audit"), draft.explanation
    with context.span:
        if not without_labels(context.evidence, text):
            text = f"The answer to “{question}” is {draft.answer} {text}."
        audited = Auditor(context, question).audit(text, answer=draft.answer)
        for claim in audited.claims:
            if claim.status == "disputed":
                context.span.warn(f"A claim behind this answer is disputed: “{clip(claim.text, 120)}” {claim.reason}")
        shown = [draft.explanation] if context.is_legacy else [each.text for each in audited.claims if each.supported]
        given = [question, *shown, *(each.text for each in context.evidence.cited_in(draft.explanation))]
        if missing := missing_literals(draft.answer, given):
            context.span.warn(
                f"The answer's {', '.join(missing)} is in neither its explanation's supported claims nor its sources."
            )
    for citation in audited.citations:
        citation.attributed = draft.is_attributed
    return Result(
        status="answered",
        answer=draft.answer,
        explanation=audited.text,
        citations=audited.citations,
        claims=audited.claims,
    )
