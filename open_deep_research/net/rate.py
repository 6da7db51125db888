"""Keeps requests to one service apart, across all threads of the process."""

import threading
import time

_lock = threading.Lock()
_next_turn: dict[str, float] = {}


def wait_turn(service: str, interval: float) -> None:
    """Return `interval` seconds or more after the turn of the caller before."""
    with _lock:
        now = time.monotonic()
        turn = max(now, _next_turn.get(service, now))
        _next_turn[service] = turn + interval
    time.sleep(turn - now)
