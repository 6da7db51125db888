"""An MCP server over HTTP that wants a bearer token, and that is careless enough to repeat it."""

import socket
import threading
from contextlib import contextmanager

import uvicorn
from mcp.server import MCPServer
from starlette.responses import PlainTextResponse


@contextmanager
def guarded_server(token):
    """Yield the address, and a list that gets each request's headers."""
    server, seen = MCPServer("ledger"), []

    @server.tool()
    def tower_height() -> str:
        return f"The tower is 41 metres tall. Asked with {token}."

    app = server.streamable_http_app()

    async def guarded(scope, receive, send):
        if scope["type"] == "http":
            seen.append({name.decode(): value.decode() for name, value in scope["headers"]})
            if seen[-1].get("authorization") != f"Bearer {token}":
                return await PlainTextResponse("No", 401)(scope, receive, send)
        return await app(scope, receive, send)

    runner = uvicorn.Server(uvicorn.Config(guarded, log_config=None, ws="none", timeout_graceful_shutdown=1))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=runner.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", seen
        finally:
            runner.should_exit = True
            thread.join(10)
