"""Plans the removal of cached pages and searches, and of the indexes of documents."""

from functools import partial
from pathlib import Path

from open_deep_research.browser.page_cache import address_in
from open_deep_research.core.settings import Settings
from open_deep_research.deletion.plan import Plan, listed
from open_deep_research.deletion.traces import Traces
from open_deep_research.net.cache import Entry, entries_in
from open_deep_research.search.collection import discard_index, index_files


def plan_web_cache(plan: Plan, settings: Settings) -> None:
    """Remove each entry that was made or last used while a deleted run worked, unless a remaining run read that page.

    Entries are named by hashes and have no owner. Going by time may take a search of another run that worked at the
    same moment, which costs one cache miss.
    """
    gone, shared = [], []
    for entry in entries_in(settings.storage):
        if users := _working_on(entry, plan.deleted):
            address = address_in(entry.first_line())
            if not (address and any(address in run.addresses for run in _working_on(entry, plan.remaining))):
                gone.append(entry)
            elif any(address in run.addresses for run in users):
                shared.append(address)
    if gone:
        plan.remove(f"Pages and searches in the web cache: {len(gone):,}", *(entry.remove for entry in gone))
    plan.keep("Cached pages that other runs read too", sorted(set(shared)))


def plan_indexes(plan: Plan, settings: Settings) -> None:
    storage = settings.storage
    used = {path for run in plan.deleted for path in run.paths("docs")}
    needed = {*settings.docs, *(path for run in plan.remaining for path in run.paths("docs"))}
    indexed = {path for path in _resolved(used) if index_files(path, storage)}
    shared = indexed & _resolved(needed)
    for path in sorted(indexed - shared):
        plan.remove(f"The search index of {listed([path.name])}", partial(discard_index, path, storage))
    plan.keep("Search indexes that other runs or your settings use", sorted(path.name for path in shared))


def _working_on(entry: Entry, runs: list[Traces]) -> list[Traces]:
    return [run for run in runs if run.was_working_at(entry.made) or run.was_working_at(entry.used)]


def _resolved(paths: set[Path]) -> set[Path]:
    return {path.expanduser().resolve() for path in paths}
