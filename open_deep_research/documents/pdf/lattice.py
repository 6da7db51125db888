"""Find the grids that a page's ruling lines form, and which of their slots make up one cell."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

from open_deep_research.documents.pdf.glyphs import Run
from open_deep_research.documents.pdf.objects import Box

# In points. Rules this close are one rule, or a double one.
_SLACK = 3.0
_MAX_SLOTS = 10_000


class RulingLine(NamedTuple):
    """A horizontal or vertical line: its position on one axis, and its extent on the other."""

    at: float
    start: float
    end: float


class RuledCell(NamedTuple):
    rows: range
    columns: range


@dataclass(frozen=True)
class Lattice:
    xs: list[float]
    ys: list[float]
    cells: list[list[RuledCell]]
    """The cell that each slot belongs to, row by row."""
    verticals: list[RulingLine]

    def cell_at(self, x: float, y: float) -> RuledCell | None:
        if self.ys[0] < y < self.ys[-1] and self.xs[0] < x < self.xs[-1]:
            return self.cells[bisect_left(self.ys, y) - 1][bisect_left(self.xs, x) - 1]
        return None

    def with_row_to(self, y: float) -> "Lattice":
        """Return a copy with one more row, which reaches up or down to `y`."""
        on_top = y < self.ys[0]
        at = 0 if on_top else len(self.cells)
        added = [RuledCell(range(at, at + 1), range(column, column + 1)) for column in range(len(self.xs) - 1)]
        if not on_top:
            return replace(self, ys=[*self.ys, y], cells=[*self.cells, added])
        moved = [
            [RuledCell(range(rows.start + 1, rows.stop + 1), columns) for rows, columns in row] for row in self.cells
        ]
        return replace(self, ys=[y, *self.ys], cells=[added, *moved])

    def verticals_through(self, runs: list[Run]) -> set[RulingLine]:
        """Return the vertical lines between cells that are set so tightly that they came as one run."""
        places, top, bottom = [vertical.at for vertical in self.verticals], self.ys[0], self.ys[-1]
        return {
            vertical
            for _, left, right, y, size in runs
            if top < y < bottom + size
            for vertical in self.verticals[
                bisect_right(places, left + 0.3 * size) : bisect_left(places, right - 0.3 * size)
            ]
            if vertical.start < y - 0.3 * size < vertical.end
        }


def find_lattices(boxes: list[Box]) -> list[Lattice]:
    boxes = [box for box in boxes if math.isfinite(sum(box))]
    verticals = _joined(((x0 + x1) / 2, y0, y1) for x0, y0, x1, y1 in boxes if y1 - y0 > x1 - x0)
    if not verticals:
        return []
    horizontals = _joined(((y0 + y1) / 2, x0, x1) for x0, y0, x1, y1 in boxes if y1 - y0 <= x1 - x0)
    if len(verticals) * len(horizontals) > 10 * _MAX_SLOTS:
        return []
    groups: list[tuple[set[RulingLine], set[RulingLine]]] = []
    heights = [horizontal.at for horizontal in horizontals]
    for vertical in verticals:
        level = horizontals[
            bisect_left(heights, vertical.start - _SLACK) : bisect_right(heights, vertical.end + _SLACK)
        ]
        own_verticals = {vertical}
        met = {line for line in level if line.start - _SLACK <= vertical.at <= line.end + _SLACK}
        if len(met) < 2:
            continue
        for group in [group for group in groups if not met.isdisjoint(group[1])]:
            groups.remove(group)
            own_verticals, met = own_verticals | group[0], met | group[1]
        groups.append((own_verticals, met))
    return [lattice for own, met in groups if (lattice := _lattice(sorted(own), sorted(met)))]


def _joined(parts: Iterable[tuple[float, float, float]]) -> list[RulingLine]:
    """Join lines that were drawn in parts, often cell by cell."""
    tracks: list[tuple[float, list[tuple[float, float]]]] = []
    for at, start, end in sorted(parts):
        if not tracks or at - tracks[-1][0] > _SLACK:
            tracks.append((at, []))
        tracks[-1][1].append((start, end))
    rules = []
    for at, spans in tracks:
        spans.sort()
        first, last = spans[0]
        for start, end in spans:
            if start > last + _SLACK:
                rules.append(RulingLine(at, first, last))
                first = start
            last = end if end > last else last
        rules.append(RulingLine(at, first, last))
    return rules


def _lattice(verticals: list[RulingLine], horizontals: list[RulingLine]) -> Lattice | None:
    xs, ys = _edges(verticals, horizontals), _edges(horizontals, verticals)
    width, height = len(xs) - 1, len(ys) - 1
    if width < 2 or height < 2 or width * height > _MAX_SLOTS:
        return None
    split_across, split_down = _covered(verticals, xs, ys), _covered(horizontals, ys, xs)
    slots: dict[tuple[int, int], RuledCell] = {}
    for top in range(height):
        for left in range(width):
            if (top, left) in slots:
                continue
            right, bottom = left + 1, top + 1
            while right < width and (right, top) not in split_across and (top, right) not in slots:
                right += 1
            columns = range(left, right)
            while bottom < height and not any(
                (bottom, at) in split_down or (at + 1 < right and (at + 1, bottom) in split_across) for at in columns
            ):
                bottom += 1
            cell = RuledCell(range(top, bottom), columns)
            slots.update({(row, column): cell for row in cell.rows for column in columns})
    return Lattice(xs, ys, [[slots[row, column] for column in range(width)] for row in range(height)], verticals)


def _edges(rules: list[RulingLine], crossing: list[RulingLine]) -> list[float]:
    """Return where the rules lie. A table without a frame ends where the rules across them end."""
    edges = sorted({rule.at for rule in rules})
    first, last = min(rule.start for rule in crossing), max(rule.end for rule in crossing)
    if first < edges[0] - 2 * _SLACK:
        edges.insert(0, first)
    if last > edges[-1] + 2 * _SLACK:
        edges.append(last)
    return edges


def _covered(rules: list[RulingLine], edges: list[float], across: list[float]) -> set[tuple[int, int]]:
    """Return each edge with each slot along it that a rule passes."""
    middles = [(start + end) / 2 for start, end in pairwise(across)]
    return {
        (edge, slot)
        for rule in rules
        for edge in [bisect_left(edges, rule.at)]
        for slot in range(bisect_left(middles, rule.start), bisect_right(middles, rule.end))
    }
