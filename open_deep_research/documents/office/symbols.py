"""Translate text in a symbol font, where the letter "m" is drawn as μ and "þ" as a ticked box."""

import json
import re
from functools import cache, lru_cache
from importlib.resources import files

# Windows gives a symbol font's glyphs a second set of codes, in the private use area.
_PRIVATE = 0xF000
_FIRST_CODE = 32
_ALIASES = {"symbolmt": "symbol", "symbolps": "symbol", "standardsymbolsps": "symbol"}
# Unicode has a rare character for each weight of a box or a tick. People search for the common one.
_COMMON_FORMS = str.maketrans(
    dict.fromkeys("🞎🞏🞐□◻❑❒⬜", "☐")
    | dict.fromkeys("🗷🗵⮽⌧", "☒")
    | dict.fromkeys("🗶🗴🗙", "✗")
    | dict.fromkeys("🗸✔", "✓")
    | dict.fromkeys("🡢🡪🡲", "→")
    | dict.fromkeys("🡠🡨🡰", "←")
    | dict.fromkeys("🡡🡩🡱", "↑")
    | dict.fromkeys("🡣🡫🡳", "↓")
    | {"🗹": "☑"}
)
_SYMBOL_FIELD = re.compile(r'\s*SYMBOL\s+(0x[0-9a-f]{1,4}|\d{1,5})\b(?:.*?\\f\s*(?:"([^"]*)"|(\S+)))?', re.IGNORECASE)


@cache
def _fonts() -> dict[str, str]:
    fonts: dict[str, str] = json.loads(files(__package__).joinpath("symbol_fonts.json").read_bytes())["fonts"]
    return fonts


@lru_cache(maxsize=256)
def _table(font: str) -> dict[int, str]:
    name = re.sub(r"""[\s'"]""", "", font.partition(",")[0]).lower()
    table = {}
    for code, glyph in enumerate(_fonts().get(_ALIASES.get(name, name), "").translate(_COMMON_FORMS), _FIRST_CODE):
        table[_PRIVATE + code] = glyph
        if glyph != "\ufffd" and not chr(code).isspace():
            table[code] = table[ord(bytes([code]).decode("cp1252", "ignore") or chr(code))] = glyph
    return table


def is_symbol_font(font: str) -> bool:
    return bool(font and _table(font))


def in_font(text: str, font: str) -> str:
    """Return the characters that `font` draws for `text`. Any ordinary font leaves it as it is."""
    return text.translate(_table(font)) if is_symbol_font(font) else text


def private_in_font(text: str, font: str) -> str:
    """Translate only the private-use characters, which is all that a run's second font is used for."""
    return re.sub("[\uf020-\uf0ff]+", lambda codes: in_font(codes[0], font), text) if font else text


def symbol(code: int, font: str) -> str:
    """Return one inserted symbol, or U+FFFD if only an unknown font could say what it is."""
    if code < _FIRST_CODE or 0xD800 <= code < 0xE000 or code > 0x10FFFF:
        return "\ufffd"
    if code < 0x100 and is_symbol_font(font):
        code += _PRIVATE
    character = in_font(chr(code), font)
    return "\ufffd" if "\ue000" <= character <= "\uf8ff" else character


def symbol_of_field(instruction: str) -> str:
    """Return what a field such as `SYMBOL 109 \\f "Symbol"` shows, or "" for any other field."""
    if not (field := _SYMBOL_FIELD.match(instruction)):
        return ""
    return symbol(int(field[1], 16 if "x" in field[1].lower() else 10), field[2] or field[3] or "")


def tick_box(is_ticked: bool) -> str:
    return "☒" if is_ticked else "☐"
