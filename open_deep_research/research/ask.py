"""One question, one cited answer."""

from collections.abc import Sequence
from typing import Any

from open_deep_research.agents.context import Context
from open_deep_research.core.budget import Budget
from open_deep_research.core.errors import SetupError
from open_deep_research.core.result import Result
from open_deep_research.core.settings import Role, Settings, load_settings
from open_deep_research.models.roster import Roster
from open_deep_research.research.follow_up import following
from open_deep_research.research.run import Run, check_request
from open_deep_research.runs.log import Listener

_TEAM: tuple[Role, ...] = ("manager", "researcher", "writer")


def ask(
    question: str,
    *,
    model: Any = None,
    tools: Sequence[Any] = (),
    on_event: Listener | None = None,
    settings: Settings | None = None,
    within: Budget | None = None,
    **options: Any,
) -> Result:
    """Researches a question. `options` are the fields of `Settings`.

    `model` is any smolagents model, `tools` are smolagents tools or plain functions, and `on_event` is called with
    each event of the run. A mistake in the set-up raises `SetupError`; any other failure is a `failed` result.
    """
    chosen = following(load_settings(settings, **options))
    check_request(question, chosen)
    roster = roster_for(chosen, model)
    run = Run.start("ask", question, roster, on_event, as_tools(tools), within)
    if roster.is_embedded("writer") and not chosen.model_id:
        run.context.span.inform("No model is named, so the small embedded one reads (--model-id names another).")
    return run.carry_out(research)


def research(context: Context, question: str) -> Result:
    # Imported here, since the quick way has no need of smolagents.
    if context.settings.effort == "quick":
        from open_deep_research.research.quick import research_quickly

        return research_quickly(context, question)
    from open_deep_research.research.standard import research_alone, research_as_team

    return (research_alone if context.settings.solo else research_as_team)(context, question)


def roster_for(settings: Settings, model: Any) -> Roster:
    """The models of a run, checked, with the settings that depend on them filled in."""
    if isinstance(model, str):
        settings, model = settings.changed(model_id=model), None
    named = Roster(settings, model)
    keyless = any(named.is_embedded(role) for role in _TEAM)
    effort = settings.effort or ("quick" if keyless else "standard")
    if keyless and (effort != "quick" or settings.solo):
        raise SetupError("The embedded model is too small to drive an agent: name another with --model-id")
    rerank = named.is_embedded("writer") if settings.rerank is None else settings.rerank
    roster = Roster(settings.model_copy(update={"effort": effort, "rerank": rerank}), model)
    roster.check(*(("writer",) if effort == "quick" else _TEAM))
    return roster


def as_tools(tools: Sequence[Any]) -> list[Any]:
    if not tools:
        return []
    from open_deep_research.agents.calls import as_tool

    return [as_tool(tool) for tool in tools]
