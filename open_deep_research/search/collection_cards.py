"""What a collection can say of each document without opening it."""

from collections.abc import Mapping
from dataclasses import dataclass

from open_deep_research.core.evidence import Source
from open_deep_research.retrieval.question import words_of

_OUTLINE_HEADINGS = 12
# A cover says what a document is in its first lines. A word this far in counts half.
_HALF_WEIGHT_AT = 80
_OPENING_CHARACTERS = 1500
_SHORTEST_WITH_A_COVER = 2000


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
    return DocumentCard(document_id, source.url, source.title, len(pages), _outline(source), source.document.details)


def card_words(card: DocumentCard, source: Source) -> dict[str, float]:
    """Return the words by which a question may name the document, each with a weight of up to 1."""
    opening = words_of(source.text[:_OPENING_CHARACTERS]) if len(source.text) >= _SHORTEST_WITH_A_COVER else []
    weights = {word: 1 / (1 + (at / _HALF_WEIGHT_AT) ** 2) for at, word in reversed(list(enumerate(opening)))}
    return weights | dict.fromkeys(words_of(" ".join([card.id, card.title[:300], *card.details.values()])), 1.0)


def _outline(source: Source) -> tuple[str, ...]:
    first = {heading.locator: heading for heading in reversed(source.headings) if heading.locator != source.title}
    by_level = sorted(
        first.values(), key=lambda heading: (source.text.index(" ", heading.offset) - heading.offset, heading.offset)
    )
    return tuple(heading.locator for heading in sorted(by_level[:_OUTLINE_HEADINGS]))
