"""Finds text in a source as a person sees it: in any case, across line ends, and through Markdown's marks."""

import re
import unicodedata
from bisect import bisect_right

from open_deep_research.core.evidence import Passage, Source

_LINK_TARGET = r"\]\([^()\s]*(?:\([^()\s]*\)[^()\s]*)*\)"
_MARKUP = rf"(?:[*`\[\\\u00ad]|{_LINK_TARGET})"
_ALIKE = {"'": "['‘’]", "’": "['‘’]", '"': '["“”]', "“": '["“”]', "”": '["“”]', "-": "[-‐‑–—−]", "*": r"[\s\S]{0,80}?"}
_BEFORE, _AFTER = 160, 320


def find_all(source: Source, wanted: str) -> list[tuple[int, int]]:
    """Return the span of each hit. `*` stands for a few characters."""
    words = unicodedata.normalize("NFC", wanted).strip().strip("*").split()
    if not words:
        return []
    # Only a few wildcards count as such, since each multiplies the ways to fail.
    alike = _ALIKE if wanted.count("*") <= 2 else {k: v for k, v in _ALIKE.items() if k != "*"}
    inside_word = rf"(?:{_MARKUP}|(?<=[^\x00-\u2e7f])\n)" + "{0,4}"
    between_words = rf"(?:[\s|]|{_MARKUP})" + "{1,40}"
    pattern = between_words.join(inside_word.join(alike.get(c) or re.escape(c) for c in word) for word in words)
    hits = [match.span() for match in re.finditer(pattern, source.text, re.IGNORECASE)]
    targets = [match.span() for match in re.finditer(_LINK_TARGET, source.text)] if hits else []

    def in_link_target(offset: int) -> bool:
        index = bisect_right(targets, (offset, len(source.text)))
        return index > 0 and offset < targets[index - 1][1]

    return [hit for hit in hits if not in_link_target(hit[0])] or hits


def with_context(source: Source, hits: list[tuple[int, int]]) -> list[Passage]:
    """Return a short passage round each hit. One passage serves hits that lie close together."""
    text, passages = source.text, list[Passage]()
    for start, end in hits:
        if passages and end + _AFTER // 4 <= passages[-1].end:
            continue
        earliest = max(start - _BEFORE, passages[-1].end if passages and passages[-1].end <= start else 0)
        # A passage has one locator, so it must not start on the page or in the section before its hit.
        landmarks = source.document.marks or source.headings
        index = bisect_right(landmarks, start, key=lambda mark: mark.offset)
        earliest = max(earliest, landmarks[index - 1].offset if index else 0)
        first = next((at + 1 for gap in "\n " if (at := text.find(gap, max(earliest - 1, 0), start)) >= 0), earliest)
        latest = min(end + _AFTER, len(text))
        gaps = (text.rfind(gap, end + _AFTER // 2, latest) for gap in "\n ")
        last = latest if latest == len(text) else next((at for at in gaps if at > 0), latest)
        passages.append(Passage(source, first if earliest else 0, last))
    return passages
