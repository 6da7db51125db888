import pytest

from open_deep_research.core.answers import same_answer

SAME = [
    ("$1,200", "1200.0"),
    ("Barn owl.", "the barn Owl"),
    ("41", "41 metres"),
    ("2 million", "2,000,000"),
    ("Ada, Bee", "ada; bee"),
    ("12%", "12"),
]
DIFFERENT = [
    ("5", "-5"),
    ("2", "2 million"),
    ("C++", "C#"),
    ("C", "C++"),
    ("1.5", "15"),
    ("1, 5", "15"),
    ("41 metres", "41 feet"),
    ("3 May 2020", "3 May 2021"),
    ("A", "The"),
    ("", ""),
]


@pytest.mark.parametrize(("one", "other"), SAME)
def test_spellings_of_one_answer_are_the_same(one, other):
    assert same_answer(one, other)
    assert same_answer(other, one)


@pytest.mark.parametrize(("one", "other"), DIFFERENT)
def test_different_values_are_not(one, other):
    assert not same_answer(one, other)
    assert not same_answer(other, one)
