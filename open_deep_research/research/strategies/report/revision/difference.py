"""The difference between two versions of a section, sentence by sentence."""

from collections import Counter
from collections.abc import Mapping, Sequence
from difflib import SequenceMatcher
from itertools import pairwise

from open_deep_research.citations.segments import Marker, rewrite
from open_deep_research.citations.statements import statements
from open_deep_research.core.revision import DiffLine, SectionChange
from open_deep_research.core.text import count
from open_deep_research.research.strategies.report.revision.bibliography import with_numbers
from open_deep_research.research.strategies.report.revision.sections import Section


def change_of(old: Section, new: Section, numbers: Mapping[int, int]) -> SectionChange:
    """Compare two versions that are numbered alike, either of which may be empty. `numbers` are the final ones."""
    before, after = _lines(old.text), _lines(new.text)
    if old.text.strip() == new.text.strip():
        return SectionChange(heading=old.heading, change="kept")
    lines: list[DiffLine] = []
    for tag, start, end, new_start, new_end in SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
        is_kept = tag == "equal"
        lines += [
            DiffLine(change="kept" if is_kept else "removed", text=_unnumbered(each)) for each in before[start:end]
        ]
        if not is_kept:
            lines += [DiffLine(change="added", text=with_numbers(each, numbers)) for each in after[new_start:new_end]]
    if not after:
        return SectionChange(heading=old.heading, change="removed", lines=lines)
    return SectionChange(heading=new.heading, change="changed" if before else "added", lines=lines)


def summary_of(changes: Sequence[SectionChange]) -> str:
    counts = Counter[str](each.change for each in changes)
    done = [change for change in ("changed", "added", "removed") if counts[change]]
    if not done:
        return "No section was changed."
    parts = [f"{counts[change] if at else count(counts[change], 'section')} {change}" for at, change in enumerate(done)]
    return f"{', '.join(parts)}, and {counts['kept'] or 'none'} kept word for word."


def _lines(text: str) -> list[str]:
    """Cut the text into sentences, and at each line's end outside them."""
    spans = [(each.start, each.end) for each in statements(text, is_numbered=True) if each.kind == "sentence"]
    ends = (at for at, character in enumerate(text) if character == "\n")
    cuts = {0, len(text), *(end for _, end in spans), *(at for at in ends if not any(a < at < b for a, b in spans))}
    return [line for start, end in pairwise(sorted(cuts)) if (line := " ".join(text[start:end].split()))]


def _unnumbered(text: str) -> str:
    return rewrite(text, lambda segment: "" if isinstance(segment, Marker) and segment.number else segment.text)
