import pytest

import open_deep_research as odr
from open_deep_research.search.base import Hit
from tests.support.scenes import FACT, PROJECT, QUESTION, filler, final, page
from tests.support.search_fakes import FakeSearxng

SAMPLE = PROJECT / "data/sample"


@pytest.fixture
def web(site, monkeypatch):
    light = Hit(site.add("/light", page(*filler(20), FACT)), "Lights")
    keeper = Hit(site.add("/keeper", page("Orla Finch was the last keeper.", title="Keepers")), "Keepers")
    hits = lambda query: [keeper] if query == "last keeper" else [Hit(f"{site.url}/gone", "Gone"), light]  # noqa: E731
    return FakeSearxng(site, hits).install(monkeypatch)


def test_the_embedded_model_answers_from_the_web_past_a_dead_link(site, web):
    result = odr.ask(QUESTION, search="searxng", allow_host="127.0.0.1")
    assert (result.status, result.answer.split()[0]) == ("answered", "41")
    assert result.citations[0].url == f"{site.url}/light"
    assert FACT in result.citations[0].quote
    assert 0 < result.confidence <= 1
    assert result.usage.cost_usd == 0


def test_the_embedded_model_cites_the_page_of_an_attached_pdf():
    result = odr.ask("Where is the largest puffin colony?", file=SAMPLE / "seabird-survey.pdf", web=False)
    assert (result.answer, result.citations[0].locator) == ("Gannet Stack", "p. 2")


def test_the_embedded_model_gives_no_answer_from_unrelated_documents():
    result = odr.ask("Who composed the opera Turandot?", docs=SAMPLE)
    assert (result.status, result.answer) == ("unanswered", "")


def test_a_search_that_is_down_is_a_failure_not_a_lack_of_evidence(web):
    web.state = "bad_key"
    result = odr.ask(QUESTION, search="searxng")
    assert result.status == "failed"
    assert "searxng" in result.error


def test_a_hosted_model_answers_in_one_call(server, web):
    server.script(writer=final)
    result = odr.ask(QUESTION, effort="quick", search="searxng", **server.settings())
    assert (result.answer, result.usage.model_calls) == ("41", 1)
    assert FACT in result.citations[0].quote


def test_a_hosted_model_may_ask_for_one_more_search(server, web):
    server.script(writer=["SEARCH: last keeper", lambda prompt: f"{prompt.label('Orla')}\nFINAL ANSWER: Orla Finch"])
    result = odr.ask(QUESTION, effort="quick", search="searxng", **server.settings())
    assert (result.answer, result.citations[0].title, result.usage.model_calls) == ("Orla Finch", "Keepers", 2)


def test_but_never_for_a_third_call(server, web):
    server.script(writer="SEARCH: more")
    result = odr.ask(QUESTION, effort="quick", search="searxng", **server.settings())
    assert (result.status, len(server.prompts)) == ("unanswered", 2)
