"""A log's events as a client gets them: what happened, without prompts, settings or bulky records."""

from dataclasses import asdict
from typing import Any

from open_deep_research.core import events
from open_deep_research.core.addresses import host_of
from open_deep_research.core.text import clip, cut_middle
from open_deep_research.search.quality import source_quality

_LONGEST_TEXT = 6000
_LONGEST_ARGUMENT = 1000
_FIELDS = {
    "run_started": {"run_id", "kind", "question"},
    "run_resumed": set(),
    "plan_proposed": {"plan"},
    "remarked": {"number", "text"},
    "span_started": {"role", "task"},
    "span_ended": {"error"},
    "model_called": {"role", "model", "usage"},
    "tool_ended": {"name", "call", "error"},
    "code_started": {"thought", "code"},
    "code_ended": {"error"},
    "failed": {"kind", "message"},
    "notice": {"level", "message"},
    "indexing": {"collection", "stage", "done", "total", "percent", "pictures"},
    "table_started": {"table", "rows"},
}


def compact(event: events.Event) -> dict[str, Any] | None:
    """Shorten an event for the dashboard. Return None for bookkeeping."""
    if (fields := _fields_of(event)) is None:
        return None
    cut = {name: cut_middle(value, _LONGEST_TEXT) for name, value in fields.items() if isinstance(value, str)}
    return {"seq": event.seq, "time": event.time, "span": event.span, "type": event.type} | fields | cut


def _fields_of(event: events.Event) -> dict[str, Any] | None:
    match event:
        case events.RunEnded(result=result):
            answer = result.report.title if result.report else result.answer
            return result.model_dump(include={"status", "error", "usage"}) | {"answer": clip(answer, 1000)}
        case events.ToolCalled():
            given = {name: str(value) for name, value in event.arguments.items() if value is not None}
            arguments = {name: cut_middle(value, _LONGEST_ARGUMENT) for name, value in given.items()}
            return {"name": event.name, "arguments": arguments, "call": event.call}
        case events.SourceStored():
            about = {"host": host_of(event.url), "quality": asdict(source_quality(event.url))}
            return event.model_dump(include={"source_id", "url", "title"}) | about
        case events.RowEnded():
            cited = [each.model_dump(include={"source_id", "url", "title", "start", "end"}) for each in event.citations]
            return event.model_dump(include={"index", "data", "fields"}) | {"citations": cited}
        case events.Observed(kind="brief", value=dict(brief)):
            return {"type": "brief"} | {name: brief.get(name) for name in ("title", "assumptions", "subtopics")}
        case events.Observed(kind="remarks", value=count):
            return {"type": "remarks_read", "count": count}
        case events.Observed(kind="code", value=dict(step)):
            execution = step.get("execution") or {"error": step.get("limit")}
            value = execution.get("value")
            return {
                "type": "code_output",
                "output": execution.get("output", ""),
                "value": None if value is None else str(value),
                "error": execution.get("error"),
            }
    return event.model_dump(include=_FIELDS[event.type]) if event.type in _FIELDS else None
