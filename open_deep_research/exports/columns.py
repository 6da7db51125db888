"""Fits a table to a page: by narrower columns, then smaller type, then in parts."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from open_deep_research.exports.document import EAST_ASIAN, TableBlock, TextRun, text_of

PADDING = 4.0
_SIZES = (9.0, 8.0, 7.0)
# In ems. A longer word, such as an address, is broken rather than given room.
_LONGEST_WORD = 11.0
_PROSE_WIDTH = 7.0


@dataclass(frozen=True)
class Fitted:
    table: TableBlock
    widths: list[float]
    size: float


def fit(table: TableBlock, room: float, ems: Callable[[str], float]) -> Iterator[Fitted]:
    """Fit a table into `room` points; `ems` measures text. Each part of a divided table repeats the first column."""
    needs = [_needs([row[index] for row in table.rows], ems) for index in range(len(table.alignments))]

    def fits(columns: list[int], size: float) -> bool:
        return sum(needs[index][0] * size + 2 * PADDING for index in columns) <= room

    parts = [list(range(len(needs)))]
    if not fits(parts[0], _SIZES[-1]):
        parts = [[0]]
        for index in range(1, len(needs)):
            if not fits([*parts[-1], index], _SIZES[1]):
                parts.append([0])
            parts[-1].append(index)
    size = next(size for size in _SIZES if all(fits(part, size) for part in parts))
    for part in parts:
        least = [needs[index][0] * size + 2 * PADDING for index in part]
        wishes = [needs[index][1] - needs[index][0] + 1 for index in part]
        widths = [width + (room - sum(least)) * wish / sum(wishes) for width, wish in zip(least, wishes, strict=True)]
        rows = [[row[index] for index in part] for row in table.rows]
        yield Fitted(TableBlock(rows, [table.alignments[index] for index in part]), widths, size)


def _needs(cells: list[list[TextRun]], ems: Callable[[str], float]) -> tuple[float, float]:
    """Return the least width and the ideal one."""
    texts = [text_of(cell) for cell in cells]
    words = (word for text in texts for word in re.split(rf"(?<!⚠)\s|[{EAST_ASIAN}]|(?=\[)", text))
    ideal = max(ems(text[:60]) for text in texts)
    least = max(min(max(map(ems, words)), _LONGEST_WORD), min(ideal, max(3.0, min(ideal / 3, _PROSE_WIDTH))), 1.5)
    return least, max(least, ideal)
