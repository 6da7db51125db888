"""Build a document from parts, each of which keeps its locator."""

from dataclasses import dataclass, field

from open_deep_research.core.evidence import Document, Mark, NoteScope, Source


@dataclass
class Outline:
    notes: list[str] = field(default_factory=list)
    scopes: list[NoteScope] = field(default_factory=list)
    _parts: list[str] = field(default_factory=list)
    _marks: list[Mark] = field(default_factory=list)
    _anchors: dict[str, int] = field(default_factory=dict)
    _length: int = 0

    @property
    def length(self) -> int:
        """The offset at which the next part will start."""
        return self._length

    def add(self, text: str, locator: str = "", anchor: str = "") -> None:
        """Append text. Without a locator, it belongs to the part before it. `anchor` is its fragment in a link."""
        if not text.strip():
            return
        if locator:
            self._marks.append(Mark(self._length, locator))
        if anchor:
            self._anchors[anchor] = self._length
        self._parts.append(text.rstrip("\n"))
        self._length += len(self._parts[-1]) + 2

    def add_member(self, name: str, member: Document) -> None:
        self.add(f"## File: {name}", name)
        marks = member.marks or [
            heading._replace(locator=f"§ {heading.locator}") for heading in Source("", member).headings
        ]
        self._marks += [
            mark._replace(offset=self._length + mark.offset, locator=f"{name}, {mark.locator}") for mark in marks
        ]
        self.scopes += [
            NoteScope(f"{name}: {note}", self._length + start, self._length + end, is_gap)
            for note, start, end, is_gap in member.note_scopes
        ]
        self.add(member.text_content)
        self.notes += [f"{name}: {note}" for note in member.notes]

    def document(self, title: str = "") -> Document:
        return Document(
            "\n\n".join(self._parts),
            title,
            tuple(self._marks),
            self._anchors,
            tuple(self.notes),
            note_scopes=tuple(self.scopes),
        )
