"""Read a table by its rules, which show the spanning, empty and tightly set cells that gaps alone do not."""

from bisect import bisect_left
from collections import Counter, defaultdict
from itertools import groupby, pairwise

from open_deep_research.documents.pdf.glyphs import Run
from open_deep_research.documents.pdf.grid import NUMBER, is_value
from open_deep_research.documents.pdf.lattice import Lattice, RuledCell
from open_deep_research.documents.pdf.lines import Line, build_lines
from open_deep_research.documents.pdf.paragraphs import join_wrapped
from open_deep_research.documents.pdf.tables import PdfTable, pipe_table

_LONGEST_REPEAT = 300
_MAX_HEADER_ROWS = 4


def read_ruled(lattice: Lattice, runs: list[Run]) -> tuple[PdfTable, list[int]] | None:
    """Return the table and the indexes of its runs, unless the rules are a drawing or leave some cells unparted."""
    lattice = _with_unruled_rows(lattice, runs)
    members, overflows, held = [], 0, defaultdict(list)
    for at, run in enumerate(runs):
        _, left, right, y, size = run
        if cell := lattice.cell_at(min(left + 0.3 * size, (left + right) / 2), y - 0.3 * size):
            overflows += right > lattice.xs[cell.columns.stop] + size
            members.append(at)
            held[cell].append(run)
    lines = {cell: found for cell, own in held.items() if (found := build_lines(own))}
    # A row or column in which no filled cell starts is only a spacer, or a seam in the ruling.
    rows, columns = sorted({cell.rows.start for cell in lines}), sorted({cell.columns.start for cell in lines})
    if len(rows) < 2 or len(columns) < 2 or overflows > 0.5 * len(lines) or _hides_columns(lines):
        return None
    grid = [[lattice.cells[row][column] for column in columns] for row in rows]
    texts = defaultdict(str, {cell: join_wrapped([line.text for line in own]) for cell, own in lines.items()})
    if _is_drawing(lattice, grid, texts):
        return None
    titles = []
    while len(grid) > 2 and grid[0][0] == grid[0][-1]:
        titles.append(texts[grid.pop(0)[0]])
    depth = _header_depth(grid, texts)
    if _hides_rows(lattice, lines, {cell for row in grid[:depth] for cell in row}):
        return None
    return PdfTable("\n\n".join([*titles, _markdown(grid[:depth], grid[depth:], texts)])), members


def _with_unruled_rows(lattice: Lattice, runs: list[Run]) -> Lattice:
    """Add a row of headings just above the rules, or of totals just below them."""
    xs, top, bottom = lattice.xs, lattice.ys[0], lattice.ys[-1]
    beside = [run for run in runs if xs[0] < run[2] and run[1] < xs[-1]]
    below = build_lines([run for run in beside if 0 < run[3] - 0.3 * run[4] - bottom < 1.3 * run[4]])
    above = build_lines([run for run in beside if 0 < top - run[3] + 0.3 * run[4] < 1.6 * run[4]])
    for lines in (below, above):
        pieces = [piece for line in lines for piece in line.pieces]
        spans = {(bisect_left(xs, piece.left + 1), bisect_left(xs, piece.right - 1)) for piece in pieces}
        if len(spans) >= max(2, len(xs) - 2) and all(0 < first == last < len(xs) for first, last in spans):
            edges = [line.y if lines is below else line.y - line.size for line in lines]
            lattice = lattice.with_row_to(max(edges) if lines is below else min(edges))
    return lattice


def _is_drawing(lattice: Lattice, grid: list[list[RuledCell]], texts: dict[RuledCell, str]) -> bool:
    """Tell whether the rules are the frames of a chart or a diagram, with a few labels among them."""
    filled = {cell for row in grid for cell in row if texts[cell]}
    if len(filled) < max(4, 0.3 * len({cell for row in lattice.cells for cell in row})):
        return True
    used = sum(lattice.ys[row + 1] - lattice.ys[row] for row in {row for cell in filled for row in cell.rows})
    counts = Counter(cell for row in grid for cell in row)
    plain = [texts[cell] for cell in filled if counts[cell] == 1]
    if used < 0.6 * (lattice.ys[-1] - lattice.ys[0]) or len(plain) < max(4, 0.5 * len(filled)):
        return True
    return not any(letter.isalnum() for text in plain for letter in text)


def _hides_columns(lines: dict[RuledCell, list[Line]]) -> bool:
    """Tell whether cells hold several values side by side. Loose justification or a currency sign does not count."""
    return any(
        after.left - piece.right
        > (0 if NUMBER.fullmatch(piece.text) and NUMBER.fullmatch(after.text) else 2.5 * line.size)
        and len(piece.text) > (not piece.text.isalnum())
        for own in lines.values()
        for line in own
        for piece, after in pairwise(line.pieces)
    )


def _hides_rows(lattice: Lattice, lines: dict[RuledCell, list[Line]], header: set[RuledCell]) -> bool:
    """Tell whether cells hold several values, one above the other, as where only groups of rows are ruled off."""
    baselines = Counter(y for own in lines.values() for y in {round(line.y) for line in own})
    filled = Counter(row for cell in lines for row in cell.rows)
    fresh_starts: Counter[int] = Counter()
    capitals: Counter[tuple[int, int]] = Counter()
    for cell, own in lines.items():
        if len(own) == 1:
            continue
        if cell in header and len(own) < 4 and len(cell.rows) == 1 and all(map(_is_close, own, own[1:])):
            continue
        if any(NUMBER.fullmatch(last.text) and NUMBER.fullmatch(line.text) for last, line in pairwise(own)):
            return True
        left, right = lattice.xs[cell.columns.start], lattice.xs[cell.columns.stop]
        room = right - left - 2 * max(min(line.left for line in own) - left, 0)
        starts = {round(line.y) for last, line in pairwise(own) if not _wraps(last, line, room)}
        level = sum(baselines[y] > 1 for y in starts)
        if level > 2 or (level and len(cell.rows) > 1 and baselines[round(own[0].y)] > 1):
            return True
        fresh_starts.update(starts)
        capitals.update((cell.rows.start, round(line.y)) for line in own[1:] if not line.text[0].islower())
    # Nearly every cell of a row seems to start afresh on one line.
    whole_row = any(count > max(1, 0.7 * filled[row]) for (row, _), count in capitals.items())
    return whole_row or max(fresh_starts.values(), default=0) > 1


def _is_close(last: Line, line: Line) -> bool:
    return line.y - last.y < 1.55 * line.size


def _wraps(last: Line, line: Line, room: float) -> bool:
    """Tell whether a line carries on a phrase that had no more room on the line before."""
    before, text = last.text, line.text
    if not _is_close(last, line):
        return False
    if before[-1] in "-,/" or before[-1] > "\u2e80":
        return True
    first_word = (line.right - line.left) * (text.find(" ") + 1 or len(text)) / len(text)
    is_phrase = " " in before or (text[0].islower() and before[0].isupper())
    return is_phrase and last.right - last.left + first_word + line.size > room


def _markdown(header: list[list[RuledCell]], body: list[list[RuledCell]], texts: dict[RuledCell, str]) -> str:
    """Write the table. A spanning cell is repeated in each slot, and stacked headings are joined."""
    written: set[RuledCell] = set()

    def write(cell: RuledCell) -> str:
        text = _shortened(texts[cell]) if cell in written else texts[cell]
        written.add(cell)
        return text

    rows = [
        [" / ".join(write(cell) for cell, _ in groupby(stack) if texts[cell]) for stack in zip(*header, strict=True)]
    ]
    for row in body:
        is_subheading = row[0] == row[-1]
        rows.append([write(row[0]), *[""] * (len(row) - 1)] if is_subheading else list(map(write, row)))
    return pipe_table(rows)


def _header_depth(grid: list[list[RuledCell]], texts: dict[RuledCell, str]) -> int:
    """Count the header rows. A heading over several columns has the headings of those columns under it."""
    depth = 1
    while depth < min(len(grid) - 1, _MAX_HEADER_ROWS):
        above, row = grid[depth - 1 : depth + 1]
        forks = any(
            a == b and c != d and texts[a] for (a, b), (c, d) in zip(pairwise(above), pairwise(row), strict=True)
        )
        if not forks:
            break
        # A row with a label of its own holds values, unless that label heads the column of labels.
        if row[0] != above[0] and texts[row[0]]:
            has_figures = any(is_value(texts[cell]) for cell in row)
            if has_figures or (texts[above[0]] and above[0] != above[1]):
                break
        depth += 1
    return depth


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_REPEAT else f"{text[:_LONGEST_REPEAT].rsplit(' ', 1)[0]} …"
