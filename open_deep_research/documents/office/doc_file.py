"""Parse the structures of a Word 97-2003 file, as Microsoft's [MS-DOC] specifies them."""

import struct
from bisect import bisect_right
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from open_deep_research.core.errors import DocumentError
from open_deep_research.documents.ole import open_ole, stream_of

Properties = dict[int, bytes]
"""The operand of each property modifier ("sprm"), by its code."""

# Places in the file information block's list of tables.
FOOTNOTE_MARKS, FOOTNOTES, COMMENT_MARKS, COMMENTS, HEADERS = 2, 3, 4, 5, 11
COMMENT_AUTHORS, ENDNOTE_MARKS, ENDNOTES, REVISION_AUTHORS = 36, 46, 47, 51
_STYLES, _CHARACTER_PAGES, _PARAGRAPH_PAGES, _FONTS, _PIECES, _LISTS, _LIST_USES = 1, 12, 13, 15, 33, 73, 74

STYLE = 0x4600
TABLE_ROW = 0xD608
_OVERFLOW = 0x6646
_OPERAND_BYTES = (1, 1, 2, 4, 2, 2, 0, 3)
_STORIES = ("body", "footnote", "header", "macro", "comment", "endnote", "text box", "header text box")
_WORD_97 = 0xC0
_PAGE = 512
_WINDOWS_1252 = {code: bytes([code]).decode("cp1252", "ignore") or chr(code) for code in range(0x80, 0xA0)}


class Span(NamedTuple):
    """Characters of one format. UTF-16's surrogates are kept apart, because positions count each of them."""

    start: int
    text: str
    properties: Properties
    offset: int
    width: int


class Style(NamedTuple):
    built_in: int
    based_on: int
    paragraph: Properties
    character: Properties


class ListLevel(NamedTuple):
    start: int
    number_format: int
    pattern: str


def number(data: bytes, at: int = 0, size: int = 2) -> int:
    return int.from_bytes(data[at : at + size], "little")


def string(data: bytes, at: int) -> tuple[str, int]:
    """Return a string that follows its length, and where it ends."""
    end = at + 2 + 2 * number(data, at)
    return data[at + 2 : end].decode("utf-16-le", "replace"), end


def strings(data: bytes, at: int = 0, extra: int = 0) -> Iterator[str]:
    while at < len(data):
        text, at = string(data, at)
        at += extra
        yield text


def _properties(data: bytes) -> Properties:
    found, at = {}, 0
    while at + 2 < len(data):
        code, at = number(data, at), at + 2
        size = _OPERAND_BYTES[code >> 13]
        if code == TABLE_ROW:
            size, at = max(number(data, at) - 1, 0), at + 2
        elif not size:
            size, at = data[at], at + 1
        found[code], at = data[at : at + size], at + size
    return found


class DocFile:
    def __init__(self, data: bytes) -> None:
        self.ole = open_ole(data)
        self._main = main = stream_of(self.ole, "WordDocument")
        if number(main, 10) & 0x100:
            raise DocumentError("it is encrypted with a password")
        if 0 < number(main, 2) < _WORD_97:
            raise DocumentError("it is from Word 95 or earlier, which is not supported: save it as .docx")
        self._tables = stream_of(self.ole, "1Table" if number(main, 10) & 0x200 else "0Table")
        self.data = stream_of(self.ole, "Data")
        self.stories: dict[str, range] = {}
        end = 0
        for index, name in enumerate(_STORIES):
            self.stories[name] = range(end, end := end + number(main, 0x4C + 4 * index, 4))
        self._character_ends, self._characters = self._formats(_CHARACTER_PAGES)
        self._paragraph_ends, self._paragraphs = self._formats(_PARAGRAPH_PAGES)
        self._spans = list(self._read_spans())

    def table(self, index: int) -> bytes:
        start, size = (number(self._main, 0x9A + 8 * index + at, 4) for at in (0, 4))
        return self._tables[start : start + size]

    def positions(self, index: int, item_bytes: int = 0) -> tuple[list[int], list[bytes]]:
        """Return a table of character positions, and the item between each two."""
        return _positions(self.table(index), item_bytes)

    def spans(self, start: int, end: int) -> Iterator[Span]:
        first = max(bisect_right(self._spans, start, key=lambda span: span.start) - 1, 0)
        for index in range(first, len(self._spans)):
            if (span := self._spans[index]).start >= end:
                return
            cut = max(start - span.start, 0)
            text = span.text[cut : end - span.start]
            yield span._replace(start=span.start + cut, text=text, offset=span.offset + cut * span.width)

    def paragraph_at(self, offset: int) -> Properties:
        """Return the properties of the paragraph whose mark is at an offset of the main stream."""
        index = bisect_right(self._paragraph_ends, offset)
        return self._paragraphs[index] if index < len(self._paragraphs) else {}

    def _read_spans(self) -> Iterator[Span]:
        """Follow the piece table: after a fast save, the text is not stored in reading order."""
        table, at = self.table(_PIECES), 0
        while table[at : at + 1] == b"\x01":
            at += 3 + number(table, at + 1)
        positions, pieces = _positions(table[at + 5 : at + 5 + number(table, at + 1, 4)], 8)
        if not pieces or positions != sorted(positions) or positions[-1] > len(self._main):
            raise DocumentError("it is a truncated or damaged Word file")
        for (position, last), piece in zip(pairwise(positions), pieces, strict=True):
            offset, width = number(piece, 2, 4), 2
            if offset & 0x40000000:
                offset, width = (offset & 0x3FFFFFFF) // 2, 1
            if offset + (last - position) * width > len(self._main):
                raise DocumentError("it is a truncated or damaged Word file")
            while position < last:
                index, count, properties = bisect_right(self._character_ends, offset), last - position, {}
                if index < len(self._characters):
                    properties = self._characters[index]
                    count = min(count, max((self._character_ends[index] - offset) // width, 1))
                units = struct.unpack_from(f"<{count}{'BH'[width - 1]}", self._main, offset)
                yield Span(position, "".join(map(chr, units)).translate(_WINDOWS_1252), properties, offset, width)
                position, offset = position + count, offset + count * width

    def _formats(self, index: int) -> tuple[list[int], list[Properties]]:
        """Return the offset at which each stretch of formatting ends, and its properties."""
        stretches: dict[int, Properties] = {}
        for page_number in dict.fromkeys(self.positions(index, 4)[1]):
            start = (number(page_number, 0, 4) & 0x3FFFFF) * _PAGE
            page = self._main[start : start + _PAGE]
            count = number(page, _PAGE - 1, 1)
            stretches.setdefault(number(page, 0, 4), {})
            for run in range(count):
                at = 2 * number(page, 4 * (count + 1) + run * (1 if index == _CHARACTER_PAGES else 13), 1)
                if not at:
                    properties = {}
                elif index == _CHARACTER_PAGES:
                    properties = _properties(page[at + 1 : at + 1 + page[at]])
                else:
                    properties = self._paragraph_properties(page, at)
                stretches[number(page, 4 * (run + 1), 4)] = properties
        ends = sorted(stretches)
        return ends, [stretches[end] for end in ends]

    def _paragraph_properties(self, page: bytes, at: int) -> Properties:
        data = page[at + 1 : at + 2 * page[at]] if page[at] else page[at + 2 : at + 2 + 2 * page[at + 1]]
        properties = {STYLE: data[:2]} | _properties(data[2:])
        if _OVERFLOW in properties:
            start = number(properties[_OVERFLOW], 0, 4)
            properties |= _properties(self.data[start + 2 : start + 2 + number(self.data, start)])
        return properties

    def fonts(self) -> Iterator[str]:
        table, at = self.table(_FONTS), 4
        while at < len(table):
            yield table[at + 40 : at + 1 + table[at]].decode("utf-16-le", "replace").partition("\0")[0]
            at += 1 + table[at]

    def styles(self) -> Iterator[tuple[int, Style]]:
        table = self.table(_STYLES)
        at = 2 + number(table)
        for index in range(number(table, 2)):
            entry = table[at + 2 : (at := at + 2 + number(table, at))]
            if not entry:
                continue
            place, groups = string(entry, number(table, 4))[1] + 2, []
            for _ in range(2):
                size = number(entry, place)
                groups.append(entry[place + 2 : place + 2 + size])
                place += 2 + size + size % 2
            paragraph, character = {1: (groups[0][2:], groups[1]), 2: (b"", groups[0])}.get(entry[2] & 15, (b"", b""))
            yield index, Style(number(entry) & 0xFFF, number(entry, 2) >> 4, *map(_properties, (paragraph, character)))

    def lists(self) -> Iterator[tuple[int, list[ListLevel]]]:
        """Yield each list definition's id and levels. The levels lie after the table's stated end."""
        table = self.table(_LISTS)
        count = min(number(table), len(table) // 28)
        at = number(self._main, 0x9A + 8 * _LISTS, 4) + 2 + 28 * count
        for start in range(2, 2 + 28 * count, 28):
            levels = []
            for _ in range(1 if number(table, start + 26, 1) & 1 else 9):
                level, at = _list_level(self._tables, at)
                levels.append(level)
            yield number(table, start, 4), levels

    def list_uses(self) -> Iterator[tuple[int, dict[int, int]]]:
        """Yield each list's definition, and the number at which it restarts any level."""
        table = self.table(_LIST_USES)
        count = min(number(table, 0, 4), len(table) // 16)
        at = 4 + 16 * count
        for start in range(4, 4 + 16 * count, 16):
            restarts, at = {}, at + 4
            for _ in range(min(number(table, start + 12, 1), 9)):
                first, flags, at = number(table, at, 4), number(table, at + 4, 1), at + 8
                if flags & 0x20:
                    level, at = _list_level(table, at)
                    first = level.start
                if flags & 0x10:
                    restarts[flags & 15] = first
            yield number(table, start, 4), restarts


def _list_level(data: bytes, at: int) -> tuple[ListLevel, int]:
    pattern, end = string(data, at + 28 + number(data, at + 24, 1) + number(data, at + 25, 1))
    pattern = pattern[:100].translate({level: f"%{level + 1}" for level in range(9)})
    return ListLevel(number(data, at, 4), number(data, at + 4, 1), pattern), end


def _positions(table: bytes, item_bytes: int) -> tuple[list[int], list[bytes]]:
    if len(table) < 4:
        return [], []
    count = (len(table) - 4) // (4 + item_bytes)
    starts = (4 * (count + 1) + index * item_bytes for index in range(count))
    return list(struct.unpack_from(f"<{count + 1}I", table)), [table[start : start + item_bytes] for start in starts]
