"""Sort the pieces of a table's rows into columns and cells."""

import re
from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from itertools import pairwise

from open_deep_research.documents.pdf.lines import Line, TextFragment
from open_deep_research.documents.pdf.paragraphs import join_wrapped

NUMBER = re.compile(r"[-–−+(<>$€£¥]*\d[\d.,]*[%)*]*")
_YEAR = re.compile(r"(?:19|20)\d\d")

Grid = list[list[list[TextFragment]]]
"""The pieces in each cell of each row."""


@dataclass(slots=True, eq=False)
class Row:
    """Everything on one baseline."""

    lines: list[Line]
    pieces: list[TextFragment]
    y: float
    size: float


class Columns:
    """The spans of a table's columns, from left to right."""

    def __init__(self, rows: list[Row]) -> None:
        self._lefts: list[float] = []
        self._rights: list[float] = []
        # The fullest rows go first, so that a heading over several columns cannot fuse them.
        for row in sorted(rows, key=lambda row: -len(row.pieces)):
            for piece in row.pieces:
                first, end = self._under(piece)
                if first >= end:
                    self._lefts.insert(first, piece.left)
                    self._rights.insert(first, max(piece.right, piece.left))
                elif end - first == 1 and len(row.pieces) > 1:
                    self._lefts[first] = min(self._lefts[first], piece.left)
                    self._rights[first] = max(self._rights[first], piece.right)
        self._fuse_false_columns(rows)

    def __len__(self) -> int:
        return len(self._lefts)

    def cells(self, row: Row) -> list[list[TextFragment]]:
        cells: list[list[TextFragment]] = [[] for _ in self._lefts]
        for piece in row.pieces:
            first, end = self._under(piece)
            parts = self._split(piece, first, end, row.size) if end - first > 1 and len(row.pieces) > 1 else [piece]
            for at, part in enumerate(parts, min(first, len(cells) - 1)):
                cells[at].append(part)
        return cells

    def crossings(self, row: Row) -> int:
        """Return how many of the row's pieces lie across several columns."""
        return sum(end - first > 1 for first, end in map(self._under, row.pieces))

    def cuts_through(self, row: Row) -> bool:
        """Tell whether the row has only narrow gaps, and words that lie across the columns."""
        narrow = all(after.left - piece.right < 1.3 * row.size for piece, after in pairwise(row.pieces))
        return len(row.pieces) > 1 and narrow and self.crossings(row) > 0

    def _split(self, piece: TextFragment, first: int, end: int, em: float) -> list[TextFragment]:
        """Split cells that are set so tightly that only a word space lies between them."""
        words = piece.text.split(" ")
        if len(words) != end - first or not all(map(NUMBER.fullmatch, words)):
            advance = (piece.right - piece.left) / len(piece.text)
            spaces = [match.start() for match in re.finditer(r" (?=[A-Z\d$€£])", piece.text)]
            cuts = [-1]
            for right, left in zip(self._rights[first : end - 1], self._lefts[first + 1 : end], strict=True):
                within = [at for at in spaces if right - em < piece.left + at * advance < left + em and at > cuts[-1]]
                if not within or piece.left > self._lefts[first] + em or piece.right < self._rights[end - 1] - em:
                    return [piece]
                cuts.append(min(within, key=lambda at: abs(piece.left + at * advance - (right + left) / 2)))
            words = [piece.text[start + 1 : stop] for start, stop in pairwise([*cuts, len(piece.text)])]
        return [
            TextFragment(word, self._lefts[at], self._rights[at], piece.order) for at, word in enumerate(words, first)
        ]

    def _under(self, piece: TextFragment) -> tuple[int, int]:
        return bisect_right(self._rights, piece.left), bisect_left(self._lefts, piece.right)

    def _fuse_false_columns(self, rows: list[Row]) -> None:
        """Merge two columns if no row fills both, or if their gap is mostly written over."""
        filled: list[set[int]] = [set() for _ in self._lefts]
        crossed = [0] * len(filled)
        for number, row in enumerate(rows):
            for piece in row.pieces:
                first, end = self._under(piece)
                if end - first == 1:
                    filled[first].add(number)
                elif len(row.pieces) > 1 and not piece.text[-1:].isdigit():
                    for at in range(first, end - 1):
                        crossed[at] += 1
        for at in reversed(range(len(filled) - 1)):
            both = len(filled[at] & filled[at + 1])
            if not both or crossed[at] > 2 * both:
                filled[at] |= filled.pop(at + 1)
                del self._lefts[at + 1], self._rights[at]


def is_value(text: str) -> bool:
    """Tell whether the text is a number that would not head a column, as a year might."""
    return bool(NUMBER.fullmatch(text)) and not _YEAR.fullmatch(text)


def merge_wrapped(rows: list[Row], grid: Grid) -> list[list[str]]:
    """Return the cells' text, with the lines of a wrapped cell joined.

    A line continues a cell if it lies just below it and was drawn straight after it.
    """
    drawn = sorted(
        (cell[0].order, number, at) for number, cells in enumerate(grid) for at, cell in enumerate(cells) if cell
    )
    label_edge = max((cells[0][-1].right for cells in grid if cells[0] and any(cells[1:])), default=0)
    continued: set[tuple[int, int]] = set()
    tied: set[int] = set()
    for (_, above, column), (_, below, at) in pairwise(drawn):
        close = 0 < rows[below].y - rows[above].y < 1.5 * rows[below].size
        if at == column and close and _wraps(grid, above, below, at, label_edge):
            continued.add((below, at))
            tied.update(range(above + 1, below + 1))
    merged: list[list[str]] = []
    starts = [number for number in range(len(rows)) if number not in tied]
    for start, end in pairwise([*starts, len(rows)]):
        texts = [[" ".join([piece.text for piece in cell]) for cell in cells] for cells in grid[start:end]]
        if end - start > 1 and len(starts) > 1:
            columns = list(zip(*texts, strict=True))
            cells_in = (
                sum(bool(text) and (number, at) not in continued for number, text in enumerate(column, start))
                for at, column in enumerate(columns)
            )
            if max(cells_in) == 1:
                texts = [[join_wrapped([text for text in column if text]) for column in columns]]
        merged += texts
    return merged


def _wraps(grid: Grid, above: int, below: int, column: int, label_edge: float) -> bool:
    upper, lower = grid[above][column][-1], grid[below][column][0]
    if column == 0 and not any(grid[above][1:]) and not lower.text[:1].islower() and lower.text[:1] != "(":
        # A subheading is followed by an indented label, or leaves room that a wrapped label would have used.
        first_word = (lower.right - lower.left) * len(lower.text.partition(" ")[0]) / max(len(lower.text), 1)
        return abs(lower.left - upper.left) < 1 and upper.right + first_word > label_edge and upper.text[-1:] != ":"
    return not (NUMBER.fullmatch(upper.text) and NUMBER.fullmatch(lower.text))
