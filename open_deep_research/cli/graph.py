"""`odr library graph`."""

import argparse
from pathlib import Path

from open_deep_research.cli.library import tell_skipped
from open_deep_research.cli.output import say, say_json, tell
from open_deep_research.core.errors import SetupError
from open_deep_research.core.settings import load_settings
from open_deep_research.core.text import count
from open_deep_research.library.graph import Graph, graph_of_notes
from open_deep_research.library.graph_files import writer_for
from open_deep_research.library.graph_layout import graph_as_json
from open_deep_research.library.store import NoteStore
from open_deep_research.memory.run_graph import graph_of_result
from open_deep_research.runs.folder import RunFolder


def graph(arguments: argparse.Namespace) -> int:
    path = Path(arguments.output).expanduser() if arguments.output else None
    write = writer_for(path) if path else None
    drawn = _of_run(arguments) if arguments.run else _of_library(arguments.topic)
    if path and write:
        path.write_text(write(drawn), encoding="utf-8", errors="replace")
        tell(f"Written to {path}: {count(drawn.number_of_edges(), 'relation')}")
    if arguments.json:
        say_json(graph_as_json(drawn))
    elif not path:
        for source, target, relation, data in drawn.edges(keys=True, data=True):
            urls = " ".join(dict.fromkeys(passage.url for passage in data["passages"]))
            say(f"{drawn.nodes[source]['label']} → {relation} → {drawn.nodes[target]['label']}\n    {urls}")
    if not drawn:
        tell("No relations were found. They come from English sentences that join two names and have a quoted source.")
    return 0


def _of_run(arguments: argparse.Namespace) -> Graph:
    folder = RunFolder.find(load_settings(output_dir=arguments.output_dir).storage, arguments.run)
    if not (result := folder.load_result()):
        raise SetupError(f"Run {folder.id} has not finished: `odr runs resume {folder.id}` comes first")
    return graph_of_result(result)


def _of_library(topics: list[str] | None) -> Graph:
    library = NoteStore(on_progress=tell)
    tell_skipped(library.skipped())
    for topic in topics or ():
        if not next(library.notes(topic=topic), None):
            raise SetupError(f"No note has the topic {topic!r}: `odr library topics` lists them")
    return graph_of_notes(library.notes(topic=topics))
