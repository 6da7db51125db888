"""Resolve the styles and list numbering of a Word document."""

import re
from typing import Literal, NamedTuple
from xml.etree.ElementTree import Element

from open_deep_research.documents.numerals import numeral
from open_deep_research.documents.office.markup import RunStyle, emphasis, integer

_HEADING = re.compile(r"heading ?([1-9])|title", re.IGNORECASE)
_COUNTER = re.compile(r"%([1-9])")
_SCRIPTS = {"superscript": "^", "subscript": "_"}
_PROPERTY_GROUPS = {"pPr", "rPr", "numPr", "lvl"}
_MAX_INHERITANCE = 12
_LIST_LEVELS = 9


def properties(element: Element | None) -> dict[str, str]:
    """Return the value of each property that `element` sets, by its tag. A bare switch has the value ""."""
    found: dict[str, str] = {}
    for child in () if element is None else element:
        if child.tag in _PROPERTY_GROUPS:
            found |= properties(child)
        elif child.tag == "rFonts":
            fonts = {name.rpartition("}")[2]: font for name, font in child.items()}
            if font := fonts.get("asciiTheme") or fonts.get("ascii") or fonts.get("hAnsi"):
                found["font"] = font
        else:
            found[child.tag] = child.get(":val", "")
    return found


def is_on(value: str | None) -> bool:
    return value not in (None, "0", "false", "off")


def _index(parent: Element | None, tag: str, key: str) -> dict[str, Element]:
    return {} if parent is None else {child.get(key, ""): child for child in parent.findall(tag)}


class ParagraphStyle(NamedTuple):
    heading: int = 0
    list_id: str = ""
    level: int = 0


class _ListLevel(NamedTuple):
    number_format: str
    pattern: str
    start: int


class WordStyles:
    def __init__(self, styles: Element | None, numbering: Element | None) -> None:
        self._styles = _index(styles, "style", ":styleId")
        self._lists = _index(numbering, "num", ":numId")
        self._definitions = _index(numbering, "abstractNum", ":abstractNumId")
        self._resolved: dict[str, dict[str, str]] = {}
        self._run_styles: dict[tuple[tuple[str, str], ...], RunStyle] = {}
        self._counters: dict[str, dict[int, int]] = {}
        self._levels: dict[str, tuple[str, list[_ListLevel]]] = {}

    def _inherited(self, style_id: str, depth: int = 0) -> dict[str, str]:
        """Return a style's properties, over those of the styles that it is based on."""
        if not style_id or depth == _MAX_INHERITANCE:
            return {}
        if style_id not in self._resolved:
            own = {"name": style_id} | properties(self._styles.get(style_id))
            self._resolved[style_id] = self._inherited(own.get("basedOn", ""), depth + 1) | own
        return self._resolved[style_id]

    def of_run(self, run: Element) -> RunStyle:
        own = properties(run.find("rPr"))
        key = tuple(own.items())
        if key not in self._run_styles:
            self._run_styles[key] = self._run_style(self._inherited(own.get("rStyle", "")) | own)
        return self._run_styles[key]

    def font(self, element: Element, kind: Literal["r", "p"]) -> str:
        """Return the font that a run ("r") or the style of a paragraph ("p") sets, if it sets one."""
        own = properties(element.find(f"{kind}Pr"))
        # A paragraph's own font is only that of its end mark.
        font = own.get("font") if kind == "r" else None
        return font or self._inherited(own.get(f"{kind}Style", "")).get("font", "")

    def _run_style(self, values: dict[str, str]) -> RunStyle:
        return RunStyle(
            emphasis(bold=is_on(values.get("b")), italic=is_on(values.get("i"))),
            _SCRIPTS.get(values.get("vertAlign", ""), ""),
            is_on(values.get("strike")) or is_on(values.get("dstrike")),
            is_on(values.get("vanish")),
        )

    def of_paragraph(self, paragraph: Element) -> ParagraphStyle:
        own = properties(paragraph.find("pPr"))
        values = self._inherited(own.get("pStyle", "")) | own
        named = _HEADING.fullmatch(values.get("name", ""))
        # Outline level 9 is body text.
        heading = int(named[1] or 1) if named else (integer(values.get("outlineLvl"), 9) + 1) % 10
        list_id = values.get("numId", "")
        level = min(max(integer(values.get("ilvl")), 0), _LIST_LEVELS - 1)
        return ParagraphStyle(min(heading, 6), "" if list_id == "0" else list_id, level)

    def next_label(self, style: ParagraphStyle) -> str:
        """Count a list item, and return its bullet or number as Word shows it."""
        if style.list_id not in self._levels:
            self._levels[style.list_id] = self._start_list(style.list_id)
        sequence, levels = self._levels[style.list_id]
        counters, own = self._counters.setdefault(sequence, {}), levels[style.level]
        counters[style.level] = counters.get(style.level, own.start - 1) + 1
        for deeper in range(style.level + 1, _LIST_LEVELS):
            counters.pop(deeper, None)
        if own.number_format == "bullet":
            return "-"

        def counter(match: re.Match[str]) -> str:
            level = int(match[1]) - 1
            number_format, _, start = levels[level]
            return "" if number_format == "none" else numeral(counters.setdefault(level, start), number_format)

        return _COUNTER.sub(counter, own.pattern).strip()

    def _start_list(self, list_id: str) -> tuple[str, list[_ListLevel]]:
        """Return a list's definition and levels. Lists with one definition share a count, unless one restarts it."""
        sequence = properties(self._lists.get(list_id)).get("abstractNumId", "")
        if shared := properties(self._definitions.get(sequence)).get("numStyleLink"):
            owners = (key for key, other in self._definitions.items() if properties(other).get("styleLink") == shared)
            sequence = next(owners, sequence)
        defined = _index(self._definitions.get(sequence), "lvl", ":ilvl")
        overrides = _index(self._lists.get(list_id), "lvlOverride", ":ilvl")
        levels = []
        for level in range(_LIST_LEVELS):
            values = properties(defined.get(str(level))) | properties(overrides.get(str(level)))
            if restart := values.get("startOverride"):
                self._counters.get(sequence, {}).pop(level, None)
            number_format = values.get("numFmt") or ("decimal" if values else "bullet")
            start = integer(restart or values.get("start"))
            levels.append(_ListLevel(number_format, values.get("lvlText", "")[:100], start))
        return sequence, levels
