"""The types behind a citation: a document, a stored snapshot of it (source), and a range of that (passage)."""

import base64
import hashlib
import re
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple
from urllib.parse import unquote

from open_deep_research.core.pipe_tables import CELL_BORDER, ROWS_SEARCHED, RULE, further_header_rows
from open_deep_research.core.text import clip

_HEADING_OR_FENCE = re.compile(r"^(?:(`{3,}).*|#{1,6} +(.+))$", re.MULTILINE)
LINK = re.compile(r"!?\[([^\[\]]*)\]\([^()\s]*(?:\([^()\s]*\)[^()\s]*)*\)")
_TABLE_RULE = re.compile(rf"\n{RULE.pattern}(?=\n)")
_TABLE_END = re.compile(r"\n(?!\|)")
_ROW_NUMBER = re.compile(r"\|(\d+)[ |]")

DESCRIPTION_TITLE = "A model's description of"
"""The start of the title of a picture's description. It identifies these in stored runs, so it must not change."""
GRID_CORNER = "|row|"
"""The start of a sheet's table. Column letters follow it, and each row begins with its number."""
_GRID_TOP = re.compile(re.escape(GRID_CORNER) + r"(?:[A-Z]+\|)+\n")


class Mark(NamedTuple):
    """From `offset` until the next mark, the text is at `locator`: "p. 12", "slide 3", "04:10"."""

    offset: int
    locator: str


class NoteScope(NamedTuple):
    """A range of text that a note is about. `is_gap` if the note says that text is missing there."""

    note: str
    start: int
    end: int
    is_gap: bool = False


class _Table(NamedTuple):
    """Offsets in a pipe table: its first line, the line after its rule, and its end."""

    start: int
    body: int
    end: int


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
    author: str = ""
    """Its authors or its issuer, with "; " between them. This and the next three are "" unless the file states them."""
    date: str = ""
    """The date that it bears, as YYYY, YYYY-MM or YYYY-MM-DD."""
    kind: str = ""
    """What it calls itself, such as "Annual report" or "Form 27-B"."""
    doi: str = ""
    note_scopes: tuple[NoteScope, ...] = ()
    """Where those of `notes` apply that are not about the whole document."""

    def notes_on(self, passages: Sequence["Passage"], *, with_gaps: bool = False) -> list[str]:
        """Return the notes that bear on these passages. Whoever is still looking needs the gaps elsewhere too."""
        elsewhere = {scope.note for scope in self.note_scopes if not (with_gaps and scope.is_gap)} - {
            scope.note
            for scope in self.note_scopes
            if any(scope.start < passage.end and passage.start < scope.end for passage in passages)
        }
        return [note for note in self.notes if note not in elsewhere]

    @property
    def details(self) -> dict[str, str]:
        """Those of `author`, `date`, `kind` and `doi` that it has."""
        return {name: value for name in ("author", "date", "kind", "doi") if (value := getattr(self, name))}


class Input(NamedTuple):
    """A passage that a computation drew on. If the code read the whole source, the passage stands for that."""

    source_id: str
    start: int
    end: int
    is_whole: bool = False


class Computation(NamedTuple):
    """How an output came about: the statements that led to it, from any step, and the sources of their inputs."""

    code: str
    inputs: tuple[Input, ...]


class Unsourced(NamedTuple):
    """The output of code whose `inputs` are in no source and not in the question. It is never evidence."""

    output: str
    inputs: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Source:
    """An immutable snapshot of a document at an address."""

    url: str
    document: Document
    retrieved_at: str = ""
    """ISO 8601, UTC."""
    archived_at: str = ""
    """For an archived copy, the time of the capture. `url` is then the copy's own address."""
    original_url: str = ""
    """For an archived copy, the address of the original page."""
    computation: Computation | None = None
    """For the output of the run's code. The first release did not keep it."""
    shows_file_name: bool = True
    """False for a source that the first release stored: its run must replay with the evidence that it judged."""

    @property
    def text(self) -> str:
        return self.document.text_content

    @property
    def title(self) -> str:
        return self.document.title

    @property
    def name(self) -> str:
        """The title, or else the end of the address."""
        return self.title or self.url.rstrip("/").rpartition("/")[2]

    @property
    def file_name(self) -> str:
        """The name of the local file that this is the whole of, or "". A record or a ZIM file's article has none."""
        is_file = self.url.startswith("file:") and "#" not in self.url and ".zim/" not in self.url.lower()
        return unquote(self.url.rpartition("/")[2]) if is_file and self.shows_file_name else ""

    def caption(self, most: int = 300) -> str:
        """Return the title, in at most so many characters, and a local file's name. A title alone may mislead."""
        title, name = clip(self.title, most), clip(self.file_name, 255)
        return f"{title} ({name})" if title and name and name not in title else title or name

    @property
    def is_computed(self) -> bool:
        """Whether this is the output of the run's own code."""
        return self.url.startswith("code:")

    @cached_property
    def id(self) -> str:
        """A hash of the address and the text, so it is the same in every run."""
        return hashlib.sha256(f"{self.url}\n{self.text}".encode(errors="replace")).hexdigest()[:16]

    @cached_property
    def headings(self) -> tuple[Mark, ...]:
        found, fence = [], ""
        for match in _HEADING_OR_FENCE.finditer(self.text):
            if match[1] and (not fence or len(match[1]) >= len(fence)):
                fence = "" if fence else match[1]
            elif match[2] and not fence:
                found.append(Mark(match.start(), without_links(match[2]).replace("`", "").strip(" #*")[:120]))
        return tuple(found)

    @cached_property
    def _terms(self) -> tuple[Mark, ...]:
        """The terms of definition lists. Each applies until the next term or heading."""
        ends = [match.start() for match in re.finditer(r"\n: ", self.text)]
        starts = [self.text.rfind("\n", 0, end) + 1 for end in ends]
        names = (without_links(self.text[start:end]).partition("(")[0] for start, end in zip(starts, ends, strict=True))
        terms = [Mark(start, name.replace("*", "").strip()[:80]) for start, name in zip(starts, names, strict=True)]
        return tuple(sorted([*terms, *(Mark(heading.offset, "") for heading in self.headings)])) if terms else ()

    def term_at(self, offset: int) -> str:
        """Return the term that the text at `offset` defines. A long entry of a manual names its subject only once."""
        return _mark_at(self._terms, offset)

    def heading_at(self, offset: int) -> str:
        return _mark_at(self.headings, offset)

    def locate(self, offset: int, end: int | None = None) -> str:
        """Return the locator of the text at `offset`, or "" if the document has no marks or headings.

        In a sheet it names the cell, or the cells up to `end`: "Sheet1!B4", "Sheet1!A4:F6".
        """
        place = _mark_at(self.document.marks, offset)
        if cells := self._cells(offset, max(end or 0, offset + 1)):
            return f"{place}!{cells}" if place else cells
        if self.document.marks:
            return place
        heading = self.heading_at(offset)
        return f"§ {heading}" if heading else ""

    def header_at(self, offset: int) -> str:
        """Return the header lines of the pipe table whose body holds `offset`, or "" if there is none."""
        table = self._table_before(offset)
        if not table or not table.body <= offset < table.end:
            return ""
        header, rows = self.text[table.start : self.text.index("\n", table.start)], _top_rows(self.text, table)
        if _GRID_TOP.match(self.text, table.start):
            rows = _sheet_header_rows(rows)
        else:
            rows = rows[: further_header_rows(header, [line for _, line in rows])]
        return "\n".join([header, *(line for end, line in rows if end < offset)])

    @cached_property
    def _tables(self) -> tuple[_Table, ...]:
        text, tables, position = self.text, [], 0
        while rule := _TABLE_RULE.search(text, position):
            start, position = text.rfind("\n", 0, rule.start()) + 1, rule.end()
            if text.startswith("|", start):
                position = end.start() if (end := _TABLE_END.search(text, position)) else len(text)
                tables.append(_Table(start, rule.end() + 1, position))
        return tuple(tables)

    def _table_before(self, offset: int) -> _Table | None:
        index = bisect_right(self._tables, offset, key=lambda table: table.start)
        return self._tables[index - 1] if index else None

    def _cells(self, start: int, end: int) -> str:
        """Return the cell range that the text covers in a sheet's table, from the table's own letters and numbers."""
        text, table = self.text, self._table_before(start)
        if not table or start >= table.end:
            # The text may begin with the sheet's name and size.
            table = self._table_before(end - 1)
            if not table or _mark_at(self.document.marks, start) != _mark_at(self.document.marks, table.start):
                return ""
        if not (top := _GRID_TOP.match(text, table.start)):
            return ""
        start, end = max(start, table.body), min(end, table.end)
        if text.startswith("\n", start):
            start += 1
        if text.endswith("\n", 0, end):
            end -= 1
        if start >= end:
            return ""
        first_line, last_line = (text.rfind("\n", 0, at) + 1 for at in (start, end))
        first_row, last_row = (_ROW_NUMBER.match(text, line) for line in (first_line, last_line))
        if not first_row or not last_row:
            return ""
        columns = top[0].split("|")[2:-1]
        left, right = 0, len(columns) - 1
        if first_line == last_line:
            edges = (len(CELL_BORDER.findall(text, first_line, at)) for at in (start + 1, max(end - 1, start + 1)))
            left, right = (min(max(count - 2, 0), len(columns) - 1) for count in edges)
        first, last = columns[left] + first_row[1], columns[right] + last_row[1]
        return first if first == last else f"{first}:{last}"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Source) and self.id == other.id

    def __hash__(self) -> int:
        return hash(self.id)


@dataclass(frozen=True)
class Passage:
    """A range of characters in a source."""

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
        return self.source.locate(self.start, self.end)

    @property
    def in_context(self) -> str:
        """The text as evidence: under its title, heading and table header."""
        source, at = self.source, self.start
        # Computed output can be judged only with its code, which the source stores after it.
        text = source.text if source.is_computed else self.text
        if source.computation:
            text += "\nOnly the values are results. Words that the code has in quotes were typed, and prove nothing."
        title = source.caption() if source.file_name else source.title
        parts = [title, source.heading_at(at), source.term_at(at), source.header_at(at), text]
        return "\n".join(filter(None, parts))

    @cached_property
    def label(self) -> str:
        """The id that a model cites.

        It is a hash of the source and range, so it cannot be guessed from other labels.
        """
        digest = hashlib.sha256(f"{self.source.id}:{self.start}:{self.end}".encode()).digest()
        return base64.b32encode(digest)[:7].decode().lower()


def without_links(markdown: str) -> str:
    """Replace each Markdown link with its text."""
    return LINK.sub(r"\1", markdown)


def _top_rows(text: str, table: _Table) -> list[tuple[int, str]]:
    """Return the first lines of a table's body, each after its end offset."""
    rows: list[tuple[int, str]] = []
    start = table.body
    while start < table.end and len(rows) < ROWS_SEARCHED:
        end = found if (found := text.find("\n", start, table.end)) >= 0 else table.end
        rows.append((end, text[start:end]))
        start = end + 1
    return rows


def _sheet_header_rows(rows: list[tuple[int, str]]) -> list[tuple[int, str]]:
    """Return a sheet's likely header among its top rows: the first that is mostly filled, and so not a title."""
    # A cell that opens with a bracket holds only a remark, such as its colour.
    labels = [[cell for cell in CELL_BORDER.split(line)[2:] if cell and cell[0] != "["] for _, line in rows]
    fullest = max(map(len, labels))
    first = next((index for index, row in enumerate(labels) if 2 * len(row) > fullest), len(rows))
    # Repeats come from merged cells, which have a second tier of names below them.
    stacked = first < len(rows) and len(set(labels[first])) < len(labels[first])
    return rows[first : first + (2 if stacked else 1)]


def _mark_at(marks: tuple[Mark, ...], offset: int) -> str:
    index = bisect_right(marks, offset, key=lambda mark: mark.offset)
    return marks[index - 1].locator if index else ""
