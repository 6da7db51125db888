"""Finds the scale that is stated once, above a table: 1,358 under "in thousands" is 1,358 thousand."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from open_deep_research.retrieval.numbers import stated_scales
from open_deep_research.retrieval.terms import stems

_NAMES = {3: "thousand", 5: "lakh", 6: "million", 7: "crore", 9: "billion", 12: "trillion"}
_AMOUNT = re.compile(r"(?!(?:19|20)\d\d$)[-−(]?(?:[A-Z]{0,2}[$€£¥₹] ?)?[-−(]?\d[\d,]*(\.\d+)?\)?")
_CLAUSE_BORDER = re.compile(r"[()\n]+")
_SAYS_SCALE = re.compile(r"(?:\b(?:in|en|(?-i:[A-Z]{3})) |[$€£¥₹] ?)[^\W\d]+|^\w+s(?=$|,| of | except )", re.I)
_SENTENCE = re.compile(r"(?:\S+ ){6,}\S+[.!?]")
_OWN_UNIT = re.compile(r"%|\b(?:per|percent\w*|rates?|ratios?|margins?|years?\)|days|number of)(?!\w)", re.I)
_EXCEPTIONS = re.compile(r"\b(?:except|other than|excluding)\b(.*)", re.I)
_MONEY = re.compile(r"[$€£¥₹]|\b(?:dollars|euros|pounds)\b", re.I)
_COUNTS = re.compile(r"\bhow many\b", re.I)


class Scale(NamedTuple):
    name: str = ""
    is_in_doubt: bool = False
    """Whether the table states one that may not hold for this cell. It then has no `name`."""

    def onto(self, figure: str) -> str:
        """Return the figure with its scale, which goes inside the brackets of a negative one."""
        bare = figure.removesuffix(")")
        return f"{bare} {self.name}{figure[len(bare) :]}" if self.name else figure


def scale_of(cell: str, row: Sequence[str], labels: Sequence[str], above: Sequence[str], question: str) -> Scale:
    """Return a cell's scale. `labels` name its column and row; `above` is its section, then what heads the table."""
    if not (amount := _AMOUNT.fullmatch(cell)):
        return Scale()
    if len(powers := stated_scales(_note_in(labels))) == 1:
        return Scale(_NAMES[powers.pop()])
    if not (note := _note_in([*labels, *above])) or _OWN_UNIT.search(" ".join(labels)):
        return Scale()
    powers, excepted = stated_scales(note), _EXCEPTIONS.search(note)
    is_excepted = excepted and stems(excepted[1]) & stems(" ".join([*labels, above[0], question]))
    # Cents are those of a price, and a fraction among whole numbers is a share or a rate.
    has_whole = any((other := _AMOUNT.fullmatch(each)) and not other[1] for each in row)
    is_unlike = amount[1] and (len(amount[1]) > 2 or has_whole)
    if len(powers) > 1 or is_excepted or is_unlike or (_COUNTS.search(question) and _MONEY.search(note)):
        return Scale(is_in_doubt=True)
    return Scale(_NAMES[powers.pop()])


def _note_in(texts: Sequence[str]) -> str:
    """Return the nearest clause that states a scale. A sentence that merely has such a word is none."""
    for clause in (each.strip() for text in texts for each in _CLAUSE_BORDER.split(text)[::-1]):
        powers, is_stated = stated_scales(clause), any(map(stated_scales, _SAYS_SCALE.findall(clause)))
        if is_stated and powers and powers <= _NAMES.keys() and not _SENTENCE.fullmatch(clause):
            return clause
    return ""
