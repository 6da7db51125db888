"""The records of a question file, whatever its format. Column names are folded, so `Task ID` is `taskid`."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from open_deep_research.core.errors import SetupError
from open_deep_research.core.text import clip
from open_deep_research.documents.charset import decode, looks_like_text
from open_deep_research.documents.sheets.reader import rows_of

# In each, an earlier name beats a later one.
QUESTION = ("question", "questions", "questiontext", "prompt", "problem", "query", "input", "task")
ID = ("taskid", "id", "questionid", "qid", "queryid", "uid", "uuid")
ANSWER = (
    *("finalanswer", "trueanswer", "correctanswer", "goldanswer", "expectedanswer", "referenceanswer", "groundtruth"),
    *("answer", "gold", "expected", "expectedoutput", "target", "reference", "truth"),
)
ANSWERS = ("answers", "acceptedanswers", "goldanswers", "goldenanswers", "answeraliases")
LEVEL = ("level", "difficulty")
FILE = ("filename", "file", "files", "filenames", "attachment", "attachments", "filepath", "filepaths")
_KNOWN = frozenset(QUESTION + ID + ANSWER + ANSWERS + LEVEL + FILE)
_HEADER_WITHIN = 50
_JSON_START = re.compile(r'(?:\s|(?:#|//).*\n)*+(?:\{|\[\s*[\[{"\]])')
_BETWEEN_VALUES = re.compile(r"(?:[\s,\ufeff\x00\x1a\x1e]|(?:#|//).*)*+")

_FENCED = re.compile(r"```\w*\n(.*\n)```", re.DOTALL)
_TRAILING_COMMA = re.compile(r'("(?:[^"\\]|\\.)*+"?)|,(?=\s*+[\]}])')
_TOTAL = re.compile(r"(?:grand |sub)?totals?:?|sum:?", re.IGNORECASE)
_UNIT = re.compile(r"\(.*\)|\[.*\]")


class Record(NamedTuple):
    place: str
    """Such as `line 3`."""
    fields: dict[str, Any]


def folded(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()


def records_in(data: bytes, name: str) -> list[Record]:
    if data.startswith(b"PK\x03\x04") or not looks_like_text(data):
        return _table_records(rows_of(data, name), name)
    text = decode(data)
    if fenced := _FENCED.fullmatch(text.strip()):
        text = fenced[1]
    if _JSON_START.match(text):
        try:
            return list(json_records(text, name))
        except SetupError:
            return list(json_records(_TRAILING_COMMA.sub(r"\1", text), name))
    sheets = rows_of(text.encode(), name)
    rows = sheets.get(name, [])
    if (at := _header_in(rows)) is not None and _is_only_heading(rows[at], text):
        # With one column, a comma is part of the question, so name a delimiter that no text holds.
        sheets = rows_of(f"sep=\u241f\n{text}".encode(), name)
    return _table_records(sheets, name)


def _is_only_heading(header: list[str], text: str) -> bool:
    return not any(header[1:]) and bool(re.search(rf'^ *"?{re.escape(header[0])}"? *$', text, re.MULTILINE))


def json_records(text: str, name: str) -> Iterator[Record]:
    """Read objects one after another, in an array, or in an array under one key. Numbers keep their spelling."""
    decoder = json.JSONDecoder(
        parse_int=str, parse_float=str, parse_constant=lambda _: None, object_pairs_hook=_fields, strict=False
    )
    line, counted, end = 1, 0, 0
    while (start := _past_filler(text, end)) < len(text):
        line, counted = line + text.count("\n", counted, start), start
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise SetupError(f"{name}, line {error.lineno}: this is not valid JSON ({error.msg})") from None
        except (ValueError, RecursionError) as error:
            raise SetupError(f"{name}, line {line}: {error}") from None
        # An object with an answer is an entry that lacks its question, whatever sub-questions it lists.
        if isinstance(value, dict) and not any(isinstance(value.get(key), str) for key in (*QUESTION, "answer")):
            lists = [item for item in value.values() if isinstance(item, list) and item and _is_question(item[0])]
            value = lists[0] if len(lists) == 1 else value
        for number, item in enumerate(value if isinstance(value, list) else [value], 1):
            place = f"item {number}" if isinstance(value, list) else f"line {line}"
            if isinstance(item, str) and any(map(str.isalpha, item)):
                item = {"question": item}
            yield Record(place, item if isinstance(item, dict) else {})


def _is_question(value: Any) -> bool:
    return isinstance(value, dict) and any(key in value for key in QUESTION)


def _past_filler(text: str, position: int) -> int:
    filler = _BETWEEN_VALUES.match(text, position)
    return filler.end() if filler else position


def _fields(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for name, value in pairs:
        if fields.setdefault(key := folded(name), value) != value and key in _KNOWN:
            raise ValueError(f"{name!r} is given twice, with different values: keep one")
    return fields


def _table_records(sheets: dict[str, list[list[str]]], name: str) -> list[Record]:
    headers = {sheet: at for sheet, rows in sheets.items() if (at := _header_in(rows)) is not None}
    if not headers:
        first = next((row for rows in sheets.values() for row in rows if any(row)), None)
        found = f"its first row is {clip(', '.join(first), 100)!r}" if first else "it is empty"
        raise SetupError(f"{name} has no column called question, prompt, problem or query: {found}")
    if len(headers) > 1:
        raise SetupError(f"{name} has questions on several sheets ({', '.join(headers)}): save one as its own file")
    [(sheet, at)] = headers.items()
    rows = sheets[sheet]
    header = [folded(cell) for cell in rows[at]]
    width = max(column for column, title in enumerate(header, 1) if title)
    asked = header.index(next(title for title in QUESTION if title in header))
    records = []
    for number, row in enumerate(rows[at + 1 :], at + 2):
        if row == rows[at] or _is_decoration(row, asked):
            continue
        try:
            # In a workbook, a note in the margin moves no other cell.
            if sheet == name and (extra := next((cell for cell in row[width:] if cell.strip()), None)):
                raise ValueError(f"{clip(extra, 40)!r} is under no heading: quote values that hold the delimiter")
            records.append(Record(f"row {number}", _fields(list(zip(header, row, strict=True)))))
        except ValueError as error:
            raise SetupError(f"{name}, row {number}: {error}") from None
    return records


def _is_decoration(row: list[str], asked: int) -> bool:
    """Recognise an empty row, a rule, a total, or units under the headings. `asked` is the question's column."""
    cells = [cell.strip() for cell in row if cell.strip(" \t\n\xa0-=:")]
    if not cells or (_TOTAL.fullmatch(cells[0]) and row[asked].strip() in ("", cells[0])):
        return True
    return not row[asked].strip() and all(map(_UNIT.fullmatch, cells))


def _header_in(rows: list[list[str]]) -> int | None:
    """Return the row with the most known names, since a title above it may be "Questions" too."""
    names = ([folded(cell) for cell in row] for row in rows[:_HEADER_WITHIN])
    found = [
        (len(_KNOWN.intersection(row)), "question" in row, -at)
        for at, row in enumerate(names)
        if set(row) & {*QUESTION}
    ]
    return -max(found)[2] if found else None
