"""The team's way: the manager works, then the writer answers."""

from open_deep_research.agents.citations import without_invented_labels
from open_deep_research.agents.context import Context
from open_deep_research.agents.manager import Manager
from open_deep_research.agents.solo import Solo
from open_deep_research.core.effort import preset_for
from open_deep_research.core.errors import BudgetExceededError, ModelError
from open_deep_research.core.result import Result
from open_deep_research.research.reformulate import result_of, write_reply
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
    with working.span:
        agent = Solo(working, context.settings.max_steps or preset.manager_steps + preset.researcher_steps)
        try:
            conclusion = str(agent.run(question))
        finally:
            agent.cleanup()
    return conclude(context, question, [context.background, agent.notes(12_000)], conclusion, agent.stopped_by)


def conclude(context: Context, question: str, transcript: list[str], conclusion: str, stopped_by: str | None) -> Result:
    context = context.child("writer")
    with context.span:
        conclusion = without_invented_labels(context, conclusion)
        ending = f"Conclusion: {conclusion}" if conclusion else f"The work stopped early: {stopped_by}."
        notes = [*transcript, ending]
        passages = context.evidence.cited_in("\n".join([conclusion, *reversed(transcript)]))
        if stopped_by:
            context.span.warn(f"The research was cut short: {stopped_by}. This is the best answer from what it found.")
        try:
            result = result_of(context, question, write_reply(context, question, notes, passages), conclusion)
        except (ModelError, BudgetExceededError) as error:
            if not conclusion.strip():
                raise
            context.span.warn(f"The answer is in the manager's words, because the writer could not finish: {error}.")
            result, stopped_by = result_of(context, question, conclusion), str(error)
    return result.model_copy(update={"status": "partial"}) if stopped_by and result.answer else result
