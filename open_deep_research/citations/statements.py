"""Splits Markdown with labels into the units that can be true or false: sentences, list items and table rows."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, pairwise, repeat
from typing import Literal

from open_deep_research.citations.segments import Flag, Labels, Marker, code_blocks, parse
from open_deep_research.core.pipe_tables import CELL_BORDER
from open_deep_research.retrieval.passages import SENTENCE_END

Kind = Literal["sentence", "row", "heading"]
_LONGEST_HEADER = 300
_MASK = "\0"
_MASKED = re.compile(f"{_MASK}+")
_LINE = re.compile(r".+")
# After a citation a full stop ends the sentence, even if the next one starts with a name in lower case.
_STOP = re.compile(r"[.!?](?=\s+[^\s\[])")
# Every repeat is possessive: a model may pad a line with any number of spaces or bars.
_ROW = r"[^|\n]*+\|.*+"
_OPENER = r"(?:>[ \t]*+)*+(?:[-*+] ++|\d{1,3}[.)] ++)?"
_BLOCK = re.compile(
    rf"^[ \t]*+(?:(?P<table>{_ROW}\n(?=[ \t|:]*+-[-: \t]*+\|)(?:{_ROW}\n?)++)"
    r"|#{1,6} ++(?P<heading>.++)"
    r"|\*\*(?P<title>[^*.\n]{1,60})\*\*:?[ \t]*+$"
    r"|!\[(?P<caption>[^\]\n]*+)\]\([^)\n]*+\)[ \t]*+$"
    rf"|{_OPENER}(?P<prose>.++(?:\n(?![ \t]*+(?:$|[-*+] |\d{{1,3}}[.)] |[#>!]|```|~~~|{_ROW})).++)*+))",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Statement:
    start: int
    end: int
    words: str
    """Without labels. A row's cells stand after their headers."""
    labels: tuple[str, ...]
    kind: Kind = "sentence"
    nearby: tuple[str, ...] = ()
    """For one without labels: those that close its run of sentences, which may be meant for it too."""


def statements(text: str, *, is_numbered: bool = False) -> Iterator[Statement]:
    """Yield the text's statements, passing over code blocks. If it `is_numbered`, its markers stand for labels."""
    cited = _CitedText(text, is_numbered)
    for block in _blocks(text):
        if block["table"]:
            yield from cited.rows(*block.span("table"))
        elif name := next((name for name in ("heading", "title", "caption") if block[name]), None):
            yield cited.statement(*block.span(name), kind="heading")
        elif block["prose"]:
            yield from cited.sentences(*block.span("prose"))


def _blocks(text: str) -> Iterator[re.Match[str]]:
    position = 0
    for start, end in code_blocks(text):
        yield from _BLOCK.finditer(text, position, start)
        position = end
    yield from _BLOCK.finditer(text, position)


class _CitedText:
    """A text with its citations and flags masked, each with the spaces before it, so that offsets stay the same."""

    def __init__(self, text: str, is_numbered: bool) -> None:
        self._text = text
        self._labels: list[tuple[int, str]] = []
        pieces = [""]
        for segment in parse(text.replace(_MASK, " ")):
            labels: tuple[str, ...]
            if is_numbered:
                labels = (str(segment.number),) if isinstance(segment, Marker) and segment.number else ()
            else:
                labels = segment.certain if isinstance(segment, Labels) else ()
            self._labels += [(segment.start, label) for label in labels]
            if labels or (is_numbered and isinstance(segment, Flag)):
                pieces[-1] = pieces[-1].rstrip(" \t").ljust(len(pieces[-1]), _MASK)
                pieces.append(_MASK * len(segment.text))
            else:
                pieces.append(segment.text)
        self._masked = "".join(pieces)

    def statement(self, start: int, end: int, kind: Kind = "sentence", words: str = "") -> Statement:
        span = self._text[start:end]
        start, end = start + len(span) - len(span.lstrip()), start + len(span.rstrip())
        first, last = (bisect_left(self._labels, (offset, "")) for offset in (start, end))
        labels = tuple(dict.fromkeys(label for _, label in self._labels[first:last]))
        return Statement(start, end, " ".join((words or self._words(start, end)).split()), labels, kind)

    def sentences(self, start: int, end: int) -> list[Statement]:
        # Citations count as the end of the sentence before them, on either side of its full stop.
        masked = self._masked[start:end]
        cuts = [stop.end() for stop in SENTENCE_END.finditer(masked.replace(_MASK, " "))]
        cuts = [run.end() if (run := _MASKED.match(masked, cut)) else cut for cut in cuts]
        cuts += [stop.end() for run in _MASKED.finditer(masked) if (stop := _STOP.match(masked, run.end()))]
        found = [
            self.statement(start + first, start + last) for first, last in pairwise(sorted({0, *cuts, len(masked)}))
        ]
        found = [each for each in found if any(character.isalnum() for character in each.words)]
        following: tuple[str, ...] = ()
        for index, each in reversed(list(enumerate(found))):
            following = each.labels or following
            if not each.labels:
                found[index] = replace(each, nearby=following)
        return found

    def rows(self, start: int, end: int) -> Iterator[Statement]:
        header, _rule, *rows = _LINE.finditer(self._text, start, end)
        yield self.statement(*header.span(), kind="heading")
        names = [name[:_LONGEST_HEADER] for name in self._cells(*header.span())]
        for row in rows:
            pairs = zip(chain(names, repeat("")), self._cells(*row.span()), strict=False)
            words = "; ".join(f"{name}: {cell}" if name else cell for name, cell in pairs if cell)
            yield self.statement(*row.span(), kind="row", words=words)

    def _cells(self, start: int, end: int) -> list[str]:
        return [" ".join(cell.split()) for cell in CELL_BORDER.split(self._words(start, end).strip().strip("|"))]

    def _words(self, start: int, end: int) -> str:
        return self._masked[start:end].replace(_MASK, "")
