from open_deep_research.core.evidence import Document, Source
from open_deep_research.retrieval.hops import search_with_hop
from open_deep_research.retrieval.index import PassageIndex

PAGES = {
    "Salt Lantern": "Salt Lantern is a song recorded by the Marrow Twins.",
    "Marrow Twins": "The Marrow Twins came together in Tartu in 1987.",
    **{f"Band {n}": f"This band formed in a year of song, and recorded {n} albums." for n in range(15)},
    **{f"Filler {n}": "Nothing of note happens here." for n in range(30)},
}


def search(question, top):
    index, queries = PassageIndex(), []
    for title, text in PAGES.items():
        index.add(Source(title, Document(text, title)))

    def gather(query):
        queries.append(query)
        return index.search(query)

    return [passage.title for passage in search_with_hop(question, gather, top)], queries, index


def test_reaches_a_passage_that_shares_no_word_with_the_question():
    question = "Which city is home to the group behind Salt Lantern?"
    titles, queries, index = search(question, 2)
    assert titles == ["Salt Lantern", "Marrow Twins"]
    assert "Marrow Twins" not in [passage.title for passage in index.search(question)]
    assert len(queries) == 2


def test_the_linked_passage_is_kept_among_many_that_repeat_the_question():
    titles, _, _ = search("In what year was the band that recorded Salt Lantern formed?", 5)
    assert {"Salt Lantern", "Marrow Twins"} <= set(titles)


def test_no_second_search_when_one_passage_covers_the_question_or_none_matches():
    assert search("Who recorded Salt Lantern?", 1)[:2] == (["Salt Lantern"], ["Who recorded Salt Lantern?"])
    assert len(search("Who recorded Salt Lantern?", 5)[1]) == 1
    assert search("zeppelin", 5)[:2] == ([], ["zeppelin"])
