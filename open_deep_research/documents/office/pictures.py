"""Mark the pictures of a Word or PowerPoint file, and take one out again.

A picture goes by its checksum, because every such file has an "image1.png", and one file may be embedded in another.
"""

from collections.abc import Mapping
from xml.etree.ElementTree import Element
from zipfile import ZipInfo

from open_deep_research.core.errors import DocumentError
from open_deep_research.core.pictures import picture_marker
from open_deep_research.documents.office import markup
from open_deep_research.documents.package import Package, Relation
from open_deep_research.documents.xml_tree import attribute

# 40 points, in the files' own units.
_ICON = 508_000
_MOST_LISTED = 6


def mark_picture(package: Package, relations: Mapping[str, Relation], picture: Element | None, description: str) -> str:
    """Return the marker for a `pic` element. An icon needs a description to get one."""
    relation = None if picture is None else relations.get(attribute(picture, "blipFill/blip", ":embed"))
    if picture is None or relation is None or relation.target not in package:
        return markup.picture(description)
    sides = (markup.integer(attribute(picture, "spPr/xfrm/ext", side), _ICON) for side in ("cx", "cy"))
    if min(sides) < _ICON and not description.strip():
        return ""
    return picture_marker(description, _fragment(package.parts[relation.target.lower()]))


def packed_picture(package: Package, fragment: str) -> tuple[bytes, str]:
    """Return the picture that a marker leads to, or else the file's only one, with its fragment."""
    pictures = {_fragment(entry): name for name, entry in package.parts.items() if "media/" in name and entry.file_size}
    if not fragment and len(pictures) == 1:
        [fragment] = pictures
    if fragment not in pictures:
        listed = ", ".join(f"#{each}" for each in list(pictures)[:_MOST_LISTED])
        raise DocumentError(f"add a picture's link to its name, such as {listed}" if listed else "it holds no picture")
    if pictures[fragment].endswith((".emf", ".wmf", ".svg")):
        raise DocumentError("that picture is a vector drawing, which cannot be shown: save the file as a PDF")
    return package.read(pictures[fragment]), fragment


def _fragment(entry: ZipInfo) -> str:
    return f"picture={entry.CRC:08x}"
