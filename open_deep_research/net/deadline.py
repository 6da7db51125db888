"""A limit on a whole exchange. Socket timeouts cannot give one: they start again with each byte, and omit DNS."""

import socket
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from contextvars import ContextVar
from typing import TypeVar

from open_deep_research.core.budget import Budget

T = TypeVar("T")

_current: ContextVar["Deadline"] = ContextVar("deadline")


class Deadline:
    """Runs one job for `seconds`. The job may earn more time, up to `longest` in all, and waits on `budget`."""

    def __init__(self, seconds: float, longest: float = 0, budget: Budget | None = None) -> None:
        self.budget = budget or Budget()
        self._seconds = seconds
        self._start = time.monotonic()
        self._end = self._start + seconds
        self._last_end = self._start + max(seconds, longest)
        self._lock = threading.Lock()
        self._socket: socket.socket | None = None
        self._abandoned = False

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._start

    @property
    def remaining(self) -> float:
        return self._end - time.monotonic()

    def extend(self, seconds: float) -> None:
        # Time cannot be saved up, or a fast start would pay for minutes of dripping.
        self._end = min(self._end + seconds, time.monotonic() + self._seconds, self._last_end)

    def sleep_uncounted(self, seconds: float) -> None:
        """Wait on the budget, and give the job that time back."""
        self._start += seconds
        self._end += seconds
        self._last_end += seconds
        self.budget.sleep(seconds)

    def run(self, job: Callable[[], T]) -> T:
        """Return what `job` returns, or raise TimeoutError and cut the connection that it waits on."""
        outcome: Future[T] = Future()

        def work() -> None:
            _current.set(self)
            try:
                outcome.set_result(job())
            except BaseException as error:
                outcome.set_exception(error)
            finally:
                self.watch(None)

        threading.Thread(target=work, name="odr-request", daemon=True).start()
        try:
            while not wait([outcome], max(self.remaining, 0)).done:
                if self.remaining <= 0:
                    raise TimeoutError
        except BaseException:
            self._abandon()
            raise
        return outcome.result()

    def watch(self, connection: socket.socket | None) -> None:
        with self._lock:
            if self._socket:
                self._socket.close()
                self._socket = None
            if connection:
                if self._abandoned:
                    raise TimeoutError
                # A duplicate, because starting TLS detaches the original.
                self._socket = socket.fromfd(connection.fileno(), socket.AF_INET, socket.SOCK_STREAM)

    def _abandon(self) -> None:
        with self._lock, suppress(OSError):
            self._abandoned = True
            if self._socket:
                self._socket.shutdown(socket.SHUT_RDWR)


def watch(connection: socket.socket | None) -> None:
    """Name the socket to cut if the calling job runs out of time; None when the job has finished with it."""
    if deadline := _current.get(None):
        deadline.watch(connection)
