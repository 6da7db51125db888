"""The same questions for each of many things, as a cited table."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from open_deep_research.core.result import Result
from open_deep_research.core.settings import Settings, load_settings
from open_deep_research.core.table import Column
from open_deep_research.research.ask import start_run, table
from open_deep_research.research.strategies.table.names import Names, names_from
from open_deep_research.runs.log import Listener


def make_table(
    topic: str,
    *,
    columns: Sequence[Column | str] | Mapping[str, str] | None = None,
    rows: Iterable[object] | str | os.PathLike[str] | Names | None = None,
    pilot: int | None = None,
    model: Any = None,
    tools: Sequence[Any] = (),
    on_event: Listener | None = None,
    settings: Settings | None = None,
    **options: Any,
) -> Result:
    """Research the same columns for each row, and return a table whose cells are cited and audited.

    Args:
        topic: What the rows are, such as "lighthouses of Norway".
        columns: Each as "NAME: QUESTION", "NAME [KIND, UNIT]: QUESTION" or a `Column`, or a dict of questions by name.
        rows: The rows' names, or the path of a CSV, xlsx or text file with them. With None, research finds them.
        pilot: Do only this many rows, and estimate the whole. `resume` then does the rest.
        model: Any smolagents model, for each role that names none of its own.
        tools: smolagents tools, or functions with type hints and an `Args:` docstring.
        on_event: Is called with each event of the run.
        settings: Settings to use in place of the environment's.
        **options: Any fields of `Settings`. `researchers` is the number of rows at once.

    Returns:
        The result, with the rows in `data`, each cell's evidence in `fields`, and the columns in `table`.

    Raises:
        SetupError: The topic or the columns are missing, the rows cannot be read, or a setting or key is wrong.
    """
    names, notes = (None, []) if rows is None else rows if isinstance(rows, Names) else names_from(str(topic), rows)
    chosen = load_settings(settings, columns=columns, rows=names, pilot=pilot, **options)
    with start_run("table", topic, model, tools, on_event, chosen) as run:
        for note in notes:
            run.context.span.inform(note)
        return run.execute(table)
