"""The MCP tools over Streamable HTTP. Each request stands alone, and works in its caller's group with their rights."""

from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from fastapi import HTTPException, Response
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.server.transport_security import TransportSecuritySettings
from mcp.types import CallToolResult, InputRequiredResult, Tool
from pydantic import ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.types import Receive, Scope, Send

from open_deep_research.accounts.errors import ForbiddenError
from open_deep_research.accounts.principal import Principal, Right
from open_deep_research.core.errors import ResearchError
from open_deep_research.core.events import RunKind
from open_deep_research.core.settings import Effort, Settings
from open_deep_research.runs.folder import RunFolder
from open_deep_research.runs.narration import progress_line
from open_deep_research.server.chat.watched_run import WatchedRun
from open_deep_research.server.mcp import IDENTITY, add_tools
from open_deep_research.server.mcp_library import LibraryTools
from open_deep_research.server.mcp_research import ResearchTools, ResultPage, lowered_caps, page_of_result
from open_deep_research.server.mcp_work import tool_error
from open_deep_research.server.rights import require
from open_deep_research.server.service import Service
from open_deep_research.server.shapes import ResearchRequest
from open_deep_research.server.validation import in_plain_words

# Anyone else would get at whole documents, or at the search service, with no run and so with no quota.
_READERS = ("read", "search", "library_search", "library_show", "library_related", "graph_neighbours", "graph_paths")
_RIGHTS = {
    **dict.fromkeys(("ask", "report", "get_result"), Right.ASK),
    **dict.fromkeys(_READERS, Right.SEE_ALL),
    "library_add": Right.EDIT_LIBRARY,
}
# The guard has checked Host and Origin, and knows which of them this server answers to.
_ALREADY_GUARDED = TransportSecuritySettings(enable_dns_rebinding_protection=False)


@dataclass(frozen=True)
class _Visit:
    service: Service
    caller: Principal


_visit: ContextVar[_Visit] = ContextVar("visit")


class _GroupResearch(ResearchTools):
    def __init__(self) -> None:
        super().__init__(lambda: _visit.get().service.settings, progress_line)

    def _find(self, run_id: str) -> RunFolder | None:
        visit = _visit.get()
        return visit.service.find(run_id, visit.caller)

    def _for_reading(self) -> Settings:
        visit = _visit.get()
        visit.service.policy.check_documents()
        # No run would account for what a hosted model charges.
        return visit.service.settings.model_copy(update={"transcription_model": None})

    async def _run(
        self,
        kind: RunKind,
        question: str,
        context: Context[Any, Any],
        effort: Effort | None,
        schema: dict[str, Any] | None = None,
        **caps: float | None,
    ) -> ResultPage:
        visit = _visit.get()

        def settings() -> Settings:
            policy = visit.service.policy_for(visit.caller)
            lowered = lowered_caps(policy.settings, effort, caps)
            asked = ResearchRequest(question=question, report=kind == "report", effort=effort, schema=schema, **lowered)
            return policy.settings_for(asked, [], None)

        run = WatchedRun(visit.service, visit.caller)
        try:
            await run.start(kind, question, await run_in_threadpool(settings))
            with run.stopping_unless_ended():
                await context.report_progress(number := 1, message=f"Run {run.run_id}")
                async for line in run.progress():
                    if line:
                        await context.report_progress(number := number + 1, message=line)
            return page_of_result(run.result(), 1)
        except HTTPException as error:
            raise tool_error(error.detail) from None
        except ValidationError as error:
            raise tool_error(in_plain_words(error.errors()[0] | {"loc": ("body", *error.errors()[0]["loc"])})) from None
        except (ResearchError, OSError) as error:
            raise tool_error(error) from None


class _GroupServer(MCPServer):
    async def list_tools(self) -> list[Tool]:
        return [tool for tool in await super().list_tools() if _visit.get().caller.may(_RIGHTS[tool.name])]

    async def call_tool(
        self, name: str, arguments: dict[str, Any], context: Context[Any, Any] | None = None
    ) -> CallToolResult | InputRequiredResult:
        if name not in _RIGHTS:
            raise ToolError("There is no tool of this name")
        try:
            require(_visit.get().caller, _RIGHTS[name])
        except ForbiddenError as error:
            raise tool_error(error) from None
        return await super().call_tool(name, arguments, context)


def create_http_server() -> MCPServer:
    server = _GroupServer(**IDENTITY, log_level=None, subscriptions=False)
    add_tools(server, _GroupResearch(), LibraryTools(lambda: _visit.get().service.library))
    return server


class McpResponse(Response):
    """Lets the SDK read one request and answer it."""

    def __init__(self, server: MCPServer, service: Service, caller: Principal) -> None:
        super().__init__()
        self._server, self._visit = server, _Visit(service, caller)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # A manager of its own makes the tools run in this task's context, and end with it.
        self._server.streamable_http_app(stateless_http=True, transport_security=_ALREADY_GUARDED)
        manager, previous = self._server.session_manager, _visit.set(self._visit)
        try:
            async with manager.run():
                await manager.handle_request(scope, receive, send)
        finally:
            _visit.reset(previous)
