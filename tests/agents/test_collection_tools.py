"""An agent lists, opens and chooses among the user's documents."""

import json

import pytest
from reportlab.pdfgen.canvas import Canvas

import open_deep_research as odr
from open_deep_research.cli.main import main
from tests.support.model_server import call
from tests.support.scenes import page, script_calls, script_code


@pytest.fixture
def docs(tmp_path):
    """Three years of minutes under one letterhead, in files whose names say nothing."""
    for number, year in enumerate((2019, 2020, 2021), 1):
        (folder := tmp_path / "docs" / ("old" if year < 2021 else "new")).mkdir(parents=True, exist_ok=True)
        canvas = Canvas(str(folder / f"scan {number}.pdf"))
        canvas.setFontSize(20)
        canvas.drawString(60, 780, "Harbour Board")
        canvas.setFontSize(10)
        canvas.drawString(60, 740, f"4 May {year}")
        for sheet in range(2, 6):
            canvas.showPage()
            canvas.drawString(60, 780, f"Dredging of berth {sheet} cost {number}{sheet}00 crowns.")
            for line in range(20):
                canvas.drawString(
                    60, 740 - 14 * line, f"Members then spoke of item {sheet}{line} at some length again."
                )
        canvas.save()
    return tmp_path / "docs"


def shown(server, docs, *calls, **settings):
    script_calls(server, *calls)
    result = odr.ask("Look.", **server.settings(docs=docs, rerank=False, **settings))
    assert odr.replay(result.run_id).answer == result.answer
    return [prompt.last for prompt in server.seen_by("researcher")[1 : len(calls) + 1]]


def test_the_list_tells_apart_documents_that_share_a_heading(server, docs):
    whole, narrowed = shown(server, docs, call("list_documents"), call("list_documents", words="2020"))
    assert "old/scan 1.pdf | Harbour Board: 2019-05-04 | 5 pages" in whole
    assert "scan 2.pdf" in narrowed
    assert "scan 1.pdf" not in narrowed


def test_a_list_of_thousands_is_cut_and_can_be_narrowed(server, tmp_path):
    records = (json.dumps({"id": f"d{n}", "title": f"Note {n}", "text": "Tides."}) for n in range(3000))
    (corpus := tmp_path / "corpus.jsonl").write_text("\n".join(records))
    whole, narrowed = shown(server, corpus, call("list_documents"), call("list_documents", words="note 2999"))
    assert "3,000 documents" in whole
    assert len(whole) < 6000
    assert "<data>\nd2999 | Note 2999" in narrowed


@pytest.mark.parametrize("name", ["scan 2.pdf", "old/Scan%202.pdf", "board 2020"])
def test_a_document_opens_by_name_at_a_page_whatever_was_open(server, site, docs, name):
    browser = odr.SimpleTextBrowser(docs=docs, web=True, rerank=False, allow_host=["127.0.0.1"])
    browser.visit_page(site.add("/a", page("Some other page.")))
    view = browser.visit_page(f"{name}#page=4", goal="berth 2")
    assert "berth 4 cost 2400" in view
    assert "berth 2 cost" not in view


def test_a_wrong_name_or_page_says_what_there_is(docs):
    browser = odr.SimpleTextBrowser(docs=docs, rerank=False)
    assert "The nearest: old/scan 2.pdf" in browser.visit_page("scan-2.pdf")
    assert "2 documents match" in browser.visit_page("old")
    assert "the last is 5" in browser.visit_page("scan 2#page=9")


def test_each_query_is_limited_to_its_own_documents(server, docs):
    [found] = shown(server, docs, call("web_search", query='berth 3 cost doc:"scan 1"\nberth 3 cost doc:new\nx doc:no'))
    assert "(p. 3) Dredging" in found
    assert "1300 crowns" in found
    assert "3300 crowns" in found
    assert "2300 crowns" not in found
    assert "No document is named 'no'" in found


def test_a_denied_document_is_neither_listed_nor_opened(server, docs):
    calls = call("list_documents"), call("visit_page", url="scan 3.pdf")
    listed, opened = shown(server, docs, *calls, deny=[(docs / "new").as_uri()])
    assert "scan 3" not in listed
    assert "No document is named" in opened


def test_the_manager_lists_and_reads_by_name(server, docs):
    script_code(server, "print(list_documents('2021'), '3500 crowns' in read_source('scan 3.pdf'))")
    odr.ask("Look.", **server.settings(docs=docs, rerank=False))
    assert "new/scan 3.pdf" in server.seen_by("manager")[1].last
    assert "True" in server.seen_by("manager")[1].last


def test_a_guided_model_lists_and_opens(server, docs):
    steps = [{"list_documents": "2021"}, {"visit_page": "scan 3.pdf#page=5"}, {"final_answer": "3500"}]
    done = json.dumps({"next": steps[-1]})
    server.script(researcher=[json.dumps({"facts": [], "next": step}) for step in steps], manager=done, writer=done)
    odr.ask("What did dredging cost?", **server.settings(docs=docs, rerank=False, guided="on"))
    _, listed, opened = (prompt.last for prompt in server.seen_by("researcher"))
    assert "new/scan 3.pdf" in listed
    assert "Harbour Board: 2021-05-04 (scan 3.pdf)" in opened
    assert "3500 crowns" in opened


def test_a_run_without_documents_is_told_nothing_of_them(server):
    script_calls(server)
    odr.ask("Look.", **server.settings())
    for prompt in server.prompts:
        assert not any(word in json.dumps(prompt.body) for word in ("list_documents", "doc:NAME", "NAME#page="))


def test_the_command_lists_and_limits(docs, capsys):
    assert main(["search", "--list", "--docs", str(docs), "--json"]) == 0
    assert [card["details"]["date"][:4] for card in json.loads(capsys.readouterr().out)] == ["2021", "2019", "2020"]
    assert main(["search", "berth 3 cost", "--in", "scan 2", "--docs", str(docs), "--json"]) == 0
    hits = json.loads(capsys.readouterr().out)
    assert {hit["title"] for hit in hits} == {"Harbour Board: 2020-05-04"}
    assert hits[0]["locator"] == "p. 3"
    assert main(["search", "berth", "--in", "absent", "--docs", str(docs)]) == 2


@pytest.mark.parametrize(("room", "is_whole"), [(1500, True), (500, False)])
def test_a_page_is_shown_to_its_end_or_said_to_go_on(tmp_path, room, is_whole):
    canvas = Canvas(str(tmp_path / "log.pdf"))
    for sheet in range(1, 4):
        for line in range(50):
            canvas.drawString(60, 780 - 14 * line, f"Members then spoke of item {sheet}-{line} at some length again.")
        canvas.showPage()
    canvas.save()
    view = odr.SimpleTextBrowser(viewport_size=room, docs=tmp_path, rerank=False).visit_page("log.pdf#page=2")
    assert ("item 2-49" in view, "Page 2 goes on" in view) == (is_whole, not is_whole)


def test_a_hit_names_its_page_once(docs):
    view = odr.SimpleTextBrowser(docs=docs, rerank=False).search("dredging of berth 4")
    assert "(p. 4) Dredging" in view


def test_the_manager_is_told_whose_documents_there_are(server, tmp_path):
    (docs := tmp_path / "mail").mkdir()
    for number, sender in enumerate(["Skerrow Ferries", "Ansel Quay", "Skerrow Ferries"]):
        (docs / f"{number}.eml").write_text(f"From: {sender} <a@b.example>\nSubject: Dues\n\nDues rose by {number}.")
    script_calls(server)
    result = odr.ask("By how much did dues rise?", **server.settings(docs=docs, rerank=False))
    assert "3 documents, by:\n<data>\nSkerrow Ferries (2); Ansel Quay\n" in server.seen_by("manager")[0].last
    assert odr.replay(result.run_id).answer == result.answer
