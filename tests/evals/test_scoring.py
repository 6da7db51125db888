import subprocess
import sys
from itertools import combinations
from math import comb

import pytest

from open_deep_research import question_scorer
from open_deep_research.evals.statistics import mcnemar_p, pass_at, wilson_interval


@pytest.mark.parametrize(
    ("truth", "right", "wrong"),
    [
        ("2000", ["$2,000", "2e3", 2000], ["2 000", None]),
        ("23", ["23.0", "23.", "23%"], ["23 km", "FINAL ANSWER: 23", ""]),
        ("0.25", [".25"], ["1/4"]),
        ("x, y", ["X;Y"], ["y, x", "x, y.", "x", "x, y, z"]),
        ("7, 2000", ["7.0; $2000"], ["7, 2,000"]),
        ("2,000", ["2, 0"], ["2000"]),
        ("Barn owl", ["barnowl."], ["the barn owl"]),
        ("D'Arcy", ["darcy"], ["D’Arcy", "D'Arçy"]),
        ("None", [None], [""]),
    ],
)
def test_gaias_rule(truth, right, wrong):
    assert all(question_scorer(answer, truth) for answer in right)
    assert not any(question_scorer(answer, truth) for answer in wrong)


def test_the_scorer_imports_nothing_heavy():
    code = "import sys; from open_deep_research import question_scorer; sys.exit('pydantic' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_wilson_interval_matches_newcombes_1998_examples():
    assert wilson_interval(81, 263) == pytest.approx((0.2553, 0.3662), abs=5e-5)
    assert wilson_interval(0, 20) == pytest.approx((0, 0.1611), abs=5e-5)
    assert wilson_interval(29, 29) == pytest.approx((0.8830, 1), abs=5e-5)


def test_mcnemar_is_the_binomial_tail():
    for a in range(12):
        for b in range(12):
            as_uneven = sum(comb(a + b, k) for k in range(a + b + 1) if abs(2 * k - a - b) >= abs(a - b))
            assert mcnemar_p(a, b) == pytest.approx(as_uneven / 2 ** (a + b))
    assert 0.02 < mcnemar_p(2000, 2140) < 0.04


def test_pass_at_k_is_the_share_of_draws_with_a_right_attempt():
    for correct in range(6):
        for k in range(1, 6):
            draws = list(combinations([True] * correct + [False] * (5 - correct), k))
            assert pass_at(k, correct, 5) == pytest.approx(sum(map(any, draws)) / len(draws))
