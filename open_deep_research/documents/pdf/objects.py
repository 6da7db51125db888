"""Read what a page draws besides text: pictures that may hold writing, and the ruling lines of tables."""

import ctypes
import re
from collections import deque
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice, repeat
from typing import Any

import pypdfium2.raw as pdfium

from open_deep_research.documents.pdf.calls import unchecked
from open_deep_research.documents.pdf.glyphs import Run

Box = tuple[float, float, float, float]
"""Left, top, right and bottom, growing downwards as a run's baseline does."""

# A scan may carry a little real text, such as a page number. A longer stamp still takes up little of the page.
_MAX_CHARACTERS_OF_A_LABEL, _MAX_CHARACTERS_OF_A_STAMP = 120, 1000
_LARGEST_STAMP = 0.04
# In points.
_THICKEST_RULE, _SHORTEST_RULE = 3.5, 4.0
# More than these are a drawing.
_SPARE_PATHS, _MAX_PATHS_PER_RUN = 400, 8
_MAX_SEGMENTS, _MAX_SHAPES = 4000, 8
_MAX_FORMS, _MAX_FORM_DEPTH = 50, 3


class Shapes:
    """The objects of a page or a form, other than text. A page may have one for each glyph, so it is searched once."""

    def __init__(self, owner: Any, depth: int = 0) -> None:
        self._depth = depth
        indexes: Iterable[Any]
        if depth:
            function, indexes = (
                "FPDFFormObj_GetObject",
                map(ctypes.c_ulong, range(pdfium.FPDFFormObj_CountObjects(owner))),
            )
        else:
            function, indexes = "FPDFPage_GetObject", range(pdfium.FPDFPage_CountObjects(owner))
        item_at, handle = unchecked(function, pdfium.FPDF_PAGEOBJECT), ctypes.byref(owner.contents)
        # The objects are fetched again, because keeping every text object costs more.
        indexes = list(indexes)
        kinds = bytes(map(unchecked("FPDFPageObj_GetType"), map(item_at, repeat(handle), indexes)))
        self.paths, self.images, self.forms = (
            [item_at(handle, indexes[found.start()]) for found in re.finditer(bytes([kind]), kinds)]
            for kind in (pdfium.FPDF_PAGEOBJ_PATH, pdfium.FPDF_PAGEOBJ_IMAGE, pdfium.FPDF_PAGEOBJ_FORM)
        )
        self.path_boxes = bounds(self.paths)

    @cached_property
    def groups(self) -> list[tuple[Any, "Shapes"]]:
        """The first forms, each with its own shapes. A page that was stamped or imposed is one such group."""
        forms = self.forms[:_MAX_FORMS] if self._depth < _MAX_FORM_DEPTH else []
        return [(form, Shapes(form, self._depth + 1)) for form in forms]


def is_scan(page: Any, shapes: Shapes, text_page: Any, runs: list[Run]) -> bool:
    """Tell whether a page with next to no text shows something that may be writing."""
    characters = pdfium.FPDFText_CountChars(text_page)
    if characters > _MAX_CHARACTERS_OF_A_STAMP:
        return False
    area = pdfium.FPDF_GetPageWidthF(page) * pdfium.FPDF_GetPageHeightF(page)
    is_label = characters <= _MAX_CHARACTERS_OF_A_LABEL
    if not is_label and sum((right - left) * size for _, left, right, _, size in runs) > _LARGEST_STAMP * area:
        return False
    pictures = filter(_holds_image, shapes.images + shapes.forms)
    covered = sum((right - left) * (bottom - top) for left, top, right, bottom in bounds(list(pictures)))
    if runs:
        return bool(covered > 0.7 * area) and (is_label or not _has_hidden_text(text_page, characters))
    # Many shapes and no text: the letters were turned into outlines.
    return bool(covered or pdfium.FPDFPage_CountObjects(page) > 20)


def read_rules(drawn: Shapes, run_count: int) -> list[Box]:
    """Return the horizontal and vertical lines, whether they are thin bars or parts of a stroked path."""
    paths = drawn.paths
    if len(paths) > _SPARE_PATHS + _MAX_PATHS_PER_RUN * run_count:
        return []
    rules, segments, shapes = [], 0, 0
    for path, box in zip(paths, drawn.path_boxes, strict=True):
        width, height = box[2] - box[0], box[3] - box[1]
        if width <= _THICKEST_RULE or height <= _THICKEST_RULE:
            if width > _SHORTEST_RULE or height > _SHORTEST_RULE:
                rules.append(box)
        elif shapes < _MAX_SHAPES and segments < _MAX_SEGMENTS and width > 2 * _SHORTEST_RULE and _is_stroked(path):
            parts = list(islice(straight_parts(path), _MAX_SEGMENTS))
            rules += parts
            segments += len(parts)
            shapes += not parts
    return rules


def bounds(items: list[Any]) -> list[Box]:
    sides = (ctypes.c_float * (4 * len(items)))()
    slots = (map(ctypes.byref, repeat(sides), range(4 * side, 16 * len(items), 16)) for side in range(4))
    deque(map(unchecked("FPDFPageObj_GetBounds"), items, *slots), maxlen=0)
    boxes = zip(sides[0::4], sides[1::4], sides[2::4], sides[3::4], strict=True)
    return [(left, -top, right, -bottom) for left, bottom, right, top in boxes]


def placed(item: Any, boxes: Iterable[Box]) -> Iterator[Box]:
    """Move boxes from a form's or a path's own coordinates to those round it."""
    matrix = pdfium.FS_MATRIX()
    pdfium.FPDFPageObj_GetMatrix(item, matrix)
    a, b, c, d, e, f = matrix.a, matrix.b, matrix.c, matrix.d, matrix.e, matrix.f
    for left, top, right, bottom in boxes:
        xs = a * left - c * top + e, a * right - c * bottom + e
        ys = d * top - b * left - f, d * bottom - b * right - f
        yield min(xs), min(ys), max(xs), max(ys)


def _holds_image(item: Any) -> bool:
    kind = unchecked("FPDFPageObj_GetType")(item)
    if kind == pdfium.FPDF_PAGEOBJ_FORM:
        indexes = range(pdfium.FPDFFormObj_CountObjects(item))
        inner = map(
            unchecked("FPDFFormObj_GetObject", pdfium.FPDF_PAGEOBJECT), repeat(item), map(ctypes.c_ulong, indexes)
        )
        return any(map(_holds_image, inner))
    return bool(kind == pdfium.FPDF_PAGEOBJ_IMAGE)


def _has_hidden_text(text_page: Any, characters: int) -> bool:
    """Tell whether the scan was recognised before, which leaves invisible text over the picture."""
    items = filter(None, (pdfium.FPDFText_GetTextObject(text_page, at) for at in range(0, characters, 10)))
    return pdfium.FPDF_TEXTRENDERMODE_INVISIBLE in map(pdfium.FPDFTextObj_GetTextRenderMode, items)


def is_recognised_scan(text_page: Any) -> bool:
    """Tell from a sample whether most of the text is invisible, and the pictures are thus the page itself."""
    characters = pdfium.FPDFText_CountChars(text_page)
    items = filter(None, (pdfium.FPDFText_GetTextObject(text_page, characters * at // 12) for at in range(12)))
    modes = list(map(pdfium.FPDFTextObj_GetTextRenderMode, items))
    return 2 * modes.count(pdfium.FPDF_TEXTRENDERMODE_INVISIBLE) > len(modes)


def _is_stroked(path: Any) -> bool:
    fill, stroke = ctypes.c_int(), ctypes.c_int()
    unchecked("FPDFPath_GetDrawMode")(path, ctypes.byref(fill), ctypes.byref(stroke))
    return bool(stroke.value)


def straight_parts(path: Any) -> Iterator[Box]:
    """Return the path's lines, up to its first slant or curve, which may be drawn in tiny steps."""
    matrix, x, y = pdfium.FS_MATRIX(), ctypes.c_float(), ctypes.c_float()
    unchecked("FPDFPageObj_GetMatrix")(path, ctypes.byref(matrix))
    last_x = last_y = 0.0
    for index in range(pdfium.FPDFPath_CountSegments(path)):
        segment = unchecked("FPDFPath_GetPathSegment", pdfium.FPDF_PATHSEGMENT)(path, index)
        kind = unchecked("FPDFPathSegment_GetType")(segment)
        if kind == pdfium.FPDF_SEGMENT_BEZIERTO:
            return
        unchecked("FPDFPathSegment_GetPoint")(segment, ctypes.byref(x), ctypes.byref(y))
        next_x = matrix.a * x.value + matrix.c * y.value + matrix.e
        next_y = -(matrix.b * x.value + matrix.d * y.value + matrix.f)
        short, long = sorted((abs(next_x - last_x), abs(next_y - last_y)))
        if kind == pdfium.FPDF_SEGMENT_LINETO and (short > 0.5 or 0.01 < long < 1):
            return
        if kind == pdfium.FPDF_SEGMENT_LINETO and long > _SHORTEST_RULE:
            yield min(last_x, next_x), min(last_y, next_y), max(last_x, next_x), max(last_y, next_y)
        last_x, last_y = next_x, next_y
