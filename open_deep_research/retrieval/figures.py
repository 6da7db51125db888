"""The numbers that a text writes in digits, for comparing one text's with another's."""

from decimal import Decimal

from open_deep_research.retrieval.numbers import numbers_in


def figures_in(text: str) -> set[str]:
    """Return each number's digits without scale or grouping commas: "1,200 km" and "1200" give the same."""
    return {number.digits.replace(",", "") for number in numbers_in(text) if number.digits}


def values_in(text: str) -> set[Decimal]:
    """Return every value that a number may be taken for: "2.5 million" gives 2500000 and 2.5."""
    numbers = numbers_in(text)
    bare = (each for number in numbers if len(number.text) > len(number.digits) for each in numbers_in(number.digits))
    return {value for number in (*numbers, *bare) for value in number.values}


def is_rounding(written: Decimal, exact: Decimal) -> bool:
    """Return whether `written` is `exact` to the precision that it is written with."""
    return 2 * abs(written - exact) <= Decimal(1).scaleb(int(written.as_tuple().exponent))
