"""The citations of both versions in one list, so that old and new text can stand side by side."""

from collections.abc import Iterable, Mapping, Sequence

from open_deep_research.agents.context import Context
from open_deep_research.citations.numbering import as_labels
from open_deep_research.citations.segments import Flag, Marker, Segment, parse, rewrite
from open_deep_research.core.evidence import Passage
from open_deep_research.core.result import Citation
from open_deep_research.research.strategies.report.revision.sections import Section


class Bibliography:
    """It starts as the earlier version's citations, so that version's markers hold in it."""

    def __init__(self, context: Context, citations: Sequence[Citation]) -> None:
        self._evidence, self._citations = context.evidence, list(map(_without_inputs, citations))
        self._earlier = len(citations)

    def labelled(self, text: str) -> str:
        """Return a text of the earlier version as a model reads it, with labels for its markers."""
        after_flag = False

        def label(segment: Segment) -> str:
            nonlocal after_flag
            if isinstance(segment, Marker) and segment.number and segment.number <= self._earlier:
                # What follows a flag is the evidence against the claim, which must not be taken for its source.
                return "" if after_flag else as_labels([self._passage(self._citations[segment.number - 1])])
            after_flag = isinstance(segment, Flag) or (after_flag and segment.text == " ")
            return segment.text

        return rewrite(text, label)

    def passages_in(self, text: str) -> list[Passage]:
        """Return the passages that a text of the earlier version cites."""
        numbers = dict.fromkeys(number for number in _markers(text) if number <= self._earlier)
        return [self._passage(self._citations[number - 1]) for number in numbers]

    def adopt(self, section: Section, citations: Sequence[Citation]) -> Section:
        """Add the citations that a new section was numbered by, and return it with this list's numbers."""
        numbers = {}
        for number, citation in enumerate(citations, 1):
            places = list(map(_place, self._citations))
            if _place(citation) not in places:
                self._citations.append(citation)
                places.append(_place(citation))
            numbers[number] = places.index(_place(citation)) + 1
        return renumbered(section, numbers)

    def numbering_for(self, sections: Sequence[Section]) -> tuple[dict[int, int], list[Citation]]:
        """Number the citations that these sections use, in reading order. Return the new numbers and the list."""
        used = [number for section in sections for number in _markers(section.text)]
        used += [number for section in sections for claim in section.claims for number in claim.citations]
        order = dict.fromkeys(number for number in used if number <= len(self._citations))
        return {old: new for new, old in enumerate(order, 1)}, [self._citations[old - 1] for old in order]

    def _passage(self, citation: Citation) -> Passage:
        return Passage(self._evidence.source(citation.source_id), citation.start, citation.end)


def renumbered(section: Section, numbers: Mapping[int, int]) -> Section:
    claims = (
        claim.model_copy(update={"citations": sorted({numbers[each] for each in claim.citations if each in numbers})})
        for claim in section.claims
    )
    return Section(with_numbers(section.text, numbers), tuple(claims))


def with_numbers(text: str, numbers: Mapping[int, int]) -> str:
    def marker(segment: Segment) -> str:
        number = numbers.get(segment.number or 0) if isinstance(segment, Marker) else None
        return f"[{number}]" if number else segment.text

    return rewrite(text, marker)


def _markers(text: str) -> Iterable[int]:
    return (each.number for each in parse(text) if isinstance(each, Marker) and each.number)


def _place(citation: Citation) -> tuple[str, int, int]:
    return citation.source_id, citation.start, citation.end


def _without_inputs(citation: Citation) -> Citation:
    """Undo `with_inputs`, whose numbers and last note would be stale. The run applies it again when it finishes."""
    undone = {"code": "", "inputs": [], "notes": citation.notes[:-1]}
    return citation.model_copy(update=undone) if citation.code else citation
