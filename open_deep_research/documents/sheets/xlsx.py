"""Read xlsx and xlsm workbooks.

Cells are read in one streamed pass over each sheet. openpyxl's own pass is several times slower, and calamine drops
error values and turns a raised "10³" into "103". openpyxl reads the fills and fonts that cells refer to.
"""

from xml.etree.ElementTree import Element

from openpyxl.utils.escape import unescape

from open_deep_research.core.errors import DocumentError
from open_deep_research.documents.embedded import EmbeddedObjects
from open_deep_research.documents.office.symbols import in_font, tick_box
from open_deep_research.documents.package import Package
from open_deep_research.documents.sheets.margins import without_codes
from open_deep_research.documents.sheets.model import (
    LAST_COLUMN,
    Area,
    Cell,
    CellFormat,
    Formula,
    Sheet,
    Workbook,
    cell_at,
    column_number,
    letters,
)
from open_deep_research.documents.sheets.numbers import plain
from open_deep_research.documents.sheets.xlsx_styles import WorkbookStyles
from open_deep_research.documents.xml_tree import attribute, local_name, strip_namespaces, text_of


def read(package: Package, objects: EmbeddedObjects | None = None) -> Workbook:
    path = package.main_part("xl/workbook.xml")
    book, relations = package.tree(path), package.relations(path)
    paths = dict(relations.values())
    from_1904 = _is_on(attribute(book, "workbookPr", "date1904"))
    styles = WorkbookStyles(_optional(package, paths.get("styles")), _optional(package, paths.get("theme")), from_1904)
    people = {person.get("id"): person.get("displayName", "") for person in _optional(package, paths.get("person"))}
    strings: list[str] = []
    # Some writers declare this part and leave it out.
    if paths.get("sharedStrings", "") in package:
        strings = [_text(item) for item in package.stream(paths["sharedStrings"], set()) if item.tag.endswith("si")]
    sheets, unread = [], dict[str, list[str]]()
    for entry in book.iterfind("sheets/*"):
        sheet = Sheet(entry.get("name", ""), entry.get("state", "visible") != "visible")
        reader = _SheetReader(sheet, package, relations[entry.get(":id", "")].target, strings, styles)
        reader.read_cells()
        reader.read_comments(people)
        reader.read_drawings()
        reader.read_controls()
        if objects:
            sheet.objects += [
                objects.read_part(reader.relations.get(key), name) for key, name in reader.objects.items()
            ]
        sheets.append(sheet)
        for what in sorted(reader.unread):
            unread.setdefault(what, []).append(sheet.name)
    if not sheets:
        raise DocumentError("it has no sheets")
    notes = [f"{what} were not read, on: {', '.join(names)}." for what, names in unread.items()]
    if not styles.is_complete:
        notes.append("Some fonts or fills are invalid, so their colours and strike-through were not read.")
    return Workbook(sheets, notes)


class _SheetReader:
    def __init__(self, sheet: Sheet, package: Package, path: str, strings: list[str], styles: WorkbookStyles) -> None:
        self.sheet, self.package, self.path, self.strings = sheet, package, path, strings
        self.styles, self.relations = styles.by_number, package.relations(path)
        self.unread: set[str] = set()
        self.objects: dict[str, str] = {}
        """The program of each embedded object, by its relation's id."""
        self._shared_formulas: dict[str | None, Formula] = {}

    def read_cells(self) -> None:
        sheet, number = self.sheet, 0
        for element in self.package.stream(self.path, {"sheetData", "cols", "mergeCells", "hyperlinks"}):
            match local_name(element):
                case "row":
                    number = int(element.get("r") or number + 1)
                    self._read_row(element, number)
                case "col":
                    self._read_column(element)
                case "mergeCell":
                    sheet.merges.append(Area.parse(element.get("ref", "")))
                case "hyperlink":
                    self._read_link(element)
                case "headerFooter":
                    for margin in element:
                        kind = "Header" if margin.tag.endswith("Header") else "Footer"
                        sheet.margin(kind, without_codes(unescape(margin.text or "")))
                case "oleObjects" | "AlternateContent":
                    for item in strip_namespaces(element).iter("oleObject"):
                        self.objects[item.get(":id", "")] = item.get("progId", "")
                case "conditionalFormatting":
                    self.unread.add("Colours from conditional formatting")

    def _read_row(self, row: Element, number: int) -> None:
        # This loop is nearly all of the time that a big sheet takes.
        namespace, strings, styles = row.tag[:-3], self.strings, self.styles
        value_tag, formula_tag = namespace + "v", namespace + "f"
        values: dict[int, str] = {}
        shown: dict[int, str] = {}
        formats: dict[int, CellFormat] = {}
        column = 0
        for cell in row:
            address, kind, style = cell.get("r"), cell.get("t"), styles.get(cell.get("s"))
            column = column_number(address.rstrip("0123456789")) if address else column + 1
            value = cell.findtext(value_tag)
            if not value:
                if kind == "inlineStr" and (inline := cell.find(namespace + "is")) is not None:
                    value = _text(inline)
            elif kind == "s":
                value = strings[int(value)]
            elif kind is None or kind == "n":
                try:
                    if style and style.number_format:
                        value, form = style.number_format.read(float(value))
                        if form:
                            shown[column] = form
                    elif not value.isdigit() and (len(value) > 15 or value[-1] == "0" or "E" in value):
                        value = plain(float(value))
                except ValueError:  # Some writers leave text unmarked.
                    pass
            elif kind == "b":
                value = "TRUE" if _is_on(value) else "FALSE"
            elif kind == "d":
                value = value.replace("T", " ").removesuffix("Z").removesuffix(" 00:00:00")
            if value:
                is_drawn = style and style.symbol_font and kind in ("s", "str", "inlineStr")
                values[column] = _in_cell_font(value, style.symbol_font or "") if style and is_drawn else value
            if style and style.formatting and (value or style.formatting.fill):
                formats[column] = style.formatting if value else CellFormat(style.formatting.fill)
            if (formula := cell.find(formula_tag)) is not None:
                self._read_formula(formula, (number, column))
                if value == "" and kind == "str":
                    self.sheet.blank_results.add((number, column))
        if values:
            self.sheet.values.setdefault(number, values).update(values)
        if shown:
            self.sheet.shown[number] = shown
        if formats:
            self.sheet.formats[number] = formats
        if _is_on(row.get("hidden")):
            self.sheet.hidden_rows.append((number, number))
        if _is_on(row.get("customFormat")) and (fill := self._fill(row.get("s"))) and not formats:
            self.sheet.facts.append(f"Row {number} is filled {fill}.")

    def _read_formula(self, element: Element, cell: Cell) -> None:
        formula = Formula(element.text.replace("_xlfn.", ""), cell) if element.text else None
        if element.get("t") == "shared":
            if formula:
                self._shared_formulas[element.get("si")] = formula
            formula = self._shared_formulas.get(element.get("si"))
        if formula:
            self.sheet.formulas[cell] = formula

    def _read_column(self, element: Element) -> None:
        first, last = (min(int(element.get(end, 1)), LAST_COLUMN) for end in ("min", "max"))
        if _is_on(element.get("hidden")):
            self.sheet.hidden_columns.append((first, last))
        if fill := self._fill(element.get("style")):
            self.sheet.facts.append(f"Unused cells in {letters(first)}:{letters(last)} are filled {fill}.")

    def _fill(self, number: str | None) -> str:
        return style.formatting.fill if (style := self.styles.get(number)) and style.formatting else ""

    def _read_link(self, element: Element) -> None:
        relation_id = next((value for name, value in element.items() if name.endswith("}id")), "")
        target = self.relations[relation_id].target if relation_id in self.relations else ""
        if place := element.get("location"):
            target += f"#{place}"
        self.sheet.link(cell_at(element.get("ref", "").partition(":")[0]), target)

    def read_comments(self, people: dict[str | None, str]) -> None:
        threaded = set()
        for part in self._related("threadedComment"):
            for comment in part.iterfind("{*}threadedComment"):
                cell = cell_at(comment.get("ref", ""))
                threaded.add(cell)
                kind = "reply" if comment.get("parentId") else "comment"
                self.sheet.comment(cell, people.get(comment.get("personId"), ""), comment.findtext("{*}text", ""), kind)
        for part in self._related("comments"):
            authors = {str(index): author.text or "" for index, author in enumerate(part.iterfind("{*}authors/*"))}
            for comment in part.iterfind("{*}commentList/*"):
                # A thread is saved a second time, as a plain note for old versions of Excel.
                if (cell := cell_at(comment.get("ref", "").partition(":")[0])) not in threaded:
                    text = "".join(map(_text, comment.iterfind("{*}text")))
                    self.sheet.comment(cell, authors.get(comment.get("authorId", ""), ""), text)

    def read_drawings(self) -> None:
        for part in self._related("drawing"):
            for box in part.iterfind(".//{*}txBody"):
                lines = ("".join(run.text or "" for run in line.iterfind(".//{*}t")) for line in box)
                if text := " ".join(lines).strip():
                    self.sheet.facts.append(f"Text box: {text}")
            for tag, what in (("chart", "Charts"), ("pic", "Pictures")):
                if part.find(f".//{{*}}{tag}") is not None:
                    self.unread.add(what)

    def read_controls(self) -> None:
        """Read tick boxes, option buttons and lists, which float over the cells."""
        try:
            shapes = [shape for part in self._related("vmlDrawing") for shape in strip_namespaces(part).iter("shape")]
        except DocumentError:  # Excel leaves HTML's open tags in this part.
            self.unread.add("Any tick boxes and lists")
            return
        for shape in shapes:
            kind, state = attribute(shape, "ClientData", "ObjectType"), ""
            if kind in ("Checkbox", "Radio"):
                state = f"{tick_box(text_of(shape.find('*/Checked')) == '1')} {text_of(shape.find('textbox'))}"
            elif kind in ("Drop", "List") and (choice := text_of(shape.find("*/Sel"))).strip("0"):
                state = f"choice {choice} of {text_of(shape.find('*/FmlaRange')) or 'a list'}"
            anchor = text_of(shape.find("*/Anchor")).replace(",", " ").split()
            if state and len(anchor) > 2 and anchor[0].isdecimal() and anchor[2].isdecimal():
                self.sheet.remark((int(anchor[2]) + 1, int(anchor[0]) + 1), "form", state)
            elif state:
                self.sheet.facts.append(f"Form: {state}")

    def _related(self, kind: str) -> list[Element]:
        return [_optional(self.package, part.target) for part in self.relations.values() if part.kind == kind]


def _optional(package: Package, name: str | None) -> Element:
    """Parse a part, or return an empty element if it is missing."""
    return package.tree(name, keep_namespaces=True) if name and name in package else Element("missing")


def _is_on(flag: str | None) -> bool:
    return flag in ("1", "true")


class _RichText(str):
    """Text whose runs have fonts of their own, after an opening that has the cell's."""

    opening = 0


def _in_cell_font(text: str, font: str) -> str:
    end = text.opening if isinstance(text, _RichText) else len(text)
    return in_font(text[:end], font) + text[end:]


def _text(item: Element) -> str:
    """Return plain or rich text, without its phonetic guide."""
    text, opening = "", None
    for child in item:
        if child.tag.endswith("}t"):
            text += unescape(child.text or "")
        elif child.tag.endswith("}r") and (run := unescape(child.findtext("{*}t", ""))):
            if font := attribute(child, "{*}rPr/{*}rFont", "val"):
                run, opening = in_font(run, font), len(text) if opening is None else opening
            # Raised digits would otherwise run into the number before them.
            if run.lstrip("-−")[:1].isdigit() and child.find("{*}rPr/{*}vertAlign[@val='superscript']") is not None:
                run = f"^{run}"
            strike = child.find("{*}rPr/{*}strike")
            text += f"~~{run}~~" if strike is not None and _is_on(strike.get("val", "1")) else run
    if opening is None:
        return text
    rich = _RichText(text)
    rich.opening = opening
    return rich
