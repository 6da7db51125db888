"""Find struck-out text, whether a tag, a style attribute or a style sheet strikes it, and mark it for the writers."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

STRUCK = "odr-struck"
"""The attribute that marks an element. Markdown cannot strike several blocks at once, so each has its own mark."""
WHOLE, OWN_TEXT = "whole", "own-text"

_TAGS = "s, del, strike"
# These classes say what they do, in style sheets that a page only links to.
_UTILITIES = ".line-through, .text-decoration-line-through, .strikethrough, .strike-through, .strikeout"
_BLOCKS = "p, div, li, dt, dd, tr, td, th, pre, blockquote, section, h1, h2, h3, h4, h5, h6"
_DECORATION = re.compile(r"(?<![\w-])(?:-\w+-)?text-decoration(?:-line)?\s*:([^;]*)", re.IGNORECASE)
_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)|<!--|-->", re.DOTALL)
_ALWAYS = re.compile(r"@(?:layer|supports)\b|@media\s+(?:only\s+)?(?:screen|all)\s*$", re.IGNORECASE)
_NOT_THE_TEXT_AT_REST = re.compile(r"::|:(?:before|after|hover|focus|active|visited|target|first-l)")
_BETWEEN_SELECTORS = re.compile(r",(?![^(),]*+(?:,[^(),]*+){0,20}\))")
_MAX_RULES = 300


class _Rule(NamedTuple):
    weight: tuple[int, ...]
    """The rule with the greatest weight wins, and of equals the last."""
    selector: str
    strikes: bool


def mark_struck(tree: LexborHTMLParser) -> None:
    pending = [*tree.css(_TAGS), *_struck_by_style(tree)]
    done: set[int] = set()
    while pending:
        node = pending.pop()
        if node.mem_id in done:
            continue
        done.add(node.mem_id)
        children = list(node.iter())
        has_blocks = any(child.is_element_node and child.css_first(_BLOCKS) is not None for child in children)
        node.attrs[STRUCK] = OWN_TEXT if has_blocks else WHOLE
        if has_blocks:
            pending += [child for child in children if child.is_element_node]


def _struck_by_style(tree: LexborHTMLParser) -> list[LexborNode]:
    sheets = [sheet.text() for sheet in tree.css('style:not([media="print" i])')]
    rules = [_Rule((0,), _UTILITIES, True), _Rule((0,), '[style*="line-through" i]', True)]
    if any("line-through" in sheet.lower() for sheet in sheets):
        rules += [rule for sheet in sheets for rule in _rules(sheet)]
    striking = [rule for rule in rules if rule.strikes][:_MAX_RULES]
    found = {node.mem_id: node for rule in striking for node in _select(tree, rule.selector)}
    if not found:
        return []
    applied = {*striking, *[rule for rule in rules if not rule.strikes][:_MAX_RULES]}
    winners: dict[int, _Rule] = {}
    for rule in sorted(filter(applied.__contains__, rules), key=lambda rule: rule.weight):
        winners.update((node.mem_id, rule) for node in _select(tree, rule.selector) if node.mem_id in found)
    return [node for key, node in found.items() if _strikes(node, winners[key])]


def _strikes(node: LexborNode, rule: _Rule) -> bool:
    own = _DECORATION.findall(node.attributes.get("style") or "")
    return "line-through" in own[-1].lower() if own and not rule.weight[0] else rule.strikes


def _select(tree: LexborHTMLParser, selector: str) -> list[LexborNode]:
    try:
        return tree.css(selector)
    except SelectolaxError:  # A browser, too, passes over a selector that it does not know.
        return []


def _rules(sheet: str) -> Iterator[_Rule]:
    """Return the rules that set a text decoration on any screen."""
    openings: list[str] = []
    parts = re.split(r"([{}])", _COMMENT.sub(" ", sheet))
    for text, brace in zip(parts[::2], parts[1::2], strict=False):
        if brace == "{":
            openings.append(text.rpartition(";")[2].strip())
        elif openings:
            selectors = openings.pop()
            if (values := _DECORATION.findall(text)) and len(openings) < 5 and all(map(_ALWAYS.match, openings)):
                value = values[-1].lower()
                for selector in _BETWEEN_SELECTORS.split(selectors):
                    if selector.strip() and not _NOT_THE_TEXT_AT_REST.search(selector):
                        weight = ("!important" in value, *_specificity(selector))
                        yield _Rule(weight, selector, "line-through" in value)


def _specificity(selector: str) -> tuple[int, int, int]:
    tags = len(re.findall(r"(?:^|[\s>+~])[a-zA-Z]", selector))
    return selector.count("#"), sum(map(selector.count, ".[:")), tags
