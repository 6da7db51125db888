"""The report that a run follows. It is copied into the log, so that the run stands alone."""

from typing import Any

from open_deep_research.agents.context import Context
from open_deep_research.core.errors import SetupError
from open_deep_research.core.result import Result
from open_deep_research.core.text import clip
from open_deep_research.research.strategies.report.revision.sections import letters
from open_deep_research.runs.folder import RunFolder


def earlier_report(context: Context) -> Result | None:
    """Return the result that the run follows, if it is a report."""
    settings = context.settings
    if not settings.follows or context.is_legacy:
        return None

    def look() -> dict[str, Any] | None:
        folder = RunFolder.find(settings.storage, settings.follows or "")
        result = report_in(folder)
        return result.model_dump(mode="json", exclude={"answer"}) | {"run_id": folder.id} if result else None

    stored = context.span.observe("earlier report", None, look)
    if not stored and settings.revises:
        raise SetupError(f"Run {settings.follows} has no report to revise")
    return Result.model_validate(stored) if stored else None


def apart_from(context: Context, earlier: Result | None, topic: str, result: Result) -> Result:
    """Keep a new report that follows another from passing for its next version."""
    if not (earlier and earlier.report and result.report):
        return result
    has_same_title = letters(result.report.title) == letters(earlier.report.title)
    if has_same_title or len(result.report.body) < len(earlier.report.body) / 2:
        context.span.warn(
            f"This is a separate report, which keeps nothing of “{earlier.report.title}”. To change that one and keep "
            f"the rest of it, use `odr runs revise {earlier.run_id}`."
        )
    if has_same_title:
        result.report.title = clip(topic, 120)
    return result


def report_in(folder: RunFolder) -> Result | None:
    """Return a run's result if it is a report of its own. That of a check is about someone else's text."""
    result = folder.load_result()
    return result if result and result.report and folder.started().kind == "report" else None


def no_writer() -> SetupError:
    return SetupError("The embedded model cannot write, so it cannot revise a report: name a model with --model-id")
