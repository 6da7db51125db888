"""Find and read the lines of text in a picture with RapidOCR, whichever way up it is."""

import math
import threading
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageChops

from open_deep_research.core.errors import DocumentError, MissingExtraError
from open_deep_research.documents.ocr_layout import Box, write_page

Corners = NDArray[np.float64]
"""Clockwise from the top left corner of a line, as it is read."""

_LOCK = threading.Lock()  # The engine keeps each call's options.
_SMALLEST_SIDE, _USUAL_SIDE, _MAX_PIXELS = 736, 1280, 12_000_000
_LEAST_SCORE, _SURE_SCORE = 0.6, 0.95
_LINES_THAT_VOTE = 5


def recognise(picture: Image.Image) -> str:
    picture = picture.convert("RGB")
    with _LOCK:
        engine = _engine()
        found = _detect(engine, picture)
        if not found:
            return ""
        along = _direction(engine, picture, found)
        lines = [(corners, _read_line(engine, picture, corners)) for corners in (_facing(c, along) for c in found)]
    upright = np.array([along, (-along[1], along[0])]).T
    return write_page([_box(text, corners @ upright) for corners, text in lines if text])


@cache
def _engine() -> Any:
    try:
        import onnxruntime
        import rapidocr
    except ImportError:
        raise DocumentError(str(MissingExtraError("OCR", "ocr"))) from None
    onnxruntime.disable_telemetry_events()
    options: dict[str, Any] = {"Global.log_level": "critical", "Global.use_preprocess_img": False}
    # Given the paths of the models that it ships, it downloads none.
    for part in ("Det", "Rec"):
        shipped = sorted((Path(rapidocr.__file__).parent / "models").glob(f"*_{part.lower()}_*.onnx"))
        if not shipped:
            raise DocumentError("RapidOCR's models are missing: install it again")
        options[f"{part}.model_path"] = str(shipped[0])
    return rapidocr.RapidOCR(params=options)


def _detect(engine: Any, picture: Image.Image) -> list[Corners]:
    # Blank margins cost time, and the detector overlooks a few words that are lost in them.
    grey, ground = picture.convert("L"), picture.getpixel((0, 0))
    ink = ImageChops.difference(grey, Image.new("L", grey.size, grey.getpixel((0, 0))))
    bounds = ink.point(lambda difference: 255 if difference > 12 else 0).getbbox()
    if bounds is None:
        return []
    picture = picture.crop(bounds)
    width, height = picture.size
    scale = min(_USUAL_SIDE / min(width, height), math.sqrt(_MAX_PIXELS / (width * height)))
    scale = min(scale, 1.5 if max(width, height) < _SMALLEST_SIDE else 1, 16_000 / max(width, height))
    small = picture.resize((math.ceil(width * scale), math.ceil(height * scale)))
    # The detector would blow a thin strip up to this size, and misses text that touches an edge.
    margin = 32
    size = max(small.width + 2 * margin, _SMALLEST_SIDE), max(small.height + 2 * margin, _SMALLEST_SIDE)
    canvas = Image.new("RGB", size, ground)
    canvas.paste(small, (margin, margin))
    boxes = engine(canvas, use_det=True, use_cls=False, use_rec=False).boxes
    return [] if boxes is None else list((np.asarray(boxes, np.float64) - margin) / scale + bounds[:2])


def _direction(engine: Any, picture: Image.Image, found: list[Corners]) -> NDArray[np.float64]:
    """Return the unit vector along which most of the text runs."""
    sides = np.array([max(c[1] - c[0], c[3] - c[0], key=lambda side: math.hypot(*side)) for c in found])
    lengths = np.hypot(*sides.T)
    level = np.abs(sides[:, 0]) >= np.abs(sides[:, 1])
    chosen = level if lengths[level].sum() >= lengths[~level].sum() else ~level
    longest = np.argsort(-lengths * chosen)[: min(int(chosen.sum()), 30)]
    along: NDArray[np.float64] = np.median(sides[longest] / lengths[longest, None], axis=0)
    along /= math.hypot(*along) or 1

    def legibility(direction: NDArray[np.float64]) -> float:
        voters = longest[:_LINES_THAT_VOTE]
        return float(np.mean([_read(engine, picture, _facing(found[at], direction))[0] for at in voters]))

    forwards = legibility(along)
    return along if (chosen is level and forwards > _SURE_SCORE) or forwards >= legibility(-along) else -along


def _facing(corners: Corners, along: NDArray[np.float64]) -> Corners:
    turns = (np.roll(corners, turn, axis=0) for turn in range(4))
    return max(turns, key=lambda c: float((c[1] - c[0]) @ along) / (math.dist(c[0], c[1]) or 1))


def _read_line(engine: Any, picture: Image.Image, corners: Corners) -> str:
    # A label may run up or down the page, as on a chart's axis.
    is_tall = math.dist(corners[0], corners[3]) > 2 * math.dist(corners[0], corners[1])
    readings = [_read(engine, picture, np.roll(corners, turn, axis=0)) for turn in ((0, 1, 3) if is_tall else (0,))]
    score, text = max(readings, key=lambda reading: (reading[0] > 0.8 and len(reading[1]), reading[0]))
    return text if score >= _LEAST_SCORE else ""


def _read(engine: Any, picture: Image.Image, corners: Corners) -> tuple[float, str]:
    width, height = (max(round(math.dist(corners[0], corners[other])), 1) for other in (1, 3))
    if width > 300 * height:
        return 0, ""
    quad = Image.Transform.QUAD, tuple(corners[[0, 3, 2, 1]].ravel())
    edge = picture.getpixel((0, 0))
    line = picture.transform((width, height), *quad, resample=Image.Resampling.BICUBIC, fillcolor=edge)
    result = engine(line, use_det=False, use_cls=False, use_rec=True)
    return (float(result.scores[0]), result.txts[0].strip()) if result.txts else (0, "")


def _box(text: str, corners: Corners) -> Box:
    left, top = (corners[0] + corners[3])[0] / 2, (corners[0] + corners[1])[1] / 2
    right, bottom = (corners[1] + corners[2])[0] / 2, (corners[2] + corners[3])[1] / 2
    return Box(text, float(left), float(right), float(top + bottom) / 2, max(float(bottom - top), 1))
