"""Finds the grids that a page's rules form, and which of their slots make up one cell."""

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
_MOST_SLOTS = 10_000


class Rule(NamedTuple):
    """A level rule lies at a height and runs from left to right; an upright one the other way round."""

    at: float
    start: float
    end: float


class Cell(NamedTuple):
    rows: range
    columns: range


@dataclass(frozen=True)
class Lattice:
    xs: list[float]
    ys: list[float]
    cells: list[list[Cell]]
    """The cell that each slot belongs to, row by row."""
    walls: list[Rule]

    def cell_at(self, x: float, y: float) -> Cell | None:
        if self.ys[0] < y < self.ys[-1] and self.xs[0] < x < self.xs[-1]:
            return self.cells[bisect_left(self.ys, y) - 1][bisect_left(self.xs, x) - 1]
        return None

    def with_row_to(self, y: float) -> "Lattice":
        """With one more row, which reaches up or down to `y`."""
        on_top = y < self.ys[0]
        at = 0 if on_top else len(self.cells)
        added = [Cell(range(at, at + 1), range(column, column + 1)) for column in range(len(self.xs) - 1)]
        if not on_top:
            return replace(self, ys=[*self.ys, y], cells=[*self.cells, added])
        moved = [[Cell(range(rows.start + 1, rows.stop + 1), columns) for rows, columns in row] for row in self.cells]
        return replace(self, ys=[y, *self.ys], cells=[added, *moved])

    def walls_through(self, runs: list[Run]) -> set[Rule]:
        """The walls that part cells which are set so tightly that they came as one run."""
        places, top, bottom = [wall.at for wall in self.walls], self.ys[0], self.ys[-1]
        return {
            wall
            for _, left, right, y, size in runs
            if top < y < bottom + size
            for wall in self.walls[bisect_right(places, left + 0.3 * size) : bisect_left(places, right - 0.3 * size)]
            if wall.start < y - 0.3 * size < wall.end
        }


def find_lattices(boxes: list[Box]) -> list[Lattice]:
    boxes = [box for box in boxes if math.isfinite(sum(box))]
    walls = _joined(((x0 + x1) / 2, y0, y1) for x0, y0, x1, y1 in boxes if y1 - y0 > x1 - x0)
    if not walls:
        return []
    floors = _joined(((y0 + y1) / 2, x0, x1) for x0, y0, x1, y1 in boxes if y1 - y0 <= x1 - x0)
    if len(walls) * len(floors) > 10 * _MOST_SLOTS:
        return []
    groups: list[tuple[set[Rule], set[Rule]]] = []
    heights = [floor.at for floor in floors]
    for wall in walls:
        level = floors[bisect_left(heights, wall.start - _SLACK) : bisect_right(heights, wall.end + _SLACK)]
        own_walls, met = {wall}, {floor for floor in level if floor.start - _SLACK <= wall.at <= floor.end + _SLACK}
        if len(met) < 2:
            continue
        for group in [group for group in groups if not met.isdisjoint(group[1])]:
            groups.remove(group)
            own_walls, met = own_walls | group[0], met | group[1]
        groups.append((own_walls, met))
    return [lattice for own, met in groups if (lattice := _lattice(sorted(own), sorted(met)))]


def _joined(parts: Iterable[tuple[float, float, float]]) -> list[Rule]:
    """Whole rules, from the parts that are often drawn cell by cell."""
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
                rules.append(Rule(at, first, last))
                first = start
            last = end if end > last else last
        rules.append(Rule(at, first, last))
    return rules


def _lattice(walls: list[Rule], floors: list[Rule]) -> Lattice | None:
    xs, ys = _edges(walls, floors), _edges(floors, walls)
    width, height = len(xs) - 1, len(ys) - 1
    if width < 2 or height < 2 or width * height > _MOST_SLOTS:
        return None
    walled, floored = _covered(walls, xs, ys), _covered(floors, ys, xs)
    slots: dict[tuple[int, int], Cell] = {}
    for top in range(height):
        for left in range(width):
            if (top, left) in slots:
                continue
            right, bottom = left + 1, top + 1
            while right < width and (right, top) not in walled and (top, right) not in slots:
                right += 1
            columns = range(left, right)
            while bottom < height and not any(
                (bottom, at) in floored or (at + 1 < right and (at + 1, bottom) in walled) for at in columns
            ):
                bottom += 1
            cell = Cell(range(top, bottom), columns)
            slots.update({(row, column): cell for row in cell.rows for column in columns})
    return Lattice(xs, ys, [[slots[row, column] for column in range(width)] for row in range(height)], walls)


def _edges(rules: list[Rule], crossing: list[Rule]) -> list[float]:
    """Where the rules lie. A table without a frame ends where the rules across them end."""
    edges = sorted({rule.at for rule in rules})
    first, last = min(rule.start for rule in crossing), max(rule.end for rule in crossing)
    return [first] * (first < edges[0] - 2 * _SLACK) + edges + [last] * (last > edges[-1] + 2 * _SLACK)


def _covered(rules: list[Rule], edges: list[float], across: list[float]) -> set[tuple[int, int]]:
    """Each edge with each slot along it that a rule passes."""
    middles = [(start + end) / 2 for start, end in pairwise(across)]
    return {
        (edge, slot)
        for rule in rules
        for edge in [bisect_left(edges, rule.at)]
        for slot in range(bisect_left(middles, rule.start), bisect_right(middles, rule.end))
    }
