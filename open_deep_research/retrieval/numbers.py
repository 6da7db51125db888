"""Reads the numbers of a text, however they are written."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal

from open_deep_research.retrieval.terms import STOP_WORDS

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_CARDINALS = {word: value for value, word in enumerate(_SMALL.split())}
_CARDINALS |= {word: 10 * value for value, word in enumerate(_TENS.split(), 2)}
_ORDINALS = {"first": 1, "second": 2, "third": 3, "fifth": 5, "eighth": 8, "ninth": 9, "twelfth": 12}
_ORDINALS |= {re.sub("y$", "ie", word) + "th": value for word, value in _CARDINALS.items()}
_OTHER_LANGUAGES = (
    "zwei drei vier fünf sechs sieben acht neun zehn elf zwölf",
    "deux trois quatre cinq six sept huit neuf dix onze douze",
    "dos tres cuatro cinco seis siete ocho nueve diez once doce",
)
_LOOSE_WORDS = {word: value for words in _OTHER_LANGUAGES for value, word in enumerate(words.split(), 2)}
_LOOSE_WORDS |= {"no": 0, "none": 0, "single": 1, "once": 1, "both": 2, "twice": 2, "pair": 2, "double": 2}
_MULTIPLIERS = {"dozen": 12, "hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_SCALES = {
    2: "hundred",
    3: "thousands?|tausend|tsd|千",
    4: "[万萬]",
    5: "lakhs?",
    6: "million(?:s|en)?|millones|millón|milion[ei]|milhões|mio|mn|mln|百万",
    7: "crores?|千万",
    8: "[亿億]",
    9: "billions?|milliard(?:s|en?)?|miliard[io]|mil millones|mrd|bn",
    12: "trillions?|billionen|tn|trn|兆|万亿",
}
_LETTER_SCALES = {"k": 3, "m": 6, "b": 9, "t": 12}
_SCALE = "|".join(f"(?P<e{power}>{words})" for power, words in reversed(_SCALES.items()))
_SCALE_AFTER = re.compile(rf"[ -]?(?:{_SCALE})(?![a-z])|(?P<letter>[kmbt]| (?-i:[KMB]))(?![a-z\d/])", re.IGNORECASE)
_SCALE_ALONE = re.compile(rf"(?<![\da-z])(?<!\d )(?:{_SCALE})(?![a-z])|[$€£](?P<letter>[kmb])\b", re.IGNORECASE)
_DIGITS = re.compile(
    r"\d{1,3}(?P<group>[,.' ])\d{3}(?:(?P=group)\d{3})*(?:(?!(?P=group))[.,]\d+)?(?!\d|\.\d)"
    r"|(?P<indian>\d\d?(?:,\d\d)+,\d{3})(?!\d)"
    r"|(?P<dotted>\d+(?:\.\d+){2,})"
    r"|\d+(?:\.\d+|(?<!\d,\d)(?<!\d,\d\d),\d+(?!\d|,\d))?"
    r"|(?<![\w.)])\.\d+"
)
_EXPONENT = re.compile(r"(?:[eE]| ?[×x] ?10\^)([-+−]?\d{1,3})(?!\w)")
_RANGE = re.compile(r" ?(?:[-–—]|to|and|or) ?[$€£¥]?\d[\d.,]*")
_WORD = "|".join(sorted(_CARDINALS | _ORDINALS | _MULTIPLIERS, key=len, reverse=True))
_WORDS = re.compile(rf"\b(?:{_WORD})(?:(?:[ -]|(?:(?<=hundred)|(?<=thousand)) and )(?:{_WORD}))*\b", re.IGNORECASE)
_HAN_DIGITS = {digit: value for value, digit in enumerate("零一二三四五六七八九")} | {"〇": 0, "两": 2}
_HAN_UNITS = {"十": 10, "百": 100, "千": 1000, "万": 10**4, "萬": 10**4, "亿": 10**8, "億": 10**8}
_HAN = re.compile(f"[{''.join(_HAN_DIGITS | _HAN_UNITS)}]{{1,20}}")
_HAN_COMPOUND = re.compile(r"(?:\d{1,4}[億亿万萬]){2}\d{0,4}|\d{1,4}[万萬]\d{1,4}")
_LOOSE = re.compile(rf"\b(?:{'|'.join(_LOOSE_WORDS)})\b")
_PERCENT = re.compile(r" ?(?:%|per ?cent|prozent)", re.IGNORECASE)
_UNIT = re.compile(
    r" ?(?:[°×$€£]|(?:[kcmµn]?[mgsl]|[kMGT]i?(?:B|Wh?|Hz)|x|times|(?:kilo)?met(?:er|re)s|miles|feet|tonnes|tons"
    r"|seconds|minutes|hours|days|years|points|degrees|dollars|euros)\b)"
)
_NAME_BEFORE = re.compile(r"(?:\b(?i:versions?|release|section|v)|\b([A-Z][A-Za-z+#]*))[ -]?$")
_SHORT_YEAR_BEFORE = re.compile(r"(?:(?:[FC]Y|\b[1-4]Q|\b[12]H) ?'?|\b(?:Q[1-4]|H[12])'|(?<![\w.,'])')$")
_CLOCK = re.compile(r"(?<![\d:.])(?:(\d\d?)(?:[:.]\d\d)? ?p\.?m\b|(1[3-9]|2[0-3]):[0-5]\d)", re.IGNORECASE)
_MOST_DIGITS = 60


@dataclass(frozen=True)
class Number:
    text: str
    start: int
    end: int
    values: tuple[Decimal, ...]
    """Its possible values, the likeliest first. Each keeps the precision that it was written with."""
    digits: str = ""
    """As written, without its scale. Empty for a number in words."""
    is_measure: bool = False
    """Whether it has a unit, a currency or a scale."""
    is_name: bool = False
    """Whether it is a version or a similar identifier, and not a quantity."""
    is_short_year: bool = False
    """Whether it is a year without its century, as in "FY17"."""
    bare_value: Decimal = Decimal(0)
    """The likeliest value of its digits alone."""


def numbers_in(text: str) -> list[Number]:
    """Return the numbers in digits and in English words. The text must be NFKC-normalised, with ASCII digits."""
    compounds = [_han_compound(match) for match in _HAN_COMPOUND.finditer(text)]
    rest = _HAN_COMPOUND.sub(lambda match: " " * len(match[0]), text)
    found: list[Number] = []
    for match in _DIGITS.finditer(rest):
        if not found or match.start() >= found[-1].end:
            found.append(_in_digits(match))
    ends = {number.end for number in found}
    words = [number for match in _WORDS.finditer(rest) if match.end() not in ends for number in _in_words(match)]
    return sorted(compounds + found + words, key=lambda number: number.start)


def hinted_values(text: str) -> set[Decimal]:
    """Return the values in ambiguous forms such as "both" or "12 345". They count in evidence, not in claims."""
    values = {Decimal(_LOOSE_WORDS[word]) for word in _LOOSE.findall(text.lower())}
    values |= {Decimal(_han_value(run)) for run in _HAN.findall(text)}
    # "12 345" and "2020,15" may be two cells, and "1,2" a list.
    for run in re.findall(
        r"(?<![\d.,])(?:\d{1,3}(?: \d{3})+|\d,\d|\d{4,20},\d{1,20}|\d{1,3},\d{4,20})(?!\d|[.,]\d)", text
    ):
        values |= {Decimal(part) for part in re.split("[ ,]", run)}
    return values


def other_clock_hours(text: str) -> set[Decimal]:
    """Return each hour of the afternoon as the other clock gives it: 15 for "3 pm", and 3 for "15:00"."""
    return {Decimal(int(pm) % 12 + 12 if pm else int(late) - 12) for pm, late in _CLOCK.findall(text)}


def stated_scales(text: str) -> set[int]:
    """Return the powers of ten that a heading such as "in millions" gives to bare numbers."""
    return {_power(match) for match in _SCALE_ALONE.finditer(text)}


def _in_digits(match: re.Match[str]) -> Number:
    text, digits, (start, end) = match.string, match[0], match.span()
    if match["dotted"] or len(digits) > _MOST_DIGITS:
        return Number(digits, start, end, (), digits, is_name=True)
    values, before = _readings(match), text[max(start - 30, 0) : start]
    is_money, bare_value = before.rstrip().endswith(tuple("$€£¥₹")), values[0]
    is_short_year = False
    if exponent := _EXPONENT.match(text, end):
        values, end = [value.scaleb(int(exponent[1].replace("−", "-"))) for value in values], exponent.end()
    elif scale := _SCALE_AFTER.match(text, end):
        # "41m" may be metres.
        unscaled = values if scale["letter"] and not is_money else []
        values, end = [*(value.scaleb(_power(scale)) for value in values), *unscaled], scale.end()
    elif percent := _PERCENT.match(text, end):
        values, end = [*values, values[0].scaleb(-2)], percent.end()
    elif (span := _RANGE.match(text, end)) and (scale := _SCALE_AFTER.match(text, span.end())):
        values.append(values[0].scaleb(_power(scale)))
    elif re.fullmatch(r"\d\d", digits) and (year := re.search(r"\b(1\d|20)\d\d[-–/]$", before)):
        values.append(Decimal(year[1] + digits))
    elif is_short_year := len(digits) == 2 and digits.isdigit() and bool(_SHORT_YEAR_BEFORE.search(before)):
        values = [bare_value + 2000, bare_value + 1900, bare_value]
    is_measure = is_money or end > match.end() or bool(_UNIT.match(text, end))
    name = _NAME_BEFORE.search(before) if "." in digits and not is_measure and not match["group"] else None
    is_name = bool(name and (name[1] or "").lower() not in STOP_WORDS)
    return Number(text[start:end], start, end, tuple(values), digits, is_measure, is_name, is_short_year, bare_value)


def _readings(match: re.Match[str]) -> list[Decimal]:
    digits, group = match[0], match["group"] or (match["indian"] and ",")
    if not group:
        return [Decimal(digits.replace(",", "."))]
    whole = Decimal(digits.replace(group, "").replace(",", "."))
    if not re.fullmatch(r"\d+[.,]\d{3}", digits):
        return [whole]
    fraction = Decimal(digits.replace(",", "."))
    return [fraction] if digits[0] == "0" else [whole, fraction] if group == "," else [fraction, whole]


def _power(scale: re.Match[str]) -> int:
    return _LETTER_SCALES[scale["letter"].strip().lower()] if scale["letter"] else int(str(scale.lastgroup)[1:])


def _in_words(match: re.Match[str]) -> Iterator[Number]:
    """Parse a run of number words, which may hold several numbers: "two ten-year terms"."""
    runs: list[list[re.Match[str]]] = []
    for word in re.compile(r"\b(?!and)\w+").finditer(match.string, *match.span()):
        if runs and len(runs[-1]) < 20 and _continues(runs[-1][-1][0].casefold(), word[0].casefold()):
            runs[-1].append(word)
        else:
            runs.append([word])
    for run in runs:
        total = part = 0
        for name in (word[0].casefold() for word in run):
            if (multiplier := _MULTIPLIERS.get(name, 0)) >= 1000:
                total, part = total + (part or 1) * multiplier, 0
            else:
                part = (part or 1) * multiplier or part + _CARDINALS.get(name, _ORDINALS.get(name, 0))
        start, end = run[0].start(), run[-1].end()
        value = Decimal(total + part) / (2 if match.string.endswith("half a ", 0, start) else 1)
        if not multiplier and match.string.startswith(" and a half", end):
            value += Decimal("0.5")
        yield Number(match.string[start:end], start, end, (value.normalize() if multiplier >= 1000 else value,))


def _continues(last: str, word: str) -> bool:
    if last in _MULTIPLIERS or word in _MULTIPLIERS:
        return last not in _ORDINALS
    return _CARDINALS.get(last, 0) >= 20 and word != "second" and _CARDINALS.get(word, _ORDINALS.get(word, 0)) < 10


def is_ordinal(number: Number) -> bool:
    return re.split("[ -]", number.text.lower())[-1] in _ORDINALS


def _han_compound(match: re.Match[str]) -> Number:
    value = sum(int(digits) * _HAN_UNITS.get(unit, 1) for digits, unit in re.findall(r"(\d+)(\D?)", match[0]))
    return Number(match[0], *match.span(), (Decimal(value).normalize(),), match[0], is_measure=True)


def _han_value(run: str) -> int:
    total = section = digits = 0
    for character in run:
        if (unit := _HAN_UNITS.get(character, 0)) >= 10**4:
            total, section, digits = total + (section + digits or 1) * unit, 0, 0
        elif unit:
            section, digits = section + (digits or 1) * unit, 0
        else:
            digits = digits * 10 + _HAN_DIGITS[character]
    return total + section + digits
