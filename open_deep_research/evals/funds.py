"""Divides a batch's money among its tasks, so that those that start can be finished."""

import math
import statistics
from collections.abc import Iterable

from open_deep_research.core.budget import Allowance
from open_deep_research.evals.plan import Pending
from open_deep_research.evals.results import Row

_ROUNDING = 1e-9


class Funds:
    """What is left under a batch's cost limit. The caller keeps threads apart.

    Args:
        dollars: The limit, less what earlier sessions spent.
        first_guess: What a task is expected to cost until one has finished.
        task_limit: The most that one task may spend.
        rows: The results so far.
    """

    def __init__(self, dollars: float, first_guess: float, task_limit: float, rows: Iterable[Row]) -> None:
        self._dollars, self._first_guess, self._task_limit = dollars, first_guess, task_limit
        self._given: dict[str, Allowance] = {}
        self._too_little: dict[str, float] = {}
        """For each task that ran out, what it had left: not enough for its next call."""
        self._costs: list[float] = []
        for row in rows:
            self.learn(row)

    def learn(self, row: Row) -> None:
        if row["status"] != "failed" and row["cost_usd"] is not None:
            self._costs.append(cost_in(row))

    def allot(self, pending: Pending, places: int) -> Allowance | None:
        """Set money aside for the first of `places` tasks that could start now. Return None if it must wait."""
        task_id = pending.task.task_id
        if math.isinf(self._dollars):
            return Allowance()
        free = self._dollars - sum(allowance.dollars for allowance in self._given.values())
        expected, too_little = self._cautious_cost(), self._too_little.get(task_id)
        needed = max(expected - pending.paid, expected / 2, 2 * (too_little or 0))
        has_more = too_little is None or free > too_little + _ROUNDING
        if has_more and needed <= free + _ROUNDING:
            # What is spare goes along too, since a task that runs out has to wait and replay its log.
            sharers = min(places, (free + _ROUNDING) // needed) if needed else places
        elif has_more and not self._given and self._mean_cost() - pending.paid <= free + _ROUNDING:
            # Alone, it can keep no other task from finishing.
            sharers = 1
        else:
            return None
        self._given[task_id] = Allowance(max(free, 0) / sharers)
        return self._given[task_id]

    def settle(self, task_id: str) -> None:
        """Take back what a task did not spend."""
        if allowance := self._given.pop(task_id, None):
            self._dollars -= allowance.billed
            if allowance.has_run_out:
                self._too_little[task_id] = max(allowance.left, 0)

    def _mean_cost(self) -> float:
        return statistics.fmean(self._costs) if self._costs else 0

    def _cautious_cost(self) -> float:
        """Return a cost that most tasks stay under. The fewer have finished, the wider the margin."""
        if not self._costs:
            return min(self._first_guess, self._task_limit)
        usual = self._mean_cost() + statistics.pstdev(self._costs)
        return min(usual * (1 + 1 / len(self._costs)), self._task_limit)


def cost_in(row: Row) -> float:
    """Return what a task's run and its verdict cost."""
    return float((row["cost_usd"] or 0) + (row.get("judge_cost_usd") or 0))
