"""Sends a model's server no more calls at once than it works on, so that none times out in the server's queue."""

import threading
from collections.abc import Hashable, Iterator
from contextlib import contextmanager

from open_deep_research.core.budget import Budget

_POLL_SECONDS = 0.1
_slots: dict[Hashable, threading.Semaphore] = {}


@contextmanager
def slot(endpoint: Hashable, count: int | None, budget: Budget) -> Iterator[None]:
    """Hold one of the endpoint's `count` slots, which all runs of the process share. None is no limit."""
    if count is None:
        yield
        return
    slots = _slots.setdefault((endpoint, count), threading.Semaphore(count))
    while not slots.acquire(timeout=_POLL_SECONDS):
        budget.check()
    try:
        yield
    finally:
        slots.release()
