"""Read OpenDocument texts and presentations."""

from collections.abc import Iterable, Iterator
from xml.etree.ElementTree import Element

from open_deep_research.core.evidence import Document
from open_deep_research.documents.embedded import EmbeddedObjects
from open_deep_research.documents.html.tables import Cell
from open_deep_research.documents.numerals import STYLE_OF_FIRST, numeral
from open_deep_research.documents.office import markup
from open_deep_research.documents.office.markup import PLAIN, Block, Run, RunStyle, integer, join_blocks, join_runs
from open_deep_research.documents.office.odf_objects import control_value, field_value, formula, read_object
from open_deep_research.documents.office.symbols import in_font
from open_deep_research.documents.outline import Outline
from open_deep_research.documents.payload import Payload
from open_deep_research.documents.xml_tree import attribute, text_of

_CHARACTERS = {"s": " ", "tab": " ", "line-break": "\n"}
_UNSHOWN = {"binary-data", "page-number", "number", "forms"}
_MAX_REPEATS = 100
_MAX_INHERITANCE = 12


class _Reader:
    def __init__(self, objects: EmbeddedObjects, *roots: Element) -> None:
        self._objects = objects
        self._faces = {face.get(":name"): face.get(":font-family") for root in roots for face in root.iter("font-face")}
        controls = (control for root in roots for form in root.iter("form") for control in form)
        self._controls = {control.get(":id"): control for control in controls}
        self.styles = {style.get(":name"): style for root in roots for style in root.iter("style")}
        self._lists = {style.get(":name"): style for root in roots for style in root.iter("list-style")}
        self._last_numbers: dict[tuple[str | None, int], int] = {}
        self.asides: list[str] = []

    def blocks(self, nodes: Iterable[Element], *, emphasise: bool = True) -> Iterator[Block]:
        for node in nodes:
            if node.tag in ("p", "h"):
                floats: list[Block] = []
                runs = [run for run in self._runs(node, PLAIN, floats) if run[1]]
                text = join_runs(runs, emphasise=emphasise and node.tag == "p").strip()
                level = min(integer(node.get(":outline-level"), 1), 6) if node.tag == "h" and emphasise else 0
                yield from filter(lambda block: block.text, [Block(text and f"{'#' * level} {text}".lstrip()), *floats])
            elif node.tag == "list":
                yield from self._items(node, node.get(":style-name"), 0)
            elif node.tag == "table":
                yield Block(markup.table(list(self._rows(node))))
            elif node.tag == "object" and (inner := node.find("document")) is not None:
                yield from _Reader(self._objects, inner).blocks(inner.findall("body"))
            elif node.tag in ("object", "object-ole"):
                yield Block(read_object(self._objects, node))
            elif node.tag == "control":
                yield Block(self._control(node))
            elif node.tag == "desc" and node.text:
                yield Block(markup.picture(text_of(node)))
            elif node.tag == "annotation":
                self.asides.append(markup.comment(node.findtext("creator") or "", join_blocks(self.blocks(node))))
            elif node.tag in ("notes", "deletion"):
                if text := join_blocks(self.blocks(node)):
                    self.asides.append(f"Notes: {text}" if node.tag == "notes" else f"Deleted: ~~{text}~~")
            elif node.get(":class") == "title":
                title = " ".join(join_blocks(self.blocks(node, emphasise=False)).split())
                yield Block(title and f"# {title}")
            elif node.tag not in _UNSHOWN:
                yield from self.blocks(node, emphasise=emphasise)

    def _control(self, node: Element) -> str:
        control = self._controls.get(node.get(":control", ""))
        return "" if control is None else control_value(control)

    def _items(self, items: Element, style: str | None, level: int) -> Iterator[Block]:
        levels = self._lists.get(style, Element("none"))
        counters = levels.findall("list-level-style-number")
        counter = next(
            (one for place, one in enumerate(counters, 1) if integer(one.get(":level"), place) == level + 1),
            Element("none"),
        )
        form = counter.get(":num-format", "")
        number = integer(counter.get(":start-value"), 1) - 1
        if items.get(":continue-numbering") == "true" or items.get(":continue-list"):
            number = self._last_numbers.get((style, level), number)
        for item in items:
            number = integer(item.get(":start-value"), number + 1)
            self._last_numbers[style, level] = number
            label = f"{numeral(number, STYLE_OF_FIRST.get(form, ''))}." if form else "-"
            for child in item:
                if child.tag == "list":
                    yield from self._items(child, child.get(":style-name") or style, level + 1)
                    continue
                for block in self.blocks([child]):
                    yield block if child.tag == "h" else Block(f"{'  ' * level}{label} {block.text}", True)
                    label = " "

    def _rows(self, parent: Element) -> Iterator[list[Cell]]:
        for row in parent:
            if row.tag != "table-row":
                yield from self._rows(row)
                continue
            cells = []
            for node in row.findall("table-cell"):
                cell = markup.cell(
                    self.blocks(node, emphasise=False),
                    rows=integer(node.get(":number-rows-spanned"), 1),
                    columns=integer(node.get(":number-columns-spanned"), 1),
                    is_header=parent.tag == "table-header-rows",
                )
                cells += [
                    Cell(*cell) for _ in range(min(integer(node.get(":number-columns-repeated"), 1), _MAX_REPEATS))
                ]
            yield cells

    def _runs(self, parent: Element, look: RunStyle, floats: list[Block], font: str = "") -> Iterator[Run]:
        font = self._font(parent.get(":style-name")) or font
        look = self._look(parent.get(":style-name"), look)
        yield look, in_font(parent.text or "", font).replace("\n", " ")
        for node in parent:
            if node.tag in _CHARACTERS:
                yield look, _CHARACTERS[node.tag]
            elif node.tag == "a":
                text = join_runs([run for run in self._runs(node, look, floats, font) if run[1]])
                yield PLAIN, markup.link(text, node.get(":href", ""))
            elif node.tag == "note":
                label = f"[^{text_of(node.find('note-citation'))}]"
                self.asides.append(f"{label}: {join_blocks(self.blocks(node))}")
                yield PLAIN, label
            elif node.tag in ("frame", "custom-shape", "g", "annotation"):
                blocks = list(self.blocks([node]))
                # A formula is part of its sentence.
                if node.find("object") is not None and blocks and blocks[0].text.startswith("$"):
                    yield PLAIN, blocks[0].text
                else:
                    floats += blocks
            elif node.tag == "control":
                yield PLAIN, self._control(node)
            elif node.tag == "fieldmark":
                yield PLAIN, field_value(node)
            elif node.tag == "drop-down" and not node.text:
                yield (
                    look,
                    next((item.get(":value", "") for item in node if item.get(":current-selected") == "true"), ""),
                )
            elif node.tag not in _UNSHOWN:
                yield from self._runs(node, look, floats, font)
            yield look, in_font(node.tail or "", font).replace("\n", " ")

    def _font(self, name: str | None) -> str:
        for _ in range(_MAX_INHERITANCE):
            if name is None or (style := self.styles.get(name)) is None:
                break
            face = attribute(style, "text-properties", ":font-name")
            if font := self._faces.get(face) or face or attribute(style, "text-properties", ":font-family"):
                return font
            name = style.get(":parent-style-name")
        return ""

    def _look(self, name: str | None, outer: RunStyle) -> RunStyle:
        style = self.styles[name].find("text-properties") if name in self.styles else None
        if style is None:
            return outer
        position = style.get(":text-position", "0")
        return RunStyle(
            markup.emphasis(bold=style.get(":font-weight") == "bold", italic=style.get(":font-style") == "italic")
            or outer.emphasis,
            outer.script if position.startswith("0") else "_" if position.startswith(("sub", "-")) else "^",
            outer.is_struck or style.get(":text-line-through-style", "none") != "none",
            outer.is_hidden or style.get(":display") == "none",
        )

    def write(self, parent: Element) -> str:
        self.asides = []
        text = join_blocks(self.blocks(parent))
        return "\n\n".join(filter(None, [text, *self.asides]))


def read_opendocument(payload: Payload) -> Document:
    package = payload.package
    package.check_not_encrypted()
    content = package.tree("content.xml")
    if content.tag == "math":
        return Document(formula(content))
    # A flat file has its styles and its title beside its content.
    common = package.tree("styles.xml") if "styles.xml" in package else content
    outline = Outline()
    reader = _Reader(EmbeddedObjects(payload, outline.notes), common, content)
    for chart in content.findall("body/chart"):
        outline.add(reader.write(chart))
    for number, page in enumerate(content.findall("body/*/page"), 1):
        style = reader.styles.get(page.get(":style-name"), page)
        is_hidden = attribute(style, "drawing-page-properties", ":visibility") == "hidden"
        outline.add(f"[slide {number}, hidden]" if is_hidden else f"[slide {number}]", f"slide {number}")
        outline.add(reader.write(page))
    for body in content.findall("body/text"):
        outline.add(reader.write(body))
        margins = ((part.tag.partition("-")[0], reader.write(part)) for part in common.findall("*/master-page/*"))
        outline.add("\n".join(dict.fromkeys(f"{kind.title()}: {text}" for kind, text in margins if text)))
    return outline.document(package.title("meta.xml") or content.findtext("meta/title", ""))
