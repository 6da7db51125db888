from concurrent.futures import ThreadPoolExecutor

import pytest

from open_deep_research.core.budget import Budget
from open_deep_research.core.errors import Cancelled
from open_deep_research.core.rate_limit import RateLimiter


def test_threads_get_turns_an_interval_apart_and_keys_are_independent():
    limiter, waits = RateLimiter(), []
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda key: limiter.wait_turn(key, 100, waits.append), "aaaab"))
    assert sorted(waits) == pytest.approx([0, 0, 100, 200, 300], abs=5)


def test_a_turn_that_is_too_far_off_is_refused_without_waiting():
    limiter, waits = RateLimiter(), []
    assert limiter.wait_turn("a", 100, waits.append, longest=0)
    assert not limiter.wait_turn("a", 100, waits.append, longest=50)
    assert waits == [0]


def test_a_cancelled_caller_gives_its_turn_back():
    limiter, budget, waits = RateLimiter(), Budget(), []
    limiter.wait_turn("a", 100, budget.sleep)
    budget.cancel()
    with pytest.raises(Cancelled):
        limiter.wait_turn("a", 100, budget.sleep)
    limiter.wait_turn("a", 100, waits.append)
    assert waits == pytest.approx([100], abs=5)


def test_a_pause_holds_back_a_caller_that_is_already_waiting():
    limiter, waits = RateLimiter(), []

    def sleep(seconds):
        if not waits:
            limiter.pause("a", 100)
        waits.append(seconds)

    assert limiter.wait_turn("a", 0, sleep)
    assert waits == pytest.approx([0, 100], abs=5)


def test_a_short_pause_does_not_cut_a_long_one():
    limiter = RateLimiter()
    limiter.pause("a", 100)
    limiter.pause("a", 1)
    assert limiter.paused_for("a") == pytest.approx(100, abs=5)
    assert limiter.paused_for("b") == 0
