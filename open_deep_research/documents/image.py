"""Read a picture's size, its EXIF data and the text in it."""

import io
import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from open_deep_research.core.errors import DocumentError
from open_deep_research.core.evidence import Document
from open_deep_research.documents.heif import is_heif, open_heif
from open_deep_research.documents.outline import Outline
from open_deep_research.documents.payload import Payload

MAX_PIXELS = 80_000_000
MAX_PAGES = 500

# Pillow knows many more, and hands some of them to other programs.
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "TIFF", "BMP", "AVIF")
_TAG = ExifTags.Base
_FACTS = {
    "Taken": (_TAG.DateTimeOriginal, _TAG.OffsetTimeOriginal),
    "Camera": (_TAG.Make, _TAG.Model),
    "Description": (_TAG.ImageDescription,),
    "Artist": (_TAG.Artist,),
    "Copyright": (_TAG.Copyright,),
}
_LOOK = "To learn what it shows, ask a vision model."


def read_image(payload: Payload) -> Document:
    image = _open(payload.data)
    count = _page_count(image)
    facts = list(_camera_facts(image))
    frames = getattr(image, "n_frames", 1) if getattr(image, "is_animated", False) and image.format != "MPO" else 1
    outline = Outline([f"Only the first of its {frames} frames was read."] if frames > count else [])
    first = _upright(image)
    outline.add("\n".join([f"{image.format} image, {first.width} × {first.height} pixels", *facts]))
    pages = []
    try:
        if payload.backends.ocr is None:
            raise DocumentError("OCR is off")
        for number in range(1, count + 1):
            pages.append(payload.backends.ocr(_page(image, number) if number > 1 else first))
    except DocumentError as error:
        if not pages:
            outline.notes.append(f"Any text in the picture was not read: {error}. {_LOOK}")
            return outline.document()
        outline.notes.append(f"Page {len(pages) + 1} and any after it were not read: {error}.")
    for number, page in enumerate(pages, 1):
        if count > 1:
            text = page.strip() or "(OCR found no text on this page.)"
            outline.add(f"[p. {number}]\n\n{text}", f"p. {number}", f"page={number}")
        else:
            outline.add(page.rstrip())
    found = any(page.strip() for page in pages)
    outcome = "The picture's text was read by OCR, which can mistake characters." if found else "OCR found no text."
    outline.notes.append(f"{outcome} {_LOOK}")
    return outline.document()


def open_picture(data: bytes, page: int = 1) -> Image.Image:
    """Return a picture, or one page or frame of several, in RGB and the right way up."""
    image = _open(data)
    count = getattr(image, "n_frames", 1)
    if not 1 <= page <= count:
        raise DocumentError(f"it has no page {page}: its pages are 1 to {count}")
    return _page(image, page)


def _open(data: bytes) -> Image.Image:
    if is_heif(data):
        return open_heif(data)
    Image.init()
    try:
        return Image.open(io.BytesIO(data), formats=[name for name in _FORMATS if name in Image.OPEN])
    except Image.DecompressionBombError:
        raise _too_large() from None
    except UnidentifiedImageError:
        raise DocumentError("it is a damaged picture") from None


def _too_large() -> DocumentError:
    return DocumentError(f"it has more pixels than the limit of {MAX_PIXELS:,}: scale it down")


def _page_count(image: Image.Image) -> int:
    count: int = getattr(image, "n_frames", 1) if image.format == "TIFF" else 1
    if count > MAX_PAGES:
        raise DocumentError(f"it has more pages than the limit of {MAX_PAGES}: split it into parts")
    return count


def _page(image: Image.Image, number: int) -> Image.Image:
    image.seek(number - 1)
    return _upright(image)


def _upright(image: Image.Image) -> Image.Image:
    if image.width * image.height > MAX_PIXELS:
        raise _too_large()
    try:
        image.load()
    except OSError as error:
        raise DocumentError(f"it is a damaged picture ({error})") from None
    dots = image.info.get("dpi", (0, 0))
    if image.format == "TIFF" and min(dots) > 1 and 1.5 < dots[0] / dots[1] < 2.5:
        # A fax has half as many dots down as across.
        image = image.resize((image.width, round(image.height * dots[0] / dots[1])))
    with suppress(Exception):  # Damaged EXIF does not spoil the picture.
        image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):
        # Converting would clip these depths, not scale them.
        image = image.convert("F")
        low, high = (float(str(value)) for value in image.getextrema())
        image = image.point(lambda value: (value - low) * (255 / ((high - low) or 1)))
    return _flattened(image.convert("RGBA")) if image.has_transparency_data else image.convert("RGB")


def _flattened(image: Image.Image) -> Image.Image:
    """Put a transparent picture on white, unless all that is drawn is nearly white too."""
    darkest = min(
        (shade for shade, count in enumerate(image.convert("L").histogram(image.getchannel("A"))) if count), default=0
    )
    ground = Image.new("RGB", image.size, "black" if darkest > 200 else "white")
    ground.paste(image, mask=image)
    return ground


def _camera_facts(image: Image.Image) -> Iterator[str]:
    with suppress(Exception):  # As above.
        exif = image.getexif()
        tags = {**exif, **exif.get_ifd(ExifTags.IFD.Exif)}
        for name, wanted in _FACTS.items():
            if value := " ".join(filter(None, (_words(tags.get(tag)) for tag in wanted))):
                yield f"- {name}: {value.replace(':', '-', 2) if name == 'Taken' else value}"
        place = exif.get_ifd(ExifTags.IFD.GPSInfo)
        latitude, longitude = _degrees(place, ExifTags.GPS.GPSLatitude), _degrees(place, ExifTags.GPS.GPSLongitude)
        if math.isfinite(latitude + longitude):
            yield f"- Latitude, longitude: {latitude:.6f}, {longitude:.6f}"


def _words(value: Any) -> str:
    if not isinstance(value, str):
        return ""
    with suppress(UnicodeError):  # EXIF is read as Latin-1, but mostly written as UTF-8.
        value = value.encode("latin-1").decode()
    return " ".join(value.replace("\0", " ").split())[:2000]


def _degrees(place: Mapping[int, Any], tag: int) -> float:
    if tag not in place:
        return math.nan
    amount = float(sum(float(part) / 60**position for position, part in enumerate(place[tag])))
    # The tag before names the hemisphere.
    return -amount if _words(place.get(tag - 1)) in ("S", "W") else amount
