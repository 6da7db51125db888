"""`odr mcp`."""

import argparse
from importlib.util import find_spec

from open_deep_research.cli.output import settings_in
from open_deep_research.cli.progress import agent_name, describe
from open_deep_research.core.errors import MissingExtraError
from open_deep_research.core.events import Event
from open_deep_research.core.settings import load_settings


def serve(arguments: argparse.Namespace) -> int:
    if not find_spec("mcp"):
        raise MissingExtraError("odr mcp", "mcp")
    from open_deep_research.server.mcp import serve_on_stdio

    serve_on_stdio(load_settings(**settings_in(arguments)), (lambda event: None) if arguments.quiet else _line)
    return 0


def _line(event: Event) -> str | None:
    line = describe(event)
    return line and ": ".join(filter(None, [agent_name(event.span), line]))
