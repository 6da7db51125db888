"""Marking with a tolerance and a judge."""

import json
from pathlib import Path

import pytest

from open_deep_research.cli.main import main
from open_deep_research.evals.marking import Marking
from tests.support.batches import RESULTS, lines, script_sums, write_questions


@pytest.mark.parametrize(
    ("answer", "key", "verdict"),
    [
        ("$1,577 million", "$1577.00", True),
        ("1.58 billion USD in FY2018", "$1577.00", True),
        ("1,577 billion", "$1577.00", False),
        ("1,610", "$1577.00", False),
        ("-1577", "$1577.00", False),
        ("1.94%", "1.9%", True),
        ("0.019", "1.9%", True),
        ("2.0%", "1.9%", False),
        ("3.4", "3", False),
        ("1955", "1954", False),
        ("1577 or 1200", "1577", None),
        ("36%", "36%, since sales fell", None),
    ],
)
def test_a_figure_is_marked_by_tolerance_and_the_rest_is_left_to_the_judge(answer, key, verdict):
    row = {"prediction": answer, "question": "How much, in millions?", "status": "answered"}
    assert Marking(0.01, judge=True).verdict("custom", row, [key]) is verdict
    assert Marking(0.01).verdict("custom", row, [key]) is bool(verdict)


def test_finding_no_answer_is_right_only_where_there_is_none():
    row = {"prediction": None, "status": "unanswered"}
    assert Marking(judge=True).verdict("custom", row, ["Not answerable"]) is True
    assert Marking(judge=True).verdict("custom", row, ["7"]) is False
    assert Marking(judge=True).verdict("custom", row | {"stopped_by": "limit"}, ["Not answerable"]) is False


def test_a_batch_is_marked_and_can_be_marked_again_more_loosely(server, capsys):
    def outcomes(*flags):
        capsys.readouterr()
        assert main(["score", str(RESULTS), "--json", *flags]) == 0
        return json.loads(capsys.readouterr().out)["runs"][0]["outcomes"]

    write_questions(4, t1={"answer": "$2.01"}, t2={"answer": "4.2"}, t3={"answer": "Six, as it is doubled"})
    script_sums(server)
    assert main(["batch", "sums.jsonl", "--tolerance", "1%", *server.flags()]) == 0
    assert {row["task_id"]: row["is_correct"] for row in lines()} == {"t0": True, "t1": True, "t2": False, "t3": False}
    before = Path(RESULTS).read_bytes()
    assert outcomes() == {"correct": 2, "wrong_answer": 2}
    assert outcomes("--tolerance", "0.1", "--judge") == {"correct": 3, "unjudged": 1}
    server.script(other="VERDICT: correct")
    assert outcomes("--tolerance", "0.1", "--judge", *server.flags()[:4]) == {"correct": 4}
    assert Path(RESULTS).read_bytes() == before
