"""Detect whether text is a delimited table, and which delimiter it uses."""

import csv
import re
from collections import Counter
from typing import NamedTuple

from open_deep_research.documents.payload import Payload

_SAMPLE_CHARACTERS = 65_536
_SAMPLE_LINES = 200
_SUFFIXES = {".csv", ".tsv", ".tab", ".psv"}
_MEDIA_TYPES = {"text/csv", "application/csv", "text/tab-separated-values"}
# Names that say nothing, or that exports are often given.
_VAGUE_SUFFIXES = {"", ".txt", ".dat", ".data", ".bin", ".xls", ".xlsx", ".php", ".aspx", ".download"}
_DECLARATION = re.compile(r'"?sep=(.)"?[,;\t]*\n', re.IGNORECASE)
_MARKUP = re.compile(r'\s*(?:<[!?a-zA-Z][^,;\t]*>|\{\s*["}]|\[\s*[\[{"\d])')
_COLUMN_NAME = re.compile(r"[^\W\d][\w./%#'-]*(?: [\w./%#'&-]+){0,3}(?: \([^()]{1,12}\))?")
_LOG_LEVELS = {"TRACE", "DEBUG", "INFO", "WARN", "WARNING", "ERROR", "FATAL"}
_NUMBER = re.compile(r"[-+]?\d[\d.,]*")


class Dialect(NamedTuple):
    delimiter: str
    start: int = 0
    """Where the table starts, after Excel's `sep=;` line."""


def is_delimited(payload: Payload) -> bool:
    labelled = payload.suffix in _SUFFIXES or payload.media_type in _MEDIA_TYPES
    if not (labelled or payload.suffix in _VAGUE_SUFFIXES) or not payload.is_text:
        return False
    text = payload.text[:_SAMPLE_CHARACTERS]
    if _MARKUP.match(text):
        return False
    dialect = dialect_of(text)
    rows = _sample(text, dialect.delimiter)
    return bool(dialect.start) or (_could_be_table(rows) if labelled else _must_be_table(rows))


def dialect_of(text: str) -> Dialect:
    if declared := _DECLARATION.match(text):
        return Dialect(declared[1], declared.end())
    head = text[:_SAMPLE_CHARACTERS]
    # A tie goes to the earlier: commas turn up in values far more often than tabs do.
    candidates = [delimiter for delimiter in "\t;,|" if delimiter in head]
    scores = {delimiter: _regularity(_sample(head, delimiter)) for delimiter in candidates}
    best = max(candidates, key=scores.__getitem__, default=",")
    return Dialect(best if scores.get(best) else ",")


def _sample(head: str, delimiter: str) -> list[list[str]]:
    lines = head.split("\n", _SAMPLE_LINES)
    if len(lines) > _SAMPLE_LINES or (len(head) == _SAMPLE_CHARACTERS and len(lines) > 1):
        lines.pop()
    return [row for row in csv.reader(lines, delimiter=delimiter) if any(row)]


def _regularity(rows: list[list[str]]) -> float:
    """Return how far the rows agree on a width. A wrong delimiter also leaves quotes at the ends of fields."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    if not widths:
        return 0
    torn = sum(any(field.count('"') % 2 and field.endswith('"') for field in row) for row in rows)
    return (max(widths.values()) + widths.total() - torn / 2) / len(rows)


def _could_be_table(rows: list[list[str]]) -> bool:
    split = [row for row in rows if len(row) > 1]
    sentences = sum(
        all(field.startswith(" ") for field in row[1:]) and " ".join(row).count(" ") > 4 * len(row) for row in split
    )
    return 2 * len(split) >= len(rows) > 0 and 2 * sentences <= len(split)


def _must_be_table(rows: list[list[str]]) -> bool:
    """Tell whether unlabelled text has distinct column names, then rows of just that width."""
    if len(rows) < 3 or len(rows[0]) < 2 or any(len(row) != len(rows[0]) for row in rows):
        return False
    header, *body = rows
    if len(set(header)) < len(header) or not all(_COLUMN_NAME.fullmatch(name) for name in header):
        return False
    # In code and logs, the first line is one more statement or entry.
    if _LOG_LEVELS & set(header) or any(row[0].split()[:1] == header[0].split()[:1] for row in body):
        return False
    columns = list(zip(*body, strict=True))
    has_figures = any(all(_NUMBER.fullmatch(value) for value in column) for column in columns)
    return has_figures or (len(header) > 2 and not any(value.startswith(" ") for row in body for value in row))
