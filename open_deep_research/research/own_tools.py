"""The tools that a run has from its user: a program's own, and those of MCP servers."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from open_deep_research.core.settings import Settings


@contextmanager
def with_servers(
    tools: Sequence[Any], settings: Settings, announce: Callable[[str], object] | None = None
) -> Iterator[list[Any]]:
    """`tools`, then those of the servers in `settings`, which run until the block ends."""
    if not settings.mcp_servers:
        yield list(tools)
        return
    from open_deep_research.agents.mcp_tools import server_tools

    with server_tools(settings.mcp_servers, settings.mcp_seconds, (tool.name for tool in tools), announce) as served:
        yield [*tools, *served]
