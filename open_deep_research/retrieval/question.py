"""Splits a question into the terms by which long documents are ranked."""

import re
from itertools import pairwise
from typing import NamedTuple

from open_deep_research.retrieval.terms import STOP_WORDS, indexable, query_terms

_MAX_CHARACTERS = 2000
_MAX_PHRASES = 32
_WORD = re.compile(r"[^\W_]+")
_LETTERS_OR_DIGITS = re.compile(r"\d+|[^\W\d_]+")
_SENTENCE_END = re.compile(r"(?<=[.?!:])\s+")


class Term(NamedTuple):
    """A word, or a phrase of words with spaces between them."""

    text: str
    is_name: bool
    """Whether the question wrote it with a capital or a digit."""
    is_aside: bool
    """Whether it occurs only in sentences beside the one with the question mark, which tend to be instructions."""


def terms_of(question: str) -> list[Term]:
    """List a question's words and its pairs of adjacent words. An identifier comes twice."""
    sentences = _SENTENCE_END.split(question[:_MAX_CHARACTERS])
    names = {part for sentence in sentences for name in _names(sentence) for part in words_of(name)}
    asked = {text for sentence in sentences if sentence.endswith("?") for text in _texts(sentence)}
    return [
        Term(text, is_name=names.issuperset(text.split()), is_aside=bool(asked) and text not in asked)
        for text in _texts(question[:_MAX_CHARACTERS])
    ]


def words_of(text: str) -> list[str]:
    """List the folded words in order. One such as "spring2019" is followed by its parts."""
    words = []
    for word in _WORD.findall(indexable(text)):
        parts = _LETTERS_OR_DIGITS.findall(word)
        words += [word, *(part for part in parts if len(parts) > 1 and len(part) > 2)]
    return words


def _texts(text: str) -> list[str]:
    terms = query_terms(text)
    parts = [part for term in terms if " " not in term for part in words_of(term)[1:]]
    pairs = [" ".join(pair) for pair in pairwise(_WORD.findall(indexable(text))) if STOP_WORDS.isdisjoint(pair)]
    return terms + [extra for extra in dict.fromkeys(parts + pairs[:_MAX_PHRASES]) if extra not in terms]


def _names(sentence: str) -> list[str]:
    words = _WORD.findall(sentence)
    # A sentence's first word has a capital whatever it is.
    if words and words[0].isalpha() and words[0].istitle() and sentence.endswith((".", "?", "!", ":")):
        del words[0]
    return [word for word in words if not word.islower() or not word.isalpha()]
