"""Chooses the runs to delete, and deletes them."""

import os
import re
import shutil
import stat
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

from open_deep_research.core.errors import SetupError
from open_deep_research.core.settings import Settings
from open_deep_research.core.storage import Storage
from open_deep_research.core.text import count
from open_deep_research.deletion.caches import plan_indexes, plan_web_cache
from open_deep_research.deletion.notes import plan_notes
from open_deep_research.deletion.plan import Deletion, Plan, listed
from open_deep_research.deletion.traces import Traces
from open_deep_research.evals.ledger import is_running as is_batch_running
from open_deep_research.evals.membership import batches_by_run
from open_deep_research.runs.folder import RunFolder
from open_deep_research.runs.published import PublishedCopy

_DAY = 24 * 3600
_UPLOAD_ID = re.compile("[0-9a-f]{32}")
"""Any other folder among the uploads is the user's own."""


class RunInUseError(SetupError):
    """A run that cannot be deleted yet, because it, a follow-up or its batch is still going on."""


def delete_runs(
    settings: Settings,
    run_ids: Collection[str] = (),
    *,
    older_than_days: int | None = None,
    with_follow_ups: bool = False,
    dry_run: bool = False,
    is_running: Callable[[RunFolder], bool] = RunFolder.is_locked,
) -> Deletion:
    """Delete runs, with whatever only they brought, and say what stays.

    Args:
        settings: They name the output folder and the home folder.
        run_ids: The whole ids of the runs.
        older_than_days: Also delete the runs that started longer ago than this, except those in use.
        with_follow_ups: Also delete the runs that build on a deleted one.
        dry_run: Only say what would happen.
        is_running: For a caller that also knows of runs that wait in a queue.

    Raises:
        RunInUseError: A named run, or a follow-up that would go with it, is in use. Nothing was deleted.
        OSError: A file could not be removed. The runs' own folders go last, so the call can be repeated.
    """
    storage = settings.storage
    runs, batches = [Traces(folder) for folder in RunFolder.all_in(storage)], batches_by_run(storage)
    cutoff = time.time() - older_than_days * _DAY if older_than_days else 0
    named, old = set(run_ids), {run.id for run in runs if run.started and run.started.time < cutoff}
    if with_follow_ups:
        named, old = _with_follow_ups(named, runs), _with_follow_ups(old, runs)
    busy = _in_use(named | old, runs, batches, is_running)
    if run_id := min(named & busy.keys(), default=None):
        raise RunInUseError(f"Run {run_id} cannot be deleted while {busy[run_id]} is going on: stop that first")
    chosen = (named | old) - busy.keys()

    plan = Plan([run for run in runs if run.id in chosen], [run for run in runs if run.id not in chosen])
    plan.keep("Runs that are still in use", [run.question for run in runs if run.id in busy])
    if plan.deleted:
        _plan_everything(plan, settings, batches)
    if not dry_run:
        for step in plan.steps:
            step()
        for run in plan.deleted:
            _remove(run.folder.path)
    return plan.outcome


def _in_use(
    ids: set[str], runs: list[Traces], batches: dict[str, Path], is_running: Callable[[RunFolder], bool]
) -> dict[str, str]:
    """Return, for each of these runs that is in use, what uses it."""
    running = [run for run in runs if (run.id in ids or run.follows in ids) and is_running(run.folder)]
    going = {path for path in {batches[each] for each in ids & batches.keys()} if is_batch_running(path)}
    users = {run.follows: "a follow-up" for run in running if run.follows}
    users |= {run.id: "its research" for run in running}
    users |= {run_id: f"its batch {path.stem}" for run_id, path in batches.items() if path in going}
    return {run_id: user for run_id, user in users.items() if run_id in ids}


def _with_follow_ups(ids: set[str], runs: list[Traces]) -> set[str]:
    """Add the runs that build on these, also by way of one that has been deleted."""
    ids = ids | {run.id for run in _orphans(runs) if run.ancestors & ids}
    while more := {run.id for run in runs if run.follows in ids} - ids:
        ids |= more
    return ids


def _orphans(runs: list[Traces]) -> list[Traces]:
    """Return the follow-ups of runs that are gone."""
    known = {run.id for run in runs}
    return [run for run in runs if run.follows and run.follows not in known]


def _plan_everything(plan: Plan, settings: Settings, batches: dict[str, Path]) -> None:
    outcome = plan.outcome
    outcome.runs = [run.id for run in plan.deleted]
    outcome.removed.append(f"{count(len(plan.deleted), 'run')}, with the log, result, sources and files")
    if published := sum(len(PublishedCopy.all_of(run.folder)) for run in plan.deleted):
        outcome.removed.append(
            f"{count(published, 'publication')}, with any link to {'it' if published == 1 else 'them'}"
        )
    ids = set(outcome.runs)
    runs = [*plan.deleted, *plan.remaining]
    later = _with_follow_ups(ids, runs) - ids
    outcome.follow_ups = sorted(later)
    copies = [run.question for run in plan.remaining if run.id in later]
    plan.keep("Follow-ups and revisions, which have a copy of the question, answer and sources", copies)
    questions = {run.question for run in plan.deleted if run.started}
    heirs = {run.id for run in _orphans(runs) if any(map(run.has_inherited, questions))}
    others = (run for run in plan.remaining if run.id not in later)
    repeats = [run.id for run in others if run.id in heirs or questions & run.messages]
    plan.keep("Other runs of the same question, or of a chat that has it", repeats)
    results = sorted({f"{batches[each].parent.name}/{batches[each].name}" for each in ids & batches.keys()})
    plan.keep("The results of batches, which keep each question, answer and score", results)
    unknown = [run.id for run in plan.deleted if not run.started]
    plan.keep("Any uploads and cached pages of runs whose log cannot be read", unknown)
    linked = [str(run.folder.path.resolve()) for run in plan.deleted if run.folder.path.is_symlink()]
    plan.keep("Folders elsewhere, to which only the link is removed", linked)
    plan.keep(
        "Any notes and cached pages in these home folders, unless ODR_HOME names them", _other_homes(plan, settings)
    )
    _plan_attachments(plan, settings.storage)
    plan_notes(plan, settings)
    plan_web_cache(plan, settings)
    plan_indexes(plan, settings)


def _other_homes(plan: Plan, settings: Settings) -> list[str]:
    """List the home folders that the runs used and this deletion does not reach, as a group's is from a terminal."""
    named = {run.started.settings.get("home") for run in plan.deleted if run.started}
    homes = {Path(home).expanduser().resolve() for home in named if home}
    return sorted(str(home) for home in homes - {settings.storage.data.resolve()} if home.is_dir())


def _plan_attachments(plan: Plan, storage: Storage) -> None:
    def uploads_of(runs: Iterable[Traces]) -> set[Path]:
        # By their last parts, since the output folder may have moved.
        files = (path for run in runs for path in run.files if path.parts[-3:-2] == (storage.uploads.name,))
        return {storage.uploads.joinpath(*path.parts[-2:]) for path in files if _UPLOAD_ID.fullmatch(path.parent.name)}

    uploads = {path for path in uploads_of(plan.deleted) if path.exists()}
    shared = uploads & uploads_of(plan.remaining)
    if gone := sorted(uploads - shared):
        what = f"{count(len(gone), 'upload')}: {listed([path.name for path in gone])}"
        plan.remove(what, *(partial(_remove, path.parent) for path in gone))
    plan.keep("Uploads that other runs attached too", sorted(path.name for path in shared))
    given = {path for run in plan.deleted for path in run.paths("files") | run.paths("docs")}
    plan.keep("Your own files", sorted(path.name for path in given - uploads if path.exists()))


def _remove(path: Path) -> None:
    """Remove a folder, following no link. The manager's code may have left folders in it that are closed to us."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    for parent, folders, _ in os.walk(path):
        for folder in (Path(parent, name) for name in folders):
            if not folder.is_symlink():
                with suppress(OSError):
                    folder.chmod(stat.S_IRWXU)
    shutil.rmtree(path)
