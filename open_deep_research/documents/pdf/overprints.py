"""Read text that is drawn more than once as the one text that the page shows.

A second pass, a hair to the side, makes bold type or a shadow. A printer driver that paints a page in strips draws a
line in each strip that it touches, and each time only the glyphs that reach into that strip.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import compress, count, pairwise, repeat
from operator import lt, sub

from open_deep_research.documents.pdf.typeset import Glyph, Typeset

# In ems. The narrowest letters, as in "ll", stand further apart than two copies of one.
_SAME_PLACE = 0.12
_TOUCHING, _KERNING, _WORD_GAP = 0.08, 0.15, 0.2
# In points. Kerning moves a glyph back by less.
_STEP_BACK = 1.5
# Accents, and these scripts, step back or stack by nature, so their order is left alone.
_NOT_LEFT_TO_RIGHT = re.compile("[¨´\u02c6-\u02dd\u0300-\u036f\u0590-\u109f\u1780-\u17ff\ufb1d-\ufdff\ufe70-\ufeff]")


def merge_overprints(typeset: Typeset) -> None:
    suspects = _tangled_runs(typeset)
    for row in _rows(typeset):
        if len(row) > 1:
            suspects.update(_overlapping_runs(typeset, row))
        if not suspects.isdisjoint(row):
            _merge_row(typeset, row, suspects)


def _tangled_runs(typeset: Typeset) -> set[int]:
    """Find the runs in which a glyph is drawn before the last one, or nearly on top of it."""
    lefts, rights, starts = typeset.lefts, typeset.rights, typeset.starts
    back = set(compress(count(1), map(lt, map(sub, lefts[1:], lefts), repeat(_STEP_BACK)))).difference(starts)
    return {
        bisect_right(starts, at) - 1
        for at in back
        # The letters of a ligature share one box.
        if lefts[at] != lefts[at - 1] and lefts[at] < (lefts[at - 1] + rights[at - 1]) / 2
    }


def _rows(typeset: Typeset) -> Iterator[list[int]]:
    """Group the runs by baseline."""
    row: list[int] = []
    limit = float("-inf")
    for y, size, index in sorted([(run[3], run[4], index) for index, run in enumerate(typeset.runs)]):
        if y > limit:
            yield row
            row, limit = [], y + _SAME_PLACE * size
        row.append(index)
    yield row


def _overlapping_runs(typeset: Typeset, row: list[int]) -> Iterator[int]:
    """Find the runs that lie on another, and the points and commas that were put in front of one afterwards."""
    runs = typeset.runs
    for (_, right, index), (left, _, other) in pairwise(sorted([(*runs[index][1:3], index) for index in row])):
        if right - left > _STEP_BACK:
            yield other
        elif abs(right - left) < _TOUCHING * runs[index][4] and abs(other - index) > 1:
            yield from (at for at in (index, other) if runs[at][0].rstrip() in (".", ","))


def _merge_row(typeset: Typeset, row: list[int], suspects: set[int]) -> None:
    em = min(typeset.runs[index][4] for index in row)
    glyphs = {index: typeset.glyphs(index) for index in row}
    spans = sorted((min(own).left, max(glyph.right for glyph in own), index) for index, own in glyphs.items())
    piles: list[list[int]] = []
    reach = float("-inf")
    for left, right, index in spans:
        if not piles or left > reach + _TOUCHING * em:
            piles.append([])
        piles[-1].append(index)
        reach = max(reach, right)
    for pile in piles:
        if not suspects.isdisjoint(pile):
            _merge_pile(typeset, {index: glyphs[index] for index in sorted(pile)}, em)


def _merge_pile(typeset: Typeset, pile: dict[int, list[Glyph]], em: float) -> None:
    """Make one run of runs that lie on each other, unless they are different texts."""
    drawn = [glyph for own in pile.values() for glyph in own]
    firsts = _first_copies(drawn, em)
    order = sorted(set(firsts), key=lambda at: (drawn[at].left, at))
    if order == list(range(len(drawn))):
        return
    # Only glyphs that no pass drew side by side need to be judged by their boxes, which may overhang.
    spaces = {pair: glyph.space for pair, glyph in zip(pairwise(firsts), drawn, strict=False)}
    merged = []
    for pair in pairwise(order):
        glyph, after = drawn[pair[0]], drawn[pair[1]]
        if _collide(glyph, after, em, drawn_together=pair in spaces and pair[0] < pair[1]):
            break
        is_spaced = spaces[pair] if pair in spaces else after.left - glyph.right > _WORD_GAP * em
        merged.append(glyph._replace(space=" " if is_spaced else ""))
    else:
        if not _NOT_LEFT_TO_RIGHT.search("".join([glyph.letter for glyph in drawn])):
            # The text takes the place of the first pass that drew much of it.
            longest = max(map(len, pile.values()))
            home = next(index for index, own in pile.items() if 2 * len(own) > longest)
            for index in pile:
                typeset.rewrite(index, [] if index != home else [*merged, drawn[order[-1]]])
            return
    start = 0
    for index, own in pile.items():
        if max(firsts[start : start + len(own)]) < start:
            typeset.rewrite(index, [])
        start += len(own)


def _first_copies(drawn: list[Glyph], em: float) -> list[int]:
    """Return for each glyph the number of the first that has its letter and its place."""
    places: dict[tuple[str, int], list[tuple[float, int]]] = {}
    firsts, letters_in_box = [], 0
    for at, glyph in enumerate(drawn):
        # The letters of a ligature, such as "ff", share one box.
        is_joined = at and glyph.letter.isalpha() and drawn[at - 1].left == glyph.left and not drawn[at - 1].space
        letters_in_box = letters_in_box + 1 if is_joined else 0
        known = places.setdefault((glyph.letter, letters_in_box), [])
        slack = min(_SAME_PLACE * em, 0.45 * (glyph.right - glyph.left))
        near = bisect_left(known, (glyph.left - slack, 0))
        if near == len(known) or known[near][0] >= glyph.left + slack:
            known.insert(near, (glyph.left, at))
        firsts.append(known[near][1])
    return firsts


def _collide(glyph: Glyph, after: Glyph, em: float, *, drawn_together: bool) -> bool:
    """Tell whether two glyphs claim one place. Letters that were drawn together may: a ligature, or leaning type."""
    overlap = glyph.right - after.left
    is_on_top = overlap > 0.6 * min(glyph.right - glyph.left, after.right - after.left)
    if drawn_together:
        return is_on_top and glyph.letter.isdigit() and after.letter.isdigit()
    return is_on_top or overlap > _KERNING * em
