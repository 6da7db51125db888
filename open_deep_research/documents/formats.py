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


def _is_iwork(payload: Payload) -> bool:
    """Match one iWork document, also a zipped bundle, but not an archive that holds other files beside it."""
    names = [name for name in payload.package.parts if not name.startswith("__macosx/")] if _is_zip(payload) else []
    if names and (bundle := re.match(r"[^/]+\.(?:pages|numbers|key)/", names[0])):
        return all(name.startswith(bundle[0]) for name in names)
    if payload.suffix in (".pages", ".numbers", ".key") and any(name.startswith("index") for name in names):
        return True
    return any(
        re.fullmatch(r"index/[^/]+\.iwa|index\.apxl|(metadata/)?buildversionhistory\.plist", name) for name in names
    )


def _opendocument(kinds: bytes) -> Callable[[Payload], bool]:
    def recognises(payload: Payload) -> bool:
        entry = payload.package.parts.get("mimetype") if _is_zip(payload) else None
        if entry is None or entry.file_size > 200:
            return False
        return bool(re.match(rb"application/vnd\.oasis\.opendocument\.(%b)" % kinds, payload.package.unpack(entry)))

    return recognises


def _ole_with(*streams: str) -> Callable[[Payload], bool]:
    """Match old Office files and Outlook messages by a top-level stream. An embedded file does not count."""

    def recognises(payload: Payload) -> bool:
        if not payload.data.startswith(_OLE):
            return False
        from open_deep_research.documents.ole import open_ole

        return any(map(open_ole(payload.data).exists, streams))

    return recognises


def _text_like(pattern: str) -> Callable[[Payload], bool]:
    return lambda payload: payload.is_text and re.match(pattern, payload.text[:65536], re.DOTALL) is not None


def _xml_with_root(name: str, namespace: str) -> Callable[[Payload], bool]:
    return _text_like(_PROLOGUE + rf"(?:<!DOCTYPE[^>]*>\s*)?<(?:\w+:)?{name}\s[^>]*{re.escape(namespace)}")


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


def is_html(payload: Payload) -> bool:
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
        _opendocument(b"text|presentation|graphics|chart|formula"),
        _reader("office.opendocument:read_opendocument"),
    ),
    Format(
        "an Apple Pages, Numbers or Keynote file (export it as PDF, Word, Excel or PowerPoint)",
        _is_iwork,
    ),
    Format("a Visio drawing (export it as PDF)", _zip_with(r"visio/document\.xml")),
    Format("an XPS document (print it as PDF)", _zip_with(r"[^/]+\.fdseq")),
    Format("an OpenDocument database or picture", _opendocument(b"base|database|image")),
    Format("a zip archive", _is_zip, _reader("archive:read_zip")),
    Format("an Outlook message", _ole_with("__properties_version1.0"), _reader("outlook:read_outlook")),
    Format("an Office file encrypted with a password", _ole_with("EncryptedPackage")),
    Format("an Excel 97 workbook", _ole_with("Workbook"), _reader("sheets.reader:read_workbook")),
    Format("an Excel 95 workbook", _ole_with("Book"), _reader("sheets.reader:read_workbook")),
    Format("a Word 97 document", _ole_with("WordDocument"), _reader("office.doc:read_doc")),
    Format("a PowerPoint 97 presentation", _ole_with("PowerPoint Document"), _reader("office.ppt:read_ppt")),
    Format("an equation of Equation Editor or MathType", _ole_with("Equation Native")),
    Format("a Visio drawing (export it as PDF)", _ole_with("VisioDocument")),
    Format(
        "an embedded file",
        _ole_with("Package", "package_stream", "CONTENTS", "\x01Ole10Native"),
        _reader("embedded:read_wrapped"),
    ),
    Format("a truncated or unknown kind of old Office file", _signature(_OLE)),
    Format(
        "a bare Excel workbook",
        _signature(rb"\x09[\0\x02\x04\x08][\x04-\x14]\0..(?:[\x05\x10\x20\x40]\0|\0\x01)"),
        _reader("sheets.reader:read_workbook"),
    ),
    Format("an SQLite database", _signature(rb"SQLite format 3\0"), _reader("sheets.data_files:read_sqlite")),
    Format(
        "a Parquet, Arrow or ORC file",
        _signature(rb"PAR[1E]|ARROW1|FEA1|ORC|\xff{4}...\0[\x04-\x20]\0\0\0"),
        _reader("sheets.data_files:read_columnar"),
    ),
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
        _signature(rb"\x89PNG|\xff\xd8\xff|GIF8|RIFF....WEBP|II\*\0|MM\0\*|BM....\0\0|....ftyp(he[iv]|m[is]f1|avif)"),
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
    Format(
        "an Excel 2003 XML workbook",
        _xml_with_root("Workbook", "urn:schemas-microsoft-com:office:spreadsheet"),
        _reader("sheets.xml_2003:read_xml_2003"),
    ),
    Format(
        "a Word 2003 XML document", _xml_with_root("wordDocument", "/wordml"), _reader("office.flat:read_word_2003")
    ),
    Format(
        "an Office XML document", _xml_with_root("package", "/xmlPackage"), _reader("office.flat:read_flat_package")
    ),
    Format(
        "a flat OpenDocument file",
        _xml_with_root("document", "opendocument:xmlns:office"),
        _reader("office.flat:read_flat_opendocument"),
    ),
    Format("a web page", is_html, _read_html),
    Format("XML", _is_xml, _reader("text:read_xml")),
    Format("JSON", _is_json, _reader("json_text:read_json")),
    Format("a table", _is_delimited, _reader("sheets.reader:read_delimited")),
    Format("text", lambda payload: payload.is_text, _reader("text:read_text")),
)


def identify(payload: Payload) -> Format | None:
    return next((candidate for candidate in FORMATS if candidate.recognises(payload)), None)
