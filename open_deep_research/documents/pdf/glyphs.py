"""Turns PDFium's characters into runs: stretches of text on one baseline, with no wide gap."""

import ctypes
import math
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from functools import cache
from itertools import compress, count, repeat
from operator import mul
from typing import Any

import pypdfium2.raw as pdfium

Run = tuple[str, float, float, float, float]
"""Text with the white space after it, left, right, baseline (growing downwards) and font size."""

# In glyph heights. Word spaces are narrower than the one, and right-to-left writing steps back less than the other.
_WIDE_GAP, _LONG_RETURN = 0.42, -2.5
# Bytes of room for one answer. The largest is a matrix of six floats.
_SLOT = 24
_INK = bytes(code not in b" \t\n\x0b\x0c\x1c\x1d\x1e\x1f\x85\xa0" for code in range(256))


class GlyphReader:
    """Asks PDFium about a page's characters many at a time, in loops that run in C. For one thread at a time."""

    def __init__(self) -> None:
        self._page: Any = None
        self._answers: Any = memoryview(b"")
        self._slots: list[Any] = []

    def read_runs(self, text_page: Any) -> dict[int, list[Run]]:
        """The runs as they were drawn: by the angle of their writing, turned upright, the fullest first."""
        self._page = ctypes.byref(text_page.contents)
        text = self._text(text_page)
        ink = list(compress(count(), text.encode("latin-1", "replace").translate(_INK)))
        if not ink:
            return {}
        self._reserve(len(ink))
        sides = self._floats("FPDFText_GetLooseCharBox", ink, range(4))
        runs, upright = self._runs(text, ink, sides, 0)
        if upright:
            return {0: runs}

        angles = map(math.atan2, *self._floats("FPDFText_GetMatrix", ink, (1, 0)))
        directions: defaultdict[int, list[int]] = defaultdict(list)
        for at, angle in enumerate(angles):
            directions[round(math.degrees(angle) / 15) * 15 % 360 if math.isfinite(angle) else 0].append(at)
        found, blank = {}, list(text)
        for index in ink:
            blank[index] = " "
        for angle, members in sorted(directions.items(), key=lambda item: -len(item[1])):
            own_ink, own_sides = [ink[at] for at in members], [[side[at] for at in members] for side in sides]
            letters = blank.copy()
            for index in own_ink:
                letters[index] = text[index]
            found[angle], _ = self._runs("".join(letters), own_ink, _turn(own_sides, angle), angle)
        return found

    def _runs(self, text: str, ink: list[int], sides: list[list[float]], angle: int) -> tuple[list[Run], bool]:
        """The runs of the glyphs at `ink`, and whether they all stand upright on the page."""
        lefts, tops, rights, bottoms = sides
        breaks = _possible_breaks(sides)
        ys = self._baselines([ink[at] for at in breaks], angle)
        # A change of font alone does not end a run.
        kept = [(0, ys[0])] + [
            (at, y)
            for at, y, last_y in zip(breaks[1:], ys[1:], ys, strict=False)
            if not -0.7 < y - last_y < 0.7
            or not _LONG_RETURN * (height := tops[at] - bottoms[at]) <= lefts[at] - rights[at - 1] <= _WIDE_GAP * height
        ]
        firsts = [ink[at] for at, _ in kept]
        a, b, c, d = self._floats("FPDFText_GetMatrix", firsts, range(4))
        nominal = map(_unchecked("FPDFText_GetFontSize", ctypes.c_double), repeat(self._page), firsts)
        sizes = map(abs, map(mul, nominal, map(math.hypot, c, d)))
        ends, stops = [*(at for at, _ in kept[1:]), len(ink)], [*firsts[1:], len(text)]
        runs = []
        for (start, y), end, first, stop, size in zip(kept, ends, firsts, stops, sizes, strict=True):
            left, right = lefts[start], rights[end - 1]
            if right < left:  # Written from right to left.
                left, right = min(lefts[start:end]), max(rights[start:end])
            if math.isfinite(left + right + y + size):
                runs.append((text[first:stop], left, right, -y, size or 1.0))
            else:
                runs.append((text[first:stop], 0.0, 0.0, 0.0, 1.0))
        return runs, not any(b) and min(a) >= 0

    def _text(self, text_page: Any) -> str:
        length = max(pdfium.FPDFText_CountChars(text_page), 0)
        buffer = (ctypes.c_ushort * (2 * length + 1))()
        written = pdfium.FPDFText_GetText(text_page, 0, length, buffer) - 1
        text = bytes(buffer)[: 2 * max(written, 0)].decode("utf-16-le", "surrogatepass")
        if not len(text) == written == length:
            # Positions must match PDFium's, which count control codes and halves of surrogate pairs.
            codes = map(_unchecked("FPDFText_GetUnicode"), repeat(self._page), range(length))
            text = "".join([chr(code) if 0 <= code <= 0x10FFFF else "\ufffd" for code in codes])
        # PDFium has two codes of its own for a hyphen at the end of a line.
        return text.replace("\ufffe", "-").replace("\x02", "-").replace("\r", "\n")

    def _reserve(self, glyphs: int) -> None:
        """Makes room for PDFium's answers. Pointers cost as much as calls, so they serve page after page."""
        if len(self._slots) < glyphs + 1:
            memory = bytearray(_SLOT * (glyphs + glyphs // 4 + 1))
            start = ctypes.c_char.from_buffer(memory)
            self._slots = list(map(ctypes.byref, repeat(start), range(0, len(memory), _SLOT)))
            self._answers = memoryview(memory)

    def _floats(self, function: str, indexes: list[int], fields: Iterable[int]) -> list[list[float]]:
        """Fields of the structure that `function` fills in, each for all the characters."""
        deque(map(_unchecked(function), repeat(self._page), indexes, self._slots), maxlen=0)
        floats = self._answers[: _SLOT * len(indexes)].cast("f")
        return [floats[field :: _SLOT // 4].tolist() for field in fields]

    def _baselines(self, indexes: list[int], angle: int) -> list[float]:
        def origins(x_slots: Iterable[Any], y_slots: Iterable[Any]) -> list[float]:
            deque(map(_unchecked("FPDFText_GetCharOrigin"), repeat(self._page), indexes, x_slots, y_slots), maxlen=0)
            values: list[float] = self._answers[: _SLOT * len(indexes)].cast("d")[:: _SLOT // 8].tolist()
            return values

        unwanted = repeat(self._slots[-1])
        ys = origins(unwanted, self._slots)
        if not angle:
            return ys
        cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
        return [y * cos - x * sin for x, y in zip(origins(self._slots, unwanted), ys, strict=True)]


def _possible_breaks(sides: list[list[float]]) -> list[int]:
    """Where a run may start. Only there is it worth asking for a glyph's baseline and size."""
    lefts, tops, rights, bottoms = sides
    neighbours = zip(count(1), lefts[1:], tops[1:], bottoms[1:], rights, bottoms, strict=False)
    return [0] + [
        at
        for at, left, top, bottom, last_right, last_bottom in neighbours
        if bottom != last_bottom or not _LONG_RETURN * (top - bottom) < left - last_right < _WIDE_GAP * (top - bottom)
    ]


def _turn(sides: list[list[float]], angle: int) -> list[list[float]]:
    """The boxes as someone sees them who has turned the page to read text that runs at `angle`."""
    if not angle:
        return sides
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
