"""Read Markdown, logs, source code, XML and any other text as written."""

import re

from open_deep_research.core.evidence import Document, without_links
from open_deep_research.documents.card_sources import card_of_front_matter, with_opening
from open_deep_research.documents.payload import Payload

_MARKDOWN_SUFFIXES = {"", ".md", ".markdown", ".mdx", ".txt", ".rst"}
_FRONT_MATTER = re.compile(r"---\n(.*?\n)---\n", re.DOTALL)
_TITLE_FIELD = re.compile(r"^title: *(.+)$", re.MULTILINE)
_OPENING_HEADING = re.compile(r"\s*+(?:# +(.+)|(?:=+\n)?(.+)\n={3,}$)", re.MULTILINE)
_CHARACTER_REFERENCE = re.compile(r"<!\[CDATA\[.*?(?:\]\]>|\Z)|&#(?:x([0-9a-fA-F]{2,5})|(\d{3,6}));", re.DOTALL)
_BETWEEN_ELEMENTS = re.compile(r"(</[\w:.-]+>|/>)(?=<\w)")
_MINIFIED_LINE = 500


def read_text(payload: Payload) -> Document:
    text = payload.text.replace("\0", "")
    # In a script or a configuration file, "# " opens a comment and not a title.
    if payload.suffix not in _MARKDOWN_SUFFIXES:
        return Document(text)
    front = _FRONT_MATTER.match(text[:4096])
    return with_opening(Document(text, title_of(text[:4096])), card_of_front_matter(front[1] if front else ""))


def read_xml(payload: Payload) -> Document:
    """Return XML unparsed, so no entity is expanded. Minified XML gains line breaks, and `&#233;` becomes a letter."""
    text = _CHARACTER_REFERENCE.sub(_letter, payload.text) if "&#" in payload.text else payload.text
    if len(text) > _MINIFIED_LINE * (text.count("\n") + 1):
        text = _BETWEEN_ELEMENTS.sub("\\1\n", text)
    return Document(text)


def _letter(reference: re.Match[str]) -> str:
    code = int(reference[1], 16) if reference[1] else int(reference[2] or 0)
    return chr(code) if code >= 0xA0 else reference[0]


def title_of(head: str) -> str:
    front = _FRONT_MATTER.match(head)
    if front and (field := _TITLE_FIELD.search(front[1])):
        return field[1].strip("\"' ")
    heading = _OPENING_HEADING.match(head, front.end() if front else 0)
    return without_links(heading[1] or heading[2]).strip() if heading else ""
