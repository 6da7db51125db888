"""Makes the project's `.venv` and installs what a script needs. Uses only the standard library."""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

PROJECT = Path(__file__).resolve().parent.parent
VENV = PROJECT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def is_installed(extra: str) -> bool:
    stamp = VENV / f"installed-{extra}"
    return PYTHON.exists() and stamp.exists() and stamp.read_text() == _fingerprint()


def install(*extras: str) -> None:
    """Installs the project and these extras at their pinned versions, unless that has been done."""
    if sys.version_info < (3, 11):  # noqa: UP036
        _fail(f"Python 3.11 or later is needed, and this is {sys.version.split()[0]}")
    if all(is_installed(name) for name in ("base", *extras)):
        return
    if not (PYTHON.exists() and PYTHON.with_stem("pip").exists()):
        _step("Making .venv", [sys.executable, "-m", "venv", "--clear", VENV], "on Debian, install python3-venv")
    target = f".[{','.join(extras)}]" if extras else "."
    pip = [PYTHON, "-m", "pip", "install", "--disable-pip-version-check", "-c", "constraints.txt", "-e", target]
    _step(f"Installing {target}, which takes a few minutes, once", pip, "run this again to retry")
    # pip compiles all but an editable project, and Python may be set not to.
    _step("Compiling", [PYTHON, "-m", "compileall", "-q", "open_deep_research"], "the source is damaged")
    for name in ("base", *extras):
        (VENV / f"installed-{name}").write_text(_fingerprint())


def become(*arguments: object) -> None:
    """Hands over to the environment's Python."""
    command = [str(PYTHON), *map(str, arguments)]
    if os.name == "nt":
        sys.exit(subprocess.call(command))
    os.execv(command[0], command)


def _fingerprint() -> str:
    content = b"".join((PROJECT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    return hashlib.sha256(content + bytes(PROJECT)).hexdigest()


def _step(title: str, command: list[object], remedy: str) -> None:
    print(f"{title}...", file=sys.stderr, flush=True)
    output = []
    process = subprocess.Popen(
        list(map(str, command)),
        cwd=PROJECT,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    try:
        for line in process.stdout or ():
            output.append(line)
            if line.startswith(("Collecting", "Installing collected")):
                print(f"  {line.split(' (from')[0].strip()[:76]}", file=sys.stderr, flush=True)
    except KeyboardInterrupt:
        process.wait()
        sys.exit(130)
    if process.wait():
        sys.stderr.writelines(output[-15:])
        _fail(f"Set-up failed: {remedy}")


def _fail(message: str) -> None:
    print(message, file=sys.stderr)
    sys.exit(2)
