"""Finds a name or an answer in a text: strictly where it must be there, and loosely where it must not."""

import re

from open_deep_research.core.evidence import without_links
from open_deep_research.retrieval.names import names_in
from open_deep_research.retrieval.terms import is_unspaced, plain_words, stems


def spelling_in(text: str, name: str) -> str | None:
    """Return the name exactly as the text has it, or None. Only case and spacing may differ."""
    if not any(map(str.isalnum, name)):
        return None
    words = name.split()
    before = "" if is_unspaced(words[0][0]) else r"(?<![^\W_])(?<!\d[.,])"
    after = "" if is_unspaced(words[-1][-1]) else r"(?![^\W_])(?![.,]\d)"
    pattern = before + r"\s+".join(map(re.escape, words)) + after
    shown = without_links(text)
    found = re.search(pattern, shown) or re.search(pattern, shown, re.IGNORECASE)
    return found[0] if found and found[0] in text else None


def mentions(text: str, name: str) -> bool:
    """Return whether the text has the name's words in a row, whatever their case, accents and punctuation."""
    words = plain_words(name)
    if any(map(is_unspaced, words)):
        words = words.strip()
    return bool(words.strip()) and words in plain_words(text)


def gives_away(question: str, name: str) -> bool:
    """Return whether a question has the name, all its words in any order, or a part of it such as a surname."""
    words = stems(name)
    if mentions(question, name) or (words and words <= stems(question)):
        return True
    return any(stems(part) <= words for part in names_in(question, skip_first_words=True))
