"""`odr mcp`."""

import argparse
from importlib.util import find_spec

from open_deep_research.cli.output import settings_in
from open_deep_research.core.errors import MissingExtraError
from open_deep_research.core.settings import load_settings
from open_deep_research.runs.narration import progress_line


def serve(arguments: argparse.Namespace) -> int:
    if not find_spec("mcp"):
        raise MissingExtraError("odr mcp", "mcp")
    from open_deep_research.server.mcp import serve_on_stdio

    describe = (lambda event: None) if arguments.quiet else progress_line
    serve_on_stdio(load_settings(**settings_in(arguments)), describe)
    return 0
