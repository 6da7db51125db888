"""The team's way: the manager works, then the writer answers."""

from open_deep_research.agents.citations import numbered, without_invented_labels, without_labels
from open_deep_research.agents.context import Context
from open_deep_research.agents.manager import Manager
from open_deep_research.agents.solo import Solo
from open_deep_research.core.effort import preset_for
from open_deep_research.core.errors import BudgetExceededError, ModelError
from open_deep_research.core.result import Result, Status
from open_deep_research.core.text import clip
from open_deep_research.research.audit import Auditor
from open_deep_research.research.claims.literals import missing_literals
from open_deep_research.research.reformulate import labelled_parts, write_reply
from open_deep_research.research.run import RESERVE


def manager_context(context: Context, question: str) -> Context:
    return context.child("manager", question, context.span.budget.share(1 - RESERVE))


def research_as_team(context: Context, question: str) -> Result:
    working = manager_context(context, question)
    with working.span, Manager(working) as manager:
        conclusion = str(manager.run(question))
    return conclude(context, question, manager.transcript, conclusion, manager.stopped_by)


def research_alone(context: Context, question: str) -> Result:
    working, preset = manager_context(context, question), preset_for(context.settings)
    steps = context.settings.max_steps or preset.manager_steps + preset.researcher_steps
    with working.span, Solo(working, steps) as agent:
        conclusion = str(agent.run(question))
    notes = [context.background, context.known, agent.notes(12_000)]
    return conclude(context, question, notes, conclusion, agent.stopped_by)


def conclude(
    context: Context,
    question: str,
    notes: list[str],
    conclusion: str,
    stopped_by: str | None,
) -> Result:
    """The writer's answer from the work, audited if the effort asks for that."""
    writing = context.child("writer")
    with writing.span:
        conclusion = without_invented_labels(writing, conclusion)
        endings = [conclusion and f"Conclusion: {conclusion}", stopped_by and f"The work stopped early: {stopped_by}."]
        passages = context.evidence.cited_in("\n".join([conclusion, *reversed(notes)]))
        if stopped_by:
            writing.span.warn(f"The research was cut short: {stopped_by}. This is the best answer from what it found.")
        try:
            reply = write_reply(writing, question, [*notes, *filter(None, endings)], passages)
            explanation, answer = labelled_parts(writing, question, reply, conclusion)
        except (ModelError, BudgetExceededError) as error:
            if not conclusion.strip():
                raise
            writing.span.note_setback(error)
            writing.span.warn(f"The answer is in the manager's words, because the writer could not finish: {error}.")
            (explanation, answer), stopped_by = labelled_parts(writing, question, conclusion), str(error)
    status: Status = "unanswered" if not answer else "partial" if stopped_by else "answered"
    if answer and preset_for(context.settings).challenged_claims and context.evidence.cited_in(explanation):
        return _audited(context, question, Result(status=status, answer=answer, explanation=explanation))
    explanation, citations = numbered(context.evidence, explanation, answer)
    return Result(status=status, answer=answer, explanation=explanation, citations=citations)


def _audited(context: Context, question: str, result: Result) -> Result:
    context = context.child("audit")
    with context.span:
        has_words = bool(without_labels(context.evidence, result.explanation))
        text = (
            result.explanation if has_words else f"The answer to “{question}” is {result.answer} {result.explanation}."
        )
        audited = Auditor(context, question).audit(text, answer=result.answer)
        for claim in audited.claims:
            if claim.status == "disputed":
                context.span.warn(f"A claim behind this answer is disputed: “{clip(claim.text, 120)}” {claim.reason}")
        given = [question, result.explanation, *(each.text for each in context.evidence.cited_in(result.explanation))]
        if missing := missing_literals(result.answer, given):
            context.span.warn(f"The answer's {', '.join(missing)} is in neither its explanation nor its sources.")
    return result.model_copy(
        update={"explanation": audited.text, "citations": audited.citations, "claims": audited.claims}
    )
