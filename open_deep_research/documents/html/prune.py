"""Find a page's main content and remove the site's boilerplate from it.

No one sign is trusted. An element goes when its tag, role or name says that it is boilerplate and its text agrees,
or when it stands outside the main text and consists of links. When in doubt it stays.
"""

import re
from collections.abc import Iterator
from functools import cache, cached_property
from itertools import islice

from selectolax.lexbor import LexborNode

from open_deep_research.documents.html import hidden
from open_deep_research.documents.html.features import (
    HEADINGS,
    PARAGRAPH,
    Weight,
    ancestors,
    earlier_siblings,
    is_element,
    is_link_list,
    is_within,
    neighbours,
    states_amount,
    weigh,
)
from open_deep_research.documents.html.names import (
    BOILERPLATE,
    MAYBE_BOILERPLATE,
    PAGER,
    has_boilerplate_name,
    is_named_after_heading,
    names_of,
)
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
_NAMED = ":is(div, section, aside, ul, ol, p, table, td, figure, header, footer):is([class], [id])"

_WRAPPERS = frozenset({"div", "main", "article", "section", "center", "form", "table", "tbody", "tr", "td", "span"})
_TYPED_FIELDS = 'input:is(:not([type]), [type="text"], [type="email"], [type="search"], [type="password"])'
_LABEL = 40
_ARTICLE = 1000


class Pruner:
    """A boilerplate remover for one page, which it changes in place."""

    def __init__(self, body: LexborNode, title: str) -> None:
        self.root, self._page = _main_landmark(body)
        # Nested candidates weigh the same text again and again. Past this much, the rest are simply kept.
        self._allowance = 30 * self._page.characters + 100_000
        self._title = " ".join(title.split())
        self._silent_cells: dict[int, bool] = {}
        self._toggles: set[int] = set()
        # Controls go first, but the blocks that held them are judged by them later.
        self._held_field: set[int] = set()
        self._held_button: set[int] = set()

    def prune(self) -> LexborNode:
        self._drop_controls()
        self._drop_hidden()
        self._drop_landmarks()
        self._drop_named()
        self._drop_surroundings()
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
        """Tell whether it wraps the page's content, whatever its name."""
        if weight.prose > self._page.prose / 2 or weight.characters > self._page.characters * 0.7:
            return True
        return weight.prose > PARAGRAPH and node.css_first(f"h1, {_MAIN}") is not None and weight.link_density < 0.3

    def _drop_controls(self) -> None:
        for node in self._find(_CONTROLS):
            if len(node.text(strip=True)) < self._page.characters / 2 or node.tag == "select":
                if node.tag == "textarea":
                    self._held_field.update(outer.mem_id for outer in ancestors(node, 4))
                node.decompose()
        for link in self._find('a[href^="#"]'):
            text = link.text(strip=True)
            if text in ("¶", "#", "§", "🔗", "↩", "↩︎", "↑", "^") or text.lower().startswith(("skip to", "jump to")):
                _remove(link)

    def _drop_hidden(self) -> None:
        # Twins are judged by each other, so none goes until all are judged.
        for node in [node for node in self._find(hidden.MAYBE_HIDDEN) if self._is_hidden_machinery(node)]:
            node.decompose()

    def _is_hidden_machinery(self, node: LexborNode) -> bool:
        audience = hidden.hidden_from(node)
        if not audience or hidden.is_structural(node):
            return False
        weight = self._weigh(node)
        if not weight.characters:
            return True
        if hidden.is_passage(node, weight):
            self._is_folded(node, weight)
            return False
        if audience == "eyes":
            return not hidden.is_spoken_value(node)
        if audience == "screen readers" and (self._is_in_silent_cell(node) or hidden.is_shown_value(node)):
            return False
        return not self._is_folded(node, weight)

    def _is_in_silent_cell(self, node: LexborNode) -> bool:
        cell = next((outer for outer in ancestors(node, 3) if outer.tag in ("td", "th")), None)
        if cell is not None and cell.mem_id not in self._silent_cells:
            self._silent_cells[cell.mem_id] = hidden.is_silent(cell)
        return cell is not None and self._silent_cells[cell.mem_id]

    def _is_folded(self, node: LexborNode, weight: Weight) -> bool:
        """Tell whether a click opens it. The button that does so is then its heading, and is marked to stay."""
        if not hidden.is_panel(node, weight):
            return False
        toggle = hidden.toggle_before(node) or self._controllers.get(node.id or "")
        if toggle is not None:
            self._toggles.update(button.mem_id for button in toggle.css("button"))
        return toggle is not None

    @cached_property
    def _controllers(self) -> dict[str, LexborNode]:
        controls = self.root.css("[aria-controls]")
        return {name: node for node in controls for name in (node.attributes["aria-controls"] or "").split()}

    def _drop_landmarks(self) -> None:
        for node in self._find(_LANDMARKS):
            weight = self._weigh(node)
            if not self._is_the_content(node, weight) and self._is_boilerplate_landmark(node, weight):
                if node.tag in ("form", "button"):
                    held = self._held_field if node.tag == "form" and self._has_field(node) else self._held_button
                    held.update(outer.mem_id for outer in ancestors(node, 4))
                node.decompose()
        self._page = weigh(self.root)

    def _is_boilerplate_landmark(self, node: LexborNode, weight: Weight) -> bool:
        tag, attributes = node.tag, node.attributes
        if tag == "button":
            if "aria-expanded" in attributes or node.mem_id in self._toggles:
                return False
            return not is_within(node, ("h2", "h3", "h4", "th", "dt", "p"), 2)
        if tag == "noscript":
            return weight.characters > 0 or node.css_first("img[alt]") is None
        if tag == "form":
            return self._is_only_a_form(node, weight)
        names = names_of(attributes)
        if PAGER.search(f"{names} {(attributes.get('aria-label') or '').lower()}"):
            return False
        is_inner = self._is_inner(node)
        if tag == "header" or attributes.get("role") == "banner":
            if node.css_first("h1") or is_within(node, ("article", "section", "li"), 30):
                return False
            return not is_inner and (weight.link_density > 0.3 or not node.css_first("h2, h3"))
        if tag == "footer" or attributes.get("role") == "contentinfo":
            return not is_inner or (weight.link_density > 0.5 and weight.prose < PARAGRAPH)
        if tag == "aside" or attributes.get("role") == "complementary":
            if re.search(r"note|infobox|admonition|callout", f"{names} {attributes.get('role')}"):
                return False
            return not is_inner or weight.link_density > 0.3
        return not self._is_contents(node, weight)

    def _is_inner(self, node: LexborNode) -> bool:
        return self.root.tag != "body" or is_within(node, ("main", "article", "section", "blockquote", "figure"), 30)

    def _has_field(self, node: LexborNode) -> bool:
        return node.mem_id in self._held_field or node.css_first(_TYPED_FIELDS) is not None

    def _is_only_a_form(self, node: LexborNode, weight: Weight) -> bool:
        """Tell whether it is only a form. A shop may wrap a product's details in its order form."""
        if weight.prose >= _ARTICLE or node.css_first("th, pre") or states_amount(node):
            return False
        told = weight.prose - sum(len(control.text(strip=True)) for control in node.css("label, button, legend"))
        return told < (PARAGRAPH if self._has_field(node) or not self._is_inner(node) else _LABEL / 4)

    def _drop_named(self) -> None:
        is_suspect = cache(lambda name: bool(name) and has_boilerplate_name(names_of({"class": name})))
        for node in self._find(_NAMED):
            attributes = node.attributes
            label = attributes.get("class"), attributes.get("id")
            if any(map(is_suspect, label)) and self._is_named_boilerplate(node):
                self._remove_all_but_title(node)

    def _remove_all_but_title(self, node: LexborNode) -> None:
        """Remove a block, but keep the title if the page has no other headline."""
        children = list(node.iter(include_text=True)) if self._lacks_headline else []
        others = [child for child in children if not self._states_title(child)]
        for junk in others if len(others) < len(children) else [node]:
            _remove(junk)

    @cached_property
    def _lacks_headline(self) -> bool:
        return self.root.css_first("h1") is None

    def _states_title(self, node: LexborNode) -> bool:
        if not node.is_element_node:
            return False
        lines = (" ".join(block.text(deep=False).split()) for block in node.css("div, p, h2, h3")[:10])
        return any(len(line) > len(self._title) / 4 and line in self._title for line in lines)

    def _is_named_boilerplate(self, node: LexborNode) -> bool:
        names = names_of({"class": node.attributes.get("class")} if is_named_after_heading(node) else node.attributes)
        weight = self._weigh(node)
        if self._is_the_content(node, weight) or PAGER.search(names):
            return False
        if BOILERPLATE.search(names):
            suspect = (weight.prose < _ARTICLE or weight.link_density > 0.2) and self._matches_its_name(node, weight)
        else:
            suspect = weight.link_density > 0.5 and bool(MAYBE_BOILERPLATE.search(names))
            suspect = suspect and not _is_title(node) and not self._is_index_entry(node, weight)
        if not suspect or node.css_first("h1, pre" if weight.link_density > 0.5 else "h1, pre, th"):
            return False
        return not _is_in_data(node) and not self._is_contents(node, weight)

    def _matches_its_name(self, node: LexborNode, weight: Weight) -> bool:
        """Tell whether a block named like boilerplate is also built like it. "share" is an ordinary word, too."""
        if not weight.characters:
            return node.css_first("figcaption, img[alt]:not(a img)") is None or not self._is_inner(node)
        if weight.link_density <= 0.5 and states_amount(node):
            return False
        if is_link_list(node, weight) or (self._has_field(node) and weight.prose < 2 * PARAGRAPH):
            return True
        has_heading = node.css_first(HEADINGS) is not None
        has_button = node.mem_id in self._held_button
        if self._is_inner(node) or _is_amid_text(node):
            # All that is left of an advertisement or a row of buttons is a label, such as "Share this".
            is_label = weight.characters < _LABEL and not has_heading and not any(map(str.isdigit, node.text()))
            return is_label and (has_button or _only_names_itself(node))
        # At the page's edge, only a section of plain prose, or one of a row of cards, outweighs its name.
        return not has_heading or not (_is_one_of_a_row(node) or (weight.link_density < 0.2 and not has_button))

    def _is_contents(self, node: LexborNode, weight: Weight) -> bool:
        """Tell whether the links are a table of contents, on a page that says little else."""
        if self._page.prose > min(2 * _ARTICLE, 3 * weight.linked):
            return False
        earlier = islice(earlier_siblings(node), 6)
        return any(block.tag != "header" and block.css_first(HEADINGS) is not None for block in earlier)

    def _is_index_entry(self, node: LexborNode, weight: Weight) -> bool:
        """Tell whether the links are the content of a front page or an index. Menus have shorter labels."""
        if self._page.link_density < 0.4:
            return False
        return weight.linked / len(node.css("a[href]")) > (25 if self.root.tag == "body" else 12)

    def _drop_surroundings(self) -> None:
        """Walk down to the element that holds the main text, dropping the menus and teasers met on the way."""
        page = weigh(self.root)
        if page.prose < _ARTICLE / 2:
            return
        node, weight = self.root, page
        for _ in range(40):
            children = [child for child in node.iter() if is_element(child)]
            if not any(child.tag in _WRAPPERS for child in children):
                return
            if any(child.tag in ("h2", "h3", "pre", "dl") for child in children):
                return
            is_wrapper = len(children) == 1 and not node.text(deep=False, strip=True)
            weights = [weight] if is_wrapper else [weigh(child) for child in children]
            index = max(range(len(children)), key=lambda index: weights[index].prose)
            core, weight = children[index], weights[index]
            if core.tag not in _WRAPPERS or weight.prose < page.prose * 0.6 or _has_similar_sibling(core, children):
                return
            if core.tag == "table" and not is_layout(core):
                return
            if weight.link_density < 0.35:
                for place, child in enumerate(children):
                    if place != index and _is_surrounding_menu(child, weights[place], weight, leads=place < index):
                        _remove(child)
            if core.tag == "article":
                return
            node = core


def _main_landmark(body: LexborNode) -> tuple[LexborNode, Weight]:
    """Return the element that the page declares as its main content, if it has a fair share of the text."""
    mains = [(main, weigh(main)) for main in body.css(_MAIN)[:10]]
    if not mains:
        return body, weigh(body)
    main, weight = max(mains, key=lambda pair: pair[1].characters)
    inside = {inner.mem_id for inner in main.css(_MAIN)} | {main.mem_id}
    is_alone = all(other.mem_id in inside or rival.prose <= PARAGRAPH for other, rival in mains)
    if is_alone and weight.prose > 2 * _ARTICLE:
        return main, weight
    whole = weigh(body)
    return (main, weight) if is_alone and weight.prose > whole.prose / 4 else (body, whole)


def _is_surrounding_menu(node: LexborNode, weight: Weight, core: Weight, *, leads: bool) -> bool:
    if node.tag in ("p", "a") or node.css_first("h1, th, pre") or weight.characters > core.characters:
        return False
    if re.search(r"\b(?:ref|foot ?note|biblio|cit|author|byline|download|pag)", names_of(node.attributes)):
        return False
    # A few links before the text are its headline, author and date.
    if len(node.css("a[href]")) < (6 if leads else 3):
        return False
    teasers = len(node.css(f":is({HEADINGS}) a, a :is({HEADINGS})"))
    return weight.link_density > 0.5 or (teasers >= 3 and weight.prose / teasers < 2 * PARAGRAPH)


def _has_similar_sibling(core: LexborNode, siblings: list[LexborNode]) -> bool:
    """Tell whether the element is one of a series, such as the posts of a thread or the sections of a chapter."""
    name = core.attributes.get("class")
    if not name and core.tag not in ("section", "article"):
        return False
    return any(node is not core and node.tag == core.tag and node.attributes.get("class") == name for node in siblings)


def _is_amid_text(node: LexborNode) -> bool:
    """Tell whether it, or its wrapper, follows a paragraph, heading or table at the same level."""
    return any(
        block.tag in ("p", "h1", "h2", "h3", "table")
        for level in (node, *ancestors(node, 1))
        for block in islice(earlier_siblings(level), 4)
    )


def _is_one_of_a_row(node: LexborNode) -> bool:
    """Tell whether a sibling shares its class, as with `plan popular` beside `plan`."""
    classes = set((node.attributes.get("class") or "").split())
    rivals = (set((other.attributes.get("class") or "").split()) for other in neighbours(node))
    return any(rival and rival < classes and not has_boilerplate_name(" ".join(rival)) for rival in rivals)


def _only_names_itself(node: LexborNode) -> bool:
    words = node.text(separator=" ").lower().split()
    return len(words) <= 3 and BOILERPLATE.match(" ".join(words)) is not None


def _is_title(node: LexborNode) -> bool:
    """Tell whether it is a headline, which may be all link without being a menu."""
    return len(node.css("a")) < 3 and node.css_first(HEADINGS) is not None


def _is_in_data(node: LexborNode) -> bool:
    """Tell whether it is in code or a data table, where a class such as "share" names a value."""
    for ancestor in (node, *ancestors(node, 7)):
        if ancestor.tag in ("pre", "code"):
            return True
        if ancestor.tag == "tbody" and ancestor.parent is not None:
            return ancestor.parent.css_first("th") is not None
    return False


def _remove(node: LexborNode) -> None:
    """Remove an element. A cell, or the target of a link, is only emptied."""
    if node.tag not in ("td", "a"):
        node.decompose()
        return
    for child in list(node.iter(include_text=True)):
        child.decompose()
