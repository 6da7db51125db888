import pytest

from open_deep_research.core.budget import Budget
from open_deep_research.core.errors import Cancelled, ModelError
from open_deep_research.core.retry import RetryPolicy, TransientError, retry


class Flaky:
    def __init__(self, *failures):
        self.failures, self.calls = list(failures), 0

    def __call__(self):
        self.calls += 1
        if self.failures:
            raise self.failures.pop(0)
        return "done"


def down(times, **details):
    return Flaky(*(TransientError("down", **details) for _ in range(times)))


def test_waits_double_up_to_the_longest_backoff():
    waits = []
    assert retry(down(4), RetryPolicy(5, 1, longest_backoff=5), waits.append) == "done"
    assert waits == [1, 2, 4, 5]


def test_the_wait_that_the_service_asks_for_wins_only_when_it_is_longer():
    waits = []
    retry(down(3, retry_after=3), RetryPolicy(5, 1), waits.append)
    assert waits == [3, 3, 4]


def test_jitter_only_lengthens_a_wait():
    waits = []
    retry(down(20), RetryPolicy(21, 1, longest_backoff=1, jitter=0.2), waits.append)
    assert all(1 <= wait <= 1.2 for wait in waits)
    assert len(set(waits)) > 1


@pytest.mark.parametrize(("rate_limited", "attempts"), [(False, 2), (True, 4)])
def test_the_last_failure_is_raised_with_the_number_of_attempts(rate_limited, attempts):
    work, waits = down(9, rate_limited=rate_limited), []
    with pytest.raises(TransientError) as caught:
        retry(work, RetryPolicy(2, 1, attempts_when_rate_limited=4), waits.append)
    assert work.calls == attempts
    assert caught.value.attempts == attempts
    assert len(waits) == attempts - 1


def test_other_errors_are_not_retried():
    work = Flaky(ModelError("refused"))
    with pytest.raises(ModelError):
        retry(work, RetryPolicy(5, 0), Budget().sleep)
    assert work.calls == 1


def test_the_hook_can_give_up_before_a_wait():
    def refuse_long_waits(error, seconds):
        if seconds > 1:
            raise ModelError(f"{error} after {error.attempts}")

    waits = []
    with pytest.raises(ModelError, match="down after 2"):
        retry(down(9), RetryPolicy(9, 1), waits.append, refuse_long_waits)
    assert waits == [1]


def test_cancellation_ends_the_retries():
    budget, work = Budget(), down(9)
    with pytest.raises(Cancelled):
        retry(work, RetryPolicy(9, 60), budget.sleep, lambda error, seconds: budget.cancel())
    assert work.calls == 1
