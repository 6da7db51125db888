"""An Excel workbook: the values, the evidence for each, the sources, and what the run was."""

import io
import math
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from decimal import Decimal
from functools import cache
from typing import Any

from openpyxl import Workbook
from openpyxl.comments import Comment
from openpyxl.styles import Alignment, Border, Font, NamedStyle, PatternFill, Side
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.hyperlink import Hyperlink

from open_deep_research.core.result import Citation, Result
from open_deep_research.exports.compose import quote_of, works
from open_deep_research.exports.document import ACCENT, ALERT, ALERT_TINT, INK, LINE, lines_of, one_line
from open_deep_research.exports.folders import without_folders
from open_deep_research.exports.grid import Cell, Grid, grid_of
from open_deep_research.exports.parse import parse, web_link
from open_deep_research.exports.spreadsheet import fitted

# Excel calls a file damaged if it has a longer link, or more than 65,530 on a sheet. Many notes make it slow.
_LONGEST_LINK, _MOST_LINKS, _MOST_NOTES = 2000, 65_000, 10_000
_EXACT_DIGITS = 15
_FIRST_DAY = date(1900, 3, 1)
"""Excel has no dates before 1900, and spreadsheets disagree about that year's first two months."""
_NOTE_QUOTE, _NOTE_CITATIONS, _NOTE_LINE = 500, 3, 60
_WIDEST, _TALLEST_LINES, _LINE_POINTS = 60, 10, 15
_ESCAPE = re.compile(r"_(?=x[0-9A-Fa-f]{4}_)")
_STYLES: dict[str, tuple[dict[str, Any], str]] = {
    "Column heading": ({"bold": True, "color": "FFFFFF"}, INK),
    "Row heading": ({"bold": True}, ""),
    "Value": ({}, ""),
    "Doubtful": ({"italic": True, "color": ALERT}, ALERT_TINT),
    "Unknown": ({}, "E9ECF0"),
    "Address": ({"underline": "single", "color": ACCENT}, ""),
}


def as_workbook(result: Result) -> bytes:
    result = without_folders(result)
    grid, book = grid_of(result), Workbook()
    book.remove(book.active)
    book.properties.title, book.properties.creator = fitted(one_line(result.question), 255), "Open Deep Research"
    for name, (font, fill) in _STYLES.items():
        style = NamedStyle(name, Font(**{"name": "Calibri", "size": 11, "color": INK} | font))
        style.border = Border(bottom=Side("thin", LINE))
        style.fill = PatternFill("solid", fill) if fill else PatternFill()
        book.add_named_style(style)
    values = _Sheet(book, "Table" if result.table else "Answer", grid.headings)
    # Parsed once, for the notes and for the evidence.
    quoted = [each.model_copy(update={"quote": quote_of(each)}) for each in result.citations]
    _write_values(values, grid, quoted, _write_evidence(book, grid, quoted))
    _write_sources(book, result.citations)
    _write_about(book, result)
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


class _Sheet:
    """A sheet with a row of headings. All that is written to the workbook goes through `put`."""

    def __init__(self, book: Workbook, title: str, headings: Sequence[str]) -> None:
        self.sheet = book.create_sheet(title)
        self._links = 0
        self._lengths: dict[tuple[int, int], list[int]] = {}
        for column, heading in enumerate(headings, 1):
            self.put(1, column, heading, "Column heading")

    def put(self, row: int, column: int, value: Any, style: str = "Value", side: str = "left") -> Any:
        cell = self.sheet.cell(row, column)
        cell.style, cell.alignment = style, _alignment(side, 1 if side == "left" else 0)
        if isinstance(value, str):
            cell.value = fitted(_ESCAPE.sub("_x005F_", fitted(value)))
            # The type keeps it from being a formula or an error now, and the prefix when someone edits the cell.
            cell.data_type, cell.quotePrefix = "s", value.lstrip().startswith(("=", "+", "-", "@"))
        else:
            cell.value = value
        self._lengths[row, column] = _line_lengths("" if value is None else str(value)[:2000])
        return cell

    def put_cell(self, row: int, column: int, cell: Cell, style: str, side: str, number_format: str) -> Any:
        value, own_format = _stored(cell)
        marked = "Doubtful" if cell.is_doubtful else "Unknown" if cell.evidence and cell.value is None else style
        written = self.put(row, column, value, marked, side)
        written.number_format = own_format or number_format
        return written

    def put_address(self, row: int, column: int, address: str) -> None:
        link = _link(address)
        self.link(self.put(row, column, address, "Address" if link else "Value"), link)

    def link(self, cell: Any, address: str, location: str = "") -> None:
        if (address or location) and self._links < _MOST_LINKS:
            self._links += 1
            cell.hyperlink = address or Hyperlink(cell.coordinate, location=location)

    def finish(self, *, is_list: bool = True) -> None:
        """Fit the columns to their text, and keep the headings in view and on every printed page."""
        sheet, widths = self.sheet, dict[int, int]()
        for (row, column), lengths in self._lengths.items():
            # A heading shares its cell with the filter's button.
            widths[column] = min(max(widths.get(column, 9), max(lengths) + (5 if row == 1 else 3)), _WIDEST)
        for column, width in widths.items():
            sheet.column_dimensions[get_column_letter(column)].width = width
        lines: dict[int, int] = {}
        for (row, column), lengths in self._lengths.items():
            needed = sum(max(1, math.ceil(length / (widths[column] - 3))) for length in lengths)
            lines[row] = max(lines.get(row, 1), needed)
        for row, needed in lines.items():
            sheet.row_dimensions[row].height = min(needed, _TALLEST_LINES) * _LINE_POINTS + 6
        sheet.sheet_view.showGridLines = False
        sheet.freeze_panes = "B2" if widths.get(1, 0) < _WIDEST else "A2"
        if is_list:
            sheet.auto_filter.ref = sheet.dimensions
        sheet.print_title_rows = "1:1"
        sheet.sheet_properties.pageSetUpPr.fitToPage = True
        sheet.page_setup.orientation, sheet.page_setup.fitToHeight = "landscape", 0


def _write_values(sheet: _Sheet, grid: Grid, citations: list[Citation], evidence_rows: dict[int, int]) -> None:
    columns = range(len(grid.headings))
    sides = ["right" if grid.holds_figures(index) else "left" for index in columns]
    formats = [_number_format(grid.column(index)) if sides[index] == "right" else "General" for index in columns]
    for index in columns:
        # The filter's button is on the right, and would hide the end of the heading.
        sheet.sheet.cell(1, index + 1).alignment = _alignment(sides[index], 2 if sides[index] == "right" else 1)
    notes = 0
    for row, cells in enumerate(grid.rows, 2):
        for index, cell in enumerate(cells):
            style = "Value" if index else "Row heading"
            written = sheet.put_cell(row, index + 1, cell, style, sides[index], formats[index])
            cited = [citations[number - 1] for number in cell.citations]
            # A link would give an empty cell its address as a value.
            if cited and cell.value is not None:
                sheet.link(written, _link(cited[0].url), f"Evidence!A{evidence_rows[id(cell)]}")
            if cell.evidence and notes < _MOST_NOTES:
                written.comment, notes = _note(cell, cited), notes + 1
    sheet.finish()


def _write_evidence(book: Workbook, grid: Grid, citations: list[Citation]) -> dict[int, int]:
    """Write a row for each quote of each cell. Return each cell's first row, by the cell's `id`."""
    headings = ["Cell", "Value", "Status", "Reason", "Quote", "Citation", "Source", "Place", "Address"]
    sheet, row, first_rows = _Sheet(book, "Evidence", headings), 1, {}
    for cell in grid.cells:
        if not cell.evidence:
            continue
        first_rows[id(cell)] = row + 1
        for number in cell.citations or [0]:
            row += 1
            sheet.put(row, 1, cell.label, "Row heading")
            sheet.put_cell(row, 2, cell, "Value", "left", "General")
            sheet.put(row, 3, cell.evidence.status, "Doubtful" if cell.is_doubtful else "Value")
            sheet.put(row, 4, cell.evidence.reason)
            cited = citations[number - 1] if number else None
            details = [cited.quote, number, cited.title, cited.locator] if cited else [None] * 4
            for column, detail in enumerate(details, 5):
                sheet.put(row, column, detail)
            sheet.put_address(row, 9, cited.url if cited else "")
    sheet.finish()
    return first_rows


def _write_sources(book: Workbook, citations: list[Citation]) -> None:
    sheet = _Sheet(book, "Sources", ["Title", "Address", "Author", "Date", "Accessed", "Archived", "Citations"])
    for row, work in enumerate(works(citations), 2):
        sheet.put(row, 1, work.title or work.address, "Row heading")
        sheet.put_address(row, 2, work.address)
        sheet.put(row, 3, work.author)
        for column, day in enumerate((work.date, work.accessed, work.archived), 4):
            sheet.put_cell(row, column, Cell(day or None, is_date=True), "Value", "left", "General")
        sheet.put(row, 7, ", ".join(map(str, work.locators)))
    sheet.finish()


def _write_about(book: Workbook, result: Result) -> None:
    lines = [("Topic" if result.table else "Question", result.question, "Value")]
    if result.table:
        lines.append(("Summary", "\n".join(lines_of(parse(result.explanation))), "Value"))
        lines += [(f"Column: {each.name}", each.question, "Value") for each in result.table.columns]
    lines += [("Error", result.error or "", "Doubtful"), *(("Warning", each, "Doubtful") for each in result.warnings)]
    lines += [
        ("Evidence", "Point at a value for its quote, and click it for its source. Evidence lists them all.", "Value"),
        ("Doubtful", "The audit did not confirm a value that looks like this. Its note says why.", "Doubtful"),
        ("Unknown", "An empty cell that looks like this has no known value. Its note says why.", "Unknown"),
        ("Run", result.run_id, "Value"),
    ]
    sheet = _Sheet(book, "About", ["About", "This workbook"])
    for row, (name, text, style) in enumerate((line for line in lines if line[1]), 2):
        sheet.put(row, 1, name, "Row heading")
        sheet.put(row, 2, text, style)
    sheet.finish(is_list=False)


def _note(cell: Cell, cited: list[Citation]) -> Comment:
    parts = [fitted(cell.verdict[:1].upper() + cell.verdict[1:], _NOTE_QUOTE)]
    for citation in cited[:_NOTE_CITATIONS]:
        source = fitted(one_line(" · ".join(filter(None, [citation.title, citation.locator]))), 200)
        quote = fitted(citation.quote, _NOTE_QUOTE)
        parts.append(f"“{quote}”\n{source}\n{fitted(citation.url, _LONGEST_LINK)}")
    text = "\n\n".join(parts)
    lines = sum(length // _NOTE_LINE + 1 for length in _line_lengths(text))
    return Comment(_ESCAPE.sub("_x005F_", text), "Open Deep Research", height=min(18 * lines + 20, 600), width=440)


def _stored(cell: Cell) -> tuple[Any, str]:
    """Return what to store, and its number format if it needs its own. What Excel would change stays text."""
    value = cell.value
    if cell.is_date and isinstance(value, str):
        if re.fullmatch("[0-9]{4}", value):
            return int(value), "0"
        with suppress(ValueError):
            is_month = len(value) == len("YYYY-MM")
            if (day := date.fromisoformat(f"{value}-01" if is_month else value)) >= _FIRST_DAY:
                return day, "yyyy-mm" if is_month else "yyyy-mm-dd"
    if isinstance(value, bool):
        # LibreOffice would show 1 and 0.
        return value, '"TRUE";;"FALSE"'
    if isinstance(value, int) and abs(value) >= 10**_EXACT_DIGITS:
        value = str(value)
    return value, "" if cell.is_number else "General"


def _number_format(cells: list[Cell]) -> str:
    """Group the digits of large numbers, but not of what may be years. No digit is hidden."""
    numbers = [Decimal(cell.words) for cell in cells if cell.is_number]
    if not numbers or not 10_000 <= max(map(abs, numbers)) < 10**_EXACT_DIGITS:
        return "General"
    decimals = max(-min(int(number.normalize().as_tuple().exponent), 0) for number in numbers)
    return "General" if decimals > 6 else f"#,##0.{'0' * decimals}".rstrip(".")


def _link(address: str) -> str:
    link = web_link(address)
    return link if len(link) <= _LONGEST_LINK else ""


def _line_lengths(text: str) -> list[int]:
    if text.isascii():
        return [len(line) + (len(line) // 3 if line.isdigit() else 0) for line in text.split("\n")]
    return [sum(1 + (unicodedata.east_asian_width(each) in "WF") for each in line) for line in text.split("\n")]


@cache
def _alignment(side: str, indent: int) -> Alignment:
    return Alignment(horizontal=side, vertical="center", wrap_text=True, indent=indent)
