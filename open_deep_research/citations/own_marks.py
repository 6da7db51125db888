"""Takes out the markers and flags that a model wrote itself, since only the program may write them.

Numbers in brackets may also be a subscript or a list. Those stay, as code. Where nothing shows which is meant and the
sentence would break without them, they go into round brackets.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise

from open_deep_research.citations.segments import CodeSpan, Flag, Labels, Marker, Segment, parse
from open_deep_research.retrieval.terms import STOP_WORDS

MOST_CITATIONS = 999
"""A larger number in brackets, such as a year, is never taken for a marker."""
_SURROUNDINGS = 60
# These two read backwards, from the brackets. A word after a number is a unit, not a name.
_NAME = re.compile(r"(?:\]\w*+\[|\)\w*+\()*+[A-Za-z0-9_]++(?:\.[A-Za-z0-9_]++)*+(?!\w| ?°| \d)")
_WORD = re.compile(r" *+([^\W\d]++|\S?)")
_CODE_LIKE = re.compile(r"[a-zA-Z]|[A-Za-z_].*[_(\[].*|[a-z_]\w*\.[a-z_].*|[a-z]+[A-Z][a-z].*")
_CODE_GOES_ON = re.compile(r" ?[-+*/]?=| [+*/] |\.[a-z_]+\(|\[['\"a-z:]|,? ?\]")
_BRACKET = re.compile(r"^\D+|\D+$")
_SENTENCE_GOES_ON = re.compile(r" +[a-z]")
_WORD_OR_LABEL = re.compile(r"\w|\[@")
_SUBSCRIPTED = re.compile(r"(?<!\w)\w++(?=\[)")
_LEADS_TO_DATA = STOP_WORDS | {
    *"=[(:∈→+×",
    *("array", "list", "vector", "interval", "range", "shape", "returns", "gives", "prints", "equals", "becomes"),
}


@dataclass(frozen=True)
class _Brackets:
    """Markers that follow one another, with the name that they are attached to and the text on either side."""

    markers: tuple[Marker, ...]
    name: str
    before: str
    after: str
    is_beside_label: bool

    @property
    def text(self) -> str:
        return "".join(marker.text for marker in self.markers)

    @property
    def word_before(self) -> str:
        word = _WORD.match(self.before[::-1])
        return word[1][::-1].lower() if word else ""


class KnownCode:
    """What shows that brackets are data: the question and the answer, and the code in other texts."""

    def __init__(self, literal: Iterable[str] = (), markdown: Iterable[str] = ()) -> None:
        code = [segment.text for text in markdown for segment in parse(text) if isinstance(segment, CodeSpan)]
        text = "\n".join([*literal, *code]).replace("`", " ")
        self.names = set(_SUBSCRIPTED.findall(text))
        self.lists = {each.numbers for each in parse(text) if isinstance(each, Marker) and len(each.numbers) > 1}


def without_own_marks(text: str, known: KnownCode) -> tuple[str, list[str]]:
    """Return the text with nothing left that looks like a marker or flag, and the markers that were removed."""
    pieces, removed = [""], []
    for part in _parts(text):
        if isinstance(part, Flag):
            pieces[-1:] = [pieces[-1].removesuffix(" "), ""]
        elif not isinstance(part, _Brackets) or not any(map(could_be_citation, part.markers)):
            pieces.append(part.text)
        elif _is_data(part, known):
            name = part.name if pieces[-1].endswith(part.name) else ""
            pieces[-1:] = [pieces[-1].removesuffix(name), f"`{name}{part.text}`"]
        elif _is_needed(part):
            pieces += map(in_round_brackets, part.markers)
        else:
            pieces[-1:] = [pieces[-1].removesuffix("" if _WORD_OR_LABEL.match(part.after) else " "), ""]
            removed.append(part.text)
    # A removal may have joined the halves of another flag.
    return "".join(pieces).replace("[⚠", "(⚠"), removed


def without_closing_markers(answer: str) -> str:
    """Drop the markers that follow a bare answer. `rows[1]`, `x = [1, 2]` and a lone `[1]` may be the answer itself."""
    parts = [part for part in _parts(answer.removesuffix(".")) if part.text.strip()]
    closing = []
    while parts and isinstance(last := parts[-1], _Brackets):
        is_data = _is_data(last, KnownCode()) or last.name[:1].islower()
        if is_data or not all(map(could_be_citation, last.markers)):
            break
        closing.append(last.markers[0].start)
        parts.pop()
    if not closing or not parts or any(isinstance(part, _Brackets) for part in parts):
        return answer
    return answer[: closing[-1]].rstrip()


def could_be_citation(marker: Marker) -> bool:
    return all(0 < number <= MOST_CITATIONS for number in marker.numbers)


def in_round_brackets(marker: Marker) -> str:
    return f"({_BRACKET.sub('', marker.text)})" if marker.numbers else ""


def _parts(text: str) -> Iterator[Segment | _Brackets]:
    groups = [list(group) for _, group in groupby(parse(text), type)]
    edges = {at for group in groups for each in group if _is_label(each) for at in (each.start, each.end)}
    for group in groups:
        if not (markers := tuple(segment for segment in group if isinstance(segment, Marker))):
            yield from group
            continue
        start, end = markers[0].start, markers[-1].end
        before = text[max(start - _SURROUNDINGS, 0) : start]
        name = found[0][::-1] if (found := _NAME.match(before[::-1])) else ""
        is_beside_label = not edges.isdisjoint((start - 1, start, end, end + 1))
        yield _Brackets(markers, name, before, text[end : end + _SURROUNDINGS], is_beside_label)


def _is_label(segment: Segment) -> bool:
    return isinstance(segment, Labels) and bool(segment.certain)


def _is_data(brackets: _Brackets, known: KnownCode) -> bool:
    markers, name = brackets.markers, brackets.name
    if not all(marker.numbers and marker.text.startswith("[") for marker in markers):
        return False
    if not all(map(could_be_citation, markers)) or _CODE_GOES_ON.match(brackets.after):
        return True
    # No one cites a source twice in one place, or lists sources in falling order.
    if len({marker.text for marker in markers}) < len(markers):
        return True
    if any(a >= b for marker in markers for a, b in pairwise(marker.numbers)):
        return True
    if name:
        return bool(_CODE_LIKE.fullmatch(name)) or name in known.names
    if brackets.word_before in ("=", "["):
        return True
    numbers = markers[0].numbers
    return len(numbers) > 1 and (numbers in known.lists or brackets.word_before in _LEADS_TO_DATA)


def _is_needed(brackets: _Brackets) -> bool:
    """Tell whether the brackets may be a part of their sentence, as in "according to [1]" or "the pair [1, 2] is"."""
    if brackets.is_beside_label or not all(marker.numbers for marker in brackets.markers):
        return False
    follows_space = brackets.before.endswith(" ") and brackets.word_before in _LEADS_TO_DATA
    return follows_space or bool(_SENTENCE_GOES_ON.match(brackets.after))
