"""A run loses nothing to a full disk, and no finished model call is paid for twice."""

import random
import shutil
import time
from pathlib import Path

import pytest

import open_deep_research as odr
from open_deep_research.cli.main import main
from open_deep_research.core.errors import StorageError
from open_deep_research.core.events import EVENT, ModelCalled, RunEnded
from open_deep_research.runs.folder import RunFolder
from open_deep_research.runs.log import read_events
from tests.support.disk import Disk
from tests.support.model_server import code
from tests.support.scenes import QUESTION, script_lookup, script_survey


@pytest.fixture
def disk(monkeypatch):
    return Disk(monkeypatch)


def only_run():
    [folder] = RunFolder.all_in(odr.Settings().storage)
    return folder


def whole_events(folder):
    """Read strictly: each line is one event, and none is missing."""
    events = [EVENT.validate_json(line) for line in folder.events.read_bytes().splitlines()]
    assert [event.seq for event in events] == list(range(1, len(events) + 1))
    assert not list(folder.path.rglob("*.part"))
    return events


def substance(result):
    return result.status, result.answer, result.warnings, sorted(each.quote for each in result.citations)


def test_a_parallel_run_waits_out_two_seconds_of_full_disk(server, site, disk):
    answer, since = script_survey(server, site), []
    server.script(check="1: supported | the heights add up to it")
    expected, calls = odr.ask("How tall are the towers together?", **server.settings()), server.replies
    shutil.rmtree("output")

    def fill(prompt):
        if prompt.role == "researcher" and prompt.turn == 1:
            since.append(time.monotonic())

    server.before = fill
    disk.refuses = lambda path, size: since and time.monotonic() < since[0] + 2
    result = odr.ask("How tall are the towers together?", **server.settings())
    assert len(disk.refused) > 3
    assert result.answer == answer
    assert substance(result) == substance(expected)
    assert server.replies == 2 * calls
    events = whole_events(only_run())
    assert sum(isinstance(event, ModelCalled) for event in events) == calls
    assert isinstance(events[-1], RunEnded)
    assert substance(odr.replay(result.run_id)) == substance(result)


def test_nothing_more_is_spent_while_the_disk_stays_full(server, site, disk, capsys):
    answer = script_survey(server, site)
    server.script(check="1: supported | the heights add up to it")
    disk.wait_briefly()
    disk.refuses = lambda path, size: len(server.prompts) >= 2
    assert main(["ask", "How tall are the towers together?", "--quiet", *server.flags()]) == 1
    assert "events.jsonl (No space left on device)" in capsys.readouterr().err
    # The manager's first call, and at most one of each researcher's.
    assert len(server.prompts) <= 4
    whole_events(only_run())
    disk.make_room()
    assert odr.resume(only_run().id).answer == answer


@pytest.mark.parametrize("times", [1, 3], ids=["a moment", "until the run gives up"])
def test_a_failed_write_at_any_point_changes_no_answer_and_repeats_no_call(server, site, disk, times):
    script_lookup(server, site)
    Path("notes.txt").write_text("The keeper is called Ada.")
    settings = server.settings(files=["notes.txt"])
    disk.wait_briefly()
    expected = odr.ask(QUESTION, **settings)
    calls, points, stopped = server.replies, list(range(1, disk.writes + 1)), 0
    assert (expected.answer, len(points) > 30) == ("41", True)
    random.Random(16).shuffle(points)
    for point in points:
        shutil.rmtree("output")
        server.replies = 0
        disk.fail_write(point, times)
        try:
            result = odr.ask(QUESTION, **settings)
        except StorageError:
            stopped += 1
            runs = RunFolder.all_in(odr.Settings().storage)
            disk.make_room()
            result = odr.resume(runs[0].id) if runs else odr.ask(QUESTION, **settings)
        assert disk.refused, point
        assert (substance(result), server.replies) == (substance(expected), calls), (point, disk.refused)
        assert sum(isinstance(event, ModelCalled) for event in whole_events(only_run())) == calls
    assert stopped == 0 if times == 1 else stopped > 10


def test_a_resume_that_meets_a_full_disk_can_be_resumed(server, site, disk):
    script_lookup(server, site)
    disk.wait_briefly()
    disk.refuses = lambda path, size: path.parent.name == "sources"
    with pytest.raises(OSError, match="sources"):
        odr.ask(QUESTION, **server.settings())
    for refuses in (lambda path, size: True, lambda path, size: path.name == "events.jsonl"):
        disk.refuses = refuses
        with pytest.raises(StorageError):
            odr.resume(only_run().id)
    disk.make_room()
    assert (odr.resume(only_run().id).answer, server.replies) == ("41", 5)


def test_a_log_that_is_torn_at_any_line_opens(server, site):
    script_lookup(server, site)
    result, rng = odr.ask(QUESTION, **server.settings()), random.Random(16)
    folder = only_run()
    lines, events = folder.events.read_bytes().splitlines(keepends=True), list(read_events(folder.events))
    for at in range(1, len(lines) - 1):
        cuts = (1, 5, rng.randrange(1, len(lines[at]) - 1))
        for torn in [lines[at][:cut] + end for cut in cuts for end in (b"", b"\n", b"\0" * 9, lines[at][:20])]:
            folder.events.write_bytes(b"".join([*lines[:at], torn, *lines[at + 1 :]]))
            assert list(read_events(folder.events)) == events[:at] + events[at + 1 :], torn
    assert main(["runs", "show", result.run_id]) == 0
    for damaged in (b"not JSON\n", b'{"seq": 2, "type": "unknown"}\n'):
        folder.events.write_bytes(b"".join([lines[0], damaged, *lines[1:]]))
        with pytest.raises(odr.SetupError, match=r"Line 2 .* is damaged"):
            list(read_events(folder.events))


@pytest.mark.parametrize("kind", ["source_stored", "passages_shown", "model_called", "observed"])
def test_a_run_with_a_torn_log_is_resumed(server, site, kind):
    script_lookup(server, site)
    expected, folder = odr.ask(QUESTION, **server.settings()), only_run()
    lines = folder.events.read_bytes().splitlines(keepends=True)[:-1]
    at = max(at for at, event in enumerate(read_events(folder.events)) if event.type == kind)
    folder.events.write_bytes(b"".join([*lines[:at], lines[at][:60], *lines[at + 1 :]]))
    (folder.path / "result.json").unlink()
    assert substance(odr.resume(folder.id)) == substance(expected)
    assert server.replies == 5 + (kind == "model_called")
    numbers = [event.seq for event in read_events(folder.events)]
    assert numbers == sorted(set(numbers))
    assert substance(odr.replay(folder.id)) == substance(expected)


def test_copies_leave_the_work_folder_and_what_the_code_made_stays(server):
    for name in ("read.txt", "changed.txt"):
        Path(name).write_text(f"This is {name}.")
    source = """import os
open('changed.txt', 'w').write('This is another one.')
open('made.txt', 'w').write('new')
os.makedirs('.cache/fonts')
final_answer('done')"""
    server.script(manager=code(source), writer="FINAL ANSWER: done")
    odr.ask(QUESTION, **server.settings(files=["read.txt", "changed.txt"]))
    assert sorted(path.name for path in only_run().work.iterdir()) == ["changed.txt", "made.txt"]
