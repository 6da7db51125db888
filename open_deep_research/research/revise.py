"""The next version of a stored report."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from open_deep_research.core.errors import SetupError
from open_deep_research.core.result import Result
from open_deep_research.core.settings import Settings, load_settings
from open_deep_research.models.registry import ModelRegistry
from open_deep_research.research.ask import write_report
from open_deep_research.research.follow_up import following
from open_deep_research.research.strategies.report.revision.earlier import no_writer, report_in
from open_deep_research.runs.folder import RunFolder
from open_deep_research.runs.log import Listener


def revise_report(
    run_id: str | Path,
    instruction: str,
    *,
    model: Any = None,
    tools: Sequence[Any] = (),
    on_event: Listener | None = None,
    settings: Settings | None = None,
    **options: Any,
) -> Result:
    """Change the sections of a report that an instruction touches, in a new run. The earlier run is not changed.

    Args:
        run_id: The report's run: its id, a part of it, or its folder.
        instruction: What to change, add or remove.
        model: Any smolagents model, for each role that names none of its own.
        tools: smolagents tools, or functions with type hints and an `Args:` docstring.
        on_event: Is called with each event of the run.
        settings: Settings to use in place of the environment's.
        **options: Any fields of `Settings`. They override `settings`, and both override the earlier run's.

    Returns:
        The whole new version. Its `revision` has the difference.

    Raises:
        SetupError: The run has no report, the instruction is empty, no model can write, or a setting is wrong.
    """
    if isinstance(model, str):
        options, model = options | {"model_id": model}, None
    chosen = load_settings(settings, **options)
    earlier = RunFolder.find(chosen.storage, str(run_id))
    chosen = revising(earlier, instruction, chosen, model)
    return write_report(instruction, model=model, tools=tools, on_event=on_event, settings=chosen)


def revising(earlier: RunFolder, instruction: str, settings: Settings, model: Any = None) -> Settings:
    """Return the settings of a report that revises another, or raise SetupError before any run is made."""
    if not isinstance(instruction, str) or not instruction.strip():
        raise SetupError("The instruction is empty: say what to change")
    if not report_in(earlier):
        result = earlier.load_result()
        if earlier.started().kind == "report" and (not result or result.status == "failed"):
            raise SetupError(f"Run {earlier.id} has not finished: `odr runs resume {earlier.id}` comes first")
        raise SetupError(f"Run {earlier.id} has no report to revise: follow it up with --continue, or use `odr report`")
    settings = settings.changed(follows=str(earlier.path), revises=True)
    if ModelRegistry(following(settings), model).is_embedded("writer"):
        raise no_writer()
    return settings
