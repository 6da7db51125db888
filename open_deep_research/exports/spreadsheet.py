"""What the two spreadsheet formats share, and CSV."""

import csv
import io
import re

from open_deep_research.core.result import Result
from open_deep_research.exports.document import one_line, writable
from open_deep_research.exports.folders import without_folders
from open_deep_research.exports.grid import Cell, grid_of

_LONGEST_CELL = 32_767
# Where the list separator is a semicolon, a spreadsheet starts a new cell after one, even within quotes.
_FORMULA_START = re.compile(r"^(?=\s*[-+=@＝＋－＠])|(?<=;)(?=\"?[-+=@])")


def fitted(text: str, most: int = _LONGEST_CELL) -> str:
    """Return text that a cell can hold. Spreadsheets count its length in UTF-16 units."""
    text = writable(text)
    units = text.encode("utf-16-le")
    return text if len(units) <= 2 * most else units[: 2 * most - 2].decode("utf-16-le", "ignore") + "…"


def as_csv(result: Result) -> bytes:
    """Write the values first, then each researched column's statuses and sources."""
    result = without_folders(result)
    grid = grid_of(result)
    checked = [index for index in range(len(grid.headings)) if any(cell.evidence for cell in grid.column(index))]

    def sources(cell: Cell) -> str:
        return " ".join(dict.fromkeys(result.citations[number - 1].url for number in cell.citations))

    file = io.StringIO()
    writer = csv.writer(file)
    extra = [f"{grid.headings[index]}: {part}" for index in checked for part in ("status", "source")]
    writer.writerow(map(_text, [*grid.headings, *extra]))
    for row in grid.rows:
        evidence = [text for index in checked for text in (row[index].verdict, sources(row[index]))]
        writer.writerow([*map(_value, row), *map(_text, evidence)])
    # Without the byte order mark, Excel reads the file in the system's code page.
    return file.getvalue().encode("utf-8-sig")


def _value(cell: Cell) -> str:
    if isinstance(cell.value, bool):
        return str(cell.value).upper()
    return cell.words if cell.is_number else _text(cell.words)


def _text(text: str) -> str:
    return fitted(_FORMULA_START.sub("'", one_line(text)))
