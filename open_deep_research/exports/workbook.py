"""An Excel workbook: the values, the evidence for each, the sources, and what the run was."""

import io
import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date
from decimal import Decimal
from itertools import chain, islice
from typing import Any, NamedTuple

from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.comments import Comment
from openpyxl.styles import Alignment, Border, Font, NamedStyle, PatternFill, Side
from openpyxl.styles.cell_style import StyleArray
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
_ROWS_MEASURED = 1000
"""How many rows decide the widths of the columns."""
_HEADING = "Column heading"
_Quoted = tuple[Citation, str]
_ESCAPE = re.compile(r"_(?=x[0-9A-Fa-f]{4}_)")
_STYLES: dict[str, tuple[dict[str, Any], str]] = {
    _HEADING: ({"bold": True, "color": "FFFFFF"}, INK),
    "Row heading": ({"bold": True}, ""),
    "Value": ({}, ""),
    "Doubtful": ({"italic": True, "color": ALERT}, ALERT_TINT),
    "Unknown": ({}, "E9ECF0"),
    "Address": ({"underline": "single", "color": ACCENT}, ""),
}


class _Entry(NamedTuple):
    """What to write in one cell."""

    value: Any
    style: str = "Value"
    side: str = "left"
    number_format: str = "General"
    address: str = ""
    location: str = ""
    """A place in the workbook to link to, if there is no address."""
    note: Comment | None = None


def as_workbook(result: Result) -> bytes:
    result = without_folders(result)
    # Rows are written as they come. In memory, the largest table would take gigabytes.
    grid, book = grid_of(result), Workbook(write_only=True)
    book.properties.title, book.properties.creator = fitted(one_line(result.question), 255), "Open Deep Research"
    for name, (font, fill) in _STYLES.items():
        style = NamedStyle(name, Font(**{"name": "Calibri", "size": 11, "color": INK} | font))
        style.border = Border(bottom=Side("thin", LINE))
        style.fill = PatternFill("solid", fill) if fill else PatternFill()
        book.add_named_style(style)
    # Parsed once, for the notes and for the evidence.
    quoted = [(each, quote_of(each)) for each in result.citations]
    _Sheet(book, "Table" if result.table else "Answer").write(_values(grid, quoted))
    _Sheet(book, "Evidence").write(_evidence(grid, quoted))
    _Sheet(book, "Sources").write(_sources(result.citations))
    _Sheet(book, "About").write(_about(result), is_list=False)
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


class _Sheet:
    """A sheet whose first row has the headings. All that is written to the workbook goes through `_cell`."""

    def __init__(self, book: Workbook, title: str) -> None:
        self._sheet = book.create_sheet(title)
        self._links = 0
        self._looks: dict[tuple[str, str, str, bool], StyleArray] = {}

    def write(self, rows: Iterator[list[_Entry]], *, is_list: bool = True) -> None:
        sheet, first = self._sheet, list(islice(rows, _ROWS_MEASURED))
        widths = [_width(column) for column in zip(*first, strict=True)]
        self._lay_out(widths)
        for number, row in enumerate(chain(first, rows), 1):
            lines = (
                sum(max(1, math.ceil(length / (width - 3))) for length in _lengths(entry))
                for entry, width in zip(row, widths, strict=True)
            )
            sheet.row_dimensions[number].height = min(max(lines), _TALLEST_LINES) * _LINE_POINTS + 6
            sheet.append([self._cell(entry) for entry in row])
            del sheet.row_dimensions[number]
        if is_list:
            sheet.auto_filter.ref = f"A1:{get_column_letter(len(widths))}{number}"

    def _lay_out(self, widths: Sequence[int]) -> None:
        """Fit the columns to their text, and keep the headings in view and on every printed page."""
        sheet = self._sheet
        for column, width in enumerate(widths, 1):
            sheet.column_dimensions[get_column_letter(column)].width = width
        sheet.sheet_view.showGridLines = False
        sheet.freeze_panes = "B2" if widths[0] < _WIDEST else "A2"
        sheet.print_title_rows = "1:1"
        sheet.sheet_properties.pageSetUpPr.fitToPage = True
        sheet.page_setup.orientation, sheet.page_setup.fitToHeight = "landscape", 0

    def _cell(self, entry: _Entry) -> Any:
        value, is_text = entry.value, isinstance(entry.value, str)
        cell = WriteOnlyCell(self._sheet, fitted(_ESCAPE.sub("_x005F_", fitted(value))) if is_text else value)
        # The type keeps text from being a formula or an error now, and the prefix when someone edits the cell.
        if is_text:
            cell.data_type = "s"
        has_prefix = is_text and value.lstrip().startswith(("=", "+", "-", "@"))
        look = (entry.style, entry.side, entry.number_format, has_prefix)
        if look not in self._looks:
            # The filter's button is on the right, and would hide the end of a heading.
            indent = 1 if entry.side == "left" else 2 if entry.style == _HEADING else 0
            cell.style = entry.style
            cell.alignment = Alignment(horizontal=entry.side, vertical="center", wrap_text=True, indent=indent)
            cell.number_format, cell.quotePrefix = entry.number_format, has_prefix
            self._looks[look] = cell._style
        # Setting each part of a style anew would take most of the time.
        cell._style, cell.comment = self._looks[look], entry.note
        if (entry.address or entry.location) and self._links < _MOST_LINKS:
            self._links += 1
            cell.hyperlink = entry.address or Hyperlink("", location=entry.location)
        return cell


def _width(column: Sequence[_Entry]) -> int:
    # A heading shares its cell with the filter's button.
    return min(max(9, *(max(_lengths(each)) + (5 if each.style == _HEADING else 3) for each in column)), _WIDEST)


def _lengths(entry: _Entry) -> list[int]:
    return _line_lengths("" if entry.value is None else str(entry.value)[:2000])


def _headings(*names: str) -> list[_Entry]:
    return [_Entry(name, _HEADING) for name in names]


def _entry(cell: Cell, style: str = "Value", side: str = "left", number_format: str = "General") -> _Entry:
    value, own_format = _stored(cell)
    marked = "Doubtful" if cell.is_doubtful else "Unknown" if cell.evidence and cell.value is None else style
    return _Entry(value, marked, side, own_format or number_format)


def _address(address: str) -> _Entry:
    link = _link(address)
    return _Entry(address, "Address" if link else "Value", address=link)


def _values(grid: Grid, quoted: Sequence[_Quoted]) -> Iterator[list[_Entry]]:
    columns = range(len(grid.headings))
    sides = ["right" if grid.holds_figures(index) else "left" for index in columns]
    formats = [_number_format(grid.column(index)) if sides[index] == "right" else "General" for index in columns]
    yield [_Entry(heading, _HEADING, side) for heading, side in zip(grid.headings, sides, strict=True)]
    notes, evidence_row = 0, 2
    for cells in grid.rows:
        row = []
        for index, cell in enumerate(cells):
            entry = _entry(cell, "Value" if index else "Row heading", sides[index], formats[index])
            cited = [quoted[number - 1] for number in cell.citations]
            # A link would give an empty cell its address as a value.
            if cited and cell.value is not None:
                entry = entry._replace(address=_link(cited[0][0].url), location=f"Evidence!A{evidence_row}")
            if cell.evidence and notes < _MOST_NOTES:
                entry, notes = entry._replace(note=_note(cell, cited)), notes + 1
            evidence_row += len(_evidence_rows(cell))
            row.append(entry)
        yield row


def _evidence_rows(cell: Cell) -> list[int]:
    """Return the citation of each of a cell's rows in Evidence, or 0 for a row with none."""
    return (cell.citations or [0]) if cell.evidence else []


def _evidence(grid: Grid, quoted: Sequence[_Quoted]) -> Iterator[list[_Entry]]:
    yield _headings("Cell", "Value", "Status", "Reason", "Quote", "Citation", "Source", "Place", "Address")
    for cell in grid.cells:
        for number in _evidence_rows(cell):
            assert cell.evidence
            cited, quote = quoted[number - 1] if number else (None, None)
            yield [
                _Entry(cell.label, "Row heading"),
                _entry(cell),
                _Entry(cell.evidence.status, "Doubtful" if cell.is_doubtful else "Value"),
                _Entry(cell.evidence.reason),
                *map(_Entry, [quote, number, cited.title, cited.locator] if cited else [None] * 4),
                _address(cited.url if cited else ""),
            ]


def _sources(citations: list[Citation]) -> Iterator[list[_Entry]]:
    yield _headings("Title", "Address", "Author", "Date", "Accessed", "Archived", "Citations")
    for work in works(citations):
        yield [
            _Entry(work.title or work.address, "Row heading"),
            _address(work.address),
            _Entry(work.author),
            *(_entry(Cell(day or None, is_date=True)) for day in (work.date, work.accessed, work.archived)),
            _Entry(", ".join(map(str, work.locators))),
        ]


def _about(result: Result) -> Iterator[list[_Entry]]:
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
    yield _headings("About", "This workbook")
    yield from ([_Entry(name, "Row heading"), _Entry(text, style)] for name, text, style in lines if text)


def _note(cell: Cell, cited: Sequence[_Quoted]) -> Comment:
    parts = [fitted(cell.verdict[:1].upper() + cell.verdict[1:], _NOTE_QUOTE)]
    for citation, quote in cited[:_NOTE_CITATIONS]:
        source = fitted(one_line(" · ".join(filter(None, [citation.title, citation.locator]))), 200)
        parts.append(f"“{fitted(quote, _NOTE_QUOTE)}”\n{source}\n{fitted(citation.url, _LONGEST_LINK)}")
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
