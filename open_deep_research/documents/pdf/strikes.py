"""Mark struck-out text. A PDF has no such style: a line is drawn, or an annotation laid, over ordinary text."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from open_deep_research.documents.pdf.typeset import Glyph, Typeset

# Unicode keeps these two codes for a program's own use. They become "~~" once the lines are joined.
OPEN, CLOSE = "\ufdd0", "\ufdd1"
_SEAM = re.compile(f"{CLOSE}( ?){OPEN}")
# In ems above the baseline. An underline lies lower, and a rule or a bar over the text higher.
_LOWEST, _HIGHEST = 0.15, 0.5
# In ems.
_THICKEST, _OVERHANG = 0.35, 0.7
# In points: the gap between the parts of one line, such as its dashes.
_JOINT = 2.5


class Stroke(NamedTuple):
    """The box of something that may strike text out. It grows downwards, as a run's baseline does."""

    left: float
    top: float
    right: float
    bottom: float
    is_declared: bool = False
    """A strike-out annotation, whose box is that of the text."""
    is_visible: Callable[[], bool] = lambda: True
    """Asked only of a line that fits some text, since a page may have thousands of others."""


def mark_strikes(typeset: Typeset, strokes: Sequence[Stroke], angle: int) -> None:
    if not strokes or angle % 90:
        return
    for _ in range(angle // 90):
        strokes = [s._replace(left=-s.bottom, top=s.left, right=-s.top, bottom=s.right) for s in strokes]
    struck: dict[int, set[int]] = {}
    for stroke, crossed in _crossings(typeset, strokes):
        covered = {index: _covered(typeset.glyphs(index), stroke) for index in crossed}
        glyphs = [glyph for own in covered.values() for glyph in own.values()]
        if stroke.is_declared or (_fits(stroke, glyphs, typeset.runs[crossed[0]][4]) and stroke.is_visible()):
            for index, own in covered.items():
                struck.setdefault(index, set()).update(own)
    for index, places in struck.items():
        typeset.rewrite(index, _marked(typeset.glyphs(index), places))


def write_strikes(text: str) -> str:
    return _SEAM.sub(r"\1", text).replace(OPEN, "~~").replace(CLOSE, "~~") if OPEN in text else text


def _crossings(typeset: Typeset, strokes: Sequence[Stroke]) -> Iterator[tuple[Stroke, list[int]]]:
    """Return each stroke that passes through the middle of some runs, with those runs."""
    runs = typeset.runs
    waists = sorted([(run[3] - 0.3 * run[4], index) for index, run in enumerate(runs)])
    levels, reach = [level for level, _ in waists], 0.2 * max([run[4] for run in runs])
    joined = _joined(strokes)
    for at, stroke in enumerate(joined):
        left, top, right, bottom, is_declared, _ = stroke
        middle, height = (top + bottom) / 2, bottom - top
        slack = 0.35 * height if is_declared else reach
        crossed = []
        for _, index in waists[bisect_left(levels, middle - slack) : bisect_right(levels, middle + slack)]:
            _, start, end, y, size = runs[index]
            is_through = is_declared or (_LOWEST * size < y - middle < _HIGHEST * size and height < _THICKEST * size)
            if is_through and start < right and left < end:
                crossed.append(index)
        if crossed and (is_declared or not _is_shading(stroke, joined[max(at - 40, 0) : at + 40], runs[crossed[0]][4])):
            yield stroke, crossed


def _is_shading(stroke: Stroke, neighbours: list[Stroke], em: float) -> bool:
    """Tell whether it is one of the stripes of a graded background: more than a double strike and an underline."""
    alike = (other for other in neighbours if abs(other.left - stroke.left) + abs(other.right - stroke.right) < 1)
    return len({other.top for other in alike if abs(other.top - stroke.top) < 0.6 * em}) > 3


def _joined(strokes: Sequence[Stroke]) -> list[Stroke]:
    """Join the parts of each line, so that a piece of a long rule is not taken for a line of its own."""
    joined: list[Stroke] = []
    level, end = None, 0.0
    levelled = [((round(s.top + s.bottom), s.is_declared), s) for s in strokes]
    for own_level, stroke in sorted(levelled, key=lambda pair: (pair[0], pair[1].left)):
        if own_level != level or stroke.left > end + _JOINT or stroke.is_declared:
            joined.append(stroke)
            level, end = own_level, stroke.right
        elif stroke.right > end:
            end = stroke.right
            joined[-1] = joined[-1]._replace(right=end)
    return joined


def _covered(glyphs: list[Glyph], stroke: Stroke) -> dict[int, Glyph]:
    # The box of a drawn line is wider than the line, by as much as it is high.
    spare = 0 if stroke.is_declared else (stroke.bottom - stroke.top) / 2
    left, right = stroke.left + spare, stroke.right - spare
    return {at: glyph for at, glyph in enumerate(glyphs) if left < (glyph.left + glyph.right) / 2 < right}


def _fits(stroke: Stroke, glyphs: list[Glyph], em: float) -> bool:
    """Tell whether the line begins and ends with the text. A chart's grid runs on past the labels that it crosses."""
    if not any(glyph.letter.isalnum() for glyph in glyphs):
        return False
    before, after = min(glyphs).left - stroke.left, stroke.right - max(glyph.right for glyph in glyphs)
    if min(before, after) > -0.25 * em and max(before, after) < _OVERHANG * em:
        return True
    # A cancelled row of a table is ruled from edge to edge.
    is_row = sum(glyph.letter.isalpha() for glyph in glyphs) > 3 and any(glyph.space for glyph in glyphs[:-1])
    return is_row and before + after < 0.25 * (stroke.right - stroke.left)


def _marked(glyphs: list[Glyph], struck: set[int]) -> list[Glyph]:
    marked = []
    for is_struck, group in groupby(enumerate(glyphs), lambda pair: pair[0] in struck):
        own = [glyph for _, glyph in group]
        if is_struck:
            own[0] = own[0]._replace(letter=OPEN + own[0].letter)
            own[-1] = own[-1]._replace(letter=own[-1].letter + CLOSE)
        marked += own
    return marked
