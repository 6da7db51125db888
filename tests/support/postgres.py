"""A real PostgreSQL in a temporary folder, on a free loopback port."""

import itertools
import os
import pwd
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pg8000.native
import pytest


def _programs():
    packaged = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    if found := (packaged[-1] if packaged else shutil.which("initdb")):
        return Path(found).resolve().parent
    return pytest.skip("PostgreSQL is not installed")


def _unprivileged():
    """PostgreSQL refuses to run as root."""
    if os.geteuid():
        return {}
    users = {user.pw_name: user for user in pwd.getpwall()}
    user = users.get("postgres") or users["nobody"]
    return {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}


@contextmanager
def postgres():
    """Gives a function that makes an empty database and returns its URL."""
    programs, who, numbers = _programs(), _unprivileged(), itertools.count()
    with tempfile.TemporaryDirectory(prefix="odr-postgres-") as folder:
        if who:
            os.chown(folder, who["user"], who["group"])

        def run(program, *arguments):
            command = [programs / program, "-D", f"{folder}/data", *arguments]
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True, **who)
            assert done.returncode == 0, done.stdout + done.stderr

        def new_database():
            name = f"odr{next(numbers)}"
            with pg8000.native.Connection("odr", host="127.0.0.1", port=port, database="postgres") as connection:
                connection.run(f"CREATE DATABASE {name}")
            return f"postgresql://odr@127.0.0.1:{port}/{name}"

        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        run("initdb", "--username", "odr", "--auth", "trust", "--encoding", "UTF8", "--locale", "C", "--no-sync")
        options = f"-p {port} -h 127.0.0.1 -k '' -F"
        run("pg_ctl", "--wait", "--log", f"{folder}/log", "--options", options, "start")
        try:
            yield new_database
        finally:
            run("pg_ctl", "--wait", "--mode", "immediate", "stop")
