"""Finds the lines that say what a passage is about, in documents such as PDFs that do not mark their headings."""

import re
from bisect import bisect_right
from itertools import dropwhile, islice, takewhile

from open_deep_research.core.evidence import Passage, Source

_LONGEST_LABEL = 120
_CAPTION_LINES = 4
_LOOK_BACK = 6000
_PAGE_TOP = 600
# A table row, a list item, code, or a marker of the converter's.
_NO_LABEL = re.compile(r"[|\[]|[-*+] |```|!\[")
_WORD = re.compile(r"[^\W\d_]{3}")


def context_of(passage: Passage) -> str:
    """Return the caption and table header that a passage continues, which lie before it on its page."""
    source, start = passage.source, passage.start
    lines = _lines(source.text[max(page_start(passage), start - _LOOK_BACK) : start])
    labels = takewhile(_is_label, dropwhile(lambda line: not _is_label(line), reversed(lines)))
    caption = list(islice(labels, _CAPTION_LINES))[::-1]
    if lines and not _is_label(lines[-1]) and _is_label(passage.text.partition("\n")[0].strip()):
        caption = []  # The passage opens a new section.
    return "\n".join(filter(None, [*caption, source.header_at(start)]))


def labels_in(passage: Passage) -> str:
    """Return the lines of a passage that look like headings or captions."""
    return "\n".join(filter(_is_label, _lines(passage.text)))


def labels_atop(source: Source, offset: int) -> list[str]:
    """Return the headings with which the text at `offset` opens, after any page marker."""
    lines = dropwhile(lambda line: line.startswith("["), _lines(source.text[offset : offset + _PAGE_TOP])[:-1])
    return list(islice(takewhile(_is_label, lines), _CAPTION_LINES + 1))


def page_start(passage: Passage) -> int:
    """Return the offset of the passage's page, or of its section if the document has no pages."""
    marks = passage.source.document.marks or passage.source.headings
    index = bisect_right(marks, passage.start, key=lambda mark: mark.offset)
    return marks[index - 1].offset if index else 0


def _lines(text: str) -> list[str]:
    return [line for line in map(str.strip, text.split("\n")) if line]


def _is_label(line: str) -> bool:
    """Tell whether a line is short and no sentence."""
    if len(line) > _LONGEST_LABEL or _NO_LABEL.match(line):
        return False
    return not line.endswith((".", ",", ";", "!", "?", "。", "！", "？")) and bool(_WORD.search(line))
