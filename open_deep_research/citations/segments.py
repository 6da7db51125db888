"""The grammar of cited text. Everything that looks for labels, markers, flags or addresses goes through here.

A model cites with labels, `[@k3vq7ma]`. For the reader they become markers, `[1]`, and the audit adds flags,
`[⚠ disputed: why]`.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

_URL_CHARACTER = r"""[^\s<>\[\]"'()|`【】［］〔〕（）。，、]"""
_URL_BODY = rf"(?:{_URL_CHARACTER}|'(?=\w)|\({_URL_CHARACTER}*+\))"
_WIDE_OPEN, _WIDE_CLOSE = "【［〔〖", "】］〕〗"
_OPEN, _CLOSE = rf"(?:\\?\[|[{_WIDE_OPEN}])", rf"(?:\\?\]|[{_WIDE_CLOSE}])"
_BRACKETS = rf"\[\]{_WIDE_OPEN}{_WIDE_CLOSE}"
_SEPARATORS = ",;，；、"
# Some models were trained to cite as `[Source 1]`, `[cite: 1]` or `【4:0†source】`.
_LEAD_IN = r"(?i:sources?|ref(?:erence)?s?\.?|cite|citation|label|passage):? ?"
_DAGGER = rf"†[^{_BRACKETS}\n]{{0,80}}+"
_NAME, _HASH = rf"[^\s\\†{_BRACKETS}{_SEPARATORS}]++", "[a-z2-7]{7}"
# "[@a]" or "[@a; @b]", and the slips that models make with a real label: "(abc2def)", "@abc2def", "【abc2def】".
_LABELS = (
    rf"(?P<doubled>\[(?=\[@))?{_OPEN}(?P<labels>[@＠]{_NAME}(?:[{_SEPARATORS} ]++{_NAME})*+)(?:{_DAGGER})?{_CLOSE}"
    r"(?(doubled)\])"
    rf"|(?:{_OPEN}|(?<!\])[(（{{]) ?(?:\^|{_LEAD_IN})?(?P<loose>@?{_HASH}(?:[{_SEPARATORS} ]++@?{_HASH})*+)"
    rf"(?:{_DAGGER})? ?(?:{_CLOSE}|[)）}}])(?!(?<=\])\()"
    rf"|(?<![\w/.])(?P<handle>@{_HASH})\b"
)
_ADDRESS = (
    rf"\[(?P<words>[^\[\]]*+|\[\d{{1,3}}\])\]\((?P<target>(?i:https?)://{_URL_BODY}++)\)"
    rf"|<?(?P<url>(?i:https?://|\bwww\.){_URL_BODY}+(?<![.,;:!?*]))>?"
)
_NUMBERS = rf"\d{{1,6}}(?: ?[{_SEPARATORS}–—-] ?\d{{1,6}})*+"
_MARKER = (
    rf"(?P<marker>{_OPEN} ?(?:\^?(?P<numbers>{_NUMBERS})(?:, pp?\. ?{_NUMBERS})?|{_LEAD_IN}{_NUMBERS}"
    rf"|\^\w{{1,40}}+(?=\]:)|[\w:]{{1,40}}+{_DAGGER}) ?{_CLOSE}(?!\(https?:)"
    r"|\[\[\d{1,3}\]\](?!\(https?:)|<sup>\[\d{1,3}\]</sup>|\ue200[^\ue200\ue201]{0,200}+\ue201)"
)
_FLAG = r"(?P<flag>\[⚠[^\[\]:]*+:? ?(?P<reason>[^\[\]]*+)\])"

_FENCE = re.compile(r"^[ \t>]*+(?P<fence>`{3,}+|~{3,}+)(?P<language>[^`\n]*+)$", re.MULTILINE)
_INLINE_CODE = re.compile(r"(?<![`\\])(`{1,3}+)(?!`).+?(?<!`)\1(?!`)")
# One cheap test of the first character spares most of a text all the alternatives.
_COULD_BEGIN = rf"(?=[\[\\(（{{@<{_WIDE_OPEN}\ue200hHwW])"
_IN_PROSE = re.compile(f"{_COULD_BEGIN}(?:{_LABELS}|{_MARKER}|{_FLAG}|{_ADDRESS})")
_IN_INLINE_CODE = re.compile(f"{_COULD_BEGIN}(?:{_LABELS}|{_ADDRESS})")
# Brackets and addresses in a sample of code claim nothing. A label is never anything but a label.
_IN_CODE_BLOCK = re.compile(f"{_COULD_BEGIN}(?:{_LABELS})")
_MARKUP = re.compile(rf"[{_BRACKETS}|<>`*]")
_LABEL = re.compile(rf"[@＠]?[^\s()@＠{_SEPARATORS}]+")
_PLAIN_MARKER = re.compile(r"\[([1-9][0-9]*)\]")


@dataclass(frozen=True)
class Segment:
    text: str
    start: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)


class Prose(Segment):
    """Words with no meaning for the citations."""


class CodeSpan(Segment):
    """Inline code or a fenced block, apart from any labels in it."""


@dataclass(frozen=True)
class Labels(Segment):
    """What a model cites. Any that is not `certain` may be a word or a handle, and counts only if it is real."""

    names: tuple[str, ...]
    certain: tuple[str, ...]


@dataclass(frozen=True)
class Marker(Segment):
    """Numbers in brackets: `[3]`, and what could pass for it, such as `[1, 2]`, `[^4]` or a subscript."""

    numbers: tuple[int, ...]
    """Empty for a form that can only be a citation, such as `[Source 3]`."""

    @property
    def number(self) -> int | None:
        """Its number, if it has the form that the host writes."""
        return int(plain[1]) if (plain := _PLAIN_MARKER.fullmatch(self.text)) else None


@dataclass(frozen=True)
class Flag(Segment):
    reason: str


@dataclass(frozen=True)
class Address(Segment):
    url: str
    words: str
    """The text of a Markdown link; empty for a bare address."""


def parse(text: str) -> list[Segment]:
    """Cut the text into segments that, joined, are the text again."""
    segments: list[Segment] = []
    position = 0
    for start, end in code_blocks(text):
        segments += _outside_blocks(text, position, start)
        segments += _split(text, start, end, _IN_CODE_BLOCK, CodeSpan)
        position = end
    return [*segments, *_outside_blocks(text, position, len(text))]


def code_blocks(text: str) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each fenced block. A fence that is never closed hides nothing from the checks."""
    opening = None
    for line in _FENCE.finditer(text):
        if opening is None:
            opening = line
        elif line["fence"].startswith(opening["fence"]) and not line["language"].strip():
            yield opening.start(), line.end("fence")
            opening = None


def segment_at(text: str, start: int, end: int) -> Segment | None:
    """Return the labels, marker, flag or address that begins at `start`, for a parser that has its own idea of code."""
    match = _IN_PROSE.match(text, start, end)
    return _segment(match) if match else None


def rewrite(text: str, replacement: Callable[[Segment], str]) -> str:
    """Return the text with each segment replaced. One that is dropped takes the space before it along."""
    pieces: list[str] = []
    for segment in parse(text):
        if new := replacement(segment):
            pieces.append(new)
        elif pieces and pieces[-1].endswith((" ", "\t")):
            pieces[-1:] = [pieces[-1][:-1], ""]
    return "".join(pieces)


def labels_in(text: str) -> Iterator[Labels]:
    return (segment for match in _IN_CODE_BLOCK.finditer(text) if isinstance(segment := _segment(match), Labels))


def addresses_in(text: str) -> list[str]:
    """Return every address, also those in code."""
    return [match["target"] or match["url"] for match in re.finditer(_ADDRESS, text)]


def without_addresses(text: str) -> str:
    """Remove every address. A link leaves its words."""
    return re.sub(_ADDRESS, lambda match: without_addresses(match["words"] or ""), text)


def has_labels(text: str) -> bool:
    """Return whether the text has anything in the form of a label, real or not."""
    return any(labels.certain for labels in labels_in(text))


def unlabelled(text: str) -> str:
    """Return the text without anything in the form of a label, real or not."""
    return rewrite(text, lambda segment: "" if isinstance(segment, Labels) and segment.certain else segment.text)


def as_flag(status: str, reason: str = "") -> str:
    """Write a flag. The reason may be a model's, so it loses what could end the flag or become markup."""
    reason = _MARKUP.sub("", without_addresses(reason)).rstrip(".")
    return f"[⚠ {status}: {reason}]" if reason else f"[⚠ {status}]"


def _split(text: str, start: int, end: int, pattern: re.Pattern[str], filler: type[Segment]) -> Iterator[Segment]:
    for match in pattern.finditer(text, start, end):
        if match.start() > start:
            yield filler(text[start : match.start()], start)
        yield _segment(match)
        start = match.end()
    if start < end:
        yield filler(text[start:end], start)


def _outside_blocks(text: str, start: int, end: int) -> Iterator[Segment]:
    for code in _INLINE_CODE.finditer(text, start, end):
        yield from _split(text, start, code.start(), _IN_PROSE, Prose)
        yield from _split(text, *code.span(), _IN_INLINE_CODE, CodeSpan)
        start = code.end()
    yield from _split(text, start, end, _IN_PROSE, Prose)


def _segment(match: re.Match[str]) -> Segment:
    text, start, found = match[0], match.start(), match.groupdict()
    if listed := found["labels"] or found["loose"] or found["handle"]:
        written = _LABEL.findall(listed)
        names = tuple(name.lstrip("@＠") for name in written)
        if found["labels"]:
            return Labels(text, start, names, tuple(name[1:] for name in written if name[0] in "@＠"))
        # Wide brackets also serve for emphasis, but not round a word with digits in it.
        return Labels(text, start, names, tuple(name for name in names if text[0] in _WIDE_OPEN and not name.isalpha()))
    if found.get("marker"):
        numbers = "" if "^" in text else found["numbers"] or ""
        return Marker(text, start, tuple(map(int, re.findall(r"\d+", numbers))))
    if found.get("flag"):
        return Flag(text, start, found["reason"])
    return Address(text, start, found["target"] or found["url"], found["words"] or "")
