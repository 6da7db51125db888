"""One try at one task, as an ordinary run. This side of a batch never sees a gold answer."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from open_deep_research.core.budget import Budget
from open_deep_research.core.events import Event, Failed, ModelCalled, RunStarted
from open_deep_research.core.result import Result
from open_deep_research.core.settings import Settings
from open_deep_research.research.ask import run_within
from open_deep_research.research.resume import resume_within
from open_deep_research.runs.folder import RunFolder
from open_deep_research.runs.log import Listener

_LARGEST_UNNAMED = 250_000


@dataclass(frozen=True)
class Job:
    question: str
    files: tuple[Path, ...]
    settings: Settings
    run_id: str = ""
    """An earlier run to go on with."""


Attempt = Callable[[Job, Budget, Callable[[str], None], Listener], Result]


def folder_of(settings: Settings, run_id: str) -> RunFolder:
    return RunFolder(settings.storage.runs / Path(run_id).name)


def attempt(job: Job, within: Budget, on_run: Callable[[str], None], on_event: Listener) -> Result:
    """Run or resume one task. `on_run` is told the id of a new run before that spends anything."""
    result = _run_or_resume(job, within, on_run, on_event)
    folder = folder_of(job.settings, result.run_id)
    # A batch has many runs, so it keeps no second copy of the code's files.
    if not result.unlisted_files:
        folder.remove_work()
    return _without_scratch_files(result, folder)


def _without_scratch_files(result: Result, folder: RunFolder) -> Result:
    """Delete the large files that the code made and the answer does not name."""
    said = f"{result.answer}\n{result.explanation}"
    scratch = [file for file in result.files if file.size > _LARGEST_UNNAMED and Path(file.name).name not in said]
    if not scratch:
        return result
    result = result.model_copy(update={"files": [file for file in result.files if file not in scratch]})
    folder.save_result(result)
    for file in scratch:
        (folder.made / file.name).unlink(missing_ok=True)
    return result


def _run_or_resume(job: Job, within: Budget, on_run: Callable[[str], None], on_event: Listener) -> Result:
    called = False

    def listen(event: Event) -> None:
        nonlocal called
        if not event.replayed:
            if isinstance(event, RunStarted):
                on_run(event.run_id)
            called = called or isinstance(event, ModelCalled | Failed)
        on_event(event)

    if job.run_id:
        # Other prompts would not fit the recorded replies, so the run stays guided or unguided.
        options = job.settings.model_dump(exclude={"guided"})
        options |= {"files": job.files, "credentials": job.settings.credentials}
        result = resume_within(folder_of(job.settings, job.run_id).path, options, within, listen)
        # A failure that lies in the recorded replies themselves would come back at every resume.
        if result.status != "failed" or called:
            return result
    return run_within("ask", job.question, job.settings.changed(files=job.files), within, listen)
