"""The commands and their flags. This imports nothing heavy, so that `--help` is instant."""

import argparse
from pathlib import Path
from typing import Any, NoReturn

from open_deep_research import __version__
from open_deep_research.cli.admin_flags import add_admin
from open_deep_research.cli.batch_flags import add_batches, add_marking
from open_deep_research.cli.doctor_flags import add_doctor
from open_deep_research.cli.flags import (
    add_allow_host,
    add_command,
    add_limits,
    add_mcp_server,
    add_models,
    add_output,
    add_research,
    add_schema,
    add_sources,
    whole_number,
)
from open_deep_research.cli.library_flags import add_library
from open_deep_research.cli.train_flags import add_training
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

    ask = add_command(commands, "ask", "ask:ask", "answer a question, with cited sources")
    ask.add_argument("question", help="the question, or - to read it from standard input")
    add_schema(ask)
    report = add_command(commands, "report", "report:report", "research a topic and write an audited report")
    report.add_argument("topic", help="the topic, or - to read it from standard input")
    report.add_argument("--language", help="default: the topic's")
    report.add_argument("--length", metavar="WORDS", help="a number of words, or short, medium (the default) or long")
    report.add_argument("--review-plan", action="store_true", help="edit the plan in $EDITOR before the research")
    for command in (ask, report, _add_table(commands)):
        command.add_argument("--file", dest="files", action="append", metavar="F", help="attach a file; repeatable")
        command.add_argument(
            "--continue", dest="follows", metavar="ID", help="follow up an earlier run, on its sources"
        )
        _add_document(command)
        add_research(command)
    _add_check(commands)

    search = add_command(commands, "search", "search:search", "search the web or your documents")
    search.add_argument(
        "query", nargs="?", default="", help="keywords; several queries go one on a line, or in a JSON list"
    )
    search.add_argument("--scholar", action="store_true", help="search scholarly indexes, not the web")
    search.add_argument("--year", type=int, help="only results from this year")
    search.add_argument(
        "--in", dest="documents", action="append", metavar="NAME", help="only this document of --docs; repeatable"
    )
    search.add_argument("--list", action="store_true", help="list the documents of --docs, or those that fit the query")
    search.add_argument("--wait-for-ocr", action="store_true", help="first read every scanned page of --docs")
    add_sources(search)

    read = add_command(commands, "read", "read:read", "print a page or file as Markdown")
    read.add_argument("address", help="a web address or a path")
    view = read.add_mutually_exclusive_group()
    view.add_argument("--question", metavar="Q", help="show only what bears on this")
    view.add_argument("--find", metavar="TEXT", help="list the places where this text stands")
    read.add_argument("--whole-page", action="store_true", help="keep a web page's menus and footers")
    read.add_argument("--at", metavar="DATE", help="the page as it was then: 2020, 2020-03, 2020-03-01, 1 March 2020")
    read.add_argument(
        "--interactive", action="store_true", default=None, help="allow clicks and forms: ADDRESS#do:click=LABEL"
    )
    add_allow_host(read)
    _add_timeline(commands)

    _add_score(commands)
    add_batches(commands)
    add_training(commands)
    _add_serve(commands)
    add_admin(commands)
    add_library(commands)
    _add_mcp(commands)
    _add_runs(commands.add_parser("runs", help="list, show, resume, replay, revise, recheck, export and delete runs"))
    add_doctor(commands)
    return parser


def _add_document(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", metavar="FILE", help="write the result as .md, .html, .pdf, .docx, .json, .bib, .xlsx or .csv"
    )


def _add_table(commands: Any) -> argparse.ArgumentParser:
    parser = add_command(commands, "table", "table:table", "research the same questions for each of many things")
    parser.add_argument("topic", help="what the rows are; with no rows given, research finds them")
    parser.add_argument("--row", action="append", metavar="NAME", help="a row; repeatable")
    parser.add_argument("--rows", dest="rows_file", metavar="FILE", help="a CSV, xlsx or text file of rows")
    parser.add_argument(
        "--column", dest="columns", action="append", metavar='"NAME: QUESTION"', help="a column; repeatable"
    )
    parser.add_argument("--pilot", type=whole_number, metavar="N", help="do only N rows, and estimate the whole cost")
    parser.add_argument("--concurrency", dest="researchers", metavar="N", help="rows at once, as --researchers")
    return parser


def _add_check(commands: Any) -> None:
    parser = add_command(commands, "check", "check:check", "check a text's claims against the sources that it cites")
    parser.add_argument("text", metavar="FILE", help="a document, a web address, or - for standard input")
    parser.add_argument("--file", dest="files", action="append", metavar="F", help="a source of the text; repeatable")
    _add_document(parser)
    add_output(parser)
    add_sources(parser)
    add_models(parser)
    limits = parser.add_argument_group("limits")
    limits.add_argument("--max-cost", metavar="DOLLARS")
    limits.add_argument("--max-tokens", metavar="N")
    limits.add_argument("--max-time", metavar="SECONDS")


def _add_timeline(commands: Any) -> None:
    parser = add_command(commands, "timeline", "timeline:timeline", "list how a web page changed")
    parser.add_argument("url")
    parser.add_argument("--from", dest="start", metavar="DATE", help="default: its first copy")
    parser.add_argument("--to", dest="end", metavar="DATE", help="default: its last copy")
    parser.add_argument("--max-fetches", type=whole_number, metavar="N", help="copies to read (default: 20)")


def _add_score(commands: Any) -> None:
    parser = add_command(commands, "score", "score:score", "score and compare the results of batches")
    parser.add_argument("results", nargs="+", type=Path, metavar="FILE", help="written by `odr gaia` or `odr batch`")
    parser.add_argument("--html", type=Path, metavar="FILE", help="write a page with charts")
    parser.add_argument("--submission", type=Path, metavar="FILE", help="write the file for GAIA's leaderboard")
    add_marking(parser)
    judge = parser.add_argument_group("judging answers that lack a verdict")
    # Under the role's name, so that the flag beats ODR_VERIFIER_MODEL too.
    judge.add_argument("--model-id", "--verifier-model", dest="verifier_model", metavar="ID", help="any LiteLLM model")
    judge.add_argument("--api-base", metavar="URL", help="the address of your own model server")
    judge.add_argument("--price", metavar="IN,OUT", help="dollars per million tokens")
    judge.add_argument("--max-cost", metavar="DOLLARS")
    judge.add_argument("--concurrency", type=whole_number, default=8, metavar="N", help="default: 8")


def _add_serve(commands: Any) -> None:
    serve = add_command(commands, "serve", "serve:serve", "serve the dashboard and the HTTP API")
    serve.add_argument(
        "--host", default="127.0.0.1", help="any address but loopback needs ODR_SERVER_TOKEN or accounts"
    )
    serve.add_argument("--port", type=int, default=8000, metavar="N", help="default: 8000; 0 takes any free one")
    serve.add_argument("--concurrency", type=whole_number, default=4, metavar="N", help="runs at once (default: 4)")
    serve.add_argument(
        "--offer-model", action="append", default=[], metavar="ID", help="let requests choose this too; repeatable"
    )
    serve.add_argument("--scheduler", metavar="ADDRESS", help="run on a Dask cluster; an address or scheduler file")
    add_research(serve)


def _add_mcp(commands: Any) -> None:
    summary = "serve research and the library to other agents, over MCP on stdio"
    parser = commands.add_parser("mcp", help=summary, description=f"S{summary[1:]}. A client cannot widen these flags.")
    parser.set_defaults(command="mcp:serve")
    add_research(parser)


def _add_revise(commands: Any) -> None:
    parser = add_command(commands, "revise", "runs:revise", "change some sections of a report, and keep the rest")
    parser.add_argument("run_id", metavar="ID", help="the report's run: its id, a unique part of it, or its folder")
    parser.add_argument("instruction", help="what to change, add or remove, or - to read it from standard input")
    parser.add_argument("--file", dest="files", action="append", metavar="F", help="attach a file; repeatable")
    parser.add_argument("--language", help="default: the report's")
    _add_document(parser)
    add_research(parser)


def _add_delete(commands: Any) -> None:
    parser = add_command(commands, "delete", "delete:delete", "delete runs, with whatever only they brought")
    parser.add_argument("run_ids", nargs="*", metavar="ID", help="a run's id, or a unique part of it")
    parser.add_argument("--older-than", type=whole_number, metavar="DAYS", help="all runs that started before then")
    parser.add_argument("--with-follow-ups", action="store_true", help="also the runs that build on them")
    parser.add_argument("--dry-run", action="store_true", help="only say what would go and what would stay")
    add_output(parser)


def _add_runs(parser: argparse.ArgumentParser) -> None:
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    listing = add_command(commands, "list", "runs:list_all", "list past runs, the newest first")
    listing.add_argument("--limit", type=whole_number, metavar="N", help="only this many")
    show = add_command(commands, "show", "runs:show", "show a run's agents, steps, time and cost")
    resume = add_command(commands, "resume", "runs:resume", "go on with a run that was interrupted or failed")
    replay = add_command(commands, "replay", "runs:replay", "reproduce a run with no network and no key")
    _add_revise(commands)
    export = add_command(commands, "export", "runs:export", "write conversations for fine-tuning, as JSON Lines")
    export.add_argument("run_ids", nargs="*", metavar="ID", help="default: all runs")
    export.add_argument("--batch", metavar="FILE", help="the runs of this batch")
    export.add_argument("--only-correct", action="store_true", help="only the batch's right answers")
    export.add_argument("-o", "--output", metavar="FILE")
    recheck = add_command(commands, "recheck", "runs:recheck", "list the claims whose evidence has changed or gone")
    add_allow_host(recheck)
    _add_delete(commands)
    for command in (show, resume, replay):
        _add_document(command)
    for command in (show, resume, replay, recheck):
        command.add_argument("run_id", metavar="ID", help="a run's id, a unique part of it, or its folder")
    for command in (listing, show, resume, replay, recheck, export):
        add_output(command)
    resume.add_argument("--pilot", type=whole_number, metavar="N", help="go on with a table only up to this row")
    add_mcp_server(resume)
    add_models(resume)
    add_limits(resume)
