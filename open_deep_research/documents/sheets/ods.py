"""Read OpenDocument spreadsheets."""

import re
from collections.abc import Iterable
from xml.etree.ElementTree import Element

from open_deep_research.core.errors import DocumentError
from open_deep_research.documents.package import Package
from open_deep_research.documents.sheets.colours import describe_format
from open_deep_research.documents.sheets.model import (
    LAST_COLUMN,
    PLAIN,
    Area,
    Cell,
    CellFormat,
    Formula,
    Sheet,
    Workbook,
)
from open_deep_research.documents.sheets.numbers import is_same_number, plain
from open_deep_research.documents.xml_tree import local_name

_OFFICE, _TABLE, _STYLE, _TEXT = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}" for name in ("office", "table", "style", "text")
)
_FO = "{urn:oasis:names:tc:opendocument:xmlns:xsl-fo-compatible:1.0}"
_HREF = "{http://www.w3.org/1999/xlink}href"
_CONTAINERS = {"body", "spreadsheet", "table"} | {
    f"table-{group}" for group in ("rows", "header-rows", "row-group", "columns", "header-columns", "column-group")
}
_REFERENCE = re.compile(r'"[^"]*"|\[([^\[\]]*)\]')
_DURATION = re.compile(r"(-?)PT(\d+)H(\d+)M(\d+(?:\.\d+)?)S")
_LONGEST_FILLED_RUN = 256
"""A longer run of empty cells is the fill of a whole row or column."""
_MAX_REPEATED_CELLS = 2_000_000


def read(package: Package) -> Workbook:
    package.check_not_encrypted()
    reader = _Reader()
    if "styles.xml" in package:
        reader.read_styles(package.tree("styles.xml", keep_namespaces=True).iterfind(f"{_OFFICE}styles/{_STYLE}style"))
    for element in package.stream("content.xml", _CONTAINERS):
        reader.read(element)
    return Workbook(reader.sheets, sorted(reader.notes))


class _Reader:
    def __init__(self) -> None:
        self.sheets: list[Sheet] = []
        self.notes: set[str] = set()
        self._properties: dict[str | None, dict[str, str]] = {}
        self._formats: dict[str | None, CellFormat] = {}
        self._column_styles: list[str | None] = []
        self._row = self._repeated = 0

    def read_styles(self, styles: Iterable[Element]) -> None:
        for style in styles:
            name = style.get(f"{_STYLE}name", "")
            properties = dict(self._properties.get(style.get(f"{_STYLE}parent-style-name"), {}))
            for group in style:
                properties.update(group.attrib)
            fill, text_colour = (properties.get(_FO + key, "") for key in ("background-color", "color"))
            struck = properties.get(f"{_STYLE}text-line-through-style", "none") != "none"
            self._properties[name] = properties
            self._formats[name] = describe_format(_rgb(fill), _rgb(text_colour), struck)

    def read(self, element: Element) -> None:
        match local_name(element):
            case "automatic-styles":
                self.read_styles(element.iterfind(f"{_STYLE}style"))
            case "table":
                display = self._properties.get(element.get(f"{_TABLE}style-name"), {}).get(f"{_TABLE}display")
                self.sheets.append(Sheet(element.get(f"{_TABLE}name", ""), display == "false"))
                self._row, self._column_styles = 0, []
            case "table-column":
                first = len(self._column_styles)
                count = min(_count(element, "columns-repeated"), LAST_COLUMN - first)
                self._column_styles += [element.get(f"{_TABLE}default-cell-style-name")] * count
                if _is_hidden(element) and count:
                    self.sheets[-1].hidden_columns.append((first + 1, first + count))
            case "table-row":
                self._read_row(element)
            case "conditional-formats":
                self.notes.add("Colours from conditional formatting were not read.")
            case "shapes":
                self.notes.add("Charts, pictures and text boxes were not read.")

    def _read_row(self, row: Element) -> None:
        rows = range(self._row + 1, self._row + 1 + _count(row, "rows-repeated"))
        self._row, column = rows[-1], 1
        if _is_hidden(row):
            self.sheets[-1].hidden_rows.append((rows[0], rows[-1]))
        for cell in row:
            columns = range(column, column + _count(cell, "columns-repeated"))
            style = cell.get(f"{_TABLE}style-name") or row.get(f"{_TABLE}default-cell-style-name")
            self._read_cell(cell, rows, columns, style)
            column = columns.stop

    def _read_cell(self, element: Element, rows: range, columns: range, style: str | None) -> None:
        sheet, first = self.sheets[-1], (rows[0], columns[0])
        value, shown = _value(element)
        height, width = _count(element, "rows-spanned"), _count(element, "columns-spanned")
        if height * width > 1:
            sheet.merges.append(Area(*first, rows[0] + height - 1, columns[0] + width - 1))
        styles = [style] if style else self._column_styles[columns[0] - 1 : columns[-1]]
        is_filled = any(self._formats.get(name, PLAIN).fill for name in set(styles))
        if is_filled and not value and max(len(rows), len(columns)) > _LONGEST_FILLED_RUN:
            self.notes.add("The fill of long runs of empty cells was not read.")
        elif value or is_filled:
            self._repeated += len(rows) * len(columns) - 1
            if self._repeated > _MAX_REPEATED_CELLS:
                raise DocumentError(f"it is too large (the limit is {_MAX_REPEATED_CELLS:,} repeated cells)")
            for index, column in enumerate(columns):
                formatting = self._formats.get(style or (styles[index] if index < len(styles) else None), PLAIN)
                for row in rows:
                    sheet.put((row, column), value, shown, formatting)
        self._read_extras(element, first)

    def _read_extras(self, element: Element, cell: Cell) -> None:
        sheet = self.sheets[-1]
        if formula := element.get(f"{_TABLE}formula"):
            sheet.formulas[cell] = Formula(_REFERENCE.sub(_in_a1_form, formula.partition("=")[2]), cell)
            if element.find(f"{_TEXT}p") is not None:
                sheet.blank_results.add(cell)
        for child in element:
            if child.tag == f"{_OFFICE}annotation":
                sheet.comment(cell, child.findtext("{*}creator", ""), _paragraphs(child))
            elif child.tag != f"{_TEXT}p":
                self.notes.add("Charts, pictures and text boxes were not read.")
            elif len(child):
                for link in child.iter(f"{_TEXT}a"):
                    sheet.link(cell, link.get(_HREF, ""))


def _value(cell: Element) -> tuple[str, str]:
    """Return the stored value, and the shown one if that tells more."""
    text = _paragraphs(cell)
    # A formula that failed is stored as a zero.
    if text.startswith(("#", "Err:")) and cell.get(f"{_TABLE}formula") and text.strip("#"):
        return text, ""
    match cell.get(f"{_OFFICE}value-type"):
        case "float" | "percentage" | "currency" if stored := cell.get(f"{_OFFICE}value"):
            value = stored if stored.isdigit() else plain(float(stored))
            return value, "" if is_same_number(text, value) else text
        case "date" if stored := cell.get(f"{_OFFICE}date-value"):
            return stored.replace("T", " ").removesuffix(" 00:00:00"), text if any(map(str.isalpha, text)) else ""
        case "time" if time := _DURATION.fullmatch(cell.get(f"{_OFFICE}time-value", "")):
            return f"{time[1]}{int(time[2]):02}:{time[3]:0>2}:{time[4]:0>2}", ""
        case "boolean":
            return cell.get(f"{_OFFICE}boolean-value", text).upper(), ""
    return cell.get(f"{_OFFICE}string-value") or text, ""


def _paragraphs(element: Element) -> str:
    return "\n".join(map(_text, element.findall(f"{_TEXT}p")))


def _text(element: Element) -> str:
    text = element.text or ""
    for child in element:
        spacing = {"s": " " * min(int(child.get(f"{_TEXT}c", 1)), 100), "tab": "\t", "line-break": "\n"}
        text += (spacing.get(local_name(child)) or _text(child)) + (child.tail or "")
    return text


def _in_a1_form(reference: re.Match[str]) -> str:
    """Rewrite a reference such as `[$Data.A1:.B2]` as `Data!A1:B2`."""
    if reference[1] is None:
        return reference[0]
    ends = (end.rpartition(".") for end in reference[1].split(":"))
    return ":".join(f"{name.lstrip('$')}!{cell}" if name else cell for name, _, cell in ends)


def _count(element: Element, what: str) -> int:
    return max(int(element.get(f"{_TABLE}number-{what}", 1)), 1)


def _is_hidden(element: Element) -> bool:
    return element.get(f"{_TABLE}visibility", "visible") != "visible"


def _rgb(colour: str) -> str:
    return colour[1:] if re.fullmatch(r"#[0-9A-Fa-f]{6}", colour) else ""
