"""Join runs into lines, and keep raised and lowered figures apart from the numbers beside them."""

import re
from dataclasses import dataclass

from open_deep_research.documents.pdf.typeset import Run

LIST_MARKER = re.compile(r"[•◦▪▫■□●○‣⁃∙·➢►✓\uf000-\uf0ff*–—-]|\(?(?:\d{1,3}|[a-zA-Z]|[ivx]{1,5})[.)]|\[\w{1,8}\]")
_PLAIN_WHEN_RAISED = re.compile(r"st|nd|rd|th|TM|[^\w+−-]+")
# In ems. A fixed-width font's space is 0.6.
_CELL_GAP = 0.64


@dataclass(slots=True, eq=False)
class TextFragment:
    """Text between two wide gaps: most often a whole line, or a table cell."""

    text: str
    left: float
    right: float
    order: int


@dataclass(slots=True, eq=False)
class Line:
    pieces: list[TextFragment]
    left: float
    right: float
    y: float
    """The baseline. It grows downwards."""
    size: float
    ends_in_space: bool = False

    @property
    def text(self) -> str:
        pieces = self.pieces
        return pieces[0].text if len(pieces) == 1 else " ".join([piece.text for piece in pieces])


def build_lines(runs: list[Run], first_order: int = 0) -> list[Line]:
    """Join runs into lines, in the order in which they were drawn."""
    lines: list[Line] = []
    piece = TextFragment("", 0, 0, 0)
    line = Line([], 0, 0, float("-inf"), 1)
    level, spaced = 0, False  # Of the run before: 1 if raised and -1 if lowered; whether a space followed it.
    for order, (raw, left, right, y, size) in enumerate(runs, first_order):
        text = raw.rstrip()
        if not text:
            spaced = True
            continue
        if "\n" in text:  # PDFium saw the end of a line where the baseline goes on.
            text = text.replace("\n", " ")
        rise, gap, em = line.y - y, left - piece.right, line.size
        em = size if size > em else em
        was, level = level, 0
        if not -0.15 * em < rise < 0.15 * em or size < 0.8 * em:
            beside = (-0.45 if size == line.size else -0.62) * em < rise < 0.7 * em and -1.5 * em < gap < _CELL_GAP * em
            if not beside and not -0.3 * em < rise < 0.3 * em:
                piece = TextFragment(text, left, right, order)
                line = Line([piece], left, right, y, size)
                lines.append(line)
                spaced = line.ends_in_space = raw[len(text) : len(text) + 1] == " "
                continue
            if beside and size > 1.1 * line.size and rise < 0 and len(line.pieces) == 1 and len(piece.text) < 5:
                # The line opened with a footnote's mark.
                piece.text, spaced = _raised(piece.text), True
                line.y, line.size = y, size
            elif beside and size < 1.05 * line.size:
                level = 1 if rise > 0.15 * em else -1 if rise < -0.08 * em else 0

        if gap > _CELL_GAP * em or right < piece.left - em:
            piece = TextFragment(text, left, right, order)
            line.pieces.append(piece)
        else:
            before = piece.text[-1:]
            if level == 1 and was != 1 and (size < 0.92 * em or before.isdigit()):
                separator, shown = " " if gap > 0.2 * em else "", _raised(text)
            elif gap > 0.17 * em or (spaced and not level):
                separator, shown = " ", text
            elif level != was and text[:1].isdigit() and before.isdigit():
                separator, shown = "_" if level < 0 else " ", text
            else:
                separator, shown = " " if was == 1 and not level and text[:1].isalnum() else "", text
            piece.text += separator + shown
            if right > piece.right:
                piece.right = right
        if right > line.right:
            line.right = right
        if left < line.left:
            line.left = left
        spaced = line.ends_in_space = raw[len(text) : len(text) + 1] == " "

    for line in lines:
        if len(line.pieces) > 1 and LIST_MARKER.fullmatch(line.pieces[0].text):
            marker, item, *rest = line.pieces
            if 0 < item.left - marker.right < 2.5 * line.size and (not rest or marker.text == "•"):
                line.pieces = [TextFragment(f"{marker.text} {item.text}", marker.left, item.right, item.order), *rest]
    return lines


def is_prose(pieces: list[TextFragment]) -> bool:
    """Tell whether these lines are running text: several words each, and most of them as wide as the column."""
    if len(pieces) < 3:
        return False
    widths = sorted(piece.right - piece.left for piece in pieces)
    usual = widths[len(widths) * 3 // 4]
    full = [piece.text for piece in pieces if piece.right - piece.left > 0.8 * usual]
    worded = sum(len(text) > 24 or (len(text) > 12 and max(text) > "\u2e80") for text in full)
    return worded > 0.55 * len(pieces)


def _raised(text: str) -> str:
    if _PLAIN_WHEN_RAISED.fullmatch(text):
        return text
    return f"^({text})" if " " in text else f"^{text}"
