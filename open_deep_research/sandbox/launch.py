"""The command line and environment that start a confined interpreter."""

import json
import os
import shutil
from dataclasses import asdict
from pathlib import Path

from open_deep_research.core.errors import SetupError
from open_deep_research.sandbox import libraries
from open_deep_research.sandbox.base import CodeLimits

_DEVICES = ("/dev/null", "/dev/zero", "/dev/urandom")
_BOOT = "import sys; sys.path.insert(0, sys.argv.pop()); from child.main import main; del sys.path[0]; main()"


def command(kind: str, work_folder: Path, limits: CodeLimits, *, channel: int, lifeline: int) -> list[str]:
    readable = [str(path) for path in libraries.readable_paths(work_folder)]
    plan = asdict(limits) | {"kind": kind, "channel": channel, "lifeline": lifeline}
    plan |= {"readable": readable, "writable": [str(work_folder), *_DEVICES]}
    # No .pth files (-S), and nothing imported from the work folder (-P): both would run before confinement.
    python = [str(libraries.interpreter()), "-S", "-P", "-u", "-c", _BOOT]
    python += [json.dumps(plan), str(libraries.CHILD_PACKAGE.parent)]
    return [*_bubblewrap(readable, str(work_folder)), *python] if kind == "bubblewrap" else python


def environment(work_folder: Path) -> dict[str, str]:
    """Build the interpreter's environment variables. None comes from the user's own environment."""
    return {
        "HOME": str(work_folder),
        "TMPDIR": str(work_folder),
        "TZ": "UTC",
        "PYTHONPATH": os.pathsep.join(map(str, libraries.package_folders())),
        "PYTHONHASHSEED": "0",
        "PYTHONUTF8": "1",
        "PYTHONNOUSERSITE": "1",
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONINTMAXSTRDIGITS": "0",
        "PYTHONWARNINGS": "ignore::DeprecationWarning,ignore::FutureWarning",
        "MPLBACKEND": "Agg",
        # Thread pools and allocators reserve address space by the core, and the memory limit counts it.
        "OPENBLAS_NUM_THREADS": "1",
        "OMP_NUM_THREADS": "1",
        "MALLOC_ARENA_MAX": "1",
        "ARROW_DEFAULT_MEMORY_POOL": "system",
    }


def _bubblewrap(readable: list[str], work_folder: str) -> list[str]:
    program = shutil.which("bwrap")
    if program is None:
        raise SetupError("bwrap is not installed")
    # As process 1, the keeper cannot be signalled from inside, and the rest of the namespace ends with it.
    arguments = [program, "--unshare-all", "--as-pid-1", "--cap-drop", "ALL"]
    for path in readable:
        arguments += ["--ro-bind", path, path]
    for device in _DEVICES:
        arguments += ["--dev-bind", device, device]
    # All that is needed of /proc: a relocatable Python finds its shared libraries through this link.
    arguments += ["--symlink", str(libraries.interpreter()), "/proc/self/exe"]
    return [*arguments, "--bind", work_folder, work_folder, "--remount-ro", "/", "--chdir", work_folder, "--"]
