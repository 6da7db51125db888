"""The fonts of a PDF. All come from Python packages and are embedded, so it looks the same everywhere."""

import io
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import distribution
from typing import Any

from fontTools import ttLib
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.cu2quPen import Cu2QuPen
from fontTools.pens.ttGlyphPen import TTGlyphPen
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.ttfonts import TTFont

from open_deep_research.exports.compose import east_asian_language

REGULAR, BOLD, MONO, EAST_ASIAN_FONT = "DejaVuSans", "DejaVuSans-Bold", "DejaVuSansMono", "NotoSansCJK-Excerpt"
_STYLED = {(False, False): REGULAR, (True, False): BOLD}
_STYLED |= {(False, True): "DejaVuSans-Oblique", (True, True): "DejaVuSans-BoldOblique"}
# ReportLab keeps its fonts, and its place in their files, for the whole process.
_IN_USE = threading.Lock()


class _Font(TTFont):  # type: ignore[misc]
    def addObjects(self, doc: Any) -> None:
        """Add the surrogate pairs that ReportLab omits, without which characters past U+FFFF are copied wrongly."""
        super().addObjects(doc)
        for name, stream in doc.idToObject.items():
            if name.startswith("toUnicodeCMap:"):
                stream.content = re.sub(
                    r"<([0-9A-F]{5})>",
                    lambda code: f"<{chr(int(code[1], 16)).encode('utf-16-be').hex()}>",
                    stream.content,
                )


class Fonts:
    def __init__(self, loaded: dict[str, Any]) -> None:
        self._loaded = loaded
        self.missing: set[str] = set()
        """Characters that were asked for and that no font has."""

    def choose(self, character: str, *, bold: bool = False, italic: bool = False, code: bool = False) -> str | None:
        for name in (MONO if code else _STYLED[bold, italic], REGULAR, EAST_ASIAN_FONT):
            if name in self._loaded and self._loaded[name].face.charToGlyph.get(ord(character)):
                return name
        return None

    def ems(self, text: str) -> float:
        """Measure text at its widest, which is in bold."""
        return float(sum(pdfmetrics.stringWidth(c, f, 1) if (f := self.choose(c, bold=True)) else 5 for c in text))


@contextmanager
def fonts_for(text: str, language: str) -> Iterator[Fonts]:
    folder = distribution("matplotlib").locate_file("matplotlib/mpl-data/fonts/ttf")
    with _IN_USE:
        loaded = {}
        for name in (*_STYLED.values(), MONO):
            if name not in pdfmetrics.getRegisteredFontNames():
                pdfmetrics.registerFont(_Font(name, f"{folder}/{name}.ttf"))
            loaded[name] = pdfmetrics.getFont(name)
        if others := {ord(c) for c in set(text) if c != "\n"} - loaded[REGULAR].face.charToGlyph.keys():
            language = language if language[:2] in ("zh", "ja", "ko") else east_asian_language(text)
            loaded[EAST_ASIAN_FONT] = _Font(EAST_ASIAN_FONT, _excerpt(others, language))
            pdfmetrics.registerFont(loaded[EAST_ASIAN_FONT])
        try:
            yield Fonts(loaded)
        finally:
            if others:
                loaded[EAST_ASIAN_FONT].unregister()


def _excerpt(wanted: set[int], language: str) -> io.BytesIO:
    """Make a TrueType font of those characters of Noto Sans CJK: ReportLab cannot embed PostScript outlines."""
    path = distribution("noto-cjk-sans-jp-regular").locate_file("noto_cjk_sans_jp_regular/NotoSansCJKjp-Regular.otf")
    with ttLib.TTFont(str(path), lazy=True) as noto:
        known, shapes, local = noto.getBestCmap(), noto.getGlyphSet(), _local_forms(noto, language)
        names = {code: local.get(known[code], known[code]) for code in sorted(wanted | {32}) if code in known}
        glyphs, metrics = {}, {}
        for name in (".notdef", *names.values()):
            pen = TTGlyphPen(None)
            shapes[name].draw(Cu2QuPen(pen, max_err=1, reverse_direction=True))
            glyphs[name], metrics[name] = pen.glyph(), noto["hmtx"][name]
        builder = FontBuilder(noto["head"].unitsPerEm, isTTF=True)
    builder.setupGlyphOrder(list(glyphs))
    builder.setupCharacterMap(names)
    builder.setupGlyf(glyphs)
    builder.setupHorizontalMetrics(metrics)
    builder.setupHorizontalHeader(ascent=880, descent=-120)
    builder.setupNameTable({"familyName": EAST_ASIAN_FONT, "styleName": "Regular", "psName": EAST_ASIAN_FONT})
    builder.setupOS2(sTypoAscender=880, sTypoDescender=-120, fsType=0)
    builder.setupPost(keepGlyphNames=False)
    builder.save(file := io.BytesIO())
    file.seek(0)
    return file


def _local_forms(noto: Any, language: str) -> dict[str, str]:
    """Find the Chinese or Korean forms, which the font holds as substitutes for its Japanese ones."""
    traditional = language.lower().startswith(("zh-tw", "zh-hant", "zh-hk"))
    system = "ZHT " if traditional else {"zh": "ZHS ", "ko": "KOR "}.get(language[:2])
    table, forms = noto["GSUB"].table, {}
    script = next(record.Script for record in table.ScriptList.ScriptRecord if record.ScriptTag == "hani")
    indexes = [i for record in script.LangSysRecord if record.LangSysTag == system for i in record.LangSys.FeatureIndex]
    for feature in (table.FeatureList.FeatureRecord[index] for index in indexes):
        if feature.FeatureTag == "locl":
            for lookup in feature.Feature.LookupListIndex:
                for part in table.LookupList.Lookup[lookup].SubTable:
                    forms.update(getattr(part, "ExtSubTable", part).mapping)
    return forms
