"""Revising a report over HTTP and in the dashboard."""

import shutil

import httpx
from playwright.sync_api import expect

from open_deep_research import write_report
from tests.server.test_page import MARKUP, browser, serving, tab  # noqa: F401
from tests.support.dashboard import dashboard
from tests.support.reports import TOPIC, TOWERS
from tests.support.revisions import GUIDE, run_folder, script_first_version, with_guide


def test_the_route_refuses_what_cannot_be_revised(server, site):
    script_first_version(server, site)
    report = write_report(TOPIC, **server.settings(library=False))
    unfinished = write_report(TOPIC, **server.settings(library=False))
    (run_folder(unfinished.run_id) / "result.json").unlink()
    with dashboard(**server.settings(), models=["embedded"]) as url, httpx.Client(base_url=url) as client:
        for run_id, body, status in [
            ("nothing", {"instruction": GUIDE}, 404),
            (unfinished.run_id, {"instruction": GUIDE}, 409),
            (report.run_id, {}, 422),
            (report.run_id, {"instruction": " "}, 400),
            (report.run_id, {"instruction": GUIDE, "model": "embedded"}, 400),
            (report.run_id, {"instruction": GUIDE, "model": "openai/other"}, 400),
        ]:
            assert client.post(f"/api/research/{run_id}/revise", json=body).status_code == status
        assert client.get("/api/history").json()["total"] == 2


def test_a_report_is_revised_in_the_dashboard_and_the_versions_link_to_each_other(tab, server, site):  # noqa: F811
    script_first_version(server, site)
    server.script(section=lambda prompt: f"{with_guide(prompt)} It says {MARKUP}.")
    first = write_report(TOPIC, **server.settings(library=False))
    with serving(tab, **server.settings()) as url:
        tab.goto(f"{url}/#/runs/{first.run_id}")
        tab.get_by_label("Revise", exact=True).check()
        tab.get_by_label("What to change").fill(GUIDE)
        tab.keyboard.press("Enter")
        expect(tab.locator(".changes ins")).to_contain_text([TOWERS["guide"], MARKUP])
        assert tab.evaluate("window.ran") is None
        tab.get_by_role("link", name="Open version 1").click()
        tab.get_by_role("link", name="Open version 2").click()
        expect(tab.locator(".prose")).to_contain_text("A guidebook")
        shutil.rmtree(run_folder(first.run_id))
        tab.reload()
        expect(tab.locator(".changes")).to_contain_text("Version 1 is no longer stored here.")
