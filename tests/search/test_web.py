import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote_plus

import pytest

from open_deep_research.core.errors import SearchError, SetupError
from open_deep_research.core.rate_limit import RateLimiter
from open_deep_research.net.client import HttpClient, HttpLimits
from open_deep_research.search import service
from open_deep_research.search.base import (
    BadKeyError,
    Hit,
    InconclusiveError,
    ModelInfo,
    QuotaError,
    RateLimitError,
    Results,
    TransientError,
)
from open_deep_research.search.web import WebSearch
from tests.support.scenes import odr
from tests.support.search_fakes import (
    VOLES,
    FakeBrave,
    FakeDdgs,
    FakeFirecrawl,
    FakeSearxng,
    FakeSerpApi,
    FakeSerper,
    FakeTavily,
    FakeWikipedia,
)
from tests.support.site import Response

SERVICES = ["serpapi", "serper", "brave", "tavily", "firecrawl", "searxng"]
ALL = [*SERVICES, "ddgs"]


@pytest.fixture(autouse=True)
def fakes(site, monkeypatch):
    running = [
        FakeSerpApi(site),
        FakeSerper(site),
        FakeBrave(site),
        FakeTavily(site),
        FakeFirecrawl(site),
        FakeSearxng(site),
    ]
    running += [FakeDdgs(), FakeWikipedia(site)]
    return {fake.name: fake.install(monkeypatch) for fake in running}


def chain(*providers, **limits):
    return WebSearch(HttpClient(limits=HttpLimits(backoff=0.001, **limits)), providers)


def test_default_order_follows_the_environment(monkeypatch):
    assert [provider.name for provider in chain().providers] == [*ALL, "wikipedia"]
    monkeypatch.setenv("SERPAPI_API_KEY", " ")
    for name in ("SEARXNG_URL", "BRAVE_API_KEY", "TAVILY_API_KEY", "FIRECRAWL_API_KEY"):
        monkeypatch.delenv(name)
    assert [provider.name for provider in chain().providers] == ["serper", "ddgs", "wikipedia"]


def test_wrong_set_up(monkeypatch):
    monkeypatch.delenv("SERPER_API_KEY")
    monkeypatch.setenv("SEARXNG_URL", "localhost:8080")
    for name, remedy in [("bing", "choose from serpapi"), ("serper", "SERPER_API_KEY"), ("searxng", "SEARXNG_URL")]:
        with pytest.raises(SetupError, match=remedy):
            chain(name)


@pytest.mark.parametrize("name", ALL)
def test_finds(fakes, name):
    assert chain(name).search(" Wühlmaus &\n東京 ") == Results((VOLES,), name)
    assert fakes[name].queries == ["Wühlmaus & 東京"]


@pytest.mark.parametrize("name", SERVICES)
def test_finding_nothing_is_an_answer(fakes, name):
    fakes[name].hits = []
    assert chain(name, "ddgs").search("voles") == Results((), name)


def test_an_empty_query_costs_nothing(site):
    assert chain().search(" ").notes == ("The query is empty.",)
    assert not site.requests


def test_nothing_from_ddgs_is_doubted(fakes):
    fakes["ddgs"].hits = []
    assert "block" in chain("ddgs").search("voles").notes[-1]
    assert chain("ddgs", "serper").search("voles").hits == (VOLES,)


@pytest.mark.parametrize(
    ("name", "state", "kind"),
    [
        *((name, "bad_key", BadKeyError) for name in SERVICES),
        *((name, "quota", QuotaError) for name in SERVICES[:-1]),
        ("tavily", "spending_cap", QuotaError),
        ("brave", "slow_down_unlimited", RateLimitError),
        ("brave", "bad_parameter", SearchError),
        ("firecrawl", "failed", SearchError),
        ("wikipedia", "slow_down", RateLimitError),
        ("wikipedia", "busy", RateLimitError),
        ("wikipedia", "failed", SearchError),
        *((name, "slow_down", RateLimitError) for name in SERVICES),
        *((name, "down", TransientError) for name in ALL),
        *((name, Response("<h1>Sign in</h1>"), SearchError) for name in SERVICES),
        ("serpapi", Response({"search_metadata": {"status": "Error"}, "error": "Failed."}), TransientError),
        ("searxng", "engines_down", InconclusiveError),
        ("ddgs", "timeout", TransientError),
    ],
)
def test_each_failure_has_its_kind(fakes, name, state, kind):
    fakes[name].state = state
    with pytest.raises(kind) as caught:
        chain(name).providers[0].search("voles", None)
    assert caught.type is kind


@pytest.mark.parametrize("name", SERVICES)
def test_passing_trouble_is_retried(fakes, name):
    fakes[name].script = ["slow_down", "dropped"]
    assert chain(name).search("voles") == Results((VOLES,), name)
    assert len(fakes[name].queries) == 3


@pytest.mark.parametrize(
    ("state", "cause", "requests"),
    [
        ("bad_key", "SERPAPI_API_KEY", 1),
        ("quota", "no searches left", 1),
        (Response("", 429, headers={"Retry-After": "49210"}), "too many requests", 1),
        ("down", "HTTP 502", 6),
    ],
)
def test_falls_back_and_skips_what_is_dead(fakes, state, cause, requests):
    fakes["serpapi"].state = state
    search = chain()
    for _ in range(2):
        results = search.search("voles")
        assert (results.provider, results.hits) == ("serper", (VOLES,))
        assert cause in results.notes[0]
    assert len(fakes["serpapi"].queries) == requests


@pytest.mark.parametrize("name", ALL)
def test_a_provider_that_hangs_is_waited_for_once(fakes, name):
    release = threading.Event()
    fakes[name].hits = lambda query: release.wait(60) and []
    search = chain(name, Own(), timeout=0.3)
    for _ in range(2):
        assert "timed out" in search.search("voles").notes[0]
    assert len(fakes[name].queries) <= 1
    release.set()


def test_total_failure_names_each_cause_and_no_key(fakes):
    keys = [fakes["serpapi"].key, fakes["serper"].key]
    fakes["serpapi"].state = "dropped"
    fakes["serper"].state = Response({"message": f"Cannot use {keys[1]}"}, 400)
    fakes["searxng"].state = "bad_key"
    fakes["ddgs"].state = "timeout"
    causes = "serpapi: the connection was closed.*serper: HTTP 400.*searxng: .*settings.yml.*ddgs: timed out"
    with pytest.raises(SearchError, match=causes) as caught:
        chain("serpapi", "serper", "searxng", "ddgs").search("voles")
    shown = "".join(traceback.format_exception(caught.value))
    assert not [key for key in keys if key in shown or quote_plus(key) in shown]


def test_year(fakes):
    assert chain("serpapi").search("voles", 2020).notes == chain("serper").search("voles", 2020).notes == ()
    sent = {fakes["serpapi"].requests[0].query["tbs"], fakes["serper"].requests[0].json()["tbs"]}
    assert sent == {"cdr:1,cd_min:01/01/2020,cd_max:12/31/2020"}
    assert not [note for name in ("brave", "tavily", "firecrawl") for note in chain(name).search("voles", 2020).notes]
    assert fakes["brave"].requests[0].query["freshness"] == "2020-01-01to2020-12-31"
    assert fakes["tavily"].requests[0].json().items() >= {"start_date": "2020-01-01", "end_date": "2020-12-31"}.items()
    assert fakes["firecrawl"].requests[0].json()["tbs"] in sent
    for name in ("searxng", "ddgs", "wikipedia"):
        assert "cannot filter by year" in chain(name).search("voles", 2020).notes[0]


@pytest.mark.parametrize("name", [name for name in ALL if name != "tavily"])
def test_a_long_query_keeps_its_operators(fakes, name):
    results = chain(name).search("hibernating " * 50 + 'site:a.example "field vole"')
    (sent,) = fakes[name].queries
    assert len(sent) <= (500 if name == "firecrawl" else 400) and sent.endswith(
        'hibernating site:a.example "field vole"'
    )
    assert sent in results.notes[0]


@pytest.mark.parametrize("name", [name for name in ALL if name != "tavily"])
def test_quotes_are_dropped_once(fakes, name):
    fakes[name].hits = lambda query: [] if '"' in query else [VOLES]
    results = chain(name).search('"field vole" site:a.example')
    assert fakes[name].queries == ['"field vole" site:a.example', "field vole site:a.example"]
    assert results.hits and "without quotes" in results.notes[0]


def test_a_silent_engine_does_not_stop_the_looser_query(fakes):
    fakes["searxng"].script = ["engines_down"]
    assert chain("searxng").search('"field vole"').hits == (VOLES,)


def test_serper_free_accounts_get_plain_words(fakes):
    fakes["serper"].script = ["pattern"]
    results = chain("serper").search('"field vole" site:a.example')
    assert fakes["serper"].queries[1] == "field vole a.example"
    assert results.hits and "refused quotes" in results.notes[0]


def test_searxng_commands_stay_words(fakes, monkeypatch):
    monkeypatch.setenv("SEARXNG_URL", f"{fakes['searxng'].url}/search/")
    fakes["searxng"].hits = [replace(VOLES, date="2020-03-03T00:00:00")]
    assert chain("searxng").search("!! css !important :hover <div> a:b").hits[0].date == "2020-03-03"
    assert fakes["searxng"].queries == ["css important hover div> a:b"]


def test_tavily_gets_sites_as_fields(fakes):
    chain("tavily").search("voles site:a.example OR site:b.example -site:c.example")
    body = fakes["tavily"].requests[0].json()
    assert (body["query"], body["exclude_domains"]) == ("voles", ["c.example"])
    assert body["include_domains"] == ["a.example", "b.example"]


def test_brave_learns_its_pace_from_the_reply():
    (brave,) = chain("brave").providers
    assert brave.traits.interval == 1
    brave.search("voles", None)
    assert brave.traits.interval == 0.02


def test_the_rate_limit_can_be_set(monkeypatch, turns):
    monkeypatch.setenv("FIRECRAWL_REQUESTS_PER_MINUTE", "10")
    chain("firecrawl").search("voles")
    assert turns == [("firecrawl", 6)]
    monkeypatch.setenv("FIRECRAWL_REQUESTS_PER_MINUTE", "0")
    with pytest.raises(SetupError, match="above zero"):
        chain("firecrawl")


def test_wikipedia_is_the_last_resort(fakes):
    wikipedia = fakes["wikipedia"]
    fakes["ddgs"].hits, wikipedia.hits = [], [Hit("", "Vole? (A&B)", "Under <5 cm")]
    results = chain("ddgs", "wikipedia").search('What is the size of a "field vole"? site:a.example')
    assert results.hits == (Hit(f"{wikipedia.url}/wiki/Vole%3F_(A%26B)", "Vole? (A&B)", "Under <5 cm"),)
    assert wikipedia.queries == ['size "field vole"']
    wikipedia.hits = []
    assert "engines block it" in " ".join(chain("ddgs", "wikipedia").search("voles").notes)


def test_odd_items_are_cleaned_or_skipped(fakes):
    good = {"link": "https://a.example/a b", "title": None, "snippet": "one\n\x1btwo\ud800", "date": 2020}
    fakes["serper"].state = Response({"organic": [None, {}, {"link": "javascript:void(0)"}, good, good]})
    url = "https://a.example/a%20b"
    assert chain("serper").search("voles").hits == (Hit(url, url, "one two"),)


class Own:
    name = "own"

    def search(self, query, year):
        return [Hit("https://a.example/", {"voles": "Voles"}[query])]


def test_a_provider_of_ones_own_even_with_a_bug():
    assert chain(Own(), "serper").search("voles").provider == "own"
    assert chain(Own(), "serper").search("mice").notes == ("Used serper instead of own: KeyError: 'mice'.",)


def test_the_rate_holds_across_threads_and_chains(monkeypatch):
    monkeypatch.setattr(service, "_limiter", RateLimiter())
    times = []

    class Paced:
        name, traits = "paced", ModelInfo(interval=0.05)

        def search(self, query, year):
            times.append(time.monotonic())
            return []

    start = time.monotonic()
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda _: chain(Paced()).search("voles"), range(6)))
    assert len(times) == 6
    assert all(moment - start >= 0.049 * turn for turn, moment in enumerate(sorted(times)))


def test_the_documented_example():
    page = (Path(__file__).parents[2] / "docs" / "search.md").read_text(encoding="utf-8")
    Path("handbook.py").write_text(page.split("```python")[1].split("```")[0])
    assert "https://handbook.example/leave" in odr("search", "annual leave", "--search", "handbook:Handbook").stdout
