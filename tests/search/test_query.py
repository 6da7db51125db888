import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from open_deep_research.search.query import plain_words, shorten, unquoted


@pytest.mark.parametrize(
    ("query", "chars", "expected"),
    [
        ("one two three four five six site:a.org -mice", 32, "one two three site:a.org -mice"),
        ('one two three four "field vole"', 20, 'one two "field vole"'),
        ("one two three four five six site:a.org OR site:b.org", 36, "one two site:a.org OR site:b.org"),
        ("one OR seventeen", 10, "one"),
        ("東" * 600 + " site:a.jp", 40, "東" * 30 + " site:a.jp"),
        ('"' + "word " * 50 + 'end"', 16, "word word word"),
    ],
)
def test_shorten(query, chars, expected):
    assert shorten(query, chars, 50) == expected


TERMS = st.sampled_from(["vole", "OR", '"', '"a b"', "site:a.org", "-mice", "東" * 90, f"inurl:{'a' * 500}"])


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(TERMS, max_size=80), st.integers(100, 400), st.integers(8, 50))
def test_a_shortened_query_fits_and_is_not_empty(terms, chars, words):
    short = shorten(" ".join([*terms, "vole"]), chars, words)
    assert 0 < len(short) <= chars and len(short.split()) <= words


def test_a_query_of_one_huge_operator_is_cut():
    assert shorten(f"inurl:{'a' * 500}", 10, 50) == "inurl:aaaa"


def test_loosening():
    query = '“field vole” "diet" -"house mouse" site:a.org OR intitle:"red list" -5'
    assert unquoted(query) == 'field vole diet -"house mouse" site:a.org OR intitle:"red list" -5'
    assert plain_words(query) == "field vole diet a.org red list -5"
