"""The keyless judge, with its real model, and the cross-validation that fits it."""

import random

import pytest

import open_deep_research as odr
from open_deep_research.core.budget import Budget
from open_deep_research.models.embedded import Inference
from open_deep_research.verification.embedded_judge import Reading
from open_deep_research.verification.legacy_judge import judge_as_released
from open_deep_research.verification.literals import in_units_of, missing_literals
from open_deep_research.verification.verifier import Case
from scripts.cross_validation import Example, cross_validate

FERRY = "The ferry to Varde takes 90 minutes. It is made of steel, and carried 4,100 people in FY17."


@pytest.mark.parametrize(
    ("claim", "status", "code"),
    [
        ("The ferry to Varde takes 1.5 hours.", "supported", None),
        ("The ferry carried 4,100 people in fiscal 2017.", "supported", None),
        ("The ferry to Varde takes 2.5 hours.", "disputed", "contradicted"),
        ("The ferry is made of wood.", "disputed", "contradicted"),
        ("The ferry's captain was born in 1961.", "disputed", "not found"),
        ("Puffins nest on the northern cliffs.", "disputed", "not found"),
        ("The ferry to Varde is made of steel and has a restaurant.", "partly supported", None),
    ],
)
def test_a_conflict_is_told_apart_from_silence(claim, status, code):
    pytest.importorskip("torch")
    verdict = odr.check_claim(claim, FERRY, model_id="embedded")
    assert (verdict.status, verdict.code) == (status, code), verdict.reason


@pytest.mark.parametrize(
    ("claim", "evidence", "reworded"),
    [
        ("It takes over 1.5 hours to go 2 km.", "2000 m in 90 minutes", "It takes over 90 minutes to go 2000 m."),
        ("It takes 1 hour 30 minutes.", "5400 seconds", "It takes 5400 seconds."),
        ("It fell to -20 °C.", "a low of -4 °F", "It fell to -4 °F."),
        ("It takes 1.5 hours.", "90 minutes, or 1.5 hours", "It takes 1.5 hours."),
        ("It takes 2 hours.", "90 minutes", "It takes 2 hours."),
    ],
)
def test_a_quantity_is_reworded_only_if_it_is_equal(claim, evidence, reworded):
    assert in_units_of(claim, [evidence]) == reworded


def test_released_runs_convert_nothing():
    claim, evidence = "In 2017, and in FY19, it took 1.5 hours at 3 pm.", ["FY17: 90 minutes at 15:00"]
    assert missing_literals(claim, evidence, converting=False) == ["2017", "1.5", "3"]
    assert missing_literals(claim, evidence) == ["19"]


def test_released_runs_keep_their_judge():
    pytest.importorskip("torch")
    verdict = judge_as_released(Case("The ferry is made of wood.", (FERRY,)), Budget())
    assert (verdict.status, verdict.code) == ("disputed", None)


def test_cross_validation_finds_a_signal_and_none_in_noise():
    chance = random.Random(1)
    scores = [chance.choice([0.05, 0.95]) for _ in range(60)]

    def accuracy(labels):
        examples = [
            Example(Reading("a ferry", "a ferry"), Inference(score, 1 - score, 0), False, label, "made up")
            for score, label in zip(scores, labels, strict=True)
        ]
        return cross_validate(examples)["made up"]

    assert accuracy([score > 0.5 for score in scores]) == 100
    assert accuracy([chance.random() > 0.5 for _ in scores]) < 65
