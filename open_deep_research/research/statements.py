"""Splits Markdown with labels into the units that can be true or false: sentences, list items and table rows."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from open_deep_research.retrieval.passages import SENTENCE_END

_LABELS = re.compile(r"(?:[ \t]*\[@\w+\])+")
# After a label a full stop ends the sentence, even if the next one starts with a name in lower case.
_CITED_STOP = re.compile(r"\[@\w+\][.!?](?=\s+[^\s\[])")
_FENCE = r"[ \t>]*(?P<fence>`{3,}|~{3,})[^`\n]*\n[\s\S]*?^[ \t>]*(?P=fence)[`~]*[ \t]*$"
_OPENER = r"[ \t]*(?:>[ \t]*)*(?:[-*+] +|\d{1,3}[.)] +)?"
_BLOCK = re.compile(
    rf"^(?:{_FENCE}"
    r"|[ \t]*(?P<table>(?:.*\|.*\n)(?=[ \t|:]*-[-: \t]*\|)(?:.*\|.*\n?)+)"
    r"|[ \t]*#{1,6} +(?P<heading>.+)"
    r"|[ \t]*\*\*(?P<title>[^*.\n]{1,60})\*\*:?[ \t]*$"
    r"|[ \t]*!\[(?P<caption>[^\]\n]*)\]\([^)\n]*\)[ \t]*$"
    rf"|{_OPENER}(?P<prose>.+(?:\n(?![ \t]*(?:$|[-*+] |\d{{1,3}}[.)] |[#>!]|```|~~~|.*\|)).+)*))",
    re.MULTILINE,
)
_CELL_BORDER = re.compile(r"(?<!\\)\|")


@dataclass(frozen=True)
class Statement:
    start: int
    end: int
    words: str
    """Without labels. A row's cells stand after their headers."""
    labels: tuple[str, ...]
    kind: Literal["sentence", "row", "heading"] = "sentence"
    nearby: tuple[str, ...] = ()
    """For one without labels: those that close its run of sentences, which may be meant for it too."""


def statements(text: str) -> Iterator[Statement]:
    """Code blocks are passed over."""
    for block in _BLOCK.finditer(text):
        if block["table"]:
            yield from _rows(text, *block.span("table"))
        elif name := next((name for name in ("heading", "title", "caption") if block[name]), None):
            yield _statement(text, *block.span(name), kind="heading")
        elif block["prose"]:
            yield from _sentences(text, *block.span("prose"))


def _statement(
    text: str, start: int, end: int, kind: Literal["sentence", "row", "heading"] = "sentence", words: str = ""
) -> Statement:
    span = text[start:end]
    start, end = start + len(span) - len(span.lstrip()), start + len(span.rstrip())
    labels = tuple(dict.fromkeys(re.findall(r"\[@(\w+)\]", span)))
    return Statement(start, end, " ".join(_LABELS.sub("", words or span).split()), labels, kind)


def _sentences(text: str, start: int, end: int) -> list[Statement]:
    # Labels count as the end of the sentence before them, on either side of its full stop.
    blanked = _LABELS.sub(lambda labels: " " * len(labels[0]), text[start:end])
    cuts = [start + stop.end() for stop in SENTENCE_END.finditer(blanked)]
    cuts = [labels.end() if (labels := _LABELS.match(text, cut, end)) else cut for cut in cuts]
    cuts += [stop.end() for stop in _CITED_STOP.finditer(text, start, end)]
    found = [_statement(text, first, last) for first, last in pairwise(sorted({start, *cuts, end}))]
    found = [each for each in found if any(character.isalnum() for character in each.words)]
    following: tuple[str, ...] = ()
    for index in reversed(range(len(found))):
        each = found[index]
        following = each.labels or following
        found[index] = Statement(each.start, each.end, each.words, each.labels, nearby=() if each.labels else following)
    return found


def _rows(text: str, start: int, end: int) -> Iterator[Statement]:
    header, _rule, *rows = re.compile(r".+").finditer(text, start, end)
    yield _statement(text, *header.span(), kind="heading")
    for row in rows:
        names, cells = _cells(header[0]), _cells(row[0])
        names += [""] * (len(cells) - len(names))
        pairs = (f"{name}: {cell}" if name else cell for name, cell in zip(names, cells, strict=False) if cell)
        yield _statement(text, *row.span(), kind="row", words="; ".join(pairs))


def _cells(row: str) -> list[str]:
    return [cell.strip() for cell in _CELL_BORDER.split(_LABELS.sub("", row).strip().strip("|"))]
