"""The grammar of cited text. Everything that looks for labels, markers, flags or addresses goes through here.

A model cites with labels, `[@k3vq7ma]`. For the reader they become markers, `[1]`, and the audit adds flags,
`[⚠ disputed: why]`.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

_URL_CHARACTER = r"""[^\s<>\[\]"'()|`]"""
_URL_BODY = rf"(?:{_URL_CHARACTER}|'(?=\w)|\({_URL_CHARACTER}*+\))"
# "[@a]" or "[@a; @b]", and the slips that models make with a real label: "(@abc2def)", "@abc2def", "[abc2def]".
_LABELS = (
    r"(?P<labels>\[@[^\s\[\],;]++(?:[,; ]++[^\s\[\],;]++)*+\])"
    r"|(?P<loose>\(@[a-z2-7]{7}\)|(?<![\w/.])@[a-z2-7]{7}\b|\[[a-z2-7]{7}\](?!\())"
)
_ADDRESS = (
    rf"\[(?P<words>[^\[\]]*+)\]\((?P<target>https?://{_URL_BODY}++)\)"
    rf"|<?(?P<url>(?:https?://|\bwww\.){_URL_BODY}+(?<![.,;:!?*]))>?"
)
_MARKER = r"(?P<marker>\[\^?\d{1,6}(?:[,–-] ?\d{1,6})*+\](?!\(https?:))"
_FLAG = r"(?P<flag>\[⚠[^\[\]:]*+:? ?(?P<reason>[^\[\]]*+)\])"

_CODE = re.compile(r"(?P<block>^[ \t>]*+```[^\n`]*\n.*?^[ \t>]*+```)|`[^`\n]++`", re.DOTALL | re.MULTILINE)
_IN_PROSE = re.compile("|".join([_LABELS, _MARKER, _FLAG, _ADDRESS]))
_IN_INLINE_CODE = re.compile(f"{_LABELS}|{_ADDRESS}")
# Brackets and addresses in a sample of code claim nothing. A label is never anything but a label.
_IN_CODE_BLOCK = re.compile(_LABELS)
_MARKUP = re.compile(r"[\[\]|<>`*]")
_LABEL = re.compile(r"@?[^\s\[\]()@,;]+")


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

    @property
    def number(self) -> int | None:
        """Its number, if it has the form that the host writes."""
        digits = self.text[1:-1]
        return int(digits) if digits.isdecimal() and not digits.startswith("0") else None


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
    for code in _CODE.finditer(text):
        segments += _split(text, position, code.start(), _IN_PROSE, Prose)
        segments += _split(text, *code.span(), _IN_CODE_BLOCK if code["block"] else _IN_INLINE_CODE, CodeSpan)
        position = code.end()
    return [*segments, *_split(text, position, len(text), _IN_PROSE, Prose)]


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
            pieces[-1] = pieces[-1][:-1]
    return "".join(pieces)


def labels_in(text: str) -> Iterator[Labels]:
    return (segment for match in _IN_CODE_BLOCK.finditer(text) if isinstance(segment := _segment(match), Labels))


def addresses_in(text: str) -> list[str]:
    """Return every address, also those in code."""
    return [match["target"] or match["url"] for match in re.finditer(_ADDRESS, text)]


def has_labels(text: str) -> bool:
    """Return whether the text has anything in the form of a label, real or not."""
    return any(labels.certain for labels in labels_in(text))


def unlabelled(text: str) -> str:
    """Return the text without anything in the form of a label, real or not."""
    return rewrite(text, lambda segment: "" if isinstance(segment, Labels) and segment.certain else segment.text)


def as_flag(status: str, reason: str = "") -> str:
    """Write a flag. The reason may be a model's, so it loses what could end the flag or become markup."""
    for url in addresses_in(reason):
        reason = reason.replace(url, "")
    reason = _MARKUP.sub("", reason).rstrip(".")
    return f"[⚠ {status}: {reason}]" if reason else f"[⚠ {status}]"


def _split(text: str, start: int, end: int, pattern: re.Pattern[str], filler: type[Segment]) -> Iterator[Segment]:
    for match in pattern.finditer(text, start, end):
        if match.start() > start:
            yield filler(text[start : match.start()], start)
        yield _segment(match)
        start = match.end()
    if start < end:
        yield filler(text[start:end], start)


def _segment(match: re.Match[str]) -> Segment:
    text, start, found = match[0], match.start(), match.groupdict()
    if found["labels"] or found["loose"]:
        written = _LABEL.findall(text)
        certain = [name[1:] for name in written if name.startswith("@") and found["labels"]]
        return Labels(text, start, tuple(name.removeprefix("@") for name in written), tuple(certain))
    if found.get("marker"):
        return Marker(text, start)
    if found.get("flag"):
        return Flag(text, start, found["reason"])
    return Address(text, start, found["target"] or found["url"], found["words"] or "")
