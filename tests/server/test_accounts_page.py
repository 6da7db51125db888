"""Groups, roles, tokens and quotas in Chromium."""

# ruff: noqa: F811

from pathlib import Path

import pytest
import requests
from playwright.sync_api import expect

from tests.server.test_page import MARKUP, browser, serving, tab  # noqa: F401
from tests.support import tables
from tests.support.members import Member, store_report
from tests.support.organisation import Organisation
from tests.support.scenes import script_code

REFUSALS = "status of (40[0134]|409|429)"


@pytest.fixture
def organisation(tab):
    tab.allowed = REFUSALS
    with Organisation() as made:
        yield made


def sign_in(tab, token, address=None):
    if address:
        tab.goto(address)
    tab.get_by_label("Token", exact=True).fill(token)
    tab.keyboard.press("Enter")
    expect(tab.locator("#person summary")).to_be_visible()


def submit(tab, action):
    tab.get_by_role("dialog").get_by_role("button", name=action).click()
    expect(tab.get_by_role("dialog")).to_have_count(0)


def links(tab):
    return tab.get_by_role("navigation", name="Main").get_by_role("link")


def switch_to(tab, group):
    tab.locator("#switcher summary").click()
    tab.locator("#switcher").get_by_role("link", name=group).click()
    expect(tab.locator("#switcher summary")).to_contain_text(group)


def test_a_single_user_sees_nothing_of_accounts(tab, organisation):
    run = store_report(organisation, "default")
    with serving(tab) as url:
        tab.goto(f"{url}/#/runs/{run.id}")
        expect(tab.locator(".run-head > .row .button")).to_have_text(["Replay", "Export", ""])
        expect(links(tab)).to_have_text(["Ask", "History", "Library", "Batches"])
        expect(tab.locator(".top .button:visible")).to_have_count(1)
        assert tab.url == f"{url}/#/runs/{run.id}"


def test_the_address_carries_the_group_and_the_page_fits_the_role_there(tab, organisation):
    ada, bob = organisation.user("ada", "physics", "researcher"), organisation.user(MARKUP, "physics")
    organisation.user("ada", "Химия", "requester")
    store_report(organisation, "physics", bob, "Lasers")
    store_report(organisation, "physics", ada, "Lenses")
    store_report(organisation, "Химия", None, "Acids")
    store_report(organisation, "Химия", ada, "Salts")
    titles = tab.locator(".entry .title")
    with serving(tab) as url:
        sign_in(tab, ada.token, f"{url}/#/history")
        expect(links(tab)).to_have_text(["Ask", "History", "Library", "Batches", "Published"])
        lasers = tab.locator(".entry", has_text="Lasers")
        expect(lasers).to_contain_text(MARKUP)
        expect(lasers.get_by_role("button", name="Delete")).to_have_count(0)
        expect(tab.get_by_role("button", name="Delete")).to_have_count(1)
        tab.get_by_role("link", name="Lasers").click()
        expect(tab.get_by_text(f"Asked by {MARKUP}")).to_be_visible()
        pasted = tab.url

        switch_to(tab, "Химия")
        expect(titles).to_have_text(["Salts"])
        expect(links(tab)).to_have_text(["Ask", "History", "Published"])
        titles.click()
        tab.get_by_text("Export").click()
        for name, content in (("Markdown", "Salts"), ("copy.txt", "41 m tall")):
            with tab.expect_download() as download:
                tab.get_by_role("link", name=name).click()
            assert content in Path(download.value.path()).read_text()
        expect(tab.get_by_role("button", name="Publish")).to_have_count(0)
        tab.evaluate("location.hash = '#/library'")
        expect(tab.get_by_role("heading", name="This page is for researchers")).to_be_visible()
        links(tab).first.click()
        tab.get_by_label("Question").fill("A draft for the chemists")

        tab.goto(pasted)
        expect(tab.get_by_role("heading", level=1)).to_have_text("Lasers")
        links(tab).first.click()
        expect(tab.get_by_role("textbox", name="Question", exact=True)).to_have_value("")
        assert tab.evaluate("window.ran") is None
        tab.goto(f"{url}/?group={organisation.group('biology')}#/history")
        expect(tab.get_by_role("heading", name="You are not in this group")).to_be_visible()
        switch_to(tab, "physics")
        expect(titles).to_have_count(2)


def test_a_token_is_shown_once_and_an_ended_session_comes_back_to_its_page(tab, organisation):
    ada = organisation.user("ada", "physics", "owner")
    with serving(tab) as url:
        sign_in(tab, ada.token, f"{url}/#/account")
        tab.get_by_role("button", name="New token").click()
        tab.get_by_label("What it is for").fill(MARKUP)
        tab.get_by_label("Acts at most as").select_option("requester")
        tab.get_by_role("button", name="Make the token").click()
        secret = tab.get_by_role("textbox", name="Token").input_value()
        submit(tab, "Done")
        script = {"headers": {"Authorization": f"Bearer {secret}"}}
        assert requests.get(f"{url}/api/session", **script).json()["group"]["role"] == "requester"
        expect(tab.get_by_role("row").filter(has_text=MARKUP)).to_be_visible()
        assert secret not in tab.content()
        tab.get_by_role("button", name=f"Revoke {MARKUP}").click()
        submit(tab, "Revoke")
        assert requests.get(f"{url}/api/session", **script).status_code == 401

        tab.get_by_role("link", name="History").click()
        expect(tab.get_by_text("No runs yet")).to_be_visible()
        assert Member(url, ada).delete("/api/session?everywhere=true").ok
        expect(tab.get_by_role("heading", name="Your session has ended")).to_be_visible()
        expect(links(tab)).to_have_count(0)
        sign_in(tab, ada.token)
        expect(tab.get_by_text("No runs yet")).to_be_visible()


def test_a_member_joins_a_second_group_by_invitation(tab, organisation):
    ada, bob = organisation.user("ada", "physics", "owner"), organisation.user("bob", "biology")
    with serving(tab) as url:
        path = f"/api/groups/{organisation.group('physics')}/invitations"
        sign_in(tab, bob.token, Member(url, ada).post(path, json={"role": "owner"}).json()["link"])
        tab.get_by_role("button", name="Join as bob").click()
        expect(tab.locator("#switcher summary")).to_contain_text("physics")
        expect(links(tab).last).to_have_text("Manage")
        assert "invitation" not in tab.url


def test_an_owner_sets_up_a_group_whose_quota_then_binds(tab, organisation, server):
    script_code(server)
    ada, bob = organisation.user("ada", "physics", "owner"), organisation.user("bob", "physics", "requester")
    with serving(tab, **server.settings(price="2,8")) as url:
        sign_in(tab, ada.token, f"{url}/#/manage")
        tab.get_by_role("button", name="Remove ada").click()
        tab.get_by_role("dialog").get_by_role("button", name="Remove").click()
        expect(tab.get_by_role("alert")).to_contain_text("no owner left")
        tab.keyboard.press("Escape")
        tab.get_by_role("link", name="Plans").click()
        tab.get_by_role("button", name="New plan").click()
        for label, value in {"Name": "Small", "Dollars a month": "1", "Dollars a run": "1"}.items():
            tab.get_by_label(label).fill(value)
        tab.get_by_label("Heavy").uncheck()
        submit(tab, "Save")
        tab.get_by_role("navigation").get_by_role("link", name="Groups").click()
        tab.get_by_role("button", name="New group").click()
        tab.get_by_label("Name").fill("optics")
        submit(tab, "Add the group")
        tab.get_by_role("button", name="Set the plan of physics/optics").click()
        tab.get_by_role("combobox", name="Plan").select_option(label="Small")
        submit(tab, "Save")

        expect(tab.get_by_role("row", name="optics")).to_contain_text("Small")
        tab.get_by_role("table").get_by_role("link", name="optics").click()
        tab.get_by_role("button", name="Add from another group").click()
        expect(tab.get_by_label("Person")).to_have_value(bob.id)
        submit(tab, "Add")
        tab.get_by_role("button", name="Edit bob").click()
        tab.get_by_role("radio", name="Owner").check()
        submit(tab, "Save")
        expect(tab.get_by_role("row", name="bob")).to_contain_text("Owner")
        tab.get_by_role("link", name="Models and keys").click()
        tab.get_by_label("Deep", exact=True).uncheck()
        tab.get_by_role("button", name="Save").click()
        expect(tab.get_by_text("Saved")).to_be_visible()
        tab.get_by_role("button", name="Add a key").click()
        tab.get_by_label("Name").fill("EXAMPLE_API_KEY")
        tab.get_by_label("Key", exact=True).fill("made-up-for-a-test-0123456789")
        submit(tab, "Save the key")
        expect(tab.get_by_role("table", name="Keys")).to_contain_text("EXAMPLE_API_KEY")

        links(tab).first.click()
        expect(tab.get_by_text("$1.00 left this month")).to_be_visible()
        expect(tab.get_by_label("Effort").locator("option")).to_have_text(["Quick", "Standard"])
        tab.get_by_label("Question").fill("Who built it?")
        tab.keyboard.press("Enter")
        expect(tab.locator(".prose .answer")).to_contain_text("done")
        links(tab).first.click()
        expect(tab.get_by_text("That is less than a run may use")).to_be_visible()
        tab.get_by_label("Question").fill("And when?")
        tab.keyboard.press("Enter")
        expect(tab.get_by_role("alert")).to_contain_text("lower the budget under Options")
        expect(tab.get_by_label("Question")).to_have_value("And when?")

        tab.get_by_role("link", name="Manage").click()
        tab.get_by_role("link", name="Usage").click()
        expect(tab.locator("tbody td:first-child")).to_have_text(["ada"])
        tab.get_by_label("By model").check()
        expect(tab.locator("tbody td:first-child")).to_contain_text([server.name])
        with tab.expect_download() as download:
            tab.get_by_role("link", name="Export training rows").click()
        assert "Who built it?" in Path(download.value.path()).read_text()
        tab.get_by_role("link", name="Audit log").click()
        expect(tab.get_by_role("row", name="Changed the role of bob")).to_contain_text("ada")


def test_a_requester_reads_a_published_table_and_its_quotes(tab, organisation, server, tmp_path):
    tables.script_table(server)
    tables.write_register(tmp_path / "register", 2)
    organisation.group("physics", docs=[tmp_path / "register"])
    ada, bob = organisation.user("ada", "physics"), organisation.user("bob", "physics", "requester")
    request = {"topic": "lighthouses", "columns": tables.COLUMNS[:1], "rows": tables.names(1)}
    with serving(tab, **server.settings(effort="quick")) as url:
        researcher = Member(url, ada)
        run_id = researcher.post("/api/tables", json=request).json()["run_id"]
        researcher.get(f"/api/research/{run_id}/stream")
        researcher.publish(run_id)
        sign_in(tab, bob.token, f"{url}/#/published")
        tab.get_by_role("link", name="lighthouses").click()
        expect(tab.locator(".run-head > .row .button")).to_have_text(["Export"])
        tab.get_by_role("button", name="1700").or_(tab.get_by_role("button", name="1,700")).click()
        expect(tab.get_by_role("dialog").locator("blockquote")).to_contain_text("1700")
        expect(tab.get_by_role("dialog").locator(".badge")).to_have_text("Supported")
