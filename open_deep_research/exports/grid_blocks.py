"""A grid as the blocks of a document: the table, then a note on each cell that is doubtful or unknown."""

from collections import defaultdict

from open_deep_research.exports.document import Block, HeadingBlock, Items, Paragraph, TableBlock, TextRun
from open_deep_research.exports.grid import Cell, Grid


def grid_blocks(grid: Grid) -> list[Block]:
    header = [[TextRun(heading)] for heading in grid.headings]
    sides = ["right" if grid.holds_figures(index) else "left" for index in range(len(header))]
    return [TableBlock([header, *([_spans(cell) for cell in row] for row in grid.rows)], sides), *_notes(grid)]


def _spans(cell: Cell) -> list[TextRun]:
    spans = [TextRun("—" if cell.value is None else cell.words)]
    if cell.citations:
        spans += [TextRun(" "), *(TextRun(f"[{number}]", "cite") for number in cell.citations)]
    if cell.evidence and cell.is_doubtful:
        spans += [TextRun(" "), TextRun(f"[⚠ {cell.evidence.status}]", "mark")]
    return spans


def _notes(grid: Grid) -> list[Block]:
    doubtful: defaultdict[str, list[str]] = defaultdict(list)
    unknown: defaultdict[str, list[str]] = defaultdict(list)
    for cell in grid.cells:
        if cell.evidence and cell.evidence.status != "supported":
            (doubtful if cell.is_doubtful else unknown)[cell.verdict].append(cell.label)
    items: list[list[Block]] = [
        [Paragraph([TextRun("; ".join(labels), bold=True), TextRun(f" — {verdict}")])]
        for verdict, labels in (doubtful | unknown).items()
    ]
    return [HeadingBlock(1, [TextRun("Doubtful and unknown values")]), Items(None, items)] if items else []
