"""Find the forms, buttons and empty containers behind which a page may hold more.

They are told by their structure, in any language. Pruning would remove them all, so each leaves an empty placeholder
beside it first. Those in menus, footers and advertisements go with their surroundings, and the rest are written out.
"""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from selectolax.lexbor import LexborHTMLParser, LexborNode

from open_deep_research.documents.html import forms
from open_deep_research.documents.html.features import (
    PARAGRAPH,
    PLACEHOLDER,
    ancestors,
    earlier_siblings,
    is_element,
)
from open_deep_research.documents.html.hidden import hidden_from
from open_deep_research.documents.html.links import Links
from open_deep_research.documents.html.names import BOILERPLATE, has_boilerplate_name, names_of

CONTROL_LINE = re.compile(r"\[(Form|Button): (.*)\]$", re.MULTILINE)
BUTTONS = 'button, input[type="button"], [role="button"], a[href="#"], a[href^="javascript:"], a[onclick]:not([href])'
SCRIPTS = 'script:not([type*="json"])'

_OPENS_MENU = ("aria-haspopup", "aria-expanded", "aria-pressed", "popovertarget", "disabled")
_ITEMS = ("li", "tr", "div", "article", "section", "a", "dd", "figure", "p")
_HEADINGS = ("h1", "h2", "h3", "h4")
# What one of these fills stays empty however long the browser waits.
_SENDERS = ("form", "button", "select")
_QUOTED_NAME = re.compile(r"""["'`]([#.]?[\w-]{1,60})(?=["'`])""")
_SHORT_ROWS = 5
_LOADING = re.compile(r".{0,30}(?:…|\.\.\.)")
_LONGEST_LABEL = 40
_LONG_ARTICLE = 3000
_MOST_CANDIDATES = 300
_MOST_LINES = 12


class Controls:
    """The controls of one page. It is made before scripts are stripped and the page is pruned."""

    def __init__(self, tree: LexborHTMLParser, links: Links) -> None:
        self.has_gap = False
        """Whether the content has an empty container that a script may fill."""
        self.needs_rendering = False
        """Whether it is likely that one does."""
        self._tree = tree
        self._found: list[tuple[str, str]] = []
        if (body := tree.body) is None:
            return
        self._mark_forms(body, links, has_script=bool(scripts := tree.css(SCRIPTS)))
        if scripts or tree.css_first("[onclick]"):
            self._mark_buttons(body)
        if scripts:
            self._mark_gaps(body, " ".join(script.text() for script in scripts))

    def write_into(self, root: LexborNode) -> None:
        """Turn the placeholders that are left in `root` into lines of text."""
        written: set[str] = set()
        is_long = bool(self._found) and len(root.text(strip=True)) > _LONG_ARTICLE
        for placeholder in root.css(PLACEHOLDER):
            number = placeholder.attributes.get("number") or ""
            if not number.isdecimal() or len(number) > 6 or int(number) >= len(self._found):
                continue
            kind, line = self._found[int(number)]
            if kind in ("gap", "likely gap"):
                self.has_gap = True
                self.needs_rendering |= kind == "likely gap"
            elif line not in written and len(written) < _MOST_LINES and not (kind == "site search" and is_long):
                written.add(line)
                paragraph = self._tree.create_node("p")
                paragraph.insert_child(line)
                placeholder.insert_after(paragraph)
            placeholder.decompose()

    def _mark(self, node: LexborNode, kind: str, line: str = "") -> None:
        placeholder = self._tree.create_node(PLACEHOLDER)
        placeholder.attrs["number"] = str(len(self._found))
        while (following := node.next) is not None and following.tag == PLACEHOLDER:
            node = following
        node.insert_after(placeholder)
        self._found.append((kind, line))

    def _mark_forms(self, body: LexborNode, links: Links, *, has_script: bool) -> None:
        candidates = body.css("form, select:not(form select)" if has_script else "form")[:_MOST_CANDIDATES]
        labels = forms.labels_by_id(body) if candidates else {}
        for form in candidates:
            extent = forms.extent_of(form)
            fields = extent.css(forms.FIELDS)
            if _is_hidden(form) or forms.is_personal(form) or not (fields or _list_before(form)):
                continue
            if not (line := forms.describe(form, links, labels)):
                continue
            is_in_content = any(outer.tag in ("main", "article") for outer in ancestors(form, 30))
            is_in_content |= _block_before(form) in ("p", "h1", "h2")
            is_site_search = len(fields) == 1 and fields[0].tag == "input" and not is_in_content
            # Some sites wrap the whole page in one form.
            place = fields[-1] if fields and form.css_first("main, h1") else extent
            around = [outer for outer in ancestors(place, 4) if outer.attributes.get("role") == "search"]
            self._mark(around[-1] if around else place, "site search" if is_site_search else "form", f"[Form: {line}]")

    def _mark_buttons(self, body: LexborNode) -> None:
        buttons = [(node, forms.label_of(node)) for node in body.css(BUTTONS)]
        # One that each item has, such as "Reply" or "Copy", acts on that item.
        uses = Counter(label for _, label in buttons)
        rare = [(node, label) for node, label in buttons if 0 < len(label) <= _LONGEST_LABEL and uses[label] <= 2]
        for button, label in rare[:_MOST_CANDIDATES]:
            if any(name in button.attributes for name in _OPENS_MENU) or _is_hidden(button) or _is_in_form(button):
                continue
            rows = _list_before(button)
            if rows is not None and not _is_site_furniture(button):
                # It stays or goes with its list.
                self._mark(_end_of(rows), "button", f"[Button: {label}]")
            elif rows is not None or _precedes_table(button):
                self._mark(button, "button", f"[Button: {label}]")

    def _mark_gaps(self, body: LexborNode, code: str) -> None:
        for table in body.css("table")[:_MOST_CANDIDATES]:
            if _lacks_rows(table) and not _is_hidden(table):
                self._mark(table, "likely gap")
        quoted = set(_QUOTED_NAME.findall(code))
        containers = body.css(":is(div, section, ul, ol):is([id], [class], [aria-busy])")
        for node in islice(filter(_is_empty, containers), _MOST_CANDIDATES):
            attributes = node.attributes
            selectors = {node.id, f"#{node.id}", *(f".{name}" for name in (attributes.get("class") or "").split())}
            is_awaited = bool(quoted & selectors or attributes.get("aria-busy") == "true" or node.text(strip=True))
            if not (node.id or is_awaited) or (before := _block_before(node)) not in (*_HEADINGS, "p", *_SENDERS):
                continue
            if _is_hidden(node) or has_boilerplate_name(names_of(attributes)):
                continue
            is_likely = is_awaited or before in _HEADINGS or node.tag in ("ul", "ol")
            self._mark(node, "likely gap" if is_likely and before not in _SENDERS else "gap")


def _end_of(rows: LexborNode) -> LexborNode:
    """Return the node after which a line about the rows belongs: outside their table, but inside the main content."""
    if rows.tag == "tbody":
        return rows.parent or rows
    return (rows.last_child or rows) if rows.tag == "main" else rows


def _is_hidden(node: LexborNode) -> bool:
    return any(hidden_from(each) == "everyone" for each in (node, *ancestors(node, 6)) if each.is_element_node)


def _is_in_form(button: LexborNode) -> bool:
    """Tell whether the form's own line stands for it."""
    form = next((outer for outer in ancestors(button, 6) if outer.tag == "form"), None)
    return form is not None and form.css_first("table, h1, li") is None


def _is_empty(node: LexborNode) -> bool:
    if len(list(islice(node.traverse(), 5))) > 4 or node.css_first("img, iframe, video, a, input, script, svg"):
        return False
    text = node.text(strip=True)
    return not text or bool(_LOADING.fullmatch(text))


def _lacks_rows(table: LexborNode) -> bool:
    """Tell whether it has no data. One cell across the table says "Loading" in some language."""
    is_spacer = table.css_first("td") and not (table.id or table.css_first("th, thead, caption, tbody[id]"))
    if is_spacer or table.css_first("img, input, svg"):
        return False
    filled = list(islice((cell for cell in table.css("td:not(thead td)") if cell.text(strip=True)), 2))
    if not filled:
        return len(table.css("tr:has(th)")) <= 2
    return len(filled) == 1 and ("colspan" in filled[0].attributes or _is_empty(filled[0]))


def _earlier(node: LexborNode) -> Iterator[LexborNode]:
    return (each for each in earlier_siblings(node) if each.tag not in ("script", "style", "br", "hr"))


def _with_wrappers(node: LexborNode) -> Iterator[LexborNode]:
    """Yield the element, and those round it that hold little else."""
    yield node
    for outer in ancestors(node, 3):
        if outer.tag == "body" or len(outer.text(strip=True)) > PARAGRAPH / 2:
            return
        yield outer


def _list_before(node: LexborNode) -> LexborNode | None:
    """Return the list or table that it follows or closes, or the last of the items before it."""
    for level in _with_wrappers(node):
        if level.tag == "tfoot":
            return level.parent
        before = list(islice(_earlier(level), _SHORT_ROWS))
        if _is_series(before):
            return level.parent if level.tag == "tr" else before[0]
        for block in before:
            if _holds_series(block):
                return block
            if len(block.text(strip=True)) > PARAGRAPH / 2:
                return None
    return None


def _is_site_furniture(button: LexborNode) -> bool:
    """Tell whether it is in a menu, a sharing bar or the like. A list may have a "footer" of its own."""
    levels = list(_with_wrappers(button))
    names = " ".join(names_of(level.attributes) for level in levels).replace("footer", "")
    return any(level.tag in ("nav", "header", "footer", "aside") for level in levels) or bool(BOILERPLATE.search(names))


def _block_before(node: LexborNode) -> str:
    """Return the tag of the element before it or before its wrapper, or ""."""
    return next((block.tag or "" for level in _with_wrappers(node) for block in _earlier(level)), "")


def _precedes_table(node: LexborNode) -> bool:
    """Tell whether a table or an empty container comes next, as under a row of tabs."""
    for level in _with_wrappers(node):
        following = level.next
        while following is not None and not is_element(following):
            following = following.next
        if following is not None and following.tag == "table":
            return True
        if following is not None and following.tag in ("div", "ul") and following.id and _is_empty(following):
            return True
    return False


def _holds_series(block: LexborNode) -> bool:
    """Tell whether it is, or ends with, a table, a list or a grid of cards."""
    for _ in range(4):
        if block.tag == "table" or (block.tag in ("ul", "ol") and len(block.text(strip=True)) > _LONGEST_LABEL / 2):
            return True
        children = [child for child in block.iter() if is_element(child)]
        if _is_series(children[::-1]):
            return True
        last = next((child for child in children[::-1] if len(child.text(strip=True)) > _LONGEST_LABEL), None)
        if last is None or block.tag == "pre":
            return False
        block = last
    return False


def _is_series(items: list[LexborNode]) -> bool:
    """Tell whether the first few are alike. Paragraphs are alike in any prose, so they must be many and short."""
    are_paragraphs = bool(items) and items[0].tag == "p"
    needed = _SHORT_ROWS if are_paragraphs else 3
    kinds = {(item.tag, *(item.attributes.get("class") or "").split()[:1]) for item in items[:needed]}
    if len(items) < needed or len(kinds) > 1 or items[0].tag not in _ITEMS:
        return False
    lengths = [len(item.text(strip=True)) for item in items[:needed]]
    return min(lengths) > 0 and (not are_paragraphs or max(lengths) < PARAGRAPH / 2)
