"""Turns PDFium's characters into runs: stretches of text on one baseline, with no wide gap."""

import ctypes
import math
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import compress, count, repeat
from typing import Any

import pypdfium2.raw as pdfium

Run = tuple[str, float, float, float, float]
"""Text with the white space after it, left, right, baseline (growing downwards) and font size."""

# As a share of a glyph's height. Ordinary word spaces are narrower.
_WIDE_GAP = 0.42
_INK = bytes(code not in b" \t\r\n\xa0" for code in range(256))


def read_runs(text_page: Any) -> list[list[Run]]:
    """The page's runs as they were drawn: a list for each direction of writing, turned upright, the fullest first."""
    chars = _Characters(text_page)
    ink = list(compress(count(), chars.text.encode("latin-1", "replace").translate(_INK)))
    if not ink:
        return []
    boxes = chars.floats("FPDFText_GetLooseCharBox", ink, 4)
    sides = [boxes[side::4].tolist() for side in range(4)]
    breaks = _possible_breaks(sides)
    matrices = chars.floats("FPDFText_GetMatrix", [ink[at] for at in breaks], 6)
    if not any(matrices[1::6]) and min(matrices[0::6]) >= 0:
        return [_runs(chars, chars.text, ink, sides, breaks, 0)]

    directions: defaultdict[int, list[int]] = defaultdict(list)
    for start, end, a, b in zip(breaks, [*breaks[1:], len(ink)], matrices[0::6], matrices[1::6], strict=True):
        directions[round(math.degrees(math.atan2(b, a)) / 15) * 15 % 360].extend(range(start, end))
    found, blank = [], list(chars.text)
    for index in ink:
        blank[index] = " "
    for angle, members in sorted(directions.items(), key=lambda item: -len(item[1])):
        own_sides = [[side[at] for at in members] for side in sides]
        own_sides = _turn(own_sides, angle) if angle else own_sides
        own_ink = [ink[at] for at in members]
        letters = blank.copy()
        for index in own_ink:
            letters[index] = chars.text[index]
        found.append(_runs(chars, "".join(letters), own_ink, own_sides, _possible_breaks(own_sides), angle))
    return found


def _possible_breaks(sides: list[list[float]]) -> list[int]:
    """Where a run may start. Only there is it worth asking for a glyph's baseline and size."""
    lefts, tops, rights, bottoms = sides
    neighbours = zip(count(1), lefts[1:], tops[1:], bottoms[1:], rights, bottoms, strict=False)
    return [0] + [
        at
        for at, left, top, bottom, last_right, last_bottom in neighbours
        if bottom != last_bottom or left - last_right > _WIDE_GAP * (top - bottom)
    ]


def _runs(
    chars: "_Characters", text: str, ink: list[int], sides: list[list[float]], breaks: list[int], angle: int
) -> list[Run]:
    lefts, tops, rights, bottoms = sides
    xs, ys = chars.origins([ink[at] for at in breaks])
    if angle:
        cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
        ys = [y * cos - x * sin for x, y in zip(xs, ys, strict=True)]
    # A change of font alone does not end a run.
    kept = [(0, ys[0])] + [
        (at, y)
        for at, y, last_y in zip(breaks[1:], ys[1:], ys, strict=False)
        if abs(y - last_y) > 0.7 or lefts[at] - rights[at - 1] > _WIDE_GAP * (tops[at] - bottoms[at])
    ]
    starts = [at for at, _ in kept]
    firsts = [ink[at] for at in starts]
    runs = []
    ends = zip([*starts[1:], len(ink)], [*firsts[1:], len(text)], strict=True)
    for (start, y), first, size, (end, stop) in zip(kept, firsts, chars.sizes(firsts), ends, strict=True):
        words = text[first:stop]
        left, right = lefts[start], rights[end - 1]
        if right < left:  # Written from right to left.
            left, right = min(lefts[start:end]), max(rights[start:end])
        runs.append((words, left, right, -y, size))
    return runs


def _turn(sides: list[list[float]], angle: int) -> list[list[float]]:
    """The boxes as someone sees them who has turned the page to read text that runs at `angle`."""
    cos, sin = round(math.cos(math.radians(angle)), 9), round(math.sin(math.radians(angle)), 9)
    lefts, tops, rights, bottoms = sides

    def project(xs: list[float], ys: list[float], x_share: float, y_share: float) -> list[float]:
        return [x * x_share + y * y_share for x, y in zip(xs, ys, strict=True)]

    def extent(x_share: float, y_share: float) -> tuple[list[float], list[float]]:
        low_x, high_x = (lefts, rights) if x_share > 0 else (rights, lefts)
        low_y, high_y = (bottoms, tops) if y_share > 0 else (tops, bottoms)
        return project(low_x, low_y, x_share, y_share), project(high_x, high_y, x_share, y_share)

    (start, end), (low, high) = extent(cos, sin), extent(-sin, cos)
    return [start, high, end, low]


@cache
def _unchecked(name: str, result: Any = ctypes.c_int) -> Callable[..., Any]:
    """A PDFium function without ctypes' argument conversion, which costs five times as much as the call itself."""
    address = ctypes.cast(getattr(pdfium, name), ctypes.c_void_p).value or 0
    function = ctypes.PYFUNCTYPE(result)(address)
    function.argtypes = None  # type: ignore[assignment]
    return function


class _Characters:
    """Asks PDFium about many characters at once, in loops that run in C."""

    def __init__(self, text_page: Any) -> None:
        self._page = ctypes.byref(text_page.contents)
        length = max(pdfium.FPDFText_CountChars(text_page), 0)
        buffer = (ctypes.c_ushort * (2 * length + 1))()
        written = pdfium.FPDFText_GetText(text_page, 0, length, buffer) - 1
        self.text = bytes(buffer)[: 2 * max(written, 0)].decode("utf-16-le", "surrogatepass")
        if not len(self.text) == written == length:
            # Positions must match PDFium's, which count control codes and halves of surrogate pairs.
            codes = map(_unchecked("FPDFText_GetUnicode"), repeat(self._page), range(length))
            self.text = "".join(chr(code) if 0 <= code <= 0x10FFFF else "\ufffd" for code in codes)
        self.text = self.text.replace("\ufffe", "-").replace("\x02", "-").replace("\r\n", "\n\n")

    def floats(self, function: str, indexes: Sequence[int], width: int) -> "array[float]":
        values = array("f", bytes(4 * width * len(indexes)))
        _exhaust(map(_unchecked(function), repeat(self._page), indexes, _slots(values, width)))
        return values

    def origins(self, indexes: Sequence[int]) -> tuple[list[float], list[float]]:
        xs, ys = array("d", bytes(8 * len(indexes))), array("d", bytes(8 * len(indexes)))
        _exhaust(map(_unchecked("FPDFText_GetCharOrigin"), repeat(self._page), indexes, _slots(xs), _slots(ys)))
        return xs.tolist(), ys.tolist()

    def sizes(self, indexes: Sequence[int]) -> list[float]:
        matrices = self.floats("FPDFText_GetMatrix", indexes, 6)
        nominal = map(_unchecked("FPDFText_GetFontSize", ctypes.c_double), repeat(self._page), indexes)
        scales = map(math.hypot, matrices[2::6], matrices[3::6])
        return [abs(size * scale) or 1.0 for size, scale in zip(nominal, scales, strict=True)]


def _slots(values: "array[float]", width: int = 1) -> Iterable[Any]:
    """A pointer to every `width`th item."""
    start = ctypes.c_char.from_buffer(values)
    return map(ctypes.byref, repeat(start), range(0, len(values) * values.itemsize, width * values.itemsize))


def _exhaust(calls: Iterable[int]) -> None:
    sum(calls)
