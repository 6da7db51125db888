"""Finding past runs, and deleting them."""

from collections import Counter
from contextlib import suppress
from datetime import UTC, date, datetime, time
from itertools import takewhile
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import APIRouter, HTTPException, Query
from pydantic import BaseModel, Field, field_validator

from open_deep_research.accounts.principal import Principal, Right
from open_deep_research.core.events import RunKind
from open_deep_research.core.text import count
from open_deep_research.deletion.plan import Deletion
from open_deep_research.deletion.runs import RunInUseError, delete_runs
from open_deep_research.evals.membership import batch_id_of, batches_by_run
from open_deep_research.server.history_index import Entry, searchable
from open_deep_research.server.rights import Caller, needs
from open_deep_research.server.service import NO_SUCH_RUN, Folder, Served, Service
from open_deep_research.server.shapes import BatchSummary, History, HistoryRow, State

router = APIRouter(prefix="/api", tags=["History"], dependencies=[needs(Right.ASK)])
_WHAT_STAYS = "Whatever other runs of this group, such as follow-ups, have copied from it or used too"


class HistoryQuery(BaseModel):
    q: str = Field("", max_length=500, description="Words that must all be in the question, the answer or the id")
    state: list[Literal[State, "unreadable"]] = []
    kind: list[Literal[RunKind, "batch"]] = []
    since: datetime | None = Field(None, description="A date or a time; in UTC unless it names a zone")
    until: datetime | None = Field(None, description="The same. A date includes its whole day")
    batch: str = Field("", description="Only the runs of the batch with this id")
    fold: bool = Field(False, description="Give one row for all the runs of a batch")
    limit: int = Field(50, ge=1, le=200)
    before: str = ""

    @field_validator("until", mode="before")
    @classmethod
    def _to_the_end_of_the_day(cls, value: Any) -> Any:
        with suppress(TypeError, ValueError):
            return datetime.combine(date.fromisoformat(value), time.max)
        return value

    @field_validator("since", "until")
    @classmethod
    def _with_zone(cls, value: datetime | None) -> datetime | None:
        return value and value.replace(tzinfo=value.tzinfo or UTC)

    def select(self, entries: list[Entry], batches: dict[str, Path]) -> list[str]:
        """Return the ids of the entries that pass every filter."""
        words = searchable(self.q).split()

        def passes(entry: Entry) -> bool:
            row = entry.row
            return (
                all(word in entry.text for word in words)
                and (not self.state or row.state in self.state)
                and (not self.kind or row.kind in self.kind or ("batch" in self.kind and row.run_id in batches))
                and (not self.since or (entry.started is not None and entry.started >= self.since.timestamp()))
                and (not self.until or (entry.started is not None and entry.started <= self.until.timestamp()))
            )

        return [entry.row.run_id for entry in entries if passes(entry)]


class Thread(BaseModel):
    earlier: HistoryRow | None
    """The run that this one follows up."""
    earlier_is_deleted: bool
    follow_ups: list[HistoryRow]


@router.get("/history")
def list_history(service: Served, caller: Caller, query: Annotated[HistoryQuery, Query()]) -> History:
    """Return a page of the runs that match, the newest first. Without a filter, only that page's folders are read."""
    index, batches = service.history, batches_by_run(service.settings.storage)
    ids = service.run_ids(caller)
    if query.batch:
        wanted = {path for path in set(batches.values()) if batch_id_of(path) == query.batch}
        ids = [run_id for run_id in ids if batches.get(run_id) in wanted]
    if query.q or query.state or query.kind or query.since or query.until:
        ids = query.select(index.entries(ids), batches)
    groups: dict[Path | str, list[str]] = {}
    for run_id in ids:
        groups.setdefault(batches.get(run_id, run_id) if query.fold else run_id, []).append(run_id)
    older = [group for group in groups.values() if not query.before or group[0] < query.before]
    rows = [_row(index.entries(group), batches.get(group[0])) for group in older[: query.limit]]
    return History(
        runs=_as_seen(service, caller, rows),
        total=len(ids),
        next=older[query.limit - 1][0] if len(older) > query.limit else None,
    )


@router.get("/research/{run_id}/thread")
def get_thread(folder: Folder, service: Served, caller: Caller) -> Thread:
    """Return the run that this one follows up, and its own follow-ups, the oldest first. Revisions are neither."""
    index = service.history
    ids, own = service.run_ids(caller), index.entry(folder.id)
    # An id begins with its time, to the second.
    later = index.entries(takewhile(lambda run_id: run_id >= folder.id.rpartition("-")[0], ids))
    follow_ups = [entry for entry in later if entry.row.follows == folder.id and not entry.is_revision]
    follow_ups.sort(key=lambda entry: entry.started or 0)
    earlier = None if own.is_revision else own.row.follows
    return Thread(
        earlier=_as_seen(service, caller, [index.entry(earlier).row])[0] if earlier and earlier in ids else None,
        earlier_is_deleted=bool(earlier) and earlier not in ids,
        follow_ups=_as_seen(service, caller, [entry.row for entry in follow_ups]),
    )


@router.delete("/research/{run_id}")
def delete_run(
    run_id: str, service: Served, caller: Caller, with_follow_ups: bool = False, dry_run: bool = False
) -> Deletion:
    """Delete a run with whatever only it brought, and say what stays. Others' follow-ups go only at an owner's word."""
    if run_id not in service.run_ids(caller):
        raise HTTPException(404, NO_SUCH_RUN)
    service.check_may_change(run_id, caller)
    run_ids = [run_id]
    if with_follow_ups and not caller.may(Right.MANAGE):
        follow_ups = _delete(service, caller, run_ids=run_ids, dry_run=True).follow_ups
        run_ids, with_follow_ups = run_ids + service.authors.changeable(caller, follow_ups), False
    return _delete(service, caller, run_ids=run_ids, with_follow_ups=with_follow_ups, dry_run=dry_run)


@router.delete("/history", dependencies=[needs(Right.MANAGE)])
def delete_old_runs(
    service: Served,
    caller: Caller,
    older_than_days: Annotated[int, Query(ge=1, le=100_000)],
    with_follow_ups: bool = False,
    dry_run: bool = False,
) -> Deletion:
    """Delete the runs that started more than this many days ago, except those in use."""
    return _delete(service, caller, older_than_days=older_than_days, with_follow_ups=with_follow_ups, dry_run=dry_run)


def _delete(service: Service, caller: Principal, *, dry_run: bool, **choices: Any) -> Deletion:
    try:
        with service.jobs.admitting:
            deletion = delete_runs(service.settings, dry_run=dry_run, is_running=service.jobs.is_active, **choices)
    except RunInUseError as error:
        raise HTTPException(409, str(error)) from None
    if deletion.runs and not dry_run:
        service.authors.forget(deletion.runs)
        service.audit.record(caller, "run.delete", count(len(deletion.runs), "run"), ", ".join(deletion.runs))
    if not caller.may(Right.SEE_ALL):
        # The lines name the questions and pages of other people's runs.
        deletion.stays, deletion.follow_ups = [_WHAT_STAYS], service.authors.visible(caller, deletion.follow_ups)
    return deletion


def _as_seen(service: Service, caller: Principal, rows: list[HistoryRow]) -> list[HistoryRow]:
    ids = [row.run_id for row in rows]
    names, changeable = service.authors.names(ids), set(service.authors.changeable(caller, ids))
    return [
        row.model_copy(update={"author": names.get(row.run_id), "can_change": row.run_id in changeable}) for row in rows
    ]


def _row(entries: list[Entry], batch: Path | None) -> HistoryRow:
    """Return the first entry's row. That of a batch's run also sums up all the entries."""
    rows = [entry.row for entry in entries]
    if batch is None:
        return rows[0]
    summary = BatchSummary(batch_id=batch_id_of(batch), name=batch.stem, states=Counter(row.state for row in rows))
    return rows[0].model_copy(update={"batch": summary})
