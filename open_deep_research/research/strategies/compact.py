"""The strategy of a model that was trained in a compact profile: it works alone, and its answer stands as written."""

from open_deep_research.agents.context import Context
from open_deep_research.agents.researcher import CompactSolo
from open_deep_research.citations.numbering import as_labels, numbered
from open_deep_research.core.effort import preset_for
from open_deep_research.core.result import Result
from open_deep_research.research.strategies.standard import conclude, manager_context, unless_failed
from open_deep_research.research.writer.final_answer import says_no_answer


def research_compactly(context: Context, question: str) -> Result:
    working, registry = manager_context(context, question), context.registry
    with working.span:
        agent = CompactSolo(working, preset_for(context.settings).researcher_steps)
        outcome = unless_failed(agent.execute(question))
    if context.settings.answer_schema or registry.model_id("writer") != registry.model_id("researcher"):
        return conclude(context, question, agent.environment.transcript(), outcome)
    if outcome.stop:
        context.span.warn(f"The research was cut short: {outcome.stop}.")
    if not outcome.answer or says_no_answer(outcome.answer):
        return Result(status="unanswered")
    labels = as_labels(context.evidence.cited_in(outcome.report))
    explanation, citations, _ = numbered(context.evidence, labels, f"{outcome.answer} {question}")
    return Result(status="answered", answer=outcome.answer, explanation=explanation, citations=citations)
