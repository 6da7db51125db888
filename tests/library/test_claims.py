"""An edited claim replaces the old one, however it was edited."""

import re
import shutil
from pathlib import Path

import pytest

import open_deep_research as odr
from open_deep_research.cli.main import main
from open_deep_research.library.graph import graph_of_notes
from open_deep_research.memory.refresh import claim_of
from tests.support.reports import TOPIC, TOWERS, script_report
from tests.support.scenes import PROJECT

OLD, NEW = TOWERS["north"], "The north tower is 43 metres tall."


@pytest.fixture(autouse=True)
def keywords_only(monkeypatch):
    monkeypatch.setenv("ODR_EMBEDDING_MODEL", "none")


def file_of(note):
    return odr.Library().folder / "notes" / note.path


def by_file(note, text):
    head, _, tail = file_of(note).read_text().rpartition(note.body)
    file_of(note).write_text(head + text + tail)


def by_command(note, text):
    assert main(["library", "update", note.id, "--text", text]) == 0


def by_copy(note, text):
    head, _, tail = file_of(note).read_text().rpartition(note.body)
    Path("copy.md").write_text(head + text + tail)
    assert main(["library", "update", note.id, "--file", "copy.md"]) == 0


EDITS = pytest.mark.parametrize("edit", [by_file, by_command, by_copy])


@EDITS
@pytest.mark.parametrize("origin", ["released", "added"])
def test_a_new_text_replaces_its_copies_and_ends_the_check(edit, origin):
    library = odr.Library()
    if origin == "released":
        shutil.copytree(PROJECT / "tests/formats/1/home/library", library.folder)
        note = library.show("e0191d4ceb")
    else:
        note = library.add(OLD, kind="finding", summary=OLD, confidence="verified")
    assert note.confidence == "verified"
    edit(note, NEW)
    now = library.show(note.id)
    assert (now.title, claim_of(now), now.confidence, now.checked_at) == (NEW, NEW, "unverified", None)
    assert now.summary == note.summary.replace(OLD, NEW)
    assert note.id not in [card.id for card in library.search("tower", confidence=["checked", "verified"])]
    library.update(note.id, confidence="checked")
    assert library.show(note.id).confidence == "checked"
    assert not re.search("^(title|summary):.*41", file_of(note).read_text(), re.MULTILINE)


@EDITS
def test_the_end_of_a_long_claim_counts_and_the_users_own_title_stays(edit):
    text = "The tower stands on the point. " * 20
    note = odr.Library().add(f"{text}It is red.", title="The tower", summary="Its looks", confidence="checked")
    edit(note, f"{text}It is white.")
    now = odr.Library().show(note.id)
    assert (now.title, now.summary, now.confidence) == ("The tower", "Its looks", "unverified")


def test_other_edits_keep_the_check_and_a_new_verdict_stands():
    library = odr.Library()
    note = library.add(OLD, confidence="checked")
    by_file(note, OLD.replace(" and ", "\nand "))
    assert library.update(note.id, topics=["towers"]).confidence == "checked"
    assert library.update(note.id, body=NEW, confidence="checked").confidence == "checked"
    file_of(note).write_text(file_of(note).read_text().replace("43", "44"))
    assert library.show(note.id).confidence == "unverified"
    library.update(note.id, confidence="disputed", extra={"disputed": "It is 45", "rating": 2})
    assert library.update(note.id, body="It is 45 metres tall.").extra == {"rating": 2}


def test_a_later_run_is_given_no_old_claim_and_names_a_damaged_note(server, site):
    script_report(server, site)
    odr.write_report(TOPIC, **server.settings())
    notes = {note.body: note for note in odr.Library().notes(kind="finding")}
    by_file(notes[OLD], NEW)
    file_of(notes[OLD]).with_name("slip.md").write_text("---\ntitle: [oops\n---\n")
    result = odr.write_report(TOPIC, **server.settings())
    given = server.seen_by("scope")[-1].text
    assert TOWERS["south"] in given
    assert "41 metres" not in given and "43 metres" not in given
    assert "The library skipped slip.md" in Path("output/runs", result.run_id, "events.jsonl").read_text()


@pytest.mark.parametrize("command", ["topics", "stale", "graph", "curate"])
def test_a_command_on_all_notes_names_a_damaged_one(command, capsys):
    file_of(odr.Library().add(OLD)).write_text("---\ntitle: Tower: north: 41\n---\n")
    main(["library", command])
    assert re.search("Skipped the-north.*not YAML on line 2", capsys.readouterr().err)


def test_unfinished_words_dashes_and_a_page_quoted_twice():
    library, text = odr.Library(), "Ilse Varrick designed Marrow Point — a tower of 412 stones."
    quotes = [{"url": f"https://example.org/a.pdf#page={n}", "quote": text} for n in (1, 2)]
    note = library.add(text, kind="finding", sources=quotes)
    for query in ("Varr", "va", "zzz Varr", "mar"):
        assert [card.id for card in library.search(query)] == [note.id]
    assert library.search("41") == []
    assert note.card().sources == 1
    assert list(graph_of_notes([note]).edges(keys=True)) == [("ilse varrick", "marrow point", "designed")]
