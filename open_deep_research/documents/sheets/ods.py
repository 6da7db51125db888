"""Read OpenDocument spreadsheets."""

import re
from collections.abc import Iterable
from xml.etree.ElementTree import Element

from open_deep_research.core.errors import DocumentError
from open_deep_research.documents.embedded import EmbeddedObjects
from open_deep_research.documents.office.odf_objects import control_value, read_object
from open_deep_research.documents.office.symbols import in_font
from open_deep_research.documents.package import Package
from open_deep_research.documents.sheets.colours import describe_format
from open_deep_research.documents.sheets.margins import PAGE_NUMBER, margin_text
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
from open_deep_research.documents.xml_tree import local_name, strip_namespaces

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


def read(package: Package, objects: EmbeddedObjects | None = None) -> Workbook:
    package.check_not_encrypted()
    reader = _Reader(objects)
    if "styles.xml" in package:
        for element in package.tree("styles.xml", keep_namespaces=True):
            reader.read(element)
    for element in package.stream("content.xml", _CONTAINERS):
        reader.read(element)
    return Workbook(reader.sheets, sorted(reader.notes))


class _Reader:
    def __init__(self, objects: EmbeddedObjects | None) -> None:
        self._objects = objects
        self._faces: dict[str | None, str] = {}
        self._fonts: dict[str | None, str] = {}
        self._pages: dict[str | None, Element] = {}
        self._controls: dict[str | None, str] = {}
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
            if page := style.get(f"{_STYLE}master-page-name"):
                properties["page"] = page
            face = properties.get(f"{_STYLE}font-name", "")
            self._fonts[name] = self._faces.get(face) or face or properties.get(f"{_FO}font-family", "")
            self._properties[name] = properties
            self._formats[name] = describe_format(_rgb(fill), _rgb(text_colour), struck)

    def read(self, element: Element) -> None:
        match local_name(element):
            case "font-face-decls":
                self._faces |= {face.get(":name"): face.get(":font-family", "") for face in strip_namespaces(element)}
            case "master-styles":
                self._pages |= {page.get(":name"): page for page in strip_namespaces(element)}
            case "forms":
                controls = (control for form in strip_namespaces(element).iter("form") for control in form)
                self._controls |= {control.get(":id"): control_value(control) for control in controls}
            case "styles" | "automatic-styles":
                self.read_styles(element.iterfind(f"{_STYLE}style"))
            case "table":
                properties = self._properties.get(element.get(f"{_TABLE}style-name"), {})
                self.sheets.append(
                    Sheet(element.get(f"{_TABLE}name", ""), properties.get(f"{_TABLE}display") == "false")
                )
                self._read_margins(self._pages.get(properties.get("page", "Default")))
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
                for shape in element:
                    self._read_shape(shape)

    def _read_margins(self, page: Element | None) -> None:
        for margin in () if page is None else page:
            kind = margin.tag.partition("-")[0].title()
            if kind in ("Header", "Footer") and margin.get(":display") != "false":
                regions = [region for region in margin if region.tag.startswith("region")] or [margin]
                self.sheets[-1].margin(kind, margin_text([_margin_words(region) for region in regions]))

    def _read_shape(self, shape: Element, cell: Cell | None = None) -> None:
        sheet, item = self.sheets[-1], strip_namespaces(shape).find("object")
        item = shape.find("object-ole") if item is None else item
        if shape.tag == "control" and (value := self._controls.get(shape.get(":control"))):
            if cell:
                sheet.remark(cell, "form", value)
            else:
                sheet.facts.append(f"Form: {value}")
        elif item is not None and item.find("document") is None and self._objects:
            sheet.objects.append(read_object(self._objects, item))
        else:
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
        inherited = self._column_styles[columns[0] - 1] if columns[0] <= len(self._column_styles) else None
        value, shown = _value(element, self._fonts, self._fonts.get(style or inherited or "", ""))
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
                sheet.comment(cell, child.findtext("{*}creator", ""), _paragraphs(child, self._fonts))
            elif child.tag != f"{_TEXT}p":
                self._read_shape(child, cell)
            elif len(child):
                for link in child.iter(f"{_TEXT}a"):
                    sheet.link(cell, link.get(_HREF, ""))


def _margin_words(element: Element) -> str:
    """Return a header's words. What a field such as the date holds was only true when the file was saved."""
    if element.tag in ("page-number", "page-count"):
        return PAGE_NUMBER
    if element.tag in ("sheet-name", "file-name", "title", "date", "time"):
        return ""
    text = (element.text or "") + "".join(_margin_words(child) + (child.tail or "") for child in element)
    return f"{text} " if element.tag in ("p", "s", "tab", "line-break") else text


def _value(cell: Element, fonts: dict[str | None, str], font: str) -> tuple[str, str]:
    """Return the stored value, and the shown one if that tells more."""
    text = _paragraphs(cell, fonts, font if cell.get(f"{_OFFICE}value-type", "string") == "string" else "")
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


def _paragraphs(element: Element, fonts: dict[str | None, str], font: str = "") -> str:
    return "\n".join([_text(paragraph, fonts, font) for paragraph in element.findall(f"{_TEXT}p")])


def _text(element: Element, fonts: dict[str | None, str], font: str) -> str:
    font = fonts.get(element.get(f"{_TEXT}style-name")) or font
    text = in_font(element.text or "", font)
    for child in element:
        spacing = {"s": " " * min(int(child.get(f"{_TEXT}c", 1)), 100), "tab": "\t", "line-break": "\n"}
        text += (spacing.get(local_name(child)) or _text(child, fonts, font)) + in_font(child.tail or "", font)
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
