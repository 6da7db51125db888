import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from open_deep_research.core.evidence import Document, Source
from open_deep_research.retrieval.index import PassageIndex
from open_deep_research.retrieval.reranker import CrossEncoder

PAGES = {
    "constant": "`Z_BEST_SPEED` is level 1 of the nine compression levels that the library knows.",
    "words": "Best speed: z is the speed that is best.",
    "function": "os.eventfd(initval) creates a descriptor and returns it to the caller.",
    "loose": "The eventfd of this os.",
    "upper": "| %G | ISO year with century |",
    "lower": "| %g | short year |",
    "cpp": "Written in C++ long ago.",
    "sharp": "Written in C# long ago.",
    "c": "Written in C.",
    "german": "Die Straße führt über die Donaubrücke zum Kraftwerk.",
    "chinese": "长江是中国最长的河流。",
    "japanese": "私は東京タワーの近くで猫を見た。",
    "link": "See [the timetable](https://example.org/zeppelin).",
}


def index_of(pages, reranker=None):
    index = PassageIndex(reranker)
    for url, text in pages:
        index.add(Source(url, Document(text)))
    return index


def urls(index, query):
    return [passage.source.url for passage in index.search(query)]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("Z_BEST_SPEED", "constant"),
        ("os.eventfd", "function"),
        ("What does %G mean?", "upper"),
        ("%g", "lower"),
        ("C++", "cpp"),
        ("c#", "sharp"),
        ("STRASSE", "german"),
        ("Donau", "german"),
        ("Kraftwerken", "german"),
        ("中国最长的河是什么", "chinese"),
        ("東京", "japanese"),
        ("猫", "japanese"),
        ("ﾀﾜｰ", "japanese"),
        ("timetables", "link"),
    ],
)
def test_finds(query, expected):
    assert urls(index_of(PAGES.items()), query)[0] == expected


def test_link_targets_are_not_searched():
    assert urls(index_of(PAGES.items()), "zeppelin") == []


def test_no_query_is_syntax():
    index, chance = index_of(PAGES.items()), random.Random(0)
    pieces = [
        '"',
        "'",
        "*",
        "(",
        ")",
        " NEAR",
        " OR ",
        " NOT ",
        "body:",
        "^",
        "-",
        "{",
        "\0",
        "\ud800",
        "_",
        "東",
        "ั",
        " ",
    ]
    for _ in range(300):
        noise = "".join(chance.choices(pieces, k=chance.randrange(8)))
        index.search(noise)
        assert "link" in urls(index, f"{noise} timetable {noise}")


def test_an_explanation_outranks_a_list_of_links():
    menu = " ".join(f"[{word}](/{word})" for word in ["tides", "tides table", "piers", "fares", "boats", "maps"])
    pages = [*PAGES.items(), ("menu", menu), ("text", "The moon pulls at the sea and so causes the tides twice a day.")]
    assert urls(index_of(pages), "tides") == ["text", "menu"]


def test_ties_do_not_depend_on_order_repeats_or_threads():
    pages = [(f"page-{n}", "The same words.") for n in range(30)]
    shuffled = PassageIndex()
    with ThreadPoolExecutor(4) as pool:
        list(
            pool.map(
                lambda page: (shuffled.add(Source(page[0], Document(page[1]))), shuffled.search("same")),
                pages[::-1] * 2,
            )
        )
    assert urls(shuffled, "words") == urls(index_of(pages), "words")
    assert len(shuffled.search("words", top=100)) == 30


def test_the_cross_encoder_puts_the_answer_above_a_keyword_match():
    pytest.importorskip("torch")
    pages = [("echo", "People live. Many people visit Berlin."), ("answer", "Berlin has a population of 3.7 million.")]
    assert urls(index_of(pages), "How many people live in Berlin?")[0] == "echo"
    assert urls(index_of(pages, CrossEncoder()), "How many people live in Berlin?")[0] == "answer"
