"""Reads the dates of a text, however they are written."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

# English, German, French, Spanish, Italian and Portuguese.
_MONTH_NAMES = (
    "january jan januar jänner janvier enero gennaio janeiro",
    "february feb februar février febrero febbraio fevereiro",
    "march mar märz mars marzo março",
    "april apr avril abril aprile",
    "may mai mayo maggio maio",
    "june jun juni juin junio giugno junho",
    "july jul juli juillet julio luglio julho",
    "august aug août agosto",
    "september sep sept septembre septiembre settembre setembro",
    "october oct oktober okt octobre octubre ottobre outubro",
    "november nov novembre noviembre novembro",
    "december dec dezember dez décembre diciembre dicembre dezembro",
)
_MONTHS = {name: month for month, names in enumerate(_MONTH_NAMES, 1) for name in names.split()}
# Before a number or after one, these are mostly verbs or a planet.
_NAME = rf"(?!(?-i:may|march|mar|Mars)\b)(?P<name>{'|'.join(_MONTHS)})\b"
_DAY = r"(?:3[01]|[12]\d|0?[1-9])"
_DAYS = rf"(?P<day>{_DAY})(?:st|nd|rd|th|er)?(?:(?: ?[-–] ?| (?:to|and) )(?P<last>{_DAY})(?:st|nd|rd|th)?)?"
_MONTH = r"(?P<month>1[0-2]|0?[1-9])"
_YEAR = r"(?P<year>[12]\d{3})"
_FORMS = (
    rf"{_YEAR}(?P<mark>[-/.]){_MONTH}(?P=mark)(?P<day>{_DAY})",
    rf"(?P<day>{_DAY})(?P<mark>[-/.])(?P<either>{_DAY})(?P=mark){_YEAR}",
    rf"(?P<day>{_DAY})/(?P<either>{_DAY})/(?P<year>\d\d)",
    rf"(?:{_YEAR} ?[年년] ?)?{_MONTH} ?[月월](?: ?(?P<day>{_DAY}) ?[日일])?",
    rf"\b{_DAYS}(?:\.? ?|-| of | de ){_NAME}(?:(?:\.?,? |-| de ){_YEAR}|(?! {_DAY}\b))",
    rf"\b{_NAME}\.? (?:the )?{_DAYS}(?![\w%]|[.,]\d\d?\d?\b| [mb]illion)(?: ?,? ?{_YEAR})?",
    rf"\b{_NAME}(?:\.?,? | of | de |-){_YEAR}",
)
_PATTERNS = [re.compile(rf"(?<!\d)(?<!\d[.,]){form}(?!\d)", re.IGNORECASE) for form in _FORMS]
_YEAR_AND_MONTH = re.compile(rf"\b{_YEAR}[-/](?P<month>1[0-2]|0[1-9])\b(?![-/]\d)")
_MONTH_ALONE = re.compile(rf"\b{_NAME}", re.IGNORECASE)


class Day(NamedTuple):
    """A part that is not given is 0."""

    year: int
    month: int
    day: int


@dataclass(frozen=True)
class Date:
    text: str
    readings: tuple[Day, ...]
    """The days that it may mean. 03/04/2020 has two."""


def take_dates(text: str) -> tuple[list[Date], str]:
    """Return the dates that name a month, and the text with them blanked out. A range of days gives its two ends."""
    dates: list[Date] = []

    def take(match: re.Match[str]) -> str:
        found = list(_dates(match))
        dates.extend(found)
        return "\0" * len(match[0]) if found else match[0]

    for pattern in _PATTERNS:
        text = pattern.sub(take, text)
    return dates, text


def hinted_days(text: str) -> set[Day]:
    """Return the months in ambiguous forms such as "in March" or "2011-12". They count in evidence, not in claims."""
    days = {Day(0, _MONTHS.get(match["name"].casefold(), 0), 0) for match in _MONTH_ALONE.finditer(text)}
    return days | {Day(int(match["year"]), int(match["month"]), 0) for match in _YEAR_AND_MONTH.finditer(text)}


def _dates(match: re.Match[str]) -> Iterator[Date]:
    parts = match.groupdict()
    year, month, day, last, either = (int(parts.get(name) or 0) for name in ("year", "month", "day", "last", "either"))
    if either:
        years = [year] if year >= 100 else [2000 + year, 1900 + year]
        orders = [(m, d) for m, d in ((either, day), (day, either)) if m <= 12]
        if orders:
            yield Date(match[0], tuple(Day(each, *order) for each in years for order in orders))
        return
    month = month or _MONTHS.get(parts["name"].casefold(), 0)
    for each in (day, last) if last else (day,):
        yield Date(match[0], (Day(year, month, each),))
