"""Flags that several commands share."""

import argparse
from typing import Any


def whole_number(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above zero")
    return int(text)


def add_command(commands: Any, name: str, function: str, summary: str) -> argparse.ArgumentParser:
    parser: argparse.ArgumentParser = commands.add_parser(
        name, help=summary, description=f"{summary[0].upper()}{summary[1:]}."
    )
    parser.set_defaults(command=function)
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    return parser


def add_allow_host(group: Any) -> None:
    group.add_argument("--allow-host", action="append", metavar="HOST", help="allow this private host; repeatable")


def add_sources(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("sources")
    group.add_argument(
        "--docs", action="append", metavar="PATH", help="search a folder, file, JSONL or ZIM; repeatable"
    )
    group.add_argument("--web", action=argparse.BooleanOptionalAction, help="use the web (default: unless --docs)")
    group.add_argument("--search", action="append", metavar="NAMES", help="search providers to try, in order")
    group.add_argument("--deny", action="append", metavar="SITES", help="never show or open these hosts or paths")
    group.add_argument("--only", action="append", metavar="SITES", help="show and open only these hosts or paths")
    add_allow_host(group)


def add_output(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--quiet", action="store_true", help="show no progress")
    parser.add_argument("--output-dir", metavar="DIR", help="where runs are saved (default: output)")


def add_research(parser: argparse.ArgumentParser) -> None:
    efforts = ["quick", "standard", "deep", "heavy"]
    parser.add_argument("--effort", choices=efforts, help="default: standard with a model, else quick")
    parser.add_argument("--solo", action="store_true", default=None, help="one agent with all the tools, not a team")
    parser.add_argument(
        "--library",
        action=argparse.BooleanOptionalAction,
        help="start from the library and save to it (default: reports, deep and heavy, but no batch)",
    )
    parser.add_argument(
        "--interactive", action="store_true", default=None, help="let researchers click buttons and send POST forms"
    )
    add_output(parser)
    add_sources(parser)
    add_mcp_server(parser)
    add_models(parser)
    add_limits(parser)


def add_schema(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--schema", dest="answer_schema", metavar="FILE", help="answer in the shape of a JSON Schema")


def add_mcp_server(parser: argparse.ArgumentParser) -> None:
    summary = "give the agents the tools of this MCP server: a command line or an http(s) address; repeatable"
    parser.add_argument("--mcp-server", dest="mcp_servers", action="append", metavar="SERVER", help=summary)


def add_models(parser: argparse.ArgumentParser) -> None:
    models = parser.add_argument_group("models")
    models.add_argument("--model-id", metavar="ID", help="any LiteLLM model, or `embedded`, which needs no key")
    models.add_argument("--api-base", metavar="URL", help="the address of your own model server")
    for role in ("manager", "researcher", "planner", "writer", "verifier", "vision"):
        models.add_argument(f"--{role}-model", metavar="ID", help=f"another model for the {role} role")
    models.add_argument(
        "--guided",
        choices=["auto", "on", "off"],
        help="short prompts and replies bound to a schema (default: auto, for small local models)",
    )
    add_profile(models, "how the model was trained to work (default: what a transformers/ model's files say)")
    models.add_argument("--fallback-model", metavar="ID", help="is used when a model keeps failing")
    models.add_argument("--context-window", metavar="TOKENS", help="for models that LiteLLM does not list")
    models.add_argument("--max-reply-tokens", metavar="N", help="the limit on one reply, thinking included")
    models.add_argument("--price", metavar="IN,OUT", help="dollars per million tokens")
    models.add_argument("--temperature", metavar="T")
    models.add_argument("--reasoning-effort", metavar="LEVEL")


def add_profile(group: Any, summary: str) -> None:
    group.add_argument("--profile", choices=["standard", "guided", "compact", "rounds"], help=summary)


def add_limits(parser: argparse.ArgumentParser) -> None:
    limits = parser.add_argument_group("limits")
    limits.add_argument("--max-cost", metavar="DOLLARS")
    limits.add_argument("--max-tokens", metavar="N")
    limits.add_argument("--max-time", metavar="SECONDS")
    limits.add_argument("--max-steps", metavar="N", help="for each agent")
    limits.add_argument("--researchers", metavar="N", help="how many work at once, 1 to 8 (default: 3)")
    limits.add_argument("--attempts", metavar="N", help="in heavy mode (default: 3)")
    limits.add_argument("--sandbox", choices=["auto", "bubblewrap", "landlock", "monty", "none"], help="for the code")
