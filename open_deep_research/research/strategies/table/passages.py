"""Finds the passages for a row's cells with no model: one search for the row, then a ranking for each column."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from open_deep_research.agents.context import Context
from open_deep_research.agents.gatherer import Gatherer
from open_deep_research.core.evidence import Passage, Source
from open_deep_research.core.table import Column
from open_deep_research.core.text import clip
from open_deep_research.retrieval.index import PassageIndex
from open_deep_research.retrieval.passages import cut
from open_deep_research.retrieval.ranking import in_turn
from open_deep_research.retrieval.terms import plain_words

_INDEXES_KEPT = 32
_SOURCES_A_ROW, _SOURCES_OF_ITS_OWN = 3, 2
_PASSAGES_A_COLUMN = 4


class Shelf:
    """What all the rows share: the attachments, which are opened once, and the indexes of the sources in use."""

    def __init__(self, context: Context, topic: str) -> None:
        self.given = Gatherer(context, topic).given
        self.index_of = lru_cache(_INDEXES_KEPT)(PassageIndex.of)
        self.opening_of = lru_cache(_INDEXES_KEPT)(lambda source: cut(source)[:1])


class RowSearch:
    """Searches for one row. What it reads does not depend on the other rows, so a prompt cannot grow with the table."""

    def __init__(self, context: Context, shelf: Shelf, topic: str, name: str) -> None:
        self._context, self._shelf, self._name = context, shelf, name
        self.gather = Gatherer(replace(context, attachments=(), background=""), name)
        found = self.gather(f"{name} {clip(topic, 100)}")
        # The topic's words can bury a rare name.
        if not self._is_dear or not any(self._names_it(passage.in_context) for passage in found):
            found = in_turn([self.gather(name), found])
        sources = list(dict.fromkeys([*self.gather.given, *(passage.source for passage in found)]))
        # The title in which the name comes first is likeliest to be of the thing itself.
        titled = sorted((each for each in sources if self._names_it(each.title)), key=self._place_in_title)
        self._own = list(dict.fromkeys([*self.gather.given, *titled]))[:_SOURCES_OF_ITS_OWN]
        others = [source for source in sources if source not in self._own]
        self._sources = [*self._own, *shelf.given, *others[: _SOURCES_A_ROW - len(self._own)]]

    @property
    def _is_dear(self) -> bool:
        return self._context.settings.uses_web

    def __call__(self, query: str) -> list[Passage]:
        """Search anew, and also in the row's own sources."""
        return in_turn([self.gather(query), self._ranked(query)])

    def at_hand(self, query: str) -> list[Passage]:
        """Search wherever that costs nothing."""
        return self._ranked(query) if self._is_dear else self(query)

    def for_column(self, column: Column) -> list[Passage]:
        """Return the best passages for a cell, with the opening of the row's own page, where key facts often stand."""
        query = f"{self._name} {column.name} {column.question}"
        rankings = [self._ranked(query, with_opening=True), [] if self._is_dear else self.gather(query)[:2]]
        return in_turn(rankings)[: _PASSAGES_A_COLUMN + bool(self._own)]

    def _ranked(self, query: str, *, with_opening: bool = False) -> list[Passage]:
        def rank() -> list[tuple[str, int, int]]:
            rankings = [self._shelf.index_of(source).search(query, _PASSAGES_A_COLUMN) for source in self._sources]
            own, others = rankings[: len(self._own)], rankings[len(self._own) :]
            naming = [[each for each in best if self._names_it(each.in_context)] for best in others]
            # Sources may spell the name otherwise, and then the ranking alone must do.
            others = naming if own or any(naming) else others
            lead = [*self._shelf.opening_of(self._own[0]), *own[0][:1]] if with_opening and own else []
            found = dict.fromkeys([*lead, *in_turn([*own, *others])])
            return [(each.source.id, each.start, each.end) for each in found]

        ranked: Sequence[tuple[str, int, int]] = self._context.span.observe("row rank", query, rank)
        return [Passage(self._context.evidence.source(source), start, end) for source, start, end in ranked]

    def _names_it(self, text: str) -> bool:
        return plain_words(self._name) in plain_words(text)

    def _place_in_title(self, source: Source) -> tuple[int, bool]:
        before, _, after = source.title.casefold().partition(self._name.casefold())
        return len(before), bool(after) and not after[0].isspace()
