"""The commands and their flags. This imports nothing heavy, so that `--help` is instant."""

import argparse
from typing import Any, NoReturn

from open_deep_research import __version__
from open_deep_research.core.errors import SetupError


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # An abbreviation that works today would break when a flag is added.
        super().__init__(allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        raise SetupError(f"{message} (see `{self.prog} --help`)")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="odr", description="A research agent whose citations can be checked.")
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    ask = _command(commands, "ask", "ask:ask", "answer a question, with cited sources")
    ask.add_argument("question", help="the question, or - to read it from standard input")
    ask.add_argument("--file", dest="files", action="append", metavar="F", help="attach a file; repeatable")
    ask.add_argument("--continue", dest="follows", metavar="ID", help="follow up an earlier run, on its sources")
    _add_research(ask)

    search = _command(commands, "search", "search:search", "search the web or your documents")
    search.add_argument("query")
    search.add_argument("--year", type=int, help="only results from this year")
    _add_sources(search)

    read = _command(commands, "read", "read:read", "print a page or file as Markdown")
    read.add_argument("address", help="a web address or a path")
    view = read.add_mutually_exclusive_group()
    view.add_argument("--question", metavar="Q", help="show only what bears on this")
    view.add_argument("--find", metavar="TEXT", help="list the places where this text stands")
    read.add_argument("--whole-page", action="store_true", help="keep a web page's menus and footers")
    _add_allow_host(read)

    _add_runs(commands.add_parser("runs", help="list, show, resume, replay and export past runs"))
    return parser


def _add_runs(parser: argparse.ArgumentParser) -> None:
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    listing = _command(commands, "list", "runs:list_all", "list past runs, the newest first")
    listing.add_argument("--limit", type=_whole_number, metavar="N", help="only this many")
    show = _command(commands, "show", "runs:show", "show a run's agents, steps, time and cost")
    resume = _command(commands, "resume", "runs:resume", "go on with a run that was interrupted or failed")
    replay = _command(commands, "replay", "runs:replay", "reproduce a run with no network and no key")
    export = _command(commands, "export", "runs:export", "write conversations for fine-tuning, as JSON Lines")
    export.add_argument("run_ids", nargs="*", metavar="ID", help="default: all runs")
    export.add_argument("--batch", metavar="FILE", help="the runs of this batch")
    export.add_argument("--only-correct", action="store_true", help="only the batch's right answers")
    export.add_argument("-o", "--output", metavar="FILE")
    for command in (show, resume, replay):
        command.add_argument("run_id", metavar="ID", help="a run's id, a unique part of it, or its folder")
    for command in (listing, show, resume, replay, export):
        _add_output(command)
    _add_models(resume)
    _add_limits(resume)


def _whole_number(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above zero")
    return int(text)


def _command(commands: Any, name: str, function: str, summary: str) -> argparse.ArgumentParser:
    parser: argparse.ArgumentParser = commands.add_parser(name, help=summary, description=summary.capitalize() + ".")
    parser.set_defaults(command=function)
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    return parser


def _add_allow_host(group: Any) -> None:
    group.add_argument("--allow-host", action="append", metavar="HOST", help="allow this private host; repeatable")


def _add_sources(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("sources")
    group.add_argument("--docs", action="append", metavar="PATH", help="search a folder or JSONL corpus; repeatable")
    group.add_argument("--web", action=argparse.BooleanOptionalAction, help="use the web (default: unless --docs)")
    group.add_argument("--search", action="append", metavar="NAMES", help="search providers to try, in order")
    _add_allow_host(group)


def _add_output(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--quiet", action="store_true", help="show no progress")
    parser.add_argument("--output-dir", metavar="DIR", help="where runs are saved (default: output)")


def _add_research(parser: argparse.ArgumentParser) -> None:
    efforts = ["quick", "standard", "deep"]
    parser.add_argument("--effort", choices=efforts, help="default: standard with a model, else quick")
    parser.add_argument("--solo", action="store_true", default=None, help="one agent with all the tools, not a team")
    _add_output(parser)
    _add_sources(parser)
    _add_models(parser)
    _add_limits(parser)


def _add_models(parser: argparse.ArgumentParser) -> None:
    models = parser.add_argument_group("models")
    models.add_argument("--model-id", metavar="ID", help="any LiteLLM model, or `embedded`, which needs no key")
    models.add_argument("--api-base", metavar="URL", help="the address of your own model server")
    for role in ("manager", "researcher", "planner", "writer", "verifier", "vision"):
        models.add_argument(f"--{role}-model", metavar="ID", help=f"another model for the {role} role")
    models.add_argument("--fallback-model", metavar="ID", help="stands in when a model keeps failing")
    models.add_argument("--context-window", metavar="TOKENS", help="for models that LiteLLM does not list")
    models.add_argument("--price", metavar="IN,OUT", help="dollars per million tokens")
    models.add_argument("--temperature", metavar="T")
    models.add_argument("--reasoning-effort", metavar="LEVEL")


def _add_limits(parser: argparse.ArgumentParser) -> None:
    limits = parser.add_argument_group("limits")
    limits.add_argument("--max-cost", metavar="DOLLARS")
    limits.add_argument("--max-tokens", metavar="N")
    limits.add_argument("--max-time", metavar="SECONDS")
    limits.add_argument("--max-steps", metavar="N", help="for each agent")
    limits.add_argument("--researchers", metavar="N", help="how many work at once, 1 to 8 (default: 3)")
    limits.add_argument("--sandbox", choices=["auto", "bubblewrap", "landlock", "monty", "none"], help="for the code")
