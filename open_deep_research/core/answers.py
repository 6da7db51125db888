"""Compares two short answers. Unlike a benchmark's scorer, it treats neither one as the truth."""

import re
import unicodedata
from decimal import Decimal
from typing import NamedTuple

_SCALES = {"hundred": 2, "thousand": 3, "k": 3, "million": 6, "mn": 6, "billion": 9, "bn": 9, "trillion": 12}
_SEPARATOR = re.compile(r";|,(?!\d{3}\b)|(?<!\d),")
_QUANTITY = re.compile(r"([-+]?)[$€£¥]?([-+]?)(\d[\d,]*+(?:\.\d++)?)\s*(\D*)")
# The signs of C++ and C# belong to the word.
_WORD = re.compile(r"\d++(?:\.\d++)*|[^\W\d_]++[+#]*")
_ARTICLES = ("the", "a", "an")


class _Item(NamedTuple):
    number: Decimal | None
    words: str
    """The whole item, or the unit of its number."""


def same_answer(one: str, other: str) -> bool:
    """Compare item by item. Case, punctuation, a leading article and a unit that one side leaves out do not count."""
    ones, others = (list(map(_item, _SEPARATOR.split(answer))) for answer in (one, other))
    return any(map(str.isalnum, one)) and len(ones) == len(others) and all(map(_same_item, ones, others))


def _same_item(one: _Item, other: _Item) -> bool:
    if one.number is not None and not (one.words and other.words):
        return one.number == other.number
    return one == other


def _item(text: str) -> _Item:
    text = unicodedata.normalize("NFKC", text).casefold().replace("−", "-").strip()
    quantity = _QUANTITY.fullmatch(text)
    words = _WORD.findall(quantity[4] if quantity else text)
    if not quantity:
        return _Item(None, "".join(words[1:] if len(words) > 1 and words[0] in _ARTICLES else words))
    number = Decimal(quantity[3].replace(",", "")) * (-1 if "-" in quantity[1] + quantity[2] else 1)
    while words and words[0] in _SCALES:
        number = number.scaleb(_SCALES[words.pop(0)])
    return _Item(number, "".join(words))
