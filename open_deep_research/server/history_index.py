"""What the history shows of each run. A folder is read when it is first wanted, and again only if it has changed."""

import os
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime

from open_deep_research.core.errors import SetupError
from open_deep_research.core.storage import Storage
from open_deep_research.core.text import clip
from open_deep_research.runs.folder import RunFolder
from open_deep_research.server.jobs import ACTIVE, GroupJobs
from open_deep_research.server.shapes import HistoryRow

_SHOWN, _SEARCHED = 300, 2000


@dataclass(frozen=True)
class Entry:
    row: HistoryRow
    text: str
    """What a search looks through, as `searchable` spells it."""
    started: float | None = None
    is_revision: bool = False


class HistoryIndex:
    def __init__(self, storage: Storage, jobs: GroupJobs) -> None:
        self._storage, self._runs, self._jobs = storage, storage.runs, jobs
        self._finished: dict[str, tuple[int, Entry]] = {}

    def ids(self) -> list[str]:
        """List the runs, the newest first, and forget those that have been deleted."""
        ids = RunFolder.ids_in(self._storage)
        for run_id in set(self._finished).difference(ids):
            self._finished.pop(run_id, None)
        return ids

    def entries(self, ids: Iterable[str]) -> list[Entry]:
        return list(map(self.entry, ids))

    def entry(self, run_id: str) -> Entry:
        try:
            # A search does this for every run, and making a `Path` takes longer than the call.
            stamp = os.stat(f"{self._runs}/{run_id}/result.json").st_ctime_ns  # noqa: PTH116
        except OSError:
            return self._read(run_id)
        known = self._finished.get(run_id)
        if known and known[0] == stamp and run_id not in self._jobs:
            return known[1]
        entry = self._read(run_id)
        if entry.row.state not in (*ACTIVE, "unreadable"):
            self._finished[run_id] = stamp, entry
        return entry

    def _read(self, run_id: str) -> Entry:
        folder = RunFolder(self._runs / run_id)
        try:
            started, (state, result) = folder.started(), self._jobs.state_of(folder)
        except (SetupError, OSError) as error:
            return Entry(HistoryRow(run_id=folder.id, state="unreadable", question=str(error)), searchable(folder.id))
        answer = (result.report.title if result.report else result.answer) if result else ""
        row = HistoryRow(
            run_id=folder.id,
            state=state,
            started=datetime.fromtimestamp(started.time, UTC).isoformat(timespec="seconds"),
            kind=started.kind,
            question=clip(started.question, _SHOWN),
            answer=clip(answer, _SHOWN),
            usage=result.usage if result else None,
            follows=started.follows,
        )
        text = searchable(f"{folder.id} {started.question} {answer[:_SEARCHED]}")
        return Entry(row, text, started.time, bool(started.settings.get("revises")))


def searchable(text: str) -> str:
    """Take out case and accents."""
    if text.isascii():
        return text.lower()
    return "".join(each for each in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(each))
