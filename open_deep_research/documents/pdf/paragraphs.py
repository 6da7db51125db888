"""Join lines into paragraphs, and mark the words that were broken at a line's end."""

import re
from itertools import pairwise

from open_deep_research.documents.pdf.hyphens import BREAK_HYPHEN
from open_deep_research.documents.pdf.lines import LIST_MARKER, Line
from open_deep_research.documents.pdf.strikes import CLOSE, OPEN

_ITEM = re.compile(rf"(?:{LIST_MARKER.pattern}) ")
_SENTENCE_END = re.compile(r"[.!?:。！？][\"'”’)\]]*(?:\^\d+)?$")
_UNSPACED_SCRIPT = re.compile("[\u2e80-\u9fff\uff00-\uff9f]{2}")
_HANGUL = re.compile("[가-힣]{2}")


def paragraphs(lines: list[Line]) -> list[tuple[str, float]]:
    """Return each paragraph with the size of its type. A line that was ended on purpose keeps its line break."""
    steps = sorted(step for a, b in pairwise(lines) if 0.9 < (step := (b.y - a.y) / b.size) < 2.6)
    leading = steps[len(steps) // 3] if len(steps) > 2 else 1.3
    texts = [line.text for line in lines]
    # Korean wraps inside words too. Where a file keeps the spaces at its lines' ends, they tell the two apart.
    keeps_spaces = any(line.ends_in_space for line in lines)
    found, parts = [], [texts[0]]
    for at in range(1, len(lines)):
        separator = _separator(lines, at, texts[at - 1], texts[at], leading)
        if separator == "\n\n":
            found.append(("".join(parts), lines[at - 1].size))
            parts = []
        elif separator == "\n":
            parts.append(separator)
        elif lines[at - 1].ends_in_space or not (keeps_spaces and _HANGUL.match(parts[-1][-1:] + texts[at][:1])):
            parts[-1] = _run_on(parts[-1], texts[at])
        parts.append(texts[at])
    return [*found, ("".join(parts), lines[-1].size)]


def join_wrapped(texts: list[str]) -> str:
    return "".join([*(_run_on(text, after) for text, after in pairwise(texts)), *texts[-1:]])


def _separator(lines: list[Line], at: int, before: str, text: str, leading: float) -> str:
    """Return what comes between a line and the one before it: a space, a line break or a blank line."""
    last, line = lines[at - 1], lines[at]
    before, text = before.removesuffix(CLOSE), text.removeprefix(OPEN)
    em = line.size
    step = (line.y - last.y) / em
    resized = not 0.88 * em < last.size < 1.13 * em
    if step < -3:
        # The top of the next column.
        return " " if not resized and text[:1].islower() and not _SENTENCE_END.search(before[-8:]) else "\n\n"
    if step < 0.8:
        return " " if line.left > last.left - em else "\n"
    if step > 1.22 * leading or resized:
        return "\n\n"
    if before[-1:] in "-\xad" and before[-2:-1].isalpha() and text[:1].islower():
        return " "
    margin = line.right if line.right > last.right else last.right
    if at > 1 and margin < lines[at - 2].right and 0 < last.y - lines[at - 2].y < 3 * em:
        margin = lines[at - 2].right
    first_word = text.find(" ") + 1 or (1 if text[:1] > "\u2e80" else len(text))
    full = last.right + (first_word * 0.6 + 1) * em > margin and last.right - last.left > 9 * em
    # Lines of code or of a shell session.
    full = full and before[-1:] not in "{}" and not text.startswith(("$ ", "# ", ">>> ", "}"))
    item = _ITEM.match(text)
    if _SENTENCE_END.search(before[-8:]):
        indented = 0.7 * em < line.left - last.left < 5 * em and not _ITEM.match(before)
        if indented or item or (not full and margin - last.left > 14 * em):
            return "\n\n"
    elif item and (not full or not text[0].isalnum() or line.left < last.left - 0.5 * em or _ITEM.match(before)):
        return "\n"
    return " " if full and (len(last.pieces) == 1 or text[:1].islower()) else "\n"


def _run_on(text: str, after: str) -> str:
    """Return a wrapped line, made ready for the next to follow it."""
    end = text[-1:]
    if end == CLOSE and after.startswith(OPEN):
        return _run_on(text[:-1], after[1:]) + CLOSE
    if end == "\xad":
        return text[:-1]
    if end in "-‐–—/" and text[-2:-1].strip():
        if end in "-‐" and text[-2].isalpha() and after[:1].islower():
            # As in "pre- and post-war".
            return f"{text} " if after.startswith(("and ", "or ", "und ", "oder ")) else text[:-1] + BREAK_HYPHEN
        return text
    return text if _UNSPACED_SCRIPT.match(end + after[:1]) else f"{text} "
