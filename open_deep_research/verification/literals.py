"""The part of a check that needs no model: a claim's numbers, dates and quotations must be in its evidence."""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from functools import cached_property
from itertools import permutations

from open_deep_research.citations.segments import Labels, Marker, Segment, rewrite, without_addresses
from open_deep_research.core.evidence import without_links
from open_deep_research.retrieval.dates import Day, hinted_days, take_dates
from open_deep_research.retrieval.numbers import (
    Number,
    hinted_values,
    is_ordinal,
    numbers_in,
    other_clock_hours,
    stated_scales,
)
from open_deep_research.retrieval.terms import keywords
from open_deep_research.verification.quotations import is_quoted, quotations_in
from open_deep_research.verification.units import Quantity, quantities_in

_MOST_CITATIONS = 1000
_BEFORE_FOOTNOTE = (".", ",", ";", '"', "”", "]")
_LIST_MARK = re.compile(r"^[ \t>#*+-]*(?:\d{1,2}[.)]\** )?|\(\d\)(?= )|^\| *\d{1,2}\. ", re.MULTILINE)
_ROW_NUMBER = re.compile(r"^\| ?(?:\d|10) ?(?=\| ?[^\W\d])")
_OUTLINE = re.compile(r"\b(?:step|table|figure|option|phase) \d\d?(?=[:)]| (?:above|below|shows))", re.IGNORECASE)
_MARKUP = re.compile(r"(?<![\d*])\*+|\*++(?!\d)|\\(?=[^\w\s])|</?(?:br|b|i|em|strong|su[bp]) ?/?>")
_RAISED = re.compile("⁻?[⁰¹²³⁴-⁹]+")
_FRACTION = re.compile(r"(\d?) ?([¼½¾])")
_OTHER_DIGIT = re.compile(r"(?![0-9])\d")
_HEDGES = {
    "about": r"about|around|approx(?:imately|\.)?|roughly|some|circa|ca?\.|estimated|close to|[~≈约約]|etwa|rund"
    r"|ungefähr|environ|unos|cerca de",
    "over": r"over|above|(?:more|greater|higher|larger|longer) than|at least|exceed(?:s|ed|ing)?|upwards of|[>≥]|über"
    r"|mehr als|plus de|más de|超过",
    "under": r"under|below|(?:less|fewer|lower|smaller) than|at most|up to|[<≤]|unter|weniger als|moins de|menos de",
    "nearly": r"nearly|almost|fast|knapp|près de|casi|近",
}
_ANY_HEDGE = "|".join(f"(?P<{kind}>{words})" for kind, words in _HEDGES.items())
_HEDGE = re.compile(rf"(?<![a-z])(?:{_ANY_HEDGE}) ?(?:an? |[a-z]{{0,3}}[$€£¥] ?)?$")
_COUNTED = re.compile(r"[ -]([^\W\d]+)")
_DEFINITE = re.compile(r"\b(?:the|these|those|all|both|first|last|other) $")
_LARGEST_TALLY = 10
_MOST_OPERANDS = 12


def missing_literals(claim: str, evidence: Sequence[str], *, converting: bool = True) -> list[str]:
    """Return the numbers, dates and quotations of the claim that the evidence lacks.

    Without `converting`, units, short years and the two clocks are kept apart, as runs of the first release need.
    """
    claim = bare_claim(claim)
    texts = [_normalised(text) for text in evidence]
    uncited = [*texts, *(_uncited(text) for text in texts if "[" in text)]
    missing = [f'"{quotation}"' for quotation in quotations_in(claim) if not is_quoted(quotation, uncited)]
    claim = without_addresses(claim)
    dates, rest = take_dates(_OUTLINE.sub("", _ROW_NUMBER.sub("", claim)))
    numbers = [number for number in _numbers(rest, converting) if _is_literal(number, rest)]
    if not dates and not numbers:
        return list(dict.fromkeys(missing))

    given = _EvidenceValues(_without_footnotes("\n".join(texts)), converting)
    missing += [date.text for date in dates if not any(map(given.has_day, date.readings))]
    absent = [number for number in numbers if not given.has(number, rest)]
    if absent and converting:
        converted = [each for each in quantities_in(rest, numbers) if given.equal_to(each, numbers, rest)]
        covered = {at for each in converted for at in range(each.start, each.end)}
        absent = [number for number in absent if number.start not in covered]
    starts = {number.start for number in absent}
    operands = [number.values[0] for number in numbers if not number.is_name and number.start not in starts]
    operands += [Decimal(date.readings[0].year) for date in dates if date.readings[0].year]
    results = set(_derived_values(operands[:_MOST_OPERANDS])) if absent else set()
    for number in absent:
        if _is_tally(number) and not given.counts_otherwise(number, rest):
            continue
        is_amount = not (number.is_name or number.is_short_year)
        if not (is_amount and any(_is_rounding_of(number, rest, result) for result in results)):
            missing.append(number.text)
    return list(dict.fromkeys(missing))


def bare_claim(claim: str) -> str:
    """Strip citation markers, link targets, emphasis and list marks from a claim."""
    return _LIST_MARK.sub("", _uncited(_normalised(claim))).strip()


def in_units_of(claim: str, evidence: Sequence[str]) -> str:
    """Reword each quantity of a bare claim that the evidence gives only in another unit, as the evidence words it."""
    numbers = numbers_in(claim)
    if not (quantities := quantities_in(claim, numbers)):
        return claim
    given, reworded = _EvidenceValues("\n".join(map(_normalised, evidence))), len(claim)
    # From the end, and a compound quantity before its parts.
    for wanted in sorted(quantities, key=lambda each: (-each.end, each.start)):
        if wanted.end <= reworded and (equal := given.equal_to(wanted, numbers, claim)):
            if equal.unit != wanted.unit:
                claim = claim[: wanted.start] + given.wording(equal) + claim[wanted.end :]
            reworded = wanted.start
    return claim


def _numbers(text: str, converting: bool) -> list[Number]:
    return [
        replace(each, values=(each.bare_value,), is_short_year=False) if each.is_short_year and not converting else each
        for each in numbers_in(text)
    ]


def _uncited(text: str) -> str:
    def is_citation(segment: Segment) -> bool:
        # [1871] is a year.
        is_marker = isinstance(segment, Marker) and (segment.number or 0) < _MOST_CITATIONS
        return is_marker or (isinstance(segment, Labels) and bool(segment.certain))

    return rewrite(text, lambda segment: "" if is_citation(segment) else segment.text)


def _without_footnotes(text: str) -> str:
    """Drop markers that follow punctuation. One that follows a word or a space may be data."""

    def is_footnote(segment: Segment) -> bool:
        return isinstance(segment, Marker) and text.endswith(_BEFORE_FOOTNOTE, 0, segment.start)

    return rewrite(text, lambda segment: "" if is_footnote(segment) else segment.text)


class _EvidenceValues:
    """The numbers and dates of some evidence."""

    def __init__(self, text: str, converting: bool = True) -> None:
        dates, self._text = take_dates(text)
        self._numbers = _numbers(self._text, converting)
        self._days = {day for date in dates for day in date.readings} | hinted_days(self._text)
        self._exact = {value for number in self._numbers for value in number.values} | hinted_values(self._text)
        self._exact |= {Decimal(part) for day in self._days for part in (day.year, day.day) if part}
        self._exact |= other_clock_hours(self._text) if converting else set()
        self._scales = stated_scales(text)

    def has_day(self, wanted: Day) -> bool:
        # A page often gives the year once, apart from its days.
        years = (wanted.year, 0) if wanted.year in self._exact else (wanted.year,)
        return any(
            day.month == wanted.month and wanted.day in (0, day.day) and (not wanted.year or day.year in years)
            for day in self._days
        )

    def has(self, number: Number, claim: str) -> bool:
        if "." not in number.digits and not self._exact.isdisjoint(number.values):
            return True
        if re.fullmatch(r"\d{3}0", number.digits) and claim.startswith(("s", "'s"), number.end):
            years = 100 if number.digits.endswith("00") else 10
            return any(0 <= value - number.values[0] < years for value in self._exact)
        return any(self._matches(other, number, claim) for other in self._numbers) or (
            number.is_measure and not self._exact.isdisjoint(number.values)
        )

    def equal_to(self, wanted: Quantity, numbers: Sequence[Number], claim: str) -> Quantity | None:
        """Return a quantity that is the claim's in another unit, rounded no more than the claim's wording allows."""
        first = bisect_left(numbers, wanted.start, key=lambda number: number.start)
        if first == len(numbers) or numbers[first].start >= wanted.end:
            return None
        number = replace(numbers[first], values=(wanted.value,))
        for given in sorted(self._quantities, key=lambda each: each.unit != wanted.unit):
            if given.unit.dimension != wanted.unit.dimension:
                continue
            # The claim may be the original, and the evidence its rounded conversion: 1,000 feet are 305 metres.
            is_original = _significant_digits(wanted.value) < _significant_digits(given.value) and (
                given.unit != wanted.unit and abs(wanted.in_unit(given.unit) - given.value) <= _step(given.value) / 2
            )
            if is_original or _is_rounding_of(number, claim, given.in_unit(wanted.unit)):
                return given
        return None

    def wording(self, quantity: Quantity) -> str:
        return self._text[quantity.start : quantity.end]

    @cached_property
    def _quantities(self) -> list[Quantity]:
        return quantities_in(self._text, self._numbers)

    def counts_otherwise(self, number: Number, claim: str) -> bool:
        """Return whether the evidence has a count of the same things.

        If not, the writer may have counted them itself.
        """
        before = claim[max(number.start - 24, 0) : number.start].lower()
        if _DEFINITE.search(before) or not (things := _counted(number, claim)):
            return False
        return any(_counted(other, self._text) == things for other in self._numbers if _is_literal(other, self._text))

    def _matches(self, other: Number, number: Number, claim: str) -> bool:
        if number.is_name or (other.is_name and not number.is_measure):
            return f"{other.digits}.".replace(",", ".").startswith(f"{number.digits}.".replace(",", "."))
        if not set(other.values).isdisjoint(number.values):
            # With nothing to show that they are quantities, 3.1 and 3.10 may be versions.
            padded = len(number.digits) != len(other.digits) and re.fullmatch(r"\d+\.\d\d?", number.digits)
            return number.is_measure or other.is_measure or not (padded and re.fullmatch(r"\d+\.\d\d?", other.digits))
        values = [*other.values[:1], *(value.scaleb(power) for value in other.values for power in self._scales)]
        # Where the two readings of "1,234" differ, a claim's decimal comma shows which is meant.
        if other.is_measure or "," in number.digits:
            values += other.values[1:]
        return any(_is_rounding_of(number, claim, value) for value in values)


def _normalised(text: str) -> str:
    text = _MARKUP.sub(lambda match: " " if match[0].startswith("<") else "", without_links(text))
    if not text.isascii():
        text = _FRACTION.sub(lambda match: f"{match[1] or ' 0'}{str(unicodedata.numeric(match[2]))[1:]}", text)
        text = unicodedata.normalize("NFKC", _RAISED.sub(r"^\g<0>", text)).replace("’", "'").replace("\xad", "")
        text = _OTHER_DIGIT.sub(lambda match: str(int(match[0])), text)
    return re.sub(r"[^\S\n]+", " ", text)


def _is_literal(number: Number, claim: str) -> bool:
    """Return whether a number must be checked. The digits of "sha256" or "km^2", and "one" or "first", need not be."""
    before = claim[max(number.start - 3, 0) : number.start]
    if number.digits and not number.is_short_year:
        in_word = re.search(r"[A-Za-z_^]$", before) and not re.search(r"\bv$|USD|EUR|GBP", before)
        return not in_word and not (number.digits == "00" and before.endswith(":"))
    return not is_ordinal(number) and number.text.lower() not in ("zero", "one")


def _is_tally(number: Number) -> bool:
    return not number.digits and number.values[0] <= _LARGEST_TALLY


def _counted(number: Number, text: str) -> set[str]:
    word = _COUNTED.match(text, number.end)
    return keywords(word[1]) if word else set()


def _is_year(value: Decimal) -> bool:
    return 1000 <= value <= 2100 and value.as_tuple().exponent == 0


def _is_rounding_of(number: Number, claim: str, actual: Decimal) -> bool:
    """Return whether the number is `actual`, rounded no more than the claim's wording allows."""
    hedge = _HEDGE.search(claim[max(number.start - 24, 0) : number.start].lower())
    kind = hedge.lastgroup if hedge else "over" if claim.startswith("+", number.end) else None
    for value in number.values[:1] if "%" in number.text else number.values:
        error, step = actual - value, _step(value)
        # A whole number must also be within 5%: 41 may stand for 41.3, but 2 not for 2.4.
        if abs(error) <= step / 2 and (re.search(r"[.,]", number.digits) or abs(error) <= abs(value) / 20):
            return True
        if kind and value:
            is_year = _is_year(value) and number.text.isdigit() and not _counted(number, claim)
            unit = min(_rounding_unit(value), Decimal(10)) if is_year else _rounding_unit(value)
            near, zero = min(unit, value / 5), Decimal(0)
            bounds = {
                "about": (-min(unit / 2, near), min(unit / 2, near)),
                "over": (zero, unit),
                "under": (-min(unit, value / 2), zero),
                "nearly": (-near, zero),
            }
            if bounds[kind][0] <= error <= bounds[kind][1]:
                return True
    return False


def _step(value: Decimal) -> Decimal:
    """Return the worth of the last digit that was written."""
    return Decimal(1).scaleb(int(value.as_tuple().exponent))


def _significant_digits(value: Decimal) -> int:
    return len(value.normalize().as_tuple().digits)


def _rounding_unit(value: Decimal) -> Decimal:
    """Return the unit that a round number was rounded to: 100 for 1,200, and 50 for 1,250."""
    _, digits, exponent = value.normalize().as_tuple()
    return Decimal(5 if digits[-1] == 5 and len(digits) > 1 else 1).scaleb(int(exponent))


def _derived_values(operands: Sequence[Decimal]) -> Iterator[Decimal]:
    """Yield the sums, differences, ratios and percentages of a claim's numbers."""
    amounts = [value for value in operands if not _is_year(value)]
    total = sum(amounts, Decimal(0))
    if len(amounts) > 2:
        yield total
    for a, b in permutations(operands, 2):
        yield abs(a - b)
        # Beside an amount, a number that looks like a year may be an amount too. Two years only give a difference.
        if b and not (_is_year(a) and _is_year(b) and a % 50 and b % 50):
            yield from (a + b, a / b, 100 * a / b, 100 * abs(a - b) / b, 100 * a / (a + b))
