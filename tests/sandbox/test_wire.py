import datetime
import itertools
import random
import re
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from open_deep_research.sandbox.base import CodeLimits, keep_going
from open_deep_research.sandbox.child.wire import to_json
from open_deep_research.sandbox.step import CodeRun


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ([np.int64(3), np.float32(0.5), np.bool_(True), np.str_("a")], [3, 0.5, True, "a"]),
        (np.array(["2020-01-02"], "datetime64[ns]"), ["2020-01-02T00:00:00.000000000"]),
        ([pd.NA, pd.NaT, pd.Timestamp("2020-01-02")], [None, None, "2020-01-02T00:00:00"]),
        (pd.Series([5, 6, 7])[1:], [6, 7]),
        (pd.Series([5], index=pd.Index([2020], name="year")), {"2020": 5}),
        (pd.DataFrame({"k": ["a"], "n": [1]}).set_index("k"), [{"k": "a", "n": 1}]),
        ({1: {3, 2}, "mixed": {1, "a"}}, {"1": [2, 3], "mixed": ["a", 1]}),
        ([Decimal("1.10"), datetime.date(2020, 1, 2), b"ab", range(2)], ["1.10", "2020-01-02", "ab", [0, 1]]),
        ("lone \ud800", "lone ?"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_values_become_plain_json(value, expected):
    assert repr(to_json(value)) == repr(expected)


def test_endless_values_are_refused():
    loop = []
    loop.append(loop)
    for value in (loop, itertools.count()):
        with pytest.raises(ValueError, match="pass on"):
            to_json(value)


def test_output_is_cut_the_same_however_it_arrives():
    chance = random.Random(0)
    for _ in range(300):
        limit = chance.randint(50, 120)
        pieces = ["".join(chance.choices("abcé", k=chance.randint(0, 90))) for _ in range(chance.randint(0, 5))]
        step = CodeRun({}, CodeLimits(output_chars=limit), keep_going)
        for piece in pieces:
            step.write(piece)
        whole, output = "".join(pieces), step.finished(None).output
        if len(whole) <= limit:
            assert output == whole
        else:
            head, count, tail = re.split(r"\n\[\.\.\. (\d+) characters cut \.\.\.\]\n", output)
            assert whole.startswith(head) and whole[len(head) + int(count) :] == tail and len(output) <= limit
