"""Rate limits that hold across all threads of the process."""

import math
import threading
import time
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field

from open_deep_research.core.retry import Sleep


@dataclass
class _Queue:
    free_at: float = -math.inf
    paused_until: float = -math.inf
    reserved_until: list[float] = field(default_factory=list)


class RateLimiter:
    """Keeps requests with the same key apart, in the order in which they came. A key names a host or a service."""

    def __init__(self) -> None:
        self._queues: defaultdict[Hashable, _Queue] = defaultdict(_Queue)
        self._lock = threading.Lock()

    def wait_turn(self, key: Hashable, interval: float, sleep: Sleep, longest: float = math.inf) -> bool:
        """Wait until a request may be made.

        Args:
            key: What is limited.
            interval: The seconds that must pass between this request and the next.
            sleep: Does the waiting. If it raises, as `Budget.sleep` does on cancellation, the turn is given back.
            longest: The most seconds to wait.

        Returns:
            True when the turn has come. False, without waiting for it, if it is more than `longest` seconds off.
        """
        give_up = time.monotonic() + longest
        while True:
            with self._lock:
                queue, now = self._queues[key], time.monotonic()
                turn = max(now, queue.free_at, queue.paused_until, *queue.reserved_until)
                if turn > max(now, give_up):
                    return False
                queue.reserved_until.append(turn + interval)
            try:
                sleep(turn - now)
                with self._lock:
                    # A pause that began during the wait sends the caller back into the queue.
                    if queue.paused_until <= turn:
                        queue.free_at = max(queue.free_at, turn + interval)
                        return True
            finally:
                with self._lock:
                    queue.reserved_until.remove(turn + interval)

    def pause(self, key: Hashable, seconds: float) -> None:
        """Give no turn for so long, not even to those who are waiting already. A longer pause stays in force."""
        with self._lock:
            queue = self._queues[key]
            queue.paused_until = max(queue.paused_until, time.monotonic() + seconds)

    def paused_for(self, key: Hashable) -> float:
        """Return the seconds that are left of a pause, or 0."""
        with self._lock:
            return max(self._queues[key].paused_until - time.monotonic(), 0)
