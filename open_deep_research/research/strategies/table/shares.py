"""Divides a table's budget among its rows as they start, so that what one leaves goes to the others."""

import math
import threading

from open_deep_research.core.budget import Budget, Limits, Price
from open_deep_research.core.errors import ModelError, ResearchError, SearchError

# Enough to read and audit. Under a tight limit, some whole rows are worth more than a sliver of each.
_LEAST_INPUT, _LEAST_OUTPUT, _LEAST_SECONDS = 14_000, 2_000, 120
_FAILURES_IN_A_ROW = 5


class Shares:
    def __init__(self, budget: Budget, rows: int, at_once: int, price: Price) -> None:
        self._budget, self._unfinished, self._at_once, self._price = budget, rows, at_once, price
        self._failures: list[ResearchError] = []
        self._lock = threading.Lock()

    def next(self) -> Limits:
        """Return the limits of a row that starts now."""
        left = self._budget.left()
        with self._lock:
            rows = self._unfinished
        return Limits(
            tokens=max(left.tokens / rows, _LEAST_INPUT + _LEAST_OUTPUT),
            cost=max(left.cost / rows, self._price.of(_LEAST_INPUT, _LEAST_OUTPUT)),
            seconds=max(left.seconds / math.ceil(rows / self._at_once), _LEAST_SECONDS),
        )

    def finish(self, failure: ResearchError | None) -> None:
        with self._lock:
            self._unfinished -= 1
            self._failures = [*self._failures, failure][-_FAILURES_IN_A_ROW:] if _is_outage(failure) and failure else []

    def check(self) -> None:
        """Raise if the last rows all failed, so that an outage is not waited out once for every row."""
        with self._lock:
            if len(self._failures) >= _FAILURES_IN_A_ROW:
                raise type(self._failures[-1])(str(self._failures[-1]))


def _is_outage(failure: ResearchError | None) -> bool:
    return isinstance(failure, ModelError | SearchError)
