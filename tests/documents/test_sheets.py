import csv
import io
import random
import struct
import zipfile
from datetime import date, datetime, time, timedelta

import openpyxl
import pytest
import xlwt
from openpyxl.comments import Comment
from openpyxl.styles import Color, Font, PatternFill

from open_deep_research import MarkdownConverter
from open_deep_research.core.errors import DocumentError
from open_deep_research.documents.sheets.reader import rows_of

convert = MarkdownConverter().convert_bytes


def saved(book):
    book.save(file := io.BytesIO())
    return file.getvalue()


def workbook(*rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return book, book.active


def zipped(parts):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return file.getvalue()


def parts_of(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def raw_xlsx(rows, more=None):
    sheet = (
        f'<worksheet xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"><sheetData>{rows}</sheetData>'
    )
    return zipped(parts_of(saved(workbook()[0])) | {"xl/worksheets/sheet1.xml": sheet + "</worksheet>"} | (more or {}))


def rich_xlsx():
    book, sheet = workbook(["Orchards"], [], ["Region", "Fruit", "Crates"], ["North", "fig", 1], [None, "a|b\nc", 2])
    sheet.merge_cells("A1:C1")
    sheet.merge_cells("A4:A5")
    sheet["B4"].comment = Comment("Ana:\nripe", "Ana")
    sheet["B4"].hyperlink = "https://example.org/fig"
    sheet["C4"].font = Font(strike=True, color="FF0000")
    sheet["C6"] = "=SUM(C4:C5)"
    sheet.row_dimensions[5].hidden = sheet.column_dimensions["C"].hidden = True
    plan = book.create_sheet("Plan")
    plan.sheet_state = "hidden"
    for cell, colour in {"A1": Color("00FF00"), "B1": Color(indexed=13), "C1": Color(theme=4, tint=0.8)}.items():
        plan[cell].fill = PatternFill("solid", fgColor=colour)
    return saved(book)


def rich_xls():
    sheet = (book := xlwt.Workbook()).add_sheet("Old")
    sheet.write_merge(0, 1, 0, 0, "North")
    sheet.write(0, 1, 0.256, xlwt.easyxf(num_format_str="0.0%"))
    sheet.write(0, 2, "00501", xlwt.easyxf("font: struck_out on"))
    sheet.write(1, 1, date(2024, 3, 1), xlwt.easyxf(num_format_str="dd/mm/yyyy"))
    sheet.write(1, 2, None, xlwt.easyxf("pattern: pattern solid, fore_colour red"))
    sheet.row(1).hidden = True
    return saved(book)


def rich_ods():
    spaces = " ".join(
        f'xmlns:{short}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for short, name in {"o": "office", "t": "table", "s": "style", "x": "text", "f": "xsl-fo-compatible"}.items()
    )
    content = f"""<o:document-content {spaces}><o:automatic-styles>
      <s:style s:name="c"><s:table-cell-properties f:background-color="#0000ff"/></s:style></o:automatic-styles>
      <o:body><o:spreadsheet><t:table t:name="Open"><t:table-column t:number-columns-repeated="16384"/>
      <t:table-row><t:table-cell t:number-rows-spanned="2"><x:p>North<x:s/>End</x:p></t:table-cell>
        <t:table-cell o:value-type="percentage" o:value="0.256"><x:p>26%</x:p></t:table-cell>
        <t:table-cell t:style-name="c" t:number-columns-repeated="2"/></t:table-row>
      <t:table-row t:visibility="collapse"><t:covered-table-cell/>
        <t:table-cell t:formula="of:=SUM([.B1:.C1])" o:value-type="float" o:value="7">
        <o:annotation><x:p>check</x:p></o:annotation><x:p>7</x:p></t:table-cell></t:table-row>
      <t:table-row t:number-rows-repeated="1048574"><t:table-cell t:number-columns-repeated="16384"/></t:table-row>
      </t:table></o:spreadsheet></o:body></o:document-content>"""
    return zipped({"mimetype": "application/vnd.oasis.opendocument.spreadsheet", "content.xml": content})


def xlsb(*cells):
    def record(kind, body=b""):
        return bytes([kind] if kind < 128 else [kind & 127 | 128, kind >> 7]) + bytes([len(body)]) + body

    def wide(text):
        return struct.pack("<I", len(text)) + text.encode("utf-16-le")

    book = record(131) + record(156, bytes(8) + wide("r1") + wide("Bin")) + record(144) + record(157) + record(132)
    rows = b"".join(
        record(0, struct.pack("<I", row) + bytes(13)) + record(5, struct.pack("<IId", column, 0, value))
        for row, column, value in cells
    )
    links = '<Relationships><Relationship Id="r1" Type="{}" Target="{}"/></Relationships>'
    kinds = "http://schemas.openxmlformats.org/officeDocument/2006/relationships/"
    return zipped(
        {
            "_rels/.rels": links.format(kinds + "officeDocument", "xl/workbook.bin"),
            "xl/workbook.bin": book,
            "xl/_rels/workbook.bin.rels": links.format(kinds + "worksheet", "worksheets/sheet1.bin"),
            "xl/worksheets/sheet1.bin": record(129) + record(148, bytes(16)) + record(145) + rows + record(146),
        }
    )


def test_xlsx_keeps_addresses_merges_formatting_and_hidden_parts():
    document = convert(rich_xlsx())
    assert document.text_content.splitlines() == [
        "## Sheet",
        "5 rows × 3 columns in A1:C6. Hidden rows: 5. Hidden columns: C. Merged: A1:C1, A4:A5.",
        "",
        "|row|A|B|C|",
        "|-|-|-|-|",
        "|1|Orchards|||",
        "|3|Region|Fruit|Crates|",
        "|4|North|fig [link: https://example.org/fig; comment by Ana: ripe]|~~1~~ [text red #FF0000]|",
        "|5 [hidden]|North|a\\|b c|2|",
        "|6|||[=SUM(C4:C5)]|",
        "",
        "## Plan (hidden sheet)",
        "1 row × 3 columns in A1:C1.",
        "",
        "|row|A|B|C|",
        "|-|-|-|-|",
        "|1|[green #00FF00]|[yellow #FFFF00]|[light blue #DCE6F2]|",
    ]
    assert document.notes == ("No result is saved for 1 of the formulas, and none was computed.",)


@pytest.mark.parametrize(
    ("value", "code", "expected"),
    [
        ("00501", "General", "00501"),
        ("NA", "General", "NA"),
        (1234567.891, "General", "1234567.891"),
        (True, "General", "TRUE"),
        ("#DIV/0!", "General", "#DIV/0!"),
        (0.256, "0.0%", "0.256 [shown 25.6%]"),
        (501, "00000", "501 [shown 00501]"),
        (2.5, "0", "2.5 [shown 3]"),
        (9060, "#,##0.00", "9060"),
        (-1234.5, '"$"#,##0.00;("$"#,##0.00)', "-1234.5 [shown ($1,234.50)]"),
        (-3, "0.00 [$€-407]", "-3 [shown -3.00 €]"),
        (1250000, '0.0,,"M"', "1250000 [shown 1.3M]"),
        (12, '0" days"', "12 [shown 12 days]"),
        (5551234567, "(000) 000-0000", "5551234567 [shown (555) 123-4567]"),
        (12345, "0.00E+00", "12345 [shown 1.23E+04]"),
        (1.5, "# ?/?", "1.5"),
        (date(2024, 3, 1), "dd/mm/yyyy", "2024-03-01"),
        (date(2024, 3, 1), "dddd d mmm yy", "2024-03-01 [shown Friday 1 Mar 24]"),
        (datetime(2024, 3, 1, 9, 30), "m/d/yy h:mm", "2024-03-01 09:30:00"),
        (time(9, 30), "h:mm AM/PM", "09:30:00"),
        (timedelta(hours=30), "[h]:mm", "30:00:00"),
        (10**9, "yyyy-mm-dd", "1000000000"),
    ],
)
def test_a_value_is_as_stored_and_as_shown(value, code, expected):
    book, sheet = workbook([value])
    sheet["A1"].number_format = code
    assert convert(saved(book)).text_content.endswith(f"|1|{expected}|")


def test_dates_count_from_1904_when_the_workbook_says_so():
    book, _ = workbook([date(2024, 3, 1)])
    book.epoch = datetime(1904, 1, 1)
    assert rows_of(saved(book)) == {"Sheet": [["2024-03-01"]]}


def test_a_band_of_colour_is_said_once():
    book, sheet = workbook(["a", "b", "c", "d"])
    for cell in sheet[1][1:]:
        cell.fill = PatternFill("solid", fgColor="FFFF00")
    assert convert(saved(book)).text_content.endswith("|1 [B:D yellow #FFFF00]|a|b|c|d|")


def test_a_filled_down_formula_is_said_once_and_a_shared_one_moves():
    shared = '<f t="shared" si="0"/>'
    rows = '<row r="1"><c r="A1"><f t="shared" si="0">LOG10(C1)+$C$1&amp;"C1"</f><v>1</v></c>'
    rows += f'<c r="B1">{shared}<v>2</v></c></row>'
    rows += "".join(f'<row r="{row}"><c r="A{row}">{shared}<v>{row}</v></c></row>' for row in (2, 3))
    rows += "".join(f'<row r="{row}"><c r="A{row}"><f>C{row}*2</f><v>0</v></c></row>' for row in (4, 5, 6))
    assert convert(raw_xlsx(rows)).text_content.splitlines()[5:] == [
        '|1|1 [=LOG10(C1)+$C$1&"C1", filled down to A3]|2 [=LOG10(D1)+$C$1&"C1"]|',
        "|2|2||",
        "|3|3||",
        "|4|0 [=C4*2, filled down to A6]||",
        "|5|0||",
        "|6|0||",
    ]


def test_threaded_comments_keep_their_replies():
    thread = '<threadedComment ref="A1"><text>Why?</text></threadedComment>'
    thread += '<threadedComment ref="A1" parentId="1"><text>Frost</text></threadedComment>'
    more = {
        "xl/worksheets/_rels/sheet1.xml.rels": '<R><L Id="1" Type="a/threadedComment" Target="../thread.xml"/></R>',
        "xl/thread.xml": f"<T>{thread}</T>",
    }
    assert "|0 [comment: Why?; reply: Frost]|" in convert(raw_xlsx("<row><c><v>0</v></c></row>", more)).text_content


def test_cells_are_read_however_the_xml_is_spelled():
    rows = """<row><c t='inlineStr'><is><r><t>2</t></r><r><rPr><vertAlign val="superscript"/></rPr><t>64</t></r>
        <rPh><t>guide</t></rPh></is></c> <!-- </row> --> <c><v>0.25600000000000001</v></c></row>
        <row><c t="str" r="B2"><v><![CDATA[a<b]]></v></c></row>"""
    assert rows_of(raw_xlsx(rows)) == {"Sheet": [["2^64", "0.256"], ["", "a<b"]]}


def test_a_sparse_sheet_stays_small():
    data = raw_xlsx('<row r="1"><c r="A1"><v>1</v></c></row><row r="1048576"><c r="XFD1048576"><v>2</v></c></row>')
    assert convert(data).text_content.endswith("|row|A|XFD|\n|-|-|-|\n|1|1||\n|1048576||2|")
    with pytest.raises(DocumentError, match="too large"):
        rows_of(data)


def test_a_big_workbook_has_every_row_and_points_to_pandas():
    rows = [[f"name {number}", str(number), "x"] for number in range(2000)]
    data = saved(workbook(*rows)[0])
    assert rows_of(data) == {"Sheet": rows}
    (note,) = convert(data).notes
    assert "pandas" in note and "Sheet: 2,000 rows × 3 columns in A1:C2000" in note


def test_xls():
    document = convert(rich_xls())
    assert document.text_content.endswith(
        "|1|North|0.256 [shown 25.6%]|~~00501~~|\n|2 [hidden]|North|2024-03-01|[red #FF0000]|"
    )
    assert "formulas" in document.notes[0]


def test_ods():
    assert convert(rich_ods()).text_content.splitlines()[-2:] == [
        "|1|North End|0.256 [shown 26%]|[blue #0000FF]|[blue #0000FF]|",
        "|2 [hidden]|North End|7 [=SUM(B1:C1); comment: check]|||",
    ]


def test_xlsb():
    assert convert(xlsb((1, 1, 2.5), (2, 2, 7))).text_content.endswith("|row|B|C|\n|-|-|-|\n|2|2.5||\n|3||7|")
    with pytest.raises(DocumentError, match="too large"):
        convert(xlsb((0, 0, 1), (1_048_575, 16_383, 2)))


def test_a_font_that_openpyxl_rejects_costs_only_its_colour():
    book, sheet = workbook([date(2024, 3, 1)])
    sheet["A1"].font = Font(color="FF0000", family=7)
    sheet["A1"].fill = PatternFill("solid", fgColor="00FF00")
    parts = parts_of(saved(book))
    parts["xl/styles.xml"] = parts["xl/styles.xml"].replace(b'<family val="7"', b'<family val="34"')
    document = convert(zipped(parts))
    assert document.text_content.endswith("|1|2024-03-01 [green #00FF00]|")
    assert "fonts or fills are invalid" in document.notes[0]


def test_an_empty_workbook_is_an_error():
    with pytest.raises(DocumentError, match="sheets are empty"):
        convert(saved(workbook()[0]))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("delimiter", ",;\t|")
def test_delimited_text_is_the_same_however_it_was_saved(delimiter, encoding):
    rows = [["Town", "Code", "Price"], ["Orléans; Loiret", "00501", "1,5"], ['two\n"lines"', "NA", "2,25"]]
    csv.writer(file := io.StringIO(), delimiter=delimiter).writerows(rows)
    data = file.getvalue().encode(encoding)
    assert rows_of(data, "t.csv") == {"t.csv": rows}
    assert "|2|Orléans; Loiret|00501|1,5|" in convert(data, name="t.csv").text_content


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("sep=;\na,b;c\n", [["a,b", "c"]]),
        ("Prices, net\n\na;b\n1,5;2,5\n", [["Prices, net", ""], ["", ""], ["a", "b"], ["1,5", "2,5"]]),
        ("question\nWho?\n", [["question"], ["Who?"]]),
        ('a, b\n1, "x, y"\n', [["a", "b"], ["1", "x, y"]]),
        ('a,b\n"open,1\nnext,2\n', [["a", "b"], ['"open', "1"], ["next", "2"]]),
        ('a\tb\n"Hi" she said\t1\n', [["a", "b"], ['"Hi" she said', "1"]]),
        ("a,b\n1," + "x" * 200_000, [["a", "b"], ["1", "x" * 200_000]]),
    ],
    ids=range(7),
)
def test_untidy_delimited_text(text, rows):
    assert rows_of(text.encode()) == {"": rows}


@pytest.mark.parametrize("name", ["", "a.txt"])
@pytest.mark.parametrize(
    "text",
    [
        "Well, he said\nNo, she said\nFine, they said\n",
        "2024-01-01 10:00:00,123 INFO up\n" * 2 + "2024-01-01 10:00:01,456 WARN down\n",
        "int a;\nlong b;\nchar c;\n",
        "import a,b,c\nimport d,e,f\nimport g,h,i\n",
        "|a|b|\n|-|-|\n|1|2|\n",
        "INFO|main|started\nWARN|db|slow\nINFO|main|stopped\n",
    ],
)
def test_other_text_is_not_taken_for_a_table(text, name):
    assert convert(text.encode(), name=name).text_content == text


def test_a_table_is_known_without_its_name():
    assert "|3|Lima|10|" in convert(b"city,people\nOslo,1\nLima,10\n").text_content


def mutated(data, chance):
    data = bytearray(data)
    for _ in range(chance.randint(1, 4)):
        at = chance.randrange(len(data))
        data[at : at + chance.choice([1, 1, 1, 0, 9])] = chance.choice([chance.randbytes(1), b"9", b"-", b"99999999"])
    return bytes(data)


@pytest.mark.parametrize(
    "make", [rich_xlsx, rich_xls, rich_ods, lambda: xlsb((1, 1, 2.5)), lambda: b'a,b\n1,"x\ny"\n2,3\n']
)
def test_a_mutated_file_gives_text_or_one_error(make, capsys):
    chance, original, read = random.Random(7), make(), 0
    for _ in range(200):
        data = mutated(original, chance)
        # Damage within a part gets past the zip's checksums.
        if original.startswith(b"PK") and chance.random() < 0.8:
            parts = parts_of(original)
            name = chance.choice(sorted(parts))
            data = zipped(parts | {name: mutated(parts[name], chance)})
        try:
            assert convert(data, name="a.csv").text_content.strip()
            rows_of(data)
            read += 1
        except DocumentError as error:
            assert "\n" not in str(error)
    assert read and not capsys.readouterr().out
