"""The shape that every format is written from. It holds only text, vetted links and the report's own pictures."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

# The colours of paged formats. page.css has the same ones.
INK, FAINT, LINE, TINT = "1C2430", "566170", "D5DAE1", "F3F5F8"
ACCENT, ALERT, ALERT_TINT = "1A5499", "7A3500", "FFE9B8"
EAST_ASIAN = "\u2e80-\u9fff\uf900-\ufaff\uff00-\uffef\U00020000-\U0003ffff"
"""The ranges of the scripts whose lines break between any two characters."""

# Controls that Word refuses, lone surrogates, and overrides that make text read backwards.
_UNWRITABLE = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff\ufeff\u202a-\u202e\u2066-\u2069]")
_LINE_END = re.compile("\r\n?|[\x0b\x0c\x85\u2028\u2029]")


def writable(text: str) -> str:
    return _UNWRITABLE.sub("", _LINE_END.sub("\n", text))


def one_line(text: str) -> str:
    return re.sub(r"[ \t\n]+", " ", writable(text)).strip()


@dataclass(frozen=True)
class TextRun:
    """A `cite` is a marker, and a `target` is its number in the bibliography. A `mark` is the audit's."""

    text: str
    kind: Literal["text", "code", "cite", "target", "mark", "break"] = "text"
    bold: bool = False
    italic: bool = False
    struck: bool = False
    link: str = ""

    @property
    def number(self) -> int:
        return int(self.text[1:-1])


@dataclass(frozen=True)
class HeadingBlock:
    level: int
    """From 1, for the sections just below the title, to 5."""
    spans: list[TextRun]


@dataclass(frozen=True)
class Paragraph:
    spans: list[TextRun]
    role: Literal["body", "warning", "reference"] = "body"


@dataclass(frozen=True)
class Code:
    text: str
    language: str


@dataclass(frozen=True)
class Quote:
    blocks: list["Block"]


@dataclass(frozen=True)
class Items:
    start: int | None
    """None for bullets."""
    items: list[list["Block"]]


@dataclass(frozen=True)
class TableBlock:
    rows: list[list[list[TextRun]]]
    """The first is the header. All are of one length."""
    alignments: list[str]


@dataclass(frozen=True)
class Picture:
    name: str
    caption: list[TextRun]
    png: bytes
    width: int
    height: int


@dataclass(frozen=True)
class RuleBlock:
    pass


Block = HeadingBlock | Paragraph | Code | Quote | Items | TableBlock | Picture | RuleBlock


@dataclass(frozen=True)
class ExportDocument:
    title: str
    language: str
    """A tag such as `ja`, or empty."""
    blocks: list[Block]


def text_of(spans: list[TextRun]) -> str:
    return "".join(span.text for span in spans)


def lines_of(blocks: list[Block]) -> Iterator[str]:
    for block in blocks:
        match block:
            case HeadingBlock(spans=spans) | Paragraph(spans) | Picture(caption=spans):
                yield text_of(spans)
            case Code(text):
                yield text
            case Quote(inner):
                yield from lines_of(inner)
            case Items(start, items):
                for index, item in enumerate(items):
                    yield ("• " if start is None else f"{start + index}. ") + "\n".join(lines_of(item))
            case TableBlock(rows):
                yield from (" | ".join(map(text_of, row)) for row in rows)


def all_text(document: ExportDocument) -> str:
    return "\n".join([document.title, *lines_of(document.blocks)])
