"""Reads amounts with their units, so that "90 minutes" can be compared with "1.5 hours"."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import NamedTuple

from open_deep_research.retrieval.numbers import Number


class Unit(NamedTuple):
    dimension: str
    size: Decimal
    zero: Decimal = Decimal(0)
    """Its reading at the dimension's zero. Only temperatures have one."""


class Quantity(NamedTuple):
    value: Decimal
    unit: Unit
    start: int
    end: int

    def in_unit(self, unit: Unit) -> Decimal:
        return (self.value - self.unit.zero) * self.unit.size / unit.size + unit.zero


def _prefixed(symbol: str, name: str, prefixes: str) -> dict[str, str]:
    """Return a metric unit and its multiples, with their sizes."""
    known = {
        "n": ("n", "nano", -9),
        "u": ("μ", "micro", -6),
        "m": ("m", "milli", -3),
        "c": ("c", "centi", -2),
        "k": ("[kK]", "kilo", 3),
        "M": ("M", "mega", 6),
        "G": ("G", "giga", 9),
        "T": ("T", "tera", 12),
    }
    multiples = [("", "", 0), *(known[prefix] for prefix in prefixes)]
    return {f"{short}{symbol}|{long}{name}": f"1e{power}" for short, long, power in multiples}


_METRE = "met(?:er|re)s?"
_LENGTHS = _prefixed("m", _METRE, "numck") | {
    r"inch(?:es)?|in(?=[.,;)]|$)": "0.0254",
    "ft|foot|feet": "0.3048",
    "yds?|yards?": "0.9144",
    "mi|miles?": "1609.344",
    "nmi|nautical miles?": "1852",
}
_AREAS = {
    rf"(?:square|sq\.?) (?:{names})|(?:{names})\^?2": str(Decimal(size) ** 2) for names, size in _LENGTHS.items()
} | {"ha|hectares?": "1e4", "acres?": "4046.8564224"}
# A longer name comes before one that it starts with: "miles per hour" before "miles".
_SIZES = {
    "speed": {
        f"km/h|kph|kilo{_METRE} (?:per|an) hour": "1",
        "mph|miles (?:per|an) hour": "1.609344",
        f"m/s|{_METRE} (?:per|a) second": "3.6",
        "knots?": "1.852",
    },
    "area": _AREAS,
    "length": _LENGTHS,
    "time": _prefixed("s", "sec(?:ond)?s?", "num")
    | {"min(?:ute)?s?": "60", "h|hrs?|hours?": "3600", "days?": "86400", "weeks?": "604800", "fortnights?": "1209600"},
    # Months have no fixed number of days.
    "calendar": {"months?": "1", "yrs?|years?": "12", "decades?": "120", "century|centuries": "1200"},
    "mass": _prefixed("g", "gram(?:me)?s?", "umk")
    | {"tonnes?|metric tons?": "1e6", "lbs?|pounds?": "453.59237", "oz|ounces?": "28.349523125"},
    "volume": _prefixed("[lL]", "lit(?:er|re)s?", "mc") | {rf"cubic {_METRE}|m\^?3": "1000"},
    "energy": _prefixed("Wh", "watt[ -]hours?", "kMGT"),
    "power": _prefixed("W", "watts?", "mkMGT"),
    "frequency": _prefixed("Hz", "hertz", "kMG"),
    "data": _prefixed("B", "bytes?", "kMGT")
    | {f"{prefix}iB": str(1024**power) for power, prefix in enumerate("KMGT", 1)}
    | {"bits?": "0.125"},
    "share": {"%|per ?cent(?:age points?)?": "100", "bps?|basis points?": "1"},
}
_UNITS = {names: Unit(kind, Decimal(size)) for kind, sizes in _SIZES.items() for names, size in sizes.items()} | {
    "° ?C|degrees (?:C|Celsius)": Unit("temperature", Decimal(9)),
    "° ?F|degrees (?:F|Fahrenheit)": Unit("temperature", Decimal(5), Decimal(32)),
    "kelvins?": Unit("temperature", Decimal(9), Decimal("273.15")),
}
_BY_GROUP = list(_UNITS.values())
_UNIT = re.compile(rf"[ -]?(?:{'|'.join(f'({names})' for names in _UNITS)})(?![\w/^])")
_ARTICLE = re.compile(r"\b(?P<half>half[ -])?an?(?= [a-z]{3})", re.IGNORECASE)
_BETWEEN_PARTS = re.compile(r",? (?:and )?")


def _with_unit(number: Number, text: str) -> Quantity | None:
    """Return a number of the text with the unit that follows it, if one does."""
    if number.is_name or text.endswith(tuple("$€£¥₹"), 0, number.start):
        return None
    # The number may have taken in its unit, as "41m" and "5%" do.
    bare_end = number.start + len(number.digits or number.text)
    if bare_end < number.end and (quantity := _quantity(number.bare_value, text, number.start, bare_end)):
        return quantity
    return _quantity(number.values[0], text, number.start, number.end)


def quantities_in(text: str, numbers: Sequence[Number]) -> list[Quantity]:
    """Return the quantities among a text's numbers, those such as "half an hour", and the sums of compound ones."""
    found = [_with_unit(number, text) for number in numbers]
    found += [
        _quantity(Decimal("0.5" if match["half"] else 1), text, *match.span()) for match in _ARTICLE.finditer(text)
    ]
    simple = sorted(filter(None, found), key=lambda quantity: quantity.start)
    return [*simple, *_compounds(simple, text)]


def _quantity(value: Decimal, text: str, start: int, end: int) -> Quantity | None:
    if not (match := _UNIT.match(text, end)):
        return None
    unit = _BY_GROUP[(match.lastindex or 1) - 1]
    if unit.dimension == "temperature" and re.search(r"(?<![\w°])[-−]$", text[max(start - 2, 0) : start]):
        value, start = -value, start - 1
    if text.startswith(" and a half", match.end()):
        return Quantity(value + Decimal("0.5"), unit, start, match.end() + len(" and a half"))
    return Quantity(value, unit, start, match.end())


def _compounds(quantities: Sequence[Quantity], text: str) -> Iterator[Quantity]:
    """Yield "1 hour 30 minutes" as one quantity, in its smallest unit."""
    total: Quantity | None = None
    for part in quantities:
        if (
            total
            and total.unit.dimension == part.unit.dimension
            and part.unit.size < total.unit.size
            and part.in_unit(total.unit) < 1
            and _BETWEEN_PARTS.fullmatch(text, total.end, part.start)
        ):
            total = Quantity(total.in_unit(part.unit) + part.value, part.unit, total.start, part.end)
            yield total
        else:
            total = part
