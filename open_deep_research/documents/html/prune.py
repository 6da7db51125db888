"""Finds a page's main content and removes the site's furniture from it.

No one sign is trusted. An element goes when its tag, role or name says that it is furniture and its text agrees,
or when it stands outside the main text and consists of links. When in doubt it stays.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from selectolax.lexbor import LexborNode

from open_deep_research.documents.html.tables import is_layout

_MAIN = 'main, [role="main"]'
_CONTROLS = (
    "select, textarea, dialog, .headerlink, .mw-editsection, .mw-cite-backlink, .linenos, .lineno, "
    '[role="dialog"], [role="alertdialog"], [role="tooltip"], [role="search"], [role="menu"], [role="toolbar"]'
)
_LANDMARKS = (
    'nav, aside, header, footer, form, noscript, button, [role="navigation"], [role="banner"], [role="contentinfo"], '
    '[role="complementary"], [role="menubar"]'
)
_HIDDEN = '[hidden], [aria-hidden="true"], [style*="none"], [style*="hidden"], .sr-only, .visually-hidden, .hidden'
_HIDING_STYLE = re.compile(r"display: *none|visibility: *hidden", re.IGNORECASE)
_NAMED = ":is(div, section, aside, ul, ol, p, table, td, figure, header, footer):is([class], [id])"

# Names that sites give to furniture and to little else.
_FURNITURE = re.compile(
    r"\b(?:ads?|adverti[sz]\w+|advert|adsbygoogle|sponsored|promo|breadcrumbs?|cookies?|consent|gdpr|newsletters?"
    r"|subscribe|signup|sign up|sharing|share|sharedaddy|related\w*|recirc\w*|recommended|recommendations|outbrain"
    r"|taboola|trending|popular|most read|footer|masthead|navbar|navbox|topbar|sphinxsidebar|modal|popup|respond"
    r"|comment form|skip|catlinks|printfooter|nav(?:header|footer)|cta|donate|colophon"
    r"|(?:author|mini) bio|author (?:box|description|profile)|about (?:the )?author|buy ?box)\b"
)
# Names that also turn up on content, so they count only on what is mostly links.
_MAYBE_FURNITURE = re.compile(
    r"\b(?:\w*nav|navigation|\w*menu|side\w*|rail|widgets?|social|tags|toolbar|tools|toc|banner|header"
    r"|follow|more|latest|recent|actions|login|search|dropdown|languages?|jump|noprint|subscription|print)\b"
)
_PAGER = re.compile(r"\b(?:pagination|pager|paging)\b")
# "has-sidebar" and "tag-advertising" describe an element's content or surroundings, not what it is.
_DESCRIPTION = re.compile(r"(?<!\S)(?:(?:tag|category|topic|has|no|is|not)-|\S*?(?:\bwith|[:\[]))\S*")
_WORD_BREAK = re.compile(r"[-_]+|(?<=[a-z])(?=[A-Z0-9])")
_SENTENCE = re.compile(r"[a-zà-я]{2}[.!?,](?:\s|$)|[。，、।]")
_WRAPPERS = frozenset({"div", "main", "article", "section", "center", "form", "table", "tbody", "tr", "td", "span"})
_HEADINGS = "h1, h2, h3, h4, h5, h6"
_PARAGRAPH = 200
_ARTICLE = 1000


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


class Pruner:
    """Prunes one page, in place."""

    def __init__(self, body: LexborNode) -> None:
        self.root, self._page = _main_landmark(body)
        # Nested candidates weigh the same text again and again. Past this much, the rest are simply kept.
        self._allowance = 30 * self._page.characters + 100_000

    def prune(self) -> LexborNode:
        self._drop_controls()
        self._drop_hidden()
        self._drop_landmarks()
        self._drop_named()
        self._drop_outskirts()
        return self.root

    def _find(self, selector: str) -> Iterator[LexborNode]:
        for node in self.root.css(selector):
            if self._allowance > 0 and node.mem_id != self.root.mem_id:
                yield node

    def _weigh(self, node: LexborNode) -> Weight:
        weight = weigh(node)
        self._allowance -= weight.characters
        return weight

    def _is_the_content(self, node: LexborNode, weight: Weight) -> bool:
        """Sites give the wrapper of a whole page any name at all."""
        if weight.prose > self._page.prose / 2 or weight.characters > self._page.characters * 0.7:
            return True
        return weight.prose > _PARAGRAPH and node.css_first(f"h1, {_MAIN}") is not None and weight.link_density < 0.3

    def _drop_controls(self) -> None:
        for node in self._find(_CONTROLS):
            if len(node.text(strip=True)) < self._page.characters / 2 or node.tag == "select":
                node.decompose()
        for link in self._find('a[href^="#"]'):
            text = link.text(strip=True)
            if text in ("¶", "#", "§", "🔗", "↩", "↩︎", "↑", "^") or text.lower().startswith(("skip to", "jump to")):
                _remove(link)

    def _drop_hidden(self) -> None:
        for node in self._find(_HIDDEN):
            attributes = node.attributes
            classes = (attributes.get("class") or "").split()
            if not _is_hidden(attributes, classes) or attributes.get("role") == "tabpanel":
                continue
            # A screen reader's words often stand for an icon that is a cell's whole value.
            if ("sr-only" in classes or "visually-hidden" in classes) and _is_within(node, ("td", "th"), 3):
                continue
            # Folded sections, answers and rows open at a click. A hidden cell still holds its column's place.
            if node.tag in ("tr", "td", "th", "tbody", "dd") or node.css_first("pre, table"):
                continue
            weight = self._weigh(node)
            if weight.prose < _PARAGRAPH or weight.link_density > 0.3 or not _SENTENCE.search(node.text()):
                node.decompose()

    def _drop_landmarks(self) -> None:
        for node in self._find(_LANDMARKS):
            weight = self._weigh(node)
            if not self._is_the_content(node, weight) and self._is_furniture_landmark(node, weight):
                node.decompose()
        self._page = weigh(self.root)

    def _is_furniture_landmark(self, node: LexborNode, weight: Weight) -> bool:
        tag, attributes = node.tag, node.attributes
        if tag == "button":
            return "aria-expanded" not in attributes and not _is_within(node, ("h2", "h3", "h4", "th", "dt", "p"), 2)
        if tag == "noscript":
            return weight.characters > 0 or node.css_first("img[alt]") is None
        if tag == "form":
            return weight.prose < _ARTICLE and node.css_first("th, pre") is None
        names = _names(attributes)
        if _PAGER.search(f"{names} {(attributes.get('aria-label') or '').lower()}"):
            return False
        is_inner = self.root.tag != "body" or _is_within(node, ("article", "section", "blockquote", "figure"), 30)
        if tag == "header" or attributes.get("role") == "banner":
            if node.css_first("h1") or _is_within(node, ("article", "section", "li"), 30):
                return False
            return not is_inner and (weight.link_density > 0.3 or not node.css_first("h2, h3"))
        if tag == "footer" or attributes.get("role") == "contentinfo":
            return not is_inner or (weight.link_density > 0.5 and weight.prose < _PARAGRAPH)
        if tag == "aside" or attributes.get("role") == "complementary":
            if re.search(r"note|infobox|admonition|callout", f"{names} {attributes.get('role')}"):
                return False
            return not is_inner or weight.link_density > 0.3
        return True

    def _drop_named(self) -> None:
        is_suspect = cache(lambda name: bool(name) and _sounds_like_furniture(_names({"class": name})))
        for node in self._find(_NAMED):
            attributes = node.attributes
            label = attributes.get("class"), attributes.get("id")
            if any(map(is_suspect, label)) and self._is_named_furniture(node):
                _remove(node)

    def _is_named_furniture(self, node: LexborNode) -> bool:
        names = _names({"class": node.attributes.get("class")} if _is_named_after_heading(node) else node.attributes)
        weight = self._weigh(node)
        if self._is_the_content(node, weight) or _PAGER.search(names):
            return False
        if _FURNITURE.search(names):
            suspect = weight.prose < _ARTICLE or weight.link_density > 0.2
        else:
            suspect = weight.link_density > 0.5 and bool(_MAYBE_FURNITURE.search(names))
            suspect = suspect and not _is_title(node) and not self._is_index_entry(node, weight)
        if not suspect or node.css_first("h1, pre" if weight.link_density > 0.5 else "h1, pre, th"):
            return False
        return not _is_in_data(node)

    def _is_index_entry(self, node: LexborNode, weight: Weight) -> bool:
        """On a front page or an index, lists of links are the content. Menus differ by their short labels."""
        if self._page.link_density < 0.4:
            return False
        return weight.linked / len(node.css("a[href]")) > (25 if self.root.tag == "body" else 12)

    def _drop_outskirts(self) -> None:
        """Walk down to the element that holds the main text, dropping the menus and teasers met on the way."""
        page = weigh(self.root)
        if page.prose < _ARTICLE / 2:
            return
        node, weight = self.root, page
        for _ in range(40):
            children = [child for child in node.iter() if child.is_element_node]
            if not any(child.tag in _WRAPPERS for child in children):
                return
            if any(child.tag in ("h2", "h3", "pre", "dl") for child in children):
                return
            is_wrapper = len(children) == 1 and not node.text(deep=False, strip=True)
            weights = [weight] if is_wrapper else [weigh(child) for child in children]
            index = max(range(len(children)), key=lambda index: weights[index].prose)
            core, weight = children[index], weights[index]
            if core.tag not in _WRAPPERS or weight.prose < page.prose * 0.6 or _has_twin(core, children):
                return
            if core.tag == "table" and not is_layout(core):
                return
            if weight.link_density < 0.35:
                for place, child in enumerate(children):
                    if place != index and _is_outskirt(child, weights[place], weight, leads=place < index):
                        _remove(child)
            if core.tag == "article":
                return
            node = core


def _main_landmark(body: LexborNode) -> tuple[LexborNode, Weight]:
    """The element that the page declares as its main content, if it has a fair share of the text."""
    mains = [(main, weigh(main)) for main in body.css(_MAIN)[:10]]
    if not mains:
        return body, weigh(body)
    main, weight = max(mains, key=lambda pair: pair[1].characters)
    inside = {inner.mem_id for inner in main.css(_MAIN)} | {main.mem_id}
    is_alone = all(other.mem_id in inside or rival.prose <= _PARAGRAPH for other, rival in mains)
    if is_alone and weight.prose > 2 * _ARTICLE:
        return main, weight
    whole = weigh(body)
    return (main, weight) if is_alone and weight.prose > whole.prose / 4 else (body, whole)


def _is_outskirt(node: LexborNode, weight: Weight, core: Weight, *, leads: bool) -> bool:
    if node.tag in ("p", "a") or node.css_first("h1, th, pre") or weight.characters > core.characters:
        return False
    if re.search(r"\b(?:ref|foot ?note|biblio|cit|author|byline|download|pag)", _names(node.attributes)):
        return False
    # A few links before the text are its headline, author and date.
    if len(node.css("a[href]")) < (6 if leads else 3):
        return False
    teasers = len(node.css(f":is({_HEADINGS}) a, a :is({_HEADINGS})"))
    return weight.link_density > 0.5 or (teasers >= 3 and weight.prose / teasers < 2 * _PARAGRAPH)


def _has_twin(core: LexborNode, siblings: list[LexborNode]) -> bool:
    """Whether the element is one of a series, such as the posts of a thread or the sections of a chapter."""
    name = core.attributes.get("class")
    if not name and core.tag not in ("section", "article"):
        return False
    return any(node is not core and node.tag == core.tag and node.attributes.get("class") == name for node in siblings)


def _names(attributes: dict[str, str | None]) -> str:
    label = f"{attributes.get('class') or ''} {attributes.get('id') or ''}"[:500]
    return _WORD_BREAK.sub(" ", _DESCRIPTION.sub("", label)).lower()


def _sounds_like_furniture(names: str) -> bool:
    return bool(_FURNITURE.search(names) or _MAYBE_FURNITURE.search(names))


def _is_hidden(attributes: dict[str, str | None], classes: list[str]) -> bool:
    if "hidden" in attributes:
        return attributes["hidden"] != "until-found"
    if attributes.get("aria-hidden") == "true" or _HIDING_STYLE.search(attributes.get("style") or ""):
        return True
    # "hidden md:block" is shown on any but the smallest screen.
    return not {"sr-only", "visually-hidden", "hidden"}.isdisjoint(classes) and not any(":" in name for name in classes)


def _is_named_after_heading(node: LexborNode) -> bool:
    """`<section id="cookie-objects">` is about cookies."""
    if not node.id:
        return False
    if node.tag == "section" and not node.attributes.get("class"):
        return node.css_first(_HEADINGS) is not None
    return bool(re.search(r"\b(?:section|sect\d|chapter|level\d)\b", node.attributes.get("class") or ""))


def _is_title(node: LexborNode) -> bool:
    """A linked headline is all link, yet no menu."""
    return len(node.css("a")) < 3 and node.css_first(_HEADINGS) is not None


def _is_in_data(node: LexborNode) -> bool:
    """In code or in a table with headers, a name such as "share" or "comments" is the name of a value."""
    ancestor: LexborNode | None = node
    for _ in range(8):
        if ancestor is None:
            break
        if ancestor.tag in ("pre", "code"):
            return True
        if ancestor.tag == "tbody" and ancestor.parent is not None:
            return ancestor.parent.css_first("th") is not None
        ancestor = ancestor.parent
    return False


def _is_within(node: LexborNode, tags: tuple[str, ...], levels: int) -> bool:
    ancestor = node.parent
    while ancestor is not None and levels:
        if ancestor.tag in tags:
            return True
        ancestor, levels = ancestor.parent, levels - 1
    return False


def _remove(node: LexborNode) -> None:
    """A cell, or the target of a link, leaves its shell behind."""
    if node.tag not in ("td", "a"):
        node.decompose()
        return
    for child in list(node.iter(include_text=True)):
        child.decompose()
