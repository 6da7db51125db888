"""What a citation rests on: documents, the snapshots taken of them, and spans of those snapshots."""

import base64
import hashlib
import re
from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

_HEADING_OR_FENCE = re.compile(r"^(?:(`{3,}).*|#{1,6} +(.+))$", re.MULTILINE)
_LINK = re.compile(r"!?\[([^\[\]]*)\]\([^()\s]*(?:\([^()\s]*\)[^()\s]*)*\)")


class Mark(NamedTuple):
    """From `offset` until the next mark, the text is at `locator`: "p. 12", "slide 3", "04:10"."""

    offset: int
    locator: str


@dataclass(frozen=True)
class Document:
    """A converted file."""

    text_content: str
    title: str = ""
    marks: tuple[Mark, ...] = ()
    """In order of offset. Without marks, the Markdown headings locate a passage."""
    anchors: Mapping[str, int] = field(default_factory=dict)
    """The offset at which each `#fragment` of the address opens."""
    notes: tuple[str, ...] = ()
    """What a reader must know about the conversion, such as pages that could not be read."""


@dataclass(frozen=True, eq=False)
class Source:
    """An immutable snapshot of a document at an address."""

    url: str
    document: Document
    retrieved_at: str = ""
    """ISO 8601, UTC."""

    @property
    def text(self) -> str:
        return self.document.text_content

    @property
    def title(self) -> str:
        return self.document.title

    @cached_property
    def id(self) -> str:
        """The same for the same text at the same address, in any run."""
        return hashlib.sha256(f"{self.url}\n{self.text}".encode(errors="replace")).hexdigest()[:16]

    @cached_property
    def headings(self) -> tuple[Mark, ...]:
        found, fence = [], ""
        for match in _HEADING_OR_FENCE.finditer(self.text):
            if match[1] and (not fence or len(match[1]) >= len(fence)):
                fence = "" if fence else match[1]
            elif match[2] and not fence:
                found.append(Mark(match.start(), without_links(match[2]).strip(" #*")[:120]))
        return tuple(found)

    def heading_at(self, offset: int) -> str:
        return _mark_at(self.headings, offset)

    def locate(self, offset: int) -> str:
        """Where a person would look for the text at `offset`; empty if the document has no landmarks."""
        if self.document.marks:
            return _mark_at(self.document.marks, offset)
        heading = self.heading_at(offset)
        return f"§ {heading}" if heading else ""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Source) and self.id == other.id

    def __hash__(self) -> int:
        return hash(self.id)


@dataclass(frozen=True)
class Passage:
    """A span of a source."""

    source: Source = field(repr=False)
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def title(self) -> str:
        return self.source.title

    @property
    def locator(self) -> str:
        return self.source.locate(self.start)

    @cached_property
    def label(self) -> str:
        """What a model cites. It depends on nothing but the span, and cannot be guessed from its neighbours."""
        digest = hashlib.sha256(f"{self.source.id}:{self.start}:{self.end}".encode()).digest()
        return base64.b32encode(digest)[:7].decode().lower()


def without_links(markdown: str) -> str:
    """The text with each link reduced to its words."""
    return _LINK.sub(r"\1", markdown)


def _mark_at(marks: tuple[Mark, ...], offset: int) -> str:
    index = bisect_right(marks, offset, key=lambda mark: mark.offset)
    return marks[index - 1].locator if index else ""
