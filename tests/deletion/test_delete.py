import json
import sqlite3
import threading
import time
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest
import requests

import open_deep_research as odr
from open_deep_research.cli.main import main
from open_deep_research.evals.ledger import Ledger
from open_deep_research.research.resume import replay
from open_deep_research.search.base import Hit
from tests.server.test_api import ended
from tests.support import tables
from tests.support.batches import RESULTS, assert_all_right, script_sums, write_questions
from tests.support.dashboard import dashboard
from tests.support.model_server import call, code
from tests.support.reports import TOPIC, script_report
from tests.support.revisions import GUIDE, script_first_version
from tests.support.scenes import FACT, QUESTION, final, page, script_code, script_lookup
from tests.support.search_fakes import FakeSearxng
from tests.support.stored_runs import DAY, store_run

PRIVATE = "Zyxomar"


def files_holding(word):
    """Searches the home and output folders, by name and by content."""
    word = word.lower()
    paths = [path for folder in ("home", "output") for path in Path(folder).rglob("*") if path.is_file()]
    return [str(path) for path in paths if word in path.name.lower() or word.encode() in path.read_bytes().lower()]


def run_ids():
    return {path.name for path in Path("output/runs").iterdir()}


def delete(capsys, *arguments):
    capsys.readouterr()
    assert main(["runs", "delete", *arguments, "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def vectors():
    with closing(sqlite3.connect("home/library/index.sqlite")) as db:
        return db.execute("SELECT count(*) FROM vectors").fetchone()[0]


def script_finding(server, address):
    server.script(
        researcher=lambda p: (
            call("final_answer", answer=f"{FACT} {p.label('41 metres')}") if p.turn else call("visit_page", url=address)
        )
    )


@pytest.fixture(autouse=True)
def with_caches(isolated, monkeypatch):
    monkeypatch.setenv("ODR_CACHE_HOURS", "24")
    monkeypatch.setenv("ODR_EMBEDDING_MODEL", "none")


def test_nothing_of_a_private_run_is_left_in_any_file(server, site, monkeypatch):
    fact = f"The {PRIVATE} clinic is 41 metres tall."
    address = site.add("/clinic", page(fact, title=PRIVATE))
    FakeSearxng(site, hits=[Hit(address, PRIVATE, fact)]).install(monkeypatch)
    server.script(
        manager=lambda p: code(f"final_answer('41 {p.label('41 metres')}')" if p.turn else "search_agent('Height?')"),
        researcher=[
            call("web_search", query=PRIVATE),
            call("visit_page", url=address),
            lambda prompt: call("final_answer", answer=f"{fact} {prompt.label('41 metres')}"),
        ],
        writer=final,
    )
    library = odr.Library(embedder=SimpleNamespace(name="ones", embed=lambda texts: [[1, 1]] * len(texts)))
    own = library.add("The ferry leaves at noon.")
    with dashboard(**server.settings(library=True)) as url:
        upload = requests.post(f"{url}/api/uploads", files={"file": ("letter.txt", f"Dear {PRIVATE}")}).json()
        body = {"question": f"How tall is the {PRIVATE} clinic?", "uploads": [upload["upload_id"]]}
        run_id = requests.post(f"{url}/api/research/stream", json=body).headers["X-Run-Id"]
        [finding] = library.notes(run=run_id)
        library.update(own.id, links=[finding.id])
        library.forget(library.add(f"{PRIVATE} has a second wing.", run=run_id).id)
        Path("home/library/notes/slip.md").write_text(f"---\nrun: {run_id}\ntopics: [{PRIVATE}\n---\n")
        library.reindex()
        places = ("uploads", "runs", "notes", "trash", "index.sqlite", "cache")
        assert all(any(place in path for path in files_holding(PRIVATE)) for place in places)
        assert vectors() == 2

        before = files_holding(PRIVATE)
        preview = requests.delete(f"{url}/api/research/{run_id}?dry_run=true").json()
        assert files_holding(PRIVATE) == before
        assert requests.delete(f"{url}/api/research/{run_id}").json() == preview
        assert (preview["runs"], preview["stays"]) == ([run_id], [])
        assert files_holding(PRIVATE) == []
        assert vectors() == 1
        assert [card.id for card in library.search("ferry")] == [own.id]
        assert requests.get(f"{url}/api/history", params={"q": PRIVATE}).json()["total"] == 0
        assert requests.get(f"{url}/api/research/{run_id}").status_code == 404
        assert requests.delete(f"{url}/api/research/{run_id}").status_code == 404


def test_a_report_takes_its_notes_with_it(server, site, capsys):
    script_report(server, site)
    result = odr.write_report(f"{TOPIC} near {PRIVATE}", **server.settings())
    assert {note.kind for note in odr.Library().notes()} == {"finding", "report"}
    delete(capsys, result.run_id)
    assert files_holding(PRIVATE) == files_holding("tower") == []


@pytest.mark.parametrize("private_first", [True, False])
def test_what_another_run_brought_too_stays_until_that_goes(server, site, capsys, private_first):
    address = script_lookup(server, site)
    questions = [f"How tall is the lighthouse that {PRIVATE} keeps?", QUESTION][:: 1 if private_first else -1]
    ids = {}
    for question in questions:
        script_finding(server, address)
        ids[question] = odr.ask(question, **server.settings(library=True)).run_id
    other = ids.pop(QUESTION)
    assert any("notes" in path for path in files_holding(PRIVATE))

    stays = "\n".join(delete(capsys, *ids.values())["stays"])
    assert address in stays
    assert FACT in stays
    assert files_holding(PRIVATE) == []
    assert [(note.body, note.run) for note in odr.Library().notes()] == [(FACT, other)]
    assert any("cache" in path for path in files_holding("Marrow"))
    assert replay(other).answer == "41"
    delete(capsys, other)
    assert files_holding("Marrow") == []


def test_a_page_that_was_cached_between_runs_stays(server, site, capsys):
    script_lookup(server, site)
    run_id = odr.ask(QUESTION, **server.settings()).run_id
    assert main(["read", site.add("/ferry", page("The ferry leaves at noon.")), "--allow-host", "127.0.0.1"]) == 0
    delete(capsys, run_id)
    assert files_holding("Marrow") == []
    assert len(files_holding("ferry leaves")) == 1


def test_an_index_of_documents_goes_with_the_last_run_that_used_it(server, capsys):
    Path("letters").mkdir()
    Path("letters/a.txt").write_text(f"{PRIVATE} wrote in May.")
    script_code(server)
    first, second = (odr.ask("Who wrote?", **server.settings(docs=["letters"], rerank=False)).run_id for _ in "12")
    assert "Search indexes" in "".join(delete(capsys, first)["stays"])
    assert any("collections" in path for path in files_holding(PRIVATE))
    assert delete(capsys, second)["stays"] == ["Your own files: “letters”"]
    assert files_holding(PRIVATE) == []
    assert Path("letters/a.txt").exists()


def test_an_upload_stays_while_another_run_has_it():
    with dashboard() as url:
        requests.post(f"{url}/api/uploads", files={"file": ("letter.txt", PRIVATE)}).raise_for_status()
        [upload] = Path("output/uploads").absolute().glob("*/*")
        first, second = (store_run("Who?", files=[str(upload)]) for _ in "12")
        assert requests.delete(f"{url}/api/research/{first}").json()["stays"] == [
            f"Other runs of the same question, or of a chat that has it: “{second}”",
            "Uploads that other runs attached too: “letter.txt”",
        ]
        assert upload.exists()
        requests.delete(f"{url}/api/research/{second}").raise_for_status()
        assert list(Path("output/uploads").iterdir()) == []


def test_follow_ups_are_named_and_can_go_too(server, capsys):
    script_code(server)
    first = odr.ask(f"Who is {PRIVATE}?", **server.settings()).run_id
    second = odr.ask("Since when?", follows=first, **server.settings()).run_id
    third = odr.ask("And why?", follows=second, **server.settings()).run_id
    assert delete(capsys, first, "--dry-run")["follow_ups"] == sorted([second, third])
    assert "And why?" in delete(capsys, second)["stays"][0]
    assert replay(third).answer == "done"
    assert sorted(delete(capsys, first, "--with-follow-ups")["runs"]) == sorted([first, third])
    assert files_holding(PRIVATE) == []


def test_a_follow_up_of_another_run_of_the_same_question_is_only_named(server, capsys):
    script_code(server)
    first, again = (odr.ask("Who?", **server.settings()).run_id for _ in "12")
    follow_up = odr.ask("Since when?", follows=again, **server.settings()).run_id
    delete(capsys, again)
    assert follow_up in delete(capsys, first, "--with-follow-ups")["stays"][0]
    assert run_ids() == {follow_up}


def test_your_own_note_stays_although_a_run_found_the_same(server, site, capsys):
    script_finding(server, script_lookup(server, site))
    own = odr.Library().add(FACT, kind="finding")
    run_id = odr.ask(f"How tall is the lighthouse that {PRIVATE} keeps?", **server.settings(library=True)).run_id
    [merged] = odr.Library().notes()
    assert merged.sources
    assert FACT in "".join(delete(capsys, run_id)["stays"])
    assert [note.id for note in odr.Library().notes()] == [own.id]
    assert files_holding(PRIVATE) == []


def test_a_shared_note_in_the_trash_is_named(server, site, capsys):
    script_finding(server, script_lookup(server, site))
    own = odr.Library().add(FACT, kind="finding")
    run_id = odr.ask(QUESTION, **server.settings(library=True)).run_id
    odr.Library().forget(own.id)
    assert "in the trash" in "".join(delete(capsys, run_id)["stays"])
    assert odr.Library().restore(own.id).body == FACT


def test_your_own_folder_among_the_uploads_stays(capsys):
    mine = Path("output/uploads/march/a.txt").absolute()
    mine.parent.mkdir(parents=True)
    mine.write_text("Mine")
    assert delete(capsys, store_run("Who?", files=[str(mine)]))["stays"] == ["Your own files: “a.txt”"]
    assert mine.exists()


def test_the_uploaded_rows_of_a_table_go_with_it(server, tmp_path):
    tables.script_table(server)
    with dashboard(**server.settings(docs=tables.write_register(tmp_path / "register", 1), effort="quick")) as url:
        rows = f"name,remark\n{tables.names(1)[0]},{PRIVATE}\n"
        upload = requests.post(f"{url}/api/uploads", files={"file": ("rows.csv", rows)}).json()["upload_id"]
        body = {"topic": "lighthouses", "columns": tables.COLUMNS[:1], "rows_upload": upload}
        run = f"{url}/api/research/{requests.post(f'{url}/api/tables', json=body).json()['run_id']}"
        ended(run)
        assert files_holding(PRIVATE)
        assert "1 upload: “rows.csv”" in requests.delete(run).json()["removed"]
    assert files_holding(PRIVATE) == []


def test_a_chat_that_repeats_the_question_is_named(capsys):
    first = store_run("Who?")
    later = store_run("When?", conversation=[{"role": "user", "content": "Who?"}])
    store_run("Why?", conversation=[{"role": "user", "content": "Where?"}])
    assert delete(capsys, first)["stays"] == [f"Other runs of the same question, or of a chat that has it: “{later}”"]


def test_a_revision_replays_without_the_first_run(server, site, capsys):
    script_first_version(server, site)
    first = odr.write_report(TOPIC, **server.settings())
    revised = odr.revise_report(first.run_id, GUIDE, **server.settings())
    assert delete(capsys, first.run_id)["follow_ups"] == [revised.run_id]
    assert replay(revised.run_id).answer == revised.answer


def test_a_running_run_is_refused_and_passed_over(server, capsys):
    script_code(server)
    go = threading.Event()
    server.before = lambda prompt: go.wait() and None
    earlier = store_run("Earlier", at=time.time() - 9 * DAY, **odr.Settings().model_dump(mode="json"))
    with dashboard(concurrency=1, **server.settings()) as url:
        try:
            bodies = ({"question": "First"}, {"question": "Second", "follows": earlier})
            ids = [requests.post(f"{url}/api/research", json=body).json()["run_id"] for body in bodies]
            for run_id in (*ids, earlier):
                assert requests.delete(f"{url}/api/research/{run_id}").status_code == 409
                assert main(["runs", "delete", run_id]) == 2
            assert "stop that first" in capsys.readouterr().err
            passed_over = requests.delete(f"{url}/api/history?older_than_days=1").json()
            assert (passed_over["runs"], passed_over["stays"]) == ([], ["Runs that are still in use: “Earlier”"])
            assert run_ids() == {*ids, earlier}
        finally:
            go.set()


def test_a_batch_keeps_its_results_and_goes_on(server, capsys):
    script_sums(server)
    write_questions(1)
    assert main(["batch", "sums.jsonl", *server.flags()]) == 0
    [run_id] = run_ids()
    with Ledger(RESULTS):
        assert main(["runs", "delete", run_id]) == 2
        assert "its batch sums" in capsys.readouterr().err
    assert "batch/sums.jsonl" in delete(capsys, run_id)["stays"][0]
    write_questions(2)
    assert main(["batch", "sums.jsonl", *server.flags()]) == 0
    assert_all_right(2)
    assert len(run_ids()) == 1


def test_old_runs_go_by_age(capsys):
    old, young = (store_run("When?", at=time.time() - days * DAY) for days in (30.1, 29.9))
    assert main(["runs", "delete", "--older-than", "30"]) == 0
    assert old in capsys.readouterr().out
    assert run_ids() == {young}


def test_only_runs_of_the_output_folder_can_be_named(capsys):
    kept = store_run("Who?")
    Path("output/runs", store_run("Where?")).rename("elsewhere")
    for arguments in ([], ["elsewhere"], [".."], [""], [kept, "missing"], [kept, "--older-than", "1"]):
        assert main(["runs", "delete", *arguments]) == 2
    assert run_ids() == {kept}
    assert Path("elsewhere/events.jsonl").exists()


def test_a_damaged_folder_goes_and_its_links_are_not_followed(capsys):
    Path("mine").mkdir()
    Path("mine/a.txt").write_text("Mine")
    closed = Path("output/runs/damaged/work/closed")
    closed.mkdir(parents=True)
    (closed / "link").symlink_to(Path("mine").absolute())
    closed.chmod(0)
    Path("output/runs/damaged/events.jsonl").write_text("no event\n")
    assert "cannot be read" in delete(capsys, "damaged")["stays"][0]
    assert run_ids() == set()
    assert Path("mine/a.txt").read_text() == "Mine"
