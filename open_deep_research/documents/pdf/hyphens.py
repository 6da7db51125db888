"""Tell a hyphen that broke a word at a line's end from one that belongs to a compound or an address."""

import re

BREAK_HYPHEN = "\ufffe"
"""Stands for a hyphen at the end of a line until the whole document can say whether it belongs to the word."""

_PUNCTUATION = ".,;:!?()[]\"'“”‘’„|"
_WORD = re.compile(r"[^\W\d]*")
_TOKEN = re.compile(rf"[\w.:/@~%?=&#+{BREAK_HYPHEN}-]*", re.ASCII)
# A slash between words is not enough, as in "input/output".
_ADDRESS = re.compile(r"://|^www\.|\w@\w|^[~.]*/\w|\w/.*\.\w|\w\.(?:com|org|net|edu|gov|html?|pdf|txt|conf)\b")
_OPENS_COMPOUNDS = frozenset({"self", "well", "half", "cross", "quasi"})
_ENDS_COMPOUNDS = frozenset({"based", "known", "related", "specific", "oriented", "defined", "driven", "friendly"})
_ENDING = re.compile(r"ish\w*|less\w*|ness|ing\w*|\w{,3}")


def mend_hyphens(pages: list[str]) -> list[str]:
    """Drop each hyphen that broke a word. The rest of the document shows which ones join two words instead."""
    if not any(BREAK_HYPHEN in page for page in pages):
        return pages
    words = {word.strip(_PUNCTUATION).lower() for word in {word for page in pages for word in page.split()}}
    verdicts = [_belongs(page, match.start(), words) for page in pages for match in re.finditer(BREAK_HYPHEN, page)]
    # Browsers and word processors seldom break words: their lines end only at hyphens that were there already.
    usually_belongs = verdicts.count(True) > 1 + 4 * verdicts.count(False)
    hyphens = ("-" if (usually_belongs if verdict is None else verdict) else "" for verdict in verdicts)
    return [re.sub(BREAK_HYPHEN, lambda _: next(hyphens), page) for page in pages]


def _belongs(page: str, at: int, words: set[str]) -> bool | None:
    """Tell whether the hyphen is part of the text, or None if nothing shows it."""
    backwards, forwards = page[max(at - 100, 0) : at][::-1], page[at + 1 : at + 100]
    start, end = _opening(_TOKEN, backwards)[::-1], _opening(_TOKEN, forwards)
    if _ADDRESS.search(token := (start + end).replace(BREAK_HYPHEN, "")):
        return token.strip(_PUNCTUATION).lower() not in words
    head, tail = _opening(_WORD, backwards)[::-1].lower(), _opening(_WORD, forwards).lower()
    if head + tail in words:
        return False
    in_longer_compound = head in words and (
        backwards[len(head) :].startswith("-") or (forwards[len(tail) :].startswith("-") and tail in words)
    )
    two_words = min(len(head), len(tail)) > 3 and head in words and tail in words
    usual_part = (head in _OPENS_COMPOUNDS and not _ENDING.fullmatch(tail)) or (
        tail in _ENDS_COMPOUNDS and len(head) > 3
    )
    # No typesetter leaves one letter of a word behind, so this is "x-ray" or "p-value".
    lone_letter = len(head) == 1 and head.isascii() and len(start) == 1
    return f"{head}-{tail}" in words or in_longer_compound or two_words or usual_part or lone_letter or None


def _opening(pattern: re.Pattern[str], text: str) -> str:
    match = pattern.match(text)
    return match[0] if match else ""
