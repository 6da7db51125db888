import random
import re

import pytest

from open_deep_research.core.evidence import Document, Mark, Passage, Source, without_links
from open_deep_research.retrieval.passages import MAX_LENGTH, MAX_VISIBLE, best_quote, cut

SENTENCE = "The ferry leaves the north pier at dawn and returns before dark. "
LINK = "[the harbour. Rules](https://example.org/a_(b)/" + "long/" * 20 + ")"


def source(text, marks=()):
    return Source("https://example.org/", Document(text, "Title", marks))


def texts(text, marks=()):
    return [passage.text for passage in cut(source(text, marks))]


def quote(text, about):
    return best_quote(Passage(source(text), 0, len(text)), about).text


@pytest.mark.parametrize("seed", range(60))
def test_passages_cover_any_text_in_order_within_bounds_and_keep_links_whole(seed):
    chance = random.Random(seed)
    blocks = [
        SENTENCE,
        LINK,
        "\n\n",
        "\n",
        "\r\n",
        "\n## Heading\n",
        "| a | b |\n",
        "東京" * 300,
        "x" * 700,
        "\0",
        " " * 900,
    ]
    text = "".join(chance.choices(blocks, [chance.random() ** 3 for _ in blocks], k=150))
    passages = cut(source(text))
    position = 0
    for passage in passages:
        assert passage.start >= position and not text[position : passage.start].strip()
        assert passage.text == passage.text.strip() != ""
        assert len(without_links(passage.text)) <= MAX_VISIBLE and len(passage.text) <= MAX_LENGTH
        found = best_quote(passage, "ferry rules 東京")
        assert passage.start <= found.start < found.end <= passage.end
        assert len(without_links(found.text)) <= MAX_VISIBLE
        position = passage.end
    assert not text[position:].strip()
    assert sum(passage.text.count(LINK) for passage in passages) == text.count(LINK)


@pytest.mark.parametrize("text", ["語" * 60_000, f"![](data:{'A' * 60_000})", "[](u)" * 12_000, "[" * 60_000])
def test_text_with_nowhere_to_break_is_still_bounded(text):
    pieces = texts(text)
    assert "".join(pieces) == text
    assert all(len(piece) <= MAX_LENGTH for piece in pieces) and len(pieces) <= 61


def test_blank_text_has_no_passages():
    assert texts("") == texts(" \n\n\t") == []


def test_prose_breaks_between_sentences_and_tables_between_rows():
    assert all(piece.endswith("dark.") and len(piece) > 250 for piece in texts(SENTENCE * 100))
    table = "".join(f"| row {n}. Next | value {n} |\n" for n in range(500))
    assert all(re.fullmatch(r"\| row.*value \d+ \|", piece, re.DOTALL) for piece in texts(table))


def test_headings_start_a_passage_and_stay_with_their_text():
    assert texts("# Guide\n\n## Fares\n\nTwo coins.\n\n## Times\n\nAt dawn.") == [
        "# Guide\n\n## Fares\n\nTwo coins.",
        "## Times\n\nAt dawn.",
    ]


def test_a_term_stays_with_its_definition():
    text = "".join(f"**ferry.option_{n}(value)**\n\n{SENTENCE * (1 + n % 9)}\n\n" for n in range(40))
    assert all(piece.startswith("**ferry") and piece.endswith("dark.") for piece in texts(text))


def test_no_passage_runs_across_a_mark():
    passages = cut(source("First page. Second page.", (Mark(0, "p. 1"), Mark(12, "p. 2"))))
    assert [(passage.text, passage.locator) for passage in passages] == [
        ("First page.", "p. 1"),
        ("Second page.", "p. 2"),
    ]


def test_link_targets_do_not_count_toward_size():
    assert len(texts(f"{LINK} " * 15)) == 1


@pytest.mark.parametrize(
    ("text", "about", "expected"),
    [
        (f"{SENTENCE}Dr. J. Okafor built it in 1931. It is red.", "1931", "Dr. J. Okafor built it in 1931."),
        ("| Pier | Fare |\n| --- | --- |\n| North | 12 |\n| South | 15 |", "south fare 15", "| South | 15 |"),
        (
            "It rains. Ana owns the mill. She was born in Porto. It is old.",
            "Ana, who owns the mill, was born in Porto",
            "Ana owns the mill. She was born in Porto.",
        ),
        ("今日は雨です。東京の人口は多いです。猫がいます。", "東京の人口", "東京の人口は多いです。"),
        ("One thing. Another thing.", "", "One thing."),
        (
            f"Mobile share of web traffic worldwide\n\n{SENTENCE * 9}Phones now make up 51% globally. It rains.",
            "The mobile share of web traffic worldwide is 51%",
            f"Mobile share of web traffic worldwide\n\n{SENTENCE * 9}Phones now make up 51% globally.",
        ),
        (
            "Sales rose. They were 1,250 in all. Costs fell.",
            "Sales rose to 1250",
            "Sales rose. They were 1,250 in all.",
        ),
        ("| |Year| |\n|-|-|-|\n| |2018|2017|\n|Rent|5|6|\n|Fuel|7|8|", "Fuel was 7 in 2018", "|Fuel|7|8|"),
    ],
)
def test_best_quote(text, about, expected):
    assert quote(text, about) == expected
