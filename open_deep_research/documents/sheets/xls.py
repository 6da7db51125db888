"""Read Excel 97-2003 workbooks with xlrd."""

import io
import struct
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import pairwise
from typing import Any

import xlrd
from xlrd.biffh import XLRDError

from open_deep_research.core.errors import DocumentError
from open_deep_research.documents.embedded import EmbeddedObjects
from open_deep_research.documents.office.symbols import in_font, is_symbol_font
from open_deep_research.documents.ole import file_in_storage, open_ole, stream_of
from open_deep_research.documents.sheets.colours import describe_format
from open_deep_research.documents.sheets.margins import without_codes
from open_deep_research.documents.sheets.model import PLAIN, Area, CellFormat, Sheet, Workbook
from open_deep_research.documents.sheets.numbers import BUILT_IN, NumberFormat, plain

_FIRST_SYSTEM_COLOUR = 64
_START, _END, _SHEET = 0x809, 0x0A, 0x85
_MARGINS = {0x14: "Header", 0x15: "Footer"}
_Style = tuple[NumberFormat | None, CellFormat]


def read(data: bytes, objects: EmbeddedObjects | None = None) -> Workbook:
    # olefile accepts the irregular containers that exporters write and Excel opens. xlrd's own reader does not.
    file = open_ole(data) if data.startswith(b"\xd0\xcf") else None
    stream = (stream_of(file, "Workbook") or stream_of(file, "Book") or data) if file else data
    try:
        book = _open(stream)
    except XLRDError as error:
        if "encrypted" in str(error) or "EncryptedPackage".encode("utf-16-le") in data:
            raise DocumentError("it is encrypted with a password") from error
        raise DocumentError(f"it is not a readable workbook ({str(error)[:200]})") from error
    styles = {number: _style(book, entry) for number, entry in enumerate(book.xf_list if book.formatting_info else ())}
    notes = ["In an xls file, formulas are given by their results only."]
    if not book.formatting_info:
        notes.append("Its formatting is damaged, so number formats, colours, merges and comments were not read.")
    sheets = [_sheet(source, styles) for source in book.sheets()]
    for sheet, start in zip(sheets, _sheet_offsets(stream) or [0], strict=False):
        for kind, body in _records(stream, start):
            if kind in _MARGINS and body:
                sheet.margin(_MARGINS[kind], without_codes(_margin(book, body)))
    if file and objects and sheets:
        for folder in dict.fromkeys(path[0] for path in file.listdir() if path[0].startswith("MBD")):
            sheets[-1].objects.append(objects.read(folder, partial(_embedded, file, folder)))
    return Workbook(sheets, notes)


def _open(stream: bytes) -> Any:
    # xlrd writes its warnings to standard output unless it is given a file.
    load = partial(
        xlrd.open_workbook, file_contents=stream, formatting_info=True, ragged_rows=True, logfile=io.StringIO()
    )
    try:
        return load()
    except (LookupError, UnicodeError):  # The file names a code page that does not exist, or does not keep to it.
        with suppress(Exception):
            return load(encoding_override="latin-1")
    except Exception:  # xlrd asserts much about formatting that Excel does not mind.
        pass
    return load(formatting_info=False)


def _embedded(file: Any, folder: str) -> bytes:
    return file_in_storage(file, f"{folder}/")[1]


def _records(stream: bytes, at: int) -> Iterator[tuple[int, bytes]]:
    """Yield the records of the workbook or of one sheet, without those of the charts within it."""
    depth = 0
    while at + 4 <= len(stream):
        kind, size = struct.unpack_from("<HH", stream, at)
        depth += (kind == _START) - (kind == _END)
        if kind == _END and depth <= 0:
            return
        if depth <= 1:
            yield kind, stream[at + 4 : at + 4 + size]
        at += 4 + size


def _sheet_offsets(stream: bytes) -> list[int]:
    entries = (body for kind, body in _records(stream, 0) if kind == _SHEET)
    return [int.from_bytes(body[:4], "little") for body in entries if body[5:6] == b"\0"]


def _margin(book: Any, body: bytes) -> str:
    if book.biff_version < 80:
        return body[1:].decode(book.encoding, "replace")
    return body[3:].decode("utf-16-le" if body[2:3] == b"\1" else "latin-1", "replace")


def _in_fonts(source: Any, row: int, column: int, text: str) -> str:
    book = source.book
    style = source.cell_xf_index(row, column)
    first = book.xf_list[style].font_index if style < len(book.xf_list) else 0
    runs = [(0, first), *source.rich_text_runlist_map.get((row, column), ()), (len(text), 0)]
    return "".join(
        in_font(text[start:end], book.font_list[font].name if font < len(book.font_list) else "")
        for (start, font), (end, _) in pairwise(runs)
    )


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
    dates = NumberFormat.of("yyyy-mm-dd", bool(source.book.datemode))
    has_symbols = bool(styles) and any(is_symbol_font(font.name) for font in source.book.font_list)
    for row in range(source.nrows):
        for column, (kind, stored) in enumerate(zip(source.row_types(row), source.row_values(row), strict=True)):
            if kind == xlrd.XL_CELL_EMPTY:
                continue
            number_format, formatting = (dates if kind == xlrd.XL_CELL_DATE else None), PLAIN
            if styles:
                number_format, formatting = styles.get(source.cell_xf_index(row, column), (None, PLAIN))
            value, shown = stored, ""
            if kind in (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE):
                value, shown = number_format.read(stored) if number_format else (plain(stored), "")
            elif kind == xlrd.XL_CELL_TEXT and has_symbols:
                value = _in_fonts(source, row, column, stored)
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
