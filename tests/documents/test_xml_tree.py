"""The one XML parser, and its entity guard in every format that is a zip of XML."""

import io
import random
import zipfile
from xml.etree.ElementTree import tostring

import openpyxl
import pytest

from open_deep_research import MarkdownConverter
from open_deep_research.core.errors import DocumentError
from open_deep_research.documents.sheets.reader import rows_of
from open_deep_research.documents.xml_tree import parse_xml, stream_xml
from tests.support.files import word_parts, zipped

ODF = "urn:oasis:names:tc:opendocument:xmlns"
ODS = {
    "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
    "styles.xml": "<styles/>",
    "content.xml": f'<content xmlns="{ODF}:table:1.0" xmlns:x="{ODF}:text:1.0">'
    "<table><table-row><table-cell><x:p>Herring</x:p></table-cell></table-row></table></content>",
}
DOCX = word_parts("<w:p><w:r><w:t>Herring</w:t></w:r></w:p>")


def xlsx_parts():
    book = openpyxl.Workbook()
    book.active["A1"] = "Herring"
    book.save(file := io.BytesIO())
    with zipfile.ZipFile(file) as archive:
        return {name: archive.read(name).decode() for name in archive.namelist()}


def with_entity(xml, padding=0):
    root = xml.partition("?>")[2] if xml.startswith("<?xml") else xml
    return f'<!--{" " * padding}--><!DOCTYPE a [<!ENTITY e "Herring">]>' + root.replace("Herring", "&e;")


@pytest.mark.parametrize(("codec", "padding"), [("utf-8", 0), ("utf-16", 0), ("utf-8", 50_000)])
@pytest.mark.parametrize(
    ("parts", "name"),
    [
        (xlsx_parts(), "xl/worksheets/sheet1.xml"),
        (xlsx_parts(), "xl/workbook.xml"),
        (xlsx_parts(), "xl/styles.xml"),
        (ODS, "content.xml"),
        (ODS, "styles.xml"),
        (DOCX, "word/document.xml"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_part_that_declares_entities_is_refused(parts, name, codec, padding):
    convert = MarkdownConverter().convert_bytes
    assert "Herring" in convert(zipped(parts)).text_content
    with pytest.raises(DocumentError, match="declares entities"):
        convert(zipped(parts | {name: with_entity(parts[name], padding).encode(codec)}))


def test_question_files_have_the_guard_too():
    with pytest.raises(DocumentError, match="declares entities"):
        rows_of(zipped(ODS | {"content.xml": with_entity(ODS["content.xml"])}))


def test_text_about_entities_is_only_text():
    text = '<!DOCTYPE a [<!ENTITY e "x">]>'
    assert parse_xml(f"<!DOCTYPE a><a><![CDATA[{text}]]></a>").text == text


def test_a_stream_gives_the_same_elements_wherever_it_is_cut():
    chance = random.Random(3)
    for _ in range(100):
        rows = [f"<row>{'<c>é</c>' * chance.randint(1, 4)}</row>" for _ in range(chance.randrange(6))]
        data, size = f"<root><data>{''.join(rows)}</data><end>.</end></root>".encode(), chance.randint(1, 60)
        elements = stream_xml((data[at : at + size] for at in range(0, len(data), size)), {"data"})
        found = [tostring(element, "unicode") for element in elements if element.tag not in ("root", "data")]
        assert found == [*rows, "<end>.</end>"]
