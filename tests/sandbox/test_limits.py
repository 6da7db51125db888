import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from open_deep_research.sandbox.base import Execution

cpython = pytest.mark.parametrize("kind", ["bubblewrap", "landlock"])
ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    "loop",
    [
        "import time\nwhile True:\n    try: time.sleep(1000)\n    except Exception: pass",
        "while True: pass",
        "while True: tool()",
    ],
)
def test_a_loop_is_interrupted(start, kind, loop):
    sandbox = start(seconds=0.5)
    result = sandbox.run(f"x = 1\nprint('began')\n{loop}", {"tool": lambda: None})
    assert "time limit of 0.5 seconds" in result.error and result.output == "began\n"
    assert result.killed == (kind == "monty")
    assert sandbox.run("2" if result.killed else "tool(x)", {"tool": lambda x: x + 1}) == Execution("", "2")


def test_code_that_cannot_be_interrupted_is_killed(start):
    sandbox = start(seconds=0.5)
    result = sandbox.run("import itertools\nx = 1\nprint('began')\nsum(itertools.count())", {})
    assert result.killed and result.output == "began\n"
    assert "time limit" in result.error and "variables" in result.error
    assert sandbox.run("x", {}).error.startswith("NameError")


@pytest.mark.parametrize("code", ["x = [0] * 1_250_000_000", "x = []\nwhile True: x.append('x' * 10**7 + str(len(x)))"])
def test_memory(start, code):
    sandbox = start(memory_mb=200)
    assert "memory limit is 200 MB" in sandbox.run(code, {}).error
    assert sandbox.run("x = 1; x", {}).value == "1"


def test_endless_printing(start):
    sandbox = start(output_chars=500)
    result = sandbox.run("print('first')\nwhile True: print('x' * 10_000)", {})
    assert "output limit" in result.error
    assert result.output.startswith("first\n") and "characters cut" in result.output and len(result.output) <= 500
    assert sandbox.run("print(1)", {}) == Execution("1\n")


def test_long_output_values_and_errors_lose_their_middle(start):
    sandbox = start(output_chars=500)
    result = sandbox.run("text = 'A' + 'é' * 100_000 + 'Z'\nprint(text)\ntext", {})
    for text in (result.output, result.value, sandbox.run("raise ValueError(text)", {}).error):
        assert "Aé" in text and "éZ" in text and "characters cut" in text and len(text) <= 500


def test_file_size(start, work):
    result = start(file_mb=1).run("f = open('big', 'w')\nfor _ in range(30): f.write('x' * 100_000)", {})
    assert "limit" in result.error and not result.killed
    assert (work / "big").stat().st_size <= 2**20


def processes_in(folder):
    """The live processes whose working directory is `folder`."""
    found = []
    for link in Path("/proc").glob("[0-9]*/cwd"):
        try:
            if link.samefile(folder):
                found.append(int(link.parent.name))
        except OSError:
            continue
    return found


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


DAEMON = """
import contextlib, os, time
if os.fork() == 0:
    with contextlib.suppress(OSError):
        os.setsid()
    if os.fork() == 0:
        open("started", "w").close()
        time.sleep(120)
    os._exit(0)
while not os.path.exists("started"):
    time.sleep(0.01)
"""


@cpython
def test_it_starts_lazily_and_its_subprocesses_end_with_it(sandbox, work):
    assert not processes_in(work)
    assert sandbox.run(DAEMON, {}).error is None
    assert len(processes_in(work)) >= 3
    sandbox.close()
    assert eventually(lambda: not processes_in(work))


PARENT = """
import pathlib, signal, sys
from open_deep_research.sandbox.choose import open_sandbox
signal.signal(signal.SIGINT, lambda *_: None)
sandbox = open_sandbox(sys.argv[1], pathlib.Path(sys.argv[2]))
print(sandbox.run(sys.argv[3], {"ready": lambda: print("ready", flush=True), "wait": input}).value)
"""


def parent_running(code, kind, work):
    command = [sys.executable, "-c", PARENT, kind, str(work), code]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, cwd=ROOT, start_new_session=True, **pipes)


@cpython
@pytest.mark.usefixtures("start")
def test_it_dies_with_its_parent(kind, work):
    with parent_running(DAEMON + "import itertools\nready()\nsum(itertools.count())", kind, work) as parent:
        assert parent.stdout.readline() == "ready\n"
        assert processes_in(work)
        parent.kill()
    assert eventually(lambda: not processes_in(work))


@cpython
@pytest.mark.usefixtures("start")
def test_ctrl_c_is_left_to_the_parent(kind, work):
    with parent_running("ready()\nwait()\nimport time\ntime.sleep(0.2)\n42", kind, work) as parent:
        assert parent.stdout.readline() == "ready\n"
        os.killpg(parent.pid, signal.SIGINT)
        assert parent.communicate("\n")[0] == "42\n"


@cpython
def test_no_descriptor_is_leaked(sandbox):
    before = set(os.listdir("/proc/self/fd"))  # noqa: PTH208
    assert sandbox.run("import os; os._exit(1)", {}).killed
    assert sandbox.run("1", {}).value == "1"
    sandbox.close()
    assert len(os.listdir("/proc/self/fd")) <= len(before)  # noqa: PTH208
