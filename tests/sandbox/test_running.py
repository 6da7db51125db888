import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from open_deep_research.core.errors import Cancelled, FetchError, SetupError
from open_deep_research.sandbox.base import Execution

cpython = pytest.mark.parametrize("kind", ["bubblewrap", "landlock"])


def raising(error):
    def function():
        raise error

    return function


def test_output_value_and_variables(sandbox):
    assert sandbox.run("x = given + 1\nprint('é', x)", {}, variables={"given": 1}) == Execution("é 2\n")
    assert sandbox.run("y = 'é'; (y,\n x)  # both", {}) == Execution("", "('é', 2)")
    assert sandbox.run("'None'", {}).value == "'None'"
    assert sandbox.run("", {}) == Execution("")


def test_an_error_names_its_line_and_loses_nothing(sandbox):
    result = sandbox.run("x = 5\nprint('before')\nx / 0", {})
    assert result == Execution("before\n", error="ZeroDivisionError: division by zero\n  line 3: x / 0")
    assert re.fullmatch(r"SyntaxError: .*\n  line 2: x = = 1", sandbox.run("x = 6\nx = = 1", {}).error)
    assert sandbox.run("x", {}).value == "5"


@pytest.mark.parametrize("clause", ["except Exception", "except"])
def test_a_final_answer_cannot_be_swallowed(sandbox, clause):
    calls = []
    code = f"try:\n    final_answer(answer=(1, {{2}}))\n{clause}:\n    note()\n    final_answer('failed')\nprint('on')"
    assert sandbox.run(code, {"note": lambda: calls.append(1)}) == Execution("", [1, [2]], is_final=True)
    assert not calls
    assert sandbox.run("1", {}) == Execution("", "1")


def test_none_is_an_answer_and_the_name_is_restored(sandbox):
    sandbox.run("final_answer = 3", {})
    assert sandbox.run("final_answer(None)", {}) == Execution("", None, is_final=True)


def test_files_by_relative_name(sandbox, work):
    (work / "in.txt").write_text("größe", encoding="utf-8")
    assert sandbox.run("with open('out.txt', 'w') as f:\n    f.write(open('in.txt').read() * 2)", {}).error is None
    assert (work / "out.txt").read_text(encoding="utf-8") == "größegröße"


def test_functions_run_on_the_calling_thread(sandbox):
    seen = []

    def tool(*args, **kwargs):
        seen.append((threading.current_thread(), args, kwargs))
        return {"path": Path("a.txt"), "pair": (1, 2)}

    assert sandbox.run("tool('a', (1,), n={3, 2})", {"tool": tool}).value == "{'path': 'a.txt', 'pair': [1, 2]}"
    assert seen == [(threading.current_thread(), ("a", [1]), {"n": [2, 3]})]
    assert sandbox.run("tool()", {}).error.startswith("NameError")


def test_large_values_cross_both_ways(sandbox):
    assert sandbox.run("len(echo('é' * 2_000_000))", {"echo": lambda text: text}).value == "2000000"
    result = sandbox.run("echo('x' * 20_000_000)", {"echo": lambda text: text})
    assert "too large" in result.error and not result.killed


@pytest.mark.parametrize(
    ("error", "caught_as"),
    [
        (FetchError("no such page"), "Exception"),
        (FileNotFoundError("no such file"), "OSError"),
        (UnicodeDecodeError("utf-8", b"\xff", 0, 1, "bad"), "ValueError"),
    ],
)
def test_a_functions_error_is_raised_in_the_code(sandbox, error, caught_as):
    code = f"try:\n    tool()\nexcept {caught_as} as error:\n    print(error)"
    assert sandbox.run(code, {"tool": raising(error)}) == Execution(f"{error}\n")


def test_time_in_functions_does_not_count(start):
    result = start(seconds=1).run("slow()\nimport time\ntime.sleep(0.2)\n'done'", {"slow": lambda: time.sleep(1.3)})
    assert result == Execution("", "'done'")


@pytest.mark.parametrize("error", [Cancelled(), KeyboardInterrupt(), SetupError("bad key")])
def test_a_fatal_error_in_a_function_kills_and_propagates(sandbox, error):
    with pytest.raises(type(error)):
        sandbox.run("x = 1\ntry:\n    tool()\nexcept BaseException:\n    pass", {"tool": raising(error)})
    assert sandbox.run("x", {}).error.startswith("NameError")


@pytest.mark.parametrize("wait", ["while True: pass", "import time; time.sleep(1000)"])
def test_check_stops_running_code(start, wait):
    sandbox, began = start(seconds=1000), []

    def check():
        if began and time.monotonic() > began[0] + 0.2:
            raise LookupError

    with pytest.raises(LookupError):
        sandbox.run(f"begin()\n{wait}", {"begin": lambda: began.append(time.monotonic())}, check=check)
    assert sandbox.run("1", {}).value == "1"


def test_close_from_another_thread(start):
    sandbox, began = start(seconds=1000), threading.Event()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(sandbox.run, "begin()\nwhile True: pass", {"begin": began.set})
        assert began.wait(60)
        sandbox.close()
        assert running.result().killed


def test_it_outlives_the_thread_that_started_it(sandbox):
    with ThreadPoolExecutor() as pool:
        pool.submit(sandbox.run, "x = 1", {}).result()
    assert sandbox.run("import time; time.sleep(0.2); x", {}) == Execution("", "1")


def test_two_interpreters_repeat_each_other(start, kind):
    code = "import random\nprint(random.random(), list(set('abcdefgh')))"
    if kind != "monty":
        code += "\nimport numpy as np\nprint(np.random.rand(), np.random.default_rng().random())"
    first = start().run(code, {})
    assert first.error is None and first == start().run(code, {})


@pytest.mark.parametrize("kind", ["monty"])
def test_monty_has_the_modules_that_it_promises(sandbox):
    modules = re.search(r"such as (.*?)\)", sandbox.abilities)[1].replace(" and", ",")
    assert sandbox.run(f"import {modules}", {}).error is None


ORDINARY_PYTHON = """
total = sum(range(3))
for _ in range(2):
    pass
else:
    total += 100
def doubled(function):
    return lambda: 2 * function()
@doubled
def number():
    return 21
def count():
    yield (n := 5)
    yield bin(n)
match list(count()):
    case [5, bits]:
        print(total, number(), bits)

import asyncio, dataclasses, pickle, shutil, sqlite3, subprocess, sys, tempfile, zipfile
@dataclasses.dataclass
class Point:
    x: int
print(pickle.loads(pickle.dumps(Point(1))), asyncio.run(asyncio.sleep(0, "woke")), file=sys.stderr)
sqlite3.connect("a.db").executescript("create table t(x)")
shutil.copy2("a.db", tempfile.mkdtemp())
subprocess.run([sys.executable, "-c", "print('child')"], check=True)
exit()
"""


@cpython
def test_ordinary_python(sandbox):
    assert sandbox.run(ORDINARY_PYTHON, {}) == Execution("103 42 0b101\nPoint(x=1) woke\nchild\n")


@cpython
def test_the_data_libraries(sandbox, work):
    code = """
import numpy as np, pandas as pd
from PIL import Image
Image.new("RGB", (3, 2)).save("a.png")
pd.DataFrame({"k": ["a", "a", "b"], "n": [1, 2, 4]}).to_excel("a.xlsx", index=False)
table = pd.read_excel("a.xlsx")
final_answer([table.n.sum(), table.groupby("k").n.sum(), np.eye(2) @ np.ones(2), Image.open("a.png").size])
"""
    assert sandbox.run(code, {}) == Execution("", [7, {"a": 3, "b": 4}, [1, 1], [3, 2]], is_final=True)
    assert sorted(path.name for path in work.iterdir()) == ["a.png", "a.xlsx"]


@cpython
def test_charts(sandbox, work):
    pytest.importorskip("matplotlib")
    assert sandbox.run("import matplotlib.pyplot as plt\nplt.plot([1, 2])\nplt.savefig('a.png')", {}) == Execution("")
    assert (work / "a.png").read_bytes().startswith(b"\x89PNG")


@cpython
def test_calls_from_many_threads(sandbox):
    code = """
from concurrent.futures import ThreadPoolExecutor
texts = [str(n) * 20_000 for n in range(100)]
list(ThreadPoolExecutor(8).map(echo, texts)) == texts
"""
    assert sandbox.run(code, {"echo": lambda text: text}) == Execution("", "True")


@cpython
@pytest.mark.parametrize(("crash", "cause"), [("os._exit(3)", "exit status 3"), ("os.abort()", "Abort")])
def test_recovery_after_a_crash(sandbox, crash, cause):
    result = sandbox.run(f"import os\nprint('last words', end='')\n{crash}", {})
    assert result.killed and result.output == "last words"
    assert cause in result.error and "variables" in result.error
    assert sandbox.run("1", {}) == Execution("", "1")


@cpython
@pytest.mark.parametrize("junk", [r"b'junk\n'", r"b'[1]\n'", r"b'[' * 100_000 + b'\n'", "b'x' * 20_000_000"])
def test_junk_on_the_channel_costs_only_the_interpreter(sandbox, junk):
    result = sandbox.run(f"import os, time\nos.write(final_answer.__self__._channel, {junk})\ntime.sleep(30)", {})
    assert result.killed and "connection" in result.error
    assert sandbox.run("1", {}) == Execution("", "1")


def test_the_files_that_code_reads_are_reported(sandbox, work):
    for name in "abc":
        (work / name).write_text("1")
    reading = "from pathlib import Path\nopen('a').read()\nPath('./b').read_text()\nopen('d', 'w').write('1')"
    assert sandbox.run(reading, {}).files_read == ("a", "b")
    assert sandbox.run("open('a', 'rb').read()", {}).files_read == ("a",)
