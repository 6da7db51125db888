"""Put a PDF's pages together as one document, and say what could not be read."""

from dataclasses import dataclass, field
from enum import Enum
from itertools import groupby
from typing import TYPE_CHECKING

from open_deep_research.core.errors import DocumentError
from open_deep_research.core.evidence import Document, NoteScope
from open_deep_research.core.pictures import picture_marker
from open_deep_research.documents.backends import Ocr
from open_deep_research.documents.outline import Outline
from open_deep_research.documents.pdf.captions import PlacedFigure, place_figures, with_markers, without_logos
from open_deep_research.documents.pdf.fallback import is_garbled, read_with_pdfminer
from open_deep_research.documents.pdf.file import PdfFile, UnopenedError
from open_deep_research.documents.pdf.hyphens import mend_hyphens
from open_deep_research.documents.pdf.layout import TextBlock, clean, lay_out, to_markdown
from open_deep_research.documents.pdf.title import FRONT_PAGES, cover_of, pdf_card

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_PAGES = 20_000
MAX_OCR_PAGES = 500
_PAGES_OF_A_BOOK = 50

_CUT_SHORT = "This PDF is truncated: its end is missing, so download or copy it again"


class _PageProblem(Enum):
    """Why a page's text is missing or in doubt."""

    SCAN = "scanned or only a picture, and not read"
    NOTHING_RECOGNISED = "scanned or only a picture, and OCR found no text"
    RECOGNISED = "read by OCR, which can mistake characters"
    GARBLED = "set in fonts that do not name their letters, so the text is garbled"
    REORDERED = "written from right to left, and the order of some words, vowel marks or signs may be wrong"
    DAMAGED = "damaged, and not read"


_PICTURES = (_PageProblem.SCAN, _PageProblem.NOTHING_RECOGNISED, _PageProblem.RECOGNISED)
_GAPS = (_PageProblem.SCAN, _PageProblem.GARBLED, _PageProblem.DAMAGED)


@dataclass
class _Page:
    text: str
    label: str = ""
    flaw: _PageProblem | None = None
    annotations: list[str] = field(default_factory=list)
    cover: list[TextBlock] = field(default_factory=list)


def read_pdf(data: bytes, ocr: Ocr | None = None) -> Document:
    """Convert a PDF to Markdown. `ocr` reads the pages that have no usable text of their own."""
    whole = b"%%EOF" in data.rstrip(b"\0 \t\r\n")[-4096:]
    ocr_failure = ""
    try:
        with PdfFile(data) as pdf:
            _check_length(pdf.page_count)
            pages, stated = _read_pages(pdf), (pdf.title, pdf.author)
            _reread_garbled(data, pages)
            ocr_failure = _recognise(pdf, pages, ocr) if ocr else ""
    except UnopenedError as error:
        if b"%PDF-" not in data[:4096]:
            raise DocumentError("This file is not a PDF" if data else "This PDF is empty: it has no bytes") from None
        pages, stated = [_Page(clean(text)) for text in read_with_pdfminer(data, range(MAX_PAGES + 1))], ("", "")
        _check_length(len(pages))
        if not any(page.text for page in pages):
            raise DocumentError(str(error) if whole else _CUT_SHORT) from None
    if not any(page.text or page.annotations for page in pages):
        raise DocumentError(". ".join(filter(None, [_why_empty(pages, whole), ocr_failure])))
    notes = () if whole else ("The file's end is missing, so its text may be incomplete.",)
    front = [page for page in pages[:FRONT_PAGES] if page.flaw is not _PageProblem.GARBLED]
    card = pdf_card(*stated, [page.cover for page in front], [page.text for page in front])
    return card.onto(_assemble(pages, (*notes, f"{ocr_failure}.") if ocr_failure else notes))


def render_page(data: bytes, number: int) -> "Image":
    """Return a picture of a page, counted from 1, with its form values and annotations."""
    with PdfFile(data) as pdf:
        if not 1 <= number <= pdf.page_count:
            raise DocumentError(f"This PDF has no page {number}: its pages are 1 to {pdf.page_count}")
        return pdf.render(number - 1)


def _check_length(count: int) -> None:
    if count > MAX_PAGES:
        raise DocumentError(f"This PDF has more pages than the limit of {MAX_PAGES:,}: split it into parts")


def _read_pages(pdf: PdfFile) -> list[_Page]:
    outline = pdf.outline()
    pages: list[_Page] = []
    figures: dict[int, list[PlacedFigure]] = {}
    illustrated: dict[int, list[TextBlock]] = {}
    for index in range(pdf.page_count):
        with pdf.open_page(index) as page:
            blocks = lay_out(page.directions, page.ruling)
        flaw = _PageProblem.DAMAGED if page.is_damaged else _PageProblem.SCAN if page.is_scan else None
        if page.is_reordered and not flaw:
            flaw = _PageProblem.REORDERED
        if is_garbled("".join([block.text for block in blocks])):
            flaw = _PageProblem.GARBLED
        pages.append(_Page(to_markdown(blocks, outline.get(index, [])), clean(page.label), flaw, page.annotations))
        if index < FRONT_PAGES and flaw not in (_PageProblem.SCAN, _PageProblem.GARBLED):
            pages[-1].cover = cover_of(page.directions, blocks)
        if page.figures and flaw in (None, _PageProblem.REORDERED):
            figures[index], illustrated[index] = list(place_figures(page.figures, page.directions[0], blocks)), blocks
    for index, kept in without_logos(figures).items():
        if kept:
            pages[index].text = to_markdown(with_markers(illustrated[index], kept, index + 1), outline.get(index, []))
    return pages


def _reread_garbled(data: bytes, pages: list[_Page]) -> None:
    garbled = [index for index, page in enumerate(pages) if page.flaw is _PageProblem.GARBLED]
    # The first few pages show whether the slow parser does any better.
    for batch in (garbled[:3], garbled[3:]):
        texts = read_with_pdfminer(data, set(batch)) if batch else []
        better = [(at, text) for at, text in zip(batch, texts, strict=False) if text.strip() and not is_garbled(text)]
        if not better:
            return
        for index, text in better:
            pages[index].text, pages[index].flaw = clean(text), None


def _recognise(pdf: PdfFile, pages: list[_Page], ocr: Ocr) -> str:
    """Run OCR on the pages that need it. Return the reason if it stopped before the last of them."""
    wanting = [
        (index, page) for index, page in enumerate(pages) if page.flaw in (_PageProblem.SCAN, _PageProblem.GARBLED)
    ]
    if len(pages) >= _PAGES_OF_A_BOOK and [(index, page.flaw) for index, page in wanting] == [(0, _PageProblem.SCAN)]:
        # A book's cover picture is not worth the seconds that OCR takes to start. A note names it.
        return ""
    for index, page in wanting[:MAX_OCR_PAGES]:
        try:
            text = clean(ocr(pdf.render(index)))
        except DocumentError as error:
            return str(error)
        if text:
            own = "" if page.flaw is _PageProblem.GARBLED or page.text in text else page.text
            page.text, page.flaw = f"{text}\n\n{own}".strip(), _PageProblem.RECOGNISED
        elif page.flaw is _PageProblem.SCAN:
            page.flaw = _PageProblem.NOTHING_RECOGNISED
    return f"OCR reads at most {MAX_OCR_PAGES} pages of a file" if len(wanting) > MAX_OCR_PAGES else ""


def _why_empty(pages: list[_Page], whole: bool) -> str:
    flaws = {page.flaw for page in pages}
    if _PageProblem.SCAN in flaws:
        return "This PDF is a scan with no text of its own: read it with OCR, or show its pages to a vision model"
    if _PageProblem.NOTHING_RECOGNISED in flaws:
        return "This PDF is a scan in which OCR found no text: show its pages to a vision model"
    if not whole:
        return _CUT_SHORT
    if _PageProblem.GARBLED in flaws:
        return "This PDF's fonts do not name their letters: read it with OCR, or show its pages to a vision model"
    if _PageProblem.DAMAGED in flaws:
        return "This PDF is damaged: no page can be read"
    return "This PDF has no text on any page"


def _assemble(pages: list[_Page], notes: tuple[str, ...]) -> Document:
    outline, spans = Outline(list(notes)), {}
    # Among typed pages, one that is only a picture is likely a chart or a photograph.
    is_typed = 2 * sum(page.flaw in _PICTURES for page in pages) < len(pages)
    for number, (page, text) in enumerate(zip(pages, mend_hyphens([page.text for page in pages]), strict=True), 1):
        locator = f"p. {number}" if page.label in ("", str(number)) else f"p. {page.label} (PDF page {number})"
        marker = picture_marker("", f"page={number}") if is_typed and page.flaw in _PICTURES else ""
        parts, start = [f"[{locator}]", marker, text, clean("\n".join(page.annotations))], outline.length
        outline.add("\n\n".join(filter(None, parts)), locator, f"page={number}")
        spans[number] = start, outline.length
    for flaw in _PageProblem:
        if numbers := [number for number, page in enumerate(pages, 1) if page.flaw is flaw]:
            subject = f"Page {numbers[0]} is" if len(numbers) == 1 else f"Pages {_ranges(numbers)} are"
            outline.notes.append(note := f"{subject} {flaw.value}.")
            outline.scopes += [
                NoteScope(note, spans[run[0]][0], spans[run[-1]][1], flaw in _GAPS) for run in _runs(numbers)
            ]
    return outline.document()


def _runs(numbers: list[int]) -> list[list[int]]:
    return [[number for _, number in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])]


def _ranges(numbers: list[int]) -> str:
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in _runs(numbers))
