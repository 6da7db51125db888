import gzip
import json
import random
import socket
import threading
import time
from datetime import date, timedelta

import pytest

import open_deep_research as odr
from open_deep_research.browser.archive_dates import parse_date
from open_deep_research.browser.opener import Opener
from open_deep_research.cli.main import main
from open_deep_research.core.budget import Budget, Limits
from open_deep_research.core.errors import BlockedError, Cancelled, FetchError, RefusedError
from open_deep_research.core.events import Notice
from open_deep_research.core.result import Citation
from open_deep_research.core.settings import Settings
from open_deep_research.runs.folder import RunFolder
from open_deep_research.runs.log import EventLog
from open_deep_research.runs.span import Span
from open_deep_research.verification.recheck import recheck_citations
from tests.support.archive_fakes import FakeMediaWiki, FakeWayback
from tests.support.model_server import call
from tests.support.scenes import FACT, QUESTION, filler, final, page, report, script_calls
from tests.support.site import Response

URL = "https://light.example/towers/marrow"
VOLE = "https://en.wikipedia.org/wiki/Water_vole"


@pytest.fixture
def wayback(monkeypatch):
    with FakeWayback() as fake:
        for day, height in (("20190105", 39), ("20200302", 41), ("20220601", 44)):
            fake.capture(URL, day, page(f"It is {height} metres tall."))
        yield fake.install(monkeypatch)


@pytest.fixture
def wiki(monkeypatch):
    with FakeMediaWiki() as fake:
        fake.edit("Water vole", "2015-04-01", '<p>It weighs 200 g. It is a <a href="/wiki/Rodent">rodent</a>.</p>')
        fake.edit("Rodent", "2016-01-01", "<p>There are 2,277 species.</p>")
        fake.edit("Water vole", "2021-07-09", "<p>It weighs 250 g.</p>")
        fake.edit("Rodent", "2022-01-01", "<p>There are 2,500 species.</p>")
        yield fake.install(monkeypatch)


def opened(url, at=None, span=None, **settings):
    return Opener(Settings(**settings)).open(span or Span(), url, at)


def slow_down(seconds=None):
    return Response("Slow down", 429, headers={"Retry-After": seconds})


@pytest.mark.parametrize(
    ("written", "first", "last"),
    [
        (2020, "2020-01-01 00:00:00", "2020-12-31 23:59:59"),
        ("2020-02", "2020-02-01 00:00:00", "2020-02-29 23:59:59"),
        ("Sept. 2021", "2021-09-01 00:00:00", "2021-09-30 23:59:59"),
        ("March 1st, 2020", "2020-03-01 00:00:00", "2020-03-01 23:59:59"),
        ("12/31/2020", "2020-12-31 00:00:00", "2020-12-31 23:59:59"),
        ("20200301101500", "2020-03-01 10:15:00", "2020-03-01 10:15:00"),
        ("2020-03-01T01:00:00+02:00", "2020-02-29 23:00:00", "2020-02-29 23:00:00"),
    ],
)
def test_a_date_is_a_period(written, first, last):
    assert [str(moment)[:19] for moment in parse_date(written)] == [first, last]


def test_every_spelling_of_a_day_is_that_day():
    chance = random.Random(1)
    for _ in range(200):
        day = date(1996, 1, 1) + timedelta(chance.randrange(12_000))
        for form in ("%Y%m%d", "%Y-%m-%d", "%Y/%m/%d", "%d %B %Y", "%b %d, %Y", "%d.%m.%Y", "%Y %b %d"):
            assert {moment.date() for moment in parse_date(day.strftime(form))} == {day}


@pytest.mark.parametrize(
    "written", ["", "soon", "01/03/2020", "2021-02-29", "202013", "1 March", "Smarch 2020", "0000"]
)
def test_an_unclear_date_is_refused(written):
    with pytest.raises(FetchError, match="not a clear date"):
        parse_date(written)


@pytest.mark.parametrize(("at", "day"), [("1 March 2020", "2019-01-05"), ("2020-03", "2020-03-02")])
def test_the_last_copy_up_to_the_date_beats_a_closer_one_after_it(wayback, at, day):
    source = opened(URL, at)
    assert source.archived_at == f"{day}T12:00:00+00:00"
    assert source.url == f"{wayback.url}/web/{day.replace('-', '')}120000/{URL}"


def test_a_later_copy_is_said_to_be_later(wayback):
    shown = odr.ArchiveSearchTool()(URL, "2010")
    assert "This one is later: 2019-01-05" in shown
    assert "39 metres" in shown


@pytest.mark.parametrize("reply", [{"archived_snapshots": {}}, Response("Down", 503), Response(None), "<p>Hi", [1]])
def test_cdx_is_asked_when_availability_says_nothing(wayback, reply):
    wayback.faults = {"availability": [reply], "cdx": [Response("Down", 502)]}
    assert "41 metres" in opened(URL, "2021").text


def test_the_date_is_that_of_the_copy_that_came(wayback):
    wayback.unplayable.add("20200302120000")
    source = opened(URL, "2020")
    assert source.archived_at[:10] == "2019-01-05"
    assert "/20190105120000/" in source.url


def test_archived_errors_are_passed_over_and_hidden_gzip_is_unpacked(wayback):
    wayback.capture(URL, "20230101", gzip.compress(page(FACT).encode()))
    error_page = wayback.capture(URL, "20230601", Response("Oops", 500))
    assert FACT in opened(URL, "2023").text
    with pytest.raises(FetchError, match=r"archived on 2023-06-01.*HTTP 500"):
        opened(error_page)


def test_an_archived_captcha_is_no_evidence(wayback):
    wall = page("Verify you are human by completing the action below.", title="Just a moment...")
    wayback.capture(URL, "20230101", wall)
    with pytest.raises(FetchError, match="try another date"):
        opened(URL, "2023")


def test_an_unknown_or_excluded_site_is_named_as_such(wayback):
    with pytest.raises(FetchError, match="has no copy"):
        opened("https://other.example/", "2020")
    wayback.faults, wayback.asked = {"cdx": [Response("AdministrativeAccessControlException", 500)]}, []
    with pytest.raises(FetchError, match="excluded"):
        opened("https://other.example/", "2020")
    assert wayback.asked.count("cdx") == 1


def test_a_429_is_waited_out(wayback):
    wayback.faults["snapshot"], started = [slow_down("0.4")], time.monotonic()
    assert "41 metres" in opened(URL, "2020").text
    assert time.monotonic() - started >= 0.4


def test_a_wait_past_the_runs_time_is_not_begun_and_no_one_pushes_on(wayback):
    wayback.faults["availability"] = [slow_down()]
    for _ in range(2):
        with pytest.raises(FetchError, match=r"asks to wait \d+ s"):
            opened(URL, "2020", Span(budget=Budget(Limits(seconds=30))))
    assert wayback.asked == ["availability"]


def test_a_wait_can_be_cancelled(wayback):
    wayback.faults["availability"], budget = [slow_down()], Budget()
    log = EventLog(listeners=[lambda event: isinstance(event, Notice) and budget.cancel()])
    with pytest.raises(Cancelled):
        opened(URL, "2020", Span(log, budget))


@pytest.mark.parametrize("settings", [{"deny": "light.example"}, {"only": "other.example"}, {"web": False}])
def test_the_lists_and_web_off_hold_for_the_archive(wayback, settings):
    for address, at in ((URL, "2020"), (f"{wayback.url}/web/2020/{URL}", None)):
        with pytest.raises(FetchError, match=r"deny list|allowed sites|web is off"):
            opened(address, at, **settings)
    assert not wayback.asked


def test_an_archived_redirect_cannot_lead_to_a_denied_page(wayback):
    wayback.capture(
        "https://old.example/", "20200101", Response(status=301, headers={"Location": f"/web/2020id_/{URL}"})
    )
    with pytest.raises(RefusedError):
        opened(f"{wayback.url}/web/2020/https://old.example/", deny="light.example")
    assert "41 metres" in opened(URL, "2020", only="light.example").text


@pytest.mark.parametrize("status", [404, 410, 501])
def test_a_dead_link_gives_its_latest_copy_and_says_so(wayback, site, status):
    url = site.add("/gone", Response("Gone", status))
    wayback.capture(url, "20180101", page("Old."))
    wayback.capture(url, "20210101", page(FACT))
    shown = odr.SimpleTextBrowser(allow_host="127.0.0.1").visit_page(url)
    assert all(words in shown for words in (FACT, f"dead (HTTP {status})", "2021-01-01"))


def test_odr_read_rescues_a_public_name_that_no_longer_resolves(wayback, monkeypatch, capsys):
    resolve = socket.getaddrinfo

    def only_loopback(host, *args, **kwargs):
        if host != "127.0.0.1":
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return resolve(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    monkeypatch.setattr("open_deep_research.browser.archive_wayback.Wayback.is_own", False)
    assert main(["read", URL]) == 0
    printed = capsys.readouterr()
    assert "44 metres" in printed.out
    assert "The link is dead" in printed.err
    wayback.asked.clear()
    assert main(["read", URL, "--allow-host", "light.example"]) == 1
    assert not wayback.asked


def test_a_private_address_is_not_named_to_the_public_archive(wayback, site, monkeypatch):
    monkeypatch.setattr("open_deep_research.browser.archive_wayback.Wayback.is_own", False)
    with pytest.raises(FetchError, match="HTTP 404"):
        opened(f"{site.url}/gone", allow_host="127.0.0.1")
    with pytest.raises(RefusedError, match="private host"):
        opened(f"{site.url}/gone", "2020")
    with pytest.raises(RefusedError, match="password"):
        opened("https://me:hunter2@light.example/", "2020")
    assert not wayback.asked


PAYWALL = page("Subscribe to continue reading.")


@pytest.mark.parametrize(
    "reply", [Response("No", 403), Response("Wait", 503, headers={"cf-mitigated": "challenge"}), PAYWALL]
)
def test_a_blocked_page_gives_its_latest_copy_and_says_so(wayback, site, server, reply):
    url = site.add("/locked", reply)
    address = wayback.capture(url, "20210101", page(FACT))
    script_calls(server, call("visit_page", url=url), report)
    server.script(writer=final)
    [citation] = odr.ask(QUESTION, **server.settings(allow_host="127.0.0.1")).citations
    assert "Note: The live page is blocked" in server.seen_by("researcher")[-1].last
    assert citation.url == address
    assert citation.title == "Lighthouses (as of 2021-01-01) (archived copy; the live page is blocked)"


def test_a_copy_that_is_blocked_too_is_no_source(wayback, site):
    url = site.add("/locked", PAYWALL)
    wayback.capture(url, "20210101", PAYWALL)
    with pytest.raises(BlockedError, match="latest copy was tried: The copy from 2021-01-01 shows a paywall"):
        opened(url, allow_host="127.0.0.1")


def test_a_blocked_page_is_not_named_to_an_archive_that_may_not_know_it(wayback, site, monkeypatch):
    url = site.add("/locked", Response("No", 403))
    with pytest.raises(RefusedError, match="not a public address"):
        opened(url)
    with pytest.raises(FetchError, match=r"403 Forbidden$"):
        opened(url, allow_host="127.0.0.1", deny=wayback.url)
    monkeypatch.setattr("open_deep_research.browser.archive_wayback.Wayback.is_own", False)
    with pytest.raises(FetchError, match=r"403 Forbidden$"):
        opened(url, allow_host="127.0.0.1")
    assert not wayback.asked


def test_a_recheck_does_not_take_a_blocked_page_for_a_gone_one(wayback, site):
    url = site.add("/locked", Response("No", 403))
    wayback.capture(url, "20210101", page(FACT))
    citation = Citation(url=url, title="", quote=FACT, locator="", source_id="", start=0, end=0, retrieved_at="")
    [outcome] = recheck_citations([citation], Settings(allow_host="127.0.0.1"))
    assert outcome.status == "unreachable"


def test_the_first_error_stands_if_the_archive_is_silent_or_busy(wayback, site, monkeypatch):
    over = threading.Event()

    def stalled():
        over.wait(30)
        yield b""

    monkeypatch.setattr("open_deep_research.browser.archive._FALLBACK_SECONDS", 0.3)
    for reply in (Response(stalled()), slow_down()):
        wayback.faults["availability"] = [reply]
        with pytest.raises(FetchError, match="HTTP 404"):
            opened(f"{site.url}/gone", allow_host="127.0.0.1")
    over.set()


def test_links_stay_in_the_past_and_the_pages_own_address_leaves_it(wayback, site):
    home, team = site.add("/", page("Today's news.")), site.add("/team", page("Cy leads."))
    new = site.add("/new", page("Never archived."))
    wayback.capture(home, "20200101", page('Meet <a href="/team">the team</a> or see <a href="new">the news</a>.'))
    wayback.capture(team, "20200601", page("Ada leads."))
    wayback.capture(team, "20210601", page("Bo leads."))
    browser = odr.SimpleTextBrowser(allow_host="127.0.0.1")
    browser.visit_page(home, at="2020")
    assert "Ada leads" in browser.visit_page(team)
    assert "Never archived" in browser.visit_page(new)
    assert "Cy leads" in browser.visit_page(team)


def test_wikipedia_gives_the_revision_in_force_at_its_permanent_address(wiki):
    wiki.redirects["Ratty"] = "Water vole"
    for url in (VOLE, "https://en.m.wikipedia.org/wiki/Ratty#Size", "https://en.wikipedia.org/w/index.php?title=Ratty"):
        source = opened(url, "8 July 2021")
        assert "200 g" in source.text
        assert source.url == f"{wiki.url}/w/index.php?title=Water_vole&oldid=1"
        assert (source.archived_at, source.title) == ("2015-04-01T08:00:00+00:00", "Water vole (as of 2015-04-01)")
    assert opened(source.url).id == opened(VOLE, "2001").id == source.id
    browser = odr.SimpleTextBrowser()
    browser.visit_page(VOLE, at="2020")
    assert "2,277" in browser.visit_page("/wiki/Rodent")


def test_wikipedias_errors_are_errors_and_a_deleted_article_comes_from_wayback(wiki, wayback):
    wiki.faults["parse"] = [{"error": {"code": "permissiondenied", "info": "The text is hidden."}}]
    with pytest.raises(FetchError, match="The text is hidden"):
        opened(VOLE, "2020")
    wayback.capture("https://en.wikipedia.org/wiki/Marrow", "20200101", page(FACT))
    assert FACT in opened("https://en.wikipedia.org/wiki/Marrow", "2020").text


def test_odr_read_at(wayback, capsys):
    assert main(["read", URL, "--at", "2020", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["archived_at"] == "2020-03-02T12:00:00+00:00"
    assert main(["read", URL, "--at", "soon"]) == main(["read", __file__, "--at", "2020"]) == 2


def test_a_run_cites_the_old_copy_and_replays_without_the_archive(wayback, server, monkeypatch):
    address = wayback.capture(URL, "20210101", page(*filler(40), FACT))
    turn = [call("find_archived_url", url=URL, date=2021), call("find_on_page_ctrl_f", search_string="41 metres")]
    script_calls(server, [*turn, call("find_archived_url", url=URL, date="2019")], report)
    server.script(writer=final)
    result = odr.ask(QUESTION, **server.settings())
    [citation] = result.citations
    assert (citation.url, citation.archived_at) == (address, "2021-01-01T12:00:00+00:00")
    stored = RunFolder.find(Settings().storage, result.run_id).load_source(citation.source_id)
    assert (stored.archived_at, stored.original_url) == (citation.archived_at, URL)
    wayback.asked.clear()
    monkeypatch.delenv("WAYBACK_BASE_URL")
    assert odr.replay(result.run_id).citations == result.citations
    assert not wayback.asked


@pytest.mark.parametrize(
    ("settings", "offered"),
    [({}, (True, False, True)), ({"effort": "deep"}, (True, True, True)), ({"web": False}, (False, False, False))],
)
def test_who_is_offered_which_tool(server, settings, offered):
    script_calls(server)
    server.script(other="Look elsewhere.")
    odr.ask(QUESTION, **server.settings(**settings))
    researcher, manager = (server.seen_by(role)[0].text for role in ("researcher", "manager"))
    assert ("find_archived_url" in researcher, "page_timeline" in researcher, "page_timeline" in manager) == offered
    assert len(odr.ArchiveSearchTool.description) <= 40
