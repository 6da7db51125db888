"""A document's title, author, date, kind and DOI, from the file to the exports."""

import io
from datetime import datetime

import docx
import pytest
from reportlab.pdfgen.canvas import Canvas

from open_deep_research import MarkdownConverter
from open_deep_research.citations.numbering import citation_of
from open_deep_research.core.evidence import Document, Passage, Source
from open_deep_research.core.result import Result
from open_deep_research.exports.files import render
from open_deep_research.runs.folder import RunFolder

PROSE = "On 3 May 1988 the board met the owners of the quay, and they agreed to dredge the whole of the channel."
FORM = [
    (16, "OFFICE OF PORTS AND HARBOURS"),
    (12, "FORM H-7"),
    (9, "SAFETY REPORT UNDER SECTION 4"),
    (9, "For the season ended 30 September 2021"),
    (14, "Skerrow Ferries Ltd"),
]
PAPER = [
    (17, "Tides of the Northern Sound"),
    (11, "Lena Holt*, Per van Ask and Mia J. Oru"),
    (10, "University of Tarn"),
    (12, "Abstract"),
    (9, PROSE),
    (8, "Published 4 March 2019. DOI: 10.1234/tides.2019.7."),
]


def pdf(lines, title="", author=""):
    canvas = Canvas(file := io.BytesIO())
    canvas.setTitle(title)
    canvas.setAuthor(author)
    for at, (size, text) in enumerate(lines):
        canvas.setFont("Helvetica", size)
        canvas.drawString(60, 780 - 45 * at, text)
    canvas.save()
    return file.getvalue()


def read(data, name=""):
    return MarkdownConverter().convert_bytes(data, name=name)


def result_citing(*sources, **fields):
    citations = [citation_of(Passage(source, 0, 5)) for source in sources]
    return Result(status="answered", answer="Yes", citations=citations, **{"explanation": "So [1]."} | fields)


@pytest.mark.parametrize("stated", ["", "0001-22-000014", "OFFICE OF PORTS AND HARBOURS"])
def test_a_form_is_named_by_who_filled_it_in_and_not_by_its_letterhead(stated):
    document = read(pdf(FORM, stated, "Filing Service Online"))
    kind = "Safety report (Form H-7)"
    assert document.title == f"Skerrow Ferries Ltd: {kind}, for the season ended 30 September 2021"
    assert document.details == {"author": "Skerrow Ferries Ltd", "date": "2021-09-30", "kind": kind}


def test_a_paper_gives_its_authors_date_and_doi():
    document = read(pdf(PAPER, author="typist7"))
    assert document.title == "Tides of the Northern Sound"
    assert document.details == {
        "author": "Lena Holt; Per van Ask; Mia J. Oru",
        "date": "2019-03-04",
        "doi": "10.1234/tides.2019.7",
    }


def test_nothing_is_made_up_from_running_text_or_a_typists_name():
    document = read(pdf([(18, "Harbour Notes"), (12, "Basic Mooring Advice"), (9, PROSE)], author="Ann Typist"))
    assert document.title == "Harbour Notes"
    assert document.details == {}


def test_a_page_gives_its_citation_tags():
    tags = {"title": "Neap tides", "author": "Holt, Lena", "date": "2017/1/30", "doi": "doi:10.1234/a(1)b"}
    head = "".join(f'<meta name="citation_{name}" content="{value}">' for name, value in tags.items())
    document = read(f"<html><title>Neap tides | Press</title>{head}<p>{PROSE}".encode())
    assert document.title == "Neap tides"
    assert document.details == {"author": "Holt, Lena", "date": "2017-01-30", "doi": "10.1234/a(1)b"}


@pytest.mark.parametrize(
    ("author", "details"), [("Lena Holt", {"author": "Lena Holt", "date": "2020-02-03"}), ("Microsoft Office User", {})]
)
def test_a_word_file_gives_its_properties_unless_a_program_set_them(author, details):
    word = docx.Document()
    word.core_properties.author, word.core_properties.created = author, datetime(2020, 2, 3)
    word.add_paragraph(PROSE)
    word.save(file := io.BytesIO())
    assert read(file.getvalue()).details == details


def test_markdown_gives_its_front_matter():
    text = f"---\ntitle: Tides\nauthors:\n  - Lena Holt\n  - Per Ask\ndate: 2020-05-01\n---\n\n{PROSE}"
    assert read(text.encode(), "a.md").details == {"author": "Lena Holt; Per Ask", "date": "2020-05-01"}


def test_a_stored_source_keeps_its_card_and_its_file_name_is_in_the_evidence(tmp_path):
    source, folder = Source("file:///srv/secret/scan%2042.pdf", read(pdf(PAPER))), RunFolder(tmp_path / "runs" / "a")
    folder.path.mkdir(parents=True)
    folder.save_source(source)
    stored = folder.load_source(source.id)
    assert stored.document.details == source.document.details
    assert Passage(stored, 0, 5).in_context.startswith("Tides of the Northern Sound (scan 42.pdf)\n")


def test_bibtex_has_author_year_and_doi():
    sources = (Source(f"file:///srv/{at}.pdf", read(pdf(lines))) for at, lines in enumerate([PAPER, FORM]))
    text = render(result_citing(*sources), "bib").decode()
    assert "author = {Lena Holt and Per van Ask and Mia J. Oru}," in text
    assert "year = {2019}," in text
    assert "doi = {10.1234/tides.2019.7}," in text
    assert "author = {{Skerrow Ferries Ltd}}," in text


@pytest.mark.parametrize("format", ["md", "html", "bib", "docx", "pdf"])
def test_exports_name_files_without_their_folders(format):
    urls = [f"file:///srv/secret/{path}" for path in ("deep/tides.txt", "east/notes.txt", "west/notes.txt")]
    result = result_citing(
        *(Source(url, Document(PROSE)) for url in urls),
        explanation=f"See {urls[0]} [1].",
        warnings=["Not searched: /srv/secret/my files/broken.pdf: it is damaged"],
    )
    data = render(result, format)
    text = read(data).text_content if format in ("docx", "pdf") else data.decode()
    assert "secret" not in text
    assert "deep" not in text
    assert "tides.txt" in text
    assert "west/notes.txt" in text
