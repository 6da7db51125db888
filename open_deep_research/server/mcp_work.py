"""Runs a tool's blocking work beside the event loop, with progress, cancellation and one-line errors."""

import math
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import wraps
from typing import Annotated, Any, TypeVar

import anyio
from anyio import from_thread, to_thread
from anyio.lowlevel import RunVar, current_token
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import BaseModel, Field

from open_deep_research.core.budget import Budget
from open_deep_research.core.errors import Cancelled, ResearchError, SetupError
from open_deep_research.core.secrets import redact

T = TypeVar("T")
PAGE_SIZE = 20_000
_TOOLS_AT_ONCE = 40
# Not the default threads, or slow tools would leave none to let in the server's other requests.
_threads = RunVar[anyio.CapacityLimiter]("mcp_threads")
PageNumber = Annotated[int, Field(ge=1, description="Which page of a long text")]


class TextPage(BaseModel):
    text: str
    page: int
    pages: int


def page_of(text: str, number: int) -> TextPage:
    """Return one page. Pages end at a line's end where there is one, and put together they are the text."""
    starts = [0]
    while len(text) - (start := starts[-1]) > PAGE_SIZE:
        starts.append(text.rfind("\n", start + PAGE_SIZE // 2, start + PAGE_SIZE) + 1 or start + PAGE_SIZE)
    if number > len(starts):
        raise SetupError(f"There is no page {number}: the last is {len(starts)}")
    return TextPage(text=text[starts[number - 1] : [*starts, len(text)][number]], page=number, pages=len(starts))


def tool_error(problem: Exception | str) -> ToolError:
    return ToolError(" ".join(redact(str(problem)).split()))


async def in_thread(work: Callable[[Budget], T]) -> T:
    """Run work in a thread. Its budget is cancelled when the client cancels the call or goes away."""
    budget = Budget()

    def guarded() -> T:
        try:
            return work(budget)
        except (ResearchError, OSError) as error:
            raise tool_error(error) from None
        except Cancelled:
            raise ToolError("Cancelled") from None

    if _threads.get(None) is None:
        _threads.set(anyio.CapacityLimiter(_TOOLS_AT_ONCE))
    try:
        return await to_thread.run_sync(guarded, abandon_on_cancel=True, limiter=_threads.get())
    finally:
        budget.cancel()


def threaded(tool: Callable[..., T]) -> Callable[..., Awaitable[T]]:
    """Make a blocking function into a tool that runs by `in_thread`, with the same name, description and arguments."""

    @wraps(tool)
    async def run(**arguments: Any) -> T:
        return await in_thread(lambda _: tool(**arguments))

    return run


async def with_progress(context: Context[Any, Any], work: Callable[[Budget, Callable[[str], None]], T]) -> T:
    """Run `work`, which may report lines from any thread. They reach the client in order, before the result."""
    lines, inbox = anyio.create_memory_object_stream[str](math.inf)
    loop = current_token()

    def report(line: str) -> None:
        # A cancelled run still says a few things as it winds down.
        with suppress(anyio.ClosedResourceError, anyio.BrokenResourceError, RuntimeError):
            from_thread.run_sync(lines.send_nowait, line, token=loop)

    async def forward() -> None:
        number = 0
        with inbox:
            async for line in inbox:
                number += 1
                await context.report_progress(number, message=line)

    try:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(forward)
            with lines:
                result = await in_thread(lambda budget: work(budget, report))
    except ExceptionGroup as group:
        raise group.exceptions[0] from None
    return result
