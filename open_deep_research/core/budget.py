"""Nested limits on steps, tokens, money and time. Cancelling a budget also cancels its children."""

import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from open_deep_research.core.errors import BudgetExceededError, Cancelled, Limit, SetupError
from open_deep_research.core.result import Usage
from open_deep_research.core.tab import Spend, Tab

T = TypeVar("T")
_POLL_SECONDS = 0.1
_SHORTEST_REPLY = 128
_ROUNDING = 1e-9


class Limits(NamedTuple):
    steps: float = math.inf
    """Model calls."""
    tokens: float = math.inf
    cost: float = math.inf
    seconds: float = math.inf


class Price(NamedTuple):
    """Dollars per token."""

    input: float = 0.0
    output: float = 0.0

    @classmethod
    def per_million(cls, input_dollars: float, output_dollars: float) -> "Price":
        return cls(input_dollars / 1e6, output_dollars / 1e6)

    def of(self, input_tokens: float, output_tokens: float) -> float:
        return input_tokens * self.input + output_tokens * self.output


@dataclass
class Hold:
    """The tokens and money reserved for one model call in flight."""

    output_tokens: int
    tokens: int
    cost: float
    is_shortened: bool = False
    """Whether the allowance leaves room only for a shorter reply than the limits do."""
    billed: float = 0.0
    """Set to the call's cost once that is known."""
    billed_tokens: int = 0
    forfeited: bool = False
    """Set when the call was abandoned: the provider may bill it, so it keeps counting against the limits."""


@dataclass
class Allowance:
    """Money that a batch sets aside for a task.

    Unlike a limit, the agents cannot see it, so it never makes an answer worse. When a call does not fit, the run is
    cancelled, to be resumed. Calls that are taken from a log cost it nothing.
    """

    dollars: float = math.inf
    billed: float = 0.0
    """An abandoned call counts as the most that it can cost."""
    has_run_out: bool = False
    holds: list[Hold] = field(default_factory=list)

    @property
    def left(self) -> float:
        return self.dollars - self.billed


class Budget:
    """Limits, and the usage counted against them. Usage also counts against every parent budget."""

    def __init__(
        self,
        limits: Limits = Limits(),  # noqa: B008
        parent: "Budget | None" = None,
        allowance: Allowance | None = None,
        tab: Tab | None = None,
    ) -> None:
        self.limits = limits
        self.allowance: Allowance = allowance or (parent.allowance if parent else Allowance())
        self.tab: Tab | None = tab or (parent.tab if parent else None)
        self.usage = Usage()
        self._self_and_parents: tuple[Budget, ...] = (self, *parent._self_and_parents) if parent else (self,)
        self._changed: threading.Condition = parent._changed if parent else threading.Condition()
        self._started = time.monotonic()
        self._cancelled = False
        self._tokens = 0
        self._cost = 0.0
        self._holds: list[Hold] = []

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._started

    def left(self, *, less_holds: bool = False) -> Limits:
        """Return what remains under the tightest of this budget and its parents."""
        with self._changed:
            each = [budget._own_left(less_holds) for budget in self._self_and_parents]
        return Limits(*(max(0, min(amounts)) for amounts in zip(*each, strict=True)))

    def _own_left(self, less_holds: bool) -> Limits:
        holds = self._holds if less_holds else []
        return Limits(
            self.limits.steps - self.usage.model_calls - len(holds),
            self.limits.tokens - self._tokens - sum(hold.tokens for hold in holds),
            self.limits.cost - self._cost - sum(hold.cost for hold in holds),
            self.limits.seconds - self.elapsed,
        )

    def share(self, fraction: float) -> "Budget":
        """Create a child budget with a fraction of what is left."""
        return self.shares(fraction, 1, 1)[0]

    def shares(self, fraction: float, workers: int, at_once: int) -> list["Budget"]:
        """Divide `fraction` of what is left among workers, of which `at_once` run at a time.

        Steps are not divided. Workers that start first get earlier deadlines, which leaves time for those in the queue.
        """
        steps, tokens, cost, seconds = (amount * fraction for amount in self.left())
        turns = math.ceil(workers / at_once)
        deadlines = (seconds * (worker // at_once + 1) / turns for worker in range(workers))
        return [Budget(Limits(steps, tokens / workers, cost / workers, deadline), self) for deadline in deadlines]

    def cancel(self) -> None:
        self._cancelled = True

    @property
    def is_cancelled(self) -> bool:
        return self.allowance.has_run_out or any(budget._cancelled for budget in self._self_and_parents)

    def check_cancelled(self) -> None:
        if self.is_cancelled:
            raise Cancelled

    def check(self) -> None:
        """Raise `Cancelled` if the run was cancelled, or `BudgetExceededError` if its time is up."""
        self.check_cancelled()
        if any(budget.elapsed >= budget.limits.seconds for budget in self._self_and_parents):
            raise BudgetExceededError.reached("time")

    def affords(self, input_tokens: int, price: Price, calls: int = 1) -> Limit | None:
        """Return the limit that `calls` more calls of this size would exceed, or None if they fit."""
        return _exceeded_limit(self.left(), calls, input_tokens * calls, price)

    @contextmanager
    def hold(self, input_tokens: int, most_output: int, price: Price) -> Iterator[Hold]:
        """Reserve the most that a call can cost, so that concurrent calls cannot exceed a limit together.

        Raises:
            BudgetExceededError: The call does not fit, even with a short reply.
            Cancelled: The run was cancelled, or its allowance has run out.
        """
        with self._changed:
            while not (hold := self._hold_that_fits(input_tokens, most_output, price)):
                self._changed.wait(_POLL_SECONDS)
            places = [self.allowance.holds, *(budget._holds for budget in self._self_and_parents)]
            for holds in places:
                holds.append(hold)
        try:
            with self._on_tab(hold):
                yield hold
        finally:
            with self._changed:
                for holds in places:
                    holds[:] = [other for other in holds if other is not hold]
                self.allowance.billed += hold.cost if hold.forfeited else hold.billed
                for budget in self._self_and_parents if hold.forfeited else ():
                    budget._tokens += hold.tokens
                    budget._cost += hold.cost
                self._changed.notify_all()

    @contextmanager
    def _on_tab(self, hold: Hold) -> Iterator[None]:
        most = Spend(hold.cost, hold.tokens)
        if self.tab:
            self.tab.draw(most)
        try:
            yield
        finally:
            if self.tab and not hold.forfeited:
                self.tab.correct(most, Spend(hold.billed, hold.billed_tokens))

    def _hold_that_fits(self, input_tokens: int, most_output: int, price: Price) -> Hold | None:
        """Return None if the call must wait for those in flight."""
        self.check()
        if limit := self.affords(input_tokens, price):
            raise BudgetExceededError.reached(limit)
        allowance = self.allowance
        if allowance.left < price.of(input_tokens, min(most_output, _SHORTEST_REPLY)):
            if allowance.holds:
                # They are paid for, so their replies are worth logging.
                return None
            allowance.has_run_out = True
            raise Cancelled
        wanted = _affordable_output(self.left(), input_tokens, most_output, price)
        output = _affordable_output(Limits(cost=allowance.left), input_tokens, wanted, price)
        hold = Hold(output, input_tokens + output, price.of(input_tokens, output), is_shortened=output < wanted)
        free = self.left(less_holds=True)
        free_cost = min(free.cost, allowance.left - sum(other.cost for other in allowance.holds))
        return hold if free.steps >= 1 and free.tokens >= hold.tokens and free_cost + _ROUNDING >= hold.cost else None

    def charge(self, usage: Usage) -> None:
        with self._changed:
            for budget in self._self_and_parents:
                budget.usage += usage
                budget._tokens += usage.tokens
                budget._cost += usage.cost_usd or 0

    def sleep(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while (remaining := until - time.monotonic()) > 0:
            self.check()
            time.sleep(min(remaining, _POLL_SECONDS))

    def wait_for(self, work: Callable[[], T]) -> T:
        """Run blocking work in a thread, and stop waiting for it when the time is up or the run is cancelled."""
        self.check()
        future: Future[T] = Future()
        done = threading.Lock()
        done.acquire()

        def run() -> None:
            try:
                future.set_result(work())
            except BaseException as error:
                future.set_exception(error)
            done.release()

        threading.Thread(target=run, daemon=True).start()
        while not done.acquire(timeout=_POLL_SECONDS):
            self.check()
        return future.result()

    def in_parallel(self, jobs: Sequence[Callable[[], T]], at_once: int) -> list[T]:
        """Run jobs in threads, and return their results in order.

        Ctrl-C, cancellation or a `SetupError` in one job cancels the others.
        """
        if len(jobs) < 2:
            return [job() for job in jobs]
        with ThreadPoolExecutor(at_once) as pool:
            try:
                futures = [pool.submit(job) for job in jobs]
                for future in as_completed(futures):
                    future.result()
            except (KeyboardInterrupt, Cancelled, SetupError):
                self.cancel()
                pool.shutdown(cancel_futures=True)
                raise
        return [future.result() for future in futures]


def _exceeded_limit(left: Limits, calls: int, input_tokens: int, price: Price) -> Limit | None:
    output_tokens = _SHORTEST_REPLY * calls
    needed = Limits(calls, input_tokens + output_tokens, price.of(input_tokens, output_tokens), 1e-9)
    names: tuple[Limit, ...] = ("step", "token", "cost", "time")
    return next((name for name, have, need in zip(names, left, needed, strict=True) if have < need), None)


def _affordable_output(left: Limits, input_tokens: int, most: int, price: Price) -> int:
    by_cost = (left.cost - price.of(input_tokens, 0)) / price.output if price.output else math.inf
    return int(min(most, left.tokens - input_tokens, by_cost))
