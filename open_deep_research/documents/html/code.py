"""Write preformatted text as code blocks."""

import re

from selectolax.lexbor import LexborNode

_LANGUAGE = re.compile(r"(?:\blang(?:uage)?-|\bhighlight-(?:source-)?+|\bbrush: *+)(?!default|none|text)([\w+#]+)")
_BACKTICKS = re.compile(r"`+")


def source_of(pre: LexborNode) -> str:
    """Return the text as it is shown, where highlighters have made its lines from elements."""
    for line_break in pre.css("br"):
        line_break.replace_with("\n")
    for line in pre.css("div + div"):
        if line.prev is not None and not line.prev.text().endswith("\n"):
            line.insert_before("\n")
    return pre.text().strip("\n").rstrip()


def is_listing(pre: LexborNode, source: str) -> bool:
    """Tell whether it is a list of links, such as a directory index, which a code fence would lose."""
    return len(pre.css("pre > a[href]")) > source.count("\n") / 2 and not pre.css_first("span, code")


def fenced(pre: LexborNode, source: str) -> str:
    fence = "`" * max(3, 1 + max(map(len, _BACKTICKS.findall(source)), default=0))
    return f"{fence}{_language(pre)}\n{source}\n{fence}"


def _language(pre: LexborNode) -> str:
    parent = pre.parent
    for node in (pre.first_child, pre, parent, parent.parent if parent else None):
        classes = node.attributes.get("class") if node is not None and node.is_element_node else None
        if classes and (named := _LANGUAGE.search(classes)):
            return named[1]
    return ""
