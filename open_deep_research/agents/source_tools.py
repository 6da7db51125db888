"""Tools on all that the run has read, whoever read it."""

from collections.abc import Callable
from typing import Any, ClassVar

from smolagents import Tool

from open_deep_research.agents.context import Context
from open_deep_research.agents.tables import tables_in
from open_deep_research.agents.tools import Inputs, parameter
from open_deep_research.browser.listing import list_documents
from open_deep_research.browser.views import within
from open_deep_research.core.evidence import Source


class _ContextTool(Tool):
    def __init__(self, context: Context, size: int = 5000) -> None:
        super().__init__()
        self._context, self._size = context, size


class SearchSourcesTool(_ContextTool):
    name = "search_sources"
    description = "Search all that the team has read."
    inputs: ClassVar[Inputs] = {"query": parameter()}
    output_type = "string"

    def forward(self, query: str) -> str:
        passages = self._context.searcher.search_read(self._context.span, query)
        return (
            self._context.views.excerpts(within(passages, self._size)) if passages else "Nothing read so far matches."
        )


class ListDocumentsTool(_ContextTool):
    name = "list_documents"
    description = "List the user's documents: name, title, author, date. Words narrow the list."
    inputs: ClassVar[Inputs] = {"words": parameter(optional=True)}
    output_type = "string"

    def forward(self, words: str | None = None) -> str:
        return list_documents(self._context.opener, self._context.span, words or "", self._size)


def collection_tools(context: Context, size: int = 5000) -> list[Tool]:
    """Return the tools that only a run with `docs` pays for."""
    return [ListDocumentsTool(context, size)] if context.settings.docs else []


class ReadSourceTool(_ContextTool):
    name = "read_source"
    description = (
        "Returns the whole Markdown of the document at a label, address or file name, for your code to work on. "
        "With tables=True, its tables instead: each a list of rows of strings."
    )
    inputs: ClassVar[Inputs] = {"source": parameter(), "tables": parameter(kind="boolean", optional=True)}
    output_type = "any"

    def __init__(self, context: Context, on_read: Callable[[Source], None]) -> None:
        super().__init__(context)
        self._on_read = on_read

    def forward(self, source: str, tables: bool | None = None) -> Any:
        context = self._context
        passage = context.evidence.passage(source)
        read = passage.source if passage else context.opener.open(context.span, source)
        self._on_read(read)
        return tables_in(read.text) if tables else read.text
