"""Finds the later versions of a report. A run names only the one before it, so that no stored run ever changes."""

from contextlib import suppress
from itertools import takewhile

from open_deep_research.core.errors import SetupError
from open_deep_research.core.result import Result
from open_deep_research.core.storage import Storage
from open_deep_research.runs.folder import RunFolder


def revisions_of(storage: Storage, run_id: str) -> list[Result]:
    """Return the finished revisions of a run, the oldest first. Of other runs it reads one line at most."""
    second, found = run_id.rpartition("-")[0], []
    is_dated = second[:1].isdigit()
    for name in takewhile(lambda name: name >= second or not is_dated, RunFolder.ids_in(storage)):
        folder = RunFolder(storage.runs / name)
        with suppress(OSError, SetupError), folder.events.open("rb") as events:
            result = folder.load_result() if run_id.encode() in events.readline() and name != run_id else None
            if result and result.revision and result.revision.of == run_id:
                found.append(result)
    return found[::-1]
