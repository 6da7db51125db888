"""Finds the quotations of a claim, and looks for them in evidence."""

import re
from collections.abc import Sequence

from open_deep_research.retrieval.terms import is_unspaced, plain_words

_QUOTATION = re.compile(
    r"`[^`]*`"  # Quote marks in code are syntax.
    r"|(?<![A-Za-z\d=])\"(?=\S)([^\"]+)\"|„([^„“”]+)[“”]|“([^“”]+)”|«([^«»]+)»|»(?=\S)([^«»]+)«|「([^「」]+)」|『([^『』]+)』"
    r"|(?<![^\s(|*])['‘](?=[^\W\d])((?:[^'‘’]|(?<=\w)['’](?=\w))+)(?<=\S)['’](?!\w)"
)
_SUBTITLE = re.compile(r"(?:[:,]| [-–—]) (?=[A-Z])")
_OMISSION = re.compile(r"\.{3,}|(?:\. ){2}\.|…|(?<!\w)\w*+\[[^\[\]]*+\]\w*+|\[[^\[\]]*+\]\w*+")


def quotations_in(claim: str) -> list[str]:
    return [match[match.lastindex].strip() for match in _QUOTATION.finditer(claim) if match.lastindex]


def is_quoted(quotation: str, evidence: Sequence[str]) -> bool:
    # A work's title and subtitle often stand apart in a page about it.
    is_title = not any(word.islower() and len(word) > 3 for word in quotation.split())
    return all(_is_in(part, evidence) for part in (_SUBTITLE.split(quotation) if is_title else [quotation]))


def _is_in(quotation: str, evidence: Sequence[str]) -> bool:
    """Return whether one text has these words in this order. An ellipsis or [an insertion] matches any words."""
    parts = [letters for part in _OMISSION.split(quotation) if (letters := plain_words(part).replace(" ", ""))]
    patterns = [re.compile(_edge(part[0]) + " ?".join(part) + _edge(part[-1])) for part in parts]
    return any(_in_order(patterns, plain_words(text)) for text in evidence) or not parts


def _edge(letter: str) -> str:
    """Return a word boundary pattern, so that "legal" is not found in "illegal". Scripts without spaces get none."""
    return "" if is_unspaced(letter) else r"(?:\b|(?<=[\u0e00-\ud7af])|(?=[\u0e00-\ud7af]))"


def _in_order(patterns: Sequence[re.Pattern[str]], words: str) -> bool:
    position = 0
    for pattern in patterns:
        if not (match := pattern.search(words, position)):
            return False
        position = match.end()
    return True
