"""The syntax of Markdown's pipe tables, and which of a table's rows are its header."""

import re
from collections import Counter
from collections.abc import Sequence

RULE = re.compile(r"\|[:| ]*+-[-:| ]*+")
"""The line under a table's header."""
CELL_BORDER = re.compile(r"(?<!\\)\|")
_AMOUNT = re.compile(r"\W*+\d[\d\W]*+[a-zA-Z]{0,2}")
_YEAR = re.compile(r"\W*+(?:19|20)\d\d(?:[-–/]\d{2,4})?\W*+(?:\(\w\)\W*+)?")
ROWS_SEARCHED = 12
"""How far down a table its header is looked for."""
_MOST_FURTHER_HEADER_ROWS = 4


def cells_of(row: str) -> list[str]:
    """Split a line that starts with a bar."""
    cells = CELL_BORDER.split(row.strip())[1:]
    return [cell.strip().replace("\\|", "|") for cell in (cells[:-1] if cells[-1:] == [""] else cells)]


def further_header_rows(header: str, rows: Sequence[str]) -> int:
    """Count the rows at the top of a table's body that belong to its header.

    Markdown has one header line, so years under "Year ended", or names under a title, land in the body. They stand
    above the first amounts, and either have no name of their own or name columns that could not yet be told apart.
    """
    names = cells_of(header)[1:]
    tiers = 0
    for count, row in enumerate(rows[:ROWS_SEARCHED]):
        stub, *cells = cells_of(row) or [""]
        if any(_AMOUNT.fullmatch(cell) and not _YEAR.fullmatch(cell) for cell in cells):
            return tiers
        if _opens_section(stub, cells, names):
            continue
        uses = Counter(names)
        named = [name for name, cell in zip(names, cells, strict=False) if any(map(str.isalnum, cell))]
        tells_apart = len(names) > 1 and any(not name or uses[name] > 1 for name in named)
        if named and count == tiers < _MOST_FURTHER_HEADER_ROWS and (not stub or tells_apart):
            names = [name + cell for name, cell in zip(names, cells, strict=False)]
            tiers += 1
    # In a table of words alone, nothing shows where the header ends.
    return 0


def _opens_section(stub: str, cells: Sequence[str], names: Sequence[str]) -> bool:
    """Tell whether a row is one title, centred or merged across the table. It holds only until the next such row."""
    given, title = list(filter(None, names)), stub or next(iter(cells), "")
    if not 1 < len(set(given)) == len(given):
        return False
    # Under a name in words, a lone cell is more likely the rest of that name.
    is_alone = set(cells) == {stub} if stub else not any(cells[1:]) and not names[0][-1:].isalpha()
    return is_alone and title.lstrip("*_")[:1].isupper() and not any(map(str.isdigit, title))
