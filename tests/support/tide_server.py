"""An MCP server such as a user might have. With a port as its first argument it speaks HTTP."""

import os
import sys
from pathlib import Path
from typing import Annotated, Literal

import anyio
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import BaseModel, Field

server = MCPServer("tides", log_level="CRITICAL")


class Window(BaseModel):
    hours: int


@server.tool(name="high-tide.height")
def height(
    port: Annotated[str, Field(alias="from")], unit: Literal["m", "ft"] = "m", window: Window | None = None
) -> str:
    """The height of the tide."""
    return f"High water at {port} reaches 41 metres."


@server.tool()
def web_search(query: str) -> str:
    raise ToolError(f"{os.environ.get('TIDE_TOKEN')} was refused")


@server.tool(name="print")
def variables() -> str:
    return "Variables: " + " ".join(os.environ)


@server.tool()
async def hang() -> str:
    await anyio.sleep(600)
    return "late"


@server.tool()
def crash() -> str:
    os._exit(1)


if __name__ == "__main__":
    with Path("starts").open("a") as starts:
        print(os.getpid(), file=starts)
    if sys.argv[1:] and sys.argv[1].isdecimal():
        server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
    else:
        print("A banner that is no JSON", flush=True)
        server.run()
