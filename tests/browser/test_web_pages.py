import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from open_deep_research.browser import firecrawl
from open_deep_research.browser.web_pages import WebPages
from open_deep_research.core.errors import BlockedError, DocumentError, FetchError, RefusedError, RobotsError
from open_deep_research.core.settings import Settings
from open_deep_research.documents.converter import MarkdownConverter
from tests.support.site import Response

PROSE = "Water voles dig their burrows in the banks of slow rivers and feed on reeds and grasses. "
SHELL = '<html><div id="root"></div><script src="/app.js"></script>'


def pages(**settings):
    return WebPages(
        Settings(**{"allow_host": "127.0.0.1", "cache_hours": 1} | settings), lambda budget: MarkdownConverter()
    )


def page(title, body):
    return f"<!doctype html><html><title>{title}</title><body>{body}</body></html>"


ARTICLE = page("Voles", f"<p>{PROSE}</p>")


def test_a_cached_page_keeps_its_address_and_time(site):
    url = site.add("/old", Response(status=301, headers={"Location": site.add("/new", ARTICLE)}))
    first = pages().load(url)
    time.sleep(1)
    second = pages().load(f"{url}#part")
    assert (second.url, second.document, second.retrieved_at) == (f"{site.url}/new", first.document, first.retrieved_at)
    assert pages().response(url).body == ARTICLE.encode()
    assert len(site.requests) == 2
    assert pages(cache_hours=0.0001).load(url).retrieved_at > first.retrieved_at


def test_agents_that_ask_at_once_cause_one_request(site):
    url = site.add("/a", lambda request: time.sleep(0.1) or ARTICLE)
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: pages().load(url).id, range(4)))) == 1
    assert len(site.requests) == 1


@pytest.mark.parametrize(
    "rules", [{"allow_host": []}, {"deny": "127.0.0.1/middle"}, {"only": "127.0.0.1/start"}, {"robots": True}]
)
def test_the_cache_opens_nothing_that_the_rules_forbid(site, rules):
    site.add("/robots.txt", "User-agent: *\nDisallow: /middle")
    site.add("/middle", Response(status=302, headers={"Location": site.add("/end", ARTICLE)}))
    url = site.add("/start", Response(status=302, headers={"Location": "/middle"}))
    pages().load(url)
    for get in (pages(**rules).load, pages(**rules).response):
        with pytest.raises(RobotsError if "robots" in rules else RefusedError):
            get(url)


@pytest.mark.parametrize(
    "first",
    [
        Response("Old news", headers={"Cache-Control": "private, No-Store"}),
        Response(status=404),
        Response(""),
        SHELL,
        page("Just a moment...", "<p>Verify you are human</p>"),
    ],
)
@pytest.mark.parametrize("method", ["load", "response"])
def test_what_is_not_cached(site, first, method):
    url = site.add("/a", first)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(getattr(pages(), method), url)
    site.add("/a", ARTICLE)
    assert "burrows" in pages().load(url).text
    assert len(site.requests) == 2


def test_the_lists_cover_videos():
    with pytest.raises(RefusedError):
        pages(deny="youtube.com").load("https://youtu.be/abcdefghijk")


@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        (page("Just a moment...", "<noscript>Enable JavaScript to go on</noscript><script>go()</script>"), "captcha"),
        (page("Shop", "<h4>Enter the characters you see below</h4><p>Sorry, we have to ask you."), "captcha"),
        (page("Sorry", "<p>Our systems have detected unusual traffic from your computer network.</p>"), "captcha"),
        (Response(page("Site", "<p>Please complete the security check.</p>"), 503), "captcha"),
        (Response("", 403, headers={"cf-mitigated": "challenge"}), "captcha"),
        (page("Sign in", '<form><p>Email <input name="e"> Password <input type="password"></p></form>'), "login"),
        (page("Forum", "<p>You must be logged in to view this page.</p>"), "login"),
        (Response("", 401), "login"),
        (page("Voles", f'<article><p>{PROSE * 5}</p></article><div class="ad">Subscribe to read on'), "paywall"),
        (page("Voles", f"<p>{PROSE}</p><p>This article is for subscribers only.</p>"), "paywall"),
    ],
)  # fmt: skip
def test_a_wall_is_named_and_is_no_source(site, reply, kind):
    with pytest.raises(BlockedError, match=f"{kind}.*archived copy"):
        pages().load(site.add("/a", reply))
    assert len(site.requests) == 1


@pytest.mark.parametrize(
    "reply",
    [
        page("CAPTCHA", '<p>A captcha shows "Verify you are human" to keep robots away from burrows.</p>'),
        page("Are you a robot?", f"<p>Sites ask you to prove you are human. {PROSE * 30}</p>"),
        page("On captchas", f"<p>Many forms make you solve the captcha. {PROSE * 4}</p>"),
        page("Paywalls", f"<p>Papers write “Subscribe to continue reading”. {PROSE}</p>"),
        page("Voles", f'<nav>Log in <input type="password"></nav><p>{PROSE}</p><footer>Subscribe for news</footer>'),
        Response(f"Please verify you are human. {PROSE}", content_type="text/plain"),
    ],
)
def test_an_ordinary_page_is_no_wall(site, reply):
    assert "burrows" in pages().load(site.add("/a", reply)).text


@pytest.mark.parametrize(
    ("piece", "times", "limit"),
    [(b"word ", 1_600_001, "8 MB"), (b"<p>a</p>", 150_001, "150,000 elements"), (b"1,2\n", 600_001, "1,200,000")],
)  # fmt: skip
def test_huge_text_is_refused_but_can_be_downloaded(site, piece, times, limit):
    url = site.add("/a", piece * times)
    with pytest.raises(DocumentError, match=f"limit of {limit}"):
        pages().load(url)
    assert pages(cache_hours=0).response(url).body == piece * times


def test_with_nothing_to_draw_a_page_the_error_offers_other_ways(site):
    with pytest.raises(
        DocumentError, match=r'needs JavaScript rendering.*"render" extra.*FIRECRAWL_API_KEY.*archived copy'
    ):
        pages().load(site.add("/a", SHELL))


@pytest.fixture
def scrape(site, monkeypatch):
    monkeypatch.setenv("FIRECRAWL_API_KEY", "fc-0123456789")
    monkeypatch.setenv("FIRECRAWL_BASE_URL", f"{site.url}/v2")
    return lambda reply: site.add("/v2/scrape", reply)


def scraped(text=PROSE, **facts):
    return {"success": True, "data": {"markdown": text, "metadata": {"statusCode": 200} | facts}}


def test_firecrawl_draws_a_page_once(site, scrape):
    scrape(scraped(title=["Voles", "Other"]))
    url = site.add("/a", SHELL)
    for source in (pages().load(url), pages().load(url)):
        assert (source.url, source.title, source.text) == (url, "Voles", PROSE.strip())
        assert "Firecrawl" in source.document.notes[0]
    _, asked = site.requests
    assert asked.headers["authorization"] == "Bearer fc-0123456789"
    assert asked.json().items() >= {"url": url, "maxAge": 0, "skipTlsVerification": False}.items()
    assert pages().response(url).body == SHELL.encode()


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Response({"success": False}, 401), "not accepted"),
        (Response({"success": False}, 402), "credits"),
        ({"success": False, "error": "no use for fc-0123456789"}, "no use for REDACTED"),
        ("<p>Gateway", "not be understood"),
        (scraped(statusCode=404), "HTTP 404"),
        (scraped("Verify you are human."), "captcha"),
        (scraped(url="https://denied.example/"), "deny list"),
    ],
)
def test_what_firecrawl_fails_at_is_no_source(site, scrape, reply, cause):
    scrape(reply)
    with pytest.raises((DocumentError, FetchError), match=cause):
        pages(deny="denied.example").load(site.add("/a", SHELL))


def test_the_hosted_firecrawl_hears_of_no_private_host(site, scrape, monkeypatch):
    monkeypatch.setattr(firecrawl, "_SERVICE", f"{site.url}/v2")
    monkeypatch.delenv("FIRECRAWL_BASE_URL")
    with pytest.raises(DocumentError, match="needs JavaScript rendering"):
        pages().load(site.add("/a", SHELL))
    assert len(site.requests) == 1
