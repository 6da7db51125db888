"""From a topic and its columns to a table: find the rows, settle the columns, research the rows side by side."""

import math
import time
from collections.abc import Sequence
from functools import partial
from typing import Any

from open_deep_research.agents.context import Context
from open_deep_research.core.budget import Budget, Price
from open_deep_research.core.errors import BudgetExceededError, ModelError, SearchError
from open_deep_research.core.events import ROW, RowEnded, TableStarted
from open_deep_research.core.result import Estimate, FieldEvidence, Result, Table, Usage
from open_deep_research.core.table import NAME, Column, pointer
from open_deep_research.core.text import clip, count
from open_deep_research.exports.markdown import plain
from open_deep_research.research.strategies.table.columns import planned, settled
from open_deep_research.research.strategies.table.discovery import Found, find_rows
from open_deep_research.research.strategies.table.passages import Shelf
from open_deep_research.research.strategies.table.row import Row, research_row, unresearched
from open_deep_research.research.strategies.table.shares import Shares
from open_deep_research.research.writer.typed_forms import as_words
from open_deep_research.research.writer.typed_values import Citations, Value

_SHARE_FOR_FINDING_ROWS = 0.3


def research_table(context: Context, topic: str) -> Result:
    settings, budget = context.settings, context.span.budget
    found = Found()
    if not settings.rows:
        finding = context.child("finder", topic, budget.share(_SHARE_FOR_FINDING_ROWS))
        with finding.span:
            found = find_rows(finding, topic)
    names = list(settings.rows or (each.value for each in found.names))
    planning = context.child("planner", topic)
    with planning.span:
        columns = planned(planning, topic, names) if names else settings.columns
        shelf = Shelf(planning, topic)
    table = Table(
        title=topic,
        columns=[column.model_copy(update={"kind": column.kind or "text"}) for column in columns],
        completeness=found.completeness,
    )
    before, chosen = budget.usage, names[: settings.pilot or None]
    context.span.emit(TableStarted(table=table, rows=chosen))
    work = _Rows(context, shelf, topic, columns, chosen, found.names)
    rows = work.research()
    final = [settled(column, [row.cells[column.name] for row in rows]) for column in columns]
    if final != table.columns:
        table = table.model_copy(update={"columns": final})
        context.span.emit(TableStarted(table=table, rows=chosen))
        for index, row in enumerate(rows):
            context.span.emit(_row_ended(index, row))
    if len(chosen) < len(names):
        table.estimate = work.estimate(before, len(names))
    return _result(context, table, rows)


class _Rows:
    def __init__(
        self,
        context: Context,
        shelf: Shelf,
        topic: str,
        columns: Sequence[Column],
        names: Sequence[str],
        found: Sequence[Value],
    ) -> None:
        self._context, self._shelf, self._topic = context, shelf, topic
        self._columns, self._names, self._found = columns, names, found
        self._at_once = context.settings.researchers
        price = context.model("writer").info.price if context.registry.live else None
        self._shares = Shares(context.span.budget, len(names), self._at_once, price or Price())
        self._whole: list[Usage] = []
        """What each row that was not cut short has spent."""

    def research(self) -> list[Row]:
        jobs = [partial(self._row, self._context.child(ROW, name), at) for at, name in enumerate(self._names)]
        return self._context.span.budget.in_parallel(jobs, self._at_once)

    def estimate(self, before: Usage, rows: int) -> Estimate:
        """Scale the mean of the pilot's rows. `before` was spent once, on finding the rows and settling the columns."""
        spent, done = sum(self._whole, Usage()), max(len(self._whole), 1)
        seconds = self._context.span.observe("pace", len(self._names), lambda: spent.seconds / done)
        counts = {name: round(amount * rows / done) for name, amount in spent if isinstance(amount, int)}
        cost = None if spent.cost_usd is None else spent.cost_usd * rows / done
        whole = Usage(**counts, cost_usd=cost, seconds=round(seconds * math.ceil(rows / self._at_once), 1))
        return Estimate(rows_done=len(self._names), rows=rows, usage=before + whole)

    def _row(self, context: Context, index: int) -> Row:
        span, name, started = context.span, self._names[index], time.monotonic()
        span.budget = Budget(self._shares.next(), self._context.span.budget)
        with span:
            try:
                span.observe("budget", None, partial(self._check, span.budget))
                row = research_row(context, self._shelf, self._topic, name, self._columns)
            except (ModelError, SearchError, BudgetExceededError) as error:
                row = unresearched(name, self._columns, error)
            if self._found:
                row.cells = {NAME: self._found[index]} | row.cells
            self._shares.finish(row.failure)
            if not row.failure:
                self._whole.append(span.budget.usage.model_copy(update={"seconds": time.monotonic() - started}))
            span.emit(_row_ended(index, row))
        return row

    def _check(self, budget: Budget) -> None:
        """Start no row that cannot end: its searches would be wasted."""
        self._shares.check()
        budget.check()
        if limit := budget.affords(0, Price()):
            raise BudgetExceededError.reached(limit)


def _data_of(row: Row) -> dict[str, Any]:
    return {NAME: row.name} | {name: cell.value for name, cell in row.cells.items()}


def _row_ended(index: int, row: Row) -> RowEnded:
    citations = Citations()
    fields = {name: citations.evidence_of(cell) for name, cell in row.cells.items()}
    return RowEnded(index=index, data=_data_of(row), fields=fields, citations=citations.all)


def _result(context: Context, table: Table, rows: Sequence[Row]) -> Result:
    citations = Citations()
    fields = {
        pointer(index, name): citations.evidence_of(cell)
        for index, row in enumerate(rows)
        for name, cell in row.cells.items()
    }
    cells = [fields[pointer(index, column.name)] for index in range(len(rows)) for column in table.columns]
    known, doubtful = sum(each.status != "unknown" for each in cells), sum(each.is_doubtful for each in cells)
    if failures := [row.failure for row in rows if row.failure]:
        for failure in failures:
            context.span.note_early_stop(failure)
        context.span.warn(
            f"The research was cut short for {count(len(failures), 'row')} of {len(rows):,}: "
            f"{clip(str(failures[0]), 200)}. `odr runs resume` goes on with those, once any limit is raised."
        )
    summary = f"{known:,} of {count(len(cells), 'cell')} have a value" + (
        f", and {doubtful:,} of those are doubtful (⚠)." if doubtful else "."
    )
    data = [_data_of(row) for row in rows]
    sentences = [summary if rows else "", plain(table.completeness), _pilot_note(table.estimate)]
    is_answered = bool(known or citations.all)
    return Result(
        status="unanswered" if not is_answered else "partial" if failures or table.estimate else "answered",
        answer=_as_markdown(table, data, fields) if is_answered else "",
        explanation=" ".join(filter(None, sentences)),
        citations=citations.all,
        data=data,
        fields=fields,
        table=table,
    )


def _pilot_note(estimate: Estimate | None) -> str:
    if not estimate:
        return ""
    usage = estimate.usage
    parts = [count(usage.model_calls, "model call"), count(usage.tokens, "token")]
    parts += [f"${usage.cost_usd:.{2 if usage.cost_usd >= 1 else 4}f}"] if usage.cost_usd else []
    return (
        f"This is a pilot of {count(estimate.rows_done, 'row')}. "
        f"All {estimate.rows:,} would take about {', '.join(parts)} and {usage.seconds:,.0f} s."
    )


def _as_markdown(table: Table, data: Sequence[dict[str, Any]], fields: dict[str, FieldEvidence]) -> str:
    def cell(value: Any, evidence: FieldEvidence | None) -> str:
        markers = "".join(f"[{number}]" for number in evidence.citations) if evidence else ""
        doubt = "⚠" if evidence and evidence.is_doubtful else ""
        return "—" if value is None else " ".join(filter(None, [plain(as_words(value)), markers, doubt]))

    headings = [
        plain(f"{each.name} ({each.unit})" if each.unit and f"{each.unit})" not in each.name else each.name)
        for each in table.columns
    ]
    lines = [["Name", *headings], ["---"] * (len(headings) + 1)]
    lines += [[cell(value, fields.get(pointer(at, key))) for key, value in row.items()] for at, row in enumerate(data)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
