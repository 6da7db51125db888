"""Measure a block of a page by its content: its prose, links, figures and neighbours."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from selectolax.lexbor import LexborNode

HEADINGS = "h1, h2, h3, h4, h5, h6"
PARAGRAPH = 200
PLACEHOLDER = "odr-control"
"""The tag of an empty element that keeps a control's place while the page is pruned."""
# A price, a percentage or a decimal. Dates, counts and telephone numbers are as common in boilerplate as in content.
_AMOUNT = re.compile(r"[$€£¥₹] ?\d|\d\s?(?:[%$€£¥₹]|[A-Z]{3}\b)|(?<![\d.])\d++[.,]\d++(?![.,]\d)")
_WORD = re.compile(r"[^\W\d_]{2}")


class Weight(NamedTuple):
    characters: int
    linked: int

    @property
    def prose(self) -> int:
        return self.characters - self.linked

    @property
    def link_density(self) -> float:
        return self.linked / self.characters if self.characters else 0.0


def weigh(node: LexborNode) -> Weight:
    characters = len(node.text(strip=True))
    linked = sum(len(link.text(strip=True)) for link in node.css("a[href]")) if characters else 0
    return Weight(characters, min(linked, characters))


def states_amount(node: LexborNode) -> bool:
    """Tell whether its own text states an amount. The headline of a teaser does not count."""
    amounts = len(_AMOUNT.findall(node.text(separator=" ")))
    return amounts > 0 and amounts > sum(len(_AMOUNT.findall(link.text(separator=" "))) for link in node.css("a[href]"))


def is_link_list(node: LexborNode, weight: Weight) -> bool:
    """Tell whether its links stand alone, as in menus and teasers, and not among words."""
    if weight.link_density <= 0.2:
        return False
    links = node.css("a[href]")
    if len(links) >= 3 and weight.link_density > 0.75:
        return True
    alone = sum(link.parent is not None and not _WORD.search(link.parent.text(deep=False)) for link in links[:20])
    return alone >= 2


def is_element(node: LexborNode) -> bool:
    """Tell whether it is one of the page's own elements."""
    return node.is_element_node and node.tag != PLACEHOLDER


def earlier_siblings(node: LexborNode) -> Iterator[LexborNode]:
    """Return the elements before it, nearest first."""
    sibling = node.prev
    while sibling is not None:
        if is_element(sibling):
            yield sibling
        sibling = sibling.prev


def neighbours(node: LexborNode) -> list[LexborNode]:
    """Return the elements just before and after it."""
    following = node.next
    while following is not None and not is_element(following):
        following = following.next
    return [*islice(earlier_siblings(node), 1), *([] if following is None else [following])]


def ancestors(node: LexborNode, levels: int) -> Iterator[LexborNode]:
    ancestor = node.parent
    while ancestor is not None and levels:
        yield ancestor
        ancestor, levels = ancestor.parent, levels - 1


def is_within(node: LexborNode, tags: tuple[str, ...], levels: int) -> bool:
    ancestor = node.parent
    while ancestor is not None and levels:
        if ancestor.tag in tags:
            return True
        ancestor, levels = ancestor.parent, levels - 1
    return False
