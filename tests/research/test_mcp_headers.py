from pathlib import Path

import pytest

import open_deep_research as odr
from open_deep_research.agents.mcp_tools import server_tools
from tests.support.guarded_server import guarded_server
from tests.support.model_server import call
from tests.support.scenes import final, report, script_calls

TOKEN = "heron-thimble"


def test_a_token_from_the_environment_reaches_only_the_server(server, monkeypatch, caplog):
    # Its name does not mark it as a secret.
    monkeypatch.setenv("LEDGER", TOKEN)
    script_calls(server, call("tower_height"), report)
    server.script(writer=final)
    with guarded_server(TOKEN) as (url, seen):
        line = url + ' --header "Authorization: Bearer ${LEDGER}" -H "X-Team: north"'
        result = odr.ask("How tall?", mcp_servers=[line], **server.settings())
    assert result.citations[0].url == "tool:tower_height"
    assert {headers["x-team"] for headers in seen} == {"north"}
    assert "Asked with REDACTED" in server.seen_by("researcher")[1].last
    assert TOKEN not in caplog.text
    assert not [path for path in Path().rglob("*") if path.is_file() and TOKEN.encode() in path.read_bytes()]
    assert odr.replay(result.run_id).citations == result.citations


def test_a_token_may_be_in_the_env_file(server, monkeypatch):
    # The file's values enter the environment, which this puts right afterwards.
    monkeypatch.setenv("LEDGER", "")
    monkeypatch.delenv("LEDGER")
    Path(".env").write_text(f"LEDGER={TOKEN}\n")
    script_calls(server, call("tower_height"))
    with guarded_server(TOKEN) as (url, _):
        odr.ask("How tall?", mcp_servers=[url + " -H 'Authorization: Bearer $LEDGER'"], **server.settings())
    assert "41 metres" in server.seen_by("researcher")[1].last


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("", "HTTP 401. After its address, add --header"),
        ("--header 'Authorization: Bearer wrong-thimble'", "HTTP 401. Check its headers"),
        ("--header 'Authorization: Bearer ${NO_LEDGER}'", "needs NO_LEDGER: set it"),
        ("--header Authorization: Bearer wrong-thimble", "only headers may follow"),
        ("--header 'Authorization: Bearer wröng-thimble'", "only printable ASCII"),
    ],
)
def test_a_missing_or_wrong_token_is_named_and_never_shown(options, cause):
    with (
        guarded_server(TOKEN) as (url, _),
        pytest.raises(odr.SetupError, match=cause) as caught,
        server_tools([f"{url} {options}"], 30, []),
    ):
        pass
    assert "thimble" not in str(caught.value)
