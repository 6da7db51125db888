import random

import pytest

from open_deep_research import MarkdownConverter
from open_deep_research.documents.charset import decode

FRENCH = "Le café coûte 3 € – c’est très cher à Besançon."
JAPANESE = "東京は日本の首都であり、世界で最も人口の多い都市圏のひとつです。"
RUSSIAN = "Москва является столицей России и крупнейшим по численности населения городом страны."
POLISH = "Zażółć gęślą jaźń. Łódź jest miastem położonym w środkowej Polsce, często odwiedzanym przez turystów."


@pytest.mark.parametrize(
    ("text", "codec", "declared"),
    [
        (FRENCH, "utf-8", ""),
        (FRENCH, "utf-8-sig", ""),
        (FRENCH, "utf-8", "text/html; charset=ISO-8859-1"),
        (FRENCH, "cp1252", "latin-1"),
        (FRENCH, "cp1252", "base64"),
        (FRENCH, "cp1252", "no such thing"),
        (FRENCH, "utf-16", "utf-8"),
        (FRENCH, "utf-16-le", ""),
        (FRENCH, "utf-16-be", ""),
        (FRENCH, "utf-32", ""),
        ("plain", "ascii", "utf-16"),
        ("Größe;Maß\nMüller;Öl", "latin-1", ""),
        ("a" * 5000 + " café", "latin-1", ""),
        ("a" * 100_000 + " café", "utf-8", "ascii"),
        (JAPANESE, "shift_jis", "Shift_JIS"),
        (JAPANESE, "shift_jis", ""),
        (JAPANESE, "euc_jp", "euc-jp"),
        (JAPANESE, "iso2022_jp", ""),
        (RUSSIAN, "cp1251", ""),
        (RUSSIAN, "cp1251", "us-ascii"),
        ("① 東京", "cp932", "text/plain; charset=x-sjis"),
        ("Tromsø og Bodø", "cp1252", "iso-8859-1"),
        ("Così è", "cp1252", 'text/plain; charset="windows-1252"'),
        ("a" * 300_000 + " café", "utf-8", ""),
        ("a~{<:Ky2;S{#~} and 1+AGE-b", "ascii", ""),
        (f'<meta charset="koi8-r">{RUSSIAN}', "koi8-r", "text/html"),
        (POLISH, "iso-8859-2", "iso-8859-2"),
        (POLISH, "cp1250", ""),
    ],
    ids=lambda value: value[:12],
)
def test_the_right_text_whatever_the_label(text, codec, declared):
    assert decode(text.encode(codec), declared) == text


@pytest.mark.parametrize(
    ("text", "codec"),
    [
        ("Večerní vlak přijíždí do města včas.", "cp1250"),
        ("Večerní vlak přijíždí do města včas, žádné zpoždění.", "iso8859-2"),
        ("A következő hétfőn esős idő várható, hűvös széllel.", "cp1250"),
        ("Mâine dimineaţă plecăm în oraş şi cumpărăm pâine.", "cp1250"),
        ("Sljedeći vlak kreće u četiri, međutim često kasni.", "cp1250"),
        ("Yarın sabah güneşli, akşam yağmurlu olacak.", "cp1254"),
        ("Rytoj važiuosime į šiaurę, prie didžiųjų ežerų.", "cp1257"),
        ("Rīt mēs brauksim uz jūru, kur ūdens ir ļoti dziļš.", "cp1257"),
        ("name,price\nTea,£3\nCake,£4", "cp1252"),
        ("Søren, José, Françoise, Müller, João, Niccolò", "cp1252"),
        ("¿De dónde?", "cp1252"),
        ("£5 per m³", "cp1252"),
        ("Þýska alþýðulýðveldið", "cp1252"),
        ("Lõuna või põhja", "cp1252"),
    ],
)
def test_latin_code_pages_are_told_apart_without_a_label(text, codec):
    assert MarkdownConverter().convert_bytes(text.encode(codec), name="a.md").text_content == text


def test_declared_utf8_with_a_stray_byte_stays_utf8():
    assert decode(FRENCH.encode() + b" \x93oui", "utf-8") == FRENCH + " \ufffdoui"


def test_utf8_that_is_cut_short_stays_utf8():
    assert decode(JAPANESE.encode()[:-1]) == JAPANESE[:-1] + "\ufffd"


def test_line_ends_are_normalised():
    assert decode(b"a\r\nb\rc\n") == "a\nb\nc\n"


def test_any_bytes_give_encodable_text():
    rng = random.Random(1)
    for _ in range(200):
        data = rng.choice([b"", b"\xff\xfe", b"\xed\xa0\x80", b"\xff\xfe\0\0"]) + rng.randbytes(rng.randrange(40))
        text = decode(data, rng.choice(["", "utf-16", "utf-7", "unicode_escape", "gbk", "\0"]))
        assert b"\r" not in text.encode()
