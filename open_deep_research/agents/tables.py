"""A source's Markdown tables as data for a model's code."""

import re

from open_deep_research.core.evidence import GRID_CORNER, Passage, without_links
from open_deep_research.core.pipe_tables import RULE, cells_of

_TABLE = re.compile(r"(?:^\|.*\n?)+", re.MULTILINE)
_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,2}(?:,\d{3})+|[1-9]\d{0,17})(\.\d+)?")


def tables_in(markdown: str) -> list[list[list[str]]]:
    """Return each table as a list of rows of strings."""
    return [_rows(table) for table in _TABLE.findall(markdown)]


def records_around(passage: Passage) -> list[dict[str, object]]:
    """Return the whole of the first table that the passage shows part of, as one dict a row, with real numbers."""
    if "|" not in passage.text:
        return []
    tables = _TABLE.finditer(passage.source.text)
    table = next((each for each in tables if each.end() > passage.start), None)
    if table is None or table.start() >= passage.end:
        return []
    rows = _rows(table[0])
    if table[0].startswith(GRID_CORNER):
        # A sheet has letters for a header and a number before each row, and may have a title above its own header.
        rows = [row[1:] for row in rows[1:]]
        fullest = max((sum(map(bool, row)) for row in rows), default=0)
        rows = rows[next((n for n, row in enumerate(rows) if 2 * sum(map(bool, row)) > fullest), 0) :]
    if len(rows) < 2:
        return []
    names = [name if name and name not in rows[0][:n] else f"{name} {n + 1}".strip() for n, name in enumerate(rows[0])]
    return [dict.fromkeys(names) | dict(zip(names, map(_value, row), strict=False)) for row in rows[1:]]


def _rows(table: str) -> list[list[str]]:
    lines = (line for number, line in enumerate(table.splitlines()) if number != 1 or not RULE.fullmatch(line))
    return [cells_of(without_links(line)) for line in lines]


def _value(cell: str) -> object:
    if number := _NUMBER.fullmatch(cell):
        return (float if number[1] else int)(cell.replace(",", ""))
    return cell or None
