"""Photographs the views that accounts add to the dashboard, at two widths and in both themes.

    .venv/bin/python scripts/screenshots_groups.py FOLDER

The people are made up, the model and its prices are scripted, and the identity provider runs on loopback.
"""

import os
import sys
import tempfile
from functools import partial
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parents[1]))

import tests.conftest  # noqa: F401  (drops every key, and refuses connections beyond loopback)
from scripts.screenshots import SIZES, photograph
from tests.server.test_page import chromium
from tests.support.dashboard import dashboard
from tests.support.identity_provider import identity_provider
from tests.support.members import Member, store_report
from tests.support.model_server import ModelServer
from tests.support.organisation import Organisation
from tests.support.scenes import script_code
from tests.support.search_fakes import FakeSearxng
from tests.support.site import Site

PEOPLE = {"Ilse Varrick": "owner", "Tomas Brekke": "researcher", "Maren Oduya-Lindqvist": "requester"}
GROUP = "Marine science"


def prepare(organisation, url):
    """Return the id of a report, the link of an invitation, and a member who is on a plan."""
    group = organisation.group(GROUP)
    organisation.accounts.claim_rules.add("heads", group, "owner")
    organisation.group("Puffins", organisation.group("Seabirds", group))
    organisation.group("Tides and currents", group)
    people = [organisation.user(name, group, role) for name, role in PEOPLE.items()]
    owner, path = Member(url, people[0]), f"/api/groups/{group}"
    limits = {"monthly_dollars": 20, "run_dollars": 2, "runs_at_once": 2, "efforts": ["quick", "standard"]}
    plan = owner.post(f"{path}/plans", json={"name": "Students", "limits": limits}).json()
    owner.put(f"{path}/members/{people[2].id}/plan", json={"plan_id": plan["plan_id"]})
    owner.put(f"{path}/keys/EXAMPLE_API_KEY", json={"value": "made-up-for-a-picture-0123456789"})
    for person in people:
        Member(url, person).ask("Who built the lighthouse?")
    run = store_report(organisation, group, people[1], "How has Skerrow changed since its lighthouse was built?")
    for audience in ("link", "group"):
        owner.publish(run.id, audience)
    invitation = owner.post(f"{path}/invitations", json={"role": "researcher", "label": "The new postdoc"})
    return run.id, invitation.json()["link"], people[2]


def tour(tab, url, folder, provider, run_id, invitation, student):
    shoot = partial(photograph, tab, folder)

    def visit(view, ready):
        tab.evaluate("view => { location.hash = view }", f"#/{view}")
        shoot(view.split("/")[-1] if view.startswith("manage") else view.split("/")[0], ready)

    def dialog(button, name, then=None):
        tab.get_by_role("button", name=button).first.click()
        shoot(name, "dialog[open]")
        if then:
            for field in tab.locator("dialog input[required]").all():
                field.fill("Laptop")
            tab.locator("dialog .primary").click()
            shoot(then, ".copy")
        tab.keyboard.press("Escape")

    tab.goto(invitation)
    shoot("invitation", ".provider")
    tab.goto(f"{url}/#/")
    tab.get_by_text("Use a token instead").click()
    shoot("sign-in", ".provider")
    tab.locator(".provider").click()
    provider.fill_in(tab, "ada")
    tab.locator("#switcher summary").click()
    shoot("switcher", ".recent")
    visit(f"runs/{run_id}", ".published-status .notice")
    dialog("Publish", "publish", "publish-done")
    visit("published", ".listing")
    tab.locator(".listing .title").first.click()
    shoot("publication", ".prose")
    dialog("Citation 1", "quote")
    visit("manage/members", ".listing")
    dialog("Invite", "invite")
    dialog("Edit Maren", "member")
    visit("manage/groups", ".nested")
    visit("manage/policy", ".policy")
    visit("manage/plans", "[aria-label=Plans]")
    dialog("Edit Students", "plan-limits")
    visit("manage/usage", ".stats")
    visit("manage/audit", "[aria-label='Audit log']")
    visit("account", ".nothing")
    dialog("New token", "token", "token-done")
    tab.locator("#person summary").click()
    shoot("tokens", ".listing")
    tab.get_by_role("button", name="Sign out", exact=True).click()
    tab.get_by_text("Use a token instead").click()
    tab.get_by_label("Token").fill(student.token)
    tab.keyboard.press("Enter")
    shoot("quota", ".recent")


def main():
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    folder, provider = Path(sys.argv[1]).resolve(), identity_provider()
    with tempfile.TemporaryDirectory() as home, Site() as web, ModelServer() as server, chromium() as browser:
        os.chdir(home)
        os.environ.update(provider.variables, ODR_HOME=home, ODR_OIDC_NAME="Skerrow Institute", ODR_PRICE="20,80")
        FakeSearxng(web, hits=[]).install(pytest.MonkeyPatch())
        script_code(server)
        with Organisation() as organisation, dashboard(**server.settings(search="searxng")) as url:
            provider.allow(url)
            provider.person("ada", groups=["heads"], formatted_name="Ada Marsh")
            tab = browser.new_page(viewport=SIZES["desktop"], reduced_motion="reduce")
            tab.on("pageerror", print)
            tour(tab, url, folder, provider, *prepare(organisation, url))
            tab.close()


if __name__ == "__main__":
    main()
