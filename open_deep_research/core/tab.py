"""What one attempt of a run has cost at most, written down before each model call so that a crash cannot hide it."""

import math
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from open_deep_research.core.errors import BudgetExceededError, SetupError

_ROUNDING = 2e-6


class Spend(NamedTuple):
    dollars: float = 0.0
    tokens: float = 0


UNLIMITED = Spend(math.inf, math.inf)


class Tab:
    """Counts a call as the most that it can cost until its bill is known. Calls taken from a log cost it nothing."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self.open(UNLIMITED, None)

    def open(self, limit: Spend, record: Callable[[Spend], None] | None) -> None:
        """Start from nothing. `record` stores each new total, or raises SetupError, and then no call is made."""
        self.limit, self._record, self._drawn = limit, record, Spend()

    def draw(self, most: Spend) -> None:
        """Count a call that is about to be made, or raise BudgetExceededError if it could pass the limit."""
        with self._lock:
            drawn = Spend(self._drawn.dollars + most.dollars, self._drawn.tokens + most.tokens)
            if drawn.dollars > self.limit.dollars + _ROUNDING:
                raise BudgetExceededError.reached("cost")
            if drawn.tokens > self.limit.tokens:
                raise BudgetExceededError.reached("token")
            if self._record:
                self._record(drawn)
            self._drawn = drawn

    def correct(self, most: Spend, billed: Spend) -> None:
        """Replace what was drawn for a call with its bill."""
        with self._lock:
            self._drawn = Spend(
                self._drawn.dollars - most.dollars + billed.dollars, self._drawn.tokens - most.tokens + billed.tokens
            )
            if self._record:
                # The reply is paid for, so it must not be lost over this.
                with suppress(SetupError):
                    self._record(self._drawn)
