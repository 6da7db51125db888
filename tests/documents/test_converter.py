import io
import random
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from reportlab.pdfgen.canvas import Canvas

from open_deep_research import MarkdownConverter
from open_deep_research.core.errors import DocumentError
from open_deep_research.documents import formats

convert_bytes = MarkdownConverter().convert_bytes


def pdf(text):
    canvas = Canvas(io.BytesIO())
    canvas.drawString(72, 720, text)
    return canvas.getpdfdata()


def zipped(member):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr(member, "text")
    return buffer.getvalue()


@pytest.mark.parametrize("content_type", ["", "text/html", "application/octet-stream"])
def test_a_pdf_is_a_pdf_whatever_it_is_called(content_type):
    assert "Tide tables" in convert_bytes(pdf("Tide tables"), name="a.html", content_type=content_type).text_content


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("opening", ["<!DOCTYPE html>", "\n<!-- x -->\n<HTML>", '<?xml version="1.0"?><html>', ""])
def test_a_page_is_a_page_whatever_it_is_called(opening, codec):
    data = f"{opening}<h1>Café login</h1>".encode(codec)
    assert convert_bytes(data, name="a.pdf", content_type="application/pdf").text_content == "# Café login"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("README.md", '<p align="center">Logo</p>\n\n* a_b\n'),
        ("", "<div>Logo</div>\n\n# Title\n"),
        ("app.py", 'def page():\n\treturn "<html><p>x</p></html>"\n'),
        ("a.html", '{"body": "<p>x</p>", "zip": "00501", "n": 1.10}'),
        ("a.xml", '<?xml version="1.0"?>\n<table><row id="1"/></table>'),
        ("a.log", "\x1b[31mERROR\x1b[0m   disk full\n"),
        ("a.txt", "A PDF begins with %PDF-1.7 and more.\n"),
        ("a.txt", "ID3 tags name a song.\n"),
        ("a.pdb", "ATOM      1  N   MET A   1      38.428  13.104\n"),
    ],
)
def test_text_passes_through(name, text):
    assert convert_bytes(text.encode(), name=name).text_content == text


def test_only_prose_has_a_title():
    assert convert_bytes(b"# Tides\n\ntext", name="a.md").title == "Tides"
    assert convert_bytes(b"---\ntitle: 'Tides'\n---\ntext", name="a.md").title == "Tides"
    assert convert_bytes(b"# Copyright\nx = 1", name="a.py").title == ""


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b" \r\n\t", "empty"),
        (random.Random(0).randbytes(500), "unknown format"),
        (b"\0" * 500, "unknown format"),
        (zipped("word/document.xml"), "XML is damaged"),
        (b"7z\xbc\xaf\x27\x1c\0\4\0\0\0", "7z"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0", "damaged"),
        (b"<html><body></body></html>", "no text"),
        (b'<html><div id="root"></div><script src="app.js"></script>', "script"),
        (b"<html><noscript>You need to enable JavaScript to run this app.</noscript><script>x</script>", "script"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_the_file_and_the_cause(data, cause):
    with pytest.raises(DocumentError, match=f"^Cannot read a.txt: .*{cause}"):
        convert_bytes(data, name="a.txt")


def test_paths(tmp_path):
    (tmp_path / "a").write_text("eleven long")
    assert MarkdownConverter().convert(str(tmp_path / "a")).text_content == "eleven long"
    for path, cause in [(tmp_path / "a", "too large"), (tmp_path / "b", "No such file"), (tmp_path, "folder")]:
        with pytest.raises(DocumentError, match=cause):
            MarkdownConverter(max_bytes=10).convert(path)


def test_a_container_reads_its_members_down_to_a_limit(monkeypatch):
    box = formats.Format("a box", lambda file: file.data[:4] == b"BOX:", lambda file: file.read_inner(file.data[4:]))
    monkeypatch.setattr(formats, "FORMATS", (box, *formats.FORMATS))
    assert convert_bytes(b"BOX:BOX:<h1>In</h1>").text_content == "# In"
    with pytest.raises(DocumentError, match="more than 4 containers"):
        convert_bytes(b"BOX:" * 5 + b"text")


def test_a_parser_exception_becomes_one_line(monkeypatch):
    def read(payload):
        raise KeyError("part")

    monkeypatch.setattr(formats, "FORMATS", (formats.Format("a box", lambda _: True, read),))
    with pytest.raises(DocumentError, match=r"damaged \(KeyError"):
        convert_bytes(b"x")


def test_any_bytes_give_text_or_one_error():
    rng = random.Random(2)
    seeds = [pdf("x"), zipped("a"), b"<html><table><tr><td rowspan=2>a<td>b</table>", "é東".encode("utf-16"), b""]
    for _ in range(300):
        data = bytearray(rng.choice(seeds))
        for _ in range(rng.randrange(5)):
            start = rng.randrange(len(data) + 1)
            data[start : start + rng.randrange(20)] = rng.randbytes(rng.randrange(20))
        try:
            assert convert_bytes(bytes(data)).text_content.strip().encode()
        except DocumentError as error:
            assert len(str(error).splitlines()) == 1


def test_reading_a_page_imports_nothing_heavy():
    code = (
        "import sys; from open_deep_research import MarkdownConverter as M; M().convert_bytes(b'<p>x');"
        "print(*{'pydantic', 'bs4', 'pypdfium2', 'openpyxl'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=Path(__file__).parents[2]).strip() == b""
