"""Write tables as grids, in which every value is under its own header."""

import re
from collections.abc import Callable
from itertools import groupby
from typing import NamedTuple

from selectolax.lexbor import LexborNode

from open_deep_research.documents.html.draft import BLOCK, LINE, one_line, without_anchors

_WIDEST_SPAN = 1000
_ORDINARY_SPAN = 20
# Spans and padding may multiply a table's cells only so far. Beyond that it is written row by row, unaligned.
_SLOTS_PER_CELL = 40
_SPARE_SLOTS = 200
_LONGEST_REPEAT = 300
_NUMBER = re.compile(r"\s*(\d{1,9})")
_PREFIXES = {"$", "€", "£", "¥", "US$"}
_SUFFIXES = {"%", ")", ")%", "%)"}


class Cell(NamedTuple):
    text: str
    is_header: bool
    rows: int
    columns: int


Grid = list[list[Cell]]
_EMPTY = Cell("", False, 1, 1)


def rows_of(table: LexborNode) -> list[list[LexborNode]]:
    """Return the table's own rows, group by group, as a browser orders them."""
    groups = [child for child in table.iter() if child.tag in ("thead", "tbody", "tfoot")]
    groups.sort(key=lambda group: group.tag == "tfoot")
    return [[row for row in group.iter() if row.tag == "tr"] for group in groups]


def is_layout(table: LexborNode) -> bool:
    """Tell whether the table only arranges parts of the page."""
    if table.attributes.get("role") in ("presentation", "none"):
        return True
    rows = [row for group in rows_of(table) for row in group]
    if all(len(_cells_of(row)) < 2 for row in rows):
        return True
    if len(rows) == 1:
        return table.css_first("p, div, ul, pre, br, td table") is not None
    if not any(inner.mem_id != table.mem_id for inner in table.css("table, h1, h2, h3, pre, p + p + p")):
        return False
    cells = [cell for row in rows for cell in _cells_of(row)]
    if sum(cell.tag == "th" for cell in cells) > 1:
        return False
    # One rich cell among many plain ones does not turn data into a layout.
    rich = sum(cell.css_first("table, h1, h2, h3, pre, p + p + p") is not None for cell in cells)
    return rich > len(cells) / 12 or max(len(cell.text()) for cell in cells) > len(table.text()) / 2


def _cells_of(row: LexborNode) -> list[LexborNode]:
    return [cell for cell in row.iter() if cell.tag in ("td", "th")]


def write_table(table: LexborNode, write_cell: Callable[[LexborNode], str]) -> str:
    return write_grid([[_read_row(row, write_cell) for row in group] for group in rows_of(table)])


def write_grid(groups: list[Grid]) -> str:
    """Return the draft of a table from its groups of rows, in which a spanning cell stands once."""
    _clip_overhangs([row for group in groups for row in group if row])
    grid = _spread(groups)
    if grid is None:
        rows = [[cell.text for cell in row] for group in groups for row in group]
        return LINE.join(_line(row) for row in rows if any(row))
    grid = _without_spare_columns([row for row in grid if any(cell.text for cell in row)])
    titles = []
    while len(grid) > 1 and len(grid[0]) > 1 and _is_banner(grid[0]):
        titles.append(grid.pop(0)[0].text)
        if len(titles) == 3:
            break
    if not grid:
        return ""
    count = _count_header_rows(grid)
    header = _header_texts(grid[:count])
    body = [_body_texts(row) for row in grid[count:]]
    lines = [_line(header or [""] * len(grid[0])), "|" + "---|" * len(grid[0]), *map(_line, body)]
    return BLOCK.join([*titles, LINE.join(lines)])


def _read_row(row: LexborNode, write_cell: Callable[[LexborNode], str]) -> list[Cell]:
    in_head = row.parent is not None and row.parent.tag == "thead"
    cells = []
    for node in row.iter():
        tag = node.tag
        if tag == "td" or tag == "th":
            attributes = node.attributes
            rows = _span(attributes["rowspan"]) if "rowspan" in attributes else 1
            columns = min(_span(attributes["colspan"]), _WIDEST_SPAN) if "colspan" in attributes else 1
            text = one_line(write_cell(node)).replace("|", r"\|") if node.first_child else ""
            cells.append(Cell(text, in_head or tag == "th", rows, columns or 1))
    return cells


def _span(value: str | None) -> int:
    number = _NUMBER.match(value or "")
    return int(number[1]) if number else 1


def _clip_overhangs(rows: Grid) -> None:
    """Shorten spans past the table's edge. Authors write `colspan="999"` to mean "the rest of the row"."""
    if overhanging := [row for row in rows if row[-1].columns > _ORDINARY_SPAN]:
        width = max(_start_of_last(row) + (1 if row[-1].columns > _ORDINARY_SPAN else row[-1].columns) for row in rows)
        for row in overhanging:
            row[-1] = row[-1]._replace(columns=min(row[-1].columns, width - _start_of_last(row)))


def _start_of_last(row: list[Cell]) -> int:
    return sum(cell.columns for cell in row[:-1])


def _spread(groups: list[Grid]) -> Grid | None:
    """Put each cell in every slot that it spans. None if that would be out of all proportion."""
    allowance = _SPARE_SLOTS + _SLOTS_PER_CELL * sum(len(row) for group in groups for row in group)
    grid: Grid = []
    width = 0
    for group in groups:
        hanging: dict[int, tuple[Cell, int]] = {}
        for index, cells in enumerate(group):
            above = {column: cell for column, (cell, end) in hanging.items() if end > index}
            row: list[Cell] = []
            for cell in cells:
                while len(row) in above:
                    row.append(above[len(row)])
                if cell.rows != 1:
                    # A span of zero rows runs to the end of the group.
                    end = index + cell.rows if cell.rows else len(group)
                    hanging.update(dict.fromkeys(range(len(row), len(row) + cell.columns), (_repeated(cell), end)))
                row += [cell] * cell.columns
                if len(row) > allowance:
                    return None
            row += [above.get(column, _EMPTY) for column in range(len(row), max(above, default=-1) + 1)]
            grid.append(row)
            width = max(width, len(row))
            if width * len(grid) > allowance + _WIDEST_SPAN * min(len(grid), 4):
                return None
    return [row + [_EMPTY] * (width - len(row)) for row in grid]


def _repeated(cell: Cell) -> Cell:
    """Return the cell as it is repeated in later rows."""
    return cell if len(cell.text) <= _LONGEST_REPEAT else cell._replace(text=_shortened(cell.text))


def _shortened(text: str) -> str:
    if len(text) <= _LONGEST_REPEAT:
        return text
    return without_anchors(text)[: _LONGEST_REPEAT - 2].rsplit(" ", 1)[0] + " …"


def _without_spare_columns(grid: Grid) -> Grid:
    """Merge neighbouring columns that never hold two different values, such as spacers and currency signs."""
    columns: Grid = []
    for column in zip(*grid, strict=True):
        if not any(cell.text for cell in column):
            continue
        folded = _fold(columns[-1], column) if columns else None
        if folded is None:
            columns.append(list(column))
        else:
            columns[-1] = folded
    return [list(row) for row in zip(*columns, strict=True)]


def _fold(left: list[Cell], right: tuple[Cell, ...]) -> list[Cell] | None:
    folded, related = [], False
    for first, second in zip(left, right, strict=True):
        if first is second:
            related = related or bool(first.text)
            folded.append(first)
        elif not first.text or not second.text:
            # A header over just one of the two columns makes it a column in its own right.
            filled = first if first.text else second
            if filled.text and filled.is_header and filled.columns == 1:
                return None
            folded.append(filled)
        elif first.text in _PREFIXES or second.text in _SUFFIXES:
            related = True
            folded.append(second._replace(text=first.text + second.text))
        else:
            return None
    return folded if related and not _both_have_values(left, right) else None


def _both_have_values(left: list[Cell], right: tuple[Cell, ...]) -> bool:
    """Tell whether each column has plain values of its own, whose place would be lost by folding."""

    def has_own(these: list[Cell] | tuple[Cell, ...], those: list[Cell] | tuple[Cell, ...]) -> bool:
        pairs = zip(these, those, strict=True)
        return any(cell.text and cell.columns == 1 and not other.text for cell, other in pairs)

    return has_own(right, left) and has_own(left, right)


def _is_banner(row: list[Cell]) -> bool:
    return row[0] is row[-1]


def _count_header_rows(grid: Grid) -> int:
    count = 0
    for row in grid[: min(len(grid) - 1, 5)]:
        if not all(cell.is_header for cell in row if cell.text) or (count and _is_banner(row)):
            break
        count += 1
    # With no marked header the first row serves, unless it is plainly a label and its value.
    return count or int(not (grid[0][0].is_header and not grid[0][-1].is_header))


def _header_texts(rows: Grid) -> list[str]:
    """Join stacked headers. A long one that spans several slots is whole in the first."""
    texts, written = [], set()
    for column in zip(*rows, strict=True):
        distinct = [next(alike) for short, alike in groupby((cell.text for cell in column), _shortened) if short]
        texts.append(" / ".join(_shortened(text) if text in written else text for text in distinct))
        written.update(distinct)
    return texts


def _body_texts(row: list[Cell]) -> list[str]:
    if _is_banner(row):
        return [row[0].text] + [""] * (len(row) - 1)
    return [_shortened(cell.text) if index and cell is row[index - 1] else cell.text for index, cell in enumerate(row)]


def _line(texts: list[str]) -> str:
    return f"| {' | '.join(texts)} |"
