"""Write one page's runs as Markdown."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby, pairwise

from open_deep_research.documents.pdf.glyphs import Run
from open_deep_research.documents.pdf.lattice import Lattice
from open_deep_research.documents.pdf.lines import Line, TextFragment, build_lines
from open_deep_research.documents.pdf.paragraphs import paragraphs
from open_deep_research.documents.pdf.regions import split_regions
from open_deep_research.documents.pdf.ruled import read_ruled
from open_deep_research.documents.pdf.strikes import write_strikes
from open_deep_research.documents.pdf.tables import PdfTable, may_need_rules, with_tables

_LEADER = re.compile(r"\.(?: ?\.){4,}")
_SPACES = re.compile("  +")
_BLANK_LINES = re.compile(r"\n\n\s+")
_ODD = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\xad\ufb00-\ufb06\uffff]")
_NUMBER_AFTER_CODES = re.compile(rf"{_ODD.pattern}+[.,]?\d")
# TeX draws an accent and then its letter. An acute before a consonant is more likely an apostrophe.
_LOOSE_ACCENT = re.compile("[¨´ˆ˜ˇ˘¸˚](?:(?<!´)[a-zA-Zı]|[aeiouyAEIOUYı])")
_COMBINING = dict(zip("¨´ˆ˜ˇ˘¸˚", "\u0308\u0301\u0302\u0303\u030c\u0306\u0327\u030a", strict=True))
_FALSE_MARKUP = re.compile(r"^(?=#{1,6} |```)", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class TextBlock:
    """A paragraph, or a table, whose `size` is 0."""

    text: str
    size: float


Ruling = Callable[[], tuple[list[Lattice], list[Run]]]
"""Gives the grids that are ruled on a page, and the runs of its main direction, cut at their verticals."""


def lay_out(directions: list[list[Run]], ruling: Ruling | None = None) -> list[TextBlock]:
    blocks = []
    for runs in directions:
        items = [item for region in split_regions(build_lines(runs)) for item in with_tables(region)]
        # Rules are slow to read, and most pages have no use for them.
        if ruling and runs is directions[0] and may_need_rules(items):
            items = _with_ruled_tables(*ruling()) or items
        for _, group in groupby(items, key=type):
            alike = list(group)
            blocks += [TextBlock(table.markdown, 0) for table in alike if isinstance(table, PdfTable)]
            if lines := [line for line in alike if isinstance(line, Line)]:
                blocks += [TextBlock(text, size) for text, size in paragraphs(lines)]
    return blocks


def _with_ruled_tables(lattices: list[Lattice], runs: list[Run]) -> list[Line | PdfTable]:
    """Return the page's lines and tables, or nothing if the rules make no table."""
    tables: dict[Line, PdfTable] = {}
    stand_ins: dict[int, Line] = {}
    taken: set[int] = set()
    for lattice in lattices:
        if (found := read_ruled(lattice, runs)) and taken.isdisjoint(found[1]):
            table, members = found
            # A line holds the table's place while the page is put in order.
            left, right, size = lattice.xs[0], lattice.xs[-1], runs[members[0]][4]
            line = stand_ins[members[0]] = Line(
                [TextFragment("", left, right, 0)], left, right, lattice.ys[0] + size, size
            )
            tables[line] = table
            taken.update(members)
    if not tables:
        return []
    lines: list[Line] = []
    for start, end in pairwise([0, *sorted(stand_ins), len(runs)]):
        lines += build_lines([runs[at] for at in range(start, end) if at not in taken], start)
        lines += [stand_ins[end]] if end in stand_ins else []
    items: list[Line | PdfTable] = []
    for region in split_regions(lines):
        for is_table, group in groupby(region, key=tables.__contains__):
            alike = list(group)
            items += [tables[line] for line in alike] if is_table else with_tables(alike)
    return items


def to_markdown(blocks: list[TextBlock], outline: list[tuple[int, str]]) -> str:
    """Write blocks as Markdown. `outline` holds the level and title of each bookmark that points at this page."""
    levels = {_letters(title): level for level, title in outline}
    parts = []
    for block in blocks:
        text = block.text
        if "#" in text or "```" in text:
            text = _FALSE_MARKUP.sub(r"\\", text)
        if levels and block.size:
            head, _, rest = text.partition("\n")
            if len(text) < 200 and (level := _take_level(levels, text)):
                text = f"{'#' * level} {' '.join(text.split())}"
            elif rest and len(head) < 200 and (level := _take_level(levels, head)):
                text = f"{'#' * level} {head}\n\n{rest}"
        parts.append(text)
    return clean("\n\n".join(parts))


def clean(text: str) -> str:
    """Remove control codes, ligatures, rows of dots and halves of surrogate pairs."""
    text = text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
    text = _ODD.sub(_plain, write_strikes(text))
    text = _LOOSE_ACCENT.sub(_accented, text)
    text = _BLANK_LINES.sub("\n\n", text)
    return _SPACES.sub(" ", _LEADER.sub("…", text).replace("\xa0", " ").replace("\t", " ")).strip()


def _plain(match: re.Match[str]) -> str:
    code, text, at = match[0], match.string, match.start()
    if "ﬀ" <= code <= "ﬆ":
        return unicodedata.normalize("NFKC", code)
    # A glyph without a name still keeps two numbers apart.
    if text[at - 1 : at].isdigit() and _NUMBER_AFTER_CODES.match(text, at):
        return "-" if code == "\xad" else "\ufffd"
    return ""


def _accented(match: re.Match[str]) -> str:
    accent, letter = match[0][0], match[0][1].replace("ı", "i")
    composed = unicodedata.normalize("NFC", letter + _COMBINING[accent])
    return composed if len(composed) == 1 else match[0]


def _take_level(levels: dict[str, int], text: str) -> int:
    # Bookmarks often leave out the section's number.
    for candidate in (text, text.partition(" ")[2] if re.match(r"[A-Z]?[\d.]+ ", text) else ""):
        if (key := _letters(candidate)) and key in levels:
            return min(levels.pop(key), 6)
    return 0


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text)).casefold()
