"""A full disk, a killed converter or a stopped run costs a collection nothing that it had."""

import json
import resource
import sqlite3
from contextlib import contextmanager

import pytest
from filelock import FileLock
from PIL import Image

import open_deep_research as odr
from open_deep_research.core.budget import Budget, Limits
from open_deep_research.core.errors import BudgetExceededError, Cancelled, SetupError
from open_deep_research.core.settings import Settings
from open_deep_research.documents import isolated
from open_deep_research.documents.backends import MediaBackends
from open_deep_research.search.collection_store import Store
from tests.search.test_collection import CountingConverter, found, keyword


@pytest.fixture
def folder(tmp_path):
    (root := tmp_path / "docs").mkdir()
    (root / "ferry.txt").write_text("The ferry leaves at dawn.")
    (root / "mill.txt").write_text("The mill grinds barley.")
    return root


@contextmanager
def no_more_pages():
    """SQLite reports a full disk."""
    connect = sqlite3.connect

    def connect_to_full_disk(path, **options):
        db = connect(path, **options)
        if path != ":memory:":
            db.execute("PRAGMA max_page_count = 1")
        return db

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sqlite3, "connect", connect_to_full_disk)
        yield


@contextmanager
def no_large_files():
    """SQLite reports an I/O error."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (150_000, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


LONG = " ".join(f"Spelt sack {n} was sold." for n in range(10_000))


@pytest.mark.parametrize("full_disk", [no_more_pages, no_large_files])
def test_a_full_disk_keeps_the_index(folder, full_disk):
    converter = CountingConverter()
    collection = keyword(folder, converter=converter)
    (folder / "mill.txt").write_text(LONG)
    with full_disk(), pytest.raises(SetupError, match="is kept"):
        collection.refresh()
    converter.names.clear()
    assert (found(collection, "ferry"), found(collection, "barley")) == (["ferry.txt"], ["mill.txt"])
    collection.refresh()
    assert converter.names == ["mill.txt"]
    assert found(collection, "barley") == []


@pytest.mark.parametrize("full_disk", [no_more_pages, no_large_files])
def test_a_full_disk_keeps_the_librarys_index(tmp_path, full_disk):
    from open_deep_research.library.index import Index
    from open_deep_research.library.notes import NoteError

    (notes := tmp_path / "notes").mkdir()
    (notes / "ferry.md").write_text("The ferry leaves at dawn.")
    index = Index(tmp_path, print)
    index.use(lambda db: db.execute("INSERT INTO vectors VALUES (NULL, 'paid for', 'gist', x'01')"))
    (notes / "mill.md").write_text(LONG)
    with full_disk(), pytest.raises(NoteError, match="left as it was"):
        index.use(lambda db: None)
    assert index.use(lambda db: db.execute("SELECT model FROM vectors").fetchall()) == [("paid for",)]
    assert index.use(lambda db: db.execute("SELECT count(*) FROM notes").fetchone()) == (2,)


@pytest.mark.parametrize("kills", [1, 2])
def test_a_file_whose_converter_was_killed_is_tried_again(folder, monkeypatch, kills):
    exchange, left = isolated._Worker.exchange, [None] * kills

    def kill_then_exchange(worker, job):
        if b"barley" in job[0] and left:
            left.pop()
            worker.process.kill()
        return exchange(worker, job)

    monkeypatch.setattr(isolated._Worker, "exchange", kill_then_exchange)
    assert len(keyword(folder).skipped) == kills - 1
    again = keyword(folder)
    assert (again.skipped, found(again, "barley")) == ([], ["mill.txt"])


def test_a_picture_is_read_again_if_ocr_failed_and_a_damaged_file_is_not(folder):
    Image.new("RGB", (80, 40), "white").save(folder / "sign.png")
    (folder / "empty.txt").touch()
    names, tries = [], []

    def ocr(picture):
        tries.append(picture)
        if len(tries) == 1:
            raise MemoryError
        return "Lighthouse"

    class Converter:
        def convert(self, path):
            names.append(path.name)
            return isolated.IsolatedConverter(senses=MediaBackends(ocr=ocr)).convert(path)

    hits = [found(keyword(folder, converter=Converter()), "lighthouse") for _ in range(3)]
    assert hits == [[], ["sign.png"], ["sign.png"]]
    assert (names.count("sign.png"), names.count("empty.txt")) == (2, 1)


@pytest.mark.parametrize("is_changed_meanwhile", [False, True])
def test_cancelled_indexing_goes_on_from_the_same_record(folder, monkeypatch, is_changed_meanwhile):
    def write(word):
        records = [json.dumps({"id": n, "text": f"{word} {n} arrived."}) for n in range(20)]
        (folder / "log.jsonl").write_text("\n".join(["{torn", *records]))

    add, added, budget = Store.add_document, [], Budget()

    def add_until_cancelled(store, file, entry):
        add(store, file, entry)
        added.append(entry.document_id)
        if len(added) == 8:
            budget.cancel()

    monkeypatch.setattr(Store, "add_document", add_until_cancelled)
    write("Parcel")
    with pytest.raises(Cancelled):
        keyword(folder, budget=budget)
    assert len(added) == 8
    if is_changed_meanwhile:
        write("Letter")
    collection = keyword(folder)
    assert added[8:-2] == [*map(str, range(0 if is_changed_meanwhile else 8, 20))]
    assert sorted(added[-2:]) == ["ferry.txt", "mill.txt"]
    assert len(collection.search("arrived", top=50, hop=False)) == 20
    assert collection.skipped == ["log.jsonl, line 1: not valid JSON"]


def test_the_time_limit_stops_a_conversion_and_a_resume_goes_on(folder, server, monkeypatch):
    keyword(folder / "ferry.txt")  # Starts a worker.
    exchange, workers, seen = isolated._Worker.exchange, [], []

    def hang_once(worker, job):
        seen.append(job[1]["name"])
        if b"barley" in job[0] and not workers:
            workers.append(worker)
            worker.process.wait(60)
        return exchange(worker, job)

    monkeypatch.setattr(isolated._Worker, "exchange", hang_once)
    server.script(writer="FINAL ANSWER: barley", other="barley")
    result = odr.ask("What does the mill grind?", docs=[folder], max_time=3, effort="quick", **server.settings())
    assert (result.status, result.stopped_by) == ("failed", "limit")
    assert "being indexed" in result.error
    assert workers[0].process.poll() is not None
    assert odr.resume(result.run_id, max_time=120).answer == "barley"
    assert sorted(seen) == ["ferry.txt", "mill.txt", "mill.txt"]


def test_waiting_for_another_runs_indexing_ends_with_the_budget(folder):
    keyword(folder, converter=CountingConverter())
    (index,) = Settings().storage.cache.rglob("*.sqlite")
    with FileLock(index.with_name(index.name.partition("-")[0] + ".lock")), pytest.raises(BudgetExceededError):
        keyword(folder, converter=CountingConverter(), budget=Budget(Limits(seconds=0.2)))
