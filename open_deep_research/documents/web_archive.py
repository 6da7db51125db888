"""Read a web page that was saved as one MIME file (.mht, .mhtml), without the styles and scripts saved with it."""

from dataclasses import replace
from email.message import Message

from open_deep_research.core.errors import DocumentError
from open_deep_research.core.evidence import Document
from open_deep_research.documents.charset import decode
from open_deep_research.documents.container import ContainedFile, add_members
from open_deep_research.documents.html.reader import read_html
from open_deep_research.documents.outline import Outline
from open_deep_research.documents.payload import Payload

_PAGES = ("text/html", "application/xhtml+xml")
_DOCUMENTS = (*_PAGES, "application/pdf", "text/csv")


def is_saved_page(message: Message) -> bool:
    """Tell a saved page from a mail with pictures in it, which is built the same way but was sent to someone."""
    if message.get_content_type() != "multipart/related" or any(name in message for name in ("To", "Cc", "Received")):
        return False
    root = _root(message)
    return root.get_content_type() in _PAGES and bool(_address(root) or "@" not in str(message.get("From", "")))


def read_saved_page(payload: Payload, message: Message, subject: str) -> Document:
    root = _root(message)
    others = [part for part in message.walk() if part is not root and not part.is_multipart()]
    # The style sheets still say which text is struck out.
    sheets = [_text(part).replace("</", "") for part in others if part.get_content_type() == "text/css"]
    markup = _text(root) + "".join(f"<style>{sheet}</style>" for sheet in sheets if "line-through" in sheet)
    address = _address(root)
    frames = [_member(part) for part in others if part.get_content_type() in _DOCUMENTS]
    outline = Outline()
    try:
        page = read_html(markup, url=address if address.startswith("http") else "", whole_page=payload.whole_page)
    except DocumentError:
        pictures = [_member(part) for part in others if part.get_content_maintype() == "image"]
        if not add_members(outline, payload, frames + pictures):
            raise
        return outline.document(subject)
    if not frames:
        return replace(page, title=page.title or subject)
    outline.add(page.text_content)
    outline.notes += page.notes
    add_members(outline, payload, frames, has_text=True)
    return outline.document(page.title or subject)


def _root(message: Message) -> Message:
    parts = [part for part in message.walk() if not part.is_multipart()]
    start = message.get_param("start")
    named = (part for part in parts if start and str(part.get("Content-ID", "")).strip("<> ") == str(start).strip("<>"))
    pages = (part for part in parts if part.get_content_type() in _PAGES)
    return next(named, None) or next(pages, message)


def _address(part: Message) -> str:
    return "".join(str(part.get("Content-Location", "")).split())


def _bytes(part: Message) -> bytes:
    data = part.get_payload(decode=True)
    return data if isinstance(data, bytes) else b""


def _text(part: Message) -> str:
    return decode(_bytes(part), part.get_content_charset(""))


def _member(part: Message) -> ContainedFile:
    name = _address(part).partition("?")[0].rstrip("/").rpartition("/")[2] or "frame"
    return ContainedFile.of(name, _bytes(part), str(part.get("Content-Type", "")))
