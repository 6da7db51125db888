import json
import random
import threading
from dataclasses import replace

import pytest

from open_deep_research.core.credentials import Credentials
from open_deep_research.core.errors import SearchError
from open_deep_research.net.client import HttpClient, HttpLimits
from open_deep_research.search import scholar
from open_deep_research.search.base import BadKeyError, QuotaError, RateLimitError, TransientError
from open_deep_research.search.providers import SCHOLARLY, create_provider
from tests.support.scenes import odr
from tests.support.search_fakes import INDEXES, PAPER
from tests.support.site import Response


@pytest.fixture(autouse=True)
def fakes(site, monkeypatch):
    return {kind.name: kind(site).install(monkeypatch) for kind in INDEXES}


def search(*names, query="field voles?", year=None):
    return scholar.ScholarSearch(HttpClient(limits=HttpLimits(backoff=0.001)), names).search(query, year)


@pytest.mark.parametrize("name", SCHOLARLY)
def test_each_index_finds_a_paper_or_nothing(fakes, name):
    (hit,) = search(name).hits
    assert (hit.title, hit.date, hit.doi) == (PAPER.title, "2020", "10.1234/vole")
    assert hit.snippet.startswith("A. Brook. ") and hit.snippet.endswith(". Voles dig.")
    free = {"crossref": "", "pubmed": "https://pmc.ncbi.nlm.nih.gov/articles/PMC111/"}
    assert hit.open_url == free.get(name, PAPER.open_url)
    fakes[name].hits = []
    assert (search(name).hits, search(name).notes) == ((), ())


@pytest.mark.parametrize(
    ("name", "state", "kind"),
    [
        *((name, "slow_down", RateLimitError) for name in SCHOLARLY),
        *((name, "down", TransientError) for name in SCHOLARLY),
        *((name, Response("<html>Sign in</html>"), SearchError) for name in SCHOLARLY),
        *((name, "bad_key", BadKeyError) for name in ("openalex", "semantic_scholar", "pubmed")),
        *((name, "failed", SearchError) for name in ("arxiv", "crossref", "pubmed")),
        ("openalex", "quota", QuotaError),
        ("arxiv", "unavailable", RateLimitError),
        ("arxiv", "not_acceptable", RateLimitError),
    ],
)
def test_each_failure_has_its_kind(fakes, name, state, kind):
    fakes[name].state = state
    with pytest.raises(kind) as caught:
        create_provider(name, HttpClient(), Credentials.from_environment()).search("voles", None)
    assert caught.type is kind


def test_year(fakes):
    assert search(year=2020).notes == ()
    sent = {name: fake.requests[0].query for name, fake in fakes.items()}
    assert sent["arxiv"]["search_query"] == "all:field AND all:voles AND submittedDate:[202001010000 TO 202012312359]"
    assert sent["openalex"]["filter"] == "publication_year:2020"
    assert sent["crossref"]["filter"] == "from-pub-date:2020-01-01,until-pub-date:2020-12-31"
    assert sent["semantic_scholar"]["year"] == sent["pubmed"]["mindate"] == sent["pubmed"]["maxdate"] == "2020"


def test_records_of_one_paper_are_merged(fakes):
    fakes["openalex"].hits = [replace(PAPER, title="Owls", doi="10.1234/owl"), replace(PAPER, snippet="", open_url="")]
    fakes["semantic_scholar"].hits = [replace(PAPER, doi="", open_url="")]
    fakes["crossref"].hits = [replace(PAPER, doi="10.1234/VOLE"), replace(PAPER, title="Owls", doi="10.1234/owl2")]
    fakes["pubmed"].hits = []
    fakes["arxiv"].hits = [replace(PAPER, doi="", title="Burrows of the Field Vole.")]
    hits = search().hits
    assert [hit.url for hit in hits] == [f"https://doi.org/10.1234/{name}" for name in ("vole", "owl", "owl2")]
    assert hits[0].open_url == PAPER.open_url and "Voles dig." in hits[0].snippet


def test_indexes_are_asked_side_by_side(fakes):
    together = threading.Barrier(len(fakes), timeout=10)
    for fake in fakes.values():
        fake.hits = lambda query: [together.wait(), PAPER][1:]
    assert search().notes == ()


def test_an_index_that_is_down_or_hangs_costs_only_its_hits(fakes, monkeypatch):
    monkeypatch.setattr(scholar, "_LONGEST_WAIT", 2)
    release = threading.Event()
    fakes["arxiv"].hits = lambda query: release.wait(30) and []
    fakes["openalex"].state = "down"
    results = search("arxiv", "openalex", "crossref")
    release.set()
    assert len(results.hits) == 1
    assert results.notes == ("No hits from openalex: the service failed (HTTP 502); arxiv: timed out.",)


def test_total_failure_shows_no_key(fakes):
    for fake in fakes.values():
        fake.state = "dropped"
    with pytest.raises(SearchError, match=r"openalex.*pubmed.*arxiv") as caught:
        search()
    assert "0123" not in str(caught.value).replace(fakes["pubmed"].url, "")


@pytest.mark.parametrize("name", ["openalex", "crossref", "semantic_scholar"])
def test_any_field_may_be_missing_or_of_another_type(fakes, name):
    chance, fake = random.Random(0), fakes[name]

    def spoiled(value, depth=0):
        if depth > 2 and chance.random() < 0.2:
            return chance.choice([None, 7, "", [], {}, [[None]]])
        if isinstance(value, dict):
            return {key: spoiled(item, depth + 1) for key, item in value.items()}
        return [spoiled(item, depth + 1) for item in value] if isinstance(value, list) else value

    fake.state = Response(spoiled(fake.reply("", [replace(PAPER, doi=f"10.1/{number}") for number in range(200)])))
    assert len(search(name).hits) > 50


def test_the_command():
    (hit,) = json.loads(odr("search", "voles", "--scholar", "--json").stdout)
    assert (hit["doi"], hit["open_url"]) == ("10.1234/vole", PAPER.open_url)
    assert (hit["score"], hit["reasons"]) == (0.85, ["scholarly publisher or index"])
