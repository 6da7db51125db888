"""The flags of `odr library learn` and `odr library curate`."""

from typing import Any

from open_deep_research.cli.flags import add_allow_host, add_command


def add_learn(library: Any) -> None:
    learn = add_command(library, "learn", "curate:learn", "save the findings of a past run")
    learn.add_argument("run_id", metavar="RUN_ID", help="a run's id, a unique part of it, or its folder")
    learn.add_argument("--output-dir", metavar="DIR", help="where runs are saved (default: output)")


def add_curate(library: Any) -> None:
    curate = add_command(library, "curate", "curate:curate", "refresh stale notes, merge duplicates, link conflicts")
    curate.add_argument("--dry-run", action="store_true", help="list the changes, and make none")
    add_allow_host(curate)
