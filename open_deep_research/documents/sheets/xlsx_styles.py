"""What each style number of an xlsx workbook means."""

import re
from typing import NamedTuple
from xml.etree.ElementTree import Element

from open_deep_research.documents.sheets.colours import look_of, tinted
from open_deep_research.documents.sheets.model import PLAIN, Look
from open_deep_research.documents.sheets.numbers import BUILT_IN, NumberFormat

_THEME_ORDER = ("lt1", "dk1", "lt2", "dk2", *(f"accent{number}" for number in range(1, 7)), "hlink", "folHlink")
_OFFICE_THEME = "FFFFFF 000000 E7E6E6 44546A 4472C4 ED7D31 A5A5A5 FFC000 5B9BD5 70AD47 0563C1 954F72"
_PALETTE = (
    "000000 FFFFFF FF0000 00FF00 0000FF FFFF00 FF00FF 00FFFF "
    * 2
    + "800000 008000 000080 808000 800080 008080 C0C0C0 808080 9999FF 993366 FFFFCC CCFFFF 660066 FF8080 0066CC CCCCFF "
    "000080 FF00FF FFFF00 00FFFF 800080 800000 008080 0000FF 00CCFF CCFFFF CCFFCC FFFF99 99CCFF FF99CC CC99FF FFCC99 "
    "3366FF 33CCCC 99CC00 FFCC00 FF9900 FF6600 666699 969696 003366 339966 003300 333300 993300 993366 333399 333333"
)
_RGB = re.compile(r"[0-9A-Fa-f]{6}$")


class Style(NamedTuple):
    """None where there is nothing to apply."""

    number_format: NumberFormat | None
    look: Look | None


def is_on(flag: str | None) -> bool:
    return flag in ("1", "true")


def is_struck(font: Element | None) -> bool:
    strike = None if font is None else font.find("{*}strike")
    return strike is not None and is_on(strike.get("val", "1"))


class Styles:
    def __init__(self, styles: Element, theme: Element, from_1904: bool) -> None:
        self._theme = _OFFICE_THEME.split()
        for index, name in enumerate(_THEME_ORDER):
            if (colour := theme.find(f"{{*}}themeElements/{{*}}clrScheme/{{*}}{name}/*")) is not None:
                self._theme[index] = colour.get("lastClr") or colour.get("val", "")
        own_palette = [colour.get("rgb", "") for colour in styles.iterfind("{*}colors/{*}indexedColors/*")]
        self._palette = own_palette or _PALETTE.split()
        codes = BUILT_IN | {
            int(entry.get("numFmtId", 0)): entry.get("formatCode", "") for entry in styles.iterfind("{*}numFmts/*")
        }
        fonts, fills = dict(enumerate(styles.iterfind("{*}fonts/*"))), dict(enumerate(styles.iterfind("{*}fills/*")))
        used = {int(entry.get("numFmtId", 0)) for entry in styles.iterfind("{*}cellXfs/*")}
        formats = {number: NumberFormat.of(codes.get(number, ""), from_1904) for number in used}
        self.by_number: dict[str | None, Style] = {}
        """Only the styles that matter, under the text of a cell's `s` attribute."""
        for number, entry in enumerate(styles.iterfind("{*}cellXfs/*")):
            number_format = formats[int(entry.get("numFmtId", 0))]
            look = self._look(fills.get(int(entry.get("fillId", 0))), fonts.get(int(entry.get("fontId", 0))))
            if number_format or look != PLAIN:
                self.by_number[str(number)] = Style(number_format, None if look == PLAIN else look)

    def _look(self, fill: Element | None, font: Element | None) -> Look:
        paper = ink = ""
        if fill is not None:
            pattern = fill.find("{*}patternFill")
            if pattern is None:
                paper = self._rgb(fill.find("{*}gradientFill/{*}stop/{*}color"))
            elif pattern.get("patternType", "none") != "none":
                paper = self._rgb(pattern.find("{*}fgColor"))
        # Underlined colour is how a link looks.
        if font is not None and font.find("{*}u") is None:
            ink = self._rgb(font.find("{*}color"))
        return look_of(paper, ink, is_struck(font))

    def _rgb(self, colour: Element | None) -> str:
        if colour is None:
            return ""
        text = colour.get("rgb", "")
        for kind, table in (("theme", self._theme), ("indexed", self._palette)):
            if not text and 0 <= (index := int(colour.get(kind, -1))) < len(table):
                text = table[index]
        return tinted(rgb[0], float(colour.get("tint", 0))) if (rgb := _RGB.search(text)) else ""
