"""The pictures that the code behind an answer drew. A report has its own figures."""

import io
from itertools import islice

from open_deep_research.core.result import MadeFile, Result
from open_deep_research.exports.document import Picture, TextRun

_MOST_CHARTS = 6
_LONGEST_SIDE = 2000
_MOST_PIXELS = 50_000_000


def charts_of(result: Result) -> list[Picture]:
    drawn = (file for file in result.files if file.name.lower().endswith((".png", ".jpg", ".jpeg")))
    return [picture for file in islice(drawn, _MOST_CHARTS) if (picture := _picture(file))]


def _picture(file: MadeFile) -> Picture | None:
    """Encode a chart anew, so that only its pixels enter a document. Return None if it is gone or is no picture."""
    from PIL import Image

    try:
        with Image.open(file.path, formats=["PNG", "JPEG"]) as image:
            if image.width * image.height > _MOST_PIXELS:
                return None
            image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
            image.convert("RGBA").save(png := io.BytesIO(), "PNG")
            return Picture(file.name, [TextRun(f"{file.name}, drawn by the run's code")], png.getvalue(), *image.size)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return None
