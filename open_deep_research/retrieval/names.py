"""Finds names in text by their capital letters. The word lists are English."""

import re
from collections.abc import Iterator

from open_deep_research.retrieval.terms import keywords


def word_set(text: str) -> frozenset[str]:
    """Split a word list that is written as text."""
    return frozenset(text.split())


ARTICLES = word_set("a an the")
PREPOSITIONS = word_set(
    """about above across after against along among around as at before behind below between beyond by despite during
    for from in inside into like near of off on onto outside over per since through throughout to toward towards under
    unlike until upon via with within without"""
)
JOINERS = word_set("and or but nor so yet that which who whom whose when where while because although though whereas")
_NEVER_FIRST = (
    ARTICLES
    | PREPOSITIONS
    | JOINERS
    | word_set(
        """i he she it we you they his her its our your their this these those there here what why how if no not none
        neither either both each every all any some many most more much few several other others another such only one
        two three four five six seven eight nine ten then now today yesterday later earlier once also however thus
        therefore meanwhile moreover instead still overall according last next nobody nothing everyone someone people
        mr mrs ms dr prof professor sir president ceo senator"""
    )
)
_CALENDAR = word_set(
    """january february march april may june july august september october november december monday tuesday wednesday
    thursday friday saturday sunday q1 q2 q3 q4 ad bc bce ce"""
)
_WORD = re.compile(
    r"(?:[A-Z]\.)+|(?:St|Mt|Dr|Mr|Mrs|Ms|Prof|Inc|Ltd|Corp|Jr)\.|\w+(?:(?:[-&]|\.(?=\d)|['’](?!s\b))\w+)*"
)
_INNER = re.compile(r" (?:(?:of the|of|de la|de|da|del|di|du|van der|van|von|bin|&) )?")
_SENTENCE_BREAK = re.compile(r"[.?!:]")
_NUMBER = re.compile(r" \d{1,4}(?:\.\d+)?(?![\w%]|[.,]\d)")


def names_in(text: str, *, skip_first_words: bool = False) -> list[str]:
    """List the names in a text, each once and in order. Dates and stop words are not names.

    With `skip_first_words`, the first word of a sentence never counts, since it has a capital whatever it is.
    """
    names = (text[start:end] for start, end in name_spans(text, skip_first_words=skip_first_words))
    return list(dict.fromkeys(name for name in names if keywords(name) and not is_date(name)))


def name_spans(text: str, *, skip_first_words: bool = False) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each run of capitalised words, such as "Bank of Ansel" or "Skua 2"."""
    start: int | None = None
    end = 0
    for word in _capitalised_words(text, skip_first_words):
        continues = start is not None and _INNER.fullmatch(text, end, word.start()) and not is_date(word[0])
        if not continues:
            if start is not None:
                yield start, end
            start = word.start() if _can_start_name(word[0]) else None
        number = _NUMBER.match(text, word.end())
        end = number.end() if number else word.end()
    if start is not None:
        yield start, end


def is_date(name: str) -> bool:
    """Tell whether a run of capitalised words starts with a month, weekday, quarter or era."""
    return name.split()[0].lower() in _CALENDAR


def _capitalised_words(text: str, skip_first_words: bool) -> Iterator[re.Match[str]]:
    previous_end = 0
    for word in _WORD.finditer(text):
        is_first = previous_end == 0 or _SENTENCE_BREAK.search(text, previous_end, word.start())
        previous_end = word.end()
        if skip_first_words and is_first:
            continue
        # The second test is for names such as "eBay".
        if word[0][0].isupper() or (word[0][0].islower() and word[0][1:2].isupper()):
            yield word


def _can_start_name(word: str) -> bool:
    is_acronym = len(word) > 1 and word.isupper() and word != "CEO"
    return is_acronym or word.lower().rstrip(".") not in _NEVER_FIRST
