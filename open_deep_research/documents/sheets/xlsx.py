"""xlsx and xlsm: values and formatting in one streamed pass over each sheet."""

import posixpath
import re
from typing import NamedTuple
from urllib.parse import unquote
from xml.etree.ElementTree import Element, fromstring
from zipfile import ZipFile

from open_deep_research.core.errors import DocumentError
from open_deep_research.documents.sheets.markup import local, stream
from open_deep_research.documents.sheets.model import (
    LAST_COLUMN,
    Area,
    Cell,
    Formula,
    Look,
    Sheet,
    Workbook,
    cell_at,
    column_number,
    letters,
)
from open_deep_research.documents.sheets.numbers import plain
from open_deep_research.documents.sheets.xlsx_styles import Styles, is_on, is_struck

_ESCAPE = re.compile(r"_x([0-9A-Fa-f]{4})_")


class _Relation(NamedTuple):
    kind: str
    target: str


class _Parts:
    def __init__(self, archive: ZipFile) -> None:
        self.archive = archive
        self._names = {name.replace("\\", "/").lower(): name for name in archive.namelist()}

    def has(self, path: str) -> bool:
        return path.lower() in self._names

    def name(self, path: str) -> str:
        if name := self._names.get(path.lower()) or self._names.get(unquote(path).lower()):
            return name
        raise DocumentError(f"it seems damaged (its part {path[:80]} is missing)")

    def tree(self, path: str) -> Element:
        """An empty element for a part that is not there."""
        return fromstring(self.archive.read(self.name(path))) if self.has(path) else Element("missing")

    def relations(self, path: str) -> dict[str, _Relation]:
        folder, name = posixpath.split(path)
        found = {}
        for entry in self.tree(posixpath.join(folder, "_rels", f"{name}.rels")):
            target = entry.get("Target", "")
            if entry.get("TargetMode") != "External":
                target = posixpath.normpath(posixpath.join(folder, target)).lstrip("/")
            found[entry.get("Id", "")] = _Relation(entry.get("Type", "").rpartition("/")[2], target)
        return found


def read(archive: ZipFile) -> Workbook:
    parts = _Parts(archive)
    path = dict(parts.relations("").values()).get("officeDocument", "xl/workbook.xml")
    book, relations = parts.tree(parts.name(path)), parts.relations(path)
    paths = dict(relations.values())
    from_1904 = any(is_on(entry.get("date1904")) for entry in book.iterfind("{*}workbookPr"))
    styles = Styles(parts.tree(paths.get("styles", "")), parts.tree(paths.get("theme", "")), from_1904)
    people = {person.get("id"): person.get("displayName", "") for person in parts.tree(paths.get("person", ""))}
    strings: list[str] = []
    # Some writers declare this part and leave it out.
    if parts.has(paths.get("sharedStrings", "")):
        with archive.open(parts.name(paths["sharedStrings"])) as file:
            strings = [_text(item) for item in stream(file, set()) if item.tag.endswith("si")]
    sheets, unread = [], dict[str, list[str]]()
    for entry in book.iterfind("{*}sheets/*"):
        sheet = Sheet(entry.get("name", ""), entry.get("state", "visible") != "visible")
        reader = _SheetReader(sheet, parts, relations[_relation_id(entry)].target, strings, styles)
        reader.read_cells()
        reader.read_comments(people)
        reader.read_drawings()
        sheets.append(sheet)
        for what in sorted(reader.unread):
            unread.setdefault(what, []).append(sheet.name)
    if not sheets:
        raise DocumentError("it has no sheets")
    return Workbook(sheets, [f"{what} were not read, on: {', '.join(names)}." for what, names in unread.items()])


class _SheetReader:
    def __init__(self, sheet: Sheet, parts: _Parts, path: str, strings: list[str], styles: Styles) -> None:
        self.sheet, self.parts, self.path, self.strings = sheet, parts, path, strings
        self.styles, self.relations = styles.by_number, parts.relations(path)
        self.unread: set[str] = set()
        self._shared_formulas: dict[str | None, Formula] = {}

    def read_cells(self) -> None:
        sheet, number = self.sheet, 0
        with self.parts.archive.open(self.parts.name(self.path)) as file:
            for element in stream(file, {"sheetData", "cols", "mergeCells", "hyperlinks"}):
                match local(element):
                    case "row":
                        number = int(element.get("r") or number + 1)
                        self._read_row(element, number)
                    case "col":
                        self._read_column(element)
                    case "mergeCell":
                        sheet.merges.append(Area.parse(element.get("ref", "")))
                    case "hyperlink":
                        self._read_link(element)
                    case "conditionalFormatting":
                        self.unread.add("Colours from conditional formatting")

    def _read_row(self, row: Element, number: int) -> None:
        # This loop is nearly all of the time that a big sheet takes.
        namespace, strings, styles = row.tag[:-3], self.strings, self.styles
        value_tag, formula_tag = namespace + "v", namespace + "f"
        values: dict[int, str] = {}
        shown: dict[int, str] = {}
        looks: dict[int, Look] = {}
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
                value = "TRUE" if is_on(value) else "FALSE"
            elif kind == "d":
                value = value.replace("T", " ").removesuffix("Z").removesuffix(" 00:00:00")
            if value:
                values[column] = value
            if style and style.look and (value or style.look.fill):
                looks[column] = style.look if value else Look(style.look.fill)
            if (formula := cell.find(formula_tag)) is not None:
                self._read_formula(formula, (number, column))
                if value == "" and kind == "str":
                    self.sheet.blank_results.add((number, column))
        if values:
            self.sheet.values.setdefault(number, values).update(values)
        if shown:
            self.sheet.shown[number] = shown
        if looks:
            self.sheet.looks[number] = looks
        if is_on(row.get("hidden")):
            self.sheet.hidden_rows.append((number, number))
        if is_on(row.get("customFormat")) and (fill := self._fill(row.get("s"))) and not looks:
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
        if is_on(element.get("hidden")):
            self.sheet.hidden_columns.append((first, last))
        if fill := self._fill(element.get("style")):
            self.sheet.facts.append(f"Unused cells in {letters(first)}:{letters(last)} are filled {fill}.")

    def _fill(self, number: str | None) -> str:
        return style.look.fill if (style := self.styles.get(number)) and style.look else ""

    def _read_link(self, element: Element) -> None:
        relation, place = self.relations.get(_relation_id(element)), element.get("location")
        target = (relation.target if relation else "") + (f"#{place}" if place else "")
        self.sheet.link(cell_at(element.get("ref", "").partition(":")[0]), target)

    def read_comments(self, people: dict[str | None, str]) -> None:
        threaded = set()
        for part in self._related("threadedComment"):
            for comment in part.iterfind("{*}threadedComment"):
                threaded.add(cell := cell_at(comment.get("ref", "")))
                author, kind = (
                    people.get(comment.get("personId"), ""),
                    "reply" if comment.get("parentId") else "comment",
                )
                self.sheet.comment(cell, author, comment.findtext("{*}text", ""), kind)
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

    def _related(self, kind: str) -> list[Element]:
        return [self.parts.tree(relation.target) for relation in self.relations.values() if relation.kind == kind]


def _relation_id(element: Element) -> str:
    return next((value for name, value in element.items() if name.endswith("}id")), "")


def _text(item: Element) -> str:
    """Plain or rich text, without its phonetic guide."""
    text = ""
    for child in item:
        if child.tag.endswith("}t"):
            text += child.text or ""
        elif child.tag.endswith("}r") and (run := child.findtext("{*}t")):
            # Raised digits would otherwise run into the number before them.
            if run.lstrip("-−")[:1].isdigit() and child.find("{*}rPr/{*}vertAlign[@val='superscript']") is not None:
                run = f"^{run}"
            text += f"~~{run}~~" if is_struck(child.find("{*}rPr")) else run
    return _ESCAPE.sub(lambda code: chr(int(code[1], 16)), text) if "_x" in text else text
