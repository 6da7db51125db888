"""Runs that can be awaited. Each has a thread of its own, and cancelling its task stops it."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import open_deep_research
from open_deep_research.core.caller import Caller
from open_deep_research.core.events import Event, RunStarted
from open_deep_research.core.result import Result

if TYPE_CHECKING:
    from open_deep_research.research.strategies.report.planning import Brief

STOPPING_SECONDS = 5
"""How long a caller waits for a cancelled run to let go of its folder. It starts no request meanwhile."""


async def ask_async(question: str, **arguments: Any) -> Result:
    """Research a question as `ask` does, without blocking the event loop.

    Cancelling the task, as `asyncio.wait_for` does, stops the run and leaves it to be resumed. Asynchronous tools and
    `on_event` run on the caller's loop.

    Raises:
        SetupError: The question is empty, or a setting, key or file is wrong.
    """
    return await _in_thread("ask", question, **arguments)


async def write_report_async(
    topic: str,
    *,
    review_plan: "Callable[[Brief], Brief | Awaitable[Brief | None] | None] | None" = None,
    **arguments: Any,
) -> Result:
    """Write a report as `write_report` does, and be cancelled as `ask_async` is. `review_plan` may be asynchronous."""
    if review_plan:
        arguments["review_plan"] = partial(_review, review_plan)
    return await _in_thread("write_report", topic, **arguments)


async def make_table_async(topic: str, **arguments: Any) -> Result:
    """Make a table as `make_table` does, and be cancelled as `ask_async` is."""
    return await _in_thread("make_table", topic, **arguments)


async def resume_async(run_id: str | Path, **arguments: Any) -> Result:
    """Go on with a run as `resume` does, and be cancelled as `ask_async` is."""
    return await _in_thread("resume", run_id, **arguments)


def _review(review: Callable[["Brief"], Any], plan: "Brief") -> Any:
    return Caller.current().resolve(review(plan))


async def _in_thread(
    name: str, subject: object, /, on_event: Callable[[Event], object] | None = None, **arguments: Any
) -> Result:
    caller, run_id = Caller(asyncio.get_running_loop()), ""

    async def tell(event: Event) -> None:
        if on_event and inspect.isawaitable(handling := on_event(event)):
            await handling

    def listen(event: Event) -> Awaitable[None] | None:
        nonlocal run_id
        if isinstance(event, RunStarted):
            run_id = event.run_id
        return tell(event) if on_event else None

    # Looked up in the thread, because the first use imports for a second or more.
    work = caller.start(lambda: getattr(open_deep_research, name)(subject, on_event=listen, **arguments))
    try:
        await ending_of(work).wait()
    except asyncio.CancelledError as cancellation:
        await stop(caller, work)
        if run_id:
            cancellation.add_note(f"The run was stopped: resume({run_id!r}) goes on from there.")
        raise
    result: Result = work.result()
    return result


def ending_of(work: Future[Any]) -> asyncio.Event:
    """Return an event that is set when the work ends, however it does."""
    loop, ended = asyncio.get_running_loop(), asyncio.Event()
    work.add_done_callback(lambda _: call_from_thread(loop, ended.set))
    return ended


def call_from_thread(loop: asyncio.AbstractEventLoop, function: Callable[..., object], *arguments: object) -> None:
    with suppress(RuntimeError):  # The loop was closed, so nobody is waiting.
        loop.call_soon_threadsafe(function, *arguments)


async def stop(caller: Caller, work: Future[Any]) -> None:
    """Cancel a run, and wait until it can be resumed."""
    caller.budget.cancel()
    with suppress(TimeoutError):
        async with asyncio.timeout(STOPPING_SECONDS):
            await ending_of(work).wait()
