"""Addresses that robots.txt closes, read through APIs. One loopback server is the proxy for every public host."""

import random
import re
import socket

import pytest

import open_deep_research as odr
from open_deep_research.browser.archive_service import ArchiveClient
from open_deep_research.browser.fetcher import Fetcher
from open_deep_research.browser.opener import Opener
from open_deep_research.browser.sites.base import Address
from open_deep_research.browser.sites.mediawiki import MediaWiki
from open_deep_research.core.budget import Budget
from open_deep_research.core.credentials import Credentials
from open_deep_research.core.errors import Cancelled, FetchError, RefusedError, RobotsError
from open_deep_research.core.settings import Settings
from open_deep_research.net import services
from open_deep_research.runs.span import Span
from tests.support.model_server import call
from tests.support.scenes import script_calls
from tests.support.site import Response, Site

WIKI, REPO, ARXIV = "http://en.wikipedia.org", "http://github.com/voles/burrow", "http://arxiv.org"
HISTORY = f"{WIKI}/w/index.php?title=Water_vole&action=history"
TOKEN = "ghp_0123456789abcdef"


class NoWait:
    def wait_turn(self, *args):
        return True


@pytest.fixture
def web(site, monkeypatch):
    """The sites themselves, whose robots.txt closes everything but raw files."""
    resolve = socket.getaddrinfo

    def only_loopback(host, *args, **kwargs):
        if host != "127.0.0.1":
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return resolve(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    monkeypatch.setattr("open_deep_research.net.client._limiter", NoWait())
    monkeypatch.setenv("http_proxy", site.url)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("ODR_ROBOTS", "true")
    site.add("/robots.txt", lambda r: "" if r.headers["host"].startswith("raw.") else "User-agent: *\nDisallow: /")
    return site


@pytest.fixture
def api(web, monkeypatch):
    with Site() as running:
        for name in ("WIKIPEDIA", "GITHUB", "ARXIV"):
            monkeypatch.setenv(f"{name}_BASE_URL", running.url)
        yield running


def opened(url, **settings):
    return Opener(Settings(**settings)).open(Span(), url)


def follow(source, label):
    return opened(re.search(rf"\[{re.escape(label)}\]\((\S+?)\)", source.text)[1].replace("https:", "http:"))


def asked(api, *names):
    return [api.requests[-1].query.get(name) for name in names]


def revisions(request):
    edits = [
        {"revid": 9, "timestamp": "2021-07-09T08:00:00Z", "user": "Ratty", "size": 250, "comment": "a | b](x)"},
        {"revid": 4, "timestamp": "2015-04-01T09:30:00Z", "userhidden": True, "size": 200, "minor": True},
    ]
    if request.query.get("rvcontinue") == "20150401093000|4":
        return {"query": {"pages": [{"title": "Water vole", "revisions": edits[1:]}]}}
    more = {"rvcontinue": "20150401093000|4", "continue": "||"}
    return {"continue": more, "query": {"pages": [{"title": "Water vole", "revisions": edits[:1]}]}}


def test_a_history_is_stored_under_its_address_and_leads_to_its_next_page(api, web):
    api.add("/w/api.php", revisions)
    source = opened(HISTORY)
    assert source.url == HISTORY
    assert "read through the API" in source.document.notes[0]
    assert r"| Ratty | 250 | a \| b] (x) |" in source.text
    assert "[2021-07-09 08:00](https://en.wikipedia.org/w/index.php?oldid=9)" in source.text
    assert "| (hidden) | 200 | (minor) |\n\nThis is the end" in follow(source, "Next page").text
    assert {request.path for request in web.requests} == {"/robots.txt"}


def test_a_history_can_start_at_its_oldest_or_at_a_date(api):
    api.add("/w/api.php", revisions)
    follow(opened(HISTORY), "oldest first")
    assert asked(api, "titles", "rvdir", "rvstart") == ["Water vole", "newer", None]
    opened(f"{HISTORY}&offset=202003&limit=9999")
    assert asked(api, "rvdir", "rvstart", "rvlimit") == ["older", "20200301000000", "500"]


@pytest.mark.parametrize(
    ("path", "ends"),
    [
        ("/w/index.php?title=Vole&diff=9&oldid=4", ["4", "9", None]),
        ("/w/index.php?diff=prev&oldid=9", ["9", None, "prev"]),
        ("/w/index.php?diff=0&oldid=4", ["4", None, "cur"]),
        ("/w/index.php?diff=9", ["9", None, "prev"]),
        ("/wiki/Special:Diff/4/9", ["4", "9", None]),
    ],
)
def test_a_diff(api, path, ends):
    body = (
        '<tr><td class="diff-context diff-side-deleted"><div>Unchanged.</div></td></tr>'
        '<tr><td class="diff-deletedline diff-side-deleted"><div>It weighs <del class="diffchange">200</del> g.</div>'
        '</td><td class="diff-addedline"><div>It weighs <ins class="diffchange">250</ins> g.</div></td></tr>'
    )
    compared = {"fromrevid": 4, "torevid": 9, "totitle": "Vole", "touser": "Ratty", "body": body}
    api.add("/w/api.php", {"compare": compared})
    text = opened(WIKI + path).text
    assert asked(api, "fromrev", "torev", "torelative") == ends
    assert "Removed line: It weighs 200 g.\nRemoved words: 200\n\nAdded line: It weighs 250 g." in text
    assert "Unchanged" not in text


EDIT = {"revid": 9, "timestamp": "2021-07-09T08:00:00Z", "title": "Vole (rodent)", "sizediff": 12}
FOUND = {"searchinfo": {"totalhits": 1234}, "search": [{"title": "Vole", "snippet": "A <span>vole</span> digs"}]}
EVENT = {"timestamp": "2020-01-02T03:04:05Z", "type": "move", "action": "move", "title": "Vole", "user": "Mole"}
WIKITEXT = {"pages": [{"revisions": [{"slots": {"main": {"content": "'''Voles''' dig."}}}]}]}


@pytest.mark.parametrize(
    ("path", "found", "parameter", "shown"),
    [
        ("/wiki/Special:Contributions/Old_Ratty", {"usercontribs": [EDIT]}, ("ucuser", "Old Ratty"), "%29) | +12 |"),
        ("/w/index.php?search=vole+digs", FOUND, ("srsearch", "vole digs"), "Results in all: 1,234."),
        ("/wiki/Special:Search/vole", FOUND, ("srsearch", "vole"), "| A vole digs |"),
        ("/wiki/Special:WhatLinksHere/A/B", {"backlinks": [{"title": "C"}]}, ("bltitle", "A/B"), "/wiki/C)"),
        ("/wiki/Special:Log/move?page=Vole", {"logevents": [EVENT]}, ("letype", "move"), "| Vole | Mole |"),
        ("/w/index.php?title=Category:V&pagefrom=M", {"categorymembers": []}, ("cmtitle", "Category:V"), "Nothing"),
        ("/w/index.php?title=Vole&action=raw", WIKITEXT, ("titles", "Vole"), "'''Voles''' dig."),
        ("/w/api.php?action=query&meta=siteinfo", {"name": "Burrows"}, ("format", "json"), "Burrows"),
    ],
)
def test_other_pages_of_a_wiki(api, path, found, parameter, shown):
    api.add("/w/api.php", {"query": found})
    assert shown in opened(WIKI + path).text
    assert parameter in api.requests[0].query.items()


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ({"query": {"pages": [{"title": "Water vole", "missing": True}]}}, "no page called Water vole"),
        ({"error": {"code": "badtimestamp", "info": "Invalid value."}}, "refused: Invalid value"),
        ({"query": []}, "cannot be read"),
        ("<p>Maintenance", "not JSON"),
    ],
)
def test_a_wikis_failure_is_named(api, reply, message):
    api.add("/w/api.php", reply)
    with pytest.raises(FetchError, match=message):
        opened(HISTORY)


def test_an_error_of_the_api_itself_is_no_source(api):
    api.add("/w/api.php", Response({"error": {"info": "Slow down."}}, headers={"MediaWiki-API-Error": "ratelimited"}))
    with pytest.raises(FetchError, match="Slow down"):
        opened(f"{WIKI}/w/api.php?action=query")


@pytest.mark.parametrize(
    "url",
    [
        "http://forum.example/thread",
        f"{WIKI}/wiki/Wikipedia:Articles_for_deletion/Vole",
        f"{WIKI}/wiki/Special:Random",
        "http://en.wikipedia.org.example/w/api.php",
        f"{REPO}/stargazers",
        f"{REPO}/tree/main/%2e%2e/%2e%2e/other",
    ],
)
def test_an_address_without_a_route_stays_closed_and_names_the_ways_on(api, url):
    with pytest.raises(RobotsError, match=r"find_archived_url.*ODR_ROBOTS=false"):
        opened(url)
    assert not api.requests


@pytest.mark.parametrize("lists", [{"deny": "wikipedia.org"}, {"only": "github.com"}, {"deny": "127.0.0.1"}])
def test_the_lists_hold_for_the_page_and_deny_for_its_api(api, lists):
    with pytest.raises(RefusedError, match=r"deny list|allowed sites"):
        opened(HISTORY, **lists)
    assert not api.requests


def test_an_answer_is_cached(api):
    api.add("/w/api.php", revisions)
    assert opened(HISTORY, cache_hours=1).text == opened(HISTORY, cache_hours=1).text
    assert len(api.requests) == 1


@pytest.mark.parametrize("status", [403, 429])
def test_a_refusal_by_wikimedia_asks_for_a_contact_unless_there_is_one(web, status):
    web.add("/wiki/Vole", Response("Set a user agent", status))
    options = {"robots": False, "deny": "archive.org"}
    with pytest.raises(FetchError, match="ODR_CONTACT"):
        opened(f"{WIKI}/wiki/Vole", **options)
    with pytest.raises(FetchError) as caught:
        opened(f"{WIKI}/wiki/Vole", contact="ratty@example.org", **options)
    assert "ODR_CONTACT" not in str(caught.value)


def test_a_folder_on_a_branch_whose_name_has_a_slash_leads_to_its_files(api, web):
    entries = [{"name": "map.csv", "path": "data/map.csv", "type": "file", "size": 20}]
    api.add(
        "/repos/voles/burrow/contents/data", lambda r: entries if r.query["ref"] == "fix/one" else Response("", 404)
    )
    web.add("/voles/burrow/fix/one/data/map.csv", Response("room,depth\nnest,41\n", content_type="text/plain"))
    source = follow(opened(f"{REPO}/tree/fix/one/data"), "map.csv")
    assert source.url == f"{REPO}/raw/fix/one/data/map.csv"
    assert "41" in source.text
    assert web.requests[-1].headers["host"] == "raw.githubusercontent.com"
    assert Fetcher(Settings()).response(source.url, Budget()).body == b"room,depth\nnest,41\n"


def commit(number):
    person = {"name": "Ratty", "date": "2021-07-09T08:00:00Z"}
    details = {"author": person, "committer": person, "message": f"Dig tunnel {number}\n\nWhy."}
    return {"sha": f"{number:040x}", "author": None, "commit": details}


def test_commits_lead_to_the_next_and_to_the_oldest(api):
    def commits(request):
        number, size = int(request.query["page"]), int(request.query["per_page"])
        links = '<https://api.github.com/x?per_page=35&page=3>; rel="last"' if number < 3 else None
        listed = [commit(each) for each in range(80, 0, -1)][(number - 1) * size : number * size]
        return Response(listed, headers={"Link": links})

    api.add("/repos/voles/burrow/commits", commits)
    source = opened(f"{REPO}/commits/main?until=2022-01-01")
    assert asked(api, "sha", "path", "until") == ["main", None, "2022-01-01T23:59:59Z"]
    assert "| Dig tunnel 46 |" in source.text
    assert "| Dig tunnel 45 |" in follow(source, "Next page").text
    assert follow(source, "Last page (oldest)").text.endswith("| Ratty | Dig tunnel 1 |")


RELEASE = {"tag_name": "v1", "html_url": REPO, "name": None, "published_at": "2020-01-02T03:04:05Z", "body": None}
FILE = {"filename": "a.py", "status": "added", "additions": 3, "deletions": 0}


@pytest.mark.parametrize(
    ("path", "reply", "shown"),
    [
        ("tags", [{"name": "v1", "commit": {"sha": "abc1234"}}], "[v1](https://github.com/voles/burrow/tree/v1)"),
        ("branches", [{"name": "main", "commit": {"sha": "abc1234"}}], "/commit/abc1234)"),
        ("releases", [RELEASE | {"draft": False}], "| 2020-01-02 03:04 |"),
        ("releases", [RELEASE | {"draft": True}], "Nothing is listed"),
        ("contributors", [{"login": "ratty", "contributions": 7}], "| ratty | 7 |"),
        ("compare/v1...v2", {"total_commits": 1, "commits": [commit(1)], "files": [FILE]}, "| a.py | added | 3 | 0 |"),
    ],
)
def test_other_lists_of_a_repository(api, path, reply, shown):
    api.add(f"/repos/voles/burrow/{path}", reply)
    assert shown in opened(f"{REPO}/{path}").text


def test_a_filtered_list_of_issues_keeps_its_filter_and_order(api):
    issue = {"number": 7, "html_url": f"{REPO}/issues/7", "title": "Floods", "state": "closed", "user": None}
    issue |= {"created_at": "2018-04-15T10:00:00Z", "closed_at": None, "labels": [{"name": "06 - Regression"}]}
    api.add("/search/issues", Response({"total_count": 30, "items": [issue]}, headers={"Link": '<x>; rel="next"'}))
    source = opened(f'{REPO}/issues?q=is:closed+label:"06+-+Regression"+sort:created-asc')
    assert "| Floods | closed |  | 2018-04-15 10:00 |  | 06 - Regression |" in source.text
    follow(source, "Next page")
    wanted = 'repo:voles/burrow is:closed label:"06 - Regression" is:issue'
    assert asked(api, "q", "sort", "order", "page") == [wanted, "created", "asc", "2"]
    opened(f"{REPO}/pulls?q=is:merged")
    assert asked(api, "q") == ["repo:voles/burrow is:merged is:pr"]


def test_the_token_goes_only_to_the_api_and_only_for_public_repositories(api, web):
    credentials = Credentials({"GITHUB_TOKEN": TOKEN, "GITHUB_BASE_URL": api.url})
    api.add("/repos/voles/burrow", {"private": False})
    api.add("/repos/voles/burrow/tags", [])
    api.add("/repos/voles/burrow/branches", Response(status=301, headers={"Location": web.add("/elsewhere", [])}))
    api.add("/repos/voles/secret", {"private": True})
    api.add("/search/repositories", {"total_count": 0, "items": []})
    web.add("/voles/burrow/main/a.txt", Response("Text.", content_type="text/plain"))
    for url in (f"{REPO}/tags", f"{REPO}/raw/main/a.txt", "http://github.com/search?q=voles"):
        opened(url, credentials=credentials)
    for url, message in ((f"{REPO}/branches", "301"), ("http://github.com/voles/secret/tags", "no such public")):
        with pytest.raises(FetchError, match=message):
            opened(url, credentials=credentials)
    with_token = {request.path for request in api.requests + web.requests if TOKEN in str(request)}
    assert with_token == {"/repos/voles/secret", *(f"/repos/voles/burrow{end}" for end in ("", "/tags", "/branches"))}


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (Response({}, 403, headers={"X-RateLimit-Remaining": "0"}), "set GITHUB_TOKEN"),
        (Response({"message": "Validation Failed", "errors": [{"message": "Too long"}]}, 422), "Failed: Too long"),
    ],
)
def test_githubs_failure_is_named(api, reply, message):
    api.add("/repos/voles/burrow/tags", reply)
    with pytest.raises(FetchError, match=message):
        opened(f"{REPO}/tags")


def feed(total, entry):
    spaces = 'xmlns="http://www.w3.org/2005/Atom" xmlns:opensearch="http://a9.com/-/spec/opensearch/1.1/"'
    body = f"<feed {spaces}><opensearch:totalResults>{total}</opensearch:totalResults>{entry}</feed>"
    return Response(body, content_type="application/atom+xml")


PAPER = (
    "<entry><id>http://arxiv.org/abs/2001.00001v2</id><title>On\n  voles</title><summary>They dig.</summary>"
    "<published>2020-01-05T00:00:00Z</published>"
    '<author><name>A. Mole</name></author><category term="q-bio.PE"/></entry>'
)
ADVANCED = (
    "/search/advanced?terms-0-term=vole&terms-0-field=title&terms-1-operator=NOT&terms-1-term=Mole&terms-1-field=author"
    "&classification-q_biology=y&date-filter_by=specific_year&date-year=2020"
)


@pytest.mark.parametrize(
    ("path", "terms"),
    [
        ('/search/?query="water+vole"+dig&searchtype=title', '(ti:"water vole" AND ti:dig)'),
        ("/search/cs?query=vole", "all:vole AND cat:cs.*"),
        (ADVANCED, "(ti:vole ANDNOT au:Mole) AND cat:q-bio.* AND submittedDate:[202001010000 TO 202012312359]"),
        ("/list/hep-lat/2020-02", "cat:hep-lat AND submittedDate:[202002010000 TO 202002292359]"),
        ("/list/cs.AI/recent", "cat:cs.AI"),
    ],
)
def test_arxivs_searches_and_listings(api, path, terms):
    api.add("/api/query", feed(2, PAPER))
    source = opened(ARXIV + path)
    assert "1. [On voles](https://arxiv.org/abs/2001.00001v2). A. Mole. Submitted 2020-01-05. q-bio.PE" in source.text
    assert "Next page" not in follow(source, "Next page").text
    assert asked(api, "search_query", "start") == [terms, "1"]


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (feed(1, "<entry><id>http://arxiv.org/api/errors#x</id><summary>bad id</summary></entry>"), "refused: bad id"),
        (feed(40, ""), "empty page of its 40 results"),
        (Response("", 406), "HTTP 406"),
    ],
)
def test_arxivs_failure_is_named(api, reply, message):
    api.add("/api/query", reply)
    with pytest.raises(FetchError, match=message):
        opened(f"{ARXIV}/search/?query=vole")


def test_any_address_gives_a_source_or_a_fetch_error(api):
    api.add("/w/api.php", revisions)
    api.add("/api/query", feed(2, PAPER))
    chance, opener, outcomes = random.Random(3), Opener(Settings()), set()
    starts = [HISTORY, f"{WIKI}/wiki/Special:Diff/?", f"{REPO}/commits/?", f"{ARXIV}/search/?query=a", ARXIV + ADVANCED]
    names = [
        "offset",
        "limit",
        "diff",
        "oldid",
        "after",
        "page",
        "start",
        "size",
        "order",
        "date-year",
        "from",
        "title",
    ]
    values = ["", "0", "-1", "²", "9" * 5000, "%ff", "a|b", "prev", "](x)", "2020"]
    for _ in range(80):
        url = chance.choice(starts) + "".join(f"&{chance.choice(names)}={chance.choice(values)}" for _ in range(3))
        try:
            outcomes.add(opener.open(Span(), url).url == url)
        except FetchError:
            outcomes.add("error")
    assert outcomes == {True, "error"}


def test_a_run_cites_the_address_that_it_asked_for_and_replays_without_the_api(api, server, capsys):
    api.add("/w/api.php", revisions)
    turns = [call("visit_page", url=HISTORY), lambda p: call("final_answer", answer=f"Ratty {p.label('Ratty')}.")]
    script_calls(server, *turns)
    server.script(writer=lambda prompt: f"Ratty edited it {prompt.label('Ratty')}.\nFINAL ANSWER: Ratty")
    result = odr.ask("Who last edited the article?", **server.settings())
    assert [citation.url for citation in result.citations] == [HISTORY]
    api.requests.clear()
    assert odr.replay(result.run_id).citations == result.citations
    assert not api.requests


def test_searches_and_histories_of_all_wikis_keep_one_pace(monkeypatch):
    """No request is made: the limiter notes the turn that was asked for, and ends the job."""
    turns = []

    def wait_turn(key, interval, *rest):
        turns.append((key, interval))
        raise Cancelled

    monkeypatch.setattr(services.limiter, "wait_turn", wait_turn)
    settings = Settings(search="wikipedia")
    caller = ArchiveClient(Fetcher(settings).client, Span(), Budget())
    jobs = [
        lambda: odr.SimpleTextBrowser(search="wikipedia").search("vole"),
        lambda: Fetcher(settings).page(Span(), f"{WIKI}/wiki/Vole", "2020"),
        lambda: MediaWiki(settings).read(caller, Address.parse("https://de.wiktionary.org/wiki/Maus?action=history")),
    ]
    for job in jobs:
        with pytest.raises(Cancelled):
            job()
    assert turns == [("wikipedia", 6.0)] * 3
