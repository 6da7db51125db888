"""Read a page's form values and comments, which are not part of its text."""

import ctypes
from collections.abc import Callable
from typing import Any

import pypdfium2.raw as pdfium

_NOT_COMMENTS = (pdfium.FPDF_ANNOT_LINK, pdfium.FPDF_ANNOT_POPUP, pdfium.FPDF_ANNOT_WIDGET)
_MARKINGS = {
    pdfium.FPDF_ANNOT_HIGHLIGHT: "Highlighted",
    pdfium.FPDF_ANNOT_UNDERLINE: "Underlined",
    pdfium.FPDF_ANNOT_SQUIGGLY: "Underlined",
    pdfium.FPDF_ANNOT_STRIKEOUT: "Struck out",
}


def read_annotations(page: Any, text_page: Any, form: Any) -> list[str]:
    """Return a line for each filled field and each comment."""
    found = []
    for index in range(pdfium.FPDFPage_GetAnnotCount(page)):
        annotation = pdfium.FPDFPage_GetAnnot(page, index)
        kind = pdfium.FPDFAnnot_GetSubtype(annotation)
        if kind == pdfium.FPDF_ANNOT_WIDGET:
            found.append(_field(annotation, form))
        elif kind not in _NOT_COMMENTS:
            found.append(_comment(annotation, kind, text_page))
        pdfium.FPDFPage_CloseAnnot(annotation)
    # Every button of a radio group reports the group's value.
    return list(dict.fromkeys(filter(None, found)))


def wide_string(function: Callable[..., int], *arguments: Any) -> str:
    """Call a PDFium function that fills a buffer with UTF-16, and return the text as one line."""
    size = function(*arguments, None, 0)
    if size <= 2:
        return ""
    buffer = (ctypes.c_ushort * (size // 2 + 1))()
    function(*arguments, buffer, size)
    return " ".join(bytes(buffer)[: size - 2].decode("utf-16-le", "replace").split())


def _field(annotation: Any, form: Any) -> str:
    if form:
        kind = pdfium.FPDFAnnot_GetFormFieldType(form, annotation)
        name = wide_string(pdfium.FPDFAnnot_GetFormFieldAlternateName, form, annotation)
        name = name or wide_string(pdfium.FPDFAnnot_GetFormFieldName, form, annotation)
        value = wide_string(pdfium.FPDFAnnot_GetFormFieldValue, form, annotation)
        if kind == pdfium.FPDF_FORMFIELD_CHECKBOX:
            value = "not checked" if (_entry(annotation, b"AS") or value) in ("", "Off") else "checked"
        elif kind == pdfium.FPDF_FORMFIELD_RADIOBUTTON and value == "Off":
            value = "none chosen"
    else:
        # Merging or splitting files often loses the form and keeps its fields.
        name, value = _entry(annotation, b"TU") or _entry(annotation, b"T"), _entry(annotation, b"V")
    return f"[Form field] {name}: {value}" if value else ""


def _comment(annotation: Any, kind: int, text_page: Any) -> str:
    words, author = _entry(annotation, b"Contents"), _entry(annotation, b"T")
    marked = _marked_text(annotation, text_page) if kind in _MARKINGS else ""
    comment = f"[Comment{f' by {author}' if author else ''}] {words}" if words else ""
    return f'[{_MARKINGS[kind]}] "{marked}" {comment}'.rstrip() if marked else comment


def _marked_text(annotation: Any, text_page: Any) -> str:
    parts, quad, buffer = [], pdfium.FS_QUADPOINTSF(), (ctypes.c_ushort * 2000)()
    for index in range(pdfium.FPDFAnnot_CountAttachmentPoints(annotation)):
        pdfium.FPDFAnnot_GetAttachmentPoints(annotation, index, quad)
        xs, ys = (quad.x1, quad.x2, quad.x3, quad.x4), (quad.y1, quad.y2, quad.y3, quad.y4)
        # A marking's box often grazes the lines above and below.
        inset = (max(ys) - min(ys)) / 4
        box = min(xs) + 0.5, max(ys) - inset, max(xs) - 0.5, min(ys) + inset
        length = pdfium.FPDFText_GetBoundedText(text_page, *box, buffer, len(buffer))
        parts += bytes(buffer)[: 2 * length].decode("utf-16-le", "replace").rstrip("\0").split()
    return " ".join(parts)


def _entry(annotation: Any, key: bytes) -> str:
    return wide_string(pdfium.FPDFAnnot_GetStringValue, annotation, key)
