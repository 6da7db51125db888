import io
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image, ImageDraw
from reportlab.lib.enums import TA_JUSTIFY
from reportlab.lib.pdfencrypt import StandardEncryption
from reportlab.lib.styles import ParagraphStyle
from reportlab.lib.utils import ImageReader
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.cidfonts import UnicodeCIDFont
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import Paragraph, SimpleDocTemplate, Table

from open_deep_research.core.errors import DocumentError
from open_deep_research.core.evidence import Source
from open_deep_research.documents.pdf import read_pdf, reader, render_page

WORDS = (
    "the of a in river harbour measured between 1984 12 considerable lighthouse keeper wrote northern, tide. "
    "administration stone bridge was and never survey responsibilities"
)
BODY = ParagraphStyle("body", fontName="Times-Roman", fontSize=10, leading=12, spaceAfter=8)
STOCK = [
    ["Item", "In", "Out", "Left"],
    ["Copper wire", "1,200", "", "1,200"],
    ["Tin", "", "35", "7"],
    ["Lead", "4", "4", ""],
]
STOCK_ROWS = "|Item|In|Out|Left|\n|-|-|-|-|\n|Copper wire|1,200| |1,200|\n|Tin| |35|7|\n|Lead|4|4| |"


def drawn(*pages, **options):
    """A PDF with a page for each function, which is given the canvas."""
    file = io.BytesIO()
    canvas = Canvas(file, invariant=True, **options)
    for page in pages:
        page(canvas)
        canvas.showPage()
    canvas.save()
    return file.getvalue()


def flowed(*flowables, **options):
    file = io.BytesIO()
    SimpleDocTemplate(file, invariant=True, **options).build(list(flowables))
    return file.getvalue()


def lines(*texts, x=72, y=700):
    def draw(canvas):
        canvas.setFont("Helvetica", 10)
        for number, text in enumerate(texts):
            canvas.drawString(x, y - 12 * number, text)

    return draw


def scan(canvas):
    picture = Image.new("L", (300, 400), "white")
    ImageDraw.Draw(picture).text((20, 20), "Only pixels")
    canvas.drawImage(ImageReader(picture), 0, 0, 595, 842)


def stock(canvas, by_column=False):
    cells = [(row, column) for row in range(4) for column in range(4)]
    for row, column in sorted(cells, key=lambda cell: cell[::-1]) if by_column else cells:
        canvas.drawRightString(200 + 70 * column, 400 - 24 * row, STOCK[row][column])


def text_of(data):
    return read_pdf(data).text_content


def refusal(data, **options):
    with pytest.raises(DocumentError) as raised:
        read_pdf(data, **options)
    assert "\n" not in str(raised.value)
    return str(raised.value)


def test_pages_have_markers_marks_and_anchors():
    document = read_pdf(drawn(lines("First page."), lines(), lines("Third page.")))
    assert document.text_content == "[p. 1]\n\nFirst page.\n\n[p. 2]\n\n[p. 3]\n\nThird page."
    assert Source("file.pdf", document).locate(document.text_content.index("Third")) == "p. 3"
    assert document.text_content[document.anchors["page=3"] :].startswith("[p. 3]")
    assert document.notes == ()


def test_a_page_label_is_given_with_the_physical_number():
    def labelled(canvas):
        canvas.addPageLabel(0, style="ROMAN_LOWER")
        canvas.addPageLabel(1, style="ARABIC", start=1)
        lines("Preface")(canvas)

    document = read_pdf(drawn(labelled, lines("Chapter")))
    assert [mark.locator for mark in document.marks] == ["p. i (PDF page 1)", "p. 1 (PDF page 2)"]
    assert document.anchors["page=2"] == document.marks[1].offset


@pytest.mark.parametrize(
    ("stated", "title"),
    [("Tide tables", "Tide tables"), ("untitled", "Harbour Survey"), ("Microsoft Word - a.doc", "Harbour Survey")],
)
def test_title_comes_from_metadata_or_the_largest_type(stated, title):
    def page(canvas):
        canvas.setTitle(stated)
        lines("A running head", y=800)(canvas)
        canvas.setFont("Helvetica", 20)
        canvas.drawString(72, 750, "Harbour Survey")

    assert read_pdf(drawn(page)).title == title


def test_bookmarks_make_headings_and_printed_hashes_do_not():
    def page(canvas):
        canvas.bookmarkPage("top")
        canvas.addOutlineEntry("Methods", "top")
        lines("2 Methods", "", "We counted boats.", "", "# a shell comment")(canvas)

    source = Source("file.pdf", read_pdf(drawn(page)))
    assert [heading.locator for heading in source.headings] == ["2 Methods"]


def test_wrapped_lines_are_joined_and_paragraphs_kept_apart():
    first, second = "The keeper wrote of the tide. " * 12, "A survey followed in spring. " * 12
    assert text_of(flowed(Paragraph(first, BODY), Paragraph(second, BODY))).split("\n\n")[1:] == [
        first.strip(),
        second.strip(),
    ]


@pytest.mark.parametrize(
    ("end", "start", "joined"),
    [
        ("consid-", "erable", "considerable"),
        ("sea-", "level", "sea-level"),
        ("Anglo-", "Saxon", "Anglo-Saxon"),
        ("COVID-", "19", "COVID-19"),
        ("pre-", "and", "pre- and"),
    ],
)
def test_only_a_hyphen_that_breaks_a_word_is_dropped(end, start, joined):
    page = lines(f"The old survey of the harbour spoke of {end}", f"{start} things, and of the sea-level rise.")
    assert f"spoke of {joined} things" in text_of(drawn(page))


@pytest.mark.parametrize("order", ["left first", "right first", "line by line"])
def test_two_columns_are_read_one_after_the_other(order):
    left = [(72, n, f"the left column runs on through line {n} and") for n in range(10, 22)]
    right = [(320, n, f"the right column runs on through line {n} and") for n in range(10, 22)]
    orders = {"left first": left + right, "right first": right + left}

    def page(canvas):
        for x, number, text in orders.get(order) or sorted(left + right, key=lambda line: line[1]):
            lines(text, x=x, y=800 - 12 * number)(canvas)

    assert text_of(drawn(page)).split()[2:] == " ".join(text for _, _, text in left + right).split()


def test_a_title_drawn_last_is_read_first():
    def page(canvas):
        lines(*["The body of the page comes first in the file."] * 8, y=600)(canvas)
        lines("Heading", y=780)(canvas)
        lines("Footer", y=40)(canvas)

    words = text_of(drawn(page)).split()
    assert (words[2], words[-1]) == ("Heading", "Footer")


@pytest.mark.parametrize(
    ("markup", "shown"),
    [
        ("2<super>64</super> grains", "2^64 grains"),
        ("1,234<super>5</super> people", "1,234^5 people"),
        ("10<super>-3</super>, or so", "10^-3, or so"),
        ("10<super size=10>3</super> metres", "10^3 metres"),
        ("<super>7</super>1990 was dry", "^7 1990 was dry"),
        ("101<sub>2</sub> is five", "101_2 is five"),
        ("H<sub>2</sub>O on the 1<super>st</super> day", "H2O on the 1st day"),
    ],
)
def test_raised_and_lowered_figures_never_fuse_with_numbers(markup, shown):
    assert text_of(flowed(Paragraph(markup, BODY))) == f"[p. 1]\n\n{shown}"


def test_text_beyond_ascii():
    pdfmetrics.registerFont(UnicodeCIDFont("HeiseiMin-W3"))

    def page(canvas):
        lines("Caf´e f¨ur Zoë, it´s ﬁne")(canvas)
        canvas.setFont("HeiseiMin-W3", 10)
        canvas.drawString(72, 500, "灯台守は毎朝港の潮の高さを測って記")
        canvas.drawString(72, 488, "録した。")

    text = text_of(drawn(page))
    assert "Café für Zoë, it´s" in text
    assert "測って記録した。" in text


@pytest.mark.parametrize(
    "style", [[], [("GRID", (0, 0), (-1, -1), 1, "black")], [("ALIGN", (0, 0), (-1, -1), "CENTER")]]
)
def test_a_table_keeps_its_empty_cells_and_leaves_the_prose_around_it(style):
    data = flowed(Paragraph("Before it.", BODY), Table(STOCK, style=style), Paragraph("After it.", BODY))
    assert text_of(data) == f"[p. 1]\n\nBefore it.\n\n{STOCK_ROWS}\n\nAfter it."


def test_a_table_drawn_column_by_column():
    assert STOCK_ROWS in text_of(drawn(lambda canvas: stock(canvas, by_column=True)))


@pytest.mark.parametrize("alignment", ["TOP", "MIDDLE", "BOTTOM"])
def test_a_wrapped_cell_stays_one_cell(alignment):
    long = "Carries the coast road over the northern mouth of the river"
    rows = [["Name", "Use", "Built"], ["Old bridge", Paragraph(long, BODY), "1884"], ["Pier", "a | b", "1902"]]
    text = text_of(flowed(Table(rows, colWidths=[80, 120, 60], style=[("VALIGN", (0, 0), (-1, -1), alignment)])))
    assert f"|Old bridge|{long}|1884|\n|Pier|a \\| b|1902|" in text


def test_a_subheading_in_a_table_keeps_its_own_row():
    rows = [["Region", "1990", "2000"], ["North", "", ""], ["Upper valley", "1", "2"], ["Lower valley", "3", "4"]]
    style = [(side, (0, 0), (-1, -1), 0) for side in ("TOPPADDING", "BOTTOMPADDING")]
    assert "|North| | |\n|Upper valley|1|2|" in text_of(flowed(Table(rows, style=style)))


@pytest.mark.parametrize("page_turn", [0, 90, 180, 270])
@pytest.mark.parametrize("text_turn", [0, 90, 180, 270])
def test_rotation_changes_nothing(page_turn, text_turn):
    def page(canvas):
        canvas.setPageRotation(page_turn)
        canvas.translate(500, 500)
        canvas.rotate(text_turn)
        canvas.translate(-300, -400)
        lines("Stock in the yard", x=150, y=450)(canvas)
        stock(canvas)

    assert text_of(drawn(page, pagesize=(1000, 1000))) == f"[p. 1]\n\nStock in the yard\n\n{STOCK_ROWS}"


def test_a_watermark_stays_out_of_the_sentences():
    def page(canvas):
        lines("The first line of the letter runs to the margin", y=400)(canvas)
        canvas.saveState()
        canvas.rotate(45)
        canvas.drawString(350, 200, "DRAFT COPY")
        canvas.restoreState()
        lines("and the second follows.", y=388)(canvas)

    assert text_of(drawn(page)).endswith("margin and the second follows.\n\nDRAFT COPY")


def test_lists_are_not_tables():
    items = [Paragraph(f"Item number {n} of the list", BODY, bulletText=f"{n}.") for n in range(1, 6)]
    for item in items:
        item.style = ParagraphStyle("item", BODY, leftIndent=40, spaceAfter=0)
    text = text_of(flowed(*items))
    assert "|" not in text
    assert "2. Item number 2 of the list\n" in text


@pytest.mark.parametrize("seed", range(40))
def test_justified_prose_is_never_a_table_and_loses_nothing(seed):
    chance = random.Random(seed)
    style = ParagraphStyle("prose", BODY, alignment=TA_JUSTIFY, fontName=chance.choice(["Times-Roman", "Courier"]))
    texts = [" ".join(chance.choices(WORDS.split(), k=chance.randint(20, 150))) for _ in range(4)]
    data = flowed(*(Paragraph(text, style) for text in texts), pagesize=(chance.randint(310, 600), 3000))
    assert text_of(data).split()[2:] == " ".join(texts).split()


@pytest.mark.parametrize("seed", range(40))
def test_no_word_is_lost_or_repeated_wherever_it_stands(seed):
    chance = random.Random(seed)
    places = chance.sample([(x, y) for x in range(40, 560, 65) for y in range(400, 700, 7)], chance.randint(5, 200))
    if seed % 2:
        places.sort(key=lambda place: (-place[1], place[0]))

    def page(canvas):
        for number, place in enumerate(places):
            canvas.setFontSize(chance.choice([6, 10, 10, 12]))
            canvas.drawString(*place, f"<{number}>")

    text = text_of(drawn(page))
    assert [text.count(f"<{number}>") for number in range(len(places))] == [1] * len(places)


def test_form_values_and_comments():
    def page(canvas):
        lines("Strike this", "Keep this")(canvas)
        form = canvas.acroForm
        form.textfield(name="f1", tooltip="Surname", value="Okafor", x=72, y=600)
        form.textfield(name="unfilled", x=72, y=550)
        form.checkbox(name="Resident", checked=True, x=72, y=500)
        form.checkbox(name="Retired", checked=False, x=72, y=450)
        form.radio(name="Boat", value="sail", selected=False, x=72, y=400)
        form.radio(name="Boat", value="motor", selected=True, x=120, y=400)
        form.choice(name="Port", value="Leith", options=["Hull", "Leith"], x=72, y=300)
        canvas.textAnnotation("Check the date", Rect=(300, 700, 320, 720))
        canvas.highlightAnnotation("Why?", Rect=(70, 697, 130, 710))

    assert text_of(drawn(page)).split("\n\n")[-1].splitlines() == [
        "[Form field] Surname: Okafor",
        "[Form field] Resident: checked",
        "[Form field] Retired: not checked",
        "[Form field] Boat: motor",
        "[Form field] Port: Leith",
        "[Comment] Check the date",
        '[Highlighted] "Strike this" [Comment] Why?',
    ]


def test_a_scan_is_said_to_be_one():
    assert "is a scan" in refusal(drawn(scan, scan))
    assert "OCR found no text" in refusal(drawn(scan), ocr=lambda picture: " ")
    (note,) = read_pdf(drawn(lines("Typed."), scan, scan, lines(), scan)).notes
    assert note.startswith("Pages 2-3, 5 are scanned")


def test_only_scans_go_to_ocr_even_with_a_stamp_on_them():
    def stamped(canvas):
        scan(canvas)
        lines("Library copy")(canvas)

    document = read_pdf(drawn(lines("Typed."), stamped), ocr=lambda picture: f"{picture.width} dots wide")
    assert document.text_content == "[p. 1]\n\nTyped.\n\n[p. 2]\n\n1654 dots wide\n\nLibrary copy"
    assert document.notes == ("Page 2 is read by OCR, which can mistake characters.",)


@pytest.mark.parametrize(("typed", "outcome"), [(3, "read by OCR"), (60, "only a picture, and not read")])
def test_a_books_cover_is_named_but_a_letters_first_page_is_read(typed, outcome):
    assert outcome in read_pdf(drawn(scan, *[lines("Typed.")] * typed), ocr=lambda picture: "Words").notes[0]


def test_text_in_a_font_that_names_no_letters_is_flagged_or_recognised():
    data = drawn(lines("abcdefgh abcdefgh abcdefgh"), pageCompression=0)
    names = b" ".join(b"/uni%X" % (0xE000 + number) for number in range(8))
    data = data.replace(b"/Encoding /WinAnsiEncoding", b"/Encoding << /Differences [97 %s] >>" % names)
    assert "garbled" in read_pdf(data).notes[0]
    assert read_pdf(data, ocr=lambda picture: "Legible").text_content == "[p. 1]\n\nLegible"


def test_a_file_that_only_the_second_parser_opens():
    # PDFium looks for the header in the first kilobyte only.
    assert "Still here." in text_of(b"\n" * 2000 + drawn(lines("Still here.")))


def test_render_page():
    def red(canvas):
        canvas.setFillColorRGB(1, 0, 0)
        canvas.rect(0, 0, 100, 100, fill=True)

    data = drawn(lines(), red, pagesize=(14000, 7000))
    picture = render_page(data, 2)
    assert picture.size == (3000, 1500)
    assert (picture.getpixel((5, 1495)), picture.getpixel((500, 500))) == ((255, 0, 0), (255, 255, 255))
    for number in (0, 3):
        with pytest.raises(DocumentError, match="pages are 1 to 2"):
            render_page(data, number)


def test_each_refusal_names_its_cause(monkeypatch):
    data = drawn(lines("One."), lines("Two."), lines("Three."))
    assert "encrypted" in refusal(drawn(lines("Secret."), encrypt="password"))
    assert "truncated" in refusal(data[: len(data) // 2])
    assert "damaged" in refusal(b"%PDF-1.4\nnothing\n%%EOF")
    assert "not a PDF" in refusal(b"<html>Please log in</html>")
    assert "empty" in refusal(b"")
    assert "no text" in refusal(drawn(lines()))
    monkeypatch.setattr(reader, "MAX_PAGES", 2)
    assert "limit of 2" in refusal(data)


def test_a_file_that_needs_no_password_to_open_is_read():
    assert "Open to all." in text_of(drawn(lines("Open to all."), encrypt=StandardEncryption("", "owner", canCopy=0)))


def test_a_file_that_lost_only_its_last_bytes_is_read_with_a_note():
    document = read_pdf(drawn(lines("Nearly whole."))[:-20])
    assert "Nearly whole." in document.text_content
    assert "end is missing" in document.notes[0]


def test_sixteen_threads_give_the_same_as_one():
    files = [flowed(Paragraph(f"{n} {WORDS} " * 80, BODY), Table(STOCK * 10)) for n in range(4)]

    def work(data):
        return read_pdf(data), render_page(data, 1).reduce(8).tobytes()

    alone = [work(data) for data in files]
    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(work, files * 8)) == alone * 8


@pytest.mark.parametrize("seed", range(8))
def test_a_mutated_file_gives_text_or_one_clear_error(seed):
    def page(canvas):
        canvas.bookmarkPage("top")
        canvas.addOutlineEntry("Stock", "top")
        canvas.acroForm.textfield(name="Clerk", value="Ames")
        lines("Stock", WORDS[:80], WORDS[80:])(canvas)
        stock(canvas)

    chance, original, read = random.Random(seed), drawn(page, stock, pageCompression=0), 0
    for _ in range(50):
        data = bytearray(original)
        for _ in range(chance.randint(1, 12)):
            at = chance.randrange(len(data))
            data[at : at + chance.choice([0, 1, 1, 30])] = chance.choice(
                [b"", b"0", b"-", b"9" * 40, chance.randbytes(2)]
            )
        try:
            document = read_pdf(bytes(data))
        except DocumentError as error:
            assert len(str(error).splitlines()) == 1
        else:
            assert document.text_content.encode().startswith(b"[p. ")
            read += 1
    assert read


def test_korean_is_joined_where_it_wraps_inside_a_word():
    pdfmetrics.registerFont(UnicodeCIDFont("HYSMyeongJo-Medium"))

    def page(canvas):
        canvas.setFont("HYSMyeongJo-Medium", 10)
        for number, text in enumerate(["등대지기는 매일 아침 항구의 ", "물높이를 재어서 공책에 기록", "하였다."]):
            canvas.drawString(72, 500 - 12 * number, text)

    assert "항구의 물높이를 재어서 공책에 기록하였다." in text_of(drawn(page))


def test_a_table_of_one_row_of_figures():
    assert text_of(flowed(Table([["Q1", "Q2", "Q3"], ["10", "20", "30"]]))).endswith("|Q1|Q2|Q3|\n|-|-|-|\n|10|20|30|")
