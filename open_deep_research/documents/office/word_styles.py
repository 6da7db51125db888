"""What a Word document's styles and lists make of a paragraph or a run."""

import re
from collections.abc import Callable
from functools import cached_property
from html import unescape
from typing import NamedTuple

from open_deep_research.documents.numerals import numeral
from open_deep_research.documents.office.markup import Look, emphasis, integer

_HEADING = re.compile(r"heading ?([1-9])|title", re.IGNORECASE)
_COUNTER = re.compile(r"%([1-9])")
_SCRIPTS = {"superscript": "^", "subscript": "_"}
_LONGEST_INHERITANCE = 12


def value(xml: str, name: str) -> str:
    """The first attribute of that name."""
    return unescape(xml.partition(f' {name}="')[2].partition('"')[0])


def setting(xml: str, name: str) -> str | None:
    """The value of the first element of that name: empty if it has none, and None if it is absent."""
    found = re.search(rf"<w:{name}\b([^>]*)", xml) if f"<w:{name}" in xml else None
    return value(found[1], "w:val") if found else None


def is_on(xml: str, name: str) -> bool:
    return setting(xml, name) not in (None, "0", "false", "off")


def _definitions(xml: str, tag: str, key: str) -> dict[str, str]:
    return {value(f" {item}", key): item.partition(f"</{tag}>")[0] for item in xml.split(f"<{tag} ")[1:]}


class Role(NamedTuple):
    heading: int = 0
    list_id: str = ""
    level: int = 0


class Styles:
    def __init__(self, load: Callable[[str], str]) -> None:
        """`load` gives the XML of a kind of part."""
        self._load = load
        self._counters: dict[str, dict[int, int]] = {}
        self._levels: dict[str, tuple[str, list[tuple[str, str, int]]]] = {}

    @cached_property
    def _styles(self) -> dict[str, str]:
        return _definitions(self._load("styles"), "w:style", "w:styleId")

    @cached_property
    def _lists(self) -> tuple[dict[str, str], dict[str, str]]:
        xml = self._load("numbering")
        return _definitions(xml, "w:num", "w:numId"), _definitions(xml, "w:abstractNum", "w:abstractNumId")

    def _with_inherited(self, properties: str, reference: str) -> str:
        """The properties, then their style's, and so on: the first mention of a setting is the one in force."""
        properties = properties.partition(f"<w:{reference[0]}PrChange")[0]
        name = setting(properties, reference)
        for _ in range(_LONGEST_INHERITANCE):
            if not name:
                break
            style = self._styles.get(name, f'<w:name w:val="{name}"/>')
            properties += style
            name = setting(style, "basedOn")
        return properties

    def look(self, properties: str) -> Look:
        xml = self._with_inherited(properties, "rStyle")
        return Look(
            emphasis(bold=is_on(xml, "b"), italic=is_on(xml, "i")),
            _SCRIPTS.get(setting(xml, "vertAlign") or "", ""),
            is_on(xml, "strike") or is_on(xml, "dstrike"),
            is_on(xml, "vanish"),
        )

    def role(self, properties: str) -> Role:
        xml = self._with_inherited(properties, "pStyle")
        named = _HEADING.fullmatch(setting(xml, "name") or "")
        heading = int(named[1] or 1) if named else (integer(setting(xml, "outlineLvl"), 9) + 1) % 10
        list_id = setting(xml, "numId") or ""
        return Role(min(heading, 6), "" if list_id == "0" else list_id, min(max(integer(setting(xml, "ilvl")), 0), 8))

    def label(self, role: Role) -> str:
        """The bullet or number of the next item of a list, as Word shows it."""
        if role.list_id not in self._levels:
            self._levels[role.list_id] = self._start_list(role.list_id)
        sequence, levels = self._levels[role.list_id]
        style, pattern, start = levels[role.level]
        counters = self._counters.setdefault(sequence, {})
        counters[role.level] = counters.get(role.level, start - 1) + 1
        for deeper in range(role.level + 1, 9):
            counters.pop(deeper, None)
        if style == "bullet":
            return "-"

        def counter(match: re.Match[str]) -> str:
            level = int(match[1]) - 1
            style, _, start = levels[level]
            return "" if style == "none" else numeral(counters.setdefault(level, start), style)

        return _COUNTER.sub(counter, pattern).strip()

    def _start_list(self, list_id: str) -> tuple[str, list[tuple[str, str, int]]]:
        """Lists with one definition count on from each other, unless one says where to start."""
        lists, definitions = self._lists
        own = lists.get(list_id, "")
        sequence = setting(own, "abstractNumId") or ""
        if shared := setting(definitions.get(sequence, ""), "numStyleLink"):
            sequence = next((key for key, xml in definitions.items() if setting(xml, "styleLink") == shared), sequence)
        defined = _definitions(definitions.get(sequence, ""), "w:lvl", "w:ilvl")
        overrides = _definitions(own, "w:lvlOverride", "w:ilvl")
        levels = []
        for level in range(9):
            xml = overrides.get(str(level), "") + defined.get(str(level), "")
            restart = setting(xml, "startOverride")
            if restart:
                self._counters.get(sequence, {}).pop(level, None)
            style = setting(xml, "numFmt") or ("decimal" if xml else "bullet")
            levels.append((style, (setting(xml, "lvlText") or "")[:100], integer(restart or setting(xml, "start"))))
        return sequence, levels
