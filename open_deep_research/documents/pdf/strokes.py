"""Find what may strike a page's text out: thin lines and bars, and annotations."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import pypdfium2.raw as pdfium

from open_deep_research.documents.pdf.calls import unchecked
from open_deep_research.documents.pdf.objects import Shapes, placed, straight_parts
from open_deep_research.documents.pdf.paint import is_visible
from open_deep_research.documents.pdf.strikes import Stroke

# In points.
_THICKEST, _SHORTEST = 4.5, 2.5
# More than these are a drawing.
_MAX_PATHS, _MAX_SEGMENTS = 3000, 400
_SEGMENTS_OF_A_BOX = 5


def read_strokes(page: Any, shapes: Shapes) -> list[Stroke]:
    return [*_lines(shapes), *_annotated(page)]


def _lines(shapes: Shapes) -> Iterator[Stroke]:
    allowance = _MAX_SEGMENTS
    paths = shapes.paths if len(shapes.paths) <= _MAX_PATHS else []
    counts = map(unchecked("FPDFPath_CountSegments"), paths)
    for index, (path, segments, box) in enumerate(zip(paths, counts, shapes.path_boxes, strict=False)):
        width, height = box[2] - box[0], box[3] - box[1]
        if segments == _SEGMENTS_OF_A_BOX or segments < 4:
            if (width <= _THICKEST or height <= _THICKEST) and (width > _SHORTEST or height > _SHORTEST):
                yield Stroke(*box, is_visible=partial(is_visible, shapes, index, box))
        elif segments <= allowance:
            # One path may hold the lines of several strikes.
            allowance -= segments
            for part in straight_parts(path):
                yield Stroke(*part, is_visible=partial(is_visible, shapes, index, part))
    for form, inner in shapes.groups:
        lines = list(_lines(inner))
        for line, box in zip(lines, placed(form, [line[:4] for line in lines]), strict=True):
            yield Stroke(*box, is_visible=line.is_visible)


def _annotated(page: Any) -> list[Stroke]:
    strokes: list[Stroke] = []
    for index in range(pdfium.FPDFPage_GetAnnotCount(page)):
        annotation = pdfium.FPDFPage_GetAnnot(page, index)
        kind = pdfium.FPDFAnnot_GetSubtype(annotation)
        if kind == pdfium.FPDF_ANNOT_STRIKEOUT:
            strokes += _struck_boxes(annotation)
        elif kind == pdfium.FPDF_ANNOT_LINE:
            start, end = pdfium.FS_POINTF(), pdfium.FS_POINTF()
            if pdfium.FPDFAnnot_GetLine(annotation, start, end):
                strokes.append(_around((start.x, end.x), (start.y, end.y), is_declared=False))
        pdfium.FPDFPage_CloseAnnot(annotation)
    return strokes


def _struck_boxes(annotation: Any) -> Iterator[Stroke]:
    quad, rectangle = pdfium.FS_QUADPOINTSF(), pdfium.FS_RECTF()
    count = pdfium.FPDFAnnot_CountAttachmentPoints(annotation)
    for index in range(count):
        pdfium.FPDFAnnot_GetAttachmentPoints(annotation, index, quad)
        yield _around((quad.x1, quad.x2, quad.x3, quad.x4), (quad.y1, quad.y2, quad.y3, quad.y4), is_declared=True)
    if not count and pdfium.FPDFAnnot_GetRect(annotation, rectangle):
        yield _around((rectangle.left, rectangle.right), (rectangle.top, rectangle.bottom), is_declared=True)


def _around(xs: tuple[float, ...], ys: tuple[float, ...], *, is_declared: bool) -> Stroke:
    return Stroke(min(xs), -max(ys), max(xs), -min(ys), is_declared)
