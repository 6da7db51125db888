import pytest

from open_deep_research.core.evidence import Document, Source
from open_deep_research.keyless import questions
from open_deep_research.keyless.reader import Reading, read_answer
from open_deep_research.keyless.spelling import as_written
from open_deep_research.models.base import Reply, Request
from open_deep_research.models.embedded import EmbeddedModel
from open_deep_research.retrieval.index import PassageIndex

PAGES = {
    "Salt Lantern": "Salt Lantern is a 1994 film directed by Edith Marrow. It stars Tom Vance and Lena Ruiz.",
    "Edith Marrow": "Edith Marrow (born 1951) is a Canadian film-maker. Her spouse is the painter Hugo Brandt.",
    "Tom Vance": "Tom Vance (born 1938) is a Canadian actor. His spouse is Clara Finch.",
    "Lena Ruiz": "Lena Ruiz (born 1960) is a Mexican actor.",
    "Greywater Bridge": "Greywater Bridge was designed by Łucja Wałęsa and opened in 1931.",
}


@pytest.fixture(scope="module")
def gather():
    index = PassageIndex()
    for title, text in PAGES.items():
        index.add(Source(title, Document(text, title)))
    return index.search


def real_reader(prompt):
    pytest.importorskip("torch")
    return EmbeddedModel().complete(Request([{"role": "user", "content": prompt}]))


@pytest.mark.parametrize(
    ("question", "answer", "evidence"),
    [
        ("who designed greywater bridge", "Łucja Wałęsa", ["Greywater Bridge"]),
        ("Who is the spouse of the director of Salt Lantern?", "Hugo Brandt", ["Edith Marrow", "Salt Lantern"]),
        ("Who is younger, Tom Vance or Edith Marrow?", "Edith Marrow", ["Edith Marrow", "Tom Vance"]),
        ("Who was born first, Lena Ruiz or Tom Vance?", "Tom Vance", ["Tom Vance", "Lena Ruiz"]),
    ],
)
def test_answers_with_its_evidence(gather, question, answer, evidence):
    reading = read_answer(question, gather, real_reader)
    assert (reading.answer, [passage.title for passage in reading.passages]) == (answer, evidence)
    assert 0 < reading.confidence <= 1


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("Are Tom Vance and Lena Ruiz both Canadian?", "no"),
        ("Are Tom Vance and Edith Marrow both Canadian?", "yes"),
        ("Are Tom Vance and Lena Ruiz of the same nationality?", "no"),
        ("Are Tom Vance and Edith Marrow of the same nationality?", "yes"),
    ],
)
def test_compares_two_subjects(gather, question, answer):
    reading = read_answer(question, gather, real_reader)
    assert (reading.answer, len(reading.passages)) == (answer, 2)


@pytest.mark.parametrize("question", ["Which painter decorated the Sistine Chapel ceiling?", "zeppelin", "", "{?}"])
def test_passages_about_something_else_are_not_read(gather, question):
    assert read_answer(question, gather, pytest.fail) == Reading("", (), 0.0)


@pytest.mark.parametrize("reply", ["Gustave Eiffel", "Greywater Bridge", ""])
def test_an_invented_answer_or_an_echo_is_no_answer(gather, reply):
    assert read_answer("Who designed Greywater Bridge?", gather, lambda _: Reply(reply, confidence=1.0)).answer == ""


@pytest.mark.parametrize(
    ("answer", "text", "expected"),
    [
        ("Antonn Dvoák", "by Antonín Dvořák, in Prague", "Antonín Dvořák"),
        ("ukasz Lazi", "Łukasz Lazić won", "Łukasz Lazić"),
        ("perez", "Ana Pérez won", "Pérez"),
        ("11.7 °C", "down to −11.7 °C at night", "−11.7 °C"),
        ("1931", "在1931年建成", "1931"),
        ("31", "in 1931", ""),
        ("350", "1,350 or 350.5", ""),
        ("art", "the party", ""),
        ("...", "wait...", ""),
    ],
)
def test_spelling_comes_from_the_source(answer, text, expected):
    assert as_written(answer, text) == expected


@pytest.mark.parametrize(
    ("question", "name", "outer"),
    [
        ("How big is the town where Ana Reis was born?", "Ana Reis", "How big is X?"),
        ('When did the band that sang "Blue" split?', "Blue", "When did X split?"),
        ("Who governs Ana Reis's birthplace?", "Ana Reis", "Who governs X?"),
        ("Who governs Ana Reis's birthplace?", "Reis", None),
        ("Who is the author of Blue?", "Blue", None),
    ],
)
def test_nested_questions(question, name, outer):
    split = questions.nested(question, name)
    assert (split and split.outer("X")) == outer
