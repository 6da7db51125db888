"""What a collection can say of each document without opening it."""

from collections.abc import Mapping
from dataclasses import dataclass, fields

from open_deep_research.core.evidence import Document, Source

_OUTLINE_HEADINGS = 12


@dataclass(frozen=True)
class DocumentCard:
    """One document of a collection."""

    id: str
    """A record's id, or a file's path within the folder."""
    url: str
    title: str
    pages: int
    """The number of pages or slides with text, or 0 if the format has none."""
    outline: tuple[str, ...]
    """The first headings of the top levels, in order."""
    details: Mapping[str, str]
    """What else the document says of itself, such as its author or date."""


def card_of(document_id: str, source: Source) -> DocumentCard:
    """Describe a document."""
    pages = {mark.locator for mark in source.document.marks if mark.locator.startswith(("p. ", "slide "))}
    return DocumentCard(
        document_id, source.url, source.title, len(pages), _outline(source), details_of(source.document)
    )


def details_of(document: Document) -> dict[str, str]:
    """Return the text fields of a document that are filled in, but for its text and title."""
    values = {field.name: getattr(document, field.name) for field in fields(document)}
    del values["text_content"], values["title"]
    return {name: value for name, value in values.items() if value and isinstance(value, str)}


def _outline(source: Source) -> tuple[str, ...]:
    first = {heading.locator: heading for heading in reversed(source.headings) if heading.locator != source.title}
    by_level = sorted(
        first.values(), key=lambda heading: (source.text.index(" ", heading.offset) - heading.offset, heading.offset)
    )
    return tuple(heading.locator for heading in sorted(by_level[:_OUTLINE_HEADINGS]))
