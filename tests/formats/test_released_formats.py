"""What users stored with a release must open whole in every later one. Never edit these samples: add newer ones."""

import json
import shutil
from pathlib import Path

import pytest

import open_deep_research as odr
from tests.support import scenes
from tests.support.scenes import PROJECT

FIRST = Path(__file__).parent / "1"
RUNS = [PROJECT / "examples/conflicting-sources", PROJECT / "examples/archived-page", FIRST / "report-run"]


@pytest.mark.parametrize("run", RUNS, ids=lambda run: run.name)
def test_a_run_replays_shows_and_exports(run):
    stored = json.loads((run / "result.json").read_text())
    replayed = odr.replay(run)
    assert (replayed.status, replayed.warnings) == ("answered", [])
    assert replayed.answer.splitlines()[0] == stored["answer"].splitlines()[0]
    assert [citation.url for citation in replayed.citations] == [citation["url"] for citation in stored["citations"]]
    shown = json.loads(scenes.odr("runs", "show", run, "--json").stdout)
    assert (shown["answer"], shown["usage"]) == (stored["answer"], stored["usage"])
    assert "researcher" in scenes.odr("runs", "export", run).stdout


def test_a_batch_is_scored():
    scored = scenes.odr("score", shutil.copytree(FIRST / "batch", "batch") + "/towers.jsonl")
    assert (scored.returncode, "50.0%" in scored.stdout) == (0, True)


def test_notes_are_found_whole():
    library = odr.Library(Path(shutil.copytree(FIRST / "home", "home-1")), embedding_model="none")
    note = library.show(library.search("north tower", kind="finding")[0].id)
    assert (note.confidence, note.topics, note.sources[0].locator) == (
        "verified",
        ["skerrow", "towers"],
        "§ About north",
    )
    assert len(list(library.notes())) == 4


@pytest.mark.parametrize(
    ("sample", "file", "command"),
    [
        ("report-run", "events.jsonl", ["runs", "show", "copy"]),
        ("report-run", "result.json", ["runs", "show", "copy"]),
        ("batch", "towers.jsonl", ["score", "copy/towers.jsonl"]),
        ("batch", "towers.manifest.json", ["score", "copy/towers.jsonl"]),
    ],
)
def test_a_newer_format_is_refused_in_one_line(sample, file, command):
    path = Path(shutil.copytree(FIRST / sample, "copy"), file)
    path.write_text(path.read_text().replace('"format_version": 1', '"format_version": 2'))
    refused = scenes.odr(*command)
    assert (refused.returncode, len(refused.stderr.splitlines()), "newer" in refused.stderr) == (2, 1, True)


def test_a_newer_note_is_named_and_left_alone():
    home = Path(shutil.copytree(FIRST / "home", "home-1"))
    [path] = home.glob("library/notes/the-north*")
    path.write_text(path.read_text().replace("odr_format: 1", "odr_format: 2"))
    warnings = odr.Library(home, embedding_model="none").search("north tower").warnings
    assert any(path.name in warning and "upgrade" in warning for warning in warnings)
