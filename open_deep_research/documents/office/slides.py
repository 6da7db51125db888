"""Read PowerPoint presentations, slide by slide."""

from collections.abc import Iterator
from functools import cached_property
from xml.etree.ElementTree import Element

from open_deep_research.core.errors import DocumentError
from open_deep_research.core.evidence import Document
from open_deep_research.documents.embedded import EmbeddedObjects
from open_deep_research.documents.numerals import numeral
from open_deep_research.documents.office import markup
from open_deep_research.documents.office.graphics import graphic
from open_deep_research.documents.office.markup import PLAIN, Block, Run, RunStyle, integer, join_blocks, join_runs
from open_deep_research.documents.office.maths import equation
from open_deep_research.documents.office.pictures import mark_picture
from open_deep_research.documents.office.symbols import in_font, private_in_font
from open_deep_research.documents.outline import Outline
from open_deep_research.documents.payload import Payload
from open_deep_research.documents.xml_tree import attribute

_TRUE, _FALSE = ("1", "true"), ("0", "false")


class _Slide:
    """A slide, or its page of notes."""

    def __init__(self, objects: EmbeddedObjects, part: str) -> None:
        self._objects = objects
        self._package = package = objects.payload.package
        self._relations = package.relations(part)
        self.root = package.tree(part)
        self.title = ""

    def related(self, kind: str) -> list[str]:
        return [part.target for part in self._relations.values() if part.kind == kind]

    @cached_property
    def text(self) -> str:
        blocks = [block for tree in self.root.findall("cSld/spTree") for block in self._shapes(tree)]
        return join_blocks([Block(f"# {self.title}" if self.title else ""), *blocks])

    def _shapes(self, group: Element) -> Iterator[Block]:
        """Yield the shapes' text in PowerPoint's reading order."""
        for shape in group:
            if shape.tag == "AlternateContent":
                yield from next(filter(None, (list(self._shapes(choice)) for choice in shape)), [])
            elif shape.tag in ("sp", "pic", "graphicFrame", "grpSp", "cxnSp"):
                blocks = list(self._shape(shape))
                if attribute(shape, "*/cNvPr", "hidden") in _TRUE and (text := join_blocks(blocks)):
                    blocks = [Block(f"[hidden: {text}]")]
                yield from blocks

    def _shape(self, shape: Element) -> Iterator[Block]:
        placeholder = shape.find("*/nvPr/ph")
        role = "" if placeholder is None else placeholder.get("type", "body")
        if shape.tag == "grpSp":
            yield from self._shapes(shape)
        elif role in ("title", "ctrTitle") and not self.title:
            self.title = " ".join(join_blocks(self._paragraphs(shape, emphasise=False)).split())
        elif role not in ("sldNum", "sldImg"):
            if marker := mark_picture(self._package, self._relations, shape, attribute(shape, "*/cNvPr", "descr")):
                yield Block(marker)
            yield from self._paragraphs(shape, has_bullets=role in ("body", "obj") and self.root.tag == "sld")
            for content in shape.findall("graphic/graphicData/*"):
                if content.tag == "tbl":
                    yield Block(self._table(content))
                elif content.tag in ("chart", "relIds"):
                    relation = self._relations.get(content.get(":id") or content.get(":dm", ""))
                    yield Block(graphic(self._package, relation))
                elif (item := next(content.iter("oleObj"), None)) is not None:
                    relation = self._relations.get(item.get(":id", ""))
                    yield Block(self._objects.read_part(relation, item.get("progId", "")))

    def _table(self, table: Element) -> str:
        rows = [
            [
                markup.cell(
                    self._paragraphs(cell, emphasise=False),
                    rows=integer(cell.get("rowSpan"), 1),
                    columns=integer(cell.get("gridSpan"), 1),
                )
                for cell in row.findall("tc")
                if cell.get("hMerge") not in _TRUE and cell.get("vMerge") not in _TRUE
            ]
            for row in table.findall("tr")
        ]
        return markup.table(rows)

    def _paragraphs(self, shape: Element, *, has_bullets: bool = False, emphasise: bool = True) -> Iterator[Block]:
        counters: dict[int, int] = {}
        for paragraph in shape.findall("txBody/p"):
            if not (text := join_runs(list(self._runs(paragraph)), emphasise=emphasise).strip()):
                continue
            level = min(integer(attribute(paragraph, "pPr", "lvl")), 8)
            settings = {setting.tag: setting for setting in paragraph.findall("pPr/*")}
            numbering = settings.get("buAutoNum")
            deepest = level - 1 if numbering is None else level
            counters = {depth: n for depth, n in counters.items() if depth <= deepest}
            if numbering is not None:
                counters[level] = counters.get(level, integer(numbering.get("startAt"), 1) - 1) + 1
                yield Block(f"{'  ' * level}{numeral(counters[level], numbering.get('type', ''))}. {text}", True)
            elif "buChar" in settings or (has_bullets and "buNone" not in settings):
                yield Block(f"{'  ' * level}- {text}", True)
            else:
                yield Block(text)

    def _runs(self, paragraph: Element) -> Iterator[Run]:
        for run in paragraph:
            if run.tag == "br":
                yield PLAIN, "\n"
            elif text := run.findtext("t"):
                text = private_in_font(text, attribute(run, "rPr/sym", "typeface"))
                text = in_font(text, attribute(run, "rPr/latin", "typeface"))
                style = next((properties.attrib for properties in run.findall("rPr")), {})
                baseline = style.get("baseline", "0").rstrip("%")
                if relation := self._relations.get(attribute(run, "rPr/hlinkClick", ":id")):
                    text = markup.link(text, relation.target) if relation.kind == "hyperlink" else text
                look = RunStyle(
                    markup.emphasis(bold=style.get("b") in _TRUE, italic=style.get("i") in _TRUE),
                    "" if baseline == "0" else "_" if baseline.startswith("-") else "^",
                    style.get("strike", "noStrike") != "noStrike",
                )
                yield look, text
            else:
                yield from ((PLAIN, equation(math)) for math in run.iter("oMath"))


def read_slides(payload: Payload) -> Document:
    package = payload.package
    main = package.main_part("ppt/presentation.xml")
    parts = package.relations(main)
    authors = {
        author.get("id", ""): author.get("name", "")
        for kind, part in parts.values()
        if kind in ("commentAuthors", "authors") and part in package
        for author in package.tree(part)
    }
    outline, title, has_text = Outline(), "", False
    objects = EmbeddedObjects(payload, outline.notes)
    for number, entry in enumerate(package.tree(main).findall("sldIdLst/sldId"), 1):
        label = f"slide {number}"
        try:
            slide = _Slide(objects, parts[entry.get(":id", "")].target)
            texts = [slide.text]
        except DocumentError as error:
            outline.notes.append(f"Slide {number} was not read: {error}.")
            continue
        try:
            texts += _remarks(objects, slide, authors)
        except DocumentError as error:
            outline.notes.append(f"The notes and comments of slide {number} were not read: {error}.")
        title, has_text = title or slide.title, has_text or any(texts)
        outline.add(f"[{label}, hidden]" if slide.root.get("show") in _FALSE else f"[{label}]", label)
        outline.add("\n\n".join(filter(None, texts)))
    if not has_text:
        raise DocumentError(" ".join(outline.notes) or "its slides have no text; pictures in them are not read")
    return outline.document(title or package.title())


def _remarks(objects: EmbeddedObjects, slide: _Slide, authors: dict[str, str]) -> Iterator[str]:
    for part in slide.related("notesSlide"):
        if notes := _Slide(objects, part).text:
            yield f"Notes: {notes}"
    for part in slide.related("comments"):
        for thread in objects.payload.package.tree(part).iter("cm"):
            for remark in (thread, *thread.iter("reply")):
                lines = ("".join(text.text or "" for text in line.iter("t")) for line in remark.findall("txBody/p"))
                yield markup.comment(
                    authors.get(remark.get("authorId", ""), ""), remark.findtext("text") or " ".join(lines)
                )
