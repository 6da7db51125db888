"""What a page shows and its text does not say: strikes, line numbers, and text that is drawn twice."""

import textwrap

import pytest
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.pdfdoc import PDFArray, PDFDictionary, PDFName
from reportlab.pdfbase.pdfmetrics import stringWidth
from reportlab.pdfbase.ttfonts import TTFont

from tests.documents.test_pdf import drawn, text_of

FEE = "The fee is 40 55 crowns a night."
PROSE = (
    "We walked the northern dunes on each morning of the season and found 31 nests in the plots that the tide had left "
    "dry. The median clutch in the sheltered plots came to two eggs more than in the open ones, which agrees with the "
    "earlier survey of the same stretch of coast and with the notes kept by the wardens. No plot was visited twice on "
    "the same day, and no bird was handled. The counts were entered on paper and checked by a second observer on the "
    "same evening before they were added to the register that the trust has kept since the reserve was first opened. "
    "Gulls took the eggs from nine of the nests, and a spring tide washed away four more before they had hatched."
)
ROWS = [
    ("Field", "Yield", "Cost"),
    ("North", "61.2", "1,204.50"),
    ("Hill top", "47.3", "11,000.75"),
    ("West", "5", "7"),
]


def body(draw, **options):
    def page(canvas):
        canvas.setFont("Helvetica", 12)
        draw(canvas)

    return text_of(drawn(page, **options)).removeprefix("[p. 1]\n\n")


def span(text, part):
    left = 72 + stringWidth(text[: text.index(part)], "Helvetica", 12)
    return left, left + stringWidth(part, "Helvetica", 12)


def annotation(canvas, kind, left, right, **entries):
    arrays = {name: PDFArray(value) for name, value in {"Rect": [left, 697, right, 711], **entries}.items()}
    canvas._addAnnotation(PDFDictionary({"Type": PDFName("Annot"), "Subtype": PDFName(kind), **arrays}))


def in_a_form(canvas, left, right):
    canvas.beginForm("strike")
    canvas.line(0, 10, (right - left) / 2, 10)
    canvas.endForm()
    canvas.translate(left, 683.5)
    canvas.scale(2, 2)
    canvas.doForm("strike")


STRIKES = {
    "line": lambda c, a, b: c.line(a, 703.5, b, 703.5),
    "bar": lambda c, a, b: c.rect(a, 703, b - a, 0.6, stroke=0, fill=1),
    "double": lambda c, a, b: (c.line(a, 702.5, b, 702.5), c.line(a, 704.5, b, 704.5)),
    "with the space": lambda c, a, b: c.line(a, 704, b + 3.3, 704),
    "one path of several": lambda c, a, b: c.lines([(a, 703.5, b, 703.5), (72, 100, 500, 100)]),
    "in a form": in_a_form,
    "annotation": lambda c, a, b: annotation(c, "StrikeOut", a, b, QuadPoints=[a, 711, b, 711, a, 697, b, 697]),
    "annotation without corners": lambda c, a, b: annotation(c, "StrikeOut", a, b),
    "line annotation": lambda c, a, b: annotation(c, "Line", a, b, L=[a, 703.5, b, 703.5]),
}


@pytest.mark.parametrize("strike", STRIKES)
def test_a_strike_marks_just_the_words_under_it(strike):
    text = body(lambda canvas: (canvas.drawString(72, 700, FEE), STRIKES[strike](canvas, *span(FEE, "40"))))
    assert text.startswith("The fee is ~~40~~ 55 crowns a night.")


@pytest.mark.parametrize("angle", [90, 180, 270])
def test_a_strike_turns_with_its_text(angle):
    def draw(canvas):
        canvas.translate(400, 400)
        canvas.rotate(angle)
        canvas.translate(-100, -700)
        canvas.drawString(72, 700, FEE)
        STRIKES["bar"](canvas, *span(FEE, "40"))

    assert body(draw, pagesize=(800, 800)) == "The fee is ~~40~~ 55 crowns a night."


def test_a_strike_runs_on_over_a_line_end():
    first, second = "The tenant shall keep the quay clean and make a pay-", "ment each month or leave."

    def draw(canvas):
        for y, text, part in ((700, first, "and make a pay-"), (686, second, "ment each month")):
            canvas.drawString(72, y, text)
            left, right = span(text, part)
            canvas.line(left, y + 3.5, right, y + 3.5)

    assert body(draw) == "The tenant shall keep the quay clean ~~and make a payment each month~~ or leave."


@pytest.mark.parametrize(
    "other",
    [
        lambda c, a, b: c.line(a, 698.5, b, 698.5),
        lambda c, a, b: c.line(a, 710, b, 710),
        lambda c, a, b: c.rect(a, 697, b - a, 13, stroke=0, fill=1),
        lambda c, a, b: c.rect(a, 697, b - a, 13),
        lambda c, a, b: c.line(20, 703.5, 580, 703.5),
        lambda c, a, b: [c.line(x, 703.5, x + 14, 703.5) for x in range(20, 580, 14)],
        lambda c, a, b: [c.rect(a, y, b - a, 1, stroke=0, fill=1) for y in range(697, 711)],
    ],
    ids=["underline", "overline", "highlight", "box", "grid line", "grid line in parts", "graded background"],
)
def test_other_lines_strike_nothing(other):
    assert body(lambda canvas: (other(canvas, *span(FEE, "40")), canvas.drawString(72, 700, FEE))) == FEE


@pytest.mark.parametrize("x", [50, 480])
@pytest.mark.parametrize("every", [1, 5])
@pytest.mark.parametrize("order", ["first", "last", "between"])
def test_line_numbers_are_left_out(x, every, order):
    def draw(canvas):
        rows = list(enumerate(textwrap.wrap(PROSE, 65)))
        texts = [(72, 700 - 20 * at, text) for at, text in rows]
        numbers = [(x, 700 - 20 * at, str(at + 1)) for at, _ in rows if (at + 1) % every == 0]
        items = texts + numbers if order == "last" else numbers + texts
        for item in sorted(items, key=lambda item: -item[1]) if order == "between" else items:
            canvas.drawString(*item)

    assert body(draw).split() == PROSE.split()


def test_the_one_line_number_of_a_short_page_is_left_out():
    rows = textwrap.wrap(PROSE, 65)[:6]

    def draw(canvas):
        canvas.drawString(40, 620, "45")
        for at, text in enumerate(rows):
            canvas.drawString(72, 700 - 20 * at, text)

    assert body(draw).split() == " ".join(rows).split()


@pytest.mark.parametrize(
    ("heading", "item", "value"),
    [
        ("", ["Keep the quay clear of nets and of empty crates at all times"], ""),
        ("", ["keep the quay clear of nets and of empty crates at all times;"], ""),
        ("", ["Keep the quay clear of nets and of empty crates at all times", "and sweep it after each landing"], ""),
        ("", ["nets and empty crates that were left on the quay overnight"], "12.50"),
        ("No.", ["nets and empty crates that were left on the quay overnight"], ""),
        ("", ["herring"], ""),
    ],
)
def test_a_numbered_column_stays(heading, item, value):
    def draw(canvas):
        canvas.drawString(50, 716, heading)
        for at in range(6):
            y = 700 - 16 * at * len(item)
            canvas.drawString(50, y, str(at + 1))
            for down, text in enumerate(item):
                canvas.drawString(80, y - 16 * down, text)
            canvas.drawString(480, y, value)

    assert set("123456") <= set(body(draw).replace("|", " ").split())


def table(canvas, dx=0.0, dy=0.0, shows=lambda letter: True, font="Helvetica"):
    """Draw the table, but of its third row only some glyphs, as a printer's strip does."""
    for at, row in enumerate(ROWS):
        for column, cell in enumerate(row):
            x = 72 + 120 * column + dx
            text = canvas.beginText(x, 700 - 16 * at + dy)
            text.setFont(font, 12)
            parts = "".join(letter if at != 2 or shows(letter) else "\0" for letter in cell).split("\0")
            done = 0
            for part in parts:
                text.setTextOrigin(x + stringWidth(cell[:done], font, 12), 700 - 16 * at + dy)
                text.textOut(part)
                done += len(part) + 1
            canvas.drawText(text)


@pytest.mark.parametrize(("dx", "dy"), [(0, 0), (0.3, 0), (-0.5, 0), (0.5, 0.5), (1, -1)])
def test_a_second_pass_is_read_once(dx, dy):
    assert body(lambda canvas: (table(canvas), table(canvas, dx, dy))) == body(table)


@pytest.mark.parametrize("dx", [0.3, 1])
@pytest.mark.parametrize("by", ["line", "word", "letter"])
def test_bold_by_drawing_twice_is_read_once(dx, by):
    sentence = "All 1100 fees will fall."

    def draw(canvas):
        x = 72
        for part in {"line": [sentence], "word": [f"{word} " for word in sentence.split()], "letter": sentence}[by]:
            canvas.drawString(x, 700, part)
            canvas.drawString(x + dx, 700, part)
            x += stringWidth(part, "Helvetica", 12)

    assert body(draw) == sentence


@pytest.mark.parametrize("font", ["Helvetica", "Courier"])
@pytest.mark.parametrize("strips", [("tall", "all"), ("all", "tall"), ("tall", "low"), ("low", "tall")])
def test_a_line_that_two_strips_share_is_read_whole(font, strips):
    shown = {"tall": lambda letter: letter not in ".,", "low": lambda letter: letter in ".,p", "all": lambda _: True}
    text = body(lambda canvas: [table(canvas, shows=shown[strip], font=font) for strip in strips])
    assert text == body(table)
    assert "|Hill top|47.3|11,000.75|" in text


def test_different_texts_on_one_spot_are_both_kept():
    text = body(lambda canvas: (canvas.drawString(72, 700, "Total 1,200"), canvas.drawString(72, 700, "Total 1,450")))
    assert "1,200" in text
    assert "1,450" in text


def test_a_line_that_overflows_into_the_next_column_is_not_shuffled_into_it():
    def draw(canvas):
        canvas.drawString(72, 700, "StandardHead")
        canvas.drawString(72, 686, "Between")
        canvas.drawString(span("StandardHead", "ad")[0] + 4, 700, "Pyramid")

    assert "StandardHead" in body(draw)
    assert "Pyramid" in body(draw)


def test_ligatures_and_doubled_letters_survive_a_second_pass():
    words = "The of\ufb01ce will \ufb01ll 1100 jobs."
    pdfmetrics.registerFont(TTFont("Vera", "Vera.ttf"))

    def draw(canvas):
        canvas.setFont("Vera", 12)
        for dx in (0, 0.4):
            for at in range(8):
                canvas.drawString(72 + dx, 700 - 40 * at, words)

    assert body(draw).split() == ["The", "office", "will", "fill", "1100", "jobs."] * 8


def painted(canvas, kind, left, right, grey, alpha=1):
    canvas.saveState()
    canvas.setFillGray(grey, alpha)
    canvas.setStrokeGray(grey)
    canvas.setStrokeAlpha(alpha)
    if kind == "panel":
        canvas.rect(left - 5, 695, right - left + 10, 18, stroke=0, fill=1)
    else:
        STRIKES[kind](canvas, left, right)
    canvas.restoreState()


@pytest.mark.parametrize("kind", ["line", "bar"])
@pytest.mark.parametrize(
    ("layers", "is_struck"),
    [
        ([("strike", 1)], False),
        ([("strike", 0, 0)], False),
        ([("strike", 0), ("panel", 1)], False),
        ([("panel", 0.8), ("strike", 0.8)], False),
        ([("panel", 0.2), ("strike", 1)], True),
        ([("panel", 1), ("strike", 0)], True),
        ([("strike", 0), ("panel", 0.8, 0.4)], True),
    ],
    ids=["white", "clear", "covered", "as its ground", "white on dark", "on a panel", "highlighted"],
)
def test_only_a_line_that_shows_is_a_strike(kind, layers, is_struck):
    def draw(canvas):
        for layer, *paint in layers:
            painted(canvas, kind if layer == "strike" else layer, *span(FEE, "40"), *paint)
        canvas.drawString(72, 700, FEE)

    assert ("~~40~~" in body(draw)) == is_struck


@pytest.mark.parametrize(
    ("rows", "wanted"),
    [
        (
            [("Port", "", "2023", "", "Share"), ("Ansel", "$", "1,204", "", "12"), ("Skerrow", "$", "(75)", "", "8")],
            "|Port|2023|Share|\n|-|-|-|\n|Ansel|$1,204|12|\n|Skerrow|$(75)|8|",
        ),
        (
            [("Port", "Dues", "Share", ""), ("Ansel", "1,204", "12.5", "%"), ("Skerrow", "75", "8.0", "%")],
            "|Port|Dues|Share|\n|-|-|-|\n|Ansel|1,204|12.5%|\n|Skerrow|75|8.0%|",
        ),
        (
            [("Money", "Sign", "Rate"), ("Dollar", "$", "1.00"), ("Pound", "£", "0.79")],
            "|Money|Sign|Rate|\n|-|-|-|\n|Dollar|$|1.00|\n|Pound|£|0.79|",
        ),
    ],
)
def test_a_column_of_signs_joins_its_figures_unless_it_has_a_name(rows, wanted):
    def draw(canvas):
        for row, cells in enumerate(rows):
            for column, cell in enumerate(cells):
                canvas.drawString(72 + 90 * column, 700 - 20 * row, cell)

    assert body(draw) == wanted
