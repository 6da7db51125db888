"""Put Arabic and Hebrew letters in the order in which they are read, going by where they stand on the page."""

import re
from collections.abc import MutableSequence, Sequence
from itertools import groupby
from statistics import median
from unicodedata import category

_LETTERS = (
    "\u05b0-\u05f2\u0610-\u061a\u0620-\u065f\u066e-\u06d3\u06d5-\u06ef\u06fa-\u06ff\u0750-\u077f"
    "\ufb1d-\ufdff\ufe70-\ufefc"
)
_PHRASE = re.compile(f"[{_LETTERS}]+(?: [{_LETTERS}]+)*")


def restore_order(text: str, ink: list[int], sides: Sequence[MutableSequence[float]]) -> str:
    """Return the text with each phrase running from right to left. `ink` and `sides` are changed to match.

    PDFium leaves a word backwards if the file names its joined letters one by one, as browsers do.
    """
    phrases = list(_PHRASE.finditer(text))
    if not phrases:
        return text
    lefts, tops, rights, bottoms = sides
    glyph_at, letters = {index: at for at, index in enumerate(ink)}, list(text)
    for phrase in phrases:
        indexes = range(*phrase.span())
        glyphs = [glyph_at[index] for index in indexes if index in glyph_at]
        top, bottom = max(tops[at] for at in glyphs), min(bottoms[at] for at in glyphs)
        # Letters that lie on several lines, or on a line that runs up the page.
        if top - bottom > 4 * median(tops[at] - bottoms[at] for at in glyphs):
            continue
        words = [
            _ordered([glyph_at[index] for index in word], text, ink, sides)
            for is_ink, word in groupby(indexes, key=glyph_at.__contains__)
            if is_ink
        ]
        words.sort(key=lambda word: -rights[word[0]])
        letters[phrase.start() : phrase.end()] = " ".join("".join(text[ink[at]] for at in word) for word in words)
        order = [at for word in words for at in word]
        inked = [index for index in indexes if letters[index] != " "]
        places = [(index, lefts[at], rights[at]) for index, at in zip(inked, order, strict=True)]
        for at, place in zip(glyphs, places, strict=True):
            ink[at], lefts[at], rights[at] = place
            # Such letters have only the box of their ink, and a short one would seem to stand apart.
            tops[at], bottoms[at] = top, bottom
    return "".join(letters)


def _ordered(word: list[int], text: str, ink: list[int], sides: Sequence[MutableSequence[float]]) -> list[int]:
    """Put the letters in reading order. A vowel mark follows the letter that it stands over."""
    lefts, _, rights, _ = sides
    middles = {at: (lefts[at] + rights[at]) / 2 for at in word}
    bases = [at for at in word if category(text[ink[at]]) != "Mn"]

    def place(at: int) -> tuple[float, bool]:
        if not bases or category(text[ink[at]]) != "Mn":
            return -middles[at], False
        return -middles[min(bases, key=lambda base: abs(middles[base] - middles[at]))], True

    return sorted(word, key=place)
