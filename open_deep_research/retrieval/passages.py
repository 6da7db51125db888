"""Cuts a source into passages, and a passage down to a quote."""

import math
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from open_deep_research.core.evidence import LINK, Passage, Source, without_links
from open_deep_research.core.pipe_tables import RULE
from open_deep_research.retrieval.terms import fold, keywords

MAX_VISIBLE = 1000
"""The most characters in a passage, link targets aside."""
MAX_LENGTH = 3000
"""The most characters in a passage, link targets included. Only a link longer than this is ever cut."""
_MAX_SENTENCE = 400

_PARAGRAPH = re.compile(r"\n[ \t\r]*\n")
_LINE = re.compile(r"\n")
SENTENCE_END = re.compile(
    r"[.!?](?<!\b[A-Z]\.)(?<!\b(?:Mr|Ms|Dr|St|Jr|Sr|Mt|No|Co|vs|Lt)\.)(?<!\b(?:Mrs|Inc|Ltd|Gen|Col|Rev|e\.g|i\.e)\.)"
    r"[\"'”’)*]*(?=\s+[^\sa-z])|[。！？][」』”）]?"
)
_CLAUSE = re.compile(r"[,;|](?=\s)|[，；、]")
_SPACE = re.compile(r"\s")
_NEW_BLOCK = re.compile(r"\n(?=[ \t\r]*(?:\n|\||[-*+] |\d+\. |#))|\|[ \t\r]*\n")
_ITEM = re.compile(r"\||[-*+] |\d+\. |```|: ")
_FIGURE = re.compile(r"\d++(?:[.,]\d++)*+")
# More than the cost of quoting a whole passage, so that no figure of the claim is left out to save room.
_WORTH_OF_A_FIGURE = 5
_NOT_BLANK = re.compile(r"\S")

Span = tuple[int, int]


def cut(source: Source) -> list[Passage]:
    """Cut all of a source's text into passages, in order. None crosses a mark, such as the start of a page."""
    layout = _Layout(source.text)
    return [
        Passage(source, *span) for start, end in _sections(source) for span in layout.pieces(start, end, MAX_VISIBLE)
    ]


def sentences(passage: Passage) -> list[Passage]:
    """Split a passage into sentences, table rows and list items. Very long ones are cut up."""
    layout = _Layout(passage.text)
    ends = {match.end() for pattern in (SENTENCE_END, _NEW_BLOCK) for match in pattern.finditer(layout.masked)}
    return [
        replace(passage, start=passage.start + first, end=passage.start + last)
        for start, end in pairwise(sorted({0, len(passage.text)} | ends))
        for first, last in layout.pieces(start, end, _MAX_SENTENCE)
    ]


def best_quote(passage: Passage, about: str, figures_of: str | None = None) -> Passage:
    """Choose the sentences or rows that best support `about`: one, unless the claim draws on more.

    The quote shows each figure that the passage shares with `figures_of`, which is `about` unless given.
    """
    parts = sentences(passage)
    if not parts:
        return passage
    first, last = _best_run(passage, parts, about, _figures(about if figures_of is None else figures_of))
    # A heading, or words that announce a list, say nothing without what follows.
    if parts[last].text.endswith(":") or parts[last].text.startswith("#"):
        last = min(last + 1, len(parts) - 1)
        while last + 1 < len(parts) and _ITEM.match(parts[last + 1].text):
            last += 1
    # A code block is never cut in half.
    while last + 1 < len(parts) and passage.source.text.count("```", passage.start, parts[last].end) % 2:
        last += 1
    return replace(passage, start=parts[first].start, end=parts[last].end)


def _best_run(passage: Passage, parts: list[Passage], about: str, figures: set[str]) -> Span:
    """Return the indexes of the first and the last part to quote."""
    # A table's header goes with the quote anyway. It shares words with every claim, and would pull in the rows between.
    header = passage.source.header_at(passage.end - 1).splitlines()
    headers = {index - 1 for index, part in enumerate(parts) if RULE.fullmatch(part.text)}
    headers |= {index for index, part in enumerate(parts) if part.text in header}
    figures = figures.difference(*(_figures(parts[index].text) for index in headers if index >= 0))
    wanted = keywords(about)
    shared = [keywords(part.text) & wanted for part in parts]
    worth = {word: count**-0.5 for word, count in Counter(word for words in shared for word in words).items()}
    for words, part in zip(shared, parts, strict=True):
        found = {f"={figure}" for figure in _figures(part.text) & figures}
        words.update(found)
        worth |= dict.fromkeys(found, _WORTH_OF_A_FIGURE)
    ends = [index for index, words in enumerate(shared) if words]
    ends = [index for index in ends if index not in headers] or ends or [0]
    phrase, layout = fold(about).strip(), _Layout(passage.text)
    phrase = phrase if phrase in fold(passage.text) else ""
    support: dict[Span, float] = {}
    for position, first in enumerate(ends):
        covered: set[str] = set()
        for last in ends[position:]:
            if covered and shared[last] <= covered and not phrase:
                continue
            covered |= shared[last]
            start, end = parts[first].start, parts[last].end
            verbatim = bool(phrase) and phrase in fold(passage.source.text[start:end])
            # Each further sentence has a cost, which only a rare word outweighs. Short rows cost less.
            cost = min(0.6 * (last - first), 0.2 + layout.visible(start - passage.start, end - passage.start) / 250)
            support[first, last] = math.fsum(worth[word] for word in covered) + verbatim - cost
    return max(support, key=support.__getitem__)


def _figures(text: str) -> set[str]:
    return {figure.replace(",", "") for figure in _FIGURE.findall(without_links(text))}


def _sections(source: Source) -> Iterator[Span]:
    text = source.text
    marks = {mark.offset for mark in source.document.marks if 0 < mark.offset < len(text)}
    headings = {heading.offset for heading in source.headings}
    start = 0
    for previous, boundary in pairwise(sorted({0, len(text)} | marks | headings)):
        bare_heading = previous in headings and "\n" not in text[previous:boundary].strip()
        if not bare_heading or boundary in marks or boundary == len(text):
            yield start, boundary
            start = boundary


class _Layout:
    """A text with its links masked, so that no break falls inside a link and its target is not counted."""

    def __init__(self, text: str) -> None:
        self._links: list[Span] = []
        self.masked = LINK.sub(self._mask, text.replace("\0", "\1"))

    def _mask(self, link: re.Match[str]) -> str:
        if len(link[0]) > MAX_LENGTH or len(link[1]) > _MAX_SENTENCE:
            return link[0]
        self._links.append(link.span())
        return ("X" * len(link[1])).ljust(len(link[0]), "\0")

    def visible(self, start: int, end: int) -> int:
        return end - start - self.masked.count("\0", start, end)

    def pieces(self, start: int, end: int, size: int) -> Iterator[Span]:
        while first := _NOT_BLANK.search(self.masked, start, end):
            start = first.start()
            stop = self._reach(start, end, size)
            if stop < end and _NOT_BLANK.search(self.masked, stop, end):
                stop = self._best_break(start, stop, end, size)
            yield start, start + len(self.masked[start:stop].rstrip())
            start = stop

    def _reach(self, start: int, end: int, size: int) -> int:
        """Return the offset that lies `size` visible characters after `start`."""
        stop, limit = start, min(end, start + MAX_LENGTH)
        while size and stop < limit:
            further = min(stop + size, limit)
            size -= self.visible(stop, further)
            stop = further
        while stop < limit and self.masked[stop] == "\0":
            stop += 1
        return stop

    def _best_break(self, start: int, stop: int, end: int, size: int) -> int:
        def breaks(pattern: re.Pattern[str], earliest: int, latest: int) -> list[int]:
            found = (match.end() for match in pattern.finditer(self.masked, earliest, min(end, latest + 2)))
            return [at for at in found if at <= latest][::-1]

        length = stop - start
        paragraphs = [
            at for at in breaks(_PARAGRAPH, start + length // 5, stop) if not self._follows_lead_in(start, at)
        ]
        for at in paragraphs:
            if at - start >= length * 0.4 and _is_lead_in(
                self.masked[at : at + MAX_LENGTH].lstrip().partition("\n")[0]
            ):
                return at
        if paragraphs:
            return paragraphs[0]
        # Inside a paragraph, leave enough for the next piece to make sense.
        earliest, latest = start + int(length * 0.4), min(stop, end - int(size * 0.3))
        rows = [at for at in breaks(_NEW_BLOCK, earliest, latest) if not self._follows_lead_in(start, at)]
        lines = [at for at in breaks(_LINE, earliest, latest) if not self._follows_lead_in(start, at)]
        if found := rows or breaks(SENTENCE_END, earliest, latest) or lines:
            return found[0]
        if found := breaks(_CLAUSE, earliest, latest) or breaks(_SPACE, earliest, latest):
            return found[0]
        index = bisect_right(self._links, (stop, 0)) - 1
        cuts_link = index >= 0 and start < self._links[index][0] < stop < self._links[index][1]
        return self._links[index][0] if cuts_link else stop

    def _follows_lead_in(self, start: int, at: int) -> bool:
        return _is_lead_in(self.masked[start:at].rstrip().rpartition("\n")[2])


def _is_lead_in(line: str) -> bool:
    """Tell whether a line introduces what follows, as a heading, a defined term or a list's lead-in does."""
    line = line.replace("\0", "").strip()
    if not line or len(line) > 300 or _ITEM.match(line):
        return False
    return line.startswith("#") or not line.rstrip("*_\"'”’)」`").endswith((".", "!", "?", "。", "！", "？"))
