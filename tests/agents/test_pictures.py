"""From what a view shows to what the vision model sees."""

import io
import re

import docx
import numpy as np
import pytest
from reportlab.lib.utils import ImageReader

import open_deep_research as odr
from open_deep_research.agents.context import Context
from open_deep_research.agents.visualizer import VisualQATool
from open_deep_research.browser.opener import Opener
from open_deep_research.browser.searcher import Searcher
from open_deep_research.browser.views import Views
from open_deep_research.browser.work_folder import WorkFolder
from open_deep_research.citations.numbering import citation_of
from open_deep_research.core.errors import FetchError
from open_deep_research.core.evidence import Source
from open_deep_research.core.settings import Settings
from open_deep_research.documents.outline import Outline
from open_deep_research.documents.pdf import read_pdf
from open_deep_research.models.registry import ModelRegistry
from open_deep_research.retrieval.passages import cut
from open_deep_research.runs.evidence import Evidence
from open_deep_research.runs.folder import RunFolder
from open_deep_research.runs.span import Span
from open_deep_research.search.collection import Collection
from tests.agents.test_visualizer import BLUE, GREEN, RED, sent
from tests.documents.test_formats import SLIDES
from tests.documents.test_pdf import drawn
from tests.documents.test_pdf_figures import bitmap, page_with, prose
from tests.support.files import part, relations, zipped
from tests.support.media import saved
from tests.support.model_server import call
from tests.support.scenes import script_calls
from tests.support.site import Response

FILLER = "".join(f"<p>Paragraph {n} is about the weather, the ferries and nothing else at all.</p>" for n in range(200))


def report(picture):
    chart = page_with(
        lambda canvas: canvas.drawImage(ImageReader(picture), 100, 410, 400, 210), "Figure 1: Cod landings"
    )
    return drawn(prose, chart)


def colour_seen(server):
    picture = sent(server)
    return ("red", "green", "blue")[np.argmax(picture.getpixel((picture.width // 2, picture.height * 2 // 5)))]


@pytest.fixture
def docs(tmp_path):
    (tmp_path / "docs").mkdir()
    (tmp_path / "work").mkdir()
    return tmp_path / "docs"


@pytest.fixture
def context(server, docs):
    server.script(other="A plain square.")
    settings, work = Settings(**server.settings(), docs=[docs]), docs.with_name("work")
    opener = Opener(settings, WorkFolder(work))
    return Context(settings, Span(), ModelRegistry(settings), opener, Searcher(opener), work, "2025-01-01")


def test_a_chart_found_by_search_is_reached_by_its_link_its_label_or_its_files_name(context, server, docs):
    (docs / "fish report.pdf").write_bytes(report(GREEN))
    view = context.browser(5000).search("cod landings")
    marker = "[Picture: Figure 1: Cod landings](#page=2)"
    assert marker in view
    label = re.search(r'give visualizer .* "(\w+)"', view)[1]
    for reference in ("#page=2", marker, label, f"[@{label}]", "fish report.pdf#page=2"):
        [answer] = context.evidence.cited_in(VisualQATool(context=context)(reference))
        assert (colour_seen(server), answer.source.url) == ("green", (docs / "fish report.pdf").as_uri() + "#page=2")


def test_a_link_that_two_documents_have_is_not_guessed(context, server, docs):
    (docs / "a.pdf").write_bytes(report(GREEN))
    (docs / "b.pdf").write_bytes(report(BLUE))
    for name in "ab":
        context.browser(5000).visit_page((docs / f"{name}.pdf").as_uri())
    with pytest.raises(FetchError, match=r"a\.pdf#page=2> <.*b\.pdf#page=2"):
        VisualQATool(context=context)("#page=2")
    assert not server.prompts


def word_file(path):
    document = docx.Document()
    for picture, width in ((RED, 100_000), (GREEN, 2_000_000), (BLUE, 2_000_000)):
        document.add_paragraph("Cod landings.")
        document.add_picture(io.BytesIO(saved(picture)), width)
    document.save(path)


def slides_file(path):
    picture = '<p:pic><p:blipFill><a:blip r:embed="image{}"/></p:blipFill></p:pic>'
    tree = f"<p:cSld><p:spTree>{picture.format(1)}{picture.format(2)}</p:spTree></p:cSld>"
    parts = {
        "ppt/b.xml": part("p:sld", tree),
        "ppt/_rels/b.xml.rels": relations(image1="media/image1.png", image2="media/image2.png"),
        "ppt/media/image1.png": saved(GREEN),
        "ppt/media/image2.png": saved(BLUE),
    }
    path.write_bytes(zipped(SLIDES | parts))


@pytest.mark.parametrize(("name", "write"), [("a.docx", word_file), ("a.pptx", slides_file)])
def test_each_picture_of_an_office_file_can_be_seen(context, server, docs, name, write):
    write(docs / name)
    links = re.findall(r"\]\((#picture=\w+)\)", context.browser(5000).visit_page((docs / name).as_uri()))
    assert len(links) == 2
    for reference, colour in ((links[0], "green"), (name + links[1], "blue")):
        VisualQATool(context=context)(reference)
        assert colour_seen(server) == colour


def test_reading_for_a_goal_keeps_links_and_images_and_they_can_be_followed(server, site, tmp_path):
    server.script(other="A plain square.")
    settings = Settings(**server.settings())
    opener = Opener(settings, WorkFolder(tmp_path))
    context = Context(settings, Span(), ModelRegistry(settings), opener, Searcher(opener), tmp_path, "2025-01-01")
    wanted = '<p>Cod landings rose, as <a href="data.html">the data</a> show. <img src="img/cod.png" alt="Cod"></p>'
    site.add("/fish/index.html", f"<html><body><main>{FILLER}{wanted}{FILLER}</main></body></html>")
    site.add("/fish/img/cod.png", Response(saved(BLUE), content_type="image/png"))
    view = context.browser(5000).visit_page(site.url + "/fish/index.html", "cod landings")
    assert "Only the best passages" in view
    assert "[the data](./data.html)" in view
    assert "![Cod](./img/cod.png)" in view
    [label] = [passage.label for passage in context.evidence.shown if "![Cod]" in passage.text]
    for reference in ("./img/cod.png", "/fish/img/cod.png", "cod.png", label):
        VisualQATool(context=context)(reference)
        assert colour_seen(server) == "blue"


def test_a_documents_image_link_opens_within_the_collection_and_not_beyond(context, server, docs):
    (docs / "chart.png").write_bytes(saved(GREEN))
    (docs.parent / "private.png").write_bytes(saved(RED))
    (docs / "notes.md").write_text("Cod landings.\n\n![Cod](chart.png)\n\n![Other](../private.png)")
    context.browser(5000).visit_page((docs / "notes.md").as_uri())
    with pytest.raises(FetchError, match="outside the work folder"):
        VisualQATool(context=context)("../private.png")
    assert not server.prompts
    VisualQATool(context=context)("chart.png")
    assert colour_seen(server) == "green"


def partly_scanned(ocr=lambda picture: "Puffins nest here."):
    return read_pdf(drawn(prose, bitmap, prose), ocr)


def notes_by_page(source):
    return {passage.locator: citation_of(passage).notes for passage in cut(source)}


def test_a_note_on_a_page_goes_only_on_that_page_however_the_source_was_stored(docs, tmp_path):
    class Converter:
        def convert(self, path):
            return partly_scanned()

    (docs / "a.pdf").write_bytes(b"%PDF-")
    source = Collection(docs, converter=Converter()).open((docs / "a.pdf").as_uri())
    (tmp_path / "run" / "sources").mkdir(parents=True)
    folder = RunFolder(tmp_path / "run")
    folder.save_source(source)
    note = "Page 2 is read by OCR, which can mistake characters."
    assert notes_by_page(folder.load_source(source.id)) == {"p. 1": [], "p. 2": [note], "p. 3": []}
    views = Views(Evidence(), Span())
    for render in (views.page, views.excerpts):
        assert [note in render([passage]) for passage in cut(source)] == [False, True, False]
    archive = Outline()
    archive.add_member("a.pdf", partly_scanned())
    noted = [page for page, notes in notes_by_page(Source("a.zip", archive.document())).items() if notes]
    assert noted == ["a.pdf, p. 2"]


def test_a_reader_is_told_of_unread_pages_anywhere_but_a_citation_is_not():
    source = Source("a.pdf", partly_scanned(None))
    assert "Page 2 is scanned" in Views(Evidence(), Span()).excerpts(cut(source)[:1])
    assert notes_by_page(source)["p. 1"] == []


def test_a_run_goes_from_a_marker_to_a_cited_answer_and_replays_without_the_file(server, docs):
    (docs / "fish.pdf").write_bytes(report(GREEN))
    script_calls(server)
    server.script(
        researcher=[
            call("visit_page", url=(docs / "fish.pdf").as_uri()),
            lambda prompt: call("visualizer", image_path=prompt.label("Picture: Figure 1")),
            lambda prompt: call("final_answer", answer=f"Green {prompt.label('green field')}."),
        ],
        other="A green field.",
        writer=lambda prompt: f"{prompt.label('green field')}\nFINAL ANSWER: green",
    )
    result = odr.ask("Which colour is the chart?", docs=[docs], vision_model="openai/eyes", **server.settings())
    assert [(each.quote, each.locator) for each in result.citations] == [("A green field.", "p. 2")]
    (docs / "fish.pdf").unlink()
    assert odr.replay(result.run_id).citations == result.citations
