"""Accuracy must not fall. Each floor allows about one more miss than docs/benchmarks.md reports."""

from pathlib import Path

import pytest

from scripts.bench_accuracy import score_answers, score_claims, score_retrieval
from scripts.bench_documents import score_documents, score_text
from scripts.scoring import Tally, read_rows

DATA = Path(__file__).parent / "data"
CORPUS, QUESTIONS = DATA / "corpus.jsonl", read_rows(DATA / "questions.jsonl")


def assert_at_least(tally, floors):
    for measure, floor in floors.items():
        assert tally.percentages()[measure] >= floor, "\n".join([measure, *tally.misses])


def test_the_converter():
    tally, totals = score_documents(DATA / "documents")
    assert totals["errors"] == 0, tally.misses
    assert_at_least(tally, {"content found": 97, "rows with cells": 93, "junk avoided": 40})


def test_retrieval_by_keywords():
    assert_at_least(score_retrieval(QUESTIONS, CORPUS, rerank=False), {"single-hop": 91, "multi-hop": 87})


def test_keyless_answers():
    pytest.importorskip("torch")
    tally, _ = score_answers(QUESTIONS[::2], CORPUS)
    assert_at_least(tally, {"exact match": 71, "answers cited": 100, "quotes in corpus": 100})


def test_keyless_claims():
    pytest.importorskip("torch")
    assert_at_least(score_claims(read_rows(DATA / "claims.jsonl")), {"supported": 91, "unsupported": 83})


@pytest.mark.parametrize(
    ("markdown", "found", "cells", "avoided"),
    [
        ("A **tall** [tower](http://a.example/x_(y))\n\n| North | 41 |", 100, 100, 100),
        ("A tall tower\nNorth 41\nLog in", 100, 0, 0),
        ("A tower\n| 41 | North |", 0, 0, 100),
        ("", 0, 0, 0),
    ],
)
def test_the_scoring_of_a_document(markdown, found, cells, avoided):
    case = {"file": "a.html", "contains": ["A tall tower"], "rows": [["North", "41"]], "absent": ["Log in"]}
    score_text(markdown, case, tally := Tally())
    assert tally.percentages() == {"content found": found, "rows with cells": cells, "junk avoided": avoided}
