"""Parse HTML into a tree of what a reader could see. Deep nesting is flattened, to bound the time."""

import re
from collections import Counter

from selectolax.lexbor import LexborHTMLParser

from open_deep_research.documents.html.maths import spell_out_formulas
from open_deep_research.documents.html.notes import reveal_notes
from open_deep_research.documents.html.pictures import spell_out_pictures
from open_deep_research.documents.html.struck import mark_struck

_NEVER_TEXT = ["script", "style", "svg", "datalist", "rp"]
_TAG = re.compile(
    r"<(?:!--.*?(?:-->|\Z)|(script|style)\b.*?(?:</\1|\Z)|(/?)([a-z][^\s/<>]*+)[^<>]*+>)", re.IGNORECASE | re.DOTALL
)
_TAG_NAME = re.compile(r"<(/?[a-zA-Z][\w:-]*+)")
# Void elements, and those that close when the next one opens.
_FLAT = frozenset(
    "a area base br col dd dt embed hr img input li link meta option p param source tbody td th tr track wbr".split()  # noqa: SIM905
)
_INLINE = {"b", "big", "em", "font", "i", "small", "span", "strong", "u"}
_SELF_CLOSED = re.compile(r"<(script|title|textarea|iframe|style)(\s[^<>]*)?/>")
_DEEPEST_OF_ONE_TAG = 200
_DEEPEST = 2000
_HARMLESS_DEPTH = 4000


def parse(markup: str) -> LexborHTMLParser:
    if "xhtml" in markup[:2000] or markup.startswith("<?xml"):
        # An HTML parser would take the rest of the page for the content of `<script/>`.
        markup = _SELF_CLOSED.sub(r"<\1></\1>", markup)
    if _may_be_deep(markup):
        markup = _limit_nesting(markup)
    return LexborHTMLParser(markup)


def keep_readable(tree: LexborHTMLParser) -> None:
    spell_out_formulas(tree)
    spell_out_pictures(tree)
    mark_struck(tree)
    tree.strip_tags(_NEVER_TEXT)
    reveal_notes(tree)


def _may_be_deep(markup: str) -> bool:
    """Estimate the depth from a quick count of open tags, so that ordinary pages skip the exact count."""
    if markup.count("<") <= _HARMLESS_DEPTH:
        return False
    stretch = _HARMLESS_DEPTH * 3
    left_open: dict[str, int] = {}
    for start in range(0, len(markup), stretch):
        tags = Counter(_TAG_NAME.findall(markup, start, start + stretch))
        for name in tags.keys() - _FLAT:
            if name[0] != "/":
                left_open[name] = left_open.get(name, 0) + tags[name]
            elif name[1:] in tags or name[1:] in left_open:
                left_open[name[1:]] = left_open.get(name[1:], 0) - tags[name]
        left_open = {name: count for name, count in left_open.items() if count > 0}
        if sum(left_open.values()) > _HARMLESS_DEPTH:
            return True
    return False


def _limit_nesting(markup: str) -> str:
    """Flatten what lies too deep, as a browser does, because HTML parsing is quadratic in depth."""
    open_tags: Counter[str] = Counter()
    dropped: Counter[str] = Counter()
    kept, position, depth = [], 0, 0
    for tag in _TAG.finditer(markup):
        name = tag[3]
        if not name or (name := name.lower()) in _FLAT:
            continue
        if not tag[2]:
            if open_tags[name] < _DEEPEST_OF_ONE_TAG and depth < _DEEPEST:
                open_tags[name] += 1
                depth += 1
                continue
            dropped[name] += 1
        elif dropped.get(name):
            dropped[name] -= 1
        else:
            if open_tags[name]:
                open_tags[name] -= 1
                depth -= 1
            continue
        kept += [markup[position : tag.start()], "" if name in _INLINE else " "]
        position = tag.end()
    return "".join([*kept, markup[position:]])
