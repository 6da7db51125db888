"""Find tables by the gaps that line up from row to row, with or without ruling."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from operator import attrgetter

from open_deep_research.documents.pdf.grid import NUMBER, Columns, Grid, Row, is_value, merge_wrapped
from open_deep_research.documents.pdf.lines import LIST_MARKER, Line, TextFragment, is_prose
from open_deep_research.documents.pdf.signs import with_signs_joined

_FORMULA = re.compile("[=\u21d0-\u21d4\u2200-\u2211\u2227-\u222b\u2282-\u2287\uf8e0-\uf8ff\x00-\x1f]")
_ENTRY = re.compile(r"\w{3,}|\d[.,]?\d|[^\W\x00-\xff]{2}")
_ENDS_IN_FIGURES = re.compile(r"\d \d[\d.,]*$")
# Left, right and centre, as shares of a piece's width.
_EDGES = (0, 1, 0.5)
_CAPTION = re.compile(r"(?:Table|TABLE|Figure|Fig\.) ?[A-Z]?[-.]?[\dIVX]+\b")


@dataclass(frozen=True)
class PdfTable:
    markdown: str


def with_tables(region: list[Line]) -> list[Line | PdfTable]:
    """Return the region with each table in place of its lines. Columns of prose drawn side by side are pulled apart."""
    tops: list[float] = []
    found: list[list[Line | PdfTable]] = []
    taken: set[Line] = set()
    for rows in _candidates(_rows(region)) if _has_gaps(region) else ():
        used, items = _read(rows)
        if used:
            tops.append(used[0].y)
            found.append(items)
            taken.update(line for row in used for line in row.lines)
    if not found:
        return list(region)
    bands: list[list[Line | PdfTable]] = [[], *found]
    for line in region:
        if line not in taken:
            bands[bisect_left(tops, line.y)].append(line)
    return [item for band in bands for item in band]


def may_need_rules(items: list[Line | PdfTable]) -> bool:
    """Tell whether gaps alone left a doubt: an empty cell, or lines in no table that look like rows or headings."""
    doubtful = []
    for at, item in enumerate(items):
        if isinstance(item, PdfTable):
            if "| |" in item.markdown and _holds_entries(item.markdown):
                return True
            if at and isinstance(above := items[at - 1], Line) and _is_heading(above.text):
                return True
            doubtful.append(at)
        elif len(item.pieces) > 1 or item.pieces[0].text[-1].isdigit():
            text = item.text
            is_row = len(item.pieces) > 1 or _ENDS_IN_FIGURES.search(text[-30:])
            # The dots of a table of contents.
            if is_row and ". . . . ." not in text and _holds_entries(text):
                doubtful.append(at)
    return any(after - at <= 3 for at, after in pairwise(doubtful))


def _holds_entries(text: str) -> bool:
    """Tell whether most rows have a word or a number, and not just the symbols of a formula or a diagram."""
    rows = text.split("\n")
    entries = sum(bool(_ENTRY.search(row)) and not _FORMULA.search(row) for row in rows)
    return entries >= 0.5 * len(rows)


def _has_gaps(region: list[Line]) -> bool:
    """Tell whether it may be a table. In plain prose every line is whole and lies below the one before."""
    return any(len(line.pieces) > 1 or line.y - last.y < 0.75 * line.size for last, line in pairwise(region))


def _rows(region: list[Line]) -> list[Row]:
    rows: list[Row] = []
    for line in sorted(region, key=attrgetter("y")):
        drop = (line.y - rows[-1].y) / line.size if rows else 1
        if drop < 0.3 or (drop < 0.75 and _stands_clear(line, rows[-1])):
            rows[-1].lines.append(line)
            rows[-1].pieces = [*rows[-1].pieces, *line.pieces]
        else:
            rows.append(Row([line], line.pieces, line.y, line.size))
    for row in rows:
        if len(row.pieces) > 1:
            row.pieces = sorted(row.pieces, key=attrgetter("left"))
    return rows


def _stands_clear(line: Line, row: Row) -> bool:
    """Tell whether a line could be a cell that is centred beside the two lines of another."""
    gap = 0.6 * line.size
    return all(
        own.left > other.right + gap or other.left > own.right + gap for own in line.pieces for other in row.pieces
    )


def _candidates(rows: list[Row]) -> Iterator[list[Row]]:
    """Find stretches of rows with gaps, together with the subheadings and wrapped cells among them."""
    stretch: list[Row] = []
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
            stretch = rows[start:at] or _shared_heading(rows[max(at - 2, 0) : at], row)
        if has_gaps or stretch:
            stretch.append(row)
        if has_gaps:
            gapped, stretch_end = gapped + 1, len(stretch)
    if gapped > 1:
        yield _with_last_cell(stretch, stretch_end)


def _fits(row: Row, gapped: Row) -> bool:
    """Tell whether a lone piece of text leaves some gap of the row above it open."""
    piece = row.pieces[0]
    if _CAPTION.match(piece.text):
        return False
    reaches_across = piece.left < gapped.pieces[0].right and piece.right > gapped.pieces[-1].left
    width = gapped.pieces[-1].right - gapped.pieces[0].left
    return not reaches_across and (piece.right - piece.left < 0.7 * width or piece.left > gapped.pieces[0].right)


def _wraps_above(row: Row, below: list[Row]) -> bool:
    """Tell whether a lone piece above the first row with gaps is the top of one of its cells."""
    piece, cells = row.pieces[0], below[-1].pieces
    close = below[0].y - row.y < 1.35 * row.size
    return close and len(row.pieces) == 1 and piece.order > cells[0].order and piece.left > cells[0].right


def _shared_heading(above: list[Row], first: Row) -> list[Row]:
    """Return a lone heading that is centred over a table's last columns, as a row that repeats it in each."""
    cells, em = first.pieces, first.size
    if not above or len(cells) < 3:
        return []
    row = above[-1]
    piece = row.pieces[0]
    ends_paragraph = len(above) > 1 and row.y - above[0].y < 1.4 * em
    if len(row.pieces) > 1 or first.y - row.y > 2 * em or ends_paragraph or not 0.8 * em < row.size < 1.15 * em:
        return []
    middle = (piece.left + piece.right) / 2
    is_title = piece.left < cells[0].right or abs(middle - (cells[0].left + cells[-1].right) / 2) < 0.5 * em
    if is_title or not _is_heading(piece.text) or any(is_value(cell.text) for cell in cells[1:]):
        return []
    end = cells[-1]
    for at, start in enumerate(cells[1:-1], 1):
        if abs(middle - (start.left + end.right) / 2) < em and piece.right < end.right + em:
            return [replace(row, pieces=[replace(piece, left=cell.left, right=cell.right) for cell in cells[at:]])]
    return []


def _is_heading(text: str) -> bool:
    is_phrase = len(text) < 60 and text[0].isupper() and text[-1] not in ".:"
    return is_phrase and not _CAPTION.match(text) and not _FORMULA.search(text)


def _with_last_cell(stretch: list[Row], end: int) -> list[Row]:
    """Drop what follows the last row with gaps, but for the wrapped ends of its cells."""
    cells = stretch[end - 1].pieces
    while end < len(stretch) and stretch[end].y - stretch[end - 1].y < 1.35 * stretch[end].size:
        piece = stretch[end].pieces[0]
        if piece.left < cells[0].right and piece.order > cells[-1].order:
            break
        end += 1
    return stretch[:end]


def _read(rows: list[Row]) -> tuple[list[Row], list[Line | PdfTable]]:
    """Return the rows that form a table or columns, if any do, and what stands for them."""
    if _is_formula(rows):
        return [], []
    columns = Columns(rows)
    # A loosely justified line just above or below has gaps too.
    start, end = 0, len(rows)
    while start < end and columns.cuts_through(rows[start]):
        start += 1
    while start < end and columns.cuts_through(rows[end - 1]):
        end -= 1
    if end - start < len(rows):
        rows = rows[start:end]
        columns = Columns(rows)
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
    if _is_table(rows, columns, grid, stacks, flowing):
        return rows, [PdfTable(pipe_table(merge_wrapped(rows, grid)))]
    return [], []


def _is_formula(rows: list[Row]) -> bool:
    texts = [piece.text for row in rows for piece in row.pieces]
    if sum(map(bool, map(_FORMULA.search, texts))) < 0.15 * len(texts):
        return False
    # A table may well hold formulas or symbols, but then its rows are alike and keep their distance.
    counts = sorted(len(row.pieces) for row in rows)
    even = len(rows) > 3 and counts[len(rows) // 4] == counts[-1]
    return not even or any(below.y - row.y < row.size for row, below in pairwise(rows))


def _flows(stack: list[TextFragment]) -> bool:
    """Tell whether sentences run on from line to line."""
    return is_prose(stack) and sum(not piece.text[:1].isupper() for piece in stack) > 0.5 * len(stack)


def _is_table(
    rows: list[Row], columns: Columns, grid: Grid, stacks: list[list[TextFragment]], flowing: list[bool]
) -> bool:
    em = sorted(row.size for row in rows)[len(rows) // 2]
    filled = [sum(map(bool, cells)) for cells in grid]
    gapped = sum(count > 1 for count in filled)
    values = [piece for stack in stacks[1:] for piece in stack]
    figures = sum(bool(NUMBER.fullmatch(piece.text)) for piece in values)
    if gapped < 2 or (gapped == 2 and sorted(filled)[-2] < 3 and (not figures or len(rows) > 2)):
        return False
    if len(stacks) == 2 and all(LIST_MARKER.fullmatch(piece.text) for piece in stacks[0]):
        return False
    # Numbered lines or footnotes.
    if len(stacks) == 2 and any(flowing) and all(piece.text.isdigit() for piece in stacks[flowing[0]]):
        return False
    # The labels of a chart's axes.
    if sum(filled) < 0.4 * len(rows) * len(stacks) and all(len(piece.text) < 7 for piece in [*stacks[0], *values]):
        return False
    # Entries of a reference manual, each with a tag at the right margin.
    tagged = len(stacks) == 2 and not figures and _aligned(values, 0.02 * em, (1,)) == len(values)
    if tagged and gapped < len(rows):
        return False
    if figures > 0.5 * len(values) and gapped > 2:
        return True
    if figures < 0.5 * len(values) and all(_is_justified(row) for row in rows if len(row.pieces) > 1):
        return False
    misfits = sum(columns.crossings(row) for row in rows if len(row.pieces) > 1)
    misfits += sum(len(cell) > 1 for cells in grid for cell in cells)
    if misfits > 0.15 * sum(count for count in filled if count > 1):
        return False
    gaps = sorted(after.left - piece.right for row in rows for piece, after in pairwise(row.pieces))
    if not gaps or (not figures and gaps[-1] < 1.5 * em):
        # The spaces of justified lines can be this wide, and can fall nearly under each other.
        return gapped > 2 and sum(_aligned(stack, 0.02 * em, _EDGES) for stack in stacks[1:]) == len(values)
    # Justified lines all end at one edge, so that edge alone says little.
    last_edges = _EDGES if figures or (len(stacks) > 2 and gapped > 2) else (0, 0.5)
    aligned = sum(_aligned(stack, 0.15 * em, _EDGES if stack is not stacks[-1] else last_edges) for stack in stacks[1:])
    return aligned >= 0.6 * len(values)


def _is_justified(row: Row) -> bool:
    """Tell whether the row is words with equal spaces between them."""
    gaps = [after.left - piece.right for piece, after in pairwise(row.pieces)]
    return len(gaps) > 1 and max(gaps) - min(gaps) < 0.03 * row.size and max(gaps) < 4 * row.size


def _aligned(stack: list[TextFragment], slack: float, shares: tuple[float, ...]) -> int:
    """Return how many pieces line up with another, at the best of these shares of their width."""
    best = 0
    for share in shares:
        edges = sorted([piece.left + share * (piece.right - piece.left) for piece in stack])
        near = [False, *(after - edge <= slack for edge, after in pairwise(edges)), False]
        best = max(best, sum(map(any, pairwise(near))))
        if best == len(stack):
            break
    return best


def pipe_table(rows: list[list[str]]) -> str:
    rows = with_signs_joined(rows)
    lines = ["|" + "|".join([cell.replace("|", "\\|") or " " for cell in row]) + "|" for row in rows]
    lines.insert(1, "|" + "-|" * len(rows[0]))
    return "\n".join(lines)
