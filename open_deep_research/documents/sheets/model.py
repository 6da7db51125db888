"""Define the sparse sheet that every format's reader fills. Rows and columns are counted from 1."""

import re
from functools import cache
from typing import NamedTuple

from open_deep_research.core.errors import DocumentError

MAX_CELLS = 50_000_000
LAST_COLUMN = 16_384

Cell = tuple[int, int]
"""Row and column."""
_ADDRESS = re.compile(r"\$?([A-Za-z]{1,3})\$?(\d+)")


class Area(NamedTuple):
    top: int
    left: int
    bottom: int
    right: int

    @classmethod
    def parse(cls, reference: str) -> "Area":
        first, _, last = reference.partition(":")
        return cls(*cell_at(first), *cell_at(last or first))

    def __str__(self) -> str:
        first, last = f"{letters(self.left)}{self.top}", f"{letters(self.right)}{self.bottom}"
        return first if first == last else f"{first}:{last}"


class CellFormat(NamedTuple):
    """The formatting that can carry meaning. Colours are described, as in "green #00FF00"."""

    fill: str = ""
    text_colour: str = ""
    struck: bool = False


PLAIN = CellFormat()


class Formula(NamedTuple):
    """`text` as it reads in the cell `origin`. Cells that share a formula share this object."""

    text: str
    origin: Cell


class Sheet:
    def __init__(self, name: str, hidden: bool = False) -> None:
        self.name = name
        self.hidden = hidden
        # These three are keyed by row, then by column.
        self.values: dict[int, dict[int, str]] = {}
        self.shown: dict[int, dict[int, str]] = {}
        self.formats: dict[int, dict[int, CellFormat]] = {}
        self.formulas: dict[Cell, Formula] = {}
        self.blank_results: set[Cell] = set()
        """Formulas whose saved result is the empty text."""
        self.remarks: dict[Cell, list[str]] = {}
        self.merges: list[Area] = []
        self.hidden_rows: list[tuple[int, int]] = []
        self.hidden_columns: list[tuple[int, int]] = []
        self.facts: list[str] = []
        """Sentences about the whole sheet."""
        self.objects: list[str] = []
        """The text of each embedded object."""

    def remark(self, cell: Cell, kind: str, text: str) -> None:
        if text := text.strip():
            self.remarks.setdefault(cell, []).append(f"{kind}: {text}")

    def margin(self, kind: str, text: str) -> None:
        """Keep the text of a printed page's "Header" or "Footer"."""
        if text and f"{kind}: {text}" not in self.facts:
            self.facts.append(f"{kind}: {text}")

    def put(self, cell: Cell, value: str, shown: str = "", formatting: CellFormat = PLAIN) -> None:
        row, column = cell
        if value:
            self.values.setdefault(row, {})[column] = value
        if shown:
            self.shown.setdefault(row, {})[column] = shown
        if (formatting := formatting if value else CellFormat(formatting.fill)) != PLAIN:
            self.formats.setdefault(row, {})[column] = formatting

    def has_result(self, cell: Cell) -> bool:
        return cell[1] in self.values.get(cell[0], ()) or cell in self.blank_results

    def link(self, cell: Cell, target: str) -> None:
        if target.removeprefix("mailto:") != self.values.get(cell[0], {}).get(cell[1]):
            self.remark(cell, "link", target)

    def comment(self, cell: Cell, author: str, text: str, kind: str = "comment") -> None:
        # Excel starts a note with its author's name.
        self.remark(cell, f"{kind} by {author}" if author else kind, text.removeprefix(f"{author}:"))


class Workbook(NamedTuple):
    sheets: list[Sheet]
    notes: list[str]


def check_size(cells: int) -> None:
    if cells > MAX_CELLS:
        raise DocumentError(f"it is too large (the limit is {MAX_CELLS:,} cells in a sheet)")


def letters(column: int) -> str:
    return letters((column - 1) // 26) + chr(65 + (column - 1) % 26) if column > 0 else ""


@cache
def column_number(name: str) -> int:
    if not (name.isascii() and name.isalpha() and len(name) <= 3):
        raise ValueError(f"{name[:20]!r} is not a column")
    return sum((ord(letter) - 64) * 26**place for place, letter in enumerate(reversed(name.upper())))


def cell_at(address: str) -> Cell:
    if not (match := _ADDRESS.fullmatch(address)):
        raise ValueError(f"{address[:20]!r} is not a cell")
    return int(match[2]), column_number(match[1])
