"""Markdown, logs, source code, JSON, XML and any other text: passed on as written."""

import re

from open_deep_research.core.evidence import Document, without_links
from open_deep_research.documents.payload import Payload

_MARKDOWN_SUFFIXES = {"", ".md", ".markdown", ".mdx", ".txt", ".rst"}
_FRONT_MATTER = re.compile(r"---\n(.*?\n)---\n", re.DOTALL)
_TITLE_FIELD = re.compile(r"^title: *(.+)$", re.MULTILINE)
_OPENING_HEADING = re.compile(r"\s*+(?:# +(.+)|(?:=+\n)?(.+)\n={3,}$)", re.MULTILINE)


def read_text(payload: Payload) -> Document:
    text = payload.text.replace("\0", "")
    # In a script or a configuration file, "# " opens a comment and not a title.
    return Document(text, title=_title(text[:4096]) if payload.suffix in _MARKDOWN_SUFFIXES else "")


def _title(head: str) -> str:
    front = _FRONT_MATTER.match(head)
    if front and (field := _TITLE_FIELD.search(front[1])):
        return field[1].strip("\"' ")
    heading = _OPENING_HEADING.match(head, front.end() if front else 0)
    return without_links(heading[1] or heading[2]).strip() if heading else ""
