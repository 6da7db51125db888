"""Finds the footnotes and reference lists of someone else's text, and the addresses in them."""

import re
from dataclasses import dataclass, field, replace
from itertools import pairwise
from urllib.parse import quote

from open_deep_research.citations.segments import addresses_in
from open_deep_research.core.evidence import without_links
from open_deep_research.retrieval.terms import plain_words

YEAR = r"(?:1[5-9]|20)\d\d[a-z]?"
TARGET = r"(?:[^()\s]|\([^()\s]*+\))++"
IDENTIFIER = (
    r"(?:\b(?i:doi): ?|(?<![\w/.=]))(?P<doi>10\.\d{4,9}/(?:[^\s()\[\]<>\"|`]|\([^\s()]*+\))+(?<![.,;:*]))"
    r"|\b(?i:arxiv): ?(?P<arxiv>\d{4}\.\d{4,5}(?:v\d+)?)"
)
FENCE = r"^[ \t>]*+(?P<fence>```|~~~)(?s:.*?)(?:^[ \t>]*+(?P=fence)[`~]*|\Z)"

_IDENTIFIER = re.compile(IDENTIFIER)
_YEAR = re.compile(rf"\b{YEAR}\b")
_LINK_TARGET = re.compile(rf"\]\(({TARGET})")
_FILE_NAME = re.compile(r"(?:file://)?[\w./%~-]+\.[a-z][a-z0-9]{1,4}(?:#\S*)?")
_LIST_TITLE = re.compile(
    r"[#*_ ]*+(?:\d+\.? )?(?:references?(?: cited)?|bibliography|(?:works|literature|sources) cited|citations?"
    r"|sources?(?: used)?|(?:foot|end)notes|quellen|literatur(?:verzeichnis)?|références|bibliographie|referencias"
    r"|fuentes|bibliograf[ií]a|fonti|referências|источники|литература|参考文献|参考资料|참고 ?문헌)[*_:： ]*+",
    re.IGNORECASE,
)
_KEY = r"(?:\[(?P<key>\^[^\s\[\]]{1,40}|\d{1,4})\](?!\():?|\[(?P<name>[^\[\]\n]{1,60})\]:|\^(?P<raised>\d{1,3}) )"
_OPENING = re.compile(rf"[ \t]*+(?P<bullet>[-*+•] +)?(?:{_KEY}|(?P<number>\d{{1,4}})[.)] )?")
# A paragraph, a list item or a note, with the lines that it wraps onto.
_BLOCK = re.compile(
    rf"{FENCE}|^#.*|^[ \t]*+\S.*"
    r"(?:(?<![:：*])\n(?![ \t]*+(?:$|[-*+•] |\d{1,4}[.)] |\[[^\[\]\n]{1,60}\](?!\()|\^\d|[#|]|```|~~~)).+)*+",
    re.MULTILINE,
)
_INNER_KEY = re.compile(r"(?<=\s)\[(\d{1,4})\] ")
_SAME_AS_BEFORE = re.compile(r"\W*ibid\b", re.IGNORECASE)
_AUTHORS_END = 120


@dataclass(frozen=True)
class Reference:
    """What a text cites. With neither addresses nor a description, it is a marker that the text never explains."""

    name: str
    """How to show it to the reader."""
    addresses: tuple[str, ...] = ()
    """Where it is. Each is a fallback for the one before."""
    description: str = ""
    """The entry of a reference list, by which a work with no address is looked up."""


@dataclass
class Bibliography:
    body: str
    """The text without its notes and reference lists."""
    entries: list[Reference] = field(default_factory=list)
    keyed: dict[str, Reference | None] = field(default_factory=dict)
    """By number, name or `^note`. None is a footnote that is only a remark."""

    def by_author(self, surname: str, year: str) -> Reference | None:
        """Return the entry of that year that names this author soonest."""
        name, year = plain_words(surname), f" {year} "
        places = {
            entry: place
            for entry in self.entries
            if year in (words := plain_words(entry.description)) and 0 <= (place := words.find(name)) < _AUTHORS_END
        }
        return min(places, key=places.__getitem__, default=None)


def address_of(identifier: re.Match[str]) -> str:
    """Return the web address of a DOI or an arXiv number that `IDENTIFIER` matched."""
    if doi := identifier["doi"]:
        return "https://doi.org/" + quote(doi.replace("\\", ""), safe="/():;")
    return f"https://arxiv.org/pdf/{identifier['arxiv']}"


def split_bibliography(text: str) -> Bibliography:
    """Take the notes and the reference lists out of a text."""
    blocks, found = list(_BLOCK.finditer(text)), Bibliography("")
    untitled, kept, position, in_list = _untitled_list(text, blocks), [], 0, False
    for block in blocks:
        first_line, _, rest = block[0].partition("\n")
        has_title = bool(_LIST_TITLE.fullmatch(first_line))
        in_list = has_title or (in_list and _is_listed(block[0])) or block.start() in untitled
        if in_list or _is_note(block[0]):
            for entry in _entries(rest if has_title else block[0]):
                _add(found, entry)
            kept.append(text[position : block.start()])
            position = block.end()
    return replace(found, body="".join([*kept, text[position:]]))


def _opening(block: str) -> re.Match[str]:
    opening = _OPENING.match(block)
    assert opening is not None
    return opening


def _is_note(block: str) -> bool:
    """Tell whether a block defines a footnote or a link, wherever it stands."""
    opening = _opening(block)
    if opening["name"]:
        return bool(_addresses(block[opening.end() :]))
    return bool(opening["key"] or opening["raised"]) and bool(block[opening.end() :].strip())


def _is_listed(block: str) -> bool:
    """Tell whether a block under a title such as "References" is still an entry, and not the text going on."""
    if block.startswith(("#", "```", "~~~")):
        return False
    return bool(_opening(block)[0].strip() or _addresses(block) or _YEAR.search(block))


def _untitled_list(text: str, blocks: list[re.Match[str]]) -> set[int]:
    """Return the offsets of the last numbered list's items, if the text cites them and most look like references."""
    items: list[re.Match[str]] = []
    for block in blocks:
        if number := _opening(block[0])["number"]:
            if int(number) == 1:
                items.clear()
            items.append(block)
    if not items or any(_opening(block[0])["key"] == "1" for block in blocks):
        return set()
    is_cited = re.search(r"[\[【][1-9]\d{0,2}[,–\]†】](?!\()|[.,](?:\^\d|[¹²³])", text[: items[0].start()])
    references = sum(bool(_addresses(item[0]) or _YEAR.search(item[0])) and "[1]" not in item[0] for item in items)
    return {item.start() for item in items} if is_cited and 2 * references > len(items) else set()


def _entries(block: str) -> list[str]:
    """Split a block that holds several entries: an address a line, or numbered ones that a PDF runs together."""
    lines = block.splitlines()
    if not _opening(block)[0].strip() and all(map(_addresses, lines)):
        return lines
    cuts, first = [0], _opening(block)["key"] or ""
    for inner in _INNER_KEY.finditer(block) if first.isdecimal() else ():
        if int(inner[1]) == int(first) + len(cuts):
            cuts.append(inner.start())
    return [block[start:end] for start, end in pairwise([*cuts, len(block)])]


def _add(found: Bibliography, entry: str) -> None:
    opening = _opening(entry)
    written = " ".join(entry[opening.end() :].split())
    key = opening["key"] or opening["name"] or opening["raised"] or opening["number"] or ""
    description, addresses = without_links(written), _addresses(written)
    reference: Reference | None = Reference(addresses[0] if addresses else description, addresses, description)
    if _SAME_AS_BEFORE.match(written) and found.entries:
        reference = found.entries[-1]
    elif (key.startswith("^") or opening["raised"]) and not addresses and not _YEAR.search(written):
        reference = None
    if reference and written:
        found.entries.append(reference)
    if key:
        found.keyed.setdefault(key.casefold(), reference)


def _addresses(entry: str) -> tuple[str, ...]:
    found = [*addresses_in(entry), *_LINK_TARGET.findall(entry), *map(address_of, _IDENTIFIER.finditer(entry))]
    if _FILE_NAME.fullmatch(alone := entry.strip(" <>`\n")):
        found.append(alone)
    return tuple(dict.fromkeys(address for address in found if not address.startswith(("#", "mailto:"))))
