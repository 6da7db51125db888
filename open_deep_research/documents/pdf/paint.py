"""Tell whether a drawn line can be seen on the finished page."""

import ctypes
from typing import Any

import pypdfium2.raw as pdfium

from open_deep_research.documents.pdf.objects import Box, Shapes, bounds

Colour = tuple[int, ...]
"""Red, green, blue and opacity, each up to 255."""

_PAPER = (255, 255, 255, 255)
_LEAST_CONTRAST = 16
_SEGMENTS_OF_A_BOX = 5


def is_visible(shapes: Shapes, index: int, box: Box) -> bool:
    """Tell whether the part of a path within `box` stands out from what is under it, and is not painted over."""
    panels = [at for at, other in enumerate(shapes.path_boxes) if _holds(other, box) and _is_panel(shapes.paths[at])]
    if panels and panels[-1] > index:
        return False
    inks = [ink for ink in _paints(shapes.paths[index]) if ink and ink[3]]
    if any(_holds(other, box) for other in bounds(shapes.images + shapes.forms)):
        return bool(inks)
    under = [at for at in panels if at < index]
    ground = (_paints(shapes.paths[under[-1]])[0] if under else None) or _PAPER
    return any(abs(ink[channel] - ground[channel]) >= _LEAST_CONTRAST for ink in inks for channel in range(3))


def _holds(outer: Box, inner: Box) -> bool:
    return outer[0] <= inner[0] and outer[1] <= inner[1] and inner[2] <= outer[2] and inner[3] <= outer[3]


def _is_panel(path: Any) -> bool:
    """Tell whether it is a filled box that hides what lies under it. A highlighter's does not."""
    is_box = pdfium.FPDFPath_CountSegments(path) <= _SEGMENTS_OF_A_BOX
    return bool(is_box and _paints(path)[0] and not pdfium.FPDFPageObj_HasTransparency(path))


def _paints(path: Any) -> tuple[Colour | None, Colour | None]:
    """Return the colour that fills the path and that of its outline, where it has them."""
    filled, outlined = ctypes.c_int(), ctypes.c_int()
    pdfium.FPDFPath_GetDrawMode(path, filled, outlined)
    return (
        _colour(pdfium.FPDFPageObj_GetFillColor, path) if filled.value else None,
        _colour(pdfium.FPDFPageObj_GetStrokeColor, path) if outlined.value else None,
    )


def _colour(read: Any, path: Any) -> Colour:
    channels = [ctypes.c_uint() for _ in range(4)]
    return tuple(channel.value for channel in channels) if read(path, *channels) else (0, 0, 0, 255)
