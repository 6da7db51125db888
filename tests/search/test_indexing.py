"""Indexing uses several workers, shows its progress and does not wait for the OCR of a long scan."""

import io
import json
import os
import pty
import subprocess
import sys
import threading
import time
from contextlib import suppress
from functools import partial

import pytest
from PIL import Image, ImageDraw, ImageFont
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas

import open_deep_research as odr
from open_deep_research.cli.main import main
from open_deep_research.core.budget import Budget
from open_deep_research.core.errors import Cancelled, SetupError
from open_deep_research.core.settings import Settings
from open_deep_research.documents import isolated, ocr
from open_deep_research.search import collection_progress, collection_update
from open_deep_research.search.collection_ocr import background
from tests.search.test_collection import found, keyword, start_python

WORDS = ["Lighthouse", "Breakwater", "Harbour", "Granary", "Orchard"]


def picture(word):
    page = Image.new("RGB", (400, 200), "white")
    ImageDraw.Draw(page).text((40, 70), word, "black", ImageFont.load_default(44))
    return page


def write_scan(path, words=WORDS, typed="The council met in March."):
    data = io.BytesIO()
    canvas = Canvas(data, pagesize=(200, 100))
    if typed:
        canvas.drawString(10, 50, typed)
        canvas.showPage()
    for word in words:
        canvas.drawImage(ImageReader(picture(word)), 0, 0, 200, 100)
        canvas.showPage()
    canvas.save()
    path.write_bytes(data.getvalue())


@pytest.fixture
def folder(tmp_path):
    (root := tmp_path / "docs").mkdir()
    yield root
    background.stop()


@pytest.fixture
def pictures(monkeypatch):
    """What OCR in this process was asked to read. It answers with the next of `WORDS`, and loads no model."""
    asked = []

    def recognise(picture):
        asked.append(picture)
        return WORDS[(len(asked) - 1) % len(WORDS)]

    monkeypatch.setattr(ocr, "recognise", recognise)
    return asked


@pytest.fixture
def no_background(monkeypatch):
    monkeypatch.setattr(background, "add", lambda backlog: None)


@pytest.fixture
def every_event(monkeypatch):
    monkeypatch.setattr(collection_progress, "_SECONDS_BETWEEN_EVENTS", 0)


def test_files_are_converted_at_the_same_time_and_the_largest_first(folder, monkeypatch):
    for size in range(1, 7):
        (folder / f"{size}.txt").write_text("barley " * size)
    exchange, both, names = isolated._Worker.exchange, threading.Barrier(2, timeout=60), []

    def in_pairs(worker, job):
        names.append(job[1]["name"])
        both.wait()
        return exchange(worker, job)

    monkeypatch.setattr(collection_update, "CORES", 2)
    monkeypatch.setattr(isolated._Worker, "exchange", in_pairs)
    assert len(found(keyword(folder), "barley")) == 6
    assert sorted(names[:2]) == ["5.txt", "6.txt"]


def test_files_beyond_the_memory_bound_are_read_alone(folder, monkeypatch):
    for name in "abc":
        (folder / f"{name}.txt").write_text("barley " * 10)
    exchange, alone = isolated._Worker.exchange, threading.Lock()

    def one_at_a_time(worker, job):
        assert alone.acquire(blocking=False)
        time.sleep(0.05)
        alone.release()
        return exchange(worker, job)

    monkeypatch.setattr(collection_update, "_MOST_BYTES_UNDER_WAY", 50)
    monkeypatch.setattr(isolated._Worker, "exchange", one_at_a_time)
    assert len(found(keyword(folder), "barley")) == 3


def test_typed_text_is_searchable_at_once_and_ocr_follows_in_the_background(folder, pictures):
    write_scan(folder / "minutes.pdf", WORDS[:4])
    collection = keyword(folder, wait_for_ocr=False)
    assert collection.awaiting_ocr() == ["minutes.pdf"]
    assert any("in March" in hit.text for hit in collection.search("council", hop=False))
    assert found(collection, "granary") == []
    deadline = time.monotonic() + 300
    while collection.awaiting_ocr() and time.monotonic() < deadline:
        time.sleep(0.1)
    assert [hit.locator for hit in collection.search("granary", hop=False)] == ["p. 5"]
    assert sum("in March" in hit.text for hit in collection.search("council", hop=False)) == 1
    assert pictures == []


def test_a_short_scan_is_waited_for_and_does_not_queue_behind_a_long_one(folder, pictures, no_background):
    write_scan(folder / "book.pdf")
    write_scan(folder / "letter.pdf", WORDS[:2], typed="")
    collection = keyword(folder, wait_for_ocr=False)
    assert len(pictures) == 2
    assert found(collection, "breakwater") == ["letter.pdf"]
    assert collection.awaiting_ocr() == ["book.pdf"]
    assert collection.skipped == []


def test_of_many_photos_only_a_few_are_waited_for(folder, pictures, no_background):
    for number in range(9):
        picture(str(number)).save(folder / f"{number}.png")
    collection = keyword(folder, wait_for_ocr=False)
    assert (len(pictures), len(collection.documents()), len(collection.awaiting_ocr())) == (6, 6, 3)


@pytest.mark.parametrize(("typed", "options"), [("", {"wait_for_ocr": False}), ("Typed.", {})])
def test_ocr_is_waited_for_by_default_and_if_nothing_is_typed(folder, pictures, typed, options):
    write_scan(folder / "book.pdf", typed=typed)
    collection = keyword(folder, **options)
    assert found(collection, "orchard") == ["book.pdf"]
    assert collection.awaiting_ocr() == []


def test_a_scan_in_which_ocr_finds_nothing_is_named(folder, monkeypatch):
    monkeypatch.setattr(ocr, "recognise", lambda picture: "")
    write_scan(folder / "book.pdf", typed="")
    with pytest.raises(SetupError, match="OCR found no text"):
        keyword(folder)


def test_stopped_ocr_goes_on_from_the_same_page(folder, pictures, every_event):
    write_scan(folder / "book.pdf")
    budget = Budget()
    with pytest.raises(Cancelled):
        keyword(folder, budget=budget, on_progress=lambda event: event.pictures == 2 and budget.cancel())
    assert 2 <= len(pictures) < len(WORDS)
    collection = keyword(folder)
    assert len(pictures) == len(WORDS)
    assert [collection.search(word, hop=False)[0].locator for word in WORDS] == [f"p. {n}" for n in range(2, 7)]
    assert not list(Settings().storage.cache.rglob("*.ocr"))


def test_ocr_of_an_old_version_does_not_replace_the_new_one(folder, pictures, monkeypatch):
    backlogs = []
    monkeypatch.setattr(background, "add", backlogs.append)
    write_scan(folder / "book.pdf")
    collection = keyword(folder, wait_for_ocr=False)
    write_scan(folder / "book.pdf", [], typed="The ferry leaves at dawn.")
    collection.refresh()
    backlogs[0].read(Budget())
    assert pictures == []
    assert found(collection, "ferry") == ["book.pdf"]


def test_a_program_ends_while_ocr_is_under_way_and_leaves_no_process(folder):
    write_scan(folder / "book.pdf", WORDS * 2)
    code = """
import time
from open_deep_research.documents import isolated
workers, start = [], isolated._Worker.__init__
isolated._Worker.__init__ = lambda self, *service: start(self, *service) or workers.append((service, self))
Collection(sys.argv[1], reranker=None, wait_for_ocr=False)
while not any(service for service, _ in workers):
    time.sleep(0.01)
print(*(worker.process.pid for _, worker in workers))
"""
    program = start_python(code, folder)
    workers = program.communicate(timeout=120)[0].split()
    assert (program.returncode, len(workers)) == (0, 2)
    for worker in workers:
        with pytest.raises(ProcessLookupError):
            os.kill(int(worker), 0)
    assert keyword(folder, wait_for_ocr=False).awaiting_ocr() == ["book.pdf"]


def test_a_run_reports_progress_warns_of_what_is_missing_and_replays(folder, server, no_background, every_event):
    write_scan(folder / "minutes.pdf")
    server.script(writer="FINAL ANSWER: March", other="March")
    seen = []
    ask = partial(odr.ask, docs=[folder], effort="quick", rerank=False, on_event=seen.append, **server.settings())
    result = ask("When did the council meet?")
    assert result.answer == "March"
    assert any("Not searchable yet" in line and "minutes.pdf" in line for line in result.warnings)
    last = [event for event in seen if event.type == "indexing"][-1]
    assert (last.collection, last.done, last.total, last.percent) == ("docs", 1, 1, 100)
    assert odr.replay(result.run_id).warnings == result.warnings


def test_progress_moves_within_one_file_of_records(folder, every_event):
    (folder / "log.jsonl").write_text("\n".join(json.dumps({"text": "Parcel arrived. " * 20}) for _ in range(10)))
    seen = []
    keyword(folder, on_progress=seen.append)
    percents = [event.percent for event in seen]
    assert percents == sorted(set(percents))
    assert (len(percents), percents[-1]) == (10, 100)
    keyword(folder, on_progress=seen.append)
    assert len(seen) == 10


def test_search_names_what_is_missing_and_can_wait_for_it(folder, pictures, no_background, capsys, monkeypatch):
    monkeypatch.setenv("ODR_RERANK", "false")
    write_scan(folder / "minutes.pdf")
    assert main(["search", "orchard", "--docs", str(folder)]) == 0
    assert "Not searchable yet: the scanned pages and pictures of minutes.pdf" in capsys.readouterr().err
    assert main(["search", "orchard", "--docs", str(folder), "--wait-for-ocr"]) == 0
    printed = capsys.readouterr()
    assert "Orchard" in printed.out
    assert "Not searchable" not in printed.err


def test_a_terminal_shows_a_bar(folder):
    (folder / "ferry.txt").write_text("The ferry leaves at dawn.")
    code = """
import sys
from open_deep_research.cli.main import main
from open_deep_research.search import collection_progress
collection_progress._SECONDS_BETWEEN_EVENTS = 0
main(["search", "ferry", "--docs", sys.argv[1]])
"""
    screen, terminal = pty.openpty()
    environment = os.environ | {"ODR_RERANK": "false", "TERM": "xterm", "PYTHONUTF8": "1"}
    with subprocess.Popen([sys.executable, "-c", code, folder], stdout=terminal, stderr=terminal, env=environment):
        os.close(terminal)
        shown = b""
        with suppress(OSError):
            while more := os.read(screen, 4096):
                shown += more
    os.close(screen)
    assert "━" in shown.decode()
    assert "Indexing docs: 1 of 1 file, 100%" in shown.decode()
