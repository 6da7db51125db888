"""Read Outlook messages (.msg), whose numbered properties are the streams of an OLE file."""

import struct
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial

from olefile import OleFileIO

from open_deep_research.core.errors import DocumentError
from open_deep_research.core.evidence import Document
from open_deep_research.documents.charset import decode
from open_deep_research.documents.container import ContainedFile
from open_deep_research.documents.html.embedded import to_markdown
from open_deep_research.documents.mail_layout import write_mail
from open_deep_research.documents.ole import open_ole
from open_deep_research.documents.payload import Payload

_SUBJECT, _PLAIN_BODY, _RTF_BODY, _HTML_BODY = 0x0037, 0x1000, 0x1009, 0x1013
_SENT, _DELIVERED, _CODE_PAGE, _BODY_CODE_PAGE = 0x0039, 0x0E06, 0x3FFD, 0x3FDE
_SENDER_NAMES, _SENDER_ADDRESSES = (0x0C1A, 0x0042), (0x5D01, 0x0C1F, 0x0065)
_NAMES, _ADDRESSES, _RECIPIENT_KIND = (0x3001,), (0x39FE, 0x3003), 0x0C15
_FILE_NAMES, _FILE_DATA = (0x3707, 0x3704, 0x3001), 0x3701
_SHOWN_RECIPIENTS = {"To": 0x0E04, "Cc": 0x0E03, "Bcc": 0x0E02}
_INNER_MESSAGE = "__substg1.0_3701000D/"


class _Properties:
    """The properties of a message, a recipient or an attachment."""

    def __init__(self, file: "OleFileIO[str]", folder: str, header_bytes: int = 8, charset: str = "") -> None:
        self.file, self.folder = file, folder
        table = self._stream("__properties_version1.0")[header_bytes:]
        rows = struct.iter_unpack("<HH4xQ", table[: len(table) // 16 * 16])
        # Type 3 is a 32-bit integer, followed by four bytes of anything.
        self.numbers: dict[int, int] = {key: value & 0xFFFFFFFF if kind == 3 else value for kind, key, value in rows}
        self.charset = charset or f"cp{self.numbers.get(_CODE_PAGE) or self.numbers.get(_BODY_CODE_PAGE, 1252)}"

    def _stream(self, name: str) -> bytes:
        path = self.folder + name
        return bytes(self.file.openstream(path).read()) if self.file.exists(path) else b""

    def binary(self, key: int, kind: str = "0102") -> bytes:
        return self._stream(f"__substg1.0_{key:04X}{kind}")

    def text(self, *keys: int) -> str:
        """Return the first of these properties that is set."""
        for key in keys:
            wide = self.binary(key, "001F").decode("utf-16-le", "replace").replace("\r\n", "\n")
            if text := (wide or decode(self.binary(key, "001E").rstrip(b"\0"), self.charset)).strip("\0 \n"):
                return text
        return ""

    def person(self, names: tuple[int, ...], addresses: tuple[int, ...]) -> str:
        name = self.text(*names)
        address = next((address for key in addresses if "@" in (address := self.text(key))), "")
        return f"{name} <{address}>" if name and address and name != address else name or address

    def children(self, prefix: str) -> list["_Properties"]:
        children: list[_Properties] = []
        while self.file.exists(folder := f"{self.folder}{prefix}_version1.0_#{len(children):08X}"):
            children.append(_Properties(self.file, f"{folder}/", charset=self.charset))
        return children


def read_outlook(payload: Payload) -> Document:
    with open_ole(payload.data) as file:
        message = _Properties(file, "", header_bytes=32)
        document = write_mail(payload, _headers(message), *_content(message))
        if message.binary(_RTF_BODY) and not _body(message):
            return replace(document, notes=(*document.notes, "The body is stored only as RTF, and was not read."))
        return document


def _headers(message: _Properties) -> dict[str, str]:
    headers = {"From": message.person(_SENDER_NAMES, _SENDER_ADDRESSES)}
    recipients = message.children("__recip")
    for kind, (label, shown) in enumerate(_SHOWN_RECIPIENTS.items(), 1):
        people = [
            one.person(_NAMES, _ADDRESSES) for one in recipients if one.numbers.get(_RECIPIENT_KIND, 1) & 3 == kind
        ]
        headers[label] = ", ".join(people) or message.text(shown)
    if ticks := message.numbers.get(_SENT) or message.numbers.get(_DELIVERED):
        headers["Date"] = f"{datetime(1601, 1, 1, tzinfo=UTC) + timedelta(microseconds=ticks // 10):%Y-%m-%d %H:%M} UTC"
    return headers | {"Subject": message.text(_SUBJECT)}


def _body(message: _Properties) -> str:
    markup = decode(message.binary(_HTML_BODY), message.charset) or message.text(_HTML_BODY)
    return (markup and to_markdown(markup)) or message.text(_PLAIN_BODY)


def _content(message: _Properties) -> tuple[str, list[ContainedFile]]:
    """Return the body and the attached files. An attached message is quoted, and its files join the others."""
    texts, files = [_body(message)], []
    for attachment in message.children("__attach"):
        if message.file.exists((folder := attachment.folder + _INNER_MESSAGE).rstrip("/")):
            inner = _Properties(message.file, folder, header_bytes=24)
            body, inner_files = _content(inner)
            lines = [f"{name}: {value}" for name, value in _headers(inner).items() if value]
            texts += ["## Attached message", "\n".join(lines), body]
            files += inner_files
        else:
            path = f"{attachment.folder}__substg1.0_{_FILE_DATA:04X}0102"
            size = message.file.get_size(path) if message.file.exists(path) else 0
            files.append(ContainedFile(attachment.text(*_FILE_NAMES), size, partial(_load, attachment)))
    return "\n\n".join(filter(None, texts)), files


def _load(attachment: _Properties) -> bytes:
    try:
        return attachment.binary(_FILE_DATA)
    except OSError as error:
        raise DocumentError(f"it is damaged ({error})") from error
