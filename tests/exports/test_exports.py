import base64
import io
import json
import random
import re
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import unquote

import docx
import pypdfium2
import pytest
from bs4 import BeautifulSoup
from markdown_it import MarkdownIt
from PIL import Image

from open_deep_research import Citation, MarkdownConverter, Result, SetupError, export
from open_deep_research.core.result import Figure, Report
from open_deep_research.exports.files import FORMATS, check_target, render
from open_deep_research.exports.html import body_html
from open_deep_research.exports.markdown import as_markdown, plain

READABLE = ["md", "html", "pdf", "docx"]
VIEWER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
VIEWER.validateLink = lambda url: True
HOSTILE = (
    '<script>alert(1)</script> <img src=x onerror="y"> [click](javascript:alert(1)) ![p](http://t.example/p.png) '
    "\\input{secret} } \x00\x0b\x1b \ud800 &#12; <font size=99>"
)
PIECES = [
    *"\\`*_[]()<>!#|~&:-+=.1 \n\t",
    "**",
    "```",
    "\n\n",
    "    ",
    "word",
    "東京",
    "<b>",
    "&amp;",
    "[1]",
    "1. ",
    "> ",
]
PIECES += ["- ", "[⚠ uncited]", "<br>", "](javascript:x)", "](http://a.example/)", "![", "\n|a|b|\n|-|-|\n", "<a@b.c>"]
BODY = """The ferry takes **40 minutes** [1][2]. It never sinks. [⚠ disputed: one sank in 1912] See `x[1]`.

## Fares

| Ticket | Price |
|---|--:|
| Adult | 12.50 [3] |
| Child | 6.25 [⚠ uncited] |

![Passengers by year](chart.png)

3. Book early
   - online

> Mind the gap.

```python
fare = fares[2]
```
"""


def citation(url="https://ferry.example/times", title="Timetable", locator="", **more):
    fields = {"quote": "It takes **forty** [minutes](https://x.example).", "retrieved_at": "2026-03-01T10:00:00Z"}
    return Citation(url=url, title=title, locator=locator, source_id="s", start=0, end=1, **fields | more)


def png():
    Image.new("RGB", (300, 200), "teal").save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def report(body=BODY, title="The island ferry", language="", **more):
    citations = [
        citation(locator="page 2"),
        citation(locator="page 7"),
        citation("https://old.example/fares", "Old fares", archived_at="2019-05-04T00:00:00Z"),
    ]
    figures = [Figure(name="chart.png", png=base64.b64encode(png()).decode())]
    parts = Report(title=title, body=body, figures=figures, audit="Of 4 claims, 2 are supported.", language=language)
    return Result(status="answered", report=parts, **{"citations": citations} | more)


def read_back(result, format):
    text = MarkdownConverter().convert(export(result, f"out.{format}"), whole_page=True).text_content
    return " ".join(text.replace("\\", "").split())


def soup(html):
    return BeautifulSoup(html, "html.parser")


def assert_inert(page):
    allowed = "p h1 h2 h3 h4 h5 h6 a em strong s code pre br hr ul ol li blockquote table thead tbody tr th td"
    assert {tag.name for tag in page.find_all()} <= {*allowed.split(), "div", "mark", "button"}
    assert all(link["href"].startswith(("http://", "https://")) for link in page.select("a"))


def pdf_pages(result):
    with pypdfium2.PdfDocument(render(result, "pdf")) as pdf:
        texts = [page.get_textpage() for page in pdf]
        boxes = [text.get_rect(index) for text in texts for index in range(text.count_rects())]
        assert all(left > 55 and right < 540 and bottom > 20 for left, bottom, right, _ in boxes)
        return [text.get_text_bounded() for text in texts]


@pytest.mark.parametrize("format", READABLE)
def test_every_part_of_a_report_reaches_the_reader(format):
    text = read_back(report(warnings=["A researcher failed."]), format)
    parts = ["The island ferry", "A researcher failed.", "40 minutes", "[⚠ disputed: one sank in 1912]", "x[1]"]
    parts += ["12.50", "[⚠ uncited]", "Passengers by year", "Book early", "Mind the gap.", "fare = fares[2]"]
    parts += ["ferry.example/times", "accessed 2026-03-01", "page 7", "archived 2019-05-04", "2 are supported"]
    assert [part for part in parts if part not in text] == []


@pytest.mark.parametrize("format", READABLE)
def test_a_short_answer_is_literal_and_explained(format):
    result = Result(status="answered", question="Which?", answer="2*3*4", explanation="So [1].", citations=[citation()])
    text = read_back(result, format)
    assert all(part in text for part in ("Which?", "2*3*4", "So", "Timetable"))


@pytest.mark.parametrize("format", READABLE)
def test_a_failed_run_says_so(format):
    text = read_back(Result(status="failed", error="The model is down"), format)
    assert "No answer was found." in text
    assert "The model is down" in text


def test_citations_of_one_source_share_an_entry():
    assert (
        "[1][2] **Timetable**. <https://ferry.example/times> (accessed 2026-03-01)  \n[1] page 2 · [2] page 7\n"
    ) in as_markdown(report())


def test_markers_are_only_those_that_resolve_and_are_not_code():
    page = soup(body_html(report(BODY + "\nWow![2] Not [4], [0] or \\[1\\]. [3](2020)\n\n[1]: https://evil.example")))
    assert [marker["data-citation"] for marker in page.select(".cite")] == ["1", "2", "3", "2", "3", "1"]
    assert not page.select("a, [style], style, script, h1")
    assert base64.b64decode(page.img["src"].removeprefix("data:image/png;base64,")) == png()


def test_a_marker_in_html_carries_its_quote_and_leads_to_its_source():
    page = soup(render(report(), "html"))
    assert page.select_one(".cite + .card .quote").text == "It takes forty minutes."
    assert all(page.select_one(marker["href"]) for marker in page.select(".cite"))
    assert [mark.text for mark in page.select("mark")] == ["[⚠ disputed: one sank in 1912]", "[⚠ uncited]"]


@pytest.mark.parametrize("row", ["| 1 | 2 | 3 [⚠ uncited] |", "1 | 2 | [⚠ uncited]", "| 1 | 2 [⚠ disputed: a | b] |"])
def test_a_mark_survives_in_a_row_with_too_many_cells(row):
    assert soup(body_html(report(f"| a | b |\n|-|-|\n{row}"))).select("td mark")


def test_bold_and_marks_work_without_spaces_around_them():
    result = report("**结论：**很快。[⚠ uncited]但是 **a [1].**")
    assert soup(body_html(result)).strong.text == "结论："
    bold = [tag.text for tag in soup(VIEWER.render(as_markdown(result))).select("strong")]
    assert bold[:3] == ["结论", "[⚠ uncited]", "a [1]."]


def test_hostile_text_stays_text_in_every_format():
    source = citation("javascript:alert(1)//}\\x", HOSTILE, HOSTILE, quote=HOSTILE, retrieved_at=HOSTILE)
    result = report(f"{HOSTILE} [1]", HOSTILE, HOSTILE, citations=[source], warnings=[HOSTILE])
    assert_inert(soup(VIEWER.render(as_markdown(result))))
    assert_inert(soup(body_html(result)))
    page = soup(render(result, "html"))
    assert not page.select("script, img, font, [onerror]")
    assert {link["href"] for link in page.select("a")} == {"#source-1", "http://t.example/p.png"}
    for format in ("pdf", "docx"):
        assert "alert(1)" in read_back(result, format)
    assert b"(javascript:" not in b"".join(re.findall(rb"/URI \(.*", render(result, "pdf")))
    assert b"javascript" not in zipfile.ZipFile("out.docx").read("word/_rels/document.xml.rels")
    bibtex = render(result, "bib").decode()
    assert {name for name in re.findall(r"\\([a-z]+)", bibtex) if not name.startswith("text")} == set()
    assert all(line.count("{") == line.count("}") for line in bibtex.splitlines()[2:-1])
    assert json.loads(render(result, "json"))["warnings"] == [HOSTILE]


def test_plain_text_reads_back_unchanged():
    chance = random.Random(1)
    for _ in range(500):
        text = "".join(chance.choices(PIECES, k=chance.randint(1, 8)))
        if words := " ".join(text.split()):
            for frame, tag in (("{}", "p"), ("# {}", "h1"), ("| {} |\n|-|", "th")):
                found = soup(VIEWER.render(frame.format(plain(text)))).find(tag)
                assert (found.text, found.find()) == (words, None), text
    assert plain("snake_case costs $5 (p < 0.05), 3.11") == "snake_case costs $5 (p < 0.05), 3.11"


def test_any_body_is_inert_and_can_be_written():
    chance = random.Random(2)
    bodies = ["".join(chance.choices(PIECES, k=chance.randint(1, 25))) for _ in range(200)]
    for body in bodies:
        assert_inert(soup(VIEWER.render(as_markdown(report(body)))))
        assert_inert(soup(body_html(report(body))))
    extremes = ["*" * 3000 + "deep" + "*" * 3000, "> - " * 30 + "x", "#\n\n-\n\n###### x\n\n| |\n|-|"]
    for format in ("pdf", "docx"):
        assert "2 are supported" in read_back(report("\n\n".join(extremes + bodies[:50]) + "\n```"), format)


def test_word_has_real_structure():
    word = docx.Document(export(report(), "out.docx"))
    assert [p.text for p in word.paragraphs if p.style.name == "Heading 1"] == ["Fares", "Sources", "Audit"]
    assert [cell.text for cell in word.tables[0].rows[1].cells] == ["Adult", "12.50 [3]"]
    assert len(word.inline_shapes) == 1
    find = word.element.xpath
    assert set(find("//w:hyperlink/@w:anchor")) == set(find("//w:bookmarkStart/@w:name")) != set()
    assert len(find("//w:numPr")) == len(find("//w:rStyle[@w:val='AuditMark']")) == 2


@pytest.mark.parametrize(
    "sentence",
    ["这个版本更快，启动也快。", "東京の𠮷野家は「速い」です。", "새 버전은 더 빠릅니다. ", "Ελλάδα, Россия. "],
)
def test_pdf_wraps_other_scripts_and_loses_nothing(sentence):
    (page,) = pdf_pages(report(sentence * 40))
    assert "".join(page.split()).count("".join(sentence.split())) == 40
    assert not re.search(r"^[，。」]|「\s*$", page, re.MULTILINE)


def test_pdf_embeds_its_fonts_and_draws_each_language_s_own_forms():
    def ink(language):
        with pypdfium2.PdfDocument(data := render(report("直骨", language=language), "pdf")) as pdf:
            assert data.count(b"/BaseFont") == data.count(b"/FontFile2")
            return pdf[0].render(scale=2).to_pil().tobytes()

    assert ink("Chinese") == ink("zh") != ink("Japanese")


def test_pdf_names_the_characters_that_it_cannot_draw():
    (page,) = pdf_pages(report("A crab: 🦀"))
    assert "A crab: <U+1F980>" in page
    assert "lack 1 character" in page


def test_pdf_keeps_oversized_things_on_its_pages():
    wide = "|" + "|".join(f"Column{n}" for n in range(30)) + "|\n" + "|-" * 30 + "|\n|" + "1,234,567|" * 30
    tall = "| a | b |\n|-|-|\n| x | " + "cell " * 4000 + "|"
    text = "".join(pdf_pages(report("\n\n".join([wide, tall, "Z" * 900, "```\n" + "code\n" * 200 + "```"]))))
    assert all(re.search(rf"Column{n}\b", text) for n in range(30))
    assert (text.count("cell"), text.count("Z"), text.count("code")) == (4000, 900, 200)


def test_pdfs_made_at_once_keep_their_own_characters():
    words = ["東京", "北海", "서울", "大阪"]
    with ThreadPoolExecutor(4) as pool:
        files = list(pool.map(lambda word: render(report(word), "pdf"), words))
    for word, data in zip(words, files, strict=True):
        with pypdfium2.PdfDocument(data) as pdf:
            assert word in pdf[0].get_textpage().get_text_bounded()


def test_bibtex_has_an_entry_for_each_source():
    text = render(report(), "bib").decode()
    assert len(set(re.findall(r"@misc\{([a-z0-9-]+),", text))) == 2
    assert "url = {https://ferry.example/times},\n  urldate = {2026-03-01}" in text
    assert "Archived 2019-05-04" in text


def test_json_is_the_whole_result():
    assert Result.model_validate_json(render(report(), "json")) == report()


def test_markdown_puts_figures_beside_it_whatever_their_names(tmp_path):
    result = report("![Chart](../up.png) ![Lost](gone.png) ![Torn](torn.png)")
    result.report.figures[0].name = "../up.png"
    result.report.figures.append(Figure(name="torn.png", png="AAAA"))
    page = soup(VIEWER.render(export(result, tmp_path / "my report.MD").read_text(encoding="utf-8")))
    (picture,) = page.select("img")
    assert (tmp_path / unquote(picture["src"])).read_bytes() == png()
    assert len(list(tmp_path.iterdir())) == 2
    assert page.text.count("picture not shown") == 2


@pytest.mark.parametrize(("name", "cause"), [("a.txt", ".docx"), ("no/a.md", "no folder"), ("d.md", "is a folder")])
def test_a_bad_target_is_refused(tmp_path, name, cause):
    (tmp_path / "d.md").mkdir()
    with pytest.raises(SetupError, match=cause):
        check_target(tmp_path / name)
    for format in FORMATS:
        check_target(tmp_path / f"fine.{format}")
    assert [path.name for path in tmp_path.iterdir()] == ["d.md"]


def test_a_full_disk_leaves_the_old_file(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    (target := tmp_path / "a.md").write_text("old")
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(SetupError, match="No space left"):
        export(report(), target)
    assert [(path, path.read_text()) for path in tmp_path.iterdir()] == [(target, "old")]


def test_importing_loads_no_heavy_library():
    code = "import sys, open_deep_research.exports.files; print({'reportlab', 'docx', 'PIL'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
