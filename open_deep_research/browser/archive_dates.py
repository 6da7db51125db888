"""Dates as people write them. A date is a period: "2020" runs from its first second to its last, in UTC."""

import calendar
import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from open_deep_research.core.errors import FetchError
from open_deep_research.core.evidence import Source
from open_deep_research.core.text import clip

MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_DIGITS = re.compile(r"([0-9]{4})" + r"([0-9]{2})?" * 5)
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)(?:[-/.](\d\d?))?")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4})")
_WORD = re.compile(r"(\d+)(?:st|nd|rd|th)?|([^\W\d]+)")


class Period(NamedTuple):
    first: datetime
    last: datetime


def parse_date(written: object) -> Period:
    text = str(written).strip()
    with suppress(ValueError, OverflowError):
        if fields := _fields(text.lower()):
            return _period(fields)
        if re.match(r"\d{4}-\d\d-\d\d[T ]\d", text):
            moment = datetime.fromisoformat(text)
            moment = (moment.astimezone(UTC) if moment.tzinfo else moment).replace(tzinfo=UTC, microsecond=0)
            return Period(moment, moment)
    raise FetchError(f"{clip(text, 60)!r} is not a clear date: write it as 2020, 2020-03, 2020-03-01 or 1 March 2020")


def lateness(source: Source, at: str | None) -> str:
    """Return a warning if the copy is younger than the date that was asked for; else empty."""
    if not at or not source.archived_at or datetime.fromisoformat(source.archived_at) <= parse_date(at).last:
        return ""
    return f"No copy from {at} or before could be had. This one is later: {source.archived_at[:10]}."


def _fields(text: str) -> list[int]:
    """Return the year, month, day and so on, as far as they are given. Empty if the spelling is unknown."""
    if match := _DIGITS.fullmatch(text) or _YEAR_FIRST.fullmatch(text):
        return [int(field) for field in match.groups() if field]
    if match := _YEAR_LAST.fullmatch(text):
        one, other, year = int(match[1]), int(match[3]), int(match[4])
        if match[2] == ".":
            return [year, other, one]
        # 01/03/2020 is in March in one country and in January in another.
        return [year, *sorted([one, other])] if one == other or max(one, other) > 12 else []
    words = _WORD.findall(text)
    names = [name for _, name in words if name and name not in ("of", "the")]
    numbers = sorted((number for number, _ in words if number), key=len, reverse=True)
    if len(names) != 1 or len(names[0]) < 3 or len(numbers) not in (1, 2) or len(numbers[0]) != 4:
        return []
    month = next((number for number, name in enumerate(MONTHS, 1) if name.startswith(names[0])), 0)
    return [int(numbers[0]), month, *map(int, numbers[1:])]


def _period(fields: list[int]) -> Period:
    year, month, day, hour, minute, second = [*fields, *(0, 1, 1, 0, 0, 0)[len(fields) :]]
    if year < 1000:
        raise ValueError(year)
    first = datetime(year, month, day, hour, minute, second, tzinfo=UTC)
    days = [365 + calendar.isleap(year), calendar.monthrange(year, month)[1], 1]
    seconds = [*(count * 86_400 for count in days), 3600, 60, 1][len(fields) - 1]
    return Period(first, first + timedelta(seconds=seconds - 1))
