"""The table of formats. Recognising one costs a look at the bytes; its reader is imported only to read it."""

import re
from collections.abc import Callable
from importlib import import_module
from typing import NamedTuple

from open_deep_research.core.evidence import Document
from open_deep_research.documents.payload import Payload

_OLE = b"\xd0\xcf\x11\xe0"
_PROLOGUE = r"(?:\s|<\?[^>]*>|<!--.*?-->)*+"
_HTML_DOCUMENT = re.compile(_PROLOGUE + r"<(?:!doctype\s+html|html)[\s>]", re.IGNORECASE | re.DOTALL)
_HTML_TAG = (
    r"<(?:!doctype\s+html|html|head|body|meta|script|style|div|p|h[1-6]|table|ul|ol|dl|pre|br|a|b|i|span|img|center"
    r"|font|form|main|article|section|nav|header|blockquote|title|link|iframe|frameset)(?:\s[^<>]*)?/?>"
)
_HTML_FRAGMENT = re.compile(_PROLOGUE + _HTML_TAG, re.IGNORECASE | re.DOTALL)
_ANY_HTML_TAG = re.compile(_HTML_TAG, re.IGNORECASE)
_MARKDOWN_LINE = re.compile(r"^(?:#{1,6} \w|```)", re.MULTILINE)
_SOURCE_SUFFIXES = {".md", ".markdown", ".mdx", ".rst", ".xml", ".vue", ".svelte", ".jsx", ".tsx"}


class Format(NamedTuple):
    name: str
    """As it stands in a message: "cannot read x: it is {name}"."""
    recognises: Callable[[Payload], bool]
    read: Callable[[Payload], Document] | None = None
    """None for a format that is known only so that a refusal can name it."""


def _signature(pattern: bytes) -> Callable[[Payload], bool]:
    """Binary files that begin so. Text that happens to begin with the same letters is still text."""
    return lambda payload: re.match(pattern, payload.data, re.DOTALL) is not None and not payload.is_text


def _zip_with(member: bytes) -> Callable[[Payload], bool]:
    # Member names are stored uncompressed, just after a 46-byte entry of the zip's directory.
    entry = rb"PK\x01\x02.{42}" + re.escape(member)
    return lambda payload: payload.data.startswith(b"PK\x03\x04") and bool(re.search(entry, payload.data, re.DOTALL))


def _ole_with(*streams: str) -> Callable[[Payload], bool]:
    """Old Office files and Outlook messages, by a stream at their top level: an embedded file does not count."""

    def recognises(payload: Payload) -> bool:
        return payload.data.startswith(_OLE) and any(
            f"{name}\0".encode("utf-16-le") in payload.data for name in streams
        )

    return recognises


def _is_delimited(payload: Payload) -> bool:
    try:
        return payload.is_text and bool(import_module(f"{__package__}.sheets.sniff").is_delimited(payload))
    except ModuleNotFoundError:
        return False


def _is_pdf(payload: Payload) -> bool:
    # Some servers send warnings or blank lines first, but a text that mentions the header is no PDF.
    start = payload.data.find(b"%PDF-", 0, 1024)
    if start < 0 or payload.data.startswith(b"PK") or payload.data[257:262] == b"ustar":
        return False
    return not payload.data[:start].strip() or payload.data[-1024:].rstrip(b"\0\r\n ").endswith(b"%%EOF")


def _is_html(payload: Payload) -> bool:
    if not payload.is_text:
        return False
    head = payload.text[:65536]
    if _HTML_DOCUMENT.match(head):
        return True
    if payload.media_type in ("text/html", "application/xhtml+xml") or payload.suffix in (".html", ".htm", ".xhtml"):
        is_other = head.lstrip().startswith(("{", '["', "[{")) or re.match(_PROLOGUE + r"<(rss|feed)\b", head)
        return not is_other and bool(_ANY_HTML_TAG.search(head))
    # Markdown and templates often open with a tag, too.
    return (
        bool(_HTML_FRAGMENT.match(head)) and payload.suffix not in _SOURCE_SUFFIXES and not _MARKDOWN_LINE.search(head)
    )


def _reader(location: str) -> Callable[[Payload], Document]:
    module, function = location.split(":")
    return lambda payload: getattr(import_module(f"{__package__}.{module}"), function)(payload)


def _read_pdf(payload: Payload) -> Document:
    from open_deep_research.documents.pdf import read_pdf

    return read_pdf(payload.data, payload.senses.ocr)


def _read_html(payload: Payload) -> Document:
    from open_deep_research.documents.html import read_html

    return read_html(payload.text, url=payload.url, whole_page=payload.whole_page)


# The first match wins, so a format stands before any that it is built on.
FORMATS = (
    Format("a PDF", _is_pdf, _read_pdf),
    Format("a Word document", _zip_with(b"word/document")),
    Format("an Excel workbook", _zip_with(b"xl/workbook"), _reader("sheets:read_workbook")),
    Format("a PowerPoint presentation", _zip_with(b"ppt/presentation")),
    Format("an EPUB book", _signature(rb"PK\x03\x04.{26}mimetypeapplication/epub")),
    Format(
        "an OpenDocument spreadsheet",
        _signature(rb"PK\x03\x04.{26}mimetypeapplication/vnd\.oasis\.opendocument\.spreadsheet"),
        _reader("sheets:read_workbook"),
    ),
    Format("an OpenDocument file", _signature(rb"PK\x03\x04.{26}mimetypeapplication/vnd\.oasis")),
    Format("a zip archive", _signature(rb"PK(\x03\x04|\x05\x06)")),
    Format("an Excel 97 workbook", _ole_with("Workbook", "Book"), _reader("sheets:read_workbook")),
    Format("an old or encrypted Office file, or an Outlook message", _signature(rb"\xd0\xcf\x11\xe0")),
    Format(
        "a tar archive",
        lambda payload: payload.data[257:263] in (b"ustar\0", b"ustar ") and b"\0" in payload.data[:257],
    ),
    Format("a compressed file", _signature(rb"\x1f\x8b|BZh\d|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!")),
    Format(
        "an image",
        _signature(rb"\x89PNG|\xff\xd8\xff|GIF8|RIFF....WEBP|II\*\0|MM\0\*|BM....\0\0|....ftyp(hei|avif)"),
        _reader("image:read_image"),
    ),
    Format(
        "a sound recording",
        _signature(rb"ID3|\xff[\xfb\xf3\xf2\xf1]|RIFF....WAVE|fLaC|OggS|....ftypM4A"),
        _reader("recording:read_recording"),
    ),
    Format(
        "a video",
        _signature(rb"....(ftyp|moov|mdat)|\x1a\x45\xdf\xa3|RIFF....AVI"),
        _reader("recording:read_recording"),
    ),
    Format("a web page", _is_html, _read_html),
    Format("a table", _is_delimited, _reader("sheets:read_delimited")),
    Format("text", lambda payload: payload.is_text, _reader("text:read_text")),
)


def identify(payload: Payload) -> Format | None:
    return next((candidate for candidate in FORMATS if candidate.recognises(payload)), None)
