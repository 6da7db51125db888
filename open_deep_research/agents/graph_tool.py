"""The manager's way into the library's knowledge graph."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any, ClassVar

from smolagents import Tool

from open_deep_research.agents.context import Context
from open_deep_research.agents.tools import Inputs, parameter
from open_deep_research.browser.views import framed
from open_deep_research.core.budget import Budget, Limits
from open_deep_research.core.errors import ResearchError, SetupError
from open_deep_research.core.evidence import Document, Passage, Source
from open_deep_research.core.lazy import lazy_property

if TYPE_CHECKING:
    from open_deep_research.library.graph import Graph
    from open_deep_research.library.notes import Note

_MOST_EDGES = 15
_TIMEOUT_SECONDS = 10


class KnowledgeGraphTool(Tool):
    name = "knowledge_graph"
    description = "What earlier research relates a named entity to; with `other`, the chains that join the two."
    inputs: ClassVar[Inputs] = {"entity": parameter(), "other": parameter(optional=True)}
    output_type = "string"

    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context

    def forward(self, entity: str, other: str | None = None) -> str:
        context = self._context
        edges = context.span.observe(
            "graph", [entity, other], lambda: context.span.budget.wait_for(lambda: self._look_up(entity, other))
        )
        if not edges:
            return "The library knows of no chain between them."
        lines, passages = [], []
        for edge in edges[:_MOST_EDGES]:
            backing = edge["passages"][0]
            source = Source(backing["url"], Document(backing["quote"], backing["title"]), backing["accessed"])
            passages.append(Passage(context.evidence.store(context.span, source), 0, len(source.text)))
            lines.append(f"{edge['subject']} → {edge['relation']} → {edge['object']} [@{passages[-1].label}]")
        if len(edges) > _MOST_EDGES:
            lines.append("There are more: name a second entity to narrow them.")
        return "\n".join([framed("\n".join(lines)), context.views.excerpts(list(dict.fromkeys(passages)))])

    def _look_up(self, entity: str, other: str | None) -> list[dict[str, Any]]:
        from open_deep_research.library.graph import neighbours, paths

        routes = paths(self._graph, entity, other) if other else [neighbours(self._graph, entity)]
        edges = [edge for route in routes for edge in route][: _MOST_EDGES + 1]
        return [asdict(replace(edge, passages=edge.passages[:1])) for edge in edges]

    @lazy_property
    def _graph(self) -> "Graph":
        from open_deep_research.library.graph import graph_of_notes

        return graph_of_notes(_usable_notes(self._context))


def managers_graph_tools(context: Context) -> list[Tool]:
    """List the graph tool, if the run uses the library and that has usable notes."""
    if not (context.settings.library or context.on_report):
        return []

    def has_notes() -> bool:
        with suppress(ResearchError, OSError):
            return Budget(Limits(seconds=_TIMEOUT_SECONDS)).wait_for(lambda: any(_usable_notes(context)))
        return False

    # A run never fails for the sake of its library, nor does the replay of one that had none.
    with suppress(SetupError):
        if context.span.observe("graph_notes", None, has_notes):
            return [KnowledgeGraphTool(context)]
    return []


def _usable_notes(context: Context) -> Iterator["Note"]:
    """Yield the notes that are checked, fresh and from places that this run may see. Their quotes are cited unread."""
    from open_deep_research.library.store import NoteStore

    for note in NoteStore(settings=context.settings).notes(confidence=["checked", "verified"], stale=False):
        if sources := [source for source in note.sources if context.may_cite(source.url)]:
            yield note.model_copy(update={"sources": sources})
