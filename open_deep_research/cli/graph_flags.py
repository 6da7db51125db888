"""The flags of `odr library graph`."""

from typing import Any

from open_deep_research.cli.flags import add_command


def add_graph(library: Any) -> None:
    parser = add_command(library, "graph", "graph:graph", "list or draw the entities and relations in your findings")
    scope = parser.add_mutually_exclusive_group()
    scope.add_argument("--run", metavar="ID", help="of this run's result, saved in the library or not")
    scope.add_argument("--topic", action="append", metavar="T", help="of this topic; repeatable")
    parser.add_argument("-o", "--output", metavar="FILE", help="write it as .graphml, .json or .svg")
    parser.add_argument("--output-dir", metavar="DIR", help="where runs are saved (default: output)")
