"""Open Deep Research. The public names load on first use, so importing this package costs nothing."""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

_HOMES = {
    "ask": "research.ask",
    "write_report": "research.ask",
    "make_table": "research.table",
    "Column": "core.table",
    "ask_async": "research.asynchronous",
    "write_report_async": "research.asynchronous",
    "make_table_async": "research.asynchronous",
    "resume_async": "research.asynchronous",
    "stream": "research.event_stream",
    "revise_report": "research.revise",
    "resume": "research.resume",
    "replay": "research.resume",
    "create_agent": "research.standalone",
    "prepare_response": "research.writer.reformulate",
    "check_claim": "verification.check",
    "check_file": "research.check",
    "check_text": "research.check",
    "Verdict": "core.result",
    "question_scorer": "evals.scoring",
    "rollout": "training.rollouts",
    "export": "exports.files",
    "Result": "core.result",
    "Citation": "core.result",
    "MadeFile": "core.result",
    "Usage": "core.result",
    "Settings": "core.settings",
    "ResearchError": "core.errors",
    "SetupError": "core.errors",
    "DocumentError": "core.errors",
    "Library": "memory.library",
    "Note": "library.notes",
    "NoteSource": "library.notes",
    "Card": "library.notes",
    "Hit": "search.base",
    "Collection": "search.collection",
    "MarkdownConverter": "documents.converter",
    "SimpleTextBrowser": "browser.text_browser",
    "VisualQATool": "agents.visualizer",
    "visualizer": "agents.visualizer",
    "TextInspectorTool": "agents.inspector",
    "WebSearchTool": "agents.tools",
    "VisitTool": "agents.tools",
    "PageUpTool": "agents.tools",
    "PageDownTool": "agents.tools",
    "FinderTool": "agents.tools",
    "ArchiveSearchTool": "agents.archive_tools",
    "FindNextTool": "agents.tools",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
