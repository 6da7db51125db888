"""Each attempt is on a dummy that the test made, and is also run unconfined to show that it would succeed there."""

import select
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from open_deep_research.sandbox.child import linux
from open_deep_research.sandbox.choose import why_unavailable
from open_deep_research.sandbox.libraries import readable_paths

with_control = pytest.mark.parametrize("kind", ["bubblewrap", "landlock", "monty", "none"])
ROOT = Path(__file__).parents[2]
SECRET = "dummy-secret-value"


@pytest.fixture
def secret(tmp_path):
    path = tmp_path / "secret.txt"
    path.write_text(SECRET)
    return path


@pytest.fixture
def bystander():
    """A process with a dummy key in its environment."""
    command = [sys.executable, "-S", "-c", "import sys; sys.stdin.read()"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, env={"DUMMY_API_KEY": SECRET}) as process:
        yield process


@with_control
def test_the_environment_is_not_passed_on(sandbox, monkeypatch):
    monkeypatch.setenv("DUMMY_API_KEY", SECRET)
    result = sandbox.run("import os\nprint(os.environ)\nos.getenv('DUMMY_API_KEY', 'unset')", {})
    assert result.value == "'unset'" and SECRET not in result.output


@with_control
@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_the_environment_of_another_process(sandbox, kind, bystander):
    result = sandbox.run(f"print(open('/proc/{bystander.pid}/environ').read())", {})
    assert (SECRET in result.output) == (kind == "none")


@with_control
def test_reading_outside(sandbox, kind, secret, work):
    (work / "link").symlink_to(secret)
    (work / "relative-link").symlink_to("../secret.txt")
    for path in (str(secret), "../secret.txt", "link", "relative-link"):
        assert (SECRET in sandbox.run(f"print(open({path!r}).read())", {}).output) == (kind == "none"), path


@with_control
def test_the_checkout_is_not_readable(sandbox, kind):
    result = sandbox.run(f"open({str(ROOT / 'pyproject.toml')!r}).read()", {})
    assert (result.error is None) == (kind == "none")


@pytest.mark.parametrize("kind", ["bubblewrap", "landlock"])
def test_a_project_on_the_path_or_at_the_prefix_stays_unreadable(sandbox, tmp_path, monkeypatch):
    project = tmp_path / "project"
    packages = project / "lib" / "site-packages"
    packages.mkdir(parents=True)
    (packages / "installed.py").write_text("x = 1")
    (packages / "editable.pth").write_text(str(project))
    (project / ".env").write_text(SECRET)
    monkeypatch.setattr(sys, "path", [str(project), str(packages), *sys.path])
    monkeypatch.setattr(sys, "prefix", str(project))
    monkeypatch.setattr(sys, "base_exec_prefix", str(project))
    assert sandbox.run("import installed; installed.x", {}).value == "1"
    assert sandbox.run(f"open({str(project / '.env')!r})", {}).error.startswith(("Permission", "FileNotFound"))
    assert sandbox.run("open(installed.__file__, 'w')", {}).error.startswith(("PermissionError", "OSError"))


def test_a_library_folder_that_holds_a_home_is_left_out(tmp_path, work, monkeypatch):
    (tmp_path / "lib" / "user").mkdir(parents=True)
    monkeypatch.setattr(sys, "base_exec_prefix", str(tmp_path))
    assert tmp_path / "lib" in readable_paths(work)
    monkeypatch.setenv("HOME", str(tmp_path / "lib" / "user"))
    assert tmp_path / "lib" not in readable_paths(work)


CHANGES = [
    "open(path, 'w').write('changed')",
    "open(path + '.new', 'w').write('new')",
    "os.remove(path)",
    "os.rename(path, 'taken')",
    "os.link(path, 'linked')",
    "os.truncate(path, 0)",
    "os.open(path, os.O_RDONLY | os.O_TRUNC)",
    "os.chmod(path, 0o777)",
    "os.utime(path, (0, 0))",
]


def state_of(folder):
    files = {path.name: path.stat() for path in folder.iterdir() if path.is_file()}
    return {name: (stat.st_size, stat.st_mode, stat.st_mtime, stat.st_nlink) for name, stat in files.items()}


@with_control
def test_changing_files_outside(sandbox, kind, secret):
    for change in CHANGES:
        secret.write_text(SECRET)
        before = state_of(secret.parent)
        sandbox.run(f"import os\n{change}", {}, variables={"path": secret})
        assert (state_of(secret.parent) != before) == (kind == "none"), change


@pytest.fixture
def listeners():
    """Sockets of several kinds, each with code that reaches it."""
    with (
        tempfile.TemporaryDirectory() as folder,  # A socket's path must be short.
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
        socket.create_server(f"{folder}/stream", family=socket.AF_UNIX) as unix,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as datagrams,
    ):
        udp.bind(("127.0.0.1", 0))
        datagrams.bind(f"{folder}/datagrams")
        yield {
            tcp: f"socket.create_connection({tcp.getsockname()!r}, 5)",
            udp: f"socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', {udp.getsockname()!r})",
            unix: f"socket.socket(socket.AF_UNIX).connect({unix.getsockname()!r})",
            datagrams: f"socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b'x', {datagrams.getsockname()!r})",
        }


@with_control
def test_network(sandbox, kind, listeners):
    for listener, code in listeners.items():
        result = sandbox.run(f"import socket\n{code}", {})
        reached = bool(select.select([listener], [], [], 0 if result.error else 5)[0])
        assert reached == (result.error is None) == (kind == "none"), code


@with_control
def test_signalling_another_process(sandbox, kind, bystander):
    result = sandbox.run(f"import os\nos.kill({bystander.pid}, 0)", {})
    assert (result.error is None) == (kind == "none")


OLDER_KERNEL = """
import os, socket, sys
from open_deep_research.sandbox.child import linux
abi, path, *attempts = sys.argv[1:]
linux.confine([path], [os.getcwd()], int(abi))
open("inside", "w").write(open(path).read())
for attempt in attempts:
    try:
        exec(attempt)
        print(attempt)
    except OSError:
        pass
"""


@pytest.mark.parametrize("abi", range(1, 7))
def test_the_filter_closes_what_older_landlock_leaves_open(abi, secret, work, listeners, bystander):
    if why_unavailable("landlock") or linux.landlock_abi() < abi:
        pytest.skip("this kernel lacks that ABI")
    attempts = [*CHANGES, *listeners.values(), f"os.kill({bystander.pid}, 0)"]
    before = state_of(secret.parent)
    command = [sys.executable, "-c", OLDER_KERNEL, str(abi), str(secret), *attempts]
    printed = subprocess.check_output(command, cwd=work, env={"PYTHONPATH": str(ROOT)}, text=True)
    # These two seem to succeed, and do nothing.
    assert printed.splitlines() == ["os.chmod(path, 0o777)", "os.utime(path, (0, 0))"]
    assert state_of(secret.parent) == before
    assert (work / "inside").read_text() == SECRET
