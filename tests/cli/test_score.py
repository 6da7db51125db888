import json
from pathlib import Path

import pytest
from bs4 import BeautifulSoup

from open_deep_research.cli.main import main
from open_deep_research.evals.scores import score


def results(name, answers, benchmark="gaia", selected=0, **shared):
    """Each answer is a prediction, or the keys that differ from a plain row's."""
    plain = {"format_version": 1, "status": "answered", "true_answer": "7", "task": "1", "cost_usd": 0.5, "seconds": 2}
    rows = [
        plain
        | {"task_id": f"t{at}", "question": f"Q{at}?", "prediction": each}
        | shared
        | (each if isinstance(each, dict) else {})
        for at, each in enumerate(answers)
    ]
    Path(f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    task_ids = [f"t{at}" for at in range(selected or len(rows))]
    Path(f"{name}.manifest.json").write_text(json.dumps({"benchmark": benchmark, "task_ids": task_ids}))
    return Path(f"{name}.jsonl")


FAILED = {"prediction": "7", "status": "failed", "agent_error": "It broke"}


def test_errors_and_missing_tasks_count_as_wrong(capsys):
    limited = {"prediction": "8", "iteration_limit_exceeded": True, "task": 2}
    results("a", ["7.0", {"prediction": "8", "is_correct": True}, None, FAILED, limited], selected=6)
    assert main(["score", "a.jsonl", "--json"]) == 0
    [run] = json.loads(capsys.readouterr().out)["runs"]
    assert (run["correct"], run["total"], run["cost_usd"], run["seconds"]) == (1, 6, 2.5, 10)
    assert run["outcomes"] == dict.fromkeys(
        ["correct", "wrong_answer", "limit_reached", "no_answer", "error", "missing"], 1
    )
    assert {level: part["total"] for level, part in run["levels"].items()} == {"1": 4, "2": 1, "unknown": 1}
    assert run["errors"] == {"It broke": 1}


def test_several_runs():
    answers = {"a": ["7", "7", "8", FAILED], "b": ["7.0", "8", "8", FAILED], "c": ["9", "9", "7", "7"]}
    paths = [results(name, each) for name, each in answers.items()]
    found = score(paths)
    assert [(pair.only_first, pair.only_second) for pair in found.comparisons] == [(1, 0), (2, 2), (1, 2)]
    assert found.combined.pass_at_k == pytest.approx({1: 5 / 12, 2: 3 / 4, 3: 1})
    assert found.combined.majority_vote == pytest.approx((1 + 1 / 3 + 0 + 1) / 4)
    assert score(paths[::-1]).combined == found.combined


def test_other_questions_under_the_same_ids_are_not_compared():
    found = score([results("a", ["7"]), results("b", ["7"], question="Another?")])
    assert (found.comparisons, found.combined) == ([], None)


def test_the_smolagents_examples_rows():
    times = {"start_time": "2025-01-01 10:00:00", "end_time": "2025-01-01 10:01:00"}
    Path("old.jsonl").write_text(json.dumps({"task_id": "a", "prediction": 7, "true_answer": "7", "task": 1} | times))
    [run] = score([Path("old.jsonl")]).runs
    assert (run.accuracy, run.seconds, run.cost_usd) == (1, 60, None)


def test_a_submission_has_every_task_as_text(capsys):
    results("a", [42, FAILED], selected=3, true_answer="?")
    assert main(["score", "a.jsonl", "--submission", "out/s.jsonl", "--html", "a.html"]) == 0
    lines = [json.loads(line) for line in Path("out/s.jsonl").read_text().splitlines()]
    assert lines == [{"task_id": f"t{at}", "model_answer": answer} for at, answer in enumerate(["42", "", ""])]
    assert "%" not in capsys.readouterr().out


def test_verdicts_are_paid_for_once(server, capsys):
    server.script(other=lambda prompt: f"VERDICT: {'correct' if 'seven' in prompt.task else 'incorrect'}")
    rows = ["seven", "eight", FAILED, {"prediction": "VII", "is_correct": True}]
    path = results("a", rows, "frames")
    assert main(["score", "a.jsonl"]) == 0
    assert "no verdict on 2 answers" in capsys.readouterr().err
    command = ["score", "a.jsonl", *server.flags()[:4]]
    assert main(command) == main(command) == 0
    assert (server.replies, score([path]).runs[0].correct) == (2, 2)
    with Path("a.verdicts").open("a") as file:
        file.write('\n{"format_ver')
    results("a", ["seven", "seven, I think", *rows[2:]], "frames")
    assert main(command) == 0
    assert (server.replies, score([path]).runs[0].correct) == (3, 3)


def test_judging_stops_at_the_cost_limit(server, capsys):
    server.script(other="VERDICT: correct")
    results("a", ["seven"] * 40, "frames")
    assert main(["score", "a.jsonl", *server.flags()[:4], "--price", "10,10", "--max-cost", "0.03"]) == 0
    assert 0 < (server.input_tokens + server.output_tokens) * 1e-5 <= 0.03
    assert "lower bound" in capsys.readouterr().err


def test_text_stays_text_in_the_page():
    markup = '"><script>x</script><img src=y>'
    results("a", ["7", FAILED | {"agent_error": markup}], task=markup, leak_flags=[markup], agent_name=markup)
    assert main(["score", "a.jsonl", str(results("b", ["7", "7"])), "--html", "a.html"]) == 0
    page = BeautifulSoup(Path("a.html").read_bytes(), "html.parser")
    assert not page.select("script, [src], [href]")
    assert markup in page.text
    assert page.select("svg rect[width='50.0%']")


@pytest.mark.parametrize(
    ("more", "cause"),
    [(["--submission", "a.jsonl"], "would be lost"), (["./a.jsonl"], "twice"), (["none.jsonl"], "Cannot read")],
)
def test_refusals(more, cause, capsys):
    before = results("a", ["7"]).read_bytes()
    assert main(["score", "a.jsonl", *more]) == 2
    assert cause in capsys.readouterr().err
    assert Path("a.jsonl").read_bytes() == before
