"""`odr runs delete`."""

import argparse

from open_deep_research.cli.output import say, say_json
from open_deep_research.core.errors import SetupError
from open_deep_research.core.settings import load_settings
from open_deep_research.core.storage import Storage
from open_deep_research.deletion.runs import delete_runs
from open_deep_research.runs.folder import RunFolder


def delete(arguments: argparse.Namespace) -> int:
    if bool(arguments.run_ids) == bool(arguments.older_than):
        raise SetupError("Give either the ids of the runs to delete, or --older-than DAYS")
    settings = load_settings(output_dir=arguments.output_dir)
    done = delete_runs(
        settings,
        [_id_of(settings.storage, name) for name in arguments.run_ids],
        older_than_days=arguments.older_than,
        with_follow_ups=arguments.with_follow_ups,
        dry_run=arguments.dry_run,
    )
    if arguments.json:
        say_json(done.model_dump())
        return 0
    if not done.runs:
        say("There is no run to delete.")
    removed = "Would remove" if arguments.dry_run else "Removed"
    for heading, lines in (("Runs", done.runs), (removed, done.removed), ("Stays", done.stays)):
        if lines:
            say("\n  ".join([f"{heading}:", *lines]))
    if done.follow_ups:
        say(f"To delete the follow-ups: odr runs delete {' '.join(done.follow_ups)}")
    return 0


def _id_of(storage: Storage, name: str) -> str:
    if name in RunFolder.ids_in(storage):
        return name
    folder = RunFolder.find(storage, name)
    if folder.path.parent.resolve() != storage.runs.resolve() or folder.id not in RunFolder.ids_in(storage):
        raise SetupError(f"{folder.path} is not a run in {storage.runs}: name its output folder with --output-dir")
    return folder.id
