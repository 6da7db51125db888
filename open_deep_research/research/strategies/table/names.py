"""The names of a table's rows, from a list or from a file as people save it."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from open_deep_research.core.errors import DocumentError, SetupError
from open_deep_research.core.table import MOST_ROWS
from open_deep_research.core.text import clip, count
from open_deep_research.documents.charset import decode, looks_like_text
from open_deep_research.documents.sheets.reader import rows_of
from open_deep_research.retrieval.terms import stems

_MOST_BYTES, _LONGEST_NAME, _HEADER_WITHIN = 20_000_000, 300, 30
_HEADINGS = ("name", "names", "row", "rows", "item", "items", "entity", "subject", "title")
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u2060\xad\x1a"))
_NO_ROW = re.compile(r"[-=_:*|+ ]*|(?:grand |sub)?totals?:?|sum:?|# .*|```\w*|[(\[].*[)\]]", re.IGNORECASE)
_FIGURE = re.compile(r"[\W\d_]*")
Grid = list[list[str]]


class Names(NamedTuple):
    names: list[str]
    notes: list[str]
    """What was decided in reading them, for the user."""


def names_from(topic: str, rows: Iterable[object] | str | os.PathLike[str], extra: Sequence[str] = ()) -> Names:
    """Return the names in a list or a file, then `extra`, each once.

    Raises:
        SetupError: The file cannot be read, or holds no names or too many.
    """
    if isinstance(rows, str | os.PathLike):
        given, notes = _in_file(Path(rows).expanduser(), topic)
    else:
        given, notes = [_clean(str(each)) for each in rows if each is not None], []
    given, distinct = list(filter(None, [*given, *map(_clean, extra)])), dict[str, str]()
    for name in given:
        distinct.setdefault(name.casefold(), name)
    if not given:
        raise SetupError("No row has a name: give some, or give no rows at all to have them found by research")
    if len(distinct) > MOST_ROWS:
        raise SetupError(f"There are {len(distinct):,} rows, and the limit is {MOST_ROWS:,}: make the table in parts")
    if long := next((name for name in given if len(name) > _LONGEST_NAME), None):
        raise SetupError(f"A row's name has more than {_LONGEST_NAME} characters: {clip(long, 60)}")
    if repeats := len(given) - len(distinct):
        notes.append(f"Left out {count(repeats, 'repeated name')}.")
    return Names(list(distinct.values()), notes)


def _clean(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).translate(_INVISIBLE).split())


def _in_file(path: Path, topic: str) -> Names:
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise SetupError(f"{path} is larger than {_MOST_BYTES // 10**6} MB: save the names as a file of their own")
        data = path.read_bytes()
        sheets = {name: _grid(rows) for name, rows in rows_of(data, path.name).items()}
        if not data.startswith(b"PK") and looks_like_text(data) and _is_list(decode(data), sheets[path.name], topic):
            sheets = {path.name: _lines(decode(data))}
    except OSError as error:
        raise SetupError(f"Cannot read the rows in {path}: {error.strerror}") from None
    except DocumentError as error:
        raise SetupError(str(error)) from None
    filled = {name: grid for name, grid in sheets.items() if grid}
    if not filled:
        raise SetupError(f"{path} is empty")
    # A cover sheet or notes have no such heading, and fewer rows.
    sheet = max(filled, key=lambda name: (_heading(filled[name], topic) is not None, len(filled[name])))
    names, notes = _in_grid(filled[sheet], topic, path.name)
    return Names(names, [f"The rows are those of the sheet “{sheet}”.", *notes] if len(filled) > 1 else notes)


def _grid(rows: Iterable[Sequence[str]]) -> Grid:
    return [cells for row in rows if any(cells := list(map(_clean, row)))]


def _width(row: Sequence[str]) -> int:
    return sum(map(bool, row))


def _is_list(text: str, grid: Grid, topic: str) -> bool:
    """Return whether a text has one name on a line, so that a comma is part of a name."""
    if (heading := _heading(grid, topic)) and _width(grid[heading[0]]) == 1:
        return any(grid[heading[0]][0] == _clean(line).strip('"') for line in text.splitlines())
    return not heading and len(grid) > 1 and 2 * sum(_width(row) == 1 for row in grid) > len(grid) and "\t" not in text


def _lines(text: str) -> Grid:
    # A delimiter that no text holds, so that only the quotes are read.
    text = re.sub(r"\Asep=.\r?\n|[,;\t]+(?=\r?$)", "", text, flags=re.MULTILINE)
    return _grid(rows_of(f"sep=\u241f\n{text}".encode(errors="replace"), "rows")["rows"])


def _heading(grid: Grid, topic: str) -> tuple[int, int] | None:
    """Return the row and column of a heading that says "name", or a word of the topic such as "Bridge"."""
    about, found = stems(topic), []
    usual = Counter(map(_width, grid)).most_common(1)[0][0] if grid else 0
    for at, row in enumerate(grid[:_HEADER_WITHIN]):
        for column, cell in enumerate(row):
            words = re.findall(r"[^\W_]+", cell.casefold())
            kind = [word for word in words if word not in ("name", "names")]
            # A word of the topic may also be a row's own name, but then the topic spells it just so.
            is_kind = len(kind) == 1 and bool(stems(kind[0]) & about)
            is_kind = is_kind and (
                usual > 1 or kind != words or f"{kind[0]}s" in topic.casefold() or kind[0][-1] == "s"
            )
            if (len(words) == 1 and words[0] in _HEADINGS) or is_kind:
                found.append((_width(row) < min(usual, 2), at, words not in (["name"], ["names"]), not is_kind, column))
        # Below the first full row of a table there is only data.
        if usual > 1 and _width(row) >= usual and found and not min(found)[0]:
            break
        if usual > 1 and _width(row) >= usual and _width((grid[at + 1 :] or [row])[0]) >= usual and at:
            break
    if not found:
        return None
    best = min(found, key=lambda each: (each[0], each[2], each[1], *each[3:]))
    return (best[1], best[4]) if usual > 1 or best[1] == 0 or not best[2] else None


def _in_grid(grid: Grid, topic: str, file_name: str) -> Names:
    usual = Counter(map(_width, grid)).most_common(1)[0][0]
    if heading := _heading(grid, topic):
        (at, column), notes = heading, []
    elif usual == 1:
        at, column = -1, next(index for index, cell in enumerate(next(r for r in grid if _width(r) == 1)) if cell)
        notes = [f"{file_name} has no heading “name”, so its first line, “{clip(grid[0][column], 60)}”, is a row."]
    else:
        at = next(index for index, row in enumerate(grid) if _width(row) >= usual)
        with_words = (n for n in range(len(grid[at])) if not all(_FIGURE.fullmatch(row[n]) for row in grid[at + 1 :]))
        column = next(with_words, 0)
        notes = [f"{file_name} has no heading “name”, so the rows are those under “{clip(grid[at][column], 60)}”."]
    header = grid[at] if at >= 0 else []
    body = [row for row in grid[at + 1 :] if row != header and not _NO_ROW.fullmatch(next(filter(None, row)))]
    body = [row for row in body if row[column]]
    if _width(header) > 1 and 2 * sum(_width(row) == 1 for row in body) < len(body):
        # A lone sentence under a table is its footnote.
        while _width(body[-1]) == 1 and re.search(r"[:*]|\d{4}|\.$", body[-1][column]):
            notes.append(f"“{clip(body.pop()[column], 60)}” is taken for a footnote, not a row.")
    return Names(_told_apart(body, column), notes)


def _told_apart(rows: Grid, column: int) -> list[str]:
    """Return the names. Namesakes each get the first other text in which they differ: "Springfield (Ohio)"."""
    groups: dict[str, Grid] = {}
    for row in rows:
        groups.setdefault(row[column].casefold(), []).append(row)
    telling = {}
    for key, group in groups.items():
        values = ({row[n].casefold() for row in group} for n in range(len(group[0])))
        differing = (n for n, each in enumerate(values) if len(each) > 1 and not any(map(_FIGURE.fullmatch, each)))
        telling[key] = next(differing, None)
    return [
        row[column] if (other := telling[row[column].casefold()]) is None else f"{row[column]} ({row[other]})"
        for row in rows
    ]
