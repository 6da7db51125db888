"""Installs the project as a newcomer would, in a bare environment outside the checkout, and uses it there.

.venv/bin/python -m scripts.check_install [REQUIREMENT]

Without a requirement, such as git+file://localhost/path/to/clone, it builds a wheel and installs that.
"""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import suppress
from pathlib import Path

from tests.support.model_server import ModelServer
from tests.support.reports import TOPIC, script_report
from tests.support.scenes import PROJECT, QUESTION, script_lookup
from tests.support.site import Site


class Newcomer:
    def __init__(self, folder):
        self.folder = folder
        subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
        guard = PROJECT / "tests/support/child"
        self.place = {"cwd": folder, "env": {"PATH": os.defpath, "HOME": str(folder), "PYTHONPATH": str(guard)}}

    def install(self, requirement):
        pip = [self.folder / "venv/bin/pip", "install", "--quiet", "-c", PROJECT / "constraints.txt"]
        subprocess.run([*pip, requirement], check=True)

    def odr(self, *arguments, code=0):
        done = subprocess.run([self.folder / "venv/bin/odr", *arguments], capture_output=True, text=True, **self.place)
        assert done.returncode == code, done.stderr
        return done.stdout + done.stderr * bool(code)


def check_base(user):
    assert not list(user.folder.glob("venv/lib/*/site-packages/torch")), "the base install has torch"
    missing = [each["name"] for each in json.loads(user.odr("doctor", "--json")) if each["status"] != "ok"]
    assert {"model", "extra local", "extra server"} <= set(missing), missing
    sample = shutil.copytree(PROJECT / "data/sample", user.folder / "sample")
    assert '".[local]"' in user.odr("ask", QUESTION, "--docs", sample, code=2)
    assert '".[server]"' in user.odr("serve", code=2)
    with ModelServer() as server, Site() as site:
        script_lookup(server, site)
        result = json.loads(user.odr("ask", QUESTION, "--json", *server.flags()))
        assert (result["answer"], len(result["citations"])) == ("41", 1), result
        script_report(server, site)
        user.odr("report", TOPIC, "-o", "towers.pdf", *server.flags())
    assert "41 metres" in user.odr("read", "towers.pdf")
    assert "41 metres" in user.odr("library", "search", "north tower")


def check_dashboard(user):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def get(path):
        with urllib.request.urlopen(f"http://127.0.0.1:{port}{path}", timeout=30) as response:
            return response.read().decode()

    with subprocess.Popen([user.folder / "venv/bin/odr", "serve", "--port", str(port)], **user.place) as server:
        try:
            for _ in range(240):
                with suppress(OSError):
                    get("/api/health")
                    break
                time.sleep(0.25)
            assert get("/" + get("/").split('<script type="module" src="')[1].split('"')[0].lstrip("/"))
            assert QUESTION in get("/api/history")
        finally:
            server.terminate()


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if len(sys.argv) == 1:
            subprocess.run([sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", folder, PROJECT], check=True)
        source = sys.argv[1] if len(sys.argv) > 1 else next(folder.glob("*.whl")).as_uri()
        user = Newcomer(folder)
        user.install(f"open-deep-research @ {source}")
        check_base(user)
        user.install(f"open-deep-research[server] @ {source}")
        check_dashboard(user)
    print("The installed project answers, reports and serves its dashboard.")


if __name__ == "__main__":
    main()
