"""Cut a page into regions, such as columns and margin notes, and put them in reading order.

The order of drawing is nearly always the order of reading, so it stands unless the page's geometry contradicts it.
"""

import re
from itertools import pairwise

from open_deep_research.documents.pdf.lines import Line, is_prose

_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff]")
# More regions than this are the labels of a map or a chart, which have no order to restore.
_MAX_REGIONS_TO_SORT = 40


def split_regions(lines: list[Line]) -> list[list[Line]]:
    if not lines:
        return []
    climbs = [at for at, (last, line) in enumerate(pairwise(lines), 1) if line.y < last.y - 0.5 * line.size]
    regions = [lines[: climbs[0]] if climbs else lines]
    for start, end in pairwise([*climbs, len(lines)]):
        if _continues(regions[-1], lines[start:end]):
            regions[-1] += lines[start:end]
        else:
            regions.append(lines[start:end])
    regions = [part for region in regions for part in _split_at_holes(region)]
    if 1 < len(regions) <= _MAX_REGIONS_TO_SORT and not any(_RIGHT_TO_LEFT.search(line.text) for line in lines):
        return _in_reading_order(regions)
    return regions


def _continues(region: list[Line], descent: list[Line]) -> bool:
    """Tell whether text that starts further up is the next cell or column of a table, or part of a formula."""
    first, lowest = descent[0], region[-1].y
    if lowest - first.y < 5 * first.size:
        return True
    earlier = [line for line in region[-200:] if line.y > first.y - first.size]
    beside = [line for line in descent if line.y < lowest + first.size]
    if any(is_prose([piece for line in side for piece in line.pieces]) for side in (earlier, beside)):
        return False
    baselines = {round(line.y) + slack for line in earlier for slack in (-1, 0, 1)}
    return sum(round(line.y) in baselines for line in beside) > 0.7 * len(beside)


def _split_at_holes(region: list[Line]) -> list[list[Line]]:
    """Split at large vertical gaps. A page's title and footer are often drawn together, apart from the body."""
    cuts, lowest = [0], region[0].y
    for at, line in enumerate(region):
        if line.y > lowest:
            if line.y - lowest > 8 * line.size:
                cuts.append(at)
            lowest = line.y
    parts = [region[start:end] for start, end in pairwise([*cuts, len(region)])]
    # Text that returns above the hole is a table drawn column by column.
    return parts if all(min(line.y for line in part) > above[-1].y for above, part in pairwise(parts)) else [region]


def _in_reading_order(regions: list[list[Line]]) -> list[list[Line]]:
    placed: list[tuple[_Bounds, list[Line]]] = []
    for region in regions:
        bounds = _Bounds(region)
        at = next((at for at, (other, _) in enumerate(placed) if bounds.precedes(other)), len(placed))
        if any(other.precedes(bounds) for other, _ in placed[at:]):
            at = len(placed)
        placed.insert(at, (bounds, region))
    return [region for _, region in placed]


class _Bounds:
    def __init__(self, lines: list[Line]) -> None:
        self.left, self.right = min([line.left for line in lines]), max([line.right for line in lines])
        self.top, self.bottom = min([line.y for line in lines]), max([line.y for line in lines])

    def precedes(self, other: "_Bounds") -> bool:
        if self.left < other.right and other.left < self.right:
            return self.bottom < other.top
        return self.right <= other.left and self.top <= other.bottom and other.top <= self.bottom
