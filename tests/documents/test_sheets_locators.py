import io
import zipfile

import openpyxl
import pytest

from open_deep_research import MarkdownConverter
from open_deep_research.core.evidence import Document, Passage, Source

convert = MarkdownConverter().convert_bytes


@pytest.fixture(scope="module")
def data():
    book = openpyxl.Workbook()
    book.active.title = "Sheet1"
    for row in [["Harvest"], [], ["Fruit", "Town", "Crates"], ["a|b", "Oslo", 41], ["fig", "Lima", 52]]:
        book.active.append(row)
    book.create_sheet("Far")["AB70"] = "alone"
    book.save(file := io.BytesIO())
    return file.getvalue()


def locator(source, first, last=None):
    start, last = source.text.index(first), last or first
    return Passage(source, start, source.text.index(last, start) + len(last)).locator


@pytest.mark.parametrize(
    ("first", "last", "expected"),
    [
        ("Oslo", None, "Sheet1!B4"),
        ("|Oslo|", None, "Sheet1!B4"),
        ("Oslo", "41", "Sheet1!B4:C4"),
        ("|4|", "41|\n", "Sheet1!A4:C4"),
        ("Oslo", "Lima", "Sheet1!A4:C5"),
        ("## Sheet1", "52|\n\n", "Sheet1!A1:C5"),
        ("## Sheet1", None, "Sheet1"),
        ("## Far", None, "Far"),
        ("## Far", "alone", "Far!AB70"),
    ],
)
def test_a_passage_is_located_by_its_cells(data, first, last, expected):
    assert locator(Source("file:a", convert(data)), first, last) == expected


def test_cells_are_located_in_csv_and_within_a_zip(data):
    table = b"town,crates\nQuito,7\n"
    assert locator(Source("file:a", convert(table, name="a.csv")), "Quito") == "A2"
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("data.xlsx", data)
        archive.writestr("a.csv", table)
    source = Source("file:a", convert(file.getvalue()))
    assert locator(source, "Lima") == "data.xlsx, Sheet1!B5"
    assert locator(source, "Quito") == "a.csv!A2"


def test_a_sheets_header_is_its_letters_and_the_row_of_names(data):
    source = Source("file:a", convert(data))
    assert source.header_at(source.text.index("Lima")) == "|row|A|B|C|\n|3|Fruit|Town|Crates|"
    assert source.header_at(source.text.index("|3|")) == "|row|A|B|C|"
    assert source.header_at(source.text.index("|row|")) == source.header_at(source.text.index("## Far")) == ""


def test_any_pipe_table_has_a_header():
    source = Source("file:a", Document("# Tides\n\n| Port | High |\n|:--| --: |\n| Brest | 6 |\n\nAfter"))
    assert source.header_at(source.text.index("Brest")) == "| Port | High |"
    assert [source.header_at(source.text.index(word)) for word in ("Tides", "Port", "After")] == ["", "", ""]
    assert locator(source, "Brest") == "§ Tides"


@pytest.mark.parametrize(
    ("header", "row", "is_carried"),
    [
        ("| |2016|2015|", "| |Assets| |", False),
        ("| |2016|2015|", "|Assets|Assets|Assets|", False),
        ("| |2016|2015|", "| |(restated)| |", True),
        ("| |Percent|2015|", "| |Change| |", True),
    ],
)
def test_a_section_s_title_does_not_head_the_rows_of_later_sections(header, row, is_carried):
    source = Source("t", Document(f"{header}\n|-|-|-|\n{row}\n|Cash|45|46|\n|Liabilities| | |\n|Loans|12|18|"))
    assert source.header_at(source.text.index("|Loans")) == (f"{header}\n{row}" if is_carried else header)
