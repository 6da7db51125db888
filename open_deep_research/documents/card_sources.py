"""Read a card from what a format keeps beside its text: meta tags, Office properties and front matter."""

import re
from dataclasses import replace
from typing import TYPE_CHECKING

from open_deep_research.core.errors import DocumentError
from open_deep_research.core.evidence import Document, without_links
from open_deep_research.documents.card import Card, doi_in, iso_date, joined_authors, sound_title
from open_deep_research.documents.card_cover import Printed, read_cover

if TYPE_CHECKING:
    from selectolax.lexbor import LexborHTMLParser

    from open_deep_research.documents.package import Package

_OPENING_CHARACTERS = 2000
_OPENING_PARAGRAPHS = 8
_META_DATES = (
    *("citation_publication_date", "citation_date", "citation_online_date", "dcterms.issued", "dc.date.issued"),
    *("dc.date", "article:published_time", "datepublished", "date"),
)
_META_AUTHORS = ("citation_author", "dc.creator", "dcterms.creator", "author", "article:author")
_META_KINDS = {
    "citation_journal_title": "Journal article",
    "citation_conference_title": "Conference paper",
    "citation_dissertation_institution": "Thesis",
    "citation_technical_report_institution": "Technical report",
}


def card_of_page(tree: "LexborHTMLParser") -> Card:
    """Read the tags that publishers set for Google Scholar, Dublin Core and Open Graph."""
    tags: dict[str, list[str]] = {}
    for node in tree.css("meta[content]"):
        attributes = node.attributes
        name = attributes.get("name") or attributes.get("property") or attributes.get("itemprop") or ""
        if content := (attributes.get("content") or "").strip():
            tags.setdefault(name.lower(), []).append(content)

    def values(*names: str) -> list[str]:
        return [value for name in names for value in tags.get(name, ())]

    return Card(
        title=next(iter(values("citation_title")), ""),
        author=next(filter(None, (joined_authors(values(name)) for name in _META_AUTHORS)), ""),
        date=next(filter(None, map(iso_date, values(*_META_DATES))), ""),
        kind=next((kind for name, kind in _META_KINDS.items() if name in tags), ""),
        doi=doi_in(" ".join(values("citation_doi", "prism.doi", "dc.identifier", "doi"))),
    )


def _card_of_package(package: "Package") -> Card:
    parts = (name for name in package.parts if name in ("docprops/core.xml", "meta.xml") or name.endswith(".opf"))
    try:
        tree = package.tree(next(parts))
    except (StopIteration, DocumentError):
        return Card()

    def values(*tags: str) -> list[str]:
        """Return the texts of the first of these tags that has any."""
        found = ([node.text for node in tree.iter(tag) if node.text] for tag in tags)
        return next(filter(None, found), [])

    author = joined_authors(values("initial-creator", "creator"))
    # A file that no person signed has the date of the template that a program made it from.
    dates = values("created", "creation-date", "date") if author else []
    kind = next(iter(values("category")), "")
    return Card("", author, iso_date(dates[0]) if dates else "", kind, doi_in(" ".join(values("identifier"))))


def card_of_front_matter(front: str) -> Card:
    """Read the fields between the `---` lines at the top of a Markdown file."""

    def values(name: str) -> list[str]:
        field = re.search(rf"^{name}:[ \t]*(.*)((?:\n[ \t]*- .*)*)", front, re.MULTILINE)
        if not field:
            return []
        items = field[1].strip("[] ").split(",") if field[1].startswith("[") else [field[1]]
        items += re.findall(r"- (?:name: )?(.*)", field[2])
        return [value for item in items if (value := item.strip("\"' "))]

    date, doi = iso_date(" ".join(values("date"))), doi_in(" ".join(values("doi")))
    return Card(author=joined_authors(values("authors?")), date=date, doi=doi)


def with_opening(document: Document, stated: Card) -> Document:
    """Fill in the card from the first paragraphs of converted text, in which only headings stand out."""
    paragraphs = []
    for text in without_links(document.text_content[:_OPENING_CHARACTERS]).split("\n\n")[:_OPENING_PARAGRAPHS]:
        if not text.startswith(("|", "[", "```", "- ", "---")):
            paragraphs.append(Printed(text.lstrip("# ").replace("**", ""), float(text.startswith("# "))))
    card = read_cover(paragraphs, replace(stated, title=document.title))
    return card.onto(replace(document, title=card.title))


def with_properties(document: Document, package: "Package") -> Document:
    """Fill in the card of an Office, OpenDocument or EPUB file. Any other zip file has none of its own."""
    if "[content_types].xml" not in package.parts and "mimetype" not in package.parts:
        return document
    return with_opening(replace(document, title=sound_title(document.title)), _card_of_package(package))
