"""Write the unpruned page with markdownify, for when pruning has left something out."""

import re
from typing import Any

from bs4 import BeautifulSoup, Tag
from markdownify import MarkdownConverter
from selectolax.lexbor import LexborHTMLParser, LexborNode

from open_deep_research.documents.html.draft import render, verbatim
from open_deep_research.documents.html.links import Links
from open_deep_research.documents.html.struck import STRUCK, WHOLE
from open_deep_research.documents.html.writer import Writer

# markdownify ignores row spans and runs an exponent into its base, so these stay with our own writer.
_EXACT_BLOCKS = frozenset({"table", "pre", "ol", "dl"})
_EXACT_INLINE = frozenset({"sup", "sub", "img", "iframe"})
_BETWEEN_STRIKES = re.compile(r"(?<=[^~\s])~~~~(?=[^~\s])")


def write_whole(body: LexborNode, writer: Writer, links: Links) -> str:
    """Return the draft of everything in `body`."""
    for link in body.css("a[href]"):
        link.attrs["href"] = links.target(link.attributes["href"])
        link.attrs["title"] = ""
    try:
        markdown: str = _Converter(writer).convert_soup(_with_strikes(body))
    except RecursionError:
        return writer.write_page(body)
    markdown = _BETWEEN_STRIKES.sub("", markdown)
    return verbatim("\n".join(line.rstrip() for line in markdown.strip().split("\n")))


def _with_strikes(body: LexborNode) -> BeautifulSoup:
    """Return the page with one `<del>` round each stretch of struck text, the only form that markdownify knows."""
    soup = BeautifulSoup(body.html or "", "html.parser")
    for node in soup.select(f"[{STRUCK}]"):
        if node.name in ("s", "del", "strike"):
            node.name = "span"
        if node.find_parent(attrs={STRUCK: WHOLE}):
            continue
        if node[STRUCK] == WHOLE:
            struck = soup.new_tag("del")
            struck.extend(list(node.contents))
            node.append(struck)
        else:
            for text in node.find_all(string=True, recursive=False):
                if text.strip():
                    text.wrap(soup.new_tag("del"))
    return soup


class _Converter(MarkdownConverter):
    def __init__(self, writer: Writer) -> None:
        super().__init__(heading_style="ATX", bullets="-", escape_underscores=False, escape_asterisks=False)
        self._writer = writer

    def process_tag(self, node: Tag, parent_tags: Any = None) -> str:
        if node.name in _EXACT_BLOCKS or node.name in _EXACT_INLINE:
            following = node.next_sibling
            # What follows a script decides whether it needs brackets.
            joined = (
                "x" if node.name in ("sup", "sub") and isinstance(following, str) and following[:1].isalnum() else ""
            )
            body = LexborHTMLParser(f"<body>{node}{joined}").body
            text = render(self._writer.write_page(body)).removesuffix(joined) if body else ""
            return f"\n\n{text}\n\n" if node.name in _EXACT_BLOCKS else text
        text = super().process_tag(node, parent_tags)  # type: ignore[misc]  # Missing from its stubs.
        if node.name in ("option", "button", "label"):
            text = f" {text} "
        elif node.name in ("nav", "header", "footer", "aside", "main", "form", "summary", "noscript"):
            text = f"\n\n{text}\n\n"
        names = [str(name) for name in (node.get("id"), node.name == "a" and node.get("name")) if name]
        if not names:
            return text
        start = len(text) - len(text.lstrip("\n"))
        return text[:start] + self._writer.anchor(names) + text[start:]
