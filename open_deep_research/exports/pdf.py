"""A4 pages with an outline, and markers that lead to the bibliography."""

import io
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from reportlab import platypus
from reportlab.lib.pagesizes import A4

from open_deep_research.core.text import clip, count
from open_deep_research.exports.columns import PADDING, Fitted, fit
from open_deep_research.exports.document import (
    ALERT,
    ALERT_TINT,
    FAINT,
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
from open_deep_research.exports.fonts import REGULAR, Fonts, fonts_for
from open_deep_research.exports.typeset import Text, TextStyle, drawable, is_right_to_left, typeset

_MARGIN = 60
_WIDTH, _HEIGHT = A4[0] - 2 * _MARGIN, A4[1] - 2 * _MARGIN
_HEADING_SIZES = {1: 13.5, 2: 11.0}
_ELSEWHERE = "The HTML and Word exports show such text properly."


def as_pdf(document: ExportDocument) -> bytes:
    text = drawable(all_text(document))
    with fonts_for(text, document.language) as fonts:
        writer = _Writer(fonts)
        title = writer.text([TextRun(document.title)], TextStyle(size=19, spacing=1.3, bold=True, after=12))
        body = list(writer.blocks(document.blocks, TextStyle()))
        notes = []
        if fonts.missing:
            amount = count(len(fonts.missing), "character")
            notes.append(f"This PDF's fonts lack {amount}, shown by code point as <U+…>. {_ELSEWHERE}")
        if any(map(is_right_to_left, set(text))):
            notes.append(f"Right-to-left text is laid out roughly here, with its letters unjoined. {_ELSEWHERE}")
        notices: list[Block] = [Paragraph([TextRun(note)], "warning") for note in notes]
        frame = platypus.Frame(_MARGIN, _MARGIN, _WIDTH, _HEIGHT, 0, 0, 0, 0)
        platypus.BaseDocTemplate(
            file := io.BytesIO(),
            pagesize=A4,
            pageTemplates=[platypus.PageTemplate(frames=[frame], onPageEnd=_page_number)],
            title=document.title,
            author="",
            subject="",
            creator="Open Deep Research",
            lang=document.language or None,
            initialFontName=REGULAR,
        ).build([title, *body, *writer.blocks(notices, TextStyle())])
    return file.getvalue()


def _page_number(canvas: Any, template: Any) -> None:
    canvas.setFont(REGULAR, 8)
    canvas.setFillColor(f"#{FAINT}")
    canvas.drawCentredString(A4[0] / 2, _MARGIN / 2, str(template.page))


class _Writer:
    def __init__(self, fonts: Fonts) -> None:
        self._fonts = fonts
        self._open_headings: list[int] = []

    def text(self, spans: list[TextRun], style: TextStyle, room: float = _WIDTH) -> Text:
        return typeset(spans, style, self._fonts, room)

    def blocks(self, blocks: list[Block], style: TextStyle) -> Iterator[Any]:
        for block in blocks:
            yield from self._block(block, style)

    def _block(self, block: Block, style: TextStyle) -> Iterator[Any]:
        match block:
            case HeadingBlock(level, spans):
                size = _HEADING_SIZES.get(level, style.size)
                heading = self.text(spans, replace(style, size=size, spacing=1.3, bold=True, before=size + 2, after=5))
                # An outline cannot skip a level.
                self._open_headings = [*(other for other in self._open_headings if other < level), level]
                heading.outline = (clip(text_of(spans), 120) or "…", len(self._open_headings) - 1)
                yield from (platypus.CondPageBreak(heading.height + 80), heading)
            case Paragraph(spans, "warning"):
                yield self.text(spans, TextStyle(size=8.5, colour=ALERT, tint=ALERT_TINT, bars=((0, ALERT),)))
            case Paragraph(spans, "reference"):
                yield self.text(spans, TextStyle(size=8.3, spacing=1.45, hanging=18, after=5))
            case Paragraph(spans):
                yield self.text(spans, style)
            case Code(text):
                yield self.text([TextRun(text, "code")], replace(style, size=8.7, spacing=1.35, tint=TINT, after=9))
            case Quote(blocks):
                bars = (*style.bars, (style.indent, LINE))
                yield from self.blocks(blocks, replace(_indented(style, 12), colour=FAINT, bars=bars))
            case Items():
                yield from self._items(block, style)
            case TableBlock():
                yield from map(self._table, fit(block, _WIDTH, self._fonts.ems))
            case Picture(_, caption, png, width, height):
                scale = min(0.75, _WIDTH / width, _HEIGHT * 0.55 / height)
                image = platypus.Image(io.BytesIO(png), width * scale, height * scale)
                words = self.text(caption, TextStyle(size=8.5, colour=FAINT, align="center", before=3, after=10))
                yield platypus.KeepTogether([image, words])
            case RuleBlock():
                yield platypus.HRFlowable(width="100%", thickness=0.5, color=f"#{LINE}", spaceBefore=6, spaceAfter=10)

    def _items(self, block: Items, style: TextStyle) -> Iterator[Any]:
        bullets = ["•" if block.start is None else f"{block.start + index}." for index in range(len(block.items))]
        inner = replace(_indented(style, 11 + 6 * len(bullets[-1])), after=3)
        for bullet, item in zip(bullets, block.items, strict=True):
            parts = list(self.blocks(item, inner))
            if not parts or not isinstance(parts[0], Text):
                parts.insert(0, self.text([], inner))
            parts[0].bullets.append((inner.indent - 5, bullet))
            yield from parts
        yield platypus.Spacer(0, style.after - inner.after)

    def _table(self, fitted: Fitted) -> Any:
        def cell(spans: list[TextRun], column: int, header: bool) -> list[Text]:
            style = TextStyle(fitted.size, 1.35, bold=header, align=fitted.table.alignments[column], after=0)
            return [self.text(spans, style, fitted.widths[column] - 2 * PADDING)]

        rows = [[cell(spans, c, r == 0) for c, spans in enumerate(row)] for r, row in enumerate(fitted.table.rows)]
        heights = [max(text.height for (text,) in row) for row in rows]
        everywhere = ((0, 0), (-1, -1))
        looks = [
            ("FONTNAME", *everywhere, REGULAR),
            ("VALIGN", *everywhere, "TOP"),
            ("LEFTPADDING", *everywhere, PADDING),
            ("RIGHTPADDING", *everywhere, PADDING),
            ("LINEBELOW", *everywhere, 0.5, f"#{LINE}"),
            ("BACKGROUND", (0, 0), (-1, 0), f"#{TINT}"),
        ]
        return platypus.LongTable(
            rows,
            fitted.widths,
            style=looks,
            repeatRows=int(heights[0] < _HEIGHT / 4),
            splitInRow=int(max(heights) > _HEIGHT / 2),
            spaceBefore=4,
            spaceAfter=12,
        )


def _indented(style: TextStyle, by: float) -> TextStyle:
    return replace(style, indent=min(style.indent + by, _WIDTH / 2))
