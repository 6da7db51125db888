"""Assemble a docx package in memory, so that Word's older formats share its reader."""

from collections.abc import Mapping
from xml.sax.saxutils import escape

from open_deep_research.documents.package import pack

NUMBER_FORMATS = {
    **dict(enumerate(("decimal", "upperRoman", "lowerRoman", "upperLetter", "lowerLetter"))),
    22: "decimalZero",
    23: "bullet",
    255: "none",
}
"""The names of the formats that older files give as numbers."""


def word_package(parts: Mapping[str, bytes], title: str = "") -> bytes:
    """Pack parts whose names, such as "document" or "footnotes", are also their relations' ids and kinds."""
    relations = "".join(f'<Relationship Id="{name}" Type="{name}" Target="{name}.xml"/>' for name in parts)
    return pack(
        {f"word/{name}.xml": content for name, content in parts.items()}
        | {
            "word/_rels/document.xml.rels": f"<Relationships>{relations}</Relationships>".encode(),
            "docProps/core.xml": f"<core><title>{escape(title)}</title></core>".encode(),
        }
    )
