"""Picks the strongest sandbox that works on this machine."""

import sys
import tempfile
import threading
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import Literal

from open_deep_research.core.errors import SetupError
from open_deep_research.sandbox.base import CodeLimits, Sandbox

SandboxKind = Literal["auto", "bubblewrap", "landlock", "monty", "none"]

_BEST_FIRST = ("bubblewrap", "landlock", "monty")
_REMEDIES = {
    "bubblewrap": "install the bubblewrap package and allow user namespaces, or use --sandbox auto",
    "landlock": "use a Linux kernel with Landlock enabled, or --sandbox auto",
    "monty": "run `pip install --force-reinstall pydantic-monty`, or use --sandbox auto",
    "none": "use --sandbox auto",
}
_probing = threading.Lock()


def open_sandbox(kind: SandboxKind, work_folder: Path, limits: CodeLimits = CodeLimits()) -> Sandbox:  # noqa: B008
    """Create a sandbox whose code runs in `work_folder`. Its interpreter starts on the first `run`.

    Raises:
        SetupError: This kind of sandbox does not work on this machine.
    """
    if kind == "auto":
        name = next((name for name in _BEST_FIRST if why_unavailable(name) is None), None)
        if name is None:
            reasons = "; ".join(f"{name}: {why_unavailable(name)}" for name in _BEST_FIRST)
            raise SetupError(f"no sandbox works here ({reasons}): install bubblewrap or pydantic-monty")
    elif kind not in _REMEDIES:
        raise SetupError(f"there is no sandbox called {kind!r}: choose from auto, {', '.join(_REMEDIES)}")
    elif reason := why_unavailable(kind):
        raise SetupError(f"--sandbox {kind} does not work here ({reason}): {_REMEDIES[kind]}")
    else:
        name = kind
    try:
        work_folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise SetupError(f"cannot make the work folder {work_folder}: {error.strerror}") from error
    return _create(name, work_folder.resolve(), limits)


def why_unavailable(name: str) -> str | None:
    """Return why this kind of sandbox does not work here, or None if it does. Each is tried once per process."""
    with _probing:
        return _probe(name)


@cache
def _probe(name: str) -> str | None:
    if name in ("bubblewrap", "landlock") and sys.platform != "linux":
        return "it needs Linux"
    if name == "none":
        return "it needs Linux or macOS" if sys.platform == "win32" else None
    # zlib shows that the system's shared libraries are within reach.
    code = "import math" if name == "monty" else "import zlib"
    try:
        with (
            tempfile.TemporaryDirectory() as folder,
            closing(_create(name, Path(folder).resolve(), CodeLimits())) as sandbox,
        ):
            error = sandbox.run(code, {}).error
    except (SetupError, ImportError, OSError) as failure:
        error = str(failure)
    return error and error.partition("\n")[0]


def _create(name: str, work_folder: Path, limits: CodeLimits) -> Sandbox:
    if name == "monty":
        from open_deep_research.sandbox.monty import MontySandbox

        return MontySandbox(work_folder, limits)
    from open_deep_research.sandbox.cpython import CPythonSandbox

    return CPythonSandbox(name, work_folder, limits)
