"""History, deleting and signing out, in Chromium."""

# ruff: noqa: F811

import threading
import time
from pathlib import Path

import requests
from playwright.sync_api import expect

from tests.server.test_page import MARKUP, browser, serving, tab  # noqa: F401
from tests.support.scenes import script_code
from tests.support.stored_runs import DAY, store_run


def test_history_is_searched_filtered_and_folded(tab):
    store_run(f"Puffins {MARKUP}", at=time.time() - 5 * DAY)
    store_run("Towers", kind="report", status="partial", at=time.time() - 60)
    for name in ("Puffins twice", "Gulls twice"):
        store_run(name, batch="sums")
    titles = tab.locator(".entry .title")
    with serving(tab) as url:
        tab.goto(f"{url}/#/history")
        expect(titles).to_have_text(["sums", "Towers", f"Puffins {MARKUP}"])
        tab.get_by_label("Kind").select_option("report")
        expect(titles).to_have_text(["Towers"])
        tab.get_by_label("State").select_option("failed")
        tab.get_by_role("link", name="Show all runs").click()
        expect(titles).to_have_count(3)
        tab.get_by_label("To", exact=True).fill(time.strftime("%Y-%m-%d", time.localtime(time.time() - 5 * DAY)))
        expect(titles).to_have_text([f"Puffins {MARKUP}"])
        tab.get_by_label("To", exact=True).fill("")
        tab.get_by_role("searchbox").fill("puffin")
        expect(titles).to_have_count(2)
        tab.get_by_role("link", name="sums").click()
        expect(titles).to_have_text(["Puffins twice"])
        tab.go_back()
        expect(titles).to_have_count(2)
        expect(tab.get_by_role("searchbox")).to_have_value("puffin")
        assert tab.evaluate("window.ran") is None


def test_history_keeps_its_place_on_back_while_runs_are_added(tab):
    for number in range(120):
        store_run(f"Question {number}.", at=time.time() - 60 * (number + 1))
    with serving(tab) as url:
        tab.goto(f"{url}/#/history")
        tab.get_by_role("button", name="Show older runs").click()
        link = tab.get_by_role("link", name="Question 80.")
        link.scroll_into_view_if_needed()
        top = link.bounding_box()["y"]
        link.click()
        expect(tab.get_by_role("heading", name="Question 80.")).to_be_visible()
        store_run("A newer one")
        tab.go_back()
        expect(link).to_be_in_viewport()
        assert abs(link.bounding_box()["y"] - top) < 2


def test_history_updates_live_and_follow_ups_link_both_ways(tab, server):
    script_code(server)
    go = threading.Event()
    server.before = lambda prompt: go.wait(60) and None
    with serving(tab, **server.settings()) as url:
        tab.goto(f"{url}/#/history")
        expect(tab.get_by_text("No runs yet")).to_be_visible()
        first = requests.post(f"{url}/api/research", json={"question": "Who built it?"}).json()["run_id"]
        expect(tab.locator(".entry .badge")).to_have_text("Running")
        expect(tab.get_by_role("button", name="Delete", exact=True)).to_have_count(0)
        go.set()
        expect(tab.locator(".entry .badge")).to_have_text("Answered")
        requests.post(f"{url}/api/research/stream", json={"question": "And when?", "follows": first})
        tab.get_by_role("link", name="Who built it?").click()
        tab.locator(".thread").get_by_role("link", name="And when?").click()
        expect(tab.get_by_role("heading", level=1)).to_have_text("And when?")
        tab.locator(".thread").get_by_role("link", name="Who built it?").click()
        expect(tab.get_by_role("heading", level=1)).to_have_text("Who built it?")


def test_runs_are_deleted_from_their_page_from_the_list_and_by_age(tab):
    store_run("Old", at=time.time() - 10 * DAY)
    store_run("Kept", at=time.time() - DAY)
    store_run("Listed", at=time.time() - 600)
    first = store_run("Private", at=time.time() - 60)
    store_run(f"And {MARKUP}", follows=first)
    dialog, titles = tab.get_by_role("dialog"), tab.locator(".entry .title")
    with serving(tab) as url:
        tab.goto(f"{url}/#/runs/{first}")
        tab.get_by_role("button", name="Delete").click()
        expect(dialog).to_contain_text("have a copy of the question")
        tab.keyboard.press("Escape")
        assert Path("output/runs", first).exists()
        tab.get_by_role("button", name="Delete").click()
        dialog.get_by_label("Delete the follow-ups").check()
        expect(dialog).to_contain_text("2 runs")
        dialog.get_by_role("button", name="Delete").click()
        expect(titles).to_have_text(["Listed", "Kept", "Old"])

        tab.locator(".entry", has_text="Listed").get_by_role("button", name="Delete").click()
        dialog.get_by_role("button", name="Delete").click()
        expect(titles).to_have_text(["Kept", "Old"])

        tab.get_by_role("button", name="Delete old runs").click()
        expect(dialog).to_contain_text("no run to delete")
        expect(dialog.get_by_role("button", name="Delete")).to_be_disabled()
        dialog.get_by_label("Older than").fill("7")
        dialog.get_by_role("button", name="Delete").click()
        expect(titles).to_have_text(["Kept"])
        assert len(list(Path("output/runs").iterdir())) == 1
        assert tab.evaluate("window.ran") is None


def test_a_wrong_token_is_named_and_signing_out_closes_the_door(tab):
    tab.allowed, token = "status of 401", "a-token-for-this-test"
    store_run("Private")
    sign_out = tab.get_by_role("button", name="Sign out")
    with serving(tab, token=token) as url:
        tab.goto(f"{url}/#/history")
        for wrong in ("not-the-token", "пароль"):
            tab.get_by_label("Token").fill(wrong)
            tab.keyboard.press("Enter")
            expect(tab.get_by_role("alert")).to_have_text("That token is wrong.")
        expect(sign_out).to_be_hidden()
        tab.get_by_label("Token").fill(token)
        tab.keyboard.press("Enter")
        expect(sign_out).to_be_visible()
        tab.reload()
        expect(tab.get_by_role("link", name="Private")).to_be_visible()
        sign_out.click()
        expect(tab.get_by_label("Token")).to_be_visible()
        assert tab.context.cookies() == []
        tab.get_by_role("link", name="History").click()
        expect(tab.get_by_label("Token")).to_be_visible()
        expect(sign_out).to_be_hidden()
        refusal = requests.get(f"{url}/api/history", headers={"Authorization": "Bearer no"})
        assert refusal.json() == {"detail": "That token is wrong"}
