"""Looks an answer up in a table, by row and column. A reader that sees a table as running text takes any cell."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import NamedTuple

from open_deep_research.core.evidence import GRID_CORNER, Passage, without_links
from open_deep_research.core.pipe_tables import RULE, cells_of
from open_deep_research.keyless.conditions import covers_year, is_about, plain_years
from open_deep_research.keyless.scales import Scale, scale_of
from open_deep_research.retrieval.terms import plain_words, stems

_ROW = re.compile(r"^\|.*$", re.MULTILINE)
_REMARK = re.compile(r"\([^()]*\)|\[[^\[\]]*\]")
_UNIT = re.compile(r"\((?=.*[^\W\d])[^()]*\)")
_TIME = re.compile(r"\b\d\d?:\d\d\b|\b\d{4}\b")
_DURATION = stems("seconds minutes hours days weeks months years duration length")
_ASKS_TIME = re.compile(r"\b(?:when|what time|(?:what|which) (?:year|date|day))\b", re.I)
_ASKS_DURATION = re.compile(r"\bhow long\b", re.I)
_ASKS_AMOUNT = re.compile(r"\bhow (?:many|much)\b", re.I)
# They shape a question, and no table is expected to hold them.
_FRAME = stems("time long take number count amount value year table according go leave get use used have")
_CAPTION = 300
_SECTION = re.compile(r"^\|([^|\n]+)\|[ |]+$", re.MULTILINE)
_SECTION_REACH = 1000


class Cell(NamedTuple):
    """The cell that a question points at."""

    text: str
    row: Passage
    fit: float
    """The share of the question's words that the row, the column and the table's caption account for."""
    has_rival: bool = False
    """Whether another value fits as well, or the question names a second row."""
    scale: Scale = Scale()


@dataclass(frozen=True)
class _Row:
    passage: Passage
    columns: list[tuple[str, str]]
    """Each column's name, and the row's cell in it."""
    caption: str
    section: str
    """The last row above it that has only a label."""


def look_up(question: str, passages: Sequence[Passage]) -> Cell | None:
    """Return the cell whose row and column the question names best, or None if it names no row or no column."""
    question = plain_years(question)
    rows = [row for passage in passages for row in _rows(passage)]
    found = [each for row in rows for each in _cells(question, row)]
    if not found:
        return None
    rank, best = max(found, key=lambda each: each[0])
    values = {plain_words(cell.text) for other, cell in found if other == rank}
    # "Current debt to total debt" names two rows, so no one cell answers it.
    words, own = plain_words(question), plain_words(best.row.text)
    labels = (plain_words(cell.row.text.split("|")[1]) for _, cell in found)
    names_another = any(label.strip() and label in words and label not in own for label in labels)
    return best._replace(has_rival=len(values) > 1 or names_another)


def is_in_table(answer: str, passage: Passage) -> bool:
    """Tell whether only the passage's tables hold the answer."""
    return answer in passage.text and answer not in _ROW.sub("", passage.text)


def _rows(passage: Passage) -> Iterator[_Row]:
    source = passage.source
    for line in _ROW.finditer(passage.text):
        row = replace(passage, start=passage.start + line.start(), end=passage.start + line.end())
        header = source.header_at(row.start).splitlines()
        if not header or RULE.fullmatch(line[0]):
            continue
        top = max(source.text.rfind(header[0], 0, row.start), 0)
        caption = _ROW.sub("", source.text[max(top - _CAPTION, 0) : top])
        tiers, cells = [cells_of(tier) for tier in header], cells_of(without_links(line[0]))
        if header[0].startswith(GRID_CORNER):
            tiers, cells = [tier[1:] for tier in tiers[1:]], cells[1:]
        names = [" ".join(parts).strip() for parts in zip_longest(*tiers, fillvalue="")]
        sections = _SECTION.findall(source.text, max(top, row.start - _SECTION_REACH), row.start)
        section = sections[-1] if sections else ""
        yield _Row(row, list(zip(names, cells, strict=False)), f"{source.heading_at(row.start)} {caption}", section)


def _cells(question: str, row: _Row) -> Iterator[tuple[tuple[float, ...], Cell]]:
    """Yield each cell of the row that the question could mean, after a key by which the likeliest sorts last."""
    asked = stems(question)
    keys = {at: words for at, (_, cell) in enumerate(row.columns) if (words := _named_by(asked, cell))}
    if not keys:
        return
    in_row = set().union(*keys.values())
    key_names = stems(" ".join(row.columns[at][0] for at in keys))
    around = stems(row.caption) | _FRAME
    around |= {word for word in asked - in_row - around if is_about(row.passage.source, word)}
    roles = _roles(question, [row.columns[at] for at in keys], list(keys))
    for at, (name, cell) in enumerate(row.columns):
        if at in keys or not any(map(str.isalnum, cell)) or _UNIT.fullmatch(cell):
            continue
        in_column, is_right_kind = stems(plain_years(name)) & (asked - in_row), _is_right_kind(question, name, cell)
        if is_right_kind is False or not (in_column or is_right_kind) or _is_other_year(asked - in_row, name):
            continue
        fit = len(asked & (in_row | in_column | key_names | around)) / len(asked)
        rank = (fit, len(in_row | in_column), bool(is_right_kind), *roles)
        corner, label = row.columns[0]
        text, cells = cell.strip("*` "), [each for _, each in row.columns[1:]]
        scale = scale_of(text, cells, [name, label], [row.section, corner, row.caption], question)
        yield rank, Cell(text, row.passage, fit, scale=scale)


def _named_by(asked: set[str], cell: str) -> set[str]:
    """Return the words by which the question names this cell: all of the cell's, or a year within its period."""
    words = stems(_REMARK.sub("", cell)) or stems(cell)
    if words and words <= asked:
        return stems(cell) & asked
    return {year for year in _years(asked) if len(words) <= 2 and covers_year(cell, int(year))}


def _roles(question: str, named: Sequence[tuple[str, str]], places: Sequence[int]) -> tuple[int, ...]:
    """Tell a row from its mirror image, such as a journey from its return.

    "From Ansel" names the column as well. Failing that, things are taken to be named in the order of their columns.
    """
    words = plain_words(question)
    bound = sum(plain_words(f"{name} {cell}") in words for name, cell in named if name)
    offsets = [words.find(plain_words(cell)) for _, cell in named]
    return bound, offsets == sorted(offsets), -sum(places)


def _is_right_kind(question: str, name: str, cell: str) -> bool | None:
    """Tell whether the cell is the time or duration that is asked for. None means that its column must decide."""
    if _ASKS_TIME.search(question):
        return bool(_TIME.search(cell)) or None
    if _ASKS_DURATION.search(question):
        return bool(stems(f"{name} {cell}") & _DURATION) or None
    if _ASKS_AMOUNT.search(question) and not any(map(str.isdigit, cell)):
        return False
    return None


def _is_other_year(asked: set[str], name: str) -> bool:
    years = _years(asked)
    return bool(years and _years(stems(plain_years(name)))) and not any(covers_year(name, int(year)) for year in years)


def _years(words: set[str]) -> set[str]:
    return {word for word in words if re.fullmatch(r"[12][0-9]{3}", word)}
