"""Takes a run again from its log: to go on where it stopped, or to reproduce it."""

import logging
import shutil
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from open_deep_research.agents.context import Context
from open_deep_research.core.budget import Budget
from open_deep_research.core.effort import limits_for, preset_for
from open_deep_research.core.errors import SetupError
from open_deep_research.core.events import RunStarted
from open_deep_research.core.result import Result
from open_deep_research.core.settings import Settings, load_settings
from open_deep_research.models.base import runs_in_process
from open_deep_research.models.registry import ModelRegistry
from open_deep_research.research.ask import STRATEGIES, as_tools, registry_for, report_once_approved
from open_deep_research.research.own_tools import record_tools, with_servers
from open_deep_research.research.run import Run
from open_deep_research.research.strategies.check.pipeline import check
from open_deep_research.runs.folder import RunFolder
from open_deep_research.runs.journal import Rewind
from open_deep_research.runs.log import Listener
from open_deep_research.runs.steering import Steering
from open_deep_research.runs.tracing import tracer_for_run

_STRATEGIES: dict[str, Callable[[Context, str], Result]] = STRATEGIES | {"check": check}


def resume(
    run_id: str | Path,
    *,
    model: Any = None,
    tools: Sequence[Any] = (),
    on_event: Listener | None = None,
    **options: Any,
) -> Result:
    """Go on with a run that was interrupted or failed, or that a limit cut short and `options` raise.

    A table also goes on after its pilot, and with the rows that were cut short. Any other finished run
    gives its result again.

    Args:
        run_id: The run's id, a part of it, or its folder.
        model: The smolagents model that the run was given, if any.
        tools: The tools that it was given, if any.
        on_event: Is called with each event, the logged ones too.
        **options: Settings to change. The run keeps its others.

    Raises:
        SetupError: There is no such run, it is still going on, or its model or tools are missing.
    """
    return resume_within(run_id, options, None, on_event, model, tools)


def resume_within(
    run_id: str | Path,
    options: dict[str, Any],
    within: Budget | None,
    on_event: Listener | None,
    model: Any = None,
    tools: Sequence[Any] = (),
) -> Result:
    present = load_settings(output_dir=options.get("output_dir"))
    folder = RunFolder.find(present.storage, str(run_id))
    result, stored = folder.load_result(), folder.settings()
    if result and result.table and result.table.estimate:
        stored |= {"pilot": 0}
    settings = _settings_to_go_on_with(stored, present, options)
    return resume_with(folder, settings, within, on_event, model, tools, names_a_model=bool(options.get("model_id")))


def resume_with(
    folder: RunFolder,
    settings: Settings,
    within: Budget | None,
    on_event: Listener | None,
    model: Any = None,
    tools: Sequence[Any] = (),
    *,
    names_a_model: bool = False,
    steering: Steering | None = None,
    home_settings: dict[str, Any] | None = None,
) -> Result:
    """Go on with a run under exactly these settings. Only a run with `steering` pauses at its plan."""
    result = folder.load_result()
    rewind: Rewind | None = None
    if result and result.table and (result.table.estimate or (result.stopped_by and result.status != "answered")):
        rewind = "if stuck"
    elif result and result.stopped_by == "limit" and _raises_a_limit(folder.settings(), settings):
        rewind = "to the limit"
    elif result and result.status != "failed" and not result.error:
        return result
    elif result and result.stopped_by != "setup":
        rewind = "if stuck"
    started, given = _started(folder), as_tools(tools)
    if started.own_model and model is None and not names_a_model:
        raise SetupError(f"Run {folder.id} used a program's own model: resume it from there, with `resume()`")
    registry = registry_for(settings, model)
    recorded = folder.tools()
    used, own = {tool["name"] for tool in recorded or ()}, {tool.name for tool in given}
    settings = registry.settings if recorded is None or used - own else registry.settings.changed(mcp_servers=[])
    with with_servers(given, settings, logging.getLogger(__name__).warning) as at_hand:
        if missing := sorted(used - {tool.name for tool in at_hand}):
            raise SetupError(
                f"Run {folder.id} used a program's own tools ({', '.join(missing)}): "
                "resume it from there, with `resume()`, or name their server again with --mcp-server"
            )
        given = [tool for tool in at_hand if recorded is None or tool.name in used | own]
        run = Run(folder, started.question, registry, on_event, given, tracer_for_run(), within, rewind, home_settings)
        if recorded is None:
            record_tools(run.context, given)
        run.steer_with(steering)
        if steering and started.pauses_at_plan:
            return run.execute(partial(report_once_approved, plan=steering.plan))
        if edited := folder.load_edited_plan():
            return run.execute(partial(report_once_approved, plan=edited))
        return run.execute(_STRATEGIES[started.kind])


def _raises_a_limit(stored: dict[str, Any], settings: Settings) -> bool:
    before, now = _limits(Settings.from_stored(stored, settings)), _limits(settings)
    return any(new > old for old, new in zip(before, now, strict=True))


def _limits(settings: Settings) -> tuple[float, ...]:
    preset = preset_for(settings)
    return (*limits_for(settings), preset.manager_steps, preset.researcher_steps)


def _settings_to_go_on_with(stored: dict[str, Any], present: Settings, options: dict[str, Any]) -> Settings:
    """Merge the settings. A new model gets neither the old one's price and window nor another provider's server."""
    old, new = (Settings.from_stored(stored, present, **given).model_for("manager") for given in ({}, options))
    if old != new:
        stored = stored | {"price": None, "context_window": None}
        if (api_base := stored.get("api_base")) and not (runs_in_process(old) or runs_in_process(new)):
            from open_deep_research.models.catalog import route

            stored["api_base"] = api_base if route(old, api_base)[1] == route(new, api_base)[1] else None
    return Settings.from_stored(stored, present, **options)


def replay(run_id: str | Path, *, on_event: Listener | None = None, output_dir: str | Path | None = None) -> Result:
    """Reproduce a run from its folder alone, with no network and no key. The folder is not changed.

    Args:
        run_id: The run's id, a part of it, or its folder.
        on_event: Is called with each event.
        output_dir: Where the runs are, if not where the settings say.

    Raises:
        SetupError: There is no such run, or its log ends before the run does.
    """
    settings = load_settings(output_dir=output_dir)
    folder = RunFolder.find(settings.storage, str(run_id))
    started, stored = _started(folder), folder.load_result()
    # The log may be a stranger's, so it does not choose how its code is confined.
    settings = Settings.from_stored(folder.settings(), settings, sandbox=settings.sandbox, rerank=False)
    with tempfile.TemporaryDirectory() as scratch:
        copy = RunFolder(Path(scratch, folder.id))
        shutil.copytree(folder.path, copy.path, ignore=shutil.ignore_patterns("work", "made", ".lock"))
        registry = ModelRegistry(settings, object() if started.own_model else None, live=False)
        run = Run(copy, started.question, registry, on_event, _recorded_tools(folder.tools() or []))
        run.files = stored.files if stored else []
        result = run.execute(_STRATEGIES[started.kind])
    if stored and _substance(result) != _substance(stored):
        result.warnings.append(f"The replay differs from the stored result, whose answer was: {stored.answer}")
    return result


def _substance(result: Result) -> object:
    """Return what a replay must reproduce. A later release may choose quotes or lay out a report differently."""
    claims = [claim.text for claim in result.claims]
    return result.status, claims if result.report else result.answer, {each.source_id for each in result.citations}


def _started(folder: RunFolder) -> RunStarted:
    started = folder.started()
    if started.kind == "agent":
        raise SetupError(f"Run {folder.id} was driven by a program through create_agent, so only that can repeat it")
    return started


def _recorded_tools(tools: list[dict[str, Any]]) -> list[Any]:
    if not tools:
        return []
    from open_deep_research.agents.calls import RecordedTool

    return [RecordedTool(**tool) for tool in tools]
