"""Tables and typed answers, over HTTP and in Chromium."""

import json
import threading

import openpyxl
import pytest
import requests
from playwright.sync_api import expect

from open_deep_research import ask
from tests.server.test_api import ended
from tests.server.test_page import MARKUP, assert_markup_stayed_text, browser, serving, tab  # noqa: F401
from tests.support import tables
from tests.support.dashboard import dashboard

NAMES = tables.names(4)


@pytest.fixture
def register(server, tmp_path):
    tables.script_table(server)
    return server.settings(docs=tables.write_register(tmp_path / "register", 4), effort="quick")


def test_a_table_is_started_under_the_servers_caps(register):
    request = {"topic": "lighthouses", "columns": tables.COLUMNS[:1], "rows": NAMES[:1]}
    with dashboard(max_tokens=500_000, **register) as url:
        for change, status, words in [
            ({"max_tokens": 600_000}, 400, "at most 500,000"),
            ({"model": "other"}, 400, "does not offer"),
            ({"rows": "rows.csv"}, 422, "rows"),
            ({"columns": []}, 422, "columns"),
            ({"columns": ["A", "a"]}, 400, "two columns"),
        ]:
            refused = requests.post(f"{url}/api/tables", json=request | change)
            assert refused.status_code == status
            assert words in refused.json()["detail"]
        empty = requests.post(f"{url}/api/uploads", files={"file": ("rows.csv", b"\n")}).json()["upload_id"]
        assert requests.post(f"{url}/api/tables", json=request | {"rows_upload": empty}).json() == {
            "detail": "rows.csv is empty"
        }
        run = f"{url}/api/research/{requests.post(f'{url}/api/tables', json=request).json()['run_id']}"
        view = ended(run)
        assert view["limits"]["max_tokens"] == 500_000
        assert view["result"]["data"] == [{"name": NAMES[0], "Built": 1700}]
        assert not view["can_resume"]
        assert requests.get(f"{run}/citations/1").json()["claims"][0]["text"] == f"{NAMES[0]} · Built: 1700"


def test_a_pilot_fills_live_opens_its_sources_goes_on_and_downloads(tab, server, register):  # noqa: F811
    gate = threading.Event()

    def hold(prompt):
        if f"row for: {NAMES[1]}" in prompt.task:
            gate.wait(60)

    server.before = hold
    with serving(tab, **register) as url:
        tab.goto(url)
        tab.get_by_role("radio", name="Table").check()
        tab.get_by_label("Question", exact=True).fill("lighthouses")
        tab.get_by_label("Rows, one").fill(MARKUP)
        rows = "\n".join(["name", *NAMES]).encode()
        tab.get_by_label("File of rows").set_input_files({"name": "rows.csv", "mimeType": "text/csv", "buffer": rows})
        tab.get_by_label("Columns").fill("\n".join([*tables.COLUMNS, "Cost"]))
        tab.get_by_label("Pilot").fill("2")
        tab.get_by_role("button", name="Research").click()
        tab.get_by_role("button", name="1700").click()
        expect(tab.locator(".pending")).to_have_text(NAMES[1])
        expect(tab.locator(".reader mark")).to_contain_text("built in 1700")
        expect(tab.locator(".progress")).to_contain_text("1 of 2 rows done")
        expect(tab.locator("[data-role=planner] .task")).to_contain_text("kind and unit")
        tab.keyboard.press("Escape")
        gate.set()

        expect(tab.locator(".table-summary")).to_contain_text("pilot of 2 rows")
        expect(tab.locator("tbody tr").last).to_contain_text("1701")
        tab.get_by_role("button", name="Do the rest").click()
        expect(tab.locator(".finished tbody tr")).to_have_count(5)
        expect(tab.locator("tbody th").last).to_have_text(MARKUP)
        assert_markup_stayed_text(tab)
        tab.get_by_role("button", name="30.48").click()
        expect(tab.locator(".reader mark")).to_contain_text("100 feet")
        expect(tab.locator(".reader .claim")).to_have_text(f"{NAMES[2]} · Height: 30.48")
        tab.keyboard.press("Escape")
        tab.locator(".unknown summary").first.click()
        expect(tab.locator(".reason").first).to_be_visible()
        tab.get_by_text("Export").click()
        with tab.expect_download() as download:
            tab.get_by_role("link", name="Excel").click()
        with download.value.path().open("rb") as file:
            assert openpyxl.load_workbook(file)["Table"]["C4"].value == 30.48
        tab.set_viewport_size({"width": 390, "height": 800})
        assert tab.evaluate("document.documentElement.scrollWidth") <= 390


def test_a_typed_answer_shows_its_fields(tab, server, register):  # noqa: F811
    def form(prompt):
        built, lamp = (tables.cell(prompt, NAMES[0], fact) for fact in ("built", "lamp"))
        return json.dumps({"built": built, "cost": {"value": None, "reason": "Unsaid."}, "lamps": [{"colour": lamp}]})

    server.script(form=form)
    lamps = {"type": "array", "items": {"type": "object", "properties": {"colour": {"type": "string"}}}}
    schema = {
        "type": "object",
        "properties": {"built": {"type": "integer", "x-unit": "AD"}, "cost": {"type": "number"}, "lamps": lamps},
    }
    result = ask(f"Describe the {NAMES[0]} lighthouse", schema=schema, **register)
    with serving(tab, **register) as url:
        tab.goto(f"{url}/#/runs/{result.run_id}")
        expect(tab.locator(".record dt")).to_have_text(["built", "lamps", "cost"])
        expect(tab.locator(".record tbody")).to_have_text("white")
        tab.get_by_role("button", name="1700").click()
        expect(tab.locator(".reader .claim")).to_have_text("built: 1700 AD")
