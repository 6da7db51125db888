"""Recognise a file's format from its bytes. A format's reader is imported only when it is needed."""

import re
from collections.abc import Callable
from importlib import import_module
from typing import NamedTuple

from open_deep_research.core.errors import DocumentError
from open_deep_research.core.evidence import Document
from open_deep_research.documents.mail_sniff import is_mail
from open_deep_research.documents.payload import Payload

_OLE = b"\xd0\xcf\x11\xe0"
_RTF = re.compile(rb"(?:\xef\xbb\xbf)?\s*\{\\rtf")
_PROLOGUE = r"(?:\s|<\?[^>]*>|<!--.*?-->)*+"
_HTML_DOCUMENT = re.compile(_PROLOGUE + r"<(?:!doctype\s+html|html)[\s>]", re.IGNORECASE | re.DOTALL)
_HTML_TAG = (
    r"<(?:!doctype\s+html|html|head|body|meta|script|style|div|p|h[1-6]|table|ul|ol|dl|pre|br|a|b|i|span|img|center"
    r"|font|form|main|article|section|nav|header|blockquote|title|link|iframe|frameset)(?:\s[^<>]*)?/?>"
)
_HTML_FRAGMENT = re.compile(_PROLOGUE + _HTML_TAG, re.IGNORECASE | re.DOTALL)
_ANY_HTML_TAG = re.compile(_HTML_TAG, re.IGNORECASE)
_MARKDOWN_LINE = re.compile(r"^(?:#{1,6} \w|```)", re.MULTILINE)
_JSON_OPENING = re.compile(r'\s*+(?:\{\s*+["}]|\[\s*+(?:[-"\d\[\]{]|true|false|null))')
_SOURCE_SUFFIXES = {".md", ".markdown", ".mdx", ".rst", ".xml", ".vue", ".svelte", ".jsx", ".tsx"}


class Format(NamedTuple):
    name: str
    """As it stands in a message: "cannot read x: it is {name}"."""
    recognises: Callable[[Payload], bool]
    read: Callable[[Payload], Document] | None = None
    """None for a format that is known only so that a refusal can name it."""
    is_media: bool = False
    """A picture or a recording, which is slow to read."""


def _signature(pattern: bytes) -> Callable[[Payload], bool]:
    """Match binary files by their first bytes. Text that happens to begin with the same letters does not match."""
    return lambda payload: (
        re.match(pattern, payload.data, re.DOTALL) is not None and (b"\0" in payload.data[:64] or not payload.is_text)
    )


def _is_zip(payload: Payload) -> bool:
    return payload.data.startswith((b"PK\x03\x04", b"PK\x05\x06"))


def _zip_with(pattern: str) -> Callable[[Payload], bool]:
    return lambda payload: _is_zip(payload) and any(re.fullmatch(pattern, name) for name in payload.package.parts)


def _opendocument(kinds: bytes) -> Callable[[Payload], bool]:
    def recognises(payload: Payload) -> bool:
        entry = payload.package.parts.get("mimetype") if _is_zip(payload) else None
        if entry is None or entry.file_size > 200:
            return False
        return bool(re.match(rb"application/vnd\.oasis\.opendocument\.(%b)" % kinds, payload.package.unpack(entry)))

    return recognises


def _ole_with(stream: str) -> Callable[[Payload], bool]:
    """Match old Office files and Outlook messages by a top-level stream. An embedded file does not count."""

    def recognises(payload: Payload) -> bool:
        if not payload.data.startswith(_OLE) or stream.encode("utf-16-le") not in payload.data:
            return False
        from open_deep_research.documents.ole import open_ole

        return open_ole(payload.data).exists(stream)

    return recognises


def _text_like(pattern: str) -> Callable[[Payload], bool]:
    return lambda payload: payload.is_text and re.match(pattern, payload.text[:65536], re.DOTALL) is not None


def _is_notebook(payload: Payload) -> bool:
    return _is_json(payload) and '"nbformat"' in payload.text and '"cell_type"' in payload.text


def _is_xml(payload: Payload) -> bool:
    return _text_like(r"\s*<" if payload.suffix == ".xml" else r"\s*<\?xml\s")(payload)


def _is_json(payload: Payload) -> bool:
    return payload.is_text and _JSON_OPENING.match(payload.text) is not None


def _is_delimited(payload: Payload) -> bool:
    from open_deep_research.documents.sheets.sniff import is_delimited

    return payload.is_text and is_delimited(payload)


def _is_pdf(payload: Payload) -> bool:
    # Some servers send warnings or blank lines first, but a text that mentions the header is no PDF.
    start = payload.data.find(b"%PDF-", 0, 1024)
    if start < 0 or payload.data.startswith((b"PK", b"\x1f\x8b", _OLE)) or payload.data[257:262] == b"ustar":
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
    if head.lstrip().startswith("<?xml"):
        return False
    # Markdown and templates often open with a tag, too.
    return (
        bool(_HTML_FRAGMENT.match(head)) and payload.suffix not in _SOURCE_SUFFIXES and not _MARKDOWN_LINE.search(head)
    )


def _reader(location: str) -> Callable[[Payload], Document]:
    module, function = location.split(":")
    return lambda payload: getattr(import_module(f"{__package__}.{module}"), function)(payload)


def _read_pdf(payload: Payload) -> Document:
    if b"obj" not in payload.data:
        raise DocumentError("it is a truncated PDF, with a header and no content")
    from open_deep_research.documents.pdf import read_pdf

    return read_pdf(payload.data, payload.backends.ocr)


def _read_html(payload: Payload) -> Document:
    from open_deep_research.documents.html.reader import read_html

    return read_html(payload.text, url=payload.url, whole_page=payload.whole_page)


# The first match wins, so a format stands before any that it is built on.
FORMATS = (
    Format("a PDF", _is_pdf, _read_pdf),
    Format("a Word document", _zip_with(r"word/document\d*\.xml"), _reader("office.word:read_word")),
    Format("an Excel workbook", _zip_with(r"xl/workbook\d*\.(xml|bin)"), _reader("sheets.reader:read_workbook")),
    Format("a PowerPoint presentation", _zip_with(r"ppt/presentation\.xml"), _reader("office.slides:read_slides")),
    Format("an EPUB book", _zip_with(r"meta-inf/container\.xml"), _reader("epub:read_epub")),
    Format("an OpenDocument spreadsheet", _opendocument(b"spreadsheet"), _reader("sheets.reader:read_workbook")),
    Format(
        "an OpenDocument file",
        _opendocument(b"text|presentation|graphics"),
        _reader("office.opendocument:read_opendocument"),
    ),
    Format("a zip archive", _is_zip, _reader("archive:read_zip")),
    Format("an Outlook message", _ole_with("__properties_version1.0"), _reader("outlook:read_outlook")),
    Format("an Office file encrypted with a password", _ole_with("EncryptedPackage")),
    Format("an Excel 97 workbook", _ole_with("Workbook"), _reader("sheets.reader:read_workbook")),
    Format("an Excel 95 workbook", _ole_with("Book"), _reader("sheets.reader:read_workbook")),
    Format("an old Word document (.doc; save it as .docx)", _ole_with("WordDocument")),
    Format("an old PowerPoint presentation (.ppt; save it as .pptx)", _ole_with("PowerPoint Document")),
    Format("a truncated or unknown kind of old Office file", _signature(_OLE)),
    Format(
        "a tar archive",
        lambda payload: payload.data[257:263] in (b"ustar\0", b"ustar ") and b"\0" in payload.data[:257],
        _reader("archive:read_tar"),
    ),
    Format(
        "a compressed file",
        lambda payload: re.match(rb"\x1f\x8b|BZh\d1AY&SY|\xfd7zXZ", payload.data) is not None,
        _reader("archive:read_compressed"),
    ),
    Format("a 7z, RAR or Zstandard archive", _signature(rb"\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!")),
    Format(
        "an image",
        _signature(rb"\x89PNG|\xff\xd8\xff|GIF8|RIFF....WEBP|II\*\0|MM\0\*|BM....\0\0|....ftyp(hei|avif)"),
        _reader("image:read_image"),
        is_media=True,
    ),
    Format(
        "a sound recording",
        _signature(rb"ID3|\xff[\xfb\xf3\xf2\xf1]|RIFF....WAVE|fLaC|OggS|....ftypM4A"),
        _reader("recording:read_recording"),
        is_media=True,
    ),
    Format(
        "a video",
        _signature(rb"....(ftyp|moov|mdat)|\x1a\x45\xdf\xa3|RIFF....AVI"),
        _reader("recording:read_recording"),
        is_media=True,
    ),
    Format("an RTF document", lambda payload: _RTF.match(payload.data) is not None, _reader("rtf:read_rtf")),
    Format("a mail", is_mail, _reader("mail:read_mail")),
    Format("a notebook", _is_notebook, _reader("notebook:read_notebook")),
    Format(
        "a feed",
        _text_like(_PROLOGUE + r"(?:<!DOCTYPE[^>]*>\s*)?<(?:rss|feed|rdf:RDF(?=[^>]*/rss/))\b"),
        _reader("feed:read_feed"),
    ),
    Format("a web page", _is_html, _read_html),
    Format("XML", _is_xml, _reader("text:read_xml")),
    Format("JSON", _is_json, _reader("json_text:read_json")),
    Format("a table", _is_delimited, _reader("sheets.reader:read_delimited")),
    Format("text", lambda payload: payload.is_text, _reader("text:read_text")),
)


def identify(payload: Payload) -> Format | None:
    return next((candidate for candidate in FORMATS if candidate.recognises(payload)), None)
