"""Bring out the footnotes that a page shows only at a click or under the pointer."""

import re
from collections import Counter

from selectolax.lexbor import LexborHTMLParser, LexborNode

from open_deep_research.documents.html.features import ancestors, is_within, weigh
from open_deep_research.documents.html.hidden import MAYBE_HIDDEN, hidden_from
from open_deep_research.documents.html.names import names_of

_FOLDED = f'{MAYBE_HIDDEN}, [role="tooltip"], [popover], span[class*="note" i]'
_NOTE_NAME = re.compile(r"(?:foot|end|side|margin|rear) ?note|\bfn\b|\bnoteref\b")
_GLOSS_NAME = re.compile(r"\b(?:note|annotation|tooltip)")
_MARK = re.compile(r"[\[(]?(?:\d{1,3}|[a-z]|[*†‡§¹²³⁴-⁹?ⓘ]{1,3})[\])]?")
_POINTERS = ("aria-describedby", "aria-details", "aria-controls", "popovertarget")
_REFERENCES = ", ".join(['a[href^="#"]', *(f"[{name}]" for name in _POINTERS)])
_HIDING = ("hidden", "style", "class", "aria-hidden", "popover")
_WORDS = re.compile(r"\w[^\w\s]*+\s\W*+\w\S*+\s\W*+\w|[\u2e80-\u9fff]{4}")
_PROSE = ("p", "li", "td", "th", "dd", "blockquote", "figcaption", "caption")
_MAX_CANDIDATES = 2000


def reveal_notes(tree: LexborHTMLParser) -> None:
    _spell_out_attributes(tree)
    folded = list({node.mem_id: node for node in tree.css(_FOLDED)[:_MAX_CANDIDATES] if _is_folded(node)}.values())
    if not folded or tree.body is None:
        return
    targets = _targets_of_marks(tree)
    notes = [(node, text) for node in folded if _is_note(node, targets) and (text := node.text().strip())]
    if not notes:
        return
    page, copies = tree.body.text(), Counter(text for _, text in notes)
    main, shown = tree.css_first('main, [role="main"]'), set()
    for node, text in notes:
        is_inner = any(outer.mem_id in shown for outer in ancestors(node, 8))
        # A pop-up often repeats a note from the list at the foot of the page.
        if is_inner or page.count(text) <= copies[text] or not _WORDS.search(text):
            _show(node, None if is_inner else main, is_inner=is_inner)
            shown.add(node.mem_id)


def _is_folded(node: LexborNode) -> bool:
    attributes = node.attributes
    if hidden_from(node) or attributes.get("role") == "tooltip" or "popover" in attributes:
        return node.tag not in ("body", "html", "tr", "td", "th")
    # A style sheet may hide it. Shown as it stands, it would run into its own mark.
    return node.tag == "span" and _is_named_note(node) and _mark_before(node) is not None and _is_in_a_line(node)


def _is_note(node: LexborNode, targets: set[str]) -> bool:
    if not _WORDS.search(text := node.text()) and not (hidden_from(node) == "everyone" and _is_named_note(node)):
        return False
    if _MARK.fullmatch(text.strip()) or node.css_first("input, form, nav") or is_within(node, ("nav", "form"), 2):
        return False
    if node.id in targets or (targets and any(inner.id in targets for inner in node.css("[id]"))):
        return True
    if hidden_from(node) in ("eyes", "screen readers"):
        # Beside a note's mark, such text only says where the link leads.
        return _is_named_note(node) and not is_within(node, ("a", "button"), 2)
    if _is_named_note(node) or (node.parent is not None and _is_named_note(node.parent)):
        return True
    is_gloss = _GLOSS_NAME.search(f"{names_of(node.attributes)} {node.attributes.get('role')}")
    return bool(is_gloss or _mark_before(node)) and _is_in_a_line(node) and weigh(node).link_density < 0.5


def _is_named_note(node: LexborNode) -> bool:
    attributes = node.attributes
    kinds = f"{names_of(attributes)} {attributes.get('role')} {attributes.get('epub:type')}"
    return attributes.get("role") == "note" or bool(_NOTE_NAME.search(kinds))


def _is_in_a_line(node: LexborNode) -> bool:
    """Tell whether it stands in running text, and not in a list of notes or among controls."""
    for outer in ancestors(node, 3):
        if _WORDS.search(outer.text(deep=False)):
            return True
        if outer.tag in _PROSE:
            return outer.tag in ("td", "th") or bool(outer.text(deep=False, strip=True).strip("0123456789.) "))
    return False


def _mark_before(node: LexborNode) -> LexborNode | None:
    earlier = node.prev
    if earlier is not None and earlier.is_text_node and not earlier.text().strip():
        earlier = earlier.prev
    return earlier if earlier is not None and _MARK.fullmatch(earlier.text().strip()) else None


def _targets_of_marks(tree: LexborHTMLParser) -> set[str]:
    targets: set[str] = set()
    for node in tree.css(_REFERENCES):
        if _MARK.fullmatch(node.text().strip()) and _is_in_a_line(node):
            attributes = node.attributes
            targets.update(name for pointer in _POINTERS for name in (attributes.get(pointer) or "").split())
            targets.add((attributes.get("href") or "")[1:])
    return targets - {""}


def _show(node: LexborNode, main: LexborNode | None, *, is_inner: bool) -> None:
    for name in _HIDING:
        if name in node.attributes:
            del node.attrs[name]
    node.attrs["role"] = "note"
    if is_inner:
        return
    if _is_in_a_line(node):
        mark = _mark_before(node)
        is_bare = mark is not None and mark.prev is None and mark.is_text_node and not is_within(node, ("sup",), 2)
        if mark is not None and is_bare and _is_named_note(mark.parent or mark) and mark.text().isdecimal():
            # The page's style raises the mark. Unraised, it would add a digit to the figure before it.
            mark.insert_before("^")
        node.insert_before(" [Note: ")
        node.insert_after("] ")
    elif main is not None and not _holds(main, node) and not _holds(node, main):
        main.insert_child(node)


def _holds(outer: LexborNode, node: LexborNode) -> bool:
    return any(level.mem_id == outer.mem_id for level in (node, *ancestors(node, 200)))


def _spell_out_attributes(tree: LexborHTMLParser) -> None:
    """Write out the notes that a mark holds in an attribute, for a script or the browser to show."""
    names = ("data-footnote", "data-note", "data-tooltip", "data-content", "data-bs-content", "title")
    holders = ", ".join(f"[{name}]" for name in names)
    marks = tree.css(f':is(sup, sup > *, [class*="note" i], [data-footnote]):is({holders})')
    for node in marks[:_MAX_CANDIDATES]:
        attributes = node.attributes
        text = next((value for name in names if _WORDS.search(value := attributes.get(name) or "")), "")
        leads_on = len(attributes.get("href") or "") > 1
        if text and not leads_on and _MARK.fullmatch(node.text().strip()):
            outer = node.parent if node.parent is not None and node.parent.tag == "sup" else node
            outer.insert_after(f" [Note: {LexborHTMLParser(text).text().strip()}] ")
