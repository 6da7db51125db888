"""Open HEIC pictures, which phones take, with pillow-heif."""

import io
import re

from PIL.Image import Image

from open_deep_research.core.errors import DocumentError, MissingExtraError


def is_heif(data: bytes) -> bool:
    """Tell HEIC from AVIF, which may open with the same general brand and which Pillow reads itself."""
    return re.match(rb"....ftyp(he[iv]|m[is]f1)", data, re.DOTALL) is not None and b"avif" not in data[:40]


def open_heif(data: bytes) -> Image:
    try:
        from pillow_heif import HeifImageFile
    except ImportError:
        raise DocumentError(str(MissingExtraError("reading a HEIC picture", "media"))) from None
    try:
        picture: Image = HeifImageFile(io.BytesIO(data))
    except (SyntaxError, OSError, ValueError, EOFError, RuntimeError):
        raise DocumentError("it is a damaged picture") from None
    return picture
