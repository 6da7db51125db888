import json
from pathlib import Path

import pytest

import open_deep_research as odr
from open_deep_research.cli.main import main
from tests.support.scenes import page


def add(body, url="https://towers.example/", **fields):
    return odr.Library().add(body, kind="finding", sources=[{"url": url, "quote": body}], **fields).id


def files():
    return {path.name: path.read_text() for path in Path("home/library/notes").glob("*.md")}


def test_curating_merges_refreshes_and_links_and_a_dry_run_only_says_so(site, capsys):
    library, stale = odr.Library(), {"confidence": "checked", "volatility": "fast", "checked_at": "2020-01-01"}
    aside = library.add("An aside.").id
    kept = add("The north tower has 1,200 steps.", "https://a.example/", confidence="checked", checked_at="2021-01-01")
    twin = add("North tower has 1200 steps!", "https://b.example/", topics=["stairs"], links=[aside])
    rival = add("The north tower has 1,300 steps.")
    report = library.add("A report.", kind="report", links=[twin]).id
    standing = add("The lamp is white.", site.add("/lamp", page("The lamp is white.")), **stale)
    changed = add("The ferry costs 4 pounds.", site.add("/ferry", page("The ferry costs 5 pounds.")), **stale)

    before = files()
    assert main(["library", "curate", "--dry-run", "--json", "--allow-host", "127.0.0.1"]) == 0
    foreseen = json.loads(capsys.readouterr().out)
    assert files() == before
    changes = library.curate(allow_host=["127.0.0.1"])
    assert [change.model_dump() for change in changes] == foreseen
    assert {change.action: {change.id, *change.others} for change in changes} == {
        "refreshed": {standing},
        "outdated": {changed},
        "merged": {kept, twin},
        "conflict": {kept, rival},
    }
    note = library.show(kept)
    assert [source.url for source in note.sources] == ["https://a.example/", "https://b.example/"]
    assert (note.links, note.topics, note.checked_at[:4]) == ([aside, rival], ["stairs"], "2021")
    assert (library.show(report).links, library.show(rival).links) == ([kept], [kept])
    assert (library.show(standing).stale, library.show(changed).confidence) == (False, "unverified")
    assert library.curate(allow_host=["127.0.0.1"]) == []
    assert library.restore(twin).body == "North tower has 1200 steps!"


@pytest.mark.parametrize(
    ("one", "other", "actions"),
    [
        ("It has twelve rooms.", "It has 12 rooms", ["merged"]),
        ("Acme bought Bolt in 2019.", "Bolt bought Acme in 2019.", []),
        ("The lamp is lit.", "The lamp is not lit.", []),
        ("Ferries sail to Skerrow.", "Ferries sail from Skerrow.", []),
        ("The low was -5 degrees.", "The low was 5 degrees.", []),
        ("Sales rose 5%.", "Sales rose 5.", []),
        ("It is written in C#.", "It is written in C.", []),
        ("The north tower is 41 metres tall.", "The south tower is 28 metres tall.", []),
        ("The town had 500 people in 1900.", "The town had 700 people in 1950.", []),
        ("The tool needs Python 3.1.", "The tool needs Python 3.10.", ["conflict"]),
        ("The tower was lit in 1871.", "The tower was first lit in 1872.", ["conflict"]),
    ],
)
def test_only_the_same_claim_is_merged(one, other, actions):
    add(one), add(other)
    assert [change.action for change in odr.Library().curate()] == actions


def test_a_dispute_is_not_merged_away():
    add("The tower has 12 rooms.", confidence="disputed"), add("The tower has twelve rooms.", confidence="verified")
    assert [change.action for change in odr.Library().curate()] == ["conflict"]
