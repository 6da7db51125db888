"""A group's day in Chromium, from signing in through a real identity provider to signing out."""

# ruff: noqa: F811

import re

import pytest
import requests
from playwright.sync_api import expect

from tests.server.test_page import MARKUP, PATIENCE, browser  # noqa: F401
from tests.support.dashboard import dashboard
from tests.support.identity_provider import identity_provider
from tests.support.members import store_report
from tests.support.organisation import Organisation


@pytest.fixture
def new_browser(browser):
    """Opens pages that share no cookies, and fails on any error in their scripts."""
    contexts, errors = [], []

    def open_page():
        contexts.append(browser.new_context(permissions=["clipboard-read", "clipboard-write"]))
        page = contexts[-1].new_page()
        page.set_default_timeout(PATIENCE * 1000)
        page.on("pageerror", errors.append)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert errors == []


def copied_link(page):
    dialog = page.get_by_role("dialog")
    dialog.get_by_role("button", name="Copy").click()
    expect(dialog.get_by_role("button", name="Copied")).to_be_visible()
    dialog.get_by_role("button", name="Done").click()
    return page.evaluate("navigator.clipboard.readText()")


def publish(page, audience):
    page.get_by_role("button", name="Publish").click()
    page.get_by_role("radio", name=audience).check()
    page.get_by_role("dialog").get_by_role("button", name="Publish").click()
    return copied_link(page)


def test_an_owner_signs_in_invites_publishes_revokes_and_signs_out(new_browser, monkeypatch):
    provider, title = identity_provider(), f"Towers {MARKUP}"
    provider.install(monkeypatch)
    provider.person("ada", groups=["heads"])
    provider.person("bob")
    ada, bob, stranger = new_browser(), new_browser(), new_browser()
    with Organisation() as organisation, dashboard() as url:
        provider.allow(url)
        physics = organisation.group("physics")
        organisation.accounts.claim_rules.add("heads", physics, "owner")
        run = store_report(organisation, physics, topic=title, text="It is 41 m tall. The rest is private.")
        address = f"{url}/?group={physics}#/runs/{run.id}"

        ada.goto(address)
        ada.get_by_role("link", name="Sign in with").click()
        provider.fill_in(ada, "ada")
        expect(ada.get_by_role("heading", level=1)).to_have_text(title)
        assert ada.url == address

        ada.get_by_role("link", name="Manage").click()
        ada.get_by_role("button", name="Invite").click()
        ada.get_by_role("radio", name="Requester").check()
        ada.get_by_role("button", name="Make the link").click()
        invitation = copied_link(ada)
        expect(ada.get_by_role("table", name="Invitations")).to_contain_text("Requester")

        bob.goto(invitation)
        expect(bob.get_by_text("Ada has invited you as a requester.")).to_be_visible()
        bob.get_by_role("link", name="Accept with").click()
        provider.fill_in(bob, "bob")
        expect(bob.get_by_role("navigation").get_by_role("link")).to_have_text(["Ask", "History", "Published"])
        stranger.goto(invitation)
        expect(stranger.get_by_role("heading", name="This invitation is not open")).to_be_visible()
        ada.reload()
        expect(ada.get_by_role("row").filter(has_text="Bob")).to_contain_text("Requester")

        ada.goto(address)
        for_members, for_anyone = publish(ada, "The group"), publish(ada, "Anyone with the link")
        expect(ada.get_by_text("This is published for the group and under 1 link.")).to_be_visible()
        bob.goto(for_members)
        bob.locator(".prose .cite").click()
        expect(bob.get_by_role("dialog").locator("blockquote")).to_have_text("It is 41 m tall.")
        stranger.goto(for_members)
        expect(stranger.get_by_role("link", name="Sign in with")).to_be_visible()
        assert stranger.goto(for_anyone).status == 200
        expect(stranger.locator("body")).to_contain_text("It is 41 m tall.")
        assert "The rest is private" not in stranger.content()
        assert [page.evaluate("window.ran") for page in (ada, bob, stranger)] == [None] * 3

        ada.get_by_role("link", name="See or revoke").click()
        ada.get_by_role("row").filter(has_text="Anyone with the link").get_by_role("button", name="Revoke").click()
        ada.get_by_role("dialog").get_by_role("button", name="Revoke").click()
        expect(ada.locator("tbody .badge")).to_have_text(["The group"])
        assert stranger.reload().status == 404
        ada.get_by_role("link", name="Manage").click()
        ada.get_by_role("link", name="Audit log").click()
        ada.get_by_role("row", name="Revoked a publication").get_by_role("link").click()
        expect(ada.get_by_text("This is published for the group.")).to_be_visible()

        cookies = {cookie["name"]: cookie["value"] for cookie in ada.context.cookies(url)}
        assert requests.get(f"{url}/api/history", cookies=cookies).status_code == 200
        ada.locator("summary", has_text=re.compile("Account: Ada")).click()
        ada.get_by_role("button", name="Sign out").click()
        expect(ada.get_by_role("link", name="Sign in with")).to_be_visible()
        assert ada.context.cookies(url) == []
        assert requests.get(f"{url}/api/history", cookies=cookies).status_code == 401
