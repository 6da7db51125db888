"""The commands of `odr library`, and their flags."""

import argparse
from typing import Any

from open_deep_research.cli.flags import add_allow_host, add_command, whole_number

_KINDS = ["finding", "source", "plan", "report", "note"]
_CONFIDENCES = ["unverified", "checked", "verified", "disputed"]


def add_library(commands: Any) -> None:
    parser = commands.add_parser("library", help="search and keep up your research notes")
    library = parser.add_subparsers(required=True, metavar="COMMAND")
    _add_writing(library)
    _add_reading(library)
    _add_upkeep(library)
    _add_graph(library)


def _add_writing(library: Any) -> None:
    add = add_command(library, "add", "library:add", "save a note, and list its likely duplicates")
    add.add_argument("text", nargs="?", help="Markdown, or - to read it from standard input")
    update = add_command(library, "update", "library:update", "change a note; a list that is given replaces the old")
    _add_id(update)
    update.add_argument("--text", help="Markdown, or - to read it from standard input")
    update.add_argument("--checked", action="store_true", help="you have just checked it against its sources")
    for command in (add, update):
        command.add_argument("--file", metavar="F", help="take the text, and any front matter, from this file")
        command.add_argument("--title")
        command.add_argument("--summary")
        command.add_argument("--kind", choices=_KINDS)
        command.add_argument("--topic", dest="topics", action="append", metavar="T", help="repeatable")
        command.add_argument("--source", dest="sources", action="append", metavar="URL", help="repeatable")
        command.add_argument("--quote", dest="quotes", action="append", metavar="Q", help="one for each --source")
        command.add_argument("--link", dest="links", action="append", metavar="ID", help="another note; repeatable")
        command.add_argument("--confidence", choices=_CONFIDENCES)
        command.add_argument(
            "--volatility", choices=["stable", "slow", "medium", "fast"], help="stale never, or after 180, 30 or 3 days"
        )


def _add_reading(library: Any) -> None:
    search = add_command(library, "search", "library:search", "find notes by keywords and meaning")
    search.add_argument("query")
    search.add_argument("--budget", type=whole_number, default=2000, metavar="TOKENS", help="default: 2000")
    _add_filters(search)
    _add_embedding_model(search)
    show = add_command(library, "show", "library:show", "print a note, or a part of it")
    _add_id(show)
    part = show.add_mutually_exclusive_group()
    part.add_argument("--card", action="store_true")
    part.add_argument("--outline", action="store_true")
    part.add_argument("--section", metavar="HEADING", help="a heading, or its number in the outline")
    related = add_command(library, "related", "library:related", "list the notes that are linked or alike")
    _add_id(related)
    for command in (search, related):
        command.add_argument("--limit", type=whole_number, default=10, metavar="N", help="default: 10")
    add_command(library, "topics", "library:topics", "list the topics, with their number of notes")
    cite = add_command(library, "cite", "library:cite", "print references to the original sources of notes")
    cite.add_argument("ids", nargs="+", metavar="ID")


def _add_upkeep(library: Any) -> None:
    _add_filters(add_command(library, "stale", "library:stale", "list the notes that are due for a check"))
    add_command(library, "audit", "library:audit", "list broken files, dead links and unsupported findings")
    _add_id(add_command(library, "forget", "library:forget", "move a note to the trash folder"))
    _add_id(add_command(library, "restore", "library:restore", "bring a note back from the trash folder"))
    reindex = add_command(library, "reindex", "library:reindex", "bring the index and the embeddings up to date")
    reindex.add_argument("--full", action="store_true", help="read the unchanged files too")
    _add_embedding_model(reindex)
    add_command(library, "stats", "library:stats", "show where the library is and what it holds")

    learn = add_command(library, "learn", "curate:learn", "save the findings of a past run")
    learn.add_argument("run_id", metavar="RUN_ID", help="a run's id, a unique part of it, or its folder")
    learn.add_argument("--output-dir", metavar="DIR", help="where runs are saved (default: output)")

    curate = add_command(library, "curate", "curate:curate", "refresh stale notes, merge duplicates, link conflicts")
    curate.add_argument("--dry-run", action="store_true", help="list the changes, and make none")
    add_allow_host(curate)


def _add_graph(library: Any) -> None:
    parser = add_command(library, "graph", "graph:graph", "list or draw the entities and relations in your findings")
    scope = parser.add_mutually_exclusive_group()
    scope.add_argument("--run", metavar="ID", help="of this run's result, saved in the library or not")
    scope.add_argument("--topic", action="append", metavar="T", help="of this topic; repeatable")
    parser.add_argument("-o", "--output", metavar="FILE", help="write it as .graphml, .json or .svg")
    parser.add_argument("--output-dir", metavar="DIR", help="where runs are saved (default: output)")


def _add_id(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="a note's id or file name")


def _add_embedding_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--embedding-model", metavar="ID", help="a LiteLLM id, local/NAME, or none")


def _add_filters(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("filters", "Repeat a filter to allow several values.")
    group.add_argument("--topic", action="append", metavar="T")
    group.add_argument("--kind", action="append", choices=_KINDS)
    group.add_argument("--confidence", action="append", choices=_CONFIDENCES)
    group.add_argument("--run", action="append", metavar="ID")
    group.add_argument("--since", metavar="YYYY-MM-DD", help="created on or after")
    group.add_argument("--until", metavar="YYYY-MM-DD", help="created on or before")
