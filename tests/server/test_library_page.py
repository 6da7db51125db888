"""The library in Chromium: lists, a note's page and the graph."""

# ruff: noqa: F811

from itertools import combinations
from pathlib import Path

import pytest
import requests
from playwright.sync_api import expect

from open_deep_research import Library
from open_deep_research.core.events import SourceStored
from open_deep_research.core.evidence import Document, Source
from open_deep_research.library.claims import summary_for
from open_deep_research.runs.folder import RunFolder
from open_deep_research.runs.log import EventLog
from tests.server.test_page import MARKUP, assert_markup_stayed_text, browser, serving, tab, write_long_run  # noqa: F401
from tests.support.dashboard import dashboard
from tests.support.large_library import fill_library

CLAIM = "The tower is 41 metres tall."


@pytest.fixture(autouse=True)
def keywords_only(monkeypatch):
    monkeypatch.setenv("ODR_EMBEDDING_MODEL", "none")


def press(tab, name):
    tab.get_by_role("button", name=name, exact=True).click()


def test_a_note_is_disputed_corrected_removed_and_restored(tab):
    note = Library().add(CLAIM, kind="finding", confidence="checked")
    with serving(tab) as url:
        tab.goto(f"{url}/#/library")
        tab.get_by_role("link", name=CLAIM).click()
        expect(tab.locator(".note-page .badge")).to_have_text("Checked")
        press(tab, "Dispute")
        tab.get_by_label("What is wrong").fill(MARKUP)
        press(tab, "Mark as disputed")
        expect(tab.locator(".notice")).to_have_text(MARKUP)
        press(tab, "Withdraw the dispute")
        expect(tab.locator(".badge")).to_have_text("Unverified")

        Library().update(note.id, confidence="checked")
        press(tab, "Correct")
        tab.get_by_label("Text").fill(" ")
        press(tab, "Save")
        expect(tab.get_by_role("alert")).to_contain_text("The text is empty")
        tab.get_by_label("Text").fill(f"It is 43 metres. {MARKUP}")
        tab.get_by_label("Topics").fill("Towers, north")
        press(tab, "Save")
        expect(tab.locator("h1")).to_have_text(f"It is 43 metres. {MARKUP}")
        assert_markup_stayed_text(tab)
        now = Library().show(note.id)
        assert (now.title, now.confidence, now.topics) == (now.body, "unverified", ["towers", "north"])

        press(tab, "Remove")
        expect(tab.get_by_text("The note was removed")).to_be_visible()
        assert list(Library().notes()) == []
        press(tab, "Undo")
        expect(tab.locator("h1")).to_contain_text("43 metres")


def test_headlines_links_sources_long_notes_and_damaged_files(tab):
    file = Path("docs/log.md").absolute()
    file.parent.mkdir()
    file.write_text(f"The keeper's log.\n\n{CLAIM}\n\nIt was lit in 1871.")
    library, dashed = Library(), "Ilse Varrick — an engineer — built it."
    quotes = [{"url": file.as_uri(), "title": "Log", "quote": quote} for quote in (CLAIM, "It was lit in 1871.")]
    first = library.add(dashed, kind="finding", sources=quotes)
    setting = "Towers — old; new"
    library.add(
        f"{setting} — It is red — mostly.",
        summary=summary_for(f"{setting} — It is red — mostly.", ["Why?", setting]),
        title=f"{setting} — It is red — mostly.",
    )
    lines = [f"Line {n} of the story." for n in range(400)]
    start = f"# Story\n\nSee [[{Path(first.path).stem}]], [[nowhere]] and `[[code]]`. {MARKUP}"
    library.add("\n\n".join([start, *lines, "| A | B |\n|---|---|\n| 1 | 2 |"]))
    (library.folder / "notes/slip.md").write_text("---\ntitle: [oops\n---\n")
    with serving(tab, docs=[file.parent]) as url:
        tab.goto(f"{url}/#/library")
        expect(tab.locator(".damaged li")).to_contain_text("slip.md: its front matter is not YAML")
        expect(tab.locator(".note")).to_have_count(3)
        assert set(tab.locator(".note h2").all_inner_texts()) == {dashed, "It is red — mostly.", "Story"}
        expect(tab.locator(".note summary")).to_have_text("1 source")
        tab.get_by_role("link", name="Read the whole note").click()
        expect(tab.locator(".prose td")).to_have_text(["1", "2"])
        assert tab.locator(".prose > p").all_inner_texts()[1:] == lines
        expect(tab.locator(".prose .dead-link")).to_have_text("nowhere")
        assert_markup_stayed_text(tab)
        tab.locator(".prose").get_by_role("link", name=dashed).click()
        expect(tab.locator(".quotes blockquote")).to_have_count(2)
        tab.get_by_role("link", name="Log", exact=True).click()
        expect(tab.locator(".original mark")).to_have_text(CLAIM)
        expect(tab.locator(".original")).to_contain_text("The keeper's log.")


def test_a_source_is_the_runs_copy_and_never_a_file_outside_the_docs():
    file, run_id = Path("private.txt").absolute(), write_long_run("output", steps=0)
    file.write_text(f"Private. {CLAIM}")
    folder, stored = RunFolder(Path("output/runs", run_id)), Source(file.as_uri(), Document(f"Stored. {CLAIM}", "Log"))
    folder.save_source(stored)
    EventLog(folder.events).append(SourceStored(source_id=stored.id, url=stored.url, title="Log"))
    sources = [{"url": file.as_uri(), "quote": CLAIM}]
    notes = [Library().add("One", sources=sources, run=run_id), Library().add("Two", sources=sources)]
    with dashboard() as url:
        shown = [requests.get(f"{url}/api/library/notes/{note.id}/sources/1").json() for note in notes]
    assert [(each["origin"], each["before"], each["quote"]) for each in shown] == [
        ("run", "Stored. ", CLAIM),
        ("note", "", CLAIM),
    ]


def test_200_notes_are_paged_and_each_of_90_entities_can_be_read_and_clicked(tab):
    notes = fill_library()
    with serving(tab) as url:
        tab.goto(f"{url}/#/library")
        expect(tab.locator(".topics li")).to_have_count(41)
        seen = []
        for first in (1, 51, 101, 151):
            if seen:
                press(tab, "Next")
            expect(tab.locator(".note-pages span")).to_have_text(f"{first}–{first + 49} of 200")
            seen += tab.locator(".note h2").all_inner_texts()
        assert seen == [note.body for note in reversed(notes)]
        tab.get_by_role("link", name=notes[9].body).click()
        expect(tab.locator("h1")).to_have_text(notes[9].body)
        tab.go_back()
        expect(tab.get_by_role("link", name=notes[9].body)).to_be_in_viewport()

        tab.get_by_label("Graph", exact=True).check()
        expect(tab.locator(".node")).to_have_count(90)
        press(tab, "Fit the whole graph")
        tab.locator(".graph").scroll_into_view_if_needed()
        boxes = tab.locator(".node").evaluate_all("all => all.map(n => [n.ariaLabel, n.getBoundingClientRect()])")
        for (_, a), (_, b) in combinations(boxes, 2):
            assert abs(a["x"] - b["x"]) >= a["width"] or abs(a["y"] - b["y"]) >= a["height"]
        for label, box in boxes:
            tab.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
            assert tab.locator(".relations h2").inner_text() == label

        node = tab.locator(".node").first
        press(tab, "Zoom in")
        before = node.bounding_box()
        assert before["width"] > 1.3 * boxes[0][1]["width"]
        tab.mouse.move(500, 500)
        tab.mouse.down()
        tab.mouse.move(560, 500, steps=3)
        tab.mouse.up()
        assert node.bounding_box()["x"] == pytest.approx(before["x"] + 60, abs=2)
        expect(tab.locator(".relations h2")).to_have_text(boxes[-1][0])

        tab.get_by_label("Search the library").fill("ilse varr")
        expect(tab.locator(".node.found")).to_have_attribute("aria-label", "Ilse Varrick")
        expect(tab.locator(".relations .names a")).to_have_count(4)
        tab.locator(".relations").get_by_role("link", name=notes[0].body).click()
        expect(tab.locator("h1")).to_have_text(notes[0].body)

        tab.goto(f"{url}/#/library?view=graph&topic=parish+3")
        expect(tab.get_by_role("combobox")).to_have_value("parish 3")
        assert tab.locator(".node").count() < 11
        press(tab, "Show all topics")
        expect(tab.locator(".node")).to_have_count(90)
