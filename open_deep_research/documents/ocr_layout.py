"""Put recognised lines in reading order. Paragraphs and tables are then found as they are in a PDF."""

from collections import Counter
from itertools import groupby
from statistics import median
from typing import NamedTuple

from open_deep_research.documents.pdf.glyphs import Run
from open_deep_research.documents.pdf.hyphens import mend_hyphens
from open_deep_research.documents.pdf.layout import lay_out, to_markdown
from open_deep_research.documents.pdf.lines import TextFragment, is_prose

_MAX_GUTTERS_TO_TRY = 12
_POINTS = 10


class Box(NamedTuple):
    text: str
    left: float
    right: float
    middle: float
    height: float


def write_page(boxes: list[Box]) -> str:
    """Write the lines as Markdown. Vertical text, such as a stamp in the margin, comes last."""
    turned = [box for box in boxes if len(box.text) > 2 and box.height > 2 * (box.right - box.left)]
    level = [box for box in boxes if box not in turned]
    return "\n".join([_write_level(level), "", *(box.text for box in turned)]).strip()


def _write_level(boxes: list[Box]) -> str:
    if not boxes:
        return ""
    usual = median(box.height for box in boxes)
    scale = _POINTS / (0.8 * usual)
    runs: list[Run] = []
    for row in _in_reading_order(boxes, usual):
        # A box's height depends on its letters, so only a great difference means another size of type.
        ratio = median(box.height for box in row) / usual
        size = _POINTS * (1 if 0.6 < ratio < 1.5 else ratio)
        baseline = median(box.middle for box in row) * scale + 0.3 * size
        for box in row:
            slack = min(0.15 * box.height, (box.right - box.left) / 4)
            runs.append((f"{box.text} ", (box.left + slack) * scale, (box.right - slack) * scale, baseline, size))
    return mend_hyphens([to_markdown(lay_out([runs]), [])])[0]


def _in_reading_order(boxes: list[Box], em: float) -> list[list[Box]]:
    """Sort rows from top to bottom, but columns of prose one after the other."""
    rows = _rows(boxes)
    starts = Counter(round(box.left / em) for box in boxes)
    best: tuple[int, int, float] = 0, 0, 0
    for start, _ in starts.most_common(_MAX_GUTTERS_TO_TRY):
        gutter = min(box.left for box in boxes if round(box.left / em) == start) - 0.1 * em
        at = 0
        for crossed, group in groupby(any(box.left < gutter < box.right for box in row) for row in rows):
            end = at + len(list(group))
            if not crossed and end - at > best[1] - best[0] and all(map(_is_prose, _sides(rows[at:end], gutter))):
                best = at, end, gutter
            at = end
    first, last, gutter = best
    if first == last:
        return rows
    above, below = ([box for row in part for box in row] for part in (rows[:first], rows[last:]))
    parts = above, *_sides(rows[first:last], gutter), below
    return [row for part in parts for row in _in_reading_order(part, em)]


def _rows(boxes: list[Box]) -> list[list[Box]]:
    rows: list[list[Box]] = []
    for box in sorted(boxes, key=lambda box: box.middle):
        if rows and box.middle - rows[-1][0].middle < 0.5 * min(box.height, rows[-1][0].height):
            rows[-1].append(box)
        else:
            rows.append([box])
    return [sorted(row, key=lambda box: box.left) for row in rows]


def _sides(rows: list[list[Box]], gutter: float) -> tuple[list[Box], list[Box]]:
    boxes = [box for row in rows for box in row]
    return [box for box in boxes if box.left < gutter], [box for box in boxes if box.left >= gutter]


def _is_prose(boxes: list[Box]) -> bool:
    return is_prose([TextFragment(box.text, box.left, box.right, 0) for box in boxes])
