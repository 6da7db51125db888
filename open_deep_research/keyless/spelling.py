"""Finds a reader's answer in the text that it read.

T5's vocabulary lacks many characters. It drops them, or leaves a space: "Miłosz" comes back as "Miosz", "−4" as "4".
"""

import re
from collections.abc import Callable

from open_deep_research.retrieval.terms import fold, is_unspaced

_ASCII_LOST = "<{}\\^`~"
_INSIDE_A_NUMBER = re.compile(r"\d[.,]\d")


def as_written(answer: str, text: str) -> str:
    """Return the answer in the text's own spelling, or "" if the text does not hold it as whole words."""
    for simplify in (str, fold, _as_t5_writes):
        if found := _find(answer, text, simplify):
            return found
    return ""


def _as_t5_writes(character: str) -> str:
    return character.lower() if character.isascii() and character not in _ASCII_LOST else ""


def _find(answer: str, text: str, simplify: Callable[[str], str]) -> str:
    def simplified(original: str) -> tuple[str, list[int]]:
        kept = [(part, at) for at, whole in enumerate(original) if not whole.isspace() for part in simplify(whole)]
        return "".join(part for part, _ in kept), [at for _, at in kept]

    wanted, (haystack, places) = simplified(answer)[0], simplified(text)
    if not any(character.isalnum() for character in wanted):
        return ""
    for match in re.finditer(f"(?={re.escape(wanted)})", haystack):
        start, end = places[match.start()], places[match.start() + len(wanted) - 1] + 1
        while start and _is_lost_letter(text[start - 1]):
            start -= 1
        while end < len(text) and _is_lost_letter(text[end]):
            end += 1
        if _is_word_boundary(text, start) and _is_word_boundary(text, end):
            signed = start and text[start - 1] in "−±" and not text[max(start - 2, 0) : start - 1].isalnum()
            return text[start - 1 if signed else start : end]
    return ""


def _is_lost_letter(character: str) -> bool:
    return character.isalpha() and not character.isascii() and not is_unspaced(character)


def _is_word_boundary(text: str, at: int) -> bool:
    around = text[max(at - 1, 0) : at + 1]
    inside_a_word = len(around) == 2 and around.isascii() and around.isalnum()
    return not inside_a_word and not _INSIDE_A_NUMBER.search(text, max(at - 2, 0), at + 2)
