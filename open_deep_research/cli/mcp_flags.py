"""The flags of `odr mcp`."""

from typing import Any

from open_deep_research.cli.flags import add_research


def add_mcp(commands: Any) -> None:
    summary = "serve research and the library to other agents, over MCP on stdio"
    parser = commands.add_parser("mcp", help=summary, description=f"S{summary[1:]}. A client cannot widen these flags.")
    parser.set_defaults(command="mcp:serve")
    add_research(parser)
