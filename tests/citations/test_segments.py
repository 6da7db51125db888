import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import open_deep_research as odr
from open_deep_research.citations.segments import Address, CodeSpan, Flag, Labels, Marker, Prose, addresses_in, parse
from open_deep_research.citations.statements import statements
from open_deep_research.verification.literals import missing_literals
from tests.support.model_server import call
from tests.support.scenes import FACT, QUESTION, page, script_calls, script_lookup

PIECES = ["[@abc2def]", "[1]", "[1, 2]", "[⚠ disputed: no]", "`", "```\n", "\n", " ", "[", "]", "(", ")", "@", "a"]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*PIECES, "https://a.example/b", "."]), max_size=25).map("".join))
def test_segments_cover_the_text_in_order(text):
    segments = parse(text)
    assert "".join(segment.text for segment in segments) == text
    assert all(text[segment.start : segment.end] == segment.text for segment in segments)


@pytest.mark.parametrize(
    ("text", "kinds"),
    [
        ("Tall [@abc2def; @ghi3jkl].", [Prose, Labels, Prose]),
        ("Tall [2] [⚠ uncited]", [Prose, Marker, Prose, Flag]),
        ("[1](https://a.example/)", [Address]),
        ("`grid[0][1]`", [CodeSpan]),
        ("```\nget('https://a.example')[1]\n```", [CodeSpan]),
        ("```\nfinal_answer('41 [@abc2def]')\n```", [CodeSpan, Labels, CodeSpan]),
    ],
)
def test_each_kind_is_told_apart(text, kinds):
    assert [type(segment) for segment in parse(text)] == kinds


@pytest.mark.parametrize("url", ["https://w.example/Mercury_(planet)", "https://w.example/Moore's_law?a=1#b"])
@pytest.mark.parametrize("form", ["See {}.", "({})", "<{}>", "[it]({})", "**{}**,", "'{}'", "|{}|"])
def test_an_address_is_found_whole_whatever_stands_round_it(url, form):
    assert addresses_in(form.format(url)) == [url]


def test_numbering_drops_a_repeated_citation_but_no_subscript(server, site):
    script_lookup(server, site)
    server.script(
        writer=lambda p: "It is grid[0][0] and a[1][1] {0}{0}.\nFINAL ANSWER: 41".format(p.label("41 metres"))
    )
    assert odr.ask(QUESTION, **server.settings()).explanation == "It is grid[0][0] and `a[1][1]` [1]."


@pytest.mark.parametrize(
    ("written", "stays"),
    [
        ("https://example.com/wiki/Paris_Hilton", True),
        ("http://www.example.com/wiki/Paris_Hilton/#Life", True),
        ("https://example.com/wiki/Paris", False),
        ("https://example.co", False),
    ],
)
def test_only_a_whole_address_counts_as_seen(server, site, written, stays):
    url = site.add("/a", page(f'{FACT} <a href="https://example.com/wiki/Paris_Hilton">She</a> has seen it.'))
    script_calls(server, call("visit_page", url=url))
    server.script(writer=f"See {written} for more.\nFINAL ANSWER: done")
    assert (written in odr.ask(QUESTION, **server.settings()).explanation) == stays


def test_a_padded_cell_and_a_long_list_are_read_like_short_ones():
    """`scripts/bench_text.py` has the timing."""
    padding, ones = " " * 100_000, "1, " * 3000
    *_, row, sentence = statements(f"| Tower{padding}| Height |\n|-|-|\n| north{padding}| 41 [@abc2def] |\n\n{ones}41.")
    assert (row.words, row.labels) == ("Tower: north; Height: 41", ("abc2def",))
    assert missing_literals(sentence.words, [FACT]) == ["1"]
