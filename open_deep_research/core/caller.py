"""The program that started a run: how it cancels the run, and the event loop on which its coroutines are awaited."""

import asyncio
import inspect
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from contextvars import Context, ContextVar, copy_context
from dataclasses import dataclass, field
from functools import cache
from typing import Any, TypeVar

from open_deep_research.core.budget import Budget
from open_deep_research.core.errors import Cancelled

T = TypeVar("T")
POLL_SECONDS = 0.05
_current: ContextVar["Caller"] = ContextVar("caller")
_starting = threading.Lock()


@dataclass(frozen=True)
class Caller:
    loop: asyncio.AbstractEventLoop | None = None
    """None if the caller is not asynchronous, or blocks its loop while it waits."""
    budget: Budget = field(default_factory=Budget)
    """The parent of its run's budget, so cancelling this one stops the run."""
    variables: Context = field(default_factory=copy_context)

    @classmethod
    def current(cls) -> "Caller":
        """Return the caller whose `start` made this thread. In any other thread, return one that never cancels."""
        return _current.get(None) or cls()

    def start(self, work: Callable[[], T]) -> Future[T]:
        """Do work in a new thread. Any run that it starts belongs to this caller."""
        future: Future[T] = Future()
        future.set_running_or_notify_cancel()

        def run() -> None:
            _current.set(self)
            try:
                future.set_result(work())
            except BaseException as error:
                future.set_exception(error)

        # Not the loop's executor: runs are long, and would use up the few threads that it has.
        threading.Thread(target=self.variables.copy().run, args=(run,), daemon=True).start()
        return future

    def resolve(self, value: T | Awaitable[T], check: Callable[[], None] | None = None) -> T:
        """Return what a function of the caller's gave, after awaiting it on the caller's loop if it needs that.

        If `check` raises, the coroutine is cancelled. By default it does so when the caller cancels.
        """
        if not inspect.isawaitable(value):
            return value
        check = check or self.budget.check_cancelled
        try:
            check()
            loop = self.loop or _shared_loop()
            future = self.variables.copy().run(lambda: asyncio.run_coroutine_threadsafe(_awaited(value), loop))
        except BaseException:
            if inspect.iscoroutine(value):
                value.close()
            raise
        try:
            while not future.done():
                wait([future], POLL_SECONDS)
                check()
            return future.result()
        finally:
            future.cancel()

    def listener(self, on_event: Callable[[Any], object]) -> Callable[[Any], None]:
        """Wrap a listener that may be asynchronous. Each event is handled before the next, until the caller cancels."""

        def listen(event: Any) -> None:
            if not self.budget.is_cancelled:
                handling = on_event(event)
                # The run stops at its next request. Until then it must be able to log.
                with suppress(Cancelled):
                    self.resolve(handling)

        return listen


async def _awaited(value: Awaitable[T]) -> T:
    return await value


def _shared_loop() -> asyncio.AbstractEventLoop:
    """Return the loop for callers without one. It lasts, since a tool's connections belong to one loop."""
    with _starting:
        return _start_loop()


@cache
def _start_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop
