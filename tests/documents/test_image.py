import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image

from open_deep_research import MarkdownConverter
from open_deep_research.core.errors import DocumentError
from open_deep_research.documents.backends import MediaBackends
from tests.support.media import printed, saved

NOTICE = "The ferry leaves the north pier at 7:45\nand returns to the harbour before dusk."
READ = " ".join(NOTICE.split())
convert = MarkdownConverter().convert_bytes
describe = MarkdownConverter(senses=MediaBackends(ocr=None)).convert_bytes


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("angle", [0, 90, 180, 270, 6])
def test_a_scan_is_read_whichever_way_up(angle):
    scan = printed(NOTICE).rotate(angle, Image.Resampling.BICUBIC, expand=True, fillcolor="white")
    document = convert(saved(scan, "PDF", resolution=200))
    assert document.text_content == f"[p. 1]\n\n{READ}"
    assert "OCR" in document.notes[0]


def test_columns_are_read_in_turn_and_a_table_keeps_its_cells():
    left = "The keeper climbed the stairs at\nsunset and lit the great lamp so\nthat the boats could find their way"
    right = "between the rocks and the sand\nbanks that lie across the mouth\nof the river in every season."
    rows = [("Port", "Boats", "Tons"), ("Leith", "12", "340"), ("Oban", "7", "95"), ("Wick", "31", "808")]
    cells = [(40 + 250 * x, 330 + 40 * y, cell) for y, row in enumerate(rows) for x, cell in enumerate(row)]
    heading = 250, 30, "A short history of the lighthouse"
    page = printed(heading, (40, 120, left), (500, 120, right), *cells, size=(1000, 520))
    page.paste(printed((4, 4, "Library copy"), size=(170, 40)).rotate(90, expand=True), (955, 90))
    text = convert(saved(page)).text_content
    assert text.endswith("\n\nLibrary copy")
    assert " ".join(f"{heading[2]} {left} {right}".split()) in " ".join(text.split())
    assert "|Oban|7|95|" in text.replace(" ", "")


def test_each_page_of_a_tiff_is_marked():
    pages = [printed("First sheet"), printed(), printed("Third sheet")]
    document = convert(saved(pages[0], "TIFF", compression="tiff_lzw", save_all=True, append_images=pages[1:]))
    assert [mark.locator for mark in document.marks] == ["p. 1", "p. 2", "p. 3"]
    assert document.text_content[document.anchors["page=3"] :] == "[p. 3]\n\nThird sheet"
    assert "no text on this page" in document.text_content


@pytest.mark.parametrize(
    "picture",
    [
        printed("Gate 42", mode="RGBA", paper=(0, 0, 0, 0)),
        printed("Gate 42", mode="RGBA", paper=(255, 255, 255, 0), ink="white"),
        Image.fromarray(np.asarray(printed("Gate 42", mode="L")).astype(np.uint16) * 200 + 3000),
        printed((2, 0, "Gate 42"), size=(2500, 30)),
    ],
    ids=["black on clear", "white on clear", "16 bits", "thin strip"],
)
def test_text_is_read_however_the_picture_was_saved(picture):
    assert convert(saved(picture)).text_content.endswith("\n\nGate 42")


def test_a_photograph_gives_its_upright_size_and_exif_and_says_that_it_has_no_text():
    exif = Image.Exif()
    exif.update({ExifTags.Base.Orientation: 6, ExifTags.Base.Make: "Acme", ExifTags.Base.Model: "Z1"})
    exif[ExifTags.IFD.Exif] = {ExifTags.Base.DateTimeOriginal: "2021:03:04 05:06:07"}
    exif[ExifTags.IFD.GPSInfo] = {1: "S", 2: (33.0, 51.0, 36.0), 3: "E", 4: (151.0, 12.0, 0.0)}
    document = convert(saved(Image.new("RGB", (80, 60), "teal"), "JPEG", exif=exif))
    assert document.text_content.splitlines() == [
        "JPEG image, 60 × 80 pixels",
        "- Taken: 2021-03-04 05:06:07",
        "- Camera: Acme Z1",
        "- Latitude, longitude: -33.860000, 151.200000",
    ]
    assert "OCR found no text" in document.notes[0]


@pytest.mark.parametrize("side", [9_200, 100_000])
def test_a_picture_that_would_fill_the_memory_is_refused(side):
    data = saved(Image.new("1", (8, 8)))
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    with pytest.raises(DocumentError, match="more pixels than the limit"):
        convert(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])


@pytest.mark.filterwarnings("ignore::UserWarning:PIL")
@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(["PNG", "JPEG", "GIF", "TIFF", "WEBP", "BMP"]), st.integers(12, 300), st.binary(max_size=8))
def test_a_damaged_picture_gives_its_size_or_one_line(kind, at, junk):
    data = saved(printed((0, 0, "a"), size=(20, 30)), kind)
    try:
        assert " pixels" in describe(data[:at] + junk + data[at + 4 :]).text_content
    except DocumentError as error:
        assert "\n" not in str(error)


def test_without_the_extras_the_remedy_is_named(tmp_path):
    for kind in ("PNG", "PDF"):
        (tmp_path / kind).write_bytes(saved(printed(NOTICE), kind))
    (tmp_path / "WAV").write_bytes(b"RIFF\0\0\0\0WAVE" + bytes(100))
    picture, scan, sound = python(f"""
import sys
sys.modules["rapidocr"] = sys.modules["av"] = None
from open_deep_research import MarkdownConverter
from open_deep_research.core.errors import DocumentError
for name in ("PNG", "PDF", "WAV"):
    try:
        print(MarkdownConverter().convert({str(tmp_path)!r} + "/" + name).notes)
    except DocumentError as error:
        print(error)
""").splitlines()
    assert (".[ocr]" in picture, ".[ocr]" in scan, ".[media]" in sound) == (True, True, True)


def test_text_loads_nothing_for_pictures_or_sound():
    loaded = python("""
import sys
from open_deep_research import MarkdownConverter
MarkdownConverter().convert_bytes(b"<p>Hello")
print(*sys.modules)
""").split()
    assert not {"PIL", "av", "rapidocr", "onnxruntime", "torch", "litellm"} & set(loaded)
