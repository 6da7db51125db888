"""One question, one cited answer."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from open_deep_research.agents.context import Context
from open_deep_research.core.budget import Budget
from open_deep_research.core.errors import Paused, SetupError
from open_deep_research.core.events import PlanProposed, RunKind
from open_deep_research.core.result import Result
from open_deep_research.core.settings import Role, Settings, load_settings
from open_deep_research.models.registry import ModelRegistry
from open_deep_research.research.follow_up import following
from open_deep_research.research.own_tools import record_tools, with_servers
from open_deep_research.research.run import Run, check_request
from open_deep_research.runs.log import Listener
from open_deep_research.runs.steering import Steering

if TYPE_CHECKING:
    from open_deep_research.research.strategies.report.pipeline import Review
    from open_deep_research.research.strategies.report.planning import Brief

_TEAM: tuple[Role, ...] = ("manager", "researcher", "writer")


def ask(
    question: str,
    *,
    schema: Any = None,
    model: Any = None,
    tools: Sequence[Any] = (),
    on_event: Listener | None = None,
    settings: Settings | None = None,
    **options: Any,
) -> Result:
    """Research a question, and return a cited answer.

    Args:
        question: What to find out.
        schema: A pydantic model, a JSON Schema or the path of one. The result's `data` then has that shape.
        model: Any smolagents model, for each role that names none of its own.
        tools: smolagents tools, or functions with type hints and an `Args:` docstring.
        on_event: Is called with each event of the run.
        settings: Settings to use in place of the environment's.
        **options: Any fields of `Settings`. They override `settings`.

    Returns:
        The result. Its status is `failed` if a model, a service or a limit left no answer.

    Raises:
        SetupError: The question is empty, or a setting, key or file is wrong.
    """
    chosen = load_settings(settings, schema=schema, **options)
    with start_run("ask", question, model, tools, on_event, chosen) as run:
        return run.execute(research)


def write_report(
    topic: str,
    *,
    model: Any = None,
    tools: Sequence[Any] = (),
    on_event: Listener | None = None,
    settings: Settings | None = None,
    review_plan: "Review | None" = None,
    **options: Any,
) -> Result:
    """Research a topic, and return an audited report.

    Args:
        topic: What to write about.
        model: Any smolagents model, for each role that names none of its own.
        tools: smolagents tools, or functions with type hints and an `Args:` docstring.
        on_event: Is called with each event of the run.
        review_plan: Is shown the plan before any research, and may return another.
        settings: Settings to use in place of the environment's.
        **options: Any fields of `Settings`. They override `settings`.

    Raises:
        SetupError: The topic is empty, or a setting, key or file is wrong.
    """
    with start_run("report", topic, model, tools, on_event, load_settings(settings, **options)) as run:
        return run.execute(partial(report, review=review_plan))


def run_within(kind: RunKind, question: str, settings: Settings, within: Budget, on_event: Listener) -> Result:
    """Run under a budget that a batch or server shares among its runs, and cancels them through."""
    return queue_run(kind, question, settings, within, on_event)[1]()


def queue_run(
    kind: RunKind,
    question: str,
    settings: Settings,
    within: Budget,
    on_event: Listener,
    notes: Sequence[str] = (),
    steering: Steering | None = None,
    pauses_at_plan: bool = False,
    rows_file: str | None = None,
) -> tuple[str, Callable[[], Result]]:
    """Check and log a run now. Return its id and the work, which must be called even if `within` is cancelled."""
    registry = _checked_registry(kind, question, settings, None)
    run = Run.start(kind, question, registry, on_event, (), within, pauses_at_plan, rows_file)
    run.steer_with(steering)
    _announce(run.context, kind)
    for note in notes:
        run.context.span.inform(note)

    def research_with_servers(context: Context, question: str) -> Result:
        # Only now, so that a run holds no process while it waits.
        with with_servers((), _with_usable_servers(registry, kind)) as tools:
            record_tools(context, tools)
            strategy = report_once_approved if pauses_at_plan else STRATEGIES[kind]
            return strategy(replace(context, tools=tools), question)

    def work() -> Result:
        run.restart_clock(within)
        return run.execute(research_with_servers)

    return run.folder.id, work


@contextmanager
def start_run(
    kind: RunKind,
    question: str,
    model: Any,
    tools: Sequence[Any],
    on_event: Listener | None,
    settings: Settings,
) -> Iterator[Run]:
    registry = _checked_registry(kind, question, settings, model)
    with with_servers(as_tools(tools), _with_usable_servers(registry, kind)) as given:
        run = Run.start(kind, question, registry, on_event, given)
        _announce(run.context, kind)
        yield run


def _checked_registry(kind: RunKind, question: str, settings: Settings, model: Any) -> ModelRegistry:
    settings = following(settings)
    check_request(question, settings)
    if kind == "table" and not settings.columns:
        raise SetupError('A table needs a column, such as --column "Built: When was it built?"')
    if kind != "table" and settings.columns:
        raise SetupError("Columns are for a table: use `odr table` or make_table")
    registry = registry_for(settings, model)
    if kind == "table" and not settings.rows and registry.is_embedded("writer"):
        raise SetupError("The embedded model cannot find rows: give them with --row or --rows, or name a --model-id")
    if kind != "ask" and registry.settings.effort != "quick":
        refuse_compact_model(registry, "writer", f"write a {kind}")
    if kind == "table" or settings.answer_schema:
        registry.check("verifier")
    return registry


def refuse_compact_model(registry: ModelRegistry, role: Role, work: str) -> None:
    """Refuse a model that has learnt only to look things up for a role that must do more."""
    if registry.settings.is_compact and registry.model_id(role) == registry.model_id("researcher"):
        raise SetupError(
            f"A model in the {registry.settings.profile} profile cannot {work}: "
            "name it with --researcher-model, and a larger one with --model-id"
        )


def _has_agents(registry: ModelRegistry, kind: RunKind) -> bool:
    return not registry.is_embedded("writer") and (kind == "report" or registry.settings.effort != "quick")


def _with_usable_servers(registry: ModelRegistry, kind: RunKind) -> Settings:
    return registry.settings if _has_agents(registry, kind) else registry.settings.changed(mcp_servers=[])


def _announce(context: Context, kind: RunKind) -> None:
    """Say what the run has chosen that the user did not ask for."""
    registry, settings, inform = context.registry, context.settings, context.span.inform
    if registry.is_embedded("writer") and not settings.model_id:
        inform("No model is named (--model-id), so the embedded one reads. Its first use downloads 1.5 GB.")
    if settings.guided == "auto" and registry.starts_guided("writer") and not (kind == "ask" and settings.is_compact):
        inform("The model is small, so it works in guided steps (see --guided).")
    if settings.mcp_servers and not _has_agents(registry, kind):
        inform("MCP servers are not started: a quick run has no agents to call their tools.")


# A strategy is imported when it is chosen, since those of the embedded model do not need smolagents.
def research(context: Context, question: str) -> Result:
    if context.settings.answer_schema:
        from open_deep_research.research.strategies.typed import research_typed_quickly, task_for

        if context.settings.effort == "quick":
            return research_typed_quickly(context, question)
        question = task_for(context, question)
    if context.settings.effort == "quick":
        from open_deep_research.research.strategies.quick import research_quickly

        return research_quickly(context, question)
    if context.settings.is_compact and context.registry.model_id("manager") == context.registry.model_id("researcher"):
        from open_deep_research.research.strategies.compact import research_compactly

        return research_compactly(context, question)
    from open_deep_research.research.strategies.heavy import research_heavily
    from open_deep_research.research.strategies.standard import research_alone, research_as_team

    if context.settings.effort == "heavy":
        return research_heavily(context, question)
    return (research_alone if context.settings.solo else research_as_team)(context, question)


def report(context: Context, topic: str, review: "Review | None" = None) -> Result:
    if context.registry.is_embedded("writer"):
        from open_deep_research.research.strategies.report.quotations import briefing_of_quotations

        return briefing_of_quotations(context, topic)
    from open_deep_research.research.strategies.report.pipeline import research_report

    return research_report(context, topic, review)


def report_once_approved(context: Context, topic: str, plan: dict[str, Any] | None = None) -> Result:
    """Write a report by the plan that the user has approved. If there is none yet, propose one and raise `Paused`."""

    def review(proposed: "Brief") -> "Brief":
        if plan:
            return proposed.model_validate(plan)
        context.span.emit(PlanProposed(plan=proposed.model_dump()))
        raise Paused

    return report(context, topic, review)


def table(context: Context, topic: str) -> Result:
    from open_deep_research.research.strategies.table.pipeline import research_table

    return research_table(context, topic)


STRATEGIES: dict[str, Callable[[Context, str], Result]] = {"ask": research, "report": report, "table": table}


def registry_for(settings: Settings, model: Any) -> ModelRegistry:
    """Set up and check the models of a run, and fill in the settings that depend on them."""
    if isinstance(model, str):
        settings, model = settings.changed(model_id=model), None
    registry = ModelRegistry(settings, model)
    keyless = any(registry.is_embedded(role) for role in _TEAM)
    effort = settings.effort or ("quick" if keyless else "standard")
    if keyless and (effort != "quick" or settings.solo):
        raise SetupError("The embedded model is too small to drive an agent: name another with --model-id")
    registry.check(*(("writer",) if effort == "quick" else (*_TEAM, "planner", "verifier")))
    if effort != "quick":
        settings = registry.settings = _in_profile(registry)
    # A small model reads few passages, so the right ones must come first.
    reader: Role = "writer" if effort == "quick" else "researcher"
    reads_little = registry.is_embedded(reader) or registry.starts_guided(reader)
    # A compact model was trained on the order that keywords give.
    rerank = reads_little and not settings.is_compact if settings.rerank is None else settings.rerank
    registry.settings = settings.model_copy(update={"effort": effort, "rerank": rerank})
    return registry


def _in_profile(registry: ModelRegistry) -> Settings:
    """Return the settings with the profile that the researcher's model was trained in, unless another is chosen."""
    settings = registry.settings
    settings = settings.changed(profile=settings.profile or registry.info("researcher").profile)
    if settings.guided == "auto" and settings.profile in ("standard", "guided"):
        return settings.changed(guided="on" if settings.profile == "guided" else "off")
    return settings


def as_tools(tools: Sequence[Any]) -> list[Any]:
    if not tools:
        return []
    from open_deep_research.agents.calls import as_tool

    return [as_tool(tool) for tool in tools]
