"""Plans the removal of what runs saved to the library."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from open_deep_research.core.settings import Settings
from open_deep_research.core.text import count
from open_deep_research.deletion.plan import Plan
from open_deep_research.deletion.traces import Traces
from open_deep_research.library.erasure import erase, stray_files
from open_deep_research.library.notes import Note
from open_deep_research.library.store import NoteStore


def plan_notes(plan: Plan, settings: Settings) -> None:
    """Erase the runs' notes. One that a remaining run saved too stays, without what it says of a deleted run."""
    library = NoteStore(settings=settings, embedding_model="none")
    ids, saved = {run.id for run in plan.deleted}, {note for run in plan.deleted for note in run.saved_notes}
    notes, strays = list(library.notes()), stray_files(library.folder, ids)
    touched = [note for note in notes if note.run in ids or note.id in saved]
    if not (touched or strays or saved):
        return
    earliest = min((run.started.time for run in plan.deleted if run.started), default=0)
    later = [run for run in plan.remaining if run.was_written_since(earliest)]
    savers = {note.id: [run for run in later if note.id in run.saved_notes] for note in touched}
    gone = {note.id: note for note in touched if note.run in ids and not savers[note.id]}
    shared = [note for note in touched if note.id not in gone]

    for note in shared:
        owners = [*savers[note.id], *(run for run in plan.remaining if run.id == note.run)]
        plan.steps.append(partial(library.update, note.id, **_without_runs(note, plan.deleted, owners)))
    for note in notes:
        # A link is written as a file name, which holds the words of a title.
        if note.id not in gone and gone.keys() & note.links:
            plan.steps.append(partial(library.update, note.id, links=[each for each in note.links if each not in gone]))
    files = [*(library.folder / "notes" / note.path for note in gone.values()), *strays]
    plan.steps.append(partial(erase, library.folder, files))

    if files:
        plan.outcome.removed.append(f"{count(len(files), 'note')} in the library, its trash and its index")
    plan.keep("Notes that you or other runs saved too", [note.title for note in shared])
    trashed = (path for path in (library.folder / "trash").rglob("*.md") if path not in strays)
    named = sorted(path.name for path in trashed if path.stem.rpartition("-")[2] in saved)
    plan.keep("Notes in the trash that you or other runs saved too, with their topics", named)
    readers = [run.question for run in later if gone.keys() & run.recalled_notes]
    plan.keep("Runs that were given a deleted note, and have a copy of it", readers)
    plan.keep("The library's version history", [".git"] if (library.folder / ".git").exists() else [])


def _without_runs(note: Note, deleted: list[Traces], owners: list[Traces]) -> dict[str, Any]:
    """Return the changes that take the deleted runs' questions out of a note's summary and topics."""
    theirs = _subjects(run for run in deleted if run.id == note.run or note.id in run.saved_notes)
    others = _subjects(owners)
    topics = [topic for topic in note.topics if topic.rstrip("…") not in theirs or topic.rstrip("…") in others]
    if any(run.id == note.run for run in deleted):
        return {"topics": topics, "summary": "", "run": owners[-1].id}
    return {"topics": topics}


def _subjects(runs: Iterable[Traces]) -> str:
    """Return the text from which these runs took their notes' topics, spelled as topics are."""
    texts = []
    for run in runs:
        result = run.folder.load_result() if run.started else None
        texts += [run.question, result.report.title if result and result.report else ""]
    return "\n".join(" ".join(text.split()).lower() for text in texts)
