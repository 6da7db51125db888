"""Find the charts, diagrams and photographs on a typed page, among its rules, shading, icons and backgrounds."""

import ctypes
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from itertools import pairwise
from math import ceil
from typing import Any, NamedTuple

import pypdfium2.raw as pdfium

from open_deep_research.documents.pdf.calls import unchecked
from open_deep_research.documents.pdf.objects import Box, Shapes, bounds, is_recognised_scan, placed
from open_deep_research.documents.pdf.typeset import Run

# In points.
_THINNEST, _SHORTEST_SIDE, _WIDEST_GAP = 2.5, 40, 24
# Shares of the page: a figure with a numbered caption, one without, and a background.
_SMALLEST, _SMALLEST_UNNAMED, _LARGEST = 0.005, 0.03, 0.8
# With more of its area under text, a shape is a table or a panel.
_MOST_TEXT, _MOST_TEXT_ON_A_PLOT = 0.2, 0.4
_FEWEST_BARS, _FEWEST_CURVES, _SEGMENTS_OF_A_BOX = 3, 4, 6
# A sample of a scatter plot's dots covers the same ground as all of them.
_MAX_PATHS, _MAX_SEGMENTS, _MAX_PIECES = 1500, 60, 400


class _Kind(Enum):
    RECTANGLE = auto()
    CURVE = auto()
    PLOT = auto()
    """Bars on one base, or a line through data points."""
    BITMAP = auto()


class _Piece(NamedTuple):
    box: Box
    kind: _Kind
    detail: int = 0
    """Its size in segments or bytes, which tells two pictures in the same place apart."""


class Figure(NamedTuple):
    box: Box
    """In the directions of the page's main text."""
    detail: int
    is_certain: bool
    """If not, it counts only with a numbered caption."""


def find_figures(page: Any, shapes: Shapes, text_page: Any, angle: int, runs: list[Run]) -> list[Figure]:
    """Return the figures of a page whose main text, `runs`, is set at `angle` degrees."""
    pieces = list(_pieces(shapes))
    if not pieces or (shapes.images and is_recognised_scan(text_page)):
        return []
    edge = pdfium.FS_RECTF()
    pdfium.FPDF_GetPageBoundingBox(page, edge)
    sheet = edge.left, -edge.top, edge.right, -edge.bottom
    rectangles = [piece.box for piece in pieces if piece.kind is _Kind.RECTANGLE]
    drawn = [piece for piece in pieces if piece.kind is not _Kind.RECTANGLE] + list(_bars(rectangles))
    # A plain line that runs off the sheet belongs to no drawing on it.
    drawn = [piece for piece in drawn if not (0 < piece.detail < 4 and _leaves(piece.box, sheet))]
    drawn = [piece._replace(box=box) for piece in drawn if _area(box := _overlap(piece.box, sheet))]
    for _ in range(angle // 90):
        drawn = [piece._replace(box=(-piece.box[3], piece.box[0], -piece.box[1], piece.box[2])) for piece in drawn]
    whole, figures = _area(sheet), []
    for box, members in _clusters(piece for piece in drawn if not _is_backdrop(piece, whole, runs)):
        kinds, side = [piece.kind for piece in members], min(box[2] - box[0], box[3] - box[1])
        if kinds == [_Kind.CURVE] or side < _SHORTEST_SIDE / 2 or _area(box) < _SMALLEST * whole:
            continue
        is_picture = _Kind.BITMAP in kinds or len(kinds) >= _FEWEST_CURVES
        is_large = side >= _SHORTEST_SIDE and _area(box) >= _SMALLEST_UNNAMED * whole
        is_certain = _Kind.PLOT in kinds or (is_picture and is_large and _text_share(box, runs) <= _MOST_TEXT)
        figures.append(Figure(box, sum(piece.detail for piece in members), is_certain))
    return figures


def _pieces(shapes: Shapes) -> Iterator[_Piece]:
    step = ceil(len(shapes.paths) / _MAX_PATHS) or 1
    count = unchecked("FPDFPath_CountSegments")
    for path, box in zip(shapes.paths[::step], shapes.path_boxes[::step], strict=True):
        width, height = box[2] - box[0], box[3] - box[1]
        if width < _THINNEST or height < _THINNEST:
            continue
        segments = count(path)
        if 4 <= segments <= _SEGMENTS_OF_A_BOX:
            # A slice of a pie has as few segments. Most cells are too low to be worth the look.
            is_slice = min(width, height) > _SHORTEST_SIDE / 2 and _segment(path, 2)[1] == pdfium.FPDF_SEGMENT_BEZIERTO
            yield _Piece(box, _Kind.CURVE, segments) if is_slice else _Piece(box, _Kind.RECTANGLE)
        elif segments > _SEGMENTS_OF_A_BOX and max(width, height) > _SHORTEST_SIDE:
            yield from _parts(path, box, segments)
        elif segments > _SEGMENTS_OF_A_BOX or min(width, height) > 2 * _THINNEST:
            yield _Piece(box, _Kind.CURVE, segments)
    for image, box in zip(shapes.images, bounds(shapes.images), strict=True):
        is_large = min(box[2] - box[0], box[3] - box[1]) >= _SHORTEST_SIDE
        yield _Piece(box, _Kind.BITMAP, pdfium.FPDFImageObj_GetImageDataRaw(image, None, 0) if is_large else 0)
    for form, inner in shapes.groups:
        if pieces := list(_pieces(inner)):
            boxes = placed(form, [piece.box for piece in pieces])
            yield from (piece._replace(box=box) for piece, box in zip(pieces, boxes, strict=True))
    # A plot may draw each of its dots as a form.
    yield from (_Piece(box, _Kind.CURVE) for box in bounds(shapes.forms[len(shapes.groups) :][:_MAX_PATHS]))


def _parts(path: Any, box: Box, segments: int) -> list[_Piece]:
    """Take a long path apart: it may be a curve, a line through data, or many bars or cells at once."""
    outlines: list[list[tuple[float, float]]] = [[]]
    x, y = ctypes.c_float(), ctypes.c_float()
    for index in range(min(segments, _MAX_SEGMENTS)):
        segment, kind = _segment(path, index)
        if kind == pdfium.FPDF_SEGMENT_BEZIERTO:
            return [_Piece(box, _Kind.CURVE, segments)]
        if kind == pdfium.FPDF_SEGMENT_MOVETO:
            outlines.append([])
        unchecked("FPDFPathSegment_GetPoint")(segment, ctypes.byref(x), ctypes.byref(y))
        outlines[-1].append((x.value, y.value))
    steps = [(b[0] - a[0], b[1] - a[1]) for points in outlines for a, b in pairwise(points)]
    if slants := [across for across, up in steps if min(abs(across), abs(up)) > 0.001 * max(abs(across), abs(up))]:
        is_plot = len(slants) >= _FEWEST_BARS and all(across >= 0 for across, _ in steps)
        return [_Piece(box, _Kind.PLOT if is_plot else _Kind.CURVE, segments)]
    corners = (zip(*points, strict=True) for points in outlines if 4 <= len(points) <= _SEGMENTS_OF_A_BOX)
    boxes = [(min(xs), -max(ys), max(xs), -min(ys)) for xs, ys in corners]
    return [_Piece(each, _Kind.RECTANGLE) for each in placed(path, boxes)]


def _segment(path: Any, index: int) -> tuple[Any, int]:
    segment = unchecked("FPDFPath_GetPathSegment", pdfium.FPDF_PATHSEGMENT)(path, index)
    return segment, unchecked("FPDFPathSegment_GetType")(segment)


def _bars(rectangles: list[Box]) -> Iterator[_Piece]:
    """Find evenly spaced rectangles on one base, equally thick but not, like a table's cells, equally long."""
    for base, tip, near, far in ((3, 1, 0, 2), (0, 2, 1, 3), (2, 0, 1, 3)):
        # Most rectangles are the shading of a table's rows, which is too low to be upright bars.
        if all(abs(box[tip] - box[base]) < _SHORTEST_SIDE / 2 for box in rectangles):
            continue
        starts: set[tuple[int, int]] = set()
        rows: defaultdict[tuple[int, int], list[Box]] = defaultdict(list)
        for box in rectangles:
            rows[round(box[base]), round((box[far] - box[near]) / 2)].append(box)
        for boxes in rows.values():
            if len(boxes) < _FEWEST_BARS or len({box[tip] - box[base] for box in boxes}) < _FEWEST_BARS:
                continue
            bars = sorted({round(box[near]): box for box in boxes}.values(), key=lambda box: box[near])
            lengths = sorted(abs(box[tip] - box[base]) for box in bars)
            distinct = 1 + sum(longer - shorter > 1.5 for shorter, longer in pairwise(lengths))
            if distinct < max(_FEWEST_BARS, min(0.6 * len(bars), 8)) or lengths[-1] < _SHORTEST_SIDE / 2:
                continue
            steps = Counter(round(b[near] - a[near]) for a, b in pairwise(bars))
            if max(count + steps[step + 1] for step, count in steps.items()) < max(2, (len(bars) - 1) / 2):
                continue
            # Cells touch their neighbours on every side. Bars are apart or, in a histogram, end in the open.
            starts = starts or {(round(box[base]), round(box[near])) for box in rectangles}
            is_stacked = any(
                (round(box[tip]) + slack, round(box[near])) in starts for box in bars for slack in (-1, 0, 1)
            )
            if not is_stacked or 2 * sum(b[near] - a[far] < 1 for a, b in pairwise(bars)) < len(bars) - 1:
                yield _Piece(_union(bars), _Kind.PLOT, round(sum(lengths)))


def _is_backdrop(piece: _Piece, whole: float, runs: list[Run]) -> bool:
    area, most = _area(piece.box), _MOST_TEXT_ON_A_PLOT if piece.kind is _Kind.PLOT else _MOST_TEXT
    return area > _LARGEST * whole or (area > _SMALLEST * whole and _text_share(piece.box, runs) > most)


def _clusters(pieces: Iterable[_Piece]) -> list[tuple[Box, list[_Piece]]]:
    """Gather pieces that nearly touch. The largest go first, so that most others fall inside a cluster."""
    clusters: list[tuple[Box, list[_Piece]]] = []
    for piece in sorted(pieces, key=lambda piece: -_area(piece.box))[:_MAX_PIECES]:
        (left, top, right, bottom), gap = piece.box, _WIDEST_GAP
        box, members, apart = piece.box, [piece], []
        for other, held in clusters:
            if other[0] - gap < right and left < other[2] + gap and other[1] - gap < bottom and top < other[3] + gap:
                box, members = _union([box, other]), held + members
            else:
                apart.append((other, held))
        clusters = [*apart, (box, members)]
    return clusters


def _text_share(box: Box, runs: list[Run]) -> float:
    left, top, right, bottom = box
    inside = (run for run in runs if top < run[3] < bottom and left < run[2] and run[1] < right)
    return sum((min(end, right) - max(start, left)) * size for _, start, end, _, size in inside) / _area(box)


def _leaves(box: Box, sheet: Box) -> bool:
    return min(box[0] - sheet[0], box[1] - sheet[1], sheet[2] - box[2], sheet[3] - box[3]) < 1


def _area(box: Box) -> float:
    return max(box[2] - box[0], 0) * max(box[3] - box[1], 0)


def _overlap(a: Box, b: Box) -> Box:
    return max(a[0], b[0]), max(a[1], b[1]), min(a[2], b[2]), min(a[3], b[3])


def _union(boxes: list[Box]) -> Box:
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return min(lefts), min(tops), max(rights), max(bottoms)
