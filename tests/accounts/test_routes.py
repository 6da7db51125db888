"""Sessions, tokens, members and invitations over HTTP."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
import requests

from open_deep_research.accounts import invitations, tokens
from open_deep_research.accounts.accounts import Accounts
from open_deep_research.accounts.errors import ConflictError, NotFoundError
from open_deep_research.accounts.tables import utc_now
from tests.support.dashboard import dashboard
from tests.support.organisation import Organisation

SHARED = "a-shared-token-0123456789"


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    settings = {"home": folder, "output_dir": folder / "output"}
    with Organisation(**settings) as organisation, dashboard(**settings, token=SHARED) as url:
        yield organisation, url


@pytest.fixture
def organisation(shared):
    return shared[0]


@pytest.fixture
def team(organisation, request):
    """A group of this test's own, and its owner."""
    group = organisation.group(request.node.name[:90])
    return group, organisation.user(f"owner of {group}", group, "owner")


@pytest.fixture
def call(shared):
    def send(token, method, path, **body):
        headers = {"Authorization": f"Bearer {token}"}
        return requests.request(method, f"{shared[1]}/api{path}", headers=headers, json=body or None)

    return send


def browser_with(url, token):
    browser = requests.Session()
    assert browser.post(f"{url}/api/session", headers={"Authorization": f"Bearer {token}"}).status_code == 204
    return browser


def test_a_single_user_has_no_accounts_and_gets_no_cookie():
    with dashboard() as url:
        session = requests.get(f"{url}/api/session").json()
        assert not requests.post(f"{url}/api/session").cookies
        assert requests.get(f"{url}/auth/methods").json() == {"provider": None, "has_accounts": False}
        assert requests.get(f"{url}/auth/login").status_code == 404
    assert {name: session[name] for name in ("signed_in", "has_accounts", "user")} == {
        "signed_in": False,
        "has_accounts": False,
        "user": None,
    }


def test_signing_out_ends_a_session_of_the_shared_token_and_so_does_a_new_token(shared, organisation):
    url = shared[1]
    first, second, third = (browser_with(url, SHARED) for _ in range(3))
    copy = first.cookies.get_dict()
    assert first.delete(f"{url}/api/session").status_code == 204
    assert requests.get(f"{url}/api/history", cookies=copy).status_code == 401
    assert second.get(f"{url}/api/history").ok
    assert second.post(f"{url}/api/tokens", json={}).status_code == 403
    (secret,) = second.cookies.values()
    assert Accounts(organisation.database, SHARED).authenticate(secret)
    assert Accounts(organisation.database, f"{SHARED}-new").authenticate(secret) is None
    assert Accounts(organisation.database).authenticate(secret) is None
    second.delete(f"{url}/api/session?everywhere=true")
    assert third.get(f"{url}/api/history").status_code == 401


def test_what_is_made_with_a_token_ends_with_it(shared, team, call):
    url, (_, owner) = shared[1], team
    made = call(owner.token, "POST", "/tokens", label="laptop", days=2).json()
    browser = browser_with(url, made["secret"])
    child = browser.post(f"{url}/api/tokens", json={"days": 300}).json()
    assert child["token"]["expires"] == made["token"]["expires"]
    browser.delete(f"{url}/api/session")
    assert call(child["secret"], "GET", "/session").ok
    browser = browser_with(url, made["secret"])
    assert made["secret"] not in call(owner.token, "GET", "/tokens").text
    assert call(owner.token, "DELETE", f"/tokens/{made['token']['token_id']}").status_code == 204
    assert call(made["secret"], "GET", "/session").status_code == 401
    assert call(child["secret"], "GET", "/session").status_code == 401
    assert browser.get(f"{url}/api/session").status_code == 401


def test_a_confined_token_makes_and_reaches_nothing_wider(shared, organisation, team, call):
    group, owner = team
    elsewhere = organisation.group("elsewhere")
    organisation.user(owner.name, elsewhere, "owner")
    weak = call(owner.token, "POST", "/tokens", role="requester").json()
    assert call(weak["secret"], "POST", "/tokens", role="researcher").status_code == 403
    assert call(weak["secret"], "POST", "/tokens", group_id=elsewhere).status_code == 404
    assert [each["token_id"] for each in call(weak["secret"], "GET", "/tokens").json()] == [weak["token"]["token_id"]]
    assert call(weak["secret"], "DELETE", f"/tokens/{organisation.principal(owner).credential_id}").status_code == 404
    groups = browser_with(shared[1], weak["secret"]).get(f"{shared[1]}/api/groups").json()
    assert {each["group_id"]: each["role"] for each in groups} == {group: "requester"}
    assert call(owner.token, "POST", "/tokens", rol="requester").status_code == 422


def test_a_token_follows_its_holder_down_and_stays_ended(organisation, team, call):
    group, owner = team
    bob = organisation.user("bob", group, "owner")
    organisation.user("bob", "elsewhere")
    secret, member = call(bob.token, "POST", "/tokens").json()["secret"], f"/groups/{group}/members/{bob.id}"
    assert call(owner.token, "PUT", member, role="requester").json()["role"] == "requester"
    assert call(secret, "GET", "/session").json()["group"]["role"] == "requester"
    assert call(secret, "PUT", member, role="owner").status_code == 403
    assert call(owner.token, "DELETE", member).status_code == 204
    assert call(owner.token, "PUT", member, role="owner").status_code == 404
    organisation.user("bob", group, "owner")
    assert call(secret, "GET", "/session").status_code == 401


def test_tokens_sessions_and_invitations_expire(organisation, accounts, team, monkeypatch):
    group, owner = team
    caller = organisation.principal(owner)
    session, _ = accounts.sessions.open(caller)
    link, _ = accounts.invitations.make(caller, group, "requester")

    def wait(days):
        for module in (tokens, invitations):
            monkeypatch.setattr(module, "utc_now", lambda: utc_now() + timedelta(days=days))

    wait(6.9)
    assert accounts.authenticate(session)
    assert accounts.invitations.preview(link)
    wait(7.1)
    assert accounts.authenticate(session) is None
    with pytest.raises(NotFoundError):
        accounts.invitations.preview(link)
    assert accounts.authenticate(owner.token)
    wait(90.1)
    assert accounts.authenticate(owner.token) is None


def test_one_of_many_gets_an_invitation(organisation, team, call):
    group, owner = team
    link = call(owner.token, "POST", f"/groups/{group}/invitations", role="researcher").json()["link"]
    secret = link.rpartition("/")[2]
    assert call(owner.token, "POST", "/invitations/accept", secret=secret).status_code == 409
    assert secret not in call(owner.token, "GET", f"/groups/{group}/invitations").text
    guests = [organisation.user(f"guest {number}", "elsewhere") for number in range(8)]
    with ThreadPoolExecutor(8) as pool:
        replies = pool.map(lambda guest: call(guest.token, "POST", "/invitations/accept", secret=secret), guests)
    assert sorted(reply.status_code for reply in replies) == [200, *[404] * 7]
    assert [each["role"] for each in call(owner.token, "GET", f"/groups/{group}/members").json()] == [
        "researcher",
        "owner",
    ]


@pytest.mark.parametrize("end", ["revoked", "its maker is demoted"])
def test_an_invitation_ends(organisation, team, call, end):
    group, owner = team
    made = call(owner.token, "POST", f"/groups/{group}/invitations", role="owner").json()
    if end == "revoked":
        call(owner.token, "DELETE", f"/groups/{group}/invitations/{made['invitation']['invitation_id']}")
    else:
        organisation.user(owner.name, group, "researcher")
        organisation.user(owner.name, group, "owner")
    friend = organisation.user("friend", "elsewhere")
    assert call(friend.token, "POST", "/invitations/accept", secret=made["link"].rpartition("/")[2]).status_code == 404


def test_a_group_keeps_an_owner_when_two_leave_at_once(organisation, accounts, team):
    group, owner = team
    owners = [organisation.principal(each) for each in (owner, organisation.user("second", group, "owner"))]
    with ThreadPoolExecutor(2) as pool:
        attempts = [pool.submit(accounts.members.remove, each, group, each.user_id) for each in owners]
    assert {type(attempt.exception()) for attempt in attempts} == {type(None), ConflictError}


def test_an_owner_runs_the_groups_below_and_reads_their_log(organisation, team, call):
    group, owner = team
    worker = organisation.user("worker", group, "researcher")
    child = call(owner.token, "POST", "/groups", name="Lab").json()
    path = f"/groups/{child['group_id']}"
    assert (child["role"], child["oversees"]) == ("owner", True)
    assert call(worker.token, "GET", f"{path}/members").status_code == 404
    assert call(owner.token, "PUT", f"{path}/members/{owner.id}", role="owner").status_code == 403
    assert call(owner.token, "PUT", f"{path}/members/{worker.id}", role="owner").ok
    assert call(worker.token, "DELETE", path).status_code == 403
    assert call(worker.token, "PUT", f"{path}/keys/OPENAI_API_KEY", value="sk-lab-0123456789abcdefgh").ok
    policy = call(worker.token, "PUT", f"{path}/policy", efforts=["quick"]).json()
    assert (policy["allowed"]["efforts"], policy["keys"]) == (["quick"], ["OPENAI_API_KEY"])
    assert call(worker.token, "PUT", f"{path}/policy", docs=["/"]).status_code == 422
    assert call(owner.token, "PATCH", path, name="Old lab").json()["name"] == "Old lab"
    assert call(owner.token, "DELETE", path).status_code == 204

    first = call(owner.token, "GET", f"/groups/{group}/audit?limit=4").json()
    second = call(owner.token, "GET", f"/groups/{group}/audit?before={first['next']}").json()
    assert second["next"] is None
    assert [(entry["actor"], entry["action"]) for entry in first["entries"] + second["entries"][:2]] == [
        (owner.name, "group.remove"),
        (owner.name, "group.rename"),
        ("worker", "policy.narrow"),
        ("worker", "key.set"),
        (owner.name, "member.add"),
        (owner.name, "group.add"),
    ]
