import random

import pytest
from PIL import Image
from reportlab.lib.utils import ImageReader

from open_deep_research.core.pictures import PICTURE_MARKER
from open_deep_research.documents.pdf import read_pdf
from open_deep_research.research.strategies.check.claims import read_claims
from tests.documents.test_pdf import drawn

SENTENCE = "The keepers measured the tide at the harbour wall twice on every day of that long year."
CAPTION = "Figure 2: Landings by month"


def prose(canvas, top=780, lines=5):
    canvas.setFont("Helvetica", 11)
    for line in range(lines):
        canvas.drawString(72, top - 14 * line, SENTENCE)


def bitmap(canvas, box=(100, 420, 300, 200), seed=0):
    canvas.drawImage(
        ImageReader(Image.frombytes("L", (40, 30 + seed), random.Random(1).randbytes(40 * (30 + seed)))), *box
    )


def columns(canvas):
    for at, height in enumerate((60, 150, 110, 190)):
        canvas.rect(110 + 60 * at, 420, 30, height, stroke=0, fill=1)


def bars_in_one_path(canvas):
    path = canvas.beginPath()
    for at, width in enumerate((60, 250, 110, 190)):
        path.rect(110, 420 + 40 * at, width, 20)
    canvas.drawPath(path, stroke=0, fill=1)


def line_through_data(canvas):
    path = canvas.beginPath()
    path.moveTo(100, 420)
    for at, height in enumerate((60, 150, 110, 190, 20, 80), 1):
        path.lineTo(100 + 50 * at, 420 + height)
    canvas.drawPath(path)


def pie(canvas):
    for start, extent in ((0, 100), (100, 60), (160, 120), (280, 80)):
        canvas.wedge(150, 420, 340, 610, start, extent, fill=1)


def in_a_form(canvas):
    canvas.beginForm("chart")
    columns(canvas)
    canvas.endForm()
    canvas.doForm("chart")


def page_with(draw, below="", above=""):
    def page(canvas):
        prose(canvas)
        canvas.setFont("Helvetica-Bold", 13)
        canvas.drawString(100, 635, above)
        draw(canvas)
        canvas.setFont("Helvetica", 9)
        canvas.drawString(100, 395, below)
        prose(canvas, 300)

    return page


def markers(*pages):
    return [marker[0] for marker in PICTURE_MARKER.finditer(read_pdf(drawn(*pages)).text_content)]


@pytest.mark.parametrize("draw", [bitmap, columns, bars_in_one_path, line_through_data, pie, in_a_form])
def test_a_chart_leaves_a_marker_with_its_caption(draw):
    text = read_pdf(drawn(prose, page_with(draw, CAPTION))).text_content
    assert f"[Picture: {CAPTION}](#page=2)\n\n{CAPTION}" in text
    assert markers(page_with(draw, above="Cod [fresh] by port")) == ["[Picture: Cod (fresh) by port](#page=1)"]
    assert markers(page_with(draw)) == ["[Picture](#page=1)"]


@pytest.mark.parametrize("caption", ["Abbildung 3.1 Anlandungen im Jahr", "Fig. 4. Landings by month"])
def test_a_caption_is_known_by_its_form(caption):
    assert markers(page_with(bitmap, caption)) == [f"[Picture: {caption}](#page=1)"]


def test_a_turned_page_keeps_its_caption():
    def turned(canvas):
        canvas.transform(0, 0.7, -0.7, 0, 590, 100)
        page_with(columns, CAPTION)(canvas)

    assert markers(turned) == [f"[Picture: {CAPTION}](#page=1)"]


def shaded_table(canvas):
    for row in range(8):
        for left, width in ((72, 200), (272, 90), (362, 120)):
            canvas.setFillGray(0.9)
            canvas.rect(left, 600 - 20 * row, width, 20, fill=row % 2)
            canvas.setFillGray(0)
            canvas.drawString(left + 4, 606 - 20 * row, str(row * left))


def cells_split_for_a_currency_sign(canvas):
    for row, split in enumerate((30, 200, 120, 60)):
        canvas.rect(100, 500 + 14 * row, split, 14, stroke=0, fill=1)
        canvas.rect(100 + split, 500 + 14 * row, 240 - split, 14, stroke=0, fill=1)


def panel(canvas):
    canvas.roundRect(66, 500, 460, 110, 8)
    prose(canvas, 590, 6)


@pytest.mark.parametrize(
    "draw",
    [
        shaded_table,
        cells_split_for_a_currency_sign,
        panel,
        lambda canvas: bitmap(canvas, (480, 800, 90, 35)),
        lambda canvas: bitmap(canvas, (0, 0, 595, 842)),
        lambda canvas: canvas.grid(range(72, 500, 60), range(420, 620, 20)),
    ],
    ids=["shading", "split cells", "panel", "logo", "background", "rules"],
)
def test_decoration_leaves_none(draw):
    assert markers(page_with(draw)) == []


def test_a_picture_on_every_page_is_a_logo_but_other_pictures_in_one_place_are_not():
    assert markers(*[page_with(bitmap)] * 3) == []
    assert len(markers(*(page_with(lambda canvas, seed=seed: bitmap(canvas, seed=seed)) for seed in range(3)))) == 3


def test_a_page_that_is_only_a_picture_is_marked_among_typed_ones():
    assert markers(prose, bitmap, prose) == ["[Picture](#page=2)"]


def test_a_marker_is_neither_a_claim_nor_a_reference_to_check():
    text = "[Picture: Landings rose by 40% from 2019 to 2021](#page=1)\n\nCod landings were 300 tonnes in 2021."
    assert [claim.text for claim in read_claims(text).claims] == ["Cod landings were 300 tonnes in 2021."]
