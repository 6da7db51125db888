"""Look at runs glyph by glyph. Few runs need it, so a run is taken apart only when asked for."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

Run = tuple[str, float, float, float, float]
"""Text with the white space after it, left, right, baseline (growing downwards) and font size."""


class Glyph(NamedTuple):
    left: float
    right: float
    letter: str
    space: str
    """The white space after it."""


@dataclass
class Typeset:
    """The runs of one direction of writing, with the boxes of their glyphs."""

    runs: list[Run]
    starts: Sequence[int]
    """For each run, the number of its first glyph."""
    ink: Sequence[int]
    """For each glyph, its place in the page's text."""
    lefts: Sequence[float]
    rights: Sequence[float]
    _rewritten: dict[int, list[Glyph]] = field(default_factory=dict)

    def glyphs(self, index: int) -> list[Glyph]:
        if index in self._rewritten:
            return self._rewritten[index]
        text, start = self.runs[index][0], self.starts[index]
        end = self.starts[index + 1] if index + 1 < len(self.starts) else len(self.ink)
        places = [place - self.ink[start] for place in self.ink[start:end]]
        return [
            Glyph(self.lefts[at], self.rights[at], text[place], text[place + 1 : stop])
            for at, place, stop in zip(range(start, end), places, [*places[1:], len(text)], strict=True)
        ]

    def rewrite(self, index: int, glyphs: list[Glyph]) -> None:
        """Give a run other glyphs. With none, it is left out of `written`."""
        _, left, right, y, size = self.runs[index]
        if glyphs:
            left, right = min(glyph.left for glyph in glyphs), max(glyph.right for glyph in glyphs)
        self.runs[index] = ("".join([glyph.letter + glyph.space for glyph in glyphs]), left, right, y, size)
        self._rewritten[index] = glyphs

    def written(self) -> list[Run]:
        return [run for run in self.runs if run[0]] if self._rewritten else self.runs
