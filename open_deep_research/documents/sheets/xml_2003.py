"""Read Excel 2003's XML spreadsheets, which many programs export under the name .xls."""

import re
from contextlib import suppress
from xml.etree.ElementTree import Element

from open_deep_research.core.evidence import Document
from open_deep_research.documents.office.markup import integer
from open_deep_research.documents.office.symbols import in_font
from open_deep_research.documents.payload import Payload
from open_deep_research.documents.sheets.colours import describe_format
from open_deep_research.documents.sheets.margins import without_codes
from open_deep_research.documents.sheets.model import Area, Cell, Formula, Sheet, Workbook, letters
from open_deep_research.documents.sheets.numbers import NumberFormat, plain
from open_deep_research.documents.sheets.writer import write
from open_deep_research.documents.xml_tree import parse_xml, text_of

_NAMED_FORMATS = {"Percent": "0.00%", "Scientific": "0.00E+00"}
_OTHER_NAMED_FORMAT = re.compile(r"\w+ (?:Date|Time|Number|Currency)|Currency|Fixed|Standard|Yes/No|True/False|On/Off")
_REFERENCE = re.compile(r'"[^"]*"|(?<![\w.])R(\d+|\[-?\d+\])?C(\d+|\[-?\d+\])?(?![\w(])')
_BARE_AMPERSAND = re.compile(r"<!\[CDATA\[.*?(?:\]\]>|\Z)|&(?!#?\w+;)", re.DOTALL)

_Style = dict[str, str]
"""Values by names such as "Font.Color"."""


def read_xml_2003(payload: Payload) -> Document:
    # Exporters often paste text into a template without escaping it.
    root = parse_xml(_BARE_AMPERSAND.sub(lambda found: "&amp;" if found[0] == "&" else found[0], payload.text))
    for element in root.iter():
        element.attrib = {name.removeprefix(":"): value for name, value in element.items()}
    styles: dict[str, _Style] = {}
    for style in root.iterfind("Styles/Style"):
        own = {f"{group.tag}.{name}": value for group in style for name, value in group.items()}
        styles[style.get("ID", "")] = styles.get(style.get("Parent", ""), {}) | own
    return write(Workbook([_sheet(source, styles) for source in root.iterfind("Worksheet")], []))


def _sheet(source: Element, styles: dict[str, _Style]) -> Sheet:
    sheet = Sheet(source.get("Name", ""), "Hidden" in source.findtext("WorksheetOptions/Visible", ""))
    for kind in ("Header", "Footer"):
        for margin in source.iterfind(f"WorksheetOptions/PageSetup/{kind}"):
            sheet.margin(kind, without_codes(margin.get("Data", "")))
    for first, last, column in _placed(source.findall("Table/Column"), "Span"):
        if column.get("Hidden") == "1":
            sheet.hidden_columns.append((first, last))
    tall: list[Area] = []
    for top, bottom, row in _placed(source.findall("Table/Row"), "Span"):
        if row.get("Hidden") == "1":
            sheet.hidden_rows.append((top, bottom))
        tall = [area for area in tall if area.bottom >= top]
        covered = {area.left: area.right for area in tall}
        for left, right, cell in _placed(row.findall("Cell"), "MergeAcross", covered):
            _read_cell(sheet, (top, left), cell, styles.get(cell.get("StyleID") or row.get("StyleID", ""), {}))
            if (down := integer(cell.get("MergeDown"))) > 0 or right > left:
                sheet.merges.append(Area(top, left, top + down, right))
                tall.append(sheet.merges[-1])
    return sheet


def _placed(
    elements: list[Element], extent: str, covered: dict[int, int] | None = None
) -> list[tuple[int, int, Element]]:
    """Return the first and last place of each element. One with no index follows the one before, and any merge."""
    placed, last = [], 0
    for element in elements:
        while covered and last + 1 in covered:
            last = covered[last + 1]
        first = max(integer(element.get("Index"), last + 1), 1)
        last = first + max(integer(element.get(extent)), 0)
        placed.append((first, last, element))
    return placed


def _read_cell(sheet: Sheet, at: Cell, cell: Element, style: _Style) -> None:
    value = shown = ""
    if (data := cell.find("Data")) is not None:
        value = _rich_text(data, style.get("Font.FontName", "") if data.get("Type", "String") == "String" else "")
        match data.get("Type"):
            case "Number":
                code = style.get("NumberFormat.Format", "")
                form = NumberFormat.of(
                    "" if _OTHER_NAMED_FORMAT.fullmatch(code) else _NAMED_FORMATS.get(code, code), False
                )
                with suppress(ValueError):
                    value, shown = (
                        form.read(float(value)) if form else (value if value.isdigit() else plain(float(value)), "")
                    )
            case "DateTime":
                value = (
                    value.replace("T", " ").removesuffix(".000").removesuffix(" 00:00:00").removeprefix("1899-12-31 ")
                )
            case "Boolean":
                value = "TRUE" if value == "1" else "FALSE"
    fill, colour = (re.fullmatch(r"#([0-9A-Fa-f]{6})", style.get(key, "")) for key in ("Interior.Color", "Font.Color"))
    is_struck = style.get("Font.StrikeThrough") == "1"
    sheet.put(at, value, shown, describe_format(fill[1] if fill else "", colour[1] if colour else "", is_struck))
    if formula := cell.get("Formula", "").removeprefix("="):
        sheet.formulas[at] = Formula(_REFERENCE.sub(lambda reference: _in_a1_form(reference, at), formula), at)
    if address := cell.get("HRef"):
        sheet.link(at, address)
    for comment in cell.iterfind("Comment"):
        sheet.comment(at, comment.get("Author", ""), text_of(comment))


def _rich_text(element: Element, font: str) -> str:
    font = element.get("Face", font)
    inner = (_rich_text(child, font) + in_font(child.tail or "", font) for child in element)
    text = in_font(element.text or "", font) + "".join(inner)
    return {"Sup": f"^{text}", "S": f"~~{text}~~"}.get(element.tag, text)


def _in_a1_form(reference: re.Match[str], at: Cell) -> str:
    if reference[0].startswith('"'):
        return reference[0]
    row, column = (
        ("$", int(part)) if part.isdigit() else ("", origin + int(part.strip("[]") or 0))
        for part, origin in zip(reference.groups(""), at, strict=True)
    )
    return f"{column[0]}{letters(column[1])}{row[0]}{row[1]}"
