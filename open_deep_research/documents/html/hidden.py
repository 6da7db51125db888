"""Tell hidden content, such as a collapsed answer, from hidden menus and controls."""

import re

from selectolax.lexbor import LexborNode

from open_deep_research.documents.html.features import (
    PARAGRAPH,
    Weight,
    earlier_siblings,
    is_within,
    neighbours,
    states_amount,
)

MAYBE_HIDDEN = '[hidden], [aria-hidden="true"], [style*="none"], [style*="hidden"], .sr-only, .visually-hidden, .hidden'
_HIDING_STYLE = re.compile(r"display: *none|visibility: *hidden", re.IGNORECASE)
_SENTENCE = re.compile(r"[a-zà-я]{2}[.!?,](?:\s|$)|[。，、।]")
_DIGIT = re.compile(r"\d")
_PANELS = ("div", "section", "p", "ul", "ol", "dl")
_TOGGLES = "button, h2, h3, h4, h5, h6, [aria-expanded]"


def hidden_from(node: LexborNode) -> str:
    """Return who the element is hidden from: "everyone", "eyes", "screen readers", or nobody ("")."""
    attributes = node.attributes
    if "hidden" in attributes:
        return "" if attributes["hidden"] == "until-found" else "everyone"
    if _HIDING_STYLE.search(attributes.get("style") or ""):
        return "everyone"
    label = attributes.get("class") or ""
    # "hidden md:block" is shown on any but the smallest screen.
    classes = [] if ":" in label else label.split()
    if "hidden" in classes:
        return "everyone"
    if attributes.get("aria-hidden") == "true":
        return "screen readers"
    return "eyes" if "sr-only" in classes or "visually-hidden" in classes else ""


def is_structural(node: LexborNode) -> bool:
    """Tell whether it is a tab, row or listing that opens at a click, or a cell that holds its column's place."""
    if node.tag in ("tr", "td", "th", "tbody", "dd") or node.attributes.get("role") == "tabpanel":
        return True
    return node.css_first("pre, table") is not None


def is_passage(node: LexborNode, weight: Weight) -> bool:
    return weight.prose >= PARAGRAPH and weight.link_density <= 0.3 and bool(_SENTENCE.search(node.text()))


def is_spoken_value(node: LexborNode) -> bool:
    """Tell whether screen-reader text stands for a value: a cell's icon, a rating, or a price split into parts."""
    if is_within(node, ("td", "th"), 3):
        return True
    if any(hidden_from(twin) == "screen readers" and _has_words(twin) for twin in neighbours(node)):
        return True
    return bool(_DIGIT.search(node.text())) and not is_within(node, ("a", "button"), 3)


def is_shown_value(node: LexborNode) -> bool:
    """Tell whether visible text that screen readers skip is a value that nothing beside it repeats."""
    return states_amount(node) and not any(_DIGIT.search(twin.text()) for twin in neighbours(node))


def is_silent(cell: LexborNode) -> bool:
    """Tell whether screen readers skip all that it says, such as a tick or a row of stars."""
    return len(cell.text(strip=True)) <= sum(len(sign.text(strip=True)) for sign in cell.css('[aria-hidden="true"]'))


def is_panel(node: LexborNode, weight: Weight) -> bool:
    """Tell whether it is text to read, and not a drop-down menu or form."""
    return node.tag in _PANELS and weight.link_density <= 0.5 and node.css_first("input, form") is None


def toggle_before(panel: LexborNode) -> LexborNode | None:
    """Return the question, heading or button that a folded panel stands under."""
    toggle = next(earlier_siblings(panel), None)
    if toggle is None or not 0 < len(label := toggle.text(strip=True)) < PARAGRAPH:
        return None
    if hidden_from(toggle):
        return None
    control = toggle.css_first(_TOGGLES)
    is_control = control is not None and len(control.text(strip=True)) > len(label) / 2
    return toggle if is_control or label.endswith(("?", "？")) else None


def _has_words(node: LexborNode) -> bool:
    return any(map(str.isalnum, node.text()))
