import random

import pytest

from open_deep_research import MarkdownConverter

FONTS = r"{\fonttbl{\f0\fcharset0 Arial;}{\f1\fcharset204 Arial;}}{\colortbl;\red0\green0\blue0;}"


def read(body):
    source = rf"{{\rtf1\ansi\ansicpg1252{FONTS}\f0 {body}}}"
    return MarkdownConverter().convert_bytes(source.encode("latin-1"), name="letter.doc").text_content


@pytest.mark.parametrize(
    ("body", "markdown"),
    [
        (r"\pard\b One\b0\par Two \{3\}\par", "One\n\nTwo {3}"),
        ("One\\\r\nTwo", "One\n\nTwo"),
        (r"caf\'e9 \u8364? {\f1\'e4\'e0 " "\xed\xe5\xf2" r"} \u-10180?\u-8438?", "café € да нет 🌊"),
        (r"10{\super 3} or 2\super 8\nosupersub , {\strike old} {\v key}", "10^3 or 2^8, ~~old~~ [hidden: key]"),
        (r"{\pntext 3.\tab}Wait\par{\listtext b)\tab}Go", "3. Wait\n\nb) Go"),
        (r"Deep{\super\chftn{\footnote\pard\plain{\super\chftn} At noon.}} water", "Deep[^1] water\n\n[^1]: At noon."),
        (r"{\header Draft\par}Text", "Text\n\nHeader: Draft"),
        (r"Text{\shp{\*\shpinst{\sp{\sn a}{\sv 1}}{\shptxt Boxed\par}}{\shprslt Boxed}}", "Text\n\nText box: Boxed"),
        (
            r'{\field{\*\fldinst{\f0 HYPERLINK "https://example.org/a"}}{\fldrslt{\ul one}}} and '
            r"{\field{\*\fldinst PAGE}{\fldrslt 2}}",
            "[one](https://example.org/a) and 2",
        ),
        (
            r"Fees\par\trowd\cellx9\cellx19\intbl Port\cell Fee\cell\row"
            r"\trowd\intbl Brest\par Cork\cell 4\cell\row\pard End",
            "Fees\n\n| Port | Fee |\n|---|---|\n| Brest; Cork | 4 |\n\nEnd",
        ),
        ("a{\\pict\\bin3 }\0{}b{\\pict 89504e}", "ab"),
    ],
)
def test_rtf(body, markdown):
    assert read(body) == markdown


def test_damaged_rtf_keeps_its_text_and_leaks_no_signs():
    rng = random.Random(2)
    words = "cell row intbl par super v plain footnote header field fldinst fldrslt pict".split()  # noqa: SIM905
    pieces = ["{", "}", "word ", 'HYPERLINK "https://example.org"', *(f"\\{word} " for word in words)]
    for _ in range(300):
        text = read("Start\\par " + "".join(rng.choices(pieces, k=30)))
        assert "Start" in text
        assert text.isascii()
