"""Read PowerPoint 97-2003 presentations, as Microsoft's [MS-PPT] specifies them."""

import struct
import zlib
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

from open_deep_research.core.errors import DocumentError
from open_deep_research.core.evidence import Document
from open_deep_research.documents.embedded import EmbeddedObjects
from open_deep_research.documents.html.tables import Cell
from open_deep_research.documents.office import markup
from open_deep_research.documents.office.markup import Block, join_blocks
from open_deep_research.documents.office.ppt_text import Text
from open_deep_research.documents.ole import open_ole, stream_of
from open_deep_research.documents.outline import Outline
from open_deep_research.documents.payload import Payload

# The kinds of record.
_DOCUMENT, _DIRECTORY, _FONT, _STRING, _TAG_DATA, _COMMENT = 1000, 6002, 4023, 4026, 5003, 12000
_SLIDE, _SLIDE_FACTS, _SLIDE_ENTRY, _SHOW_SETTINGS, _SLIDE_LIST, _SLIDE_NUMBER = 1006, 1007, 1011, 1017, 4080, 4056
_TEXT_REFERENCE, _TEXT_HEADER, _WIDE_TEXT, _TEXT_STYLES, _NARROW_TEXT = 3998, 3999, 4000, 4001, 4008
_OBJECT_REFERENCE, _OBJECT, _OBJECT_FACTS = 3009, 4044, 4035
_GROUP, _SHAPE, _CHILD_ANCHOR, _MORE_OPTIONS = 0xF003, 0xF004, 0xF00F, 0xF122
_TABLE_OPTION = 0x39F
_NOTES_LIST = 2
_ENCRYPTED = b"\xdf\xc4\xd1\xf3"


class _Record(NamedTuple):
    kind: int
    instance: int
    is_container: bool
    body: memoryview

    def number(self, at: int = 0, size: int = 4) -> int:
        return int.from_bytes(self.body[at : at + size], "little")

    def string(self) -> str:
        return bytes(self.body).decode("utf-16-le", "replace").partition("\0")[0]

    def children(self) -> Iterator["_Record"]:
        return _records(self.body if self.is_container or self.kind == _TAG_DATA else self.body[:0])

    def find(self, *kinds: int) -> Iterator["_Record"]:
        """Yield the outermost records of these kinds, at any depth."""
        for child in self.children():
            if child.kind in kinds:
                yield child
            else:
                yield from child.find(*kinds)


def _records(data: memoryview) -> Iterator[_Record]:
    at = 0
    while at + 8 <= len(data):
        head, kind, size = struct.unpack_from("<HHI", data, at)
        yield _Record(kind, head >> 4, head & 15 == 15, data[at + 8 : at + 8 + size])
        at += 8 + size


def _texts(records: Iterable[_Record]) -> list[Text]:
    texts: list[Text] = []
    for record in records:
        if record.kind == _TEXT_HEADER:
            texts.append(Text(record.number()))
        elif record.kind in (_WIDE_TEXT, _NARROW_TEXT):
            if not texts or texts[-1].characters:
                texts.append(Text())
            wide = record.kind == _WIDE_TEXT
            texts[-1].characters = bytes(record.body) if wide else str(record.body, "latin-1").encode("utf-16-le")
        elif record.kind == _TEXT_STYLES and texts:
            texts[-1].styles = bytes(record.body)
        elif record.kind == _SLIDE_NUMBER and texts and texts[-1].characters == b"*\0":
            texts[-1].characters = b""
    return texts


class _Page(NamedTuple):
    record: _Record | None
    placeholders: list[Text]
    """Titles and bodies may be kept in the document's outline, and not on their slide."""


class _Presentation:
    def __init__(self, payload: Payload, notes: list[str]) -> None:
        file = open_ole(payload.data)
        user, stream = stream_of(file, "Current User"), memoryview(stream_of(file, "PowerPoint Document"))
        if user[12:16] == _ENCRYPTED:
            raise DocumentError("it is encrypted with a password")
        self._embedded = EmbeddedObjects(payload, notes)
        self._saved, document = _latest_records(stream, int.from_bytes(user[16:20], "little"))
        self._document = document or _Record(_DOCUMENT, 0, True, stream)
        self._fonts = {font.instance: font.string() for font in self._document.find(_FONT)}
        self._objects = {
            facts.number(8): (item, facts)
            for item in self._document.find(_OBJECT)
            for facts in item.find(_OBJECT_FACTS)
        }
        self._notes = self._pages(_NOTES_LIST)
        self.slides = list(self._pages(0).values())
        if document is None:
            notes.append("Its list of slides is damaged, so slides may be out of order, and deleted ones may show.")
            self.slides += [_Page(slide, []) for slide in self._document.find(_SLIDE)]
            self.slides = self.slides or [
                _Page(None, _texts(self._document.find(*range(_TEXT_HEADER, _NARROW_TEXT + 1))))
            ]

    def _pages(self, which: int) -> dict[int, _Page]:
        entries: list[list[_Record]] = []
        for listing in self._document.find(_SLIDE_LIST):
            for record in listing.children() if listing.instance == which else ():
                if record.kind == _SLIDE_ENTRY or not entries:
                    entries.append([])
                entries[-1].append(record)
        pages: dict[int, _Page] = {}
        for index, records in enumerate(entries):
            slide = self._saved.pop(records[0].number(), None)
            key = records[0].number(12)
            pages[-1 - index if key in pages else key] = _Page(slide, _texts(records))
        return pages

    def write(self, page: _Page) -> tuple[str, str]:
        """Return a slide's title, and all of its text."""
        title, blocks = "", []
        for item in self._content(page):
            if isinstance(item, Block):
                blocks.append(item)
            elif item.is_title and not title:
                title = " ".join(join_blocks(item.blocks(self._fonts, emphasise=False)).split())
            else:
                blocks += item.blocks(self._fonts)
        return title, join_blocks([Block(title and f"# {title}"), *blocks, *map(Block, self._remarks(page))])

    def _remarks(self, page: _Page) -> Iterator[str]:
        if page.record is None:
            return
        for facts in page.record.find(_SLIDE_FACTS):
            if (notes := self._notes.pop(facts.number(16), None)) and (text := self.write(notes)[1]):
                yield f"Notes: {text}"
        for comment in page.record.find(_COMMENT):
            fields = {field.instance: field.string() for field in comment.find(_STRING)}
            yield markup.comment(fields.get(0, ""), " ".join(fields.get(1, "").split()))

    def _content(self, page: _Page) -> Iterator[Text | Block]:
        unplaced = dict(enumerate(page.placeholders))
        if page.record:
            yield from self._shapes(page.record, unplaced)
        yield from unplaced.values()

    def _shapes(self, parent: _Record, placeholders: dict[int, Text]) -> Iterator[Text | Block]:
        yield from _texts(parent.children())
        for record in parent.children():
            if record.kind == _GROUP and _is_table(record):
                yield Block(self._table(record))
            elif record.kind == _TEXT_REFERENCE and record.number() in placeholders:
                yield placeholders.pop(record.number())
            elif record.kind == _OBJECT_REFERENCE and record.number() in self._objects:
                item, facts = self._objects[record.number()]
                name = next((field.string() for field in item.find(_STRING) if field.instance == 2), "")
                yield Block(self._embedded.read(name, partial(self._object, facts.number(16))))
            elif record.is_container:
                yield from self._shapes(record, placeholders)

    def _object(self, key: int) -> bytes:
        if (record := self._saved.get(key)) is None:
            raise DocumentError("it is kept outside this file")
        self._embedded.payload.allowance.spend(record.number() if record.instance else len(record.body))
        try:
            return (
                zlib.decompressobj().decompress(record.body[4:], record.number() + 1)
                if record.instance
                else bytes(record.body)
            )
        except zlib.error as error:
            raise DocumentError("it is damaged") from error

    def _table(self, group: _Record) -> str:
        """Write a table, which is stored as a group of boxes and lines."""
        boxes = []
        for shape in list(group.find(_SHAPE))[1:]:
            for anchor in shape.find(_CHILD_ANCHOR):
                left, top, right, bottom = struct.unpack_from("<4i", anchor.body)
                if right > left and bottom > top:
                    boxes.append((top, left, bottom, right, shape))
        tops, lefts = sorted({box[0] for box in boxes}), sorted({box[1] for box in boxes})
        rows: dict[int, list[Cell]] = {top: [] for top in tops}
        for top, left, bottom, right, shape in sorted(boxes, key=lambda box: box[:2]):
            texts = (item for item in self._shapes(shape, {}) if isinstance(item, Text))
            rows[top].append(
                markup.cell(
                    [block for text in texts for block in text.blocks(self._fonts, emphasise=False)],
                    rows=bisect_left(tops, bottom - 1) - bisect_left(tops, top),
                    columns=bisect_left(lefts, right - 1) - bisect_left(lefts, left),
                )
            )
        return markup.table(list(rows.values()))


def _is_table(group: _Record) -> bool:
    frame = next(group.children(), group)
    return any(
        options.number(6 * index, 2) & 0x3FFF == _TABLE_OPTION and options.number(6 * index + 2) & 1
        for options in frame.find(_MORE_OPTIONS)
        for index in range(options.instance)
    )


def _latest_records(stream: memoryview, offset: int) -> tuple[dict[int, _Record], _Record | None]:
    """Return the records by id, and the document's. Each save appends to the file, which keeps what was deleted."""
    saved: dict[int, _Record] = {}
    edits: list[_Record] = []
    while offset and (edit := next(_records(stream[offset:]), None)):
        edits.append(edit)
        offset = edit.number(8) if edit.number(8) < offset else 0
    for start in dict.fromkeys(edit.number(12) for edit in edits):
        directory, at = next(_records(stream[start:]), None), 0
        while directory and directory.kind == _DIRECTORY and at < len(directory.body):
            first, count = directory.number(at) & 0xFFFFF, directory.number(at) >> 20
            for index in range(count):
                if record := next(_records(stream[directory.number(at + 4 + 4 * index) :]), None):
                    saved.setdefault(first + index, record)
            at += 4 + 4 * count
    document = saved.get(edits[0].number(16)) if edits else None
    return (saved, document) if document and document.kind == _DOCUMENT else ({}, None)


def read_ppt(payload: Payload) -> Document:
    outline, title, has_text = Outline(), "", False
    presentation = _Presentation(payload, outline.notes)
    for number, slide in enumerate(presentation.slides, 1):
        heading, text = presentation.write(slide)
        title, has_text = title or heading, has_text or bool(text)
        is_hidden = slide.record and any(show.number(10, 2) & 4 for show in slide.record.find(_SHOW_SETTINGS))
        outline.add(f"[slide {number}, hidden]" if is_hidden else f"[slide {number}]", f"slide {number}")
        outline.add(text)
    if not has_text:
        is_damaged = bool(outline.notes)
        cause = (
            "it is a damaged PowerPoint file"
            if is_damaged
            else "its slides have no text; pictures in them are not read"
        )
        raise DocumentError(cause)
    return outline.document(title)
