"""Format stored numbers as text, plainly or with an Excel number format."""

import re
from datetime import datetime, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import lru_cache

_TOKEN = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].|General|[eE][+-]0+|(?i:am/pm|a/p|y+|m+|d+|h+|s+)|.', re.DOTALL)
_PLACES = ("0", "#", "?")
_ROUNDING = Context(prec=1000, rounding=ROUND_HALF_UP)
_MONTHS = "January February March April May June July August September October November December"
_DAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"
BUILT_IN = {
    **{1: "0", 2: "0.00", 3: "#,##0", 4: "#,##0.00", 9: "0%", 10: "0.00%", 11: "0.00E+00", 12: "# ?/?", 13: "# ??/??"},
    **{15: "d-mmm-yy", 16: "d-mmm", 17: "mmm-yy", 46: "[h]:mm:ss", 48: "0.0E+0"},
    # What these show depends on the reader's locale: only their kind is known.
    **dict.fromkeys((5, 6, 37, 38, 41, 42), "#,##0"),
    **dict.fromkeys((7, 8, 39, 40, 43, 44), "#,##0.00"),
    **dict.fromkeys((14, 22, *range(27, 32), 34, 35, 36, *range(50, 59)), "yyyy-mm-dd"),
    **dict.fromkeys((18, 19, 20, 21, 32, 33, 45, 47), "h:mm:ss"),
}


def plain(number: float) -> str:
    """Return the shortest text that gives the same number back."""
    return repr(number).removesuffix(".0")


def is_same_number(shown: str, value: str) -> bool:
    """Tell whether `shown` only adds grouping, padded decimals, or an accountant's brackets or dash."""
    bare = shown.strip("()-– ").replace(",", "").replace(" ", "").replace("'", "")
    return not bare or (bare.rstrip("0").removesuffix(".") if "." in bare else bare) == value.lstrip("-")


class NumberFormat:
    @classmethod
    def of(cls, code: str, from_1904: bool) -> "NumberFormat | None":
        """Parse a format code. Return None for a format that shows a number as it is."""
        return None if code.lower() in ("", "general", "@") else cls(code, from_1904)

    def __init__(self, code: str, from_1904: bool = False) -> None:
        self._from_1904 = from_1904
        self._sections: list[list[str]] = [[]]
        for token in _TOKEN.findall(code[:255]):
            if token == ";":
                self._sections.append([])
            else:
                self._sections[-1].append(token)
        first = self._sections[0]
        self._is_duration = any(re.fullmatch(r"\[(h+|m+|s+)\]", token, re.IGNORECASE) for token in first)
        self._units = {token[0].lower() for token in first} & set("ymdhs")
        self._has_names = any(token.lower().startswith(("mmm", "ddd")) for token in first)
        self._is_conditional = any(token.startswith(("[<", "[>", "[=")) for token in first)
        self.read = lru_cache(maxsize=16_384)(self._read)
        """The value, with a date in ISO 8601; and the form shown, or "" if that would tell nothing more."""
        self._layouts = [_Layout(section) for section in self._sections[:3]]

    def _read(self, number: float) -> tuple[str, str]:
        try:
            if self._is_duration or (self._units & {"h", "s"} and not self._units & {"y", "d"} and 0 <= number < 1):
                return clock(number), ""
            if self._units:
                return self._date(number)
            return plain(number), "" if self._is_conditional else self._shown(number)
        except (ArithmeticError, ValueError):  # No such date, or not finite.
            return plain(number), ""

    def _date(self, serial: float) -> tuple[str, str]:
        if serial < 0 or (not self._from_1904 and int(serial) in (0, 60)):
            raise ValueError(serial)
        # Excel counts a 29 February 1900 that never was.
        epoch = datetime(1904, 1, 1) if self._from_1904 else datetime(1899, 12, 31 if serial < 60 else 30)
        moment = epoch + timedelta(milliseconds=round(serial * 86_400_000))
        value = moment.isoformat(" ", "milliseconds").removesuffix(".000").removesuffix(" 00:00:00")
        if not self._has_names or self._units & {"h", "s"}:
            return value, ""
        month, day = _MONTHS.split()[moment.month - 1], _DAYS.split()[moment.weekday()]
        fields = {
            "y": [f"{moment.year % 100:02}"] * 2 + [str(moment.year)],
            "m": [str(moment.month), f"{moment.month:02}", month[:3], month],
            "d": [str(moment.day), f"{moment.day:02}", day[:3], day],
        }
        return value, "".join(
            forms[: len(token)][-1] if (forms := fields.get(token[0].lower())) else _literal(token)
            for token in self._sections[0]
        )

    def _shown(self, number: float) -> str:
        index = 1 if number < 0 else 2 if number == 0 else 0
        index = index if index < len(self._layouts) else 0
        text = self._layouts[index].fill(abs(number)).strip()
        if is_same_number(text, plain(number)):
            return ""
        return f"-{text}" if number < 0 and not index else text


class _Layout:
    """One section of a number format."""

    def __init__(self, tokens: list[str]) -> None:
        places = [
            at
            for at, token in enumerate(tokens)
            if token in (*_PLACES, ".", "General", "@") or (token[1:2] in ("+", "-") and token[0] in "eE")
        ]
        first, last = (places[0], places[-1] + 1) if places else (len(tokens), len(tokens))
        body, rest = tokens[first:last], "".join(tokens[last:])
        self.before, self.after = (
            "".join(_literal(t) for t in part if t != ",") for part in (tokens[:first], tokens[last:])
        )
        self.power = 2 * tokens.count("%") - 3 * (len(rest) - len(rest.lstrip(",")))
        self.is_text, self.is_general = not body, "General" in body or "@" in body
        self.is_fraction, self.is_scientific = "/" in body, any(token[0] in "eE" and len(token) > 2 for token in body)
        point = body.index(".") if "." in body else len(body)
        self.grouping = "," if "," in body[:point] else ""
        self.whole = [token for token in body[:point] if token != ","]
        self.is_mask = any(token not in _PLACES for token in self.whole)
        self.least_decimals = body[point:].count("0")
        self.decimals = sum(token in _PLACES for token in body[point:])

    def fill(self, number: float) -> str:
        if self.is_fraction:
            return ""
        return self.before + ("" if self.is_text else self._digits(number)) + self.after

    def _digits(self, number: float) -> str:
        if self.is_general:
            return plain(number)
        if self.is_scientific:
            return f"{number:.{self.decimals}E}"
        rounded = _ROUNDING.quantize(Decimal(f"{number:.15g}").scaleb(self.power), Decimal(1).scaleb(-self.decimals))
        whole, _, part = format(rounded, f"{'' if self.is_mask else self.grouping}f").partition(".")
        whole, part = whole.zfill(self.whole.count("0")), part.rstrip("0").ljust(self.least_decimals, "0")
        if self.is_mask:  # Digits between literals, as in a telephone number.
            digits, filled = list(whole), ""
            for token in reversed(self.whole):
                filled = (_literal(token) if token not in _PLACES else digits.pop() if digits else "") + filled
            whole = "".join(digits) + filled
        return f"{whole}.{part}" if part else whole


def _literal(token: str) -> str:
    if token.startswith("[$"):
        return token[2:-1].partition("-")[0]
    return "" if token[0] in "[_*" else token[1:] if token[0] == "\\" else token.strip('"')


def clock(days: float) -> str:
    minutes, milliseconds = divmod(round(abs(days) * 86_400_000), 60_000)
    sign = "-" if days < 0 else ""
    return f"{sign}{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}".removesuffix(".000")
