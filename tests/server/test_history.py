import shutil
from datetime import UTC, datetime
from pathlib import Path

import pytest
import requests

from open_deep_research.core.result import Result
from open_deep_research.runs.folder import RunFolder
from tests.support.dashboard import dashboard
from tests.support.stored_runs import store_run


def on(day, hour=12):
    return datetime(2026, 3, day, hour, tzinfo=UTC).timestamp()


@pytest.fixture
def url():
    with dashboard() as address:
        yield address


def found(url, **filters):
    page = requests.get(f"{url}/api/history", params=filters).json()
    return [row["question"][:6] for row in page["runs"]]


def test_search_and_filters(url):
    store_run("Puffin numbers at Tórshavn", "4,310 pairs", at=on(1, 23))
    store_run("Towers of the STRAßE", at=on(2), kind="report", status="partial")
    store_run("Ferry " + "and so on " * 100 + "to Skerrow", at=on(3), status=None)
    third = store_run("Sum up", at=on(4), batch="sums")
    cases = [
        ({"q": "torshavn PUFF"}, ["Puffin"]),
        ({"q": "strasse"}, ["Towers"]),
        ({"q": "4,310"}, ["Puffin"]),
        ({"q": "skerrow"}, ["Ferry "]),
        ({"q": third}, ["Sum up"]),
        ({"q": "puffin towers"}, []),
        ({"q": ".*"}, []),
        ({"state": ["partial", "interrupted"]}, ["Ferry ", "Towers"]),
        ({"kind": "report"}, ["Towers"]),
        ({"kind": "batch"}, ["Sum up"]),
        ({"since": "2026-03-02", "until": "2026-03-03"}, ["Ferry ", "Towers"]),
        ({"until": "2026-03-01"}, ["Puffin"]),
        ({"until": "2026-03-02T00:30:00+02:00"}, []),
        ({"since": "0001-01-01", "until": "9999-12-31", "q": "sum"}, ["Sum up"]),
    ]
    for filters, questions in cases:
        assert found(url, **filters) == questions, filters
    for wrong in ({"since": "yesterday"}, {"state": "fine"}, {"until": "2026-02-30"}):
        assert requests.get(f"{url}/api/history", params=wrong).status_code == 422


def test_a_batch_is_one_row_across_pages(url):
    for day in range(1, 7):
        store_run(f"Run {day}", at=on(day), batch=day % 2 and "odd", status="failed" if day == 1 else "answered")
    rows, page = [], {"next": ""}
    while page["next"] is not None:
        page = requests.get(f"{url}/api/history", params={"fold": True, "limit": 1, "before": page["next"]}).json()
        rows += page["runs"]
    assert [row["question"] for row in rows] == ["Run 6", "Run 5", "Run 4", "Run 2"]
    batch = rows[1]["batch"]
    assert (batch["name"], batch["states"], page["total"]) == ("odd", {"answered": 2, "failed": 1}, 6)
    assert requests.get(f"{url}/api/batches/{batch['batch_id']}").ok
    assert found(url, batch=batch["batch_id"]) == ["Run 5", "Run 3", "Run 1"]
    assert len(found(url)) == 6


def test_a_result_that_changes_is_read_again(url):
    folder = RunFolder(Path("output/runs", store_run("Height", status="failed")))
    assert found(url, state="failed") == ["Height"]
    folder.clear_for_another_attempt()
    assert found(url, state="interrupted") == ["Height"]
    folder.save_result(Result(status="answered", answer="Tall"))
    assert found(url, q="tall") == ["Height"]


def test_a_thread_goes_both_ways(url):
    first = store_run("First", at=on(1))
    second = store_run("Second", at=on(1), follows=first)
    store_run("Third", at=on(2), follows=str(Path("output/runs", first).absolute()))
    store_run("Shorter", at=on(3), follows=first, revises=True)

    def thread(run_id):
        return requests.get(f"{url}/api/research/{run_id}/thread").json()

    assert [row["question"] for row in thread(first)["follow_ups"]] == ["Second", "Third"]
    assert thread(second)["earlier"]["question"] == "First"
    shutil.rmtree(f"output/runs/{first}")
    assert thread(second) == {"earlier": None, "earlier_is_deleted": True, "follow_ups": []}
