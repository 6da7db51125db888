"""A result as rows of cells, each with its evidence. Every format lays out a table or a typed answer from this."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from open_deep_research.core.result import Claim, FieldEvidence, Result, Table
from open_deep_research.core.table import NAME, pointer
from open_deep_research.exports.document import lines_of, one_line
from open_deep_research.exports.parse import parse

Scalar = str | int | float | bool | None
_DAY = re.compile(r"\d{4}-\d\d-\d\d")


@dataclass(frozen=True)
class Cell:
    value: Scalar
    label: str = ""
    """Says which cell it is, away from its grid: "Skerry · Built"."""
    evidence: FieldEvidence | None = None
    is_date: bool = False

    @property
    def words(self) -> str:
        if isinstance(self.value, bool):
            return "yes" if self.value else "no"
        return "" if self.value is None else one_line(str(self.value))

    @property
    def is_number(self) -> bool:
        return isinstance(self.value, int | float) and not isinstance(self.value, bool)

    @property
    def citations(self) -> list[int]:
        return self.evidence.citations if self.evidence else []

    @property
    def is_doubtful(self) -> bool:
        return bool(self.evidence and self.evidence.is_doubtful)

    @property
    def verdict(self) -> str:
        """The status, and the reason unless the value is supported."""
        if not self.evidence:
            return ""
        status, reason = self.evidence.status, one_line(self.evidence.reason)
        return f"{status}: {reason}" if reason and status != "supported" else status


@dataclass(frozen=True)
class Grid:
    headings: list[str]
    rows: list[list[Cell]]

    @property
    def cells(self) -> Iterator[Cell]:
        return (cell for row in self.rows for cell in row)

    def column(self, index: int) -> list[Cell]:
        return [row[index] for row in self.rows]

    def holds_figures(self, index: int) -> bool:
        known = [cell for cell in self.column(index) if cell.value is not None]
        return bool(known) and all(cell.is_number or cell.is_date for cell in known)


def has_data(result: Result) -> bool:
    return bool(result.table or result.fields) or result.data is not None


def grid_of(result: Result) -> Grid:
    """Lay out a table as it is, a list of records as a table, and anything else as fields and their values."""
    if result.table:
        return _table(result, result.table)
    if not has_data(result):
        return _prose(result)
    # What was found is in `answer` even when it does not meet the schema.
    data = json.loads(result.answer) if result.data is None and result.answer else result.data
    values = dict(_leaves(data, ""))
    # An unknown value that may not be null is in `fields` alone.
    values |= {place: None for place in result.fields if place not in values}
    if result.fields and "" not in result.fields:
        values.pop("", None)

    def cell(place: str) -> Cell:
        value = values.get(place)
        is_date = isinstance(value, str) and bool(_DAY.fullmatch(value))
        evidence = result.fields.get(place)
        return Cell(value, _with_unit(_path(place, data), evidence.unit if evidence else ""), evidence, is_date)

    if isinstance(data, list) and data and all(isinstance(each, dict) for each in data):
        keys = list(dict.fromkeys("/" + place[1:].partition("/")[2] for place in values))
        if all(key.count("/") == 1 for key in keys):
            rows = [[cell(pointer(index) + key) for key in keys] for index in range(len(data))]
            units = {"/" + place[1:].partition("/")[2]: each.unit for place, each in result.fields.items() if each.unit}
            return Grid([_with_unit(_path(key, None), units.get(key, "")) for key in keys], rows)
    return Grid(["Field", "Value"], [[Cell(each.label), each] for each in map(cell, values)])


def claims_on(result: Result, number: int) -> list[Claim]:
    """Return the values that rest on a citation, each as a claim with its verdict."""
    return [
        Claim(text=f"{cell.label}: {cell.words}", **cell.evidence.model_dump())
        for cell in (grid_of(result).cells if result.fields else ())
        if cell.evidence and cell.evidence.status != "unknown" and number in cell.citations
    ]


def _table(result: Result, table: Table) -> Grid:
    headings = {NAME: "Name"} | {each.name: _with_unit(each.name, each.unit) for each in table.columns}
    dates = {each.name for each in table.columns if each.kind == "date"}
    rows = [
        [
            Cell(row.get(key), f"{one_line(row[NAME])} · {heading}", result.fields.get(pointer(at, key)), key in dates)
            for key, heading in headings.items()
        ]
        for at, row in enumerate(result.data or [])
    ]
    return Grid(list(headings.values()), rows)


def _with_unit(name: str, unit: str) -> str:
    return one_line(f"{name} ({unit})" if unit and f"{unit})" not in name else name)


def _prose(result: Result) -> Grid:
    """A result with no data still gives a sheet, so that a wrong suffix never wastes a run."""
    text = "\n".join(lines_of(parse(result.report.body if result.report else result.explanation)))
    cited = FieldEvidence(status="unchecked", citations=list(range(1, len(result.citations) + 1)))
    cells = [Cell(result.question, "Question")]
    if result.report:
        cells.append(Cell(text, "Report"))
    else:
        cells += [Cell(result.answer or None, "Answer", None if result.claims else cited), Cell(text, "Explanation")]
    for number, claim in enumerate(result.claims, 1):
        evidence = FieldEvidence(status=claim.status, reason=claim.reason, citations=claim.citations)
        cells.append(Cell(claim.text, f"Claim {number}", evidence))
    return Grid(["Field", "Value"], [[Cell(cell.label), cell] for cell in cells])


def _leaves(data: Any, place: str) -> Iterator[tuple[str, Scalar]]:
    if not isinstance(data, dict | list):
        yield place, data
    elif not data and isinstance(data, list):
        yield place, None
    else:
        for key, member in data.items() if isinstance(data, dict) else enumerate(data):
            yield from _leaves(member, place + pointer(key))


def _path(place: str, data: Any) -> str:
    """Return a JSON pointer for people, who count from 1: "/spans/0/length" is "spans › 1 › length"."""
    words = []
    for step in (each.replace("~1", "/").replace("~0", "~") for each in place.split("/")[1:]):
        if isinstance(data, list) and step.isdecimal() and int(step) < len(data):
            data, step = data[int(step)], str(int(step) + 1)
        else:
            data = data.get(step) if isinstance(data, dict) else None
        words.append(step)
    return one_line(" › ".join(words)) or "Answer"
