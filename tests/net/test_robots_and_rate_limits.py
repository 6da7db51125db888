"""robots.txt, pacing, the deny and only lists, and the kinds of failure."""

import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from open_deep_research.core.budget import Budget
from open_deep_research.core.errors import FetchError, RefusedError, RobotsError, UnreachableError
from open_deep_research.core.rate_limit import RateLimiter
from open_deep_research.net.cache import DiskCache
from open_deep_research.net.client import HttpClient, HttpLimits
from open_deep_research.net.robots import Robots
from tests.support.site import Response

RULES = "User-agent: *\nDisallow: /private\nAllow: /private/open\nDisallow: /*.pdf$\nDisallow: /*?sort=\nDisallow: /é"
OURS = "User-agent: *\nDisallow: /\n\nUser-agent: other\nuser-agent: opendeepresearch\nDisallow: /x # not there"


def client_with(**rules):
    return HttpClient(["127.0.0.1"], limits=HttpLimits(backoff=0.01), **rules)


def paths(site):
    return [request.path for request in site.requests]


def redirect(target):
    return Response(status=302, headers={"Location": target})


@pytest.fixture
def proxy(site, dns, monkeypatch):
    """`site` stands in for every public host."""
    monkeypatch.setenv("http_proxy", site.url)
    monkeypatch.setattr("open_deep_research.net.client._limiter", RateLimiter())
    return site


@pytest.mark.parametrize(
    ("rules", "allowed", "forbidden"),
    [
        (RULES, ["/", "/private/open/a", "/a.pdf.html", "/Private"], ["/private/a", "/b/a.pdf", "/l?sort=1", "/é"]),
        (OURS, ["/a"], ["/x"]),
        ("\ufeffUser-agent: *\r\nDisallow: /\r\nAllow: /a\r\nDisallow: /a", ["/a", "/robots.txt"], ["/b"]),
        ("User-agent: *\nDisallow: /a\n" + "# filler\n" * 70_000 + "Disallow: /b", ["/b"], ["/a"]),
    ],
    ids=["wildcards", "our group", "tie", "huge"],
)
def test_robots_rules(site, rules, allowed, forbidden):
    client = client_with(robots=Robots())
    site.add("/robots.txt", rules)
    for path in allowed:
        assert client.fetch(site.url + path if path in site.pages else site.add(path, "text")).status == 200
    for path in forbidden:
        with pytest.raises(RobotsError, match=r"robots\.txt forbids"):
            client.fetch(site.url + path)
    assert paths(site) == ["/robots.txt", *allowed]


@pytest.mark.parametrize("reply", [Response(status=404), Response(status=401), redirect("/robots.txt"), "<p>Home"])
def test_a_site_without_rules_is_open(site, reply):
    site.add("/robots.txt", reply)
    assert client_with(robots=Robots()).fetch(site.add("/a", "text")).body == b"text"


def test_a_site_is_closed_while_its_rules_fail(site):
    client, url = client_with(robots=Robots()), site.add("/a", "text")
    site.add("/robots.txt", Response(status=503))
    with pytest.raises(FetchError, match=r"robots\.txt gives HTTP 503"):
        client.fetch(url)
    site.add("/robots.txt", "")
    assert client.fetch(url).body == b"text"


def test_rules_are_cached_and_hold_after_a_redirect(site, tmp_path):
    site.add("/robots.txt", RULES)
    for _ in range(2):
        client = client_with(robots=Robots(DiskCache(tmp_path, 10**6)), only=["127.0.0.1/a", "127.0.0.1/private"])
        with pytest.raises(RobotsError):
            client.fetch(site.add("/a", redirect("/private")))
    assert paths(site) == ["/robots.txt", "/a", "/a"]


@pytest.mark.parametrize("lists", [{"deny": ["127.0.0.1/middle"]}, {"only": ["127.0.0.1/start", "127.0.0.1/end"]}])
def test_lists_hold_on_every_hop(site, lists):
    site.add("/middle", redirect(site.add("/end", "text")))
    with pytest.raises(RefusedError, match="/middle is"):
        client_with(**lists).fetch(site.add("/start", redirect("/middle")))
    assert paths(site) == ["/start"]


@pytest.mark.parametrize(("rules", "interval"), [("", 0.2), ("User-agent: *\nCrawl-delay: 0.2", 0)])
def test_clients_share_a_hosts_pace(proxy, rules, interval):
    proxy.add("/robots.txt", rules)
    proxy.add("/a", "text")
    clients = [HttpClient(limits=HttpLimits(host_interval=interval), robots=Robots()) for _ in range(3)]
    start = time.monotonic()
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda client: client.fetch("http://one.example/a"), clients))
    assert time.monotonic() - start >= 0.4


def test_a_crawl_delay_is_waited_in_full_even_if_it_is_longer_than_the_timeout(proxy):
    proxy.add("/robots.txt", "User-agent: *\nCrawl-delay: 15")
    proxy.add("/a", "text")
    client, budget, waits = HttpClient(limits=HttpLimits(timeout=5), robots=Robots()), Budget(), []
    budget.sleep = waits.append
    for _ in range(3):
        client.fetch("http://one.example/a", budget)
    assert waits == pytest.approx([0, 15, 30], abs=4)


def test_waiting_for_a_crawl_delay_does_not_count_as_a_timeout(proxy):
    proxy.add("/robots.txt", "User-agent: *\nCrawl-delay: 1.5")
    proxy.add("/a", "text")
    client = HttpClient(limits=HttpLimits(timeout=1), robots=Robots())
    assert [client.fetch("http://one.example/a").body for _ in range(2)] == [b"text", b"text"]


def test_a_crawl_delay_that_is_too_long_to_wait_for_is_named(proxy):
    proxy.add("/robots.txt", "User-agent: *\nCrawl-delay: 3600")
    proxy.add("/a", "text")
    client = HttpClient(robots=Robots())
    client.fetch("http://one.example/a")
    with pytest.raises(FetchError, match="asks for 3600 s between requests"):
        client.fetch("http://one.example/a")


def test_a_long_queue_holds_up_no_other_host_and_none_of_ones_own(proxy):
    proxy.add("/a", "text")
    client = HttpClient(["own.example"], limits=HttpLimits(host_interval=600))
    for host in ("one", "two", "own", "own"):
        client.fetch(f"http://{host}.example/a")
    with pytest.raises(FetchError, match=r"waiting for one\.example"):
        client.fetch("http://one.example/a")


def test_a_dead_link_is_told_from_a_refusal(site, dns):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for url in (f"http://127.0.0.1:{closed.getsockname()[1]}/", "http://gone.example/"):
            with pytest.raises(UnreachableError):
                client_with(robots=Robots()).fetch(url)
    with pytest.raises(RefusedError):
        HttpClient(robots=Robots()).fetch(site.url)
    assert not site.requests


def test_a_public_page_cannot_reach_an_allowed_host(site, client):
    url = site.add("/data", "text")
    assert client.fetch_for_page(site.url, "GET", url, {}, None, navigation=False).body == b"text"
    with pytest.raises(RefusedError):
        client.fetch_for_page("http://outer.example/", "GET", url, {}, None, navigation=False)
