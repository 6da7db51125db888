"""Retries with exponential backoff, for every call to an outside service."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from tenacity import RetryCallState, Retrying, retry_if_exception_type

from open_deep_research.core.errors import ResearchError

T = TypeVar("T")
Sleep = Callable[[float], None]
"""Waits for some seconds. `Budget.sleep` is one that raises on cancellation and at the time limit."""


class TransientError(ResearchError):
    """A failure that may be gone in a moment.

    Attributes:
        retry_after: The seconds that the service asked to wait, if it said.
        rate_limited: Whether the service asked to slow down.
        attempts: How many attempts `retry` had made when this one failed.
    """

    def __init__(self, message: str, retry_after: float | None = None, *, rate_limited: bool = False) -> None:
        super().__init__(message)
        self.retry_after = retry_after
        self.rate_limited = rate_limited
        self.attempts = 1


@dataclass(frozen=True)
class RetryPolicy:
    """How often to try, and how long to wait. The wait doubles from `first_wait` up to `longest_backoff` seconds."""

    attempts: int
    first_wait: float
    longest_backoff: float = math.inf
    jitter: float = 0.0
    """Each backoff is longer by a random fraction up to this one, so that threads do not return together."""
    attempts_when_rate_limited: int | None = None

    def allows_retry(self, error: TransientError) -> bool:
        """Return whether an attempt is left after this failure."""
        if error.rate_limited and self.attempts_when_rate_limited:
            return error.attempts < self.attempts_when_rate_limited
        return error.attempts < self.attempts

    def wait_after(self, error: TransientError) -> float:
        """Return the backoff in seconds, or the wait that the service asked for if that is longer."""
        backoff = min(self.first_wait * 2.0 ** (error.attempts - 1), self.longest_backoff)
        return max(error.retry_after or 0, backoff * random.uniform(1, 1 + self.jitter))


def retry(
    work: Callable[[], T],
    policy: RetryPolicy,
    sleep: Sleep,
    before_wait: Callable[[TransientError, float], None] | None = None,
) -> T:
    """Call `work` until it raises no `TransientError`, and return its result.

    Args:
        work: Makes one attempt.
        policy: The number of attempts and the waits between them.
        sleep: Does the waiting. Pass `Budget.sleep`, so that cancellation and time limits end the retries.
        before_wait: Is given the failure and the seconds that will be waited. It may raise to give up.

    Raises:
        TransientError: The last one, when no attempt is left. Any other error passes through at once.
    """

    def wait(state: RetryCallState) -> float:
        error = state.outcome.exception() if state.outcome else None
        assert isinstance(error, TransientError)
        error.attempts = state.attempt_number
        if not policy.allows_retry(error):
            raise error
        seconds = policy.wait_after(error)
        if before_wait:
            before_wait(error, seconds)
        return seconds

    return Retrying(retry=retry_if_exception_type(TransientError), wait=wait, sleep=sleep)(work)
