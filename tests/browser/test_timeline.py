import json
from datetime import date, timedelta

import pytest

import open_deep_research as odr
from open_deep_research.browser.opener import Opener
from open_deep_research.browser.timeline import timeline_of
from open_deep_research.browser.timeline_diff import difference, statements_of
from open_deep_research.cli.main import main
from open_deep_research.core.evidence import Document, Source
from open_deep_research.core.settings import Settings
from open_deep_research.runs.span import Span
from tests.support.archive_fakes import FakeMediaWiki, FakeWayback
from tests.support.scenes import page, script_code
from tests.support.site import Response

URL = "https://ferry.example/fares"


@pytest.fixture
def wayback(monkeypatch):
    with FakeWayback() as fake:
        yield fake.install(monkeypatch)


def day(number):
    return date(2020, 1, 1) + timedelta(number)


def capture_daily(wayback, fares):
    """No two captures have the same bytes."""
    for number, fare in enumerate(fares):
        noise = f"{number * 37:,} views", f"Last updated: {day(number):%d %B %Y}"
        wayback.capture(URL, f"{day(number):%Y%m%d}", page(f"Boats leave hourly. A ticket costs £{fare}.", *noise))


def timeline(*period, url=URL, **options):
    return timeline_of(Opener(Settings()), Span(), url, *period, **options)


def changed(before, after):
    return difference(*(statements_of(Source("", Document(text))) for text in (before, after))).size > 0


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("Visitors: 1,204", "Visitors: 98,001"),
        ("You are visitor number 41.", "You are visitor number 42."),
        ("1.2k likes · 3 comments", "5k likes · 40 comments"),
        ("Monday, March 2, 2020", "Friday, 5 June 2020 10:15 UTC"),
        ("Page generated in 0.031 seconds", "Page generated in 0.2 seconds"),
        ("Posted by Ada 3 hours ago", "Posted by Ada a day ago"),
        ("© 2019 Ferry Ltd", "© 2019–2021 Ferry Ltd. All rights reserved."),
        ("Boats leave.", "Boats leave.\n\nWe use cookies to improve this site."),
        ("See [the map](/a?v=1).", "See **[the map](/a?v=2)**."),
        ("1. Red boat\n2. Blue boat", "1. Blue boat\n2. Red boat"),
        ("Smith, Boats. Retrieved 2 May 2019.", "Smith, Boats. Retrieved 9 June 2021."),
    ],
)
def test_what_changes_by_itself_is_no_change(before, after):
    assert not changed(before, after)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("The deadline is 1 March 2020.", "The deadline is 15 April 2020."),
        ("The museum had 1,204 visitors.", "The museum had 1,304 visitors."),
        ("| Year | Sales |\n|---|---|\n| 2019 | 41 |", "| Year | Sales |\n|---|---|\n| 2019 | 44 |"),
        ("Dogs are allowed.", "Dogs are not allowed."),
        ("It is 5 degrees.", "It is -5 degrees."),
        ("$10", "$12"),
        ("Opens at 09:00", "Opens at 10:00"),
        ("票价是十元。", "票价是十二元。"),
    ],
)
def test_a_changed_fact_is_a_change(before, after):
    assert changed(before, after)


def test_changes_among_400_noisy_captures_are_dated_to_the_day_in_20_fetches(wayback):
    capture_daily(wayback, [5] * 123 + [6] * 200 + [8] * 77)
    changes = timeline().changes
    assert [(change.after[:10], change.by[:10], change.unread) for change in changes] == [
        (str(day(122)), str(day(123)), 0),
        (str(day(322)), str(day(323)), 0),
    ]
    assert [[p.text.strip() for p in side] for side in (changes[0].removed, changes[0].added)] == [
        ["A ticket costs £5."],
        ["A ticket costs £6."],
    ]
    assert wayback.asked.count("snapshot") <= 20


def test_a_change_that_was_undone_is_found(wayback):
    capture_daily(wayback, [5] * 6 + [9] * 8 + [5] * 16)
    assert [change.by[:10] for change in timeline().changes] == [str(day(6)), str(day(14))]


def test_when_fetches_run_out_it_says_what_was_not_read(wayback):
    capture_daily(wayback, range(30))
    changes = timeline(most_fetches=4).changes
    assert (wayback.asked.count("snapshot"), sum(change.unread for change in changes)) == (4, 26)
    assert "not read" in changes[0].when


def test_an_unreadable_copy_is_passed_over(wayback):
    capture_daily(wayback, [5, 5, 6])
    wayback.faults["snapshot"] = [Response("Lost", 404)]
    found = timeline()
    assert len(found.changes) == 1
    assert "1 version could not be read" in found.notes[0]


def test_wikipedia_is_compared_from_the_revision_in_force_at_the_start(monkeypatch):
    with FakeMediaWiki() as wiki:
        wiki.install(monkeypatch).most_listed = 2
        edits = [wiki.edit("Vole", f"{2015 + n}-06-01", f"<p>It weighs {200 + n} g.</p>") for n in range(7)]
        changes = timeline("2017", "2019", url="https://en.wikipedia.org/wiki/Vole").changes
    assert [(change.old.url, change.new.url) for change in changes] == [(edits[n], edits[n + 1]) for n in (1, 2, 3)]


def test_odr_timeline(wayback, capsys):
    for stamp, fare in (("20190101", 4), ("20191201", 5), ("20200201", 5), ("20200601", 6), ("20220101", 7)):
        wayback.capture(URL, stamp, page(f"A ticket costs £{fare}."))
    assert main(["timeline", URL, "--from", "2020", "--to", "2021", "--json"]) == 0
    [change] = json.loads(capsys.readouterr().out)
    assert (change["after"][:10], change["by"][:10]) == ("2020-02-01", "2020-06-01")
    assert change["added"][0]["quote"] == "A ticket costs £6."
    assert change["new"]["url"] == f"{wayback.url}/web/20200601120000/{URL}"
    assert main(["timeline", "ferry.example/fares"]) == 0
    assert "  - A ticket costs £6.\n  + A ticket costs £7." in capsys.readouterr().out
    assert main(["timeline", URL, "--to", "2001"]) == 1
    assert main(["timeline", URL, "--from", "2021", "--to", "2020"]) == 2


def test_the_manager_cites_a_timeline_and_the_run_replays(wayback, server):
    capture_daily(wayback, [5, 5, 6, 6])
    script_code(server, f"print(page_timeline({URL!r}, 2020))")
    server.script(writer=lambda prompt: f"A ticket costs £6 {prompt.label('£6')}.\nFINAL ANSWER: 3 January")
    result = odr.ask("When did the fare rise?", **server.settings())
    [citation] = result.citations
    assert (citation.quote.strip(), citation.archived_at[:10]) == ("A ticket costs £6.", "2020-01-03")
    wayback.asked.clear()
    assert odr.replay(result.run_id).citations == result.citations
    assert not wayback.asked
