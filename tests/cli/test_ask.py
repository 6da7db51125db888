import json
import os
import pty
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.model_server import Said, call, code, error
from tests.support.scenes import FACT, PROJECT, QUESTION, odr, odr_command, page, script_calls, script_lookup


def test_run_py_prints_the_answer_on_stdout_and_progress_on_stderr(server, site):
    url = script_lookup(server, site)
    done = subprocess.run(
        [sys.executable, PROJECT / "run.py", QUESTION, *server.flags()], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith("41\n\nThe tower is 41 metres tall [1].\n\n[1] Lighthouses")
    assert url in done.stdout
    assert FACT in done.stdout
    for progress in ("sandbox: bubblewrap", f"researcher 1: opens {url}", "1 source, 5 model calls", "output/runs/"):
        assert progress in done.stderr
    assert "\x1b" not in done.stderr


def test_the_readmes_first_command_answers_with_the_real_embedded_model():
    command = next(line for line in (PROJECT / "README.md").read_text().splitlines() if line.startswith("scripts/ask"))
    done = odr("ask", command.split('"')[1], "--docs", PROJECT / "data/sample")
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith("Ilse Varrick\n")
    assert "The lighthouse was designed by the engineer Ilse Varrick." in done.stdout
    assert "No model is named" in done.stderr


def test_a_terminal_gets_a_live_panel_that_pages_cannot_steer(server, site):
    script_calls(server, call("visit_page", url=site.add("/a", page("Text.")) + "?\x1b]0;owned\x07[/bold]"))
    terminal, screen = pty.openpty()
    process = subprocess.Popen(
        odr_command("ask", "Look.", *server.flags()), stdout=screen, stderr=screen, env=os.environ | {"TERM": "xterm"}
    )
    os.close(screen)
    shown = b""
    with suppress(OSError):
        while chunk := os.read(terminal, 65536):
            shown += chunk
    assert process.wait() == 0
    assert b"\x1b[" in shown
    assert b"\x1b]0;" not in shown
    assert b"owned[/bold]" in shown


def test_a_refused_key_is_one_line_that_names_its_variable(server, site, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-dummy-0123456789")
    script_lookup(server, site)
    server.script(researcher=error(401, "Incorrect API key provided: sk-dummy-0123456789"))
    done = odr("ask", QUESTION, "--quiet", *server.flags())
    assert (done.returncode, done.stdout) == (2, "")
    [line] = done.stderr.splitlines()
    assert "OPENAI_API_KEY" in line
    assert len(server.prompts) == 2
    saved = "".join(path.read_text() for path in Path("output").rglob("*.json*"))
    assert "sk-dummy" not in line + saved


def test_a_failed_run_exits_1_with_json(server):
    server.script(manager=Said(None))
    done = odr("ask", QUESTION, "--json", *server.flags())
    result = json.loads(done.stdout)
    assert (done.returncode, result["status"], result["answer"]) == (1, "failed", "")
    assert {"run_id", "explanation", "warnings", "citations", "usage"} <= set(result)


def test_ctrl_c_reaches_researchers_that_are_waiting_for_the_model(server):
    waiting, release = threading.Semaphore(0), threading.Event()

    def hang(prompt):
        waiting.release()
        release.wait(120)
        return "late"

    server.script(manager=code("search_agents(['a', 'b'])"), researcher=hang)
    process = subprocess.Popen(odr_command("ask", QUESTION, *server.flags()), stderr=subprocess.PIPE, text=True)
    try:
        assert all(waiting.acquire(timeout=100) for _ in range(2))
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate(timeout=30)[1]
        assert process.returncode == 130
    finally:
        release.set()
        process.kill()


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ([], "--help"),
        (["ask"], "question"),
        (["ask", " "], "empty"),
        (["ask", "q", "--file", "absent.pdf"], "No such file"),
        (["ask", "q", "--file", "."], "--docs"),
        (["ask", "q", "--docs", "absent"], "No such file or folder"),
        (["ask", "q", "--max-cost", "lots"], "ODR_MAX_COST"),
        (["ask", "q", "--effort", "standard"], "--model-id"),
        (["ask", "q", "--search", "altavista"], "searxng"),
        (["ask", "q", "--output-dir", os.devnull], "--output-dir"),
        (["ask", "q", "--model-id", "openai/gpt-4o"], "OPENAI_API_KEY"),
        (["read", "absent.pdf"], "No such file"),
    ],
)
def test_a_mistake_gets_one_line_that_says_what_to_do(arguments, advice):
    done = odr(*arguments, *["--quiet"] * ("q" in arguments))
    assert (done.returncode, done.stdout) == (2, "")
    [line] = done.stderr.splitlines()
    assert advice in line


def test_a_key_in_the_environment_never_picks_a_paid_model(server, monkeypatch):
    from open_deep_research import Settings

    monkeypatch.setenv("OPENAI_API_KEY", "dummy")
    assert Settings().model_for("manager") == "embedded"


@pytest.mark.parametrize(
    "arguments",
    [
        ["--help"],
        ["read", PROJECT / "data/sample/seabird-survey.pdf"],
        ["search", "ferry", "--docs", PROJECT / "data/sample"],
    ],
)
def test_commands_that_need_no_model_import_none(arguments):
    done = odr(*arguments, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0
    assert "argparse" in imported
    assert not imported & {"litellm", "torch", "smolagents"}
