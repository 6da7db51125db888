import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from open_deep_research.memory.claim_similarity import bears_on, in_conflict, wording
from open_deep_research.retrieval.names import name_spans, names_in


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("The Bank of Ansel hired Dr. Ada Voss in March 1998.", ["Bank of Ansel", "Ada Voss"]),
        ("It sold Skua 2 on eBay, then Skua 2 again.", ["Skua 2", "eBay"]),
        ("Łucja Wałęsa met Jean-Luc O'Neill's sister.", ["Łucja Wałęsa", "Jean-Luc O'Neill"]),
        ("Is it so? They left on Monday.", []),
    ],
)
def test_names_are_found(text, names):
    assert names_in(text) == names


def test_the_first_word_of_each_sentence_can_be_skipped():
    text = "Compare Tern Labs with Kelp. Include prices in the U.S. and Norway."
    assert names_in(text, skip_first_words=True) == ["Tern Labs", "Kelp", "U.S.", "Norway"]


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(["Ada", "The", "of", "May", "2", "U.S.", "é", ",", ".", " ", " ", "\n"])).map("".join))
def test_spans_are_in_order_and_never_blank(text):
    end = 0
    for span in name_spans(text):
        assert end <= span[0]
        assert text[slice(*span)].strip()
        end = span[1]


@pytest.mark.parametrize(
    ("one", "other"), [("Mauritius", "Mauritania"), ("Dominica", "Dominican Republic"), ("Christchurch", "Christiania")]
)
def test_names_that_start_alike_are_different_subjects(one, other):
    claim = wording(f"The population of {one} is 1,260,000.")
    assert not in_conflict(claim, wording(f"The population of {other} is 4,700,000."))
    assert in_conflict(claim, wording(f"The population of {one} is 4,700,000."))
    question = f"What is the total population of {one}?"
    assert not bears_on(question, f"The total population of {other} is 4,700,000.")
    assert bears_on(question, f"The total population of {one} is 1,260,000.")
