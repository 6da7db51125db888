"""`odr library learn` and `odr library curate`."""

from argparse import Namespace

from open_deep_research.cli.library import tell_skipped
from open_deep_research.cli.output import say, say_json, settings_in, tell
from open_deep_research.core.text import clip, count
from open_deep_research.memory.library import Library


def learn(arguments: Namespace) -> int:
    notes = Library(on_progress=tell).learn(arguments.run_id, output_dir=arguments.output_dir)
    if arguments.json:
        say_json([note.card().model_dump() | {"is_new": note.is_new} for note in notes])
        return 0
    for note in notes:
        say(f"{note.id}  {note.confidence if note.kind == 'finding' else note.kind:<10}  {clip(note.title, 100)}")
    tell(f"{count(len(notes), 'note')}, {sum(note.is_new for note in notes)} new.")
    return 0


def curate(arguments: Namespace) -> int:
    library = Library(on_progress=tell)
    tell_skipped(library.skipped())
    changes = library.curate(dry_run=arguments.dry_run, **settings_in(arguments))
    if arguments.json:
        say_json(changes)
        return 0
    for change in changes:
        others = f"With {', '.join(change.others)}. " if change.others else ""
        say(f"{change.action:<11}  {change.id}  {clip(change.title, 100)}\n{'':13}{others}{clip(change.reason, 400)}")
    if arguments.dry_run or not changes:
        tell("This was a dry run: no note was changed." if changes else "There is nothing to change.")
    return 0
