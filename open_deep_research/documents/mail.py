"""Read MIME mail: one message (.eml, .mht), or an mbox file."""

import re
from email.errors import HeaderParseError
from email.header import decode_header
from email.message import Message
from email.parser import BytesParser

from open_deep_research.core.evidence import Document
from open_deep_research.documents.charset import decode
from open_deep_research.documents.container import ContainedFile, add_members
from open_deep_research.documents.html.embedded import to_markdown
from open_deep_research.documents.mail_layout import write_mail
from open_deep_research.documents.outline import Outline
from open_deep_research.documents.payload import Payload

_HEADERS = ("From", "To", "Cc", "Bcc", "Reply-To", "Date", "Subject")
_ENVELOPE = re.compile(rb"^From \S+ .*\d\d:\d\d.*\n(?=[\w-]+:)", re.MULTILINE)
_ENCODED_WORDS = re.compile(r"=\?[^?\s]+\?[bqBQ]\?[^?]*\?=(?:\s*=\?[^?\s]+\?[bqBQ]\?[^?]*\?=)*")
_SIGNATURES = ("application/pgp-signature", "application/pkcs7-signature", "application/x-pkcs7-signature")


def read_mail(payload: Payload) -> Document:
    data = payload.text.encode() if b"\0" in payload.data[:8] else payload.data.removeprefix(b"\xef\xbb\xbf")
    if _ENVELOPE.match(data) and len(messages := _ENVELOPE.split(data)[1:]) > 1:
        outline = Outline()
        add_members(outline, payload, [ContainedFile.of(f"message {n}", raw) for n, raw in enumerate(messages, 1)])
        return outline.document()
    message = BytesParser().parsebytes(data)
    headers = {
        name: ", ".join(_header(value) for key, value in message.raw_items() if key.lower() == name.lower())
        for name in _HEADERS
    }
    attachments: list[ContainedFile] = []
    return write_mail(payload, headers, _body(message, attachments), attachments)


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


def _body(part: Message, attachments: list[ContainedFile]) -> str:
    """Return the text that a mail program would show. Every other part joins `attachments`."""
    kind, content = part.get_content_type(), part.get_payload() if part.is_multipart() else None
    if isinstance(content, list):
        children = [child for child in content if isinstance(child, Message)]
        if kind.startswith("message/"):
            attachments += [
                ContainedFile.of(_file_name(part) or "attached message", child.as_bytes()) for child in children
            ]
            return ""
        texts = [text for child in children if (text := _body(child, attachments))]
        # Alternatives run from the plainest to the richest.
        return "\n\n".join(texts[-1:] if kind == "multipart/alternative" else texts)
    data, name = part.get_payload(decode=True), _file_name(part)
    if not isinstance(data, bytes) or kind in _SIGNATURES:
        return ""
    charset = part.get_content_charset("")
    is_text = kind in ("text/plain", "text/html") or kind.startswith("multipart/")
    if is_text and not name and part.get_content_disposition() != "attachment":
        return to_markdown(decode(data, charset)) if kind == "text/html" else decode(data, charset).strip()
    attachments.append(
        ContainedFile.of(name or f"attachment {len(attachments) + 1}", data, f"{kind}; charset={charset}")
    )
    return ""
