"""Pick the reader for a spreadsheet's bytes."""

from open_deep_research.core.errors import DocumentError
from open_deep_research.core.evidence import Document
from open_deep_research.documents.charset import decode, looks_like_text
from open_deep_research.documents.embedded import EmbeddedObjects
from open_deep_research.documents.limits import Allowance
from open_deep_research.documents.package import Package
from open_deep_research.documents.payload import Payload
from open_deep_research.documents.sheets import delimited
from open_deep_research.documents.sheets.model import Sheet, Workbook, check_size
from open_deep_research.documents.sheets.writer import write

_ZIP = b"PK\x03\x04"


def read_workbook(payload: Payload) -> Document:
    notes: list[str] = []
    workbook = _load(payload.data, payload.allowance, EmbeddedObjects(payload, notes))
    return write(Workbook(workbook.sheets, workbook.notes + notes))


def read_delimited(payload: Payload) -> Document:
    return write(delimited.read(payload.text))


def rows_of(data: bytes, name: str = "") -> dict[str, list[list[str]]]:
    """Return each sheet's stored values, as a rectangle from A1.

    Args:
        data: A workbook, or delimited text.
        name: The file's name, for errors. It is also the name of the one sheet of delimited text.

    Raises:
        DocumentError: The data cannot be read.
    """
    try:
        is_text = not data.startswith(_ZIP) and looks_like_text(data)
        workbook = delimited.read(decode(data), name) if is_text else _load(data, Allowance())
        return {sheet.name: _rectangle(sheet) for sheet in workbook.sheets}
    except Exception as error:  # Parsers raise anything at all on damaged input.
        cause = str(error) if isinstance(error, DocumentError) else f"it seems damaged ({str(error)[:200]})"
        raise DocumentError(" ".join(f"Cannot read {name or 'the spreadsheet'}: {cause}".split())) from error


def _rectangle(sheet: Sheet) -> list[list[str]]:
    height, width = max(sheet.values, default=0), max(map(max, sheet.values.values()), default=0)
    check_size(height * width)
    rows = (sheet.values.get(number, {}) for number in range(1, height + 1))
    return [[row.get(column, "") for column in range(1, width + 1)] for row in rows]


def _load(data: bytes, allowance: Allowance, objects: EmbeddedObjects | None = None) -> Workbook:
    """Read a workbook. Each reader is imported only when it is needed, because its library is slow to import."""
    if not data.startswith(_ZIP):
        from open_deep_research.documents.sheets import xls

        return xls.read(data, objects)
    package = Package(data, allowance)
    if "xl/workbook.bin" in package:
        from open_deep_research.documents.sheets import xlsb

        return xlsb.read(data, package)
    if "content.xml" in package:
        from open_deep_research.documents.sheets import ods

        return ods.read(package, objects)
    from open_deep_research.documents.sheets import xlsx

    return xlsx.read(package, objects)
