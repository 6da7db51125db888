"""What differs between two copies of a page, less what changes by itself: counters, time stamps and boilerplate."""

import re
from typing import NamedTuple

from open_deep_research.browser.archive_dates import MONTHS
from open_deep_research.core.evidence import Passage, Source, without_links
from open_deep_research.retrieval.passages import cut, sentences

_MONTH = "|".join([*MONTHS, *(name[:3] for name in MONTHS), "sept"])
_DATE = (
    r"\b(?:\d{4}[-/.]\d\d?[-/.]\d\d?(?:t[\d:.]+z?)?|\d\d?[-/.]\d\d?[-/.]\d{4}"
    rf"|(?:\d\d?(?:st|nd|rd|th)? )?(?:{_MONTH})\.? (?:\d\d?(?:st|nd|rd|th)?,? )?\d{{4}})"
)
_CLOCK = r"\b\d\d?:\d\d(?::\d\d)?(?: ?[ap]m\b)?"
_TIME = re.compile(f"{_DATE}|{_CLOCK}")
_HAS_DATE = re.compile(_DATE)
# These mean nothing even in the middle of a sentence. The last is a footnote's mark.
_PASSING = re.compile(
    r"\b(?:\d+|an?) (?:sec|second|min|minute|hour|day|week|month)s? ago\b"
    r"|(?:©|\(c\)|copyright) ?\d{4}(?: ?[-–] ?\d{4})?"
    rf"|\b(?:retrieved|accessed|last (?:updated|modified|edited|reviewed))(?: on)?:? {_DATE}"
    r"|\\?\[\d{1,3}\\?\]"
)
_BOILERPLATE = re.compile(
    r"all rights reserved|\b(?:we|this (?:web)?site) uses? cookies|\baccept (?:all )?cookies"
    r"|\b(?:subscribe to|sign up for) our newsletter|^\W*(?:advertisement|sponsored)\W*$|^\W*(?:©|copyright \W*\d{4})"
)
_WORD = re.compile(r"(?:(?<!\w)[-−](?=\d))?\w+(?:[.,]\d\w*)*|[%$€£¥<>]")
_STAMP_WORD = re.compile(
    r"updated?|modified|edited|generated|rendered|served|cached|retrieved|accessed|today|current|online|request|session"
    r"|(?:page)?views?|viewed|visit(?:or|ed)?s?|hits|comments?|likes?|shares?|followers|subscribers|downloads|reads?"
)
_SMALL_WORD = re.compile(
    r"this|the|page|site|article|post|was|is|are|has|been|you|our|last|on|at|in|of|as|since|so|far|now|total|number|no"
    r"|times?|date|users|count|counter|id|seconds|s|ms|min|utc|gmt|[ecmp][sd]t|(?:mon|tues|wednes|thurs|fri|satur|sun)day"
    r"|mon|tue|wed|thu|fri|sat|sun|\d[\d.,]*(?:k|m|s|ms)?|[0-9a-f]*\d[0-9a-f]*"
)

Statements = dict[str, Passage]


class Difference(NamedTuple):
    removed: list[Passage]
    added: list[Passage]

    @property
    def size(self) -> int:
        return len(self.removed) + len(self.added)


def statements_of(source: Source) -> Statements:
    """Collect the sentences, rows and items by their words. Order, markup and link targets do not count."""
    found: Statements = {}
    for passage in cut(source):
        for sentence in sentences(passage):
            if words := _words_of(sentence.text):
                found.setdefault(words, sentence)
    return found


def difference(before: Statements, after: Statements) -> Difference:
    return Difference(
        [passage for words, passage in before.items() if words not in after],
        [passage for words, passage in after.items() if words not in before],
    )


def _words_of(sentence: str) -> str:
    text = " ".join(without_links(sentence).casefold().split())
    text = re.sub(r"^\d+[.)] ", "", text)
    if _BOILERPLATE.search(text):
        return ""
    text = _PASSING.sub(" ", text)
    return "" if _is_stamp(text) else " ".join(_WORD.findall(text))


def _is_stamp(text: str) -> bool:
    """Recognise "1,204 views" and a date alone, but not "The museum had 1,204 visitors" or a table row."""
    if text.startswith("|") or not any(character.isdigit() for character in text):
        return False
    words = [word for word in _WORD.findall(_TIME.sub(" ", text)) if not _SMALL_WORD.fullmatch(word)]
    return all(map(_STAMP_WORD.fullmatch, words)) if words else bool(_HAS_DATE.search(text))
