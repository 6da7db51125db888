"""Turn PDFium's characters into runs: stretches of text on one baseline, with no wide gap."""

import ctypes
import math
import re
from array import array
from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Iterable, MutableSequence, Sequence
from itertools import compress, count, groupby, repeat
from operator import mul, ne, sub
from typing import Any

import pypdfium2.raw as pdfium

from open_deep_research.documents.pdf.calls import unchecked
from open_deep_research.documents.pdf.line_numbers import without_line_numbers
from open_deep_research.documents.pdf.overprints import merge_overprints
from open_deep_research.documents.pdf.right_to_left import restore_order
from open_deep_research.documents.pdf.strikes import Stroke, mark_strikes
from open_deep_research.documents.pdf.tex_codes import name_tex_codes
from open_deep_research.documents.pdf.typeset import Run as Run
from open_deep_research.documents.pdf.typeset import Typeset

Measures = Sequence[MutableSequence[float]]
"""Measures of the glyphs, such as the four sides of their boxes: each measure for all of them."""
Vertical = tuple[float, float, float]
"""A vertical ruling line that no run may cross: its place, top and bottom."""

# In glyph heights. Word spaces are narrower than the one, and right-to-left writing steps back less than the other.
_WIDE_GAP, _LONG_RETURN = 0.42, -2.5
# In glyph heights: the narrowest space between words.
_WORD_GAP = 0.17
# Bytes of room for one answer. The largest is a matrix of six floats.
_SLOT = 24
_INK = bytes(code not in b" \t\n\x0b\x0c\x1c\x1d\x1e\x1f\x85\xa0" for code in range(256))
_BLANK = bytes(32 if is_ink else code for code, is_ink in enumerate(_INK))


class GlyphReader:
    """A reader of a page's characters, in bulk loops that run in C. It is not thread-safe."""

    def __init__(self) -> None:
        self.has_reordered = False
        """Whether the last page had right-to-left writing that PDFium gave in the wrong order."""
        self._page: Any = None
        self._strokes: Sequence[Stroke] = ()
        self._answers: Any = memoryview(b"")
        self._slots: list[Any] = []

    def read_runs(
        self, text_page: Any, verticals: Sequence[Vertical] = (), strokes: Sequence[Stroke] = ()
    ) -> dict[int, list[Run]]:
        """Return the runs as they were drawn: by the angle of their writing, turned upright, the fullest first."""
        self._page = ctypes.byref(text_page.contents)
        self._strokes = strokes
        self.has_reordered = False
        text = self._text(text_page)
        ink = list(compress(count(), text.encode("latin-1", "replace").translate(_INK)))
        if not ink:
            return {}
        self._reserve(len(ink))
        sides = self._floats("FPDFText_GetLooseCharBox", ink, range(4))
        if not text.isascii():
            drawn, text = text, restore_order(text, ink, sides)
            self.has_reordered = text != drawn
        breaks = _possible_breaks(sides, ink)
        runs = self._runs(text, ink, sides, breaks, verticals, angle=None)
        if runs:
            return {0: runs}

        found: dict[int, list[Run]] = {}
        blank = text.encode("latin-1", "replace").translate(_BLANK).decode("latin-1")
        for angle, spans in self._directions(ink, breaks):
            own_ink, own_sides, letters, done = [], [array("f") for _ in sides], [], 0
            for start, end in spans:
                own_ink += ink[start:end]
                for own, side in zip(own_sides, sides, strict=True):
                    own.extend(side[start:end])
                letters += [blank[done : ink[start]], text[ink[start] : ink[end - 1] + 1]]
                done = ink[end - 1] + 1
            turned = _turn(own_sides, angle)
            own_text, own_breaks = "".join([*letters, blank[done:]]), _possible_breaks(turned, own_ink)
            found[angle] = self._runs(own_text, own_ink, turned, own_breaks, () if found else verticals, angle)
        return found

    def _directions(self, ink: list[int], breaks: list[int]) -> list[tuple[int, list[tuple[int, int]]]]:
        """Return each angle of writing with the stretches of glyphs that have it, the fullest first."""
        angles = list(map(math.atan2, *self._floats("FPDFText_GetMatrix", [ink[at] for at in breaks], (1, 0))))
        rounded = {angle: round(math.degrees(angle) / 15) * 15 % 360 for angle in set(angles) if math.isfinite(angle)}
        directions = defaultdict(list)
        edges, done = [*breaks, len(ink)], 0
        for angle, alike in groupby(map(rounded.get, angles, repeat(0))):
            first, done = done, done + len(list(alike))
            directions[angle].append((edges[first], edges[done]))
        return sorted(directions.items(), key=lambda item: sum(start - end for start, end in item[1]))

    def _runs(
        self,
        text: str,
        ink: list[int],
        sides: Measures,
        breaks: list[int],
        verticals: Sequence[Vertical],
        angle: int | None,
    ) -> list[Run]:
        """Return the runs of the glyphs at `ink`. Without an angle, there are none unless all are upright."""
        lefts, tops, rights, bottoms = sides
        forced = _unmarked_spaces(text, ink, sides, breaks)
        if verticals:
            forced |= self._cell_starts(text, ink, sides, verticals)
            breaks = sorted({*breaks, *forced})
        ys = self._baselines([ink[at] for at in breaks], angle or 0)
        # A change of font alone does not end a run.
        kept = [(0, ys[0])] + [
            (at, y)
            for at, y, last_y in zip(breaks[1:], ys[1:], ys, strict=False)
            if not -0.7 < y - last_y < 0.7
            or at in forced
            or not _LONG_RETURN * (height := tops[at] - bottoms[at]) <= lefts[at] - rights[at - 1] <= _WIDE_GAP * height
        ]
        firsts = [ink[at] for at, _ in kept]
        a, b, c, d = self._floats("FPDFText_GetMatrix", firsts, range(4))
        if angle is None and (any(b) or not min(a) >= 0):
            return []
        nominal = map(unchecked("FPDFText_GetFontSize", ctypes.c_double), repeat(self._page), firsts)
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
        typeset = Typeset(runs, [at for at, _ in kept], ink, lefts, rights)
        merge_overprints(typeset)
        mark_strikes(typeset, self._strokes, angle or 0)
        return without_line_numbers(typeset.written())

    def _cell_starts(self, text: str, ink: list[int], sides: Measures, verticals: Sequence[Vertical]) -> set[int]:
        """Return the glyphs that open a new cell. A word that overflows its cell stays whole."""
        lefts, tops, rights, bottoms = sides
        verticals, drawn_by = sorted(verticals), unchecked("FPDFText_GetTextObject", ctypes.c_void_p)
        places = [place for place, _, _ in verticals]
        columns = [bisect_left(places, (left + right) / 2) for left, right in zip(lefts, rights, strict=True)]
        found, home = set(), columns[0]
        for at, own in enumerate(columns):
            if own == home:
                continue
            height, middle = tops[at] - bottoms[at], -(tops[at] + bottoms[at]) / 2
            passed = [
                place for place, top, bottom in verticals[min(home, own) : max(home, own)] if top < middle < bottom
            ]
            gap = (lefts[at] - rights[at - 1]) / (height or 1)
            # The letters of a ligature share one box.
            if passed and (-0.2 < gap < 0.1 or lefts[at] == lefts[at - 1]):
                drawn_together = drawn_by(self._page, ink[at]) == drawn_by(self._page, ink[at - 1])
                changes_font = abs(gap) < 0.01 and not text[ink[at] - 1 : ink[at] + 1].isdigit()
                if drawn_together or changes_font or lefts[at] - passed[-1] > height:
                    continue
            home = own
            if passed:
                found.add(at)
        return found

    def _text(self, text_page: Any) -> str:
        length = max(pdfium.FPDFText_CountChars(text_page), 0)
        buffer = (ctypes.c_ushort * (2 * length + 1))()
        written = pdfium.FPDFText_GetText(text_page, 0, length, buffer) - 1
        text = bytes(buffer)[: 2 * max(written, 0)].decode("utf-16-le", "surrogatepass")
        if not len(text) == written == length:
            # Positions must match PDFium's, which count control codes and halves of surrogate pairs.
            codes = map(unchecked("FPDFText_GetUnicode"), repeat(self._page), range(length))
            text = "".join([chr(code) if 0 <= code <= 0x10FFFF else "\ufffd" for code in codes])
        # PDFium has two codes of its own for a hyphen at the end of a line. A font may use the second for a glyph.
        if "\x02" in text:
            is_hyphen = unchecked("FPDFText_IsHyphen")
            text = re.sub("\x02", lambda match: "-" if is_hyphen(self._page, match.start()) else match[0], text)
        return name_tex_codes(text_page, text.replace("\ufffe", "-").replace("\r\n", "\n\n")).replace("\r", "\n")

    def _reserve(self, glyphs: int) -> None:
        """Make room for PDFium's answers. Pointers cost as much as calls, so they serve page after page."""
        if len(self._slots) < glyphs + 1:
            memory = bytearray(_SLOT * (glyphs + glyphs // 4 + 1))
            start = ctypes.c_char.from_buffer(memory)
            self._slots = list(map(ctypes.byref, repeat(start), range(0, len(memory), _SLOT)))
            self._answers = memoryview(memory)

    def _floats(self, function: str, indexes: list[int], fields: Iterable[int]) -> Measures:
        """Return fields of the structure that `function` fills in, each for all the characters."""
        deque(map(unchecked(function), repeat(self._page), indexes, self._slots), maxlen=0)
        floats = array("f")
        floats.frombytes(self._answers[: _SLOT * len(indexes)])
        return [floats[field :: _SLOT // 4] for field in fields]

    def _baselines(self, indexes: list[int], angle: int) -> list[float]:
        def origins(x_slots: Iterable[Any], y_slots: Iterable[Any]) -> list[float]:
            deque(map(unchecked("FPDFText_GetCharOrigin"), repeat(self._page), indexes, x_slots, y_slots), maxlen=0)
            values: list[float] = self._answers[: _SLOT * len(indexes)].cast("d")[:: _SLOT // 8].tolist()
            return values

        unwanted = repeat(self._slots[-1])
        ys = origins(unwanted, self._slots)
        if not angle:
            return ys
        cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
        return [y * cos - x * sin for x, y in zip(origins(self._slots, unwanted), ys, strict=True)]


def _possible_breaks(sides: Measures, ink: list[int]) -> list[int]:
    """Find where a run may start. Only there is it worth asking for a glyph's baseline and size."""
    lefts, tops, rights, bottoms = sides
    neighbours = zip(count(1), map(sub, lefts[1:], rights), map(ne, bottoms[1:], bottoms))
    return [0] + [
        at
        for at, gap, steps in neighbours
        if steps
        # Most glyphs touch the one before, which is the quickest thing to see.
        or (
            (gap > 0.3 or gap < -1.0)
            and not _LONG_RETURN
            < gap / (tops[at] - bottoms[at] or 1e-9)
            < (_WIDE_GAP if ink[at] - ink[at - 1] > 1 else _WORD_GAP)
        )
    ]


def _unmarked_spaces(text: str, ink: list[int], sides: Measures, breaks: list[int]) -> set[int]:
    """Find the glyphs after a word space that PDFium overlooks, because it is made by letter spacing."""
    lefts, tops, rights, bottoms = sides

    def touches(at: int) -> bool:
        joined = 0 < at < len(ink) and ink[at] - ink[at - 1] == 1
        return joined and lefts[at] - rights[at - 1] < 0.5 * _WORD_GAP * (tops[at] - bottoms[at])

    gaps = {
        at
        for at in breaks[1:]
        if ink[at] - ink[at - 1] == 1
        and lefts[at] - rights[at - 1] > _WORD_GAP * (tops[at] - bottoms[at])
        and max(text[ink[at] - 1 : ink[at] + 1]) < "\u2e80"
    }
    # In a heading with spaced letters, none of them touch.
    return {at for at in gaps if touches(at - 1) or touches(at + 1)}


def _turn(sides: Measures, angle: int) -> Measures:
    """Return the boxes as someone sees them who has turned the page to read text that runs at `angle`."""
    if not angle:
        return sides
    cos, sin = round(math.cos(math.radians(angle)), 9), round(math.sin(math.radians(angle)), 9)
    lefts, tops, rights, bottoms = sides

    def project(xs: Sequence[float], ys: Sequence[float], x_share: float, y_share: float) -> list[float]:
        return [x * x_share + y * y_share for x, y in zip(xs, ys, strict=True)]

    def extent(x_share: float, y_share: float) -> tuple[list[float], list[float]]:
        low_x, high_x = (lefts, rights) if x_share > 0 else (rights, lefts)
        low_y, high_y = (bottoms, tops) if y_share > 0 else (tops, bottoms)
        return project(low_x, low_y, x_share, y_share), project(high_x, high_y, x_share, y_share)

    (start, end), (low, high) = extent(cos, sin), extent(-sin, cos)
    return [start, high, end, low]
