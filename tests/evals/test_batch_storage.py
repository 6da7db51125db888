"""A batch on a disk that fills, and what its runs keep there."""

import json
import random
import shutil
from pathlib import Path

import pytest

import open_deep_research as odr
from open_deep_research.cli.main import main
from open_deep_research.core.budget import Budget
from open_deep_research.evals.marks import judge_unjudged, mark_run
from open_deep_research.evals.results import read_rows
from tests.support.batches import CALLS, RESULTS, assert_all_right, lines, number_in, script_sums, write_questions
from tests.support.disk import Disk, bytes_kept
from tests.support.model_server import code
from tests.support.scenes import FACT, filler, page, script_lookup


@pytest.fixture
def disk(monkeypatch):
    disk = Disk(monkeypatch)
    disk.wait_briefly()
    return disk


def batch(server, *flags):
    return main(["batch", "sums.jsonl", "--quiet", *server.flags(), *flags])


def test_a_page_that_does_not_fit_stops_the_batch_and_the_next_resume_finishes(server, site, disk, capsys):
    script_lookup(server, site)
    site.add("/light", page(FACT, *filler(300)))
    write_questions(1)
    disk.refuses = lambda path, size: size > 100_000
    assert batch(server) == 1
    assert "No space left on device" in capsys.readouterr().err
    assert lines() == []
    assert not any("No space" in prompt.text for prompt in server.prompts)
    disk.make_room()
    assert batch(server) == 0
    assert [(row["status"], row["prediction"]) for row in lines()] == [("answered", "41")]
    assert server.replies == 5


@pytest.mark.parametrize(("times", "at_once"), [(1, 2), (3, 1)], ids=["a moment", "until the batch gives up"])
def test_a_failed_write_at_any_point_changes_no_row_and_repeats_no_call(server, disk, times, at_once):
    script_sums(server)
    write_questions(2)
    assert batch(server) == 0
    points, stopped = list(range(1, disk.writes + 1)), 0
    assert len(points) > 30
    random.Random(16).shuffle(points)
    for point in points:
        shutil.rmtree("output")
        server.replies = 0
        disk.fail_write(point, times)
        if batch(server, "--concurrency", str(at_once)):
            stopped += 1
            disk.make_room()
            assert batch(server) == 0
        assert disk.refused, point
        assert_all_right(2)
        assert server.replies == 2 * CALLS, (point, disk.refused)
    # Before its first task a batch has nothing to lose, and does not wait.
    assert stopped < 6 if times == 1 else stopped > 10


@pytest.mark.parametrize("end", [b"", b"\n"])
def test_a_row_that_is_torn_in_mid_file_is_written_again_from_its_run(server, end):
    script_sums(server)
    write_questions(3)
    assert batch(server, "--concurrency", "1") == 0
    first, second, third = RESULTS.read_bytes().splitlines(keepends=True)
    RESULTS.write_bytes(first + second[:300] + end + third)
    assert [row["task_id"] for row in read_rows(RESULTS)] == ["t0", "t2"]
    assert batch(server) == 0
    assert_all_right(3)
    assert server.replies == 3 * CALLS


@pytest.mark.parametrize(("times", "calls"), [(1, 4), (2, 5)], ids=["a moment", "until it gives up"])
def test_a_verdict_that_does_not_fit_is_undone_and_spoils_no_other(server, disk, times, calls):
    server.script(other="VERDICT: correct")
    RESULTS.parent.mkdir(parents=True)
    rows = [{"task_id": n, "question": f"Bird {n}?", "prediction": "A tern", "true_answer": "Tern"} for n in range(4)]
    RESULTS.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    RESULTS.with_suffix(".manifest.json").write_text('{"benchmark": "simpleqa"}')
    settings = odr.Settings(**server.settings())
    disk.fail_write(2, times)
    if times > 1:
        with pytest.raises(OSError, match="No space left"):
            judge_unjudged(RESULTS, settings, Budget(), 1)
        assert server.replies == 2
    judge_unjudged(RESULTS, settings, Budget(), 1)
    assert (len(lines(RESULTS.with_suffix(".verdicts"))), server.replies) == (4, calls)
    assert [mark.outcome for mark in mark_run(RESULTS).marks.values()] == ["correct"] * 4


def test_rows_that_share_a_file_store_it_once_and_cannot_harm_each_other(server):
    text = "\n\n".join(filler(4400))
    Path("register.txt").write_text(text)
    assert len(text) > 2_000_000
    write_questions(8, **{f"t{n}": {"file": "register.txt"} for n in range(8)})
    source = """size = len(open('register.txt').read())
open('register.txt', 'w').write('spoilt')
open('scratch.txt', 'w').write('x' * 500_000)
final_answer(f'Sum={{size - {} + 2 * {}}}')"""
    script_sums(server)
    server.script(manager=lambda prompt: code(source.format(len(text), number_in(prompt))))
    assert batch(server) == 0
    assert_all_right(8)
    # The file and its text, once each.
    assert bytes_kept("output") < 2.5 * len(text)
    *others, last = sorted(Path("output/runs").iterdir())
    assert [path.read_text() == text for path in Path("output/runs").glob("*/files/*")] == [True] * 8
    for folder in others:
        shutil.rmtree(folder)
    Path("register.txt").unlink()
    [row] = [row for row in lines() if row["run_id"] == last.name]
    replayed = odr.replay(last.name)
    assert (replayed.answer, replayed.warnings) == (row["prediction"], row["warnings"])
    shutil.rmtree(last)
    assert list(Path("output/runs").iterdir()) == []
