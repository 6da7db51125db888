"""Handle draft Markdown, which still holds markers for line breaks, blocks and anchors.

In a draft, white space is as meaningless as in HTML, and control characters stand for the white space that matters.
So drafts can be joined, tidied and indented at any level without harm to the code blocks inside them.
"""

import re

LINE = "\x01"
BLOCK = LINE * 2
_FIXED_SPACE = "\x02"
_FIXED_LINE = "\x03"
_FIXED_TAB = "\x04"
# Brackets an anchor's number. An HTML parser never yields this character, so no page can forge one.
_ANCHOR = "\0"

_MANY_LINES = re.compile(f"{LINE * 3}+")
_ANCHORS = re.compile(r"\x00\d+\x00")
_WORD = re.compile(r"[^\W\d_]")


def tidy(draft: str) -> str:
    draft = " ".join(draft.split())
    if LINE not in draft:
        return draft
    draft = draft.replace(f" {LINE}", LINE).replace(f"{LINE} ", LINE).strip(LINE)
    return _MANY_LINES.sub(BLOCK, draft) if LINE in draft else draft


def one_line(draft: str) -> str:
    return " ".join(draft.replace(LINE, " ").replace(_FIXED_LINE, " ").split())


def verbatim(text: str) -> str:
    return text.replace("\n", _FIXED_LINE).replace("\t", _FIXED_TAB).replace("\xa0", " ").replace(" ", _FIXED_SPACE)


def indent(draft: str, prefix: str) -> str:
    """Put `prefix` before every line but the first."""
    if LINE not in draft and _FIXED_LINE not in draft:
        return draft
    filled, blank = verbatim(prefix), verbatim(prefix.rstrip())
    first, *rest = draft.replace(_FIXED_LINE, LINE).split(LINE)
    return _FIXED_LINE.join([first, *(filled + line if line else blank for line in rest)])


def without_anchors(draft: str) -> str:
    return _ANCHORS.sub("", draft) if _ANCHOR in draft else draft


def anchor(number: int) -> str:
    return f"{_ANCHOR}{number}{_ANCHOR}"


def render(draft: str) -> str:
    text = tidy(draft.replace("\xad", "").replace("\u200b", "").replace("\ufeff", ""))
    return text.replace(LINE, "\n").replace(_FIXED_LINE, "\n").replace(_FIXED_SPACE, " ").replace(_FIXED_TAB, "\t")


def lift_anchors(text: str, names: list[list[str]]) -> tuple[str, dict[str, int]]:
    """Return the rendered text without its anchors, and the offset of each name."""
    parts = text.split(_ANCHOR)
    text = "".join(parts[::2])
    offsets: dict[str, int] = {}
    offset = 0
    for before, number in zip(parts[::2], parts[1::2], strict=False):
        offset += len(before)
        # Open before the markup that starts the line, such as "## ".
        near = max(offset - 16, 0)
        line = text.rfind("\n", near, offset) + 1
        opens_line = (line or not near) and not _WORD.search(text, line, offset)
        for name in names[int(number)]:
            offsets.setdefault(name, line if opens_line else offset)
    return text, offsets
