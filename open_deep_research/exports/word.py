"""A Word document with real styles, lists and tables, and markers that lead to the bibliography."""

import io
import unicodedata
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

import docx
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Pt, RGBColor

from open_deep_research.core.text import clip
from open_deep_research.exports.columns import PADDING, Fitted, fit
from open_deep_research.exports.compose import east_asian_language
from open_deep_research.exports.document import (
    ACCENT,
    ALERT,
    ALERT_TINT,
    FAINT,
    INK,
    LINE,
    TINT,
    Block,
    Code,
    ExportDocument,
    HeadingBlock,
    Items,
    Paragraph,
    Picture,
    Quote,
    RuleBlock,
    TableBlock,
    TextRun,
    all_text,
    text_of,
)

_PAGE, _MARGIN, _STEP = (595.3, 841.9), 64, 20
_WIDTH = _PAGE[0] - 2 * _MARGIN
# Name: size, colour, space before and after.
_PARAGRAPH_STYLES = {
    "Normal": (10.5, INK, 0, 7),
    "Title": (22, INK, 0, 12),
    "Heading 1": (15, INK, 16, 5),
    "Heading 2": (12.5, INK, 12, 4),
    **dict.fromkeys(("Heading 3", "Heading 4", "Heading 5"), (10.5, INK, 10, 3)),
    "Quote": (10.5, FAINT, 0, 7),
    "Caption": (9, FAINT, 0, 10),
    "List Paragraph": (10.5, INK, 0, 7),
    "Source Code": (9, INK, 4, 9),
    "Table Text": (9, INK, 3, 3),
    "Bibliography": (9.5, INK, 0, 5),
    "Warning": (9.5, ALERT, 0, 7),
}
_RUN_STYLES = {"code": "Verbatim Char", "mark": "Audit Mark", "cite": "Citation Marker"}
_ROLES = {"warning": "Warning", "reference": "Bibliography"}
_EAST_ASIAN_TAGS = {"ja": "ja-JP", "ko": "ko-KR", "zh": "zh-CN"}


def as_word(document: ExportDocument) -> bytes:
    word = docx.Document()
    _set_up(word, document)
    word.add_paragraph(document.title, "Title")
    _Writer(word).blocks(document.blocks, _Place())
    word.save(file := io.BytesIO())
    return file.getvalue()


def _element(tag: str, *children: Any, **attributes: object) -> Any:
    element = OxmlElement(f"w:{tag}", {qn(f"w:{name}"): str(value) for name, value in attributes.items()})
    element.extend(children)
    return element


def _shade(colour: str) -> Any:
    return _element("shd", val="clear", color="auto", fill=colour)


def _border(side: str, eighths: int = 4, space: int = 0) -> Any:
    return _element(side, val="single", sz=eighths, space=space, color=LINE)


def _set_up(word: Any, document: ExportDocument) -> None:
    about, page, styles = word.core_properties, word.sections[0], word.styles
    about.title, about.author, about.comments = clip(document.title, 255), "", ""
    about.created = about.modified = datetime.now(UTC)
    page.page_width, page.page_height = map(Pt, _PAGE)
    page.left_margin = page.right_margin = page.top_margin = page.bottom_margin = Pt(_MARGIN)
    footer = page.footer.paragraphs[0]
    footer.alignment = WD_ALIGN_PARAGRAPH.CENTER
    footer._p.append(_element("fldSimple", _element("r"), instr="PAGE"))
    for setting in word.settings.element.xpath("//w:compatSetting[@w:name='compatibilityMode']"):
        setting.set(qn("w:val"), "15")
    for language in styles.element.xpath("w:docDefaults//w:lang"):
        tag = document.language
        east_asian = tag if tag[:2] in _EAST_ASIAN_TAGS else east_asian_language(all_text(document))
        if east_asian:
            language.set(qn("w:eastAsia"), _EAST_ASIAN_TAGS.get(east_asian, east_asian))
        if tag and tag != east_asian:
            language.set(qn("w:val"), tag)

    for name, (size, colour, before, after) in _PARAGRAPH_STYLES.items():
        if name not in styles:
            styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH).base_style = styles["Normal"]
        style = styles[name]
        style.font.size, style.font.color.rgb = Pt(size), RGBColor.from_string(colour)
        style.paragraph_format.space_before, style.paragraph_format.space_after = Pt(before), Pt(after)
    for name in (*_RUN_STYLES.values(), "Hyperlink"):
        styles.add_style(name, WD_STYLE_TYPE.CHARACTER)
    for name, colour in (("Hyperlink", ACCENT), ("Citation Marker", ACCENT), ("Audit Mark", ALERT)):
        styles[name].font.color.rgb = RGBColor.from_string(colour)
    styles["Normal"].font.name = "Calibri"
    styles["Source Code"].font.name = styles["Verbatim Char"].font.name = "Consolas"
    styles["Citation Marker"].font.size = Pt(8.5)
    styles["Audit Mark"].font.bold = styles["Title"].font.bold = True
    styles["Caption"].font.bold = styles["Quote"].font.italic = False
    styles["Audit Mark"].element.rPr.append(_shade(ALERT_TINT))
    styles["Source Code"].element.pPr.insert(0, _shade(TINT))
    styles["Warning"].element.pPr.insert(0, _shade(ALERT_TINT))
    styles["Quote"].element.pPr.insert(0, _element("pBdr", _border("left", 18, 8)))
    styles["Caption"].paragraph_format.alignment = WD_ALIGN_PARAGRAPH.CENTER
    styles["Table Text"].paragraph_format.line_spacing = styles["Source Code"].paragraph_format.line_spacing = 1
    hanging = styles["Bibliography"].paragraph_format
    hanging.left_indent, hanging.first_line_indent = Pt(_STEP), Pt(-_STEP)


def _ems(text: str) -> float:
    return sum(1 if unicodedata.east_asian_width(character) in "WF" else 0.7 for character in text)


@dataclass(frozen=True)
class _Place:
    style: str = "Normal"
    depth: int = 0


class _Writer:
    def __init__(self, word: Any) -> None:
        self._word = word
        # python-docx searches all styles each time that it is given one.
        self._style_ids = {style.name: style.style_id for style in word.styles}

    def blocks(self, blocks: list[Block], place: _Place) -> None:
        for block in blocks:
            self._block(block, place)

    def _block(self, block: Block, place: _Place) -> None:
        match block:
            case HeadingBlock(level, spans):
                self._paragraph(spans, _Place(f"Heading {level}"))
            case Paragraph(spans, role):
                self._paragraph(spans, replace(place, style=_ROLES.get(role, place.style)))
            case Code(text):
                self._paragraph([TextRun(text)], replace(place, style="Source Code"))
            case Quote(blocks):
                self.blocks(blocks, _Place("Quote", place.depth + 1))
            case Items():
                self._items(block, _Place("List Paragraph", place.depth + 1))
            case TableBlock():
                for fitted in fit(block, _WIDTH, _ems):
                    self._table(fitted)
            case Picture(_, caption, png, width, height):
                paragraph = self._paragraph([], _Place())
                paragraph.alignment, paragraph.paragraph_format.keep_with_next = WD_ALIGN_PARAGRAPH.CENTER, True
                scale = min(0.75, _WIDTH / width, 400 / height)
                shape = paragraph.add_run().add_picture(io.BytesIO(png), Pt(width * scale), Pt(height * scale))
                shape._inline.docPr.set("descr", text_of(caption))
                self._paragraph(caption, _Place("Caption"))
            case RuleBlock():
                self._paragraph([], _Place())._p.pPr.append(_element("pBdr", _border("bottom")))

    def _paragraph(self, spans: list[TextRun], place: _Place) -> Any:
        paragraph = self._word.add_paragraph()
        if place.depth:
            paragraph.paragraph_format.left_indent = Pt(_STEP * min(place.depth, 9))
        self._fill(paragraph, spans, place.style)
        return paragraph

    def _fill(self, paragraph: Any, spans: list[TextRun], style: str, size: float | None = None) -> None:
        paragraph._p.style = self._style_ids[style]
        for span in spans:
            run = paragraph.add_run(span.text)
            if name := _RUN_STYLES.get(span.kind, "Hyperlink" if span.link or span.kind == "target" else ""):
                run._r.style = self._style_ids[name]
            for look, wanted in (("bold", span.bold), ("italic", span.italic), ("strike", span.struck)):
                if wanted:
                    setattr(run.font, look, True)
            if size:
                run.font.size = Pt(size)
            if span.link:
                link = _element("hyperlink", run._r)
                link.set(qn("r:id"), paragraph.part.relate_to(span.link, RELATIONSHIP_TYPE.HYPERLINK, is_external=True))
                paragraph._p.append(link)
            elif span.kind == "cite":
                paragraph._p.append(_element("hyperlink", run._r, anchor=f"source_{span.number}"))
            elif span.kind == "target":
                run._r.addprevious(_element("bookmarkStart", id=span.number, name=f"source_{span.number}"))
                run._r.addnext(_element("bookmarkEnd", id=span.number))

    def _items(self, block: Items, place: _Place) -> None:
        level = min(place.depth, 9) - 1
        definition = _element(
            "lvl",
            _element("start", val=1 if block.start is None else block.start),
            _element("numFmt", val="bullet" if block.start is None else "decimal"),
            _element("lvlText", val="•" if block.start is None else f"%{level + 1}."),
            _element("pPr", _element("ind", left=20 * _STEP * (level + 1), hanging=18 * _STEP)),
            ilvl=level,
        )
        # Each list has a definition of its own, or it would count on from the one before.
        numbering = self._word.part.numbering_part.element
        identity = len(numbering)
        numbering.num_lst[0].addprevious(_element("abstractNum", definition, abstractNumId=identity))
        number = numbering.add_num(identity).numId
        for item in block.items:
            spans, rest = (item[0].spans, item[1:]) if item and isinstance(item[0], Paragraph) else ([], item)
            bullet = self._paragraph(spans, _Place(place.style))._p.pPr.get_or_add_numPr()
            bullet.get_or_add_ilvl().val, bullet.get_or_add_numId().val = level, number
            self.blocks(rest, place)

    def _table(self, fitted: Fitted) -> None:
        table = self._word.add_table(0, len(fitted.widths))
        table.autofit = False
        margins = (_element(side, w=int(20 * PADDING), type="dxa") for side in ("left", "right"))
        layout = table._tbl.tblPr.find(qn("w:tblLayout"))
        layout.addprevious(_element("tblBorders", _border("bottom"), _border("insideH")))
        layout.addnext(_element("tblCellMar", *margins))
        for column, width in zip(table.columns, fitted.widths, strict=True):
            column.width = Pt(width)
        for index, contents in enumerate(fitted.table.rows):
            row = table.add_row()
            if sum(len(text_of(spans)) for spans in contents) < 600:
                row._tr.get_or_add_trPr().append(_element("cantSplit"))
            if index == 0:
                row._tr.get_or_add_trPr().append(_element("tblHeader"))
            for cell, spans, side in zip(row.cells, contents, fitted.table.alignments, strict=True):
                paragraph = cell.paragraphs[0]
                if index == 0:
                    cell._tc.get_or_add_tcPr().append(_shade(TINT))
                    paragraph.paragraph_format.keep_with_next = True
                    spans = [replace(span, bold=True) for span in spans]
                paragraph.alignment = getattr(WD_ALIGN_PARAGRAPH, side.upper())
                self._fill(paragraph, spans, "Table Text", fitted.size)
        # Word joins tables that touch.
        gap = self._paragraph([], _Place()).paragraph_format
        gap.space_after, gap.line_spacing = Pt(0), Pt(10)
