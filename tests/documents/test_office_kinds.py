"""Symbol fonts, forms, imported and embedded files, and sheet headers, in every format that has them."""

import contextlib
import io
import lzma
import random
import struct
from pathlib import Path

import openpyxl
import pytest
import xlwt
from olefile import OleFileIO
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.styles import Font

from open_deep_research import DocumentError, MarkdownConverter
from tests.support.files import mutate, ole, part, relations, word_parts, zipped

TEXTS = ["doc", "docx", "odt", "fodt", "rtf", "word.xml"]
SLIDES = ["ppt", "pptx", "odp", "fodp"]
SHEETS = ["xls", "xlsx", "ods", "fods", "excel.xml"]


def sample(suffix):
    return lzma.decompress((Path(__file__).parent / "office_samples" / f"harbour.{suffix}.xz").read_bytes())


def convert(data):
    return MarkdownConverter().convert_bytes(data)


def read(data):
    return convert(data).text_content


def word_with(body, name, content):
    parts = word_parts(body) | {"word/_rels/document.xml.rels": relations(file=name)}
    return zipped(parts | {f"word/{name}": content})


def saved(workbook):
    workbook.save(buffer := io.BytesIO())
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("suffix", "wanted"),
    [
        (suffix, wanted)
        for suffixes, wanted in [
            (TEXTS + SLIDES + SHEETS, ["Give 50 μg daily.", "☑ Yes ☐ No"]),
            (TEXTS + SLIDES, ["Area 10^3", "Þórshöfn, Мурманск 🐟.", "| Ansel | 2023 | 412 |"]),
            (TEXTS + SHEETS[:-1], ["In thousands of crowns", "Draft & unaudited"]),
            (TEXTS, ["fee ~~40~~ 55", "1974.[^1] See [the log](https://example.org/log).", "[^1]: After the storm."]),
            (["doc", "docx", "odt", "fodt"], ["# Harbour history", "1. Moor\n2. Unload", "by Ana: Check the year."]),
            (["doc", "docx", "odt", "fodt"], ["Vessel: Trawler\n", "Insured: ☒"]),
            (["rtf"], ["Vessel: Trawler\n", "Insured: [tick box; its state is not saved]"]),
            (["doc", "docx", "odt", "fodt", *SLIDES], ["| Ansel | 2024 | 398 |", "7305"]),
            (SLIDES, ["[slide 1]\n\n# Harbour history", "Notes: Speak slowly.\n\n[slide 2, hidden]"]),
            (SHEETS, ["|3|Ansel|2024|398|", "|Ω|"]),
        ]
        for suffix in suffixes
    ],
)
def test_one_document_reads_alike_in_each_format(suffix, wanted):
    text = read(sample(suffix))
    assert [words for words in wanted if words not in text] == []


@pytest.mark.parametrize("suffix", ["doc", "ppt", "xls", "rtf"])
def test_a_damaged_file_is_read_or_refused(suffix):
    data, rng = sample(suffix), random.Random(1)
    for _ in range(25):
        with contextlib.suppress(DocumentError):
            assert read(mutate(data, rng))


@pytest.mark.parametrize(
    ("runs", "text"),
    [
        ('<w:r><w:rPr><w:rStyle w:val="greek"/></w:rPr><w:t>W</w:t></w:r>', "Ω"),
        ('<w:pPr><w:pStyle w:val="greek"/></w:pPr><w:r><w:t>a</w:t></w:r>', "α"),
        ('<w:pPr><w:rPr><w:rFonts w:ascii="Symbol"/></w:rPr></w:pPr><w:r><w:t>a</w:t></w:r>', "a"),
        ('<w:r><w:rPr><w:rFonts w:ascii="Wingdings"/></w:rPr><w:t>\uf0feo</w:t></w:r>', "☑☐"),
        ('<w:r><w:rPr><w:rFonts w:ascii="Segoe UI Symbol"/></w:rPr><w:t>m</w:t></w:r>', "m"),
        ("<w:fldSimple w:instr='SYMBOL 179 \\f \"Symbol\"'/>", "≥"),
        ('<w:sdt><w:sdtPr><w:checkbox><w:checked w:val="1"/></w:checkbox></w:sdtPr><w:sdtContent/></w:sdt>', "☒"),
    ],
)
def test_word_symbols(runs, text):
    styles = '<w:style w:styleId="greek"><w:rPr><w:rFonts w:ascii="Symbol"/></w:rPr></w:style>'
    assert read(zipped(word_parts(f"<w:p>{runs}</w:p>", styles=styles))) == text


@pytest.mark.parametrize(
    ("body", "text"),
    [
        (r"50 {\f1 m}g {\f1\'b3} \f1 a\plain a", "50 μg ≥ αa"),
        (r"{\f1\u-3987\'6d}g", "μg"),
        (r'{\field{\*\fldinst SYMBOL 109 \\f "Symbol" \\s 12}{\fldrslt\f1 m}}g', "μg"),
        (r"{\field{\*\fldinst FORMCHECKBOX {\*\formfield{\fftype1\ffres25\ffdefres1}}}{\fldrslt}} Yes", "☒ Yes"),
    ],
)
def test_rtf_symbols(body, text):
    fonts = r"{\fonttbl{\f0 Arial;}{\f1\froman\fcharset2{\*\panose 0505}Symbol;}}"
    assert read(rf"{{\rtf1\ansi{fonts}{body}}}".encode()) == text


def test_a_run_s_font_wins_over_its_cell_s():
    book = openpyxl.Workbook()
    book.active["A1"] = CellRichText("m", TextBlock(InlineFont(rFont="Arial"), "g"))
    book.active["A1"].font = Font(name="Symbol")
    assert "|μg|" in read(saved(book))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.html", "<nav>Rose to 6,420</nav>"),
        ("a.htm", "<p>Rose to 6,420".encode("utf-16")),
        ("a.rtf", r"{\rtf1 Rose to 6,420}"),
        ("a.txt", "Rose to 6,420"),
        ("a.docx", zipped(word_parts("<w:p><w:r><w:t>Rose to 6,420</w:t></w:r></w:p>"))),
        (
            "a.mht",
            'MIME-Version: 1.0\nContent-Type: multipart/related; boundary="b"\n\n--b\nContent-Type: text/html\n'
            "Content-Transfer-Encoding: quoted-printable\n\n<html><p>Rose to 6=2C420</p></html>\n--b--\n",
        ),
    ],
    ids=lambda value: value if len(value) < 7 else "",
)
def test_a_file_that_word_imports_is_part_of_the_text(name, content):
    assert read(word_with('<w:altChunk r:id="file"/>', name, content)) == "Rose to 6,420"


def attachment(name, content):
    return b"\2\0%b\0C:\\x\0\0\0\3\0\2\0\0\0x\0%b%b" % (name, struct.pack("<I", len(content)), content)


OBJECT = '<w:p><w:r><w:object><w:OLEObject ProgID="Tool.1" r:id="file"/></w:object></w:r></w:p>'


def test_an_attached_file_is_read():
    data = ole({"\x01Ole10Native": b"size" + attachment(b"a.md", b"# Depth 9.81")})
    assert (
        read(word_with(OBJECT, "o.bin", data)) == "[Embedded object: Tool.1]\n\nDepth 9.81\n\n[End of embedded object]"
    )


def test_a_file_attached_to_rtf_is_read():
    fields = (b"Package\0", b"", b"", attachment(b"a.txt", b"Depth 9.81"))
    data = bytes(8) + b"".join(struct.pack("<I", len(field)) + field for field in fields)
    assert "Depth 9.81" in read(rf"{{\rtf1 See{{\object{{\*\objdata {data.hex()}}}}}}}".encode())


def test_an_object_that_cannot_be_read_is_named():
    document = convert(word_with(OBJECT, "o.bin", ole({"Equation Native": b"x"})))
    assert document.text_content.startswith("[Embedded object: Tool.1; not read: it is an equation")
    assert "Tool.1 was not read" in document.notes[0]


def test_an_opendocument_formula_stays_in_its_sentence():
    frame = '<frame><object x:href="./Object 1"/></frame>'
    parts = {
        "mimetype": "application/vnd.oasis.opendocument.text",
        "content.xml": f'<a xmlns:x="x"><body><text><p>It is {frame} here.</p></text></body></a>',
        "Object 1/content.xml": "<math><mfrac><mn>9.81</mn><mi>m</mi></mfrac></math>",
    }
    assert read(zipped(parts)) == r"It is $\frac{9.81}{m}$ here."


@pytest.mark.parametrize(
    ("coded", "lines"),
    [
        ('&L&"Arial,Bold"&12R&&D costs&R&KFF0000Draft', ["Header: R&D costs; Draft"]),
        ("&CPage &P of &N&R&D", []),
        ("&CIn tonnes, page &P", ["Header: In tonnes, page #"]),
    ],
)
def test_a_sheet_s_header_loses_its_codes(coded, lines):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Data")
    sheet.write(0, 0, "Herring")
    sheet.header_str = coded.encode()
    assert [line for line in read(saved(book)).split("\n") if line.startswith(("Header", "Footer"))] == lines


@pytest.mark.parametrize("flaw", ["capitals", "no container", "code page", "palette"])
def test_an_irregular_xls_is_read(flaw):
    book = xlwt.Workbook()
    book.add_sheet("Data").write(0, 0, "Herring")
    stream = OleFileIO(saved(book)).openstream("Workbook").read().rstrip(b"\0") + bytes(3)
    data = {
        "capitals": ole({"WORKBOOK": stream}),
        "no container": stream,
        "code page": stream.replace(b"\x42\0\2\0\xb0\4", b"\x42\0\2\0\x39\x30"),
        "palette": stream.replace(b"\x9c\0\2\0\x0e\0", b"\x92\0\2\0\x0e\0"),
    }[flaw]
    assert "|1|Herring|" in read(data)


def test_excel_2003_xml():
    space = "urn:schemas-microsoft-com:office:spreadsheet"
    text = read(
        f"""<Workbook xmlns="{space}" xmlns:ss="{space}">
        <Styles><Style ss:ID="p"><NumberFormat ss:Format="Percent"/></Style></Styles>
        <Worksheet ss:Name="Ports"><Table><Row ss:Index="2">
        <Cell ss:MergeAcross="1"><Data ss:Type="String">R&D</Data></Cell>
        <Cell ss:StyleID="p" ss:Formula="=RC[2]/R1C1"><Data ss:Type="Number">0.25</Data></Cell>
        <Cell ss:Index="5"><Data ss:Type="DateTime">2024-03-09T00:00:00.000</Data></Cell></Row></Table>
        <WorksheetOptions><PageSetup><Footer Data="&amp;CIn tonnes"/></PageSetup></WorksheetOptions>
        </Worksheet></Workbook>""".encode()
    )
    assert "|2|R&D|0.25 [shown 25.00%; =E2/$A$1]|2024-03-09|" in text
    assert "Footer: In tonnes" in text


def test_a_package_saved_as_one_xml_file():
    body = part("w:document", "<w:body><w:p><w:r><w:t>High tide</w:t></w:r></w:p></w:body>").partition("?>")[2]
    source = f"""<k:package xmlns:k="http://schemas.microsoft.com/office/2006/xmlPackage">
    <k:part k:name="/word/document.xml"><k:xmlData>{body}</k:xmlData></k:part>
    <k:part k:name="/word/a.png"><k:binaryData>cG5n</k:binaryData></k:part></k:package>"""
    assert read(source.encode()) == "High tide"


@pytest.mark.parametrize(
    ("member", "name"),
    [
        ("Index/Document.iwa", "Apple Pages"),
        ("Plan.key/Index.zip", "Keynote"),
        ("visio/document.xml", "Visio"),
        ("FixedDocSeq.fdseq", "XPS"),
    ],
)
def test_a_package_that_is_not_read_is_named(member, name):
    with pytest.raises(DocumentError, match=name):
        read(zipped({member: "<markup/>"}))
