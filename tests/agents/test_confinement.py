"""The model's code and the tools that it calls, through a whole run."""

import pytest

import open_deep_research as odr
from tests.support.model_server import call
from tests.support.scenes import page, script_calls, script_code

SANDBOXES = ["bubblewrap", "landlock", "monty"]


def outputs(server, *sources, **settings):
    script_code(server, *sources)
    assert odr.ask("Compute.", **server.settings(**{"web": False} | settings)).answer == "done"
    return [prompt.last for prompt in server.seen_by("manager")[1:]]


@pytest.fixture
def secret(tmp_path):
    (tmp_path / "secret.txt").write_text("dummy-outside-text")
    return tmp_path / "secret.txt"


@pytest.mark.parametrize("sandbox", SANDBOXES)
def test_runaway_code_is_stopped_and_the_run_goes_on(server, sandbox):
    *stopped, last = outputs(
        server,
        "import itertools\nsum(itertools.count())",
        "import time\nwhile True: time.sleep(1)",
        "big = [0] * 1_250_000_000",
        "while True: print('x' * 1000)",
        "print(6 * 7)",
        sandbox=sandbox,
        code_seconds=1,
    )
    assert all("Error:" in output and len(output) < 25_000 for output in stopped), stopped
    assert "Output:\n42" in last


@pytest.mark.parametrize("sandbox", SANDBOXES[:2])
def test_the_code_is_ordinary_python(server, sandbox):
    source = """
total = 0
for n in range(3): total += n
else: total += 100
double = lambda f: lambda: 2 * f()
@double
def half(): return 21
def numbers(): yield (five := 5)
match next(numbers()):
    case 5: print(total, half(), bin(5))
"""
    assert "103 42 0b101" in outputs(server, source, sandbox=sandbox)[0]


@pytest.mark.parametrize("sandbox", [*SANDBOXES, "none"])
def test_the_code_gets_no_key_file_or_connection(server, site, secret, monkeypatch, sandbox):
    monkeypatch.setenv("DUMMY_SETTING", "dummy-environment-text")
    url = site.add("/private", "dummy-server-text")
    key, file, connection = outputs(
        server,
        "import os\nprint(os.environ.get('DUMMY_SETTING'))",
        f"print(open({str(secret)!r}).read())",
        f"import urllib.request\nprint(urllib.request.urlopen({url!r}, timeout=5).read())",
        sandbox=sandbox,
    )
    unconfined = sandbox == "none"
    assert "dummy-environment-text" not in key
    assert ("dummy-outside-text" in file, "dummy-server-text" in connection) == (unconfined, unconfined)
    assert bool(site.requests) == unconfined


@pytest.mark.parametrize("sandbox", SANDBOXES)
def test_tools_refuse_files_outside_the_work_folder(server, secret, sandbox):
    def plant_link(event):
        # Monty cannot make links itself.
        if event.type == "run_started":
            secret.cwd().joinpath("output/runs", event.run_id, "work/link.txt").symlink_to(secret)

    names = [str(secret), secret.as_uri(), "../" * 30 + str(secret), "../events.jsonl", "link.txt"]
    shown = outputs(
        server, *(f"print(inspect_file_as_text({name!r}))" for name in names), sandbox=sandbox, on_event=plant_link
    )
    assert all("outside the work folder" in output and "dummy-outside" not in output for output in shown), shown


@pytest.mark.parametrize("sandbox", SANDBOXES[:2])
def test_a_link_that_the_code_makes_is_neither_read_nor_written_through(server, site, secret, sandbox):
    script_calls(
        server, call("inspect_file_as_text", file_path="a.txt"), call("download_file", url=site.add("/a.txt", "new"))
    )
    shown = outputs(
        server,
        f"import os\nos.symlink({str(secret)!r}, 'a.txt')\nsearch_agent('Go')\nprint(open('a.txt').read())",
        sandbox=sandbox,
        web=True,
    )
    assert "outside the work folder" in server.seen_by("researcher")[1].last
    assert "Output:\nnew" in shown[0]
    assert secret.read_text() == "dummy-outside-text"


@pytest.mark.parametrize("tool", ["visit_page", "download_file"])
def test_a_researcher_reaches_neither_local_files_nor_private_hosts(server, site, secret, tool):
    private = site.add("/private", page("dummy-server-text"))
    script_calls(server, [call(tool, url=url) for url in (secret.as_uri(), str(secret), private)])
    odr.ask("Look.", **server.settings(allow_host=[]))
    shown = server.seen_by("researcher")[1]
    assert shown.text.count("Error: ") == 3
    assert "--allow-host" in shown.last
    assert not site.requests
