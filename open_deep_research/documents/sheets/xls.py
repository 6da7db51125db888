"""Read Excel 97-2003 workbooks with xlrd."""

import io
from typing import Any

import xlrd
from xlrd.biffh import XLRDError

from open_deep_research.core.errors import DocumentError
from open_deep_research.documents.sheets.colours import describe_format
from open_deep_research.documents.sheets.model import PLAIN, Area, CellFormat, Sheet, Workbook
from open_deep_research.documents.sheets.numbers import BUILT_IN, NumberFormat, plain

_FIRST_SYSTEM_COLOUR = 64
_Style = tuple[NumberFormat | None, CellFormat]


def read(data: bytes) -> Workbook:
    try:
        # xlrd writes its warnings to standard output unless it is given a file.
        book = xlrd.open_workbook(file_contents=data, formatting_info=True, ragged_rows=True, logfile=io.StringIO())
    except XLRDError as error:
        if "encrypted" in str(error) or "EncryptedPackage".encode("utf-16-le") in data:
            raise DocumentError("it is encrypted with a password") from error
        raise DocumentError(f"it is not a readable workbook ({str(error)[:200]})") from error
    styles = {number: _style(book, entry) for number, entry in enumerate(book.xf_list)}
    sheets = [_sheet(source, styles) for source in book.sheets()]
    return Workbook(sheets, ["In an xls file, formulas are given by their results only."])


def _style(book: Any, entry: Any) -> _Style:
    def rgb(index: int) -> str:
        return bytes(book.colour_map.get(index) or ()).hex() if index < _FIRST_SYSTEM_COLOUR else ""

    code = getattr(book.format_map.get(entry.format_key), "format_str", "") or BUILT_IN.get(entry.format_key)
    fill = rgb(entry.background.pattern_colour_index) if entry.background.fill_pattern else ""
    text_colour, struck = "", False
    if entry.font_index < len(book.font_list):
        font = book.font_list[entry.font_index]
        text_colour, struck = "" if font.underline_type else rgb(font.colour_index), bool(font.struck_out)
    return NumberFormat.of(code or "", bool(book.datemode)), describe_format(fill, text_colour, struck)


def _sheet(source: Any, styles: dict[int, _Style]) -> Sheet:
    sheet = Sheet(source.name, bool(source.visibility))
    for row in range(source.nrows):
        for column, (kind, stored) in enumerate(zip(source.row_types(row), source.row_values(row), strict=True)):
            if kind == xlrd.XL_CELL_EMPTY:
                continue
            number_format, formatting = styles.get(source.cell_xf_index(row, column), (None, PLAIN))
            value, shown = stored, ""
            if kind in (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE):
                value, shown = number_format.read(stored) if number_format else (plain(stored), "")
            elif kind == xlrd.XL_CELL_BOOLEAN:
                value = "TRUE" if stored else "FALSE"
            elif kind == xlrd.XL_CELL_ERROR:
                value = xlrd.error_text_from_code.get(stored, "#ERROR")
            sheet.put((row + 1, column + 1), value, shown, formatting)
    sheet.merges = [Area(top + 1, left + 1, bottom, right) for top, bottom, left, right in source.merged_cells]
    sheet.hidden_rows = [(row + 1, row + 1) for row, about in source.rowinfo_map.items() if about.hidden]
    sheet.hidden_columns = [(column + 1, column + 1) for column, about in source.colinfo_map.items() if about.hidden]
    for (row, column), note in source.cell_note_map.items():
        sheet.comment((row + 1, column + 1), note.author, note.text)
    for link in source.hyperlink_list:
        target = link.url_or_path or ""
        target = target.decode(errors="replace") if isinstance(target, bytes) else target
        sheet.link((link.frowx + 1, link.fcolx + 1), target + (f"#{link.textmark}" if link.textmark else ""))
    return sheet
