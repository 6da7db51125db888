"""What a model is shown, through the tool."""

import json
import re
import sys
import threading
from pathlib import Path

import pytest

import open_deep_research as odr
from open_deep_research.agents.tools import WebSearchTool
from open_deep_research.browser.text_browser import SimpleTextBrowser
from open_deep_research.core.addresses import DeniedError, canonical, refusal
from open_deep_research.core.errors import SearchError, SetupError
from open_deep_research.research.resume import replay
from open_deep_research.runs.span import Span
from open_deep_research.search.base import Hit
from open_deep_research.search.fusion import domain_of
from open_deep_research.search.quality import source_quality
from tests.support import scenes
from tests.support.search_fakes import PAPER, FakeOpenAlex, FakeSerper
from tests.support.site import Response


@pytest.fixture
def serper(site, monkeypatch):
    return FakeSerper(site).install(monkeypatch)


def tool(**settings):
    return WebSearchTool(SimpleTextBrowser(**{"search": "serper"} | settings))


def hits(*addresses):
    return [Hit(f"https://{address}", "Title", "Text.") for address in addresses]


def shown(text):
    return re.findall(r"<https://(\S+)>", text)


@pytest.mark.parametrize("queries", ["voles\n\n owls \nvoles", ["voles", "owls"], '["voles", "owls"]'])
def test_queries_run_side_by_side_and_are_fused(serper, queries):
    together = threading.Barrier(2, timeout=10)
    rankings = {
        "voles": hits("a.example/", "both.example/x?utm_source=feed", "c.example/"),
        "owls": hits("owls.gov/", "www.both.example/x/#top"),
    }
    serper.hits = lambda query: (together.wait(), rankings[query])[1]
    assert shown(tool()(queries)) == ["both.example/x", "owls.gov/", "a.example/", "c.example/"]


def test_a_query_that_fails_costs_only_its_hits(serper, site):
    good = site.pages["/serper/search"]
    site.add("/serper/search", lambda request: Response("", 400) if request.json()["q"] == "bad" else good(request))
    text = tool()("bad\n1\n2\n3\n4\n5")
    assert "bad: Web search failed" in text and "first 5 queries" in text and shown(text)
    with pytest.raises(SearchError):
        tool()("bad")


def test_the_cap_per_domain(serper):
    serper.hits = hits(*(f"{number}.big.co.uk/" for number in range(6)), "small.co.uk/")
    assert shown(tool()("voles")) == ["0.big.co.uk/", "1.big.co.uk/", "2.big.co.uk/", "small.co.uk/"]
    assert len(shown(tool()("voles site:co.uk"))) == 7
    serper.hits = serper.hits[:6]
    assert len(shown(tool()("owls"))) == 6
    assert domain_of("https://one.github.io/") != domain_of("https://two.github.io/")


def test_lists_hide_hits_and_the_record_names_them(serper):
    serper.hits = hits("a.example/public", "docs.a.example/secret/1", "b.example/")
    search = tool(deny="a.example/secret", only="a.example")
    found = search.browser.searcher.search(Span(), "voles")
    assert found.denied == ["https://docs.a.example/secret/1", "https://b.example/"]
    assert shown(search("voles")) == ["a.example/public"]
    assert serper.queries[0] == "voles site:a.example"
    assert "hide every hit" in tool(deny="*")("voles")


def test_a_paper_keeps_the_address_that_is_allowed(site, monkeypatch):
    FakeOpenAlex(site).install(monkeypatch)
    doi, free = "doi.org/10.1234/vole", PAPER.open_url.removeprefix("https://")
    for deny, expected in [([], [doi, free]), ("free.example", [doi]), ("doi.org", [free])]:
        assert shown(tool(search="openalex", deny=deny)("Scholar: voles")) == expected


def test_read_pages_and_unchecked_sources_are_marked(serper, site):
    url = site.add("/voles", "<p>Voles dig.</p>")
    serper.hits = [Hit(url, "Voles"), Hit("https://old.reddit.com/r/voles", "Talk", date="2020")]
    search = tool(allow_host="127.0.0.1")
    assert "(read)" not in search("voles")
    search.browser.visit_page(url)
    assert f"<{url}> (read)" in search("voles") and "(2020, forum)" in search("voles")


def test_a_record_without_the_newer_fields_loads():
    class Recorded(Span):
        def observe(self, kind, request, look):
            hit = {"url": "https://reddit.com/", "title": "Talk", "snippet": "Text.", "date": ""}
            return {"passages": [], "hits": [hit], "notes": []}

    assert tool(span=Recorded())("voles") == "<data>\nTalk <https://reddit.com/>\nText.\n</data>"


def test_only_hits_are_cached(serper, monkeypatch):
    monkeypatch.delenv("ODR_CACHE_HOURS")
    assert tool()("voles") == tool()("voles")
    tool()("voles", 2020)
    tool(cache_hours=0)("voles")
    assert len(serper.queries) == 3
    serper.hits = []
    assert "Nothing was found" in tool()("owls")
    serper.hits = hits("owls.example/")
    assert shown(tool()("owls")) == ["owls.example/"]


OWN = """
from open_deep_research.search.base import Hit

class Own:
    name = "own"

    def __init__(self, client):
        assert client.limits

    def search(self, query, year):
        return [Hit(%r, "Lights"), Hit("https://hidden.example/", "Hidden")]
"""


def test_a_provider_of_ones_own_is_used_by_a_run_but_not_by_its_replay(server, site):
    module = Path("own_search.py")
    module.write_text(OWN % site.add("/light", scenes.page(scenes.FACT)))
    server.script(writer=scenes.final)
    settings = server.settings() | {"search": "own_search:Own", "deny": "hidden.example", "effort": "quick"}
    result = odr.ask(scenes.QUESTION, **settings)
    del sys.modules["own_search"]
    assert result.answer == "41"
    (log,) = Path("output").rglob("events.jsonl")
    values = [event.get("value") for event in map(json.loads, log.read_text().splitlines())]
    assert ["https://hidden.example/"] in [value.get("denied") for value in values if isinstance(value, dict)]
    module.write_text("raise SystemExit('imported')")
    assert replay(result.run_id).answer == "41"


def test_an_entry_point_and_the_commands_flags(tmp_path, monkeypatch):
    (tmp_path / "packaged_search.py").write_text(OWN % "https://a.example/")
    (info := tmp_path / "own-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: own\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[open_deep_research.search]\nown = packaged_search:Own\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    done = scenes.odr("search", "voles", "--search", "own", "--deny", "hidden.example", "--json")
    assert [hit["url"] for hit in json.loads(done.stdout)] == ["https://a.example/"]


@pytest.mark.parametrize("reference", ["no_such_module:Own", "json:Missing", "json:JSONDecoder", ":"])
def test_a_provider_that_cannot_be_loaded(reference):
    with pytest.raises(SetupError, match=reference):
        tool(search=reference)("voles")


@pytest.mark.parametrize(
    ("url", "score"),
    [
        ("https://www.ons.gov.uk/a", 0.9),
        ("https://web.archive.org/web/2020/http://nasa.gov/", 0.9),
        ("https://pubmed.ncbi.nlm.nih.gov/1/", 0.85),
        ("https://nasa.gov.example.com/", 0.5),
        ("https://nasa.gov@notnature.com/", 0.5),
        ("http://a.example/sponsored/x", 0.25),
        ("https://forum.a.example/t/1", 0.4),
        ("https://[", 0.5),
    ],
)
def test_quality(url, score):
    assert source_quality(url).score == score and source_quality(url).reasons


def test_one_page_has_one_canonical_address():
    same = ["https://a.example/é?a=1&b=2", "HTTP://WWW.A.example.:80/x/../%C3%A9/?b=2&gclid=9&a=1#top"]
    assert len(set(map(canonical, same))) == 1
    other = ["/a", "/A", "/a?id=1", "/a?id=2", ":8080/a", "/a#/route"]
    assert len({canonical(f"https://a.example{rest}") for rest in other}) == len(other)


@pytest.mark.parametrize(
    ("entry", "url", "covered"),
    [
        ("a.example", "https://x.A.example.:8443/p", True),
        ("a.example", "https://nota.example/a.example", False),
        ("a.example", "https://a.example@b.example/", False),
        ("https://www.a.example/", "http://a.example", True),
        ("a.example/data/*gaia*", "https://a.example/x/..//data/me/%47AIA/f", True),
        ("a.example/data/*gaia*", "https://a.example/data/me", False),
        ("a.example/data/", "https://a.example/data", True),
        ("*.gov", "https://www.nasa.gov/", True),
        ("a.*", "https://b.example/a.html", False),
        ("bücher.example", "https://xn--bcher-kva.example/", True),
        ("a.example:81", "https://a.example/", False),
    ],
)
def test_list_entries(entry, url, covered):
    assert isinstance(refusal(url, [entry], []), DeniedError) == covered
    assert (refusal(url, [], [entry]) is None) == covered
