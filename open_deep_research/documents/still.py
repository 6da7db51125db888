"""Take one picture from an image file, a page of a PDF, a frame of a video or an Office file."""

import re
from typing import NamedTuple

from PIL.Image import Image

from open_deep_research.core.errors import DocumentError
from open_deep_research.core.text import clip
from open_deep_research.documents.image import open_picture
from open_deep_research.documents.transcript import timestamp

_PLACE = re.compile(r"#(?:.*&)?((?:page|t|picture)=[^&#]*)(?:&[^#]*)?$")
_TIME = re.compile(r"(?:npt:)?((?:\d{1,6}:){0,2}\d{1,6}(?:\.\d+)?)s?(?:,.*)?")


class Still(NamedTuple):
    picture: Image
    locator: str = ""
    """Empty if the file is one picture."""
    fragment: str = ""


def split_place(address: str) -> tuple[str, str]:
    """Return the file, and its "page=3", "t=12" or "picture=…". Any other "#" may be part of a file's name."""
    found = _PLACE.search(address)
    return (address[: found.start()], found[1]) if found else (address, "")


def still_from(data: bytes, place: str = "") -> Still:
    from open_deep_research.documents.converter import MarkdownConverter
    from open_deep_research.documents.formats import identify
    from open_deep_research.documents.payload import Payload

    if not data:
        raise DocumentError("it is empty")
    payload = Payload(data, lambda inner: MarkdownConverter().convert_bytes(inner.data))
    kind = identify(payload)
    name = kind.name if kind else "of an unknown format"
    if name == "an image":
        page = _page_number(place)
        return Still(open_picture(data, page), f"p. {page}" if place else "", place)
    if name == "a PDF":
        from open_deep_research.documents.pdf import render_page

        page = _page_number(place)
        return Still(render_page(data, page), f"p. {page}", f"page={page}")
    if name in ("a video", "a sound recording"):
        from open_deep_research.documents.media import frame_at

        second = _second(place)
        return Still(frame_at(data, second), timestamp(second), f"t={second:g}")
    if name in ("a Word document", "a PowerPoint presentation"):
        from open_deep_research.documents.office.pictures import packed_picture

        data, fragment = packed_picture(payload.package, place)
        return Still(open_picture(data), fragment=fragment)
    raise DocumentError(f"it is {name}, not a picture, a PDF or a video")


def _page_number(place: str) -> int:
    if not (found := re.fullmatch(r"page=(\d{1,6})", place or "page=1")):
        raise DocumentError(f"#{clip(place, 40)} is not a page: write it as #page=3")
    return int(found[1])


def _second(place: str) -> float:
    if not (found := _TIME.fullmatch((place or "t=0").removeprefix("t="))):
        raise DocumentError(f"#{clip(place, 40)} is not a time: write it as #t=75 or #t=1:15")
    return float(sum(float(part) * 60**power for power, part in enumerate(reversed(found[1].split(":")))))
