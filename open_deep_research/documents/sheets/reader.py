"""Picks the reader for a spreadsheet's bytes."""

from open_deep_research.core.errors import DocumentError
from open_deep_research.core.evidence import Document
from open_deep_research.documents.charset import decode, looks_like_text
from open_deep_research.documents.payload import Payload
from open_deep_research.documents.sheets import delimited
from open_deep_research.documents.sheets.model import Sheet, Workbook, check_size

_ZIP = b"PK\x03\x04"


def read_workbook(payload: Payload) -> Document:
    return _document(_load(payload.data))


def read_delimited(payload: Payload) -> Document:
    return _document(delimited.read(payload.text))


def rows_of(data: bytes, name: str = "") -> dict[str, list[list[str]]]:
    """Each sheet's stored values, as a rectangle from A1. Delimited text has one sheet, called `name`."""
    try:
        is_text = not data.startswith(_ZIP) and looks_like_text(data)
        workbook = delimited.read(decode(data), name) if is_text else _load(data)
        return {sheet.name: _rectangle(sheet) for sheet in workbook.sheets}
    except Exception as error:  # Parsers raise anything at all on damaged input.
        cause = str(error) if isinstance(error, DocumentError) else f"it seems damaged ({str(error)[:200]})"
        raise DocumentError(" ".join(f"Cannot read {name or 'the spreadsheet'}: {cause}".split())) from error


def _rectangle(sheet: Sheet) -> list[list[str]]:
    height, width = max(sheet.values, default=0), max(map(max, sheet.values.values()), default=0)
    check_size(height * width)
    rows = (sheet.values.get(number, {}) for number in range(1, height + 1))
    return [[row.get(column, "") for column in range(1, width + 1)] for row in rows]


def _document(workbook: Workbook) -> Document:
    from open_deep_research.documents.sheets.writer import write

    return write(workbook)


def _load(data: bytes) -> Workbook:
    if not data.startswith(_ZIP):
        from open_deep_research.documents.sheets import xls

        return xls.read(data)
    from open_deep_research.documents.package import open_zip

    with open_zip(data) as archive:
        names = set(archive.namelist())
        if "xl/workbook.bin" in names:
            from open_deep_research.documents.sheets import xlsb

            return xlsb.read(data, archive)
        if "content.xml" in names:
            from open_deep_research.documents.sheets import ods

            return ods.read(archive)
        from open_deep_research.documents.sheets import xlsx

        return xlsx.read(archive)
