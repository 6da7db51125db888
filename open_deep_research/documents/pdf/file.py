"""Open a PDF. Every call into PDFium starts here, under one lock, because PDFium is not thread-safe."""

import ctypes
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import pypdfium2.raw as pdfium

from open_deep_research.core.errors import DocumentError
from open_deep_research.documents.pdf.annotations import read_annotations, wide_string
from open_deep_research.documents.pdf.figures import Figure, find_figures
from open_deep_research.documents.pdf.glyphs import GlyphReader, Run
from open_deep_research.documents.pdf.lattice import Lattice, find_lattices
from open_deep_research.documents.pdf.layout import Ruling
from open_deep_research.documents.pdf.objects import Shapes, is_scan, read_rules
from open_deep_research.documents.pdf.strikes import Stroke
from open_deep_research.documents.pdf.strokes import read_strokes

if TYPE_CHECKING:
    from PIL.Image import Image

_LOCK = threading.Lock()
_DOTS_PER_INCH = 200
_LONGEST_SIDE = 3000


class UnopenedError(DocumentError):
    """PDFium cannot make sense of the file. Another parser might."""


@dataclass(frozen=True)
class PdfPage:
    directions: list[list[Run]] = field(default_factory=list)
    annotations: list[str] = field(default_factory=list)
    label: str = ""
    is_scan: bool = False
    is_damaged: bool = False
    is_reordered: bool = False
    ruling: Ruling | None = None
    figures: list[Figure] = field(default_factory=list)


class PdfFile:
    def __init__(self, data: bytes) -> None:
        # PDFium reads from these bytes for as long as the file is open.
        self._data = data
        self._glyphs = GlyphReader()
        with _LOCK:
            handle = pdfium.FPDF_LoadMemDocument64(data, len(data), None)
            if not handle:
                if pdfium.FPDF_GetLastError() in (pdfium.FPDF_ERR_PASSWORD, pdfium.FPDF_ERR_SECURITY):
                    raise DocumentError("This PDF is encrypted: save a copy without its password and use that")
                raise UnopenedError("This PDF is damaged and cannot be opened")
            self._handle = handle
            self._form_settings = pdfium.FPDF_FORMFILLINFO(version=2)
            self._form = None
            if pdfium.FPDF_GetFormType(handle) != pdfium.FORMTYPE_NONE:
                self._form = pdfium.FPDFDOC_InitFormFillEnvironment(handle, self._form_settings)
            self.page_count: int = pdfium.FPDF_GetPageCount(handle)
            self.title = wide_string(pdfium.FPDF_GetMetaText, handle, b"Title")
            self.author = wide_string(pdfium.FPDF_GetMetaText, handle, b"Author")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with _LOCK:
            if self._form:
                pdfium.FPDFDOC_ExitFormFillEnvironment(self._form)
            pdfium.FPDF_CloseDocument(self._handle)

    def outline(self) -> dict[int, list[tuple[int, str]]]:
        """Return the level and title of the bookmarks, by the index of the page that they point at."""
        found, seen = defaultdict(list), set()
        with _LOCK:
            pending = [(1, pdfium.FPDFBookmark_GetFirstChild(self._handle, None))]
            while pending:
                level, bookmark = pending.pop()
                # A damaged outline can run in a circle.
                if not bookmark or (address := ctypes.addressof(bookmark.contents)) in seen:
                    continue
                seen.add(address)
                if target := pdfium.FPDFBookmark_GetDest(self._handle, bookmark):
                    index = pdfium.FPDFDest_GetDestPageIndex(self._handle, target)
                    found[index].append((level, wide_string(pdfium.FPDFBookmark_GetTitle, bookmark)))
                pending.append((level, pdfium.FPDFBookmark_GetNextSibling(self._handle, bookmark)))
                pending.append((level + 1, pdfium.FPDFBookmark_GetFirstChild(self._handle, bookmark)))
        return found

    @contextmanager
    def open_page(self, index: int) -> Iterator[PdfPage]:
        """Read a page. Its `ruling` can be called until the context ends."""
        with ExitStack() as closing:
            try:
                with _LOCK:
                    page = self._read(index, closing)
                yield page
            finally:
                with _LOCK:
                    closing.close()

    def _read(self, index: int, closing: ExitStack) -> PdfPage:
        page = pdfium.FPDF_LoadPage(self._handle, index)
        if not page:
            return PdfPage(is_damaged=True)
        closing.callback(pdfium.FPDF_ClosePage, page)
        text_page = pdfium.FPDFText_LoadPage(page)
        closing.callback(pdfium.FPDFText_ClosePage, text_page)
        shapes = Shapes(page)
        strokes = read_strokes(page, shapes)
        directions = self._glyphs.read_runs(text_page, strokes=strokes)
        # PDFium orders a line's words as the page shows them, so turn the page until its text is upright.
        turns, rotation = round(next(iter(directions), 0) / 90) % 4, pdfium.FPDFPage_GetRotation(page)
        if directions and turns != rotation:
            pdfium.FPDFPage_SetRotation(page, turns)
            closing.callback(pdfium.FPDFPage_SetRotation, page, rotation)
            text_page = pdfium.FPDFText_LoadPage(page)
            closing.callback(pdfium.FPDFText_ClosePage, text_page)
            directions = self._glyphs.read_runs(text_page, strokes=strokes)
        return PdfPage(
            list(directions.values()),
            read_annotations(page, text_page, self._form),
            wide_string(pdfium.FPDF_GetPageLabel, self._handle, index),
            is_scan(page, shapes, text_page, [run for runs in directions.values() for run in runs]),
            is_reordered=self._glyphs.has_reordered,
            ruling=partial(self._ruling, shapes, text_page, directions, strokes),
            figures=find_figures(page, shapes, text_page, *next(iter(directions.items()))) if directions else [],
        )

    def _ruling(
        self, shapes: Shapes, text_page: Any, directions: dict[int, list[Run]], strokes: list[Stroke]
    ) -> tuple[list[Lattice], list[Run]]:
        angle, runs = next(iter(directions.items()))
        if angle % 90:
            return [], runs
        with _LOCK:
            rules = read_rules(shapes, len(runs))
            for _ in range(angle // 90):
                rules = [(-bottom, left, -top, right) for left, top, right, bottom in rules]
            lattices = find_lattices(rules)
            if verticals := [vertical for lattice in lattices for vertical in lattice.verticals_through(runs)]:
                runs = self._glyphs.read_runs(text_page, verticals, strokes)[angle]
        return lattices, runs

    def render(self, index: int) -> "Image":
        with _LOCK:
            page = pdfium.FPDF_LoadPage(self._handle, index)
            if not page:
                raise DocumentError(f"Page {index + 1} of this PDF is damaged")
            try:
                return self._draw(page)
            finally:
                pdfium.FPDF_ClosePage(page)

    def _draw(self, page: Any) -> "Image":
        from PIL import Image

        points = pdfium.FPDF_GetPageWidthF(page), pdfium.FPDF_GetPageHeightF(page)
        scale = min(_DOTS_PER_INCH / 72, _LONGEST_SIDE / max(*points, 1))
        width, height = (max(round(side * scale), 1) for side in points)
        pixels = ctypes.create_string_buffer(4 * width * height)
        bitmap = pdfium.FPDFBitmap_CreateEx(width, height, pdfium.FPDFBitmap_BGRx, pixels, 4 * width)
        pdfium.FPDFBitmap_FillRect(bitmap, 0, 0, width, height, 0xFFFFFFFF)
        placement = bitmap, page, 0, 0, width, height, 0, pdfium.FPDF_ANNOT
        pdfium.FPDF_RenderPageBitmap(*placement)
        if self._form:
            pdfium.FORM_OnAfterLoadPage(page, self._form)
            pdfium.FPDF_FFLDraw(self._form, *placement)
            pdfium.FORM_OnBeforeClosePage(page, self._form)
        pdfium.FPDFBitmap_Destroy(bitmap)
        return Image.frombytes("RGB", (width, height), pixels.raw, "raw", "BGRX")
