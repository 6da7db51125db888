"""Whole runs with the real models."""

from pathlib import Path

import pytest

import open_deep_research as odr

pytest.importorskip("torch")
SAMPLE = Path(__file__).parents[2] / "data" / "sample"


@pytest.mark.parametrize(
    ("question", "answer", "quote"),
    [
        ("How many pairs of kittiwakes were there in 2023?", "1,480", "|Kittiwake|2,120|1,480|"),
        ("When does the Kittiwake depart from Drummoch?", "07:30", "|Drummoch|Port Ansel|07:30|"),
        ("Why did kittiwakes decline?", "Kittiwakes declined again, probably for lack of sand eels.", "sand eels"),
        ("How tall is the lighthouse? Answer in metres.", "41 metres", "41 metres tall"),
    ],
)
def test_answers_without_a_warning(question, answer, quote):
    result = odr.ask(question, docs=SAMPLE)
    assert (result.answer, result.warnings) == (answer, [])
    assert quote in result.citations[0].quote


@pytest.mark.parametrize(
    ("question", "missing"),
    [
        ("Who designed the Eddystone lighthouse?", "Eddystone"),
        ("How many pairs of puffins were there in 2020?", "2020"),
    ],
)
def test_declines_and_names_what_is_missing(question, missing):
    result = odr.ask(question, docs=SAMPLE)
    assert (result.status, result.answer) == ("unanswered", "")
    assert missing in result.explanation


def test_declines_what_a_document_on_the_subject_does_not_say():
    result = odr.ask("Who paid for the Marrow Point lighthouse?", docs=SAMPLE / "lighthouse.html")
    assert result.status == "unanswered"


def test_warns_when_two_rows_fit():
    assert "unsure" in odr.ask("When does the Sea Pink depart?", docs=SAMPLE).warnings[0]


def test_follow_ups_use_the_earlier_answer_and_replay(monkeypatch):
    first = odr.ask("Who designed the Marrow Point lighthouse?", docs=SAMPLE)
    second = odr.ask("When did she die?", follows=first.run_id)
    third = odr.ask("Where was she born?", follows=second.run_id)
    assert (second.answer, third.answer) == ("1902", "Drummoch")
    monkeypatch.setattr("open_deep_research.core.pretrained.load", pytest.fail)
    assert odr.replay(third.run_id).citations == third.citations
