import codecs
import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from open_deep_research import Library
from open_deep_research.cli.main import main
from open_deep_research.library.markdown import NoteFile
from open_deep_research.library.notes import NoSuchNoteError, NoteError

BY_HAND = "---\n# mine\nrating:   5\ntopics: [no]\nid: 0123\n\n# kept\ntitle: 1984\n---\nThe café opens at nine.\n"


@pytest.fixture
def library(monkeypatch):
    monkeypatch.setenv("ODR_EMBEDDING_MODEL", "none")
    library = Library()
    (library.folder / "notes").mkdir(parents=True)
    return library


def ids(cards):
    return [card.id for card in cards]


def test_the_same_finding_again_gains_sources_and_a_check(library):
    first = library.add("The lake is -5 degrees.", kind="finding", sources=["http://a.example"], topics=["Lakes"])
    again = library.add("the lake is -5  degrees", kind="finding", sources=["http://b.example"], confidence="checked")
    other = library.add("The lake is 5 degrees.", kind="finding")
    assert (again.id, again.is_new, len(again.sources), again.topics) == (first.id, False, 2, ["lakes"])
    assert first.checked_at is None and again.checked_at
    assert other.is_new and ids(other.duplicates) == [first.id]
    assert library.add("Founded in 1901", title="Acme").id != library.add("Founded in 1901", title="Globex").id


def test_new_text_under_a_key_loses_the_old_confidence(library):
    first = library.add("Fare: 4", key="fare", confidence="verified")
    second = library.add("Fare: 5", key="fare")
    assert (second.id, second.body, second.confidence, second.checked_at) == (first.id, "Fare: 5", "unverified", None)


@pytest.mark.parametrize(
    ("mark", "encoding", "newline"),
    [(b"", "utf-8", "\n"), (codecs.BOM_UTF8, "utf-8", "\r\n"), (codecs.BOM_UTF16_LE, "utf-16-le", "\r\n")],
)
def test_an_update_keeps_a_hand_written_note_whole(library, mark, encoding, newline):
    file = library.folder / "notes" / "mine.md"
    file.write_bytes(mark + BY_HAND.replace("\n", newline).encode(encoding))
    note = library.show("0123")
    assert (note.title, note.topics, note.extra) == ("1984", ["no"], {"rating": 5})
    library.update("mine", title="Hours")
    added = f"title: Hours\ncreated_at: '{note.created_at}'\nodr_format: 1"
    assert file.read_bytes() == mark + BY_HAND.replace("title: 1984", added).replace("\n", newline).encode(encoding)


@settings(max_examples=80, derandomize=True, deadline=None, database=None)
@given(st.text(min_size=1), st.text(alphabet="-\n:# a'\"\u2028"))
def test_any_text_survives_the_front_matter(title, quote):
    file = NoteFile().changed({"title": title, "sources": [{"url": "u", "quote": quote}]}, "x").changed({"run": "1"})
    note = NoteFile.decode(file.encode()).note("a.md", "2026-01-01")
    assert (note.title, note.sources[0].quote, note.run, note.body) == (title, quote, "1", "x")


def test_files_are_the_truth(library):
    folder = library.folder / "notes"
    note = library.add("The walrus sleeps.", title="Zoo")
    linking = library.add("See also.", links=[note.id])
    assert "[[zoo-" in (folder / linking.path).read_text()
    file = folder / note.path
    file.write_text(file.read_text().replace("walrus", "badger"))
    assert (ids(library.search("badger")), ids(library.search("walrus"))) == ([note.id], [])
    (folder / "animals").mkdir()
    file = file.rename(folder / "animals" / "Badger.md")
    assert library.show(note.id).path == "animals/Badger.md"
    assert ids(library.related(note.id))[0] == linking.id and library.show(linking.id).links == [note.id]
    copy = file.with_name("Badger copy.md")
    copy.write_bytes(file.read_bytes())
    assert len(set(ids(library.search("badger")))) == 2
    file.unlink()
    assert ids(library.search("badger")) == [note.id]


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        ("title: [oops", "not YAML"),
        ("odr_format: 2", "upgrade"),
        ("kind: poem", "kind cannot be 'poem'"),
        ("checked_at: 01/02/2024", "YYYY-MM-DD"),
        ("id: ../x", "its id cannot"),
        ("a: &a [*a]", "nested"),
        pytest.param("a: " + "[ " * 900 + " ]" * 900, "nested", id="deep"),
    ],
)
def test_a_broken_note_is_named_and_skipped(library, header, cause):
    good = library.add("ferry")
    (library.folder / "notes" / "bad.md").write_text(f"---\n{header}\n---\nferry")
    found = library.search("ferry")
    assert ids(found) == [good.id]
    assert any("bad.md" in warning and cause in warning for warning in found.warnings)
    with pytest.raises(NoteError, match=cause):
        library.update("bad", title="x")


@pytest.mark.parametrize("damage", ["deleted", "garbage", "truncated", "overwritten"])
def test_a_rebuilt_index_gives_the_same_results(library, damage):
    notes = [library.add(f"ferry {'route ' * (n % 3)}{n}") for n in range(12)]
    library.update(notes[0].id, body="ferry harbour")
    library.forget(notes[1].id)
    before, index = library.search("ferry route"), library.folder / "index.sqlite"
    data = index.read_bytes()
    index.unlink()
    spoilt = {"garbage": b"x" * 9000, "truncated": data[:9000], "overwritten": data[:8192].ljust(len(data), b"\xff")}
    if damage in spoilt:
        index.write_bytes(spoilt[damage])
    assert len(before) == 10 and library.search("ferry route") == before


@pytest.mark.parametrize(
    "change",
    ["PRAGMA user_version = 7", "DROP TABLE facets", "UPDATE contents SET note = 'x'"],
)
def test_an_index_of_another_schema_or_with_wrong_contents_is_rebuilt(library, change):
    note = library.add("ferry", topics=["sea"])
    assert library.reindex().notes == 1
    with closing(sqlite3.connect(library.folder / "index.sqlite")) as db, db:
        db.execute(change)
    assert ids(library.search("ferry", topic="sea")) == [note.id]


def test_search_in_other_languages_with_filters_and_a_budget(library):
    texts = {"Fähren": "Die Fähre fährt täglich.", "首都": "北京是中国的首都。", "東京": "会議は東京で開かれた。"}
    for query, text in texts.items():
        note = library.add(text)
        assert library.search(query)[0].id == note.id
    old = library.add("ferry a", topics="Sea", run="r", created_at="2020-05-01T10:00", volatility="fast")
    new = library.add("ferry b", kind="plan", confidence="verified")
    for filters in ({"topic": "SEA"}, {"run": "r"}, {"until": "2020-05-01"}, {"stale": True}):
        assert ids(library.search("ferry", **filters)) == [old.id]
    for filters in ({"kind": "plan"}, {"confidence": ["checked", "verified"]}, {"since": "2021-01-01"}):
        assert ids(library.search('"ferry* (', **filters)) == [new.id]
    short = library.search("ferry", budget=130)
    assert len(short) == 1 and "left out 1 card" in short.warnings[-1] and "keywords only" in short.warnings[0]


def test_credentials_and_paths_are_refused(library):
    for fields in ({"body": "ghp_" + "a1" * 18}, {"body": "x", "sources": ["https://me:hunter22@a.example/"]}):
        with pytest.raises(NoteError, match="key or password"):
            library.add(**fields)
    assert list(library.notes()) == []
    (library.folder / "outside.md").write_text("x")
    for method in (library.show, library.forget, library.restore):
        with pytest.raises(NoSuchNoteError):
            method("../outside")


def test_eight_processes_some_killed_lose_no_acknowledged_note(library):
    script = """
import itertools, sys
from open_deep_research import Library
library, name = Library(), sys.argv[1]
for n in itertools.count() if int(name) < 3 else range(8):
    library.add("shared", sources=[f"http://a.example/{name}/{n}"])
    print(library.add(f"note {name} {n}").id, f"http://a.example/{name}/{n}", flush=True)
"""
    savers = [subprocess.Popen([sys.executable, "-c", script, str(n)], stdout=subprocess.PIPE) for n in range(8)]
    lines = []
    for saver in savers[:3]:
        lines += [saver.stdout.readline() for _ in range(3)]
        saver.kill()
    lines += [line for saver in savers for line in saver.communicate()[0].splitlines()]
    saved = dict(line.decode().split() for line in lines)
    assert [saver.returncode for saver in savers[3:]] == [0] * 5 and len(saved) >= 49
    assert saved.keys() <= set(ids(library.notes())) and library.stats().skipped == []
    (shared,) = library.search("shared")
    assert set(saved.values()) <= {source.url for source in library.show(shared.id).sources}


def test_every_command(library, capsys):
    def odr(*arguments):
        assert main(["library", *arguments, "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    text = "# Ferry\n## Fares\nFour euros.\n```\n# code\n```\n## Times\nAt nine."
    note = odr("add", text, "--topic", "sea", "--source", "http://a.example", "--quote", "at nine")["id"]
    other = odr("add", "No bikes.", "--kind", "finding", "--link", note)["id"]
    assert [card["id"] for card in odr("search", "euros")] == [note]
    assert [row["title"] for row in odr("show", note, "--outline")] == ["Ferry", "Fares", "Times"]
    assert odr("show", note, "--section", "times")["text"] == "## Times\nAt nine."
    assert odr("related", note)[0]["id"] == other and odr("topics") == [{"topic": "sea", "notes": 1}]
    assert "“at nine”" in odr("cite", note)[0]
    library.update(note, volatility="medium", checked_at="2020-01-01")
    assert odr("stale")[0]["id"] == note
    assert odr("update", note, "--checked")["body"] == text and odr("stale") == []
    odr("forget", note)
    assert len(odr("audit")) == 2 and odr("stats")["notes"] == 1
    assert odr("restore", note)["id"] == note and odr("reindex", "--full")["read"] == 2
    assert [problem["problem"] for problem in odr("audit")] == ["it is a finding with no source"]
