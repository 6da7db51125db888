"""Text for a PDF page. ReportLab's own paragraph has no fallback fonts, and breaks either CJK or Latin lines badly."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

from reportlab.pdfbase.pdfmetrics import stringWidth
from reportlab.platypus import Flowable

from open_deep_research.exports.document import ACCENT, ALERT, ALERT_TINT, EAST_ASIAN, INK, TINT, TextRun
from open_deep_research.exports.fonts import EAST_ASIAN_FONT, REGULAR, Fonts

_NEVER_FIRST = "、。，．・：；？！）］｝〕〉》」』】〗ー々ゝゞぁぃぅぇぉっゃゅょァィゥェォッャュョ…’”％,.;:!?)\\]}%\\[ "
_NEVER_LAST = "（［｛〔〈《「『【〖‘“(\\[⚠"
# Korean is written with spaces, and breaks at them.
_BREAK = re.compile(
    rf"(?<=[ \n])(?<!⚠ )(?![ \n])|(?<=[^\W\d][-/])(?=\w)|(?<=\])(?=\[)"
    rf"|(?<=[{EAST_ASIAN}])(?<![{_NEVER_LAST}])(?![{_NEVER_FIRST}])|(?<![{_NEVER_LAST}])(?=[{EAST_ASIAN}])(?![{_NEVER_FIRST}])"
)
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u2060-\u2064\ufe00-\ufe0f\U000e0100-\U000e01ef]")
# Emoji that are common in tables, and that the fonts have in another form.
_PLAIN_SIGNS = str.maketrans("✅❌❓❗⭐", "✔✘?!★")


@dataclass(frozen=True)
class TextStyle:
    size: float = 9.5
    spacing: float = 1.5
    colour: str = INK
    bold: bool = False
    align: str = "left"
    before: float = 0
    after: float = 7
    indent: float = 0
    hanging: float = 0
    tint: str = ""
    bars: tuple[tuple[float, str], ...] = ()
    """Lines down the left side: where, and in which colour."""


@dataclass(frozen=True)
class _Piece:
    text: str
    font: str
    size: float
    span: TextRun
    width: float


_Line = list[_Piece]


def drawable(text: str) -> str:
    """Compose accents, and drop the signs that have no shape of their own."""
    return unicodedata.normalize("NFC", _INVISIBLE.sub("", text).translate(_PLAIN_SIGNS)).expandtabs(4)


def is_right_to_left(character: str) -> bool:
    return unicodedata.bidirectional(character) in ("R", "AL")


def typeset(spans: list[TextRun], style: TextStyle, fonts: Fonts, room: float) -> "Text":
    room -= style.indent + 2 * _padding(style)
    lines: list[_Line] = [[]]
    used = 0.0
    for word in _words(spans, style, fonts):
        too_long = _width(_trimmed(word)) > room - style.hanging
        for part in ([letter] for letter in word) if too_long else [word]:
            if lines[-1] and (width := _width(_trimmed(part))) and used + width > room + 0.01:
                lines.append([])
                used = style.hanging
            lines[-1] += [piece for piece in part if piece.text != "\n"]
            used += _width(part)
            if part[-1].text == "\n":
                lines.append([])
                used = style.hanging
    return Text([_trimmed(line) for line in lines], style)


def _words(spans: list[TextRun], style: TextStyle, fonts: Fonts) -> Iterator[_Line]:
    """Return the stretches within which a line does not break."""
    texts = [drawable(span.text) for span in spans]
    breaks = {match.start() for match in _BREAK.finditer("".join(texts))}
    word: _Line = []
    position = 0
    for span, text in zip(spans, texts, strict=True):
        size = style.size * {"cite": 0.82, "mark": 0.88, "code": 0.92}.get(span.kind, 1)
        bold = style.bold or span.bold or span.kind == "mark"
        span = replace(span, bold=bold)
        for character in text:
            if word and (position in breaks or word[-1].text == "\n"):
                yield word
                word = []
            position += 1
            font = fonts.choose(character, bold=bold, italic=span.italic, code=span.kind == "code")
            if character != "\n" and not font:
                fonts.missing.add(character)
                character = f"<U+{ord(character):04X}>"
            font = font or REGULAR
            word.append(_Piece(character, font, size, span, stringWidth(character.strip("\n"), font, size)))
    if word:
        yield word


def _width(pieces: _Line) -> float:
    return sum(piece.width for piece in pieces)


def _trimmed(pieces: _Line) -> _Line:
    end = len(pieces)
    while end and pieces[end - 1].text in " \n":
        end -= 1
    return pieces[:end]


def _padding(style: TextStyle) -> float:
    return 6 if style.tint else 0


def _as_seen(line: _Line) -> _Line:
    """Turn each stretch of right-to-left words round. Numbers within it keep their order."""
    kinds = "".join("R" if is_right_to_left(p.text[0]) else "L" if p.text[0].isalpha() else p.text[0] for p in line)
    line = list(line)
    for stretch in re.finditer(r"R(?:[^L\[\]()]*R)?", kinds):
        units = re.compile(r"\d+(?:[.,:/-]\d+)*|.").finditer(kinds, *stretch.span())
        line[stretch.start() : stretch.end()] = [p for u in reversed(list(units)) for p in line[u.start() : u.end()]]
    return line


class Text(Flowable):  # type: ignore[misc]
    def __init__(self, lines: list[_Line], style: TextStyle) -> None:
        super().__init__()
        self._lines, self._style = lines, style
        self._leading = style.size * style.spacing
        self._continued = False
        self.height = len(lines) * self._leading + 2 * _padding(style)
        self.spaceBefore, self.spaceAfter = style.before, style.after
        self.bullets: list[tuple[float, str]] = []
        """Where each one ends, and its text."""
        self.outline: tuple[str, int] | None = None

    def wrap(self, width: float, height: float) -> tuple[float, float]:
        self.width = width
        return width, self.height

    def split(self, width: float, height: float) -> list["Text"]:
        # No line stands alone at the foot or the head of a page.
        fitting = min(int((height - 2 * _padding(self._style)) / self._leading), len(self._lines) - 2)
        if fitting < 2:
            return []
        head, tail = Text(self._lines[:fitting], self._style), Text(self._lines[fitting:], self._style)
        head.bullets, head.outline, head._continued, tail._continued = self.bullets, self.outline, self._continued, True
        return [head, tail]

    def draw(self) -> None:
        canvas, style, padding = self.canv, self._style, _padding(self._style)
        if self.outline:
            key = f"heading-{id(self)}-{canvas.getPageNumber()}-{canvas.absolutePosition(0, 0)[1]}"
            canvas.bookmarkHorizontal(key, 0, self.height + 10)
            canvas.addOutlineEntry(self.outline[0], key, self.outline[1])
        if style.tint:
            _fill(canvas, style.tint, style.indent, 0, self.width - style.indent, self.height)
        for left, colour in style.bars:
            _fill(canvas, colour, left, 0, 2, self.height)
        y = self.height - padding - self._leading / 2 - style.size * 0.35
        for right, bullet in self.bullets:
            canvas.setFillColor(f"#{style.colour}")
            canvas.setFont(REGULAR, style.size)
            canvas.drawRightString(right, y, bullet)
        for index, line in enumerate(self._lines):
            x = style.indent + padding + (style.hanging if index or self._continued else 0)
            x += (self.width - x - padding - _width(line)) * {"left": 0, "center": 0.5, "right": 1}[style.align]
            for (span, font, size), group in groupby(_as_seen(line), lambda p: (p.span, p.font, p.size)):
                pieces = list(group)
                self._run(_Piece("".join(piece.text for piece in pieces), font, size, span, _width(pieces)), x, y)
                x += _width(pieces)
            y -= self._leading

    def _run(self, run: _Piece, x: float, y: float) -> None:
        canvas, span = self.canv, run.span
        low, high = y - run.size * 0.3, run.size * 1.3
        linked = span.link or span.kind in ("cite", "target")
        colour = ALERT if span.kind == "mark" else ACCENT if linked else self._style.colour
        if span.kind == "mark" or (span.kind == "code" and not self._style.tint):
            _fill(canvas, ALERT_TINT if span.kind == "mark" else TINT, x, low, run.width, high)
        canvas.saveState()
        canvas.setFillColor(f"#{colour}")
        text = canvas.beginText(x, y)
        text.setFont(run.font, run.size)
        if span.bold and run.font == EAST_ASIAN_FONT:
            # The font has one weight, so an outline makes it bold.
            canvas.setStrokeColor(f"#{colour}")
            canvas.setLineWidth(run.size / 30)
            text.setTextRenderMode(2)
        text.textOut(run.text)
        canvas.drawText(text)
        canvas.restoreState()
        if span.struck:
            _fill(canvas, colour, x, y + run.size * 0.3, run.width, 0.6)
        area = (x, low, x + run.width, low + high)
        if span.link:
            canvas.linkURL(span.link, area, relative=1)
        elif span.kind == "cite":
            canvas.linkRect("", f"source-{span.number}", area, relative=1)
        elif span.kind == "target":
            canvas.bookmarkHorizontal(f"source-{span.number}", 0, y + 2 * run.size)


def _fill(canvas: Any, colour: str, x: float, y: float, width: float, height: float) -> None:
    canvas.setFillColor(f"#{colour}")
    canvas.rect(x, y, width, height, stroke=0, fill=1)
