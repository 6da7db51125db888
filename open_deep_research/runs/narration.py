"""A run's events as lines of progress, for a terminal or a client."""

from open_deep_research.core import events
from open_deep_research.core.table import NAME
from open_deep_research.core.text import clip, count

_NEW_PARAGRAPH = "\n\n"
NUMBERED_AGENTS = ("researcher", "gap-filler", "verifier", "attempt", "row-")
_STAGES = {"writer": "writes", "audit": "checks each claim", "reviewer": "weighs the attempts"}
_VERBS = {
    "web_search": "searches for",
    "visit_page": "opens",
    "page_down": "reads on",
    "page_up": "pages back",
    "find_on_page_ctrl_f": "looks for",
    "find_next": "looks further",
    "download_file": "downloads",
    "inspect_file_as_text": "reads",
    "find_archived_url": "looks in the archive for",
    "page_timeline": "traces the history of",
    "search_sources": "searches what was read for",
    "visualizer": "looks at",
}


def agent_name(span: str) -> str:
    name = span.rpartition("/")[2]
    return " ".join(name.rsplit("-", 1)) if name.startswith(NUMBERED_AGENTS) else name.removesuffix("-1")


def describe(event: events.Event) -> str | None:
    """Return one line for a person, or None if the event is only bookkeeping."""
    match event:
        case events.SpanStarted(role="researcher" | "gap-filler" | "verifier"):
            return f"takes on: {clip(event.task.partition(_NEW_PARAGRAPH)[0], 160)}"
        case events.SpanStarted(role="writer" | "audit" | "reviewer") if event.role != "writer" or event.task:
            return _STAGES[event.role]
        case events.SpanStarted(role="finder"):
            return "looks for the rows"
        case events.RowEnded() if event.span:
            known = sum(each.status != "unknown" for name, each in event.fields.items() if name != NAME)
            return f"{clip(event.data[NAME], 80)}: {known} of {count(len(event.data) - 1, 'cell')}"
        case events.Observed(kind="brief"):
            return f"plans: {'; '.join(subtopic['title'] for subtopic in event.value['subtopics'])}"
        case events.ToolCalled():
            subject = " | ".join(str(next(iter(event.arguments.values()), "")).splitlines())
            return f"{_VERBS.get(event.name, f'calls {event.name}')} {clip(subject, 140)}".rstrip()
        case events.CodeStarted():
            return clip(event.thought, 200) or f"runs {clip(event.code, 140)}"
        case events.Failed(kind="open" | "search" | "download" | "tool"):
            return clip(event.message, 240)
        case events.Notice(level="info"):
            return event.message
        case events.Indexing():
            return indexing_line(event)
    return None


def progress_line(event: events.Event) -> str | None:
    """Return the event's description, after the name of its agent."""
    line = describe(event)
    return line and ": ".join(filter(None, [agent_name(event.span), line]))


def indexing_line(event: events.Indexing) -> str:
    files = f"{event.done:,} of {count(event.total, 'file')}"
    if event.stage == "ocr":
        return f"Reading the scanned pages in {event.collection}: {files}, {count(event.pictures, 'picture')} read"
    return f"Indexing {event.collection}: {files}, {event.percent}%"
