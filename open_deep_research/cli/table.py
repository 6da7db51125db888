"""`odr table`."""

import argparse

from open_deep_research.cli.output import settings_in, text_in
from open_deep_research.cli.progress import run_with_progress
from open_deep_research.research.strategies.table.names import names_from
from open_deep_research.research.table import make_table


def table(arguments: argparse.Namespace) -> int:
    topic, file, named = text_in(arguments.topic), arguments.rows_file, arguments.row or []
    rows = names_from(topic, [] if file is None else file, named) if file is not None or named else None
    return run_with_progress(
        arguments, lambda progress: make_table(topic, rows=rows, on_event=progress, **settings_in(arguments))
    )
