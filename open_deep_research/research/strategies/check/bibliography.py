"""Finds the footnotes and reference lists of someone else's text, and the addresses in them."""

import re
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, pairwise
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
_OPENING = re.compile(rf"[ \t]*+(?P<bullet>[-*+•] +)?(?:{_KEY}|(?P<number>\d{{1,3}})[.)] )?")
# A paragraph, a list item or a note, with the lines that it wraps onto.
_BLOCK = re.compile(
    rf"{FENCE}|^#.*|^[ \t]*+\S.*"
    r"(?:(?<![:：*])\n(?![ \t]*+(?:$|[-*+•] |\d{1,3}[.)] |\[[^\[\]\n]{1,60}\](?!\()|\^\d|[#|]|```|~~~)).+)*+",
    re.MULTILINE,
)
_INNER_KEY = re.compile(r"(?<=\s)[\[^](\d{1,4})\]? ")
_PROSE_GOES_ON = re.compile(r"[.,;\[)]| [a-z]+[ ,]")
_SAME_AS_BEFORE = re.compile(r"\W*ibid\b", re.IGNORECASE)
_CITES = re.compile(rf"[a-z.],? {YEAR}[;)]|\w \[\d{{1,3}}[,\]]")
_AUTHORS_END = 120
_MOST_SCRAPS = 4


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
            for entry, words in self._words.items()
            if year in words and 0 <= (place := words.find(name)) < _AUTHORS_END
        }
        return min(places, key=places.__getitem__, default=None)

    @cached_property
    def _words(self) -> dict[Reference, str]:
        return {entry: plain_words(entry.description) for entry in self.entries}


def address_of(identifier: re.Match[str]) -> str:
    """Return the web address of a DOI or an arXiv number that `IDENTIFIER` matched."""
    if doi := identifier["doi"]:
        return "https://doi.org/" + quote(doi.replace("\\", ""), safe="/():;")
    return f"https://arxiv.org/pdf/{identifier['arxiv']}"


def split_bibliography(text: str) -> Bibliography:
    """Take the notes and the reference lists out of a text."""
    blocks, found = list(_BLOCK.finditer(text)), Bibliography("")
    untitled, kept, position, index = _untitled_list(text, blocks), [], 0, 0
    while index < len(blocks):
        block, entries, end = blocks[index], None, index + 1
        title, _, rest = block[0].partition("\n")
        if _LIST_TITLE.fullmatch(title):
            end = _end_of_list(blocks, index)
            entries = _rejoined([rest, *(each[0] for each in blocks[index + 1 : end])])
        elif block.start() in untitled or _is_note(block[0]):
            entries = [block[0]]
        if entries is not None:
            for entry in chain.from_iterable(map(_entries, entries)):
                _add(found, entry)
            kept.append(text[position : block.start()])
            position = blocks[end - 1].end()
        index = end
    return replace(found, body="".join([*kept, text[position:]]))


def _end_of_list(blocks: list[re.Match[str]], title: int) -> int:
    """Return the index of the block after a reference list. A PDF's pages and columns leave scraps inside one."""
    # After a label such as "Sources:" the text often goes on with no heading.
    most_scraps, end = 0 if ":" in blocks[title][0].partition("\n")[0] else _MOST_SCRAPS, title + 1
    for index in range(title + 1, len(blocks)):
        block = blocks[index][0]
        if index - end > most_scraps or block.startswith(("#", "```", "~~~")):
            break
        if _is_entry(block) or (index == end and _opening(block)[0].strip()):
            end = index + 1
    return end


def _rejoined(blocks: list[str]) -> list[str]:
    """Join the pieces of the entries that a page or a column has cut in two."""
    entries: list[list[str]] = []
    is_keyed = is_whole = False
    for block, following in pairwise([*filter(str.strip, blocks), ""]):
        opening = _opening(block)
        # A scrap ends the entry before it, unless it holds the first authors of the next.
        has_authors = _YEAR.match(following) or (not block.endswith(".") and entries and entries[-1][-1].endswith("."))
        opens = is_whole and not is_keyed and (_is_entry(block) or has_authors)
        if not entries or opening[0].strip() or opens:
            entries.append([])
            is_keyed, is_whole = bool(opening["key"]), False
        entries[-1].append(block)
        is_whole = is_whole or _is_entry(block)
    return ["\n".join(pieces) for pieces in entries]


def _opening(block: str) -> re.Match[str]:
    opening = _OPENING.match(block)
    assert opening is not None
    return opening


def _is_note(block: str) -> bool:
    """Tell whether a block defines a footnote or a link, wherever it stands."""
    opening = _opening(block)
    rest = block[opening.end() :]
    if opening["name"]:
        return bool(_addresses(rest))
    if not (opening["key"] or opening["raised"]) or not rest.strip():
        return False
    # A wrapped line of prose can also begin with a marker.
    return opening[0].endswith(":") or not _PROSE_GOES_ON.match(rest)


def _is_entry(block: str) -> bool:
    """Tell whether a block looks like a reference. Prose has years too, but then in citations of its own."""
    if _opening(block)["key"]:
        return True
    return bool(_addresses(block) or _YEAR.search(block)) and not _CITES.search(block)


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
    cuts, first = [0], _opening(block)["key"] or _opening(block)["raised"] or ""
    for inner in _INNER_KEY.finditer(block) if first.isdecimal() else ():
        if int(inner[1]) == int(first) + len(cuts):
            cuts.append(inner.start())
    return [block[start:end] for start, end in pairwise([*cuts, len(block)])]


def _add(found: Bibliography, entry: str) -> None:
    opening = _opening(entry)
    written = " ".join(entry[opening.end() :].split())
    # A paper's footnote 1 and its reference [1] are two things.
    key = f"^{opening['raised']}" if opening["raised"] else opening["key"] or opening["name"] or opening["number"] or ""
    description, addresses = without_links(written), _addresses(written)
    reference: Reference | None = Reference(addresses[0] if addresses else description, addresses, description)
    if _SAME_AS_BEFORE.match(written) and found.entries:
        reference = found.entries[-1]
    elif key.startswith("^") and not addresses and not _YEAR.search(written):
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
