"""`odr admin`."""

import io
import json
import os
import re
from pathlib import Path

import pytest

from open_deep_research.cli.main import main
from tests.support import scenes

KEY = "sk-physics-0123456789abcdef"


@pytest.fixture
def admin(capsys):
    def run(*arguments, code=0):
        assert main(["admin", *map(str, arguments)]) == code
        out, err = capsys.readouterr()
        return err if code else json.loads(out) if "--json" in arguments else out

    return run


def stored_bytes():
    return b"".join(path.read_bytes() for path in Path(os.environ["ODR_HOME"]).rglob("*") if path.is_file())


def test_a_group_a_user_and_a_token(admin, accounts):
    admin("add-group", "Physics")
    admin("add-group", "optics", "--parent", "physics")
    admin("add-user", "Ada", "--group", "physics", "--role", "owner")
    printed = scenes.odr("admin", "token", "ada")
    assert re.fullmatch(r"odr_[\w-]{43}\n", printed.stdout)
    assert printed.stderr == ""
    token = printed.stdout.strip()
    assert accounts.authenticate(token, "physics/optics").role == "owner"
    assert accounts.authenticate(token[:-1]) is None
    assert token[4:].encode() not in stored_bytes()

    assert [group["path"] for group in admin("groups", "--json")] == ["default", "Physics", "Physics/optics"]
    assert "owner in Physics" in admin("users")
    (listed,) = admin("tokens", "ada", "--json")
    assert listed["last_used"]
    assert listed["token_id"] in admin("tokens")
    admin("revoke-token", listed["token_id"])
    assert accounts.authenticate(token) is None
    actions = [entry["action"] for entry in admin("audit", "--json")]
    assert actions == ["token.revoke", "token.make", "member.add", "group.add", "group.add"]


def test_one_person_in_several_groups(admin, accounts):
    for group, role in (("zoology", "requester"), ("botany", "owner")):
        admin("add-group", group)
        admin("add-user", "ada", "--group", group, "--role", role)
    token = admin("token", "ada").strip()
    confined = admin("token", "ada", "--group", "botany", "--role", "researcher").strip()
    assert accounts.authenticate(token).role == "requester"
    assert accounts.authenticate(token, "botany").role == "owner"
    assert accounts.authenticate(confined).role == "researcher"
    session, _ = accounts.sessions.open(accounts.authenticate(token))
    admin("sign-out", "ada")
    assert accounts.authenticate(session) is None
    admin("remove-user", "ada", "--group", "botany")
    assert accounts.authenticate(confined) is None
    assert accounts.authenticate(token)


def test_removing_the_last_user_keeps_the_server_closed_and_a_namesake_is_someone_else(admin, organisation, accounts):
    ada = organisation.user("ada")
    admin("remove-user", "ada")
    assert admin("users", "--json") == []
    assert accounts.has_users()
    assert organisation.user("ada").id != ada.id
    assert accounts.authenticate(ada.token) is None


def test_a_group_is_given_settings_and_a_key_that_is_never_shown(admin, organisation, monkeypatch):
    Path("papers").mkdir()
    admin("add-group", "physics")
    secrets = ["--api-base", "http://me:hunter2hunter2@localhost:1/v1", "--mcp-server", "tool --pin 9876501234"]
    admin("set-group", "physics", "--docs", "papers", "--model", "openai/a,openai/b", "--effort", "quick", *secrets)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(f"{KEY}\r\n".encode("utf-8-sig"))))
    admin("set-key", "physics", "OPENAI_API_KEY")
    workspace = organisation.workspace("physics")
    assert workspace.settings.docs == [Path("papers").absolute()]
    assert workspace.models == ("openai/a", "openai/b")
    assert workspace.settings.mcp_servers == [secrets[3]]
    assert workspace.settings.api_base == secrets[1]
    assert workspace.settings.credentials.get("OPENAI_API_KEY") == KEY
    everything = stored_bytes() + (admin("groups") + admin("audit")).encode()
    assert not [secret for secret in (KEY, "hunter2", "9876501234") if secret.encode() in everything]

    admin("set-group", "physics", "--reset", "docs", "--api-base", "")
    admin("remove-key", "physics", "OPENAI_API_KEY")
    workspace = organisation.workspace("physics")
    assert workspace.settings.docs == []
    assert not workspace.settings.api_base
    assert workspace.efforts == ("quick",)
    assert workspace.keys == {}


@pytest.mark.parametrize("arguments", [["OPENAI_API_KEY", KEY], [f"OPENAI_API_KEY={KEY}"]])
def test_a_key_on_the_command_line_is_refused_and_not_repeated(admin, arguments):
    complaint = admin("set-key", "default", *arguments, code=2)
    assert "standard input" in complaint
    assert KEY not in complaint


def test_links_and_claims(admin, organisation, accounts, monkeypatch):
    organisation.user("ada", "physics")
    monkeypatch.setenv("ODR_PUBLIC_URL", "https://research.example.org/")
    address, _, secret = admin("invite", "--group", "physics", "--role", "owner").strip().partition("/#/invitation/")
    assert address == "https://research.example.org"
    assert accounts.invitations.preview(secret).role == "owner"
    assert accounts.invitations.preview(admin("link", "ada", "--json")["link"].rpartition("/")[2]).account == "ada"
    admin("add-claim", "/staff/physics", "--group", "physics", "--role", "researcher")
    assert admin("claims") == "/staff/physics  researcher in physics\n"
    admin("remove-claim", "/staff/physics", "--group", "physics")
    assert admin("claims", "--json") == []


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        (["add-group", "PHYSICS"], "already a group"),
        (["add-group", "Default", "--parent", "physics"], "already a group"),
        (["add-group", "../up"], "cannot have a slash"),
        (["add-group", " "], "printable characters"),
        (["add-group", "a\x1b[2J"], "printable characters"),
        (["add-group", "a\udcff"], "printable characters"),
        (["add-group", "x", "--parent", "nowhere"], "no group called nowhere"),
        (["add-user", "bob", "--group", "lab", "--role", "owner"], "Several groups"),
        (["add-user", "bob", "--group", "physics", "--role", "king"], "invalid choice"),
        (["token", "nobody"], "no user called nobody"),
        (["token", "ada", "--days", "400"], "1 to 366 days"),
        (["token", "ada", "--group", "physics", "--role", "owner"], "higher role"),
        (["token", "ada", "--group", "default"], "not in that group"),
        (["revoke-token", "x"], "no token"),
        (["remove-group", "physics"], "remove them first"),
        (["remove-group", "default"], "cannot be removed"),
        (["rename-group", "lab", "x"], "Several groups"),
        (["set-group", "physics"], "at least one flag"),
        (["set-group", "physics", "--docs", "missing"], "no file or folder"),
        (["set-group", "physics", "--price", "cheap"], "price"),
        (["set-group", "physics", "--model", ","], "needs a model"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(admin, organisation, accounts, arguments, problem):
    organisation.user("ada", "physics")
    for parent in ("physics", "botany"):
        admin("add-group", "lab", "--parent", organisation.group(parent))
    before = admin("audit")
    assert problem in admin(*arguments, code=2)
    assert admin("audit") == before
