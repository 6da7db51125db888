"""Keeps all threads of the process to one pace per endpoint."""

import functools
import threading
import time

from open_deep_research.core.budget import Budget


class Pace:
    def __init__(self) -> None:
        self._next_call = 0.0
        self._lock = threading.Lock()

    def pause(self, seconds: float) -> None:
        """One caller was told to slow down, so all do."""
        with self._lock:
            self._next_call = max(self._next_call, time.monotonic() + seconds)

    def wait_turn(self, budget: Budget, per_minute: float | None) -> None:
        while True:
            with self._lock:
                wait = self._next_call - time.monotonic()
                if wait <= 0:
                    self._next_call = time.monotonic() + (60 / per_minute if per_minute else 0)
                    return
            budget.sleep(wait)


@functools.cache
def pace_of(model_id: str, api_base: str | None) -> Pace:
    return Pace()
