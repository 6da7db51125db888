"""Read the values of binary Excel workbooks with calamine."""

import io
from collections.abc import Iterator
from datetime import timedelta

from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from open_deep_research.core.errors import DocumentError
from open_deep_research.documents.package import Package
from open_deep_research.documents.sheets.model import Sheet, Workbook, check_size
from open_deep_research.documents.sheets.numbers import clock, plain

_ROW_RECORD = 0
_VALUE_RECORDS = range(2, 12)


def read(data: bytes, package: Package) -> Workbook:
    # calamine allocates a sheet's whole rectangle, and ends the process if it cannot.
    for name in package.parts:
        if name.startswith("xl/worksheets/") and name.endswith(".bin"):
            check_size(_slots(package.read(name)))
    try:
        sheets = list(_sheets(CalamineWorkbook.from_filelike(io.BytesIO(data))))
    except BaseException as error:
        if type(error).__name__ == "PanicException":  # Not an `Exception`, and it cannot be imported.
            raise DocumentError(f"it seems damaged ({str(error)[:200]})") from error
        raise
    unread = "number formats, colours, formulas, errors, comments, headers, objects, merges and hidden rows and columns"
    return Workbook(sheets, [f"In an xlsb file, {unread} are not read."])


def _sheets(book: CalamineWorkbook) -> Iterator[Sheet]:
    for about in book.sheets_metadata:
        sheet = Sheet(about.name, about.visible != SheetVisibleEnum.Visible)
        if about.typ == SheetTypeEnum.WorkSheet:
            source = book.get_sheet_by_name(about.name)
            top, left = source.start or (0, 0)
            for row, values in enumerate(source.to_python(), top + 1):
                for column, value in enumerate(values, left + 1):
                    sheet.put((row, column), _text(value))
        yield sheet


def _text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, timedelta):
        return clock(value / timedelta(days=1))
    return plain(value) if isinstance(value, float) else str(value)


def _slots(part: bytes) -> int:
    """Return the size of the rectangle from A1 that holds the values of a sheet's records."""
    position = row = height = width = 0
    while position < len(part):
        kind, position = _varint(part, position)
        size, position = _varint(part, position)
        index = int.from_bytes(part[position : position + 4], "little") + 1
        if kind == _ROW_RECORD:
            row = index
        elif kind in _VALUE_RECORDS:
            height, width = max(height, row, 1), max(width, index)
        position += size
    return height * width


def _varint(part: bytes, position: int) -> tuple[int, int]:
    value = 0
    for shift in (0, 7, 14, 21):
        value |= (part[position] & 0x7F) << shift
        position += 1
        if part[position - 1] < 0x80:
            break
    return value, position
