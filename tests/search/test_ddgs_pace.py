from open_deep_research.core.rate_limit import RateLimiter
from open_deep_research.net.client import HttpClient
from open_deep_research.net.services import WIKIMEDIA
from open_deep_research.search.providers import ddgs
from tests.support.search_fakes import FakeDdgs


def test_wikipedias_engine_takes_its_turn_at_wikimedia_and_is_left_out_when_none_is_free(monkeypatch):
    monkeypatch.setattr(ddgs, "limiter", RateLimiter())
    fake = FakeDdgs().install(monkeypatch)
    for _ in range(2):
        ddgs.Ddgs(HttpClient()).search("voles", None)
    assert fake.backends[0] == "auto"
    assert "duckduckgo" in fake.backends[1]
    assert "wikipedia" not in fake.backends[1]
    assert not ddgs.limiter.wait_turn(WIKIMEDIA, 0, print, longest=0)
