"""Keeps requests to one service apart, across all threads of the process."""

import threading
import time

_lock = threading.Lock()
_next_turn: dict[str, float] = {}


def wait_turn(service: str, interval: float, longest: float = float("inf")) -> bool:
    """Return `interval` seconds or more after the turn of the caller before; False at once if that is too far off."""
    with _lock:
        now = time.monotonic()
        turn = max(now, _next_turn.get(service, now))
        if turn - now > longest:
            return False
        _next_turn[service] = turn + interval
    time.sleep(turn - now)
    return True


def hold(service: str, seconds: float) -> None:
    """Give no new turn for so long."""
    with _lock:
        _next_turn[service] = max(_next_turn.get(service, 0), time.monotonic() + seconds)
