"""Finds a page's main content and removes the site's furniture from it.

No one sign is trusted. An element goes when its tag, role or name says that it is furniture and its text agrees,
or when it stands outside the main text and consists of links. When in doubt it stays.
"""

import re
from typing import NamedTuple

from selectolax.lexbor import LexborNode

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
    r"|comment form|skip|catlinks|printfooter|nav(?:header|footer)|cta|donate|colophon)\b"
)
# Names that also turn up on content, so they count only on what is mostly links.
_MAYBE_FURNITURE = re.compile(
    r"\b(?:\w*nav|navigation|\w*menu|sidebar|side bar|rail|widgets?|social|tags|toolbar|tools|toc|banner|header"
    r"|follow|more|latest|actions|login|search|dropdown|languages?|jump|noprint|subscription|print)\b"
)
_COMMENTS = re.compile(r"\b(?:comments|commentlist|comment list|disqus)\b")
_PAGER = re.compile(r"\b(?:pagination|pager|paging)\b")
# "has-sidebar" and "tag-advertising" describe an element's content or surroundings, not what it is.
_DESCRIPTION = re.compile(r"(?<!\S)(?:tag|category|topic|author|has|no|is|not)-\S*|\S*(?:\bwith|[:\[])\S*")
_WORD_BREAK = re.compile(r"[-_]+|(?<=[a-z])(?=[A-Z0-9])")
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
        self.dropped_comments = False
        self.root = _main_landmark(body)
        self._page = weigh(self.root)
        self._gone: set[int] = set()

    def prune(self) -> LexborNode:
        self._drop_controls()
        self._drop_hidden()
        self._drop_landmarks()
        self._page = weigh(self.root)
        self._drop_named()
        self._drop_outskirts()
        return self.root

    def _find(self, selector: str) -> list[LexborNode]:
        return [node for node in self.root.css(selector) if node.mem_id != self.root.mem_id]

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
                link.replace_with(" ") if not link.id else _empty(link)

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
            weight = weigh(node)
            if weight.prose < _PARAGRAPH or weight.link_density > 0.3:
                node.decompose()

    def _drop_landmarks(self) -> None:
        for node in self._find(_LANDMARKS):
            weight = weigh(node)
            if not self._is_the_content(node, weight) and self._is_furniture_landmark(node, weight):
                node.decompose()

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
        if tag == "footer":
            return not is_inner or weight.link_density > 0.5
        if tag == "aside" or attributes.get("role") == "complementary":
            if re.search(r"note|infobox|admonition|callout", f"{names} {attributes.get('role')}"):
                return False
            return not is_inner or weight.link_density > 0.3
        return True

    def _drop_named(self) -> None:
        verdicts: dict[str, int] = {}
        for node in self._find(_NAMED):
            attributes = node.attributes
            label = f"{attributes.get('class') or ''} {attributes.get('id') or ''}"
            if label not in verdicts:
                verdicts[label] = _suspicion(_names(attributes))
            if verdicts[label] and self._is_named_furniture(node):
                _empty(node) if node.tag == "td" else node.decompose()

    def _is_named_furniture(self, node: LexborNode) -> bool:
        attributes = node.attributes
        if _is_named_after_heading(node):
            attributes = {"class": attributes.get("class")}
        names = _names(attributes)
        weight = weigh(node)
        if self._is_the_content(node, weight) or _PAGER.search(names) or _is_in_data(node):
            return False
        if node.css_first("h1, pre") or (node.css_first("th") and weight.link_density < 0.5):
            return _COMMENTS.search(names) is not None and self._are_afterthoughts(weight)
        if _FURNITURE.search(names):
            return weight.prose < _ARTICLE or weight.link_density > 0.2
        if _COMMENTS.search(names):
            return self._are_afterthoughts(weight)
        return _MAYBE_FURNITURE.search(names) is not None and weight.link_density > 0.5 and not _is_title(node)

    def _are_afterthoughts(self, comments: Weight) -> bool:
        """Comments under an article, as against a discussion that is the page's purpose."""
        if comments.prose < _PARAGRAPH:
            return comments.link_density > 0.3
        articles = self.root.css('article, [itemprop="articleBody"], .entry-content, .post-content')
        if self._page.prose - comments.prose < _ARTICLE or not articles:
            return False
        self.dropped_comments = True
        return True

    def _drop_outskirts(self) -> None:
        """Walk down to the element that holds the main text, dropping the menus and teasers met on the way."""
        page = weigh(self.root)
        if page.prose < _ARTICLE / 2:
            return
        node = self.root
        for _ in range(40):
            children = [child for child in node.iter() if child.is_element_node]
            if not children or any(child.tag in ("h2", "h3", "pre", "dl") for child in children):
                return
            weights = [weigh(child) for child in children]
            index = max(range(len(children)), key=lambda index: weights[index].prose)
            core, weight = children[index], weights[index]
            if core.tag not in _WRAPPERS or weight.prose < page.prose * 0.6 or _has_twin(core, children):
                return
            if core.tag == "table" and core.css_first("th"):
                return
            if weight.link_density < 0.35:
                for child, child_weight in zip(children, weights, strict=True):
                    if child is not core and _is_outskirt(child, child_weight, weight):
                        node_is_row = node.tag == "tr"
                        _empty(child) if node_is_row else child.decompose()
            if core.tag == "article":
                return
            node = core


def _main_landmark(body: LexborNode) -> LexborNode:
    """The element that the page declares as its main content, if it has a fair share of the text."""
    mains = [(weigh(main), main) for main in body.css(_MAIN)[:10]]
    if not mains:
        return body
    weight, main = max(mains, key=lambda pair: pair[0].characters)
    inside = {inner.mem_id for inner in main.css(_MAIN)} | {main.mem_id}
    if any(other.mem_id not in inside and rival.prose > _PARAGRAPH for rival, other in mains):
        return body
    return main if weight.prose > weigh(body).prose * 0.25 or weight.prose > 2 * _ARTICLE else body


def _is_outskirt(node: LexborNode, weight: Weight, core: Weight) -> bool:
    if node.tag in ("p", "a") or node.css_first("h1, th, pre") or weight.characters > core.characters:
        return False
    if re.search(r"\b(?:ref|foot ?note|biblio|cit|author|byline|download|pag)", _names(node.attributes)):
        return False
    links = node.css("a[href]")
    if len(links) < 3:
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


def _suspicion(names: str) -> bool:
    return bool(_FURNITURE.search(names) or _MAYBE_FURNITURE.search(names) or _COMMENTS.search(names))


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


def _empty(node: LexborNode) -> None:
    for child in list(node.iter(include_text=True)):
        child.decompose()
