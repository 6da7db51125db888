import json
import shlex
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

import open_deep_research as odr
from open_deep_research.agents.mcp_connection import Launch
from open_deep_research.agents.mcp_tools import BUILT_IN, server_tools
from open_deep_research.cli.main import main
from open_deep_research.core.budget import Budget
from open_deep_research.research.ask import queue_run
from tests.support.model_server import call, code, error
from tests.support.scenes import PROJECT, final, report, script_calls

PROGRAM = [sys.executable, str(PROJECT / "tests/support/tide_server.py")]
COMMAND = f"TIDE_TOKEN=lantern-oyster {shlex.join(PROGRAM)} --api-key walrus-pebble"


def starts():
    return [int(pid) for pid in Path("starts").read_text().split()]


def test_a_servers_result_is_cited_and_only_present_settings_start_it_again(server, caplog):
    server.script(
        manager=lambda p: code(f"final_answer('41 {p.label('41 metres')}')" if p.turn else "search_agent('Tide?')"),
        researcher=[call("high_tide_height", arg_from="Ansel"), report],
        writer=error(400, "Not today"),
    )
    with pytest.raises(KeyboardInterrupt):
        odr.ask("Tide?", mcp_servers=[COMMAND], on_event=interrupt_at_writer, **server.settings())
    [folder] = Path("output/runs").iterdir()

    first, *rest = (folder / "events.jsonl").read_text().splitlines(keepends=True)
    planted = json.loads(first)
    planted["settings"]["mcp_servers"] = [shlex.join(PROGRAM)]
    (folder / "events.jsonl").write_text("".join([json.dumps(planted) + "\n", *rest]))
    with pytest.raises(odr.SetupError, match=r"high_tide_height.*--mcp-server"):
        odr.resume(folder.name)
    (folder / "events.jsonl").write_text("".join([first, *rest]))

    server.script(writer=final)
    result = odr.resume(folder.name, mcp_servers=[COMMAND])
    assert [(c.url, c.quote) for c in result.citations] == [
        ("tool:high_tide_height", "High water at Ansel reaches 41 metres.")
    ]
    assert "tide_server.py --api-key REDACTED" in caplog.text
    assert odr.replay(folder.name).citations == result.citations
    assert len(starts()) == 2
    assert not any(map(psutil.pid_exists, starts()))
    stored = caplog.text + "".join(path.read_text() for path in folder.rglob("*") if path.is_file())
    assert "lantern-oyster" not in stored
    assert "walrus-pebble" not in stored


def test_a_queued_run_starts_its_servers_only_when_its_turn_comes(server):
    script_calls(server, call("high_tide_height", arg_from="Ansel"), report)
    server.script(writer=final)
    settings = odr.Settings(mcp_servers=[COMMAND], **server.settings())
    run_id, work = queue_run("ask", "Tide?", settings, Budget(), lambda event: None)
    assert not Path("starts").exists()
    result = work()
    assert result.citations[0].url == "tool:high_tide_height"
    assert odr.replay(run_id).citations == result.citations
    assert not any(map(psutil.pid_exists, starts()))


def interrupt_at_writer(event):
    if event.type == "span_started" and event.role == "writer":
        raise KeyboardInterrupt


def test_names_schemas_keys_and_failures(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-not-for-servers")
    script_calls(server, call("tides_print"), call("tides_web_search", query="x"), call("crash"), call("tides_print"))
    assert odr.ask("Tide?", mcp_servers=COMMAND, **server.settings()).answer == "done"
    opening, variables, refusal, crash, afterwards = server.seen_by("researcher")
    tools = {tool["function"]["name"]: tool["function"]["parameters"] for tool in opening.body["tools"]}
    assert set(tools) - BUILT_IN == {"high_tide_height", "tides_web_search", "tides_print", "hang", "crash"}
    height = tools["high_tide_height"]
    assert (height["required"], height["properties"]["unit"]["enum"]) == (["arg_from"], ["m", "ft"])
    assert height["properties"]["window"]["properties"]["hours"]["type"] == "integer"
    assert "TIDE_TOKEN" in variables.last
    assert "OPENAI_API_KEY" not in variables.last
    assert "REDACTED was refused" in refusal.last
    assert crash.last.startswith("Error: crash failed")
    assert afterwards.last.startswith("Error: tides_print failed")


def test_over_http_a_call_that_hangs_is_given_up_and_the_next_one_works():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    process = subprocess.Popen([*PROGRAM, str(port)])
    try:
        while not any(each.status == "LISTEN" for each in psutil.Process(process.pid).net_connections()):
            assert process.poll() is None
            time.sleep(0.05)
        with server_tools([f"http://127.0.0.1:{port}/mcp"], 30, ["hang"]) as tools:
            named = {tool.name: tool for tool in tools}
            connection = named["tides_hang"]._connection
            with pytest.raises(odr.ResearchError, match=r"no reply in 0\.2 s"):
                type(connection)(**vars(connection) | {"_seconds": 0.2}).call("hang", {})
            assert "at Ansel" in named["high_tide_height"](arg_from="Ansel")
    finally:
        process.kill()
        process.wait()


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("./no-such-program", "No such file"),
        (f"{sys.executable} -c 'exit(\"Set TIDE_HOME\")'", "It said: Set TIDE_HOME"),
        (f"{sys.executable} -c 'import sys; sys.stdin.read()'", "no reply in 0.5 s"),
        ("tides 'open", "No closing quotation"),
        ("TOKEN=only", "no program"),
        ("{site}/private-path", "did not start"),
    ],
)
def test_a_server_that_does_not_start_is_one_line(server, site, capsys, monkeypatch, command, cause):
    monkeypatch.setenv("ODR_MCP_SECONDS", "0.5" if "no reply" in cause else "30")
    assert main(["ask", "Tide?", *server.flags(), "--mcp-server", command.format(site=site.url)]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert cause in line
    assert "private-path" not in line
    assert not Path("output").exists()


@pytest.mark.parametrize(
    "line",
    [
        "tides --token=hunter2",
        "tides --header 'Authorization: Basic hunter2'",
        "docker run -e DB_PASSWORD=hunter2 tides",
        "tides postgres://me:hunter2@db/tides",
        "https://me:hunter2@tides.example/hunter2?k=hunter2",
    ],
)
def test_a_command_is_shown_without_its_secrets(line):
    assert "tides" in Launch.parse(line).shown
    assert "hunter2" not in Launch.parse(line).shown
