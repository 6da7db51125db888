"""Read MIME mail: one message (.eml, .emlx), or an mbox file."""

import re
from base64 import b64decode
from email.errors import HeaderParseError
from email.header import decode_header
from email.message import Message
from email.parser import BytesParser
from quopri import decodestring

from open_deep_research.core.evidence import Document
from open_deep_research.documents.charset import decode
from open_deep_research.documents.container import ContainedFile, add_members
from open_deep_research.documents.html.embedded import to_markdown
from open_deep_research.documents.mail_layout import write_mail
from open_deep_research.documents.outline import Outline
from open_deep_research.documents.payload import Payload
from open_deep_research.documents.web_archive import is_saved_page, read_saved_page

_HEADERS = ("From", "To", "Cc", "Bcc", "Reply-To", "Date", "Subject")
_ENVELOPE = re.compile(rb"^From (?:\S* .*\d\d:\d\d.*|\S*\r?)\n(?=[\w-]+:)", re.MULTILINE)
_QUOTED_ENVELOPE = re.compile(rb"^>(>*From )", re.MULTILINE)
_BYTE_COUNT = re.compile(rb"(\d{1,12}) *\r?\n")
_APPLE_FLAGS = re.compile(rb"<\?xml [^>]*>\s*(?:<!DOCTYPE plist[^>]*>\s*)?<plist\b")
_SOFT_BREAK = re.compile(r"^((?!-- $)[^>\n].* )\n(?!>)", re.MULTILINE)
_PAGE_PARTS = re.compile(r"text/css|.*(?:java|ecma)script|font/.*|application/(?:x-)?font.*")
_ENCODED_WORDS = re.compile(r"=\?[^?\s]+\?[bqBQ]\?[^?]*\?=(?:\s*=\?[^?\s]+\?[bqBQ]\?[^?]*\?=)*")
_SIGNATURES = ("application/pgp-signature", "application/pkcs7-signature", "application/x-pkcs7-signature")


def read_mail(payload: Payload) -> Document:
    data = payload.text.encode() if b"\0" in payload.data[:8] else payload.data.removeprefix(b"\xef\xbb\xbf")
    messages = _unwrap(data.lstrip())
    if len(messages) > 1:
        outline = Outline()
        members = [ContainedFile.of(f"message {n}", raw, "message/rfc822") for n, raw in enumerate(messages, 1)]
        add_members(outline, payload, members)
        return outline.document()
    message = BytesParser().parsebytes(messages[0])
    for part in message.walk():
        # The parser leaves a body undecoded if a space or a comment follows the name of its encoding.
        if encoding := re.search(r"[\w-]+", str(part.get("Content-Transfer-Encoding", ""))):
            part.replace_header("Content-Transfer-Encoding", encoding[0].lower())
    headers = {
        name: ", ".join(_header(value) for key, value in message.raw_items() if key.lower() == name.lower())
        for name in _HEADERS
    }
    if is_saved_page(message):
        return read_saved_page(payload, message, headers["Subject"])
    attachments: list[ContainedFile] = []
    return write_mail(payload, headers, _body(message, attachments), attachments)


def _unwrap(data: bytes) -> list[bytes]:
    """Return the messages in a file, without what a mail program stores round them."""
    if _ENVELOPE.match(data):
        return [_QUOTED_ENVELOPE.sub(rb"\1", raw) for raw in _ENVELOPE.split(data)[1:]]
    if count := _BYTE_COUNT.match(data):
        # Apple Mail's count is wrong once the line ends were changed, so the flags after the message mark its end.
        flags = [found.start() for found in _APPLE_FLAGS.finditer(data)]
        return [data[count.end() : flags[-1] if flags else None]]
    return [data]


def _header(value: str) -> str:
    text = decode(value.encode("utf-8", "surrogateescape"))
    return " ".join(_ENCODED_WORDS.sub(_decode_words, text).split())


def _decode_words(words: re.Match[str]) -> str:
    try:
        parts = decode_header(words[0])
    except HeaderParseError:
        return words[0]
    return "".join(part if isinstance(part, str) else decode(part, charset or "") for part, charset in parts)


def _file_name(part: Message) -> str:
    # The parser would replace the bytes of a name that is plain UTF-8.
    labels = Message()
    for key, value in part.raw_items():
        if key.lower() in ("content-type", "content-disposition"):
            labels[key] = decode(value.encode("utf-8", "surrogateescape"))
    return _header(labels.get_filename() or "")


def _attached(part: Message, message: Message) -> bytes:
    """Return an attached message. Some programs encode it, against the standard, which the parser ignores."""
    data, encoding = message.as_bytes(), part.get("Content-Transfer-Encoding")
    if encoding == "base64" and not message.keys():
        return b64decode(data + b"==")
    return decodestring(data) if encoding == "quoted-printable" else data


def _plain(part: Message, text: str) -> str:
    if str(part.get_param("format")).lower() == "flowed":
        splits_words = str(part.get_param("delsp")).lower() == "yes"
        text = _SOFT_BREAK.sub(lambda line: line[1][:-1] if splits_words else line[1], text)
    return text.strip()


def _body(part: Message, attachments: list[ContainedFile]) -> str:
    """Return the text that a mail program would show. Every other part joins `attachments`."""
    kind, content = part.get_content_type(), part.get_payload() if part.is_multipart() else None
    if isinstance(content, list):
        children = [child for child in content if isinstance(child, Message)]
        if kind.startswith("message/"):
            name = _file_name(part) or "attached message"
            attachments += [ContainedFile.of(name, _attached(part, child), kind) for child in children]
            return ""
        texts = [text for child in children if (text := _body(child, attachments))]
        # Alternatives run from the plainest to the richest.
        return "\n\n".join(texts[-1:] if kind == "multipart/alternative" else texts)
    data, name = part.get_payload(decode=True), _file_name(part)
    if not isinstance(data, bytes) or kind in _SIGNATURES:
        return ""
    is_attached = part.get_content_disposition() == "attachment"
    if _PAGE_PARTS.fullmatch(kind) and not is_attached and (not name or "Content-ID" in part):
        return ""
    charset = part.get_content_charset("")
    is_text = kind in ("text/plain", "text/html") or kind.startswith("multipart/")
    if is_text and not name and not is_attached:
        return to_markdown(decode(data, charset)) if kind == "text/html" else _plain(part, decode(data, charset))
    attachments.append(
        ContainedFile.of(name or f"attachment {len(attachments) + 1}", data, f"{kind}; charset={charset}")
    )
    return ""
