"""The guided researcher. The host searches, opens pages and ranks their passages; the model reads and cites."""

from open_deep_research.agents.gatherer import Gatherer
from open_deep_research.agents.guided.base import GuidedEnvironment, GuidedTool
from open_deep_research.agents.guided.facts import facts_schema
from open_deep_research.browser.listing import list_documents
from open_deep_research.browser.reading import best_passages
from open_deep_research.browser.views import within
from open_deep_research.core.evidence import Passage
from open_deep_research.core.lazy import lazy_property
from open_deep_research.models.schemas import Schema, text
from open_deep_research.retrieval.hops import search_with_hop
from open_deep_research.retrieval.passages import cut

_FIRST_PASSAGES, _FURTHER_PASSAGES = 4, 3
_VIEW_CHARACTERS = 4000
# A small model fills every place that it is given, with whatever it has read.
_MOST_FACTS = 2


class GuidedResearcherEnvironment(GuidedEnvironment):
    def notes(self, characters: int = 4000) -> str:
        return "\n".join(self._facts) or super().notes(characters)

    @lazy_property
    def _gather(self) -> Gatherer:
        return Gatherer(self.context, self.task)

    def _first_search(self) -> str:
        self.has_consulted = True
        # Passages that the task cites are shown too, since this agent has not seen them.
        given = self.context.evidence.cited_in(self.task)
        found = search_with_hop(self.query, self._gather, _FIRST_PASSAGES, from_pages=self.context.is_legacy)
        return self._show([*given, *found])

    def _own_tools(self) -> dict[str, GuidedTool]:
        tools = {"web_search": GuidedTool(text(200), self._search)} if self.context.can_search else {}
        if self._has_files:
            tools["list_documents"] = GuidedTool(text(100), self._list)
            tools["visit_page"] = GuidedTool(text(200), self._visit)
        return tools

    @property
    def _has_files(self) -> bool:
        # A short note is shown nearly whole by any search, and a small model is misled by each further choice.
        return bool(self.context.settings.docs) and any(
            passage.source.file_name and len(passage.source.text) > _VIEW_CHARACTERS for passage in self._passages
        )

    def _list(self, words: str) -> str:
        with self.context.span.calling("list_documents", {"words": words}):
            return list_documents(self.context.opener, self.context.span, words, _VIEW_CHARACTERS // 2)

    def _visit(self, name: str) -> str:
        """Show a document from a page, or else its best passages for the question."""
        with self.context.span.calling("visit_page", {"url": name}):
            source = self.context.opener.open(self.context.span, name.strip())
        start = source.document.anchors.get(name.strip().rpartition("#")[2])
        best = best_passages(source, self.query, _FURTHER_PASSAGES) if start is None else []
        return self._show(best or [passage for passage in cut(source) if passage.end > (start or 0)])

    def _search(self, query: str) -> str:
        self.has_consulted = True
        return self._show([each for each in self._gather(query) if each not in self._passages][:_FURTHER_PASSAGES])

    def _show(self, passages: list[Passage]) -> str:
        if passages:
            return self.context.views.brief(within(dict.fromkeys(passages), _VIEW_CHARACTERS))
        return f"Error: {self._gather.failure}" if self._gather.failure else "Nothing new was found."

    def _leading_fields(self) -> dict[str, Schema]:
        return {"facts": facts_schema(self._passages, _MOST_FACTS)} if self._passages else {}
