"""Researches one row: a call to read and one to audit, and more only for the cells that those leave open."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from open_deep_research.agents.context import Context
from open_deep_research.agents.investigation import investigate
from open_deep_research.core.effort import preset_for
from open_deep_research.core.errors import BudgetExceededError, ModelError, ResearchError, SearchError
from open_deep_research.core.evidence import Passage
from open_deep_research.core.table import Column
from open_deep_research.core.text import clip
from open_deep_research.research.strategies.table.columns import schema_of
from open_deep_research.research.strategies.table.passages import RowSearch, Shelf
from open_deep_research.research.writer.typed import fill_in
from open_deep_research.research.writer.typed_audit import Asked, audit
from open_deep_research.research.writer.typed_keyless import question_about, read_value, with_subject
from open_deep_research.research.writer.typed_values import Value
from open_deep_research.retrieval.ranking import in_turn

_COLUMNS_A_CALL = 8
_MOST_PASSAGES = 16
_MOST_SEARCHES, _PASSAGES_A_SEARCH = 4, 5
_STANDARD_STEPS = 8
_AFTER_A_SEARCH = (
    '\nThese passages are from your searches. Add "search" again to a value that is still missing, '
    "and a researcher will look for it. Leave that out only if no source is likely to have it."
)


@dataclass
class Row:
    name: str
    cells: dict[str, Value] = field(default_factory=dict)
    """By the names of the columns."""
    failure: ResearchError | None = None
    """What cut its research short."""


def unresearched(name: str, columns: Sequence[Column], error: ResearchError) -> Row:
    return Row(name, {column.name: Value(reason=_cut_short(error)) for column in columns}, error)


def research_row(context: Context, shelf: Shelf, topic: str, name: str, columns: Sequence[Column]) -> Row:
    """Return the row's audited cells. A limit or a failure leaves those unknown that it kept from being read."""
    columns = [column.model_copy(update={"question": with_subject(column.question, name)}) for column in columns]
    work = _Work(context, RowSearch(context, shelf, topic, name), topic, Row(name, {c.name: Value() for c in columns}))
    row, is_keyless = work.row, context.registry.is_embedded("writer")
    try:
        (work.read_with_no_key if is_keyless else work.read)(columns)
    except (ModelError, BudgetExceededError) as error:
        row.failure = error
    if not is_keyless:
        subject = f"{name}, in a table of {clip(topic, 200)}"
        asked = [Asked(f"{subject} › {_wanted(c)}", row.cells[c.name]) for c in columns]
        if (problem := audit(context, asked, work.passages)) and not row.failure:
            return replace(row, failure=ModelError(problem))
    unknown = [cell for cell in row.cells.values() if cell.value is None]
    failed_search: SearchError | BudgetExceededError | None = work.search.gather.failure if unknown else None
    if failure := row.failure or failed_search:
        row.failure = failure
        for cell in unknown:
            cell.reason = _cut_short(failure)
    return row


def _wanted(column: Column) -> str:
    return f"{column.name}: {column.question}" if column.question else column.name


def _cut_short(error: ResearchError) -> str:
    return f"The row's research was cut short: {clip(str(error), 200)}."


@dataclass
class _Work:
    context: Context
    search: RowSearch
    topic: str
    row: Row
    passages: list[Passage] = field(default_factory=list)
    """All that the writer was given."""

    def read_with_no_key(self, columns: Sequence[Column]) -> None:
        schema = schema_of(columns)
        for column in columns:
            question = question_about(self.row.name, column.name, column.question)
            node = schema.root["properties"][column.name]
            self.row.cells[column.name] = read_value(self.context, question, self.search.at_hand, schema, node)

    def read(self, columns: Sequence[Column]) -> None:
        context, cells = self.context, self.row.cells
        # A small model does best with one question and a few passages.
        size = 1 if context.model("writer").is_guided() else _COLUMNS_A_CALL
        for start in range(0, len(columns), size):
            some = columns[start : start + size]
            self._fill(some, in_turn([self.search.for_column(column) for column in some]))
        if sought := [column for column in columns if cells[column.name].search]:
            queries = list(dict.fromkeys(cells[column.name].search for column in sought))[:_MOST_SEARCHES]
            found = in_turn([self.search(query)[:_PASSAGES_A_SEARCH] for query in queries])
            if new := [passage for passage in found if passage not in self.passages]:
                self._fill(sought, new, hint=_AFTER_A_SEARCH if context.settings.effort == "standard" else "")
        if left := [column for column in columns if self._deserves_an_agent(cells[column.name])]:
            self._investigate(left)

    def _deserves_an_agent(self, cell: Value) -> bool:
        """At standard effort, only a cell that the writer thinks can be found, or that no search could be for."""
        effort = self.context.settings.effort
        if cell.value is not None or effort == "quick" or self.search.gather.failure:
            return False
        return effort != "standard" or bool(cell.search or self.context.tools)

    def _investigate(self, columns: Sequence[Column]) -> None:
        context, settings = self.context, self.context.settings
        if settings.effort == "standard" and not settings.max_steps:
            steps = min(_STANDARD_STEPS, preset_for(settings).researcher_steps)
            context = replace(context, settings=settings.changed(max_steps=steps))
        wanted = "".join(f"\n- {_wanted(column)}" for column in columns)
        task = f"Find out about {self.row.name}, for a table of {self.topic}:{wanted}"
        [found] = investigate(context, [task])
        if found.outcome.failed:
            raise ModelError(str(found.outcome.stop))
        if cited := context.evidence.cited_in(found.outcome.report):
            self._fill(columns, cited, [found.outcome.report])

    def _fill(
        self, columns: Sequence[Column], passages: list[Passage], notes: Sequence[str] = (), hint: str = ""
    ) -> None:
        passages = passages[:_MOST_PASSAGES]
        self.passages += [passage for passage in passages if passage not in self.passages]
        request = f"Table: {self.topic}\nFill in the row for: {self.row.name}{hint}"
        may_search = self.context.can_search and not notes
        tree = fill_in(self.context, request, schema_of(columns), passages, notes, may_search=may_search)
        assert isinstance(tree, dict)
        self.row.cells |= {name: cell for name, cell in tree.items() if isinstance(cell, Value)}
