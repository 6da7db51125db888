"""A report as sections, each with its own claims."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

from open_deep_research.citations.segments import Flag, Labels, Marker, code_blocks, rewrite
from open_deep_research.citations.statements import statements
from open_deep_research.core.result import Claim
from open_deep_research.retrieval.terms import keywords

_HEADING = re.compile(r"^(#{1,6}) ++(.*+)$", re.MULTILINE)
_SECTION_LEVEL = 2


@dataclass(frozen=True)
class Section:
    text: str
    """Markdown, from its heading up to the next section's."""
    claims: tuple[Claim, ...] = ()

    @property
    def heading_line(self) -> str:
        return found[0] if (found := _HEADING.match(self.text)) else ""

    @property
    def heading(self) -> str:
        return bare(self.heading_line).strip("# ")

    @property
    def content(self) -> str:
        return self.text.removeprefix(self.heading_line).strip()


def split(body: str, level: int | None = None) -> list[Section]:
    """Cut a body at its headings down to `level`. Joined, the sections are the body again."""
    level = level or level_of(body)
    cuts = sorted({0, len(body), *(each.start() for each in _headings(body) if len(each[1]) <= level)})
    return [Section(body[start:end]) for start, end in pairwise(cuts)]


def level_of(body: str) -> int:
    """Return the level of the headings that start sections: 2, unless the writer used only deeper ones."""
    return max(min((len(each[1]) for each in _headings(body)), default=0), _SECTION_LEVEL)


def joined(sections: Iterable[Section]) -> str:
    """Join the sections. One that was the last, or is new, lacks the blank line after it."""
    return "".join(each.text if each.text.endswith("\n") else f"{each.text}\n\n" for each in sections).rstrip("\n")


def with_claims(sections: Sequence[Section], claims: Sequence[Claim]) -> list[Section]:
    """Give each claim to the section that states it. Claims are stored in reading order, but without a position."""
    texts = [" ".join(each.words for each in statements(section.text, is_numbered=True)) for section in sections]
    flat = [letters(text) for text in texts]
    ends, whole = list(accumulate(map(len, flat))), "".join(flat)
    owned: list[list[Claim]] = [[] for _ in sections]
    index = position = 0
    for claim in claims:
        if (words := letters(claim.text)) and (found := whole.find(words, position)) >= 0:
            index, position = bisect_right(ends, found), found + len(words)
        else:
            # An earlier release worded some claims otherwise, such as table rows.
            shared = [len(keywords(claim.text) & keywords(text)) for text in texts[index:]]
            index += shared.index(max(shared))
            position = max(position, ends[index] - len(flat[index]))
        owned[index].append(claim)
    return [replace(section, claims=tuple(own)) for section, own in zip(sections, owned, strict=True)]


def bare(text: str) -> str:
    """Return the text without its citations and audit marks."""

    def is_mark(segment: object) -> bool:
        is_label = isinstance(segment, Labels) and bool(segment.certain)
        return is_label or isinstance(segment, Flag) or (isinstance(segment, Marker) and bool(segment.number))

    return rewrite(text, lambda segment: "" if is_mark(segment) else segment.text)


def letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))


def _headings(body: str) -> list[re.Match[str]]:
    blocks = list(code_blocks(body))
    return [each for each in _HEADING.finditer(body) if not any(start <= each.start() < end for start, end in blocks)]
