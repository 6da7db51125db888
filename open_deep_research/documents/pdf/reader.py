"""Puts a PDF's pages together as one document."""

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, cast

from open_deep_research.core.errors import DocumentError
from open_deep_research.core.evidence import Document, Mark

if TYPE_CHECKING:
    from PIL.Image import Image

_LOCK = threading.Lock()


def read_pdf(data: bytes, ocr: "Callable[[Image], str] | None" = None) -> Document:
    import pypdfium2

    try:
        with _LOCK, pypdfium2.PdfDocument(data) as pdf:
            pages = [page.get_textpage().get_text_range() for page in pdf]
            title = pdf.get_metadata_value("Title")
    except pypdfium2.PdfiumError as error:
        raise DocumentError(f"This PDF cannot be opened: {error}") from error
    if ocr:
        pages = [page.strip() or ocr(render_page(data, number)) for number, page in enumerate(pages, 1)]
    if not any(page.strip() for page in pages):
        raise DocumentError("This PDF is a scan: it has no text, and no OCR is set up")
    text, marks, anchors = "", [], {}
    for number, page in enumerate(pages, 1):
        marks.append(Mark(len(text), f"p. {number}"))
        anchors[f"page={number}"] = len(text)
        text += f"[p. {number}]\n\n" + page.replace("\r\n", "\n").replace("\ufffe", "") + "\n\n"
    return Document(text, title, tuple(marks), anchors)


def render_page(data: bytes, number: int) -> "Image":
    import pypdfium2

    with _LOCK, pypdfium2.PdfDocument(data) as pdf:
        return cast("Image", pdf[number - 1].render(scale=2).to_pil().copy())
