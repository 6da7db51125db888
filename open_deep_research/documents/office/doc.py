"""Read Word 97-2003 documents, by rewriting them as the parts of a docx."""

import re
import struct
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice, pairwise
from xml.sax.saxutils import escape, quoteattr

from open_deep_research.core.errors import DocumentError
from open_deep_research.core.evidence import Document
from open_deep_research.documents.office import doc_file
from open_deep_research.documents.office.doc_file import DocFile, Properties, number, string, strings
from open_deep_research.documents.office.word import read_word
from open_deep_research.documents.office.word_parts import NUMBER_FORMATS, word_package
from open_deep_research.documents.ole import file_in_storage
from open_deep_research.documents.payload import Payload

_SWITCHES = {0x0835: "b", 0x0836: "i", 0x0837: "strike", 0x2A53: "dstrike", 0x083C: "vanish"}
_PARAGRAPH_NUMBERS = {doc_file.STYLE: "pStyle", 0x460B: "numId", 0x260A: "ilvl", 0x2640: "outlineLvl"}
_CHARACTER_STYLE, _FONT, _SCRIPT, _SYMBOL, _DATA_OFFSET, _HAS_DATA = 0x4A30, 0x4A4F, 0x2A48, 0x6A09, 0x6A03, 0x0806
_IN_TABLE, _ENDS_ROW, _IS_HEADER_ROW = 0x2416, 0x2417, 0x3404
# The switch of each tracked change, and the properties that may name its author.
_CHANGES = {"ins": (0x0801, 0x4804, 0x4804), "del": (0x0800, 0x4863, 0x4804)}
_NOTES = {
    "footnote": (doc_file.FOOTNOTE_MARKS, doc_file.FOOTNOTES),
    "endnote": (doc_file.ENDNOTE_MARKS, doc_file.ENDNOTES),
}
_STYLE_NAMES = {level: f"heading {level}" for level in range(1, 10)} | {62: "title"}
_FIELD_MARKS = {"\x13": "begin", "\x14": "separate", "\x15": "end"}
_CONTROLS = {"\t": "<tab/>", "\x0b": "<br/>", "\x0e": "<br/>", "\x1e": "<noBreakHyphen/>"}
_TOKEN = re.compile(r"[\x00-\x1f]|[^\x00-\x1f]+")
_NOT_IN_XML = re.compile(r"[\x00-\x1f\ufffe\uffff]")
_SEPARATOR_STORIES = 6
_UNSET_CHOICE = 25
_EDGE_TOLERANCE = 40
"""In twentieths of a point."""


def read_doc(payload: Payload) -> Document:
    writer = _Writer(DocFile(payload.data))
    parts = {
        kind: _NOT_IN_XML.sub("", f'<document xmlns:w="urn:word">{content}</document>')
        # Halves of a letter past U+FFFF are joined again.
        .encode("utf-16", "surrogatepass")
        .decode("utf-16", "replace")
        .encode()
        for kind, content in writer.parts()
    }
    return read_word(replace(payload, data=word_package(parts | writer.objects)))


def _value(tag: str, value: object) -> str:
    return f"<{tag} w:val={quoteattr(str(value))}/>"


def _is_on(properties: Properties, code: int) -> bool:
    # 0x81 means "the opposite of the style", which is nearly always off.
    return bool(number(properties.get(code, b"")) & 1)


class _Writer:
    def __init__(self, file: DocFile) -> None:
        self.objects: dict[str, bytes] = {}
        self._file = file
        self._fonts = dict(enumerate(file.fonts()))
        self._authors = dict(enumerate(strings(file.table(doc_file.REVISION_AUTHORS), 6)))
        self._references = {
            position: f'<{kind}Reference w:id="{index}"/>'
            for kind, (marks, _) in _NOTES.items()
            for index, position in enumerate(file.positions(marks, 2)[0][:-1])
        }
        self._instructions: list[str | None] = []
        """For each open field, its instruction so far, or None once its result has begun."""

    def parts(self) -> Iterator[tuple[str, str]]:
        file = self._file
        boxes = self._blocks(file.stories["text box"])
        yield "document", f"<body>{self._blocks(file.stories['body'])}{boxes}</body>"
        for kind, (_, table) in _NOTES.items():
            notes = enumerate(self._entries(kind, table))
            yield f"{kind}s", "".join(f'<{kind} w:id="{index}">{text}</{kind}>' for index, text in notes)
        yield "comments", "".join(self._comments())
        # Each section has six: even header, odd header, even footer, odd footer, first header, first footer.
        margins = list(self._entries("header", doc_file.HEADERS))[_SEPARATOR_STORIES:]
        for kind, places in (("header", (0, 1, 4)), ("footer", (2, 3, 5))):
            texts = dict.fromkeys(text for index, text in enumerate(margins) if index % 6 in places)
            yield kind, "".join(texts) + (self._blocks(file.stories["header text box"]) if kind == "header" else "")
        yield "styles", "".join(self._styles())
        yield "numbering", "".join(self._numbering())

    def _entries(self, story: str, table: int) -> Iterator[str]:
        whole = self._file.stories[story]
        return (self._blocks(whole[start:end]) for start, end in pairwise(sorted(self._file.positions(table)[0])))

    def _comments(self) -> Iterator[str]:
        authors = dict(enumerate(strings(self._file.table(doc_file.COMMENT_AUTHORS))))
        marks = self._file.positions(doc_file.COMMENT_MARKS, 30)[1]
        for mark, text in zip(marks, self._entries("comment", doc_file.COMMENTS), strict=False):
            yield f"<comment w:author={quoteattr(authors.get(number(mark, 20), ''))}>{text}</comment>"

    def _styles(self) -> Iterator[str]:
        for index, style in self._file.styles():
            about = _value("name", _STYLE_NAMES.get(style.built_in, "")) + _value("basedOn", style.based_on)
            formats = _paragraph_format(style.paragraph) + self._run_format(style.character)
            yield f'<style w:styleId="{index}">{about}{formats}</style>'

    def _numbering(self) -> Iterator[str]:
        for key, levels in self._file.lists():
            yield f'<abstractNum w:abstractNumId="{key}">'
            for depth, (start, code, pattern) in enumerate(levels):
                form = _value("numFmt", NUMBER_FORMATS.get(code, "decimal"))
                yield f'<lvl w:ilvl="{depth}">{_value("start", start)}{form}{_value("lvlText", pattern)}</lvl>'
            yield "</abstractNum>"
        for index, (key, restarts) in enumerate(self._file.list_uses(), 1):
            yield f'<num w:numId="{index}">{_value("abstractNumId", key)}'
            for depth, start in restarts.items():
                yield f'<lvlOverride w:ilvl="{depth}">{_value("startOverride", start)}</lvlOverride>'
            yield "</num>"

    def _blocks(self, positions: range) -> str:
        """Write paragraphs and tables. A table within a cell is left as that cell's paragraphs."""
        blocks: list[str] = []
        rows: list[tuple[list[str], Properties]] = []
        cells: list[str] = []
        paragraphs: list[str] = []
        for runs, mark, properties in self._paragraphs(positions):
            paragraph = f"<p>{_paragraph_format(properties)}{runs}</p>"
            if _is_on(properties, _ENDS_ROW):
                rows.append((cells, properties))
                cells = []
            elif _is_on(properties, _IN_TABLE):
                paragraphs.append(paragraph)
                if mark == "\x07":
                    cells.append("".join(paragraphs))
                    paragraphs = []
            else:
                blocks += [*_table(rows), *cells, *paragraphs, paragraph]
                rows, cells, paragraphs = [], [], []
        return "".join(blocks)

    def _paragraphs(self, positions: range) -> Iterator[tuple[str, str, Properties]]:
        """Yield each paragraph's runs, end mark and properties. The last is outside any table."""
        runs: list[str] = []
        self._instructions = []
        for span in self._file.spans(positions.start, positions.stop):
            content: list[str] = []
            for token in _TOKEN.finditer(span.text):
                if token[0] in ("\r", "\x07", "\x0c"):
                    runs.append(self._run(content, span.properties))
                    yield "".join(runs), token[0], self._file.paragraph_at(span.offset + token.start() * span.width)
                    runs, content = [], []
                else:
                    content.append(self._references.get(span.start + token.start(), ""))
                    content.append(self._content(token[0], span.properties))
            runs.append(self._run(content, span.properties))
        yield "".join(runs), "", {}

    def _content(self, text: str, properties: Properties) -> str:
        if text in _FIELD_MARKS:
            return self._field_mark(text, properties)
        is_form = self._instructions and (self._instructions[-1] or "").lstrip().startswith("FORM")
        if text == "\x01" and is_form and _is_on(properties, _HAS_DATA):
            return _form_field(self._file.data, number(properties.get(_DATA_OFFSET, b""), 0, 4))
        if self._instructions and (instruction := self._instructions[-1]) is not None:
            self._instructions[-1] = (instruction + text)[:100]
            return f"<instrText>{escape(text)}</instrText>"
        if any(self._instructions):  # The result of a field within another's instruction.
            return ""
        if symbol := properties.get(_SYMBOL):
            font = quoteattr(self._fonts.get(number(symbol), ""))
            return f'<sym w:font={font} w:char="{number(symbol, 2):x}"/>' * len(text)
        return _CONTROLS.get(text, "") if text[0] < " " else f"<t>{escape(text)}</t>"

    def _field_mark(self, mark: str, properties: Properties) -> str:
        written = f'<fldChar w:fldCharType="{_FIELD_MARKS[mark]}"/>'
        if mark == "\x13":
            self._instructions.append("")
        elif self._instructions:
            words = (self._instructions.pop() or "").split()
            if mark == "\x14":
                self._instructions.append(None)
            if words[:1] in (["EMBED"], ["CONTROL"]):
                written += self._object(" ".join(words[1:2]), number(properties.get(_DATA_OFFSET, b""), 0, 4))
        return written

    def _object(self, program: str, key: int) -> str:
        name = f"object{key}"
        if name not in self.objects:
            self.objects[name] = b""
            with suppress(DocumentError):
                self.objects[name] = file_in_storage(self._file.ole, f"ObjectPool/_{key}/")[1]
        tag = "OLEObject" if self.objects[name] else "control"
        return f'<{tag} ProgID={quoteattr(program)} w:name={quoteattr(program)} w:id="{name}"/>'

    def _run(self, content: list[str], properties: Properties) -> str:
        if not any(content):
            return ""
        run = f"<r>{self._run_format(properties)}{''.join(content)}</r>"
        for tag, (switch, author, other) in _CHANGES.items():
            if _is_on(properties, switch):
                name = self._authors.get(number(properties.get(author) or properties.get(other, b"")), "")
                run = f"<{tag} w:author={quoteattr(name)}>{run}</{tag}>"
        return run

    def _run_format(self, properties: Properties) -> str:
        values = [_value(tag, int(_is_on(properties, code))) for code, tag in _SWITCHES.items() if code in properties]
        if style := properties.get(_CHARACTER_STYLE):
            values.append(_value("rStyle", number(style)))
        if script := properties.get(_SCRIPT):
            values.append(_value("vertAlign", {1: "superscript", 2: "subscript"}.get(script[0], "")))
        if font := properties.get(_FONT):
            values.append(f"<rFonts w:ascii={quoteattr(self._fonts.get(number(font), ''))}/>")
        return f"<rPr>{''.join(values)}</rPr>"


def _paragraph_format(properties: Properties) -> str:
    values = (_value(tag, number(properties[code])) for code, tag in _PARAGRAPH_NUMBERS.items() if code in properties)
    return f"<pPr>{''.join(values)}</pPr>"


def _edges(definition: bytes) -> tuple[int, ...]:
    count = number(definition, 0, 1) + 1
    return struct.unpack_from(f"<{count}h", definition, 1) if len(definition) > 2 * count else ()


def _table(rows: list[tuple[list[str], Properties]]) -> Iterable[str]:
    """Write a table. A cell spans as many columns as there are edges of other rows' cells under it."""
    if not rows:
        return
    grid: list[int] = []
    for edge in sorted({edge for _, properties in rows for edge in _edges(properties.get(doc_file.TABLE_ROW, b""))}):
        if not grid or edge - grid[-1] > _EDGE_TOLERANCE:
            grid.append(edge)
    yield "<tbl>"
    for cells, properties in rows:
        definition = properties.get(doc_file.TABLE_ROW, b"")
        columns = [bisect_left(grid, edge - _EDGE_TOLERANCE) for edge in _edges(definition)]
        header = _value("tblHeader", int(_is_on(properties, _IS_HEADER_ROW)))
        yield f"<tr><trPr>{header}{_value('gridBefore', columns[0] if columns else 0)}</trPr>"
        for index, cell in enumerate(cells):
            span = max(columns[index + 1] - columns[index], 1) if index + 1 < len(columns) else 1
            continues = number(definition, 1 + 2 * len(columns) + 20 * index) >> 5 & 3 == 1
            yield f"<tc><tcPr>{_value('gridSpan', span)}{'<vMerge/>' if continues else ''}</tcPr>{cell}</tc>"
        yield "</tr>"
    yield "</tbl>"


def _form_field(data: bytes, offset: int) -> str:
    """Write the state of a tick box or a drop-down list. A text field's value is in the text already."""
    field = data[offset + number(data, offset + 4) : offset + min(number(data, offset, 4), 65_536)]
    kind, choice = number(field, 4) & 3, number(field, 4) >> 2 & 31
    at = string(field, 10)[1] + 2
    choice, at = number(field, at) if choice == _UNSET_CHOICE else choice, at + 2
    if kind == 1:
        return f"<checkBox>{_value('checked', choice)}</checkBox>"
    if kind != 2:
        return ""
    for _ in range(5):  # Its format, two help texts and two macros.
        at = string(field, at)[1] + 2
    entries = (_value("listEntry", entry) for entry in islice(strings(field, at + 6), number(field, at + 2)))
    return f"<ddList>{_value('result', choice)}{''.join(entries)}</ddList>"
