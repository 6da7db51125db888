import csv
import io
import random
import zipfile
from datetime import datetime

import openpyxl
import pypdfium2
import pytest

from open_deep_research import Result, export
from open_deep_research.core.table import Column
from open_deep_research.exports.files import FORMATS, render
from tests.support.sheets import citation, table, typed

FORMULAS = ['=HYPERLINK("https://evil.example","x")', "+1+1", "-1+1", "@SUM(A1)", "\t=1+1", "\x00=1+1", "#N/A"]


def workbook(result):
    return openpyxl.load_workbook(io.BytesIO(render(result, "xlsx")))


def values(sheet):
    return [list(row) for row in sheet.values]


def lines(result, **dialect):
    return list(csv.reader(io.StringIO(render(result, "csv").decode("utf-8-sig")), **dialect))


def everywhere(text):
    result = table([[text, text]], [Column(name=f"{text}.", kind="text", question=text)])
    result.citations = [citation(text, url=text, title=text)]
    result.question, result.explanation, result.warnings = text, text, [text]
    for evidence in result.fields.values():
        evidence.status, evidence.reason = "disputed", text
    return result


def test_a_workbook_has_real_numbers_dates_and_booleans(tmp_path):
    book = openpyxl.load_workbook(export(table(), tmp_path / "towers.xlsx"))
    assert book.sheetnames == ["Table", "Evidence", "Sources", "About"]
    assert [row[:5] for row in values(book["Table"])] == [
        ["Name", "Lit", "Height (m)", "Visitors/year", "Manned"],
        ["Skerry Point", datetime(1924, 5, 4), 30.48, 125000, False],
        ["North Head", "1858-10-01", 42, 8400, True],
        ["Île Verte", datetime(1951, 6, 1), -2.5, None, False],
        ["Gull Rock", 1907, None, 15300, None],
    ]
    formats = [book["Table"][at].number_format for at in ("B2", "B4", "B5", "D2")]
    assert formats == ["yyyy-mm-dd", "yyyy-mm", "0", "#,##0"]
    assert book["Table"]["F5"].value == "007"


def test_a_cell_has_its_quote_link_and_verdict():
    book = workbook(table())
    good, doubtful, unknown = (book["Table"][at] for at in ("C2", "C3", "C5"))
    assert "the register gives Height as 30.48" in good.comment.text
    assert good.hyperlink.target == "https://register.example/towers"
    assert [cell.style for cell in (good, doubtful, unknown)] == ["Value", "Doubtful", "Unknown"]
    assert doubtful.comment.text.startswith("Disputed: That is the height of the cliff.")
    assert unknown.comment.text == "Unknown: The register does not say."
    assert len(values(book["Evidence"])) == 21
    assert values(book["Sources"])[1][:2] == ["Register of towers", "https://register.example/towers"]


def test_a_local_source_links_to_its_quote_and_shows_no_folder():
    result = table()
    for each in result.citations:
        each.url = "file:///home/ann/private/register.pdf"
    book = workbook(result)
    sheet, place = book["Table"]["C3"].hyperlink.location.split("!")
    assert book[sheet][place].value == "North Head · Height (m)"
    with zipfile.ZipFile(io.BytesIO(render(result, "xlsx"))) as package:
        assert not any(b"private" in package.read(name) for name in package.namelist())
    assert b"private" not in render(result, "csv")


def test_csv_has_the_values_and_then_their_evidence():
    header, _, second, _, last = lines(table())
    assert header[:3] == ["Name", "Lit", "Height (m)"]
    assert second[:6] == ["North Head", "1858-10-01", "42", "8400", "TRUE", "LED"]
    assert second[header.index("Height (m): status")] == "disputed: That is the height of the cliff."
    assert second[header.index("Lit: source")] == "https://register.example/towers"
    assert last[2] == ""
    assert lines(table())[3][2] == "-2.5"


@pytest.mark.parametrize("text", [*FORMULAS, "a;=1+1"])
def test_no_text_becomes_a_formula(text):
    book = workbook(everywhere(text))
    assert {cell.data_type for sheet in book for row in sheet for cell in row if cell.value} <= {"s", "n", "d"}
    assert book["Table"]["B2"].value == text.replace("\x00", "")
    for delimiter in ",;":
        cells = [cell for row in lines(everywhere(text), delimiter=delimiter) for cell in row]
        assert not [cell for cell in cells if cell.lstrip().startswith(("=", "+", "-", "@"))]


def test_what_excel_would_change_is_kept_as_text():
    result = table([["a", 12345678901234567890, "x_x0041_"]], [Column(name="n", kind="number"), Column(name="t")])
    assert workbook(result)["Table"]["B2"].value == "12345678901234567890"
    with zipfile.ZipFile(io.BytesIO(render(result, "xlsx"))) as package:
        assert any(b"x_x005F_x0041_" in package.read(name) for name in package.namelist() if "comments" not in name)


def test_odd_text_spoils_no_format():
    pieces = ["\x00", "\x0b", "\x1b", "\ud800", "\uffff", "\r\n", "|", "<b>", "&", '"', "[1]", "😀", "橋", " ", "x"]
    rng = random.Random(3)
    for _ in range(6):
        result = everywhere("".join(rng.choices(pieces, k=25)))
        assert all(render(result, format) for format in FORMATS)
        assert workbook(result)["Table"].max_row == 2
        assert [len(row) for row in lines(result)] == [4, 4]


def test_long_text_is_cut_to_what_a_cell_holds():
    result = table([["a", "😀 word " * 6000]], [Column(name="t")])
    result.citations[0].url += "?" + "q" * 3000
    cell = workbook(result)["Table"]["B2"]
    assert 32_700 < len(cell.value.encode("utf-16-le")) / 2 <= 32_767
    assert cell.value.endswith("…")
    assert cell.hyperlink.target is None
    assert render(result, "pdf").startswith(b"%PDF")


def test_documents_show_a_real_table_with_its_notes():
    markdown = render(table(), "md").decode()
    assert "| North Head | 1858-10-01 [6] | 42 [7] **[⚠ disputed]** | 8400 [8] | yes [9] | LED [10] |" in markdown
    assert "**North Head · Height (m)** — disputed: That is the height of the cliff." in markdown
    assert render(table(), "html").count(b"<tr>") == 5
    assert "30.48" in pypdfium2.PdfDocument(render(table(), "pdf"))[0].get_textpage().get_text_range()
    with zipfile.ZipFile(io.BytesIO(render(table(), "docx"))) as package:
        assert package.read("word/document.xml").count(b"</w:tr>") == 5
    assert Result.model_validate_json(render(table(), "json")) == table()


@pytest.mark.parametrize(
    ("data", "unknown", "expected"),
    [
        (7, [], [["Field", "Value"], ["Answer", 7]]),
        ([], [], [["Field", "Value"], ["Answer", None]]),
        ({"a/b": "1990-03-04"}, ["/c"], [["Field", "Value"], ["a/b", datetime(1990, 3, 4)], ["c", None]]),
        ({"spans": [{"m": 5}], "0": 1}, [], [["Field", "Value"], ["spans › 1 › m", 5], ["0", 1]]),
        ([{"a": 1}, {"a": 2, "b": "x"}], ["/0/b"], [["a", "b"], [1, None], [2, "x"]]),
    ],
)
def test_a_typed_answer_is_laid_out_by_its_shape(data, unknown, expected):
    assert values(workbook(typed(data, unknown))["Answer"]) == expected
    assert all(render(typed(data, unknown), format) for format in ("md", "html", "csv"))


def test_a_typed_answers_unit_stands_beside_its_name():
    record, records = typed({"length": 5}), typed([{"length": 5}])
    record.fields["/length"].unit = records.fields["/0/length"].unit = "m"
    assert lines(record)[1][:2] == ["length (m)", "5"]
    assert lines(records)[0][0] == "length (m)"


def test_what_was_found_is_shown_when_the_schema_is_not_met():
    result = typed({"opened": 1990, "length": None})
    result.data, result.answer = None, '{"opened": 1990, "length": null}'
    assert [row[:2] for row in lines(result)[1:]] == [["opened", "1990"], ["length", ""]]


@pytest.mark.parametrize("format", FORMATS)
def test_a_table_with_no_rows_is_exported(format):
    assert isinstance(render(table([]), format), bytes)


def test_a_plain_answer_gives_a_sheet_too():
    result = Result(status="answered", question="When?", answer="1990", citations=[citation("In 1990.")])
    assert lines(result)[2] == ["Answer", "1990", "unchecked", "https://register.example/towers"]


def test_rows_past_those_that_are_measured_are_written_and_link_to_their_evidence():
    result = table([[f"Row {n}", n or None] for n in range(1003)], [Column(name="Count", kind="number")])
    result.citations = [citation(each.quote, url="file:///a.md") for each in result.citations]
    result.fields["/1/Count"].citations = [1, 2]
    book = workbook(result)
    last = book["Table"]["B1004"]
    assert (last.value, book["Table"].auto_filter.ref) == (1002, "A1:B1004")
    assert book["Evidence"][last.hyperlink.location.partition("!")[2]].value == "Row 1002 · Count"
