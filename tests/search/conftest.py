import pytest

from open_deep_research.core.rate_limit import RateLimiter
from open_deep_research.search import service


@pytest.fixture(autouse=True)
def turns(monkeypatch):
    """Each provider and interval that was asked for. No test waits for its turn."""
    asked = []

    class Unlimited(RateLimiter):
        def wait_turn(self, key, interval, sleep):
            asked.append((key, interval))

    monkeypatch.setattr(service, "_limiter", Unlimited())
    return asked
