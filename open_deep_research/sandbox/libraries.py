"""The parts of this machine that the interpreter needs to read.

They are named one by one. Whole prefixes and `sys.path` will not do: a virtual environment can be made in the project's
own folder, and an editable install puts a checkout, with its `.env`, on the path.
"""

import mimetypes
import os
import sys
from pathlib import Path

CHILD_PACKAGE = Path(__file__).resolve().parent / "child"
_SYSTEM = (
    "/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib", "/etc/ld.so.cache",
    "/usr/share/zoneinfo", "/usr/share/fonts",
)  # fmt: skip
_PROJECT_MARKS = (".env", ".git")


def interpreter() -> Path:
    """Return the real program behind a virtual environment's `python`."""
    return Path(getattr(sys, "_base_executable", sys.executable)).resolve()


def package_folders() -> list[Path]:
    folders = (Path(entry) for entry in sys.path)
    return [folder.resolve() for folder in folders if folder.name in ("site-packages", "dist-packages")]


def readable_paths(work_folder: Path) -> list[Path]:
    own = [interpreter(), CHILD_PACKAGE, Path(os.__file__).parent, *package_folders()]
    own += [Path(prefix, name) for prefix in (sys.base_prefix, sys.base_exec_prefix) for name in ("lib", "lib64")]
    private = [Path(os.path.realpath(os.path.expanduser("~"))), Path.cwd(), work_folder]  # noqa: PTH111 - never raises
    if (checkout := CHILD_PACKAGE.parents[2]) not in package_folders():
        private.append(checkout)
    # Landlock leaves a file visible, and `mimetypes`, which openpyxl uses, fails on one that it sees but cannot open.
    system = map(Path, [*_SYSTEM, *mimetypes.knownfiles])
    paths = {path for path in [*system, *(path.resolve() for path in own)] if _is_public(path, private)}
    return sorted(path for path in paths if paths.isdisjoint(path.parents))


def _is_public(path: Path, private: list[Path]) -> bool:
    return (
        path.exists()
        and not any(folder.is_relative_to(path.resolve()) for folder in private)
        and not any((path / mark).exists() for mark in _PROJECT_MARKS)
    )
