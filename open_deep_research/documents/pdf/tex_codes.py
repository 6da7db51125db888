"""Name the dashes, quotes and ligatures of TeX's bitmap fonts, which give only a glyph's place in the font.

The same place holds different glyphs in T1, OT1 and the maths fonts, so the glyph's shape must agree with the name.
"""

import ctypes
import math
import re
from typing import Any, NamedTuple

import pypdfium2.raw as pdfium

from open_deep_research.documents.pdf.calls import unchecked
from open_deep_research.documents.pdf.fallback import is_garbled

_DASHES = {"\x00": "−", "\x15": "–", "\x16": "—", "{": "–", "|": "—"}
_QUOTES = {"\x10": "“", "\x11": "”", "\\": "“"}
_LIGATURES = dict(zip("\x0b\x0c\r\x0e\x0f\x1b\x1c\x1d\x1e\x1f", "ﬀﬁﬂﬃﬄ" * 2, strict=True))
_BULLET, _SHARP_S = "\x88", "\xff"
_SUSPECT = re.compile(f"[{re.escape(''.join([*_DASHES, *_QUOTES, *_LIGATURES, _BULLET, _SHARP_S]))}]")
_LETTERS = re.compile("[a-zA-Z]*")
_SHORT_LETTERS = "acegmnopqrsuvwxyz"


class _Ink(NamedTuple):
    """A glyph's outline. Heights are above its baseline."""

    width: float
    bottom: float
    top: float


def name_tex_codes(text_page: Any, text: str) -> str:
    """Replace TeX's codes with characters. `text` and the result hold one character for each of PDFium's."""
    page, is_unnamed = ctypes.byref(text_page.contents), unchecked("FPDFText_HasUnicodeMapError")
    places = [match.start() for match in _SUSPECT.finditer(text) if match[0] < " " or is_unnamed(page, match.start())]
    # A font that numbers its glyphs as they come uses these codes for ordinary letters.
    if not places or is_garbled(text):
        return text
    letters = list(text)
    for at in places:
        letters[at] = _name(text_page, text, at) or text[at]
    return "".join(letters)


def _name(text_page: Any, text: str, at: int) -> str:
    code = text[at]
    if code in _LIGATURES:
        return _LIGATURES[code] if _is_ligature(text_page, text, at) else ""
    if code == _BULLET:
        return "•" if text[at + 1 : at + 2] == " " else ""
    if code == _SHARP_S:
        return "ß" if text[at - 1 : at].islower() and _ink(text_page, at).bottom > -0.5 else ""
    width, bottom, top = _ink(text_page, at)
    if code in _DASHES:
        return _DASHES[code] if top - bottom < 0.2 * width and 0 < bottom < 0.8 * width else ""
    return _QUOTES[code] if bottom > 0.4 * top > 0 and top - bottom > 0.4 * width else ""


def _is_ligature(text_page: Any, text: str, at: int) -> bool:
    """Tell whether the glyph is part of a word and as tall as an f, which œ, ø and most Greek letters are not."""
    sides = text[max(at - 2, 0) : at][::-1], text[at + 1 : at + 3]
    before, after = (len(_LETTERS.findall(side)[0]) for side in sides)
    if not before + after:
        return False
    beside = at + 1 if after else at - 1
    own, least = _ink(text_page, at), 1.3 if text[beside] in _SHORT_LETTERS else 0.9
    # An italic f hangs below the line, but so does the β of "βx".
    return own.top > least * _ink(text_page, beside).top and (own.bottom > -0.1 * own.top or before + after > 1)


def _ink(text_page: Any, at: int) -> _Ink:
    left, right, bottom, top, x, y = (ctypes.c_double() for _ in range(6))
    matrix = pdfium.FS_MATRIX()
    pdfium.FPDFText_GetCharBox(text_page, at, left, right, bottom, top)
    pdfium.FPDFText_GetCharOrigin(text_page, at, x, y)
    pdfium.FPDFText_GetMatrix(text_page, at, matrix)
    angle = math.atan2(matrix.b, matrix.a)
    cos, sin = math.cos(angle), math.sin(angle)
    corners = (left.value - x.value, bottom.value - y.value), (right.value - x.value, top.value - y.value)
    start, end = (across * cos + up * sin for across, up in corners)
    low, high = sorted(up * cos - across * sin for across, up in corners)
    return _Ink(abs(end - start), low, high)
