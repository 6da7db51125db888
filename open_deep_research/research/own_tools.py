"""The tools that a run has from its user: a program's own, and those of MCP servers."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from open_deep_research.agents.context import Context
from open_deep_research.core.events import Observed
from open_deep_research.core.settings import Settings
from open_deep_research.runs.folder import SERVER_TOOLS


def descriptions_of(tools: Sequence[Any]) -> list[dict[str, Any]]:
    return [{"name": tool.name, "description": tool.description, "inputs": tool.inputs} for tool in tools]


def record_tools(context: Context, tools: Sequence[Any]) -> None:
    """Log tools that came after the run's first event, so that a replay knows them."""
    if tools:
        context.span.emit(Observed(key=SERVER_TOOLS, kind=SERVER_TOOLS, value=descriptions_of(tools)))


@contextmanager
def with_servers(
    tools: Sequence[Any], settings: Settings, announce: Callable[[str], object] | None = None
) -> Iterator[list[Any]]:
    """Yield `tools` and those of the MCP servers in `settings`, which run until the block ends."""
    if not settings.mcp_servers:
        yield list(tools)
        return
    from open_deep_research.agents.mcp_tools import server_tools

    taken = [tool.name for tool in tools]
    with server_tools(settings.mcp_servers, settings.mcp_seconds, taken, announce, settings.credentials.get) as served:
        yield [*tools, *served]
