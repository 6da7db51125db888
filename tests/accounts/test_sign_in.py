"""Signing in through a real OpenID Connect provider."""

import base64
import json
from contextlib import ExitStack
from datetime import timedelta
from urllib.parse import parse_qs, urlsplit

import pytest
import requests
from joserfc.jwk import RSAKey

from open_deep_research.accounts import claims, standing
from open_deep_research.accounts.principal import ADMIN
from open_deep_research.accounts.tables import utc_now
from open_deep_research.core.credentials import Credentials
from open_deep_research.core.errors import SetupError
from tests.server.test_page import chromium
from tests.support.dashboard import dashboard
from tests.support.identity_provider import CLIENT_SECRET, identity_provider
from tests.support.organisation import Organisation


@pytest.fixture(scope="module")
def provider():
    return identity_provider()


@pytest.fixture(scope="module")
def shared(provider, tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    settings = {"home": folder, "output_dir": folder / "output", "credentials": Credentials(provider.variables)}
    with Organisation(**settings) as organisation, dashboard(**settings) as url:
        organisation.accounts.claim_rules.add("physicists", organisation.group("physics"), "researcher")
        yield organisation, url


@pytest.fixture
def organisation(shared):
    return shared[0]


@pytest.fixture
def url(shared, provider):
    provider.allow(shared[1])
    yield shared[1]
    provider.forge = None


@pytest.fixture
def another_server(provider):
    with ExitStack() as stack:
        yield lambda **more: stack.enter_context(dashboard(credentials=Credentials(provider.variables | more)))
    provider.forge = None


def roles(browser, url):
    reply = browser.get(f"{url}/api/session")
    return {group["path"]: group["role"] for group in reply.json()["groups"]} if reply.ok else reply.status_code


def user_of(browser, url):
    return browser.get(f"{url}/api/session").json()["user"]


def begin(url):
    browser = requests.Session()
    return browser, browser.get(f"{url}/auth/login", allow_redirects=False)


def test_a_claim_gives_a_role_and_signing_out_ends_the_session(provider, url):
    assert requests.get(f"{url}/auth/methods").json() == {"provider": "localhost", "has_accounts": True}
    provider.person("ada", ["physicists", "chess club"])
    browser, reply = provider.sign_in(url, "ada", next="/#/history?q=tides")
    assert reply.headers["Location"] == "/#/history?q=tides"
    assert roles(browser, url) == {"physics": "researcher"}
    assert user_of(browser, url)["name"] == "Ada"
    (copied,) = browser.cookies
    assert copied.has_nonstandard_attr("HttpOnly")
    assert browser.delete(f"{url}/api/session").status_code == 204
    assert requests.get(f"{url}/api/session", cookies={copied.name: copied.value}).status_code == 401


def test_a_browser_keeps_its_cookies_on_the_way_back_from_another_site(provider, url):
    provider.person("ada", ["physicists"])
    with chromium() as browser:
        page = browser.new_page()
        page.goto(f"{url}/auth/login")
        provider.fill_in(page, "ada")
        assert page.evaluate("fetch('/api/session').then((reply) => reply.json())")["user"]["name"] == "Ada"


def test_the_request_has_state_nonce_and_pkce_and_the_cookie_shows_none_of_them(url):
    _, begun = begin(url)
    query = {name: value for name, (value,) in parse_qs(urlsplit(begun.headers["Location"]).query).items()}
    assert query["code_challenge_method"] == "S256"
    assert min(len(query[name]) for name in ("state", "nonce", "code_challenge")) >= 20
    assert query["scope"] == "openid profile email groups"
    assert "SameSite=lax" in begun.headers["Set-Cookie"]
    assert query["nonce"] not in begun.headers["Set-Cookie"]
    assert CLIENT_SECRET not in str(begun.headers)


def test_a_stranger_gets_no_account(provider, url, accounts):
    provider.person("sam", ["chess club"])
    browser, reply = provider.sign_in(url, "sam")
    assert reply.status_code == 403
    assert "ask a group&#x27;s owner for an invitation" in reply.text
    assert roles(browser, url) == 401
    assert "Sam" not in [user.name for user in accounts.users.all()]


def test_a_lost_claim_takes_the_role_and_the_tokens_away_for_good(provider, url):
    provider.person("bea", ["physicists"])
    first, _ = provider.sign_in(url, "bea")
    user = user_of(first, url)
    token = {"Authorization": f"Bearer {first.post(f'{url}/api/tokens', json={}).json()['secret']}"}
    assert requests.get(f"{url}/api/session", headers=token).ok
    provider.person("bea", [])
    assert provider.sign_in(url, "bea")[1].status_code == 403
    assert roles(first, url) == 401
    provider.person("bea", ["physicists"], formatted_name="Bea Married")
    assert user_of(provider.sign_in(url, "bea")[0], url) == user | {"name": "Bea Married"}
    assert requests.get(f"{url}/api/session", headers=token).status_code == 401


def test_a_claim_lapses_without_a_sign_in(provider, url, accounts, monkeypatch):
    provider.person("cy", ["physicists"])
    secret = provider.sign_in(url, "cy")[0].post(f"{url}/api/tokens", json={}).json()["secret"]
    assert accounts.authenticate(secret)
    monkeypatch.setattr(standing, "utc_now", lambda: utc_now() + claims.CLAIM_LIFE + timedelta(minutes=1))
    assert accounts.authenticate(secret) is None


def test_a_changed_rule_holds_at_once_and_an_owner_cannot_undo_a_claim(provider, url, organisation, accounts):
    group, owner = organisation.group("geology"), organisation.user("olga", "geology", "owner")
    accounts.claim_rules.add("staff", group, "requester")
    accounts.claim_rules.add("heads", group, "owner")
    provider.person("dee", ["staff", "heads"])
    browser, _ = provider.sign_in(url, "dee")
    assert roles(browser, url) == {"geology": "owner"}
    member = f"{url}/api/groups/{group}/members/{user_of(browser, url)['user_id']}"
    assert requests.put(member, json={"role": "requester"}, headers=owner.headers).status_code == 409
    assert requests.delete(member, headers=owner.headers).status_code == 409
    assert browser.put(member, json={"role": "owner"}).status_code == 403
    accounts.claim_rules.remove("heads", group)
    assert roles(browser, url) == {"geology": "requester"}


def test_an_invitation_lets_one_person_in_and_outlasts_their_claims(provider, url, organisation):
    group, owner = organisation.group("botany"), organisation.user("otto", "botany", "owner")
    made = requests.post(f"{url}/api/groups/{group}/invitations", json={"role": "requester"}, headers=owner.headers)
    address, _, secret = made.json()["link"].partition("/#/invitation/")
    assert address == url
    offer = requests.post(f"{url}/auth/invitation", json={"secret": secret}).json()
    assert offer == {"group_id": group, "group": "botany", "role": "requester", "account": None, "invited_by": "otto"}
    provider.person("eve")
    provider.person("fay")
    assert roles(provider.sign_in(url, "eve", invitation=secret)[0], url) == {"botany": "requester"}
    assert provider.sign_in(url, "fay", invitation=secret)[1].status_code == 404
    assert roles(provider.sign_in(url, "eve")[0], url) == {"botany": "requester"}


def test_only_a_link_ties_a_person_to_an_account_of_the_same_name(provider, url, organisation, accounts):
    boss = organisation.user("gil@example.org", "zoology", "owner")
    provider.person("impostor", ["physicists"], formatted_name="gil@example.org", emails=["gil@example.org"])
    assert roles(provider.sign_in(url, "impostor")[0], url) == {"physics": "researcher"}
    assert accounts.users.find("gil@example.org").id == boss.id
    secret = accounts.invitations.make_for_account(boss.id)
    assert "another account" in provider.sign_in(url, "impostor", invitation=secret)[1].text
    provider.person("gil")
    provider.sign_in(url, "gil", invitation=secret)
    assert user_of(provider.sign_in(url, "gil")[0], url) == {"user_id": boss.id, "name": "gil@example.org"}
    assert requests.post(f"{url}/auth/invitation", json={"secret": secret}).status_code == 404


@pytest.mark.parametrize(("verified", "shown"), [(True, "hal@example.org"), (False, None), ("false", None)])
def test_owners_see_only_a_verified_address(provider, url, organisation, accounts, verified, shown):
    provider.person("hal", ["physicists"])
    provider.forge = lambda said: provider.signed(said | {"email_verified": verified})
    provider.sign_in(url, "hal")
    members = accounts.members.of(ADMIN, organisation.group("physics"))
    assert [member.email for member in members if member.name == "Hal"] == [shown]


@pytest.mark.parametrize(
    "after", ["//example.org", "https://example.org", "/\\example.org", "/\t/example.org", "javascript:x", "/a\r\nB: c"]
)
def test_the_way_back_stays_on_this_server(provider, url, after):
    provider.person("ada", ["physicists"])
    assert provider.sign_in(url, "ada", next=after)[1].headers["Location"] == "/"


def test_a_callback_works_once_and_only_in_the_browser_that_began_it(provider, url):
    provider.person("ada", ["physicists"])
    (browser, begun), (other, other_begun) = begin(url), begin(url)
    callback, kept = provider.authorize(begun.headers["Location"], "ada"), browser.cookies.get_dict()
    assert other.get(callback).status_code == 400
    renamed = dict(zip(kept, other.cookies.values(), strict=True))
    assert requests.get(callback, cookies=renamed).status_code == 400
    assert browser.get(callback, allow_redirects=False).status_code == 303
    assert "invalid_grant" in requests.get(callback, cookies=kept).text

    # A code that was made for another attempt does not pass PKCE.
    stolen = parse_qs(urlsplit(provider.authorize(begin(url)[1].headers["Location"], "ada")).query)["code"]
    state = parse_qs(urlsplit(other_begun.headers["Location"]).query)["state"]
    assert "invalid_grant" in other.get(f"{url}/auth/callback", params={"code": stolen, "state": state}).text
    assert roles(other, url) == 401


def test_the_providers_refusal_is_shown_as_text(url):
    browser, begun = begin(url)
    state = parse_qs(urlsplit(begun.headers["Location"]).query)["state"]
    reply = browser.get(f"{url}/auth/callback", params={"state": state, "error": "<b>access_denied"})
    assert reply.status_code == 403
    assert "&lt;b&gt;access_denied" in reply.text


def unsigned(said):
    parts = (json.dumps(part).encode() for part in ({"alg": "none"}, said))
    return ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts) + "."


@pytest.mark.parametrize(
    ("forgery", "reason"),
    [
        ({"aud": ["another"], "azp": "another"}, "aud"),
        ({"iss": "http://localhost:1"}, "iss"),
        ({"nonce": "another"}, "nonce"),
        ({"nonce": None}, "nonce"),
        ({"exp": 1_000_000_000}, "expired"),
        ({"sub": "a\0b"}, "valid subject"),
        ({"sub": "someone else", "groups": None}, "UserInfo sub does not match"),
        (lambda provider, said: provider.signed(said, RSAKey.generate_key(2048)), "bad_signature"),
        (lambda provider, said: unsigned(said), "unsupported_algorithm"),
        (lambda provider, said: "nonsense", "decode_error"),
    ],
)
def test_a_faulty_id_token_signs_nobody_in(provider, url, forgery, reason):
    provider.person("ada", ["physicists"])
    provider.forge = lambda said: forgery(provider, said) if callable(forgery) else provider.signed(said | forgery)
    browser, reply = provider.sign_in(url, "ada")
    assert reply.status_code == 502
    assert reason in reply.text.partition('role="alert"')[2]
    assert roles(browser, url) == 401


def test_groups_may_come_from_the_userinfo_alone(provider, url):
    provider.person("ian", ["physicists"])
    provider.forge = lambda said: provider.signed({name: said[name] for name in said if name != "groups"})
    assert roles(provider.sign_in(url, "ian")[0], url) == {"physics": "researcher"}


def test_behind_a_proxy_with_tls_and_with_a_nested_claim(provider, another_server):
    public = "https://research.example.org"
    url = another_server(ODR_PUBLIC_URL=public, ODR_OIDC_GROUPS_CLAIM="realm_access.roles")
    assert requests.get(f"{url}/api/history").status_code == 401
    with Organisation() as own:
        own.accounts.claim_rules.add("lab", "default", "owner")
    provider.allow(public)
    provider.person("jo")
    provider.forge = lambda said: provider.signed(said | {"realm_access": {"roles": ["lab", 7]}})
    host = {"Host": "research.example.org"}
    begun = requests.get(f"{url}/auth/login", headers=host, allow_redirects=False)
    assert "Secure" in begun.headers["Set-Cookie"]
    callback = provider.authorize(begun.headers["Location"], "jo").replace(public, url)
    finished = requests.get(callback, headers=host, cookies=begun.cookies.get_dict(), allow_redirects=False)
    assert [cookie.secure for cookie in finished.cookies] == [True]
    session = requests.get(f"{url}/api/session", headers=host, cookies=finished.cookies.get_dict())
    assert session.json()["group"]["role"] == "owner"


def test_a_provider_that_is_down_or_is_none_is_named_and_tried_again(another_server, site, provider):
    url = another_server(ODR_OIDC_ISSUER=site.url)
    document = requests.get(f"{provider.url}/.well-known/openid-configuration").json()
    for body in (None, "<html>", "[]", json.dumps(document)):
        if body:
            site.add("/.well-known/openid-configuration", body)
        reply = begin(url)[1]
        assert reply.status_code == 502
        assert "identity provider" in reply.text
    site.add("/.well-known/openid-configuration", json.dumps(document | {"issuer": f"{site.url}/"}))
    assert begin(url)[1].status_code == 303


@pytest.mark.parametrize(
    ("variables", "problem"),
    [
        ({"ODR_OIDC_CLIENT_ID": ""}, "set ODR_OIDC_CLIENT_ID too"),
        ({"ODR_OIDC_ISSUER": "http://login.example.org"}, "must start with https://"),
        ({"ODR_PUBLIC_URL": "https://example.org/odr"}, "cannot have a path"),
    ],
)
def test_wrong_settings_stop_the_start(another_server, variables, problem):
    with pytest.raises(SetupError, match=problem):
        another_server(**variables)
