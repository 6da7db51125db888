"""An open PDF. Every call into PDFium starts here, under one lock, because PDFium is not thread-safe."""

import ctypes
import threading
from collections import defaultdict
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

import pypdfium2.raw as pdfium

from open_deep_research.core.errors import DocumentError
from open_deep_research.documents.pdf.annotations import read_annotations, wide_string
from open_deep_research.documents.pdf.glyphs import GlyphReader, Run

if TYPE_CHECKING:
    from PIL.Image import Image

_LOCK = threading.Lock()
_DOTS_PER_INCH = 200
_LONGEST_SIDE = 3000
# A scan may carry a little real text, such as a page number or a library's stamp.
_MOST_CHARACTERS_ON_A_SCAN = 120


class UnopenedError(DocumentError):
    """PDFium cannot make sense of the file. Another parser might."""


@dataclass(frozen=True)
class Page:
    directions: list[list[Run]] = field(default_factory=list)
    annotations: list[str] = field(default_factory=list)
    label: str = ""
    is_scan: bool = False
    is_damaged: bool = False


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

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with _LOCK:
            if self._form:
                pdfium.FPDFDOC_ExitFormFillEnvironment(self._form)
            pdfium.FPDF_CloseDocument(self._handle)

    def outline(self) -> dict[int, list[tuple[int, str]]]:
        """The level and title of the bookmarks, by the index of the page that they point at."""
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

    def read_page(self, index: int) -> Page:
        with _LOCK:
            page = pdfium.FPDF_LoadPage(self._handle, index)
            if not page:
                return Page(is_damaged=True)
            rotation = pdfium.FPDFPage_GetRotation(page)
            try:
                return self._read(page, wide_string(pdfium.FPDF_GetPageLabel, self._handle, index))
            finally:
                if pdfium.FPDFPage_GetRotation(page) != rotation:
                    pdfium.FPDFPage_SetRotation(page, rotation)
                pdfium.FPDF_ClosePage(page)

    def _read(self, page: Any, label: str) -> Page:
        text_page = pdfium.FPDFText_LoadPage(page)
        try:
            directions = self._glyphs.read_runs(text_page)
            # PDFium orders a line's words as the page shows them, so turn the page until its text is upright.
            turns = round(next(iter(directions), 0) / 90) % 4
            if directions and turns != pdfium.FPDFPage_GetRotation(page):
                pdfium.FPDFPage_SetRotation(page, turns)
                pdfium.FPDFText_ClosePage(text_page)
                text_page = pdfium.FPDFText_LoadPage(page)
                directions = self._glyphs.read_runs(text_page)
            few = pdfium.FPDFText_CountChars(text_page) <= _MOST_CHARACTERS_ON_A_SCAN
            annotations = read_annotations(page, text_page, self._form)
            return Page(list(directions.values()), annotations, label, few and _is_picture(page, bool(directions)))
        finally:
            pdfium.FPDFText_ClosePage(text_page)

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


def _is_picture(page: Any, has_text: bool) -> bool:
    """Whether a page with next to no text shows something that may be writing."""
    count = pdfium.FPDFPage_CountObjects(page)
    covered, sides = 0.0, [ctypes.c_float() for _ in range(4)]
    for index in range(count):
        item = pdfium.FPDFPage_GetObject(page, index)
        if _holds_image(item) and pdfium.FPDFPageObj_GetBounds(item, *sides):
            left, bottom, right, top = (side.value for side in sides)
            covered += (right - left) * (top - bottom)
    if has_text:
        return bool(covered > 0.7 * pdfium.FPDF_GetPageWidthF(page) * pdfium.FPDF_GetPageHeightF(page))
    # Many shapes and no text: the letters were turned into outlines.
    return bool(covered or count > 20)


def _holds_image(item: Any) -> bool:
    kind = pdfium.FPDFPageObj_GetType(item)
    if kind == pdfium.FPDF_PAGEOBJ_FORM:
        inner = (pdfium.FPDFFormObj_GetObject(item, at) for at in range(pdfium.FPDFFormObj_CountObjects(item)))
        return any(map(_holds_image, inner))
    return bool(kind == pdfium.FPDF_PAGEOBJ_IMAGE)
