"""A run's events as an iterator."""

import asyncio
import inspect
import threading
import weakref
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import Future, wait
from functools import partial
from queue import SimpleQueue
from typing import Any

from open_deep_research.core.caller import POLL_SECONDS, Caller
from open_deep_research.core.errors import SetupError
from open_deep_research.core.events import Event, RunEnded, RunStarted
from open_deep_research.core.result import Result
from open_deep_research.research.asynchronous import STOPPING_SECONDS, call_from_thread, stop


class EventStream:
    """The events of one run, for `for` or `async for`. The run starts with the loop and stops if the loop is left.

    Attributes:
        run_id: The run's id, from its first event on.
        result: The result, from its last event on. It stays None if the run was stopped.
    """

    def __init__(self, run: Callable[..., Result]) -> None:
        self.run_id = ""
        self.result: Result | None = None
        self._run: Callable[..., Result] | None = run
        self._handled = threading.Semaphore(0)

    # Only the loop may hold these generators, so that leaving it closes them.
    def __iter__(self) -> Iterator[Event]:
        caller, events = Caller(), SimpleQueue[Event | None]()
        work = self._start(caller, events.put)
        try:
            while event := events.get():
                yield event
                self._handled.release()
            self._keep(work.result())
        finally:
            caller.budget.cancel()
            wait([work], STOPPING_SECONDS)

    def __aiter__(self) -> AsyncIterator[Event]:
        loop = asyncio.get_running_loop()
        caller = Caller(loop)

        async def iterate() -> AsyncIterator[Event]:
            events = asyncio.Queue[Event | None]()
            work = self._start(caller, partial(call_from_thread, loop, events.put_nowait))
            try:
                while event := await events.get():
                    yield event
                    self._handled.release()
                self._keep(work.result())
            finally:
                await stop(caller, work)

        iterator = iterate()
        # After a `break`, asyncio closes the generator only when the loop is next free.
        weakref.finalize(iterator, caller.budget.cancel)
        return iterator

    def _start(self, caller: Caller, deliver: Callable[[Event | None], object]) -> Future[Result]:
        run, self._run = self._run, None
        if run is None:
            raise SetupError("A stream can be read once. To go on with its run, use stream(resume, run_id)")

        def hand_over(event: Event) -> None:
            if isinstance(event, RunStarted):
                self.run_id = event.run_id
            elif isinstance(event, RunEnded):
                self.result = event.result
            deliver(event)
            # The run keeps pace with its reader, so that it spends nothing after the event at which the reader left.
            while not (caller.budget.is_cancelled or self._handled.acquire(timeout=POLL_SECONDS)):
                continue

        work = caller.start(partial(run, on_event=hand_over))
        work.add_done_callback(lambda _: deliver(None))
        return work

    def _keep(self, result: Result) -> None:
        self.run_id, self.result = result.run_id, result


def stream(function: Callable[..., Result], /, *arguments: Any, **options: Any) -> EventStream:
    """Return the events of a run, to be read with `for` or `async for`.

    Args:
        function: `ask`, `write_report`, `make_table`, `resume` or another function that takes `on_event`.
        *arguments: Its arguments, such as the question.
        **options: Its other arguments and settings.

    Raises:
        SetupError: The function is missing or asynchronous, or `on_event` is given. What the function raises is raised
            by the loop.
    """
    if not callable(function) or inspect.iscoroutinefunction(function):
        raise SetupError("Give stream a plain function first, also for `async for`: stream(ask, question)")
    if "on_event" in options:
        raise SetupError("A stream takes no on_event: handle the events in the loop")
    return EventStream(partial(function, *arguments, **options))
