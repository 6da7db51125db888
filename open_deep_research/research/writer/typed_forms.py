"""Puts a value in the form that was asked for: a number in one unit, an ISO date, a boolean or a choice."""

import json
import math
import re
import unicodedata
from datetime import date
from decimal import Decimal
from typing import Any

from open_deep_research.core.answer_schema import Schema
from open_deep_research.retrieval.dates import take_dates
from open_deep_research.retrieval.numbers import numbers_in, stated_scales
from open_deep_research.verification.units import Quantity, quantities_in

UNIT = "x-unit"
"""The schema keyword for the unit of a number."""
ANY_DATE = "year-month-or-day"
"""The `format` of a date that is only as exact as its source."""
_ISO_DATE = re.compile(r"(\d{4})(?:-(\d\d)(?:-(\d\d))?)?")
_TRUTHS = {"yes": True, "true": True, "no": False, "false": False}
_MINUS = re.compile(r"(?<![\w])[-−–][$€£¥]?$")
# As accounts write a negative amount: "(1,577)", "$(2.5) million". A year in brackets is none.
_BRACKETED = re.compile(
    r"\s*(?:[A-Z]{0,3}[$€£¥]|[A-Z]{3})?\s*\((?!(?:1\d|20)\d\d\)\s*$)\s*[$€£¥]?\s*[\d.,]+"
    r"\s*(?:%|thousand|[mb]illion|trillion|[mb]n)?\s*\)"
)
_CURRENCIES = {"USD": r"\$|USD|dollars?", "EUR": "€|EUR|euros?", "GBP": "£|GBP", "JPY": "¥|JPY|yen"}
_LEAST_DIGITS = 4


def in_form(value: Any, form: Schema) -> Any:
    """Return a single value as the form's type. Raises ValueError if it cannot be read as that."""
    kind = form.get("type")
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError("it is not a number")
    if kind in ("object", "array") or isinstance(value, dict | list):
        raise ValueError(f"it is not {'a single value' if isinstance(value, dict | list) else f'an {kind}'}")
    if kind == "boolean":
        if (truth := _TRUTHS.get(str(value).strip(" .").lower())) is None:
            raise ValueError("it is neither yes nor no")
        return truth
    if kind in ("number", "integer"):
        number = as_number(value, form.get(UNIT, "")) if isinstance(value, str) else value
        return int(number) if isinstance(number, float) and number.is_integer() and abs(number) < 1e15 else number
    if kind != "string":
        return value
    text = str(value).strip() if isinstance(value, str | float) else as_words(value)
    if form.get("format") in ("date", ANY_DATE):
        return as_date(text)
    return next((each for each in form.get("enum", ()) if str(each).casefold() == text.casefold()), text)


def as_words(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return " ".join(value.split()) if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def as_date(text: str) -> str:
    """Return the one date of a text as YYYY, YYYY-MM or YYYY-MM-DD. Raises ValueError."""
    if iso := _ISO_DATE.fullmatch(text.strip()):
        year, month, day = (int(part or 0) for part in iso.groups())
    else:
        dates, rest = take_dates(text)
        days = {tuple(day) for each in dates for day in each.readings}
        days |= {(int(year), 0, 0) for year in re.findall(r"(?<![\w.,])\d{4}(?!\w|[.,]\d)", rest)}
        if len(days) != 1:
            raise ValueError("it could be more than one date" if days else "it is not a date")
        [(year, month, day)] = days
    try:
        whole = date(year, month or 1, day or 1).isoformat()
    except ValueError:
        raise ValueError("it is not a date") from None
    return whole[: 10 if day else 7 if month else 4]


def as_number(text: str, unit: str = "") -> float:
    """Return the one amount of a text, converted if it has another unit. Raises ValueError."""
    text = unicodedata.normalize("NFKC", text)
    if is_bracketed := bool(_BRACKETED.match(text)):
        text = re.sub("[()]", "", text, count=2)
    numbers, have, wanted = numbers_in(text), quantity_of(text), quantity_of(f"1 {unit}")
    if not numbers or (len(numbers) > 1 and not have):
        raise ValueError("it is not one number")
    sign = -1 if _MINUS.search(text[: numbers[0].start]) or is_bracketed else 1
    named = [{code for code, names in _CURRENCIES.items() if re.search(names, each)} for each in (text, unit)]
    if (have and wanted and have.unit.dimension != wanted.unit.dimension) or (all(named) and named[0] != named[1]):
        raise ValueError(f"it cannot be converted to {unit}")
    if have and wanted:
        signed = have if have.value < 0 else have._replace(value=have.value * sign)
        amount = signed.in_unit(wanted.unit) / wanted.value
        # A conversion must not make up precision.
        digits = max(len(have.value.normalize().as_tuple().digits), _LEAST_DIGITS)
        return float(amount if have.unit == wanted.unit else Decimal(f"{amount:.{digits}g}"))
    number, scale = numbers[0], numbers_in(f"1 {unit}")[0].values[0]
    if scale == 1:
        scale = scale.scaleb(max(stated_scales(unit), default=0))  # As in "USD millions".
    if have and unit and not wanted and unit not in text:
        raise ValueError(f"it cannot be converted to {unit}")
    # A bare figure is taken to be in the unit's own scale, such as millions.
    amount = number.bare_value if have and number.digits else number.values[0]
    return float(sign * (amount / scale if number.is_measure and not have and not wanted else amount))


def quantity_of(text: str) -> Quantity | None:
    """Return the amount with a known unit that a text opens with, if it holds no other or only its conversion."""
    text = unicodedata.normalize("NFKC", text).partition(" (")[0]
    numbers = numbers_in(text)
    whole = (each for each in quantities_in(text, numbers) if all(each.start <= n.start < each.end for n in numbers))
    return next(whole, None) if numbers else None
