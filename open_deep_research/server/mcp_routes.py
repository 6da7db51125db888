"""The address of the MCP server. Its SDK is an extra, and is loaded for the first client."""

from importlib.util import find_spec
from typing import Any

from fastapi import APIRouter, HTTPException, Request, Response

from open_deep_research.accounts.principal import Right
from open_deep_research.core.errors import MissingExtraError
from open_deep_research.server.rights import Caller, needs
from open_deep_research.server.service import Served

router = APIRouter(tags=["MCP"], dependencies=[needs(Right.ASK)])
_MESSAGE = {"schema": {"type": "object"}}
_REPLIES: dict[int | str, dict[str, Any]] = {
    status: {"description": "A JSON-RPC message", "content": {"application/json": _MESSAGE, "text/event-stream": {}}}
    for status in (200, 400, 406, 415)
}
_BODY = {"requestBody": {"required": True, "content": {"application/json": _MESSAGE}}}


@router.post("/mcp", response_class=Response, responses=_REPLIES, openapi_extra=_BODY)
def call_mcp(request: Request, service: Served, caller: Caller) -> Response:
    """Speak the Model Context Protocol over Streamable HTTP, with no session."""
    if not find_spec("mcp"):
        raise HTTPException(404, str(MissingExtraError("MCP over HTTP", "mcp")))
    from open_deep_research.server.mcp_http import McpResponse, create_http_server

    state = request.app.state
    if not hasattr(state, "mcp_server"):
        state.mcp_server = create_http_server()
    return McpResponse(state.mcp_server, service, caller)
