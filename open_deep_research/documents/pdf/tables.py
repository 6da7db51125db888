"""Finds tables by the gaps that line up from row to row, with or without ruling."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from operator import attrgetter

from open_deep_research.documents.pdf.lines import LIST_MARKER, Line, Piece, is_prose
from open_deep_research.documents.pdf.paragraphs import join_wrapped

_NUMBER = re.compile(r"[-–−+(<>$€£¥]*\d[\d.,]*[%)*]*")
_FORMULA = re.compile("[=\u21d0-\u21d4\u2200-\u2211\u2227-\u222b\u2282-\u2287\uf8e0-\uf8ff]")
_CAPTION = re.compile(r"(?:Table|TABLE|Figure|Fig\.) ?[A-Z]?[-.]?[\dIVX]+\b")


@dataclass(slots=True, eq=False)
class _Row:
    """Everything on one baseline."""

    lines: list[Line]
    pieces: list[Piece]
    y: float
    size: float


@dataclass(frozen=True)
class Table:
    markdown: str


def with_tables(region: list[Line]) -> list[Line | Table]:
    """The region with each table in place of its lines. Columns of prose drawn side by side are pulled apart."""
    replaced: dict[Line, list[Line | Table]] = {}
    for rows in _candidates(_rows(region)):
        used, found = _read(rows)
        replaced.update((line, found) for row in used for line in row.lines)
    items: list[Line | Table] = []
    for line in region:
        if line in replaced:
            items += replaced[line]
            replaced[line].clear()
        else:
            items.append(line)
    return items


def _rows(region: list[Line]) -> list[_Row]:
    rows: list[_Row] = []
    for line in sorted(region, key=attrgetter("y")):
        if rows and line.y - rows[-1].y < 0.3 * line.size:
            rows[-1].lines.append(line)
            rows[-1].pieces = [*rows[-1].pieces, *line.pieces]
        else:
            rows.append(_Row([line], line.pieces, line.y, line.size))
    for row in rows:
        if len(row.pieces) > 1:
            row.pieces = sorted(row.pieces, key=attrgetter("left"))
    return rows


def _candidates(rows: list[_Row]) -> Iterator[list[_Row]]:
    """Stretches of rows with gaps, together with the subheadings and wrapped cells among them."""
    stretch: list[_Row] = []
    gapped = stretch_end = 0
    for at, row in enumerate(rows):
        has_gaps = len(row.pieces) > 1 and not _CAPTION.match(row.pieces[0].text)
        if stretch:
            near = row.y - stretch[-1].y < 3.2 * row.size
            if not near or not (has_gaps or (len(stretch) - stretch_end < 12 and _fits(row, stretch[stretch_end - 1]))):
                if gapped > 1:
                    yield _with_last_cell(stretch, stretch_end)
                stretch, gapped = [], 0
        if has_gaps and not stretch:
            start = at
            while start and at - start < 4 and _wraps_above(rows[start - 1], rows[start : at + 1]):
                start -= 1
            stretch = rows[start:at]
        if has_gaps or stretch:
            stretch.append(row)
        if has_gaps:
            gapped, stretch_end = gapped + 1, len(stretch)
    if gapped > 1:
        yield _with_last_cell(stretch, stretch_end)


def _fits(row: _Row, gapped: _Row) -> bool:
    """Whether a lone piece of text leaves some gap of the row above it open."""
    piece = row.pieces[0]
    if _CAPTION.match(piece.text):
        return False
    reaches_across = piece.left < gapped.pieces[0].right and piece.right > gapped.pieces[-1].left
    width = gapped.pieces[-1].right - gapped.pieces[0].left
    return not reaches_across and (piece.right - piece.left < 0.7 * width or piece.left > gapped.pieces[0].right)


def _wraps_above(row: _Row, below: list[_Row]) -> bool:
    """Whether a lone piece above the first row with gaps is the top of one of its cells."""
    piece, cells = row.pieces[0], below[-1].pieces
    close = below[0].y - row.y < 1.35 * row.size
    return close and len(row.pieces) == 1 and piece.order > cells[0].order and piece.left > cells[0].right


def _with_last_cell(stretch: list[_Row], end: int) -> list[_Row]:
    """Drops what follows the last row with gaps, but for the wrapped ends of its cells."""
    cells = stretch[end - 1].pieces
    while end < len(stretch) and stretch[end].y - stretch[end - 1].y < 1.35 * stretch[end].size:
        piece = stretch[end].pieces[0]
        if piece.left < cells[0].right and piece.order > cells[-1].order:
            break
        end += 1
    return stretch[:end]


def _read(rows: list[_Row]) -> tuple[list[_Row], list[Line | Table]]:
    """The rows that form a table or columns, if any do, and what stands for them."""
    pieces = [piece for row in rows for piece in row.pieces]
    if sum(bool(_FORMULA.search(piece.text)) for piece in pieces) > 0.2 * len(pieces):
        return [], []
    columns = _Columns(rows)
    # A loosely justified line just above or below has gaps too.
    start, end = 0, len(rows)
    while start < end and columns.cuts_through(rows[start]):
        start += 1
    while start < end and columns.cuts_through(rows[end - 1]):
        end -= 1
    if end - start < len(rows):
        rows = rows[start:end]
        columns = _Columns(rows)
    if len(columns) < 2:
        return [], []
    grid = [columns.cells(row) for row in rows]
    stacks = [[piece for cells in grid for piece in cells[at]] for at in range(len(columns))]
    flowing = [_flows(stack) for stack in stacks]
    if all(map(is_prose, stacks)) and any(flowing):
        sides = [
            Line(cells[at], cells[at][0].left, cells[at][-1].right, row.y, row.size)
            for at in range(len(columns))
            for row, cells in zip(rows, grid, strict=True)
            if cells[at]
        ]
        return rows, list(sides)
    if _is_table(rows, grid, stacks, flowing):
        return rows, [Table(_markdown(_merge_wrapped(rows, grid)))]
    return [], []


def _flows(stack: list[Piece]) -> bool:
    """Whether sentences run on from line to line."""
    return is_prose(stack) and sum(not piece.text[:1].isupper() for piece in stack) > 0.5 * len(stack)


def _is_table(rows: list[_Row], grid: list[list[list[Piece]]], stacks: list[list[Piece]], flowing: list[bool]) -> bool:
    em = sorted(row.size for row in rows)[len(rows) // 2]
    filled = [sum(map(bool, cells)) for cells in grid]
    gapped = sum(count > 1 for count in filled)
    figures = sum(bool(_NUMBER.fullmatch(piece.text)) for stack in stacks[1:] for piece in stack)
    if gapped < 2 or (gapped == 2 and sorted(filled)[-2] < 3 and not figures):
        return False
    if len(stacks) == 2:
        if all(LIST_MARKER.fullmatch(piece.text) for piece in stacks[0]):
            return False
        # Numbered lines or footnotes.
        if any(flowing) and all(piece.text.isdigit() for piece in stacks[flowing[0]]):
            return False
    if not figures:
        gaps = [after.left - piece.right for row in rows for piece, after in pairwise(row.pieces)]
        if max(gaps) < 1.5 * em and sum(_aligned(stack, 0.02 * em) for stack in stacks) < sum(map(len, stacks)):
            return False
    inner = stacks[1:] if len(stacks) == 2 or figures else stacks[1:-1]
    aligned, total = sum(_aligned(stack, 0.15 * em) for stack in inner), sum(map(len, inner))
    return aligned >= 0.6 * total or (figures > 0.5 * total and gapped > 2)


def _aligned(stack: list[Piece], slack: float) -> int:
    """How many pieces share their left edge, right edge or centre with another."""
    best = 0
    for share in (0, 1, 0.5):
        edges = sorted([piece.left + share * (piece.right - piece.left) for piece in stack])
        near = [False, *(after - edge <= slack for edge, after in pairwise(edges)), False]
        best = max(best, sum(map(any, pairwise(near))))
        if best == len(stack):
            break
    return best


class _Columns:
    """The spans of a table's columns, from left to right."""

    def __init__(self, rows: list[_Row]) -> None:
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

    def cells(self, row: _Row) -> list[list[Piece]]:
        cells: list[list[Piece]] = [[] for _ in self._lefts]
        for piece in row.pieces:
            first, end = self._under(piece)
            words = piece.text.split() if end - first > 1 else []
            if words and len(words) == end - first and all(map(_NUMBER.fullmatch, words)):
                # Figures set so tightly that no gap shows between them.
                for at, word in enumerate(words, first):
                    cells[at].append(Piece(word, self._lefts[at], self._rights[at], piece.order))
            else:
                cells[min(first, len(cells) - 1)].append(piece)
        return cells

    def cuts_through(self, row: _Row) -> bool:
        """Whether the row has only narrow gaps, and words that lie across the columns."""
        narrow = all(after.left - piece.right < 1.3 * row.size for piece, after in pairwise(row.pieces))
        return len(row.pieces) > 1 and narrow and any(end - first > 1 for first, end in map(self._under, row.pieces))

    def _under(self, piece: Piece) -> tuple[int, int]:
        return bisect_right(self._rights, piece.left), bisect_left(self._lefts, piece.right)

    def _fuse_false_columns(self, rows: list[_Row]) -> None:
        """Two columns are one if no row fills both, or if their gap is mostly written over."""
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


def _merge_wrapped(rows: list[_Row], grid: list[list[list[Piece]]]) -> list[list[str]]:
    """The cells' text, with the lines of a wrapped cell joined.

    A line continues a cell if it lies just below it and was drawn straight after it.
    """
    drawn = sorted(
        (cell[0].order, number, at) for number, cells in enumerate(grid) for at, cell in enumerate(cells) if cell
    )
    continued, tied = set(), set()
    for (_, above, column), (_, below, at) in pairwise(drawn):
        close = 0 < rows[below].y - rows[above].y < 1.5 * rows[below].size
        if at == column and close and not all(_NUMBER.fullmatch(grid[n][at][0].text) for n in (above, below)):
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


def _markdown(rows: list[list[str]]) -> str:
    lines = ["|" + "|".join([cell.replace("|", "\\|") or " " for cell in row]) + "|" for row in rows]
    lines.insert(1, "|" + "-|" * len(rows[0]))
    return "\n".join(lines)
