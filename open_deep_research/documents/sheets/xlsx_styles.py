"""Read the cell styles of an xlsx workbook. openpyxl parses the fills, fonts and colours."""

import re
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

from openpyxl.styles.colors import COLOR_INDEX
from openpyxl.styles.fills import Fill, GradientFill
from openpyxl.styles.fonts import Font

from open_deep_research.documents.office.symbols import is_symbol_font
from open_deep_research.documents.sheets.colours import describe_format, tinted
from open_deep_research.documents.sheets.model import PLAIN, CellFormat
from open_deep_research.documents.sheets.numbers import BUILT_IN, NumberFormat

_THEME_ORDER = ("lt1", "dk1", "lt2", "dk2", *(f"accent{number}" for number in range(1, 7)), "hlink", "folHlink")
_OFFICE_THEME = "FFFFFF 000000 E7E6E6 44546A 4472C4 ED7D31 A5A5A5 FFC000 5B9BD5 70AD47 0563C1 954F72"
_RGB = re.compile(r"[0-9A-Fa-f]{6}$")


class CellStyle(NamedTuple):
    """A field is None if there is nothing to apply."""

    number_format: NumberFormat | None
    formatting: CellFormat | None
    symbol_font: str | None


class WorkbookStyles:
    def __init__(self, styles: Element, theme: Element, from_1904: bool) -> None:
        self.by_number: dict[str | None, CellStyle] = {}
        """The styles that matter, by the text of a cell's `s` attribute."""
        self.is_complete = True
        self._theme = _OFFICE_THEME.split()
        for index, name in enumerate(_THEME_ORDER):
            if (colour := theme.find(f"{{*}}themeElements/{{*}}clrScheme/{{*}}{name}/*")) is not None:
                self._theme[index] = colour.get("lastClr") or colour.get("val", "")
        self._palette = [rgb.get("rgb", "") for rgb in styles.iterfind("{*}colors/{*}indexedColors/*")] or COLOR_INDEX
        fonts = dict(enumerate(self._parse(Font, font) for font in styles.iterfind("{*}fonts/*")))
        fills = dict(enumerate(self._parse(Fill, fill) for fill in styles.iterfind("{*}fills/*")))
        codes = BUILT_IN | {
            int(entry.get("numFmtId", 0)): entry.get("formatCode", "") for entry in styles.iterfind("{*}numFmts/*")
        }
        formats = {number: NumberFormat.of(code, from_1904) for number, code in codes.items()}
        for number, entry in enumerate(styles.iterfind("{*}cellXfs/*")):
            number_format = formats.get(int(entry.get("numFmtId", 0)))
            font = fonts.get(int(entry.get("fontId", 0)))
            formatting = self._formatting(fills.get(int(entry.get("fillId", 0))), font)
            symbol_font = font.name if font and is_symbol_font(font.name or "") else None
            if number_format or formatting != PLAIN or symbol_font:
                shown = None if formatting == PLAIN else formatting
                self.by_number[str(number)] = CellStyle(number_format, shown, symbol_font)

    def _parse(self, model: Any, element: Element) -> Any:
        """Parse one font or fill. openpyxl rejects values that Excel accepts, which must not cost the workbook."""
        try:
            return model.from_tree(element)
        except (TypeError, ValueError):
            self.is_complete = False
            return None

    def _formatting(self, fill: Any, font: Any) -> CellFormat:
        background = None
        if isinstance(fill, GradientFill):
            background = fill.stop[0].color if fill.stop else None
        elif fill and fill.patternType:
            background = fill.fgColor
        # Underlined colour is how a link looks.
        text = font.color if font and not font.underline else None
        return describe_format(self._rgb(background), self._rgb(text), bool(font and font.strike))

    def _rgb(self, colour: Any) -> str:
        if colour is None or colour.type == "auto":
            return ""
        text = colour.value
        if colour.type != "rgb":
            table = self._theme if colour.type == "theme" else self._palette
            text = table[colour.value] if 0 <= colour.value < len(table) else ""
        return tinted(rgb[0], colour.tint) if (rgb := _RGB.search(text)) else ""
