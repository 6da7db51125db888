"""Describe a sheet's formulas. One that is filled down a column is described once."""

import re

from open_deep_research.documents.sheets.model import Cell, Formula, Sheet, column_number, letters

_SHORTEST_RUN = 3
# Quoted text, quoted sheet names and table columns are matched so that they are passed over.
_REFERENCE = re.compile(
    r""""[^"]*"|'[^']*'|\[[^\[\]]*\]"""
    r"|(?<![\w.$])(?:\$?[A-Z]{1,3}\$?\d+|\$?[A-Z]{1,3}:\$?[A-Z]{1,3}|\$?\d+:\$?\d+)(?![\w(!.])"
)
_COORDINATE = re.compile(r"\$?(?:[A-Z]+|\d+)")


def describe(sheet: Sheet) -> dict[Cell, str]:
    """Return the text to show at each formula cell. A cell with no saved value always gets its own."""
    labels = {}
    formulas, cells = sheet.formulas, sorted(sheet.formulas, key=lambda cell: (cell[1], cell[0]))
    start = 0
    while start < len(cells):
        (top, column), first, end = cells[start], formulas[cells[start]], start + 1
        while end < len(cells) and (cell := cells[end]) == (top + end - start, column):
            same = formulas[cell] is first or _text_at(formulas[cell], cell) == _text_at(first, cell)
            if not same or not sheet.has_result(cell):
                break
            end += 1
        if end - start >= _SHORTEST_RUN:
            last = f"{letters(column)}{cells[end - 1][0]}"
            labels[cells[start]] = f"={_text_at(first, cells[start])}, filled down to {last}"
        else:
            labels.update({cell: f"={_text_at(formulas[cell], cell)}" for cell in cells[start:end]})
        start = end
    return labels


def _text_at(formula: Formula, cell: Cell) -> str:
    if cell == formula.origin:
        return formula.text
    down, right = cell[0] - formula.origin[0], cell[1] - formula.origin[1]

    def move(coordinate: re.Match[str]) -> str:
        text = coordinate[0]
        if text.isdigit():
            return str(int(text) + down)
        return letters(column_number(text) + right) if right and text[0] != "$" else text

    return _REFERENCE.sub(
        lambda part: part[0] if part[0][0] in "\"'[" else _COORDINATE.sub(move, part[0]), formula.text
    )
