"""PDFs as TeX, Ghostscript, browsers and scanners write them."""

import io

import pytest
from PIL import Image
from reportlab.lib.styles import ParagraphStyle
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import Paragraph, SimpleDocTemplate, Table

from open_deep_research import MarkdownConverter
from open_deep_research.documents.backends import MediaBackends

HELVETICA = "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>"
# Left, bottom, right and top of the ink, in thousandths of an em.
TALL, SHORT, FLAT, HIGH = (30, 0, 470, 700), (30, 0, 470, 440), (0, 250, 500, 280), (100, 420, 400, 700)
GRID = ("GRID", (0, 0), (-1, -1), 0.5, "black")
STAMP = "This copy was supplied by the county library on 4 March for private study. " * 2


def convert(data, ocr=None):
    return MarkdownConverter(senses=MediaBackends(ocr=ocr)).convert_bytes(data)


def text_of(data):
    return convert(data).text_content.removeprefix("[p. 1]\n\n")


def stream(content):
    return f"<< /Length {len(content)} >>\nstream\n{content}\nendstream"


def written(content, font=HELVETICA, *more):
    """A page with this content and one font, /F. Further objects are numbered from 6."""
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 600 800] /Contents 4 0 R /Resources << /Font << /F 5 0 R >> >> >>",
        stream(content),
        font,
        *more,
    ]
    body, index = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, item in enumerate(objects, 1):
        index += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{item}\nendobj\n"
    return f"{body}{index}trailer\n<< /Size {len(objects) + 1} /Root 1 0 R >>\nstartxref\n{len(body)}\n%%EOF".encode()


def in_bitmap_font(content, shapes):
    """A Type 3 font with no Unicode map, whose glyphs are blocks of the given shapes."""
    names = " ".join(f"{ord(code)} /a{ord(code)}" for code in shapes)
    procedures = " ".join(f"/a{ord(code)} {number} 0 R" for number, code in enumerate(shapes, 6))
    font = (
        "<< /Type /Font /Subtype /Type3 /FontBBox [0 0 500 700] /FontMatrix [.001 0 0 .001 0 0] /FirstChar 0"
        f" /LastChar 255 /Widths [{'500 ' * 256}] /Encoding << /Differences [{names}] >>"
        f" /CharProcs << {procedures} >> >>"
    )
    glyphs = (f"500 0 {x} {y} {r} {t} d1 {x} {y} {r - x} {t - y} re f" for x, y, r, t in shapes.values())
    return written(content, font, *map(stream, glyphs))


def from_tex(text, shape, matrix="1 0 0 1"):
    shapes = {code: SHORT if code in "acemnorsuvwx" else TALL if code.isalnum() else shape for code in text}
    words = " -400 ".join(f"<{word.encode('latin-1').hex()}>" for word in text.split(" "))
    return in_bitmap_font(f"BT /F 10 Tf {matrix} 72 400 Tm [{words}] TJ ET", shapes)


def drawn(draw):
    canvas = Canvas(file := io.BytesIO(), invariant=True)
    draw(canvas)
    canvas.save()
    return file.getvalue()


def table(rows, *style, **options):
    SimpleDocTemplate(file := io.BytesIO(), invariant=True).build([Table(rows, style=list(style), **options)])
    return file.getvalue()


def typed(*lines):
    return written(f"BT /F 10 Tf 12 TL 72 700 Td {' '.join(f'({line}) Tj T*' for line in lines)} ET")


@pytest.mark.parametrize("matrix", ["1 0 0 1", "0 1 -1 0"])
@pytest.mark.parametrize(
    ("codes", "shape", "shown"),
    [
        ("50\x1554", FLAT, "50–54"),
        ("50{54", FLAT, "50–54"),
        ("so\x16then", FLAT, "so—then"),
        ("\x10good\x11", HIGH, "“good”"),
        ("e\x1bect \x1crst \x1dat o\x1ece ba\x1fe", TALL, "effect first flat office baffle"),
        ("e\x0bect \x0crst \x0dat o\x0ece ba\x0fe", TALL, "effect first flat office baffle"),
        ("50\x1554", TALL, "50\ufffd54"),
        ("3\x024", SHORT, "3\ufffd4"),
        ("a{b", TALL, "a{b"),
    ],
)
def test_the_codes_of_a_tex_font_are_named_where_their_shape_agrees(codes, shape, shown, matrix):
    assert text_of(from_tex(f"we read {codes} in the book", shape, matrix)) == f"we read {shown} in the book"


def test_a_short_glyph_is_not_taken_for_a_ligature():
    assert "ff" not in text_of(from_tex("we read c\x1bur in the book", SHORT))


def scanned(text, mode=0, size=7, lines=1):
    def draw(canvas):
        canvas.drawImage(ImageReader(Image.new("L", (30, 40), "white")), 0, 0, 595, 842)
        writer = canvas.beginText(20, 820)
        writer.setFont("Helvetica", size)
        writer.setTextRenderMode(mode)
        writer.textLines([text] * lines)
        canvas.drawText(writer)

    return drawn(draw)


def test_a_scan_with_a_long_stamp_is_named_or_recognised():
    assert convert(scanned(STAMP)).notes == ("Page 1 is scanned or only a picture, and not read.",)
    document = convert(scanned(STAMP), ocr=lambda picture: "The body.")
    assert document.text_content == f"[p. 1]\n\nThe body.\n\n{STAMP.strip()}"


def test_a_recognised_scan_and_a_slide_with_a_backdrop_keep_their_own_text():
    assert convert(scanned(STAMP, mode=3)).notes == ()
    assert convert(scanned("Sales rose in every region this year", size=24, lines=6)).notes == ()


@pytest.mark.parametrize("alignment", ["TOP", "MIDDLE", "BOTTOM"])
def test_a_ruled_cell_is_repeated_in_each_row_that_it_spans(alignment):
    rows = [["Land", "City", "Sales"], ["North", "Oslo", 1], ["", "Bodo", 2], ["South", "Rome", 3], ["", "Bari", ""]]
    spans = ("SPAN", (0, 1), (0, 2)), ("SPAN", (0, 3), (0, 4)), ("VALIGN", (0, 0), (-1, -1), alignment)
    assert text_of(table(rows, GRID, *spans)).splitlines()[2:] == [
        "|North|Oslo|1|",
        "|North|Bodo|2|",
        "|South|Rome|3|",
        "|South|Bari| |",
    ]


@pytest.mark.parametrize("turn", ["1 0 0 1 0 0", "0 1 -1 0 600 0", "-1 0 0 -1 600 800", "0 -1 1 0 0 800"])
def test_a_tightly_ruled_table_keeps_its_cells(turn):
    rows = [["Jan", "Feb", "Mar"], ["123", "456", "789"], ["234", "", "890"], ["345", "678", ""]]
    content = " ".join(
        f"{100 + 19 * x} {400 - 13 * y} 19 13 re S BT /F 10 Tf {101 + 19 * x} {403 - 13 * y} Td ({text}) Tj ET"
        for y, row in enumerate(rows)
        for x, text in enumerate(row)
    )
    assert text_of(written(f"{turn} cm {content}")) == "|Jan|Feb|Mar|\n|-|-|-|\n|123|456|789|\n|234| |890|\n|345|678| |"


def test_stacked_ruled_headings_are_joined():
    rows = [["City", "Sales", ""], ["", "2022", "2023"], ["Oslo", "10", "11"], ["Rome", "20", "21"]]
    text = text_of(table(rows, GRID, ("SPAN", (0, 0), (0, 1)), ("SPAN", (1, 0), (2, 0))))
    assert text == "|City|Sales / 2022|Sales / 2023|\n|-|-|-|\n|Oslo|10|11|\n|Rome|20|21|"


def test_a_heading_over_unruled_columns_stays_in_its_table():
    rows = [["", "Sales", ""], ["City", "2022", "2023"], ["Oslo", "10", "11"], ["Rome", "20", "21"]]
    text = text_of(table(rows, ("SPAN", (1, 0), (2, 0)), ("ALIGN", (0, 0), (-1, -1), "CENTER"), colWidths=60))
    assert text.startswith("| |Sales|Sales|\n|-|-|-|\n|City|2022|2023|")


def test_rows_that_are_ruled_off_in_groups_stay_apart():
    rows = [["Key", "Use", "Since"], ["A", "Opens it", ""], ["B", "Shuts it", "May"], ["C", "Locks it", "June"]]
    rules = ("LINEAFTER", (0, 0), (-1, -1), 1, "black"), ("LINEBELOW", (0, 0), (-1, 0), 1, "black")
    text = text_of(table(rows, ("BOX", (0, 0), (-1, -1), 1, "black"), *rules))
    assert text.endswith("|A|Opens it| |\n|B|Shuts it|May|\n|C|Locks it|June|")


def test_a_ruled_cell_may_wrap_or_overflow():
    wrapped = Paragraph("Carries the coast road over the river", ParagraphStyle("cell"))
    rows = [["Name", "Use", "Built"], ["Bridge", wrapped, ""], ["Breakwater-north", "", "1902"]]
    text = text_of(table(rows, GRID, colWidths=[60, 90, 50]))
    assert text.endswith("|Bridge|Carries the coast road over the river| |\n|Breakwater-north| |1902|")


@pytest.mark.parametrize(
    ("end", "start", "joined"),
    [
        ("https://example.org/tide-", "tables", "https://example.org/tide-tables"),
        ("harbour-", "master@example.org", "harbour-master@example.org"),
        ("/usr/share/tide-", "tables", "/usr/share/tide-tables"),
        ("input/out-", "put", "input/output"),
        ("self-", "employed", "self-employed"),
        ("self-", "ishness", "selfishness"),
        ("evidence-", "based", "evidence-based"),
        ("x-", "ray", "x-ray"),
    ],
)
def test_addresses_and_compounds_keep_their_hyphens(end, start, joined):
    assert f"of {joined} and" in text_of(typed(f"The old survey of the harbour spoke of {end}", f"{start} and more."))


def test_a_document_that_breaks_no_words_keeps_every_hyphen():
    lines = (
        "The survey of the harbour was a well-",
        "known study of all the self-",
        "employed and of the part-",
        "time crews.",
    )
    assert text_of(typed(*lines)).endswith("well-known study of all the self-employed and of the part-time crews.")


def test_a_word_space_made_by_spacing_two_letters():
    content = "BT /F 10 Tf 72 700 Td (an indexe) Tj 2.6 Tc (da) Tj 0 Tc [260 (rray of words)] TJ ET"
    assert text_of(written(content)) == "an indexed array of words"


def test_a_heading_with_spaced_letters_stays_whole():
    assert text_of(written("BT /F 10 Tf 72 700 Td 2.6 Tc (ANNUAL REPORT) Tj ET")) == "ANNUAL REPORT"


def test_arabic_whose_letters_are_named_one_by_one():
    sentence = "بلغ عدد السكان نسمة"
    glyphs = " ".join(
        "( ) Tj" if letter == " " else f"/Span << /ActualText <FEFF{ord(letter):04X}> >> BDC ({chr(65 + at)}) Tj EMC"
        for at, letter in enumerate(reversed(sentence))
    )
    document = convert(written(f"BT /ReversedChars BMC /F 12 Tf 72 700 Td {glyphs} EMC ET"))
    assert document.text_content == f"[p. 1]\n\n{sentence}"
    assert "right to left" in document.notes[0]
